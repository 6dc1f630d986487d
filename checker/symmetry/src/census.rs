//! Counts the states and the firings that the classes stand for.
//!
//! A class has as many states as the group has permutations, divided by those that leave one of its
//! states as it is. The group must leave the initial marking as it is.

use std::cmp::Reverse;

use dashu_int::UBig;
use itertools::Itertools;
use pnc_core::{Control, Stop, StoredStates};
use pnc_net::Number;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Quotient;
use crate::canon::{Canon, Trouble};
use crate::expander::{Firings, stop_of};
use crate::motifs::Motifs;
use crate::points::{Picks, ways};

const POLL_STATES: u64 = 256;

/// The sizes of a state's sets of twins, the largest first, and the factors of its other automorphisms.
type Stabiliser = (SmallVec<[u32; 6]>, SmallVec<[u32; 2]>);

struct Census {
    firings: Firings,
    canon: Canon,
    motifs: Option<Motifs>,
    /// The numbers of classes, and of the firings from one state of each.
    kinds: FxHashMap<Stabiliser, (u64, UBig)>,
}

impl Census {
    fn add(&mut self, state: &[u64]) -> Result<(), Stop> {
        let alike = |picks: &Picks, weights: &[u64]| ways(picks, weights).fold(UBig::ONE, |all, it| all * it);
        let (weights, firings, factors): (_, UBig, _) = match &mut self.motifs {
            Some(motifs) => {
                motifs.turn_to(state, &mut self.firings, &mut self.canon).map_err(stop_of)?;
                let weights = motifs.weights();
                let firings = motifs.picks().map(|picks| alike(picks, &weights)).sum();
                (weights, firings, motifs.automorphisms(&mut self.canon).map_err(Trouble::into_stop)?)
            }
            None => {
                self.firings.expand(state).map_err(stop_of)?;
                let twins = self.canon.twins(state);
                let (weights, first) = (twins.weights(), self.firings.first(state.len(), twins));
                let firings = first.map(|(_, _, chosen)| alike(&twins.picks(chosen), &weights)).sum();
                (weights, firings, self.canon.automorphisms()?)
            }
        };
        let mut sizes: SmallVec<_> =
            weights.iter().map(|&size| size as u32).filter(|&size| size > 1).collect();
        sizes.sort_unstable_by_key(|&size| Reverse(size));
        let factors = factors.iter().copied().filter(|&factor| factor > 1).collect();
        let (classes, all) = self.kinds.entry((sizes, factors)).or_default();
        *classes += 1;
        *all += firings;
        Ok(())
    }
}

pub(crate) fn census(
    model: &Quotient,
    stored: &StoredStates,
    control: &Control,
) -> Result<(Number, Number), Stop> {
    let canon = Canon::new(&model.stage, Some(control));
    let (mut census, mut seen, mut result) = (
        Census {
            firings: Firings::of(model),
            canon,
            motifs: model.stage.take_motifs(),
            kinds: FxHashMap::default(),
        },
        0u64,
        Ok(()),
    );
    stored(&mut |state| {
        seen += 1;
        if result.is_ok() {
            result = census
                .add(state)
                .and_then(|()| if seen.is_multiple_of(POLL_STATES) { control.poll() } else { Ok(()) });
        }
    });
    result?;
    let (rings, blocks): (Vec<_>, Vec<_>) =
        model.stage.action.points.blocks.iter().partition(|it| it.turn.is_some());
    let mut sizes =
        blocks.iter().map(|block| block.values.len() as u32).sorted_by_key(|&size| Reverse(size)).collect();
    let mut arrangements =
        product(rings.iter().filter_map(|ring| Some((ring.values.len() / ring.turn?) as u32)));
    let (mut states, mut firings) = (UBig::ZERO, UBig::ZERO);
    // Kinds that are next to each other in this order differ little, so no factorial is ever computed.
    for ((own, factors), (classes, own_firings)) in
        census.kinds.into_iter().sorted_unstable_by(|a, b| b.0.cmp(&a.0))
    {
        control.poll()?;
        arrangements = arrangements * surplus(&sizes, &own) / surplus(&own, &sizes);
        sizes = own;
        let size = &arrangements / product(factors.into_iter());
        states += &size * classes;
        firings += size * own_firings;
    }
    Ok((states.into(), firings.into()))
}

fn product(factors: impl Iterator<Item = u32>) -> UBig {
    factors.map(UBig::from).tree_reduce(|a, b| a * b).unwrap_or(UBig::ONE)
}

/// The factors of the factorials of some numbers that those of the others do not cancel.
fn surplus(sizes: &SmallVec<[u32; 6]>, others: &[u32]) -> UBig {
    product(sizes.iter().enumerate().flat_map(|(at, &size)| others.get(at).unwrap_or(&1) + 1..=size))
}
