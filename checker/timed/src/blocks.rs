//! Splits the classes into blocks whose states all have the same future.
//!
//! A leap from a class may be open to only some of its states, so classes cannot tell what is possible from
//! a state, nor what a run neglects. Blocks are a bisimulation, and keep both (Tripakis and Yovine,
//! "Analysis of Timed Systems Using Time-Abstracting Bisimulations", 2001). Ours need not be convex.

use std::collections::BTreeSet;

use itertools::Itertools;
use pnc_core::{Jagged, StateId, Stop};
use pnc_temporal::Successor;

use crate::classes::Leap;
use crate::graph::ClassGraph;
use crate::zone::Zone;

/// The states of some zones that do not overlap.
type Block = Vec<Zone>;

pub(crate) struct Blocks {
    leaps: Jagged<(Leap, Successor)>,
    /// By class. They are numbered through, so the initial state is block 0.
    blocks: Jagged<Block>,
}

/// The states from which a leap can lead into a block.
fn sources(leap: &Leap, target: &Block) -> Vec<Zone> {
    target.iter().filter_map(|zone| Some(leap.clone().into_zone(zone)?.guard.before_waiting())).collect()
}

/// The parts of a block inside some zones and outside them.
pub(crate) fn cut(block: &[Zone], by: &[Zone]) -> (Block, Block) {
    let (mut inside, mut outside) = (Vec::new(), Vec::new());
    for zone in block {
        let (mut common, mut rest) = (Vec::new(), vec![zone.clone()]);
        for other in by {
            for part in std::mem::take(&mut rest) {
                let (shared, others) = part.cut_by(other);
                common.extend(shared);
                rest.extend(others);
            }
        }
        inside.extend(if rest.is_empty() { vec![zone.clone()] } else { common });
        outside.extend(rest);
    }
    (inside, outside)
}

impl Blocks {
    /// The graph must be a covering one.
    pub fn of(graph: &mut ClassGraph) -> Result<Blocks, Stop> {
        let leaps: Jagged<_> = (0..graph.count()).map(|class| graph.leaps(class)).try_collect()?;
        let mut before = vec![Vec::new(); leaps.len()];
        for (class, own) in leaps.iter().enumerate() {
            own.iter().for_each(|(_, next)| before[next.state as usize].push(class));
        }
        let mut blocks = (0..graph.count()).map(|class| vec![vec![graph.zone(class).clone()]]).collect_vec();
        let mut pending: BTreeSet<usize> = (0..blocks.len()).collect();
        while let Some(class) = pending.pop_last() {
            let mut own = blocks[class].clone();
            for (leap, next) in &leaps[class] {
                for target in &blocks[next.state as usize] {
                    graph.classes.poll()?;
                    let sources = sources(leap, target);
                    for position in 0..own.len() {
                        let (inside, outside) = cut(&own[position], &sources);
                        if !inside.is_empty() && !outside.is_empty() {
                            own[position] = inside;
                            own.push(outside);
                        }
                    }
                }
            }
            if own.len() > blocks[class].len() {
                blocks[class] = own;
                pending.extend(&before[class]);
            }
        }
        Ok(Blocks { leaps, blocks: blocks.into_iter().collect() })
    }

    pub fn class(&self, block: StateId) -> StateId {
        self.blocks.list_of(block as usize) as StateId
    }

    /// Each leap that the states of a block can take, once for each zone of the block that it leads to.
    pub fn leaps(&self, block: StateId) -> Vec<(Leap, Successor)> {
        let (sample, mut found) = (&self.blocks.items()[block as usize][0], Vec::new());
        for (leap, next) in &self.leaps[self.class(block) as usize] {
            let first = self.blocks.start(next.state as usize) as StateId;
            for (state, target) in (first..).zip(&self.blocks[next.state as usize]) {
                if sources(leap, target).iter().any(|source| sample.clone().cut_by(source).0.is_some()) {
                    let ways = target.iter().filter_map(|zone| leap.clone().into_zone(zone));
                    found.extend(ways.map(|way| (way, Successor { state, step: next.step })));
                }
            }
        }
        found
    }
}
