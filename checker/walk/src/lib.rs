//! Looks for runs by playing them, on a token game that follows the conditions as it goes.

mod coloured;
mod game;
mod pump;
mod shorten;
mod stubborn;
mod tour;
mod visited;
mod walker;
mod wishes;

pub use coloured::{ColouredGame, ColouredRules, Enabling};
pub use pump::pumped;
pub use shorten::shortened;
pub use stubborn::Stubborn;
pub use tour::Tour;
pub use walker::Walker;
