//! Temporal formulas: LTL, CTL and CTL*, with weak and strong fairness.
//!
//! All are decided in one way. A formula about a run becomes an automaton, and the question is whether
//! some fair run from a state is accepted. A `some` or an `every` inside it is such a question about
//! the state at hand, asked when it is needed and remembered.

mod automaton;
mod connect;
mod cycles;
mod formula;
mod graph;
mod lasso;
mod narrow;
mod operators;
mod read;
mod search;
mod simplify;
mod tableau;

pub use automaton::{Automaton, Edge};
pub use connect::connected;
pub use formula::{Atom, AtomId, Formula, FormulaId, Formulas};
pub use graph::{DutyId, Graph, ModelGraph, NO_STEP, Successor};
pub use narrow::narrowed;
pub use read::is_about_a_run;
pub use search::Checker;
