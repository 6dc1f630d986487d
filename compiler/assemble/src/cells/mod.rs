//! Lowers `cells` to tables, so that every run of the continuous law is a run of the net.
//!
//! Until now a value of a `cells` type is a real number in its range. From here on it is the start of a
//! cell, and whatever looked into one is a table whose rows come from interval arithmetic.

mod cases;
mod conditions;
mod interval;
mod operate;
mod program;
mod rules;
mod shape;
mod vague;

use std::collections::BTreeMap;
use std::sync::Arc;

use pnc_net::{
    Approximation, Bag, Expr, Leeway, Net, Op, Origin, Participant, Property, Rule, Timing, Transition,
    TransitionId, Type,
};
use pnc_source::{Code, Diagnostic, Span};

use self::conditions::Conditions;
use self::program::Tables;
pub use self::program::results_over_cells;
use self::rules::Lowered;
use self::shape::snapped;
use self::vague::{Scope, refusal};
use crate::enabling::Enabling;
use crate::signals::participant;
use crate::tree::{Problems, Tree};

pub(crate) fn lower(net: &mut Net, tree: &Tree, problems: &mut Problems) {
    if !problems.found.is_empty() || !has_cells(net) {
        return;
    }
    // Participants are named by their paths.
    net.instances.clone_from(&tree.instances);
    for place in net.places.iter_mut().filter(|place| place.ty.has_cells()) {
        let tokens = place.initial.iter().map(|(token, count)| (snapped(token, &place.ty), count)).collect();
        match Bag::from_counts(tokens) {
            Ok(initial) => place.initial = initial,
            Err(limit) => {
                problems.found.push(Diagnostic::new(Code::Limit, place.origin.span, limit.to_string()))
            }
        }
    }
    let mut report =
        |origin: &Origin, error: Diagnostic| problems.report(tree, origin.instance, error.span, || error);
    let (mut tables, mut lowered, mut senders) = (Tables::default(), BTreeMap::new(), BTreeMap::new());
    let first_number =
        net.transitions.iter().flat_map(|it| &it.parts).map(|part| part.number + 1).max().unwrap_or(0);
    for id in net.transition_ids() {
        match lower_transition(net, &mut tables, id, first_number, &mut senders) {
            Ok((transition, result)) => {
                net.transitions[id.index()] = transition;
                lowered.extend(result.map(|result| (id, result)));
            }
            Err(error) => report(&net.transition(id).origin, error),
        }
    }
    let (mut properties, mut doubts) = (net.properties.clone(), Vec::new());
    let mut narration = net.narration.as_deref().cloned();
    let of_components = narration.iter_mut().flat_map(|it| it.checks.iter_mut().chain(&mut it.invariants));
    for property in properties.iter_mut().chain(of_components) {
        match lower_property(net, &mut tables, property) {
            Ok(doubt) => doubts.extend((!doubt.is_false()).then(|| (property.origin.clone(), doubt))),
            Err(error) => report(&property.origin, error),
        }
    }
    (net.properties, net.narration) = (properties, narration.map(Arc::new));
    if !lowered.is_empty() || !doubts.is_empty() {
        net.approximation = Some(Arc::new(approximation(net, lowered, doubts)));
    }
}

/// The statements of a component, and the paths of its tests, are worked out point by point.
pub(crate) fn refuse_in_components(tree: &Tree, problems: &mut Problems) {
    let mut refuse = |instance, span| {
        let help = "keep cells in the places of a module, or use a grid with `step`";
        problems.report(tree, instance, span, || refusal(span, "a component cannot compute with cells", help))
    };
    for (instance, place) in
        tree.places.iter().filter(|(_, it)| (it.is_variable || tree.is_test()) && it.ty.has_cells())
    {
        refuse(*instance, place.span);
    }
    for (instance, own) in &tree.transitions {
        let Some(routine) = &own.routine else { continue };
        let mut has_cells = own.parameters().iter().any(|parameter| parameter.ty.has_cells());
        routine.exprs(&mut |expr| has_cells |= mentions_cells(expr));
        if has_cells {
            refuse(*instance, own.span);
        }
    }
}

fn mentions_cells(expr: &Expr) -> bool {
    let mut found = false;
    expr.visit(&mut |node| {
        found |= match node.op() {
            Op::Const(_) => false,
            Op::Call(function) if function.is_over_cells() => true,
            _ => node.ty().has_cells(),
        }
    });
    found
}

fn has_cells(net: &Net) -> bool {
    let mut found = net.places.iter().any(|place| place.ty.has_cells());
    let mut note = |expr: &Expr| found = found || mentions_cells(expr);
    net.transitions.iter().for_each(|transition| transition.rule.exprs(&mut note));
    net.transitions.iter().flat_map(|transition| transition.timing.exprs()).for_each(&mut note);
    net.properties
        .iter()
        .chain(net.narration.iter().flat_map(|it| &it.checks))
        .for_each(|it| note(&it.formula));
    found || net.labels.iter().flat_map(|label| &label.parameters).any(Type::has_cells)
}

