//! The transitions, bindings and arcs that the structure of a net shows to be of no use.

use std::collections::HashSet;

use itertools::Itertools;
use pnc_core::Control;
use pnc_ground::{Action, ActionId, CellId, Ground, Unfolding};
use pnc_net::{ArcKind, Definition, TransitionId};

use crate::report::Listing;

/// The values of a larger type are not gone through, nor more than a few of the unused ones named.
const LARGEST_TYPE: u64 = 10_000;
const MOST_NAMED_VALUES: usize = 8;

pub(crate) struct Unused<'a> {
    unfolding: &'a Unfolding,
    bounds: &'a [Option<i64>],
    alive: Vec<bool>,
}

fn needs_too_much(ground: &Ground, action: ActionId, bounds: &[Option<i64>]) -> bool {
    ground
        .action(action)
        .needs
        .iter()
        .any(|(cell, need)| bounds[cell.index()].is_some_and(|bound| bound < *need))
}

impl<'a> Unused<'a> {
    pub fn new(unfolding: &'a Unfolding, bounds: &'a [Option<i64>]) -> Unused<'a> {
        let (alive, _) =
            unfolding.ground.startable(|action| !needs_too_much(&unfolding.ground, action, bounds));
        Unused { unfolding, bounds, alive }
    }

    pub fn changing_cells(&self) -> Vec<bool> {
        let mut varies = vec![false; self.bounds.len()];
        let living = self.unfolding.ground.actions().filter(|(id, _)| self.alive[id.index()]);
        living.flat_map(|(_, action)| action.changed()).for_each(|cell| varies[cell.index()] = true);
        varies
    }

    pub fn findings(&self, most_listed: usize, control: &Control) -> Listing {
        let (net, mut items) = (&self.unfolding.net, Vec::new());
        let (steps, others): (Vec<_>, Vec<_>) =
            net.transition_ids().partition(|&id| net.transition(id).sender().is_some());
        // A set that is never forced is no news, but a transition that is in none of the others is.
        let parts = |id: &TransitionId| &net.transition(*id).parts;
        let is_alive = |id: &&TransitionId| self.unfolding.actions_of(**id).any(|it| self.alive[it.index()]);
        let living: HashSet<u32> =
            steps.iter().filter(is_alive).flat_map(parts).map(|part| part.number).collect();
        let dead = steps.iter().flat_map(parts).filter(|part| !living.contains(&part.number));
        items.extend(dead.unique_by(|part| part.number).map(|part| format!("{}: it never fires", part.name)));
        let ended = others.into_iter().try_for_each(|transition| {
            control.poll()?;
            let actions =
                self.unfolding.actions_of(transition).filter(|id| self.alive[id.index()]).collect_vec();
            let findings = match actions.is_empty() {
                true => vec!["it never fires".into()],
                false => [self.values(transition, &actions), self.arcs(transition, &actions)].concat(),
            };
            items.extend(
                findings.into_iter().map(|finding| format!("{}: {finding}", net.transition_name(transition))),
            );
            Ok(())
        });
        Listing::of(items, most_listed, |finding| finding).ended_by(ended)
    }

    fn values(&self, transition: TransitionId, actions: &[ActionId]) -> Vec<String> {
        let bindings = actions.iter().map(|&action| self.unfolding.binding(action)).collect_vec();
        let variables = self.unfolding.net.transition(transition).rule.variables.iter().enumerate();
        let named =
            variables.filter(|(_, it)| !it.name.is_empty() && !matches!(it.definition, Definition::Let(_)));
        let finding = |(position, variable): (usize, &pnc_net::Variable)| {
            let mut used = vec![false; variable.ty.size().filter(|size| *size <= LARGEST_TYPE)? as usize];
            for binding in &bindings {
                used[variable.ty.index_of(binding[position].as_ref()?)? as usize] = true;
            }
            let mut unused = variable.ty.values().zip(used).filter(|(_, used)| !used);
            let first =
                unused.by_ref().take(MOST_NAMED_VALUES).map(|(value, _)| variable.ty.show(&value)).join(", ");
            let rest = Some(unused.count()).filter(|rest| *rest > 0).map(|rest| format!(" or {rest} more"));
            (!first.is_empty())
                .then(|| format!("`{}` is never {first}{}", variable.name, rest.unwrap_or_default()))
        };
        named.filter_map(finding).collect()
    }

    fn arcs(&self, transition: TransitionId, actions: &[ActionId]) -> Vec<String> {
        let Unfolding { net, ground, .. } = self.unfolding;
        let can_hold =
            |cell: CellId, count: i64| self.bounds[cell.index()].is_none_or(|bound| bound >= count);
        let arcs = net.transition(transition).rule.arcs.iter().map(|arc| (arc.kind, arc.place)).unique();
        let finding = |(kind, place)| {
            let is_own = |cell: CellId| self.unfolding.origin(cell).0 == place;
            let is_used_by = |action: Action| match kind {
                _ if action.faults => true,
                ArcKind::Take | ArcKind::Read => action.needs.iter().any(|(cell, _)| is_own(*cell)),
                ArcKind::Absent => {
                    action.limits.iter().any(|&(cell, limit)| is_own(cell) && can_hold(cell, limit))
                }
                ArcKind::Reset => action.resets.iter().any(|&cell| is_own(cell) && can_hold(cell, 1)),
                ArcKind::Put => action.cells().into_iter().any(is_own),
            };
            let what = match kind {
                ArcKind::Take => "it never takes anything from",
                ArcKind::Read => "it never reads anything in",
                ArcKind::Absent => "it is never held back by",
                ArcKind::Reset => "it never has anything to clear in",
                ArcKind::Put => "it never puts anything in",
            };
            (!actions.iter().any(|&id| is_used_by(ground.action(id))))
                .then(|| format!("{what} {}", net.place_name(place)))
        };
        arcs.filter_map(finding).collect()
    }
}
