//! The set of visited states: exact, shared by all threads, and free of locks.
//!
//! States lie in an arena, in full. A table with linear probing holds 32 bits for each: its position,
//! and as much of its hash as there is room for. A thread writes a state to a position of its own and
//! publishes it with one compare-and-swap. Growing needs exclusive access; it frees the old table
//! first and rebuilds from the arena, so two tables never take memory at once.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use crate::region::prefetch;
use crate::{Control, Recoder, Region, Stop};

pub type StateId = u32;

pub struct StateStore {
    words: usize,
    arena: Region,
    table: Region,
    /// The table has `2^bits` slots, and so many bits of a slot hold a position.
    bits: u32,
    reserved: AtomicUsize,
    /// Whether several threads may insert at once. One that is alone saves the compare-and-swap.
    pub is_shared: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inserted {
    New(StateId),
    Known(StateId),
}

/// So many states are moved between two looks at the limits.
const PIECE: StateId = 1 << 14;
const FIRST_BITS: u32 = 10;
/// Up to here a table is small enough to grow fourfold.
const QUICK_BITS: u32 = 18;

fn capacity(bits: u32) -> usize {
    (1 << bits) / 4 * 3
}

/// Fills a slot that has just been seen empty, or tells what another thread has put there since.
#[inline(always)]
fn claim(slot: &AtomicU32, entry: u32, is_shared: bool) -> Result<(), u32> {
    if is_shared {
        return slot.compare_exchange(0, entry, Release, Acquire).map(drop);
    }
    slot.store(entry, Relaxed);
    Ok(())
}

impl StateStore {
    pub fn new(words: usize) -> Result<StateStore, Stop> {
        let (arena, table) =
            (Region::zeroed(capacity(FIRST_BITS) * words * 8)?, Region::zeroed(4 << FIRST_BITS)?);
        Ok(StateStore {
            words,
            arena,
            table,
            bits: FIRST_BITS,
            reserved: AtomicUsize::new(0),
            is_shared: true,
        })
    }

    pub fn words(&self) -> usize {
        self.words
    }

    pub fn bytes(&self) -> u64 {
        (self.reserved.load(Relaxed) * self.words * 8) as u64 + (4 << self.bits)
    }

    /// Positions for one thread's new states, as many as are wanted or are left. None if it must grow.
    pub fn reserve(&self, wanted: usize) -> Option<Range<StateId>> {
        let end = |start: usize| (start + wanted).min(capacity(self.bits));
        let start = self
            .reserved
            .fetch_update(Relaxed, Relaxed, |start| (end(start) > start).then(|| end(start)))
            .ok()?;
        Some(start as StateId..end(start) as StateId)
    }

    /// `WORDS` is the number of words if that is known when compiling, and otherwise 0.
    #[inline(always)]
    fn stored<const WORDS: usize>(&self, id: StateId) -> &[AtomicU64] {
        let words = if WORDS == 0 { self.words } else { WORDS };
        &self.arena.words()[id as usize * words..][..words]
    }

    #[inline(always)]
    pub fn read<const WORDS: usize>(&self, id: StateId, into: &mut [u64]) {
        self.stored::<WORDS>(id).iter().zip(into).for_each(|(word, into)| *into = word.load(Relaxed));
    }

    pub fn state(&self, id: StateId) -> Vec<u64> {
        self.stored::<0>(id).iter().map(|word| word.load(Relaxed)).collect()
    }

    #[inline(always)]
    pub fn hash(state: &[u64]) -> u64 {
        let fold = |a: u64, b: u64| {
            let product = u128::from(a) * u128::from(b);
            product as u64 ^ (product >> 64) as u64
        };
        let mixed =
            state.iter().fold(0x243f_6a88_85a3_08d3, |hash, &word| fold(hash ^ word, 0x9e37_79b9_7f4a_7c15));
        mixed.wrapping_mul(0xd6e8_feb8_6659_fd93)
    }

    /// Starts a hash's slot on its way to the cache.
    #[inline(always)]
    pub fn prepare(&self, hash: u64) {
        prefetch(&self.table.halves()[self.home(hash)]);
    }

    /// Once its slot has come, does the same for the stored state that it is likely to be compared with.
    #[inline(always)]
    pub fn prepare_match(&self, hash: u64) {
        let (slots, (mask, tag), home) = (self.table.halves(), self.mask_and_tag(hash), self.home(hash));
        let near = [2, 1, 0].map(|ahead| slots[(home + ahead) & mask as usize].load(Relaxed));
        let entry =
            near.into_iter().fold(0, |found, slot| if slot & !mask == tag { slot & mask } else { found });
        prefetch(&self.arena.words()[entry.saturating_sub(1) as usize * self.words]);
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        (hash >> (64 - self.bits)) as usize
    }

    /// The bits of a slot that hold a position, plus one, and the rest of the slot for this hash.
    #[inline(always)]
    fn mask_and_tag(&self, hash: u64) -> (u32, u32) {
        (((1u64 << self.bits) - 1) as u32, ((hash >> 24) << self.bits) as u32)
    }

