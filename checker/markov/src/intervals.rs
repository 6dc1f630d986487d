//! Looks ahead for a limited time in a process with stretches, by the method of steps for delay equations.
//!
//! Let `X(s)` be the values with the time `s` to go, where a state inside a stretch is valued as if that never
//! ended. They follow Kolmogorov's backward equation, but where a stretch of length `d` begins, its end is made up
//! for by `E(X(end) - X)(s - d)`, in which `E` carries a value back over the whole stretch. Time is cut into
//! intervals that fit a whole number of times into each length, so that this term is known from an earlier
//! interval. In each interval `X` is a series in Poisson's probabilities, whose terms follow from one another as in
//! uniformisation.
//!
//! The terms have both signs, so errors are absolute. What is computed meets the equations but for a small defect.
//! By Dynkin's formula, the error is what a true run earns on average if it is paid those defects.

use std::collections::VecDeque;

use itertools::Itertools;
use pnc_core::Stop;
use pnc_net::Number;

use crate::effort::Budget;
use crate::horizon::Leg;
use crate::scalar::{FLOOR, ROUNDING};
use crate::uniformise::{FEWEST_STEPS, HEADROOM, Instants, Poisson};
use crate::{Figure, Job, Process, Scope, set_of};

/// An interval has one step on average.
const TERMS: usize = 32;
/// In operations on whole series.
const MOST_WORK: f64 = 1e9;
/// What is left out of a distribution.
const REST: f64 = 1e-18;

type Series = [f64; TERMS];

/// The chance of each number of steps in this share of an interval.
fn chances(share: f64) -> Series {
    let mut chances = [(-share).exp(); TERMS];
    (1..TERMS).for_each(|count| chances[count] = chances[count - 1] * share / count as f64);
    chances
}

fn weighed(chances: &Series, terms: &Series) -> f64 {
    chances.iter().zip(terms).map(|(chance, term)| chance * term).sum()
}

fn add(sum: &mut Series, factor: f64, more: &Series) {
    sum.iter_mut().zip(more).for_each(|(sum, more)| *sum += factor * more);
}

/// The largest size of each term.
fn sizes<'s>(all: impl Iterator<Item = &'s Series>) -> Series {
    all.fold([0.0; TERMS], |most, terms| std::array::from_fn(|at| most[at].max(terms[at].abs())))
}

/// No series with terms of these sizes is larger anywhere in its interval.
fn largest(sizes: &Series) -> f64 {
    sizes[0] + weighed(&chances(1.0), sizes)
}

struct Rates<'a> {
    process: &'a Process,
    weights: Vec<f64>,
}

impl Rates<'_> {
    fn of(&self, state: usize) -> impl Iterator<Item = (usize, f64)> {
        let others = self.process.races(state).filter(move |&(target, _)| target != state);
        others.map(|(target, kind)| (target, self.weights[kind]))
    }

    /// The highest sum of the rates by which one of some states is left for a target that counts.
    fn highest(&self, states: &[usize], counts: impl Fn(usize) -> bool) -> f64 {
        let sum = |&state: &usize| self.of(state).filter(|it| counts(it.0)).map(|it| it.1).sum();
        states.iter().map(sum).fold(0.0, f64::max)
    }
}

/// Carries values back over the stretches of one length.
struct Carrier {
    /// The length, in intervals.
    lag: usize,
    /// The open states inside that take time, and the rows of those that do not.
    waits: Vec<usize>,
    rows: Vec<usize>,
    /// The states in which they begin, each with the one inside.
    beginnings: Vec<(usize, usize)>,
    poisson: Poisson,
    steps: usize,
    pace: f64,
    /// For each interval since the one that is a stretch ago, a series for each beginning.
    pending: VecDeque<Vec<Series>>,
}

