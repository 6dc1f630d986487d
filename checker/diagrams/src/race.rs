//! Several orders of the variables build the reachable set by turns, and those that lag are given up.

use std::panic::resume_unwind;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use itertools::Itertools;
use pnc_core::{Control, Stop, spawn_deep};
use pnc_ground::Ground;
use pnc_structure::Invariant;

use crate::Reached;
use crate::order::{Order, Proposer};
use crate::rehearsal::Rehearsal;

/// The most levels, which is the depth of the recursion.
const MOST_LEVELS: usize = 200_000;
/// The leader works so many times as much as each of the others.
const LEAD: u64 = 4;

/// A collection also loses results that are needed again, so it waits until memory matters: each node or
/// edge counts for so many bytes, with the cache and the other orders.
const BYTES_PER_GARBAGE: u64 = 128;
const MOST_GARBAGE: u64 = 1 << 26;

struct Runner {
    order: Order,
    reached: Option<Reached>,
    /// The logarithm of the number of markings that it has come to.
    progress: f64,
    /// The next round in which it runs.
    round: u32,
    /// The best in rehearsal leads too, since the markings that it has come to say less than that.
    is_rehearsed: bool,
}

impl Runner {
    fn new(order: Order) -> Runner {
        Runner { order, reached: None, progress: 0.0, round: 0, is_rehearsed: false }
    }

    fn for_each(orders: impl IntoIterator<Item = Order>) -> impl Iterator<Item = Runner> {
        orders.into_iter().filter(|order| order.len() <= MOST_LEVELS).map(Runner::new)
    }

    /// How it ended, unless it has only used up its work.
    fn run(
        &mut self,
        ground: &Arc<Ground>,
        most_work: u64,
        garbage: usize,
        control: &Control,
    ) -> Option<Result<(), Stop>> {
        let own = self.reached.get_or_insert_with(|| Reached::new(ground, &self.order, control));
        (own.shop.forest.most_work, own.shop.next_collection) =
            (most_work, own.shop.next_collection.max(garbage));
        let ending = own.attempt(control, Reached::explore);
        if ending != Err(Stop::Time) || own.shop.forest.work <= most_work {
            return Some(ending);
        }
        let mut sets = own.shop.unfinished();
        sets.push(own.all);
        (self.progress, self.round) = (self.progress.max(own.shop.forest.magnitude(&sets)), self.round + 1);
        None
    }
}

