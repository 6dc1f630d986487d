//! Runs all variations side by side, and keeps a report that is whole at every moment.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use pnc_analysis::Database;
use pnc_core::{Control, Resources, Stop};
use pnc_modular::Summaries;
use pnc_portfolio::{Options, Query};

use crate::Loaded;
use crate::deciding::Decider;
use crate::report::{self, Problem, Report};
use crate::vacuity::Doubts;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Job {
    Verify,
    CountStates,
    /// The states, and their classes.
    CountClasses,
    /// With at most so many items in each list.
    Inspect(usize),
    Races,
}

impl Job {
    pub(crate) fn counts(self) -> &'static [Query] {
        match self {
            Job::Verify | Job::Inspect(_) | Job::Races => &[],
            Job::CountStates => &[Query::Count],
            Job::CountClasses => &[Query::Count, Query::Classes],
        }
    }
}

pub struct Campaign {
    pub resources: Arc<Resources>,
    report: Mutex<Report>,
    finished: AtomicUsize,
    /// By subject.
    pub(crate) doubts: Mutex<Vec<(usize, Doubts)>>,
    pub(crate) summaries: Summaries,
}

/// A subject, and those of its queries that are still to be decided, if not all.
type Pending = (usize, Option<Vec<usize>>);

pub(crate) const NOT_STARTED: &str = "the run ended before it was decided";

/// With nothing found yet.
fn outline(loaded: &Loaded) -> Report {
    let comparison = loaded.pair.iter().map(|pair| report::Run {
        file: loaded.request.files[0].display().to_string(),
        scenario: pair.title.clone(),
        ..report::Run::default()
    });
    Report {
        diagnostics: loaded.diagnostics.iter().map(|found| Problem::of(&loaded.sources, found)).collect(),
        runs: loaded.subjects.iter().map(|subject| subject.run.clone()).chain(comparison).collect(),
        ..Report::default()
    }
}

impl Campaign {
    pub fn new(resources: Arc<Resources>) -> Campaign {
        let report = Report {
            unfinished: Some("the run ended before the files were compiled".into()),
            ..Report::default()
        };
        Campaign {
            resources,
            report: Mutex::new(report),
            finished: AtomicUsize::new(0),
            doubts: Mutex::default(),
            summaries: Summaries::default(),
        }
    }

    /// What is decided so far. All else is unknown in it.
    pub fn report(&self) -> MutexGuard<'_, Report> {
        self.report.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    /// How many variations are finished, and how many there are.
    pub fn progress(&self) -> (usize, usize) {
        (self.finished.load(Relaxed), self.report().runs.len())
    }

    /// Gives the reason why whatever is not decided yet never will be.
    pub fn abandon(&self, stop: &Stop) {
        let report = &mut *self.report();
        let reasons = report
            .runs
            .iter_mut()
            .flat_map(|run| run.results.iter_mut().map(|result| &mut result.reason).chain([&mut run.reason]));
        reasons
            .flatten()
            .filter(|reason| *reason == NOT_STARTED)
            .for_each(|reason| *reason = stop.to_string());
        report.unfinished =
            report.unfinished.take().map(|_| format!("{stop} before the files were compiled"));
    }

    pub fn record(&self, loaded: &Loaded) {
        *self.report() = outline(loaded);
    }

    /// The same, for work that is to follow. Until a variation has its results, it has a reason.
    pub fn await_all(&self, loaded: &Loaded) {
        let mut report = outline(loaded);
        report.runs.iter_mut().for_each(|run| run.reason = Some(NOT_STARTED.into()));
        *self.report() = report;
    }

    /// Lists the results before the work on them starts, since it may be abandoned at any moment.
    pub(crate) fn begin(&self, subject: usize, undecided: Vec<report::Outcome>) {
        let run = &mut self.report().runs[subject];
        (run.results, run.reason) = (undecided, None);
    }

    pub fn count_finished(&self, variations: usize) {
        self.finished.store(variations, Relaxed);
    }

    /// Under a time limit each variation first gets its share, and those that need more get what the
    /// others left. One that ran out of memory beside others runs again alone.
    pub fn run(&self, db: &Database, loaded: &Loaded, job: Job, options: Options) {
        self.await_all(loaded);
        if let Some(pair) = &loaded.pair {
            self.begin(0, pair.undecided(NOT_STARTED));
            let results = pair.compare(&loaded.sources, &Control::new(&self.resources, 1));
            self.report().runs[0].results = results;
            return;
        }
        let mut pending: Vec<Pending> = (0..loaded.subjects.len()).map(|subject| (subject, None)).collect();
        let mut lanes = self.resources.threads().min(pending.len());
        while !pending.is_empty() {
            let (next, again) = (AtomicUsize::new(0), Mutex::new((Vec::new(), false)));
            let lane = |db: Database| {
                self.resources.sharing(|| {
                    loop {
                        let position = next.fetch_add(1, Relaxed);
                        let Some((subject, queries)) = pending.get(position) else { break };
                        let share = self.resources.time_left().map(|left| {
                            left.mul_f64((lanes as f64 / (pending.len() - position) as f64).min(1.0))
                        });
                        let control = Control::new(&self.resources, self.resources.threads());
                        let control = &share.map_or(control.clone(), |share| control.for_at_most(share));
                        let (subject, only) = (*subject, queries.as_deref());
                        let cut_short =
                            Decider { campaign: self, loaded, subject, only, job, options, control }
                                .decide(&db, &pnc_portfolio::decide);
                        let retried: Vec<_> =
                            cut_short.iter().filter(|(_, stop)| *stop == Stop::Time || lanes > 1).collect();
                        let (later, wants_memory) = &mut *again.lock().expect("a lane does not panic");
                        *wants_memory |= retried.iter().any(|(_, stop)| *stop == Stop::Memory);
                        later.extend(
                            (!retried.is_empty())
                                .then(|| (subject, Some(retried.iter().map(|(query, _)| *query).collect()))),
                        );
                        self.finished.fetch_add(usize::from(retried.is_empty()), Relaxed);
                    }
                })
            };
            std::thread::scope(|scope| {
                for db in (1..lanes).map(|_| db.clone()) {
                    pnc_core::spawn_deep(scope, move || lane(db));
                }
                lane(db.clone());
            });
            let (mut later, wants_memory) = again.into_inner().expect("a lane does not panic");
            later.sort_unstable();
            pending = if self.resources.ended().is_some() { Vec::new() } else { later };
            lanes = if wants_memory { 1 } else { lanes.min(pending.len()) };
        }
    }

    /// Notes the passes that mean nothing. It may search a little more, so the verdicts had best be out.
    pub fn add_notes(&self, options: Options) {
        self.pursue_doubts(options, &Control::new(&self.resources, self.resources.threads()));
        crate::resample::note_differences(&mut self.report());
    }

    pub(crate) fn pursue_doubts(&self, options: Options, control: &Control) {
        let all = std::mem::take(&mut *self.doubts.lock().expect("a lane does not panic"));
        for (subject, doubts) in all {
            let results = self.report().runs[subject].results.clone();
            doubts.pursue(&results, options, control);
            doubts.note(&mut self.report().runs[subject]);
        }
    }
}
