//! The rules of the token game.
//!
//! A net with chance is played like any other, since its priorities and guards say what can fire. One with
//! delays also has clocks.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use pnc_core::Stop;
use pnc_driver::report::{Outcome, Step, Tokens};
use pnc_driver::{Loaded, Teller};
use pnc_net::{Bag, Expr, Firing, Marking, Net, Number, Op, Property, State};
use pnc_source::Sources;

use crate::clocks::Clocks;
use crate::monitor::{Monitor, Progress};
use crate::obligation::Obligation;

pub struct Game<'a> {
    pub net: Arc<Net>,
    pub(crate) sources: &'a Sources,
    pub(crate) monitor: Monitor,
    /// Those at the start, if the net has delays.
    clocks: Option<Clocks>,
}

/// All that the future of a run and of its checks depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Position {
    pub marking: Marking,
    pub progress: Progress,
    pub obligations: Vec<Obligation>,
    pub clocks: Option<Clocks>,
}

/// A position that has been looked at.
#[derive(Clone)]
pub(crate) struct Moment {
    pub marking: Marking,
    /// With what this state tells.
    pub progress: Progress,
    pub obligations: Vec<Obligation>,
    pub clocks: Option<Clocks>,
    pub truths: Vec<Option<bool>>,
    /// What can fire without a wait.
    pub firings: Vec<Firing>,
    /// No firing with a successor can come, now or later.
    pub has_ended: bool,
}

impl<'a> Game<'a> {
    /// The error is about the delays at the start.
    pub fn new(net: Arc<Net>, sources: &'a Sources, checks: &[Property]) -> Result<Game<'a>, String> {
        let clocks = Clocks::start(&net).map_err(|stop| stop.to_string())?;
        Ok(Game { monitor: Monitor::new(&net, checks), clocks, net, sources })
    }

    /// With the checks that the request asks for, and no measures.
    pub fn watching(net: Arc<Net>, loaded: &'a Loaded) -> Result<Game<'a>, String> {
        let mut checks = pnc_driver::properties::chosen(&net, &loaded.request);
        checks.retain(|it| !it.formula.ty().is_number());
        Game::new(net, &loaded.sources, &checks)
    }

    /// Whether it has delays, with or without chance.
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
        let unwatched = (0..self.checks().len()).filter(|&check| self.monitor.watches_of(check).is_empty());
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
            obligations: self.monitor.obligations.clone(),
            clocks: self.clocks.clone(),
        }
    }

    pub(crate) fn look(&self, position: Position) -> Result<Moment, Stop> {
        let Position { marking, mut progress, mut obligations, clocks } = position;
        let state = State::new(&self.net, &marking);
        let firings =
            clocks.as_ref().map_or_else(|| Ok(state.firings()?.to_vec()), |it| it.firings(&state))?;
        // A fault is one only once its time has come.
        let is_faulty = firings.iter().any(|firing| firing.change().is_none());
        let truth = |condition: &Expr| {
            let ripe =
                || condition.rewrite(&mut |node| (*node.op() == Op::Faulty).then(|| Expr::truth(is_faulty)));
            Some(state.value(clocks.as_ref().map(|_| ripe()).as_ref().unwrap_or(condition)).ok()?.is_true())
        };
        let truths = self.monitor.conditions.iter().map(truth).collect_vec();
        self.monitor.arrive(&mut progress, &truths);
        let all_fault = |firings: &[Firing]| firings.iter().all(|firing| firing.change().is_none());
        let is_due = || clocks.as_ref().and_then(Clocks::longest_wait).is_some_and(|wait| wait.is_zero());
        let has_ended = all_fault(&firings) && (all_fault(state.firings()?) || (is_faulty && is_due()));
        if has_ended {
            self.monitor.repeat(&self.net, &mut progress, &[(&truths, None)]);
        }
        for (watch, at) in self.monitor.obliging() {
            let rest = obligations[at].entered(&truths);
            obligations[at] = if has_ended { rest.ended(&truths) } else { rest };
            progress[watch] = u64::from(obligations[at] != Obligation::Truth(false));
        }
        Ok(Moment { marking, progress, obligations, clocks, truths, firings, has_ended })
    }

    /// None if the firing faults.
    pub(crate) fn after(&self, moment: &Moment, firing: &Firing) -> Result<Option<Position>, Stop> {
        let Some(change) = firing.change() else { return Ok(None) };
        let mut progress = moment.progress.clone();
        let fires = |fires: &Expr| firing.satisfies(&self.net, fires).ok();
        self.monitor.leave(&mut progress, &moment.truths, &fires);
        let obligations =
            moment.obligations.iter().map(|it| it.left(&|at| fires(&self.monitor.fires[at]))).collect();
        let clocks =
            moment.clocks.as_ref().map(|it| it.after(&State::new(&self.net, &moment.marking), firing));
        let (marking, clocks) = (moment.marking.after(change)?, clocks.transpose()?);
        Ok(Some(Position { marking, progress, obligations, clocks }))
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
            obligations: self.obligations.clone(),
            clocks: self.clocks.clone(),
        }
    }

    /// None if so much time cannot pass.
    pub fn later(&self, time: &Number) -> Option<Position> {
        let clocks = Some(self.clocks.as_ref()?.later(time)?);
        let obligations = self.obligations.iter().map(|it| it.later(time)).collect();
        Some(Position { marking: self.marking.clone(), progress: self.progress.clone(), obligations, clocks })
    }

    /// The shortest wait after which more can fire.
    pub fn next_ripening(&self) -> Option<Number> {
        self.clocks.as_ref()?.ripenings().into_iter().next()
    }
}
