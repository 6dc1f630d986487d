//! What the arcs of an unfolded net tell without a search. All arithmetic is exact.

mod bracket;
mod ending;
mod equation;
mod flows;
mod sets;
mod simplex;
mod solver;
mod sparse;

pub use bracket::Bracket;
pub use ending::always_ends;
pub use equation::{Equation, Solution};
pub use flows::{Invariant, action_flows, bounds, invariants};
pub use sets::{Flavour, Sets};
