//! The three kinds of numbers that are computed with. None is ever negative.

use pnc_core::Stop;
use pnc_net::Number;

use crate::system::System;
use crate::{Figure, Job};

/// The relative error of one operation on doubles, and a little more.
pub(crate) const ROUNDING: f64 = 1.12e-16;
/// What underflows in one choice is less than one rounding of this.
pub(crate) const FLOOR: f64 = 1e-250;

pub(crate) trait Scalar: Clone {
    fn zero() -> Self;
    fn is_zero(&self) -> bool;
    fn plus(&self, other: &Self) -> Self;
    fn times(&self, other: &Self) -> Self;
    fn over(&self, divisor: &Self) -> Self;

    /// About how much work an operation on it is.
    fn cost(&self) -> u64 {
        1
    }
}

/// Doubles or exact rationals, each with its own methods for the two systems that all else comes down to.
pub(crate) trait Arithmetic: Scalar + PartialOrd {
    fn of(number: &Number) -> Self;

    fn float(&self) -> f64;

    /// A value that is no higher than the figure, and one that is no lower.
    fn ends(figure: &Figure) -> [Self; 2];

    /// With the errors that it has if it was rounded.
    fn figure(self, drift: f64, absolute: f64) -> Figure;

    /// The least solution, and a row for each unknown that attains it.
    fn least(system: &System<Self>, job: &Job) -> Result<(Vec<Figure>, Vec<usize>), Stop>;

    /// The gain for each unit of time in the long run, and a row for each unknown that attains it.
    fn average(system: &System<Self>, times: &[Self], job: &Job) -> Result<(Figure, Vec<usize>), Stop>;
}

impl Scalar for f64 {
    fn zero() -> f64 {
        0.0
    }

    fn is_zero(&self) -> bool {
        *self == 0.0
    }

    fn plus(&self, other: &f64) -> f64 {
        self + other
    }

    fn times(&self, other: &f64) -> f64 {
        self * other
    }

    /// What is positive stays so, at an absolute error of `FLOOR`.
    fn over(&self, divisor: &f64) -> f64 {
        if *self == 0.0 { 0.0 } else { (self / divisor).max(FLOOR) }
    }
}

impl Arithmetic for f64 {
    fn of(number: &Number) -> f64 {
        number.to_f64()
    }

    fn float(&self) -> f64 {
        *self
    }

    fn ends(figure: &Figure) -> [f64; 2] {
        const TINY: f64 = 1e-150;
        let (low, high) = figure.ends();
        [if low < TINY { 0.0 } else { low }, if high > 0.0 { high.max(TINY) } else { 0.0 }]
    }

    fn figure(self, drift: f64, absolute: f64) -> Figure {
        if self == 0.0 { Figure::ZERO } else { Figure::around(self, drift, absolute) }
    }

    fn least(system: &System<f64>, job: &Job) -> Result<(Vec<Figure>, Vec<usize>), Stop> {
        crate::least::bounded(system, job)
    }

    fn average(system: &System<f64>, times: &[f64], job: &Job) -> Result<(Figure, Vec<usize>), Stop> {
        crate::average::bounded(system, times, job)
    }
}

impl Scalar for Number {
    fn zero() -> Number {
        Number::ZERO
    }

    fn is_zero(&self) -> bool {
        Number::is_zero(self)
    }

    fn plus(&self, other: &Number) -> Number {
        self + other
    }

    fn times(&self, other: &Number) -> Number {
        self * other
    }

    fn over(&self, divisor: &Number) -> Number {
        self.divide(divisor).expect("the graph has shown that there is a way out")
    }

    fn cost(&self) -> u64 {
        let words = self.bits() as u64 / 64;
        64 + 16 * words + words * words
    }
}

impl Arithmetic for Number {
    fn of(number: &Number) -> Number {
        number.clone()
    }

    fn float(&self) -> f64 {
        self.to_f64()
    }

    fn ends(figure: &Figure) -> [Number; 2] {
        let Figure::Exact(number) = figure else { panic!("exact arithmetic gives exact figures") };
        [number.clone(), number.clone()]
    }

    fn figure(self, _: f64, _: f64) -> Figure {
        Figure::Exact(self)
    }

    fn least(system: &System<Number>, job: &Job) -> Result<(Vec<Figure>, Vec<usize>), Stop> {
        crate::least::exact(system, job)
    }

    fn average(system: &System<Number>, times: &[Number], job: &Job) -> Result<(Figure, Vec<usize>), Stop> {
        crate::average::exact(system, times, job)
    }
}

/// A double that neither overflows nor underflows: a mantissa within `2^±256`, times `2^(512 scale)`.
#[derive(Clone, Copy)]
pub(crate) struct Wide {
    mantissa: f64,
    scale: i64,
}

const HALF_SCALE: f64 = f64::from_bits((1023 + 256) << 52);
const SCALE: f64 = HALF_SCALE * HALF_SCALE;

impl Wide {
    fn new(mut mantissa: f64, mut scale: i64) -> Wide {
        while mantissa >= HALF_SCALE {
            (mantissa, scale) = (mantissa / SCALE, scale + 1);
        }
        while mantissa < 1.0 / HALF_SCALE && mantissa > 0.0 {
            (mantissa, scale) = (mantissa * SCALE, scale - 1);
        }
        Wide { mantissa, scale }
    }

    pub fn of(float: &f64) -> Wide {
        Wide::new(*float, 0)
    }

    pub fn figure(self, drift: f64) -> Figure {
        let float = (0..self.scale.abs().min(4))
            .fold(self.mantissa, |float, _| if self.scale > 0 { float * SCALE } else { float / SCALE });
        match float {
            _ if self.is_zero() => Figure::ZERO,
            ..1e-300 => Figure::around(0.0, drift, 1e-300),
            1e300.. => Figure::around(1e300, drift, 0.0).up_to(&Figure::INFINITE),
            _ => Figure::around(float, drift, 0.0),
        }
    }
}

impl Scalar for Wide {
    fn zero() -> Wide {
        Wide { mantissa: 0.0, scale: 0 }
    }

    fn is_zero(&self) -> bool {
        self.mantissa == 0.0
    }

    fn plus(&self, other: &Wide) -> Wide {
        let is_larger = other.is_zero() || !self.is_zero() && self.scale >= other.scale;
        let (large, small) = if is_larger { (self, other) } else { (other, self) };
        match large.scale - small.scale {
            0 => Wide::new(large.mantissa + small.mantissa, large.scale),
            1 => Wide::new(large.mantissa + small.mantissa / SCALE, large.scale),
            _ => *large,
        }
    }

    fn times(&self, other: &Wide) -> Wide {
        Wide::new(self.mantissa * other.mantissa, self.scale + other.scale)
    }

    fn over(&self, divisor: &Wide) -> Wide {
        assert!(!divisor.is_zero(), "the graph has shown that there is a way out");
        Wide::new(self.mantissa / divisor.mantissa, self.scale - divisor.scale)
    }
}
