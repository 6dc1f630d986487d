//! The firings of packed states, each with its rate, weight or delay.

use std::sync::Arc;

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_core::{Control, Expander, Halt, Model, Numbered, Reading, StepId, Stop};
use pnc_explicit::{Packed, PackedOptions};
use pnc_net::{ArcKind, Firing, Net, Number, Op, State, Timing, Transition, TransitionId, Type, Value};
use pnc_symmetry::Symmetries;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::Lumping;
use crate::split::{Probes, Split};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Rate,
    Weight,
    /// A weight whose ends differ.
    Interval,
    Decision,
    Delay,
}

/// A step with the numbers that it has in some states.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Kind {
    pub step: StepId,
    /// The two ends of its timing, for all the firings that it stands for.
    pub amounts: [Number; 2],
}

pub(crate) struct Reader {
    pub net: Arc<Net>,
    /// If the net has delays, this shows the outranked firings too.
    pub model: Box<dyn Model + Send>,
    pub expander: Box<dyn Expander>,
    pub probes: Probes,
    pub is_lumped: bool,
    /// For each transition, the expressions of its timing.
    timings: Vec<Vec<Split>>,
    /// What the probes have read.
    pub values: IndexSet<Option<Value>, FxBuildHasher>,
    by_rank: Vec<FxHashMap<i64, u32>>,
    pub kinds: IndexSet<Kind, FxBuildHasher>,
    pub roles: Vec<Role>,
    /// For each step that has been met, its firing, and its kind if that is the same in every state.
    steps: Vec<Option<(Firing, Option<u32>)>>,
    /// By step, number of firings and readings.
    varying: FxHashMap<SmallVec<[u64; 4]>, u32>,
    /// The kind of each successor since the last clearing.
    pub found: Vec<u32>,
    interruptions: FxHashMap<(TransitionId, TransitionId), bool>,
}

/// Whether one firing might disable a delay and enable it again. Otherwise the next marking tells.
fn may_interrupt(net: &Net, (fired, delayed): (TransitionId, TransitionId)) -> bool {
    let (rule, needed) = (&net.transition(fired).rule, net.transition(delayed).rule.reads());
    let has = |kind: ArcKind| rule.all_arcs().any(|arc| arc.kind == kind && needed.contains(&arc.place));
    has(ArcKind::Put) && (has(ArcKind::Take) || has(ArcKind::Reset) || !rule.each.is_empty())
}

impl Reader {
    pub fn new(
        net: &Arc<Net>,
        mut probes: Probes,
        lumping: Lumping,
        control: &Control,
    ) -> Result<Reader, Stop> {
        let mut levelled = net.clone();
        // A delay goes on while it is outranked, so the model must show what is outranked.
        if net.has_delays() && net.priority_levels().len() > 1 {
            if probes.exprs.iter().any(|probe| probe.contains(|op| matches!(op, Op::Enabled(_)))) {
                return Err(Stop::beyond(
                    "`enabled` cannot be in a figure where delays meet weights or priorities",
                ));
            }
            Arc::make_mut(&mut levelled).transitions.iter_mut().for_each(|it| it.priority = 0);
        }
        let timing = |it: &Transition| {
            it.timing
                .exprs()
                .dedup()
                .map(|expr| probes.split(&it.without_definitions(expr), it.rule.slots))
                .collect()
        };
        let timings = net.transitions.iter().map(timing).collect();
        let exprs = probes.exprs.iter().cloned().collect_vec();
        let fires = probes.watched.values().flat_map(|split| &split.fires).map(|(_, fires)| fires);
        let seen = exprs.iter().chain(fires).cloned().collect_vec();
        let reduction = (lumping != Lumping::Never).then(|| Symmetries::lumping(net, &seen)).flatten();
        let reduction = reduction.filter(|reduction| reduction.pays() || lumping == Lumping::Always);
        let model: Box<dyn Model + Send> = match &reduction {
            Some(reduction) => Box::new(reduction.counting(&exprs, control)?),
            None => Box::new(Packed::new(
                &levelled,
                exprs,
                PackedOptions { tells_steps: true, ..Default::default() },
                control,
            )?),
        };
        let (values, kinds, roles, steps, varying, found, interruptions) = Default::default();
        let (expander, by_rank, is_lumped) =
            (model.expander(), vec![FxHashMap::default(); probes.exprs.len()], reduction.is_some());
        Ok(Reader {
            net: net.clone(),
            model,
            expander,
            probes,
            is_lumped,
            timings,
            values,
            by_rank,
            kinds,
            roles,
            steps,
            varying,
            found,
            interruptions,
        })
    }

    pub fn clear(&mut self) {
        self.expander.clear();
        self.found.clear();
    }

    /// Makes room for the successors of a state, and repacks the stored ones.
    pub fn widen(&mut self, culprit: &[u64], states: &mut Numbered, control: &Control) -> Result<(), Stop> {
        states.widen(&mut *self.model, culprit, control)?;
        self.expander = self.model.expander();
        self.by_rank.iter_mut().for_each(FxHashMap::clear);
        Ok(())
    }

    /// Adds a state's successors and their kinds.
    #[inline]
    pub fn expand(&mut self, state: &[u64]) -> Result<(), Halt> {
        if self.expander.expand(state)?.faulty {
            return Err(
                Stop::beyond("a reachable firing faults, so the runs after it have no probability").into()
            );
        }
        for position in self.found.len()..self.expander.steps().len() {
            let (step, ways) =
                (self.expander.steps()[position], self.expander.ways().get(position).map_or(1, |it| *it));
            let kind = match self.steps.get(step.index()) {
                Some(&Some((_, Some(kind)))) if ways == 1 => kind,
                _ => self.kind(step, ways, state)?,
            };
            self.found.push(kind);
        }
        Ok(())
    }

