//! One thread's runs of a model's routines.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use pnc_core::{Expander, Expansion, Halt, Reading, StepId, Stop};
use pnc_machine::Memory;
use pnc_net::{Evaluator, Firing, Frame, Marking, State, TransitionId, Value};
use pnc_plan::TableCache;
use rustc_hash::FxHashMap;

use crate::compiled::{Compiled, Group, Readers};
use crate::storage::{STEP_WORDS, scratch, status};

/// Marks a step that the interpreter found, whose second word is already its number.
const NUMBERED: u64 = u64::MAX;

pub(crate) struct PackedExpander {
    compiled: Arc<Compiled>,
    memory: Memory,
    tables: TableCache,
    /// The words of one successor in the output.
    stride: usize,
    /// In a large net, the groups that may have something enabled in the state expanded last.
    awake: FixedBitSet,
    previous: Vec<u64>,
    /// The state expanded last, once the interpreter has needed it.
    marking: Option<Marking>,
    steps: Vec<StepId>,
    known_steps: FxHashMap<(u64, u64), StepId>,
}

impl PackedExpander {
    pub fn new(compiled: Arc<Compiled>) -> PackedExpander {
        let (common, words) = (&compiled.common, compiled.layout.words);
        let mut awake = FixedBitSet::with_capacity(compiled.groups.len());
        awake.insert_range(..);
        let mut memory = Memory::default();
        memory.scratch = vec![0; common.watches.scratch_words];
        let (tables, stride) = (
            TableCache::new(common.tables.clone()),
            words + if common.steps.is_some() { STEP_WORDS } else { 0 },
        );
        let (marking, steps, known_steps) = Default::default();
        let mut expander = PackedExpander {
            compiled,
            memory,
            tables,
            stride,
            awake,
            previous: vec![0; words],
            marking,
            steps,
            known_steps,
        };
        expander.grow_output();
        expander
    }

    fn cursor(&self) -> usize {
        self.memory.scratch[scratch::CURSOR] as usize
    }

    fn is_faulty(&self) -> bool {
        self.memory.scratch[scratch::FAULTY] == self.memory.scratch[scratch::EPOCH]
    }

    fn raise(&mut self, flag: usize) {
        self.memory.scratch[flag] = self.memory.scratch[scratch::EPOCH];
    }

    fn grow_output(&mut self) {
        self.memory.output.resize((self.memory.output.len() * 2).max(1024).max(2 * self.stride), 0);
        self.memory.scratch[scratch::LIMIT] = (self.memory.output.len() - self.stride) as u64;
    }

    #[inline]
    fn run(&mut self, group: &Group, state: &[u64]) -> Result<(), Halt> {
        while let Some(routine) = &group.routine {
            // SAFETY: the routine was written for this layout and scratch area. `state` has the layout's
            // length, and the routine tests the limit before it writes a successor.
            match unsafe { routine.run(&mut self.memory, state, &mut self.tables) } {
                status::DONE => return Ok(()),
                status::OUTGROWN => return Err(Halt::Outgrown),
                status::OUTPUT_FULL if self.memory.output.len() >= 1 << 26 => {
                    return Err(Stop::beyond("the successors of one state take more than 500 MB").into());
                }
                // The successors of one state of a huge net can take seconds and gigabytes.
                status::OUTPUT_FULL if self.memory.output.len() >= 1 << 20 => {
                    let control = &self.compiled.common.control;
                    control
                        .poll()
                        .and_then(|()| control.ensure_room(self.memory.output.len() as u64 * 16))?;
                    self.grow_output();
                }
                status::OUTPUT_FULL => self.grow_output(),
                _ => break,
            }
        }
        group.transitions.iter().try_for_each(|&transition| self.interpret(transition, state))
    }

    fn marking(&mut self, state: &[u64]) -> Marking {
        self.marking
            .get_or_insert_with(|| self.compiled.layout.decode(&self.compiled.common.net, state))
            .clone()
    }

