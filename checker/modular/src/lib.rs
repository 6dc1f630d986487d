//! Checks a scenario on its graph of modules, without flattening it.
//!
//! Both methods go from the inside out, and look at one module at a time with a stand-in for each of its
//! instances. [`Summaries`] make that stand-in the least automaton with the instance's behaviour. A
//! [`Hierarchy`] lets it offer each kind of step, and holds the instance's states in nested diagrams.

mod diagrams;
mod interface;
mod level;
mod scope;
mod signs;
mod stand_in;
mod summaries;

pub use diagrams::{Answer, Hierarchy, Space, Story};
pub use summaries::{Summaries, is_kept};
