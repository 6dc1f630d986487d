//! A number that is known exactly, or to lie between two doubles.

use std::cmp::Ordering;

use pnc_net::Number;

#[derive(Clone, Debug, PartialEq)]
pub enum Figure {
    Exact(Number),
    /// Both ends are included. They are equal for an infinite value.
    Between(f64, f64),
}

impl Figure {
    pub const ZERO: Figure = Figure::Exact(Number::ZERO);
    pub const ONE: Figure = Figure::Exact(Number::ONE);
    pub const INFINITE: Figure = Figure::Between(f64::INFINITY, f64::INFINITY);
    const ANYTHING: Figure = Figure::Between(f64::NEG_INFINITY, f64::INFINITY);

    /// Around a value that is not negative. `drift` is the sum of the relative errors that went into it.
    pub(crate) fn around(value: f64, drift: f64, absolute: f64) -> Figure {
        let factor = (drift * 1.01).exp() * (1.0 + 4.0 * f64::EPSILON);
        let (low, high) = ((value - absolute) / factor, (value + absolute) * factor);
        Figure::Between(low.next_down().max(0.0), high.next_up())
    }

    pub fn ends(&self) -> (f64, f64) {
        match self {
            Figure::Between(low, high) => (*low, *high),
            Figure::Exact(number) => match number.to_f64() {
                float if number.is_integer() && float.abs() < 1e15 => (float, float),
                float if Number::from_f64(float).as_ref() == Some(number) => (float, float),
                float => (float.next_down(), float.next_up()),
            },
        }
    }

    /// Its ends as decimals, which are no closer to it than the doubles.
    pub fn decimal_ends(&self) -> [String; 2] {
        match (self, self.ends()) {
            (Figure::Exact(number), _) if number.is_short_decimal() => [number.as_real(), number.as_real()],
            (_, (low, high)) => [(low, low.next_down()), (high, high.next_up())].map(|(end, beyond)| {
                format!(
                    "{:?}",
                    if end.is_infinite() || end.fract() == 0.0 && end.abs() < 1e15 {
                        end + 0.0
                    } else {
                        beyond
                    }
                )
            }),
        }
    }

    fn is_infinite(&self) -> bool {
        matches!(self, Figure::Between(low, high) if low == high && low.is_infinite())
    }

    /// Whether any number between its ends has at most this relative error.
    pub fn is_within(&self, error: f64) -> bool {
        match *self {
            Figure::Exact(_) => true,
            Figure::Between(low, high) => {
                low == high || (high - low).is_finite() && high - low <= error * low.abs().min(high.abs())
            }
        }
    }

    pub(crate) fn at_most(self, ceiling: f64) -> Figure {
        match self {
            Figure::Between(low, high) => Figure::Between(low.min(ceiling), high.min(ceiling)),
            exact => exact,
        }
    }

    /// From the low end of one to the high end of another.
    pub fn up_to(&self, higher: &Figure) -> Figure {
        if self == higher { self.clone() } else { Figure::Between(self.ends().0, higher.ends().1) }
    }

    pub fn negated(&self) -> Figure {
        match self {
            Figure::Exact(number) => Figure::Exact(-number),
            Figure::Between(low, high) => Figure::Between(-high, -low),
        }
    }

    pub fn plus(&self, other: &Figure) -> Figure {
        match (self, other) {
            (Figure::Exact(a), Figure::Exact(b)) => Figure::Exact(a + b),
            (zero, other) | (other, zero) if *zero == Figure::ZERO => other.clone(),
            _ => self.combined(other, |a, b| a + b),
        }
    }

    pub fn times(&self, other: &Figure) -> Figure {
        match (self, other) {
            (Figure::Exact(a), Figure::Exact(b)) => Figure::Exact(a * b),
            _ => self.combined(other, |a, b| a * b),
        }
    }

    pub fn over(&self, divisor: &Figure) -> Figure {
        match (self, divisor, divisor.ends()) {
            (Figure::Exact(a), Figure::Exact(b), _) => a.divide(b).map_or(Figure::ANYTHING, Figure::Exact),
            (.., (low, high)) if low <= 0.0 && high >= 0.0 => Figure::ANYTHING,
            _ => self.combined(divisor, |a, b| a / b),
        }
    }

    pub fn max(&self, other: &Figure) -> Figure {
        match (self.is_at_most(other), other.is_at_most(self)) {
            (Some(true), _) => other.clone(),
            (_, Some(true)) => self.clone(),
            _ => Figure::Between(self.ends().0.max(other.ends().0), self.ends().1.max(other.ends().1)),
        }
    }

    /// For an operation that takes its extremes at the corners.
    fn combined(&self, other: &Figure, operation: fn(f64, f64) -> f64) -> Figure {
        let ((a, b), (c, d)) = (self.ends(), other.ends());
        let corners = [(a, c), (a, d), (b, c), (b, d)].map(|(left, right)| operation(left, right));
        let (low, high) =
            (corners.into_iter().fold(corners[0], f64::min), corners.into_iter().fold(corners[0], f64::max));
        let is_absorbed = [self, other].into_iter().any(|it| it.is_infinite() || *it == Figure::ZERO);
        match () {
            _ if corners.iter().any(|corner| corner.is_nan()) => Figure::ANYTHING,
            _ if is_absorbed && low == high => Figure::Between(low, high),
            _ => Figure::Between(low.next_down(), high.next_up()),
        }
    }

    /// None if it is too close to call.
    pub fn is_at_most(&self, other: &Figure) -> Option<bool> {
        if let (Figure::Exact(a), Figure::Exact(b)) = (self, other) {
            return Some(a.cmp(b) != Ordering::Greater);
        }
        let ((low, high), (other_low, other_high)) = (self.ends(), other.ends());
        (high <= other_low || low > other_high).then_some(high <= other_low)
    }
}

/// The shortest decimal between its ends, of at most nine digits.
impl std::fmt::Display for Figure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (low, high) = self.ends();
        if low.midpoint(high).is_nan() {
            return out.write_str("not bounded");
        }
        let rounded = |decimals: usize| format!("{:.decimals$e}", low.midpoint(high)).parse().unwrap_or(low);
        let short: f64 = (0..8).map(rounded).find(|short| (low..=high).contains(short)).unwrap_or(rounded(8));
        write!(out, "{:?}", short + 0.0)
    }
}
