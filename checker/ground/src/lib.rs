//! The unfolded net: a counter for each colour of each place, and an action for each binding.
//!
//! The structural methods, the walks and the decision diagrams all work on this form. A net whose
//! firings take or put a number of tokens that depends on the marking has none.

mod circuit;
mod ground;
mod grounder;
mod guards;
mod lasting;
mod possible;
mod problem;
mod record;
mod skeleton;
mod unfold;

pub use circuit::{Circuit, Linear, Lit, Node, NodeId, gcd, value_of};
pub use ground::{Action, ActionId, CellId, Draft, Ground, Weight, combine};
pub use grounder::{Grounder, Objective};
pub use lasting::Lasting;
pub use problem::{Aim, AimId, Problem, Referee, Way};
pub use skeleton::skeleton;
pub use unfold::{Unfolding, unfold};
