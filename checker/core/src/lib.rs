//! What all engines share: the questions, the limits, the next-state interface and the state store.

mod board;
mod control;
mod jagged;
mod memory;
mod model;
mod region;
mod space;
mod store;
mod turns;

pub use board::{Answer, Board, Finding, GoalId, Need, Question, Task};
pub use control::{Control, Limits, Overflow, Resources, Stop};
pub use jagged::Jagged;
pub use memory::{address_limit, spawn_deep, stack_bytes, wait_for_the_end};
pub use model::{Expander, Expansion, Halt, Model, Reading, Recoder, StepId, Steps, StoredStates};
pub use region::Region;
pub use space::{Numbered, Space};
pub use store::{Inserted, StateId, StateStore};
