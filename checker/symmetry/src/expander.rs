//! One thread's successors of classes. Of the bindings that differ by swaps of twins, only the first
//! leads anywhere new, so the others are dropped before their successors are looked at.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use pnc_core::{Control, Expander, Expansion, Halt, Model, Reading, StepId, Steps, Stop};
use pnc_net::{Binding, TransitionId};
use smallvec::SmallVec;

use crate::Quotient;
use crate::canon::{Action, Canon, Trouble};
use crate::motifs::Motifs;
use crate::points::{Twins, ways};
use crate::quotient::Crowding;
use crate::shape::Shape;

/// Points that are looked at between two looks at the clock.
const POLL_WORK: usize = 1 << 16;

/// The points in a binding. There are none if they come in no fixed order, and it is always fired.
type Chosen = SmallVec<[u32; 4]>;

/// The successors of one state, not yet turned into those of their classes.
pub(crate) struct Firings {
    action: Arc<Action>,
    pub inner: Box<dyn Expander>,
    steps: Option<Arc<Steps>>,
    chosen: Vec<Option<Chosen>>,
}

impl Firings {
    pub fn of(model: &Quotient) -> Firings {
        let (action, steps) = (model.stage.action.clone(), model.packed.steps().cloned());
        Firings { action, inner: model.packed.expander(), steps, chosen: Vec::new() }
    }

    pub fn expand(&mut self, state: &[u64]) -> Result<Expansion, Halt> {
        self.inner.clear();
        let expansion = self.inner.expand(state)?;
        for &step in self.inner.steps() {
            if self.chosen.get(step.index()).is_none_or(Option::is_none) {
                self.chosen.resize(self.chosen.len().max(step.index() + 1), None);
                let steps = self.steps.as_ref().expect("the model tells its steps");
                self.chosen[step.index()] = Some(chosen(&self.action, steps.get(step)));
            }
        }
        Ok(expansion)
    }

    /// Each successor whose binding is the first of its kind, with its step and the points of that.
    pub fn first<'s>(
        &'s self,
        words: usize,
        twins: &'s Twins,
    ) -> impl Iterator<Item = (&'s [u64], Option<StepId>, &'s [u32])> {
        self.inner.successors().chunks_exact(words).enumerate().filter_map(|(number, successor)| {
            let step = self.inner.steps().get(number).copied();
            let chosen = step.and_then(|step| self.chosen[step.index()].as_deref()).unwrap_or_default();
            twins.is_first(chosen).then_some((successor, step, chosen))
        })
    }
}

fn chosen(action: &Action, (transition, binding): (TransitionId, Binding)) -> Chosen {
    let mut points = Chosen::new();
    for (variable, value) in action.net.transition(transition).rule.variables.iter().zip(&binding) {
        let Some(value) = value.as_ref().filter(|_| !action.group.moving_in(&variable.ty).is_empty()) else {
            continue;
        };
        let numbered = |shape| Some((shape, variable.ty.index_of(value)?));
        let Some((shape, colour)) = Shape::of_sequence(&variable.ty, &action.group).and_then(numbered) else {
            return Chosen::new();
        };
        let note = |point| {
            points.push(point as u32);
            point
        };
        shape.map(colour, &mut action.points.moving(note));
    }
    points
}

pub(crate) struct ClassExpander {
    firings: Firings,
    canon: Canon,
    twins: Twins,
    successors: Vec<u64>,
    steps: Vec<StepId>,
    /// None unless the model counts the firings that it drops.
    ways: Option<Vec<u64>>,
    crowding: Crowding,
    control: Control,
    work: usize,
    /// None unless a block is abridged.
    motifs: Option<Motifs>,
    /// Whether the firings are those of the state that was expanded last.
    has_firings: bool,
    /// What did not fit last, if the successor itself did.
    pub misfit: Option<Trouble>,
}

impl ClassExpander {
    pub fn of(model: &Quotient) -> ClassExpander {
        let (twins, successors, steps, work, misfit) = Default::default();
        ClassExpander {
            firings: Firings::of(model),
            canon: Canon::new(&model.stage, Some(&model.control)),
            twins,
            successors,
            steps,
            ways: model.counts_ways.then(Vec::new),
            crowding: model.crowding.clone(),
            control: model.control.clone(),
            work,
            motifs: model.stage.take_motifs(),
            has_firings: false,
            misfit,
        }
    }

