//! The questions about reachable states. A shard that meets a state which matters shows it to all, and each
//! draws the same conclusion from it.

use std::time::Instant;

use pnc_core::{Expander, Finding, GoalId, Reading, StateId, Stop, Task};
use pnc_explicit::{Aim, PATIENCE, STATES_TO_SEE_GROWTH, Searched};
use pnc_net::{Number, Witness};

use crate::search::{Search, expand_again};
use crate::{Mesh, Packable};

/// A state, after its layer.
pub(crate) type Sighting = (usize, Vec<u64>);

struct Probe {
    goal: GoalId,
    aim: Aim,
    is_decided: bool,
    best: Option<Number>,
    /// The state that decides it, or has the best value, or else faults.
    noted: Option<Sighting>,
}

/// What this shard has seen of a probe in the packing at hand.
#[derive(Default)]
struct Watch {
    probe: usize,
    rank: Option<i64>,
    exact: Option<Number>,
    has_faulted: bool,
    /// The states that are still to be shown: one by its rank, one by its exact value, and one that faults.
    unshown: [Option<Vec<u64>>; 3],
}

pub(crate) struct Probes<'t, 'a, 'b> {
    task: &'t Task<'a, 'b>,
    searched: &'t Searched,
    /// When the leader proved that the states have no end.
    endless_since: Option<Instant>,
    all: Vec<Probe>,
    watches: Vec<Watch>,
}

/// The model's probes must be those that are searched.
pub fn decide_states(
    mesh: &mut Mesh,
    model: &mut dyn Packable,
    name: &str,
    searched: &Searched,
    task: &Task,
) -> Result<(), Stop> {
    let mut probes = Probes::new(task, searched);
    let is_wanted = || searched.goals().any(|goal| task.board.is_required(goal));
    let mut search = Search::run(mesh, model, name, &mut probes, (task, &is_wanted))?;
    for Probe { goal, aim, best, noted, .. } in probes.all.into_iter().filter(|probe| !probe.is_decided) {
        match (aim, noted) {
            (Aim::Reach, Some(fault)) => search.settle_by(task, goal, Finding::Undefined, &fault)?,
            (Aim::Reach, None) => search.settle(task, goal, Finding::Truth(false)),
            _ => search.settle(task, goal, Finding::Value(best)),
        }
    }
    if let Some(goal) = searched.classes {
        search.settle(task, goal, Finding::Value(Some(search.states().into())));
    }
    if let Some(goal) = searched.count {
        let (states, firings) = search.census()?;
        search.settle(task, goal, Finding::Counts { states, firings: Some(firings) });
    }
    Ok(())
}

impl Search<'_, '_> {
    pub fn settle(&self, task: &Task, goal: GoalId, finding: Finding) {
        if self.mesh.is_leader() {
            task.settle(goal, finding, None);
        }
    }

    pub fn wants_witness(&mut self, task: &Task, goal: GoalId) -> Result<bool, Stop> {
        self.mesh.any(self.mesh.is_leader() && task.board.is_open(goal) && task.board.wants_witness(goal))
    }

    fn settle_by(&mut self, task: &Task, goal: GoalId, finding: Finding, at: &Sighting) -> Result<(), Stop> {
        let path = self.wants_witness(task, goal)?.then(|| self.path_to(at.0, &at.1)).transpose()?;
        if self.mesh.is_leader() {
            let run = path.map(|path| self.model.run(&path, &[], None)).transpose()?;
            task.settle(goal, finding, run.map(|(moves, _)| Witness { moves, ..Witness::default() }));
        }
        Ok(())
    }

    fn census(&mut self) -> Result<(Number, Number), Stop> {
        let (layers, count) = (&self.layers, self.layers.states.count() as StateId);
        let Some(own) = self.model.census(&|visit| layers.visit(0..count, visit), &self.mesh.control)? else {
            return Ok((self.states().into(), self.firings.into()));
        };
        let all = self.mesh.gather(&[own.0.to_string(), own.1.to_string()])?;
        let sum = |part: usize| {
            let total = all.iter().try_fold(Number::ZERO, |sum, it| Some(&sum + &whole_number(&it[part])?));
            total.ok_or_else(|| Stop::beyond("a worker's count is no number"))
        };
        Ok((sum(0)?, sum(1)?))
    }
}

/// Of any length.
fn whole_number(digits: &str) -> Option<Number> {
    digits.as_bytes().chunks(1000).try_fold(Number::ZERO, |number, part| {
        Some(&(&number * &Number::from(10).pow(part.len())) + &Number::parse(str::from_utf8(part).ok()?)?)
    })
}

