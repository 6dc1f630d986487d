//! The diagram of a module as it is written: its own nodes, and how it assembles its instances.

use pnc_assemble::components::{Action, Link, Role, Routine, Statement, Target};
use pnc_assemble::{
    Body, Child, ChildId, Design, Edit, Module, ModuleId, OwnTransition, PlaceSlot, TransitionSlot,
};
use pnc_net::{LabelId, PlaceId};
use pnc_source::{Sources, Span};
use rustc_hash::FxHashMap;

use crate::arcs::{Inscriber, place_node};
use crate::diagram::Group;
use crate::{Diagram, Line, Node, Shape};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// What the module itself says.
    Own,
    /// Also how the instances in it assemble theirs, all the way down.
    Whole,
}

/// A group, or none for the module itself.
type Instance = Option<usize>;

/// Makes a group or a node when it is first asked for, so that only what is connected shows.
struct Builder<'a> {
    design: &'a Design,
    sources: &'a Sources,
    top: ModuleId,
    /// That of each group.
    modules: Vec<ModuleId>,
    groups: FxHashMap<(Instance, ChildId), usize>,
    places: FxHashMap<(Instance, PlaceId), usize>,
    transitions: FxHashMap<(Instance, LabelId), usize>,
}

/// The one instance of a module that neither has nor assembles anything else.
fn sole_content(module: &Module) -> Option<&Child> {
    let has_own = module.places.iter().any(|slot| matches!(slot, PlaceSlot::Own(_)))
        || module.transitions.iter().any(|slot| slot.own().is_some());
    let Module { fusions, signals, inits, edits, links, .. } = module;
    let assembles = fusions.len() + signals.len() + inits.len() + edits.len() + links.len() > 0;
    module.children.first().filter(|_| module.children.len() == 1 && !has_own && !assembles)
}

/// A module that only wraps an instance is drawn as that.
pub fn of_module(design: &Design, mut top: ModuleId, depth: Depth, sources: &Sources) -> Diagram {
    let (title, mut path) = (design.module(top).name.to_string(), Vec::new());
    while let Some(child) = sole_content(design.module(top)) {
        path.push(child.name.as_str());
        top = child.module;
    }
    let note =
        (!path.is_empty()).then(|| format!("All of it is {}: {}.", path.join("."), design.module(top).name));
    let (modules, groups, places, transitions) = Default::default();
    let mut builder = Builder { design, sources, top, modules, groups, places, transitions };
    let mut diagram = Diagram { title, notes: Vec::from_iter(note), ..Diagram::default() };
    builder.open(&mut diagram, None);
    let mut next = 0;
    while depth == Depth::Whole && next < diagram.groups.len() {
        builder.open(&mut diagram, Some(next));
        next += 1;
    }
    diagram
}

