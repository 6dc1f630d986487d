//! Abridged states that differ only in how many values their points stand for have one motif, and the
//! same firings. So those are found once, and a successor then takes only a few sums.
//!
//! The state of a successor's class also depends on which of its sets of twins are small, and on the order
//! of the large ones by size. It is found once for each such signature.

use std::collections::hash_map::Entry;

use indexmap::IndexMap;
use pnc_core::{Halt, Reading, StepId};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::blur::{blur, sharpenings};
use crate::canon::{Canon, Trouble};
use crate::expander::Firings;
use crate::ledger::Ledger;
use crate::points::{Picks, Twins, Weights};

/// All is forgotten once so many states are kept.
const MOST_KEPT: usize = 1 << 17;

struct Arranged {
    words: Box<[u64]>,
    ledger: Ledger,
    factors: Vec<u32>,
}

/// A state in which each point stands for itself alone.
struct Draft {
    words: Box<[u64]>,
    twins: Twins,
    arranged: FxHashMap<SmallVec<[u32; 8]>, Arranged>,
}

struct Motif {
    own: Draft,
    /// The first firing of each kind.
    firings: Vec<(Option<StepId>, Picks, Draft)>,
    is_faulty: bool,
    readings: Vec<Option<Reading>>,
}

/// What is worked with while a motif is borrowed.
#[derive(Default)]
struct Desk {
    /// The points of the state at hand that stand for more values, and how many more.
    excess: Vec<(usize, u64)>,
    tokens: Vec<(u64, u64)>,
    kept: usize,
}

#[derive(Default)]
pub(crate) struct Motifs {
    all: IndexMap<Box<[u64]>, Motif, FxBuildHasher>,
    /// The motif of the state at hand.
    at: usize,
    key: Vec<u64>,
    desk: Desk,
}

impl Draft {
    fn of(words: &[u64], canon: &mut Canon) -> Draft {
        canon.draw(words);
        Draft { words: words.into(), twins: canon.sketch.twins.clone(), arranged: FxHashMap::default() }
    }

    #[inline]
    fn weights(&self, desk: &Desk) -> Weights {
        let mut weights = self.twins.weights();
        for &(point, excess) in &desk.excess {
            weights[self.twins.of_point[point].0 as usize] += excess;
        }
        weights
    }

    #[inline]
    fn arranged(
        &mut self,
        weights: &[u64],
        canon: &mut Canon,
        desk: &mut Desk,
    ) -> Result<&Arranged, Trouble> {
        let (room, mut signature) = (self.twins.of_point.len() as u64, SmallVec::new());
        for &weight in weights {
            let lighter = || weights.iter().filter(|&&other| other < weight).count() as u64;
            signature.push(if weight <= room { weight } else { room + 1 + lighter() } as u32);
        }
        let unknown = match self.arranged.entry(signature) {
            Entry::Occupied(known) => return Ok(known.into_mut()),
            Entry::Vacant(unknown) => unknown,
        };
        let mut words = self.words.clone();
        canon.draw(&words);
        canon.sketch.twins.sets.iter_mut().zip(weights).for_each(|(set, &weight)| set.weight = weight);
        canon.arrange(&mut words)?;
        desk.kept += 1;
        Ok(unknown.insert(Arranged {
            words,
            ledger: Ledger::of(canon),
            factors: canon.labelling.factors.clone(),
        }))
    }

    #[inline]
    fn append(
        &mut self,
        weights: &[u64],
        canon: &mut Canon,
        desk: &mut Desk,
        states: &mut Vec<u64>,
    ) -> Result<(), Trouble> {
        let (Arranged { words, ledger, .. }, start) = (self.arranged(weights, canon, desk)?, states.len());
        states.extend_from_slice(words);
        ledger.write(&canon.stage, weights, &mut states[start..], &mut desk.tokens)
    }
}

impl Motifs {
    /// Makes a state the one at hand, and says whether one of its firings faults.
    pub fn turn_to(&mut self, state: &[u64], firings: &mut Firings, canon: &mut Canon) -> Result<bool, Halt> {
        let (action, packing) = (&*canon.stage.action, &canon.stage.packing);
        self.key.clear();
        self.key.extend_from_slice(state);
        self.desk.excess.clear();
        for class in &action.hidden.classes {
            packing.tokens(class.excess, state, |value, excess| {
                self.desk.excess.push((action.points.at(class.class, value).expect("it is a point"), excess));
            });
            packing.write(class.excess, &mut [], &mut self.key);
        }
        for tally in &action.hidden.tallies[action.hidden.of_rules..] {
            packing.write(tally.place, &mut [], &mut self.key);
        }
        if self.desk.kept > MOST_KEPT {
            (self.all, self.desk.kept) = Default::default();
        }
        self.at = match self.all.get_index_of(&self.key[..]) {
            Some(known) => known,
            None => self.learn(firings, canon)?,
        };
        Ok(self.all[self.at].is_faulty)
    }

    #[cold]
    fn learn(&mut self, firings: &mut Firings, canon: &mut Canon) -> Result<usize, Halt> {
        let (is_faulty, own) = (firings.expand(&self.key)?.faulty, Draft::of(&self.key, canon));
        let first = firings.first(self.key.len(), &own.twins);
        let firings: Vec<_> =
            first.map(|(to, step, chosen)| (step, own.twins.picks(chosen), Draft::of(to, canon))).collect();
        self.desk.kept += 1 + firings.len();
        let readings = vec![None; canon.stage.action.hidden.probes.len()];
        Ok(self.all.insert_full(self.key[..].into(), Motif { own, firings, is_faulty, readings }).0)
    }

    /// Appends the state of each successor's class.
    pub fn successors(
        &mut self,
        canon: &mut Canon,
        states: &mut Vec<u64>,
        steps: &mut Vec<StepId>,
    ) -> Result<(), Trouble> {
        let (Motif { own, firings, .. }, desk) = (&mut self.all[self.at], &mut self.desk);
        let is_blurred = canon.stage.action.hidden.is_blurred;
        for (step, _, draft) in firings {
            let mut weights = draft.weights(desk);
            if is_blurred {
                blur(&canon.stage.action.points, &draft.twins, &mut weights);
            }
            draft.append(&weights, canon, desk, states)?;
            steps.extend(*step);
        }
        if is_blurred {
            for weights in sharpenings(&canon.stage.action.points, &own.twins, own.weights(desk)) {
                own.append(&weights, canon, desk, states)?;
            }
        }
        Ok(())
    }

    /// Where a probe's reading is kept, if that is the same for all states of the motif.
    pub fn reading(&mut self, probe: usize) -> &mut Option<Reading> {
        &mut self.all[self.at].readings[probe]
    }

    pub fn weights(&self) -> Weights {
        self.all[self.at].own.weights(&self.desk)
    }

    /// The twins that the first firing of each kind picks.
    pub fn picks(&self) -> impl Iterator<Item = &Picks> {
        self.all[self.at].firings.iter().map(|(_, picks, _)| picks)
    }

    /// As [`Canon::automorphisms`].
    pub fn automorphisms(&mut self, canon: &mut Canon) -> Result<&[u32], Trouble> {
        let weights = self.weights();
        Ok(&self.all[self.at].own.arranged(&weights, canon, &mut self.desk)?.factors)
    }
}
