//! Figures that look ahead for a limited time, as legs that are worked out backwards.

use pnc_core::Stop;
use pnc_net::Number;

use crate::effort::Budget;
use crate::scalar::{Arithmetic, FLOOR};
use crate::{Clock, Figure, Job, Precision, Scope, Set, Solution, complement};

/// A stretch of time. The values at its end are those at the start of the next.
pub(crate) struct Leg<'a> {
    pub time: Number,
    /// The others end the run, with the value that they have.
    pub open: Set,
    /// The states that have one value in it, whatever they had later.
    pub settled: Option<(&'a Set, Number)>,
}

impl Job<'_> {
    pub(crate) fn until_within<T: Arithmetic>(
        &self,
        (allowed, goal): (&Set, &Set),
        (from, to): (&Number, &Number),
        fails: bool,
    ) -> Result<Solution, Stop> {
        let (from, to) = match self.process.clock {
            Clock::Steps => (from.ceil(), to.floor()),
            Clock::Continuous => (from.clone(), to.clone()),
        };
        let (lost, barred) = (Number::from(i64::from(fails)), complement(allowed));
        if to < from {
            let count = if let Scope::Course(times) = self.scope { times.len() } else { goal.len() };
            let strategy = Some(self.process.first_choices());
            return Ok(Solution { figures: vec![Figure::Exact(lost); count], strategy });
        }
        let worth = [T::zero(), T::of(&Number::ONE)];
        let last = (0..goal.len()).map(|state| worth[usize::from(goal[state] != fails)].clone()).collect();
        let mut legs = vec![Leg { time: &to - &from, open: allowed & &complement(goal), settled: None }];
        if !from.is_zero() {
            legs.push(Leg { time: from.clone(), open: allowed.clone(), settled: Some((&barred, lost)) });
        }
        let mut solution = self.ahead::<T>(last, &[], &legs)?;
        let process = self.process;
        let hopeful = process.may_reach(goal, allowed, &process.all_choices(), &mut process.first_choices());
        for (position, figure) in solution.figures.iter_mut().enumerate() {
            let state = if matches!(self.scope, Scope::Course(_)) { 0 } else { position % goal.len() };
            if !hopeful[state] || goal[state] && from.is_zero() {
                *figure = Figure::Exact(i64::from(goal[state] != fails).into());
            }
        }
        Ok(solution)
    }

    /// The legs are given from the last to the first, and so are the values at the very end.
    pub(crate) fn ahead<T: Arithmetic>(
        &self,
        last: Vec<T>,
        gains: &[T],
        legs: &[Leg],
    ) -> Result<Solution, Stop> {
        if self.process.clock == Clock::Steps {
            return self.stepping(last, gains, legs);
        } else if self.precision == Precision::Exact {
            return Err(Stop::beyond("a figure with a bound on continuous time has no exact value"));
        }
        let floats = |values: &[T]| values.iter().map(T::float).collect::<Vec<_>>();
        let figures = match legs {
            _ if !self.process.has_stretches() => self.uniformised(floats(&last), &floats(gains), legs)?,
            [only] => self.in_intervals(floats(&last), &floats(gains), only)?,
            _ => return Err(Stop::beyond("with a fixed delay, a window that starts after 0 is not solved")),
        };
        Ok(Solution { figures, strategy: None })
    }

    /// Counts steps, whatever the clock.
    pub(crate) fn stepping<T: Arithmetic>(
        &self,
        mut values: Vec<T>,
        gains: &[T],
        legs: &[Leg],
    ) -> Result<Solution, Stop> {
        let (process, weights, mut steps) = (self.process, self.process.weights_as::<T>(), 0.0);
        let mut budget = match self.precision {
            Precision::Exact => Budget::exact(self.control),
            Precision::Relative(_) => Budget::of(u64::MAX, self.control),
        };
        let (is_stepwise, mut chosen) = (matches!(self.scope, Scope::Stepwise), process.first_choices());
        let (mut kept, mut strategy) =
            if is_stepwise { (values.clone(), chosen.clone()) } else { Default::default() };
        for (number, Leg { time, open, settled }) in legs.iter().enumerate() {
            let count = time.floor().to_u64().filter(|&count| count <= 1 << 32);
            let count = count.ok_or_else(|| Stop::beyond("it looks more than 2^32 steps ahead"))?;
            let (mut next, times) = (values.clone(), self.course_of(number, legs));
            for step in 0..count {
                for state in open.ones() {
                    let of_choice = |choice: usize| {
                        let start = (gains.get(choice).cloned().unwrap_or(T::zero()), T::zero());
                        let (sum, all) = process.edges(choice).fold(start, |(sum, all), (target, kind)| {
                            (sum.plus(&weights[kind].times(&values[target])), all.plus(&weights[kind]))
                        });
                        (sum.over(&all), choice)
                    };
                    let better = |a: (T, usize), b: (T, usize)| {
                        if self.aim_in(state).prefers(&b.0, &a.0) { b } else { a }
                    };
                    (next[state], chosen[state]) =
                        process.choices(state).map(of_choice).reduce(better).expect("a state has a choice");
                    budget.spend(4 * next[state].cost())?;
                }
                // The last step of a leg may still enter such a state.
                if let Some((states, value)) = settled.as_ref().filter(|_| step < 2) {
                    states.ones().for_each(|state| next[state] = T::of(value));
                }
                std::mem::swap(&mut values, &mut next);
                if is_stepwise {
                    kept.extend_from_slice(&values);
                    strategy.extend_from_slice(&chosen);
                    continue;
                }
                if times.get(kept.len()).is_some_and(|time| time.floor().to_u64() == Some(step + 1)) {
                    kept.push(values[0].clone());
                }
                if values == next {
                    break;
                }
            }
            steps += count as f64;
        }
        match self.scope {
            Scope::Start | Scope::Everywhere => kept = values,
            Scope::Course(times) => kept.resize(times.len(), values.swap_remove(0)),
            Scope::Stepwise => {}
        }
        let figure = |value: T| value.figure((steps + 1.0) * process.noise(), 2.0 * steps * FLOOR);
        Ok(Solution {
            figures: kept.into_iter().map(figure).collect(),
            strategy: is_stepwise.then_some(strategy),
        })
    }

    /// The times in a leg at which the figure of state 0 is wanted.
    pub(crate) fn course_of(&self, number: usize, legs: &[Leg]) -> &[Number] {
        match self.scope {
            Scope::Course(times) if number + 1 == legs.len() => times,
            _ => &[],
        }
    }
}