    #[inline]
    fn add_successors(&mut self, words: usize) -> Result<(), Trouble> {
        if let Some(motifs) = &mut self.motifs {
            return motifs.successors(&mut self.canon, &mut self.successors, &mut self.steps);
        }
        let points = self.canon.stage.action.points.all.len();
        for (successor, step, chosen) in self.firings.first(words, &self.twins) {
            if let Some(counts) = &mut self.ways {
                counts.push(ways(&self.twins.picks(chosen), &self.twins.weights()).product());
            }
            let start = self.successors.len();
            self.successors.extend_from_slice(successor);
            self.steps.extend(step);
            self.canon.canonise(&mut self.successors[start..])?;
            self.work += points;
            if self.work > POLL_WORK {
                self.work = 0;
                self.control.poll().map_err(Trouble::Stop)?;
            }
        }
        Ok(())
    }

    #[cold]
    fn halt(&mut self, trouble: Trouble) -> Halt {
        match trouble {
            Trouble::Stop(stop) => stop.into(),
            Trouble::Crowded(class) => {
                self.crowding[class].store(true, Relaxed);
                Stop::beyond("a state has more kinds of twins than there is room for").into()
            }
            Trouble::Misfit(..) => {
                self.misfit = Some(trouble);
                Halt::Outgrown
            }
        }
    }
}

impl Expander for ClassExpander {
    fn expand(&mut self, state: &[u64]) -> Result<Expansion, Halt> {
        let faulty = match &mut self.motifs {
            Some(motifs) => motifs.turn_to(state, &mut self.firings, &mut self.canon)?,
            None => self.firings.expand(state)?.faulty,
        };
        self.has_firings = self.motifs.is_none();
        if self.has_firings && !self.firings.inner.steps().is_empty() {
            self.canon.twins(state);
            std::mem::swap(&mut self.twins, &mut self.canon.sketch.twins);
        }
        let before = (self.successors.len(), self.steps.len());
        if let Err(trouble) = self.add_successors(state.len()) {
            self.successors.truncate(before.0);
            self.steps.truncate(before.1);
            self.ways.iter_mut().for_each(|ways| ways.truncate(before.1));
            return Err(self.halt(trouble));
        }
        Ok(Expansion { successors: (self.successors.len() - before.0) / state.len(), faulty })
    }

    fn successors(&self) -> &[u64] {
        &self.successors
    }

    fn steps(&self) -> &[StepId] {
        &self.steps
    }

    fn ways(&self) -> &[u64] {
        self.ways.as_deref().unwrap_or_default()
    }

    fn clear(&mut self) {
        self.ways.iter_mut().for_each(Vec::clear);
        self.successors.clear();
        self.steps.clear();
    }

    fn probe(&mut self, probe: usize, state: &[u64]) -> Result<Reading, Stop> {
        let Some(motifs) = &mut self.motifs else { return self.firings.inner.probe(probe, state) };
        let (reads, known) = (self.canon.stage.action.hidden.probes[probe], motifs.reading(probe));
        if let Some(reading) = known {
            return Ok(reading.clone());
        } else if reads.enabling && !self.has_firings {
            self.firings.expand(state).map_err(stop_of)?;
            self.has_firings = true;
        } else if !self.has_firings {
            self.firings.inner.clear();
        }
        let reading = self.firings.inner.probe(probe, state)?;
        *known = (!reads.tallies).then(|| reading.clone());
        Ok(reading)
    }
}

impl Drop for ClassExpander {
    fn drop(&mut self) {
        if let Ok(mut left) = self.canon.stage.motifs.lock() {
            left.extend(self.motifs.take());
        }
    }
}

/// For a state that has been expanded before.
pub(crate) fn stop_of(halt: Halt) -> Stop {
    match halt {
        Halt::Stop(stop) => stop,
        Halt::Outgrown => unreachable!("its successors have been seen to fit"),
    }
}
