//! Decides a formula in every state, by fixed points on the product of the graph and the formula's automaton.
//!
//! The nodes that lie on fair cycles, or between them, are found as by Kesten, Pnueli and Raviv ("Algorithmic
//! Verification of Linear Temporal Logic Specifications", 1998), with the trimming of OWCTY: a node is dropped
//! if it has no arc to another, or cannot reach all that it owes. 64 obligations are followed at once.

use std::cell::Cell;
use std::collections::VecDeque;
use std::time::Instant;

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use pnc_core::{Finding, GoalId, StateId, StepId, Stop, Task};
use pnc_explicit::Searched;
use pnc_temporal::{Atom, Automaton, Edge, FormulaId, Formulas};
use rustc_hash::FxHashMap;

use crate::graph::{Graph, Source};
use crate::probes::Probes;
use crate::search::{ROUND, Search};
use crate::{Mesh, Packable};

/// A state of one shard, times the states of the automaton, plus one of those.
pub(crate) type Node = usize;

/// As the shard of its source sees it.
#[derive(Clone, Copy)]
pub(crate) struct Arc<'p> {
    pub from: Node,
    pub state: StateId,
    pub step: StepId,
    pub edge: &'p Transition,
    /// A shard, and one of its nodes.
    pub to: (usize, Node),
}

/// An edge of the automaton.
pub(crate) struct Transition {
    pub source: usize,
    /// Among those of its source.
    pub position: usize,
    pub edge: Edge,
    /// Whether an accepted run may take it again and again.
    pub may_repeat: bool,
}

pub(crate) struct Product<'g> {
    pub graph: &'g Graph,
    pub automaton: Automaton,
    /// By their targets.
    into: Vec<Vec<Transition>>,
    /// The atoms that are true of each state, and of each step.
    of_states: Vec<u64>,
    of_steps: Vec<u64>,
}

/// Remembers in which states some fair run satisfies a formula.
pub(crate) struct Solver<'g> {
    pub formulas: &'g Formulas,
    graph: &'g Graph,
    truths: FxHashMap<FormulaId, FixedBitSet>,
}

/// The model's probes must be the conditions of the formulas.
pub fn decide_runs(
    mesh: &mut Mesh,
    model: &mut dyn Packable,
    name: &str,
    (formulas, goals): (&Formulas, &[(GoalId, FormulaId)]),
    task: &Task,
) -> Result<(), Stop> {
    let is_wanted = || goals.iter().any(|(goal, _)| task.board.is_required(*goal));
    let mut search =
        Search::run(mesh, model, name, &mut Probes::new(task, &Searched::of(task, [])), (task, &is_wanted))?;
    let graph = Graph::of(&mut search, formulas.conditions().len())?;
    let (mut solver, mut refusal) = (Solver { formulas, graph: &graph, truths: FxHashMap::default() }, None);
    for &(goal, formula) in goals {
        let has_faulted =
            |atom: &Atom| matches!(atom, Atom::State(condition) if graph.has_faulted[*condition]);
        let inner = formulas
            .atoms_of(formula)
            .filter_map(|it| if let Atom::Some(it) = it { Some(*it) } else { None });
        if !search.mesh.any(search.mesh.is_leader() && task.board.is_open(goal))? {
            continue;
        } else if let Some(stop) = inner.chain([formula]).find_map(|it| Automaton::of(formulas, it).err()) {
            refusal = Some(stop);
        } else if formulas.atoms_of(formula).any(has_faulted) {
            search.settle(task, goal, Finding::Undefined);
        } else {
            let holds_here = solver.truths(&mut search, formula)?.contains(0);
            let truth = search.mesh.any(holds_here && !search.layers.ids(0).is_empty())?;
            let is_shown = truth && search.wants_witness(task, goal)?;
            let witness = is_shown.then(|| solver.witness(&mut search, formula)).transpose()?.flatten();
            if search.mesh.is_leader() {
                task.settle(goal, Finding::Truth(truth), witness);
            }
        }
    }
    refusal.map_or(Ok(()), Err)
}

