//! Exact numbers in machine words: `offset + scale * int`, with the offset and the scale known ahead.
//!
//! A point of a grid is its index, and adding or multiplying by a constant costs nothing. Whatever
//! might overflow is refused, and becomes a table instead.

use pnc_machine::{Builder, Compare, Int, Label};
use pnc_net::{Number, Rounding, Type};

use crate::{Lowered, Unsupported};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Affine {
    pub int: Int,
    /// Positive.
    pub scale: Number,
    pub offset: Number,
}

/// Far enough from the ends of 64 bits that one more addition cannot wrap.
const BOUND: i64 = 1 << 62;

pub(crate) fn checked(int: Int) -> Lowered<Int> {
    if -BOUND < int.low && int.high < BOUND { Ok(int) } else { Err(Unsupported) }
}

fn small(number: &Number) -> Lowered<i64> {
    number.to_i64().filter(|number| number.unsigned_abs() < BOUND as u64).ok_or(Unsupported)
}

/// The lowest value, the step and the number of values of a range, a grid or a class.
pub(crate) fn steps_of(ty: &Type) -> Option<(Number, Number, u64)> {
    match ty {
        Type::Range(low, _) => Some(((*low).into(), Number::ONE, ty.size()?)),
        Type::Grid(grid) => Some((grid.low.clone(), grid.step.clone(), grid.points)),
        Type::Class(class) => Some((Number::ZERO, Number::ONE, class.size)),
        _ => None,
    }
}

impl From<Int> for Affine {
    fn from(int: Int) -> Affine {
        Affine { int, scale: Number::ONE, offset: Number::ZERO }
    }
}

impl Affine {
    pub fn constant(number: Number) -> Affine {
        Affine { offset: number, ..Int::from(0).into() }
    }

    pub fn at(&self, int: i64) -> Number {
        &self.offset + &(&self.scale * &int.into())
    }

    pub fn known(&self) -> Option<Number> {
        (self.int.low == self.int.high).then(|| self.at(self.int.low))
    }

    /// The distance between its values; zero if it has only one.
    fn spacing(&self) -> Number {
        if self.known().is_some() { Number::ZERO } else { self.scale.clone() }
    }

    /// The `k` for which it is `offset + scale * k`. There must always be a whole one.
    pub fn in_units(&self, code: &mut Builder, scale: &Number, offset: &Number) -> Lowered<Int> {
        let units = |number: Number| small(&number.divide(scale).expect("a scale is positive"));
        if let Some(number) = self.known() {
            return Ok(units(&number - offset)?.into());
        }
        let scaled = checked(code.mul(self.int, units(self.scale.clone())?))?;
        checked(code.add(scaled, units(&self.offset - offset)?))
    }

