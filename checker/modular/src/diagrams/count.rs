//! The numbers of states and of firings.

use pnc_core::Stop;
use pnc_net::{Number, deep};
use rustc_hash::FxHashMap;

use super::forest::{Head, Set};
use super::image::{Sets, Way};
use super::shape::Chain;

/// About a million digits.
const MOST_BITS: usize = 3_400_000;

pub(super) struct Counter<'s, 'a> {
    sets: &'s mut Sets<'a>,
    ways: FxHashMap<(Chain, Set), Number>,
    firings: FxHashMap<Set, Number>,
}

impl<'s, 'a> Counter<'s, 'a> {
    pub fn new(sets: &'s mut Sets<'a>) -> Counter<'s, 'a> {
        Counter { sets, ways: FxHashMap::default(), firings: FxHashMap::default() }
    }

    pub fn states(&mut self, set: Set) -> Result<Number, Stop> {
        self.ways(Chain::END, set)
    }

    /// In how many ways a chain can fire, over all the states.
    fn ways(&mut self, chain: Chain, set: Set) -> Result<Number, Stop> {
        if let Head::Group(_) = self.sets.forest.head(set) {
            return Ok(if set == Set::END {
                Number::ONE
            } else {
                self.sets.forest.members(set).len().into()
            });
        } else if let Some(known) = self.ways.get(&(chain, set)) {
            return Ok(known.clone());
        }
        self.sets.forest.control.poll()?;
        let ((step, rest), mut sum) = (self.sets.split(chain, set), Number::ZERO);
        for (label, next) in self.sets.forest.arcs(set) {
            sum = &sum + &deep(|| Ok::<_, Stop>(&self.steps(step, label)? * &self.ways(rest, next)?))?;
        }
        if sum.bits() > MOST_BITS {
            return Err(Stop::beyond("the number has more than a million digits"));
        }
        self.ways.insert((chain, set), sum.clone());
        Ok(sum)
    }

    fn steps(&mut self, step: Option<u32>, label: Set) -> Result<Number, Stop> {
        match (step, self.sets.forest.head(label)) {
            (None, _) => self.states(label),
            (Some(part), Head::Group(_)) => {
                self.sets.stepped(part, label, Way::Stay).and_then(|it| self.states(it))
            }
            (Some(sign), Head::Row { .. }) => (self.sets.events(label, sign).iter())
                .try_fold(Number::ZERO, |sum, event| Ok(&sum + &self.ways(event.chain, label)?)),
        }
    }

    /// Those of hidden events, in the module and inside it.
    pub fn firings(&mut self, set: Set) -> Result<Number, Stop> {
        if let Head::Group(_) = self.sets.forest.head(set) {
            return Ok(Number::ZERO);
        } else if let Some(known) = self.firings.get(&set) {
            return Ok(known.clone());
        }
        let mut sum = Number::ZERO;
        for event in self.sets.hidden(set) {
            sum = &sum + &self.ways(event.chain, set)?;
        }
        for (label, next) in self.sets.forest.arcs(set) {
            for (moving, waiting) in [(label, next), (next, label)] {
                sum = &sum + &(&deep(|| self.firings(moving))? * &self.states(waiting)?);
            }
        }
        self.firings.insert(set, sum.clone());
        Ok(sum)
    }
}
