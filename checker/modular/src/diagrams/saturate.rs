//! Closes sets of states under the hidden events, from the last variable to the first and from the inside out.
//!
//! An event may leave one side of an arc as it was, once that side is closed again: a stage that has
//! passed an item on is soon as full as before. The other side can then take its share of the event as
//! often as it likes, so that share becomes one of its own rules. A line of 2^n stages fills in n rounds.

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use pnc_core::Stop;
use pnc_net::deep;
use pnc_source::index_type;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::forest::{Arcs, Head, Set};
use super::image::{Sets, Way};
use super::shape::Chain;

index_type!(
    /// What may fire beside the hidden events: chains for a row, and parts of actions for a group.
    Rules
);

const NO_RULES: Rules = Rules(0);
/// Work that gets on from module to module may go on. Where it gets stuck, it makes way soon.
const FUEL_FOR_A_MODULE: u64 = 2_000;

/// What becomes of the events that join two variables of a module above some height, the scenario aside.
/// Below that height the work is exact, and above it no module adds kinds of sets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Joints {
    Exact,
    /// They never fire, which gives only reachable states.
    Cut(usize),
    /// Each variable takes its share at will, within what the module can reach in any surroundings. That
    /// gives all the reachable states, and more.
    Loose(usize),
}

pub(super) struct Saturation {
    way: Way,
    joints: Joints,
    /// With loose joints, for the first so many modules, states that cover those in any surroundings.
    covers: Vec<Set>,
    /// The last module in which a set has been closed.
    furthest: usize,
    rules: IndexSet<Vec<u32>, FxBuildHasher>,
    closed: FxHashMap<(Rules, Set), Set>,
}

/// The two sides of an arc.
const LABEL: usize = 0;
const NEXT: usize = 1;

/// An event that touches both sides of an arc.
struct Move {
    shares: [u32; 2],
    image: [Set; 2],
}

/// The arcs of a row that is being closed. Each side is closed under its rules.
struct Found {
    rules: [Rules; 2],
    all: Arcs,
    /// Those whose moves have not been tried.
    pending: IndexMap<Set, Set, FxBuildHasher>,
}

impl Saturation {
    pub fn new(way: Way, joints: Joints) -> Saturation {
        let (rules, closed) = (IndexSet::from_iter([Vec::new()]), FxHashMap::default());
        Saturation { way, joints, covers: Vec::new(), furthest: 0, rules, closed }
    }

    pub fn reached(&mut self, sets: &mut Sets) -> Result<Set, Stop> {
        while let (Joints::Loose(height), module) = (self.joints, self.covers.len())
            && module < sets.hierarchy.top()
        {
            let start = sets.starts[module];
            let all = self.with_steps(
                sets,
                NO_RULES,
                start,
                (0..sets.shape_of(start).signs.len() as u32).collect(),
            );
            let is_needed = sets.hierarchy.modules[module].height > height;
            let cover = if is_needed { self.closed(sets, start, all)? } else { Set::EMPTY };
            self.covers.push(cover);
        }
        self.closure(sets, sets.initial())
    }

    pub fn closure(&mut self, sets: &mut Sets, set: Set) -> Result<Set, Stop> {
        self.closed(sets, set, NO_RULES)
    }

    fn with(&mut self, rules: Rules, more: impl IntoIterator<Item = u32>) -> Rules {
        let all = self.rules[rules.index()].iter().copied().chain(more).filter(|&it| it != Chain::END.0);
        Rules::at(self.rules.insert_full(all.sorted_unstable().dedup().collect()).0)
    }

    fn with_steps(&mut self, sets: &Sets, rules: Rules, label: Set, steps: Vec<u32>) -> Rules {
        match sets.forest.head(label) {
            Head::Group(_) => self.with(rules, steps),
            Head::Row { .. } => {
                self.with(rules, steps.into_iter().flat_map(|it| sets.events(label, it)).map(|it| it.chain.0))
            }
        }
    }

    fn closed(&mut self, sets: &mut Sets, set: Set, rules: Rules) -> Result<Set, Stop> {
        if set <= Set::END {
            return Ok(set);
        } else if let Some(&known) = self.closed.get(&(rules, set)) {
            return Ok(known);
        }
        let closed = match sets.forest.head(set) {
            Head::Group(group) => self.closed_group(sets, set, group, rules)?,
            Head::Row { module, .. } => {
                let closed = deep(|| self.closed_row(sets, set, rules))?;
                if module as usize > self.furthest {
                    (self.furthest, sets.forest.fuel) =
                        (module as usize, sets.forest.fuel.saturating_add(FUEL_FOR_A_MODULE));
                }
                closed
            }
        };
        self.closed.extend([((rules, set), closed), ((rules, closed), closed)]);
        Ok(closed)
    }

    fn closed_group(&self, sets: &mut Sets, set: Set, group: u32, rules: Rules) -> Result<Set, Stop> {
        let (parts, mut sources) = (&self.rules[rules.index()], FxHashMap::<u32, Vec<u32>>::default());
        if self.way == Way::Backward {
            for (from, &part) in sets.all_markings(group).into_iter().cartesian_product(parts) {
                sets.successor(group, from, part, self.way)?
                    .into_iter()
                    .for_each(|to| sources.entry(to).or_default().push(from));
            }
        }
        let (mut found, mut done) =
            (IndexSet::<u32, FxBuildHasher>::from_iter(sets.forest.members(set).to_vec()), 0);
        while let Some(&marking) = found.get_index(done) {
            found.extend(sources.remove(&marking).unwrap_or_default());
            for &part in parts.iter().filter(|_| self.way == Way::Forward) {
                found.extend(sets.successor(group, marking, part, self.way)?);
            }
            done += 1;
        }
        Ok(sets.forest.listing(Head::Group(group), found))
    }

