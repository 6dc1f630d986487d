//! Random runs of a stochastic net.

use std::sync::Arc;

use itertools::Itertools;
use pnc_core::{Control, Halt, Numbered, Stop};
use pnc_net::{Distribution, Expr, Net, Number, Timing};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Lumping;
use crate::reader::{Reader, Role};
use crate::split::Probes;

/// In whole ticks, so that sums of fixed delays are exact and meet where they should.
pub(crate) type Time = i128;
pub(crate) const UNIT: Time = 720_720 * 1_000_000_000_000;
pub(crate) const FOR_EVER: Time = Time::MAX / 4;
const MOST_AT_ONCE: u64 = 1 << 20;

pub(crate) fn ticks(time: &Number) -> Result<Time, Stop> {
    let parts = time.floor().to_i64().zip((&(time - &time.floor()) * &Number::from(UNIT)).to_i64());
    let whole = parts.map(|(whole, fraction)| Time::from(whole) * UNIT + Time::from(fraction));
    whole.ok_or_else(|| {
        Stop::beyond(format!("the time {time} is too fine or too large to be simulated exactly"))
    })
}

/// A kind of firing, ready for drawing.
struct Offer {
    priority: i64,
    amounts: [f64; 2],
    fixed: Time,
    distribution: Option<Distribution>,
}

pub(crate) struct Run {
    reader: Reader,
    pub random: fastrand::Rng,
    counts_steps: bool,
    offers: Vec<Offer>,
    initial: Vec<u64>,
    state: Vec<u64>,
    pub now: Time,
    /// The kinds whose delays are running, and when each is over.
    clocks: FxHashMap<usize, Time>,
    /// Those that have outlasted the last firing.
    earlier_clocks: FxHashMap<usize, Time>,
    /// The steps since time last passed, and those of all runs.
    at_once: u64,
    pub steps: u64,
    /// By expression, kind and readings.
    values: FxHashMap<SmallVec<[u32; 6]>, f64>,
}

impl Run {
    pub fn new(net: &Arc<Net>, probes: Probes, seed: u64, control: &Control) -> Result<Run, Stop> {
        let reader = Reader::new(net, probes, Lumping::Never, control)?;
        let (offers, state, now, clocks, earlier_clocks, at_once, steps, values) = Default::default();
        let (initial, random, counts_steps) =
            (reader.model.initial(), fastrand::Rng::with_seed(seed), net.counts_steps());
        Ok(Run {
            reader,
            random,
            counts_steps,
            offers,
            initial,
            state,
            now,
            clocks,
            earlier_clocks,
            at_once,
            steps,
            values,
        })
    }

    pub fn restart(&mut self, control: &Control) -> Result<(), Stop> {
        self.state.clone_from(&self.initial);
        self.earlier_clocks.clear();
        (self.now, self.at_once) = (0, 0);
        self.look(control)
    }

    fn look(&mut self, control: &Control) -> Result<(), Stop> {
        self.steps += 1;
        if self.steps.is_multiple_of(1 << 12) {
            control.poll()?;
        }
        self.reader.clear();
        while let Err(halt) = self.reader.expand(&self.state) {
            if let Halt::Stop(stop) = halt {
                return Err(stop);
            }
            let mut only = Numbered::new(self.state.len())?;
            only.insert(&self.state, control)?;
            self.reader.widen(&self.state, &mut only, control)?;
            (self.state, self.initial) = (only.store.state(0), self.reader.model.initial());
        }
        for kind in &self.reader.kinds[self.offers.len()..] {
            let id = self.reader.firing(kind.step).transition;
            let (transition, amounts) =
                (self.reader.net.transition(id), kind.amounts.each_ref().map(Number::to_f64));
            let distribution = if let Timing::Drawn(distribution, ..) = transition.timing {
                Some(distribution)
            } else {
                None
            };
            let flaw = distribution.and_then(|it| it.flaw(&kind.amounts[0], &kind.amounts[1]));
            if let Some(flaw) = flaw.or((amounts[0] < 0.0).then_some("a delay cannot be negative")) {
                return Err(Stop::beyond(format!("in `{}`, {flaw}", self.reader.net.transition_name(id))));
            }
            self.offers.push(Offer {
                priority: transition.priority,
                amounts,
                fixed: if let Timing::Delay { .. } = transition.timing {
                    ticks(&kind.amounts[0])?
                } else {
                    0
                },
                distribution,
            });
        }
        Ok(())
    }

    /// The position of a watched expression.
    pub fn watched(&self, leaf: &Expr) -> usize {
        self.reader.probes.watched.get_index_of(leaf).expect("the leaves are watched")
    }

