//! Builds a short run that shows a formula: a path, and then a fair cycle or the run of an inner formula.

use std::collections::VecDeque;

use itertools::Itertools;
use pnc_core::{Jagged, StateId, Stop};
use pnc_net::{Remark, Witness};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::cycles::{Cycles, Link};
use crate::search::{Arc, Checker, Cursor, Found, Marks, Node};
use crate::{Atom, Automaton, DutyId, Edge, FormulaId, Formulas, Graph, Successor};

/// A shorter path is looked for among so many nodes that the search itself had not seen.
const DETOUR: usize = 100_000;

impl<G: Graph + ?Sized> Checker<'_, G> {
    pub(crate) fn tell(&mut self, formula: FormulaId, shortest: bool) -> Result<Witness, Stop> {
        let (mut path, mut remarks, mut repeats_from) = (Vec::<Successor>::new(), Vec::new(), None);
        let mut pending = Some(formula);
        while let Some(formula) = pending.take() {
            let (automaton, mut marks) = (self.automaton(formula)?, Marks::default());
            let start = path.last().map_or(0, |successor| successor.state);
            let found = self
                .search((formula, &automaton), &mut marks, start, true)?
                .expect("the formula has been found to have a run");
            let cycles = if let Found::Cycles(cycles) = found { Some(cycles) } else { None };
            let entries: FxHashMap<Node, u32> = cycles
                .iter()
                .flat_map(|it| it.links.iter().map(|link| (it.nodes[link.from as usize], link.from)))
                .collect();
            let arcs = self.shortest_path(&automaton, start, &entries, |node, unseen| {
                shortest || unseen < DETOUR || marks.is_seen(node)
            })?;
            for (number, arc) in arcs.iter().enumerate() {
                let is_last = number + 1 == arcs.len() && arc.successor.is_none();
                pending = self.formulas.remark_on(&automaton, &arc.edge, path.len(), is_last, &mut remarks);
                path.extend(arc.successor);
            }
            let end = arcs.last().map_or(Some((start, 0)), Arc::target);
            if let Some((cycles, &entry)) = cycles.as_ref().zip(end.and_then(|end| entries.get(&end))) {
                repeats_from = Some(path.len());
                path.extend(
                    cycle(cycles, entry)
                        .into_iter()
                        .map(|link| Successor { state: cycles.nodes[link.to as usize].0, step: link.step }),
                );
            }
        }
        // The steps of a run that has ended are no moves.
        if let Some(ended) = self.end_of(&path)? {
            (repeats_from, _) = (Some(ended), path.truncate(ended));
            remarks.iter_mut().for_each(|remark: &mut Remark| remark.after = remark.after.min(ended));
        }
        let (moves, repeats_from) = self.graph.moves(&path, repeats_from)?;
        Ok(Witness { moves, repeats_from, remarks, timeline: None })
    }

    /// The position of the first step out of a state that has no successor.
    fn end_of(&mut self, path: &[Successor]) -> Result<Option<usize>, Stop> {
        for (position, state) in
            [0].into_iter().chain(path.iter().map(|successor| successor.state)).enumerate().take(path.len())
        {
            if path[position].state == state && self.graph.successor(state, &mut 0)?.is_none() {
                return Ok(Some(position));
            }
        }
        Ok(None)
    }

    /// The arcs to the sink or to one of the `entries`, whichever is nearer.
    fn shortest_path(
        &mut self,
        automaton: &Automaton,
        start: StateId,
        entries: &FxHashMap<Node, u32>,
        allowed: impl Fn(Node, usize) -> bool,
    ) -> Result<Vec<Arc>, Stop> {
        let mut parents: FxHashMap<Node, Option<(Node, Arc)>> = [((start, 0), None)].into_iter().collect();
        let mut waiting = VecDeque::from([(start, 0)]);
        let (end, last) = 'found: loop {
            let mut cursor = Cursor::new(waiting.pop_front().expect("the search found a way"));
            if entries.contains_key(&cursor.node) || Some(cursor.node.1) == automaton.sink {
                break (cursor.node, None);
            }
            while let Some(arc) = self.next_arc(automaton, &mut cursor)? {
                let Some(target) = arc.target() else { break 'found (cursor.node, Some(arc)) };
                if !parents.contains_key(&target)
                    && (allowed(target, parents.len()) || Some(target.1) == automaton.sink)
                {
                    parents.insert(target, Some((cursor.node, arc)));
                    waiting.push_back(target);
                }
            }
        };
        let mut arcs = last
            .into_iter()
            .chain(std::iter::successors(parents[&end], |(node, _)| parents[node]).map(|(_, arc)| arc))
            .collect_vec();
        arcs.reverse();
        Ok(arcs)
    }
}

