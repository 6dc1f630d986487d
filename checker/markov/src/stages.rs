//! A chain without stretches that has the same means as one with them.
//!
//! In a stretch of length `d`, the process is uniformised at a rate `q`, and a state also counts those steps. Their
//! number `N` has a Poisson distribution with the mean `q d`, so after `k` of them the stretch ends at the rate
//! `q P(N = k) / P(N > k)`. The chain then has the true chances of where each stretch leads, and the true mean
//! times in each state on the way. It does not have their distributions, so it serves no time bound.
//!
//! The count stops where the rest of the distribution is below 1e-32 of the least of those chances and times.
//! A relative error in them carries over to a figure at most twice for each state, as in an elimination, and
//! so stays far below what the solvers allow for one rounding.

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_core::{Control, Jagged, Stop};
use pnc_net::Number;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::effort::Budget;
use crate::stopping::fading;
use crate::{Clock, Column, Job, Objective, Precision, Process, Reward, Set, Solution, set_of, vet};

const MOST_STAGES: usize = 4000;
const MOST_STATES: usize = 4_000_000;
/// For finding the ways through all stretches.
const MOST_WORK: u64 = 1 << 28;
/// A stretch with more steps on average is cut into equal pieces, or its first ending would be too slow a rate.
const LONGEST_MEAN: i64 = 80;

pub(crate) struct Staged {
    process: Process,
    /// What each state, and each edge, stands for. An edge that only counts stands for that of the end.
    states: Vec<u32>,
    edges: Vec<u32>,
}

/// For the stretches of one length.
struct Stages {
    pieces: u32,
    /// For each stage but the last, which takes no time, the kind of the edge by which a piece ends.
    endings: Vec<u32>,
}

fn too_large() -> Stop {
    Stop::beyond("its fixed delays run over too many markings, or too long, to be solved")
}

fn total(process: &Process, state: usize) -> Number {
    process.races(state).fold(Number::ZERO, |sum, (_, kind)| &sum + &process.weights[kind])
}

/// What a run can do in the stretches of one length.
struct Ways<'a> {
    process: &'a Process,
    /// For each state inside, the logarithm of what its weights are shares of.
    wholes: FxHashMap<usize, f64>,
    logarithms: &'a [f64],
}

impl Ways<'_> {
    fn shares(&self, state: usize) -> impl Iterator<Item = (usize, f64)> {
        let whole = self.wholes[&state];
        self.process.races(state).map(move |(target, kind)| (target, self.logarithms[kind] - whole))
    }

    /// Whatever can happen does so on a shortest way from where its piece began. Gives the most steps of such
    /// a way, and the logarithm of the least chance that so many steps take it.
    fn extremes(
        &self,
        firsts: impl Iterator<Item = usize>,
        budget: &mut Budget,
    ) -> Result<(usize, f64), Stop> {
        let (mut longest, mut rarest) = (0, 0.0f64);
        let mut seen_from = vec![usize::MAX; self.process.states()];
        for first in firsts {
            let mut waiting = std::collections::VecDeque::from([(first, 0, 0.0)]);
            seen_from[first] = first;
            while let Some((state, steps, chance)) = waiting.pop_front() {
                budget.spend(self.process.targets[state].len() as u64)?;
                longest = longest.max(steps + 1);
                for (target, share) in self.shares(state) {
                    rarest = rarest.min(chance + share);
                    if seen_from[target] != first && self.process.stretch(target).is_some() {
                        seen_from[target] = first;
                        waiting.push_back((
                            target,
                            steps + usize::from(!self.process.instant[state]),
                            chance + share,
                        ));
                    }
                }
            }
        }
        Ok((longest, rarest))
    }

    /// The logarithm of a bound on the mean number of visits to an instant state between two steps: that is
    /// no higher than the way out of its cycles is unlikely.
    fn most_visits(&self, members: &[usize], cycles: &[u32]) -> f64 {
        let least = |state| self.shares(state).map(|(_, share)| share).fold(0.0, f64::min);
        let instants = members.iter().filter(|&&state| self.process.instant[state]);
        let sums = instants.map(|&state| (cycles[state], -least(state))).into_grouping_map().sum();
        sums.into_values().fold(0.0, f64::max)
    }
}

