//! A campaign in parts, which may be decided elsewhere, and whose results come back into one report.

use std::sync::Arc;

use pnc_analysis::Database;
use pnc_core::{Control, Stop};
use pnc_net::Net;
use pnc_portfolio::{Options, Outcome, Query};
use serde::{Deserialize, Serialize};

use crate::campaign::NOT_STARTED;
use crate::deciding::{Decider, note_faults};
use crate::report::{self, Run, Verdict};
use crate::vacuity::Doubts;
use crate::{Campaign, Job, Loaded, Teller, properties};

/// Whatever does the job of [`pnc_portfolio::decide`].
pub type Engines<'a> =
    dyn Fn(&Arc<Net>, &[Query], Options, &Control, &(dyn Fn(usize, Outcome) + Sync)) + Sync + 'a;

/// Some queries of one subject: its properties, or else its counts.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Part {
    pub subject: usize,
    /// With none it has them all, and also the notes on passes that mean nothing.
    pub only: Option<Vec<usize>>,
}

/// A subject with modules may get other properties on the way, so here it has one query that stands for them all.
#[derive(Clone, Copy)]
pub struct Parts<'a> {
    pub campaign: &'a Campaign,
    pub loaded: &'a Loaded,
    pub job: Job,
}

/// For each property or count, whether it is decided.
fn decided(job: Job, run: &Run) -> Vec<bool> {
    match job {
        Job::Verify => run.results.iter().map(|it| it.verdict != Some(Verdict::Unknown)).collect(),
        _ => [&run.states, &run.classes][..job.counts().len()].iter().map(|it| it.is_some()).collect(),
    }
}

fn count_decided(job: Job, run: &Run) -> usize {
    decided(job, run).into_iter().filter(|&it| it).count()
}

impl Parts<'_> {
    fn is_whole(&self, subject: usize) -> bool {
        self.loaded.subjects[subject].modules.is_some()
    }

    /// Lists a subject's results as undecided. Says of each query whether a team can decide it.
    pub fn prepare(&self, subject: usize, net: &Net, options: Options) -> Vec<bool> {
        let Parts { campaign, loaded, job } = *self;
        let run = Run { reason: Some(NOT_STARTED.into()), ..loaded.subjects[subject].run.clone() };
        campaign.report().runs[subject] = run;
        if self.is_whole(subject) {
            return vec![false];
        }
        let mut queries = job.counts().to_vec();
        if job == Job::Verify {
            let (properties, teller) =
                (properties::chosen(net, &loaded.request), Teller { net, sources: &loaded.sources });
            campaign.begin(subject, properties.iter().map(|it| teller.undecided(it, NOT_STARTED)).collect());
            queries.extend(properties.into_iter().map(|it| Query::Formula(it.formula)));
        }
        let suits = |query| {
            loaded.request.strategy.is_none() && pnc_portfolio::suits_a_team(net, query, options.engine)
        };
        queries.iter().map(suits).collect()
    }

    /// The queries that are not decided. The subject must have been prepared.
    pub fn open(&self, Part { subject, only }: &Part) -> Vec<usize> {
        let run = &self.campaign.report().runs[*subject];
        let mut decided = decided(self.job, run);
        if self.is_whole(*subject) {
            decided = vec![!decided.is_empty() && !decided.contains(&false)];
        }
        let all = only.clone().unwrap_or_else(|| (0..decided.len()).collect());
        all.into_iter().filter(|&query| decided.get(query) == Some(&false)).collect()
    }

    /// The subject must have been prepared. Gives the queries that ran out of time or memory.
    pub fn decide(
        &self,
        db: &Database,
        part: &Part,
        (options, engines): (Options, &Engines),
        control: &Control,
    ) -> Vec<(usize, Stop)> {
        let (Parts { campaign, loaded, job }, subject) = (*self, part.subject);
        let is_whole = self.is_whole(subject);
        let only = part.only.as_deref().filter(|_| !is_whole);
        let cut_short =
            Decider { campaign, loaded, subject, only, job, options, control }.decide(db, engines);
        campaign.pursue_doubts(options, control);
        if is_whole { cut_short.into_iter().map(|(_, stop)| (0, stop)).take(1).collect() } else { cut_short }
    }

    /// The subject's run, if more of it is decided than has been `told`.
    pub fn news(&self, subject: usize, told: &mut usize) -> Option<Run> {
        let run = &self.campaign.report().runs[subject];
        let now = count_decided(self.job, run);
        (now > std::mem::replace(told, now)).then(|| run.clone())
    }

    /// Takes over what has been decided elsewhere, and for the `ended` queries also why they have not.
    pub fn absorb(&self, subject: usize, found: Run, ended: &[usize]) {
        let run = &mut self.campaign.report().runs[subject];
        let (known, now) = (decided(self.job, run), decided(self.job, &found));
        let is_taken = |query: &usize| {
            now.get(*query).is_some_and(|&now| now || ended.contains(query) && !known[*query])
        };
        if self.is_whole(subject) {
            if count_decided(self.job, &found) >= count_decided(self.job, run) {
                *run = found;
            }
        } else if self.job == Job::Verify {
            for query in (0..known.len()).filter(is_taken) {
                let result = found.results[query].clone();
                run.results[query] =
                    report::Outcome { reason: found.reason.clone().or(result.reason), ..result };
            }
            if !found.dead_transitions.is_empty() {
                run.dead_transitions = found.dead_transitions;
            }
            note_faults(&mut run.results);
        } else if (0..known.len()).any(|query| is_taken(&query)) {
            if !known[0] {
                (run.states, run.firings) = (found.states, found.firings);
            }
            (run.classes, run.reason) = (run.classes.take().or(found.classes), found.reason);
            if decided(self.job, run).contains(&false) {
                run.reason.get_or_insert(NOT_STARTED.into());
            } else {
                run.reason.take_if(|reason| reason == NOT_STARTED);
            }
        }
    }

    /// Leaves it to [`Campaign::add_notes`] to look for the notes of a subject that was not decided in one piece.
    pub fn doubt(&self, db: &Database, subject: usize) {
        let Parts { campaign, loaded, job } = *self;
        if job == Job::Verify && !self.is_whole(subject) && loaded.request.strategy.is_none() {
            let net = loaded.subjects[subject].net_to_check(db);
            let teller = Teller { net: &net, sources: &loaded.sources };
            let doubts = Doubts::about(&net, &teller, &properties::chosen(&net, &loaded.request));
            let doubts = doubts.unless_noted(&campaign.report().runs[subject]);
            campaign.doubts.lock().expect("a lane does not panic").push((subject, doubts));
        }
    }

    /// Says why the open queries of a part will not be decided.
    pub fn give_up(&self, part: &Part, reason: &str) {
        let (open, run) = (self.open(part), &mut self.campaign.report().runs[part.subject]);
        let is_open = |query: usize| open.contains(&if self.is_whole(part.subject) { 0 } else { query });
        let results = run.results.iter_mut().enumerate().filter(|(query, _)| is_open(*query));
        let reasons = results
            .map(|(_, result)| &mut result.reason)
            .chain((!open.is_empty()).then_some(&mut run.reason));
        reasons.flatten().for_each(|own| *own = reason.into());
    }
}
