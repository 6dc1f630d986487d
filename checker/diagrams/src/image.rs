//! The image of a set under a relation, and its saturation.
//!
//! Saturation closes each node under the actions that start at its level before the node is used above
//! (Ciardo, Lüttgen and Siminiceanu, 2001). It may be kept inside another set (Zhao and Ciardo, 2009).

use std::collections::VecDeque;
use std::ops::Range;

use itertools::Itertools;
use pnc_core::Control;

use crate::forest::{ANY, Computed, EMPTY, END, Edge, Forest, Operation, Set};
use crate::levels::Levels;
use crate::relation::{Chain, DESCEND, NOTHING, Relation, Relations};

/// A node that is still changing. Each level has one, since the work on a node only goes downwards.
#[derive(Default)]
struct Growing {
    /// The node that it is made from. It is kept here since a collection of garbage moves it.
    source: Set,
    /// For each value, its child, and whether it is waiting.
    children: Vec<(Set, bool)>,
    values: Vec<u32>,
    waiting: VecDeque<u32>,
}

pub(crate) struct Workshop {
    pub forest: Forest,
    pub levels: Levels,
    pub relations: Relations,
    /// For each level, the actions that start there: forwards, and backwards.
    closing: [Vec<Relation>; 2],
    growing: Vec<Growing>,
    /// The size of the forest at which a saturation next collects garbage.
    pub next_collection: usize,
}

impl Workshop {
    pub fn new(levels: Levels, control: &Control) -> Workshop {
        let growing = (0..=levels.top()).map(|_| Growing::default()).collect();
        Workshop {
            forest: Forest::new(control),
            levels,
            relations: Relations::new(),
            closing: Default::default(),
            growing,
            next_collection: 0,
        }
    }

    pub fn only(&mut self, marking: &[i64]) -> Set {
        (1..=self.levels.top()).fold(END, |below, level| {
            self.forest.push(self.levels.value_in(level, marking), below);
            self.forest.close(level, 0)
        })
    }

    pub fn contains(&mut self, set: Set, marking: &[i64]) -> bool {
        let below = |set, level| {
            Some(self.forest.child(set, self.levels.value_in(level, marking))).filter(|&it| it != EMPTY)
        };
        (1..=self.growing.len() - 1).rev().try_fold(set, below) == Some(END)
    }

