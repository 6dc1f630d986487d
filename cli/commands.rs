//! What each command does.

use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use pnc_driver::report::{Problem, Report};
use pnc_driver::{Campaign, Comparison, Database, Job, Limits, Loaded, Options, Purpose, Request, Resources};

use crate::arguments::{Command, Format, Mcc, Output, Races, Refines, Traces};
use crate::supervise::supervise;
use crate::{BAD_INPUT, UNDECIDED, diagnostics, notes, output, results, views, watch};

pub fn run(command: Command) -> io::Result<u8> {
    match command {
        Command::Verify(verify) if verify.watch && !watch::is_round() => watch::run(&verify.inputs.files),
        Command::Verify(verify) => {
            let request = Request {
                only: verify.only,
                checks: verify.checks,
                strategy: verify.strategy,
                resample: verify.resample,
                verifier: Some(verify.search.engine),
                ..verify.inputs.request(true)
            };
            let traces = verify.traces != Traces::None
                || verify.output.format == Format::Json
                || verify.save_traces.is_some();
            // Only a JSON report can be the next baseline.
            let kept =
                Vec::from_iter(verify.baseline.clone().filter(|_| verify.output.format != Format::Json));
            if let Err(problem) = output::Destination::open(verify.output.output.as_deref(), &kept) {
                return views::refuse(problem);
            }
            let baseline = verify.baseline.as_deref().map(pnc_reports::read_baseline).transpose();
            let extras = match (baseline, verify.long_run.arrangement()) {
                (Ok(baseline), Ok(arrangement)) => {
                    Extras { baseline, save_traces: verify.save_traces, random: None, arrangement }
                }
                (Err(problem), _) | (_, Err(problem)) => return views::refuse(problem),
            };
            let options = Options { traces, shortest: verify.shortest, ..verify.search.options() };
            report_with(
                request,
                Some((Job::Verify, options)),
                verify.search.limits(),
                &verify.output,
                extras,
                move |report| results::verdicts(report, verify.traces),
            )
        }
        Command::States(states) => {
            let job = if states.classes { Job::CountClasses } else { Job::CountStates };
            let (job, limits) = (Some((job, states.search.options())), states.search.limits());
            let extras = match states.long_run.arrangement() {
                Ok(arrangement) => Extras { arrangement, ..Extras::default() },
                Err(problem) => return views::refuse(problem),
            };
            let verifier = (!states.classes).then_some(states.search.engine);
            let request = Request { verifier, ..states.inputs.request(true) };
            report_with(request, job, limits, &states.output, extras, move |report| {
                results::counts(report, states.classes)
            })
        }
        Command::Check(check) => {
            report(check.inputs.request(false), None, Limits::default(), &check.output, |_| String::new())
        }
        Command::Inspect(inspect) => {
            let job = (inspect.list > 0).then_some((Job::Inspect(inspect.list), Options::default()));
            let limits = inspect.time_limit.limits();
            report(inspect.inputs.request(true), job, limits, &inspect.output, crate::structure::text)
        }
        Command::Test(test) => crate::testing::run(test),
        Command::Races(Races { inputs, output, search }) => {
            let job = Some((Job::Races, search.options()));
            report(inputs.request(true), job, search.limits(), &output, |report| {
                results::verdicts(report, Traces::All)
            })
        }
        Command::Refines(Refines { file, detailed, abstracted, deadlocks, defines, output, search }) => {
            let purpose = Purpose::Comparison(Comparison { detailed, abstracted, deadlocks });
            let request = Request { files: vec![file], defines, purpose, ..Request::default() };
            let job = Some((Job::Verify, search.options()));
            report(request, job, search.limits(), &output, |report| results::verdicts(report, Traces::All))
        }
        Command::Draw(draw) => views::draw::run(draw),
        Command::Simulate(simulate) => views::simulate::run(simulate),
        Command::Trace(trace) => views::trace::run(trace),
        Command::Replay(replay) => views::replay::run(replay),
        Command::Tables(tables) => views::tables::run(tables),
        Command::Search(search) => views::search::run(search),
        Command::Plot(plot) => views::plot::run(plot),
        Command::Strategy(strategy) => crate::exchange::strategy(strategy),
        Command::Build(build) => crate::exchange::build(build),
        Command::Import(import) => crate::exchange::import(import),
        Command::Mcc(mcc) => contest(mcc),
        Command::Worker(worker) => crate::cluster::work(worker),
        Command::New { folder } => crate::starter::run(&folder),
        Command::Doc(doc) => crate::reference::run(doc),
        Command::Explain { code } => crate::manual::explain(&code),
        Command::Completions { shell } => crate::manual::completions(shell),
        Command::Man { folder } => crate::manual::pages(&folder),
        Command::Fmt(format) => crate::format::run(format),
        Command::Lsp { .. } => {
            // A panic costs the server one answer, and does not end it.
            drop(std::panic::take_hook());
            let was_shut_down = pnc_server::serve(pnc_driver::STACK_BYTES).map_err(io::Error::other)?;
            Ok(u8::from(!was_shut_down))
        }
    }
}

