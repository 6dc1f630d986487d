//! The breadth-first search, which answers all questions about reachable states in one pass.
//!
//! Threads work until one of them needs a larger table or a wider packing. Then all come to rest, the
//! change is made, and they start again.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use itertools::Itertools;
use pnc_core::{
    Expander, Finding, GoalId, Halt, Model, Question, StateId, StateStore, Stop, StoredStates, Task,
};
use pnc_net::{Expr, Net, Number, Witness};
use rustc_hash::FxHashMap;

use crate::frontier::{Frontier, Job, Pause, Report};
use crate::pumping::{grows_with, pumped_places};
use crate::worker::Worker;
use crate::{Packed, PackedOptions};

/// How long a search with no time limit goes on once it is known that it cannot end.
pub const PATIENCE: Duration = Duration::from_secs(5);
/// A net that grows without bound is nearly always found out within so many states.
pub const STATES_TO_SEE_GROWTH: u64 = 1 << 17;
/// Of a way that may show that.
const LAST_STEPS: usize = 2000;
const LEAST_STATE_BYTES: u64 = 12;
const NO_STATE: StateId = StateId::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aim {
    Reach,
    Highest,
    Lowest,
}

impl Aim {
    #[inline]
    pub fn better<T: Ord>(self, best: Option<T>, new: T) -> T {
        match best {
            Some(best) if self == Aim::Lowest => best.min(new),
            Some(best) => best.max(new),
            None => new,
        }
    }
}

/// The open goals that a search can answer. A model for it has one probe for each, in this order.
pub struct Searched {
    pub probed: Vec<(GoalId, Aim, Expr)>,
    pub count: Option<GoalId>,
    pub classes: Option<GoalId>,
    /// Whether the model has all the states of the net.
    is_unreduced: bool,
}

impl Searched {
    pub fn open_on(task: &Task) -> Searched {
        let of_states = task.board.open_goals().filter(|(_, question)| **question != Question::Classes);
        Searched::of(task, of_states.map(|(goal, _)| goal))
    }

    /// The classes are taken to be the states of the model.
    pub fn of(task: &Task, goals: impl IntoIterator<Item = GoalId>) -> Searched {
        let mut searched = Searched { probed: Vec::new(), count: None, classes: None, is_unreduced: false };
        for goal in goals {
            match task.board.question(goal) {
                Question::Reach(condition) => searched.probed.push((goal, Aim::Reach, condition.clone())),
                Question::Extreme { value, highest } => searched.probed.push((
                    goal,
                    if *highest { Aim::Highest } else { Aim::Lowest },
                    value.clone(),
                )),
                Question::Count => searched.count = Some(goal),
                Question::Classes => searched.classes = Some(goal),
                _ => {}
            }
        }
        searched
    }

    pub fn probes(&self) -> Vec<Expr> {
        self.probed.iter().map(|(_, _, probe)| probe.clone()).collect()
    }

    pub fn goals(&self) -> impl Iterator<Item = GoalId> {
        self.probed.iter().map(|(goal, ..)| *goal).chain(self.counts())
    }

    fn counts(&self) -> impl Iterator<Item = GoalId> {
        self.count.into_iter().chain(self.classes)
    }

    /// Looks for a part of a path that can be repeated for ever, with more tokens each time.
    pub fn prove_unbounded(&self, model: &dyn Model, path: &[Vec<u64>], task: &Task) -> bool {
        let last = &path[path.len().saturating_sub(LAST_STEPS + 1)..];
        let markings = last.iter().map(|state| model.marking(state)).collect_vec();
        let Some((places, before, after)) = pumped_places(model.net(), &markings) else { return false };
        let rises =
            |(_, aim, value): &&(GoalId, Aim, Expr)| *aim == Aim::Highest && grows_with(value, before, after);
        for goal in self.probed.iter().filter(rises).map(|(goal, ..)| *goal).chain(self.counts()) {
            task.settle(goal, Finding::Unbounded(places.clone()), None);
        }
        let mut growing = task.board.growing();
        *growing = growing.iter().copied().merge(places).dedup().collect();
        true
    }
}

