//! The classes, each paired with states of an automaton, and the way backwards through them.
//!
//! A step back is a firing and any wait before it, so the steps do not count units of time (Henzinger,
//! Nicollin, Sifakis and Yovine, "Symbolic Model Checking for Real-Time Systems", 1994).

use std::collections::BTreeMap;
use std::rc::Rc;

use pnc_core::{Jagged, Stop};
use pnc_temporal::Edge;

use crate::classes::Leap;
use crate::federation::Federation;
use crate::graph::ClassGraph;
use crate::zone::Zone;

/// An edge of the automaton, as it leaves one node.
pub(crate) struct Gate {
    pub edge: Edge,
    /// The states that agree with it on each `some`. None for all.
    pub open: Option<Federation>,
}

impl Gate {
    pub fn admits(&self, values: &[i64]) -> bool {
        self.open.as_ref().is_none_or(|open| open.contains(values))
    }
}

#[derive(Clone)]
pub(crate) struct Link {
    pub from: usize,
    pub to: usize,
    /// Its position among the ways of its class.
    pub way: usize,
    pub gate: Rc<Gate>,
}

pub(crate) struct Product {
    /// By node.
    pub classes: Vec<usize>,
    /// By the node that they leave. Each is known by its position among all.
    pub links: Jagged<Link>,
    /// By node, the only states that a path may pass, if it may not pass all.
    pub permitted: Vec<Option<Federation>>,
    arriving: Jagged<usize>,
}

/// The states that can reach some targets, by node.
pub(crate) struct Reach {
    pub states: Vec<Federation>,
    /// Zones that make up those states, each with a number of steps that is enough. The nearest come first.
    pub rings: Vec<Vec<(usize, Zone)>>,
}

impl Product {
    pub fn new(classes: Vec<usize>, links: Jagged<Link>) -> Product {
        let arriving = Jagged::grouped(classes.len(), links.items().iter().map(|link| link.to).zip(0..));
        Product { permitted: vec![None; classes.len()], classes, links, arriving }
    }

    pub fn leap<'g>(&self, graph: &'g mut ClassGraph, link: &Link) -> Result<&'g Leap, Stop> {
        Ok(&graph.leaps(self.classes[link.from])?[link.way])
    }

    /// The states from which a link can lead into a zone.
    pub fn before(&self, graph: &mut ClassGraph, link: &Link, target: &Zone) -> Result<Vec<Zone>, Stop> {
        graph.classes.spend(0)?;
        let guard = self.leap(graph, link)?.guard_into(target);
        let mut zones = Vec::from_iter(guard.map(Zone::before_waiting));
        for limit in [&link.gate.open, &self.permitted[link.from]].into_iter().flatten() {
            zones = zones.iter().flat_map(|zone| limit.parts_of(zone)).collect();
        }
        Ok(zones)
    }

    /// It may leave off once it has found what `is_enough`.
    pub fn reach(
        &self,
        graph: &mut ClassGraph,
        mut found: Vec<(usize, Zone)>,
        mut is_enough: impl FnMut(&[Federation]) -> bool,
    ) -> Result<Reach, Stop> {
        let nodes = self.classes.len();
        let (mut states, mut rings) = (vec![Federation::default(); nodes], vec![Vec::new(); nodes]);
        let mut steps = 0;
        while !found.is_empty() {
            let mut fresh = BTreeMap::<usize, Vec<Zone>>::new();
            for (node, zone) in std::mem::take(&mut found) {
                graph.classes.spend(0)?;
                if let Some(grown) = states[node].add(zone) {
                    let own = fresh.entry(node).or_default();
                    own.retain(|other| !grown.includes(other));
                    own.push(grown.clone());
                }
            }
            let goes_on = !is_enough(&states);
            for (node, zone) in
                fresh.into_iter().flat_map(|(node, all)| all.into_iter().map(move |it| (node, it)))
            {
                for link in self.arriving[node].iter().map(|&at| &self.links.items()[at]).filter(|_| goes_on)
                {
                    let class = graph.zone(self.classes[link.from]);
                    if !matches!(states[link.from].zones(), [only] if only == class) {
                        found.extend(self.before(graph, link, &zone)?.into_iter().map(|it| (link.from, it)));
                    }
                }
                rings[node].push((steps, zone));
            }
            steps += 1;
        }
        Ok(Reach { states, rings })
    }
}

impl Reach {
    /// How many steps a state is from the targets.
    pub fn distance(&self, node: usize, values: &[i64]) -> Option<usize> {
        self.rings[node].iter().find(|(_, zone)| zone.contains(values)).map(|(steps, _)| *steps)
    }

    pub fn bytes(&self) -> u64 {
        let zones = self.rings.iter().flatten().map(|(_, zone)| zone.bytes()).sum::<u64>();
        2 * (zones + size_of_val(&*self.rings) as u64)
    }
}
