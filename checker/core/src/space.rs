//! A model's state graph, built as far as it is asked for. Its states are numbered from 0, the initial
//! one, and keep their numbers when the packing changes.

use std::time::{Duration, Instant};

use crate::{Control, Expander, Halt, Inserted, Model, Reading, StateId, StateStore, StepId, Stop};

pub struct Space {
    model: Box<dyn Model>,
    expander: Box<dyn Expander>,
    states: Numbered,
    control: Control,
    /// For each state, where its edges start and how many they are.
    expanded: Vec<(u64, u32)>,
    targets: Vec<StateId>,
    steps: Vec<StepId>,
    /// The first so many probes are conditions, and their truth is kept for each expanded state.
    conditions: usize,
    truths: Vec<u64>,
    faulted: Vec<bool>,
    buffer: Vec<u64>,
    /// How to tell that the graph has no end, and how long to go on after that.
    watch: Option<(ShowsGrowth, Duration)>,
    given_up_at: Option<Instant>,
}

/// Whether a path, given from its last state backwards, proves that the net has no end of states.
type ShowsGrowth = fn(&dyn Model, &mut dyn Iterator<Item = Vec<u64>>) -> bool;

const UNEXPANDED: (u64, u32) = (u64::MAX, 0);

/// A store for one thread, whose positions have no gaps.
pub struct Numbered {
    pub store: StateStore,
    count: StateId,
    room: StateId,
}

impl Numbered {
    pub fn new(words: usize) -> Result<Numbered, Stop> {
        let mut store = StateStore::new(words)?;
        store.is_shared = false;
        Ok(Numbered { store, count: 0, room: 0 })
    }

    pub fn count(&self) -> usize {
        self.count as usize
    }

    pub fn insert(&mut self, state: &[u64], control: &Control) -> Result<Inserted, Stop> {
        self.insert_hashed::<0>(state, StateStore::hash(state), control)
    }

    /// `WORDS` is the length of a state, or 0.
    #[inline(always)]
    pub fn insert_hashed<const WORDS: usize>(
        &mut self,
        state: &[u64],
        hash: u64,
        control: &Control,
    ) -> Result<Inserted, Stop> {
        while self.count == self.room {
            match self.store.reserve(1 << 12) {
                Some(more) => self.room = more.end,
                None => self.store.grow(std::slice::from_ref(&(0..self.count)), control)?,
            }
        }
        let inserted = self.store.insert::<WORDS>(state, hash, self.count);
        self.count += StateId::from(matches!(inserted, Inserted::New(_)));
        Ok(inserted)
    }

    pub fn number(&mut self, state: &[u64], control: &Control) -> Result<StateId, Stop> {
        let (Inserted::New(id) | Inserted::Known(id)) = self.insert(state, control)?;
        Ok(id)
    }

    /// Has a model make room for the successors of `culprit`, and repacks the states.
    pub fn widen(&mut self, model: &mut dyn Model, culprit: &[u64], control: &Control) -> Result<(), Stop> {
        let stored =
            |visit: &mut dyn FnMut(&[u64])| (0..self.count).for_each(|id| visit(&self.store.state(id)));
        let recoder = model.widen(culprit, &stored, self.count(), control)?;
        self.recode(model.words(), &recoder, control)
    }

    pub fn recode(&mut self, words: usize, recoder: &crate::Recoder, control: &Control) -> Result<(), Stop> {
        self.store.recode(words, recoder, std::slice::from_ref(&(0..self.count)), control)
    }
}

impl Space {
    pub fn new(model: Box<dyn Model>, conditions: usize, control: &Control) -> Result<Space, Stop> {
        let (mut states, expander) = (Numbered::new(model.words())?, model.expander());
        states.insert(&model.initial(), control)?;
        let (expanded, targets, steps, truths, buffer) = Default::default();
        Ok(Space {
            model,
            expander,
            states,
            control: control.clone(),
            expanded,
            targets,
            steps,
            conditions,
            truths,
            faulted: vec![false; conditions],
            buffer,
            watch: None,
            given_up_at: None,
        })
    }

    /// With no time limit, it then stops growing so long after it is known to have no end.
    pub fn watching_growth(self, shows_growth: ShowsGrowth, patience: Duration) -> Space {
        let is_unlimited = self.control.resources().time_left().is_none();
        Space { watch: is_unlimited.then_some((shows_growth, patience)), ..self }
    }