fn lower_transition(
    net: &Net,
    tables: &mut Tables,
    id: TransitionId,
    first_number: u32,
    senders: &mut BTreeMap<u32, Arc<Participant>>,
) -> Result<(Transition, Option<Lowered>), Diagnostic> {
    let original = net.transition(id);
    let (mut transition, span) = (original.clone(), original.origin.span);
    let lowered = lower_rule(net, tables, &mut transition.rule, span)?;
    let scope = Scope { net, derived: lowered.iter().flat_map(|it| &it.derived).copied().collect() };
    if let Some(timing) =
        original.timing.exprs().find(|it| scope.is_vague(it) || scope.with_snapped_patterns(it) != **it)
    {
        return Err(refusal(
            timing.span(),
            "a delay, a rate or a weight cannot be computed from cells",
            "write one transition for each case",
        ));
    }
    match transition.parts.first_mut().filter(|own| own.sender.is_some()) {
        Some(own) => *own = lower_sender(net, tables, original, senders)?,
        None => check_clock(original, &original.rule, lowered.as_ref())?,
    }
    let Some(lowered) = lowered else { return Ok((transition, None)) };
    if transition.parts.is_empty() {
        transition
            .parts
            .push(Arc::new(Participant { number: first_number + id.0, ..participant(net, id, original) }));
    }
    // Fairness and clocks follow a binding, whichever cells come out of it.
    for part in
        transition.parts.iter_mut().filter(|part| part.key.iter().any(|id| lowered.derived.contains(id)))
    {
        Arc::make_mut(part).key.retain(|id| !lowered.derived.contains(id));
    }
    Ok((transition, Some(lowered)))
}

fn lower_rule(
    net: &Net,
    tables: &mut Tables,
    rule: &mut Rule,
    span: Span,
) -> Result<Option<Lowered>, Diagnostic> {
    let mut slots = rule.slots;
    let lowered = rules::lower(net, tables, rule, &mut slots, Vec::new(), span)?;
    rule.slots = slots;
    rule.normalise(&|place| net.place(place).ty.clone());
    Ok(lowered)
}

/// The spontaneous part of a step, which all the steps of that transition share.
fn lower_sender(
    net: &Net,
    tables: &mut Tables,
    step: &Transition,
    known: &mut BTreeMap<u32, Arc<Participant>>,
) -> Result<Arc<Participant>, Diagnostic> {
    let own = &step.parts[0];
    if let Some(lowered) = known.get(&own.number) {
        return Ok(lowered.clone());
    }
    let written = own.sender.as_deref().expect("it sends signals");
    let mut sender = written.clone();
    check_clock(step, &written.rule, lower_rule(net, tables, &mut sender.rule, own.origin.span)?.as_ref())?;
    let lowered = Arc::new(Participant { sender: Some(Arc::new(sender)), ..Participant::clone(own) });
    known.insert(own.number, lowered.clone());
    Ok(lowered)
}

/// A clock restarts if its binding is disabled in the midst of another firing. That is no reachable marking,
/// so nothing would notice that its cells do not settle a guard there.
fn check_clock(transition: &Transition, written: &Rule, lowered: Option<&Lowered>) -> Result<(), Diagnostic> {
    let is_zero = |end: &Expr| end.value().is_some_and(|value| value.number().is_zero());
    let counts_time =
        matches!(transition.timing, Timing::Delay { .. }) && !transition.timing.exprs().all(is_zero);
    let defines_by_marking = written.variables.iter().filter_map(|it| it.defined_by()).any(Expr::reads_state);
    let looks_around = |it: &Lowered| {
        !it.is_settled.is_true()
            && (it.is_settled.reads_state() || defines_by_marking || !written.each.is_empty())
    };
    if counts_time && lowered.is_some_and(looks_around) {
        let message = "a transition with a delay can test cells only in the tokens that it takes or reads";
        return Err(refusal(
            transition.origin.span,
            message,
            "let a transition without a delay make the test, and put a token",
        ));
    }
    Ok(())
}

/// Gives its doubt. A check must hold throughout each cell, unless only its failure can be proved.
fn lower_property(net: &Net, tables: &mut Tables, property: &mut Property) -> Result<Expr, Diagnostic> {
    let scope = Scope { net, derived: Vec::new() };
    let formula = scope.with_snapped_patterns(&property.formula);
    let mut conditions = Conditions { scope: &scope, tables, seeks_faults: false, fallible: &[] };
    property.formula = match formula.ty() {
        Type::Bool => {
            conditions.bound(&formula, !formula.verdict_survives(true) && formula.verdict_survives(false))?
        }
        _ => conditions.measure(&formula)?,
    };
    conditions.doubt(&formula)
}

fn approximation(
    net: &Net,
    lowered: BTreeMap<TransitionId, Lowered>,
    doubts: Vec<(Origin, Expr)>,
) -> Approximation {
    let enabled_if = |id: TransitionId, condition: Expr| {
        let rule = &net.transition(id).rule;
        let guards = rule.guards.iter().cloned().chain([condition]).collect();
        Enabling { net, beside: Vec::new(), slots: rule.slots }.condition(&Rule { guards, ..rule.clone() })
    };
    let leeway = |(&id, it): (&TransitionId, &Lowered)| {
        let is_unsettled = if it.is_settled.is_true() {
            Expr::truth(false)
        } else {
            enabled_if(id, it.is_settled.negated())
        };
        (id, Leeway { is_certain: it.is_certain.clone(), is_unsettled })
    };
    let transitions: BTreeMap<_, _> = lowered.iter().map(leeway).collect();
    let mut may_be_stuck = Expr::logic(Op::Or, transitions.values().map(|it| it.is_unsettled.clone()));
    if !may_be_stuck.is_false() {
        let surely =
            |id| enabled_if(id, lowered.get(&id).map_or(Expr::truth(true), |it| it.is_settled.clone()));
        may_be_stuck = Expr::logic(
            Op::And,
            [Expr::logic(Op::Or, net.transition_ids().map(surely)).negated(), may_be_stuck],
        );
    }
    Approximation { transitions, may_be_stuck, doubts }
}
