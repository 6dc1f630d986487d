//! Says why a cycle is fair although a fair transition is enabled all through it and never fires.

use std::collections::BTreeSet;

use pnc_net::{Actor, Firing, Marking, State, Trace, TransitionId};
use pnc_source::abridged;

use super::Teller;

impl Teller<'_> {
    pub(super) fn neglect(&self, trace: &Trace) -> Option<String> {
        let is_concerned = trace.times.is_none() && self.net.fairness.iter().any(|fair| !fair.strong);
        let cycle = &trace.steps[trace.repeats_from.filter(|_| is_concerned)?..];
        let (mut marking, mut neglected) = (trace.last.clone(), self.fair_and_enabled(&trace.last)?);
        cycle.iter().for_each(|step| _ = neglected.remove(&step.firing.transition));
        for step in cycle {
            neglected.first()?;
            marking = marking.after(step.firing.change()?).ok()?;
            neglected = &neglected & &self.fair_and_enabled(&marking)?;
        }
        neglected.first()?;
        let names = abridged(neglected.iter().map(|&it| format!("`{}`", self.net.transition_name(it))));
        Some(format!(
            "{names} can fire all through the cycle, but not with the same values for each variable and each `_`; \
             `fair strong` rules this run out"
        ))
    }

    fn fair_and_enabled(&self, marking: &Marking) -> Option<BTreeSet<TransitionId>> {
        let state = State::new(self.net, marking);
        let is_owed = |firing: &&Firing| {
            let own = Actor::Transition(firing.transition);
            firing.change().is_some() && firing.duties(self.net).iter().any(|duty| duty.actor == own)
        };
        Some(state.firings().ok()?.iter().filter(is_owed).map(|firing| firing.transition).collect())
    }
}
