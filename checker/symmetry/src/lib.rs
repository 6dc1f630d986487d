//! Symmetry: finds the permutations that a net and a question cannot notice, and keeps one state of
//! each class of states that they map onto each other.
//!
//! Such a permutation maps firings to firings, so the graph of classes is bisimilar to the net's own,
//! and decides every question that the permutations leave as it is. See Chiola, Dutheillet,
//! Franceschinis and Haddad, "Stochastic Well-Formed Colored Nets and Symmetric Modeling Applications"
//! (1993). Here the permutations come from what the net does with its values, not from declarations.

mod abridge;
mod blur;
mod canon;
mod census;
mod expander;
mod families;
mod fold;
mod folder;
mod group;
mod invariance;
mod labelling;
mod ledger;
mod lift;
mod likeness;
mod motifs;
mod owners;
mod partial;
mod points;
mod quotient;
mod representatives;
mod roll;
mod rows;
mod shape;
mod sketch;
mod symmetries;
mod table;
mod vision;

pub use blur::Refuter;
use group::Group;
pub use likeness::Likeness;
pub use partial::{PartialReduction, PartialSymmetries};
pub use quotient::{Quotient, Reduction};
pub use symmetries::{FEW_TWINS, Symmetries};
