//! The commands whose work fills a report, which is then written in some format.

use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use pnc_driver::report::{Problem, Report};
use pnc_driver::{Campaign, Database, Job, Limits, Loaded, Options, Request, Resources};

use crate::arguments::{Format, Output};
use crate::output::{self, Destination, refuse};
use crate::supervise::supervise;
use crate::{BAD_INPUT, diagnostics, notes, results, views, watch};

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
    let has_verdicts =
        random.is_some() || job.is_some_and(|(job, _)| matches!(job, Job::Verify | Job::Races));
    if !has_verdicts
        && (matches!(to.format, Format::Html | Format::Junit) || to.format == Format::Sarif && job.is_some())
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
        return refuse(problem);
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
        if matches!(destination, Destination::Standard) {
            destination.clone().write(&std::mem::take(&mut text))?;
        }
        add_notes()?;
        let notes = if is_short { notes::lines } else { notes::text };
        destination.write(&(text + &notes(&campaign.report()) + &notes::changes(changes.as_deref())))?;
    } else if watch::is_round() && matches!(destination, Destination::File(_)) {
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
