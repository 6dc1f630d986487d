//! Single runs of a net: played by hand, at random, from a saved trace, or along a recording.
//!
//! All of them go through one [`Game`], which fires on the interpreter and watches the checks.

mod chart;
mod clocks;
mod delays;
mod divergence;
mod follow;
mod game;
mod monitor;
mod names;
mod obligation;
mod page;
mod pattern;
mod play;
mod plots;
mod random;
mod records;
mod replay;
mod saved;
mod scheduler;
mod serve;
mod session;
mod states;
mod sumo;
mod words;

pub use follow::Lost;
pub use game::Game;
pub use monitor::Standing;
pub use pattern::Pattern;
pub use play::Play;
pub use plots::Plotting;
pub use random::{Runs, simulate};
pub use replay::{Breach, Ending, Reading, Replayed, replay};
pub use saved::{Expectation, SavedTrace, read_report};
pub use serve::Server;
pub use session::{Action, Session};
pub use states::state_graph;
pub use sumo::{SIGNATURE, sumo_files};
pub use words::{caption, split_list, steps_table};
