//! Finds out whether every run ends in a deadlock, and which conditions have the same truth in all of those.
//! A formula then loses each `eventually` that the end fulfils and each `always` that it breaks.

use std::time::Duration;

use pnc_core::{Stop, Task};
use pnc_ground::Node;
use pnc_structure::Equation;
use pnc_walk::Tour;

use crate::case::at_best;
use crate::unfolded::Unfolded;

const SAMPLED_RUNS: usize = 8;

#[derive(Default)]
pub(crate) struct Ending {
    /// By condition. None unless every run has been proved to end.
    pub truths: Option<Vec<Option<bool>>>,
    may_go_on: bool,
    /// What all the deadlocks seen have in common, as far as it may yet be proved.
    guesses: Option<Vec<Option<bool>>>,
}

impl Ending {
    /// Goes on from where it was, with `time` for each proof.
    pub fn work(&mut self, unfolded: &Unfolded, tour: &mut Tour, time: Duration, task: &Task) -> Result<(), Stop> {
        at_best(self.prove(unfolded, tour, time, task)).and_then(|_| task.poll())
    }

    fn prove(&mut self, unfolded: &Unfolded, tour: &mut Tour, time: Duration, task: &Task) -> Result<(), Stop> {
        let (ground, control) = (&unfolded.problem.ground, task.control.for_at_most(8 * time));
        if self.truths.is_none() {
            self.may_go_on = self.may_go_on || !pnc_structure::always_ends(ground, &control)?;
            if self.may_go_on {
                return Ok(());
            }
        }
        let truths = self.truths.get_or_insert_with(|| vec![None; unfolded.runs.formulas.conditions().len()]);
        for _ in 0..SAMPLED_RUNS {
            let seen = tour.ending(&control)?;
            let guesses = self.guesses.get_or_insert_with(|| seen.clone());
            guesses.iter_mut().zip(seen).for_each(|(guess, seen)| *guess = guess.filter(|&it| Some(it) == seen));
        }
        let problem = unfolded.spelt_out();
        let mut equation = Equation::new(ground, problem.circuit.clone(), task.board.seed)?;
        let deadlock = equation.circuit.adopt_spelt_out(&Node::Deadlock, ground);
        let guesses = self.guesses.iter_mut().flatten();
        for ((guess, truth), condition) in guesses.zip(truths).zip(unfolded.conditions_in(problem)) {
            let Some((guessed, condition)) = guess.zip(condition) else { continue };
            let otherwise = equation.circuit.and([deadlock, condition.negated_if(guessed)]);
            match equation.solve(otherwise, &task.control.for_at_most(time)) {
                Err(Stop::Time) => task.poll()?,
                found => (*guess, *truth) = (None, found?.is_none().then_some(guessed)),
            }
        }
        Ok(())
    }
}
