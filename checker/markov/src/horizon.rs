//! Figures that look ahead for a limited time, as legs that are worked out backwards.

use pnc_core::Stop;
use pnc_net::Number;

use crate::effort::Budget;
use crate::scalar::{Arithmetic, FLOOR};
use crate::{Clock, Figure, Job, Precision, Set, Solution, complement};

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
            return Ok(Solution { figures: vec![Figure::Exact(lost); goal.len()], strategy: None });
        }
        let worth = [T::zero(), T::of(&Number::ONE)];
        let last = (0..goal.len()).map(|state| worth[usize::from(goal[state] != fails)].clone()).collect();
        let mut legs = vec![Leg { time: &to - &from, open: allowed & &complement(goal), settled: None }];
        if !from.is_zero() {
            legs.push(Leg { time: from.clone(), open: allowed.clone(), settled: Some((&barred, lost)) });
        }
        let mut solution = self.ahead::<T>(last, &[], &legs)?;
        let (process, sure) = (self.process, Figure::Exact(i64::from(fails).into()));
        let hopeful = process.may_reach(goal, allowed, &process.all_choices(), &mut process.first_choices());
        hopeful.zeroes().for_each(|state| solution.figures[state] = sure.clone());
        if from.is_zero() {
            goal.ones()
                .for_each(|state| solution.figures[state] = if fails { Figure::ZERO } else { Figure::ONE });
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
        let figures = self.uniformised(floats(&last), &floats(gains), legs)?;
        Ok(Solution { figures, strategy: None })
    }

    /// Counts steps, whatever the clock. The best choice depends on how many are left, so no strategy is given.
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
        for Leg { time, open, settled } in legs {
            let count = time.floor().to_u64().filter(|&count| count <= 1 << 32);
            let count = count.ok_or_else(|| Stop::beyond("it looks more than 2^32 steps ahead"))?;
            let mut next = values.clone();
            for step in 0..count {
                for state in open.ones() {
                    let of_choice = |choice: usize| {
                        let start = (gains.get(choice).cloned().unwrap_or(T::zero()), T::zero());
                        let (sum, all) = process.edges(choice).fold(start, |(sum, all), (target, kind)| {
                            (sum.plus(&weights[kind].times(&values[target])), all.plus(&weights[kind]))
                        });
                        sum.over(&all)
                    };
                    let better = |a: T, b: T| if self.aim_in(state).prefers(&b, &a) { b } else { a };
                    next[state] =
                        process.choices(state).map(of_choice).reduce(better).expect("a state has a choice");
                    budget.spend(4 * next[state].cost())?;
                }
                // The last step of a leg may still enter such a state.
                if let Some((states, value)) = settled.as_ref().filter(|_| step < 2) {
                    states.ones().for_each(|state| next[state] = T::of(value));
                }
                std::mem::swap(&mut values, &mut next);
                if values == next {
                    break;
                }
            }
            steps += count as f64;
        }
        let figure = |value: T| value.figure((steps + 1.0) * process.noise(), 2.0 * steps * FLOOR);
        Ok(Solution { figures: values.into_iter().map(figure).collect(), strategy: None })
    }
}
