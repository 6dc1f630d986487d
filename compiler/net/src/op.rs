//! The operators of expressions.

use std::collections::BTreeMap;
use std::sync::Arc;

use pnc_source::{Span, index_type};
use smallvec::SmallVec;

use crate::{Computation, Function, LabelId, Number, PlaceId, Value};

index_type!(
    /// A variable of one transition, property or function.
    pub VarId
);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Const(Value),
    Var(VarId),
    /// Matches anything, in a pattern.
    Wildcard,
    /// Not known while a module is checked on its own, or in error. A finished net has none.
    Unknown,

    Not,
    /// Lazy, from left to right, with any number of operands.
    And,
    Or,
    /// Condition, then, else. `a implies b` is `if a { b } else { true }`.
    If,
    /// Value, body.
    Let(VarId),

    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    /// Any number of operands.
    Add,
    Sub,
    Mul,
    /// Exact division of reals.
    Div,
    /// Euclidean.
    Quotient,
    Remainder,
    Neg,
    Abs,
    Min,
    Max,
    Pow,
    /// From a real to an integer.
    Round(Rounding),
    Math(Math),
    /// The next value of a class; after the last comes the first.
    Succ,
    Pred,
    /// A value's number in its type.
    Ordinal,
    /// The operand as a value of this expression's type, rounded to its grid if it says so.
    Fit(Option<Rounding>),

    /// A tuple, record, list or array of the operands.
    Build,
    Field(usize),
    /// Whole, new part.
    WithField(usize),
    /// List or array, index.
    Index,
    /// List or array, index, new item.
    WithIndex,
    Len,
    /// Joins lists or strings.
    Concat,
    /// A list without its first items.
    Skip(usize),
    /// Count, item.
    Repeat,
    /// Item, list.
    Contains,
    /// Any value as a string.
    Show,

    Call(Arc<Function>),
    /// A call of the function declared at this span, from within that function.
    Recall(Span),
    /// The result that a table of measurements gives for the operands.
    Lookup(Arc<BTreeMap<Vec<Value>, Value>>),
    /// What interval arithmetic makes of operands that stand for whole cells.
    Computed(Arc<Computation>),

    /// The list of all values of the item type.
    Values,
    /// The integers from the first operand to the second.
    Range,
    /// The tokens that match a pattern, each as often as it is there.
    Tokens(PlaceId),
    /// A source and a filter for each variable, then the body.
    Fold(Fold, SmallVec<[VarId; 2]>),
    /// A least or greatest value, and what stands for it if there is none.
    Otherwise,

    /// The number of tokens that match a pattern.
    Count(PlaceId),
    /// With a pattern for each parameter, or with none.
    Enabled(LabelId),
    Deadlock,
    /// Some enabled firing faults.
    Faulty,
    Fires(LabelId),
    Temporal(Temporal, Option<Arc<Window>>),
    Measure(Measure),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    Up,
    Down,
    Nearest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Math {
    Sqrt,
    Exp,
    Ln,
    Sin,
    Cos,
    Tan,
    Atan,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fold {
    All,
    Any,
    Sum,
    Min,
    Max,
    /// A list or an array of the bodies.
    Collect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Temporal {
    Always,
    Eventually,
    Next,
    Until,
    Some,
    Every,
}

/// The time bound of a temporal operator, both ends included.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub from: Number,
    pub to: Number,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Measure {
    Highest,
    Lowest,
    /// The least time until the first operand is true: from the start, or from the second operand.
    Earliest,
    Latest,
    Chance(crate::Chance),
}
