//! The diagram of a flat net, grouped by instance.

use pnc_net::{Instance, Net, Origin, Timing, TransitionId};
use pnc_source::Sources;

use crate::arcs::{Inscriber, place_node, written};
use crate::diagram::Group;
use crate::{Diagram, Node, Shape};

/// For each instance, its group. The scenario has none, nor has one whose nodes were all fused away.
fn groups(net: &Net) -> (Vec<Group>, Vec<Option<usize>>) {
    let mut has_nodes = vec![false; net.instances.len()];
    let origins = net.places.iter().map(|it| &it.origin).chain(net.transitions.iter().map(|it| &it.origin));
    origins.for_each(|origin| has_nodes[origin.instance.index()] = true);
    for (number, instance) in net.instances.iter().enumerate().rev() {
        has_nodes[instance.origin.instance.index()] |= has_nodes[number];
    }
    let (mut groups, mut of_instance) = (Vec::new(), vec![None; net.instances.len()]);
    for (number, Instance { origin, module }) in
        net.instances.iter().enumerate().skip(1).filter(|(at, _)| has_nodes[*at])
    {
        of_instance[number] = Some(groups.len());
        let parent = of_instance[origin.instance.index()];
        groups.push(Group {
            name: origin.name.to_string(),
            module: module.to_string(),
            span: origin.span,
            parent,
        });
    }
    (groups, of_instance)
}

pub fn of_net(net: &Net, sources: &Sources) -> Diagram {
    let (groups, of_instance) = groups(net);
    let mut diagram = Diagram { title: net.name().to_string(), groups, ..Diagram::default() };
    for (id, place) in net.place_ids().zip(&net.places) {
        let Origin { instance, name, span } = &place.origin;
        let is_variable = net.narration.as_ref().is_some_and(|it| it.is_variable(id));
        let node = place_node(name, *span, &place.ty, &place.initial, is_variable);
        diagram.add(Node { group: of_instance[instance.index()], places: vec![id], ..node });
    }
    for id in net.transition_ids() {
        let inscriber = Inscriber { rule: &net.transition(id).rule, sources };
        let group = of_instance[net.transition(id).origin.instance.index()];
        let node = diagram.add(Node { group, ..transition_node(net, id, &inscriber) });
        inscriber.join(&mut diagram, node, |_, place| place.index());
    }
    diagram
}

fn transition_node(net: &Net, id: TransitionId, inscriber: &Inscriber) -> Node {
    let transition = net.transition(id);
    let Origin { name, span, .. } = &transition.origin;
    let mut details = match net.narration.as_ref().and_then(|it| it.events.get(&id)) {
        Some(events) => events.iter().filter_map(|event| written(inscriber.sources, event.span)).collect(),
        None => inscriber.guards(),
    };
    // In a net with chance, the priorities are the compiler's own.
    let is_ranked =
        transition.priority != 0 && matches!(transition.timing, Timing::Free | Timing::Delay { .. });
    let priority = is_ranked.then(|| format!("priority {}", transition.priority));
    details.splice(0..0, priority.into_iter().chain(inscriber.timing(&transition.timing)));
    details.splice(0..0, transition.parts.iter().skip(1).map(|part| format!("-> {}", part.name)));
    // A joint transition without a name has a line for each part.
    let mut parts =
        transition.roles.iter().filter(|_| name.is_empty()).map(|role| net.label_name(role.label));
    let name = parts.next().unwrap_or_else(|| name.to_string());
    details.splice(0..0, parts.map(|part| format!("+ {part}")));
    Node { shape: Shape::Transition, name, details, span: *span, transitions: vec![id], ..Node::default() }
}
