//! Estimates figures from random runs. An interval has a confidence, and is no proof of anything.
//!
//! There is a fixed number of independent streams of runs, so that a seed gives the same result on any
//! number of cores.

use std::sync::Arc;

use itertools::Itertools;
use pnc_core::{Control, Stop};
use pnc_markov::Figure;
use pnc_net::{Chance, Expr, Net, Number, State, Value};

use crate::evaluate::operate;
use crate::run::{FOR_EVER, Run, Time, UNIT, ticks};
use crate::split::Probes;
use crate::{Answer, Finding, Form, Quantity};

pub const CONFIDENCE: f64 = 0.99;
const STREAMS: usize = 16;
/// The quantiles for that confidence: of Student's distribution for so many streams, and of the normal one.
const STUDENT: f64 = 2.947;
const NORMAL: f64 = 2.576;
/// The relative width of an interval that is good enough.
const NARROW: f64 = 0.02;
/// No round of runs is started after so many steps, and no one run may have as many.
const MOST_STEPS: u64 = 1 << 25;

/// For each stream. A net may end up in several ways, and one run shows only one.
const LONG_RUNS: u64 = 32;

/// What one run is asked, with expressions as their positions among those watched.
#[derive(Clone, Copy)]
enum Trial {
    Until {
        allowed: usize,
        goal: usize,
        from: Time,
        to: Time,
        fails: bool,
    },
    Earned {
        reward: usize,
        goal: Option<usize>,
        end: Time,
    },
    /// The run ends by chance, at this rate.
    Fading {
        reward: usize,
        rate: f64,
    },
    At {
        reward: usize,
        time: Time,
    },
    Steady {
        reward: usize,
    },
}

pub(crate) struct Estimator<'a> {
    net: &'a Arc<Net>,
    streams: Vec<Run>,
    control: &'a Control,
    used: Vec<(Expr, Figure)>,
}