impl<'g> Solver<'g> {
    fn truths(&mut self, search: &mut Search, formula: FormulaId) -> Result<&FixedBitSet, Stop> {
        if !self.truths.contains_key(&formula) {
            let product = self.product(search, formula)?;
            let mut accepted = product.fair_nodes(search.mesh)?;
            accepted.union_with(&product.sinks());
            product.flood(search.mesh, accepted.clone(), |_| 0, |arc, _| !accepted.put(arc.from))?;
            let mut truths = FixedBitSet::with_capacity(self.graph.states());
            truths
                .extend((0..self.graph.states()).filter(|state| accepted.contains(state * product.width())));
            self.truths.insert(formula, truths);
        }
        Ok(&self.truths[&formula])
    }

    pub fn product(&mut self, search: &mut Search, formula: FormulaId) -> Result<Product<'g>, Stop> {
        let (graph, automaton) = (self.graph, Automaton::of(self.formulas, formula)?);
        search.mesh.compare(&automaton.edges)?;
        search.mesh.control.ensure_room(graph.states() as u64 * 8)?;
        let (mut of_states, mut of_steps) = (vec![0; graph.states()], vec![0; graph.firings.len()]);
        for (position, &atom) in automaton.atoms.iter().enumerate() {
            let mut mark = |truths: &FixedBitSet| truths.ones().for_each(|at| of_states[at] |= 1 << position);
            match self.formulas.atom(atom) {
                Atom::State(condition) => mark(&graph.truths[*condition]),
                Atom::Some(inner) => pnc_net::deep(|| self.truths(search, *inner).map(mark))?,
                Atom::Step(fires) => {
                    for (atoms, firing) in of_steps.iter_mut().zip(&graph.firings) {
                        let truth = firing.as_ref().map(|firing| firing.satisfies(search.model.net(), fires));
                        *atoms |= u64::from(truth.is_some_and(|it| it.expect("its arguments cannot fault")))
                            << position;
                    }
                }
            }
        }
        let components = automaton.components();
        let accepting = automaton.accepting(&components);
        let mut into = automaton.edges.iter().map(|_| Vec::new()).collect_vec();
        for (source, edges) in automaton.edges.iter().enumerate() {
            for (position, &edge) in
                edges.iter().enumerate().filter(|_| automaton.sink != Some(source as u32))
            {
                let (component, target) = (components[source], edge.target as usize);
                let may_repeat = component == components[target] && accepting[component as usize];
                into[target].push(Transition { source, position, edge, may_repeat });
            }
        }
        Ok(Product { graph, automaton, into, of_states, of_steps })
    }
}

