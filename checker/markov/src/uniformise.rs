//! Looks ahead in continuous time, by uniformisation: every state makes steps at one rate, some of which
//! change nothing, so that their number in a stretch of time has a Poisson distribution.

use itertools::Itertools;
use pnc_core::{Jagged, Stop};
use pnc_net::Number;

use crate::effort::Budget;
use crate::eliminate::{Row, Triangle};
use crate::horizon::Leg;
use crate::scalar::{FLOOR, ROUNDING};
use crate::system::System;
use crate::{Figure, Job, Set, set_of};

/// The common rate is so much above the highest, so that the chance of staying is computed with at most
/// eleven times the relative error of a sum of rates.
pub(crate) const HEADROOM: f64 = 1.1;
pub(crate) const FEWEST_STEPS: f64 = 1e-3;
const MOST_STEPS: f64 = 1e8;
/// One thread takes at least so many states.
const PIECE: usize = 1 << 15;

/// The probabilities of all numbers of steps but those that are together less likely than `FLOOR`.
pub(crate) struct Poisson {
    pub first: usize,
    pub chances: Vec<f64>,
    /// For each of them, the sum over the later ones of the chance times one more than the number.
    pub tails: Vec<f64>,
}

impl Poisson {
    /// Outwards from the mode, as in Fox and Glynn, "Computing Poisson Probabilities" (1988). Beyond either
    /// end the chances fall by a factor of at least `1 + 1 / MOST_STEPS` each.
    pub fn new(mean: f64) -> Poisson {
        let (mode, matters) = (mean as usize, |chance: &f64| *chance > 1e-280);
        let scaled = |chance: &mut f64, factor: f64| {
            Some(*chance * factor).filter(matters).inspect(|it| *chance = *it)
        };
        let below = (1..=mode).rev().map(|count| count as f64 / mean).scan(1.0, scaled).collect_vec();
        let above = (mode + 1..).map(|count| mean / count as f64).scan(1.0, scaled);
        let (first, mut chances) =
            (mode - below.len(), below.into_iter().rev().chain([1.0]).chain(above).collect_vec());
        let sum: f64 = chances.iter().sum();
        chances.iter_mut().for_each(|chance| *chance /= sum);
        let mut tails = vec![0.0; chances.len()];
        (1..chances.len())
            .rev()
            .for_each(|at| tails[at - 1] = tails[at] + chances[at] * (first + at + 1) as f64);
        Poisson { first, chances, tails }
    }

    pub fn drift(&self) -> f64 {
        8.0 * (self.chances.len() + 1) as f64 * ROUNDING
    }

    /// The mean of a value that is known after the first numbers of steps, and what is left out, as in `tails`.
    fn mean_of(&self, values: &[f64]) -> (f64, f64) {
        let known = values.get(self.first..).unwrap_or_default();
        let rest =
            known.len().min(self.tails.len()).checked_sub(1).map_or(f64::INFINITY, |at| self.tails[at]);
        (self.chances.iter().zip(known).map(|(chance, value)| chance * value).sum(), rest)
    }
}

/// A value of state 0, with the relative and the absolute error that a leg has added.
struct Rounded {
    value: f64,
    drift: f64,
    absolute: f64,
}

/// The open states that take no time, in an order in which each one's value follows from earlier ones.
pub(crate) struct Instants {
    pub states: Vec<usize>,
    /// Its targets are states.
    pub system: System<f64>,
    /// The relative error of going through them all.
    pub drift: f64,
}

impl Instants {
    pub fn resolve(&self, values: &mut [f64]) {
        for (row, &state) in self.states.iter().enumerate() {
            values[state] = self.system.numerator(row, values) / self.system.denominator(row);
        }
    }
}

