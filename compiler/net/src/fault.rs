//! What can go wrong in an evaluation.

use std::fmt;
use std::sync::Arc;

use pnc_source::Span;

use crate::{Type, Value};

/// An evaluation that has no result, and where.
#[derive(Clone, Debug, PartialEq)]
pub struct Fault(Arc<(FaultKind, Span)>);

#[derive(Clone, Debug, PartialEq)]
pub enum FaultKind {
    OutOfRange {
        value: Value,
        ty: Type,
    },
    DivisionByZero,
    /// An operation outside its domain, in words.
    Undefined(String),
    /// Not the model's fault: the answer is unknown.
    Limit(Limit),
}

/// A bound of the interpreter itself. It never decides a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Steps,
    Depth,
    NumberSize,
    Tokens,
    Cases,
}

impl Fault {
    pub fn new(kind: FaultKind, span: Span) -> Fault {
        Fault(Arc::new((kind, span)))
    }

    pub fn out_of_range(value: Value, ty: &Type, span: Span) -> Fault {
        Fault::new(FaultKind::OutOfRange { value, ty: ty.clone() }, span)
    }

    pub fn undefined(what: impl Into<String>, span: Span) -> Fault {
        Fault::new(FaultKind::Undefined(what.into()), span)
    }

    pub fn limit(limit: Limit, span: Span) -> Fault {
        Fault::new(FaultKind::Limit(limit), span)
    }

    pub fn kind(&self) -> &FaultKind {
        &self.0.0
    }

    pub fn span(&self) -> Span {
        self.0.1
    }

    pub fn as_limit(&self) -> Option<Limit> {
        match self.kind() {
            FaultKind::Limit(limit) => Some(*limit),
            _ => None,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            FaultKind::OutOfRange { value, ty } => write!(out, "{} is not a value of `{ty}`", ty.show(value)),
            FaultKind::DivisionByZero => write!(out, "division by zero"),
            FaultKind::Undefined(what) => write!(out, "{what}"),
            FaultKind::Limit(limit) => write!(out, "{limit}"),
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Limit::Steps => "an evaluation passed the limit of 100 million steps",
            Limit::Depth => "function calls passed the limit of 200,000 levels",
            Limit::NumberSize => "a number passed the limit of 100,000 bits",
            Limit::Tokens => "a place passed the limit of 2^52 equal tokens",
            Limit::Cases => "a computation over cells passed the limit of 4,096 cases",
        })
    }
}
