//! What rates and weights mean for which transitions are enabled, and where figures of chance may stand.

use itertools::Itertools;
use pnc_net::{Expr, Measure, Net, Op, Reading, Rounding, Timing, Transition, Type};
use pnc_source::{Code, Diagnostic};

/// Within each priority, what takes no time outranks what does. The net then fires like any other.
pub(crate) fn put_instants_first(net: &mut Net) {
    if net.reading() != Reading::Stochastic {
        return;
    }
    let rank = |it: &Transition| (it.priority, it.timing.is_instant());
    let ranks = net.transitions.iter().map(rank).sorted_unstable().dedup().collect_vec();
    for transition in &mut net.transitions {
        transition.priority = ranks.partition_point(|other| *other < rank(transition)) as i64;
    }
}

/// A rate or a weight of 0 disables, and a negative one is a fault. An untimed reading keeps these guards, or
/// what is never enabled could outrank the rest.
pub(crate) fn guard_amounts(net: &mut Net) {
    for transition in &mut net.transitions {
        let guards = match &transition.timing {
            Timing::Weight { least, most } if least != most => {
                let width = Expr::new(Op::Sub, vec![most.clone(), least.clone()], Type::Real, most.span());
                // At 0 it would be disabled, so no one graph would have the runs of all its values.
                let inverse =
                    Expr::new(Op::Div, vec![Expr::integer(1), least.clone()], Type::Real, least.span());
                let is_above = by_its_form(least)
                    .filter(Expr::is_true)
                    .unwrap_or_else(|| Expr::logic(Op::Gt, [inverse, Expr::integer(0)]));
                vec![
                    not_negative(least),
                    not_negative(&width),
                    Expr::logic(Op::And, [positive(most), is_above]),
                ]
            }
            Timing::Rate(amount) | Timing::Weight { most: amount, .. } => vec![positive(amount)],
            _ => Vec::new(),
        };
        transition.rule.guards.extend(guards.into_iter().filter(|guard| !guard.is_true()));
    }
}

/// A condition on whole numbers for its being above 0, if its form shows that it is never below and never
/// faults. Engines are much faster without the reals.
fn by_its_form(amount: &Expr) -> Option<Expr> {
    let parts =
        || amount.args().iter().map(|part| pnc_net::deep(|| by_its_form(part))).collect::<Option<Vec<_>>>();
    match (amount.op(), amount.ty()) {
        (Op::Const(value), _) => {
            (!value.number().is_negative()).then(|| Expr::truth(!value.number().is_zero()))
        }
        (Op::Count(_), _) | (Op::Var(_), Type::Range(0.., _)) if !amount.may_fault() => {
            Some(Expr::logic(Op::Gt, [amount.clone(), Expr::integer(0)]))
        }
        (Op::Mul | Op::Min, _) | (Op::Fit(None), Type::Real) => Some(Expr::logic(Op::And, parts()?)),
        (Op::Add | Op::Max, _) => {
            let parts = parts()?;
            Some(if parts.iter().any(Expr::is_true) { Expr::truth(true) } else { Expr::logic(Op::Or, parts) })
        }
        (Op::Div, _) => parts().filter(|parts| parts[1].is_true()).map(|parts| parts[0].clone()),
        (Op::If, _) if !amount.arg(0).may_fault() => {
            match [by_its_form(amount.arg(1))?, by_its_form(amount.arg(2))?] {
                [then, otherwise] if then == otherwise => Some(then),
                [then, otherwise] => Some(Expr::logic(Op::If, [amount.arg(0).clone(), then, otherwise])),
            }
        }
        _ => None,
    }
}

/// True, or a fault.
fn not_negative(amount: &Expr) -> Expr {
    if by_its_form(amount).is_some() {
        return Expr::truth(true);
    }
    let whole = Expr::new(Op::Round(Rounding::Down), vec![amount.clone()], Type::Int, amount.span());
    let faulting = Expr::new(Op::Fit(None), vec![whole], Type::Range(0, i64::MAX), amount.span());
    Expr::logic(Op::Or, [amount.clone(), faulting].map(|it| Expr::logic(Op::Ge, [it, Expr::integer(0)])))
}

fn positive(amount: &Expr) -> Expr {
    let tested = || {
        Expr::logic(Op::And, [not_negative(amount), Expr::logic(Op::Gt, [amount.clone(), Expr::integer(0)])])
    };
    by_its_form(amount).unwrap_or_else(tested)
}

/// Adds an error for each figure of chance in a formula that the net gives no meaning.
pub(crate) fn misplaced_figures(
    formula: &Expr,
    reading: Reading,
    has_aim: bool,
    errors: &mut Vec<Diagnostic>,
) {
    let error = |message: String| Diagnostic::new(Code::Timing, formula.span(), message);
    match (formula.op(), reading) {
        (Op::Measure(Measure::Chance(_)), Reading::Untimed | Reading::Timed) => errors.push(
            error(format!("this is a figure of chance, but the net is {}", reading.name()))
                .help("it needs transitions with a `rate` or a `weight`"),
        ),
        (Op::Measure(Measure::Chance(_)), Reading::Decision) if !has_aim => errors.push(
            error("this figure depends on the decisions and on the weights that are intervals".into())
                .help("put `highest(...)` or `lowest(...)` directly around it"),
        ),
        _ => {}
    }
    let aims = matches!(formula.op(), Op::Measure(Measure::Highest | Measure::Lowest));
    for part in formula.args().iter().filter(|part| part.reads_runs()) {
        pnc_net::deep(|| misplaced_figures(part, reading, aims, errors));
    }
}
