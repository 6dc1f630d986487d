//! The formulas that only ask what can be reached. Neither fairness nor a stop of time changes those.

use itertools::Itertools;
use pnc_net::{Expr, Op, Temporal};

fn under(formula: &Expr, operator: Temporal) -> Option<&Expr> {
    (*formula.op() == Op::Temporal(operator, None)).then(|| formula.arg(0))
}

/// The `fires` of a formula that asks for nothing else.
pub(crate) fn sought_firing(formula: &Expr) -> Option<&Expr> {
    let is_plain = |argument: &Expr| !argument.reads_state() && !argument.may_fault();
    under(formula, Temporal::Eventually)
        .filter(|goal| matches!(goal.op(), Op::Fires(_)) && goal.args().iter().all(is_plain))
}

/// The goal of a formula that denies `always (... or possibly goal)`.
fn lost_goal(formula: &Expr) -> Option<&Expr> {
    let demand = under((*formula.op() == Op::Not).then(|| formula.arg(0))?, Temporal::Always)?;
    let parts = if *demand.op() == Op::Or { demand.args() } else { std::slice::from_ref(demand) };
    let possibly = parts.iter().filter(|part| part.reads_runs()).exactly_one().ok()?;
    under(under(possibly, Temporal::Some)?, Temporal::Eventually).filter(|goal| !goal.reads_runs())
}

pub(crate) fn is_about_reaching(formula: &Expr) -> bool {
    sought_firing(formula).or(lost_goal(formula)).is_some()
}
