//! The strict operations: those that need nothing but the values of their operands.

use pnc_source::Span;

use crate::{Expr, Fault, FaultKind, Limit, Math, Number, Op, Rounding, Type, Value};

const MAX_BITS: usize = 100_000;

pub(crate) fn apply(expr: &Expr, args: &[Value]) -> Result<Value, Fault> {
    let span = expr.span();
    let number = |position: usize| args[position].number();
    let divided =
        |result: Option<Number>| result.map(Value::from).ok_or(Fault::new(FaultKind::DivisionByZero, span));
    Ok(match expr.op() {
        Op::Not => (!args[0].is_true()).into(),
        Op::Eq => (args[0] == args[1]).into(),
        Op::Ne => (args[0] != args[1]).into(),
        Op::Lt => (args[0] < args[1]).into(),
        Op::Le => (args[0] <= args[1]).into(),
        Op::Gt => (args[0] > args[1]).into(),
        Op::Ge => (args[0] >= args[1]).into(),
        Op::Add | Op::Sub | Op::Div | Op::Remainder if args.iter().any(is_long_fraction) => {
            return Err(Fault::limit(Limit::NumberSize, span));
        }
        Op::Add => args.iter().fold(Number::ZERO, |sum, term| &sum + term.number()).into(),
        Op::Sub => (number(0) - number(1)).into(),
        Op::Mul if number(0).bits() + number(1).bits() > MAX_BITS => {
            return Err(Fault::limit(Limit::NumberSize, span));
        }
        Op::Mul => (number(0) * number(1)).into(),
        Op::Div => divided(number(0).divide(number(1)))?,
        Op::Quotient => divided(number(0).quotient(number(1)))?,
        Op::Remainder => divided(number(0).remainder(number(1)))?,
        Op::Neg => (-number(0)).into(),
        Op::Abs => number(0).abs().into(),
        Op::Min => args.iter().min().expect("`min` has operands").clone(),
        Op::Max => args.iter().max().expect("`max` has operands").clone(),
        Op::Pow => power(number(0), number(1), expr)?.into(),
        Op::Round(rounding) => round(number(0), *rounding).into(),
        Op::Math(function) => math(*function, number(0), span)?.into(),
        Op::Succ => ((args[0].position() + 1) % expr.ty().finite_size()).into(),
        Op::Pred => args[0].position().checked_sub(1).unwrap_or(expr.ty().finite_size() - 1).into(),
        Op::Ordinal => index_in(expr.arg(0).ty(), &args[0], span)?.into(),
        Op::Fit(rounding) => fit(&args[0], expr.ty(), *rounding, span)?,
        Op::Build => args.iter().cloned().collect(),
        Op::Field(position) => args[0].items()[*position].clone(),
        Op::WithField(position) => replaced(&args[0], *position, &args[1]),
        Op::Index => args[0].items()[position(expr, args)?].clone(),
        Op::WithIndex => replaced(&args[0], position(expr, args)?, &args[2]),
        Op::Len => args[0].items().len().into(),
        Op::Concat => match (&args[0], &args[1]) {
            (Value::Text(head), Value::Text(tail)) => Value::Text(format!("{head}{tail}").into()),
            _ => args.iter().flat_map(Value::items).cloned().collect(),
        },
        Op::Skip(count) => args[0].items().iter().skip(*count).cloned().collect(),
        Op::Repeat => match number(0).to_u64() {
            Some(count) => std::iter::repeat_n(args[1].clone(), count as usize).collect(),
            None => return Err(Fault::undefined(format!("there cannot be {} of a value", number(0)), span)),
        },
        Op::Contains => args[1].items().contains(&args[0]).into(),
        Op::Show if matches!(args[0], Value::Text(_)) => args[0].clone(),
        Op::Show => Value::Text(expr.arg(0).ty().show(&args[0]).into()),
        Op::Lookup(rows) => rows
            .get(args)
            .ok_or_else(|| Fault::undefined("the table has no row for these arguments", span))?
            .clone(),
        Op::Computed(computation) => computation.0(args)?,
        other => return Err(Fault::undefined(format!("{other:?} has no value here"), span)),
    })
}

/// Even a sum may have twice the digits of a fraction, so an iteration soon has too many.
fn is_long_fraction(value: &Value) -> bool {
    !value.number().is_integer() && value.number().bits() > MAX_BITS
}

/// About how much work and memory an operation takes, beyond one step.
pub(crate) fn cost(expr: &Expr, args: &[Value]) -> u64 {
    let weight = |value: &Value| match value {
        Value::Items(items) => items.len() as u64,
        Value::Text(text) => text.len() as u64,
        Value::Number(number) => (number.bits() / 64) as u64,
        _ => 0,
    };
    match expr.op() {
        Op::Repeat if !args[0].number().is_negative() => {
            args[0].number().to_u64().unwrap_or(u64::MAX).saturating_mul(4)
        }
        Op::Field(_) | Op::Index | Op::Len => 0,
        _ => args.iter().map(weight).sum::<u64>() * 2,
    }
}

