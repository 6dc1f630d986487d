//! Fairness, inside a strongly connected set of nodes.
//!
//! A cycle through all of a set is unfair only if it never takes a step that is enabled throughout, or
//! with strong fairness, anywhere. In the second case a smaller cycle may still be fair, so the nodes
//! that enable the step are dropped and the rest is tried again (Emerson and Lei, 1987). The cost does
//! not grow with the number of fair bindings, as it would if they were part of the formula.

use itertools::Itertools;
use pnc_core::{Jagged, StepId, Stop};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::search::{Checker, Cursor, Node};
use crate::{Automaton, DutyId, Graph};

#[derive(Clone, Copy, Default)]
pub(crate) struct Link {
    pub from: u32,
    pub to: u32,
    pub step: StepId,
    pub postpones: u64,
}

/// Some nodes, and links among them that are strongly connected, fair and keep every promise.
pub(crate) struct Cycles {
    pub nodes: Vec<Node>,
    pub links: Vec<Link>,
    pub duties: Duties,
}

#[derive(Default)]
pub(crate) struct Duties {
    /// For each node, those of the steps that are enabled there, in order.
    pub enabled: Jagged<DutyId>,
    by_step: FxHashMap<StepId, Vec<DutyId>>,
}

impl Duties {
    pub fn of(&self, link: &Link) -> &[DutyId] {
        self.by_step.get(&link.step).map_or(&[], Vec::as_slice)
    }
}

impl<G: Graph + ?Sized> Checker<'_, G> {
    pub(crate) fn fair_cycles(
        &mut self,
        automaton: &Automaton,
        nodes: &[Node],
    ) -> Result<Option<Cycles>, Stop> {
        let positions: FxHashMap<Node, u32> = nodes.iter().copied().zip(0..).collect();
        let (mut links, mut duties) = (Vec::new(), Duties::default());
        for (&node, from) in nodes.iter().zip(0..) {
            let mut cursor = Cursor::new(node);
            while let Some(arc) = self.next_arc(automaton, &mut cursor)? {
                let inside = arc.successor.zip(arc.target().and_then(|target| positions.get(&target)));
                links.extend(inside.map(|(successor, &to)| Link {
                    from,
                    to,
                    step: successor.step,
                    postpones: arc.edge.postpones,
                }));
            }
            self.note_duties(node, &mut duties)?;
        }
        let mut pending = vec![links];
        while let Some(links) = pending.pop() {
            for inner in strongly_connected(links) {
                self.tick()?;
                match judge(&inner, &duties) {
                    Some(forbidden) if forbidden.is_empty() => {
                        return Ok(Some(Cycles { nodes: nodes.to_vec(), links: inner, duties }));
                    }
                    Some(forbidden) => {
                        let allowed = |link: &Link| {
                            duties.enabled[link.from as usize].iter().all(|duty| !forbidden.contains(duty))
                        };
                        pending.push(inner.into_iter().filter(allowed).collect());
                    }
                    None => {}
                }
            }
        }
        Ok(None)
    }

    fn note_duties(&mut self, (state, _): Node, duties: &mut Duties) -> Result<(), Stop> {
        let (mut enabled, mut cursor) = (Vec::new(), 0);
        while self.graph.has_fairness()
            && let Some(successor) = self.graph.successor(state, &mut cursor)?
        {
            let own = self.graph.duties(successor.step);
            if !own.is_empty() {
                enabled.extend_from_slice(own);
                duties.by_step.entry(successor.step).or_insert_with(|| own.to_vec());
            }
        }
        duties.enabled.push(enabled.into_iter().sorted_unstable().dedup());
        Ok(())
    }
}

/// The links inside each strongly connected component.
fn strongly_connected(links: Vec<Link>) -> Vec<Vec<Link>> {
    let mut numbers: FxHashMap<u32, u32> = FxHashMap::default();
    let mut number = |node: u32| {
        let next = numbers.len() as u32;
        *numbers.entry(node).or_insert(next)
    };
    let ends = links.iter().map(|link| (number(link.from) as usize, number(link.to))).collect_vec();
    let component = Jagged::grouped(numbers.len(), ends.iter().copied()).components();
    let inner = links.iter().zip(&ends).filter(|(_, (from, to))| component[*from] == component[*to as usize]);
    let groups =
        Jagged::grouped(numbers.len(), inner.map(|(link, (from, _))| (component[*from] as usize, *link)));
    groups.iter().filter(|group| !group.is_empty()).map(<[Link]>::to_vec).collect()
}

/// None if no cycle of these links will do. Otherwise, the duties that a fair one must never enable.
fn judge(links: &[Link], duties: &Duties) -> Option<FxHashSet<DutyId>> {
    if links.iter().fold(u64::MAX, |postponed, link| postponed & link.postpones) != 0 {
        return None;
    }
    let taken: FxHashSet<DutyId> = links.iter().flat_map(|link| duties.of(link)).copied().collect();
    let nodes = links.iter().map(|link| link.from as usize).unique().collect_vec();
    let enabled = nodes.iter().flat_map(|&node| &duties.enabled[node]).copied();
    let neglected = enabled.filter(|duty| !taken.contains(duty)).counts();
    let starves = neglected.values().any(|&places| places == nodes.len());
    (!starves).then(|| neglected.into_keys().filter(|duty| duty.is_strong).collect())
}
