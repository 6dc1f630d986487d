//! What is found out about one query.

use std::time::Duration;

use pnc_chance::Figure;
use pnc_core::Stop;
use pnc_net::{Expr, Number, PlaceId, Trace};

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Truth(bool),
    /// None if no reachable state has a value.
    Value(Option<Number>),
    /// A figure of chance.
    Figure(Figure),
    Counts {
        states: Number,
        firings: Option<Number>,
    },
    /// The value or the count has no end, since these places grow without bound.
    Unbounded(Vec<PlaceId>),
    /// With the number of states that were visited, and the places that kept growing.
    Unknown {
        stop: Stop,
        states: u64,
        growing: Vec<PlaceId>,
    },
    /// Evaluating the property itself faults.
    Undefined,
    /// An engine's trace did not replay. That is a fault of `pnc`.
    Broken(String),
}

/// Why a verdict is what it is.
#[derive(Clone, Debug)]
pub struct Evidence {
    /// The part of the property that decides it.
    pub part: Expr,
    pub trace: Option<Trace>,
    /// The condition to look at in the trace's last state.
    pub condition: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Outcome {
    pub verdict: Verdict,
    pub engine: &'static str,
    pub time: Duration,
    pub evidence: Option<Evidence>,
    pub figures: Figures,
}

/// The figures of chance that a verdict rests on.
#[derive(Clone, Debug, Default)]
pub struct Figures {
    pub parts: Vec<(Expr, Figure)>,
    /// None if their bounds are proved.
    pub confidence: Option<f64>,
}