/// Whether a part of a path, which is given backwards, can be repeated for ever with more tokens each time.
pub fn shows_growth(model: &dyn Model, backwards: &mut dyn Iterator<Item = Vec<u64>>) -> bool {
    let mut markings = backwards.take(LAST_STEPS + 1).map(|state| model.marking(&state)).collect_vec();
    markings.reverse();
    pumped_places(model.net(), &markings).is_some()
}

/// Answers what it can of the board, on packed states.
pub fn explore(net: &Arc<Net>, task: &Task, options: PackedOptions) -> Result<(), Stop> {
    let searched = Searched { is_unreduced: true, ..Searched::open_on(task) };
    if !searched.goals().any(|goal| task.board.is_required(goal)) {
        return Ok(());
    }
    search(&mut Packed::new(net, searched.probes(), options, &task.control)?, &searched, task)
}

pub(crate) struct Search<'a, 'b> {
    pub model: &'a mut dyn Model,
    pub store: StateStore,
    pub task: Task<'a, 'b>,
    pub started: Instant,
    searched: &'a Searched,
    frontier: Mutex<Frontier>,
    wake: Condvar,
    best: Vec<Mutex<Option<Number>>>,
    /// For each probe, a state in which it faults.
    faults: Vec<AtomicU32>,
}

pub fn search<'a>(model: &'a mut dyn Model, searched: &'a Searched, task: &Task<'a, '_>) -> Result<(), Stop> {
    let (store, initial) = (StateStore::new(model.words())?, model.initial());
    store.insert::<0>(
        &initial,
        StateStore::hash(&initial),
        store.reserve(1).expect("a new store has room").start,
    );
    let (best, faults) = searched.probed.iter().map(|_| (Mutex::default(), AtomicU32::new(NO_STATE))).unzip();
    let (frontier, wake, started) = (Mutex::new(Frontier::new()), Condvar::new(), Instant::now());
    let mut search =
        Search { model, store, task: task.clone(), started, searched, frontier, wake, best, faults };
    let mut is_endless = false;
    let result = search.run(&mut is_endless).map_err(|stop| match stop {
        Stop::Time
            if is_endless
                && task.control.resources().time_left().is_none()
                && task.control.poll() != Err(Stop::Time) =>
        {
            Stop::Endless
        }
        other => other,
    });
    task.board.suspect_growth(search.model.growing());
    result
}

impl Search<'_, '_> {
    fn run(&mut self, is_endless: &mut bool) -> Result<(), Stop> {
        let mut spares = vec![Range::default()];
        loop {
            let threads = spares.len();
            self.store.is_shared = threads > 1;
            std::thread::scope(|scope| {
                let (own, others) = spares.split_first_mut().expect("there is a thread");
                others
                    .iter_mut()
                    .for_each(|spare| drop(scope.spawn(|| Worker::new(self, spare).run(threads))));
                Worker::new(self, own).run(threads);
            });
            let (pause, live) = {
                let mut frontier = self.frontier();
                (
                    frontier
                        .pause
                        .take()
                        .filter(|pause| !frontier.is_finished() || matches!(pause, Pause::Lost(_))),
                    frontier.live(),
                )
            };
            match pause {
                None => return self.conclude(),
                Some(Pause::MoreThreads) => spares.resize(self.task.control.threads().max(threads), 0..0),
                Some(Pause::StoreFull) => self.store.grow(&live, &self.task.control)?,
                Some(Pause::Stop(stop) | Pause::Lost(stop)) => return Err(stop),
                Some(Pause::Outgrown(culprit)) => {
                    let may_tell_more =
                        !*is_endless || self.open_probes().any(|(_, aim)| aim == Aim::Highest);
                    if may_tell_more && self.prove_unbounded(culprit)? {
                        *is_endless = true;
                        if self.task.control.resources().time_left().is_none() {
                            self.task.control = self.task.control.for_at_most(PATIENCE);
                        }
                    }
                    self.poll()?;
                    self.widen(culprit, &live)?;
                }
            }
        }
    }

