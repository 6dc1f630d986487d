//! Random steps on packed states. It tries transitions one by one, and stops at the first that can fire.

use std::sync::Arc;

use fastrand::Rng;
use pnc_core::{Control, Expander, Halt, Model, Reading, Stop};
use pnc_net::{Expr, Marking, Net};

use crate::expander::PackedExpander;
use crate::packed::{Compiled, Packed, PackedOptions};

/// A scheduler's passing whims. With them, a run may starve a thread for long, or let one race ahead.
#[derive(Default)]
pub struct Noise {
    /// So many further transitions are drawn, and the one with the best rank is tried.
    rivals: u32,
    salt: u64,
    /// Where among a transition's bindings the favourite lies, as a share of 2^32.
    favourite: Option<u64>,
    steps_left: usize,
}

impl Noise {
    /// To be called before each step.
    #[inline]
    pub fn drift(&mut self, random: &mut Rng) {
        if self.steps_left == 0 {
            let span = 4 << random.u8(..8);
            *self = Noise {
                rivals: [0, 0, 0, 1, 2, 7][random.usize(..6)],
                salt: random.u64(..),
                favourite: (random.u8(..3) == 0).then(|| random.u32(..).into()),
                steps_left: random.usize(1..span),
            };
        }
        self.steps_left -= 1;
    }

    /// A position below `count`. What stands there keeps its rank through `identity`.
    #[inline]
    pub fn transition(&self, count: usize, identity: impl Fn(usize) -> usize, random: &mut Rng) -> usize {
        let rank =
            |&position: &usize| (identity(position) as u64 ^ self.salt).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        match self.rivals {
            0 => random.usize(..count),
            rivals => (0..=rivals).map(|_| random.usize(..count)).min_by_key(rank).unwrap_or(0),
        }
    }

    #[inline]
    pub fn binding(&self, count: usize, random: &mut Rng) -> usize {
        match self.favourite {
            _ if count == 1 => 0,
            Some(share) if random.u8(..16) > 0 => ((share * count as u64) >> 32) as usize,
            _ => random.usize(..count),
        }
    }
}

/// The transitions of one priority, as a stretch of the sampler's order.
struct Level {
    start: usize,
    size: usize,
    /// The first so many have not been found disabled.
    awake: usize,
}

pub struct Sampler {
    model: Packed,
    compiled: Arc<Compiled>,
    expander: PackedExpander,
    levels: Vec<Level>,
    order: Vec<usize>,
    /// Of each group, in the order, and among the levels.
    positions: Vec<(usize, usize)>,
    chosen: Option<usize>,
    /// The expander holds all successors, and not those of the chosen group.
    is_expanded: bool,
    state: Vec<u64>,
    /// Each state of the run before this one.
    history: Vec<u64>,
}

impl Sampler {
    pub fn new(net: &Arc<Net>, probes: Vec<Expr>, control: &Control) -> Result<Sampler, Stop> {
        let model = Packed::build(net, probes, PackedOptions::default(), &[], true, control)?;
        let compiled = model.packing().0;
        let (levels, order, positions, chosen, is_expanded, state, history) = Default::default();
        let expander = PackedExpander::new(compiled.clone());
        Ok(Sampler {
            model,
            compiled,
            expander,
            levels,
            order,
            positions,
            chosen,
            is_expanded,
            state,
            history,
        })
    }

    /// Begins a run.
    pub fn restart(&mut self) {
        (self.state, self.order) = (self.model.initial(), (0..self.compiled.groups.len()).collect());
        self.history.clear();
        self.levels.clear();
        self.positions.clear();
        for groups in self.compiled.groups.chunk_by(|a, b| a.priority == b.priority) {
            let (start, size) = (self.positions.len(), groups.len());
            self.positions.extend((start..start + size).map(|position| (position, self.levels.len())));
            self.levels.push(Level { start, size, awake: size });
        }
    }

