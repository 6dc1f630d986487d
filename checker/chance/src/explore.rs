//! The process of all reachable markings.

use std::sync::Arc;

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_core::{Control, Halt, Numbered, StateId, StateStore, Stop};
use pnc_markov::{Clock, Process};
use pnc_net::{Expr, Net, Number};
use pnc_source::abridged;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::Lumping;
use crate::reader::{Kind, Reader, Role};
use crate::split::Probes;

/// So many states are expanded before their successors are stored, so that the cache misses overlap.
const BATCH: usize = 64;
/// Each combination of their ends is a choice.
const MOST_INTERVALS: usize = 12;
/// The kind of an edge that is no firing, like that by which a deadlock repeats.
pub(crate) const SILENT: u32 = 0;

/// That of the lower end of one of the reader's kinds. The upper end follows.
pub(crate) fn edge_kind(kind: u32) -> u32 {
    2 * kind + 1
}

pub(crate) struct Explored {
    pub reader: Reader,
    pub process: Process,
    pub states: Numbered,
    /// For each probe of the formulas, its reading in each state.
    pub columns: Vec<Vec<u32>>,
    /// Why the intervals cannot be set against the controller, if they cannot.
    pub unopposable: Option<&'static str>,
}

/// A number for each state or each edge, as positions among some values.
pub(crate) type Table = (Vec<Number>, Vec<u32>);

impl Explored {
    /// None if its delays leave it no process.
    pub fn of(
        net: &Arc<Net>,
        probes: Probes,
        lumping: Lumping,
        control: &Control,
    ) -> Result<Option<Explored>, Stop> {
        match net.has_delays() {
            true => crate::timetable::explored(net, probes, control),
            false => Explored::new(net, probes, lumping, control).map(Some),
        }
    }

    /// For a net without delays.
    pub fn new(
        net: &Arc<Net>,
        probes: Probes,
        lumping: Lumping,
        control: &Control,
    ) -> Result<Explored, Stop> {
        let columns = vec![Vec::new(); probes.exprs.len()];
        let reader = Reader::new(net, probes, lumping, control)?;
        let process = Process::new(if net.counts_steps() { Clock::Steps } else { Clock::Continuous });
        let states = Numbered::new(reader.model.words())?;
        let mut explored = Explored { reader, process, states, columns, unopposable: None };
        explored.states.insert(&explored.reader.model.initial(), control)?;
        while explored.process.states() < explored.states.count() {
            explored.add_batch(control)?;
            let bytes = explored.states.store.bytes() + 8 * explored.process.size() as u64;
            control.report(explored.states.count() as u64, bytes);
            control.poll()?;
            if explored.process.size() > 1 << 31 {
                return Err(Stop::beyond("the process has more than 2^31 edges"));
            }
        }
        explored.finished(control)
    }

    pub fn finished(mut self, control: &Control) -> Result<Explored, Stop> {
        let ends = self.reader.kinds.iter().flat_map(|kind| kind.amounts.clone());
        self.process.set_weights([Number::ONE].into_iter().chain(ends).collect());
        let Some(trap) = self.process.timeless_trap(control)? else { return Ok(self) };
        let kinds = trap
            .into_iter()
            .flat_map(|choice| self.process.edges(choice))
            .filter_map(|(_, kind)| self.kind(kind));
        let transitions = kinds.map(|kind| self.reader.firing(kind.step).transition).unique().sorted();
        let names = abridged(transitions.map(|id| format!("`{}`", self.reader.net.transition_name(id))));
        Err(Stop::beyond(format!("time stands still in a timeless trap, where {names} can fire for ever")))
    }

    /// None for an edge that is no firing.
    pub fn kind(&self, of_edge: usize) -> Option<&Kind> {
        self.reader.kinds.get_index(of_edge.checked_sub(1)? / 2)
    }

    fn add_batch(&mut self, control: &Control) -> Result<(), Stop> {
        let (first, mut state) = (self.process.states(), vec![0; self.reader.model.words()]);
        let (mut ends, mut is_outgrown) = (vec![0], false);
        self.reader.clear();
        for id in first..self.states.count().min(first + BATCH) {
            self.states.store.read::<0>(id as StateId, &mut state);
            match self.reader.expand(&state) {
                Ok(()) => ends.push(self.reader.found.len()),
                Err(Halt::Stop(stop)) => return Err(stop),
                Err(Halt::Outgrown) => {
                    is_outgrown = true;
                    break;
                }
            }
            for (probe, column) in self.columns.iter_mut().enumerate() {
                column.push(self.reader.read(probe, &state)?);
            }
        }
        let successors = self.reader.expander.successors().chunks_exact(state.len());
        successors.clone().for_each(|successor| self.states.store.prepare(StateStore::hash(successor)));
        let mut edges = Vec::with_capacity(self.reader.found.len());
        for (successor, kind) in successors.zip(&self.reader.found) {
            edges.push((self.states.number(successor, control)?, edge_kind(*kind)));
        }
        ends.windows(2).try_for_each(|own| self.add_state(&edges[own[0]..own[1]]))?;
        if is_outgrown { self.reader.widen(&state, &mut self.states, control) } else { Ok(()) }
    }

