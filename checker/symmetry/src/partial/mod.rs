//! Partial symmetry: keeps the permutations that a few transitions break, for as long as no run has
//! needed to tell the values apart.
//!
//! Each stored state comes with blocks of values, and stands for all its images under swaps within those
//! blocks. All of these are reachable. A symmetric transition keeps the blocks, and an asymmetric one
//! splits them. See Wahl, "Adaptive Symmetry Reduction" (2007). Unlike there, a relaxed net first shows
//! which asymmetric firings can lead anywhere new, and blocks are joined again where that is exact.

mod atlas;
mod grains;
mod relax;
mod search;
mod watch;

use std::sync::Arc;

use pnc_core::{Control, GoalId, Question, Stop, Task};
use pnc_net::Net;

use crate::Group;
use crate::symmetries::{asked, foldings, pays};
use relax::Relaxed;

/// What the transitions of a net leave of its symmetry, if a few of them are set aside.
pub struct PartialSymmetries {
    relaxed: Relaxed,
    is_forced: bool,
}

/// The permutations among those that some questions cannot notice.
#[derive(PartialEq, Eq)]
pub struct PartialReduction(Group);

impl PartialSymmetries {
    /// None if too little would be gained. With `is_forced`, any gain will do.
    pub fn of<'q>(
        net: &Arc<Net>,
        questions: impl Iterator<Item = &'q Question>,
        is_forced: bool,
        control: &Control,
    ) -> Result<Option<PartialSymmetries>, Stop> {
        let mut best = Relaxed::of(net.clone(), None, is_forced, control)?;
        for (folded, folding) in foldings(net, questions) {
            let relaxed = Relaxed::of(folded, Some(folding), is_forced, control)?;
            let bits = |relaxed: &Option<Relaxed>| relaxed.as_ref().map_or(0.0, |it| it.group.bits());
            if bits(&relaxed) > bits(&best) + 1e-6 {
                best = relaxed;
            }
        }
        Ok(best.map(|relaxed| PartialSymmetries { relaxed, is_forced }))
    }

    /// None for a question about runs or counts, and for one that leaves nothing to gain.
    pub fn reduction(&self, question: &Question) -> Option<PartialReduction> {
        let expr = asked(question).filter(|_| !matches!(question, Question::Run(_)))?;
        let group = self.relaxed.keeping(&self.relaxed.folded(expr)?);
        let gains = !self.relaxed.exact.includes(&group) && (self.is_forced || pays(&group));
        gains.then_some(PartialReduction(group))
    }

    /// Answers goals whose reduction this is. Its traces need not be the shortest.
    pub fn search(&self, reduction: &PartialReduction, goals: &[GoalId], task: &Task) -> Result<(), Stop> {
        search::search(&self.relaxed, &reduction.0, goals, task)
    }
}