    fn widen(&mut self, culprit: StateId, live: &[Range<StateId>]) -> Result<(), Stop> {
        let (store, control) = (&self.store, &self.task.control);
        let stored = stored(store, live);
        let recoder =
            self.model.widen(&store.state(culprit), &stored, live.iter().map(Range::len).sum(), control)?;
        drop(stored);
        self.store.recode(self.model.words(), &recoder, live, control)
    }

    fn prove_unbounded(&self, culprit: StateId) -> Result<bool, Stop> {
        let path = self.path(&mut *self.model.expander(), culprit, LAST_STEPS)?;
        Ok(self.searched.prove_unbounded(self.model, &path, &self.task))
    }

    /// All states have been seen.
    fn conclude(&self) -> Result<(), Stop> {
        for (probe, aim) in self.open_probes() {
            let (goal, fault) = (self.searched.probed[probe].0, self.faults[probe].load(Relaxed));
            match aim {
                Aim::Reach if fault != NO_STATE => self.task.settle(
                    goal,
                    Finding::Undefined,
                    self.witness_from(&self.frontier(), &mut *self.model.expander(), probe, fault)?,
                ),
                Aim::Reach => self.task.settle(goal, Finding::Truth(false), None),
                _ => self.task.settle(goal, Finding::Value(locked(&self.best[probe]).clone()), None),
            }
        }
        let frontier = self.frontier();
        if let Some(goal) = self.searched.classes {
            self.task.settle(goal, Finding::Value(Some(frontier.states.into())), None);
        }
        if let Some(goal) = self.searched.count.filter(|&goal| self.task.board.is_open(goal)) {
            let census = self.model.census(&stored(&self.store, &frontier.live()), &self.task.control)?;
            let (states, firings) = census.unwrap_or((frontier.states.into(), frontier.firings.into()));
            self.task.settle(goal, Finding::Counts { states, firings: Some(firings) }, None);
        }
        Ok(())
    }

