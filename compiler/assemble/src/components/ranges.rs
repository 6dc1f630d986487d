//! Infers a finite type that holds every value of an expression.

use std::sync::Arc;

use pnc_net::{Expr, Grid, Number, Op, Product, Type};

/// Numbers between two ends, all of them multiples of `unit`.
#[derive(Clone)]
struct Spread {
    low: Number,
    high: Number,
    unit: Number,
}

impl Spread {
    fn only(number: &Number) -> Spread {
        Spread { low: number.clone(), high: number.clone(), unit: number.abs() }
    }

    fn integers(low: impl Into<Number>, high: impl Into<Number>) -> Spread {
        Spread { low: low.into(), high: high.into(), unit: Number::ONE }
    }

    fn of_type(ty: &Type) -> Option<Spread> {
        match ty {
            Type::Range(low, high) => Some(Spread::integers(*low, *high)),
            Type::Grid(grid) if !grid.cells => Some(Spread {
                low: grid.low.clone(),
                high: grid.point(grid.points - 1),
                unit: grid.low.common_divisor(&grid.step),
            }),
            _ => None,
        }
    }

    fn with(
        self,
        other: Spread,
        low: fn(Number, Number) -> Number,
        high: fn(Number, Number) -> Number,
    ) -> Spread {
        let unit = self.unit.common_divisor(&other.unit);
        Spread { low: low(self.low, other.low), high: high(self.high, other.high), unit }
    }

    fn or(self, other: Spread) -> Spread {
        self.with(other, Ord::min, Ord::max)
    }

    fn plus(self, other: Spread) -> Spread {
        self.with(other, |a, b| &a + &b, |a, b| &a + &b)
    }

    fn times(self, other: Spread) -> Spread {
        let (a, b) = (&self, &other);
        let mut ends = [&a.low * &b.low, &a.low * &b.high, &a.high * &b.low, &a.high * &b.high];
        ends.sort();
        let [low, .., high] = ends;
        Spread { low, high, unit: &a.unit * &b.unit }
    }

    fn negated(self) -> Spread {
        Spread { low: -&self.high, high: -&self.low, unit: self.unit }
    }

    fn rounded(self) -> Spread {
        Spread::integers(self.low.floor(), self.high.ceil())
    }

    fn magnitude(&self) -> Number {
        self.low.abs().max(self.high.abs())
    }

    fn as_type(&self, is_integer: bool) -> Option<Type> {
        let ty = if is_integer {
            let end = |end: &Number| end.to_i64().filter(|end| end.unsigned_abs() < 1 << 61);
            Type::Range(end(&self.low)?, end(&self.high)?)
        } else {
            let step = if self.unit.is_zero() { Number::ONE } else { self.unit.clone() };
            let points = (&self.high - &self.low).divide(&step)?.to_u64()? + 1;
            Type::Grid(Arc::new(Grid { low: self.low.clone(), step, points, cells: false }))
        };
        ty.size().map(|_| ty)
    }
}

fn spread(expr: &Expr) -> Option<Spread> {
    let operand = |position: usize| pnc_net::deep(|| spread(expr.arg(position)));
    let all = |first: usize, combine: fn(Spread, Spread) -> Spread| {
        (first + 1..expr.args().len())
            .try_fold(operand(first)?, |so_far, at| Some(combine(so_far, operand(at)?)))
    };
    let inverse = || Some(Spread::only(&Number::ONE.divide(expr.arg(1).value()?.number())?));
    let computed = || match expr.op() {
        Op::Const(value) => Some(Spread::only(value.number())),
        Op::Add => all(0, Spread::plus),
        Op::Sub => Some(operand(0)?.plus(operand(1)?.negated())),
        Op::Mul => all(0, Spread::times),
        Op::Neg => Some(operand(0)?.negated()),
        Op::Abs => operand(0).map(|it| Spread { low: Number::ZERO, high: it.magnitude(), unit: it.unit }),
        Op::Min => all(0, |one, other| one.with(other, Ord::min, Ord::min)),
        Op::Max => all(0, |one, other| one.with(other, Ord::max, Ord::max)),
        Op::If => all(1, Spread::or),
        Op::Div => Some(operand(0)?.times(inverse()?)),
        Op::Quotient => match inverse() {
            Some(inverse) => Some(operand(0)?.times(inverse).rounded()),
            None => operand(0).map(|it| Spread::integers(-&it.magnitude(), it.magnitude())),
        },
        Op::Remainder if expr.ty().is_integer() => {
            Some(Spread::integers(0, (&operand(1)?.magnitude() - &Number::ONE).max(Number::ZERO)))
        }
        Op::Round(_) => Some(operand(0)?.rounded()),
        Op::Len => Some(Spread::integers(0, longest(expr.arg(0))?)),
        Op::Ordinal => Some(Spread::integers(0, expr.arg(0).ty().size()?.checked_sub(1)?)),
        Op::Fit(None) if expr.ty().size().is_none() => operand(0),
        _ => None,
    };
    computed().or_else(|| Spread::of_type(expr.ty()))
}

