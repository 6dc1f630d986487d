//! Joins the actions that fill a cell with those that empty it, where nobody can tell that they fired apart.
//!
//! Either the second can be brought forward, as it needs nothing else, or the first can be put off, as it
//! gives nothing else. See Thierry-Mieg, "Structural Reductions Revisited" (2020). Not sound with priorities.

use itertools::Itertools;
use pnc_ground::{Action, ActionId, CellId, Draft, Ground};

use crate::{Keeping, Reduced};

const LARGEST_WEIGHT: i64 = 1 << 30;

/// One action and then the other, neither of which resets or limits a cell that the other changes.
fn joined(first: Action, second: Action) -> Draft {
    let mut both = first.to_draft();
    both.needs.extend(second.needs.iter().map(|&(cell, need)| (cell, need - first.effect(cell))));
    both.limits.extend_from_slice(second.limits);
    both.resets.extend_from_slice(second.resets);
    both.effects.extend_from_slice(second.effects);
    both
}

pub(crate) fn agglomerated(ground: &Ground, observed: &[bool], keeping: Keeping) -> Reduced {
    // Where a cell is hidden, an extra token in it can do no harm.
    let mut hidden = observed.iter().map(|observed| !observed).collect_vec();
    for (_, action) in ground.actions() {
        action
            .limits
            .iter()
            .map(|(cell, _)| cell)
            .chain(action.resets)
            .for_each(|cell| hidden[cell.index()] = false);
    }
    let is_silent =
        |action: Action| action.limits.is_empty() && action.changed().all(|cell| hidden[cell.index()]);
    let users = ground.by_cell(|action| action.cells().into_iter().map(|cell| (cell, 0)));
    let (mut replaced, mut made) = (vec![false; ground.action_count()], Vec::new());
    for cell in ground.cells().filter(|cell| hidden[cell.index()] && ground.initial[cell.index()] == 0) {
        let own = users[cell.index()].iter().map(|&(id, _)| (id, ground.action(id)));
        let (fillers, emptiers): (Vec<_>, Vec<_>) =
            own.clone().partition(|(_, action)| action.need(cell) == 0);
        let Some(weight) = fillers.first().map(|(_, action)| action.effect(cell)) else { continue };
        let is_plain = |(id, action): (ActionId, Action)| {
            !replaced[id.index()]
                && [(0, weight), (weight, -weight)].contains(&(action.need(cell), action.effect(cell)))
                && action.needs.iter().chain(action.effects).all(|(_, count)| count.abs() < LARGEST_WEIGHT)
        };
        let can_wait = |(_, action): &(ActionId, Action)| {
            let takes = action
                .effects
                .iter()
                .filter(|(own, _)| *own != cell)
                .map(|&(own, change): &(CellId, i64)| (own, -change));
            // A filler that is put off could no longer take the last token that another action needs.
            keeping == Keeping::NothingElse && is_silent(*action) && takes.eq(action.needs.iter().copied())
        };
        let can_hurry = |(_, action): &(ActionId, Action)| is_silent(*action) && action.needs.len() == 1;
        if !emptiers.is_empty()
            && fillers.len() * emptiers.len() <= fillers.len() + emptiers.len() + 2
            && own.clone().all(is_plain)
            && (emptiers.iter().all(can_hurry) || fillers.iter().all(can_wait))
        {
            own.for_each(|(id, _)| replaced[id.index()] = true);
            for ((first, filler), (second, emptier)) in fillers.iter().cartesian_product(&emptiers) {
                let mut both = joined(*filler, *emptier);
                made.extend(both.settle().then_some((both, vec![*first, *second])));
            }
        }
    }
    let kept =
        ground.actions().filter(|(id, _)| !replaced[id.index()]).map(|(id, action)| (action, vec![id]));
    Reduced::of(
        ground,
        |_| true,
        kept.chain(made.iter().map(|(draft, origin)| (draft.view(), origin.clone()))),
    )
}
