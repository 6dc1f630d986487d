//! The search for an accepted run in the product of the graph and an automaton.
//!
//! It is Couvreur's: depth first, merging strongly connected nodes as cycles close, and ending as soon
//! as a set of them keeps every promise. All that is then still open leads there, and all that is
//! closed leads nowhere, so later questions about other states reuse both and each node is visited once.

use std::rc::Rc;

use pnc_core::{Control, StateId, Stop};
use pnc_net::Witness;
use rustc_hash::FxHashMap;

use crate::cycles::Cycles;
use crate::{Atom, Automaton, Edge, FormulaId, Formulas, Graph, NO_STEP, Successor};

/// A state of the graph and one of the automaton.
pub(crate) type Node = (StateId, u32);

const UNSEEN: u32 = 0;
const REJECTS: u32 = 1;
const ACCEPTS: u32 = 2;
/// An open node has this, plus its position among the open ones.
const OPEN: u32 = 3;

/// For each state of the automaton, what is known of it with each state of the graph.
#[derive(Default)]
pub(crate) struct Marks(Vec<Vec<u32>>);

impl Marks {
    #[inline]
    fn get(&self, (state, own): Node) -> u32 {
        self.0.get(own as usize).and_then(|marks| marks.get(state as usize)).copied().unwrap_or(UNSEEN)
    }

    #[inline]
    fn set(&mut self, (state, own): Node, mark: u32) {
        if self.0.len() <= own as usize {
            self.0.resize_with(own as usize + 1, Vec::new);
        }
        let marks = &mut self.0[own as usize];
        if marks.len() <= state as usize {
            marks.resize(state as usize + 1, UNSEEN);
        }
        marks[state as usize] = mark;
    }

    pub fn is_seen(&self, node: Node) -> bool {
        self.get(node) != UNSEEN
    }
}

/// How far the arcs of a node have been gone through.
#[derive(Clone, Copy)]
pub(crate) struct Cursor {
    pub node: Node,
    edge: u32,
    successor: u32,
    /// The state has been found to satisfy the edge at hand.
    matched: bool,
}

impl Cursor {
    pub fn new(node: Node) -> Cursor {
        Cursor { node, edge: 0, successor: 0, matched: false }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Arc {
    pub edge: Edge,
    /// None if the edge leads to the sink whatever the step.
    pub successor: Option<Successor>,
}

impl Arc {
    pub fn target(&self) -> Option<Node> {
        self.successor.map(|successor| (successor.state, self.edge.target))
    }
}

/// The first of some open nodes that are strongly connected.
struct Root {
    position: u32,
    /// The promises that every arc among them puts off, and those that the arc into them does.
    always_postponed: u64,
    entry_postpones: u64,
    /// They were no fair set when they were this many.
    unfair_at: u32,
}

pub(crate) enum Found {
    /// An arc to the sink, or to a node that is known to accept.
    Exit,
    Cycles(Cycles),
}

pub struct Checker<'a, G: ?Sized> {
    pub(crate) formulas: &'a Formulas,
    pub(crate) graph: &'a mut G,
    control: Control,
    automata: FxHashMap<FormulaId, Rc<Automaton>>,
    known: FxHashMap<FormulaId, Marks>,
    work: u64,
    /// With this much work for an inner formula, and less for those inside it, a state where that is not
    /// enough is passed over. A run that is found is then right, but to find none proves nothing.
    inner_work: Option<u64>,
    work_ends: u64,
    has_passed_over: bool,
    /// Whether the last look at the lasting conditions was of use. None if there are no such looks.
    looks_ahead: Option<bool>,
    /// Says whether the answer is still wanted.
    wanted: &'a dyn Fn() -> bool,
}

impl<'a, G: Graph + ?Sized> Checker<'a, G> {
    pub fn new(
        formulas: &'a Formulas,
        graph: &'a mut G,
        control: &Control,
        wanted: &'a dyn Fn() -> bool,
    ) -> Self {
        Checker {
            formulas,
            graph,
            control: control.clone(),
            automata: FxHashMap::default(),
            known: FxHashMap::default(),
            work: 0,
            inner_work: None,
            work_ends: u64::MAX,
            has_passed_over: false,
            looks_ahead: None,
            wanted,
        }
    }

    /// Keeps one hard inner formula from holding up the search for ever. It then gives no witnesses, and
    /// is out of time where it would have needed that formula.
    pub fn with_inner_work(self, inner_work: Option<u64>) -> Self {
        Checker { inner_work, ..self }
    }

