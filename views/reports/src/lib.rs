//! A report for people who were not there, and for the programs of a build server.

mod baseline;
mod caveats;
mod html;
mod junit;
mod matrix;
mod naming;
mod sarif;

pub use baseline::{Change, changes, json, read_baseline, status_since};
pub use html::{html, overview};
pub use junit::junit;
pub use naming::{assignments, differing, not_begun, run_name, scenarios, title, variation, word};
pub use sarif::sarif;