impl<'a> Builder<'a> {
    fn module(&self, instance: Instance) -> &'a Module {
        self.design.module(instance.map_or(self.top, |group| self.modules[group]))
    }

    fn inside(&mut self, diagram: &mut Diagram, instance: Instance, path: &[ChildId]) -> Instance {
        path.iter().fold(instance, |parent, &id| {
            let child = &self.module(parent).children[id.index()];
            Some(*self.groups.entry((parent, id)).or_insert_with(|| {
                let module = self.design.module(child.module).name.to_string();
                diagram.groups.push(Group { name: child.name.to_string(), module, span: child.span, parent });
                self.modules.push(child.module);
                self.modules.len() - 1
            }))
        })
    }

    fn place(&mut self, diagram: &mut Diagram, mut instance: Instance, mut slot: PlaceId) -> usize {
        loop {
            match &self.module(instance).places[slot.index()] {
                PlaceSlot::Inner(reach) => {
                    (instance, slot) = (self.inside(diagram, instance, &reach.through), reach.slot)
                }
                PlaceSlot::Own(own) => {
                    return *self.places.entry((instance, slot)).or_insert_with(|| {
                        let node = place_node(&own.name, own.span, &own.ty, &own.initial, own.is_variable);
                        diagram.add(Node { group: instance, ..node })
                    });
                }
            }
        }
    }

    fn transition(&mut self, diagram: &mut Diagram, mut instance: Instance, mut slot: LabelId) -> usize {
        loop {
            match &self.module(instance).transitions[slot.index()] {
                TransitionSlot::Inner(reach) => {
                    (instance, slot) = (self.inside(diagram, instance, &reach.through), reach.slot)
                }
                TransitionSlot::Own(own) => {
                    let node = || diagram.add(transition_node(own, instance, self.sources));
                    return *self.transitions.entry((instance, slot)).or_insert_with(node);
                }
            }
        }
    }

    fn open(&mut self, diagram: &mut Diagram, instance: Instance) {
        let module = self.module(instance);
        for child in ChildId::up_to(module.children.len()) {
            self.inside(diagram, instance, &[child]);
        }
        let is_inner = |slot: PlaceId| matches!(module.places[slot.index()], PlaceSlot::Inner(_));
        for slot in PlaceId::up_to(module.places.len()).filter(|&slot| instance.is_none() && !is_inner(slot))
        {
            self.place(diagram, instance, slot);
        }
        for (slot, own) in LabelId::up_to(module.transitions.len()).zip(&module.transitions) {
            let assembles = |own: &OwnTransition| {
                own.joint.is_some() || own.body.rule.all_arcs().any(|arc| is_inner(arc.place))
            };
            if let Some(own) = own.own().filter(|own| instance.is_none() || assembles(own)) {
                self.declared(diagram, instance, slot, own);
            }
        }
        for pair in module.fusions.iter().flat_map(|fusion| fusion.places.windows(2)) {
            let [from, to] = [pair[0], pair[1]].map(|slot| self.place(diagram, instance, slot));
            diagram.join(from, to, Line::Fusion, "");
        }
        for signal in &module.signals {
            let target = self.transition(diagram, instance, signal.target.transition);
            for source in &signal.sources {
                let source = self.transition(diagram, instance, source.transition);
                diagram.join(source, target, Line::Signal, if signal.sources.len() > 1 { "all" } else { "" });
            }
        }
        for init in &module.inits {
            let place = self.place(diagram, instance, init.place);
            diagram.nodes[place].tokens = init.marking.total();
        }
        module.edits.iter().for_each(|(edit, _)| self.edit(diagram, instance, edit));
        module.links.iter().for_each(|(link, span)| self.link(diagram, instance, link, *span));
    }

    fn declared(&mut self, diagram: &mut Diagram, instance: Instance, slot: LabelId, own: &OwnTransition) {
        let parts = own.joint.iter().flat_map(|joint| &joint.parts);
        let parts: Vec<usize> =
            parts.map(|part| self.transition(diagram, instance, part.transition)).collect();
        if let ([from, to], true) = (&parts[..], own.name.is_empty()) {
            return diagram.join(*from, *to, Line::Fusion, "");
        }
        let node = self.transition(diagram, instance, slot);
        parts.into_iter().for_each(|part| diagram.join(node, part, Line::Fusion, ""));
        self.arcs(diagram, instance, node, &own.body);
        own.routine.iter().for_each(|routine| self.routine(diagram, instance, node, routine));
    }

    fn arcs(&mut self, diagram: &mut Diagram, instance: Instance, node: usize, body: &Body) {
        let inscriber = Inscriber { rule: &body.rule, sources: self.sources };
        inscriber.join(diagram, node, |diagram, slot| self.place(diagram, instance, slot));
    }

    /// What a service reads, sets and calls.
    fn routine(&mut self, diagram: &mut Diagram, instance: Instance, node: usize, routine: &Routine) {
        let mut set = Vec::new();
        Statement::visit_all(&mut routine.body.clone(), &mut |statement| match &statement.action {
            Action::Assign(Target::Variable(slot), _) => set.push(*slot),
            Action::Call { service, .. } => {
                let service = self.transition(diagram, instance, *service);
                diagram.join(node, service, Line::Link, "");
            }
            Action::Select(arms) => {
                for (message, _) in arms.iter().filter_map(|arm| arm.message.as_ref()) {
                    let message = self.transition(diagram, instance, *message);
                    diagram.join(message, node, Line::Link, "");
                }
            }
            _ => {}
        });
        let mut read = Vec::new();
        routine.exprs(&mut |expr| read.extend(expr.places()));
        for &slot in set.iter().chain(&read) {
            let line = if set.contains(&slot) { Line::Flow } else { Line::Look };
            let variable = self.place(diagram, instance, slot);
            diagram.join(node, variable, line, "");
        }
    }

    fn edit(&mut self, diagram: &mut Diagram, instance: Instance, edit: &Edit) {
        let remove = |node: &mut Node| (node.mark, node.details) = ("open", vec!["removed".into()]);
        match edit {
            Edit::Extend { transition, more, .. } => {
                let node = self.transition(diagram, instance, *transition);
                let inscriber = Inscriber { rule: &more.rule, sources: self.sources };
                diagram.nodes[node].details.extend(inscriber.guards());
                self.arcs(diagram, instance, node, more);
            }
            Edit::Expand { transition, begin, end } => {
                let [whole, begin, end] =
                    [transition, begin, end].map(|it| self.transition(diagram, instance, *it));
                diagram.nodes[whole].mark = "open";
                diagram.join(whole, begin, Line::Fusion, "begins as");
                diagram.join(whole, end, Line::Fusion, "ends as");
            }
            Edit::RemoveTransition(slot) => {
                let node = self.transition(diagram, instance, *slot);
                remove(&mut diagram.nodes[node]);
            }
            Edit::RemovePlace(slot) => {
                let node = self.place(diagram, instance, *slot);
                remove(&mut diagram.nodes[node]);
            }
            Edit::RemoveArcs { place, transition } => {
                let (place, node) =
                    (self.place(diagram, instance, *place), self.transition(diagram, instance, *transition));
                let detail = format!("without {}", diagram.nodes[place].name);
                diagram.nodes[node].details.push(detail);
            }
        }
    }

    fn link(&mut self, diagram: &mut Diagram, instance: Instance, link: &Link, span: Span) {
        let any = Node {
            shape: Shape::Service,
            name: "any".into(),
            group: instance,
            span,
            mark: "open",
            ..Node::default()
        };
        let (caller, providers) = match link {
            Link::Service(service, provider) => {
                (self.transition(diagram, instance, *service), provider.as_slice())
            }
            Link::Caller(services) => (diagram.add(any.clone()), &services[..]),
        };
        for provider in providers {
            let provider = self.transition(diagram, instance, *provider);
            diagram.join(caller, provider, Line::Link, "");
        }
        if matches!(link, Link::Service(_, None)) {
            let provider = diagram.add(any);
            diagram.join(caller, provider, Line::Link, "");
        }
    }
}

fn transition_node(own: &OwnTransition, group: Instance, sources: &Sources) -> Node {
    let name = if own.name.is_empty() { "fuse".into() } else { own.name.to_string() };
    let node = Node { shape: Shape::Transition, name, group, span: own.span, ..Node::default() };
    if let Some(routine) = &own.routine {
        let role = match routine.role {
            Role::Provides => Some("provides"),
            Role::Requires => Some("requires"),
            Role::Sends => Some("sends"),
            Role::Receives => Some("receives"),
            Role::Run => None,
        };
        let mark = if matches!(routine.role, Role::Requires | Role::Sends) { "open" } else { "" };
        return Node { shape: Shape::Service, details: Vec::from_iter(role.map(String::from)), mark, ..node };
    }
    let priority = own.body.priority.map(|(priority, _)| format!("priority {priority}"));
    let inscriber = Inscriber { rule: &own.body.rule, sources };
    let timing = own.body.timing.as_ref().and_then(|(timing, _)| inscriber.timing(timing));
    let guards = inscriber.guards().into_iter().filter(|_| group.is_none());
    let details =
        own.passive.then(|| "passive".into()).into_iter().chain(priority).chain(timing).chain(guards);
    Node { details: details.collect(), ..node }
}
