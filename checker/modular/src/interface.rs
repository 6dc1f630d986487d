//! Which nodes of each module are named from outside, by any of its users, and for what.

use std::collections::BTreeMap;

use pnc_assemble::{Design, Module, Path, PlaceSlot, Reach, TransitionSlot};
use pnc_net::{Expr, LabelId, PlaceId};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Use {
    /// Promoted, and no more.
    #[default]
    Named,
    /// A place that is read from outside. The module must show each change of it.
    Watched,
    /// A place that may be changed from outside, or a transition that is fused there.
    Shared,
}

/// The way down to a node, and its slot there.
pub(crate) type Key<Slot> = (Path, Slot);
pub(crate) type Uses<Slot> = BTreeMap<Key<Slot>, Use>;

#[derive(Clone, Default)]
pub(crate) struct Interface {
    pub places: Uses<PlaceId>,
    pub transitions: Uses<LabelId>,
}

/// What it counts as if a place is only read from outside.
#[derive(Clone, Copy)]
pub(crate) struct Reads {
    pub by_transition: Use,
    pub by_property: Use,
}

/// By module. One that the scenario does not hold has none.
pub(crate) fn of_all(design: &Design, reads: Reads) -> Vec<Option<Interface>> {
    let mut all = vec![None; design.modules.len()];
    all[design.scenario.index()] = Some(Interface::default());
    for (position, module) in design.modules.iter().enumerate().rev() {
        let Some(Interface { mut places, mut transitions }) = all[position].clone() else { continue };
        module.children.iter().for_each(|child| _ = all[child.module.index()].get_or_insert_default());
        note_own_uses(module, reads, &mut places, &mut transitions);
        let inner_place = |slot: PlaceId| match &module.places[slot.index()] {
            PlaceSlot::Inner(reach) => Some(reach),
            PlaceSlot::Own(_) => None,
        };
        let inner_transition = |slot: LabelId| match &module.transitions[slot.index()] {
            TransitionSlot::Inner(reach) => Some(reach),
            TransitionSlot::Own(_) => None,
        };
        hand_down(module, places, inner_place, &mut all, |it| &mut it.places);
        hand_down(module, transitions, inner_transition, &mut all, |it| &mut it.transitions);
    }
    all
}

fn raise<Slot: Ord>(uses: &mut Uses<Slot>, key: Key<Slot>, to: Use) {
    let own = uses.entry(key).or_default();
    *own = to.max(*own);
}

fn note_own_uses(module: &Module, reads: Reads, places: &mut Uses<PlaceId>, transitions: &mut Uses<LabelId>) {
    let mut place = |slot, how| raise(places, (Path::new(), slot), how);
    let mut transition = |slot, how| raise(transitions, (Path::new(), slot), how);
    PlaceId::up_to(module.places.len()).for_each(|slot| place(slot, Use::Named));
    LabelId::up_to(module.transitions.len()).for_each(|slot| transition(slot, Use::Named));
    for own in module.transitions.iter().filter_map(TransitionSlot::own) {
        let rule = &own.body.rule;
        rule.reads().into_iter().for_each(|slot| place(slot, reads.by_transition));
        let written = rule.all_arcs().filter(|arc| arc.writes()).map(|arc| arc.place);
        written.chain(rule.each.iter().map(|each| each.place())).for_each(|slot| place(slot, Use::Shared));
        for part in own.joint.iter().flat_map(|joint| &joint.parts) {
            transition(part.transition, Use::Shared);
            part.arguments
                .iter()
                .flatten()
                .flat_map(Expr::places)
                .for_each(|slot| place(slot, reads.by_transition));
        }
    }
    module
        .properties
        .iter()
        .flat_map(|it| it.formula.places())
        .for_each(|slot| place(slot, reads.by_property));
    let fused = module.fusions.iter().flat_map(|fusion| &fusion.places);
    fused.chain(module.inits.iter().map(|init| &init.place)).for_each(|&slot| place(slot, Use::Shared));
}

fn hand_down<'m, Slot: Copy + Ord + 'm>(
    module: &Module,
    uses: Uses<Slot>,
    inner: impl Fn(Slot) -> Option<&'m Reach<Slot>>,
    all: &mut [Option<Interface>],
    kind: impl Fn(&mut Interface) -> &mut Uses<Slot>,
) {
    for ((path, slot), how) in uses {
        let own = || inner(slot).map(|reach| (&reach.through[..], reach.slot));
        let down = if path.is_empty() { own() } else { Some((&path[..], slot)) };
        if let Some(([child, rest @ ..], slot)) = down {
            let theirs = all[module.children[child.index()].module.index()].get_or_insert_default();
            raise(kind(theirs), (rest.into(), slot), how);
        }
    }
}
