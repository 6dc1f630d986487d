//! The diagram of a flat net, grouped by instance.

use itertools::Itertools;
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
    // The steps of one spontaneous transition differ only in what they force, and are one node.
    for (_, steps) in
        &net.transition_ids().chunk_by(|&id| net.transition(id).parts.first().map(|it| it.number).ok_or(id))
    {
        let inscriber = |id| Inscriber { rule: &net.transition(id).rule, sources };
        let steps = steps.collect_vec();
        let details = steps.iter().flat_map(|&id| details(net, id, &inscriber(id))).unique().collect();
        let Origin { instance, span, .. } = net.transition(steps[0]).origin;
        let node = diagram.add(Node {
            shape: Shape::Transition,
            name: names(net, steps[0]).swap_remove(0),
            details,
            group: of_instance[instance.index()],
            span,
            transitions: steps.clone(),
            ..Node::default()
        });
        for id in steps {
            inscriber(id).join(&mut diagram, node, |_, place| place.index());
        }
    }
    diagram
}

/// A joint transition without a name has those of its parts.
fn names(net: &Net, id: TransitionId) -> Vec<String> {
    let transition = net.transition(id);
    match transition.origin.name.is_empty() && !transition.roles.is_empty() {
        true => transition.roles.iter().map(|role| net.label_name(role.label)).collect(),
        false => vec![transition.origin.name.to_string()],
    }
}

fn details(net: &Net, id: TransitionId, inscriber: &Inscriber) -> Vec<String> {
    let transition = net.transition(id);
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
    details.splice(0..0, names(net, id).iter().skip(1).map(|part| format!("+ {part}")));
    details
}
