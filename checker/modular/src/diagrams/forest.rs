//! The nodes, each stored once, and the operations of sets on them.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use itertools::Itertools;
use pnc_core::{Control, Jagged, Stop};
use pnc_net::{SmallVec, deep};
use pnc_source::index_type;
use rustc_hash::{FxBuildHasher, FxHashMap};

index_type!(
    /// A node, and the set of rows that it stands for. It comes after those below it.
    pub(super) Set
);

impl Set {
    pub const EMPTY: Set = Set(0);
    /// The row without variables.
    pub const END: Set = Set(1);
}

/// The labels are disjoint. In a node, they lead to different sets and are in the order of those.
pub(super) type Arcs = SmallVec<[(Set, Set); 4]>;

/// The variable that a node tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Head {
    /// A variable of a module.
    Row { module: u32, position: u32 },
    /// A group of places. The node only lists some of its markings, by their numbers.
    Group(u32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Union,
    Intersection,
    Difference,
}

pub(super) struct Forest {
    pub control: Control,
    heads: Vec<Head>,
    words: Jagged<u32>,
    table: HashTable<Set>,
    /// By operation.
    known: [FxHashMap<(Set, Set), Set>; 3],
    /// How many more results may be worked out.
    pub fuel: u64,
}

impl Forest {
    pub fn new(control: Control) -> Forest {
        let words = [[0; 0]; 2].into_iter().collect();
        Forest {
            control,
            heads: vec![Head::Group(u32::MAX); 2],
            words,
            table: HashTable::new(),
            known: Default::default(),
            fuel: u64::MAX,
        }
    }

    pub fn tick(&mut self) -> Result<(), Stop> {
        self.fuel = self.fuel.checked_sub(1).ok_or(Stop::NotNeeded)?;
        if !self.fuel.is_multiple_of(1024) {
            return Ok(());
        }
        let entries = self.heads.len() + self.known.iter().map(FxHashMap::len).sum::<usize>();
        self.control.report(0, (32 * entries + 4 * self.words.items().len()) as u64);
        if self.heads.len() > 1 << 31 { Err(Stop::Memory) } else { self.control.poll() }
    }

    pub fn head(&self, set: Set) -> Head {
        self.heads[set.index()]
    }

    pub fn arcs(&self, set: Set) -> Arcs {
        self.words[set.index()].iter().map(|&word| Set(word)).tuples().collect()
    }

    /// In order.
    pub fn members(&self, set: Set) -> &[u32] {
        &self.words[set.index()]
    }

    fn stored(&mut self, head: Head, own: &[u32]) -> Set {
        if own.is_empty() {
            return Set::EMPTY;
        }
        let Forest { heads, words, table, .. } = self;
        let hash = FxBuildHasher.hash_one((head, own));
        if let Some(&set) = table.find(hash, |it| heads[it.index()] == head && words[it.index()] == *own) {
            return set;
        }
        let set = Set::at(heads.len());
        heads.push(head);
        words.push(own.iter().copied());
        table.insert_unique(hash, set, |it| FxBuildHasher.hash_one((heads[it.index()], &words[it.index()])));
        set
    }

    pub fn listing(&mut self, head: Head, members: impl IntoIterator<Item = u32>) -> Set {
        self.stored(head, &members.into_iter().sorted_unstable().dedup().collect_vec())
    }

    /// A node with one arc, of which no part is empty.
    pub fn single(&mut self, head: Head, (label, next): (Set, Set)) -> Set {
        self.stored(head, &[label.0, next.0])
    }

    /// The labels must be disjoint.
    pub fn node(&mut self, head: Head, mut arcs: Arcs) -> Result<Set, Stop> {
        arcs.retain(|(label, next)| *label != Set::EMPTY && *next != Set::EMPTY);
        arcs.sort_unstable_by_key(|&(label, next)| (next, label));
        let mut words = SmallVec::<[u32; 8]>::new();
        for same in arcs.chunk_by(|a, b| a.1 == b.1) {
            words.extend([self.union_of(same.iter().map(|(label, _)| *label))?.0, same[0].1.0]);
        }
        Ok(self.stored(head, &words))
    }

