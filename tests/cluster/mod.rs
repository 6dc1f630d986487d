//! Partitioned searches, real workers on loopback, and checkpoints.

mod losses;
mod rig;
mod team;
mod workers;
