//! The plain interpreter for time: the definition of when a timed net fires. `docs/time.md` puts it in words.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::{
    Change, Evaluator, Expr, Firing, Limit, MAX_DELAY, Marking, Net, State, Step, Timing, TransitionId,
    Unplayable, Value, VarId, Variable,
};

/// What counts the time for one binding. One whose delay changes is another clock.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Clock {
    /// The steps of one spontaneous transition share its clocks, and go by the first of them.
    pub transition: TransitionId,
    /// Without the values of `let`, and without what is forced or comes out of cells.
    choice: Vec<(VarId, Value)>,
    pub least: i64,
    pub most: Option<i64>,
}

impl Clock {
    pub fn of(state: &State, firing: &Firing) -> Result<Clock, Limit> {
        let (transition, mut frame) = (state.net().transition(firing.transition), firing.frame(state.net()));
        let own = transition.parts.first();
        let is_chosen =
            |it: &Variable| own.map_or_else(|| transition.is_telling(it), |own| own.key.contains(&it.id));
        let values = transition.rule.variables.iter().zip(&firing.binding).filter(|(it, _)| is_chosen(it));
        let choice = values.filter_map(|(it, value)| Some((it.id, value.clone()?))).collect();
        let mut end = |end: &Expr| match Evaluator::in_state(state).value(end, &mut frame) {
            Ok(value) => Ok(value.number().to_i64().filter(|end| (0..=MAX_DELAY).contains(end))),
            Err(fault) => fault.as_limit().map_or(Ok(None), Err),
        };
        let (least, most) = match &transition.timing {
            Timing::Delay { least, most } => match (end(least)?, most.as_ref().map(&mut end).transpose()?) {
                (Some(least), None) => (least, None),
                (Some(least), Some(Some(most))) if least <= most => (least, Some(most)),
                // A guard has made the firing a fault, which comes at once.
                _ => (0, Some(0)),
            },
            _ => (0, None),
        };
        let transition = state.net().steps_like(firing.transition).next().expect("it is like itself");
        Ok(Clock { transition, choice, least, most })
    }

    /// Whether its binding is enabled there, whatever its priority.
    pub fn runs_in(&self, state: &State) -> Result<bool, Limit> {
        let transition = state.net().transition(self.transition);
        state.allows(transition.sender().map_or(&transition.rule, |sender| &sender.rule), &self.choice)
    }
}

impl Net {
    /// The steps that have the same spontaneous transition as this one. They follow each other.
    pub fn steps_like(&self, step: TransitionId) -> impl Iterator<Item = TransitionId> {
        let spontaneous = move |at: usize| self.transitions[at].parts.first().map(|part| part.number);
        let own = spontaneous(step.index());
        let is_like = move |&at: &usize| at == step.index() || (own.is_some() && spontaneous(at) == own);
        let first = (0..step.index()).rev().take_while(is_like).last().unwrap_or(step.index());
        (first..self.transitions.len()).take_while(is_like).map(TransitionId::at)
    }
}

impl State<'_> {
    /// The firings of all priorities, each with its clock.
    pub fn clocked_firings(&self) -> Result<Vec<(Clock, Firing)>, Limit> {
        let firings = self.net().transition_ids().map(|id| self.firings_of(id, &[])).flatten_ok();
        firings.map(|firing| firing.and_then(|firing| Ok((Clock::of(self, &firing)?, firing)))).collect()
    }
}

impl Marking {
    /// What is there once a firing has taken its tokens, and before it puts any.
    pub fn in_the_midst_of(&self, change: &Change) -> Result<Marking, Limit> {
        self.after(&Change { put: BTreeMap::new(), ..change.clone() })
    }
}

/// A timed net at one moment.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Moment {
    pub marking: Marking,
    /// How long each binding has been enabled. One that may wait for ever counts no further than it must.
    ages: BTreeMap<Clock, i64>,
}

impl Moment {
    pub fn start(net: &Net) -> Result<Moment, Limit> {
        let marking = net.initial_marking();
        let ages = State::new(net, &marking).clocked_firings()?.into_iter().map(|(it, _)| (it, 0)).collect();
        Ok(Moment { marking, ages })
    }

