//! From source files to the graph of modules, as salsa queries that the command line and the editor share.
//!
//! Analysis never stops at the first error and never panics on broken text. One elaborator does two
//! jobs: it checks each item alone, with its arguments unknown, and it runs a scenario's script.

mod bundle;
mod check;
mod database;
mod elaborate;
mod findings;
mod foreign;
mod imports;
mod meanings;
mod probes;
mod project;
mod scenario;
mod units;

pub use bundle::Bundle;
pub use check::diagnostics;
pub use database::{Database, Db, File, MAX_FILE_BYTES, Unit};
pub use elaborate::Offer;
pub use findings::{Findings, agreed};
pub use foreign::{formulas_on, read_net};
pub use meanings::{CURSOR, Candidate, Index, Kind, Meaning, Mention, index, locate, reached, statement_at};
pub use scenario::{
    Assembly, Inputs, Scenario, Settings, Variation, assemble, cases, offered, scenarios, tests, variations,
};