    /// A scale and an offset in which all of them are whole.
    pub fn common_units<'a>(all: impl IntoIterator<Item = &'a Affine>) -> (Number, Number) {
        let all: Vec<&Affine> = all.into_iter().collect();
        let base = |one: &Affine| one.known().unwrap_or_else(|| one.offset.clone());
        let offset = all
            .iter()
            .find(|one| one.known().is_none())
            .or(all.first())
            .map_or(Number::ZERO, |one| base(one));
        let scale = all
            .iter()
            .flat_map(|one| [one.spacing(), &base(one) - &offset])
            .fold(Number::ZERO, |a, b| Number::common_divisor(&a, &b));
        (if scale.is_zero() { Number::ONE } else { scale }, offset)
    }

    /// The two in the same units.
    pub fn aligned(&self, code: &mut Builder, other: &Affine) -> Lowered<(Int, Int, Affine)> {
        let (scale, offset) = Affine::common_units([self, other]);
        let (a, b) = (self.in_units(code, &scale, &offset)?, other.in_units(code, &scale, &offset)?);
        Ok((a, b, Affine { int: a, scale, offset }))
    }

    /// It as a whole multiple of some unit.
    pub fn multiple(&self, code: &mut Builder) -> Lowered<(Int, Number)> {
        let unit = Number::common_divisor(&self.scale, &self.offset);
        Ok((self.in_units(code, &unit, &Number::ZERO)?, unit))
    }

    /// It must be an integer.
    pub fn integer(&self, code: &mut Builder) -> Lowered<Int> {
        self.in_units(code, &Number::ONE, &Number::ZERO)
    }

    pub fn add(&self, code: &mut Builder, other: &Affine) -> Lowered<Affine> {
        if let Some((number, rest)) =
            other.known().map(|it| (it, self)).or_else(|| self.known().map(|it| (it, other)))
        {
            return Ok(Affine { offset: &rest.offset + &number, ..rest.clone() });
        }
        let scale = Number::common_divisor(&self.scale, &other.scale);
        let (a, b) =
            (self.in_units(code, &scale, &self.offset)?, other.in_units(code, &scale, &other.offset)?);
        Ok(Affine { int: checked(code.add(a, b))?, scale, offset: &self.offset + &other.offset })
    }

    pub fn times(&self, code: &mut Builder, factor: &Number) -> Affine {
        match factor.is_zero() {
            true => Affine::constant(Number::ZERO),
            false => Affine {
                int: if factor.is_negative() { code.sub(0, self.int) } else { self.int },
                scale: &self.scale * &factor.abs(),
                offset: &self.offset * factor,
            },
        }
    }

    pub fn mul(&self, code: &mut Builder, other: &Affine) -> Lowered<Affine> {
        if let Some((factor, rest)) =
            other.known().map(|it| (it, self)).or_else(|| self.known().map(|it| (it, other)))
        {
            return Ok(rest.times(code, &factor));
        }
        let ((a, ours), (b, theirs)) = (self.multiple(code)?, other.multiple(code)?);
        Ok(Affine { int: checked(code.mul(a, b))?, scale: &ours * &theirs, offset: Number::ZERO })
    }

    pub fn abs(&self, code: &mut Builder) -> Lowered<Affine> {
        let (int, scale) = self.multiple(code)?;
        let negated = code.sub(0, int);
        Ok(Affine { int: code.max(int, negated).within(0, BOUND), scale, offset: Number::ZERO })
    }

    /// The Euclidean quotient and remainder.
    pub fn divide(&self, code: &mut Builder, divisor: &Affine, by_zero: Label) -> Lowered<(Affine, Affine)> {
        let unit = [&self.scale, &self.offset, &divisor.spacing(), &divisor.at(divisor.int.low)]
            .into_iter()
            .fold(Number::ZERO, |a, b| Number::common_divisor(&a, b));
        let (a, b) =
            (self.in_units(code, &unit, &Number::ZERO)?, divisor.in_units(code, &unit, &Number::ZERO)?);
        code.jump_if(Compare::Eq, b, 0, by_zero);
        let negated = code.sub(0, b);
        let size = code.max(b, negated).within(1, BOUND);
        let below = floor_divide(code, a, size)?;
        let spent = checked(code.mul(below, size))?;
        let remainder = code.sub(a, spent).within(0, size.high - 1);
        let (negative, flipped) = (code.test(Compare::Lt, b, 0), code.sub(0, below));
        Ok((
            code.select(negative, flipped, below).into(),
            Affine { int: remainder, scale: unit, offset: Number::ZERO },
        ))
    }

    pub fn round(&self, code: &mut Builder, rounding: Rounding) -> Lowered<Affine> {
        let unit = Number::common_divisor(
            &Number::common_divisor(&self.scale, &self.offset),
            &Number::fraction(1, 2),
        );
        let (int, per_one) = (self.in_units(code, &unit, &Number::ZERO)?, small(&unit.denominator())?);
        let raised = match rounding {
            Rounding::Down => int,
            Rounding::Nearest => code.add(int, per_one / 2),
            Rounding::Up => code.add(int, per_one - 1),
        };
        Ok(floor_divide(code, checked(raised)?, per_one.into())?.into())
    }

    /// Its number among the values `low`, `low + step`, ..., and whether it is one of them at all.
    pub fn column(
        &self,
        code: &mut Builder,
        (low, step, size): (Number, Number, u64),
    ) -> Lowered<(Int, Int)> {
        let unit = Number::common_divisor(
            &Number::common_divisor(&self.spacing(), &(&self.at(self.int.low) - &low)),
            &step,
        );
        let (above, per_step) =
            (self.in_units(code, &unit, &low)?, small(&step.divide(&unit).expect("a step is positive"))?);
        let last = small(&(&Number::from(size as i64 - 1) * &per_step.into()))?;
        let (from_first, to_last) = (code.test(Compare::Ge, above, 0), code.test(Compare::Le, above, last));
        let mut inside = code.and(from_first, to_last);
        if per_step == 1 {
            return Ok((above, inside));
        }
        let above = code.max(above, 0.into());
        let (index, rest) = (code.div(above, per_step), code.rem(above, per_step));
        let on_point = code.test(Compare::Eq, rest, 0);
        inside = code.and(inside, on_point);
        Ok((index, inside))
    }
}

/// Rounds down, also below zero. The divisor is positive.
fn floor_divide(code: &mut Builder, a: Int, divisor: Int) -> Lowered<Int> {
    if a.low >= 0 {
        return Ok(code.div(a, divisor));
    }
    // Below zero, the quotient is the complement of that of the complement.
    let negative = code.test(Compare::Lt, a, 0);
    let mask = code.sub(0, negative);
    let complement = code.xor(a, mask).within(0, a.high.max(-a.low));
    let quotient = code.div(complement, divisor);
    checked(code.xor(quotient, mask).within(a.low, a.high.max(0)))
}