    #[cold]
    fn interpret(&mut self, transition: TransitionId, state: &[u64]) -> Result<(), Halt> {
        let (compiled, marking) = (self.compiled.clone(), self.marking(state));
        let net = &compiled.common.net;
        for firing in State::new(net, &marking).firings_of(transition, &[])? {
            self.raise_watched(&firing);
            let Some(change) = firing.change() else {
                self.raise(scratch::FAULTY);
                continue;
            };
            if self.cursor() + self.stride > self.memory.output.len() {
                self.grow_output();
            }
            let cursor = self.cursor();
            let (successor, step) = self.memory.output[cursor..][..self.stride].split_at_mut(state.len());
            successor.copy_from_slice(state);
            for place in change.places() {
                if !compiled.layout.write(
                    net,
                    place,
                    &change.applied_to(place, marking.bag(place).clone())?,
                    successor,
                ) {
                    return Err(Halt::Outgrown);
                }
            }
            if let Some(steps) = &compiled.common.steps {
                step.copy_from_slice(&[
                    NUMBERED,
                    steps.id(transition, net.transition(transition).telling(&firing.frame(net))).0.into(),
                ]);
            }
            self.memory.scratch[scratch::CURSOR] += self.stride as u64;
        }
        Ok(())
    }

    fn raise_watched(&mut self, firing: &Firing) {
        let common = self.compiled.common.clone();
        for role in &common.net.transition(firing.transition).roles {
            let Some(watch) = common.watches.flags.get(&role.label) else { continue };
            self.raise(watch.flag);
            if watch.by_arguments {
                let mut frame = firing.frame(&common.net);
                let values = role.arguments.iter().map(|it| Evaluator::pure().value(it, &mut frame));
                let Ok(values) = values.collect::<Result<Value, _>>() else { continue };
                let index =
                    pnc_net::Type::tuple(common.net.label(role.label).parameters.clone()).index_of(&values);
                self.raise(watch.flag + 1 + index.expect("an argument has its parameter's type") as usize);
            }
        }
    }

    /// Replaces the successors by those of one group, and says whether one of its firings faults.
    #[inline]
    pub fn expand_group(&mut self, group: &Group, state: &[u64]) -> Result<bool, Halt> {
        assert_eq!(state.len(), self.compiled.layout.words);
        self.memory.scratch[scratch::EPOCH] += 1;
        self.clear();
        self.run(group, state).map(|()| self.is_faulty())
    }

    /// Runs the groups of the highest priority that has anything enabled.
    #[inline]
    fn run_all(&mut self, compiled: &Compiled, state: &[u64], start: usize) -> Result<(), Halt> {
        let mut priority = i64::MAX;
        for group in &compiled.groups {
            if group.priority < priority && (self.cursor() > start || self.is_faulty()) {
                break;
            }
            priority = group.priority;
            self.run(group, state)?;
        }
        Ok(())
    }

    /// The same, but a group that had nothing enabled sleeps until a place that it reads changes.
    fn run_affected(
        &mut self,
        compiled: &Compiled,
        readers: &[Readers],
        state: &[u64],
        start: usize,
    ) -> Result<(), Halt> {
        for ((previous, &word), readers) in self.previous.iter_mut().zip(state).zip(readers) {
            let changed = std::mem::replace(previous, word) ^ word;
            let affected = readers.iter().take_while(|_| changed != 0).filter(|(own, _)| changed & own != 0);
            affected.flat_map(|(_, groups)| groups).for_each(|&group| self.awake.insert(group as usize));
        }
        let (mut priority, mut next) = (i64::MAX, 0);
        while let Some(number) = first_from(&self.awake, next) {
            let (group, before) = (&compiled.groups[number], self.cursor());
            if group.priority < priority && (before > start || self.is_faulty()) {
                break;
            }
            (priority, next) = (group.priority, number + 1);
            self.run(group, state)?;
            self.awake.set(number, self.cursor() > before || self.is_faulty());
        }
        Ok(())
    }

    /// Moves the steps out from between the successors.
    fn separate_steps(&mut self, compiled: &Compiled, start: usize) {
        let (words, Some(steps)) = (compiled.layout.words, &compiled.common.steps) else { return };
        let mut end = start;
        for at in (start..self.cursor()).step_by(self.stride) {
            let (transition, key) = (self.memory.output[at + words], self.memory.output[at + words + 1]);
            self.steps.push(*self.known_steps.entry((transition, key)).or_insert_with(|| match transition {
                NUMBERED => StepId(key as u32),
                _ => {
                    let id = TransitionId(transition as u32);
                    let frame = compiled.bindings[id.index()].decode(key);
                    steps.id(id, compiled.common.net.transition(id).telling(&frame))
                }
            }));
            self.memory.output.copy_within(at..at + words, end);
            end += words;
        }
        self.memory.scratch[scratch::CURSOR] = end as u64;
    }

