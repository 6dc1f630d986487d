//! Turns transitions and conditions into routines for the register machine.
//!
//! Bindings are found by joins: each token that is scanned binds variables, and each test runs as soon
//! as its variables are there. Integers, and reals on a grid, are machine arithmetic wherever their
//! ranges prove that nothing overflows. Any other pure expression, and every function, becomes a table
//! that the plain evaluator fills. How tokens are stored is left to a [`Storage`].

mod affine;
mod datum;
mod effects;
mod exprs;
mod folds;
mod join;
mod planner;
mod storage;
mod tables;
mod tabulate;

pub use datum::{Datum, Key};
pub use effects::alternatives;
pub use planner::{Lowered, Planner, Unsupported};
pub use storage::{Emission, Scan, Storage, colour, digits, sizes};
pub use tables::{TABLE_CALL, TableCache, Tables};
