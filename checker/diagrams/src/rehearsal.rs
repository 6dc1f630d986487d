//! Improves an order by trying it out on the same net with only a few tokens.
//!
//! Where a small net is hard for its many tokens, the work grows with a power of them that depends on the
//! order, and a handful of tokens tells the powers apart.

use std::collections::VecDeque;
use std::sync::Arc;

use pnc_core::{Control, Stop};
use pnc_ground::Ground;

use crate::Reached;
use crate::order::Order;

const MOST_CELLS: usize = 100;
const FEW_TOKENS: i64 = 8;
const MOST_WORK_FOR_ONE: u64 = 2_000_000;

pub(crate) struct Rehearsal {
    ground: Arc<Ground>,
    untried: VecDeque<Order>,
    best: (u64, Order),
    random: fastrand::Rng,
}

impl Rehearsal {
    /// None if the net is not of that kind.
    pub fn new(ground: &Ground, orders: impl Iterator<Item = Order>) -> Option<Rehearsal> {
        let most = ground.initial.iter().copied().max().unwrap_or(0);
        if most <= 3 * FEW_TOKENS || ground.cell_count() > MOST_CELLS {
            return None;
        }
        let mut fewer = ground.clone();
        fewer
            .initial
            .iter_mut()
            .for_each(|count| *count = (*count).min(3).max((*count * FEW_TOKENS + most - 1) / most));
        let (untried, random) = (orders.collect(), fastrand::Rng::with_seed(0));
        Some(Rehearsal { ground: Arc::new(fewer), untried, best: (MOST_WORK_FOR_ONE, Order::new()), random })
    }

    /// The best order so far, with its work.
    pub fn best(&self) -> Option<&(u64, Order)> {
        Some(&self.best).filter(|(_, order)| !order.is_empty())
    }

    fn try_out(&mut self, order: Order, control: &Control) -> Result<u64, Stop> {
        control.poll()?;
        let mut reached = Reached::new(&self.ground, &order, control);
        (reached.shop.forest.most_work, reached.shop.next_collection) = (self.best.0, usize::MAX);
        let is_complete = reached.attempt(control, Reached::explore).is_ok();
        let work = reached.shop.forest.work;
        if is_complete && work <= self.best.0 {
            self.best = (work, order);
        }
        Ok(work + 64 * self.ground.size() as u64)
    }

    /// Tries out the given orders, and spends about so much work on small changes to the best.
    pub fn improve(&mut self, mut work: u64, control: &Control) -> Result<(), Stop> {
        while let Some(order) = self.untried.pop_front() {
            self.try_out(order, control)?;
        }
        while work > 0 && self.best.1.len() > 1 {
            let mut order = self.best.1.clone();
            let start = self.random.usize(..order.len() - 1);
            let stretch = &mut order[start..self.random.usize(start + 2..=self.best.1.len())];
            let moved =
                self.random.usize(1..stretch.len()).min(1 + self.random.usize(..2) * self.random.usize(..5));
            match self.random.u8(..5) {
                0 => stretch.reverse(),
                1 | 2 => stretch.rotate_left(moved),
                _ => stretch.rotate_right(moved),
            }
            work = work.saturating_sub(self.try_out(order, control)?);
        }
        Ok(())
    }
}
