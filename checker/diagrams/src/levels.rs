//! The variables of a diagram. Each stands for some cells, and its values for what they hold together.
//!
//! Values are numbered as they are met, so no bound need be known beforehand.

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_core::Stop;
use pnc_ground::{Action, CellId, Draft, Weight, combine};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

/// The cells that hold tokens, in order.
pub(crate) type Holding = SmallVec<[Weight; 1]>;

/// What an action does at one level. Number 0 does nothing.
pub(crate) type PartId = u32;

pub(crate) struct Levels {
    /// Level 0 is below the last variable.
    cells: Vec<Vec<CellId>>,
    level_of: Vec<u32>,
    holdings: Vec<IndexSet<Holding, FxBuildHasher>>,
    parts: IndexSet<Draft, FxBuildHasher>,
}

fn held(holding: &[Weight], cell: CellId) -> i64 {
    holding.iter().find(|(own, _)| *own == cell).map_or(0, |(_, count)| *count)
}

impl Levels {
    /// The groups go from the bottom to the top, and have each cell once.
    pub fn new(groups: &[Vec<CellId>]) -> Levels {
        let sorted = groups.iter().map(|group| group.iter().copied().sorted_unstable().collect());
        let cells: Vec<Vec<CellId>> = [Vec::new()].into_iter().chain(sorted).collect();
        let mut level_of = vec![0; groups.iter().map(Vec::len).sum()];
        for (group, level) in cells.iter().zip(0..) {
            group.iter().for_each(|cell| level_of[cell.index()] = level);
        }
        let (holdings, parts) =
            (vec![IndexSet::default(); cells.len()], [Draft::default()].into_iter().collect());
        Levels { cells, level_of, holdings, parts }
    }

    pub fn top(&self) -> usize {
        self.cells.len() - 1
    }

    pub fn level_of(&self, cell: CellId) -> usize {
        self.level_of[cell.index()] as usize
    }

    pub fn value_in(&mut self, level: usize, marking: &[i64]) -> u32 {
        let counts = self.cells[level].iter().map(|&cell| (cell, marking[cell.index()]));
        self.holdings[level].insert_full(counts.filter(|(_, count)| *count > 0).collect()).0 as u32
    }

    pub fn holding(&self, level: usize, value: u32) -> &[Weight] {
        &self.holdings[level][value as usize]
    }

    /// What a value adds to a sum.
    pub fn weigh(&self, level: usize, value: u32, sum: &[Weight]) -> i128 {
        let term = |&(cell, count): &Weight| {
            let position = sum.binary_search_by_key(&cell, |(own, _)| *own).ok()?;
            Some(i128::from(sum[position].1) * i128::from(count))
        };
        self.holding(level, value).iter().filter_map(term).sum()
    }

    /// The parts of an action with their levels, the highest first.
    pub fn split(&mut self, action: Action) -> Vec<(u32, PartId)> {
        let mut parts = std::collections::BTreeMap::<u32, Draft>::new();
        let level = |cell: &CellId| self.level_of[cell.index()];
        action.needs.iter().for_each(|need| parts.entry(level(&need.0)).or_default().needs.push(*need));
        action.limits.iter().for_each(|limit| parts.entry(level(&limit.0)).or_default().limits.push(*limit));
        action
            .effects
            .iter()
            .for_each(|effect| parts.entry(level(&effect.0)).or_default().effects.push(*effect));
        action.resets.iter().for_each(|cell| parts.entry(level(cell)).or_default().resets.push(*cell));
        parts
            .into_iter()
            .rev()
            .map(|(level, part)| (level, self.parts.insert_full(part).0 as PartId))
            .collect()
    }

    /// The value after a part, if the value allows it.
    pub fn after(&mut self, level: usize, value: u32, part: PartId) -> Result<Option<u32>, Stop> {
        let (holding, part) = (&self.holdings[level][value as usize], &self.parts[part as usize]);
        if part.needs.iter().any(|&(cell, need)| held(holding, cell) < need)
            || part.limits.iter().any(|&(cell, limit)| held(holding, cell) >= limit)
        {
            return Ok(None);
        } else if part.effects.is_empty() && part.resets.is_empty() {
            return Ok(Some(value));
        }
        let kept = holding.iter().filter(|(cell, _)| !part.view().resets(*cell));
        let mut next: SmallVec<[Weight; 8]> = kept.chain(&part.effects).copied().collect();
        combine(&mut next, i64::saturating_add);
        if next.iter().any(|(_, count)| *count > pnc_net::MAX_TOKENS as i64) {
            return Err(Stop::beyond("a place may come to hold too many tokens"));
        }
        let next = next.into_iter().filter(|(_, count)| *count > 0).collect();
        Ok(Some(self.holdings[level].insert_full(next).0 as u32))
    }
}
