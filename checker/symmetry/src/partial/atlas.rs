//! The sets of states that are known to be reachable, and a way to each state in them.

use indexmap::IndexMap;
use pnc_source::index_type;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::grains::{COARSEST, GrainId, Grains};
use crate::canon::Trouble;

index_type!(
    /// A state with a grain. It stands for all the images of that state.
    pub NodeId
);

/// Why all the states of a node are reachable.
pub(super) enum Origin {
    Start,
    /// A firing between two states, the first of them the parent's, and all its images under a grain.
    Step {
        parent: NodeId,
        grain: GrainId,
        states: Box<[u64]>,
    },
    /// Each is the only state of one of these.
    Gathered(Vec<NodeId>),
}

pub(super) struct Atlas {
    pub grains: Grains,
    /// The words of the state that stands for a class, and then the grain.
    nodes: IndexMap<Box<[u64]>, Origin, FxBuildHasher>,
    /// For a class of the whole group, the nodes that are one of its states.
    singles: FxHashMap<Box<[u64]>, Vec<NodeId>>,
    key: Vec<u64>,
}

impl Atlas {
    pub fn new(grains: Grains) -> Atlas {
        Atlas { grains, nodes: IndexMap::default(), singles: FxHashMap::default(), key: Vec::new() }
    }

    pub fn count(&self) -> usize {
        self.nodes.len()
    }

    /// Roughly.
    pub fn bytes(&self) -> u64 {
        (self.nodes.len() * (3 * 8 * self.key.len() + 96)) as u64 + self.grains.bytes()
    }

    pub fn node(&self, node: NodeId) -> (GrainId, &[u64]) {
        let (key, _) = self.nodes.get_index(node.index()).expect("it has been issued");
        (GrainId(key[key.len() - 1] as u32), &key[..key.len() - 1])
    }

    fn make_key(&mut self, grain: GrainId, state: &[u64]) -> Result<(), Trouble> {
        self.key.clear();
        self.key.extend_from_slice(state);
        self.grains.canon(grain).canonise(&mut self.key)?;
        self.key.push(grain.0.into());
        Ok(())
    }

    fn has(&mut self, grain: GrainId, state: &[u64]) -> Result<bool, Trouble> {
        self.make_key(grain, state).map(|()| self.nodes.contains_key(&self.key[..]))
    }

    /// Whether a node of another grain is seen to have all the images of a state.
    pub fn is_subsumed(&mut self, grain: GrainId, state: &[u64]) -> Result<bool, Trouble> {
        for at in 0..self.grains.coarser(grain).len() {
            if self.has(self.grains.coarser(grain)[at], state)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub fn covers(&mut self, grain: GrainId, state: &[u64]) -> Result<bool, Trouble> {
        Ok(self.has(grain, state)? || self.is_subsumed(grain, state)?)
    }

    fn insert(&mut self, origin: Origin) -> NodeId {
        NodeId::at(self.nodes.insert_full(self.key[..].into(), origin).0)
    }

    /// Gives the node that has all the images of a state, if it is a new one.
    pub fn add(
        &mut self,
        grain: GrainId,
        state: &[u64],
        origin: impl FnOnce() -> Origin,
    ) -> Result<Option<NodeId>, Trouble> {
        if self.covers(grain, state)? {
            return Ok(None);
        }
        let (joined, is_single) = self.grains.joined(grain, state)?;
        if joined != grain && self.covers(joined, state)? {
            return Ok(None);
        }
        self.make_key(joined, state)?;
        let node = self.insert(origin());
        if !is_single || joined == COARSEST {
            return Ok(Some(node));
        }
        self.make_key(COARSEST, state)?;
        let singles = self.singles.entry(self.key[..].into()).or_default();
        singles.push(node);
        if self.grains.images(COARSEST, state)? != Some(singles.len() as u64) {
            return Ok(Some(node));
        }
        let origin = Origin::Gathered(std::mem::take(singles));
        Ok(Some(self.insert(origin)))
    }

    /// The states of a run to one of a node's, without the initial one.
    pub fn path(&mut self, mut node: NodeId, state: &[u64]) -> Result<Vec<Vec<u64>>, Trouble> {
        let (mut path, mut state) = (Vec::new(), state.to_vec());
        loop {
            node = match &self.nodes[node.index()] {
                Origin::Start => return Ok(path.into_iter().rev().collect()),
                Origin::Gathered(singles) => {
                    *singles.iter().find(|&&single| self.node(single).1 == state).expect("they are all there")
                }
                Origin::Step { parent, grain, states } => {
                    let (from, to) = states.split_at(state.len());
                    let before = self.grains.carried(*grain, to, &state, from)?;
                    path.push(std::mem::replace(&mut state, before));
                    *parent
                }
            };
        }
    }
}
