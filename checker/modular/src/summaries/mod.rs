//! Modular analysis.
//!
//! Each module is explored alone, with summaries in the place of its instances, and is then summarised in
//! turn: the least automaton with the same traces and stable failures at its interface. No surroundings
//! can tell the two apart by the states that they reach or by getting stuck (Valmari and Kokkarinen,
//! "Unbounded verification results by finite-state compositional techniques", 1998). A module whose net
//! is that of an earlier one is not explored again, so a recursion costs nothing more once its summaries
//! stop changing.

mod behaviour;
mod kept;
mod minimal;

use std::sync::{Arc, RwLock};

use pnc_assemble::Design;
use pnc_core::{Control, Stop};
use pnc_net::Net;

pub use kept::is_kept;

use crate::interface::{Reads, Use};
use crate::level::{Open, inside_out};
use crate::signs::{MOST_ARCS, Unfolded};
use crate::stand_in::StandIn;

/// Those made so far. They serve any design, so all the variations of a run share them.
#[derive(Default)]
pub struct Summaries(RwLock<Vec<(Open, Arc<StandIn>)>>);

impl Summaries {
    /// A small net on which the properties that are [kept](is_kept) have the same results. Its runs are not
    /// the scenario's.
    pub fn condense(&self, design: &Design, control: &Control) -> Result<Arc<Net>, Stop> {
        let reads = Reads { by_transition: Use::Watched, by_property: Use::Watched };
        Ok(inside_out(design, reads, control, |_, open| self.of(open, control))?.net)
    }

    /// How many modules have been explored.
    pub fn count(&self) -> usize {
        self.0.read().expect("no lock is held over a panic").len()
    }

    fn of(&self, open: Open, control: &Control) -> Result<Arc<StandIn>, Stop> {
        let known = self.0.read().expect("no lock is held over a panic");
        if let Some((_, summary)) = known.iter().rfind(|(earlier, _)| *earlier == open) {
            return Ok(summary.clone());
        }
        drop(known);
        let unfolded = Unfolded::of(open, MOST_ARCS, control)?;
        let automaton = minimal::automaton(&behaviour::explore(&unfolded, control)?, control)?;
        let summary = Arc::new(StandIn::new(&unfolded.open, &automaton)?);
        self.0.write().expect("no lock is held over a panic").push((unfolded.open, summary.clone()));
        Ok(summary)
    }
}