    /// Adds all rows that start in `label` and go on in `next`.
    pub fn add(&mut self, arcs: &mut Arcs, mut label: Set, next: Set) -> Result<(), Stop> {
        for at in 0..arcs.len() {
            if label == Set::EMPTY || next == Set::EMPTY {
                return Ok(());
            }
            let (own, own_next) = arcs[at];
            let common = self.intersection(own, label)?;
            if common == Set::EMPTY {
                continue;
            }
            let joined = self.union(own_next, next)?;
            if common == own {
                arcs[at].1 = joined;
            } else if joined != own_next {
                arcs[at].0 = self.difference(own, common)?;
                arcs.push((common, joined));
            }
            label = self.difference(label, common)?;
        }
        arcs.extend((label != Set::EMPTY && next != Set::EMPTY).then_some((label, next)));
        Ok(())
    }

    /// Whether the arcs have all rows that start in `label` and go on in `next`.
    pub fn covers(&mut self, arcs: &Arcs, mut label: Set, next: Set) -> Result<bool, Stop> {
        for &(own, own_next) in arcs {
            if label != Set::EMPTY && self.includes(own_next, next)? {
                label = self.difference(label, own)?;
            }
        }
        Ok(label == Set::EMPTY)
    }

    pub fn includes(&mut self, whole: Set, part: Set) -> Result<bool, Stop> {
        Ok(self.intersection(whole, part)? == part)
    }

    pub fn union_of(&mut self, sets: impl IntoIterator<Item = Set>) -> Result<Set, Stop> {
        sets.into_iter().try_fold(Set::EMPTY, |all, set| self.union(all, set))
    }

    pub fn union(&mut self, a: Set, b: Set) -> Result<Set, Stop> {
        let (a, b) = (a.min(b), a.max(b));
        if a == Set::EMPTY || a == b { Ok(b) } else { self.apply(Operation::Union, a, b) }
    }

    pub fn intersection(&mut self, a: Set, b: Set) -> Result<Set, Stop> {
        let (a, b) = (a.min(b), a.max(b));
        if a == Set::EMPTY || a == b { Ok(a) } else { self.apply(Operation::Intersection, a, b) }
    }

    pub fn difference(&mut self, a: Set, b: Set) -> Result<Set, Stop> {
        match self.intersection(a, b)? {
            common if common == a => Ok(Set::EMPTY),
            Set::EMPTY => Ok(a),
            common => self.apply(Operation::Difference, a, common),
        }
    }

    fn apply(&mut self, operation: Operation, a: Set, b: Set) -> Result<Set, Stop> {
        if let Some(&known) = self.known[operation as usize].get(&(a, b)) {
            return Ok(known);
        }
        self.tick()?;
        let result = match self.head(a) {
            head @ Head::Group(_) => {
                let pairs = self.members(a).iter().merge_join_by(self.members(b), Ord::cmp);
                let kept = pairs.filter(|pair| match operation {
                    Operation::Union => true,
                    Operation::Intersection => pair.is_both(),
                    Operation::Difference => pair.is_left(),
                });
                self.stored(head, &kept.map(|pair| *pair.into_left()).collect_vec())
            }
            head => deep(|| {
                self.combined(operation, self.arcs(a), &self.arcs(b)).and_then(|it| self.node(head, it))
            })?,
        };
        self.known[operation as usize].insert((a, b), result);
        Ok(result)
    }

    fn combined(&mut self, operation: Operation, mut ours: Arcs, theirs: &Arcs) -> Result<Arcs, Stop> {
        if operation == Operation::Union {
            return theirs
                .iter()
                .try_for_each(|&(label, next)| self.add(&mut ours, label, next))
                .map(|()| ours);
        }
        let mut arcs = Arcs::new();
        for (label, next) in ours {
            let mut alone = label;
            for &(other, other_next) in theirs {
                let common = self.intersection(label, other)?;
                if common != Set::EMPTY && operation == Operation::Intersection {
                    arcs.push((common, self.intersection(next, other_next)?));
                } else if common != Set::EMPTY {
                    arcs.push((common, self.difference(next, other_next)?));
                    alone = self.difference(alone, common)?;
                }
            }
            arcs.extend((operation == Operation::Difference).then_some((alone, next)));
        }
        Ok(arcs)
    }
}
