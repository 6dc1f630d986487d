//! What a net keeps of the components that it was made from, so that results come back as statements,
//! calls and variables. No engine looks at it.

use std::collections::BTreeMap;

use pnc_source::Span;

use crate::{Expr, LabelId, Name, PlaceId, Property, TransitionId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Narration {
    /// The places that hold the value of a variable, in order.
    pub variables: Vec<PlaceId>,
    /// The places and labels from these on have no name in the source.
    pub first_generated_place: PlaceId,
    pub first_generated_label: LabelId,
    /// It gets a token when a contract is broken.
    pub broken: PlaceId,
    pub threads: Vec<Thread>,
    /// What each generated transition does, in order.
    pub events: BTreeMap<TransitionId, Vec<Event>>,
    pub invariants: Vec<Property>,
    /// `contracts` and `returns`, where there is something to check.
    pub checks: Vec<Property>,
    /// True of a deadlock, but not once every run has ended.
    pub deadlock: Expr,
}

/// A `run` block with all that it calls, or a caller that stands for the environment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thread {
    pub name: String,
    /// Its token is a position in `stops`. It is empty once the thread has ended.
    pub counter: PlaceId,
    pub stops: Vec<Stop>,
}

/// Where a thread can stand between two steps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stop {
    /// The statement that comes next.
    pub span: Span,
    /// The services that it is in, outermost first.
    pub calls: Vec<String>,
    /// The places of the locals that it still needs.
    pub locals: Vec<(Name, PlaceId)>,
}

/// A statement, or the part of one that a step runs. Its expressions are over the transition's variables.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// The `run` block or the service that it stands in.
    pub within: Name,
    pub span: Span,
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EventKind {
    Sets(Name, Expr),
    Tests(Expr),
    Calls(Name, Vec<(Name, Expr)>),
    /// A message is delivered, or a transition of a module fires.
    Meets(Vec<(Name, Expr)>),
    Receives(Vec<(Name, Expr)>),
    Returns(Option<Expr>),
    /// A delay is over.
    Waits,
    /// A clause is false. With the locals and variables in it.
    Breaks(Breach, Vec<(Name, Expr)>),
}

/// A clause that can be broken, and whose fault that is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Breach {
    /// As in "the precondition of `account.withdraw`".
    pub clause: String,
    pub blame: String,
}

impl Narration {
    pub const CONTRACTS: &str = "contracts";
    pub const RETURNS: &str = "returns";

    pub fn is_variable(&self, place: PlaceId) -> bool {
        self.variables.binary_search(&place).is_ok()
    }
}

impl EventKind {
    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            EventKind::Sets(_, value) | EventKind::Tests(value) => vec![value],
            EventKind::Calls(_, values)
            | EventKind::Meets(values)
            | EventKind::Receives(values)
            | EventKind::Breaks(_, values) => values.iter_mut().map(|(_, value)| value).collect(),
            EventKind::Returns(value) => value.iter_mut().collect(),
            EventKind::Waits => Vec::new(),
        }
    }
}
