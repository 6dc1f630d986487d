//! Intervals of reals with exact ends, each open or closed. A result holds all that its operands can give.

use std::f64::consts::{FRAC_PI_2, PI, TAU};
use std::fmt;

use pnc_net::{Math, Number, Rounding};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Point {
    Below,
    At(Number),
    Above,
}

/// An open end lies just beside its point, so ends compare as they should.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct End(Point, Side);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Side {
    Before,
    On,
    After,
}

/// Never empty.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Interval {
    low: End,
    high: End,
}

/// A point, and whether it is only approached.
type Extreme = (Point, bool);

impl Point {
    fn number(&self) -> Option<&Number> {
        if let Point::At(number) = self { Some(number) } else { None }
    }

    fn is_zero(&self) -> bool {
        self.number().is_some_and(Number::is_zero)
    }

    fn times(&self, other: &Point) -> Point {
        let zero = Point::At(Number::ZERO);
        match (self, other) {
            (Point::At(a), Point::At(b)) => Point::At(a * b),
            _ if self.is_zero() || other.is_zero() => zero,
            _ if (*self < zero) == (*other < zero) => Point::Above,
            _ => Point::Below,
        }
    }

    fn to_f64(&self) -> f64 {
        match self {
            Point::Below => f64::NEG_INFINITY,
            Point::At(number) => number.to_f64(),
            Point::Above => f64::INFINITY,
        }
    }

    fn from_f64(float: f64) -> Point {
        Number::from_f64(float).map_or(if float < 0.0 { Point::Below } else { Point::Above }, Point::At)
    }
}

impl Interval {
    pub const ALL: Interval =
        Interval { low: End(Point::Below, Side::After), high: End(Point::Above, Side::Before) };

    pub fn point(number: Number) -> Interval {
        let end = End(Point::At(number), Side::On);
        Interval { low: end.clone(), high: end }
    }

    /// From `low` up to, but not including, `high`.
    pub fn cell(low: Number, high: Number) -> Interval {
        Interval { low: End(Point::At(low), Side::On), high: End(Point::At(high), Side::Before) }
    }

    /// The numbers that are rounded to one point of a grid.
    pub fn rounded_to(point: &Number, step: &Number, rounding: Rounding) -> Interval {
        let half = step * &Number::fraction(1, 2);
        match rounding {
            Rounding::Down => Interval::cell(point.clone(), point + step),
            Rounding::Nearest => Interval::cell(point - &half, point + &half),
            Rounding::Up => Interval::cell(-point, step - point).negated(),
        }
    }

    /// The smallest that reaches all of these.
    fn spanning(extremes: impl IntoIterator<Item = Extreme> + Clone) -> Interval {
        let ends = |side: Side| {
            let end = move |(at, open): Extreme| {
                let side = if open || at.number().is_none() { side } else { Side::On };
                End(at, side)
            };
            extremes.clone().into_iter().map(end)
        };
        let (low, high) = ends(Side::After).min().zip(ends(Side::Before).max()).expect("there are extremes");
        // Ends that were worked out in doubles may be equal, or both infinite.
        if low <= high { Interval { low, high } } else { Interval::ALL }
    }

    fn extremes(&self) -> [Extreme; 2] {
        [&self.low, &self.high].map(|End(at, side)| (at.clone(), *side != Side::On))
    }

    /// The numbers at its ends, where it has them.
    pub fn ends(&self) -> [Option<&Number>; 2] {
        [self.low.0.number(), self.high.0.number()]
    }

    pub fn as_point(&self) -> Option<&Number> {
        self.low.0.number().filter(|_| self.low == self.high)
    }

    pub fn meet(&self, other: &Interval) -> Option<Interval> {
        let (low, high) = ((&self.low).max(&other.low), (&self.high).min(&other.high));
        (low <= high).then(|| Interval { low: low.clone(), high: high.clone() })
    }

    pub fn includes(&self, other: &Interval) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    /// The numbers that are less than one of its own, or at most one.
    pub fn below(&self, strictly: bool) -> Interval {
        let side = if strictly { Side::Before } else { self.high.1 };
        Interval { high: End(self.high.0.clone(), side), ..Interval::ALL }
    }

    pub fn above(&self, strictly: bool) -> Interval {
        self.negated().below(strictly).negated()
    }

    pub fn negated(&self) -> Interval {
        self.times(&Interval::point((-1).into()))
    }

    pub fn plus(&self, other: &Interval) -> Interval {
        let sum = |a: &End, b: &End| {
            let at = match (&a.0, &b.0) {
                (Point::At(a), Point::At(b)) => Point::At(a + b),
                (Point::At(_), infinite) | (infinite, _) => infinite.clone(),
            };
            End(at, if a.1 == Side::On { b.1 } else { a.1 })
        };
        Interval { low: sum(&self.low, &other.low), high: sum(&self.high, &other.high) }
    }

    pub fn times(&self, other: &Interval) -> Interval {
        let product = |(a, a_open): &Extreme, (b, b_open): &Extreme| {
            let is_zero = (a.is_zero() && !a_open) || (b.is_zero() && !b_open);
            (a.times(b), (*a_open || *b_open) && !is_zero)
        };
        let ([a, b], [c, d]) = (self.extremes(), other.extremes());
        Interval::spanning([product(&a, &c), product(&a, &d), product(&b, &c), product(&b, &d)])
    }

