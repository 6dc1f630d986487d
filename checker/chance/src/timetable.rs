//! The process of a net with fixed delays. A state is a marking with the time that each delay has left.
//!
//! That time is known at the start, and whenever no delay goes on from before. From there a stretch lasts until the
//! first delay is over, and at its end the times are known again. So several delays may run together, like the
//! constants that one clock is compared with, as long as none starts in the middle of a stretch.

use std::sync::Arc;

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_core::{Control, Halt, Numbered, StateId, Stop};
use pnc_markov::{Clock, Process};
use pnc_net::{Net, Number, Timing};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::Lumping;
use crate::explore::{Explored, SILENT, edge_kind};
use crate::reader::{Reader, Role};
use crate::split::Probes;

const MOST_STATES: usize = 1 << 17;

/// What a marking allows, whatever the times.
struct Marked {
    /// The kinds of the delays that run, outranked ones too.
    delays: Vec<usize>,
    /// The firings of the highest priority.
    firings: Vec<Offered>,
    /// Of each probe.
    readings: Vec<u32>,
}

struct Offered {
    kind: usize,
    target: StateId,
    /// The delays that it does not interrupt.
    spared: Vec<usize>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Timer {
    kind: usize,
    left: Number,
    /// Whether that time counts from the beginning of the stretch, and not from now.
    is_under_way: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Moment {
    marking: StateId,
    timers: Vec<Timer>,
    /// Its length, if a timer is under way.
    stretch: Option<Number>,
}

/// Each with the kind of its edge, and whether they are taken at once.
type Successors = (Vec<(Moment, u32)>, bool);

struct Timetable<'c> {
    reader: Reader,
    states: Numbered,
    /// Only those that the times let a run come to.
    markings: FxHashMap<StateId, Arc<Marked>>,
    control: &'c Control,
}

/// None if it is no such net, or too large.
pub(crate) fn explored(net: &Arc<Net>, probes: Probes, control: &Control) -> Result<Option<Explored>, Stop> {
    if net.transitions.iter().any(|transition| matches!(transition.timing, Timing::Drawn(..))) {
        return Ok(None);
    }
    let reader = Reader::new(net, probes, Lumping::Never, control)?;
    let mut states = Numbered::new(reader.model.words())?;
    states.insert(&reader.model.initial(), control)?;
    let mut timetable = Timetable { reader, states, markings: FxHashMap::default(), control };
    let mut moments = IndexSet::<Moment, FxBuildHasher>::from_iter([timetable.arrival(0, &[], None)?]);
    let mut process = Process::new(Clock::Continuous);
    while let Some(moment) = moments.get_index(process.states()) {
        control.poll()?;
        let found = timetable.successors(moment)?.filter(|_| moments.len() <= MOST_STATES);
        let Some((successors, is_instant)) = found else { return Ok(None) };
        let edges = successors.into_iter().map(|(next, kind)| (moments.insert_full(next).0 as u32, kind));
        process.add_choice(&edges.collect_vec());
        process.end_state(is_instant, false);
    }
    process.set_stretches(&moments.iter().map(|moment| moment.stretch.as_ref()).collect_vec());
    let Timetable { reader, states, markings, .. } = timetable;
    let column = |probe: usize| moments.iter().map(|it| markings[&it.marking].readings[probe]).collect();
    let columns = (0..reader.probes.exprs.len()).map(column).collect();
    Explored { reader, process, states, columns, unopposable: None }.finished(control).map(Some)
}

impl Timer {
    fn is_due(&self) -> bool {
        self.left.is_zero()
    }
}

impl Timetable<'_> {
    fn marked(&mut self, id: StateId) -> Result<Arc<Marked>, Stop> {
        if let Some(known) = self.markings.get(&id) {
            return Ok(known.clone());
        }
        let reader = &mut self.reader;
        let state = loop {
            let state = self.states.store.state(id);
            reader.clear();
            match reader.expand(&state) {
                Ok(()) => break state,
                Err(Halt::Stop(stop)) => return Err(stop),
                Err(Halt::Outgrown) => reader.widen(&state, &mut self.states, self.control)?,
            }
        };
        let kinds = reader.found.iter().map(|&kind| kind as usize).collect_vec();
        let delays = kinds.iter().copied().filter(|&kind| reader.roles[kind] == Role::Delay);
        let delays = delays.sorted().dedup().collect_vec();
        let highest = kinds.iter().map(|&kind| reader.priority(kind)).max();
        let (successors, mut firings) = (reader.expander.successors().to_vec(), Vec::new());
        for (kind, successor) in kinds.into_iter().zip(successors.chunks_exact(state.len())) {
            if Some(reader.priority(kind)) == highest {
                let mut spared = Vec::new();
                for &delay in &delays {
                    spared.extend(reader.outlasts(delay, kind, &state)?.then_some(delay));
                }
                firings.push(Offered { kind, target: self.states.number(successor, self.control)?, spared });
            }
        }
        let readings =
            (0..reader.probes.exprs.len()).map(|probe| reader.read(probe, &state)).try_collect()?;
        Ok(self.markings.entry(id).or_insert(Arc::new(Marked { delays, firings, readings })).clone())
    }

