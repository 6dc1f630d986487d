//! Sparse Markov chains, also with fixed delays, and decision processes, solved with error bounds that hold.
//!
//! The graph alone settles which values are 0, 1 or infinite. What is left has no negative coefficient,
//! so that rounding errors are relative and can be counted. Every bound includes them.

mod average;
mod effort;
mod eliminate;
mod figure;
mod graph;
mod horizon;
mod intervals;
mod least;
mod long_run;
mod process;
mod scalar;
mod solve;
mod stages;
mod stopping;
mod stretches;
mod system;
mod uniformise;

pub use effort::no_convergence;
pub use figure::Figure;
pub use process::{Clock, Column, Process, Reward, vet};
pub use solve::{Aim, Job, Objective, Precision, Scope, Solution};
pub use stopping::fading;

/// Of states, or of choices.
pub type Set = fixedbitset::FixedBitSet;

/// The numbers below `size` that pass a test.
pub fn set_of(size: usize, mut test: impl FnMut(usize) -> bool) -> Set {
    let mut set = Set::with_capacity(size);
    set.extend((0..size).filter(|&item| test(item)));
    set
}

pub fn complement(set: &Set) -> Set {
    let mut rest = set.clone();
    rest.toggle_range(..);
    rest
}
