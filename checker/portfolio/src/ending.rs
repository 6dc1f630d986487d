//! Finds out whether every run ends in a deadlock, and which conditions have the same truth in all of those.
//! A formula then loses each `eventually` that the end fulfils and each `always` that it breaks.

use std::time::Duration;

use itertools::Itertools;
use pnc_core::{Stop, Task};
use pnc_ground::Node;
use pnc_structure::Equation;
use pnc_walk::Tour;

use crate::unfolded::Unfolded;

const SAMPLED_RUNS: usize = 8;

#[derive(Default)]
pub(crate) struct Ending {
    /// By condition. None unless every run has been proved to end.
    pub truths: Option<Vec<Option<bool>>>,
    may_go_on: bool,
    /// The conditions, each with a truth, that no deadlock has been seen to refute.
    guesses: Vec<(usize, bool)>,
}

impl Ending {
    /// Goes on from where it was, with `time` for each proof.
    pub fn work(
        &mut self,
        unfolded: &Unfolded,
        tour: &mut Tour,
        time: Duration,
        task: &Task,
    ) -> Result<(), Stop> {
        let (ground, control) = (&unfolded.problem.ground, task.control.for_at_most(8 * time));
        let count = unfolded.runs.formulas.conditions().len();
        if self.truths.is_none() {
            self.may_go_on = self.may_go_on || !pnc_structure::always_ends(ground, &control)?;
            if self.may_go_on {
                return Ok(());
            }
            self.guesses = (0..count).cartesian_product([false, true]).collect();
        }
        let truths = self.truths.get_or_insert_with(|| vec![None; count]);
        for seen in (0..SAMPLED_RUNS).map_while(|_| tour.ending(&control).ok()) {
            self.guesses.retain(|&(position, truth)| seen[position] == Some(truth));
        }
        let problem = unfolded.spelt_out();
        let (mut equation, conditions) = (
            Equation::new(ground, problem.circuit.clone(), task.board.seed)?,
            unfolded.conditions_in(problem),
        );
        let deadlock = equation.circuit.adopt_spelt_out(&Node::Deadlock, ground);
        for guess @ (position, truth) in std::mem::take(&mut self.guesses) {
            let Some(condition) = conditions[position].filter(|_| truths[position].is_none()) else {
                continue;
            };
            let otherwise = equation.circuit.and([deadlock, condition.negated_if(truth)]);
            match equation.solve(otherwise, &task.control.for_at_most(time)) {
                Err(Stop::Time) => task.poll().map(|()| self.guesses.push(guess))?,
                found => truths[position] = found?.is_none().then_some(truth),
            }
        }
        Ok(())
    }
}
