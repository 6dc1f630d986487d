//! The properties that have the same results on summaries.

use pnc_net::{Expr, Measure, Op, Temporal};

use crate::scope::is_about_tokens;

pub fn is_kept(formula: &Expr) -> bool {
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