    /// A new state gets the position `spare`, which must be the caller's own.
    #[inline(always)]
    pub fn insert<const WORDS: usize>(&self, state: &[u64], hash: u64, spare: StateId) -> Inserted {
        let (slots, (mask, tag), mut at) = (self.table.halves(), self.mask_and_tag(hash), self.home(hash));
        loop {
            let mut slot = slots[at].load(Acquire);
            if slot == 0 {
                self.stored::<WORDS>(spare)
                    .iter()
                    .zip(state)
                    .for_each(|(word, &value)| word.store(value, Relaxed));
                match claim(&slots[at], tag | (spare + 1), self.is_shared) {
                    Ok(()) => return Inserted::New(spare),
                    Err(taken) => slot = taken,
                }
            }
            let id = (slot & mask) - 1;
            if slot & !mask == tag
                && self
                    .stored::<WORDS>(id)
                    .iter()
                    .zip(state)
                    .all(|(word, &value)| word.load(Relaxed) == value)
            {
                return Inserted::Known(id);
            }
            at = (at + 1) & mask as usize;
        }
    }

    /// Makes room for more. `live` are the positions that hold states.
    pub fn grow(&mut self, live: &[Range<StateId>], control: &Control) -> Result<(), Stop> {
        if self.bits == 32 {
            return Err(Stop::beyond("the search passed the limit of 3.2 billion stored states"));
        }
        control.ensure_room(4 << self.bits)?;
        self.bits += if self.bits < QUICK_BITS { 2 } else { 1 };
        self.arena.grow(capacity(self.bits) * self.words * 8)?;
        self.rebuild(live, control)
    }

    /// Writes every state in a new packing, at the same position.
    pub fn recode(
        &mut self,
        words: usize,
        recoder: &Recoder,
        live: &[Range<StateId>],
        control: &Control,
    ) -> Result<(), Stop> {
        control.ensure_room((self.reserved.load(Relaxed) * words * 8) as u64)?;
        let arena = Region::zeroed(capacity(self.bits) * words * 8)?;
        in_parallel(live, PIECE, control, |ids, _| {
            let (mut old, mut new) = (vec![0; self.words], vec![0; words]);
            for id in ids {
                self.read::<0>(id, &mut old);
                new.fill(0);
                recoder(&old, &mut new);
                arena.words()[id as usize * words..]
                    .iter()
                    .zip(&new)
                    .for_each(|(word, &value)| word.store(value, Relaxed));
            }
        })?;
        (self.arena, self.words) = (arena, words);
        self.rebuild(live, control)
    }

    fn rebuild(&mut self, live: &[Range<StateId>], control: &Control) -> Result<(), Stop> {
        const AHEAD: usize = 64;
        self.table = Region::zeroed(4 << self.bits)?;
        // A page that is read before it is written faults twice, and the second time stops every core.
        const PAGE: usize = 1 << 10;
        let pages = 0..self.table.halves().len().div_ceil(PAGE) as StateId;
        in_parallel(&[pages], 1 << 9, control, |pages, _| {
            pages.for_each(|page| self.table.halves()[page as usize * PAGE].store(0, Relaxed))
        })?;
        in_parallel(live, PIECE, control, |ids, is_shared| {
            let (mut state, mut hashes, slots) = (vec![0; self.words], [0; AHEAD], self.table.halves());
            for first in ids.clone().step_by(AHEAD) {
                let batch = first..ids.end.min(first + AHEAD as StateId);
                for (id, hash) in batch.clone().zip(&mut hashes) {
                    self.read::<0>(id, &mut state);
                    *hash = StateStore::hash(&state);
                    self.prepare(*hash);
                }
                for (id, &hash) in batch.zip(&hashes) {
                    let ((mask, tag), mut at) = (self.mask_and_tag(hash), self.home(hash));
                    while slots[at].load(Relaxed) != 0
                        || claim(&slots[at], tag | (id + 1), is_shared).is_err()
                    {
                        at = (at + 1) & mask as usize;
                    }
                }
            }
        })
    }
}

/// `work` is also told whether other threads are at it.
fn in_parallel(
    live: &[Range<StateId>],
    piece: StateId,
    control: &Control,
    work: impl Fn(Range<StateId>, bool) + Sync,
) -> Result<(), Stop> {
    let cut = |ids: &Range<StateId>| {
        let end = ids.end;
        ids.clone().step_by(piece as usize).map(move |start| start..end.min(start.saturating_add(piece)))
    };
    let (pieces, next): (Vec<_>, _) = (live.iter().flat_map(cut).collect(), AtomicUsize::new(0));
    let helpers =
        (control.threads() - 1).min(live.iter().map(Range::len).sum::<usize>() / (2 * piece as usize));
    let run = || {
        while let Some(piece) = pieces.get(next.fetch_add(1, Relaxed)) {
            control.poll()?;
            work(piece.clone(), helpers > 0);
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let helpers: Vec<_> = (0..helpers).map(|_| scope.spawn(run)).collect();
        helpers
            .into_iter()
            .fold(run(), |result, helper| result.and(helper.join().expect("rebuilding does not panic")))
    })
}
