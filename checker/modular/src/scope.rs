//! The designs that can be taken apart into their modules.

use pnc_assemble::{Body, Design, Module, OwnTransition, TransitionSlot};
use pnc_core::Stop;
use pnc_net::{Expr, Op};

pub(crate) fn check(design: &Design) -> Result<(), Stop> {
    let found = design.modules.iter().find_map(|module| Some((&module.name, obstacle(module)?)));
    found.map_or(Ok(()), |(name, obstacle)| Err(Stop::beyond(format!("`{name}` has {obstacle}"))))
}

fn obstacle(module: &Module) -> Option<&'static str> {
    // Every field is named, so that a new one must be thought about here.
    let Module {
        name: _,
        span: _,
        children: _,
        places,
        transitions,
        fusions: _,
        signals,
        inits: _,
        edits,
        properties: _,
        // Every finite run goes on to a fair one, and only finite runs are asked about.
        fairness: _,
        invariants,
        links,
        harness,
    } = module;
    let mut own = transitions.iter().filter_map(TransitionSlot::own);
    let is_variable = |slot: &_| matches!(slot, pnc_assemble::PlaceSlot::Own(place) if place.is_variable);
    if !invariants.is_empty() || !links.is_empty() || harness.is_some() || places.iter().any(is_variable) {
        Some("parts of a component")
    } else if !edits.is_empty() {
        Some("an `extend`, an `expand` or a `remove`")
    } else if !signals.is_empty() {
        Some("signals")
    } else {
        own.find_map(
            |OwnTransition { name: _, span: _, parameters: _, passive: _, body, joint: _, routine }| {
                let Body { rule: _, priority, timing } = body;
                let is_plain = routine.is_none() && priority.is_none() && timing.is_none();
                (!is_plain).then_some("a service, a priority or a timing")
            },
        )
    }
}

pub(crate) fn is_about_tokens(expr: &Expr) -> bool {
    !expr.reads_runs() && !expr.contains(|op| matches!(op, Op::Enabled(_) | Op::Deadlock | Op::Faulty))
}
