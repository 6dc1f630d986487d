//! Which shard keeps a state: a hash of some of its bits. They are chosen from a sample, so that few firings
//! change them and most successors stay where they are found. Any choice is sound.

use fixedbitset::FixedBitSet;
use itertools::Itertools;

/// The bits are enough once a shard's share is off by about the square root of this.
const VARIANCE: f64 = 2e-3;
const LEAST_SAMPLE: usize = 256;
const MOST_CANDIDATES: usize = 192;

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Owner {
    pub mask: Vec<u64>,
    pub shards: usize,
}

impl Owner {
    pub fn by_all_bits(words: usize, shards: usize) -> Owner {
        Owner { mask: vec![u64::MAX; words], shards }
    }

    /// It has nothing in common with the store's hash, or a shard would fill only a part of its table.
    #[inline(always)]
    pub fn of(&self, state: &[u64]) -> usize {
        let mix = |hash: u64, (word, mask): (&u64, &u64)| {
            let product = u128::from(hash ^ word & mask) * 0xa076_1d64_78bd_642f;
            product as u64 ^ (product >> 64) as u64
        };
        let hash = state.iter().zip(&self.mask[..state.len()]).fold(0xe703_7ed1_a0b4_28db, mix);
        ((u128::from(hash.wrapping_mul(0x8ebc_6af0_9c88_c6e3)) * self.shards as u128) >> 64) as usize
    }

    /// From different states, and for some of their firings the bits that change. It takes one bit after
    /// another: that which tells the most states apart for the firings that it would send abroad.
    pub fn suiting(states: &[&[u64]], changes: &[&[u64]], words: usize, shards: usize) -> Owner {
        let has = |state: &[u64], bit: usize| state[bit / 64] >> (bit % 64) & 1 == 1;
        let cut_by = |bit| changes.iter().positions(|change| has(change, bit)).collect::<FixedBitSet>();
        let varying = (0..words * 64).filter_map(|bit| {
            let ones = states.iter().filter(|state| has(state, bit)).count();
            let (rarer, cut) = (ones.min(states.len() - ones), cut_by(bit));
            (rarer > 0).then(|| ((cut.count_ones(..) + 1) * states.len() / rarer, bit, cut))
        });
        let mut candidates = varying.k_smallest_by_key(MOST_CANDIDATES, |it| (it.0, it.1)).collect_vec();
        let (mut mask, mut cut, mut classes) = (vec![0; words], FixedBitSet::new(), vec![states.to_vec()]);
        let pairs = |count: usize| (count * count.saturating_sub(1)) as f64;
        let mut alike = pairs(states.len());
        while states.len() >= LEAST_SAMPLE {
            if alike / pairs(states.len()) * (shards - 1) as f64 <= VARIANCE {
                return Owner { mask, shards };
            }
            let left_alike = |bit: usize| {
                let split = |class: &Vec<&[u64]>| {
                    let ones = class.iter().filter(|state| has(state, bit)).count();
                    pairs(ones) + pairs(class.len() - ones)
                };
                classes.iter().map(split).sum::<f64>()
            };
            let worth = |(_, bit, own): &(_, usize, FixedBitSet)| {
                (alike / left_alike(*bit).max(0.5)).ln()
                    / (own.difference_count(&cut) + 1 + changes.len() / 256) as f64
            };
            let Some(best) = candidates.iter().map(worth).position_max_by(f64::total_cmp) else { break };
            let (_, bit, own) = candidates.swap_remove(best);
            alike = left_alike(bit);
            mask[bit / 64] |= 1 << (bit % 64);
            cut.union_with(&own);
            let halves = |class: Vec<_>| {
                <[Vec<&[u64]>; 2]>::from(class.into_iter().partition(|it: &&[u64]| has(it, bit)))
            };
            classes = classes.into_iter().flat_map(halves).filter(|class| class.len() > 1).collect();
        }
        Owner::by_all_bits(words, shards)
    }
}