impl Carrier {
    /// The buffers are 0 outside the open states of stretches. Gives the absolute error.
    fn carry(
        &mut self,
        series: &[Series],
        (rates, instants): (&Rates, &Instants),
        [values, next]: &mut [Vec<Series>; 2],
        budget: &mut Budget,
    ) -> Result<f64, Stop> {
        for &state in &self.waits {
            values[state] = series[rates.process.ending(state).expect("it takes time in a stretch")];
            add(&mut values[state], -1.0, &series[state]);
        }
        let size = largest(&sizes(self.waits.iter().map(|&state| &values[state])));
        let mut sums = vec![[0.0; TERMS]; self.beginnings.len()];
        for step in 0..=self.steps {
            if let Some(at) = step.checked_sub(self.poisson.first) {
                for (sum, &(_, inside)) in sums.iter_mut().zip(&self.beginnings) {
                    add(sum, self.poisson.chances[at], &values[inside]);
                }
            }
            budget.spend((TERMS * (self.waits.len() + self.rows.len())) as u64)?;
            for &row in &self.rows {
                let (mut mean, whole) = ([0.0; TERMS], instants.system.denominator(row));
                instants
                    .system
                    .edges(row)
                    .for_each(|(to, weight)| add(&mut mean, weight / whole, &values[to]));
                values[instants.states[row]] = mean;
            }
            for &state in &self.waits {
                let (mut moved, mut stays) = ([0.0; TERMS], 1.0);
                for (target, rate) in rates.of(state) {
                    add(&mut moved, self.pace * rate, &values[target]);
                    stays -= self.pace * rate;
                }
                add(&mut moved, stays, &values[state]);
                next[state] = moved;
            }
            std::mem::swap(values, next);
        }
        self.pending.push_back(sums);
        let rounds = (self.steps + 1) as f64;
        Ok(size
            * (rounds * (3.0 * rates.process.noise() + instants.drift) + self.poisson.drift() + 2.0 * REST))
    }
}

