//! When a stochastic net with delays can fire: at each time that the distributions allow.
//!
//! Times are exact, so that sums of fixed delays meet where they should.

use std::collections::BTreeMap;

use itertools::Itertools;
use pnc_core::Stop;
use pnc_net::{Clock, Distribution, Evaluator, Firing, Net, Number, State, Timing};

/// That of one binding. With other parameters it is another one.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Delay {
    pub clock: Clock,
    pub parameters: [Number; 2],
    pub least: Number,
    pub most: Option<Number>,
    priority: i64,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Delays {
    /// How long each has run. One that is outranked runs on, even past its end.
    pub ages: BTreeMap<Delay, Number>,
    /// The highest of what is enabled.
    priority: i64,
    /// Whether that has weights, so that no time can pass.
    pub is_instant: bool,
}

impl Delay {
    /// None for a firing with a rate or a weight.
    pub fn of(state: &State, firing: &Firing) -> Result<Option<Delay>, Stop> {
        let (net, transition) = (state.net(), state.net().transition(firing.transition));
        let distribution = match transition.timing {
            Timing::Delay { .. } => None,
            Timing::Drawn(distribution, ..) => Some(distribution),
            _ => return Ok(None),
        };
        let refusal = |problem: &dyn std::fmt::Display| {
            Stop::beyond(format!("in `{}`, {problem}", net.transition_name(firing.transition)))
        };
        let value = |expr| Evaluator::in_state(state).value(expr, &mut firing.frame(net));
        let values: Result<Vec<_>, _> = transition.timing.exprs().map(value).try_collect();
        let [first, second] = match values {
            Ok(values) => [0, values.len() - 1].map(|at| values[at].number().clone()),
            // Its binding may be incomplete. Such a fault comes at once.
            Err(_) if firing.change().is_none() => [Number::ZERO, Number::ZERO],
            Err(fault) => return Err(refusal(&fault)),
        };
        let flaw = distribution.and_then(|it| it.flaw(&first, &second));
        if let Some(flaw) = flaw.or(first.is_negative().then_some("a delay cannot be negative")) {
            return Err(refusal(&flaw));
        }
        let (least, most) = match distribution {
            None | Some(Distribution::Uniform) => (first.clone(), Some(second.clone())),
            Some(Distribution::Normal) if second.is_zero() => (first.clone(), Some(first.clone())),
            Some(_) => (Number::ZERO, second.is_zero().then_some(Number::ZERO)),
        };
        let (clock, priority) = (Clock::of(state, firing)?, transition.priority);
        Ok(Some(Delay { clock, parameters: [first, second], least, most, priority }))
    }
}

impl Delays {
    pub fn start(net: &Net) -> Result<Delays, Stop> {
        Delays::starting_in(&State::new(net, &net.initial_marking()))
    }

    fn starting_in(state: &State) -> Result<Delays, Stop> {
        let (net, mut delays) = (state.net(), Delays::default());
        if let Some(first) = state.firings()?.first().map(|firing| net.transition(firing.transition)) {
            (delays.priority, delays.is_instant) = (first.priority, first.timing.is_instant());
        }
        for (_, firing) in state.clocked_firings()? {
            delays.ages.extend(Delay::of(state, &firing)?.map(|delay| (delay, Number::ZERO)));
        }
        Ok(delays)
    }

    /// A delay runs on if another binding fires and leaves its own enabled throughout.
    pub fn after(&self, state: &State, firing: &Firing) -> Result<Delays, Stop> {
        let (net, change) = (state.net(), firing.change().expect("a step has a successor"));
        let (midst, next) = (state.marking().in_the_midst_of(change)?, state.marking().after(change)?);
        let (fired, mut delays) = (Clock::of(state, firing)?, Delays::starting_in(&State::new(net, &next))?);
        for (delay, age) in delays.ages.iter_mut().filter(|(delay, _)| delay.clock != fired) {
            if let Some(earlier) = self.ages.get(delay)
                && delay.clock.runs_in(&State::new(net, &midst))?
            {
                age.clone_from(earlier);
            }
        }
        Ok(delays)
    }

    pub fn later(&self, time: &Number) -> Delays {
        Delays { ages: self.ages.iter().map(|(delay, age)| (delay.clone(), age + time)).collect(), ..*self }
    }

    pub fn is_outranked(&self, delay: &Delay) -> bool {
        delay.priority < self.priority
    }

    /// For each that is not outranked, how long it is until it may end, and until it must.
    pub fn remainders(&self) -> Vec<(Number, Option<Number>)> {
        let offered = self.ages.iter().filter(|(delay, _)| !self.is_outranked(delay));
        let remainders = offered.map(|(delay, age)| {
            (&delay.least - age, delay.most.as_ref().map(|most| (most - age).max(Number::ZERO)))
        });
        remainders.chain(self.is_instant.then_some((Number::ZERO, Some(Number::ZERO)))).collect()
    }

    /// At the moment when one delay must end, the others and the rates have no chance of coming first.
    pub fn firings(&self, state: &State) -> Result<Vec<Firing>, Stop> {
        let (mut due, mut ripe) = (Vec::new(), Vec::new());
        for firing in state.firings()? {
            match Delay::of(state, firing)?.map(|delay| (&self.ages[&delay], delay)) {
                Some((age, delay)) if delay.most.as_ref().is_some_and(|most| age >= most) => due.push(firing),
                Some((age, delay)) if *age < delay.least => {}
                _ => ripe.push(firing),
            }
        }
        Ok(if due.is_empty() { ripe } else { due }.into_iter().cloned().collect())
    }
}
