//! Which transitions of the flat net signal which, and in what order they can join a step.

use std::collections::BTreeSet;

use itertools::Itertools;
use pnc_net::{InstanceId, LabelId, Net, Timing, TransitionId};
use pnc_source::{Code, Diagnostic, abridged};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::body::with_places;
use crate::components::Assembled;
use crate::tree::Problems;
use crate::{Part, Signal};

pub(super) struct Wiring {
    /// By target, with the labels and places of the flat net.
    signals: FxHashMap<LabelId, Vec<(InstanceId, Signal)>>,
    /// For each transition, those that it may force directly, with the source and the target of a signal.
    onward: Vec<Vec<Wire>>,
    /// For each forced transition, its position in an order that has sources before targets.
    ranks: FxHashMap<TransitionId, usize>,
}

#[derive(Clone, Copy)]
struct Wire {
    to: TransitionId,
    source: LabelId,
    target: LabelId,
}

impl Wiring {
    /// None if there is an error.
    pub fn of(net: &Net, assembled: &Assembled, problems: &mut Problems) -> Option<Wiring> {
        let signals = flat_signals(assembled, problems);
        let roles = |id| net.transition(id).roles.iter().map(move |role| (role.label, id));
        let players = net.transition_ids().flat_map(roles).into_group_map();
        let playing = |label| players.get(&label).into_iter().flatten().copied();
        let (mut onward, mut ranks) = (vec![Vec::new(); net.transitions.len()], FxHashMap::default());
        for (instance, signal) in &signals {
            let target = signal.target.transition;
            if let Some(error) = objection(net, assembled, signal, playing(target)) {
                problems.report(assembled.tree, *instance, signal.span, || error);
            }
            ranks.extend(playing(target).map(|id| (id, 0)));
            for source in signal.sources.iter().map(|source| source.transition) {
                for from in playing(source) {
                    onward[from.index()].extend(playing(target).map(|to| Wire { to, source, target }));
                }
            }
        }
        let signals =
            signals.into_iter().into_group_map_by(|(_, it)| it.target.transition).into_iter().collect();
        let mut wiring = Wiring { signals, onward, ranks };
        if let Err(cycle) = wiring.rank() {
            let (instance, error) = wiring.refusal_of(net, &cycle);
            problems.report(assembled.tree, instance, error.span, || error);
        }
        problems.found.is_empty().then_some(wiring)
    }

    pub fn is_forced(&self, transition: TransitionId) -> bool {
        self.ranks.contains_key(&transition)
    }

    /// The signals of which one must reach a label. None if it is no target.
    pub fn signals_to(&self, label: LabelId) -> Option<impl Iterator<Item = &Signal>> {
        Some(self.signals.get(&label)?.iter().map(|(_, signal)| signal))
    }

    /// All that a transition may force, sources before targets.
    pub fn reached_from(&self, spontaneous: TransitionId) -> Vec<TransitionId> {
        let (mut found, mut pending) = (FxHashSet::default(), vec![spontaneous]);
        while let Some(from) = pending.pop() {
            pending
                .extend(self.onward[from.index()].iter().map(|wire| wire.to).filter(|&to| found.insert(to)));
        }
        found.into_iter().sorted_by_key(|id| self.ranks[id]).collect()
    }

    /// Gives a cycle if there is no order.
    fn rank(&mut self) -> Result<(), Vec<Wire>> {
        let wires = || {
            self.ranks.keys().flat_map(|&from| self.onward[from.index()].iter().map(move |it| (from, *it)))
        };
        let mut awaited = wires().map(|(_, wire)| wire.to).counts();
        let mut ready: BTreeSet<_> =
            self.ranks.keys().copied().filter(|id| !awaited.contains_key(id)).collect();
        let mut ranks = FxHashMap::default();
        while let Some(id) = ready.pop_first() {
            ranks.insert(id, ranks.len());
            for wire in &self.onward[id.index()] {
                awaited.entry(wire.to).and_modify(|count| *count -= 1);
                ready.extend((awaited[&wire.to] == 0).then_some(wire.to));
            }
        }
        // Each that is left has a source that is left, so the way back from any of them ends in a cycle.
        let left = wires().filter(|(from, _)| !ranks.contains_key(from)).sorted_by_key(|(from, _)| *from);
        let back: FxHashMap<_, _> = left.map(|(from, wire)| (wire.to, (from, wire))).collect();
        let Some(&last) = back.keys().min() else {
            self.ranks = ranks;
            return Ok(());
        };
        let way_back = |start| std::iter::successors(Some(start), |id| Some(back[id].0));
        let on_cycle = way_back(last).duplicates().next().expect("the way back goes on for ever");
        let before = way_back(on_cycle).skip(1).take_while_inclusive(|&id| id != on_cycle);
        Err(before.map(|id| back[&id].1).collect_vec().into_iter().rev().collect())
    }

    fn refusal_of(&self, net: &Net, cycle: &[Wire]) -> (InstanceId, Diagnostic) {
        let statement = |wire: &Wire| {
            let has_source = |it: &Signal| it.sources.iter().any(|source| source.transition == wire.source);
            self.signals[&wire.target].iter().find(|(_, it)| has_source(it)).expect("a wire has a signal")
        };
        let told =
            |wire: &Wire| format!("`{}` -> `{}`", net.label_name(wire.source), net.label_name(wire.target));
        let (instance, last) =
            cycle.iter().map(statement).max_by_key(|(_, it)| it.span).expect("a cycle has a wire");
        let message =
            format!("signals form a cycle: {}", abridged(cycle.iter().map(told).collect_vec().into_iter()));
        let help = "let a place carry one of them on to a later step";
        (*instance, Diagnostic::new(Code::Signal, last.span, message).help(help))
    }
}

fn flat_signals(
    Assembled { tree, places, .. }: &Assembled,
    problems: &mut Problems,
) -> Vec<(InstanceId, Signal)> {
    let mut all = Vec::new();
    for (instance, node) in tree.each() {
        let mut flat = |end: &Part| {
            let place = |slot| places.id(node.place(slot));
            let arguments =
                end.arguments.iter().map(|it| Some(with_places(it.as_ref()?, &place))).collect_vec();
            arguments.iter().flatten().for_each(|argument| places.check_reads(tree, argument, problems));
            Part { transition: node.label(end.transition), arguments }
        };
        for signal in &node.module.signals {
            let sources = signal.sources.iter().map(&mut flat).collect();
            all.push((instance, Signal { sources, target: flat(&signal.target), ..*signal }));
        }
    }
    all
}

/// Why a target cannot be forced.
fn objection(
    net: &Net,
    assembled: &Assembled,
    signal: &Signal,
    mut players: impl Iterator<Item = TransitionId>,
) -> Option<Diagnostic> {
    let target = signal.target.transition;
    let error = |flaw: &str| {
        Diagnostic::new(
            Code::Signal,
            signal.span,
            format!("`{}` is the target of a signal, so it {flaw}", net.label_name(target)),
        )
    };
    if assembled.offered.values().any(|offered| offered.plays(target)) {
        return Some(error("cannot be called through a `link`"));
    }
    players.find_map(|id| {
        let transition = net.transition(id);
        let flaw = match transition.timing {
            Timing::Free if transition.priority == 0 => return None,
            Timing::Free => "has no priority of its own",
            _ => "has no delay, rate or weight of its own",
        };
        let help = "a step takes that of its spontaneous transition";
        Some(error(flaw).label(transition.origin.span, "this one states it").help(help))
    })
}