impl Job<'_> {
    /// The figures of state 0, from the values at the end of the leg.
    pub(crate) fn in_intervals(
        &self,
        mut values: Vec<f64>,
        gains: &[f64],
        Leg { time, open, .. }: &Leg,
    ) -> Result<Vec<Figure>, Stop> {
        let (process, count) = (self.process, self.process.states());
        let rates = Rates { process, weights: process.weights_as() };
        let waits = open.ones().filter(|&state| !process.instant[state]).collect_vec();
        let beginnings =
            open.ones().filter_map(|state| Some((state, process.beginning(state)?))).collect_vec();
        let instants =
            self.instants(&set_of(count, |it| open[it] && process.beginning(it).is_none()), gains)?;
        let inside = self.instants(&set_of(count, |it| open[it] && process.stretch(it).is_some()), &[])?;
        let width = self.width(time, rates.highest(&waits, |_| true))?;
        let (pace, in_intervals) =
            (width.to_f64(), |time: &Number| time.divide(&width).expect("it is positive"));
        let last = in_intervals(time).floor().to_f64();
        let mut carriers = self.carriers(&rates, (time, pace), (&waits, &beginnings, &inside));
        let work = |it: &Carrier| {
            it.waits.iter().map(|&state| process.targets[state].len()).sum::<usize>() + it.rows.len()
        };
        let carrying: f64 = carriers.iter().map(|it| work(it) as f64 * it.steps as f64).sum();
        if (last + 1.0) * (8.0 * process.size() as f64 + carrying) > MOST_WORK {
            return Err(too_far());
        }
        let kept: usize = carriers.iter().map(|it| it.lag * (it.beginnings.len() + 1)).sum();
        self.control.ensure_room(((3 * count + kept) * size_of::<Series>()) as u64)?;
        let mut series = vec![[0.0; TERMS]; count];
        let (mut buffers, mut next) = ([series.clone(), series.clone()], values.clone());
        let gain = |state: usize| gains.get(state).map_or(0.0, |gain| pace * gain);
        let most_gain = waits.iter().map(|&state| gain(state)).fold(0.0, f64::max);
        // How often a run comes to instant states in an interval, on average: by a rate, or at the end of a stretch.
        let passages = pace * rates.highest(&waits, |target| process.instant[target])
            + carriers.first().map_or(0.0, |shortest| 1.0 / shortest.lag as f64);
        let times = if let Scope::Course(times) = self.scope { times } else { std::slice::from_ref(time) };
        // Only the graph can tell that a value is exactly 0.
        let earliest = process.earliest(|state| values[state] > 0.0 || gain(state) > 0.0);
        let (too_soon, times) =
            times.split_at(times.partition_point(|time| earliest.as_ref().is_none_or(|it| time < it)));
        let (mut wanted, mut figures) =
            (times.iter().map(in_intervals).peekable(), vec![Figure::ZERO; too_soon.len()]);
        let (mut size, mut cut_off, mut carried) = (0.0f64, 0.0f64, 0.0f64);
        let (whole, mut budget) = (chances(1.0), Budget::of(u64::MAX, self.control));
        for interval in 0..=last as usize {
            budget.spend((TERMS * process.size()) as u64)?;
            beginnings.iter().for_each(|&(state, _)| series[state] = [0.0; TERMS]);
            for carrier in carriers.iter_mut().filter(|carrier| interval >= carrier.lag) {
                let due = carrier.pending.pop_front().expect("it was carried a stretch ago");
                carrier.beginnings.iter().zip(due).for_each(|(&(state, _), terms)| series[state] = terms);
            }
            for term in 0..TERMS {
                beginnings
                    .iter()
                    .for_each(|&(state, first)| values[state] = values[first] + series[state][term]);
                instants.resolve(&mut values);
                series.iter_mut().zip(&values).for_each(|(terms, value)| terms[term] = *value);
                for &state in &waits {
                    let moved = rates.of(state).map(|(target, rate)| rate * (values[target] - values[state]));
                    next[state] = values[state] + pace * moved.sum::<f64>() + gain(state);
                }
                std::mem::swap(&mut values, &mut next);
            }
            waits.iter().for_each(|&state| values[state] = weighed(&whole, &series[state]));
            let sizes = sizes(series.iter()).map(|size| size + most_gain);
            (size, cut_off) = (size.max(largest(&sizes)), cut_off.max(whole[TERMS - 1] * sizes[TERMS - 1]));
            let of_interval =
                size * (3.0 * process.noise() + 8.0 * TERMS as f64 * ROUNDING) + cut_off + FLOOR;
            let of_passage = size * (3.0 * instants.drift + 2.0 * ROUNDING) + carried;
            let error = 1.01 * ((interval + 2) as f64 * (of_interval + passages * of_passage) + of_passage);
            while let Some(time) = wanted.next_if(|time| time.floor() == interval.into()) {
                let value = weighed(&chances((&time - &time.floor()).to_f64()), &series[0]);
                figures.push(Figure::around(value.max(0.0), 0.0, error));
            }
            for carrier in carriers.iter_mut().filter(|carrier| interval + carrier.lag <= last as usize) {
                carried =
                    carried.max(carrier.carry(&series, (&rates, &inside), &mut buffers, &mut budget)?);
            }
        }
        Ok(figures)
    }

    /// That of an interval. It divides each length that fits into the time, and no state is left faster.
    fn width(&self, time: &Number, fastest: f64) -> Result<Number, Stop> {
        let fitting = self.process.stretches.lengths.iter().filter(|&length| length <= time);
        let unit = fitting.cloned().reduce(|a, b| a.common_divisor(&b));
        let unit = unit.unwrap_or_else(|| if time.is_zero() { Number::ONE } else { time.clone() });
        let parts = Number::from_f64((unit.to_f64() * fastest * HEADROOM).ceil().max(1.0));
        let width = parts.and_then(|parts| unit.divide(&parts));
        width.filter(|width| time.to_f64() < MOST_WORK * width.to_f64()).ok_or_else(too_far)
    }

    /// One for each length that fits into the time, from the shortest on.
    fn carriers(
        &self,
        rates: &Rates,
        (time, width): (&Number, f64),
        (waits, beginnings, instants): (&[usize], &[(usize, usize)], &Instants),
    ) -> Vec<Carrier> {
        let stretch = |state: usize| self.process.stretch(state);
        let mut waits = waits.iter().copied().into_group_map_by(|&state| stretch(state));
        let mut beginnings = beginnings.iter().copied().into_group_map_by(|&(_, first)| stretch(first));
        let mut rows = (0..instants.states.len()).into_group_map_by(|&row| stretch(instants.states[row]));
        let fitting = self.process.stretches.lengths.iter().take_while(|&length| length <= time);
        let carrier = |(position, length): (usize, &Number)| {
            let (waits, length) = (waits.remove(&Some(position)).unwrap_or_default(), length.to_f64());
            let mean = (length * HEADROOM * rates.highest(&waits, |_| true)).max(FEWEST_STEPS);
            let poisson = Poisson::new(mean);
            Carrier {
                lag: (length / width).round() as usize,
                waits,
                rows: rows.remove(&Some(position)).unwrap_or_default(),
                beginnings: beginnings.remove(&Some(position)).unwrap_or_default(),
                steps: poisson.first + poisson.tails.partition_point(|&tail| tail > REST),
                pace: length / mean,
                poisson,
                pending: VecDeque::new(),
            }
        };
        fitting.enumerate().map(carrier).collect()
    }
}

fn too_far() -> Stop {
    Stop::beyond("its time bound is too far ahead to be solved with its fixed delays")
}
