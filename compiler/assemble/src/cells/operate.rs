//! The strict operations on shapes. Each gives every result that some points of its operands give, and notes
//! a fault if some points have none.

use itertools::Itertools;
use pnc_net::{Evaluator, Expr, Fault, FaultKind, Limit, Math, Number, Op, Rounding, Type, Value};
use pnc_source::Span;

use super::cases::{Cases, MOST_CASES, Worked};
use super::interval::Interval;
use super::shape::{Shape, as_cells};

/// A higher power is worked out through logarithms.
const HIGHEST_POWER: u64 = 64;

impl Cases<'_> {
    pub(super) fn apply(&mut self, expr: &Expr, args: &[Shape]) -> Worked<Vec<Shape>> {
        if let Some(values) = args.iter().map(Shape::as_value).collect::<Option<Vec<_>>>() {
            let constant = |(value, arg): (Value, &Expr)| Expr::constant(value, arg.ty().clone(), arg.span());
            return self.of_points(
                &expr.with(expr.op().clone(), values.into_iter().zip(expr.args()).map(constant).collect()),
            );
        }
        let span = expr.span();
        let combined = |combine: fn(&Interval, &Interval) -> Interval| {
            vec![args.iter().map(Shape::interval).reduce(|a, b| combine(&a, &b)).expect("there are operands")]
        };
        let intervals = match expr.op() {
            Op::Add => combined(Interval::plus),
            Op::Sub => combined(|a, b| a.plus(&b.negated())),
            Op::Mul if expr.arg(0) == expr.arg(1) => vec![args[0].interval().power(2)],
            Op::Mul => combined(Interval::times),
            Op::Min => combined(Interval::least),
            Op::Max => combined(Interval::greatest),
            Op::Neg => vec![args[0].interval().negated()],
            Op::Abs => vec![args[0].interval().abs()],
            Op::Div => self
                .reciprocals(&args[1].interval(), span)
                .iter()
                .map(|it| args[0].interval().times(it))
                .collect(),
            Op::Remainder => self.remainders(&args[0].interval(), &args[1].interval(), span)?,
            Op::Pow => self.powers(&args[0].interval(), &args[1].interval(), span),
            Op::Math(function) => self.math(*function, &args[0].interval(), span).into_iter().collect(),
            Op::Round(rounding) => return self.fit(&args[0], &Type::Int, Some(*rounding), span),
            Op::Fit(rounding) => return self.fit(&args[0], expr.ty(), *rounding, span),
            Op::Ordinal => {
                let (ty, cells) = (expr.arg(0).ty(), self.cut(&args[0], expr.arg(0).ty(), span)?);
                return Ok(cells
                    .iter()
                    .filter_map(|it| ty.index_of(&it.to_stored(ty)))
                    .map(|it| Number::from(it).into())
                    .collect());
            }
            Op::Eq | Op::Ne => {
                let truths = truths(args[0].may_equal(&args[1]), args[0].must_equal(&args[1]));
                return Ok(truths.map(|is_equal| (is_equal == (*expr.op() == Op::Eq)).into()).collect());
            }
            Op::Contains => {
                let any = |test: fn(&Shape, &Shape) -> bool| {
                    args[1].items().iter().any(|item| test(item, &args[0]))
                };
                return Ok(truths(any(Shape::may_equal), any(Shape::must_equal)).map(Shape::from).collect());
            }
            _ => return self.rearrange(expr, args),
        };
        Ok(intervals.into_iter().map(Shape::from).collect())
    }

    /// A closed expression, as the plain interpreter has it.
    pub(super) fn of_points(&mut self, closed: &Expr) -> Worked<Vec<Shape>> {
        match Evaluator::constant(closed) {
            Ok(value) => Ok(vec![Shape::point(&value)]),
            Err(fault) if fault.as_limit().is_some() => Err(fault),
            Err(fault) => Ok(self.note(fault)),
        }
    }

    /// An operation that only moves items about is done on their numbers in a list of all.
    fn rearrange(&mut self, expr: &Expr, args: &[Shape]) -> Worked<Vec<Shape>> {
        let mut all = Vec::new();
        let mut number = |item: &Shape| {
            all.push(item.clone());
            Value::from(all.len() - 1)
        };
        let mut stand_ins = Vec::new();
        for (position, (arg, written)) in args.iter().zip(expr.args()).enumerate() {
            let value = match (expr.op(), position) {
                (Op::Index | Op::WithIndex, 1) | (Op::Repeat, 0) if let Some(value) = arg.as_value() => value,
                (Op::Build, _) | (Op::WithField(_) | Op::Repeat, 1) | (Op::WithIndex, 2) => number(arg),
                (Op::Concat, _)
                | (Op::Field(_) | Op::WithField(_) | Op::Index | Op::WithIndex | Op::Len | Op::Skip(_), 0) => {
                    arg.items().iter().map(&mut number).collect()
                }
                _ => {
                    return Ok(
                        self.note(Fault::undefined("this needs one number, not a whole cell", expr.span()))
                    );
                }
            };
            stand_ins.push(Expr::constant(value, written.ty().clone(), written.span()));
        }
        let item = |number: &Shape| all[number.exact().position() as usize].clone();
        let restored = |result: Shape| match (expr.op(), &result) {
            (Op::Len, _) => result,
            (_, Shape::Items(numbers)) => numbers.iter().map(item).collect(),
            _ => item(&result),
        };
        Ok(self.of_points(&expr.with(expr.op().clone(), stand_ins))?.into_iter().map(restored).collect())
    }

    fn reciprocals(&mut self, divisor: &Interval, span: Span) -> Vec<Interval> {
        if divisor.has_zero() {
            self.note::<()>(Fault::new(FaultKind::DivisionByZero, span));
        }
        divisor.reciprocals()
    }

    fn remainders(&mut self, dividend: &Interval, divisor: &Interval, span: Span) -> Worked<Vec<Interval>> {
        let (size, zero) = (divisor.abs(), Interval::point(Number::ZERO));
        if self.reciprocals(divisor, span).is_empty() {
            return Ok(Vec::new());
        }
        let Some(step) = size.as_point().filter(|_| dividend.ends().iter().all(Option::is_some)) else {
            return Ok(size.below(true).meet(&zero.above(false)).into_iter().collect());
        };
        let pieces = pieces(dividend, &Number::ZERO, step, Rounding::Down, span)?;
        Ok(pieces.into_iter().map(|(start, piece)| piece.plus(&Interval::point(-&start))).unique().collect())
    }

    fn powers(&mut self, base: &Interval, exponent: &Interval, span: Span) -> Vec<Interval> {
        let whole = exponent.as_point().filter(|it| it.is_integer());
        if let Some(times) = whole.and_then(|it| it.abs().to_u64()).filter(|&times| times <= HIGHEST_POWER) {
            let power = base.power(times as usize);
            return if whole.is_some_and(Number::is_negative) {
                self.reciprocals(&power, span)
            } else {
                vec![power]
            };
        }
        let is_positive = exponent.positive_part().as_ref() == Some(exponent);
        let has_negatives = base.negated().positive_part().is_some();
        if (has_negatives && whole.is_none()) || (base.has_zero() && !is_positive) {
            self.note::<()>(Fault::undefined(format!("pow({base}, {exponent}) may have no value"), span));
        }
        let size = base.abs().positive_part().map(|it| it.apply(Math::Ln).times(exponent).apply(Math::Exp));
        let of_negatives = size.as_ref().filter(|_| has_negatives).map(Interval::negated);
        let of_zero =
            [(base.has_zero(), Number::ZERO), (base.has_zero() && exponent.has_zero(), Number::ONE)];
        let of_zero = of_zero.into_iter().filter(|(occurs, _)| *occurs).map(|(_, it)| Interval::point(it));
        size.into_iter().chain(of_negatives).chain(of_zero).collect()
    }

    fn math(&mut self, function: Math, operand: &Interval, span: Span) -> Option<Interval> {
        let domain = Interval::domain(function);
        if !domain.includes(operand) {
            self.note::<()>(Fault::undefined(
                format!("{} has no value for some of {operand}", function.name()),
                span,
            ));
        }
        Some(operand.meet(&domain)?.apply(function))
    }

    /// The parts of a shape that are values of a type.
    pub(super) fn fit(
        &mut self,
        shape: &Shape,
        ty: &Type,
        rounding: Option<Rounding>,
        span: Span,
    ) -> Worked<Vec<Shape>> {
        self.by_items(shape, ty, span, &mut |this, shape, ty| {
            let interval = match shape {
                Shape::Between(interval) => interval,
                _ => {
                    let value = Expr::constant(shape.exact().clone(), ty.clone(), span);
                    return this.of_points(&Expr::new(Op::Fit(rounding), vec![value], ty.clone(), span));
                }
            };
            let (low, step, range) = match ty {
                Type::Grid(grid) if grid.cells => {
                    (&grid.low, &grid.step, Interval::cell(grid.low.clone(), grid.point(grid.points)))
                }
                Type::Grid(grid) => (
                    &grid.low,
                    &grid.step,
                    around(&grid.low, &grid.point(grid.points - 1), &grid.step, rounding),
                ),
                Type::Range(low, high) => (
                    &Number::ZERO,
                    &Number::ONE,
                    around(&(*low).into(), &(*high).into(), &Number::ONE, rounding),
                ),
                Type::Int => (&Number::ZERO, &Number::ONE, Interval::ALL),
                _ => return Ok(vec![shape.clone()]),
            };
            if !range.includes(interval) || (rounding.is_none() && !ty.has_cells()) {
                this.note::<()>(Fault::undefined(
                    format!("not all of {interval} is a value of `{ty}`"),
                    span,
                ));
            }
            let Some(inside) = interval.meet(&range) else { return Ok(Vec::new()) };
            if ty.has_cells() {
                return Ok(vec![inside.into()]);
            }
            let points = pieces(&inside, low, step, rounding.unwrap_or(Rounding::Down), span)?.into_iter();
            let is_hit =
                |point: &Number| rounding.is_some() || inside.includes(&Interval::point(point.clone()));
            Ok(points.map(|(point, _)| point).filter(is_hit).map(Shape::from).collect())
        })
    }

    /// The parts of a shape that are values of a type, each within one cell.
    pub(super) fn cut(&mut self, shape: &Shape, ty: &Type, span: Span) -> Worked<Vec<Shape>> {
        let cut = |whole: &Shape, this: &mut Self| {
            this.by_items(whole, ty, span, &mut |_, shape, ty| match (shape, as_cells(ty)) {
                (Shape::Between(interval), Some(grid)) => {
                    let pieces = pieces(interval, &grid.low, &grid.step, Rounding::Down, span)?;
                    Ok(pieces.into_iter().map(|(_, piece)| piece.into()).collect())
                }
                _ => Ok(vec![shape.clone()]),
            })
        };
        self.fit(shape, ty, None, span)?.iter().map(|whole| cut(whole, self)).flatten_ok().collect()
    }

    /// Every combination of what `leaf` makes of the parts of a shape that have no items.
    fn by_items(
        &mut self,
        shape: &Shape,
        ty: &Type,
        span: Span,
        leaf: &mut Leaf<'_, Self>,
    ) -> Worked<Vec<Shape>> {
        let Shape::Items(items) = shape else { return leaf(self, shape, ty) };
        let has_room = match ty {
            Type::List(_, Some(longest)) => items.len() <= *longest as usize,
            Type::Array(key, _) => key.size() == Some(items.len() as u64),
            _ => true,
        };
        if !has_room {
            return Ok(self.note(Fault::undefined(
                format!("a list of length {} is not a value of `{ty}`", items.len()),
                span,
            )));
        }
        let mut wholes = vec![Vec::new()];
        for (position, item) in items.iter().enumerate() {
            let parts = self.by_items(item, ty.part(position), span, leaf)?;
            self.spend(wholes.len() * parts.len(), span)?;
            wholes = wholes
                .iter()
                .cartesian_product(parts)
                .map(|(whole, part)| [&whole[..], &[part]].concat())
                .collect();
        }
        Ok(wholes.into_iter().map(Shape::from_iter).collect())
    }
}

