//! What a script leaves behind, a graph of modules, and the flat net derived from it.
//!
//! A module is stored once however many instances it has. Whatever a module does to the nodes of its
//! instances is stored with that module, so the shared ones never change.

mod body;
mod cells;
mod chance;
pub mod components;
mod design;
mod drafts;
mod enabling;
mod expand;
mod flatten;
mod joint;
mod places;
mod signals;
mod time;
mod tree;

pub use cells::results_over_cells;
pub use design::{
    Body, Child, ChildId, Design, Edit, Gaps, Harness, Init, Joint, Module, ModuleId, OwnPlace,
    OwnTransition, Part, Path, PlaceFusion, PlaceSlot, Reach, Signal, TransitionSlot,
};
pub use flatten::{MAX_NODES, flatten, paths};
pub use time::properties_without_timing;
