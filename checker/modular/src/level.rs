//! One module with summaries for its instances, as a flat net.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_assemble::{
    Body, Child, ChildId, Design, Joint, Module, ModuleId, OwnTransition, Part, Path, PlaceSlot, Reach,
    TransitionSlot,
};
use pnc_core::Stop;
use pnc_net::{
    ArcKind, Expr, InstanceId, LabelId, Net, NetArc, Op, PlaceId, Property, PropertyKind, Rule, Transition,
    TransitionId, Type, Variable,
};
use pnc_source::Span;

use crate::interface::{Interface, Key, Use};
use crate::summary::Summary;

/// Where each node of an interface is in the summary.
#[derive(Default)]
pub(crate) struct Slots {
    places: BTreeMap<Key<PlaceId>, PlaceId>,
    transitions: BTreeMap<Key<LabelId>, LabelId>,
}

/// By module.
pub(crate) type Summarised = Option<(Rc<Summary>, Slots)>;

pub(crate) struct Level<'a> {
    /// Its inner slots are those of the summaries.
    module: Module,
    children: Vec<&'a (Rc<Summary>, Slots)>,
}

/// A module's net, in which anything may happen to the shared places.
pub(crate) struct Open {
    pub net: Arc<Net>,
    pub places: Vec<(PlaceId, Use)>,
    pub offers: Vec<Offer>,
    /// The transitions from here on stand for the surroundings.
    pub surroundings: TransitionId,
}

/// A transition of the interface.
#[derive(PartialEq)]
pub(crate) struct Offer {
    pub parameters: Vec<Variable>,
    pub is_passive: bool,
    /// None if it is not fused outside.
    pub transition: Option<TransitionId>,
}

impl PartialEq for Open {
    fn eq(&self, other: &Open) -> bool {
        let [ours, theirs] = [self, other].map(|open| open.net.places.iter().map(|it| (&it.ty, &it.initial)));
        let [our_rules, their_rules] =
            [self, other].map(|open| open.net.transitions.iter().map(|it| &it.rule));
        (&self.places, &self.offers) == (&other.places, &other.offers)
            && ours.eq(theirs)
            && our_rules.eq(their_rules)
    }
}

fn reach<Slot>(child: ChildId, slot: Slot) -> Reach<Slot> {
    Reach { through: Path::from_slice(&[child]), slot }
}

/// The same node, which lies one instance down.
fn in_summary<'s, Slot: Copy + Ord + 's>(
    path: &[ChildId],
    slot: Slot,
    slots: impl Fn(ChildId) -> &'s BTreeMap<Key<Slot>, Slot>,
) -> Reach<Slot> {
    reach(path[0], slots(path[0])[&(path[1..].into(), slot)])
}