    #[inline]
    fn run_probe(&mut self, probe: usize, state: &[u64]) -> i64 {
        assert_eq!(state.len(), self.compiled.layout.words);
        let Some((routine, _)) = &self.compiled.probes[probe] else { return status::GAVE_UP };
        // SAFETY: as for the routine of a group; a probe writes no successor.
        unsafe { routine.run(&mut self.memory, state, &mut self.tables) }
    }

    #[cold]
    fn interpret_probe(&mut self, probe: usize, state: &[u64]) -> Result<Reading, Stop> {
        let (marking, common) = (self.marking(state), &self.compiled.common);
        let state = State::new(&common.net, &marking);
        Ok(match Evaluator::in_state(&state).fold(&common.probes[probe], &mut Frame::default()) {
            Ok(Some(Value::Bool(truth))) => Reading::Rank(truth.into()),
            Ok(Some(value)) => Reading::Exact(value.number().clone()),
            Ok(None) => Reading::Nothing,
            Err(fault) => fault.as_limit().map_or(Ok(Reading::Fault), Err)?,
        })
    }
}

fn first_from(set: &FixedBitSet, from: usize) -> Option<usize> {
    const BITS: usize = usize::BITS as usize;
    let blocks = set.as_slice().iter().enumerate().skip(from / BITS);
    let masked = blocks.map(|(at, &block)| {
        (at, if at == from / BITS { block & usize::MAX << (from % BITS) } else { block })
    });
    masked
        .filter(|(_, block)| *block != 0)
        .map(|(at, block)| at * BITS + block.trailing_zeros() as usize)
        .next()
}

impl Expander for PackedExpander {
    fn expand(&mut self, state: &[u64]) -> Result<Expansion, Halt> {
        // SAFETY: `self.compiled` is never replaced, so it outlives this call. Cloning the `Arc` instead
        // would make all threads write one counter for each state.
        let compiled = unsafe { &*Arc::as_ptr(&self.compiled) };
        assert_eq!(state.len(), compiled.layout.words);
        let start = self.cursor();
        self.memory.scratch[scratch::EPOCH] += 1;
        if self.marking.is_some() {
            self.marking = None;
        }
        let ran = match &compiled.readers {
            Some(readers) => self.run_affected(compiled, readers, state, start),
            None => self.run_all(compiled, state, start),
        };
        if let Err(halt) = ran {
            self.memory.scratch[scratch::CURSOR] = start as u64;
            return Err(halt);
        }
        let added = self.cursor() - start;
        let expansion = Expansion {
            successors: if self.stride == 1 { added } else { added / self.stride },
            faulty: self.is_faulty(),
        };
        if added == 0 && !expansion.faulty {
            self.raise(scratch::DEADLOCK);
        } else if self.stride > state.len() {
            self.separate_steps(compiled, start);
        }
        Ok(expansion)
    }

    fn successors(&self) -> &[u64] {
        &self.memory.output[..self.cursor()]
    }

    fn steps(&self) -> &[StepId] {
        &self.steps
    }

    fn clear(&mut self) {
        self.memory.scratch[scratch::CURSOR] = 0;
        self.steps.clear();
        self.marking = None;
    }

    fn probe(&mut self, probe: usize, state: &[u64]) -> Result<Reading, Stop> {
        match self.run_probe(probe, state) {
            status::DONE => Ok(Reading::Rank(self.memory.scratch[scratch::RESULT] as i64)),
            status::NOTHING => Ok(Reading::Nothing),
            status::FAULT => Ok(Reading::Fault),
            _ => self.interpret_probe(probe, state),
        }
    }

    fn is_surely_false(&mut self, probe: usize, state: &[u64]) -> bool {
        self.run_probe(probe, state) == status::DONE && self.memory.scratch[scratch::RESULT] == 0
    }
}
