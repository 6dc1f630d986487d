//! Whether a coarse sampling of a function misses nothing that a fine one shows.

use std::sync::Arc;

use itertools::Itertools;
use pnc_core::{Control, Stop};
use pnc_net::{Evaluator, Expr, Function, Op, Rounding, Type, Value};
use pnc_source::{Code, Diagnostic, Span};

use crate::report::Explanation;

const MAX_ROWS: u64 = 10_000_000;

fn domain(function: &Function) -> Type {
    Type::tuple(function.parameters.iter().map(|(_, ty)| ty.clone()).collect())
}

/// Why the two cannot be compared.
pub(crate) fn mismatch(fine: &Function, coarse: &Function) -> Option<Diagnostic> {
    let alike = |(a, b): (&Type, &Type)| a == b || (a.is_number() && b.is_number());
    let parameters = fine.parameters.iter().zip(&coarse.parameters).map(|((_, a), (_, b))| (a, b));
    let message = if fine.parameters.len() != coarse.parameters.len()
        || !parameters.chain([(&fine.result, &coarse.result)]).all(alike)
    {
        "the two functions differ in more than their grids".into()
    } else if fine.is_over_cells() || coarse.is_over_cells() {
        "a function over cells is no sampling, as it covers every point".into()
    } else if [fine, coarse].iter().any(|it| domain(it).size().is_none_or(|rows| rows > MAX_ROWS)) {
        format!("the parameters of both must have finite types, with at most {MAX_ROWS} combinations")
    } else {
        return None;
    };
    Some(Diagnostic::new(Code::Mismatch, fine.span, message).label(coarse.span, "the coarse one"))
}

/// Each result of the fine one, rounded as the coarse one rounds, must lie between the results of the
/// coarse one at the points around its arguments.
pub(crate) fn compare(
    fine: &Arc<Function>,
    coarse: &Arc<Function>,
    control: &Control,
) -> Result<Option<Explanation>, Stop> {
    let domain = domain(fine);
    let mut rows =
        domain.values().map(|row| control.poll().and_then(|()| difference(fine, coarse, row.items())));
    rows.find_map(Result::transpose).transpose()
}

/// None where it faults.
fn results(function: &Arc<Function>, arguments: &[Value]) -> Result<Option<Vec<Value>>, Stop> {
    match Evaluator::pure().call(function, arguments, Span::NONE) {
        Err(fault) if fault.as_limit().is_some() => Err(Stop::beyond(fault)),
        other => {
            Ok(other.ok().map(|result| if function.any { result.items().to_vec() } else { vec![result] }))
        }
    }
}

fn fitted(value: &Value, from: &Type, to: &Type, rounding: Option<Rounding>) -> Option<Value> {
    let value = vec![Expr::constant(value.clone(), from.clone(), Span::NONE)];
    Expr::new(Op::Fit(rounding), value, to.clone(), Span::NONE).value().cloned()
}

fn difference(
    fine: &Arc<Function>,
    coarse: &Arc<Function>,
    arguments: &[Value],
) -> Result<Option<Explanation>, Stop> {
    let call = |function: &Function, arguments: &[Value]| {
        format!(
            "{}({})",
            function.name,
            function.parameters.iter().zip(arguments).map(|((_, ty), it)| ty.show(it)).join(", ")
        )
    };
    let wrong = |wrong: String| Ok(Some(Explanation::new(call(fine, arguments), wrong)));
    let around = arguments.iter().zip(fine.parameters.iter().zip(&coarse.parameters)).map(
        |(value, ((_, from), (_, to)))| {
            [Rounding::Down, Rounding::Up]
                .map(|way| fitted(value, from, to, Some(way)))
                .into_iter()
                .dedup()
                .collect::<Option<Vec<_>>>()
        },
    );
    let Some(around) = around.collect::<Option<Vec<_>>>() else {
        return wrong(format!("lies outside the arguments of `{}`", coarse.name));
    };
    let (mut allowed, mut told, mut may_fault) = (Vec::new(), Vec::new(), false);
    for corner in around.into_iter().multi_cartesian_product() {
        let results = results(coarse, &corner)?;
        let shown = results.as_ref().map_or("faults".into(), |it| {
            format!("is {}", it.iter().map(|it| coarse.result.show(it)).join(" or "))
        });
        told.push(format!("`{}` {shown}", call(coarse, &corner)));
        may_fault |= results.is_none();
        allowed.extend(results.unwrap_or_default());
    }
    let is_allowed = |result: &Value| match fitted(result, &fine.result, &coarse.result, coarse.rounding)
        .unwrap_or(result.clone())
    {
        result if coarse.result.is_number() => {
            allowed.iter().any(|it| *it <= result) && allowed.iter().any(|it| *it >= result)
        }
        result => allowed.contains(&result),
    };
    match results(fine, arguments)? {
        None if !may_fault => wrong(format!("faults, but {}", told.join(" and "))),
        Some(ref results) if let Some(result) = results.iter().find(|it| !is_allowed(it)) => {
            wrong(format!("is {}, but {}", fine.result.show(result), told.join(" and ")))
        }
        _ => Ok(None),
    }
}
