//! The rules of the token game.
//!
//! A net with chance is played like any other, since its priorities and guards say what can fire. A timed
//! one also has clocks.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use pnc_core::Stop;
use pnc_driver::Teller;
use pnc_driver::report::{Outcome, Step, Tokens};
use pnc_net::{Bag, Expr, Firing, Marking, Moment as Clocks, Net, Op, Property, Reading, State, Timing};
use pnc_source::Sources;

use crate::monitor::{Monitor, Progress};

pub struct Game<'a> {
    pub net: Arc<Net>,
    pub(crate) sources: &'a Sources,
    pub(crate) monitor: Monitor,
    /// Those at the start, if the net is timed.
    clocks: Option<Clocks>,
}

/// All that the future of a run and of its checks depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Position {
    pub marking: Marking,
    pub progress: Progress,
    clocks: Option<Clocks>,
}

/// A position that has been looked at.
#[derive(Clone)]
pub(crate) struct Moment {
    pub marking: Marking,
    /// With what this state tells.
    pub progress: Progress,
    pub clocks: Option<Clocks>,
    pub truths: Vec<Option<bool>>,
    /// What can fire without a wait.
    pub firings: Vec<Firing>,
}

impl<'a> Game<'a> {
    /// The error names a kind of net that cannot be played.
    pub fn new(net: Arc<Net>, sources: &'a Sources, checks: &[Property]) -> Result<Game<'a>, String> {
        let has_memory = |timing: &Timing| !matches!(timing, Timing::Rate(_) | Timing::Weight { .. });
        let delayed = net.transition_ids().find(|&id| has_memory(&net.transition(id).timing));
        if let Some(delayed) = delayed.filter(|_| net.reading() == Reading::Stochastic) {
            return Err(format!(
                "a stochastic net with a delay, as that of `{}`, cannot be played; play a scenario read `as untimed`",
                net.transition_name(delayed)
            ));
        }
        let clocks = (net.reading() == Reading::Timed).then(|| Clocks::start(&net)).transpose();
        Ok(Game {
            monitor: Monitor::new(&net, checks),
            clocks: clocks.map_err(|limit| limit.to_string())?,
            net,
            sources,
        })
    }

    pub fn is_timed(&self) -> bool {
        self.clocks.is_some()
    }

    pub fn checks(&self) -> &[Property] {
        &self.monitor.checks
    }

    pub fn check_name(&self, check: usize) -> String {
        self.net.path(&self.monitor.checks[check].origin)
    }

    /// The names of those that no run is judged by.
    pub(crate) fn unwatched_checks(&self) -> Vec<String> {
        let is_check = |check: &usize| !self.checks()[*check].formula.ty().is_number();
        let unwatched = (0..self.checks().len())
            .filter(is_check)
            .filter(|&check| self.monitor.watches.iter().all(|it| it.check != check));
        unwatched.map(|check| self.check_name(check)).collect()
    }

    pub(crate) fn teller(&self) -> Teller<'_> {
        Teller { net: &self.net, sources: self.sources }
    }

    pub(crate) fn outcome(&self, check: usize, outcome: &pnc_portfolio::Outcome) -> Outcome {
        let property = &self.checks()[check];
        pnc_driver::qualified(&self.net, property, outcome, self.teller().outcome(property, outcome))
    }

    pub(crate) fn start(&self) -> Position {
        Position {
            marking: self.net.initial_marking(),
            progress: self.monitor.start(),
            clocks: self.clocks.clone(),
        }
    }

    pub(crate) fn look(&self, Position { marking, mut progress, clocks }: Position) -> Result<Moment, Stop> {
        let state = State::new(&self.net, &marking);
        let firings =
            clocks.as_ref().map_or_else(|| state.firings().map(<[_]>::to_vec), |it| it.firings(&self.net))?;
        // A fault is one only once its time has come.
        let is_faulty = firings.iter().any(|firing| firing.change().is_none());
        let truth = |condition: &Expr| {
            let ripe =
                || condition.rewrite(&mut |node| (*node.op() == Op::Faulty).then(|| Expr::truth(is_faulty)));
            Some(state.value(clocks.as_ref().map(|_| ripe()).as_ref().unwrap_or(condition)).ok()?.is_true())
        };
        let truths = self.monitor.conditions.iter().map(truth).collect_vec();
        self.monitor.arrive(&mut progress, &truths);
        if clocks.is_none() && firings.iter().all(|firing| firing.change().is_none()) {
            self.monitor.repeat(&self.net, &mut progress, &[(&truths, None)]);
        }
        Ok(Moment { marking, progress, clocks, truths, firings })
    }

    /// None if the firing faults.
    pub(crate) fn after(&self, moment: &Moment, firing: &Firing) -> Result<Option<Position>, Stop> {
        let Some(change) = firing.change() else { return Ok(None) };
        let mut progress = moment.progress.clone();
        self.monitor.leave(&mut progress, &moment.truths, &|fires| firing.satisfies(&self.net, fires).ok());
        let clocks = moment.clocks.as_ref().map(|clocks| clocks.after(&self.net, firing)).transpose()?;
        Ok(Some(Position { marking: moment.marking.after(change)?, progress, clocks }))
    }

    pub(crate) fn tell(&self, moment: &Moment, firing: &Firing) -> Step {
        self.teller().step(firing, &mut moment.marking.clone(), &mut BTreeSet::new())
    }

    /// Those of the places and variables that the model declares.
    pub(crate) fn tokens(&self, marking: &Marking) -> Vec<Tokens> {
        marking.bags().flat_map(|(place, bag)| self.teller().beyond(place, bag, &Bag::default())).collect()
    }
}

impl Moment {
    /// Looking at it again changes nothing.
    pub fn position(&self) -> Position {
        Position {
            marking: self.marking.clone(),
            progress: self.progress.clone(),
            clocks: self.clocks.clone(),
        }
    }

    /// None if so much time cannot pass.
    pub fn later(&self, time: i64) -> Option<Position> {
        Some(Position { clocks: Some(self.clocks.as_ref()?.later(time)?), ..self.position() })
    }

    /// None if nothing bounds it.
    pub fn longest_wait(&self) -> Option<i64> {
        self.clocks.iter().flat_map(Clocks::ages).filter_map(|(clock, age)| Some(clock.most? - age)).min()
    }

    /// The possible waits at which a binding's delay may first end, the shortest first.
    pub fn ripenings(&self) -> Vec<i64> {
        let waits = self.clocks.iter().flat_map(Clocks::ages).map(|(clock, age)| clock.least - age);
        let possible = 1..=self.longest_wait().unwrap_or(i64::MAX);
        waits.filter(|wait| possible.contains(wait)).sorted_unstable().dedup().collect()
    }
}
