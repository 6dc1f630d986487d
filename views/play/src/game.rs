//! The rules of the token game.

use std::collections::BTreeSet;
use std::sync::Arc;

use pnc_core::Stop;
use pnc_driver::Teller;
use pnc_driver::report::{Step, Tokens};
use pnc_net::{Bag, Firing, Marking, Net, Property, Reading, State};
use pnc_source::Sources;

use crate::monitor::{Monitor, Progress};

pub struct Game<'a> {
    pub net: Arc<Net>,
    pub(crate) sources: &'a Sources,
    pub(crate) monitor: Monitor,
}

/// All that the future of a run and of its checks depends on.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Position {
    pub marking: Marking,
    pub progress: Progress,
}

/// A position that has been looked at.
#[derive(Clone)]
pub(crate) struct Moment {
    pub marking: Marking,
    /// With what this state tells.
    pub progress: Progress,
    pub truths: Vec<Option<bool>>,
    pub firings: Vec<Firing>,
}

impl<'a> Game<'a> {
    /// The error names a kind of net that cannot be played.
    pub fn new(net: Arc<Net>, sources: &'a Sources, checks: &[Property]) -> Result<Game<'a>, String> {
        if net.has_delays() {
            let kind = if net.reading() == Reading::Timed { "a timed net" } else { "a net with delays" };
            return Err(format!("{kind} cannot be played; use a scenario that reads it `as untimed`"));
        }
        Ok(Game { monitor: Monitor::new(&net, checks), net, sources })
    }

    pub fn checks(&self) -> &[Property] {
        &self.monitor.checks
    }

    pub fn check_name(&self, check: usize) -> String {
        self.net.path(&self.monitor.checks[check].origin)
    }

    pub(crate) fn teller(&self) -> Teller<'_> {
        Teller { net: &self.net, sources: self.sources }
    }

    pub(crate) fn start(&self) -> Position {
        Position { marking: self.net.initial_marking(), progress: self.monitor.start() }
    }

    pub(crate) fn look(&self, Position { marking, mut progress }: Position) -> Result<Moment, Stop> {
        let state = State::new(&self.net, &marking);
        let firings = state.firings()?.to_vec();
        let truths = self.monitor.conditions.iter().map(|it| Some(state.value(it).ok()?.is_true()));
        let truths: Vec<_> = truths.collect();
        self.monitor.arrive(&mut progress, &truths);
        if firings.iter().all(|firing| firing.change().is_none()) {
            self.monitor.repeat(&self.net, &mut progress, &[(&truths, None)]);
        }
        Ok(Moment { marking, progress, truths, firings })
    }

    /// None if the firing faults.
    pub(crate) fn after(&self, moment: &Moment, firing: &Firing) -> Result<Option<Position>, Stop> {
        let Some(change) = firing.change() else { return Ok(None) };
        let mut progress = moment.progress.clone();
        self.monitor.leave(&mut progress, &moment.truths, &|fires| firing.satisfies(&self.net, fires).ok());
        Ok(Some(Position { marking: moment.marking.after(change)?, progress }))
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
        Position { marking: self.marking.clone(), progress: self.progress.clone() }
    }
}
