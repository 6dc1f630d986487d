//! What one run tells about the checks.
//!
//! A run refutes a check once no continuation could satisfy it, which is when the check's automaton has no
//! state left. It proves `some f` once it refutes `not f`. Whatever cannot be read is taken to be either way.
//! In a net with delays, an obligation takes the place of the automaton.

use std::ops::Range;

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_net::{Expr, Firing, Net, Op, Property, Temporal, Type};
use pnc_temporal::{Atom, Automaton, Edge, Formulas};

use crate::obligation::{Atoms, Obligation};

/// The states of an automaton are the bits of one word.
const MOST_STATES: usize = 64;
const MOST_PARTS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// Nothing has settled it so far.
    Open,
    Broken,
    Shown,
    /// It is a measure, or speaks of more runs than one.
    Unwatched,
}

enum Letter {
    Condition(usize),
    Fires(Expr),
}

enum Demand {
    /// By its position among the conditions.
    Always(usize),
    Accepted(Automaton, Vec<Letter>),
    /// By its position among the obligations.
    Obliged(usize),
}

/// Something that a run keeps, until it settles a check by failing to.
pub(crate) struct Watch {
    pub check: usize,
    pub part: Expr,
    pub outcome: Standing,
    demand: Demand,
}

pub(crate) struct Monitor {
    pub checks: Vec<Property>,
    /// In the order of their checks.
    pub watches: Vec<Watch>,
    pub conditions: IndexSet<Expr>,
    /// Those at the start, and the `fires` in them.
    pub obligations: Vec<Obligation>,
    pub fires: IndexSet<Expr>,
    /// For each check, into how many parts it falls.
    parts: Vec<usize>,
}

/// For each watch, the states that its automaton may be in.
pub(crate) type Progress = Vec<u64>;
/// That of each condition, unless it has none.
pub(crate) type Truths = [Option<bool>];

/// Parts that must all hold.
fn conjuncts(formula: &Expr) -> Vec<Expr> {
    match formula.op() {
        Op::And if formula.reads_runs() => formula.args().iter().flat_map(conjuncts).collect(),
        Op::Temporal(Temporal::Every, _) => conjuncts(formula.arg(0)),
        Op::Temporal(Temporal::Always, None)
            if *formula.arg(0).op() == Op::And && formula.arg(0).reads_runs() =>
        {
            let always = |part: &Expr| conjuncts(&formula.with(formula.op().clone(), vec![part.clone()]));
            formula.arg(0).args().iter().flat_map(always).collect()
        }
        _ => vec![formula.clone()],
    }
}

fn invariant(formula: &Expr) -> Option<Expr> {
    let (formula, is_negated) =
        if *formula.op() == Op::Not { (formula.arg(0), true) } else { (formula, false) };
    match (formula.op(), formula.args(), is_negated) {
        (Op::Temporal(Temporal::Always, None), [kept], false) if !kept.reads_runs() => Some(kept.clone()),
        (Op::Temporal(Temporal::Eventually, None), [shunned], true) if !shunned.reads_runs() => {
            Some(shunned.negated())
        }
        _ => None,
    }
}

impl Monitor {
    pub fn new(net: &Net, checks: &[Property]) -> Monitor {
        let mut monitor = Monitor {
            checks: checks.to_vec(),
            watches: Vec::new(),
            conditions: IndexSet::new(),
            obligations: Vec::new(),
            fires: IndexSet::new(),
            parts: vec![0; checks.len()],
        };
        for (check, property) in checks.iter().enumerate().filter(|(_, it)| *it.formula.ty() == Type::Bool) {
            let parts =
                pnc_temporal::connected(net, &property.formula).map_or(Vec::new(), |it| conjuncts(&it));
            monitor.parts[check] = parts.len();
            let is_some = |formula: &Expr| matches!(formula.op(), Op::Temporal(Temporal::Some, _));
            for part in parts.iter().take(MOST_PARTS) {
                let (kept, outcome) = match part.op() {
                    _ if is_some(part) && parts.len() == 1 => (part.arg(0).negated(), Standing::Shown),
                    Op::Not if is_some(part.arg(0)) => (part.arg(0).arg(0).negated(), Standing::Broken),
                    _ => (part.clone(), Standing::Broken),
                };
                let watch = monitor.demand(net, &kept).map(|demand| Watch {
                    check,
                    part: part.clone(),
                    outcome,
                    demand,
                });
                monitor.watches.extend(watch);
            }
        }
        monitor
    }

