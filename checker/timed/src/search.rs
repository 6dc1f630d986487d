//! A breadth-first search that passes over each class inside one that it has met.
//!
//! It meets every reachable state, and its paths are runs. It tells nothing of cycles.

use indexmap::IndexMap;
use pnc_core::Stop;
use rustc_hash::FxBuildHasher;

use crate::classes::{Classes, Leap, Location};
use crate::zone::Zone;

struct Node {
    location: usize,
    zone: Zone,
    /// The node before it, and which of that one's leaps leads here.
    parent: Option<(usize, usize)>,
    is_covered: bool,
}

#[derive(Default)]
pub(crate) struct Search {
    nodes: Vec<Node>,
    /// Each with its nodes that no other covers.
    locations: IndexMap<Location, Vec<usize>, FxBuildHasher>,
    next: usize,
    /// A node that a later one covers is still left, as its paths are shorter.
    pub wants_shortest: bool,
}

impl Search {
    pub fn add(&mut self, location: Location, zone: Zone, parent: Option<(usize, usize)>) {
        let (entry, nodes) = (self.locations.entry(location), &mut self.nodes);
        let (location, rivals) = (entry.index(), entry.or_default());
        if rivals.iter().any(|&rival| nodes[rival].zone.includes(&zone)) {
            return;
        }
        rivals.retain(|&rival| {
            nodes[rival].is_covered = zone.includes(&nodes[rival].zone);
            !nodes[rival].is_covered
        });
        rivals.push(nodes.len());
        nodes.push(Node { location, zone, parent, is_covered: false });
    }

    /// The next node to look at.
    pub fn next_node(&mut self) -> Option<usize> {
        let node =
            (self.next..self.nodes.len()).find(|&at| self.wants_shortest || !self.nodes[at].is_covered)?;
        self.next = node + 1;
        Some(node)
    }

    /// Those that hold all the states met so far, in order.
    pub fn uncovered(&self) -> impl Iterator<Item = usize> {
        (0..self.nodes.len()).filter(|&node| !self.nodes[node].is_covered)
    }

    pub fn class(&self, node: usize) -> (&Location, &Zone) {
        let Node { location, zone, .. } = &self.nodes[node];
        (self.locations.get_index(*location).expect("a node has a location").0, zone)
    }

    /// Adds what follows a node. `widen` may add values that change no answer.
    pub fn leave(
        &mut self,
        node: usize,
        classes: &mut Classes,
        widen: impl Fn(&Location, &mut Zone),
    ) -> Result<(), Stop> {
        let (location, zone) = self.class(node);
        for (number, (leap, target)) in classes.leaps(location, zone)?.into_iter().enumerate() {
            let mut zone = leap.guard.copied(&leap.sources);
            widen(&target, &mut zone);
            self.add(target, zone, Some((node, number)));
        }
        Ok(())
    }

    /// The uncovered node that holds a class, once the search has ended.
    pub fn cover(&self, location: &Location, zone: &Zone) -> usize {
        let mut rivals = self.locations[location].iter().copied();
        rivals.find(|&rival| self.nodes[rival].zone.includes(zone)).expect("the search has met each class")
    }

    /// To a part of a node's zone.
    pub fn path_into(&self, node: usize, part: &Zone, classes: &mut Classes) -> Result<Vec<Leap>, Stop> {
        let mut leaps = self.path(node, classes)?;
        if let Some(last) = leaps.last_mut() {
            last.guard = last.guard_into(part).expect("a class is entered in all its states");
        }
        Ok(leaps)
    }

    pub fn path(&self, node: usize, classes: &mut Classes) -> Result<Vec<Leap>, Stop> {
        let mut leaps = Vec::new();
        for (parent, number) in
            std::iter::successors(self.nodes[node].parent, |(at, _)| self.nodes[*at].parent)
        {
            let (location, zone) = self.class(parent);
            leaps.push(classes.leaps(location, zone)?.swap_remove(number).0);
        }
        leaps.reverse();
        Ok(leaps)
    }
}
