//! Lowers signals to ordinary transitions: one for each set of transitions that a spontaneous one may force.
//!
//! Such a step has the guards and arcs of all its parts. For each transition that it signals and leaves out,
//! it also demands that this one could not join it, which makes it maximal. The steps are those of net
//! condition/event systems, with colours.

mod amounts;
mod steps;
mod wiring;

use std::collections::BTreeMap;
use std::sync::Arc;

use pnc_net::{Net, Participant, Transition, TransitionId};
use pnc_source::{Code, Diagnostic};

use self::amounts::Conservation;
use self::steps::Steps;
use self::wiring::Wiring;
use crate::components::Assembled;
use crate::tree::Problems;

pub(crate) fn lower(net: &mut Net, assembled: &Assembled, problems: &mut Problems) {
    let tree = assembled.tree;
    if !problems.found.is_empty() || tree.each().all(|(_, node)| node.module.signals.is_empty()) {
        return;
    }
    // The messages name transitions by their paths.
    net.instances.clone_from(&tree.instances);
    let Some(wiring) = Wiring::of(net, assembled, problems) else { return };
    let (conservation, mut parts) = (Conservation::of(net), 0);
    let (mut transitions, mut events) = (Vec::new(), BTreeMap::new());
    for id in net.transition_ids().filter(|&id| !wiring.is_forced(id)) {
        let first = transitions.len();
        match Steps::of(net, &wiring, &conservation, id, &mut parts) {
            Ok(steps) => transitions.extend(steps),
            Err(error) => {
                return problems.report(tree, net.transition(id).origin.instance, error.span, || error);
            }
        }
        if let Some(own) = net.narration.as_ref().and_then(|narration| narration.events.get(&id)) {
            events.extend((first..transitions.len()).map(|at| (TransitionId::at(at), own.clone())));
        }
    }
    net.transitions = transitions;
    if let Some(narration) = &mut net.narration {
        Arc::make_mut(narration).events = events;
    }
}

/// The paths through a test are made of statements alone, so they would miss what a call forces.
pub(crate) fn refuse_in_paths(assembled: &Assembled, problems: &mut Problems) {
    for (instance, node) in assembled.tree.each() {
        for signal in &node.module.signals {
            let is_called = |label| assembled.offered.values().any(|offered| offered.plays(label));
            if signal.sources.iter().any(|source| is_called(node.label(source.transition))) {
                let message = "the paths of a test cannot go through a call that sends a signal";
                problems.report(assembled.tree, instance, signal.span, || {
                    Diagnostic::new(Code::Signal, signal.span, message)
                });
            }
        }
    }
}

/// A transition of the net as a part of steps. `transition` may have other numbers for its variables.
pub(crate) fn participant(net: &Net, id: TransitionId, transition: &Transition) -> Participant {
    let variables = transition.rule.variables.iter();
    Participant {
        number: id.0,
        origin: transition.origin.clone(),
        name: net.transition_name(id),
        key: variables.clone().filter(|it| transition.is_telling(it)).map(|it| it.id).collect(),
        variables: variables.map(|it| it.id).collect(),
        fairness: net.fairness_to(transition),
        sender: None,
    }
}
