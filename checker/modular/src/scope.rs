//! The designs and the properties for which summaries are sound.

use pnc_assemble::{Body, Design, Module, OwnTransition, TransitionSlot};
use pnc_core::Stop;
use pnc_net::{Expr, Measure, Op, Temporal};

pub(crate) fn check(design: &Design) -> Result<(), Stop> {
    let scenario = design.module(design.scenario);
    for module in &design.modules {
        if let Some(obstacle) = obstacle(module, std::ptr::eq(module, scenario)) {
            return Err(Stop::beyond(format!("`{}` has {obstacle}", module.name)));
        }
    }
    match scenario.properties.iter().find(|property| !is_kept(&property.formula)) {
        _ if scenario.properties.is_empty() => Err(Stop::beyond("it has no check or measure")),
        Some(property) => Err(Stop::beyond(format!(
            "`{}` is not just about which markings are reached",
            property.origin.name
        ))),
        None => Ok(()),
    }
}

fn obstacle(module: &Module, is_scenario: bool) -> Option<&'static str> {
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
        properties,
        fairness,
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
    } else if !fairness.is_empty() {
        Some("fairness")
    } else if !is_scenario && !properties.is_empty() {
        Some("a check or a measure of its own")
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

fn is_kept(formula: &Expr) -> bool {
    match (formula.op(), formula.args()) {
        (Op::Temporal(Temporal::Always, None), [condition]) => is_target(condition, false),
        (Op::Temporal(Temporal::Some, None), [run]) => {
            *run.op() == Op::Temporal(Temporal::Eventually, None) && is_target(run.arg(0), true)
        }
        (Op::Measure(Measure::Highest | Measure::Lowest), [value]) => is_about_tokens(value),
        _ => is_about_tokens(formula),
    }
}

/// Hidden steps add states that are no deadlock, so only the search for one is sound.
fn is_target(condition: &Expr, truth: bool) -> bool {
    match condition.op() {
        _ if is_about_tokens(condition) => true,
        _ if condition.may_fault() => false,
        Op::Deadlock => truth,
        Op::Not => is_target(condition.arg(0), !truth),
        Op::And | Op::Or => condition.args().iter().all(|part| pnc_net::deep(|| is_target(part, truth))),
        Op::If if condition.arg(2).is_true() => {
            is_target(condition.arg(0), !truth) && is_target(condition.arg(1), truth)
        }
        _ => false,
    }
}

fn is_about_tokens(expr: &Expr) -> bool {
    !expr.reads_runs() && !expr.contains(|op| matches!(op, Op::Enabled(_) | Op::Deadlock | Op::Faulty))
}
