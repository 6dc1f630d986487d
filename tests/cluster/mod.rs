//! Partitioned searches, real workers on loopback, and checkpoints.

mod losses;
mod rig;
pub mod team;
mod workers;
