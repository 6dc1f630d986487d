//! The nodes of all diagrams, each stored once, and the operations of sets on them.
//!
//! No path skips a level, and a node lists only the values that lead to some marking.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::HashTable;
use pnc_core::{Control, Stop};
use rustc_hash::FxBuildHasher;

use crate::cache::Cache;

/// The position of a node's header, which its edges follow.
pub(crate) type Set = u32;
pub(crate) const EMPTY: Set = 0;
/// The end of every path.
pub(crate) const END: Set = 1;
/// Stands for all markings where a set only restricts an operation.
pub(crate) const ANY: Set = u32::MAX;

/// As a header, it holds the level and the number of edges.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Edge {
    pub value: u32,
    pub child: Set,
}

impl std::hash::Hash for Edge {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(u64::from(self.value) << 32 | u64::from(self.child));
    }
}

/// The reason is in the forest, so that a result fits a register.
#[derive(Debug)]
pub(crate) struct Halted;
pub(crate) type Computed<T = Set> = Result<T, Halted>;

/// The low bits of a cache key's last word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operation {
    Union = 1,
    Intersection,
    Difference,
    Image,
    Future,
    Past,
}

const WORK_BETWEEN_POLLS: u64 = 1 << 14;

pub(crate) struct Forest {
    words: Vec<Edge>,
    unique: HashTable<(u32, Set)>,
    pub cache: Cache,
    /// The edges of the nodes that are being made, the innermost last.
    pub open: Vec<Edge>,
    pub control: Control,
    /// About the number of edges that have been gone through, and where that must end for now.
    pub work: u64,
    pub most_work: u64,
    /// What other forests of the same engine take.
    pub bytes_beside: u64,
    next_poll: u64,
    pub stop: Stop,
}

fn hash_of(header: Edge, edges: &[Edge]) -> u32 {
    (FxBuildHasher.hash_one((header, edges)) >> 16) as u32
}