impl<'a> Level<'a> {
    pub fn new(module: &Module, earlier: &'a [Summarised]) -> Level<'a> {
        let summary = |child: &Child| earlier[child.module.index()].as_ref().expect("the scenario holds it");
        let mut level =
            Level { children: module.children.iter().map(summary).collect(), module: module.clone() };
        (0..).zip(&mut level.module.children).for_each(|(number, child)| child.module = ModuleId(number));
        for (position, slot) in module.places.iter().enumerate() {
            if let PlaceSlot::Inner(reach) = slot {
                level.module.places[position] = level.inner_place(&reach.through, reach.slot);
            }
        }
        for (position, slot) in module.transitions.iter().enumerate() {
            if let TransitionSlot::Inner(reach) = slot {
                level.module.transitions[position] = level.inner_transition(&reach.through, reach.slot);
            }
        }
        level
    }

    fn inner_place(&self, path: &[ChildId], slot: PlaceId) -> PlaceSlot {
        PlaceSlot::Inner(in_summary(path, slot, |child| &self.children[child.index()].1.places))
    }

    fn inner_transition(&self, path: &[ChildId], slot: LabelId) -> TransitionSlot {
        TransitionSlot::Inner(in_summary(path, slot, |child| &self.children[child.index()].1.transitions))
    }

    /// What a slot stands for, under a name that all its aliases share.
    fn transition(&self, slot: LabelId) -> ((Option<ChildId>, LabelId), &OwnTransition) {
        match &self.module.transitions[slot.index()] {
            TransitionSlot::Own(own) => ((None, slot), own),
            TransitionSlot::Inner(Reach { through, slot }) => {
                let summary = &self.children[through[0].index()].0.module;
                (
                    (Some(through[0]), *slot),
                    summary.transitions[slot.index()].own().expect("it has no instances"),
                )
            }
        }
    }

    pub fn closed(self) -> Result<Net, Stop> {
        self.flattened(None)
    }

    /// Puts it in a scenario that has a joint transition for each offer, and a property for each place.
    pub fn opened(mut self, interface: &Interface) -> Result<(Open, Slots), Stop> {
        let (mut around, mut slots) = (Module::default(), Slots::default());
        for (path, slot) in interface.places.keys() {
            let deep = (!path.is_empty()).then(|| self.inner_place(path, *slot));
            let slot = deep.map_or(*slot, |deep| PlaceId::at(pushed(&mut self.module.places, deep)));
            let own = PlaceId::at(pushed(&mut around.places, PlaceSlot::Inner(reach(ChildId(0), slot))));
            around.properties.push(Property::new("", PropertyKind::Measure, Expr::count(own, &Type::Any)));
        }
        let mut offered = IndexMap::<_, (LabelId, Use)>::new();
        for (key @ (path, slot), &how) in &interface.transitions {
            let deep = (!path.is_empty()).then(|| self.inner_transition(path, *slot));
            let slot = deep.map_or(*slot, |deep| LabelId::at(pushed(&mut self.module.transitions, deep)));
            let entry = offered.entry(self.transition(slot).0);
            slots.transitions.insert(key.clone(), LabelId::at(entry.index()));
            entry.and_modify(|(_, own)| *own = how.max(*own)).or_insert((slot, how));
        }
        let offers =
            offered.into_values().map(|(slot, how)| self.offer(slot, how, &mut around)).collect_vec();
        let mut net = self.flattened(Some(around))?;

        let mut places = IndexMap::<PlaceId, Use>::new();
        for ((key, &how), property) in interface.places.iter().zip(&net.properties) {
            let Op::Count(place) = property.formula.op() else { unreachable!("it was written as a count") };
            let entry = places.entry(*place);
            slots.places.insert(key.clone(), PlaceId::at(entry.index()));
            entry.and_modify(|own| *own = how.max(*own)).or_insert(how);
        }
        let surroundings = TransitionId::at(net.transitions.len());
        for (&place, _) in places.iter().filter(|(_, how)| **how == Use::Shared) {
            net.transitions.push(supply(&net, place));
        }
        Ok((Open { net: Arc::new(net), places: places.into_iter().collect(), offers, surroundings }, slots))
    }

    fn offer(&self, slot: LabelId, how: Use, around: &mut Module) -> Offer {
        let (name, own) = self.transition(slot);
        let joints = self.module.transitions.iter().filter_map(|it| it.own()?.joint.as_ref());
        let is_part = joints.flat_map(|it| &it.parts).any(|part| self.transition(part.transition).0 == name);
        let (parameters, is_shared) = (own.parameters().to_vec(), how == Use::Shared);
        // The scenario's own transitions come first in the flat net.
        let number = TransitionId::at(around.transitions.iter().filter_map(TransitionSlot::own).count());
        if is_shared {
            let part = Part {
                transition: LabelId::at(pushed(
                    &mut around.transitions,
                    TransitionSlot::Inner(reach(ChildId(0), slot)),
                )),
                arguments: parameters.iter().map(|it| Some(it.expr())).collect(),
            };
            let rule =
                Rule { variables: parameters.clone(), slots: parameters.len() as u32, ..Rule::default() };
            around.transitions.push(TransitionSlot::Own(Box::new(OwnTransition {
                parameters: parameters.len(),
                body: Body { rule, ..Body::default() },
                joint: Some(Joint { parts: vec![part] }),
                ..OwnTransition::default()
            })));
        }
        Offer {
            parameters,
            is_passive: own.passive || is_part || !is_shared,
            transition: is_shared.then_some(number),
        }
    }

    fn flattened(self, around: Option<Module>) -> Result<Net, Stop> {
        let mut modules = self.children.iter().map(|(summary, _)| summary.module.clone()).collect_vec();
        let own = Child {
            name: "it".into(),
            span: Span::NONE,
            module: ModuleId::at(pushed(&mut modules, self.module)),
        };
        let first_summary = 1 + usize::from(around.is_some());
        modules.extend(around.map(|around| Module { children: vec![own], ..around }));
        let design = Design { scenario: ModuleId::at(modules.len() - 1), modules, ..Design::default() };
        let (net, found) = pnc_assemble::flatten(&design);
        if net.approximation.is_some() {
            return Err(Stop::beyond("it computes with cells"));
        }
        if let Some(error) = found.iter().find(|found| found.is_error()) {
            return Err(Stop::beyond(&error.message));
        }
        let summary = |instance: InstanceId| {
            Some((instance, &self.children[instance.index().checked_sub(first_summary)?].0))
        };
        for transition in &net.transitions {
            let parts =
                transition.roles.iter().filter_map(|role| summary(net.label(role.label).origin.instance));
            if !parts.map(|(instance, _)| instance).all_unique() {
                return Err(Stop::beyond("two transitions of one instance are fused"));
            }
        }
        for place in &net.places {
            let owners = place.aliases.iter().chain([&place.origin]).filter_map(|it| summary(it.instance));
            if !owners.filter(|(_, it)| it.needs_places_apart).map(|(instance, _)| instance).all_unique() {
                return Err(Stop::beyond("two places of one instance are fused, and it reads or resets one"));
            }
        }
        Ok(net)
    }
}

fn pushed<T>(list: &mut Vec<T>, item: T) -> usize {
    list.push(item);
    list.len() - 1
}

/// Puts any token, so that the unfolding keeps every binding that might need one.
fn supply(net: &Net, place: PlaceId) -> Transition {
    let mut rule = Rule::default();
    let token = Variable::free(rule.fresh_variable(), "", net.place(place).ty.clone(), Span::NONE);
    rule.arcs.push(NetArc::new(ArcKind::Put, place, Expr::integer(1), token.expr(), Span::NONE));
    rule.variables.push(token);
    Transition { rule, ..Transition::default() }
}
