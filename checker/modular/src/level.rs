//! One module with stand-ins for its instances, as a flat net.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_assemble::{
    Body, Child, ChildId, Design, Joint, Module, ModuleId, OwnTransition, Part, Path, PlaceSlot, Reach,
    TransitionSlot,
};
use pnc_core::{Control, Stop};
use pnc_net::{
    ArcKind, Expr, InstanceId, LabelId, Name, Net, NetArc, Op, Origin, PlaceId, Property, PropertyKind, Rule,
    Transition, TransitionId, Type, Variable,
};
use pnc_source::Span;

use crate::interface::{self, Interface, Key, Reads, Use};
use crate::stand_in::StandIn;

/// Where each node of an interface is in the stand-in.
#[derive(Default)]
struct Slots {
    places: BTreeMap<Key<PlaceId>, PlaceId>,
    transitions: BTreeMap<Key<LabelId>, LabelId>,
}

/// By module.
type Replaced = Option<(Arc<StandIn>, Slots)>;

struct Level<'a> {
    /// Its inner slots are those of the stand-ins.
    module: Module,
    children: Vec<&'a (Arc<StandIn>, Slots)>,
}

/// A module's net, in which anything may happen to the shared places.
pub(crate) struct Open {
    pub net: Arc<Net>,
    pub places: Vec<(PlaceId, Use)>,
    pub offers: Vec<Offer>,
    /// The transitions from here on stand for the surroundings.
    pub surroundings: TransitionId,
    /// The module's own instance in the net. Its instances follow.
    pub instance: InstanceId,
    /// For each of those, the places of its stand-in. The last holds the state.
    pub inner_places: Vec<Vec<PlaceId>>,
}