    pub fn model(&self) -> &dyn Model {
        &*self.model
    }

    /// The states that have been met, expanded or not.
    pub fn count(&self) -> usize {
        self.states.count()
    }

    pub fn state(&self, id: StateId) -> Vec<u64> {
        self.states.store.state(id)
    }

    pub fn bytes(&self) -> u64 {
        self.states.store.bytes()
            + (self.expanded.len() * 16 + (self.targets.len() + self.steps.len()) * 4 + self.truths.len() * 8)
                as u64
    }

    /// The successors of a state, one for each firing, and their steps if the model tells them.
    #[inline]
    pub fn edges(&mut self, id: StateId) -> Result<(&[StateId], &[StepId]), Stop> {
        if self.expanded.get(id as usize).is_none_or(|&edges| edges == UNEXPANDED) {
            self.expand(id)?;
        }
        let (start, count) = self.expanded[id as usize];
        let edges = start as usize..start as usize + count as usize;
        Ok((&self.targets[edges.clone()], self.steps.get(edges).unwrap_or_default()))
    }

    /// A condition that faults counts as false, and is remembered.
    #[inline]
    pub fn holds(&mut self, id: StateId, condition: usize) -> Result<bool, Stop> {
        self.edges(id)?;
        let bit = id as usize * self.conditions + condition;
        Ok(self.truths[bit / 64] >> (bit % 64) & 1 == 1)
    }

    pub fn has_faulted(&self, condition: usize) -> bool {
        self.faulted[condition]
    }

    /// Leaves the state in the buffer, and its successors in the expander.
    fn run(&mut self, id: StateId) -> Result<(), Stop> {
        loop {
            self.buffer.resize(self.model.words(), 0);
            self.states.store.read::<0>(id, &mut self.buffer);
            self.expander.clear();
            match self.expander.expand(&self.buffer) {
                Ok(_) => return Ok(()),
                Err(Halt::Stop(stop)) => return Err(stop),
                Err(Halt::Outgrown) => {
                    self.states.widen(&mut *self.model, &self.buffer, &self.control)?;
                    self.expander = self.model.expander();
                    self.look_for_growth(id);
                }
            }
        }
    }

    fn look_for_growth(&mut self, id: StateId) {
        let Some((shows_growth, patience)) = self.watch.filter(|_| !self.model.growing().is_empty()) else {
            return;
        };
        let mut parents = vec![0; self.count()];
        for (source, &edges) in self.expanded.iter().enumerate().rev().filter(|(_, it)| **it != UNEXPANDED) {
            let targets = &self.targets[edges.0 as usize..][..edges.1 as usize];
            targets.iter().for_each(|&target| parents[target as usize] = source as StateId);
        }
        let way = std::iter::successors(Some(id), |&id| (id > 0).then(|| parents[id as usize]));
        if shows_growth(&*self.model, &mut way.map(|id| self.state(id))) {
            (self.watch, self.given_up_at) = (None, Some(Instant::now() + patience));
        }
    }

    fn expand(&mut self, id: StateId) -> Result<(), Stop> {
        if self.given_up_at.is_some_and(|end| Instant::now() > end) {
            return Err(Stop::Endless);
        }
        self.run(id)?;
        self.truths.resize(self.truths.len().max(((id as usize + 1) * self.conditions).div_ceil(64)), 0);
        for condition in 0..self.conditions {
            let (reading, bit) =
                (self.expander.probe(condition, &self.buffer)?, id as usize * self.conditions + condition);
            self.faulted[condition] |= reading == Reading::Fault;
            self.truths[bit / 64] |= u64::from(matches!(reading, Reading::Rank(1..))) << (bit % 64);
        }
        let (start, successors) =
            (self.targets.len(), self.expander.successors().chunks_exact(self.buffer.len()));
        successors.clone().for_each(|successor| self.states.store.prepare(StateStore::hash(successor)));
        let targets = successors
            .map(|successor| self.states.number(successor, &self.control))
            .collect::<Result<smallvec::SmallVec<[StateId; 32]>, _>>()?;
        self.targets.extend(targets);
        self.steps.extend(self.expander.steps());
        self.expanded.resize(self.states.count(), UNEXPANDED);
        self.expanded[id as usize] = (start as u64, (self.targets.len() - start) as u32);
        Ok(())
    }
}
