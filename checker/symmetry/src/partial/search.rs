//! The search with partial symmetry. It follows symmetric transitions first, from the coarsest nodes, so
//! that most asymmetric firings are seen to lead to known states before any block is split for them.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use itertools::Itertools;
use pnc_core::{Finding, GoalId, Halt, Model, Reading, Stop, Task};
use pnc_net::{Evaluator, Firing, Frame, Marking, Move, State, Value, Witness};

use super::atlas::{Atlas, NodeId, Origin};
use super::grains::{COARSEST, GrainId, Grains, Members};
use super::relax::Relaxed;
use super::watch::{Doubts, Watch};
use crate::canon::Trouble;
use crate::expander::Firings;
use crate::{Group, Quotient};

/// Why a search did not come to its end.
enum Break {
    /// The successors of this state need a wider packing.
    Outgrown(Vec<u64>),
    Trouble(Trouble),
}

impl<T: Into<Trouble>> From<T> for Break {
    fn from(trouble: T) -> Break {
        Break::Trouble(trouble.into())
    }
}

/// What the relaxed net does in a state, but for images under swaps of twins.
#[derive(Default)]
struct Outlook {
    /// The successors by symmetric transitions, which are real.
    sure: Vec<Vec<u64>>,
    /// Those by stand-ins, each with the position of its asymmetric transition.
    possible: Vec<(usize, Vec<u64>)>,
    doubts: Doubts,
}

struct Search<'s, 'a, 'b> {
    relaxed: &'s Relaxed,
    model: &'s Quotient,
    task: &'s Task<'a, 'b>,
    firings: Firings,
    atlas: Atlas,
    watches: Vec<Watch>,
    lowest_priority: i64,
    has_priorities: bool,
    /// The coarsest first.
    waiting: BinaryHeap<(u64, Reverse<NodeId>)>,
    /// Those that enable a stand-in, the one with the fewest states first.
    touched: BinaryHeap<Reverse<(u64, NodeId)>>,
}

pub(super) fn search(relaxed: &Relaxed, group: &Group, goals: &[GoalId], task: &Task) -> Result<(), Stop> {
    let watch = |&goal: &GoalId| Watch::new(relaxed, goal, task.board.question(goal));
    let probes = goals.iter().filter_map(watch).map(|watch| watch.probe).collect_vec();
    let mut model = Quotient::telling_steps(&relaxed.net, group, &probes, &task.control)?;
    let priorities = relaxed.real.transitions.iter().map(|transition| transition.priority);
    loop {
        let mut search = Search {
            relaxed,
            model: &model,
            task,
            firings: Firings::of(&model),
            atlas: Atlas::new(Grains::new(&model.stage, &task.control)?),
            watches: goals.iter().filter_map(watch).collect(),
            lowest_priority: priorities.clone().min().unwrap_or(0),
            has_priorities: !priorities.clone().all_equal(),
            waiting: BinaryHeap::new(),
            touched: BinaryHeap::new(),
        };
        let (result, count) = (search.run(), search.atlas.count());
        // A packing is widened only a few times, and mostly early, so the search just starts again.
        let culprit = match result {
            Ok(()) => return Ok(()),
            Err(Break::Outgrown(culprit)) => culprit,
            Err(Break::Trouble(Trouble::Misfit(place, mut tokens))) => {
                model.packed.expect(place, &mut tokens);
                model.packed.initial()
            }
            Err(Break::Trouble(Trouble::Stop(stop))) => return Err(stop),
            Err(Break::Trouble(Trouble::Crowded(_))) => unreachable!("no block is abridged"),
        };
        drop(model.widen_packing(&culprit, &|_| {}, count, &task.control)?);
    }
}

