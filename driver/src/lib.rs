//! A campaign: every scenario, variation and property of some files, into one report.
//!
//! The command line and the editor both work through this crate, and only render what it gives.

mod campaign;
pub mod cases;
mod cells;
mod contest;
mod courses;
pub mod coverage;
mod deciding;
mod exchange;
mod explored;
mod inspect;
mod load;
mod modules;
mod narrate;
mod parts;
pub mod properties;
mod races;
mod ranges;
mod refines;
pub mod report;
mod resample;
mod rust_cases;
mod samplings;
pub mod sheet;
mod solve;
mod story;
mod strategy;
mod tell;
mod unused;
mod vacuity;

pub use campaign::{Campaign, Job};
pub use cells::qualified;
pub use contest::{Examination, examine};
pub use courses::courses;
pub use exchange::{Selection, build, import, only_subject};
pub use load::{Loaded, Purpose, Request, Subject, Test, load, usage_error};
pub use parts::{Engines, Part, Parts};
pub use pnc_analysis::{Database, Db, File, Settings};
pub use pnc_chance::Course;
pub use pnc_core::{
    Control, Limits, Overflow, Resources, Stop, address_limit, stack_bytes, wait_for_the_end,
};
pub use pnc_export::{File as Written, Format as Target};
pub use pnc_portfolio::{Engine, Options};
pub use refines::Comparison;
pub use resample::GRID_STEP;
pub use rust_cases::as_rust;
pub use strategy::{imposed, strategy};
pub use tell::Teller;