    fn demand(&mut self, net: &Net, kept: &Expr) -> Option<Demand> {
        if let Some(condition) = invariant(kept) {
            return Some(Demand::Always(self.conditions.insert_full(condition).0));
        } else if net.has_delays() {
            self.obligations
                .push(Atoms { conditions: &mut self.conditions, fires: &mut self.fires }.read(kept)?);
            return Some(Demand::Obliged(self.obligations.len() - 1));
        }
        let mut formulas = Formulas::default();
        let formula = formulas.read(kept, &|_| None).ok()?;
        if formulas.atoms_of(formula).any(|atom| matches!(atom, Atom::Some(_))) {
            return None;
        }
        let automaton = Automaton::of(&formulas, formula).ok().filter(|it| it.edges.len() <= MOST_STATES)?;
        let letters = automaton.atoms.iter().map(|&atom| match formulas.atom(atom) {
            Atom::State(position) => {
                Some(Letter::Condition(self.conditions.insert_full(formulas.condition(*position).clone()).0))
            }
            Atom::Step(fires) => Some(Letter::Fires(fires.clone())),
            Atom::Some(_) => None,
        });
        let letters = letters.collect::<Option<_>>()?;
        Some(Demand::Accepted(automaton, letters))
    }

    pub fn start(&self) -> Progress {
        vec![1; self.watches.len()]
    }

    /// The positions of a check's watches.
    pub fn watches_of(&self, check: usize) -> Range<usize> {
        let before = |check: usize| self.watches.partition_point(|watch| watch.check < check);
        before(check)..before(check + 1)
    }

    /// The watches of a check that can break it.
    pub fn refuting(&self, check: usize) -> impl Iterator<Item = &Watch> {
        self.watches[self.watches_of(check)].iter().filter(|watch| watch.outcome == Standing::Broken)
    }

    /// Whether every run that breaks the check is seen to.
    pub fn sees_all_of(&self, check: usize) -> bool {
        // An obligation is blind to cycles, and to what the clocks have made inevitable.
        let refuting = self.refuting(check).filter(|it| !matches!(it.demand, Demand::Obliged(_)));
        self.parts[check] > 0 && refuting.count() == self.parts[check]
    }

    /// The positions of the watches that have an obligation, each with that of the obligation.
    pub fn obliging(&self) -> impl Iterator<Item = (usize, usize)> {
        self.watches.iter().enumerate().filter_map(|(watch, it)| {
            if let Demand::Obliged(obligation) = it.demand { Some((watch, obligation)) } else { None }
        })
    }

    /// The positions of the conditions that a watch reads.
    pub fn read_by(&self, watch: &Watch) -> Vec<usize> {
        match &watch.demand {
            Demand::Always(condition) => vec![*condition],
            Demand::Obliged(_) => (0..self.conditions.len()).collect(),
            Demand::Accepted(_, letters) => letters
                .iter()
                .filter_map(|it| if let Letter::Condition(condition) = it { Some(*condition) } else { None })
                .collect(),
        }
    }

    pub fn looks_at_steps(&self) -> bool {
        let speaks_of_step = |letter: &Letter| matches!(letter, Letter::Fires(_));
        self.watches.iter().any(
            |it| matches!(&it.demand, Demand::Accepted(_, letters) if letters.iter().any(speaks_of_step)),
        )
    }