fn improves<T: Ord + Clone>(aim: Aim, best: &mut Option<T>, new: T) -> bool {
    let is_better =
        best.as_ref().is_none_or(|best| if aim == Aim::Lowest { new < *best } else { new > *best });
    if is_better {
        *best = Some(new);
    }
    is_better
}

impl<'t, 'a, 'b> Probes<'t, 'a, 'b> {
    pub fn new(task: &'t Task<'a, 'b>, searched: &'t Searched) -> Self {
        let probe = |&(goal, aim, _): &_| Probe { goal, aim, is_decided: false, best: None, noted: None };
        let all: Vec<_> = searched.probed.iter().map(probe).collect();
        let watches = (0..all.len()).map(|probe| Watch { probe, ..Watch::default() }).collect();
        Probes { task, searched, endless_since: None, all, watches }
    }

    /// Tries whether the way to a state that has outgrown the packing can be repeated for ever.
    pub fn look_for_growth(&mut self, search: &mut Search, culprit: &[u64]) -> Result<(), Stop> {
        if search.states() <= STATES_TO_SEE_GROWTH {
            let path = search.path_to(search.sizes.len() - 1, culprit)?;
            if search.mesh.is_leader() && self.searched.prove_unbounded(search.model, &path, self.task) {
                self.endless_since.get_or_insert_with(Instant::now);
            }
        }
        Ok(())
    }

    pub fn check_patience(&self) -> Result<(), Stop> {
        let is_spent = self.endless_since.is_some_and(|since| since.elapsed() > PATIENCE);
        if is_spent && self.task.control.resources().time_left().is_none() {
            Err(Stop::Endless)
        } else {
            Ok(())
        }
    }

    /// The state must have been expanded last.
    #[inline]
    pub fn test(&mut self, expander: &mut dyn Expander, state: &[u64]) -> Result<(), Stop> {
        for watch in &mut self.watches {
            let aim = self.all[watch.probe].aim;
            if aim == Aim::Reach && expander.is_surely_false(watch.probe, state) {
                continue;
            }
            let (is_news, kind) = match expander.probe(watch.probe, state)? {
                Reading::Rank(0) if aim == Aim::Reach => continue,
                Reading::Nothing => continue,
                Reading::Rank(rank) => (improves(aim, &mut watch.rank, rank), 0),
                Reading::Exact(value) => (improves(aim, &mut watch.exact, value), 1),
                Reading::Fault => (!std::mem::replace(&mut watch.has_faulted, true), 2),
            };
            if is_news {
                watch.unshown[kind] = Some(state.to_vec());
            }
        }
        Ok(())
    }

    pub fn take_sightings(&mut self) -> Vec<(usize, Vec<u64>)> {
        let of_watch = |watch: &mut Watch| {
            let probe = watch.probe;
            std::mem::take(&mut watch.unshown).into_iter().flatten().map(move |state| (probe, state))
        };
        self.watches.iter_mut().flat_map(of_watch).collect()
    }

    /// All shards must call this alike.
    pub fn consider(
        &mut self,
        search: &mut Search,
        expander: &mut dyn Expander,
        position: usize,
        sighting: Sighting,
    ) -> Result<(), Stop> {
        let probe = &mut self.all[position];
        if probe.is_decided {
            return Ok(());
        }
        expand_again(expander, &sighting.1)?;
        let (matters, finding) = match (expander.probe(position, &sighting.1)?, probe.aim) {
            (Reading::Rank(0), Aim::Reach) | (Reading::Nothing, _) => {
                return Err(Stop::beyond("the workers read one state differently"));
            }
            // A condition that faults may still be true in another state.
            (Reading::Fault, Aim::Reach) => (probe.noted.is_none(), None),
            (Reading::Fault, _) => (true, Some(Finding::Undefined)),
            (_, Aim::Reach) => (true, Some(Finding::Truth(true))),
            (Reading::Rank(rank), aim) => {
                (improves(aim, &mut probe.best, search.model.value_of(position, rank)), None)
            }
            (Reading::Exact(value), aim) => (improves(aim, &mut probe.best, value), None),
        };
        if let Some(finding) = finding {
            probe.is_decided = true;
            self.watches.retain(|watch| watch.probe != position);
            search.settle_by(self.task, probe.goal, finding, &sighting)?;
        }
        if matters {
            probe.noted = Some(sighting);
        }
        Ok(())
    }

    /// To consider these again gives all that is known.
    pub fn noted(&self) -> Vec<Option<Sighting>> {
        self.all.iter().map(|probe| probe.noted.clone()).collect()
    }

    pub fn repack(&mut self, recoded: impl Fn(&Vec<u64>) -> Vec<u64>) {
        self.all.iter_mut().flat_map(|probe| &mut probe.noted).for_each(|(_, state)| *state = recoded(state));
        self.watches.iter_mut().for_each(|watch| watch.rank = None);
    }
}
