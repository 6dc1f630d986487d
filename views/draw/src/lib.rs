//! Pictures: diagrams of modules and nets, and plots. Each is SVG that needs no other file.
//!
//! A diagram is first a graph of nodes in groups. That is folded to a size that can be read, laid out,
//! and written as SVG or DOT.

mod arcs;
mod assembly;
mod declutter;
mod diagram;
mod dot;
mod flat;
mod fold;
mod layout;
mod lookup;
mod markup;
mod plot;
mod svg;
mod text;

pub use assembly::{Depth, of_module};
pub use diagram::{Diagram, Edge, Line, Node, Shape};
pub use flat::of_net;
pub use fold::READABLE_NODES;
pub use layout::STATE_LINES;
pub use lookup::Finder;
pub use markup::{Content, Markup, page};
pub use plot::{Axis, Plot, Series, Stroke};
pub use svg::{Drawing, arrow, picture, text_at};
pub use text::{LINE, shortened, width_of};