    /// Goes no further from a state where the conditions that last settle a formula. It then gives no witnesses.
    pub fn looking_ahead(self, looks: bool) -> Self {
        Checker { looks_ahead: looks.then_some(false), ..self }
    }

    /// Whether some fair run from the initial state satisfies a formula. None if one of its conditions faults.
    pub fn decide(&mut self, formula: FormulaId) -> Result<Option<bool>, Stop> {
        let truth = self.some_run(formula, 0)?;
        let faulted =
            |atom: &Atom| matches!(atom, Atom::State(condition) if self.graph.has_faulted(*condition));
        Ok((!self.formulas.atoms_of(formula).any(faulted)).then_some(truth))
    }

    /// A run that satisfies a formula which has been found to have one.
    pub fn witness(&mut self, formula: FormulaId, shortest: bool) -> Result<Witness, Stop> {
        self.tell(formula, shortest)
    }

    pub(crate) fn automaton(&mut self, formula: FormulaId) -> Result<Rc<Automaton>, Stop> {
        if !self.automata.contains_key(&formula) {
            self.automata.insert(formula, Rc::new(Automaton::of(self.formulas, formula)?));
        }
        Ok(self.automata[&formula].clone())
    }

    fn some_run(&mut self, formula: FormulaId, state: StateId) -> Result<bool, Stop> {
        if let Some(mark @ (REJECTS | ACCEPTS)) = self.known.get(&formula).map(|marks| marks.get((state, 0)))
        {
            return Ok(mark == ACCEPTS);
        }
        // A formula is never inside itself, so nobody misses its marks meanwhile. After a stop they
        // would hold open nodes, and are dropped.
        let (automaton, mut marks) =
            (self.automaton(formula)?, self.known.remove(&formula).unwrap_or_default());
        let outer = std::mem::take(&mut self.has_passed_over);
        let found = pnc_net::deep(|| self.search((formula, &automaton), &mut marks, state, false));
        if std::mem::replace(&mut self.has_passed_over, outer) {
            return found?.map(|_| true).ok_or(Stop::Time);
        }
        let found = found?;
        self.known.insert(formula, marks);
        Ok(found.is_some())
    }

    /// None if it is too much work.
    fn inner_truth(&mut self, formula: FormulaId, state: StateId) -> Result<Option<bool>, Stop> {
        let Some(work) = self.inner_work else { return self.some_run(formula, state).map(Some) };
        let ends = self.work_ends;
        (self.inner_work, self.work_ends) = (Some(work / 8 + 16), ends.min(self.work + work));
        let truth = self.some_run(formula, state);
        (self.inner_work, self.work_ends) = (Some(work), ends);
        match truth {
            Err(Stop::Time) if self.work <= ends => self.control.poll().map(|()| None),
            other => other.map(Some),
        }
    }

    pub(crate) fn tick(&mut self) -> Result<(), Stop> {
        self.work += 1;
        if self.work > self.work_ends {
            return Err(Stop::Time);
        } else if !self.work.is_multiple_of(128) {
            return Ok(());
        }
        let (states, bytes) = self.graph.size();
        self.control.report(states, bytes);
        if (self.wanted)() { self.control.poll() } else { Err(Stop::NotNeeded) }
    }

    /// Whether the state satisfies what an edge says of states.
    fn matches(&mut self, automaton: &Automaton, edge: &Edge, state: StateId) -> Result<bool, Stop> {
        let mut is_sure = true;
        for (position, wanted) in edge.literals() {
            let truth = match self.formulas.atom(automaton.atoms[position]) {
                Atom::State(condition) => Some(self.graph.holds(state, *condition)?),
                Atom::Some(inner) => self.inner_truth(*inner, state)?,
                Atom::Step(_) => Some(wanted),
            };
            if truth == Some(!wanted) {
                return Ok(false);
            }
            is_sure &= truth.is_some();
        }
        self.has_passed_over |= !is_sure;
        Ok(is_sure)
    }