fn longest(list: &Expr) -> Option<u64> {
    match (list.op(), list.ty()) {
        (_, Type::List(_, Some(longest))) => Some((*longest).into()),
        _ if let Some(length) = list.written_length() => Some(length as u64),
        (Op::Concat, _) => list.args().iter().map(longest).sum(),
        (Op::Skip(_) | Op::WithIndex, _) => longest(list.arg(0)),
        _ => None,
    }
}

/// The type that holds the values of all these, which are of one kind.
fn common_type(exprs: &[Expr], like: &Type) -> Option<Type> {
    if like.size().is_some() {
        return Some(like.clone());
    }
    match like {
        Type::Int | Type::Real => {
            let spreads = exprs.iter().map(spread).collect::<Option<Vec<_>>>()?;
            spreads.into_iter().reduce(Spread::or)?.as_type(like.is_integer())
        }
        Type::Product(product) => {
            let part = |(position, ty): (usize, &Type)| {
                let parts = exprs.iter().map(|whole| part_of(whole, position)).collect::<Option<Vec<_>>>()?;
                common_type(&parts.concat(), ty)
            };
            let parts = product.parts.iter().enumerate().map(part).collect::<Option<_>>()?;
            Some(Type::Product(Arc::new(Product { parts, ..Product::clone(product) })))
        }
        Type::List(item, _) => {
            let longest = exprs.iter().map(longest).collect::<Option<Vec<_>>>()?.into_iter().max()?;
            let items = exprs.iter().map(items_of).collect::<Option<Vec<_>>>()?.concat();
            Some(Type::List(common_type(&items, item)?.into(), Some(longest.try_into().ok()?)))
        }
        _ => None,
    }
    .filter(|ty| ty.size().is_some())
}

/// Expressions among whose values is that of a field.
fn part_of(whole: &Expr, position: usize) -> Option<Vec<Expr>> {
    let ty = whole.ty().part(position).clone();
    Some(match whole.op() {
        Op::Build => vec![whole.arg(position).clone()],
        Op::WithField(changed) if *changed == position => vec![whole.arg(1).clone()],
        Op::WithField(_) => part_of(whole.arg(0), position)?,
        Op::If => [part_of(whole.arg(1), position)?, part_of(whole.arg(2), position)?].concat(),
        _ => vec![Expr::new(Op::Field(position), vec![whole.clone()], ty, whole.span())],
    })
}

/// Expressions whose values span those of a list's items.
fn items_of(list: &Expr) -> Option<Vec<Expr>> {
    let ty = list.ty().item();
    Some(match list.op() {
        Op::Build | Op::Range => list.args().to_vec(),
        Op::Const(value) => {
            value.items().iter().map(|it| Expr::constant(it.clone(), ty.clone(), list.span())).collect()
        }
        Op::Concat => list.args().iter().map(items_of).collect::<Option<Vec<_>>>()?.concat(),
        Op::Skip(_) => items_of(list.arg(0))?,
        _ => vec![Expr::leaf(Op::Unknown, ty.size().map(|_| ty.clone())?, list.span())],
    })
}

pub fn finite_type(expr: &Expr) -> Option<Type> {
    common_type(std::slice::from_ref(expr), expr.ty())
}

pub fn finite_item_type(list: &Expr) -> Option<Type> {
    common_type(&items_of(list)?, list.ty().item())
}

/// Whether the types show that it has a value. This sees through conversions that cannot fail.
pub(super) fn never_faults(expr: &Expr) -> bool {
    match expr.op() {
        _ if !expr.may_fault() => true,
        Op::Fit(None) => {
            never_faults(expr.arg(0)) && finite_type(expr.arg(0)).is_some_and(|ty| expr.ty().includes(&ty))
        }
        _ => false,
    }
}

/// The truth of a comparison of numbers, if their ranges settle it.
pub(super) fn settled(condition: &Expr) -> Option<bool> {
    let (small, large, is_strict) = match (condition.op(), condition.args()) {
        (Op::Const(truth), _) => return Some(truth.is_true()),
        (Op::Lt, [small, large]) | (Op::Gt, [large, small]) => (small, large, true),
        (Op::Le, [small, large]) | (Op::Ge, [large, small]) => (small, large, false),
        _ => return None,
    };
    if condition.may_fault() || !small.ty().is_number() {
        return None;
    }
    let (small, large) = (spread(small)?, spread(large)?);
    let holds = |small: &Number, large: &Number| if is_strict { small < large } else { small <= large };
    let always = holds(&small.high, &large.low);
    (always || !holds(&small.low, &large.high)).then_some(always)
}
