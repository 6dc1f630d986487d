//! Nets and formulas in the formats of other tools. `docs/formats.md` says what is read, and how.

mod budget;
mod contest;
mod encoding;
mod escape;
mod pnml;
mod xml;

pub use contest::read_contest_formulas;
pub use encoding::decode_xml;
pub use escape::escaped;
pub use pnml::{Imported, Node, read_pnml};

type Result<T> = std::result::Result<T, pnc_source::Diagnostic>;