impl Search<'_, '_, '_> {
    fn run(&mut self) -> Result<(), Break> {
        self.add(COARSEST, &self.model.packed.initial(), || Origin::Start)?;
        loop {
            self.poll(0)?;
            let (node, is_new) = match self.waiting.pop() {
                Some((_, Reverse(node))) => (node, true),
                None if let Some(Reverse((_, node))) = self.touched.pop() => (node, false),
                None => return self.conclude(),
            };
            let Some((grain, state)) = self.current(node)? else { continue };
            let outlook = self.look(grain, &state)?;
            if is_new { self.visit(node, &state, outlook)? } else { self.split(node, outlook)? }
        }
    }

    fn poll(&self, more_bytes: u64) -> Result<(), Stop> {
        self.task.control.report(self.atlas.count() as u64, self.atlas.bytes() + more_bytes);
        let is_needed = self.watches.iter().any(|watch| self.task.board.is_required(watch.goal));
        if is_needed { self.task.poll() } else { Err(Stop::NotNeeded) }
    }

    /// None if a coarser node has taken its place.
    fn current(&mut self, node: NodeId) -> Result<Option<(GrainId, Vec<u64>)>, Break> {
        let (grain, state) = self.atlas.node(node);
        let state = state.to_vec();
        Ok((!self.atlas.is_subsumed(grain, &state)?).then_some((grain, state)))
    }

    fn add(&mut self, grain: GrainId, state: &[u64], origin: impl FnOnce() -> Origin) -> Result<(), Break> {
        if let Some(node) = self.atlas.add(grain, state, origin)? {
            // Floats that are not negative are in the order of their bits.
            self.waiting
                .push((self.atlas.grains.bits(self.atlas.node(node).0).abs().to_bits(), Reverse(node)));
        }
        Ok(())
    }

    fn step(&mut self, parent: NodeId, grain: GrainId, from: &[u64], to: &[u64]) -> Result<(), Break> {
        self.add(grain, to, || Origin::Step { parent, grain, states: [from, to].concat().into() })
    }

    fn look(&mut self, grain: GrainId, state: &[u64]) -> Result<Outlook, Break> {
        let expansion = self.firings.expand(state).map_err(|halt| match halt {
            Halt::Outgrown => Break::Outgrown(state.to_vec()),
            Halt::Stop(stop) => stop.into(),
        })?;
        let (twins, mut outlook) = (self.atlas.grains.twins(grain, state), Outlook::default());
        for (successor, step, _) in self.firings.first(state.len(), &twins) {
            let (transition, _) = step.and_then(|it| self.model.packed.step(it)).expect("it tells its steps");
            match self.relaxed.stood_for(transition) {
                Some(asymmetric) => outlook.possible.push((asymmetric, successor.to_vec())),
                None => outlook.sure.push(successor.to_vec()),
            }
        }
        let mut enabled =
            outlook.possible.iter().map(|(asymmetric, _)| &self.relaxed.asymmetric[*asymmetric]);
        // A firing that faults is enabled too, and may be that of any stand-in.
        let is_touched = expansion.faulty || !outlook.possible.is_empty();
        let may_outrank = expansion.faulty && self.has_priorities
            || (enabled.clone())
                .any(|it| self.relaxed.real.transition(it.transition).priority > self.lowest_priority);
        outlook.doubts = Doubts {
            of_asymmetric: is_touched,
            of_all: may_outrank && outlook.sure.is_empty(),
            of_deadlock: is_touched && outlook.sure.is_empty(),
            of_faults: expansion.faulty || enabled.any(|it| it.is_fallible),
        };
        Ok(outlook)
    }

    /// Asks the questions, and follows the symmetric transitions.
    fn visit(&mut self, node: NodeId, state: &[u64], outlook: Outlook) -> Result<(), Break> {
        for probe in 0..self.watches.len() {
            let watch = &mut self.watches[probe];
            if !self.task.board.is_open(watch.goal) {
                continue;
            } else if watch.minds(outlook.doubts) {
                watch.doubtful.push(node);
                continue;
            }
            let reading = match self.firings.inner.probe(probe, state)? {
                Reading::Rank(rank) if watch.is_condition() => Ok(Some(Value::Bool(rank != 0))),
                Reading::Rank(rank) => Ok(Some(self.model.value_of(probe, rank).into())),
                Reading::Exact(number) => Ok(Some(number.into())),
                Reading::Nothing => Ok(None),
                Reading::Fault => Err(()),
            };
            self.note(probe, reading, node, state)?;
        }
        let grain = self.atlas.node(node).0;
        outlook.sure.iter().try_for_each(|successor| self.step(node, grain, state, successor))?;
        if outlook.doubts.of_all || !outlook.possible.is_empty() {
            self.touched.push(Reverse((self.atlas.grains.images(grain, state)?.unwrap_or(u64::MAX), node)));
        }
        Ok(())
    }

    fn note(
        &mut self,
        probe: usize,
        reading: Result<Option<Value>, ()>,
        node: NodeId,
        state: &[u64],
    ) -> Result<(), Break> {
        if self.watches[probe].note(reading) {
            let goal = self.watches[probe].goal;
            let path =
                self.task.board.wants_witness(goal).then(|| self.atlas.path(node, state)).transpose()?;
            let step = |state: Vec<u64>| {
                let step = Move { step: None, to: Some(self.model.packed.marking(&state)) };
                if let Some(folding) = &self.relaxed.folding { folding.unfold(step) } else { step }
            };
            let witness = path
                .map(|path| Witness { moves: path.into_iter().map(step).collect(), ..Witness::default() });
            self.task.settle(goal, Finding::Truth(true), witness);
        }
        Ok(())
    }

    /// Follows the asymmetric transitions that may lead to a new state.
    fn split(&mut self, node: NodeId, outlook: Outlook) -> Result<(), Break> {
        let (relaxed, grain) = (self.relaxed, self.atlas.node(node).0);
        if outlook.doubts.of_all {
            return self.fire(node, &relaxed.exact, |state| state.firings().map(<[Firing]>::to_vec));
        }
        let mut needed = vec![false; relaxed.asymmetric.len()];
        for (asymmetric, successor) in &outlook.possible {
            needed[*asymmetric] = needed[*asymmetric]
                || !relaxed.asymmetric[*asymmetric].keeps_effect
                || !self.atlas.covers(grain, successor)?;
        }
        for (asymmetric, _) in relaxed.asymmetric.iter().zip(needed).filter(|(_, needed)| *needed) {
            for case in &asymmetric.cases {
                self.fire(node, &case.group, |state| state.firings_of(asymmetric.transition, &case.given))?;
            }
        }
        Ok(())
    }

    /// Visits one of each class that a group leaves of a node's states, for as long as `visit` says so.
    fn each_member(
        &mut self,
        node: NodeId,
        group: &Group,
        mut visit: impl FnMut(&mut Self, GrainId, &[u64], &Marking) -> Result<bool, Break>,
    ) -> Result<(), Break> {
        let (coarse, state) = self.atlas.node(node);
        let state = state.to_vec();
        let fine = self.atlas.grains.meet(coarse, group)?;
        let mut members = Members::of(&mut self.atlas.grains, coarse, fine, &state)?;
        while let Some(member) = members.next(&mut self.atlas.grains)? {
            self.poll(members.bytes())?;
            if !visit(self, fine, &member, &self.model.packed.marking(&member))? {
                break;
            }
        }
        Ok(())
    }

    /// Makes some firings of the real net, which the group must map onto each other, in a node's states.
    fn fire(
        &mut self,
        node: NodeId,
        group: &Group,
        firings: impl Fn(&State) -> Result<Vec<Firing>, pnc_net::Limit>,
    ) -> Result<(), Break> {
        let (net, stage) = (&*self.relaxed.real, &*self.model.stage);
        self.each_member(node, group, |this, fine, member, marking| {
            let firings = firings(&State::new(net, marking)).map_err(Stop::from)?;
            for change in firings.iter().filter_map(Firing::change) {
                this.step(node, fine, member, &stage.changed(member, marking, change)?)?;
            }
            Ok(true)
        })
    }

    /// All states are known. The questions that leave no doubt are answered first.
    fn conclude(&mut self) -> Result<(), Break> {
        let relaxed = self.relaxed;
        for probe in (0..self.watches.len()).sorted_by_key(|&probe| self.watches[probe].doubtful.len()) {
            let (goal, board) = (self.watches[probe].goal, self.task.board);
            for node in std::mem::take(&mut self.watches[probe].doubtful) {
                if !board.is_open(goal) || self.current(node)?.is_none() {
                    continue;
                }
                self.each_member(node, &relaxed.exact, |this, _, member, marking| {
                    let state = State::new(&relaxed.real, marking);
                    let reading = match Evaluator::in_state(&state)
                        .fold(&this.watches[probe].probe, &mut Frame::default())
                    {
                        Err(fault) if let Some(limit) = fault.as_limit() => {
                            return Err(Stop::from(limit).into());
                        }
                        other => other.map_err(drop),
                    };
                    this.note(probe, reading, node, member).map(|()| board.is_open(goal))
                })?;
            }
            if let Some(finding) = self.watches[probe].finding().filter(|_| board.is_open(goal)) {
                self.task.settle(goal, finding, None);
            }
        }
        Ok(())
    }
}
