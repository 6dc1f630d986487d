//! One state space, shared out among the threads of one or many machines.
//!
//! Each thread keeps a shard: the states that it owns. All shards run the same program on a model of their
//! own, in rounds that timely dataflow carries, and whatever they decide rests on what all have been told.
//! The first shard leads: it alone settles questions and keeps the journal.

mod freight;
mod graph;
mod journal;
mod lasso;
mod layers;
mod mesh;
mod owner;
mod probes;
mod product;
mod search;

pub use journal::Journal;
pub use mesh::{Mesh, Shard, Stream, Tally, as_team};
pub use probes::decide_states;
pub use product::decide_runs;
pub use search::Packable;
