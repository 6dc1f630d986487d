//! When transitions fire, and what that makes of a net.

use crate::{Distribution, Expr, Measure, Net, Op};

/// The longest delay, and the latest end of a `within`, in a timed net. Sums of them fit in 64 bits.
pub const MAX_DELAY: i64 = 1_000_000_000_000;

/// When a transition fires, beyond its being enabled. The expressions are over its variables.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Timing {
    /// Whenever it likes.
    #[default]
    Free,
    /// So long after it became enabled. With no `most`, it may wait as long as it likes.
    Delay { least: Expr, most: Option<Expr> },
    /// After a delay that is drawn from a distribution with these parameters.
    Drawn(Distribution, Expr, Expr),
    /// After an exponential delay.
    Rate(Expr),
    /// At once, chosen in proportion to a weight. The two are equal unless it is an interval.
    Weight { least: Expr, most: Expr },
    /// At once, chosen by a controller.
    Decision,
}

/// What the runs of a net are. The compiler refuses a net that fits none of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    Untimed,
    /// Delays in whole units, and transitions that state nothing.
    Timed,
    /// Rates, weights, and delays that are fixed or drawn.
    Stochastic,
    /// Decisions and weights, which may be intervals.
    Decision,
}

impl Timing {
    /// It takes no time.
    pub fn at_once() -> Timing {
        Timing::Delay { least: Expr::integer(0), most: Some(Expr::integer(0)) }
    }

    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        let pair = match self {
            Timing::Free | Timing::Decision => [None, None],
            Timing::Delay { least, most } => [Some(least), most.as_ref()],
            Timing::Rate(rate) => [Some(rate), None],
            Timing::Weight { least, most } | Timing::Drawn(_, least, most) => [Some(least), Some(most)],
        };
        pair.into_iter().flatten()
    }

    pub fn map_exprs(&mut self, mut map: impl FnMut(&Expr) -> Expr) {
        let pair = match self {
            Timing::Free | Timing::Decision => [None, None],
            Timing::Delay { least, most } => [Some(least), most.as_mut()],
            Timing::Rate(rate) => [Some(rate), None],
            Timing::Weight { least, most } | Timing::Drawn(_, least, most) => [Some(least), Some(most)],
        };
        pair.into_iter().flatten().for_each(|expr| *expr = map(expr));
    }

    /// The least that it makes of a net.
    pub fn reading(&self) -> Reading {
        match self {
            Timing::Free => Reading::Untimed,
            Timing::Delay { .. } => Reading::Timed,
            Timing::Rate(_) | Timing::Drawn(..) => Reading::Stochastic,
            Timing::Weight { least, most } if least == most => Reading::Stochastic,
            Timing::Weight { .. } | Timing::Decision => Reading::Decision,
        }
    }
}

impl Reading {
    /// That of a net whose parts have these.
    pub fn of(parts: impl IntoIterator<Item = Reading>) -> Reading {
        parts.into_iter().max_by_key(|&part| part as u8).unwrap_or(Reading::Untimed)
    }

    /// As in "a timed net".
    pub fn name(self) -> &'static str {
        match self {
            Reading::Untimed => "untimed",
            Reading::Timed => "timed",
            Reading::Stochastic => "stochastic",
            Reading::Decision => "decision",
        }
    }
}

impl Net {
    pub fn reading(&self) -> Reading {
        Reading::of(self.transitions.iter().map(|transition| transition.timing.reading()))
    }
}

impl Op {
    /// Whether it means nothing in an untimed net.
    pub fn needs_timing(&self) -> bool {
        match self {
            Op::Temporal(_, window) => window.is_some(),
            Op::Measure(measure) => !matches!(measure, Measure::Highest | Measure::Lowest),
            _ => false,
        }
    }
}
