//! Answers questions on the diagrams of a net that counts its interchangeable members.

use pnc_core::{Question, Stop, Task};
use pnc_ground::{CellId, Referee};
use pnc_reduce::Counted;

use crate::judge::Judge;
use crate::symbolic::{Asked, answer, asked, race_on};
use crate::symmetric::LazySymmetries;
use crate::unfolded::Unfolded;

/// Unless it is forced, it runs only where the counters are fewer than the cells that they replace.
pub(crate) fn decide(
    unfolded: &Unfolded,
    symmetries: &LazySymmetries,
    task: &Task,
    is_forced: bool,
) -> Result<(), Stop> {
    let (unfolding, other) = (&unfolded.unfolding, &unfolded.problem.ground);
    let reduction = symmetries.with_arrays(std::iter::empty()).reduction(&Question::Count);
    if !is_forced && !reduction.pays() {
        return Ok(());
    }
    let cells = |member: Vec<usize>| member.into_iter().map(CellId::at).collect();
    let crowds = reduction
        .crowds(unfolded.tokens().into_iter())
        .into_iter()
        .map(|crowd| crowd.into_iter().map(cells).collect());
    let counted = Counted::new(other, crowds.collect(), &task.control)?;
    if !is_forced && 2 * counted.ground.cell_count() > other.cell_count() {
        return Ok(());
    }
    let judge = Judge { unfolded, task: task.clone(), reduced: None, is_direct: true };
    // Fairness and `fires` follow single members.
    let takes_runs = !unfolded.runs.needs_steps(&unfolding.net);
    let is_wanted = |aim| if unfolded.goal_of(aim).is_some() { judge.is_open(aim) } else { takes_runs };
    let problem = counted.problem(&unfolded.problem.only(is_wanted));
    let mut asked = asked(unfolded, &problem, task.board);
    asked.retain(|_, it| takes_runs || !matches!(it, Asked::Run(_)));
    if !asked.is_empty() {
        let reached = race_on(&problem, Vec::new(), &task.control)?.finish(&task.control, &|_| {})?;
        answer(&asked, reached, &problem, Some(&counted), &judge)?;
    }
    Err(Stop::beyond("it cannot be put in terms of how many members are in each local state"))
}
