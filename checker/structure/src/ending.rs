//! Proves that every run ends in a deadlock.
//!
//! A run without end comes from some marking to one that covers it (Dickson's lemma), so the firings between
//! them lower no cell in sum. Inhibitors and priorities only forbid runs, and a reset only lowers a cell.

use itertools::Itertools;
use pnc_core::{Control, Stop};
use pnc_ground::Ground;

use crate::simplex::{Side, Simplex};

/// False if some firings lower no cell in sum, or one faults, whether or not they can happen.
pub fn always_ends(ground: &Ground, control: &Control) -> Result<bool, Stop> {
    if ground.actions().any(|(_, action)| action.faults) {
        return Ok(false);
    }
    let mut simplex = Simplex::default();
    let firings = ground.actions().map(|_| simplex.variable()).collect_vec();
    let gains = ground.by_cell(|action| action.effects.iter().copied());
    let gains =
        gains.iter().map(|terms| terms.iter().map(|(id, by)| (firings[id.index()], *by)).collect_vec());
    let mut least = firings.iter().map(|&var| (var, 0)).collect_vec();
    for (sum, bound) in gains.map(|sum| (sum, 0)).chain([(firings.iter().map(|&var| (var, 1)).collect(), 1)])
    {
        least.push((simplex.sum(&sum)?, bound));
    }
    for (var, bound) in least {
        simplex.bound(var, Side::Lower, bound, None)?;
    }
    Ok(simplex.solve(control)?.is_some())
}
