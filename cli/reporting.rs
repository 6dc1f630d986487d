//! The commands whose work fills a report, which is then written in some format.

use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use pnc_driver::report::{Problem, Report};
use pnc_driver::{Campaign, Database, Job, Limits, Loaded, Options, Request, Resources};
use pnc_reports::Change;

use crate::arguments::{Format, Output};
use crate::output::{self, Destination, refuse};
use crate::supervise::{supervise, supervise_with};
use crate::{BAD_INPUT, diagnostics, notes, results, views, watch};

/// How long the pictures of a page may take once the run has been ended.
const TIME_FOR_PICTURES: Duration = Duration::from_secs(2);

pub fn load(db: &Database, request: Request, format: Format) -> Loaded {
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
    let format = to.format();
    let has_verdicts =
        random.is_some() || job.is_some_and(|(job, _)| matches!(job, Job::Verify | Job::Races));
    if !has_verdicts
        && (matches!(format, Format::Html | Format::Junit) || format == Format::Sarif && job.is_some())
    {
        return refuse("that format is for verdicts, and this command has none");
    } else if let Some((folder, Err(cause))) =
        save_traces.as_ref().map(|it| (it, std::fs::create_dir_all(it)))
    {
        return refuse(format!("`{}` cannot be made: {cause}", folder.display()));
    }
    let destination = match Destination::open(to.output.as_deref(), &request.files) {
        Ok(destination) => destination,
        Err(problem) => return refuse(problem),
    };
    let request = Request { threads: limits.threads, ..request };
    let campaign = Arc::new(Campaign::new(Resources::new(limits)));
    crate::progress::stream(&campaign);
    let (reader, target) = (ManuallyDrop::new(Database::default()), destination.clone());
    let db = Database::clone(&reader);
    let _round = watch::join(&db, &campaign.resources);
    // The process is about to end, and freeing a large net takes as long as building it.
    let kept: &'static OnceLock<Loaded> = Box::leak(Box::default());
    let finished = supervise(&campaign, move |campaign| {
        let (loaded, db) = (kept.get_or_init(|| load(&db, request, format)), ManuallyDrop::new(db));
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
            _ => campaign.record(loaded),
        }
    })?;
    let (target, db) = (destination.clone(), Database::clone(&reader));
    let spares = move |_: &Campaign| target.spares(&db.files_read());
    // Abandoned work may hold the list of files, if it still waits for one of them.
    let spared = if finished.is_some() { Some(spares(&campaign)) } else { supervise(&campaign, spares)? };
    if let Some(Err(problem)) = spared {
        return refuse(problem);
    }
    let verifying = job.filter(|(job, _)| *job == Job::Verify).map(|(_, options)| options);
    let add_notes =
        || verifying.map(|options| supervise(&campaign, move |it| it.add_notes(options))).transpose();
    let is_text = matches!(format, Format::Text | Format::Short);
    if !is_text {
        add_notes()?;
    }
    // Abandoned work may still add to the campaign, and the exit status must be that of what is written.
    let report = Arc::new(campaign.report().clone());
    let is_sound = report.exit_status() != BAD_INPUT;
    let changes = baseline.filter(|_| is_sound).map(|baseline| pnc_reports::changes(&baseline, &report));
    let (has_results, is_short) =
        (is_sound && report.unfinished.is_none(), format == Format::Short && has_verdicts);
    let verdicts = || if is_short { results::lines(&report) } else { as_text(&report) };
    let notes = || -> io::Result<String> {
        let notes = add_notes().map(|_| if is_short { notes::lines } else { notes::text })?;
        Ok(notes(&campaign.report()) + &notes::changes(changes.as_deref()))
    };
    let is_standard = matches!(destination, Destination::Standard);
    let written = match format {
        Format::Json => destination.write(&pnc_reports::json(&report, changes.as_deref())),
        Format::Html => destination.write(&page(&campaign, &report, changes.as_deref(), &reader, kept)?),
        Format::Junit => destination.write(&pnc_reports::junit(&report)),
        Format::Sarif => destination.write(&pnc_reports::sarif(&report)),
        // A file is written once, as a whole. Here the verdicts do not wait for the notes.
        _ if has_results && is_standard => {
            destination.write(&verdicts()).and_then(|()| destination.write(&notes()?))
        }
        _ if has_results => destination.write(&(verdicts() + &notes()?)),
        // The verdicts of an earlier round are about another model.
        _ if watch::is_round() && matches!(destination, Destination::File(_)) => destination.write(""),
        _ => Ok(()),
    };
    if written.is_err() && has_results && !is_standard {
        // They may have taken hours. If this fails too, the first failure is the one to tell.
        let _ = Destination::Standard.write(&verdicts());
    }
    if matches!(format, Format::Junit | Format::Sarif) {
        // With standard error closed there is nobody left to tell.
        let _ = write!(anstream::stderr(), "{}", notes::changes(changes.as_deref()));
    }
    if let Some(reason) = report.unfinished.as_ref().filter(|_| format != Format::Json) {
        output::complain(reason);
    }
    let saved = save_traces.zip(kept.get()).map(|(to, it)| views::save_traces(&report, &it.request, &to));
    written.and(saved.transpose())?;
    Ok(changes.map_or_else(|| report.exit_status(), |changes| pnc_reports::status_since(&changes, &report)))
}

/// Its pictures are work like any other. Without them it takes next to no time.
fn page(
    campaign: &Arc<Campaign>,
    report: &Arc<Report>,
    changes: Option<&[Change]>,
    db: &Database,
    loaded: &'static OnceLock<Loaded>,
) -> io::Result<String> {
    let own = (report.clone(), changes.map(<[Change]>::to_vec), db.clone());
    let whole = supervise_with(TIME_FOR_PICTURES, campaign, move |_| {
        let (report, changes, db) = own;
        pnc_reports::html(&report, changes.as_deref(), &db, loaded.get())
    })?;
    Ok(whole.unwrap_or_else(|| pnc_reports::html(report, changes, db, None)))
}
