//! Drops the nodes that nothing needs, and slides the others together.

use fixedbitset::FixedBitSet;
use itertools::Itertools;

use crate::cache::Key;
use crate::forest::{ANY, END, Forest, Operation, Set};

const BLOCK: usize = usize::BITS as usize;

/// A word moves down by the number of those before it that have gone, so the nodes keep their order.
pub(crate) struct Moved {
    kept: FixedBitSet,
    kept_before_block: Vec<u32>,
}

impl Moved {
    fn new(kept: FixedBitSet) -> Moved {
        let running = |sum: &mut u32, block: &usize| Some(std::mem::replace(sum, *sum + block.count_ones()));
        Moved { kept_before_block: kept.as_slice().iter().scan(0, running).collect(), kept }
    }

    /// The new number of a set that has been kept.
    pub fn of(&self, set: Set) -> Set {
        let (block, bit) = (set as usize / BLOCK, set as usize % BLOCK);
        self.kept_before_block[block] + (self.kept.as_slice()[block] & ((1 << bit) - 1)).count_ones()
    }

    fn if_kept(&self, set: Set) -> Option<Set> {
        if set == ANY { Some(ANY) } else { self.kept[set as usize].then(|| self.of(set)) }
    }
}

impl Forest {
    fn words_of(&self, nodes: &[Set]) -> FixedBitSet {
        let mut words = FixedBitSet::with_capacity(self.size());
        words.insert_range(..END as usize + 1);
        nodes.iter().for_each(|&node| words.insert_range(node as usize..self.span(node).end));
        words
    }

    /// Keeps the roots and the open edges. While a saturation goes on it also keeps what has been made of
    /// their nodes, since that will be asked for again.
    pub fn keep_only(&mut self, mut roots: Vec<Set>, is_saturating: bool) -> Moved {
        roots.extend(self.open.iter().map(|edge| edge.child));
        if is_saturating {
            let needed = self.words_of(&self.nodes(&roots));
            let is_needed = |[set, _, how]: Key| how & 7 == Operation::Future as u32 && needed[set as usize];
            roots.extend(self.cache.entries().filter(|(key, _)| is_needed(*key)).map(|(_, result)| result));
        }
        let nodes = self.nodes(&roots);
        let moved = Moved::new(self.words_of(&nodes));
        self.slide(&nodes, |set| moved.of(set));
        let renumbered = |([a, b, how], result): (Key, Set)| {
            Some(([moved.if_kept(a)?, moved.if_kept(b)?, how], moved.if_kept(result)?))
        };
        let entries = self.cache.entries().filter_map(renumbered).collect_vec();
        self.cache.refill(entries);
        moved
    }
}
