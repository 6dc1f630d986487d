//! A small cache of the states that one thread has stored lately.
//!
//! Independent firings reach one state by many orders, and a breadth-first search meets those close
//! together. So most successors are known here, without a branch and without leaving the core's cache.

use pnc_core::StateStore;

/// It should fit the second-level cache with room to spare.
const MOST_BYTES: usize = 512 << 10;

pub struct Recent {
    words: usize,
    bits: u32,
    states: Vec<u64>,
    fresh: Vec<(u64, usize)>,
}

impl Recent {
    /// Every entry must hold a stored state, so all start with this one.
    pub fn knowing(stored: &[u64], most_bytes: usize) -> Recent {
        let entries = (MOST_BYTES.min(most_bytes) / (8 * stored.len())).max(2);
        Recent {
            words: stored.len(),
            bits: entries.ilog2(),
            states: stored.repeat(1 << entries.ilog2()),
            fresh: Vec::new(),
        }
    }

    /// The hash and the position of each successor that is not known here. The caller must store them
    /// all, or else never use this cache again.
    #[inline(always)]
    pub fn sift<const WORDS: usize>(&mut self, successors: &[u64]) -> &[(u64, usize)] {
        let (words, mut kept) = (if WORDS == 0 { self.words } else { WORDS }, 0);
        if self.fresh.len() < successors.len() {
            self.fresh.resize(successors.len(), (0, 0));
        }
        for (number, state) in successors.chunks_exact(words).enumerate() {
            let hash = StateStore::hash(state);
            let entry = &mut self.states[(hash >> (64 - self.bits)) as usize * words..][..words];
            let difference = entry
                .iter_mut()
                .zip(state)
                .fold(0, |difference, (old, &new)| difference | (std::mem::replace(old, new) ^ new));
            self.fresh[kept] = (hash, number * words);
            kept += usize::from(difference != 0);
        }
        &self.fresh[..kept]
    }
}