    /// Each delay of the marking goes on with one of these timers, or starts.
    fn arrival(
        &mut self,
        marking: StateId,
        timers: &[&Timer],
        stretch: Option<&Number>,
    ) -> Result<Moment, Stop> {
        let marked = self.marked(marking)?;
        let timer = |&kind: &usize| match timers.iter().find(|timer| timer.kind == kind) {
            Some(&timer) => timer.clone(),
            None => Timer { kind, left: self.reader.kinds[kind].amounts[0].clone(), is_under_way: false },
        };
        let timers = marked.delays.iter().map(timer).collect_vec();
        let stretch = stretch.filter(|_| timers.iter().any(|timer| timer.is_under_way)).cloned();
        Ok(Moment { marking, timers, stretch })
    }

    /// None if a delay starts in the middle of a stretch, or is negative.
    fn successors(&mut self, moment: &Moment) -> Result<Option<Successors>, Stop> {
        let (marked, Moment { timers, stretch, .. }) = (self.marked(moment.marking)?, moment);
        let having =
            |role| marked.firings.iter().filter(|it| self.reader.roles[it.kind] == role).collect_vec();
        let (mut at_once, racing) = (having(Role::Weight), having(Role::Rate));
        let due = |firing: &&Offered| timers.iter().any(|timer| timer.kind == firing.kind && timer.is_due());
        at_once.extend(marked.firings.iter().filter(due));
        let starting = timers.iter().filter(|timer| !timer.is_under_way && !timer.is_due());
        let first_end = starting.map(|timer| &timer.left).min();
        let retimed = |stretch: Option<&Number>, change: &dyn Fn(&Timer) -> (Number, bool)| {
            let timer = |timer: &Timer| {
                let (left, is_under_way) = change(timer);
                Timer { kind: timer.kind, left, is_under_way }
            };
            let timers = timers.iter().map(timer).collect();
            (Moment { marking: moment.marking, timers, stretch: stretch.cloned() }, SILENT)
        };
        let mut successors = Vec::new();
        match (first_end, stretch) {
            (Some(end), _) if end.is_negative() => return Ok(None),
            _ if !at_once.is_empty() => {}
            (Some(_), Some(_)) => return Ok(None),
            (Some(end), None) => {
                return Ok(Some((vec![retimed(Some(end), &|it| (it.left.clone(), !it.is_due()))], true)));
            }
            (None, Some(length)) => {
                successors.push(retimed(None, &|it| ((&it.left - length).max(Number::ZERO), false)));
            }
            (None, None) => successors.extend(racing.is_empty().then(|| (moment.clone(), SILENT))),
        }
        let is_instant = !at_once.is_empty();
        for Offered { kind, target, spared } in if is_instant { at_once } else { racing } {
            let going_on = timers.iter().filter(|timer| spared.contains(&timer.kind)).collect_vec();
            // Of delays that end together, each is first with equal probability.
            let kind =
                if self.reader.roles[*kind] == Role::Delay { self.reader.unweighted(*kind) } else { *kind };
            successors.push((self.arrival(*target, &going_on, stretch.as_ref())?, edge_kind(kind as u32)));
        }
        Ok(Some((successors, is_instant)))
    }
}
