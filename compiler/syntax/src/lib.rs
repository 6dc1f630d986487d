//! The syntax of PNS.
//!
//! A file is first cut into top-level items, and each item is parsed on its own. So a mistake in one
//! item never spoils another, and an edit parses only the item that it touches.

pub mod ast;
mod items;
mod messages;
mod parse;
mod summary;
mod token;

pub use items::{Item, Outline, split_items};
pub use parse::{Parsed, parse_expression, parse_item};
pub use summary::{documentation, file_documentation, heading};
pub use token::{Token, as_name, lex};

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, reason = "generated code")]
    grammar
);