fn load(db: &Database, request: Request, format: Format) -> Loaded {
    let loaded = pnc_driver::load(db, request);
    if format != Format::Json {
        diagnostics::print(
            &loaded.sources,
            &loaded.diagnostics,
            if format == Format::Short { format } else { Format::Text },
        );
    }
    loaded
}

/// What only some commands add to a report.
#[derive(Default)]
pub struct Extras {
    pub baseline: Option<Report>,
    pub save_traces: Option<PathBuf>,
    /// They take the place of a job.
    pub random: Option<pnc_play::Runs>,
    pub arrangement: Option<pnc_cluster::Arrangement>,
}

pub fn report(
    request: Request,
    job: Option<(Job, Options)>,
    limits: Limits,
    to: &Output,
    as_text: impl Fn(&Report) -> String,
) -> io::Result<u8> {
    report_with(request, job, limits, to, Extras::default(), as_text)
}

pub fn report_with(
    request: Request,
    job: Option<(Job, Options)>,
    limits: Limits,
    to: &Output,
    Extras { baseline, save_traces, random, arrangement }: Extras,
    as_text: impl Fn(&Report) -> String,
) -> io::Result<u8> {
    let has_verdicts =
        random.is_some() || job.is_some_and(|(job, _)| matches!(job, Job::Verify | Job::Races));
    if !has_verdicts
        && (matches!(to.format, Format::Html | Format::Junit) || to.format == Format::Sarif && job.is_some())
    {
        return views::refuse("that format is for verdicts, and this command has none");
    } else if let Some((folder, Err(cause))) =
        save_traces.as_ref().map(|it| (it, std::fs::create_dir_all(it)))
    {
        return views::refuse(format!("`{}` cannot be made: {cause}", folder.display()));
    }
    let destination = match output::Destination::open(to.output.as_deref(), &request.files) {
        Ok(destination) => destination,
        Err(problem) => {
            output::complain(&problem.to_string());
            return Ok(BAD_INPUT);
        }
    };
    let request = Request { threads: limits.threads, ..request };
    let (campaign, format) = (Arc::new(Campaign::new(Resources::new(limits))), to.format);
    crate::progress::stream(&campaign);
    let (reader, target) = (ManuallyDrop::new(Database::default()), destination.clone());
    let db = Database::clone(&reader);
    let _round = watch::join(&db, &campaign.resources);
    // The process is about to end, and freeing a large net takes as long as building it.
    let kept: &OnceLock<Loaded> = Box::leak(Box::default());
    supervise(&campaign, move |campaign| {
        let (loaded, db) = (kept.get_or_init(|| load(&db, request, format)), ManuallyDrop::new(db));
        campaign.record(loaded);
        match (job, random) {
            _ if target.spares(&db.files_read()).is_err() => {}
            (Some(job), _)
                if let Some(arrangement) = arrangement.as_ref().filter(|_| !loaded.has_errors()) =>
            {
                if let Err(problem) = pnc_cluster::run(arrangement, campaign, (&db, loaded), job) {
                    output::complain(&problem);
                    let diagnostics = vec![Problem::of(&loaded.sources, &pnc_driver::usage_error(problem))];
                    *campaign.report() = Report { diagnostics, ..Report::default() };
                }
            }
            (Some((job, options)), _) => campaign.run(&db, loaded, job, options),
            (_, Some(runs)) => views::simulate::at_random(campaign, &db, loaded, runs),
            _ => {}
        }
    })?;
    if let Err(problem) = destination.spares(&reader.files_read()) {
        output::complain(&problem.to_string());
        return Ok(BAD_INPUT);
    }
    let verifying = job.filter(|(job, _)| *job == Job::Verify).map(|(_, options)| options);
    let add_notes =
        || verifying.map(|options| supervise(&campaign, move |it| it.add_notes(options))).transpose();
    let has_results = campaign.report().exit_status() != BAD_INPUT;
    let changes =
        baseline.filter(|_| has_results).map(|baseline| pnc_reports::changes(&baseline, &campaign.report()));
    if !matches!(format, Format::Text | Format::Short) {
        add_notes()?;
        let report = campaign.report();
        destination.write(&match format {
            Format::Html => pnc_reports::html(&report, changes.as_deref(), &reader, kept.get()),
            Format::Junit => pnc_reports::junit(&report),
            Format::Sarif => pnc_reports::sarif(&report),
            _ => pnc_reports::json(&report, changes.as_deref()),
        })?;
        if matches!(format, Format::Junit | Format::Sarif) {
            write!(anstream::stderr(), "{}", notes::changes(changes.as_deref()))?;
        }
    } else if has_results && campaign.report().unfinished.is_none() {
        let is_short = format == Format::Short && has_verdicts;
        let mut text =
            if is_short { results::lines(&campaign.report()) } else { as_text(&campaign.report()) };
        // A file is written once, as a whole. Elsewhere the verdicts do not wait for the notes.
        if matches!(destination, output::Destination::Standard) {
            destination.clone().write(&std::mem::take(&mut text))?;
        }
        add_notes()?;
        let notes = if is_short { notes::lines } else { notes::text };
        destination.write(&(text + &notes(&campaign.report()) + &notes::changes(changes.as_deref())))?;
    } else if watch::is_round() && matches!(destination, output::Destination::File(_)) {
        // The verdicts of an earlier round are about another model.
        destination.write("")?;
    }
    let report = campaign.report();
    if let Some(reason) = report.unfinished.as_ref().filter(|_| format != Format::Json) {
        output::complain(reason);
    }
    if let Some((folder, loaded)) = save_traces.zip(kept.get()) {
        views::save_traces(&report, &loaded.request, &folder)?;
    }
    Ok(changes.map_or_else(|| report.exit_status(), |changes| pnc_reports::status_since(&changes, &report)))
}

fn contest(Mcc { folder, examination, search }: Mcc) -> io::Result<u8> {
    let campaign = Arc::new(Campaign::new(Resources::new(search.limits())));
    let status = supervise(&campaign, move |campaign| {
        let db = Database::default();
        let loaded =
            load(&db, Request { files: examination.files(&folder), ..Request::default() }, Format::Short);
        let Some(subject) = loaded.subjects.first() else { return BAD_INPUT };
        let print = |line: String| {
            if writeln!(io::stdout(), "{line}").is_err() {
                campaign.resources.interrupt();
            }
        };
        let complete = pnc_driver::examine(
            &subject.net_to_check(&db),
            examination,
            search.options(),
            &campaign.resources,
            &print,
        );
        std::mem::forget((db, loaded));
        if complete { 0 } else { UNDECIDED }
    })?;
    Ok(status.unwrap_or(UNDECIDED))
}