    /// Reads a state, whatever step will leave it.
    #[inline]
    pub fn arrive(&self, progress: &mut Progress, truths: &Truths) {
        for (watch, states) in self.watches.iter().zip(progress) {
            *states = match &watch.demand {
                Demand::Always(condition) => *states & u64::from(truths[*condition] != Some(false)),
                Demand::Obliged(_) => *states,
                Demand::Accepted(automaton, letters) => {
                    let allows = allowing(letters, truths, &|_| None);
                    let alive = members(*states).filter(|&state| automaton.edges[state].iter().any(&allows));
                    alive.fold(0, |all, state| all | 1 << state)
                }
            };
        }
    }

    /// Reads that state with its step.
    #[inline]
    pub fn leave(&self, progress: &mut Progress, truths: &Truths, fires: &dyn Fn(&Expr) -> Option<bool>) {
        for (watch, states) in self.watches.iter().zip(progress) {
            if let Demand::Accepted(automaton, letters) = &watch.demand {
                let allows = allowing(letters, truths, fires);
                let edges =
                    members(*states).flat_map(|state| &automaton.edges[state]).filter(|edge| allows(edge));
                *states = edges.fold(0, |all, edge| all | 1 << edge.target);
            }
        }
    }

    /// Reads a cycle of states with their steps, again and again. A run that has ended has one state and no step.
    pub fn repeat(&self, net: &Net, progress: &mut Progress, cycle: &[(&Truths, Option<&Firing>)]) {
        for (watch, states) in self.watches.iter().zip(progress) {
            let Demand::Accepted(automaton, letters) = &watch.demand else { continue };
            // The product with the cycle, as far as it is reachable.
            let (mut pairs, mut edges) =
                (members(*states).map(|state| (state, 0)).collect::<IndexSet<_>>(), Vec::new());
            while let Some(&(state, at)) = pairs.get_index(edges.len()) {
                let (truths, firing) = cycle[at];
                let allows = allowing(letters, truths, &|fires| {
                    firing.map_or(Some(false), |it| it.satisfies(net, fires).ok())
                });
                let onward = automaton.edges[state].iter().filter(|edge| allows(edge)).map(|edge| {
                    let target = pairs.insert_full((edge.target as usize, (at + 1) % cycle.len())).0 as u32;
                    Edge { target, ..*edge }
                });
                edges.push(onward.collect_vec());
            }
            let product = Automaton { atoms: Vec::new(), edges, sink: None };
            if !product.accepting(&product.components()).contains(&true) {
                *states = 0;
            }
        }
    }

    pub fn standing(&self, check: usize, progress: &Progress) -> Standing {
        let mut own = self.watches_of(check);
        let otherwise = if own.is_empty() { Standing::Unwatched } else { Standing::Open };
        own.find(|&watch| progress[watch] == 0).map_or(otherwise, |watch| self.watches[watch].outcome)
    }

    /// What the watch demands of every state, if that is all it does.
    pub fn condition(&self, watch: &Watch) -> Option<&Expr> {
        if let Demand::Always(condition) = watch.demand { self.conditions.get_index(condition) } else { None }
    }
}

fn members(mut states: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (states != 0).then(|| states.trailing_zeros())?;
        states &= states - 1;
        Some(first as usize)
    })
}

#[inline]
fn allowing(
    letters: &[Letter],
    truths: &Truths,
    fires: &dyn Fn(&Expr) -> Option<bool>,
) -> impl Fn(&Edge) -> bool + use<> {
    let (mut are_true, mut are_false) = (0, 0);
    for (position, letter) in letters.iter().enumerate() {
        let truth = match letter {
            Letter::Condition(condition) => truths[*condition],
            Letter::Fires(expr) => fires(expr),
        };
        are_true |= u64::from(truth == Some(true)) << position;
        are_false |= u64::from(truth == Some(false)) << position;
    }
    move |edge| edge.wants_true & are_false == 0 && edge.wants_false & are_true == 0
}