    pub fn has_zero(&self) -> bool {
        self.includes(&Interval::point(Number::ZERO))
    }

    pub fn positive_part(&self) -> Option<Interval> {
        self.meet(&Interval::point(Number::ZERO).above(true))
    }

    /// One for each side of zero that it lies on.
    pub fn reciprocals(&self) -> Vec<Interval> {
        let of_positive = |interval: &Interval| {
            let inverse = |(at, open): Extreme| match at.number() {
                Some(number) => (Number::ONE.divide(number).map_or(Point::Above, Point::At), open),
                None => (Point::At(Number::ZERO), open),
            };
            Some(Interval::spanning(interval.positive_part()?.extremes().map(inverse)))
        };
        of_positive(&self.negated()).map(|it| it.negated()).into_iter().chain(of_positive(self)).collect()
    }

    pub fn least(&self, other: &Interval) -> Interval {
        Interval { low: (&self.low).min(&other.low).clone(), high: (&self.high).min(&other.high).clone() }
    }

    pub fn greatest(&self, other: &Interval) -> Interval {
        self.negated().least(&other.negated()).negated()
    }

    pub fn abs(&self) -> Interval {
        let Interval { low, high } = self.greatest(&self.negated());
        Interval { low: low.max(End(Point::At(Number::ZERO), Side::On)), high }
    }

    pub fn power(&self, exponent: usize) -> Interval {
        let base = if exponent.is_multiple_of(2) { self.abs() } else { self.clone() };
        let raised =
            |(at, open): Extreme| (at.number().map(|it| Point::At(it.pow(exponent))).unwrap_or(at), open);
        if exponent == 0 {
            Interval::point(Number::ONE)
        } else {
            Interval::spanning(base.extremes().map(raised))
        }
    }

    /// The numbers for which a function has a value. The poles of `tan` are irrational.
    pub fn domain(function: Math) -> Interval {
        match function {
            Math::Sqrt | Math::Ln => Interval::point(Number::ZERO).above(function == Math::Ln),
            _ => Interval::ALL,
        }
    }

    /// It must lie in the function's domain.
    pub fn apply(&self, function: Math) -> Interval {
        let [from, to] = self.extremes().map(|(at, _)| at.to_f64());
        // Whether it may hold `first + n * period`, with room for the errors of doubles.
        let reaches = |first: f64, period: f64| {
            let slack = 1e-9 * (1.0 + from.abs() + to.abs());
            !slack.is_finite()
                || ((to + slack - first) / period).floor() >= ((from - slack - first) / period).ceil()
        };
        let unit = |sign: i64| (Point::At(sign.into()), false);
        let mut extremes = Vec::new();
        match function {
            Math::Tan if reaches(FRAC_PI_2, PI) => return Interval::ALL,
            Math::Sin | Math::Cos => {
                let peak = if function == Math::Sin { FRAC_PI_2 } else { 0.0 };
                extremes.extend(reaches(peak, TAU).then(|| unit(1)));
                extremes.extend(reaches(peak + PI, TAU).then(|| unit(-1)));
            }
            _ => {}
        }
        if extremes.len() < 2 {
            for (at, open) in self.extremes() {
                extremes.extend(enclosure(function, &at).into_iter().map(|it| (it, open)));
            }
        }
        let range = match function {
            Math::Sin | Math::Cos => Interval::spanning([unit(-1), unit(1)]),
            Math::Sqrt | Math::Exp => Interval::point(Number::ZERO).above(function == Math::Exp),
            _ => Interval::ALL,
        };
        Interval::spanning(extremes).meet(&range).unwrap_or(range)
    }
}

/// Points among which a function's value lies. `libm` is off by less than one unit in the last place.
fn enclosure(function: Math, at: &Point) -> Vec<Point> {
    let exact = at.number().and_then(|number| match function {
        Math::Sqrt => number.exact_root().map(Point::At),
        Math::Ln if number.is_zero() => Some(Point::Below),
        Math::Ln => (*number == Number::ONE).then_some(Point::At(Number::ZERO)),
        Math::Exp | Math::Cos => number.is_zero().then_some(Point::At(Number::ONE)),
        Math::Sin | Math::Tan | Math::Atan => number.is_zero().then_some(Point::At(Number::ZERO)),
    });
    exact.map(|exact| vec![exact]).unwrap_or_else(|| {
        let least = if matches!(function, Math::Sqrt | Math::Ln) { 0.0 } else { f64::NEG_INFINITY };
        let near = [at.to_f64().next_down().max(least), at.to_f64().next_up()].map(function.definition().1);
        near.iter()
            .flat_map(|it| [it.next_down().next_down(), it.next_up().next_up()])
            .map(Point::from_f64)
            .collect()
    })
}

impl fmt::Display for Interval {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [low, high] = self.ends().map(|end| end.map(Number::as_real).unwrap_or_default());
        write!(out, "{low}{}{high}", if self.high.1 == Side::On { "..=" } else { ".." })
    }
}
