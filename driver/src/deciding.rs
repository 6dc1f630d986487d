//! Decides the queries of one subject of a campaign, into its report.

use std::sync::Mutex;

use pnc_analysis::Database;
use pnc_core::{Control, Stop};
use pnc_portfolio::{Engine, Options, Query, Verdict};

use crate::campaign::NOT_STARTED;
use crate::cells::Provisos;
use crate::modules::{Finding, TIME_FOR_TRACES};
use crate::report::{self, NetSize};
use crate::tell::Teller;
use crate::vacuity::Doubts;
use crate::{Campaign, Engines, Job, Loaded, properties, races};

const CUT_SHORT: &str = "so the other verdicts cover only the runs up to it";

impl Campaign {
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
        // The complete engines would spend that time on the verdict again.
        let walks = is_for_traces && !options.shortest;
        let options = Options { engine: if walks { Engine::Structural } else { options.engine }, ..options };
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
            let has_trace = outcome.evidence.as_ref().is_some_and(|it| it.trace.is_some());
            let is_no_news = |known: &Finding| {
                matches!(outcome.verdict, Verdict::Unknown { .. })
                    || !has_trace && known.outcome.verdict == outcome.verdict
            };
            if finding(numbers[position]).is_some_and(is_no_news) {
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
