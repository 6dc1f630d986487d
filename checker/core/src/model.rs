//! The next-state interface. Searches are written once against it, whatever is behind it.

use std::sync::{Arc, RwLock};

use pnc_net::{Binding, Marking, Move, Net, Number, PlaceId, TransitionId};
use pnc_source::index_type;
use rustc_hash::FxHashMap;

use crate::{Control, Stop};

index_type!(
    /// A transition with a binding.
    pub StepId
);

/// Numbers the steps of a net as they are met.
#[derive(Default)]
pub struct Steps(RwLock<KnownSteps>);

#[derive(Default)]
struct KnownSteps {
    all: Vec<(TransitionId, Binding)>,
    ids: FxHashMap<(TransitionId, Binding), StepId>,
}

impl Steps {
    /// The binding must have only the values that tell it from others.
    pub fn id(&self, transition: TransitionId, binding: Binding) -> StepId {
        let KnownSteps { all, ids } = &mut *self.0.write().expect("nothing panics while it holds the steps");
        *ids.entry((transition, binding)).or_insert_with_key(|step| {
            all.push(step.clone());
            StepId::at(all.len() - 1)
        })
    }

    pub fn get(&self, step: StepId) -> (TransitionId, Binding) {
        self.0.read().expect("nothing panics while it holds the steps").all[step.index()].clone()
    }
}

/// Visits every state that has been stored.
pub type StoredStates<'a> = dyn Fn(&mut dyn FnMut(&[u64])) + 'a;

/// Writes a state again, in a wider packing. What it writes to starts as zeros.
pub type Recoder = Box<dyn Fn(&[u64], &mut [u64]) + Sync>;

/// A state space whose states are a fixed number of words, equal only if their words are.
///
/// It is built for a list of probes, which are conditions or numbers about a state.
pub trait Model: Sync {
    fn net(&self) -> &Arc<Net>;

    /// At least 1.
    fn words(&self) -> usize;

    fn initial(&self) -> Vec<u64>;

    /// One for each thread. It is of no use once the model has been widened.
    fn expander(&self) -> Box<dyn Expander>;

    /// Changes the packing so that the successors of `culprit` fit.
    fn widen(
        &mut self,
        culprit: &[u64],
        stored: &StoredStates,
        count: usize,
        control: &Control,
    ) -> Result<Recoder, Stop>;

    /// The value of a probe that gave this rank.
    fn value_of(&self, probe: usize, rank: i64) -> Number;

    fn marking(&self, state: &[u64]) -> Marking;

    /// The moves of the net along a path from the initial state, and which of them starts its cycle.
    /// There is a step for each move if the model tells them, and otherwise none.
    fn run(
        &self,
        path: &[Vec<u64>],
        steps: &[StepId],
        repeats_from: Option<usize>,
    ) -> Result<(Vec<Move>, Option<usize>), Stop> {
        let step = |position: usize| self.step(*steps.get(position)?);
        let mut marking = self.marking(&path[0]);
        let moves = path[1..].iter().enumerate().map(|(position, state)| {
            marking.move_to(self.marking(state));
            Move { step: step(position), to: Some(marking.clone()) }
        });
        Ok((moves.collect(), repeats_from))
    }

    /// The numbers of the net's states and firings, if each stored state stands for many.
    fn census(&self, _stored: &StoredStates, _control: &Control) -> Result<Option<(Number, Number)>, Stop> {
        Ok(None)
    }

    /// The steps, if the model was built to tell them.
    fn steps(&self) -> Option<&Arc<Steps>> {
        None
    }

    /// A step, as one of [`Model::net`].
    fn step(&self, step: StepId) -> Option<(TransitionId, Binding)> {
        Some(self.steps()?.get(step))
    }

    /// The places that have outgrown their packing again and again.
    fn growing(&self) -> Vec<PlaceId> {
        Vec::new()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Expansion {
    pub successors: usize,
    /// Some enabled firing faults.
    pub faulty: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Halt {
    /// A successor does not fit the packing. Nothing has been added.
    Outgrown,
    Stop(Stop),
}

impl<S: Into<Stop>> From<S> for Halt {
    fn from(stop: S) -> Halt {
        Halt::Stop(stop.into())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reading {
    /// 1 or 0 for a condition. For a number, something that grows as the number does.
    Rank(i64),
    Exact(Number),
    /// The least or greatest of nothing.
    Nothing,
    Fault,
}

pub trait Expander: Send {
    /// Adds a state's successors, one for each firing.
    fn expand(&mut self, state: &[u64]) -> Result<Expansion, Halt>;

    /// The words of all successors since the last clearing.
    fn successors(&self) -> &[u64];

    /// The step to each of them, if the model was built to tell them.
    fn steps(&self) -> &[StepId] {
        &[]
    }

    /// How many firings each of them stands for, if the model was built to count them.
    fn ways(&self) -> &[u64] {
        &[]
    }

    fn clear(&mut self);

    /// A probe's reading in the state that was expanded last.
    fn probe(&mut self, probe: usize, state: &[u64]) -> Result<Reading, Stop>;

    /// True only if the probe has rank 0. Where that is the rule, this is quicker than a reading.
    fn is_surely_false(&mut self, _probe: usize, _state: &[u64]) -> bool {
        false
    }
}