impl Open {
    /// `Philosopher.eating`. The nodes of a stand-in have such names already.
    pub fn declared_name(&self, origin: &Origin) -> Name {
        match origin.instance == self.instance {
            true => format!("{}.{}", self.net.instances[self.instance.index()].module, origin.name).into(),
            false => origin.name.clone(),
        }
    }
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
fn in_stand_in<'s, Slot: Copy + Ord + 's>(
    path: &[ChildId],
    slot: Slot,
    slots: impl Fn(ChildId) -> &'s BTreeMap<Key<Slot>, Slot>,
) -> Reach<Slot> {
    reach(path[0], slots(path[0])[&(path[1..].into(), slot)])
}

impl<'a> Level<'a> {
    fn new(module: &Module, earlier: &'a [Replaced]) -> Level<'a> {
        let stand_in = |child: &Child| earlier[child.module.index()].as_ref().expect("the scenario holds it");
        let mut level =
            Level { children: module.children.iter().map(stand_in).collect(), module: module.clone() };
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
        PlaceSlot::Inner(in_stand_in(path, slot, |child| &self.children[child.index()].1.places))
    }

    fn inner_transition(&self, path: &[ChildId], slot: LabelId) -> TransitionSlot {
        TransitionSlot::Inner(in_stand_in(path, slot, |child| &self.children[child.index()].1.transitions))
    }

    /// What a slot stands for, under a name that all its aliases share.
    fn transition(&self, slot: LabelId) -> ((Option<ChildId>, LabelId), &OwnTransition) {
        match &self.module.transitions[slot.index()] {
            TransitionSlot::Own(own) => ((None, slot), own),
            TransitionSlot::Inner(Reach { through, slot }) => {
                let stand_in = &self.children[through[0].index()].0.module;
                (
                    (Some(through[0]), *slot),
                    stand_in.transitions[slot.index()].own().expect("it has no instances"),
                )
            }
        }
    }

    /// For the scenario, which has no surroundings.
    fn closed(self) -> Result<Open, Stop> {
        self.flattened(None)
    }

    /// Puts it in a scenario that has a joint transition for each offer, and a property for each place.
    fn opened(mut self, interface: &Interface) -> Result<(Open, Slots), Stop> {
        let (mut around, mut slots) = (Module::default(), Slots::default());
        for (path, slot) in interface.places.keys() {
            let deep = (!path.is_empty()).then(|| self.inner_place(path, *slot));
            let slot = deep.map_or(*slot, |deep| PlaceId::at(pushed(&mut self.module.places, deep)));
            mark(&mut around, ChildId(0), slot);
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
        let mut open = self.flattened(Some(around))?;

        let (net, mut places) = (Arc::make_mut(&mut open.net), IndexMap::<PlaceId, Use>::new());
        let marks = net.properties.drain(..interface.places.len()).map(marked);
        for ((key, &how), place) in interface.places.iter().zip(marks) {
            let entry = places.entry(place);
            slots.places.insert(key.clone(), PlaceId::at(entry.index()));
            entry.and_modify(|own| *own = how.max(*own)).or_insert(how);
        }
        for (&place, _) in places.iter().filter(|(_, how)| **how == Use::Shared) {
            net.transitions.push(supply(net, place));
        }
        Ok((Open { places: places.into_iter().collect(), offers, ..open }, slots))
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

    fn flattened(mut self, around: Option<Module>) -> Result<Open, Stop> {
        let sizes = self.children.iter().map(|(stand_in, _)| stand_in.module.places.len()).collect_vec();
        for (child, &size) in ChildId::up_to(sizes.len()).zip(&sizes) {
            PlaceId::up_to(size).for_each(|slot| mark(&mut self.module, child, slot));
        }
        let mut modules = self.children.iter().map(|(stand_in, _)| stand_in.module.clone()).collect_vec();
        let own = Child {
            name: self.module.name.clone(),
            span: Span::NONE,
            module: ModuleId::at(pushed(&mut modules, self.module)),
        };
        let first_child = 1 + usize::from(around.is_some());
        modules.extend(around.map(|around| Module { children: vec![own], ..around }));
        let design = Design { scenario: ModuleId::at(modules.len() - 1), modules, ..Design::default() };
        let (mut net, found) = pnc_assemble::flatten(&design);
        if net.approximation.is_some() {
            return Err(Stop::beyond("it computes with cells"));
        }
        if let Some(error) = found.iter().find(|found| found.is_error()) {
            return Err(Stop::beyond(format!("{}, if it is taken alone", error.message)));
        }
        let stand_in = |instance: InstanceId| {
            Some((instance, &self.children[instance.index().checked_sub(first_child)?].0))
        };
        for transition in &net.transitions {
            let parts =
                transition.roles.iter().filter_map(|role| stand_in(net.label(role.label).origin.instance));
            if !parts.map(|(instance, _)| instance).all_unique() {
                return Err(Stop::beyond("two transitions of one instance are fused"));
            }
        }
        for place in &net.places {
            let owners = place.aliases.iter().chain([&place.origin]).filter_map(|it| stand_in(it.instance));
            if !owners.filter(|(_, it)| it.needs_places_apart).map(|(instance, _)| instance).all_unique() {
                return Err(Stop::beyond("two places of one instance are fused, and it reads or resets one"));
            }
        }
        let first_mark = net.properties.len() - sizes.iter().sum::<usize>();
        let mut marks = net.properties.split_off(first_mark).into_iter().map(marked);
        Ok(Open {
            places: Vec::new(),
            offers: Vec::new(),
            surroundings: TransitionId::at(net.transitions.len()),
            instance: InstanceId::at(first_child - 1),
            inner_places: sizes.iter().map(|&size| marks.by_ref().take(size).collect()).collect(),
            net: Arc::new(net),
        })
    }
}

/// Adds a property that tells, once flattened, which place this has become.
fn mark(module: &mut Module, child: ChildId, slot: PlaceId) {
    let own = PlaceId::at(pushed(&mut module.places, PlaceSlot::Inner(reach(child, slot))));
    module.properties.push(Property::new("", PropertyKind::Measure, Expr::count(own, &Type::Any)));
}

fn marked(mark: Property) -> PlaceId {
    let Op::Count(place) = mark.formula.op() else { unreachable!("it was written as a count") };
    *place
}

/// Replaces the modules from the inside out, and gives the scenario with stand-ins for its instances.
pub(crate) fn inside_out(
    design: &Design,
    reads: Reads,
    control: &Control,
    mut replace: impl FnMut(ModuleId, Open) -> Result<Arc<StandIn>, Stop>,
) -> Result<Open, Stop> {
    crate::scope::check(design)?;
    let mut replaced = Vec::new();
    for (id, interface) in ModuleId::up_to(design.scenario.index()).zip(interface::of_all(design, reads)) {
        control.poll()?;
        let module = design.module(id);
        let mut stand_in = |interface| {
            let (open, slots) = Level::new(module, &replaced).opened(&interface)?;
            Ok((replace(id, open)?, slots))
        };
        replaced.push(interface.map(&mut stand_in).transpose().map_err(|stop| match stop {
            Stop::Beyond(reason) => Stop::beyond(format!("in `{}`, {reason}", module.name)),
            other => other,
        })?);
    }
    Level::new(design.module(design.scenario), &replaced).closed()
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