/// The rate at which a piece ends in each stage but the last. The count must leave room for a way of so many
/// steps, with that logarithm of its chance.
fn endings(rate: &Number, mean: &Number, (steps, rarest): (usize, f64)) -> Option<Vec<Number>> {
    // Logarithms of the chance of each number of steps, over that of none.
    let chances = (1..).scan(0.0, |sum: &mut f64, count| {
        *sum += (mean.to_f64() / f64::from(count)).ln();
        Some(*sum)
    });
    let rarest = rarest + chances.clone().nth(steps)?.min(0.0);
    let is_negligible = |(count, chance): (usize, f64)| {
        count > steps && count as f64 > 2.0 * mean.to_f64() && chance + (1e33 * count as f64).ln() < rarest
    };
    let last = chances.take(MOST_STAGES).enumerate().position(is_negligible)?;
    let (mut odds, mut endings) = (Number::ZERO, Vec::new());
    for count in (0..last).rev() {
        odds = &(&odds + &Number::ONE) * &mean.divide(&(count + 1).into())?;
        endings.push(rate.divide(&odds)?);
    }
    endings.reverse();
    Some(endings)
}

impl Staged {
    /// It leaves room among the steps for a rate at which the whole run ends.
    fn of(process: &Process, leak: &Number, control: &Control) -> Result<Staged, Stop> {
        let (mut weights, mut all) = (process.weights.clone(), Vec::new());
        let mut kind_of = |weight: Number| {
            vet(&weight)?;
            weights.push(weight);
            Ok::<_, Stop>(weights.len() as u32 - 1)
        };
        let logarithms = process.weights.iter().map(|weight| weight.to_f64().ln()).collect_vec();
        let onward =
            |state: usize| process.targets[state].iter().copied().filter(move |_| process.instant[state]);
        let cycles = (0..process.states()).map(onward).collect::<Jagged<u32>>().components();
        let mut is_first = Set::with_capacity(process.states());
        is_first.extend((0..process.states()).filter_map(|state| process.beginning(state)));
        let (mut idle, mut budget) = (vec![None; process.states()], Budget::of(MOST_WORK, control));
        for (length, members) in process.stretches.lengths.iter().zip(process.stretches.members.iter()) {
            let waits = || members.iter().copied().filter(|&state| !process.instant[state]);
            let totals = waits().map(|state| total(process, state)).chain(Number::ONE.divide(length));
            let fastest = totals.max().expect("a length is positive");
            let (rate, longest) = (&fastest + leak, Number::from(LONGEST_MEAN));
            let pieces = (&rate * length).divide(&longest).map_or(Number::ONE, |it| it.ceil());
            let mean = (&rate * length).divide(&pieces).expect("there is a piece");
            let pieces = pieces.to_u64().filter(|&it| it < MOST_STATES as u64).ok_or_else(too_large)? as u32;
            let whole = |state| if process.instant[state] { total(process, state) } else { rate.clone() };
            let wholes = members.iter().map(|&state| (state, whole(state).to_f64().ln())).collect();
            let ways = Ways { process, wholes, logarithms: &logarithms };
            budget.spend(process.states() as u64).map_err(beyond_its_size)?;
            let firsts = waits().filter(|&state| pieces > 1 || is_first[state]);
            let (steps, rarest) = ways.extremes(firsts, &mut budget).map_err(beyond_its_size)?;
            let rates = endings(&rate, &mean, (steps, rarest - ways.most_visits(members, &cycles)));
            let endings = rates.ok_or_else(too_large)?.into_iter().map(&mut kind_of).try_collect()?;
            for state in waits() {
                let rest = &fastest - &total(process, state);
                idle[state] = (!rest.is_zero()).then(|| kind_of(rest)).transpose()?;
            }
            all.push(Stages { pieces, endings });
        }
        let mut staged = Staged::chain(process, &all, &idle, control)?;
        staged.process.set_weights(weights);
        Ok(staged)
    }

