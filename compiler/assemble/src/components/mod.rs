//! Lowers components to places and transitions.
//!
//! Each `run` block becomes a thread: a graph of instructions with all its calls inlined. A place holds
//! where the thread stands, and each way from one stop to the next is a transition. A variable is a
//! place with one token; a local has a token only while it is still needed.

mod checks;
mod code;
mod emit;
mod fairness;
mod graph;
mod inline;
mod links;
mod observed;
mod paths;
mod promises;
mod ranges;
mod regions;
mod ways;

use std::collections::BTreeMap;
use std::sync::Arc;

use pnc_net::{Bag, LabelId, Narration, Net, Origin, PlaceId, Property, Reading, Transition, Type};
use pnc_source::Span;

pub use self::code::{
    Action, Arm, Clause, Link, Local, Role, Routine, Statement, Target, read_variable, variable_read,
};
use self::emit::Emitter;
use self::graph::Graph;
use self::inline::Inliner;
pub(crate) use self::links::Links;
use self::observed::Observed;
pub use self::paths::{End, Exchange, Path, Paths};
pub use self::ranges::{finite_item_type, finite_type};
use crate::places::Places;
use crate::tree::{Problems, Tree};

/// What the rest of the assembly has come to.
pub(crate) struct Assembled<'a> {
    pub tree: &'a Tree<'a>,
    pub places: &'a Places,
    pub links: &'a Links,
    /// The transitions that required services are linked to.
    pub offered: BTreeMap<LabelId, Transition>,
    pub invariants: Vec<Property>,
    /// By label. A `run` block that is removed never starts.
    pub removed: Vec<bool>,
}

/// None if there is an error.
pub(crate) fn paths(net: &Net, assembled: &Assembled, problems: &mut Problems) -> Option<Paths> {
    let graphs = Some(Inliner::threads(assembled, problems)).filter(|_| problems.found.is_empty())?;
    paths::find(net, assembled, &graphs).map_err(|error| problems.found.push(error)).ok()
}

/// Adds the components to a net that has everything else.
pub(crate) fn lower(net: &mut Net, assembled: &Assembled, problems: &mut Problems) {
    let Assembled { tree, places, .. } = *assembled;
    let declared = PlaceId::up_to(tree.places.len()).filter(|it| tree.places[it.index()].1.is_variable);
    let variables: Vec<PlaceId> = declared.map(|place| places.id(place)).collect();
    let has_routines = tree.transitions.iter().any(|(_, own)| own.routine.is_some());
    if variables.is_empty() && !has_routines && assembled.invariants.is_empty() {
        return;
    }
    let graphs = Inliner::threads(assembled, problems);
    let of_modules = net.transitions.iter().chain(assembled.offered.values()).map(|it| it.timing.reading());
    let reading =
        Reading::of(of_modules.chain(graphs.iter().any(Graph::has_delay).then_some(Reading::Timed)));
    let observed = Observed::in_net(net, assembled, &graphs, reading);
    let (first_generated_place, first_generated_label) =
        (PlaceId::at(net.places.len()), LabelId::at(net.labels.len()));
    let waiting = checks::something_waits(net);
    let broken = net.add_place(Origin::top("broken contracts", Span::NONE), Type::Unit, Bag::default());
    let mut emitter = Emitter::new(net, assembled, broken, reading == Reading::Timed);
    for (number, graph) in graphs.iter().enumerate() {
        match ways::explore(graph, &observed.by(number)) {
            Ok(stops) => emitter.thread(graph, stops),
            Err(error) => problems.report(tree, graph.origin.instance, error.span, || error),
        }
    }
    let (threads, events, calls) = emitter.finish();
    let mut narration = Narration {
        deadlock: checks::deadlock(net, &threads, waiting),
        variables,
        first_generated_place,
        first_generated_label,
        broken,
        threads,
        events,
        invariants: assembled.invariants.clone(),
        checks: Vec::new(),
    };
    checks::restate(net, &mut narration);
    fairness::move_into_formulas(net, tree, &calls);
    narration.checks = checks::built_in(net, &narration, &graphs, &calls);
    checks::refuse_namesakes(net, tree, problems);
    promises::compare(assembled, problems);
    net.narration = Some(Arc::new(narration));
}
