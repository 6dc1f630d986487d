//! Smaller unfolded nets with the same answers, and the way back from their runs to the net's own.

mod agglomerate;
mod counted;
mod reduced;
mod trim;

use pnc_core::{Control, Stop};
use pnc_ground::{Ground, Node, Problem};

pub use counted::{Counted, Crowd};
pub use reduced::Reduced;
pub use trim::without_constants;

const MOST_PASSES: usize = 24;

/// Besides the counts that the observed cells can have together.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Keeping {
    NothingElse,
    /// And with which of those counts the net can be dead.
    Deadlocks,
}

type Rule = fn(&Ground, &[bool], Keeping) -> Reduced;

/// A net whose markings reach the same scores, and the problem on it with deadlock spelt out.
pub fn for_aims(mut problem: Problem, control: &Control) -> Result<(Reduced, Problem), Stop> {
    let deadlocks = problem
        .circuit
        .leaves(problem.conditions())
        .into_iter()
        .filter(|it| problem.circuit[it.node()] == Node::Deadlock);
    let keeping = match deadlocks.collect::<Vec<_>>()[..] {
        [] => Keeping::NothingElse,
        [wanted] if !wanted.is_negated() => Keeping::Deadlocks,
        _ => {
            problem = problem.without_deadlock();
            Keeping::NothingElse
        }
    };
    let (mut reduced, mut watched) =
        (without_constants(&problem.ground), problem.circuit.support(problem.conditions()).0);
    watched.extend(problem.summed_cells());
    // Under priorities, any action may disable any other.
    for _ in 0..if reduced.ground.has_priorities() { 0 } else { MOST_PASSES } {
        let size = reduced.ground.size();
        for rule in [trim::cone as Rule, agglomerate::agglomerated, |ground, _, _| without_constants(ground)]
        {
            control.poll()?;
            let mut observed = vec![false; reduced.ground.cell_count()];
            watched
                .iter()
                .filter_map(|&cell| reduced.cell(cell))
                .for_each(|cell| observed[cell.index()] = true);
            reduced = reduced.then(rule(&reduced.ground, &observed, keeping));
        }
        if reduced.ground.size() >= size - size / 200 {
            break;
        }
    }
    let problem = reduced.problem(&problem)?.without_deadlock();
    Ok((reduced, problem))
}