fn index_in(ty: &Type, value: &Value, span: Span) -> Result<u64, Fault> {
    ty.index_of(value).ok_or_else(|| Fault::out_of_range(value.clone(), ty, span))
}

fn position(expr: &Expr, args: &[Value]) -> Result<usize, Fault> {
    if let Type::Array(key, _) = expr.arg(0).ty() {
        return Ok(index_in(key, &args[1], expr.span())? as usize);
    }
    let (index, length) = (args[1].number(), args[0].items().len());
    let outside = || Fault::undefined(format!("a list of length {length} has no item {index}"), expr.span());
    index.to_u64().map(|index| index as usize).filter(|&index| index < length).ok_or_else(outside)
}

fn replaced(whole: &Value, position: usize, part: &Value) -> Value {
    whole
        .items()
        .iter()
        .enumerate()
        .map(|(at, old)| if at == position { part } else { old }.clone())
        .collect()
}

fn round(number: &Number, rounding: Rounding) -> Number {
    match rounding {
        Rounding::Up => number.ceil(),
        Rounding::Down => number.floor(),
        Rounding::Nearest => number.round(),
    }
}

/// A value as one of `ty`. Rounding moves it to a grid point, but never back into the range.
pub(crate) fn fit(value: &Value, ty: &Type, rounding: Option<Rounding>, span: Span) -> Result<Value, Fault> {
    let value = rounding.map_or_else(|| value.clone(), |rounding| rounded(value, ty, rounding));
    if ty.contains(&value) { Ok(value) } else { Err(Fault::out_of_range(value, ty, span)) }
}

fn rounded(value: &Value, ty: &Type, rounding: Rounding) -> Value {
    match (ty, value) {
        (Type::Grid(grid), Value::Number(number)) if !grid.cells => {
            (&grid.low + &(&grid.step * &round(&grid.steps_to(number), rounding))).into()
        }
        (Type::Int | Type::Range(..), Value::Number(number)) => round(number, rounding).into(),
        (_, Value::Items(items)) => {
            items.iter().enumerate().map(|(at, item)| rounded(item, ty.part(at), rounding)).collect()
        }
        _ => value.clone(),
    }
}

fn power(base: &Number, exponent: &Number, expr: &Expr) -> Result<Number, Fault> {
    let span = expr.span();
    if !exponent.is_integer() {
        return finite(
            libm::pow(base.to_f64(), exponent.to_f64()),
            || format!("pow({base}, {exponent})"),
            span,
        );
    }
    if exponent.is_negative() && expr.ty().is_integer() {
        return Err(Fault::undefined(format!("pow({base}, {exponent}) is not an integer"), span));
    }
    let times = exponent
        .abs()
        .to_u64()
        .filter(|&times| times.saturating_mul(base.bits().max(2) as u64 - 1) <= MAX_BITS as u64);
    let power = base.pow(times.ok_or(Fault::limit(Limit::NumberSize, span))? as usize);
    if exponent.is_negative() {
        Number::ONE.divide(&power).ok_or(Fault::new(FaultKind::DivisionByZero, span))
    } else {
        Ok(power)
    }
}

impl Math {
    pub const ALL: [Math; 7] = [Math::Sqrt, Math::Exp, Math::Ln, Math::Sin, Math::Cos, Math::Tan, Math::Atan];

    pub fn name(self) -> &'static str {
        self.definition().0
    }

    /// From `libm`, so that every machine gets the same tables.
    pub fn definition(self) -> (&'static str, fn(f64) -> f64) {
        match self {
            Math::Sqrt => ("sqrt", libm::sqrt),
            Math::Exp => ("exp", libm::exp),
            Math::Ln => ("ln", libm::log),
            Math::Sin => ("sin", libm::sin),
            Math::Cos => ("cos", libm::cos),
            Math::Tan => ("tan", libm::tan),
            Math::Atan => ("atan", libm::atan),
        }
    }
}

fn math(function: Math, operand: &Number, span: Span) -> Result<Number, Fault> {
    if let Some(root) = (function == Math::Sqrt).then(|| operand.exact_root()).flatten() {
        return Ok(root);
    }
    let (name, approximate) = function.definition();
    finite(approximate(operand.to_f64()), || format!("{name}({operand})"), span)
}

fn finite(result: f64, call: impl Fn() -> String, span: Span) -> Result<Number, Fault> {
    Number::from_f64(result).ok_or_else(|| Fault::undefined(format!("{} has no value", call()), span))
}