    /// Each decision is a choice, and so is leaving it to chance.
    #[inline]
    fn add_state(&mut self, edges: &[(u32, u32)]) -> Result<(), Stop> {
        let (process, Reader { roles, .. }) = (&mut self.process, &self.reader);
        let role = |edge: &(u32, u32)| roles[edge.1 as usize / 2];
        let mut is_uncertain = false;
        if edges.is_empty() {
            process.add_choice(&[(process.states() as u32, SILENT)]);
        } else if edges.iter().all(|edge| matches!(role(edge), Role::Rate | Role::Weight)) {
            process.add_choice(edges);
        } else {
            let having = |wanted| edges.iter().copied().filter(move |edge| role(edge) == wanted);
            having(Role::Decision).for_each(|edge| process.add_choice(&[edge]));
            let intervals = having(Role::Interval).collect_vec();
            if intervals.len() > MOST_INTERVALS {
                return Err(Stop::beyond(format!(
                    "more than {MOST_INTERVALS} weights in one state are intervals"
                )));
            }
            // A quotient of sums of the weights has its extremes where each of them is at an end.
            for corner in 0..1u32 << intervals.len() {
                let ends = intervals
                    .iter()
                    .zip(0..)
                    .map(|(&(target, kind), bit)| (target, kind + (corner >> bit & 1)));
                let chance = having(Role::Weight).chain(ends).collect_vec();
                if !chance.is_empty() {
                    process.add_choice(&chance);
                }
            }
            is_uncertain = !intervals.is_empty();
            if is_uncertain && having(Role::Decision).next().is_some() {
                self.unopposable = Some("a decision and an interval are enabled together");
            }
        }
        process.end_state(edges.first().is_some_and(|edge| role(edge) != Role::Rate), is_uncertain);
        Ok(())
    }

    /// The values of a watched expression in the states, and what the firing of each edge adds to them.
    pub fn tables(&self, leaf: &Expr) -> Result<(Table, Table), Stop> {
        let (split, process) = (&self.reader.probes.watched[leaf], &self.process);
        let mut situations = IndexSet::<SmallVec<[u32; 4]>, FxBuildHasher>::default();
        let situation = |state| {
            split.probes.iter().map(|&(_, probe)| self.columns[probe][state]).collect::<SmallVec<[u32; 4]>>()
        };
        let at = (0..process.states())
            .map(|state| situations.insert_full(situation(state)).0 as u32)
            .collect_vec();
        let value = |situation: u32, fired: &[bool]| {
            split.number(
                situations[situation as usize].iter().map(|&value| &self.reader.values[value as usize]),
                fired,
            )
        };
        // Where each firing takes a unit of time, it earns all: a difference might have another sign.
        let rests = split.fires.is_empty() || !self.reader.net.counts_steps();
        let at_rest = |situation| if rests { value(situation, &[]) } else { Ok(Number::ZERO) };
        let resting: Vec<Number> = (0..situations.len() as u32).map(at_rest).try_collect()?;
        let (mut impulses, mut of_edges, mut known) = (Vec::new(), Vec::new(), FxHashMap::default());
        if !split.fires.is_empty() {
            let (mut patterns, mut of_kinds) = (IndexSet::from([vec![false; split.fires.len()]]), vec![0]);
            for kind in &self.reader.kinds {
                of_kinds.extend([patterns.insert_full(self.reader.fired(kind, split)?).0; 2]);
            }
            for (state, &own) in at.iter().enumerate() {
                for (_, kind) in process.choices(state).flat_map(|choice| process.edges(choice)) {
                    let pattern = of_kinds.get(kind).map_or(0, |it| *it);
                    let key = (pattern > 0 || !rests).then_some((own, pattern));
                    let position = *known.entry(key).or_insert(impulses.len());
                    if position == impulses.len() {
                        impulses.push(&value(own, &patterns[pattern])? - &resting[own as usize]);
                    }
                    of_edges.push(position as u32);
                }
            }
        }
        impulses.resize(impulses.len().max(1), Number::ZERO);
        Ok(((resting, at), (impulses, of_edges)))
    }
}
