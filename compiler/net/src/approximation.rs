//! What a net with `cells` keeps of the continuous law that it stands for, so that each verdict can be
//! told for what it is worth.
//!
//! Every run of the law is a run of the net, but the net may have more.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};

use crate::{Expr, Fault, Fold, Function, Measure, Op, Origin, Temporal, TransitionId, Type, Value, deep};

/// A function of values that is worked out elsewhere. It equals only itself.
pub struct Computation(pub Box<Compute>);

type Compute = dyn Fn(&[Value]) -> Result<Value, Fault> + Send + Sync;

impl PartialEq for Computation {
    fn eq(&self, other: &Computation) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Computation {}

impl Hash for Computation {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl fmt::Debug for Computation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Computation")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Approximation {
    /// The transitions that compute with cells.
    pub transitions: BTreeMap<TransitionId, Leeway>,
    /// True of a state in which something is enabled, but perhaps not at every point of its cells.
    pub may_be_stuck: Expr,
    /// For a property that looks into cells, true of a state whose cells do not settle it.
    pub doubts: Vec<(Origin, Expr)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leeway {
    /// Of a binding: every point of its cells has this firing.
    pub is_certain: Expr,
    /// Of a state: some binding is enabled for a part of its cells only.
    pub is_unsettled: Expr,
}

impl Function {
    /// Whether it takes or gives cells.
    pub fn is_over_cells(&self) -> bool {
        let mut types = self.parameters.iter().map(|(_, ty)| ty).chain([&self.result]);
        types.any(Type::has_cells) || matches!(self.body.op(), Op::Computed(_))
    }
}

impl Expr {
    /// Whether a check that has this verdict still has it when some runs are taken away.
    pub fn verdict_survives(&self, verdict: bool) -> bool {
        self.survives(verdict) && (verdict || !self.speaks_of_this_run())
    }

    fn speaks_of_this_run(&self) -> bool {
        match self.op() {
            Op::Temporal(Temporal::Some | Temporal::Every, _) | Op::Measure(_) => false,
            Op::Temporal(..) | Op::Fires(_) => true,
            _ => self.reads_runs() && self.args().iter().any(|arg| deep(|| arg.speaks_of_this_run())),
        }
    }

    fn survives(&self, truth: bool) -> bool {
        let all = |parts: &[Expr], truth| parts.iter().all(|part| deep(|| part.survives(truth)));
        match (self.op(), self.args()) {
            _ if !self.reads_runs() => true,
            (Op::Temporal(Temporal::Every, _), parts) => truth && all(parts, truth),
            (Op::Temporal(Temporal::Some, _), parts) => !truth && all(parts, truth),
            (Op::Not, parts) => all(parts, !truth),
            (Op::And | Op::Or | Op::Temporal(..), parts) => all(parts, truth),
            (Op::If, [premise, then, otherwise]) if otherwise.is_true() => {
                premise.survives(!truth) && then.survives(truth)
            }
            (Op::If, [condition, branches @ ..]) if !condition.reads_runs() => all(branches, truth),
            (Op::Fold(Fold::All | Fold::Any, _), [loops @ .., body])
                if !loops.iter().any(Expr::reads_runs) =>
            {
                body.survives(truth)
            }
            (Op::Lt | Op::Le, [low, high]) | (Op::Gt | Op::Ge, [high, low]) => {
                low.is_bound(truth) && high.is_bound(!truth)
            }
            (Op::Measure(_), _) => false,
            (_, parts) => all(parts, true) && all(parts, false),
        }
    }

    /// Whether a number can only fall, or else only rise, when some runs are taken away.
    pub fn is_bound(&self, from_above: bool) -> bool {
        match self.op() {
            Op::Measure(Measure::Highest | Measure::Latest) => from_above,
            Op::Measure(Measure::Lowest | Measure::Earliest) => !from_above,
            _ => !self.reads_runs(),
        }
    }
}
