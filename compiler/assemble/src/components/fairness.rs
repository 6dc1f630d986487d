//! Fairness to a `run` block.
//!
//! The engines are fair to each binding of each transition. A thread that polls a changing variable has
//! no one binding that stays enabled, so its fairness becomes a premise of the formulas instead.

use pnc_net::{Expr, Fairness, Fold, Net, Op, Reading, Temporal, Type};
use rustc_hash::FxHashSet;

use super::checks::can_only_fault;
use super::emit::Calls;
use crate::tree::Tree;

pub(super) fn move_into_formulas(net: &mut Net, tree: &Tree, calls: &[Calls]) {
    let runs: Vec<_> = net.fairness.extract_if(.., |fair| tree.role(fair.label).is_some()).collect();
    let (reading, fallible): (_, FxHashSet<_>) =
        (net.reading(), calls.iter().filter_map(|it| it.fallible).collect());
    let fair =
        Expr::logic(Op::And, runs.into_iter().map(|run| demand(run, reading, fallible.contains(&run.label))));
    if !fair.is_true() {
        for property in &mut net.properties {
            property.formula = of_every_run(&with_premise(&property.formula, &fair), &fair);
        }
    }
}

/// A step that faults has no successor, so no run can be asked to take it.
fn demand(Fairness { label, strong }: Fairness, reading: Reading, may_fault: bool) -> Expr {
    let nest = |outer, inner, operand| Expr::temporal(outer, [Expr::temporal(inner, [operand])]);
    let again = |operand| nest(Temporal::Always, Temporal::Eventually, operand);
    let fires = Expr::logic(Op::Fires(label), []);
    let faults = may_fault.then(|| can_only_fault(label));
    let excused = match reading {
        // A step that is enabled may never get the time to fire.
        Reading::Timed => Expr::temporal(Temporal::Some, [fires.clone()]).negated(),
        _ => Expr::logic(Op::Or, [Expr::logic(Op::Enabled(label), []).negated()].into_iter().chain(faults)),
    };
    match strong {
        true => Expr::logic(Op::Or, [nest(Temporal::Eventually, Temporal::Always, excused), again(fires)]),
        false => again(Expr::logic(Op::Or, [excused, fires])),
    }
}

/// Restricts each `some` and `every` to the fair runs.
fn with_premise(formula: &Expr, fair: &Expr) -> Expr {
    formula.rewrite(&mut |node| match node.op() {
        Op::Temporal(quantifier @ (Temporal::Some | Temporal::Every), _) => {
            let inner = with_premise(node.arg(0), fair);
            let restricted = match quantifier {
                Temporal::Every => of_every_run(&inner, fair),
                _ if is_safety(&inner, false) => inner,
                _ => Expr::new(Op::And, vec![fair.clone(), inner.clone()], Type::Bool, inner.span()),
            };
            Some(node.with(node.op().clone(), vec![restricted]))
        }
        _ => (!node.reads_runs()).then(|| node.clone()),
    })
}

fn of_every_run(formula: &Expr, fair: &Expr) -> Expr {
    match formula.op() {
        _ if *formula.ty() != Type::Bool || is_safety(formula, true) => formula.clone(),
        Op::And => {
            formula.with(Op::And, formula.args().iter().map(|part| of_every_run(part, fair)).collect())
        }
        _ => Expr::new(Op::Or, vec![fair.negated(), formula.clone()], Type::Bool, formula.span()),
    }
}

/// Whether a run that fails to give the formula this truth does so in a finite trace. Every trace goes on
/// to a fair run, so fairness is then of no account.
fn is_safety(formula: &Expr, truth: bool) -> bool {
    let all = |parts: &[Expr], truth| parts.iter().all(|part| pnc_net::deep(|| is_safety(part, truth)));
    match formula.op() {
        _ if !formula.reads_runs() => true,
        Op::Temporal(Temporal::Some | Temporal::Every, _) | Op::Measure(_) => true,
        Op::Not => all(formula.args(), !truth),
        Op::Temporal(Temporal::Always, _) => truth && all(formula.args(), truth),
        Op::Temporal(Temporal::Eventually | Temporal::Until, _) => !truth && all(formula.args(), truth),
        Op::And | Op::Or | Op::Temporal(Temporal::Next, _) | Op::Fold(Fold::All | Fold::Any, _) => {
            all(formula.args(), truth)
        }
        _ => all(formula.args(), true) && all(formula.args(), false),
    }
}