    /// That of a watched expression in the present state, at rest or with one of its firings.
    pub fn value(&mut self, watched: usize, firing: Option<usize>) -> Result<f64, Stop> {
        let kind = firing
            .filter(|_| !self.reader.probes.watched[watched].fires.is_empty())
            .map(|it| self.reader.found[it]);
        let mut key = SmallVec::from_slice(&[watched as u32, kind.unwrap_or(u32::MAX)]);
        for position in 0..self.reader.probes.watched[watched].probes.len() {
            key.push(self.reader.read(self.reader.probes.watched[watched].probes[position].1, &self.state)?);
        }
        if let Some(&value) = self.values.get(&key) {
            return Ok(value);
        }
        let split = &self.reader.probes.watched[watched];
        let fired =
            kind.map_or(Ok(Vec::new()), |kind| self.reader.fired(&self.reader.kinds[kind as usize], split))?;
        let value =
            split.number(key[2..].iter().map(|&value| &self.reader.values[value as usize]), &fired)?.to_f64();
        self.values.insert(key, value);
        Ok(value)
    }

    /// The time of an event with this rate, or the end of the step in which it comes.
    pub fn lifetime(&mut self, rate: f64) -> Time {
        let time = exponential(&mut self.random) / rate;
        let end = if self.counts_steps {
            (time as Time).saturating_add(1).saturating_mul(UNIT)
        } else {
            (time * UNIT as f64) as Time
        };
        end.min(FOR_EVER - 1)
    }

    /// Which firing is next, and when. None in a deadlock.
    pub fn draw(&mut self) -> Option<(usize, Time)> {
        let Run { reader: Reader { found, roles, .. }, offers, random, now, clocks, earlier_clocks, .. } =
            self;
        let all = || {
            found
                .iter()
                .enumerate()
                .map(|(position, &kind)| (position, kind as usize, &offers[kind as usize]))
        };
        let (_, highest, Offer { priority, .. }) = all().max_by_key(|(.., offer)| offer.priority)?;
        let (is_instant, mut next, mut ties) = (roles[highest] == Role::Weight, (0, Time::MAX), 0);
        let after = |time: f64| *now + ((time * UNIT as f64) as Time).min(FOR_EVER - 1 - *now);
        clocks.clear();
        for (position, kind, offer) in all().filter(|(_, kind, _)| roles[*kind] == Role::Delay) {
            let drawn = || {
                offer.distribution.map_or(*now + offer.fixed, |it| after(sample(it, offer.amounts, random)))
            };
            let end =
                earlier_clocks.get(&kind).or(clocks.get(&kind)).copied().unwrap_or_else(drawn).max(*now);
            clocks.insert(kind, end);
            if offer.priority == *priority && end <= next.1 {
                ties = if end < next.1 { 1 } else { ties + 1 };
                next = if random.u32(..ties) == 0 { (position, end) } else { next };
            }
        }
        let racing =
            || all().filter(|(_, kind, offer)| offer.priority == *priority && roles[*kind] != Role::Delay);
        let sum: f64 = racing().map(|(.., offer)| offer.amounts[0]).sum();
        let end = match is_instant {
            true => *now + if self.counts_steps { UNIT } else { 0 },
            false if sum > 0.0 => after(exponential(random) / sum),
            false => Time::MAX,
        };
        if end < next.1 {
            let mut left = random.f64() * sum;
            let passed = racing().take_while_inclusive(|(.., offer)| {
                left -= offer.amounts[0];
                left >= 0.0
            });
            next = (passed.last()?.0, end);
        }
        Some(next)
    }

    pub fn fire(&mut self, (firing, time): (usize, Time), control: &Control) -> Result<(), Stop> {
        (self.at_once, self.now) = (if time == self.now { self.at_once + 1 } else { 0 }, time);
        if self.at_once > MOST_AT_ONCE {
            return Err(Stop::beyond("time stood still for a million firings, which may be a timeless trap"));
        } else if time >= FOR_EVER - 1 {
            return Err(Stop::beyond("a run passed the limit of 10^19 units of time"));
        }
        let fired = self.reader.found[firing] as usize;
        self.earlier_clocks.clear();
        for (&kind, &end) in &self.clocks {
            if self.reader.outlasts(kind, fired, &self.state)? {
                self.earlier_clocks.insert(kind, end);
            }
        }
        let words = self.state.len();
        self.state.copy_from_slice(&self.reader.expander.successors()[firing * words..][..words]);
        self.look(control)
    }
}

/// With a mean of 1.
fn exponential(random: &mut fastrand::Rng) -> f64 {
    -(1.0 - random.f64()).ln()
}

/// One value of a delay with these parameters.
pub fn sample(distribution: Distribution, [first, second]: [f64; 2], random: &mut fastrand::Rng) -> f64 {
    match distribution {
        Distribution::Uniform => first + (second - first) * random.f64(),
        Distribution::Erlang => (0..first as u32).map(|_| exponential(random)).sum::<f64>() * second / first,
        Distribution::Weibull => second * exponential(random).powf(1.0 / first),
        Distribution::Normal => loop {
            // Box and Muller's transform. The mean is not negative, so at least half of the draws are kept.
            let standard = (2.0 * exponential(random)).sqrt() * (std::f64::consts::TAU * random.f64()).cos();
            if let time @ 0.0.. = first + second * standard {
                break time;
            }
        },
    }
}
