//! Questions about a model as a whole: how true its tables are, and where its verdicts change.

mod continuous;
mod map;
mod range;
mod search;
mod table;
mod table_plot;

pub use range::Range;
pub use search::{Cell, Findings, Search};
pub use table::{Deviation, Table, functions};
pub use table_plot::tables_page;