impl Job<'_> {
    pub(crate) fn uniformised(
        &self,
        mut values: Vec<f64>,
        gains: &[f64],
        legs: &[Leg],
    ) -> Result<Vec<Figure>, Stop> {
        let (process, mut drift, mut absolute) = (self.process, self.process.noise(), 0.0);
        self.control.ensure_room(72 * process.states() as u64)?;
        let mut positive = set_of(values.len(), |state| values[state] > 0.0);
        for (number, Leg { time, open, settled }) in legs.iter().enumerate() {
            if let Some((states, value)) = settled {
                for state in states.ones() {
                    values[state] = value.to_f64();
                    positive.set(state, !value.is_zero());
                }
            }
            // Only the graph can tell that a value is exactly 0.
            let (fleeting, unused) = (open & &process.instant, &mut process.first_choices());
            let moving = if time.is_zero() { &fleeting } else { open };
            positive.difference_with(&fleeting);
            positive.extend(moving.ones().filter(|&state| gains.get(state).is_some_and(|&gain| gain > 0.0)));
            positive = process.may_reach(&positive, moving, &process.all_choices(), unused);
            let watched = set_of(values.len(), |state| {
                positive[state] && (state == 0 || self.is_everywhere() || number + 1 < legs.len())
            });
            let times = self.course_of(number, legs);
            let (errors, course) = self.leg(&mut values, gains, (time.to_f64(), open), (&watched, times))?;
            if !times.is_empty() {
                let figure = |it: Rounded| match positive[0] {
                    true => Figure::around(it.value, drift + it.drift, 2.0 * (absolute + it.absolute)),
                    false => Figure::ZERO,
                };
                return Ok(course.into_iter().map(figure).collect());
            }
            (drift, absolute) = (drift + errors.0, absolute + errors.1);
        }
        let figure = |(state, value)| {
            if positive[state] { Figure::around(value, drift, 2.0 * absolute) } else { Figure::ZERO }
        };
        Ok(values.into_iter().enumerate().map(figure).collect())
    }

    /// Goes on until what is left is small beside each watched value. Gives the relative and the absolute error,
    /// and the course over some times: the steps are the same for each, and only their chances differ.
    fn leg(
        &self,
        result: &mut Vec<f64>,
        gains: &[f64],
        (time, open): (f64, &Set),
        (watched, times): (&Set, &[Number]),
    ) -> Result<((f64, f64), Vec<Rounded>), Stop> {
        let (process, weights, instants) =
            (self.process, self.process.weights_as::<f64>(), self.instants(open, gains)?);
        let waits = set_of(open.len(), |state| open[state] && !process.instant[state]);
        let leaving = |state: usize| process.exits(state).map(|(_, kind)| weights[kind]).sum::<f64>();
        let mean = (time * HEADROOM * waits.ones().map(leaving).fold(0.0, f64::max)).max(FEWEST_STEPS);
        instants.resolve(result);
        if time == 0.0 {
            return Ok(((instants.drift, FLOOR), Vec::new()));
        } else if mean > MOST_STEPS {
            return Err(Stop::beyond(
                "its time bound is more than 10^8 times the shortest mean stay in a state",
            ));
        }
        let (poisson, pace, mut trail) = (Poisson::new(mean), time / mean, Vec::new());
        self.control.ensure_room(if times.is_empty() { 0 } else { 16 * mean as u64 })?;
        let stays =
            (0..open.len()).map(|it| if waits[it] { 1.0 - pace * leaving(it) } else { 1.0 }).collect_vec();
        let step = |values: &[f64], first: usize, next: &mut [f64]| {
            for (state, next) in (first..).zip(next).filter(|(state, _)| waits[*state]) {
                let moved = process.exits(state).map(|(target, kind)| weights[kind] * values[target]);
                *next = stays[state] * values[state]
                    + pace * moved.fold(gains.get(state).map_or(0.0, |it| *it), |a, b| a + b);
            }
        };
        let (mut values, mut next) = (result.clone(), std::mem::replace(result, vec![0.0; open.len()]));
        // After k steps no value is above k + 1 times the highest of the first two rounds.
        let (mut highest, mut budget) = (0.0, Budget::of(u64::MAX, self.control));
        for steps in 0usize.. {
            highest = if steps < 2 { values.iter().copied().fold(highest, f64::max) } else { highest };
            trail.extend(times.first().map(|_| values[0]));
            if let Some(at) = steps.checked_sub(poisson.first) {
                result.iter_mut().zip(&values).for_each(|(sum, value)| *sum += poisson.chances[at] * value);
                let rest = highest * poisson.tails[at];
                let is_small = |state: usize| rest <= result[state] * self.error() / 32.0;
                if at + 1 == poisson.chances.len() || steps > 0 && watched.ones().all(is_small) {
                    let rounds = (steps + 1) as f64;
                    let drift = rounds * (3.0 * process.noise() + instants.drift);
                    let underflow = rounds * FLOOR * highest.max(1.0);
                    let at_time = |time: &Number| {
                        let own = Poisson::new(time.to_f64() / pace);
                        let (value, rest) = own.mean_of(&trail);
                        // The last term is for the rounding of its mean.
                        let drift = drift + own.drift() + 4.0 * (rounds + mean) * ROUNDING;
                        self.control.poll().map(|()| Rounded {
                            value,
                            drift,
                            absolute: highest * rest + underflow,
                        })
                    };
                    return Ok((
                        (drift + poisson.drift(), rest + underflow),
                        times.iter().map(at_time).try_collect()?,
                    ));
                }
            }
            budget.spend(process.size() as u64)?;
            let piece = next.len().div_ceil(self.control.threads()).max(PIECE);
            if piece >= next.len() {
                step(&values, 0, &mut next);
            } else {
                std::thread::scope(|scope| {
                    for (number, part) in next.chunks_mut(piece).enumerate() {
                        let (step, values) = (&step, &values);
                        scope.spawn(move || step(values, number * piece, part));
                    }
                });
            }
            instants.resolve(&mut next);
            std::mem::swap(&mut values, &mut next);
        }
        unreachable!("the chances end")
    }

    /// Cycles among them are eliminated in exact arithmetic, so that they add no error to each step.
    pub(crate) fn instants(&self, open: &Set, gains: &[f64]) -> Result<Instants, Stop> {
        let (process, fleeting) = (self.process, open & &self.process.instant);
        let mut instants = Instants { states: Vec::new(), system: System::new(0.0), drift: 0.0 };
        if fleeting.is_clear() {
            return Ok(instants);
        }
        let successors = |state: usize| {
            process.targets[state][..if fleeting[state] { process.targets[state].len() } else { 0 }]
                .iter()
                .copied()
        };
        let component = (0..open.len()).map(successors).collect::<Jagged<u32>>().components();
        let members =
            (0..open.len()).filter(|&state| fleeting[state]).map(|state| (component[state] as usize, state));
        let (mut budget, mut drifts, mut edges) =
            (Budget::exact(self.control), vec![0.0; open.len()], Vec::new());
        let mut add = |state: usize, edges: &mut Vec<(u32, f64)>, gain: f64| {
            let inherited = edges.iter().map(|&(target, _)| drifts[target as usize]).fold(0.0, f64::max);
            drifts[state] = inherited + (2 * edges.len() + 8) as f64 * ROUNDING + process.noise();
            instants.drift = instants.drift.max(drifts[state]);
            instants.states.push(state);
            instants.system.add_row(edges, gain, 0.0);
        };
        let (weights, gain) =
            (process.weights_as::<f64>(), |state: usize| gains.get(state).map_or(0.0, |it| *it));
        for members in Jagged::grouped(open.len(), members).iter().filter(|members| !members.is_empty()) {
            if let [only] = *members {
                edges.extend(process.exits(only).map(|(target, kind)| (target as u32, weights[kind])));
                add(only, &mut edges, gain(only));
                continue;
            }
            let column =
                |target: usize| members.binary_search(&target).unwrap_or(members.len() + target) as u32;
            let state_of = |column: u32| {
                members.get(column as usize).map_or_else(|| column - members.len() as u32, |&it| it as u32)
            };
            let rows = members.iter().map(|&state| {
                let own = process
                    .exits(state)
                    .map(|(target, kind)| (column(target), process.weights[kind].clone()));
                Row::new(own, Number::ZERO, Number::from_f64(gain(state)).expect("a gain is finite"))
            });
            let Triangle { rows, order, .. } = Triangle::new(rows, 0, &mut budget)?;
            for (state, row) in order.into_iter().rev().map(|at| (members[at], &rows[at])) {
                row.edges.iter().try_for_each(|(_, weight)| crate::vet(weight))?;
                edges.extend(row.edges.iter().map(|(column, weight)| (state_of(*column), weight.to_f64())));
                add(state, &mut edges, row.gain.to_f64());
            }
        }
        Ok(instants)
    }
}
