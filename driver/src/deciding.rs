//! Decides the queries of one subject of a campaign, into its report.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use pnc_analysis::Database;
use pnc_core::{Control, Stop};
use pnc_net::{Net, Property};
use pnc_portfolio::{Engine, Options, Query, Verdict};

use crate::campaign::NOT_STARTED;
use crate::cells::Provisos;
use crate::modules::{Finding, TIME_FOR_TRACES};
use crate::report::{self, NetSize, Run};
use crate::tell::Teller;
use crate::vacuity::Doubts;
use crate::{Campaign, Engines, Job, Loaded, properties, races};

const CUT_SHORT: &str = "so the other verdicts cover only the runs up to it";

/// The queries that ran out of time or memory.
pub(crate) type CutShort = Vec<(usize, Stop)>;

pub(crate) struct Decider<'a> {
    pub campaign: &'a Campaign,
    pub loaded: &'a Loaded,
    pub subject: usize,
    /// The queries that are still to be decided, if not all.
    pub only: Option<&'a [usize]>,
    pub job: Job,
    pub options: Options,
    pub control: &'a Control,
}

impl Decider<'_> {
    pub fn decide(&self, db: &Database, engines: &Engines) -> CutShort {
        let (net, found) = match self.net_left(db) {
            ControlFlow::Continue(left) => left,
            ControlFlow::Break(cut_short) => return cut_short,
        };
        match self.job {
            Job::Inspect(most_listed) => {
                let found = crate::inspect::inspect(&net, most_listed, self.control);
                let reason = found.as_ref().err().map(Stop::to_string);
                self.in_run(|run| (run.reason, run.structure) = (reason, found.ok()));
            }
            Job::Races => {
                let teller = self.teller(&net);
                self.campaign.begin(self.subject, races::undecided(&teller, NOT_STARTED));
                races::races(&teller, self.control, |number, told| self.tell(number, told));
            }
            Job::Verify | Job::CountStates | Job::CountClasses => return self.on_net(&net, &found, engines),
        }
        Vec::new()
    }

    fn in_run<T>(&self, work: impl FnOnce(&mut Run) -> T) -> T {
        work(&mut self.campaign.report().runs[self.subject])
    }

    fn tell(&self, number: usize, told: report::Outcome) {
        self.in_run(|run| run.results[number] = told);
    }

    fn teller<'n>(&'n self, net: &'n Net) -> Teller<'n> {
        Teller { net, sources: &self.loaded.sources }
    }

    /// The flat net that is left to work on, with what the modules have settled.
    fn net_left(&self, db: &Database) -> ControlFlow<CutShort, (Arc<Net>, Vec<Finding>)> {
        let (own, is_outline) = (&self.loaded.subjects[self.subject], self.in_run(|run| run.summarised));
        let mut net = own.net_to_check(db);
        let found = if self.only.is_none() || is_outline { self.on_modules() } else { Vec::new() };
        let is_settled = !found.is_empty() && found.iter().all(Finding::is_whole);
        if is_settled && (is_outline || self.job != Job::Verify) {
            return ControlFlow::Break(Vec::new());
        } else if let Some(modules) = own.modules.as_ref().filter(|_| own.run.summarised) {
            let Some(flat) = modules.flat_net() else {
                let stops = found.iter().filter_map(|it| Some((it.number, it.stop()?.clone())));
                let at_limits = stops.filter(|(_, stop)| matches!(stop, Stop::Time | Stop::Memory));
                return ControlFlow::Break(at_limits.collect());
            };
            self.in_run(|run| (run.summarised, run.net) = (false, NetSize::of(&flat, None)));
            net = flat;
        }
        if let Some(measure) = &self.loaded.request.strategy {
            match crate::strategy::imposed(&net, measure, self.control) {
                Ok(closed_loop) => net = closed_loop,
                Err(stop) => {
                    self.in_run(|run| run.reason = Some(stop.to_string()));
                    return ControlFlow::Break(Vec::new());
                }
            }
        }
        ControlFlow::Continue((net, found))
    }

    /// What the graph of modules settles. Where there is no flat net yet, that is all of the report.
    fn on_modules(&self) -> Vec<Finding> {
        let Decider { campaign, loaded, subject, only, job, options, control } = *self;
        let Some(modules) = &loaded.subjects[subject].modules else { return Vec::new() };
        let teller = self.teller(modules.outline());
        let properties = if job == Job::Verify { modules.properties(&loaded.request) } else { Vec::new() };
        if only.is_none() {
            campaign.begin(subject, properties.iter().map(|it| teller.undecided(it, NOT_STARTED)).collect());
        }
        let all = 0..properties.len() + usize::from(job != Job::Verify);
        let asked = all
            .filter(|it| only.is_none_or(|only| only.contains(it)))
            .map(|it| (it, properties.get(it).cloned()));
        let findings = modules.decide(asked.collect(), &campaign.summaries, options, control);
        let run = &mut campaign.report().runs[subject];
        for finding in &findings {
            match &finding.property {
                Some(property) => run.results[finding.number] = finding.told(&teller, property),
                None => teller.counts(&Query::Count, &finding.outcome, run),
            }
        }
        findings
    }

    /// Lists the properties, and has the engines take the queries that the modules have not wholly settled.
    fn on_net(&self, net: &Arc<Net>, found: &[Finding], engines: &Engines) -> CutShort {
        let Decider { campaign, loaded, subject, only, job, options, control } = *self;
        let (teller, modules) = (self.teller(net), loaded.subjects[subject].modules.as_ref());
        let properties =
            if job == Job::Verify { properties::chosen(net, &loaded.request) } else { Vec::new() };
        let finding = |number: usize| {
            let (modules, property) = modules.zip(properties.get(number))?;
            found.iter().find(|it| it.settles(modules, net, property))
        };
        if only.is_none() && job == Job::Verify {
            let so_far = |(number, it)| {
                finding(number).map_or_else(|| teller.undecided(it, NOT_STARTED), |own| own.told(&teller, it))
            };
            campaign.begin(subject, properties.iter().enumerate().map(so_far).collect());
        }
        let numbers =
            only.map_or_else(|| (0..properties.len() + job.counts().len()).collect(), <[usize]>::to_vec);
        let mut asked: Vec<_> = numbers.into_iter().map(|number| (number, finding(number))).collect();
        asked.retain(|(_, known)| !known.is_some_and(Finding::is_whole));
        let is_for_traces = !found.is_empty() && asked.iter().all(|(_, known)| known.is_some());
        let control = &if is_for_traces { control.for_at_most(TIME_FOR_TRACES) } else { control.clone() };
        // The complete engines would spend that time on the verdict again.
        let walks = is_for_traces && !options.shortest;
        let options = Options { engine: if walks { Engine::Structural } else { options.engine }, ..options };
        Decider { options, control, ..*self }.ask(engines, net, &properties, &asked)
    }

    /// Each query is given by its number, with what the modules have found of it. Provisos and doubts join them.
    fn ask(
        &self,
        engines: &Engines,
        net: &Arc<Net>,
        properties: &[Property],
        asked: &[(usize, Option<&Finding>)],
    ) -> CutShort {
        let (teller, provisos) = (self.teller(net), Provisos::of(net, properties));
        let doubts =
            if self.only.is_none() { Doubts::about(net, &teller, properties) } else { Doubts::default() };
        let query = |&(number, _): &(usize, _)| match properties.get(number) {
            Some(property) => Query::Formula(property.formula.clone()),
            None => self.job.counts()[number].clone(),
        };
        let mut queries: Vec<Query> = asked.iter().map(query).chain(provisos.queries()).collect();
        let (first_doubt, cut_short) = (queries.len(), Mutex::new(Vec::new()));
        queries.extend(doubts.queries());
        engines(net, &queries, self.options, self.control, &|position, outcome| {
            if let Some(doubt) = position.checked_sub(first_doubt) {
                return doubts.hear(doubt, &outcome);
            } else if let Some(proviso) = position.checked_sub(asked.len()) {
                return provisos.hear(proviso, &outcome, |number, told| self.tell(number, told));
            }
            let (number, known) = asked[position];
            let has_trace = outcome.evidence.as_ref().is_some_and(|it| it.trace.is_some());
            let is_no_news = |known: &Finding| {
                matches!(outcome.verdict, Verdict::Unknown { .. })
                    || !has_trace && known.outcome.verdict == outcome.verdict
            };
            if known.is_some_and(is_no_news) {
                return;
            } else if let Verdict::Unknown { stop: stop @ (Stop::Time | Stop::Memory), .. } = &outcome.verdict
            {
                cut_short.lock().expect("a report does not panic").push((number, stop.clone()));
            }
            match properties.get(number) {
                Some(property) => {
                    let told = teller.outcome(property, &outcome);
                    provisos.pass_on(number, &outcome, told, |told| self.tell(number, told));
                }
                None => self.in_run(|run| teller.counts(&queries[position], &outcome, run)),
            }
        });
        self.campaign.doubts.lock().expect("a lane does not panic").push((self.subject, doubts));
        self.in_run(|run| note_faults(&mut run.results));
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
