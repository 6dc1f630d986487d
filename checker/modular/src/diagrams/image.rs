//! Sets of states of the modules, and what one event makes of them.

use indexmap::IndexSet;
use pnc_core::{Control, Stop};
use pnc_net::deep;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Hierarchy;
use super::forest::{Arcs, Forest, Head, Set};
use super::shape::{Chain, Event, Link, Shape, Variable};
use crate::signs::{Tokens, fired};

const MOST_MARKINGS: usize = 2_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Way {
    Forward,
    /// Among the markings that have been met, which cover the reachable states.
    Backward,
    /// Keeps the states in which the event is enabled.
    Stay,
}

pub(super) struct Sets<'a> {
    pub hierarchy: &'a Hierarchy,
    pub forest: Forest,
    /// For each group of places, the markings that have been met. It starts in the first.
    pub markings: Vec<IndexSet<Tokens, FxBuildHasher>>,
    /// The initial state of each module.
    pub starts: Vec<Set>,
    /// By way, from a chain and a row, or from a part of an action and a group's markings.
    images: [FxHashMap<(u32, Set), Set>; 3],
    stuck: FxHashMap<Set, Set>,
}

impl<'a> Sets<'a> {
    pub fn new(hierarchy: &'a Hierarchy, control: &Control) -> Sets<'a> {
        let (mut forest, mut markings, mut starts) = (Forest::new(control.clone()), Vec::new(), Vec::new());
        let mut groups = FxHashMap::default();
        for (number, module) in hierarchy.modules.iter().enumerate() {
            let mut start = Set::END;
            for (position, variable) in hierarchy.shape(number).variables.iter().enumerate().rev() {
                let label = match variable {
                    Variable::Instance(child) => starts[module.children[*child]],
                    Variable::Group(tokens) => *groups.entry((module.shape, position)).or_insert_with(|| {
                        markings.push(IndexSet::from_iter([tokens.clone()]));
                        forest.listing(Head::Group(markings.len() as u32 - 1), [0])
                    }),
                };
                let head = Head::Row { module: number as u32, position: position as u32 };
                start = forest.single(head, (label, start));
            }
            starts.push(start);
        }
        Sets { hierarchy, forest, markings, starts, images: Default::default(), stuck: FxHashMap::default() }
    }

    pub fn initial(&self) -> Set {
        self.starts[self.hierarchy.top()]
    }

    /// The module of a row, and the position of its first variable.
    pub fn start_of(&self, row: Set) -> (usize, usize) {
        let Head::Row { module, position } = self.forest.head(row) else { unreachable!("it is a row") };
        (module as usize, position as usize)
    }

    pub fn shape_of(&self, row: Set) -> &'a Shape {
        self.hierarchy.shape(self.start_of(row).0)
    }

    /// The hidden events that start at a row's first variable.
    pub fn hidden(&self, row: Set) -> &'a [Event] {
        &self.shape_of(row).hidden[self.start_of(row).1]
    }

    /// The events of an instance that have a sign.
    pub fn events(&self, label: Set, sign: u32) -> &'a [Event] {
        &self.shape_of(label).signs[sign as usize].1
    }

    /// What a chain does to the first variable of a row, if anything, and to the others.
    pub fn split(&self, chain: Chain, row: Set) -> (Option<u32>, Chain) {
        match self.hierarchy.chains.links.get_index(chain.index()) {
            Some(&Link { position, step, rest }) if position == self.start_of(row).1 => (Some(step), rest),
            _ => (None, chain),
        }
    }

    pub fn image(&mut self, chain: Chain, row: Set, way: Way) -> Result<Set, Stop> {
        if chain == Chain::END || row == Set::EMPTY {
            return Ok(row);
        } else if let Some(&known) = self.images[way as usize].get(&(chain.0, row)) {
            return Ok(known);
        }
        self.forest.tick()?;
        let ((step, rest), mut arcs) = (self.split(chain, row), Arcs::new());
        for (label, next) in self.forest.arcs(row) {
            let (label, next) = deep(|| self.moved(step, rest, (label, next), way))?;
            if step.is_some() && way != Way::Stay {
                self.forest.add(&mut arcs, label, next)?;
            } else {
                arcs.push((label, next));
            }
        }
        let image = self.forest.node(self.forest.head(row), arcs)?;
        self.images[way as usize].insert((chain.0, row), image);
        Ok(image)
    }

    /// The image of one arc. If that is empty, so is its second part.
    pub fn moved(
        &mut self,
        step: Option<u32>,
        rest: Chain,
        arc: (Set, Set),
        way: Way,
    ) -> Result<(Set, Set), Stop> {
        let label = step.map_or(Ok(arc.0), |step| self.stepped(step, arc.0, way))?;
        Ok((label, if label == Set::EMPTY { label } else { self.image(rest, arc.1, way)? }))
    }

    pub fn stepped(&mut self, step: u32, label: Set, way: Way) -> Result<Set, Stop> {
        let head @ Head::Group(group) = self.forest.head(label) else {
            let mut all = Set::EMPTY;
            for event in self.events(label, step) {
                let image = self.image(event.chain, label, way)?;
                all = self.forest.union(all, image)?;
            }
            return Ok(all);
        };
        if let Some(&known) = self.images[way as usize].get(&(step, label)) {
            return Ok(known);
        }
        let (members, mut found) = (self.forest.members(label).to_vec(), Vec::new());
        for from in if way == Way::Backward { self.all_markings(group) } else { members.clone() } {
            found.extend(self.successor(group, from, step, way)?.and_then(|to| match way {
                Way::Forward => Some(to),
                Way::Backward => members.binary_search(&to).is_ok().then_some(from),
                Way::Stay => Some(from),
            }));
        }
        let image = self.forest.listing(head, found);
        self.images[way as usize].insert((step, label), image);
        Ok(image)
    }

    pub fn all_markings(&self, group: u32) -> Vec<u32> {
        (0..self.markings[group as usize].len() as u32).collect()
    }

    /// Only the way forward meets new markings. On the others, a new one has a number that no set holds.
    pub fn successor(&mut self, group: u32, from: u32, part: u32, way: Way) -> Result<Option<u32>, Stop> {
        self.forest.tick()?;
        let markings = &mut self.markings[group as usize];
        if markings.len() > MOST_MARKINGS {
            return Err(Stop::beyond(format!(
                "the places of one module have more than {MOST_MARKINGS} markings"
            )));
        }
        Ok(fired(&markings[from as usize], self.hierarchy.chains.parts[part as usize].view())?.map(|to| {
            match way {
                Way::Forward => markings.insert_full(to).0 as u32,
                _ => markings.get_index_of(&to).map_or(u32::MAX, |known| known as u32),
            }
        }))
    }

    /// The states in which no hidden event is enabled, in the module or inside it.
    pub fn stuck(&mut self, set: Set) -> Result<Set, Stop> {
        let head @ Head::Row { .. } = self.forest.head(set) else { return Ok(set) };
        if let Some(&known) = self.stuck.get(&set) {
            return Ok(known);
        }
        let mut arcs = self.forest.arcs(set);
        for (label, next) in &mut arcs {
            (*label, *next) = deep(|| Ok::<_, Stop>((self.stuck(*label)?, self.stuck(*next)?)))?;
        }
        let mut stuck = self.forest.node(head, arcs)?;
        for event in self.hidden(set) {
            let enabled = self.image(event.chain, stuck, Way::Stay)?;
            stuck = self.forest.difference(stuck, enabled)?;
        }
        self.stuck.insert(set, stuck);
        Ok(stuck)
    }
}