fn spread(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

impl Forest {
    pub fn new(control: &Control) -> Forest {
        Forest {
            words: vec![Edge::default(); 2],
            unique: HashTable::new(),
            cache: Cache::default(),
            open: Vec::new(),
            control: control.clone(),
            work: 0,
            most_work: u64::MAX,
            bytes_beside: 0,
            next_poll: 0,
            stop: Stop::NotNeeded,
        }
    }

    pub fn bytes(&self) -> u64 {
        ((self.words.len() + self.unique.capacity()) * size_of::<Edge>() + self.cache.bytes()) as u64
    }

    /// The number of nodes and edges.
    pub fn size(&self) -> usize {
        self.words.len()
    }

    #[inline]
    pub fn level(&self, set: Set) -> usize {
        self.words[set as usize].value as usize
    }

    /// The positions of a node's edges, which stay valid while other nodes are made.
    #[inline]
    pub fn span(&self, set: Set) -> Range<usize> {
        set as usize + 1..set as usize + 1 + self.words[set as usize].child as usize
    }

    #[inline]
    pub fn edge(&self, position: usize) -> Edge {
        self.words[position]
    }

    #[inline]
    pub fn edges(&self, set: Set) -> &[Edge] {
        &self.words[self.span(set)]
    }

    #[inline]
    pub fn child(&self, set: Set, value: u32) -> Set {
        if set == ANY {
            return ANY;
        }
        let edges = self.edges(set);
        edges.binary_search_by_key(&value, |edge| edge.value).map_or(EMPTY, |position| edges[position].child)
    }

    pub fn halt(&mut self, stop: Stop) -> Halted {
        self.stop = stop;
        self.open.clear();
        Halted
    }

    #[inline]
    pub fn spend(&mut self, work: usize) -> Computed<()> {
        self.work += work as u64 + 4;
        if self.work < self.next_poll { Ok(()) } else { self.poll().map_err(|stop| self.halt(stop)) }
    }

    /// Much work for few nodes is a sign that too much is being forgotten.
    fn fair_cache_bytes(&self) -> usize {
        let usual = (1 << 21) + 16 * self.words.len();
        (usual + (self.work / 16) as usize).min(8 * usual)
    }

    #[cold]
    fn poll(&mut self) -> Result<(), Stop> {
        self.next_poll = self.work + WORK_BETWEEN_POLLS;
        if self.work > self.most_work {
            return Err(Stop::Time);
        } else if self.words.len() > (u32::MAX / 8 * 7) as usize {
            return Err(Stop::beyond("the decision diagram has too many nodes"));
        }
        if self.cache.is_crowded()
            && self.cache.bytes() < self.fair_cache_bytes()
            && self.control.ensure_room(4 * self.cache.bytes() as u64).is_ok()
        {
            self.cache.grow();
        }
        self.control.report(0, self.bytes() + self.bytes_beside);
        self.control.poll()
    }

    /// The node with the open edges from `first` on, which are in the order of their values.
    pub fn close(&mut self, level: usize, first: usize) -> Set {
        let (words, edges) = (&mut self.words, &self.open[first..]);
        if edges.is_empty() {
            return EMPTY;
        }
        let header = Edge { value: level as u32, child: edges.len() as u32 };
        let hash = hash_of(header, edges);
        let is_same = |&(own, set): &(u32, Set)| {
            own == hash && words[set as usize] == header && words[set as usize + 1..][..edges.len()] == *edges
        };
        let entry = self.unique.entry(spread(hash), is_same, |(own, _)| spread(*own));
        let add = || {
            let set = words.len() as Set;
            words.push(header);
            words.extend_from_slice(edges);
            (hash, set)
        };
        let set = entry.or_insert_with(add).get().1;
        self.open.truncate(first);
        set
    }

    #[inline]
    pub fn push(&mut self, value: u32, child: Set) {
        if child != EMPTY {
            self.open.push(Edge { value, child });
        }
    }

    #[inline]
    pub fn union(&mut self, a: Set, b: Set) -> Computed {
        if a == EMPTY || b == EMPTY || a == b {
            return Ok(a.max(b));
        }
        self.merge(Operation::Union, a.min(b), a.max(b), (true, true), Forest::union)
    }

    #[inline]
    pub fn intersection(&mut self, a: Set, b: Set) -> Computed {
        if a == EMPTY || b == EMPTY || a == b || b == ANY {
            return Ok(a.min(b));
        }
        self.merge(Operation::Intersection, a.min(b), a.max(b), (false, false), Forest::intersection)
    }

    #[inline]
    pub fn difference(&mut self, a: Set, b: Set) -> Computed {
        if a == EMPTY || b == EMPTY || a == b {
            return Ok(if a == b { EMPTY } else { a });
        }
        self.merge(Operation::Difference, a, b, (true, false), Forest::difference)
    }

    /// `keeps` says for each operand whether a value that only it has stays.
    fn merge(
        &mut self,
        operation: Operation,
        a: Set,
        b: Set,
        keeps: (bool, bool),
        both: impl Fn(&mut Forest, Set, Set) -> Computed,
    ) -> Computed {
        let key = [a, b, operation as u32];
        if let Some(known) = self.cache.get(key) {
            return Ok(known);
        }
        let (mut left, mut right, first) = (self.span(a), self.span(b), self.open.len());
        self.spend(left.len() + right.len())?;
        while !left.is_empty() && !right.is_empty() {
            let (ours, theirs) = (self.words[left.start], self.words[right.start]);
            left.start += usize::from(ours.value <= theirs.value);
            right.start += usize::from(theirs.value <= ours.value);
            if ours.value == theirs.value {
                let child = both(self, ours.child, theirs.child)?;
                self.push(ours.value, child);
            } else if ours.value < theirs.value && keeps.0 {
                self.open.push(ours);
            } else if theirs.value < ours.value && keeps.1 {
                self.open.push(theirs);
            }
        }
        for (rest, _) in [(left, keeps.0), (right, keeps.1)].into_iter().filter(|(_, kept)| *kept) {
            self.open.extend_from_slice(&self.words[rest]);
        }
        let is_as = |set: &Set| self.open[first..] == *self.edges(*set);
        let result = [a, b].into_iter().find(is_as).unwrap_or_else(|| self.close(self.level(a), first));
        self.open.truncate(first);
        self.cache.put(key, result);
        Ok(result)
    }

    /// The nodes of some sets, each after those below it.
    pub fn nodes(&self, roots: &[Set]) -> Vec<Set> {
        let (mut seen, mut pending) = (fixedbitset::FixedBitSet::with_capacity(self.size()), roots.to_vec());
        while let Some(node) = pending.pop() {
            if !seen.put(node as usize) {
                pending.extend(
                    self.edges(node).iter().map(|edge| edge.child).filter(|&child| !seen[child as usize]),
                );
            }
        }
        seen.ones().map(|node| node as Set).filter(|&node| node > END).collect()
    }

    /// Moves some nodes, given in order, to the lower positions that `moved` gives them. No others remain.
    pub fn slide(&mut self, nodes: &[Set], moved: impl Fn(Set) -> Set) {
        self.unique.clear();
        let mut end = END as usize + 1;
        for &node in nodes {
            let (edges, start) = (self.span(node), end);
            self.words.copy_within(node as usize..edges.end, start);
            end += 1 + edges.len();
            self.words[start + 1..end].iter_mut().for_each(|edge| edge.child = moved(edge.child));
            let hash = hash_of(self.words[start], &self.words[start + 1..end]);
            self.unique.insert_unique(spread(hash), (hash, start as Set), |(own, _)| spread(*own));
        }
        self.words.truncate(end);
        self.open.iter_mut().for_each(|edge| edge.child = moved(edge.child));
    }
}