impl<'a> Estimator<'a> {
    pub fn new(
        net: &'a Arc<Net>,
        probes: &Probes,
        seed: u64,
        control: &'a Control,
    ) -> Result<Estimator<'a>, Stop> {
        let mut seeds = fastrand::Rng::with_seed(seed);
        let streams =
            (0..STREAMS).map(|_| Run::new(net, probes.clone(), seeds.u64(..), control)).try_collect()?;
        Ok(Estimator { net, streams, control, used: Vec::new() })
    }

    pub fn finding(&mut self, form: &Form, is_number: bool) -> Finding {
        let answer = self.value(form).and_then(|figure| match figure.ends() {
            _ if !is_number => Err(Stop::beyond("a simulation gives estimates, which decide no check")),
            (low, high) if low.is_finite() && high.is_finite() || low == high => Ok(Answer::Figure(figure)),
            _ => Err(Stop::beyond("its estimate has no bounds")),
        });
        Finding { answer, figures: std::mem::take(&mut self.used), engine: "simulation", is_estimate: true }
    }

    fn value(&mut self, form: &Form) -> Result<Figure, Stop> {
        match form {
            Form::Plain(expr) => {
                match State::new(self.net, &self.net.initial_marking()).value(expr).map_err(Stop::beyond)? {
                    Value::Bool(truth) => Ok(Figure::Exact(i64::from(truth).into())),
                    number => Ok(Figure::Exact(number.number().clone())),
                }
            }
            Form::Operation(op, parts) => {
                let parts: Vec<_> =
                    parts.iter().map(|part| pnc_net::deep(|| self.value(part))).try_collect()?;
                Ok(operate(op, &parts.iter().collect_vec()))
            }
            Form::Measured(measured) => {
                let trial = self.trial(&measured.quantity)?;
                self.estimate(trial)
                    .inspect(|figure| self.used.push((measured.written.clone(), figure.clone())))
            }
            Form::Invariant(_) => Err(not_simulated()),
        }
    }

    fn trial(&self, quantity: &Quantity) -> Result<Trial, Stop> {
        let watched = |expr: &Expr| self.streams[0].watched(expr);
        let plain =
            |form: &Form| if let Form::Plain(expr) = form { Ok(watched(expr)) } else { Err(not_simulated()) };
        let whole = |time: &Number, round: fn(&Number) -> Number| {
            ticks(&if self.net.counts_steps() { round(time) } else { time.clone() })
        };
        let end = |time: Option<&Number>| time.map_or(Ok(FOR_EVER), |it| whole(it, Number::floor));
        Ok(match quantity {
            Quantity::Until { allowed, goal, window, fails } => {
                let from = window.as_ref().map_or(Ok(0), |it| whole(&it.from, Number::ceil))?;
                let to = end(window.as_ref().map(|it| &it.to))?;
                Trial::Until { allowed: plain(allowed)?, goal: plain(goal)?, from, to, fails: *fails }
            }
            Quantity::Before(reward, goal) => {
                Trial::Earned { reward: watched(reward), goal: Some(plain(goal)?), end: FOR_EVER }
            }
            Quantity::Reward(Chance::Total | Chance::Within, reward, time) => {
                Trial::Earned { reward: watched(reward), goal: None, end: end(time.as_ref())? }
            }
            Quantity::Reward(Chance::Expected, reward, time) => {
                Trial::At { reward: watched(reward), time: end(time.as_ref())? }
            }
            Quantity::Reward(Chance::Steady, reward, _) => Trial::Steady { reward: watched(reward) },
            Quantity::Reward(_, reward, Some(factor)) => {
                pnc_markov::vet(&(&Number::ONE - factor))?;
                Trial::Fading { reward: watched(reward), rate: pnc_markov::fading(factor) }
            }
            Quantity::Reward(..) | Quantity::Next(_) => return Err(not_simulated()),
        })
    }

    /// Doubles the runs, or their length, until the interval is narrow or the steps are used up.
    fn estimate(&mut self, trial: Trial) -> Result<Figure, Stop> {
        let steps = |streams: &[Run]| streams.iter().map(|run| run.steps).sum::<u64>();
        let (is_steady, mut shorter) = (matches!(trial, Trial::Steady { .. }), None::<Figure>);
        let (start, mut sums, mut runs, mut latest) = (steps(&self.streams), [0.0; STREAMS], 0, None);
        for size in (7..32).map(|round| 1u64 << round) {
            let more = match self.round(trial, size) {
                Err(Stop::Time) if latest.is_some() => break,
                other => other?,
            };
            // Shorter runs have had less time to settle, so they do not count.
            sums.iter_mut()
                .zip(more)
                .for_each(|(sum, more)| *sum = if is_steady { more } else { *sum + more });
            runs = if is_steady { LONG_RUNS } else { runs + size };
            // Streams that agree say nothing of how far off they are.
            let differ = sums.iter().map(|sum| (*sum as f32).to_bits()).unique().count() > 2;
            let is_telling =
                differ || matches!(trial, Trial::Until { .. }) || sums.iter().any(|sum| sum.is_infinite());
            latest = is_telling.then(|| interval(trial, sums.map(|sum| sum / runs as f64), runs));
            if is_steady {
                let before = std::mem::replace(&mut shorter, latest.clone());
                latest = latest.filter(|now| before.is_some_and(|before| overlap(&before, now)));
            }
            if latest.as_ref().is_some_and(|it| it.is_within(NARROW))
                || steps(&self.streams) - start > MOST_STEPS
            {
                break;
            }
        }
        latest.ok_or_else(|| {
            Stop::beyond(match shorter {
                Some(_) => "the net had not settled by the end of the simulated runs",
                None => "the simulated runs hardly differed, which tells nothing of rare events",
            })
        })
    }

    /// For each stream, the sum of the results of its runs.
    fn round(&mut self, trial: Trial, size: u64) -> Result<Vec<f64>, Stop> {
        let control = self.control;
        let of_stream = move |run: &mut Run| match trial {
            Trial::Steady { reward } => (0..LONG_RUNS).map(|_| steady(run, reward, 16 * size, control)).sum(),
            Trial::Fading { reward, rate } => {
                let faded = |_| {
                    let end = run.lifetime(rate);
                    once(run, Trial::Earned { reward, goal: None, end }, control)
                };
                (0..size).map(faded).sum()
            }
            _ => (0..size).map(|_| once(run, trial, control)).sum(),
        };
        std::thread::scope(|scope| {
            let shares = self.streams.chunks_mut(STREAMS.div_ceil(control.threads()));
            let threads = shares.map(|share| {
                scope.spawn(move || share.iter_mut().map(of_stream).collect::<Result<Vec<_>, _>>())
            });
            threads
                .collect_vec()
                .into_iter()
                .map(|thread| thread.join().expect("a run does not panic"))
                .flatten_ok()
                .collect()
        })
    }
}

fn not_simulated() -> Stop {
    Stop::beyond("`next`, and figures in other states than the first are not simulated")
}

