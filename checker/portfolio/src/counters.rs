//! Answers questions on the diagrams of a net that counts its interchangeable members.

use itertools::Itertools;
use pnc_core::{Finding, Question, Stop, Task};
use pnc_ground::{CellId, Referee};
use pnc_reduce::Counted;
use pnc_symmetry::Symmetries;

use crate::judge::Judge;
use crate::slices::by_slices;
use crate::symbolic::{decide_aim, race_on};
use crate::unfolded::Unfolded;

/// Unless it is forced, it runs only where the counters are fewer than the cells that they replace.
pub(crate) fn decide(unfolded: &Unfolded, task: &Task, is_forced: bool) -> Result<(), Stop> {
    let (unfolding, other) = (&unfolded.unfolding, &unfolded.problem.ground);
    let reduction =
        Symmetries::of(&unfolding.net, None).with_arrays(std::iter::empty()).reduction(&Question::Count);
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
    let problem =
        counted.problem(&unfolded.problem.only(|aim| unfolded.goal_of(aim).is_some() && judge.is_open(aim)));
    let count = task.board.open_goals().find(|(_, question)| **question == Question::Count);
    let aims = problem.aims.iter().filter_map(|aim| Some((unfolded.goal_of(aim.id)?, Some(aim))));
    let aim_of: indexmap::IndexMap<_, _> =
        count.map(|(goal, _)| (goal, None)).into_iter().chain(aims).collect();
    if !aim_of.is_empty() {
        let mut reached = race_on(&problem, Vec::new(), &task.control)?.finish(&task.control, &|_| {})?;
        by_slices(aim_of.keys().copied().collect_vec(), task, |goal, Task { control, .. }| {
            if let Some(aim) = aim_of[&goal] {
                return decide_aim(&mut reached, &problem, aim, &judge, &|path| counted.run(&path), control);
            }
            let (states, firings) = reached.count_arrangements(&counted.counters, control)?;
            task.settle(goal, Finding::Counts { states: states.into(), firings: Some(firings.into()) }, None);
            Ok(())
        })?;
    }
    Err(Stop::beyond("it is temporal, or tells the members apart"))
}
