//! Unrolls the graph of modules into the tree of instances, and numbers every declared node.

use pnc_net::{Expr, Instance, InstanceId, LabelId, Origin, PlaceId, SmallVec};
use pnc_source::{Diagnostic, Label, Span};

use crate::body::with_places;
use crate::components::Role;
use crate::{Design, Module, OwnPlace, OwnTransition, PlaceSlot, Reach, TransitionSlot};

pub(crate) struct Tree<'a> {
    /// Each comes before those inside it.
    pub nodes: Vec<Node<'a>>,
    pub instances: Vec<Instance>,
    /// The places as declared, before any fusion.
    pub places: Vec<(InstanceId, &'a OwnPlace)>,
    pub transitions: Vec<(InstanceId, &'a OwnTransition)>,
}

pub(crate) struct Node<'a> {
    pub module: &'a Module,
    pub depth: u32,
    children: SmallVec<[InstanceId; 4]>,
    /// For each slot of the module, its position in the tree's list.
    places: SmallVec<[u32; 4]>,
    transitions: SmallVec<[u32; 4]>,
}

impl Node<'_> {
    pub fn place(&self, slot: PlaceId) -> PlaceId {
        PlaceId(self.places[slot.index()])
    }

    pub fn label(&self, slot: LabelId) -> LabelId {
        LabelId(self.transitions[slot.index()])
    }
}

impl<'a> Tree<'a> {
    pub fn of(design: &'a Design) -> Tree<'a> {
        let mut tree =
            Tree { nodes: Vec::new(), instances: Vec::new(), places: Vec::new(), transitions: Vec::new() };
        let scenario = design.module(design.scenario);
        let mut pending = vec![(scenario, Origin::top(scenario.name.clone(), scenario.span), 0)];
        while let Some((module, origin, depth)) = pending.pop() {
            let instance = tree.add(module, origin, depth);
            pending.extend(module.children.iter().rev().map(|child| {
                (
                    design.module(child.module),
                    Origin { instance, name: child.name.clone(), span: child.span },
                    depth + 1,
                )
            }));
        }
        (0..tree.nodes.len()).rev().for_each(|node| tree.resolve_inner_slots(node));
        tree
    }

    fn add(&mut self, module: &'a Module, origin: Origin, depth: u32) -> InstanceId {
        fn number<T>(all: &mut Vec<T>, own: Option<T>) -> u32 {
            all.extend(own);
            all.len().saturating_sub(1) as u32
        }
        let id = InstanceId::at(self.nodes.len());
        if depth > 0 {
            self.nodes[origin.instance.index()].children.push(id);
        }
        self.instances.push(Instance { origin, module: module.name.clone() });
        let own_place =
            |slot: &'a PlaceSlot| if let PlaceSlot::Own(own) = slot { Some((id, own)) } else { None };
        let own_transition = |slot: &'a TransitionSlot| Some((id, slot.own()?));
        let places = module.places.iter().map(|slot| number(&mut self.places, own_place(slot))).collect();
        let transitions = module
            .transitions
            .iter()
            .map(|slot| number(&mut self.transitions, own_transition(slot)))
            .collect();
        self.nodes.push(Node { module, depth, children: SmallVec::new(), places, transitions });
        id
    }

    fn resolve_inner_slots(&mut self, node: usize) {
        let module = self.nodes[node].module;
        for (position, slot) in module.places.iter().enumerate() {
            if let PlaceSlot::Inner(reach) = slot {
                self.nodes[node].places[position] = self.reached(node, reach).places[reach.slot.index()];
            }
        }
        for (position, slot) in module.transitions.iter().enumerate() {
            if let TransitionSlot::Inner(reach) = slot {
                self.nodes[node].transitions[position] =
                    self.reached(node, reach).transitions[reach.slot.index()];
            }
        }
    }

    fn reached<Slot>(&self, from: usize, reach: &Reach<Slot>) -> &Node<'a> {
        reach
            .through
            .iter()
            .fold(&self.nodes[from], |node, child| &self.nodes[node.children[child.index()].index()])
    }

    pub fn node(&self, instance: InstanceId) -> &Node<'a> {
        &self.nodes[instance.index()]
    }

    /// The transitions that a joint one is directly made of, each with its arguments. Those name places as
    /// they were declared.
    pub fn parts(&self, label: LabelId) -> impl DoubleEndedIterator<Item = (LabelId, Vec<Option<Expr>>)> {
        let (instance, own) = self.transitions[label.index()];
        let parts = own.joint.iter().flat_map(|joint| &joint.parts);
        let node = self.node(instance);
        let declared =
            move |argument: &Option<Expr>| Some(with_places(argument.as_ref()?, &|slot| node.place(slot)));
        parts.map(move |part| (node.label(part.transition), part.arguments.iter().map(declared).collect()))
    }

    pub fn each(&self) -> impl DoubleEndedIterator<Item = (InstanceId, &Node<'a>)> {
        self.nodes.iter().enumerate().map(|(position, node)| (InstanceId::at(position), node))
    }

    pub fn place_origin(&self, place: PlaceId) -> Origin {
        let (instance, own) = self.places[place.index()];
        Origin { instance, name: own.name.clone(), span: own.span }
    }

    pub fn label_origin(&self, label: LabelId) -> Origin {
        let (instance, own) = self.transitions[label.index()];
        Origin { instance, name: own.name.clone(), span: own.span }
    }

    pub fn path(&self, origin: &Origin) -> String {
        origin.path_among(&self.instances)
    }

    pub fn label_name(&self, label: LabelId) -> String {
        self.path(&self.label_origin(label))
    }

    /// The component under test is then the first instance in the scenario.
    pub fn is_test(&self) -> bool {
        self.nodes[0].module.harness.is_some()
    }

    /// None for a transition.
    pub fn role(&self, label: LabelId) -> Option<Role> {
        self.transitions[label.index()].1.routine.as_ref().map(|routine| routine.role)
    }

    /// Adds the instances that led to an error.
    pub fn within(&self, instance: InstanceId, diagnostic: Diagnostic) -> Diagnostic {
        let lineage = instance.lineage(&self.instances);
        diagnostic.reached_through(lineage.len(), |level| {
            let Instance { origin, module } = lineage[level];
            Label { span: origin.span, text: format!("instance `{}` of `{module}`", origin.name) }
        })
    }
}

/// Collects errors, one for each place in the source however many instances share it.
#[derive(Default)]
pub(crate) struct Problems {
    pub found: Vec<Diagnostic>,
    seen: rustc_hash::FxHashSet<Span>,
}

impl Problems {
    pub fn report(
        &mut self,
        tree: &Tree,
        instance: InstanceId,
        span: Span,
        describe: impl FnOnce() -> Diagnostic,
    ) {
        if self.seen.insert(span) {
            self.found.push(tree.within(instance, describe()));
        }
    }
}