fn overlap(one: &Figure, other: &Figure) -> bool {
    let ((low, high), (other_low, other_high)) = (one.ends(), other.ends());
    low <= other_high && other_low <= high
}

/// Wilson's interval for a probability, and else Student's for the means of the streams.
fn interval(trial: Trial, means: [f64; STREAMS], runs: u64) -> Figure {
    let (streams, mean) = (STREAMS as f64, means.iter().sum::<f64>() / STREAMS as f64);
    if let Trial::Until { .. } = trial {
        let share = NORMAL * NORMAL / (streams * runs as f64);
        let (middle, radius) = (mean + share / 2.0, (share * (mean * (1.0 - mean) + share / 4.0)).sqrt());
        let end = |end: f64, if_all: f64| if mean == if_all { mean } else { end / (1.0 + share) };
        return Figure::Between(end(middle - radius, 0.0), end(middle + radius, 1.0));
    } else if !mean.is_finite() {
        return if mean.is_nan() {
            Figure::Between(f64::NEG_INFINITY, f64::INFINITY)
        } else {
            Figure::Between(mean, mean)
        };
    }
    let variance = means.iter().map(|own| (own - mean).powi(2)).sum::<f64>() / (streams - 1.0);
    let radius = STUDENT * (variance / streams).sqrt();
    // A run that is cut off has a small bias, which no number of runs averages out.
    let radius = radius.max(mean.abs() * if let Trial::Steady { .. } = trial { NARROW / 4.0 } else { 1e-9 });
    Figure::Between(mean - radius, mean + radius)
}

fn in_units(time: Time) -> f64 {
    time as f64 / UNIT as f64
}

/// What the present state earns until a time, with the firing that comes by then.
fn earned(run: &mut Run, reward: usize, next: Option<(usize, Time)>, end: Time) -> Result<f64, Stop> {
    let resting = run.value(reward, None)?;
    Ok(match next {
        Some((firing, time)) if time <= end => {
            resting * in_units(time - run.now) + (run.value(reward, Some(firing))? - resting)
        }
        None if end == FOR_EVER && resting != 0.0 => resting * f64::INFINITY,
        _ => resting * in_units(end - run.now),
    })
}

fn once(run: &mut Run, trial: Trial, control: &Control) -> Result<f64, Stop> {
    let mut total = 0.0;
    run.restart(control)?;
    for _ in 0..MOST_STEPS {
        let next = run.draw();
        let until = next.map_or(Time::MAX, |(_, time)| time);
        match trial {
            Trial::Until { allowed, goal, from, to, fails } => {
                let (is_allowed, is_goal) = (run.value(allowed, None)? == 1.0, run.value(goal, None)? == 1.0);
                let is_met = is_goal && from <= to && (run.now >= from || is_allowed && until > from);
                if is_met || !is_allowed || until > to {
                    return Ok(f64::from(is_met != fails));
                }
            }
            Trial::Earned { goal: Some(goal), .. } if run.value(goal, None)? == 1.0 => return Ok(total),
            Trial::Earned { goal: Some(_), .. } if next.is_none() => {
                return Err(Stop::beyond(
                    "a simulated run ended without the goal, so it has no finite value",
                ));
            }
            Trial::Earned { reward, end, .. } => {
                total += earned(run, reward, next, end)?;
                if until > end {
                    return Ok(total);
                }
            }
            Trial::At { reward, time } if until > time => return run.value(reward, None),
            Trial::At { .. } | Trial::Fading { .. } | Trial::Steady { .. } => {}
        }
        run.fire(next.expect("a deadlock ends every trial"), control)?;
    }
    Err(Stop::beyond("a simulated run did not settle it in 2^25 steps; give it a time bound"))
}

/// The mean over one long run, without its first quarter.
fn steady(run: &mut Run, reward: usize, steps: u64, control: &Control) -> Result<f64, Stop> {
    // Runs of one length would all cut a periodic net at the same step.
    let (mut total, mut start, steps) = (0.0, 0, run.random.u64(steps..2 * steps));
    run.restart(control)?;
    for step in 0.. {
        if step >= steps && run.now > start {
            break;
        } else if step == steps / 4 {
            (total, start) = (0.0, run.now);
        }
        let Some(next) = run.draw() else { return run.value(reward, None) };
        total += earned(run, reward, Some(next), FOR_EVER)?;
        run.fire(next, control)?;
    }
    Ok(total / in_units(run.now - start))
}
