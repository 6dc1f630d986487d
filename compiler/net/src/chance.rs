//! The figures of chance, and the distributions of delays.

use crate::{Definition, Expr, Net, Number, Timing, Transition};

/// The first operand is a formula about a run, or a reward: what a state earns in a unit of time, where
/// what a `fires` adds is earned by that firing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Chance {
    Probability,
    Steady,
    /// The reward of the state at the time that is the second operand.
    Expected,
    /// What a whole run earns. The others have a second operand: a goal, a time, or a factor.
    Total,
    Before,
    Within,
    Discounted,
}

impl Chance {
    /// Its function, and the name of the second argument.
    pub fn spelling(self) -> (&'static str, &'static str) {
        match self {
            Chance::Probability => ("probability", ""),
            Chance::Steady => ("steady", ""),
            Chance::Expected => ("expected", "time"),
            Chance::Total => ("accumulated", ""),
            Chance::Before => ("accumulated", "before"),
            Chance::Within => ("accumulated", "time"),
            Chance::Discounted => ("accumulated", "discount"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    Uniform,
    /// Without what is below 0.
    Normal,
    Erlang,
    Weibull,
}

impl Distribution {
    pub const ALL: [Distribution; 4] = [Self::Uniform, Self::Normal, Self::Erlang, Self::Weibull];

    /// Its name, and those of its parameters.
    pub fn spelling(self) -> (&'static str, [&'static str; 2]) {
        match self {
            Distribution::Uniform => ("uniform", ["least", "most"]),
            Distribution::Normal => ("normal", ["mean", "deviation"]),
            Distribution::Erlang => ("erlang", ["stages", "mean"]),
            Distribution::Weibull => ("weibull", ["shape", "scale"]),
        }
    }

    /// The rule that these parameters break, if any.
    pub fn flaw(self, first: &Number, second: &Number) -> Option<&'static str> {
        match self {
            _ if first.is_negative() || second.is_negative() => {
                Some("the parameters of a delay cannot be negative")
            }
            Distribution::Uniform if second < first => Some("`least` cannot be above `most`"),
            Distribution::Erlang if !matches!(first.to_i64(), Some(1..=1000)) => {
                Some("`stages` is a whole number from 1 to 1000")
            }
            Distribution::Weibull if first.is_zero() => Some("`shape` cannot be 0"),
            _ => None,
        }
    }
}

impl Net {
    /// For a net with chance: whether each firing takes one unit of time, since nothing else does.
    pub fn counts_steps(&self) -> bool {
        self.transitions.iter().all(|transition| transition.timing.is_instant())
    }

    /// Whether what happens next depends on more than the marking.
    pub fn has_delays(&self) -> bool {
        self.transitions.iter().any(|it| matches!(it.timing, Timing::Delay { .. } | Timing::Drawn(..)))
    }
}

impl Timing {
    pub fn is_instant(&self) -> bool {
        matches!(self, Timing::Weight { .. } | Timing::Decision)
    }
}

impl Transition {
    /// An expression with the definition of each `let` in the place of its variable.
    pub fn without_definitions(&self, expr: &Expr) -> Expr {
        expr.substitute(&|id| match &self.rule.variable(id)?.definition {
            Definition::Let(value) => Some(crate::deep(|| self.without_definitions(value))),
            _ => None,
        })
    }
}