    /// Makes room for the successors that did not fit. The run must begin again.
    pub fn widen(&mut self, control: &Control) -> Result<(), Stop> {
        drop(self.model.widen(&self.state, &|_| {}, 0, control)?);
        self.compiled = self.model.packing().0;
        self.expander = PackedExpander::new(self.compiled.clone());
        Ok(())
    }

    #[inline]
    fn swap(&mut self, one: usize, other: usize) {
        self.order.swap(one, other);
        if self.compiled.readers.is_some() {
            (self.positions[self.order[one]].0, self.positions[self.order[other]].0) = (one, other);
        }
    }

    /// Finds a transition to fire, and says whether there is one. The probes can be read after this.
    /// They see all that is enabled only if it `tries_all`, and else only a deadlock and the faults that it met.
    #[inline]
    pub fn choose(&mut self, tries_all: bool, noise: &Noise, random: &mut Rng) -> Result<bool, Halt> {
        let mut is_faulty = false;
        self.chosen = None;
        'levels: for number in 0..self.levels.len() {
            while let Level { start, awake: awake @ 1.., .. } = self.levels[number] {
                let position = start + noise.transition(awake, |at| self.order[start + at], random);
                let group = self.order[position];
                is_faulty |= self.expander.expand_group(&self.compiled.groups[group], &self.state)?;
                if !self.expander.successors().is_empty() {
                    self.chosen = Some(group);
                    break 'levels;
                }
                self.levels[number].awake -= 1;
                self.swap(position, start + awake - 1);
            }
            if is_faulty {
                break;
            }
        }
        if is_faulty {
            // What only faults is enabled all the same, so it must not stay asleep.
            self.levels.iter_mut().for_each(|level| level.awake = level.size);
        }
        if tries_all || is_faulty || self.chosen.is_none() {
            self.expander.clear();
            self.expander.expand(&self.state)?;
            self.is_expanded = true;
        }
        Ok(self.chosen.is_some())
    }

    #[inline]
    pub fn probe(&mut self, probe: usize) -> Result<Reading, Stop> {
        self.expander.probe(probe, &self.state)
    }

    /// Fires a binding of the chosen transition.
    #[inline]
    pub fn fire(&mut self, noise: &Noise, random: &mut Rng) -> Result<(), Halt> {
        let (group, words) = (self.chosen.expect("a transition has been chosen"), self.state.len());
        if std::mem::take(&mut self.is_expanded) {
            self.expander.expand_group(&self.compiled.groups[group], &self.state)?;
        }
        let (successors, before) = (self.expander.successors(), self.history.len());
        let nth = if successors.len() == words { 0 } else { noise.binding(successors.len() / words, random) };
        self.history.reserve(words);
        for (word, next) in self.state.iter_mut().zip(&successors[nth * words..]) {
            self.history.push(std::mem::replace(word, *next));
        }
        let Some(readers) = &self.compiled.readers else {
            self.levels.iter_mut().for_each(|level| level.awake = level.size);
            return Ok(());
        };
        let changes = self.state.iter().zip(&self.history[before..]).map(|(now, then)| now ^ then);
        for (changed, readers) in changes.zip(readers).filter(|(changed, _)| *changed != 0) {
            for &reader in readers.iter().filter(|(own, _)| changed & own != 0).flat_map(|(_, groups)| groups)
            {
                let (position, level) = self.positions[reader as usize];
                let first_asleep = self.levels[level].start + self.levels[level].awake;
                if position >= first_asleep {
                    self.order.swap(position, first_asleep);
                    (self.positions[self.order[position]].0, self.positions[reader as usize].0) =
                        (position, first_asleep);
                    self.levels[level].awake += 1;
                }
            }
        }
        Ok(())
    }

    /// The marking after each step of the run.
    pub fn run(&self) -> Vec<Marking> {
        let states = self.history.chunks(self.state.len()).chain([&self.state[..]]);
        states.skip(1).map(|state| self.model.marking(state)).collect()
    }
}
