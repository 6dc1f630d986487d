//! Finds the part of a condition that decides it in a state, and the values that make it so.

use crate::{Evaluator, Expr, Fault, Fold, Frame, Name, Op, PlaceId, State, Value};

#[derive(Clone, Debug)]
pub struct Explanation {
    pub part: Expr,
    pub truth: bool,
    /// The tokens that quantifiers around the part settled on.
    pub tokens: Vec<(PlaceId, Value)>,
    /// The names, counts and calls in the part.
    pub values: Vec<(Expr, Value)>,
}

/// Where a truth value in a formula comes from, when the compiler has worked it out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settled {
    /// The constant in the formula, by its identity: each round of an unrolled loop has its own.
    pub node: Expr,
    /// The constant that decided it, with the span of what the user wrote.
    pub cause: Expr,
    /// The variables of the unrolled loops around that.
    pub values: Vec<(Name, String)>,
}

/// The constant that gives a formula this truth whatever the net does, if there is one.
pub fn settling(formula: &Expr, truth: bool) -> Option<&Expr> {
    let inside = |part| crate::deep(|| settling(part, truth));
    let is_plain = |level: &crate::Loop| level.source.is_closed() && level.filter.is_true();
    match formula.op() {
        Op::Const(value) => (*value == Value::Bool(truth)).then_some(formula),
        Op::Not => crate::deep(|| settling(formula.arg(0), !truth)),
        op @ (Op::And | Op::Or) if (*op == Op::Or) == truth => formula.args().iter().find_map(inside),
        Op::And | Op::Or => formula.args().iter().map(inside).reduce(|first, next| next.and(first))?,
        Op::Temporal(..) => inside(formula.args().last()?),
        Op::Fold(Fold::All | Fold::Any, _) if formula.loops().0.iter().all(is_plain) => {
            inside(formula.args().last()?)
        }
        _ => None,
    }
}

/// A part that `is_whole` is not taken apart.
pub fn explain(
    state: &State,
    condition: &Expr,
    is_whole: &dyn Fn(&Expr) -> bool,
) -> Result<Explanation, Fault> {
    let (mut evaluator, mut frame) = (Evaluator::in_state(state), Frame::default());
    let (mut part, mut tokens) = (condition.clone(), Vec::new());
    while !is_whole(&part)
        && let Some(inner) = narrow(&part, &mut evaluator, &mut frame, &mut tokens)?
    {
        part = inner;
    }
    let mut values = Vec::new();
    part.args()
        .iter()
        .filter(|_| !is_whole(&part))
        .for_each(|arg| collect_values(arg, &mut evaluator, &mut frame, &mut values));
    Ok(Explanation { truth: evaluator.holds(&part, &mut frame)?, part, tokens, values })
}

/// The one operand or instance that decides `part`, if one does.
fn narrow(
    part: &Expr,
    evaluator: &mut Evaluator,
    frame: &mut Frame,
    tokens: &mut Vec<(PlaceId, Value)>,
) -> Result<Option<Expr>, Fault> {
    Ok(match part.op() {
        Op::Not => Some(part.arg(0).clone()),
        Op::And | Op::Or => {
            let decisive = Ok(*part.op() == Op::Or);
            part.args().iter().find(|arg| evaluator.holds(arg, frame) == decisive).cloned()
        }
        Op::If => Some(part.arg(if evaluator.holds(part.arg(0), frame)? { 1 } else { 2 }).clone())
            .filter(|it| it.value().is_none()),
        Op::Let(variable) => {
            let value = evaluator.value(part.arg(0), frame)?;
            frame.set(*variable, value);
            Some(part.arg(1).clone())
        }
        Op::Fold(Fold::All | Fold::Any, _) if evaluator.find_decisive(part, frame)? => {
            let (loops, body) = part.loops();
            for level in &loops {
                if let (Op::Tokens(place), Some(Ok(token))) = (level.source.op(), frame.get(level.variable)) {
                    tokens.push((*place, token.clone()));
                }
            }
            Some(body.clone()).filter(|body| body.value().is_none())
        }
        _ => None,
    })
}

fn collect_values(
    expr: &Expr,
    evaluator: &mut Evaluator,
    frame: &mut Frame,
    values: &mut Vec<(Expr, Value)>,
) {
    let named = matches!(
        expr.op(),
        Op::Var(_)
            | Op::Const(_)
            | Op::Field(_)
            | Op::Index
            | Op::Count(_)
            | Op::Call(_)
            | Op::Fold(..)
            | Op::Otherwise
            | Op::Enabled(_)
    );
    let bound = expr.variables().iter().all(|&variable| frame.get(variable).is_some());
    if named
        && bound
        && let Ok(value) = evaluator.value(expr, frame)
    {
        values.push((expr.clone(), value));
    }
    if !matches!(expr.op(), Op::Field(_) | Op::Fold(..) | Op::Otherwise | Op::Let(_)) {
        expr.args().iter().for_each(|arg| collect_values(arg, evaluator, frame, values));
    }
}
