//! One question during a search: what has been seen of it, and where the relaxed net cannot answer it.

use pnc_core::{Finding, GoalId, Question};
use pnc_net::{Expr, Number, Op, Value};

use super::atlas::NodeId;
use super::relax::Relaxed;

/// What a state may really allow, as far as that can differ from the relaxed net.
#[derive(Clone, Copy, Default)]
pub(super) struct Doubts {
    pub of_asymmetric: bool,
    /// A stand-in may have kept a lower priority from firing.
    pub of_all: bool,
    pub of_deadlock: bool,
    pub of_faults: bool,
}

pub(super) struct Watch {
    pub goal: GoalId,
    pub probe: Expr,
    /// The nodes whose states must be asked one by one.
    pub doubtful: Vec<NodeId>,
    /// None for a condition.
    highest: Option<bool>,
    best: Option<Number>,
    has_faulted: bool,
    minds: Doubts,
}

impl Watch {
    pub fn new(relaxed: &Relaxed, goal: GoalId, question: &Question) -> Option<Watch> {
        let (probe, highest) = match question {
            Question::Reach(condition) => (relaxed.folded(condition)?, None),
            Question::Extreme { value, highest } => (relaxed.folded(value)?, Some(*highest)),
            _ => return None,
        };
        let roles = || relaxed.asymmetric.iter().flat_map(|it| &relaxed.real.transition(it.transition).roles);
        let minds = Doubts {
            of_asymmetric: probe.contains(|op| roles().any(|role| *op == Op::Enabled(role.label))),
            of_all: probe.contains(|op| matches!(op, Op::Enabled(_) | Op::Deadlock | Op::Faulty)),
            of_deadlock: probe.contains(|op| *op == Op::Deadlock),
            of_faults: probe.contains(|op| *op == Op::Faulty),
        };
        Some(Watch { goal, probe, doubtful: Vec::new(), highest, best: None, has_faulted: false, minds })
    }

    pub fn minds(&self, doubts: Doubts) -> bool {
        self.minds.of_asymmetric && doubts.of_asymmetric
            || self.minds.of_all && doubts.of_all
            || self.minds.of_deadlock && doubts.of_deadlock
            || self.minds.of_faults && doubts.of_faults
    }

    pub fn is_condition(&self) -> bool {
        self.highest.is_none()
    }

    /// Takes its value in a reachable state, or a fault, and says whether that state is the one sought.
    pub fn note(&mut self, reading: Result<Option<Value>, ()>) -> bool {
        match (reading, self.highest) {
            (Ok(Some(truth)), None) => return truth.is_true(),
            (Ok(Some(value)), Some(highest)) => {
                let seen = self.best.take().into_iter().chain([value.number().clone()]);
                self.best = if highest { seen.max() } else { seen.min() };
            }
            (Ok(None), _) => {}
            (Err(()), _) => self.has_faulted = true,
        }
        false
    }

    /// The answer once all states have been seen. A question that faults is left to the other engines.
    pub fn finding(&self) -> Option<Finding> {
        let finding =
            if self.is_condition() { Finding::Truth(false) } else { Finding::Value(self.best.clone()) };
        (!self.has_faulted).then_some(finding)
    }
}
