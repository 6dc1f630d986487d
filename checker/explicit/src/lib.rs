//! The explicit engine: states packed to the bits that they need, and a search over them on all cores.
//!
//! It is sound for every net. What the planner cannot turn into a routine runs on the interpreter.

mod compiled;
mod expander;
mod frontier;
mod layout;
mod packed;
mod packing;
mod pumping;
mod recent;
mod sampler;
mod search;
mod shelf;
mod shelf_code;
mod storage;
mod usage;
mod worker;

pub use compiled::PackedOptions;
pub use packed::Packed;
pub use packing::{Bits, Packing};
pub use pnc_machine::Tiering;
pub use recent::Recent;
pub use sampler::{Noise, Sampler};
pub use search::{Aim, PATIENCE, STATES_TO_SEE_GROWTH, Searched, explore, search, shows_growth};
pub use usage::colours;
