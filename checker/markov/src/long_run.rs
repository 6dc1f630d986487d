//! Long-run averages: that of each end component, and the chances of ending in it.

use itertools::Itertools;
use pnc_core::Stop;

use crate::graph::{Ends, Strategy};
use crate::scalar::Arithmetic;
use crate::stopping::Stopping;
use crate::system::System;
use crate::{Aim, Figure, Job, Precision, Set, Solution, complement, set_of};

impl Job<'_> {
    pub(crate) fn long_run<T: Arithmetic>(&self, gains: &[T]) -> Result<Solution, Stop> {
        let (process, states) = (self.process, self.process.all_states());
        self.control.ensure_room(12 * process.size() as u64 + 96 * process.states() as u64)?;
        let (ends, mut strategy) =
            (process.ends(&states, &process.all_choices(), self.control)?, process.first_choices());
        let half =
            Job { precision: self.precision.scaled(if ends.members.len() > 1 { 0.4 } else { 1.0 }), ..*self };
        let averages = half.averages(&ends, gains, &mut strategy)?;
        if let [only] = &averages[..] {
            return Ok(Solution { figures: vec![only.clone(); process.states()], strategy: Some(strategy) });
        }
        let (low, high): (Vec<T>, Vec<T>) = averages.iter().map(|it| T::ends(it).into()).unzip();
        let solve = |stays: &[T]| {
            // Only the graph can tell that a value is exactly 0.
            let mut strategy = strategy.clone();
            let open = self.may_profit(&ends, stays, &mut strategy)?;
            let is_open = |(states, _): &(&[u32], &T)| open[states[0] as usize];
            let (members, stays): (Vec<_>, Vec<T>) = ends
                .members
                .iter()
                .zip(stays)
                .filter(is_open)
                .map(|(states, it)| (states.iter().copied(), it.clone()))
                .unzip();
            let ends = Ends { members: members.into_iter().collect(), inner: ends.inner.clone() };
            let stopping = Stopping { stays: &stays, ..half.stopping(open, &ends, &[]) };
            stopping.solve(&half, vec![Figure::ZERO; process.states()], strategy)
        };
        let lower = solve(&low)?;
        if self.precision == Precision::Exact {
            return Ok(lower);
        }
        let higher = solve(&high)?;
        let figures = lower.figures.iter().zip(&higher.figures).map(|(low, high)| low.up_to(high)).collect();
        Ok(Solution {
            figures,
            strategy: if self.aim == Aim::Highest { lower.strategy } else { higher.strategy },
        })
    }

    /// The states whose value is not 0, given what each end is worth.
    fn may_profit<T: Arithmetic>(
        &self,
        ends: &Ends,
        stays: &[T],
        strategy: &mut Strategy,
    ) -> Result<Set, Stop> {
        let (process, states, all) = (self.process, self.process.all_states(), self.process.all_choices());
        let is_sought = |worth: &T| worth.is_zero() == (self.aim == Aim::Lowest);
        let mut sought = Set::with_capacity(process.states());
        let members = ends.members.iter().zip(stays).filter(|(_, worth)| is_sought(worth));
        sought.extend(members.flat_map(|(states, _)| states).map(|&state| state as usize));
        let mut found = strategy.clone();
        if self.aim == Aim::Highest {
            return Ok(process.may_reach(&sought, &states, &all, &mut found));
        }
        let free = process.surely_reach(&sought, &states, &all, &mut found, self.control)?;
        free.ones().for_each(|state| strategy[state] = found[state]);
        Ok(complement(&free))
    }

    /// Also writes the best strategy for staying in each.
    fn averages<T: Arithmetic>(
        &self,
        ends: &Ends,
        gains: &[T],
        strategy: &mut Strategy,
    ) -> Result<Vec<Figure>, Stop> {
        let (process, states, durations) =
            (self.process, self.process.all_states(), self.process.durations::<T>());
        let earning = set_of(gains.len(), |choice| ends.inner[choice] && !gains[choice].is_zero());
        process.having(&states, &ends.inner, strategy);
        let mut free = Set::with_capacity(process.states());
        if !process.is_chain() && self.aim == Aim::Lowest {
            let idle = process.ends(&states, &complement(&earning), self.control)?.inner;
            free =
                process.may_reach(&process.having(&states, &idle, strategy), &states, &ends.inner, strategy);
        }
        let (weights, mut positions, mut edges) =
            (process.weights_as::<T>(), vec![0; process.states()], Vec::new());
        let mut average = |members: &[u32]| {
            let own = |state: u32| process.choices(state as usize).filter(|&choice| ends.inner[choice]);
            let choices = members.iter().flat_map(|&state| own(state)).collect_vec();
            if free[members[0] as usize] || !choices.iter().any(|&choice| earning[choice]) {
                return Ok(Figure::ZERO);
            }
            members.iter().zip(0..).for_each(|(&state, position)| positions[state as usize] = position);
            let mut system = System::new(process.noise());
            for &state in members {
                for choice in own(state) {
                    let leaving = process.edges(choice).filter(|&(target, _)| target != state as usize);
                    edges.extend(leaving.map(|(target, kind)| (positions[target], weights[kind].clone())));
                    system.add_row(&mut edges, gains[choice].clone(), T::zero());
                }
                system.end_unknown(self.aim_in(state as usize));
            }
            let times = choices.iter().map(|&choice| durations[choice].clone()).collect_vec();
            let (figure, rows) = T::average(&system, &times, self)?;
            members.iter().zip(rows).for_each(|(&state, row)| strategy[state as usize] = choices[row]);
            self.control.poll().map(|()| figure)
        };
        ends.members.iter().map(&mut average).collect()
    }
}