    /// Sets the actions that saturation applies in one direction.
    pub fn close_under<'a>(&mut self, chains: impl Iterator<Item = &'a Chain>, backwards: bool) {
        let mut closing = vec![NOTHING; self.growing.len()];
        for (level, chains) in chains
            .filter_map(|chain| Some((chain.first()?.0, chain)))
            .into_group_map()
            .into_iter()
            .sorted_unstable_by_key(|(level, _)| *level)
        {
            closing[level as usize] = self.relations.of(chains.into_iter(), backwards);
        }
        self.closing[usize::from(backwards)] = closing;
    }

    pub fn image(&mut self, set: Set, relation: Relation, within: Set) -> Computed {
        self.start(Operation::Image, set, relation, within)
    }

    /// Adds to a set all that can be reached from it. No other set outlasts this, even if it is halted.
    pub fn saturate(&mut self, set: &mut Set) -> Computed<()> {
        let top = self.levels.top();
        self.growing[top].source = *set;
        let saturated = self.start(Operation::Future, *set, DESCEND, ANY);
        *set = *saturated.as_ref().unwrap_or(&self.growing[top].source);
        saturated.map(drop)
    }

    /// All that reaches a set without leaving a set around it.
    pub fn saturate_backwards(&mut self, set: Set, within: Set) -> Computed {
        self.start(Operation::Past, set, DESCEND, within)
    }

    /// Keeps what the nodes at a level and above are being made of.
    #[cold]
    fn collect_garbage(&mut self, level: usize) {
        let mut held = self.growing[level..].iter_mut().flat_map(Growing::sets).collect_vec();
        let moved = self.forest.keep_only(held.iter().map(|set| **set).collect(), true);
        held.iter_mut().for_each(|set| **set = moved.of(**set));
        self.next_collection = self.next_collection.max(2 * self.forest.size());
    }

    fn start(&mut self, operation: Operation, set: Set, relation: Relation, within: Set) -> Computed {
        if set == EMPTY || within == EMPTY || relation == NOTHING {
            return Ok(EMPTY);
        }
        self.step(operation, set, relation, within)
    }

    /// The sets that were growing when the work was halted. They are cleared away.
    pub fn unfinished(&mut self) -> Vec<Set> {
        let levels = self.growing.iter_mut().enumerate().filter(|(_, growing)| !growing.values.is_empty());
        levels.map(|(level, growing)| growing.finish(level, &mut self.forest)).collect()
    }

    #[inline]
    pub fn row(&mut self, relation: Relation, value: u32) -> Computed<Range<usize>> {
        self.relations.known_row(relation, value).map_or_else(|| self.new_row(relation, value), Ok)
    }

    #[cold]
    fn new_row(&mut self, relation: Relation, value: u32) -> Computed<Range<usize>> {
        let work = self
            .relations
            .learn_row(relation, value, &mut self.levels)
            .map_err(|stop| self.forest.halt(stop))?;
        self.forest.spend(work)?;
        self.row(relation, value)
    }

    #[inline]
    fn step(&mut self, operation: Operation, set: Set, mut relation: Relation, within: Set) -> Computed {
        if self.relations.level(relation) == 0 {
            // During a saturation, each child is closed already, unless it must now stay in another set.
            if set == END || set == within || (within == ANY && relation != DESCEND) {
                return Ok(set);
            } else if operation == Operation::Image {
                return self.forest.intersection(set, within);
            }
            relation = DESCEND;
        }
        let key = |set| [set, within, relation << 3 | operation as u32];
        if let Some(known) = self.forest.cache.get(key(set)) {
            return Ok(known);
        }
        let level = self.forest.level(set);
        self.growing[level].source = set;
        if operation == Operation::Future && self.forest.size() > self.next_collection {
            self.collect_garbage(level);
        }
        let result = self.compute(operation, level, relation, within)?;
        self.forest.cache.put(key(self.growing[level].source), result);
        Ok(result)
    }

    #[inline]
    fn source_edge(&self, level: usize, number: usize) -> Edge {
        self.forest.edge(self.growing[level].source as usize + 1 + number)
    }

    fn compute(&mut self, operation: Operation, level: usize, relation: Relation, within: Set) -> Computed {
        let edges = 0..self.forest.span(self.growing[level].source).len();
        self.forest.spend(edges.len())?;
        let closing = match operation {
            Operation::Image => NOTHING,
            _ => self.closing[usize::from(operation == Operation::Past)][level],
        };
        let is_skipped = self.relations.level(relation) < level;
        if is_skipped && closing == NOTHING {
            let first = self.forest.open.len();
            for number in edges {
                let Edge { value, child } = self.source_edge(level, number);
                let allowed = self.forest.child(within, value);
                if allowed != EMPTY {
                    let next = self.step(operation, child, relation, allowed)?;
                    self.forest.push(value, next);
                }
            }
            return Ok(self.forest.close(level, first));
        }
        for number in edges {
            let Edge { value, child } = self.source_edge(level, number);
            if is_skipped {
                self.add(operation, level, child, (value, relation), within)?;
            } else {
                for position in self.row(relation, value)? {
                    let child = self.source_edge(level, number).child;
                    self.add(operation, level, child, self.relations.moves[position], within)?;
                }
            }
        }
        while closing != NOTHING
            && let Some(value) = self.growing[level].waiting.pop_front()
        {
            self.growing[level].children[value as usize].1 = false;
            let row = self.row(closing, value)?;
            self.forest.spend(row.len())?;
            for position in row {
                let (child, _) = self.growing[level].children[value as usize];
                self.add(operation, level, child, self.relations.moves[position], within)?;
            }
        }
        Ok(self.growing[level].finish(level, &mut self.forest))
    }

    /// Adds to the growing node of a level what one move makes of a child.
    #[inline]
    fn add(
        &mut self,
        operation: Operation,
        level: usize,
        child: Set,
        (to, below): (u32, Relation),
        within: Set,
    ) -> Computed<()> {
        let allowed = self.forest.child(within, to);
        let found = if allowed == EMPTY { EMPTY } else { self.step(operation, child, below, allowed)? };
        if found == EMPTY {
            return Ok(());
        }
        let Growing { children, values, waiting, .. } = &mut self.growing[level];
        if children.len() <= to as usize {
            children.resize(to as usize + 1, (EMPTY, false));
        }
        let (old, is_waiting) = children[to as usize];
        let new = self.forest.union(old, found)?;
        if new != old {
            values.extend((old == EMPTY).then_some(to));
            waiting.extend((!is_waiting).then_some(to));
            children[to as usize] = (new, true);
        }
        Ok(())
    }
}

impl Growing {
    fn sets(&mut self) -> impl Iterator<Item = &mut Set> {
        self.children.iter_mut().map(|(child, _)| child).chain([&mut self.source])
    }

    fn finish(&mut self, level: usize, forest: &mut Forest) -> Set {
        let first = forest.open.len();
        self.values.sort_unstable();
        self.waiting.clear();
        for value in self.values.drain(..) {
            forest.open.push(Edge { value, child: std::mem::take(&mut self.children[value as usize]).0 });
        }
        forest.close(level, first)
    }
}