    /// None if a binding would miss the end of its delay.
    pub fn later(&self, time: i64) -> Option<Moment> {
        let older = |(clock, age): (&Clock, &i64)| match clock.most {
            Some(most) => (age + time <= most).then(|| (clock.clone(), age + time)),
            None => Some((clock.clone(), clock.least.min(age + time))),
        };
        Some(Moment {
            marking: self.marking.clone(),
            ages: self.ages.iter().map(older).collect::<Option<_>>()?,
        })
    }

    /// Each clock, with the time that it has counted.
    pub fn ages(&self) -> impl Iterator<Item = (&Clock, i64)> {
        self.ages.iter().map(|(clock, age)| (clock, *age))
    }

    /// The clocks that let no more time pass.
    pub fn due(&self) -> impl Iterator<Item = &Clock> {
        self.ages.iter().filter(|(clock, age)| clock.most == Some(**age)).map(|(clock, _)| clock)
    }

    /// What can fire at this very moment.
    pub fn firings(&self, net: &Net) -> Result<Vec<Firing>, Limit> {
        let (state, mut ripe) = (State::new(net, &self.marking), Vec::new());
        for firing in state.firings()? {
            let clock = Clock::of(&state, firing)?;
            ripe.extend((self.ages[&clock] >= clock.least).then(|| firing.clone()));
        }
        Ok(ripe)
    }

    /// Whether no firing that has a successor can come, now or later.
    pub fn has_ended(&self, net: &Net) -> Result<bool, Limit> {
        let all_fault = |firings: &[Firing]| firings.iter().all(|firing| firing.change().is_none());
        Ok(all_fault(State::new(net, &self.marking).firings()?)
            || (self.due().next().is_some() && all_fault(&self.firings(net)?)))
    }

    /// A clock runs on if another binding fires and leaves its own enabled throughout.
    pub fn after(&self, net: &Net, firing: &Firing) -> Result<Moment, Limit> {
        let change = firing.change().expect("a step has a successor");
        let fired = Clock::of(&State::new(net, &self.marking), firing)?;
        let (midst, marking) = (self.marking.in_the_midst_of(change)?, self.marking.after(change)?);
        let mut ages = BTreeMap::new();
        for (clock, _) in State::new(net, &marking).clocked_firings()? {
            let age = match self.ages.get(&clock) {
                Some(&age) if clock != fired && clock.runs_in(&State::new(net, &midst))? => age,
                _ => 0,
            };
            ages.insert(clock, age);
        }
        Ok(Moment { marking, ages })
    }
}

/// When the steps of a run take place.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Timeline {
    pub steps: Vec<i64>,
    /// The run may wait after its last step.
    pub end: i64,
}

impl Timeline {
    /// Gives the last moment, if the net can keep to these times. A cycle must close, and take time.
    pub fn replay(
        &self,
        net: &Net,
        steps: &[Step],
        repeats_from: Option<usize>,
    ) -> Result<Moment, Unplayable> {
        let wrong = |what: String| Unplayable::Wrong(what);
        let wait = |moment: &Moment, now: i64, until: i64| {
            let later = moment.later(until - now).filter(|_| until >= now);
            later.ok_or_else(|| wrong(format!("time cannot go from {now} to {until}")))
        };
        if self.steps.len() != steps.len() {
            return Err(wrong("a step has no time".into()));
        }
        let (mut moment, mut now, mut cycle_start) = (Moment::start(net)?, 0, None);
        for (number, (step, &time)) in steps.iter().zip(&self.steps).enumerate() {
            if repeats_from == Some(number) {
                cycle_start = Some((moment.clone(), now));
            }
            (moment, now) = (wait(&moment, now, time)?, time);
            if !moment.firings(net)?.contains(&step.firing) {
                return Err(wrong(format!("step {} comes too soon", number + 1)));
            }
            moment = moment.after(net, &step.firing)?;
        }
        moment = wait(&moment, now, self.end)?;
        let closes = match (repeats_from, cycle_start) {
            (None, _) => true,
            (Some(_), Some((start, then))) => start == moment && then < now,
            (Some(_), None) => moment.has_ended(net)?,
        };
        if closes { Ok(moment) } else { Err(wrong("the cycle does not close in time".into())) }
    }
}