impl Product<'_> {
    pub fn width(&self) -> usize {
        self.into.len()
    }

    pub fn no_nodes(&self) -> FixedBitSet {
        FixedBitSet::with_capacity(self.graph.states() * self.width())
    }

    /// The nodes of some states of the automaton.
    fn nodes_of(&self, is_chosen: impl Fn(usize) -> bool) -> FixedBitSet {
        let mut nodes = self.no_nodes();
        for own in (0..self.width()).filter(|&own| is_chosen(own)) {
            nodes.extend((0..self.graph.states()).map(|state| state * self.width() + own));
        }
        nodes
    }

    /// Every finite run goes on to a fair one, so these accept.
    pub fn sinks(&self) -> FixedBitSet {
        self.nodes_of(|own| self.automaton.sink == Some(own as u32))
    }

    /// The obligations of a cycle take so many words: the automaton's promises, and then the duties.
    pub fn obligation_words(&self) -> usize {
        1 + self.graph.fairness.words
    }

    pub fn kept(&self, word: usize, arc: &Arc) -> u64 {
        if word == 0 {
            !arc.edge.edge.postpones
        } else {
            self.graph.fairness.kept(word - 1, arc.state, arc.step)
        }
    }

    pub fn owed(&self, word: usize, state: StateId) -> u64 {
        if word == 0 { u64::MAX } else { self.graph.fairness.owed(word - 1, state) }
    }

    /// Visits the arcs into some nodes, each in the shard of its source and with the value of its target. Where
    /// `visit` says so, it goes on with the arcs into that source.
    pub fn flood<'p>(
        &'p self,
        mesh: &mut Mesh,
        mut is_waiting: FixedBitSet,
        value: impl Fn(Node) -> u64,
        mut visit: impl FnMut(Arc<'p>, u64) -> bool,
    ) -> Result<(), Stop> {
        let (here, width, first) = (mesh.index(), self.width(), is_waiting.clone());
        // Most edges lead to later states, so one pass from the end carries a value far.
        let (mut first, mut later) = (first.ones().rev().peekable(), VecDeque::new());
        let mut arrive = |Source { state, step, .. },
                          to: (usize, Node),
                          value,
                          is_waiting: &mut FixedBitSet,
                          later: &mut VecDeque<_>| {
            let atoms = self.of_states[state as usize] | self.of_steps.get(step.index()).unwrap_or(&0);
            for edge in &self.into[to.1 % width] {
                let from = state as usize * width + edge.source;
                if edge.edge.wants_true & !atoms == 0
                    && edge.edge.wants_false & atoms == 0
                    && visit(Arc { from, state, step, edge, to }, value)
                    && !is_waiting.put(from)
                {
                    later.push_back(from);
                }
            }
        };
        loop {
            let (mut outboxes, mut sent, began) = (mesh.outboxes(), 0, Instant::now());
            for done in 1u32.. {
                let Some(node) = first.next().or_else(|| later.pop_front()) else { break };
                is_waiting.remove(node);
                let value = value(node);
                for source in self.graph.sources((node / width) as StateId) {
                    if source.shard == here {
                        arrive(source, (here, node), value, &mut is_waiting, &mut later);
                    } else {
                        outboxes[source.shard].extend([source.packed(), node as u64, value]);
                        sent += 3;
                    }
                }
                if sent >= ROUND.1 || done % 256 == 0 && began.elapsed() >= ROUND.0 {
                    break;
                }
            }
            let is_busy = sent > 0 || first.peek().is_some() || !later.is_empty();
            let (inboxes, are_busy) = mesh.round(outboxes, 3, &is_busy)?;
            for (shard, inbox) in inboxes.iter().enumerate() {
                for &[source, node, value] in inbox.as_chunks().0 {
                    arrive(
                        Source::unpacked(here, source),
                        (shard, node as Node),
                        value,
                        &mut is_waiting,
                        &mut later,
                    );
                }
            }
            if !are_busy.contains(&true) {
                return Ok(());
            }
        }
    }

    /// All nodes of fair and accepting cycles, and only nodes that lead to one. Each can reach all that it owes,
    /// by arcs among them that may repeat.
    pub fn fair_nodes(&self, mesh: &mut Mesh) -> Result<FixedBitSet, Stop> {
        let mut nodes = self.nodes_of(|own| self.into[own].iter().any(|edge| edge.may_repeat));
        let mut left = mesh.sum(nodes.count_ones(..))?;
        if left == 0 {
            return Ok(nodes);
        }
        mesh.control.ensure_room(nodes.len() as u64 * 8)?;
        let values = vec![Cell::new(0); nodes.len()];
        loop {
            self.trim(mesh, &mut nodes, &values)?;
            for word in 0..self.obligation_words() {
                values.iter().for_each(|value| value.set(0));
                let gains = |arc: Arc, value: u64| {
                    let (own, more) = (&values[arc.from], value | self.kept(word, &arc));
                    arc.edge.may_repeat
                        && nodes.contains(arc.from)
                        && more & !own.replace(own.get() | more) != 0
                };
                self.flood(mesh, nodes.clone(), |node| values[node].get(), gains)?;
                for node in nodes.clone().ones() {
                    nodes.set(
                        node,
                        self.owed(word, (node / self.width()) as StateId) & !values[node].get() == 0,
                    );
                }
            }
            let before = std::mem::replace(&mut left, mesh.sum(nodes.count_ones(..))?);
            if left == before || left == 0 {
                return Ok(nodes);
            }
        }
    }

    /// Drops the nodes from which no way among them goes on for ever.
    fn trim(&self, mesh: &mut Mesh, nodes: &mut FixedBitSet, arcs: &[Cell<u64>]) -> Result<(), Stop> {
        arcs.iter().for_each(|count| count.set(0));
        let count = |arc: Arc, _| {
            arcs[arc.from].update(|count| count + u64::from(arc.edge.may_repeat && nodes.contains(arc.from)));
            false
        };
        self.flood(mesh, nodes.clone(), |_| 0, count)?;
        let mut ends = self.no_nodes();
        ends.extend(nodes.ones().filter(|&node| arcs[node].get() == 0));
        nodes.difference_with(&ends);
        let discount = |arc: Arc, _| {
            let is_inside = arc.edge.may_repeat && nodes.contains(arc.from);
            let was_last = is_inside && arcs[arc.from].replace(arcs[arc.from].get() - 1) == 1;
            if was_last {
                nodes.remove(arc.from);
            }
            was_last
        };
        self.flood(mesh, ends, |_| 0, discount)
    }
}