    fn closed_row(&mut self, sets: &mut Sets, row: Set, rules: Rules) -> Result<Set, Stop> {
        let given = self.rules[rules.index()].iter().map(|&it| Chain(it));
        let (mut local, mut later, mut joint) = (Vec::new(), Vec::new(), Vec::new());
        for chain in sets.hidden(row).iter().map(|event| event.chain).chain(given).unique() {
            match sets.split(chain, row) {
                (None, _) => later.push(chain.0),
                (Some(step), Chain::END) => local.push(step),
                (Some(step), rest) => joint.push((step, rest)),
            }
        }
        let (start, module) = (sets.forest.arcs(row), sets.start_of(row).0);
        let is_above =
            |height| module != sets.hierarchy.top() && sets.hierarchy.modules[module].height > height;
        match self.joints {
            Joints::Cut(height) if is_above(height) => joint.clear(),
            Joints::Loose(height) if is_above(height) && module < self.covers.len() => {
                local.extend(joint.iter().map(|(step, _)| step));
                later.extend(joint.iter().map(|(_, rest)| rest.0));
                return self.loosely_closed(sets, row, local, later);
            }
            _ => {}
        }
        let rules = [self.with_steps(sets, NO_RULES, start[0].0, local), self.with(NO_RULES, later)];
        let mut found = Found { rules, all: Arcs::new(), pending: IndexMap::default() };
        start.into_iter().try_for_each(|arc| self.add(sets, &mut found, arc.into()))?;
        while let Some(arc) = found.pending.shift_remove_index(0) {
            sets.forest.tick()?;
            let mut moves = Vec::new();
            for &(step, rest) in &joint {
                let image = sets.moved(Some(step), rest, arc, self.way)?;
                moves.extend(
                    (image.1 != Set::EMPTY).then_some(Move { shares: [step, rest.0], image: image.into() }),
                );
            }
            // A side with rules of its own is the likelier to come back to what it was.
            for side in if rules[LABEL] == NO_RULES && rules[NEXT] != NO_RULES {
                [NEXT, LABEL]
            } else {
                [LABEL, NEXT]
            } {
                if found.lacks_any(sets, &moves)? {
                    self.repeat(sets, &mut found, arc.into(), &moves, side)?;
                }
            }
            moves.iter().try_for_each(|it| self.add(sets, &mut found, it.image))?;
        }
        sets.forest.node(sets.forest.head(row), found.all)
    }

    fn loosely_closed(
        &mut self,
        sets: &mut Sets,
        row: Set,
        local: Vec<u32>,
        later: Vec<u32>,
    ) -> Result<Set, Stop> {
        let (start, mut arcs) = (sets.forest.arcs(row), Arcs::new());
        let (inner, below) = (self.with_steps(sets, NO_RULES, start[0].0, local), self.with(NO_RULES, later));
        for (label, next) in start {
            let label = match sets.forest.head(label) {
                // Its steps might add tokens for ever. The cover has no marking that has not been met.
                head @ Head::Group(group) => sets.forest.listing(head, sets.all_markings(group)),
                Head::Row { .. } => self.closed(sets, label, inner)?,
            };
            let next = self.closed(sets, next, below)?;
            sets.forest.add(&mut arcs, label, next)?;
        }
        let all = sets.forest.node(sets.forest.head(row), arcs)?;
        match sets.start_of(row) {
            (module, 0) => sets.forest.intersection(all, self.covers[module]),
            _ => Ok(all),
        }
    }

    /// Lets the other side of an arc go on alone with those moves after which `side` is as it was.
    fn repeat(
        &mut self,
        sets: &mut Sets,
        found: &mut Found,
        mut arc: [Set; 2],
        moves: &[Move],
        side: usize,
    ) -> Result<(), Stop> {
        let (other, mut shares) = (1 - side, Vec::new());
        for it in moves {
            let after = self.closed(sets, it.image[side], found.rules[side])?;
            shares.extend(sets.forest.includes(after, arc[side])?.then_some(it.shares[other]));
        }
        let more = match other {
            LABEL => self.with_steps(sets, found.rules[other], arc[other], shares),
            _ => self.with(found.rules[other], shares),
        };
        arc[other] = self.closed(sets, arc[other], more)?;
        found.add(sets, arc)
    }

    /// What is there already is closed, and closing it again would only make new sets further down.
    fn add(&mut self, sets: &mut Sets, found: &mut Found, arc: [Set; 2]) -> Result<(), Stop> {
        if found.has(sets, arc)? {
            return Ok(());
        }
        let label = self.closed(sets, arc[LABEL], found.rules[LABEL])?;
        let next = self.closed(sets, arc[NEXT], found.rules[NEXT])?;
        found.add(sets, [label, next])
    }
}

impl Found {
    fn has(&self, sets: &mut Sets, [label, next]: [Set; 2]) -> Result<bool, Stop> {
        sets.forest.covers(&self.all, label, next)
    }

    fn lacks_any(&self, sets: &mut Sets, moves: &[Move]) -> Result<bool, Stop> {
        moves.iter().try_fold(false, |lacks, it| Ok(lacks || !self.has(sets, it.image)?))
    }

    fn add(&mut self, sets: &mut Sets, arc @ [label, next]: [Set; 2]) -> Result<(), Stop> {
        if !self.has(sets, arc)? {
            sets.forest.add(&mut self.all, label, next)?;
            let waiting = self.pending.entry(label).or_insert(Set::EMPTY);
            *waiting = sets.forest.union(*waiting, next)?;
        }
        Ok(())
    }
}