impl Formulas {
    /// Notes what an edge says of its state, where that is news: at the end, or as the automaton moves
    /// on. At the end, gives an inner formula that has a run from there.
    pub fn remark_on(
        &self,
        automaton: &Automaton,
        edge: &Edge,
        after: usize,
        is_last: bool,
        remarks: &mut Vec<Remark>,
    ) -> Option<FormulaId> {
        let mut inner_run = None;
        for (position, truth) in edge.literals().filter(|_| is_last || edge.postpones == u64::MAX) {
            let atom = automaton.atoms[position];
            let written = match self.atom(atom) {
                Atom::State(condition) => Some((self.condition(*condition).clone(), false)),
                Atom::Some(inner) => {
                    inner_run = inner_run.or(truth.then_some(*inner));
                    self.written.get(&atom).cloned()
                }
                Atom::Step(_) => None,
            };
            let remark = written.map(|(formula, negated)| Remark { after, formula, truth: truth != negated });
            let is_news = |remark: &Remark| {
                remarks
                    .iter()
                    .rev()
                    .find(|earlier| earlier.formula == remark.formula)
                    .is_none_or(|earlier| earlier.truth != remark.truth)
            };
            let remark = remark.filter(is_news);
            remarks.extend(remark);
        }
        inner_run.filter(|_| is_last)
    }
}

/// What a walk still owes before it may be repeated for ever.
struct Debts<'a> {
    cycles: &'a Cycles,
    postponed: u64,
    taken: FxHashSet<DutyId>,
    /// Weak duties that have been enabled all the way, and strong ones that have been at all.
    weak: Vec<DutyId>,
    strong: FxHashSet<DutyId>,
}

impl Debts<'_> {
    fn is_enabled(&self, node: u32, duty: DutyId) -> bool {
        self.cycles.duties.enabled[node as usize].binary_search(&duty).is_ok()
    }

    fn is_paid_by(&self, link: &Link) -> bool {
        let fulfilled = self.cycles.duties.of(link);
        self.postponed & !link.postpones != 0
            || fulfilled.iter().any(|duty| self.strong.contains(duty))
            || self.weak.iter().any(|&duty| fulfilled.contains(&duty) || !self.is_enabled(link.to, duty))
    }

    fn arrive(&mut self, node: u32) {
        self.weak = self
            .weak
            .iter()
            .copied()
            .filter(|&duty| !self.taken.contains(&duty) && self.is_enabled(node, duty))
            .collect();
        let enabled = self.cycles.duties.enabled[node as usize].iter();
        self.strong.extend(enabled.filter(|duty| duty.is_strong && !self.taken.contains(duty)));
    }

    fn take(&mut self, link: &Link) {
        self.postponed &= link.postpones;
        for duty in self.cycles.duties.of(link) {
            self.taken.insert(*duty);
            self.strong.remove(duty);
        }
        self.arrive(link.to);
    }

    fn is_clear(&self) -> bool {
        self.postponed == 0 && self.weak.is_empty() && self.strong.is_empty()
    }
}

/// A fair cycle through `entry` that keeps every promise: to the nearest link that pays a debt, again
/// and again, and then home.
fn cycle(cycles: &Cycles, entry: u32) -> Vec<Link> {
    let leaving =
        Jagged::grouped(cycles.nodes.len(), cycles.links.iter().map(|link| (link.from as usize, *link)));
    let weak = cycles.duties.enabled[entry as usize].to_vec();
    let mut debts = Debts {
        cycles,
        postponed: u64::MAX,
        taken: FxHashSet::default(),
        weak,
        strong: FxHashSet::default(),
    };
    debts.arrive(entry);
    let (mut walk, mut here) = (Vec::new(), entry);
    while !debts.is_clear() || here != entry {
        let (mut parents, mut waiting) = (FxHashMap::<u32, Link>::default(), VecDeque::from([here]));
        let wanted = |link: &&Link| if debts.is_clear() { link.to == entry } else { debts.is_paid_by(link) };
        let last = loop {
            let links =
                &leaving[waiting.pop_front().expect("the set is fair and strongly connected") as usize];
            if let Some(link) = links.iter().find(wanted) {
                break *link;
            }
            for link in links.iter().filter(|link| link.to != here) {
                parents.entry(link.to).or_insert_with(|| {
                    waiting.push_back(link.to);
                    *link
                });
            }
        };
        let way = std::iter::successors(Some(last), |link| parents.get(&link.from).copied()).collect_vec();
        way.iter().rev().for_each(|link| debts.take(link));
        walk.extend(way.into_iter().rev());
        here = last.to;
    }
    walk
}
