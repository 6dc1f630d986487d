//! Looks for runs on the unfolded net, depth first and again and again in a new order, with the formulas
//! made simpler by what has been proved of their conditions meanwhile.

use std::time::Duration;

use itertools::Itertools;
use pnc_core::{Finding, Stop, Task};
use pnc_net::Expr;
use pnc_temporal::Formulas;
use pnc_walk::Tour;

use crate::case::at_best;
use crate::ending::Ending;
use crate::runs::Runs;
use crate::unfolded::Unfolded;

/// Most dives are short, and each tripling of their time is half as frequent. It gives up after a fair
/// number, which `patience` multiplies.
pub(crate) fn decide(unfolded: &Unfolded, task: &Task, patience: &dyn Fn() -> u64) -> Result<(), Stop> {
    let (problem, moves) = (&unfolded.problem, |actions: &[_]| unfolded.moves(actions));
    let mut tour = Tour::new(problem.clone(), unfolded.conditions_in(problem), task.board.seed, &moves);
    let mut goals = unfolded.runs.goals.iter().map(|(goal, _)| *goal).collect_vec();
    let shortest_dive = Duration::from_nanos(1_000_000 + 20 * problem.ground.size() as u64);
    let (mut random, mut ending) = (fastrand::Rng::with_seed(task.board.seed), Ending::default());
    for dive in 1u32.. {
        goals.retain(|&goal| task.board.is_required(goal));
        if dive.is_power_of_two() && !goals.is_empty() {
            at_best(ending.work(unfolded, &mut tour, shortest_dive * dive, task))?;
            task.poll()?;
        }
        // With the same conditions in the same places, the tour can stay.
        let read = |known: &dyn Fn(&Expr) -> Option<bool>, ending| {
            let mut runs = Runs::with_conditions_of(&unfolded.runs, ending);
            runs.add(task, goals.iter().copied(), known);
            runs
        };
        let simple = read(&|condition| unfolded.constant_truth(condition), ending.truths.clone());
        for (goal, _) in simple.goals.iter().filter(|(_, formula)| *formula == Formulas::FALSE) {
            Task { engine: "state equation", ..task.clone() }.settle(*goal, Finding::Truth(false), None);
        }
        // A witness should name the user's own conditions.
        let runs = if task.board.wants_witnesses { read(&|_| None, None) } else { simple };
        if runs.goals.is_empty()
            || !unfolded.unfolding.net.fairness.is_empty()
            || u64::from(dive) / patience() > 64
        {
            break;
        }
        // The tour does not tell its steps, so the formulas are read again without those that ask.
        let about_steps = runs.about_steps().collect_vec();
        if !about_steps.is_empty() {
            goals.retain(|goal| !about_steps.contains(goal));
            continue;
        }
        for &entry in runs.goals.iter().filter(|(goal, _)| task.board.is_open(*goal)) {
            let length = 3u32.pow(dive.trailing_zeros().min(12));
            let control = task.control.for_at_most(shortest_dive * length);
            let inner_work = random.choice([None, Some(32), Some(256), Some(2048)]).flatten();
            tour.restart();
            match runs.decide_one(
                entry,
                &mut tour,
                inner_work.map(|work| work * u64::from(length.isqrt())),
                &Task { control, ..task.clone() },
            ) {
                Err(Stop::Time | Stop::NotNeeded) => task.poll()?,
                Err(Stop::Beyond(_)) => goals.retain(|&goal| goal != entry.0),
                other => other?,
            }
        }
    }
    Err(Stop::beyond("no dive has settled it"))
}
