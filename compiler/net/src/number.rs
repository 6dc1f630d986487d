//! Exact numbers of any size. Integers and reals share this type.

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, Mul, Neg, Sub};
use std::sync::Arc;

use dashu_base::{BitTest, SquareRoot, UnsignedAbs};
use dashu_int::{IBig, UBig};
use dashu_ratio::RBig;

/// A rational. Whatever fits `Small` is stored so, which makes the derived equality right.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Number(Stored);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Stored {
    Small(i64),
    Big(Arc<RBig>),
}

impl Number {
    pub const ZERO: Number = Number(Stored::Small(0));
    pub const ONE: Number = Number(Stored::Small(1));

    /// Reads `12`, `-1.5` or `2e-3` exactly. A huge exponent is refused.
    pub fn parse(text: &str) -> Option<Number> {
        let exponent = text.split_once(['e', 'E']).map_or(Ok(0), |(_, exponent)| exponent.parse::<i32>());
        let plain = text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
        let has_digit = text.bytes().any(|byte| byte.is_ascii_digit());
        if !plain || !has_digit || text.len() > 10_000 || exponent.ok()?.unsigned_abs() > 10_000 {
            return None;
        }
        RBig::from_str_decimal(text).ok().map(Number::from)
    }

    pub fn from_f64(float: f64) -> Option<Number> {
        RBig::try_from(float).ok().map(Number::from)
    }

    pub fn fraction(numerator: i64, denominator: i64) -> Number {
        Number::from(numerator).divide(&denominator.into()).expect("a fraction's denominator is not zero")
    }

    #[inline]
    pub fn to_i64(&self) -> Option<i64> {
        match self.0 {
            Stored::Small(small) => Some(small),
            Stored::Big(_) => None,
        }
    }

    pub fn to_u64(&self) -> Option<u64> {
        self.to_i64().and_then(|small| u64::try_from(small).ok())
    }

    pub fn to_f64(&self) -> f64 {
        match &self.0 {
            Stored::Small(small) => *small as f64,
            Stored::Big(big) => big.to_f64().value(),
        }
    }

    pub fn to_ratio(&self) -> RBig {
        match &self.0 {
            Stored::Small(small) => RBig::from(*small),
            Stored::Big(big) => RBig::clone(big),
        }
    }

    pub fn denominator(&self) -> Number {
        match &self.0 {
            Stored::Small(_) => Number::ONE,
            Stored::Big(big) => RBig::from(big.denominator().clone()).into(),
        }
    }

    pub fn is_integer(&self) -> bool {
        match &self.0 {
            Stored::Small(_) => true,
            Stored::Big(big) => big.is_int(),
        }
    }

    pub fn is_zero(&self) -> bool {
        *self == Number::ZERO
    }

    pub fn is_negative(&self) -> bool {
        *self < Number::ZERO
    }

    /// About how many bits it takes to store.
    pub fn bits(&self) -> usize {
        match &self.0 {
            Stored::Small(small) => (64 - small.unsigned_abs().leading_zeros()) as usize,
            Stored::Big(big) => big.numerator().bit_len() + big.denominator().bit_len(),
        }
    }

    pub fn abs(&self) -> Number {
        if self.is_negative() { -self } else { self.clone() }
    }

    pub fn floor(&self) -> Number {
        match &self.0 {
            Stored::Small(_) => self.clone(),
            Stored::Big(big) => big.floor().into(),
        }
    }

    pub fn ceil(&self) -> Number {
        -&(-self).floor()
    }

    /// The nearest integer; a half goes up.
    pub fn round(&self) -> Number {
        if self.is_integer() { self.clone() } else { (self + &Number::fraction(1, 2)).floor() }
    }

    pub fn divide(&self, divisor: &Number) -> Option<Number> {
        if let (Some(a), Some(b)) = (self.to_i64(), divisor.to_i64())
            && a.checked_rem(b) == Some(0)
        {
            return Some((a / b).into());
        }
        (!divisor.is_zero()).then(|| (self.to_ratio() / divisor.to_ratio()).into())
    }

    /// Euclidean division: the remainder is never negative.
    pub fn quotient(&self, divisor: &Number) -> Option<Number> {
        if let Some(small) = self.to_i64().zip(divisor.to_i64()).and_then(|(a, b)| a.checked_div_euclid(b)) {
            return Some(small.into());
        }
        let exact = self.divide(divisor)?;
        Some(if divisor.is_negative() { exact.ceil() } else { exact.floor() })
    }