enum Turn<'a> {
    Run(usize, &'a mut Runner),
    Rehearse(&'a mut Rehearsal),
}

pub struct Race {
    ground: Arc<Ground>,
    /// Until it has made all its orders.
    proposer: Option<Proposer>,
    /// The leader first.
    runners: Vec<Runner>,
    round: u32,
    rehearsal: Option<Rehearsal>,
    /// The work in rehearsal of the last order that has come from there.
    rehearsed_work: u64,
    /// The nodes and edges that an order may make before its garbage is first collected.
    pub tolerated_garbage: usize,
}

impl Race {
    /// Each hint gives every cell a key, by which like cells come together.
    pub fn new(
        ground: &Arc<Ground>,
        invariants: Vec<Invariant>,
        hints: Vec<Vec<u64>>,
        control: &Control,
    ) -> Result<Race, Stop> {
        let proposer = Proposer::new(ground, invariants, hints, control)?;
        let (runners, proposer) = (Runner::for_each([proposer.first()]).collect(), Some(proposer));
        let tolerated_garbage =
            MOST_GARBAGE.min(control.resources().memory_limit() / BYTES_PER_GARBAGE) as usize;
        Ok(Race {
            ground: ground.clone(),
            runners,
            proposer,
            round: 0,
            rehearsal: None,
            rehearsed_work: u64::MAX,
            tolerated_garbage,
        })
    }

    pub fn bytes(&self) -> u64 {
        self.runners
            .iter()
            .flat_map(|runner| &runner.reached)
            .map(|reached| reached.shop.forest.bytes())
            .sum()
    }

    /// The work that each has had by the end of this round.
    fn share(&self) -> u64 {
        ((1 << 18) + 48 * self.ground.size() as u64).saturating_mul(1 << self.round.min(30))
    }

    /// After a lack of time, another call goes on from there. `progress` hears of the natural logarithm of
    /// a number of markings that the net has at least.
    pub fn finish(&mut self, control: &Control, progress: &dyn Fn(f64)) -> Result<Reached, Stop> {
        let mut failure = Stop::beyond("the decision diagram would have too many variables");
        while !self.runners.is_empty() {
            let mut endings = self.run_round(control);
            endings.sort_by_key(|(rank, ending)| (ending.is_err(), *rank));
            match endings.into_iter().next() {
                None if let Some(proposer) = &self.proposer => self.enter(proposer.all(control)?),
                None => self.next_round(),
                Some((rank, Ok(()))) => {
                    let mut reached = self.runners[rank].reached.take().expect("it has just run");
                    progress(reached.shop.forest.magnitude(&[reached.all]));
                    reached.shop.forest.bytes_beside = 0;
                    return Ok(reached);
                }
                Some((rank, Err(stop @ (Stop::Memory | Stop::Beyond(_))))) => {
                    // The one that lags most makes room for the others.
                    self.runners.remove(if stop == Stop::Memory { self.runners.len() - 1 } else { rank });
                    failure = stop;
                }
                Some((_, Err(stop))) => return Err(stop),
            }
            self.runners.iter().for_each(|runner| progress(runner.progress));
        }
        Err(failure)
    }

    /// Gives each order the rest of its work for this round, on all free cores, until one ends in another
    /// way than by using that up. Tells how, with its rank.
    fn run_round(&mut self, control: &Control) -> Vec<(usize, Result<(), Stop>)> {
        let (share, (control, is_over)) = (self.share(), control.until_called_off());
        let bytes = self.bytes();
        for Reached { shop, .. } in self.runners.iter_mut().flat_map(|runner| &mut runner.reached) {
            shop.forest.bytes_beside = bytes - shop.forest.bytes();
        }
        let Race { ground, runners, round, rehearsal, tolerated_garbage, .. } = self;
        let due = runners.iter_mut().enumerate().filter(|(_, runner)| runner.round == *round);
        let mut turns = due.map(|(rank, runner)| Turn::Run(rank, runner)).collect_vec();
        if let Some(rehearsal) = rehearsal.as_mut().filter(|_| !turns.is_empty()) {
            turns.insert(1, Turn::Rehearse(rehearsal));
        }
        let (threads, turns) = (control.threads().min(turns.len()), Mutex::new(turns.into_iter()));
        let next_turn = || turns.lock().expect("nothing panics while it holds the turns").next();
        let work = || {
            let ending = std::iter::from_fn(next_turn).find_map(|turn| match turn {
                Turn::Run(rank, runner) => {
                    let most_work = share * if rank == 0 || runner.is_rehearsed { LEAD } else { 1 };
                    Some((rank, runner.run(ground, most_work, *tolerated_garbage, &control)?))
                }
                Turn::Rehearse(rehearsal) => {
                    Some((0, Err(rehearsal.improve((LEAD * share).min(1 << 25), &control).err()?)))
                }
            })?;
            (!is_over.swap(true, Relaxed) || ending.1.is_ok()).then_some(ending)
        };
        std::thread::scope(|scope| {
            let others = (1..threads).map(|_| spawn_deep(scope, work)).collect_vec();
            let joined = others.into_iter().map(|other| other.join().unwrap_or_else(|it| resume_unwind(it)));
            [work()].into_iter().chain(joined).flatten().collect()
        })
    }

    fn enter(&mut self, mut orders: Vec<Order>) {
        (self.proposer, self.rehearsal) = (None, Rehearsal::new(&self.ground, orders.iter().cloned()));
        orders.retain(|order| self.runners.iter().all(|runner| runner.order != *order));
        self.runners.splice(..0, Runner::for_each(orders));
    }

    fn next_round(&mut self) {
        self.runners.sort_by(|a, b| b.progress.total_cmp(&a.progress));
        self.round += 1;
        if let Some((work, order)) = self.rehearsal.as_ref().and_then(Rehearsal::best)
            && *work < self.rehearsed_work / 8 * 7
        {
            self.rehearsed_work = *work;
            let known = self.runners.iter().position(|runner| runner.order == *order);
            let runner = known.map_or_else(|| Runner::new(order.clone()), |rank| self.runners.remove(rank));
            self.runners.iter_mut().for_each(|runner| runner.is_rehearsed = false);
            self.runners.insert(0, Runner { round: self.round, is_rehearsed: true, ..runner });
        }
        let (kept, mut ranks) = ((self.runners.len() * 3 / 4).max(2), 0..);
        self.runners.retain(|runner| ranks.next() < Some(kept) || runner.is_rehearsed);
    }
}