    fn frontier(&self) -> MutexGuard<'_, Frontier> {
        locked(&self.frontier)
    }

    pub fn poll(&self) -> Result<(), Stop> {
        let is_needed = self.searched.goals().any(|goal| self.task.board.is_required(goal));
        match is_needed {
            true if self.is_hopeless() => Err(Stop::Memory),
            true => self.task.control.poll(),
            false => Err(Stop::NotNeeded),
        }
    }

    /// Whether only a search of all states would tell anything, and another engine has found too many.
    fn is_hopeless(&self) -> bool {
        let Task { board, control, .. } = &self.task;
        let fitting = || (control.resources().memory_limit() / LEAST_STATE_BYTES).min(StateId::MAX.into());
        self.searched.is_unreduced
            && control.states() > STATES_TO_SEE_GROWTH
            && board.least_states.load(Relaxed) > fitting()
            && !self
                .searched
                .probed
                .iter()
                .any(|(goal, aim, _)| *aim == Aim::Reach && board.is_required(*goal))
    }

    pub fn open_probes(&self) -> impl Iterator<Item = (usize, Aim)> {
        self.searched
            .probed
            .iter()
            .enumerate()
            .filter(|(_, (goal, ..))| self.task.board.is_open(*goal))
            .map(|(probe, (_, aim, _))| (probe, *aim))
    }

    pub fn improve(&self, probe: usize, value: Number) {
        let mut best = locked(&self.best[probe]);
        *best = Some(self.searched.probed[probe].1.better(best.take(), value));
    }

    /// A condition that faults may still be true in another state, so the search goes on.
    pub fn note_fault(&self, probe: usize, id: StateId) {
        self.faults[probe].fetch_min(id, Relaxed);
    }

    /// None once the search is over or must pause.
    pub fn next_job(&self, threads: usize) -> Option<Job> {
        let mut frontier = self.frontier();
        while frontier.pause.is_none() && !frontier.is_finished() {
            if let Some(job) = frontier.take(threads, self.task.board.wants_shortest) {
                return Some(job);
            }
            frontier.sleepers += 1;
            frontier = self.wake.wait(frontier).expect("a worker does not panic");
            frontier.sleepers -= 1;
        }
        None
    }

    pub fn finish_job(
        &self,
        depth: u32,
        report: Report,
        pause: Option<Pause>,
        expander: &mut dyn Expander,
        seen: Vec<(usize, StateId, Finding)>,
    ) {
        let mut frontier = self.frontier();
        frontier.finish(depth, report);
        self.task.control.report(frontier.states, self.store.bytes());
        // The lock is held meanwhile, so that no thread goes on to find a longer trace first.
        for (probe, id, finding) in
            seen.into_iter().filter(|(probe, ..)| self.task.board.is_open(self.searched.probed[*probe].0))
        {
            match self.witness_from(&frontier, expander, probe, id) {
                Ok(witness) => self.task.settle(self.searched.probed[probe].0, finding, witness),
                Err(stop) => frontier.ask_pause(Pause::Lost(stop)),
            }
        }
        pause.into_iter().for_each(|pause| frontier.ask_pause(pause));
        if frontier.sleepers > 0 {
            self.wake.notify_all();
        }
    }

    fn witness_from(
        &self,
        frontier: &Frontier,
        expander: &mut dyn Expander,
        probe: usize,
        id: StateId,
    ) -> Result<Option<Witness>, Stop> {
        if !self.task.board.wants_witness(self.searched.probed[probe].0) {
            return Ok(None);
        }
        let (moves, _) = self.model.run(&self.path_from(frontier, expander, id, usize::MAX)?, &[], None)?;
        Ok(Some(Witness { moves, ..Witness::default() }))
    }

    fn path(
        &self,
        expander: &mut dyn Expander,
        id: StateId,
        last_steps: usize,
    ) -> Result<Vec<Vec<u64>>, Stop> {
        self.path_from(&self.frontier(), expander, id, last_steps)
    }

    /// The states on the way to one, or the last so many. The first parent in a job's order is the one
    /// that found the state.
    fn path_from(
        &self,
        frontier: &Frontier,
        expander: &mut dyn Expander,
        mut id: StateId,
        last_steps: usize,
    ) -> Result<Vec<Vec<u64>>, Stop> {
        let (mut path, mut job) = (vec![self.store.state(id)], None);
        let (mut parents, mut unexpanded) =
            (FxHashMap::<Vec<u64>, StateId>::default(), Vec::new().into_iter());
        while id != 0 && path.len() <= last_steps {
            if job.replace(frontier.parents(id)).is_none_or(|last| !std::ptr::eq(last, frontier.parents(id)))
            {
                self.task.control.resources().ended().map_or(Ok(()), Err)?;
                (parents, unexpanded) = (
                    FxHashMap::default(),
                    frontier.parents(id).iter().flat_map(Range::clone).collect_vec().into_iter(),
                );
            }
            let (child, own_job) = (&path[path.len() - 1], frontier.parents(id));
            // Only a job that went on with what it found can be met twice, so only its edges are kept.
            let keeps_edges = own_job.iter().any(|ids| ids.contains(&id));
            while !parents.contains_key(child) {
                let parent = unexpanded.next().expect("a state's parent is in the job that found it");
                expander.clear();
                let expanded = expander.expand(&self.store.state(parent));
                if let Err(Halt::Stop(stop)) = &expanded
                    && !matches!(stop, Stop::Beyond(_))
                {
                    return Err(stop.clone());
                } else if expanded.is_ok() {
                    let wanted = expander
                        .successors()
                        .chunks_exact(child.len())
                        .filter(|successor| keeps_edges || successor == child);
                    for successor in wanted {
                        parents.entry(successor.to_vec()).or_insert(parent);
                    }
                }
            }
            id = parents[child];
            job = job.filter(|_| keeps_edges);
            path.push(self.store.state(id));
        }
        path.reverse();
        Ok(path)
    }
}

fn stored<'s>(store: &'s StateStore, live: &'s [Range<StateId>]) -> Box<StoredStates<'s>> {
    Box::new(move |visit| {
        let mut state = vec![0; store.words()];
        for id in live.iter().flat_map(Range::clone) {
            store.read::<0>(id, &mut state);
            visit(&state);
        }
    })
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a worker does not panic")
}
