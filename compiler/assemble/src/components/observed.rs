//! What a thread can do without anything else noticing.

use std::collections::BTreeSet;

use pnc_net::{Expr, LabelId, Net, Op, PlaceId, Reading, Temporal};
use rustc_hash::FxHashMap;

use super::Assembled;
use super::graph::{Graph, Instruction};

pub(super) struct Observed {
    /// Whether nothing counts steps, or depends on just when a thread arrives somewhere.
    may_merge: bool,
    /// For each thread, whether fairness to another party depends on where it stands.
    is_awaited: Vec<bool>,
    in_properties: BTreeSet<PlaceId>,
    readers: FxHashMap<PlaceId, BTreeSet<usize>>,
    writers: FxHashMap<PlaceId, BTreeSet<usize>>,
    labels: BTreeSet<LabelId>,
}

/// The same, for one thread.
pub(super) struct Sight<'a> {
    observed: &'a Observed,
    thread: usize,
}

impl Observed {
    pub fn in_net(net: &Net, assembled: &Assembled, graphs: &[Graph], reading: Reading) -> Observed {
        let formulas = || net.properties.iter().chain(&assembled.invariants).map(|it| &it.formula);
        let mut labels = BTreeSet::new();
        for formula in formulas() {
            formula.visit(&mut |node| {
                if let Op::Enabled(label) | Op::Fires(label) = node.op() {
                    labels.insert(*label);
                }
            });
        }
        let (mut readers, mut writers) = <(FxHashMap<_, BTreeSet<_>>, FxHashMap<_, BTreeSet<_>>)>::default();
        for (thread, graph) in graphs.iter().enumerate() {
            for instruction in graph.nodes.iter().map(|node| &node.instruction) {
                for (slots, users) in
                    [(instruction.reads(), &mut readers), (instruction.writes(), &mut writers)]
                {
                    for place in slots.iter().filter_map(|&slot| graph.slot(slot).variable) {
                        users.entry(place).or_default().insert(thread);
                    }
                }
            }
        }
        let has_priorities =
            net.transitions.iter().chain(assembled.offered.values()).any(|it| it.priority != 0);
        let meets =
            |graph: &Graph| graph.nodes.iter().any(|node| matches!(node.instruction, Instruction::Meet(..)));
        Observed {
            may_merge: labels.is_empty()
                && !has_priorities
                && reading == Reading::Untimed
                && net.properties.iter().all(|it| ignores_stuttering(&it.formula))
                && assembled.invariants.iter().all(|it| only_demands_progress(&it.formula, true)),
            is_awaited: graphs.iter().map(|graph| !net.fairness.is_empty() && meets(graph)).collect(),
            in_properties: formulas().flat_map(Expr::places).collect(),
            readers,
            writers,
            labels,
        }
    }

    pub fn by(&self, thread: usize) -> Sight<'_> {
        Sight { observed: self, thread }
    }
}

impl Sight<'_> {
    pub fn may_merge(&self) -> bool {
        self.observed.may_merge && !self.observed.is_awaited[self.thread]
    }

    fn has_others(&self, users: &FxHashMap<PlaceId, BTreeSet<usize>>, variable: PlaceId) -> bool {
        users.get(&variable).is_some_and(|users| users.iter().any(|&user| user != self.thread))
    }

    pub fn may_change(&self, variable: PlaceId) -> bool {
        self.has_others(&self.observed.writers, variable)
    }

    pub fn is_noticed(&self, variable: PlaceId) -> bool {
        self.may_change(variable)
            || self.has_others(&self.observed.readers, variable)
            || self.observed.in_properties.contains(&variable)
    }

    /// Whether an `enabled` or a `fires` names it.
    pub fn is_named(&self, label: LabelId) -> bool {
        self.observed.labels.contains(&label)
    }
}

/// A merged step may reach a deadlock at once, so the state just before one may be missing.
fn ignores_stuttering(formula: &Expr) -> bool {
    let is_invariant =
        matches!(formula.op(), Op::Temporal(Temporal::Always, _)) && !formula.arg(0).reads_runs();
    !formula.contains(|op| matches!(op, Op::Temporal(Temporal::Next, _)))
        && (formula.places().is_empty()
            || only_demands_progress(formula, true) && is_invariant
            || !has_deadlock(formula))
}

fn has_deadlock(formula: &Expr) -> bool {
    formula.contains(|op| *op == Op::Deadlock)
}

/// Whether a deadlock can only work against the formula having this truth.
fn only_demands_progress(formula: &Expr, truth: bool) -> bool {
    let inner = |part: &Expr, truth| pnc_net::deep(|| only_demands_progress(part, truth));
    match formula.op() {
        Op::Deadlock => !truth,
        Op::Not => inner(formula.arg(0), !truth),
        Op::And | Op::Or | Op::Temporal(..) => formula.args().iter().all(|part| inner(part, truth)),
        Op::If if formula.arg(2).is_true() => inner(formula.arg(0), !truth) && inner(formula.arg(1), truth),
        _ => !has_deadlock(formula),
    }
}