    pub fn remainder(&self, divisor: &Number) -> Option<Number> {
        Some(self - &(&self.quotient(divisor)? * divisor))
    }

    /// The greatest number that divides both a whole number of times.
    pub fn common_divisor(&self, other: &Number) -> Number {
        let (mut one, mut other) = (self.abs(), other.abs());
        while let Some(rest) = one.remainder(&other) {
            (one, other) = (other, rest);
        }
        one
    }

    pub fn pow(&self, exponent: usize) -> Number {
        let (numerator, denominator) = self.to_ratio().into_parts();
        RBig::from_parts(numerator.pow(exponent), denominator.pow(exponent)).into()
    }

    /// The square root, if it is rational.
    pub fn exact_root(&self) -> Option<Number> {
        let (numerator, denominator) = self.to_ratio().into_parts();
        let root = Number::from(RBig::from_parts(numerator.unsigned_abs().sqrt().into(), denominator.sqrt()));
        (&root * &root == *self).then_some(root)
    }

    /// With a decimal point, as a real is written.
    pub fn as_real(&self) -> String {
        if self.is_integer() { format!("{self}.0") } else { self.to_string() }
    }

    /// Whether its decimal form is short enough to be shown in full.
    pub fn is_short_decimal(&self) -> bool {
        (self * &Number::from(10).pow(DECIMALS)).is_integer()
    }

    fn combine(
        &self,
        other: &Number,
        small: fn(i64, i64) -> Option<i64>,
        big: fn(RBig, RBig) -> RBig,
    ) -> Number {
        match self.to_i64().zip(other.to_i64()).and_then(|(a, b)| small(a, b)) {
            Some(result) => result.into(),
            None => big(self.to_ratio(), other.to_ratio()).into(),
        }
    }
}

const DECIMALS: usize = 18;

impl From<i64> for Number {
    #[inline]
    fn from(small: i64) -> Number {
        Number(Stored::Small(small))
    }
}

impl From<RBig> for Number {
    fn from(big: RBig) -> Number {
        match i64::try_from(big.numerator()) {
            Ok(small) if big.is_int() => small.into(),
            _ => Number(Stored::Big(Arc::new(big))),
        }
    }
}

macro_rules! from_integer {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Number {
            fn from(integer: $integer) -> Number {
                match i64::try_from(integer.clone()) {
                    Ok(small) => small.into(),
                    Err(_) => RBig::from(integer).into(),
                }
            }
        }
    )*};
}
from_integer!(i128, u64, usize, IBig, UBig);

impl From<i32> for Number {
    fn from(small: i32) -> Number {
        i64::from(small).into()
    }
}

macro_rules! arithmetic {
    ($($operation:ident $method:ident $checked:ident),*) => {$(
        impl $operation for &Number {
            type Output = Number;

            fn $method(self, other: &Number) -> Number {
                self.combine(other, i64::$checked, RBig::$method)
            }
        }
    )*};
}
arithmetic!(Add add checked_add, Sub sub checked_sub, Mul mul checked_mul);

impl Neg for &Number {
    type Output = Number;

    fn neg(self) -> Number {
        &Number::ZERO - self
    }
}

impl Ord for Number {
    #[inline]
    fn cmp(&self, other: &Number) -> Ordering {
        match (&self.0, &other.0) {
            (Stored::Small(a), Stored::Small(b)) => a.cmp(b),
            (Stored::Big(a), Stored::Big(b)) => a.cmp(b),
            _ => self.to_ratio().cmp(&other.to_ratio()),
        }
    }
}

impl PartialOrd for Number {
    #[inline]
    fn partial_cmp(&self, other: &Number) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Exact for integers and short decimals, and to the precision of a double otherwise.
impl fmt::Display for Number {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Stored::Small(small) => small.fmt(out),
            Stored::Big(big) if big.is_int() => big.numerator().fmt(out),
            Stored::Big(_) if self.is_short_decimal() => {
                let digits = format!(
                    "{:0>1$}",
                    (&self.abs() * &Number::from(10).pow(DECIMALS)).to_string(),
                    DECIMALS + 1
                );
                let (whole, decimals) = digits.split_at(digits.len() - DECIMALS);
                let sign = if self.is_negative() { "-" } else { "" };
                write!(out, "{sign}{whole}.{}", decimals.trim_end_matches('0'))
            }
            Stored::Big(_) => self.to_f64().fmt(out),
        }
    }
}
