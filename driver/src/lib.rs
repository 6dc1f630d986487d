//! A campaign: every scenario, variation and property of some files, into one report.
//!
//! The command line and the editor both work through this crate, and only render what it gives.

mod campaign;
mod contest;
mod exchange;
mod inspect;
mod load;
mod properties;
mod ranges;
pub mod report;
mod tell;
mod unused;
mod vacuity;

pub use pnc_analysis::Db;

pub use campaign::{Campaign, Job};
pub use contest::{Examination, examine};
pub use exchange::{Selection, build, import};
pub use load::{Loaded, Request, Subject, load};
pub use pnc_analysis::Database;
pub use pnc_core::{Limits, Resources, Stop};
pub use pnc_export::{File as Written, Format as Target};

pub use pnc_portfolio::{Engine, Options, STACK_BYTES};
