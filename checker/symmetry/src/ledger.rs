//! The hidden places of an abridged state, as they follow from how many values each set of twins has.

use pnc_core::Stop;
use pnc_net::{MAX_TOKENS, Op, PlaceId, matches_pattern};

use crate::abridge::Tally;
use crate::canon::{Canon, Stage, Trouble, write};
use crate::points::{Picks, ways};
use crate::sketch::Token;

/// A set of twins, the value of its last point, and the number of its points.
type Seated = (usize, u64, u64);

/// The tokens that a tally counts: the first of each kind with its count, and how many the state shows.
type Counted = (Vec<(Picks, u64)>, u128);

pub(crate) struct Ledger {
    excess: Vec<(PlaceId, Vec<Seated>)>,
    tallies: Vec<(PlaceId, Counted)>,
}

impl Ledger {
    /// For the state that was arranged last.
    pub fn of(canon: &Canon) -> Ledger {
        let (action, twins) = (&*canon.stage.action, &canon.sketch.twins);
        let seated = |class: usize| {
            let is_own =
                |(set, _): &(usize, _)| action.points.blocks[twins.sets[*set].block as usize].class == class;
            let own = canon.labelling.seats.iter().enumerate().filter(is_own);
            own.map(|(set, seats)| (set, action.points.value(seats.end - 1), seats.len() as u64)).collect()
        };
        let counted = |Tally { counted, pattern, .. }: &Tally| {
            let matches = |colour| matches_pattern(pattern, &action.net.place(*counted).ty.value_at(colour));
            let counts = |token: &&Token| {
                action.relations[token.relation as usize].place == *counted
                    && (*pattern.op() == Op::Wildcard || matches(token.colour))
            };
            let kinds = canon.labelling.edges.iter().filter_map(|edge| {
                let token = Some(&canon.sketch.tokens[edge.token as usize]).filter(counts)?;
                Some((twins.picks(canon.sketch.ends(edge)), token.count))
            });
            (kinds.collect(), canon.moved.iter().filter(counts).map(|token| u128::from(token.count)).sum())
        };
        Ledger {
            excess: action.hidden.classes.iter().map(|it| (it.excess, seated(it.class))).collect(),
            tallies: action.hidden.tallies.iter().map(|tally| (tally.place, counted(tally))).collect(),
        }
    }

    #[inline]
    pub fn write(
        &self,
        Stage { packing, .. }: &Stage,
        weights: &[u64],
        state: &mut [u64],
        scratch: &mut Vec<(u64, u64)>,
    ) -> Result<(), Trouble> {
        for (place, sets) in &self.excess {
            scratch.clear();
            for &(set, value, points) in sets {
                if weights[set] > points {
                    scratch.push((value, weights[set] - points));
                }
            }
            write(packing, *place, scratch, state)?;
        }
        for (place, (kinds, shown)) in &self.tallies {
            // A place has at most 2^62 colours, so this cannot overflow.
            let tokens = |(picks, count): &(Picks, u64)| {
                ways(picks, weights).fold(u128::from(*count), |all, it| all * u128::from(it))
            };
            let missed = u64::try_from(kinds.iter().map(tokens).sum::<u128>() - shown).ok();
            let missed = missed
                .filter(|&it| it <= MAX_TOKENS)
                .ok_or_else(|| Trouble::Stop(Stop::total_too_large()))?;
            write(packing, *place, &mut [(0, missed)][..usize::from(missed > 0)], state)?;
        }
        Ok(())
    }
}
