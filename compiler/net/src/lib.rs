//! The flat coloured net, its expressions, and the plain interpreter that defines firing.
//!
//! Everything here is written to be read, not to be fast. The engines are tested against it, and
//! every trace is replayed on it before it is shown.

mod approximation;
mod chance;
mod clocks;
mod evaluate;
mod explain;
mod expr;
mod fault;
mod fire;
mod marking;
mod narration;
mod net;
mod number;
mod op;
mod operate;
mod participant;
mod print;
mod rule;
mod timing;
mod trace;
mod types;
mod value;

pub use approximation::{Approximation, Computation, Leeway};
pub use chance::{Chance, Distribution};
pub use clocks::{Clock, Moment, Timeline};
pub use evaluate::{Evaluator, Frame, matches_pattern};
pub use explain::{Explanation, Settled, explain, settling};
pub use expr::{Expr, Function, Loop};
pub use fault::{Fault, FaultKind, Limit};
pub use fire::{Binding, Firing, Outcome, State};
pub use marking::{Bag, Change, MAX_TOKENS, Marking};
pub use narration::{Breach, Event, EventKind, Narration, Stop, Thread};
pub use net::{
    Fairness, Instance, InstanceId, Label, LabelId, Net, Origin, Place, PlaceId, Property, PropertyKind,
    Role, Transition, TransitionId,
};
pub use number::Number;
pub use op::{Fold, Math, Measure, Op, Rounding, Temporal, VarId, Window};
pub use participant::{Actor, Duty, Participant, Sender};
pub use print::Printer;
pub use rule::{ArcKind, Definition, ForEach, NetArc, Rule, Variable};
pub use smallvec::SmallVec;
pub use timing::{MAX_DELAY, Reading, Timing};
pub use trace::{Move, Remark, Step, Trace, Unplayable, Witness};
pub use types::{Class, ClassKind, Grid, MAX_VALUES, Product, Type};
pub use value::Value;

pub type Name = smol_str::SmolStr;

/// Runs one level of a recursion whose depth the user decides, on the heap if the stack is low.
pub fn deep<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 4 << 20, level)
}