    /// `idle` has the kind of each state's step that only counts.
    fn chain(of: &Process, all: &[Stages], idle: &[Option<u32>], control: &Control) -> Result<Staged, Stop> {
        let (mut process, mut origins) = (Process::new(Clock::Continuous), Vec::new());
        let mut states = IndexSet::<(u32, u32, u32), FxBuildHasher>::from_iter([(0, 0, 0)]);
        while let Some(&(state, piece, stage)) = states.get_index(process.states()) {
            if states.len() > MOST_STATES {
                return Err(too_large());
            } else if process.states().is_multiple_of(1 << 10) {
                control.poll()?;
            }
            let (state, mut edges) = (state as usize, Vec::new());
            let first = of.targets.start(state);
            let mut add = |target: usize, (piece, stage), kind: u32, origin: usize| {
                let (piece, stage) = if of.stretch(target).is_some() { (piece, stage) } else { (0, 0) };
                edges.push((states.insert_full((target as u32, piece, stage)).0 as u32, kind));
                origins.push(origin as u32);
            };
            let (mut next, mut is_due, mut skipped) = ((piece, stage), false, 0);
            if let Some((end, own)) = of.ending(state).zip(of.stretch(state).map(|at| &all[at])) {
                let ending = own.endings.get(stage as usize);
                (next, is_due, skipped) = ((piece, stage + 1), ending.is_none(), 1);
                let target = if piece + 1 < own.pieces { state } else { end };
                add(target, (piece + 1, 0), *ending.unwrap_or(&of.kinds[first]), first);
                idle[state].filter(|_| !is_due).into_iter().for_each(|kind| add(state, next, kind, first));
            }
            for ((target, kind), origin) in of.races(state).zip(first + skipped..).filter(|_| !is_due) {
                add(target, next, kind as u32, origin);
            }
            process.add_choice(&edges);
            process.end_state(of.instant[state] || is_due, false);
        }
        Ok(Staged { process, states: states.into_iter().map(|(state, ..)| state).collect(), edges: origins })
    }

    pub fn set(&self, set: &Set) -> Set {
        set_of(self.states.len(), |state| set[self.states[state] as usize])
    }

    fn with_reward<A>(&self, reward: &Reward, solve: impl FnOnce(&Reward) -> A) -> A {
        let spread = |column: &Column, origins: &[u32]| {
            origins.iter().map_while(|&origin| column.at.get(origin as usize).copied()).collect_vec()
        };
        let (of_states, of_edges) =
            (spread(&reward.states, &self.states), spread(&reward.edges, &self.edges));
        solve(&Reward {
            states: Column { values: reward.states.values.clone(), at: &of_states },
            edges: Column { values: reward.edges.values.clone(), at: &of_edges },
        })
    }
}

fn beyond_its_size(stop: Stop) -> Stop {
    if matches!(stop, Stop::Beyond(_)) { too_large() } else { stop }
}

impl<'a> Job<'a> {
    /// The stages are good to many digits, but not exact.
    fn demand_no_exactness(&self) -> Result<(), Stop> {
        match self.precision {
            Precision::Exact => Err(Stop::beyond("a figure with a fixed delay has no exact value")),
            Precision::Relative(_) => Ok(()),
        }
    }

    /// The same job on the stages. Only the figure of state 0 has the same meaning there.
    pub(crate) fn staged(&self) -> Result<(Job<'a>, &'a Staged), Stop> {
        self.demand_no_exactness()?;
        let build = || Staged::of(self.process, &Number::ZERO, self.control).map(Box::new);
        let staged = self.process.stretches.staged.get_or_init(build).as_ref().map_err(Stop::clone)?;
        Ok((Job { process: &staged.process, ..*self }, staged))
    }

    /// For a reward that is not negative, and no time bound.
    pub(crate) fn earning_in_stages(&self, reward: &Reward, objective: Objective) -> Result<Solution, Stop> {
        if let Objective::Discounted(factor) = objective {
            return self.discounted_in_stages(reward, factor);
        }
        let (job, staged) = self.staged()?;
        staged.with_reward(reward, |reward| match objective {
            Objective::Before(goal) => job.earning(reward, Objective::Before(&staged.set(goal))),
            _ => job.earning(reward, objective),
        })
    }

    /// The stages need the rate of the discount as a fraction, so one on either side of it is tried.
    fn discounted_in_stages(&self, reward: &Reward, factor: &Number) -> Result<Solution, Stop> {
        self.demand_no_exactness()?;
        let figure = |error: f64| {
            let leak = fading(factor) * (1.0 + error);
            let staged =
                Staged::of(self.process, &Number::from_f64(leak).expect("it is finite"), self.control)?;
            let job = Job { process: &staged.process, precision: self.precision.scaled(0.5), ..*self };
            let gains = staged.with_reward(reward, |reward| staged.process.gains(reward));
            job.leaking(&gains, leak).map(|mut solution| solution.figures.swap_remove(0))
        };
        Ok(Solution { figures: vec![figure(1e-14)?.up_to(&figure(-1e-14)?)], strategy: None })
    }
}