type Leaf<'l, This> = dyn FnMut(&mut This, &Shape, &Type) -> Worked<Vec<Shape>> + 'l;

/// The truths that a condition has somewhere.
fn truths(may: bool, must: bool) -> impl Iterator<Item = bool> {
    [(may, true), (!must, false)].into_iter().filter(|(occurs, _)| *occurs).map(|(_, truth)| truth)
}

/// The numbers that are, or are rounded to, points from `first` to `last`, with all between them.
fn around(first: &Number, last: &Number, step: &Number, rounding: Option<Rounding>) -> Interval {
    let near = |point: &Number| match rounding {
        Some(rounding) => Interval::rounded_to(point, step, rounding),
        None => Interval::point(point.clone()),
    };
    // Of an empty range any one number will do, as it is no value of it.
    near(first).above(false).meet(&near(last).below(false)).unwrap_or_else(|| near(first))
}

/// The points of a grid that an interval is rounded to, each with its part of the interval.
fn pieces(
    interval: &Interval,
    origin: &Number,
    step: &Number,
    rounding: Rounding,
    span: Span,
) -> Worked<Vec<(Number, Interval)>> {
    let [first, last] = interval.ends().map(|end| Some((end? - origin).divide(step)?.floor()));
    let count = first.as_ref().zip(last).and_then(|(first, last)| (&last - first).to_u64());
    let (first, count) =
        first.zip(count.filter(|&it| it < MOST_CASES as u64)).ok_or(Fault::limit(Limit::Cases, span))?;
    let points = (0..count + 2).map(|steps| origin + &(step * &(&first + &steps.into())));
    Ok(points
        .filter_map(|point| {
            interval.meet(&Interval::rounded_to(&point, step, rounding)).map(|it| (point, it))
        })
        .collect())
}