    /// The position among the values of what a probe reads in the state that was expanded last.
    #[inline]
    pub fn read(&mut self, probe: usize, state: &[u64]) -> Result<u32, Stop> {
        let value = match self.expander.probe(probe, state)? {
            Reading::Rank(rank) => {
                return Ok(*self.by_rank[probe].entry(rank).or_insert_with(|| {
                    let is_truth = *self.probes.exprs[probe].ty() == Type::Bool;
                    let value =
                        if is_truth { (rank > 0).into() } else { self.model.value_of(probe, rank).into() };
                    self.values.insert_full(Some(value)).0 as u32
                }));
            }
            Reading::Exact(number) => Some(number.into()),
            Reading::Nothing | Reading::Fault => None,
        };
        Ok(self.values.insert_full(value).0 as u32)
    }

    pub fn firing(&self, step: StepId) -> &Firing {
        &self.steps[step.index()].as_ref().expect("a step is noted when it is met").0
    }

    pub fn priority(&self, kind: usize) -> i64 {
        self.net.transition(self.firing(self.kinds[kind].step).transition).priority
    }

    /// Whether a delay is neither the firing itself, nor disabled once that has taken its tokens and before it
    /// puts any. It goes on if it is also enabled afterwards.
    pub fn outlasts(&mut self, delay: usize, fired: usize, state: &[u64]) -> Result<bool, Stop> {
        let [own, other] = [delay, fired].map(|kind| self.kinds[kind].step);
        let pair = (self.firing(other).transition, self.firing(own).transition);
        if delay == fired
            || !*self.interruptions.entry(pair).or_insert_with(|| may_interrupt(&self.net, pair))
        {
            return Ok(delay != fired);
        }
        let marking = self.model.marking(state);
        let firings = State::new(&self.net, &marking).firings_of(pair.0, &self.firing(other).binding)?;
        let change = firings.iter().find_map(Firing::change).expect("the model has found this firing");
        let midst = marking.in_the_midst_of(change)?;
        Ok(!State::new(&self.net, &midst).firings_of(pair.1, &self.firing(own).binding)?.is_empty())
    }

    /// Which of some `fires` are true of a kind.
    pub fn fired(&self, kind: &Kind, split: &Split) -> Result<Vec<bool>, Stop> {
        let each =
            split.fires.iter().map(|(_, fires)| self.firing(kind.step).satisfies(self.model.net(), fires));
        each.try_collect().map_err(Stop::beyond)
    }

    /// The kind of the same step with the number 1.
    pub fn unweighted(&mut self, kind: usize) -> usize {
        self.number(Kind { step: self.kinds[kind].step, amounts: [Number::ONE; 2] }, self.roles[kind])
    }

    fn number(&mut self, kind: Kind, role: Role) -> usize {
        let (number, is_new) = self.kinds.insert_full(kind);
        self.roles.extend(is_new.then_some(role));
        number
    }

    fn kind(&mut self, step: StepId, ways: u64, state: &[u64]) -> Result<u32, Stop> {
        if self.steps.get(step.index()).is_none_or(Option::is_none) {
            let (transition, binding) = self.model.step(step).expect("the model tells its steps");
            self.steps.resize(self.steps.len().max(step.index() + 1), None);
            self.steps[step.index()] = Some((Firing::named(transition, binding), None));
        }
        let (id, mut key) = (self.firing(step).transition, SmallVec::from_slice(&[step.0.into(), ways]));
        for part in 0..self.timings[id.index()].len() {
            for position in 0..self.timings[id.index()][part].probes.len() {
                key.push(self.read(self.timings[id.index()][part].probes[position].1, state)?.into());
            }
        }
        if let Some(&kind) = self.varying.get(&key) {
            return Ok(kind);
        }
        let (net, splits) = (self.model.net(), &self.timings[id.index()]);
        let marking = splits.iter().any(|split| split.rest.reads_state()).then(|| self.model.marking(state));
        let (whole, frame) =
            (marking.as_ref().map(|marking| State::new(net, marking)), self.firing(step).frame(net));
        let (mut readings, mut ends) =
            (key[2..].iter().map(|&value| &self.values[value as usize]), Vec::new());
        let blame = |problem: &dyn std::fmt::Display| {
            Stop::beyond(format!("in `{}`, {problem}", net.transition_name(id)))
        };
        for split in splits {
            let value = split
                .value(frame.clone(), readings.by_ref(), whole.as_ref())
                .map_err(|fault| blame(&fault))?;
            ends.push(value.number() * &ways.into());
        }
        let amounts = [ends.first(), ends.last()].map(|end| end.cloned().unwrap_or(Number::ONE));
        amounts.iter().try_for_each(pnc_markov::vet).map_err(|stop| blame(&stop))?;
        let role = match net.transition(id).timing {
            Timing::Rate(_) => Role::Rate,
            Timing::Weight { .. } if amounts[0] == amounts[1] => Role::Weight,
            Timing::Weight { .. } => Role::Interval,
            Timing::Decision => Role::Decision,
            Timing::Delay { .. } | Timing::Drawn(..) | Timing::Free => Role::Delay,
        };
        let kind = self.number(Kind { step, amounts }, role);
        match &mut self.steps[step.index()] {
            _ if marking.is_some() => {}
            Some((_, fixed)) if key[1..] == [1] => *fixed = Some(kind as u32),
            _ => drop(self.varying.insert(key, kind as u32)),
        }
        Ok(kind as u32)
    }
}
