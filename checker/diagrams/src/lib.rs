//! Sets of markings as multi-valued decision diagrams, for nets with far too many states to visit.

mod arrangements;
mod cache;
mod count;
mod forest;
mod garbage;
mod image;
mod lasso;
mod levels;
mod order;
mod race;
mod reached;
mod rehearsal;
mod relation;
mod runs;
mod select;
mod sifting;

pub use lasso::Run;
pub use race::Race;
pub use reached::Reached;
pub use runs::{Fair, Meaning};
