//! One shard's states, in the order of their distance from the initial one.

use std::ops::Range;

use itertools::Itertools;
use pnc_core::{Control, Numbered, StateId, StateStore, Stop};

use crate::Mesh;

/// About so many words travel in one round, for each of the first few shards.
const ROUND_WORDS: usize = 1 << 16;
const AHEAD: usize = 128;

pub(crate) struct Layers {
    pub states: Numbered,
    starts: Vec<StateId>,
}

/// Empties some states of one layer into a batch, after the layer's number and their length.
pub(crate) fn append_run(batch: &mut Vec<u64>, layer: usize, states: &mut Vec<u64>) {
    if !states.is_empty() {
        batch.extend([layer as u64, states.len() as u64]);
        batch.append(states);
    }
}

/// The runs of some batches, by layer.
pub(crate) fn runs(batches: &[Vec<u64>]) -> impl Iterator<Item = (usize, &[u64])> {
    let of_batch = batches.iter().flat_map(|batch| {
        let mut rest = &batch[..];
        std::iter::from_fn(move || {
            let ([layer, length], later) = rest.split_first_chunk()?;
            let states;
            (states, rest) = later.split_at_checked(*length as usize)?;
            Some((*layer as usize, states))
        })
    });
    of_batch.sorted_by_key(|(layer, _)| *layer)
}

impl Layers {
    pub fn new(words: usize) -> Result<Layers, Stop> {
        Ok(Layers { states: Numbered::new(words)?, starts: Vec::new() })
    }

    pub fn ids(&self, layer: usize) -> Range<StateId> {
        let start = |layer| self.starts.get(layer).copied().unwrap_or(self.states.count() as StateId);
        start(layer)..start(layer + 1)
    }

    /// New states go to this layer from now on.
    pub fn open(&mut self, layer: usize) {
        self.starts.resize(self.starts.len().max(layer + 1), self.states.count() as StateId);
    }

    pub fn visit(&self, ids: impl Iterator<Item = StateId>, mut visit: impl FnMut(&[u64])) {
        let mut state = vec![0; self.states.store.words()];
        for id in ids {
            self.states.store.read::<0>(id, &mut state);
            visit(&state);
        }
    }

    /// `WORDS` is the length of a state, or 0.
    pub fn add<const WORDS: usize>(&mut self, states: &[u64], control: &Control) -> Result<(), Stop> {
        let (words, mut hashes) = (if WORDS == 0 { self.states.store.words() } else { WORDS }, [0; AHEAD]);
        for batch in states.chunks(AHEAD * words) {
            for (state, hash) in batch.chunks_exact(words).zip(&mut hashes) {
                *hash = StateStore::hash(state);
                self.states.store.prepare(*hash);
            }
            hashes[..batch.len() / words].iter().for_each(|&hash| self.states.store.prepare_match(hash));
            self.add_hashed::<WORDS>(batch, &hashes, control)?;
        }
        Ok(())
    }

    #[inline]
    pub fn add_hashed<const WORDS: usize>(
        &mut self,
        states: &[u64],
        hashes: &[u64],
        control: &Control,
    ) -> Result<(), Stop> {
        let words = if WORDS == 0 { self.states.store.words() } else { WORDS };
        for (state, &hash) in states.chunks_exact(words).zip(hashes) {
            self.states.insert_hashed::<WORDS>(state, hash, control)?;
        }
        Ok(())
    }

    pub fn add_batches(&mut self, batches: &[Vec<u64>], control: &Control) -> Result<(), Stop> {
        runs(batches).try_for_each(|(layer, states)| {
            self.open(layer);
            self.add::<0>(states, control)
        })
    }

    /// Sends the layers from `first` on, whose `sizes` are those in all shards. `route` puts each state in an
    /// outbox, as so many words. No batch that is received has an earlier layer than those of the round before.
    pub fn send(
        &self,
        mesh: &mut Mesh,
        (mut first, sizes): (usize, &[u64]),
        words: usize,
        mut route: impl FnMut(&[u64], &mut [Vec<u64>]),
        mut receive: impl FnMut(&[Vec<u64>]) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let most = (ROUND_WORDS * mesh.shards().min(16)).div_ceil(self.states.store.words()) as u64;
        let mut routed = mesh.outboxes();
        while first < sizes.len() {
            let totals = sizes[first..].iter().scan(0, |total, size| {
                *total += size;
                Some(*total)
            });
            let end = first + totals.take_while(|&total| total <= most).count().max(1);
            let pieces = sizes[first].div_ceil(most) as usize;
            for piece in 0..pieces {
                let mut outboxes = mesh.outboxes();
                for layer in first..end {
                    let (ids, length) = (self.ids(layer), self.ids(layer).len().div_ceil(pieces));
                    self.visit(ids.skip(piece * length).take(length), |state| route(state, &mut routed));
                    outboxes
                        .iter_mut()
                        .zip(&mut routed)
                        .for_each(|(batch, run)| append_run(batch, layer, run));
                }
                receive(&mesh.round(outboxes, words, &())?.0)?;
            }
            first = end;
        }
        Ok(())
    }
}
