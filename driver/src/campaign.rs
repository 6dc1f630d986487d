//! Runs all variations side by side, and keeps a report that is whole at every moment.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use pnc_analysis::Database;
use pnc_core::{Control, Resources, Stop};
use pnc_modular::Summaries;
use pnc_portfolio::{Options, Query, Verdict};

use crate::cells::Provisos;
use crate::modules::{Finding, TIME_FOR_TRACES};
use crate::report::{self, NetSize, Problem, Report};
use crate::tell::Teller;
use crate::vacuity::Doubts;
use crate::{Engines, Loaded, properties, races};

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
    doubts: Mutex<Vec<(usize, Doubts)>>,
    summaries: Summaries,
}

/// A subject, and those of its queries that are still to be decided, if not all.
type Pending = (usize, Option<Vec<usize>>);

const CUT_SHORT: &str = "so the other verdicts cover only the runs up to it";
pub(crate) const NOT_STARTED: &str = "the run ended before it was decided";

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
        let diagnostics =
            loaded.diagnostics.iter().map(|found| Problem::of(&loaded.sources, found)).collect();
        *self.report() = Report {
            diagnostics,
            runs: loaded.subjects.iter().map(|subject| subject.run.clone()).collect(),
            ..Report::default()
        };
    }

    /// Until a variation has its results, it has a reason.
    pub fn await_all(&self) {
        self.report().runs.iter_mut().for_each(|run| run.reason = Some(NOT_STARTED.into()));
    }

    pub fn count_finished(&self, variations: usize) {
        self.finished.store(variations, Relaxed);
    }

    /// Under a time limit each variation first gets its share, and those that need more get what the
    /// others left. One that ran out of memory beside others runs again alone.
    pub fn run(&self, db: &Database, loaded: &Loaded, job: Job, options: Options) {
        self.await_all();
        if let Some(pair) = &loaded.pair {
            let run = report::Run {
                file: loaded.request.files[0].display().to_string(),
                scenario: pair.title.clone(),
                ..report::Run::default()
            };
            self.report().runs = vec![report::Run { results: pair.undecided(NOT_STARTED), ..run.clone() }];
            let results = pair.compare(&loaded.sources, &Control::new(&self.resources, 1));
            self.report().runs = vec![report::Run { results, ..run }];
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
                        let cut_short = self.decide(
                            &db,
                            loaded,
                            (*subject, queries.as_deref()),
                            job,
                            (options, &pnc_portfolio::decide),
                            &share.map_or(control.clone(), |share| control.for_at_most(share)),
                        );
                        let retried: Vec<_> =
                            cut_short.iter().filter(|(_, stop)| *stop == Stop::Time || lanes > 1).collect();
                        let (later, wants_memory) = &mut *again.lock().expect("a lane does not panic");
                        *wants_memory |= retried.iter().any(|(_, stop)| *stop == Stop::Memory);
                        later
                            .extend((!retried.is_empty()).then(|| {
                                (*subject, Some(retried.iter().map(|(query, _)| *query).collect()))
                            }));
                        self.finished.fetch_add(usize::from(retried.is_empty()), Relaxed);
                    }
                })
            };
            std::thread::scope(|scope| {
                for db in (1..lanes).map(|_| db.clone()) {
                    std::thread::Builder::new()
                        .stack_size(crate::STACK_BYTES)
                        .spawn_scoped(scope, move || lane(db))
                        .expect("a thread can be started");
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

    /// Lists the results before the work on them starts, since it may be abandoned at any moment.
    pub(crate) fn begin(&self, subject: usize, undecided: Vec<report::Outcome>) {
        let run = &mut self.report().runs[subject];
        (run.results, run.reason) = (undecided, None);
    }

    /// What the graph of modules settles. Where there is no flat net yet, that is all of the report.
    fn on_modules(
        &self,
        loaded: &Loaded,
        (subject, only): (usize, Option<&[usize]>),
        job: Job,
        options: Options,
        control: &Control,
    ) -> Vec<Finding> {
        let Some(modules) = &loaded.subjects[subject].modules else { return Vec::new() };
        let teller = Teller { net: modules.outline(), sources: &loaded.sources };
        let properties = if job == Job::Verify { modules.properties(&loaded.request) } else { Vec::new() };
        if only.is_none() {
            self.begin(subject, properties.iter().map(|it| teller.undecided(it, NOT_STARTED)).collect());
        }
        let all = 0..properties.len() + usize::from(job != Job::Verify);
        let asked = all
            .filter(|it| only.is_none_or(|only| only.contains(it)))
            .map(|it| (it, properties.get(it).cloned()));
        let findings = modules.decide(asked.collect(), &self.summaries, options, control);
        let run = &mut self.report().runs[subject];
        for finding in &findings {
            match &finding.property {
                Some(property) => run.results[finding.number] = finding.told(&teller, property),
                None => teller.counts(&Query::Count, &finding.outcome, run),
            }
        }
        findings
    }

    /// Gives the queries that ran out of time or memory.
    pub(crate) fn decide(
        &self,
        db: &Database,
        loaded: &Loaded,
        (subject, only): (usize, Option<&[usize]>),
        job: Job,
        (options, engines): (Options, &Engines),
        control: &Control,
    ) -> Vec<(usize, Stop)> {
        let (own, is_outline) = (&loaded.subjects[subject], self.report().runs[subject].summarised);
        let mut net = own.net_to_check(db);
        let found = if only.is_none() || is_outline {
            self.on_modules(loaded, (subject, only), job, options, control)
        } else {
            Vec::new()
        };
        let is_settled = !found.is_empty() && found.iter().all(Finding::is_whole);
        if is_settled && (is_outline || job != Job::Verify) {
            return Vec::new();
        } else if let Some(modules) = own.modules.as_ref().filter(|_| own.run.summarised) {
            let Some(flat) = modules.flat_net() else {
                let stops = found.iter().filter_map(|it| Some((it.number, it.stop()?.clone())));
                return stops.filter(|(_, stop)| matches!(stop, Stop::Time | Stop::Memory)).collect();
            };
            let run = &mut self.report().runs[subject];
            (run.summarised, run.net, net) = (false, NetSize::of(&flat, None), flat);
        }
        if let Some(measure) = &loaded.request.strategy {
            match crate::strategy::imposed(&net, measure, control) {
                Ok(closed_loop) => net = closed_loop,
                Err(stop) => {
                    self.report().runs[subject].reason = Some(stop.to_string());
                    return Vec::new();
                }
            }
        }
        if let Job::Inspect(most_listed) = job {
            let found = crate::inspect::inspect(&net, most_listed, control);
            let run = &mut self.report().runs[subject];
            (run.reason, run.structure) = (found.as_ref().err().map(Stop::to_string), found.ok());
            return Vec::new();
        }
        let teller = Teller { net: &net, sources: &loaded.sources };
        if job == Job::Races {
            self.begin(subject, races::undecided(&teller, NOT_STARTED));
            races::races(&teller, control, |position, outcome| {
                self.report().runs[subject].results[position] = outcome
            });
            return Vec::new();
        }
        let properties =
            if job == Job::Verify { properties::chosen(&net, &loaded.request) } else { Vec::new() };
        let finding = |number: usize| {
            let (modules, property) = own.modules.as_ref().zip(properties.get(number))?;
            found.iter().find(|it| it.settles(modules, &net, property))
        };
        if only.is_none() && job == Job::Verify {
            let so_far = |(number, it)| {
                finding(number).map_or_else(|| teller.undecided(it, NOT_STARTED), |own| own.told(&teller, it))
            };
            self.begin(subject, properties.iter().enumerate().map(so_far).collect());
        }
        let mut numbers: Vec<usize> =
            only.map_or_else(|| (0..properties.len() + job.counts().len()).collect(), <[usize]>::to_vec);
        numbers.retain(|&number| !finding(number).is_some_and(Finding::is_whole));
        let is_for_traces = !found.is_empty() && numbers.iter().all(|&number| finding(number).is_some());
        let control = &if is_for_traces { control.for_at_most(TIME_FOR_TRACES) } else { control.clone() };
        let doubts =
            if only.is_none() { Doubts::about(&net, &teller, &properties) } else { Doubts::default() };
        let mut queries: Vec<Query> = numbers
            .iter()
            .map(|&number| {
                properties
                    .get(number)
                    .map_or_else(|| job.counts()[number].clone(), |it| Query::Formula(it.formula.clone()))
            })
            .collect();
        let provisos = Provisos::of(&net, &properties);
        queries.extend(provisos.queries());
        let first_doubt = queries.len();
        queries.extend(doubts.queries());
        let tell = |number: usize, told| self.report().runs[subject].results[number] = told;
        let cut_short = Mutex::new(Vec::new());
        engines(&net, &queries, options, control, &|position, outcome| {
            if let Some(doubt) = position.checked_sub(first_doubt) {
                return doubts.hear(doubt, &outcome);
            } else if let Some(proviso) = position.checked_sub(numbers.len()) {
                return provisos.hear(proviso, &outcome, tell);
            }
            if matches!(outcome.verdict, Verdict::Unknown { .. }) && finding(numbers[position]).is_some() {
                return;
            } else if let Verdict::Unknown { stop: stop @ (Stop::Time | Stop::Memory), .. } = &outcome.verdict
            {
                cut_short.lock().expect("a report does not panic").push((numbers[position], stop.clone()));
            }
            match properties.get(numbers[position]) {
                Some(property) => {
                    let (number, told) = (numbers[position], teller.outcome(property, &outcome));
                    provisos.pass_on(number, &outcome, told, |told| tell(number, told));
                }
                None => teller.counts(&queries[position], &outcome, &mut self.report().runs[subject]),
            }
        });
        self.doubts.lock().expect("a lane does not panic").push((subject, doubts));
        note_faults(&mut self.report().runs[subject].results);
        cut_short.into_inner().expect("a report does not panic")
    }
}

pub(crate) fn note_faults(results: &mut [report::Outcome]) {
    let others = results.len() > 1;
    let failed = |result: &&mut report::Outcome| {
        result.verdict == Some(report::Verdict::Fails)
            && !result.notes.iter().any(|note| note.ends_with(CUT_SHORT))
    };
    for result in results.iter_mut().filter(failed).filter(|result| others && result.source.is_none()) {
        let reason = match result.explanation.as_ref().and_then(|it| it.clause.as_ref()) {
            _ if result.name == properties::BUILT_IN[0] => "a firing that faults has no successor",
            Some(clause) if !clause.starts_with("the invariant") => {
                "a `run` block that breaks a contract goes no further"
            }
            _ => continue,
        };
        result.notes.push(format!("{reason}, {CUT_SHORT}"));
    }
}
