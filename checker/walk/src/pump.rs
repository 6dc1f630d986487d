//! Walks that prove cells unbounded, by Karp and Miller's argument: a stretch that loses nothing can be
//! repeated for ever, so the cells that it raises are as full as one likes from then on.

use itertools::Itertools;
use pnc_core::{Control, Stop};
use pnc_ground::{ActionId, Aim, CellId, Ground, Lit};
use pnc_net::MAX_TOKENS;

/// Stands for any number of tokens, and stays as it is whatever fires.
const PLENTY: i64 = i64::MAX / 2;
const LONGEST_WALK: usize = 1 << 12;
const LONGEST_STRETCH: usize = 256;

struct Pump<'a> {
    ground: &'a Ground,
    /// More tokens in these cells could disable an action.
    is_limited: Vec<bool>,
    is_plentiful: Vec<bool>,
    marking: Vec<i64>,
    path: Vec<ActionId>,
    gains: Vec<i64>,
}

impl Pump<'_> {
    /// The cells that are raised by the shortest stretch before the end of the path that can be repeated.
    fn raised(&mut self) -> Vec<CellId> {
        let (mut harmed, mut touched, mut raised) = (0usize, Vec::new(), 0usize);
        let stretch = self.path.iter().rev().take(LONGEST_STRETCH).map(|&action| self.ground.action(action));
        for action in stretch.take_while(|action| action.resets.is_empty()) {
            for &(cell, change) in action.effects.iter().filter(|(cell, _)| !self.is_plentiful[cell.index()])
            {
                let harms = |gain: i64| usize::from(gain < 0 || gain > 0 && self.is_limited[cell.index()]);
                let (old, new) = (self.gains[cell.index()], self.gains[cell.index()] + change);
                harmed = harmed + harms(new) - harms(old);
                raised = raised + usize::from(new > 0) - usize::from(old > 0);
                self.gains[cell.index()] = new;
                touched.push(cell);
            }
            if harmed == 0 && raised > 0 {
                break;
            }
        }
        touched.retain(|cell| std::mem::take(&mut self.gains[cell.index()]) > 0 && harmed == 0);
        touched
    }

    /// Says whether the walk could go on.
    fn step(&mut self, random: &mut fastrand::Rng, taste: u64) -> bool {
        let enabled = self.ground.firable(&self.marking);
        let rank = |action: &ActionId| fastrand::Rng::with_seed(taste ^ u64::from(action.0)).u32(..);
        let tries = (0..=taste % 4).filter_map(|_| random.choice(&enabled).copied());
        let Some(action) = tries.min_by_key(rank) else { return false };
        self.path.push(action);
        let action = self.ground.action(action);
        if action.effects.iter().any(|(_, change)| change.unsigned_abs() > MAX_TOKENS) {
            return false;
        }
        action.fire(&mut self.marking);
        action.resets.iter().for_each(|cell| self.is_plentiful[cell.index()] = false);
        for cell in action.changed() {
            if self.is_plentiful[cell.index()] {
                self.marking[cell.index()] = PLENTY;
            } else if self.marking[cell.index()] > MAX_TOKENS as i64 {
                return false;
            }
        }
        for cell in self.raised() {
            (self.marking[cell.index()], self.is_plentiful[cell.index()]) = (PLENTY, true);
        }
        true
    }
}

/// Walks until it has found cells that make an aim's score grow without bound, and names them.
pub fn pumped(ground: &Ground, aim: &Aim, seed: u64, control: &Control) -> Result<Vec<CellId>, Stop> {
    let rises = |way: &&pnc_ground::Way| way.condition == Lit::TRUE && way.sum.iter().all(|(_, by)| *by > 0);
    let wanted = aim.ways.iter().filter(rises).flat_map(|way| &way.sum).map(|(cell, _)| *cell).collect_vec();
    if wanted.is_empty() || ground.has_priorities() {
        return Err(Stop::beyond("more tokens need not raise the score"));
    }
    let mut is_limited = vec![false; ground.cell_count()];
    ground
        .actions()
        .flat_map(|(_, action)| action.limits)
        .for_each(|(cell, _)| is_limited[cell.index()] = true);
    let (is_plentiful, gains) = (vec![false; ground.cell_count()], vec![0; ground.cell_count()]);
    let mut pump = Pump { ground, is_limited, is_plentiful, marking: Vec::new(), path: Vec::new(), gains };
    let mut random = fastrand::Rng::with_seed(seed);
    loop {
        pump.marking.clone_from(&ground.initial);
        pump.is_plentiful.fill(false);
        pump.path.clear();
        let (taste, length) = (random.u64(..), LONGEST_WALK >> random.u8(..7));
        control.poll()?;
        while pump.path.len() < length && pump.step(&mut random, taste) {
            let found = wanted.iter().copied().filter(|cell| pump.is_plentiful[cell.index()]).collect_vec();
            if !found.is_empty() {
                return Ok(found);
            }
            control.poll()?;
        }
    }
}
