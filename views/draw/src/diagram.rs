//! A diagram before it is laid out.

use pnc_net::{PlaceId, TransitionId};
use pnc_source::Span;

#[derive(Clone, Debug, Default)]
pub struct Diagram {
    pub title: String,
    /// What the reader must know, such as what is left out.
    pub notes: Vec<String>,
    /// Each comes after the one that it lies in.
    pub groups: Vec<Group>,
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

/// An instance.
#[derive(Clone, Debug)]
pub struct Group {
    pub name: String,
    pub module: String,
    pub span: Span,
    pub parent: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Shape {
    #[default]
    Place,
    Transition,
    /// Or a `run` block.
    Service,
    /// A group that is folded.
    Instance,
    State,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub shape: Shape,
    pub name: String,
    pub details: Vec<String>,
    pub group: Option<usize>,
    pub span: Span,
    pub tokens: u128,
    /// A class of the style sheet: `good`, `bad` or `open`.
    pub mark: &'static str,
    /// What it stands for, in a diagram of a flat net.
    pub places: Vec<PlaceId>,
    pub transitions: Vec<TransitionId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Line {
    Flow,
    /// A flow each way.
    Exchange,
    Read,
    /// An expression looks at the place.
    Look,
    Absent,
    Reset,
    Fusion,
    Link,
    Reply,
    Signal,
}

#[derive(Clone, Debug)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub line: Line,
    pub label: Vec<String>,
}

impl Diagram {
    pub fn add(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    pub fn join(&mut self, from: usize, to: usize, line: Line, label: &str) {
        let label = Vec::from_iter((!label.is_empty()).then(|| label.into()));
        self.edges.push(Edge { from, to, line, label });
    }
}

impl Group {
    pub(crate) fn heading(&self) -> String {
        format!("{}: {}", self.name, self.module)
    }
}

impl Shape {
    pub(crate) fn word(self) -> &'static str {
        match self {
            Shape::Place => "place",
            Shape::Transition => "transition",
            Shape::Service => "service",
            Shape::Instance => "instance",
            Shape::State => "state",
        }
    }
}

impl Line {
    /// Its class in the style sheet, and what the key of a picture calls it.
    pub(crate) fn words(self) -> (&'static str, &'static str) {
        match self {
            Line::Flow => ("flow", ""),
            Line::Exchange => ("exchange", "taken and put"),
            Line::Read => ("read", "read"),
            Line::Look => ("look", "looked at"),
            Line::Absent => ("absent", "absent"),
            Line::Reset => ("reset", "reset"),
            Line::Fusion => ("fusion", "fused"),
            Line::Link => ("link", "calls"),
            Line::Reply => ("reply", "returns"),
            Line::Signal => ("signal", "signal"),
        }
    }
}