    pub(crate) fn next_arc(
        &mut self,
        automaton: &Automaton,
        cursor: &mut Cursor,
    ) -> Result<Option<Arc>, Stop> {
        let (state, own) = cursor.node;
        while let Some(&edge) = automaton.edges[own as usize].get(cursor.edge as usize) {
            self.tick()?;
            let formulas = self.formulas;
            let of_steps = || {
                edge.literals().filter_map(|(at, wanted)| {
                    if let Atom::Step(fires) = formulas.atom(automaton.atoms[at]) {
                        Some((fires, wanted))
                    } else {
                        None
                    }
                })
            };
            let is_first = !std::mem::replace(&mut cursor.matched, true);
            let fits = !is_first || self.matches(automaton, &edge, state)?;
            let ends = Some(edge.target) == automaton.sink && of_steps().next().is_none();
            let successor =
                if fits && !ends { self.graph.successor(state, &mut cursor.successor)? } else { None };
            if successor.is_none() {
                *cursor = Cursor { edge: cursor.edge + 1, ..Cursor::new(cursor.node) };
            }
            // A run that has ended stays where it is.
            match successor.or((fits && is_first).then_some(Successor { state, step: NO_STEP })) {
                Some(_) if ends => return Ok(Some(Arc { edge, successor: None })),
                Some(next)
                    if of_steps().all(|(fires, wanted)| {
                        (next.step != NO_STEP && self.graph.fires(next.step, fires)) == wanted
                    }) =>
                {
                    return Ok(Some(Arc { edge, successor: Some(next) }));
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// The first state of an automaton stands for the whole formula.
    fn foreseen(&mut self, formula: FormulaId, (state, own): Node) -> Option<bool> {
        let conditions = self.graph.lasting(state, self.looks_ahead.filter(|_| own == 0)?)?;
        let truth = self.formulas.lasting(formula, &conditions);
        self.looks_ahead = Some(truth.is_some());
        truth
    }

    /// With `wants_cycles`, an accepting set of nodes comes with its arcs.
    pub(crate) fn search(
        &mut self,
        (formula, automaton): (FormulaId, &Automaton),
        marks: &mut Marks,
        state: StateId,
        wants_cycles: bool,
    ) -> Result<Option<Found>, Stop> {
        let (mut open, mut roots, mut path): (Vec<Node>, Vec<Root>, Vec<Cursor>) = Default::default();
        let (mut entered, is_fair) = (Some(((state, 0), 0)), self.graph.has_fairness());
        let found = loop {
            if let Some((node, entry_postpones)) = entered.take() {
                if let Some(accepts) = self.foreseen(formula, node) {
                    marks.set(node, if accepts { ACCEPTS } else { REJECTS });
                    if accepts { break Found::Exit } else { continue }
                }
                marks.set(node, OPEN + open.len() as u32);
                roots.push(Root {
                    position: open.len() as u32,
                    always_postponed: u64::MAX,
                    entry_postpones,
                    unfair_at: 0,
                });
                open.push(node);
                path.push(Cursor::new(node));
            }
            let Some(cursor) = path.last_mut() else { return Ok(None) };
            let Some(arc) = self.next_arc(automaton, cursor)? else {
                let position = marks.get(cursor.node) - OPEN;
                if let Some(root) = roots.pop_if(|root| root.position == position) {
                    let members = &open[position as usize..];
                    if root.always_postponed == 0
                        && (root.unfair_at as usize) < members.len()
                        && let Some(cycles) = self.fair_cycles(automaton, members)?
                    {
                        break Found::Cycles(cycles);
                    }
                    open.drain(position as usize..).for_each(|node| marks.set(node, REJECTS));
                }
                path.pop();
                continue;
            };
            let Some(target) = arc.target().filter(|_| Some(arc.edge.target) != automaton.sink) else {
                break Found::Exit;
            };
            match marks.get(target) {
                UNSEEN => entered = Some((target, arc.edge.postpones)),
                REJECTS => {}
                ACCEPTS => break Found::Exit,
                mark => {
                    let root = merge(&mut roots, mark - OPEN, arc.edge.postpones);
                    let members = &open[root.position as usize..];
                    if root.always_postponed == 0 && !is_fair && !wants_cycles {
                        break Found::Exit;
                    }
                    // Fairness is judged on a whole set, so it is tried again only when that has doubled.
                    if root.always_postponed == 0 && members.len() > 2 * root.unfair_at as usize {
                        root.unfair_at = members.len() as u32;
                        if let Some(cycles) = self.fair_cycles(automaton, members)? {
                            break Found::Cycles(cycles);
                        }
                    }
                }
            }
        };
        open.into_iter().for_each(|node| marks.set(node, ACCEPTS));
        Ok(Some(found))
    }
}

/// Closes a cycle back to the open node at `position`.
fn merge(roots: &mut Vec<Root>, position: u32, mut postponed: u64) -> &mut Root {
    let mut unfair_at = 0;
    while let Some(inner) = roots.pop_if(|root| root.position > position) {
        postponed &= inner.always_postponed & inner.entry_postpones;
        unfair_at = unfair_at.max(inner.unfair_at);
    }
    let root = roots.last_mut().expect("an open node has a root");
    (root.always_postponed, root.unfair_at) =
        (root.always_postponed & postponed, root.unfair_at.max(unfair_at));
    root
}
