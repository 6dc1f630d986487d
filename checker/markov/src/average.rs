//! The gain for each unit of time in one end component, in the long run.

use itertools::Itertools;
use pnc_core::Stop;
use pnc_net::Number;

use crate::effort::{Budget, Tick, race};
use crate::eliminate::{Row, Triangle};
use crate::scalar::{Scalar, Wide};
use crate::system::System;
use crate::{Figure, Job};

/// The part of its old value that an unknown keeps in a sweep, so that no chain is periodic.
const INERTIA: f64 = 1.0 / 16.0;
const SWEEPS_BETWEEN_LOOKS: u64 = 8;

type Averaged = (Figure, Vec<usize>);

fn triangle<S: Scalar, T: Scalar>(
    system: &System<S>,
    times: &[S],
    convert: fn(&S) -> T,
    budget: &mut Budget,
) -> Result<Triangle<T>, Stop> {
    let rows = times
        .iter()
        .enumerate()
        .map(|(row, time)| Row { time: convert(time), ..Row::of(system, row, convert) });
    Triangle::new(rows, 1, budget)
}

pub(crate) fn exact(system: &System<Number>, times: &[Number], job: &Job) -> Result<Averaged, Stop> {
    if !system.is_linear() {
        return Err(Stop::beyond("a long-run figure over strategies is not solved exactly"));
    }
    let average = triangle(system, times, Number::clone, &mut Budget::exact(job.control))?.average();
    Ok((Figure::Exact(average), (0..times.len()).collect()))
}

pub(crate) fn bounded(system: &System<f64>, times: &[f64], job: &Job) -> Result<Averaged, Stop> {
    if !system.is_linear() {
        return race(system.size(), job.control, None, |tick| over_strategies(system, times, job, tick));
    }
    let eliminate = |budget: &mut Budget| {
        let triangle = triangle(system, times, Wide::of, budget)?;
        Ok(triangle.average().figure(triangle.drift(system.noise)))
    };
    let figure =
        race(system.size(), job.control, Some(&eliminate), |tick| of_chain(system, times, job, tick))?;
    Ok((figure, (0..times.len()).collect()))
}

/// Smooths the gains and the times with Gauss-Seidel sweeps, until their quotient is the same everywhere.
///
/// Let `f` be the stationary flow through an unknown, and `g` the part of it that comes from rows which
/// are swept earlier. A sweep keeps the sum of the values under the weights `INERTIA f + (1 - INERTIA) g`,
/// and the two sums start in the ratio that is wanted. So it lies between the least and the greatest
/// quotient. No weight is below `INERTIA f`, so rounding changes a sum by at most `noise / INERTIA`.
fn of_chain(system: &System<f64>, times: &[f64], job: &Job, tick: &mut Tick) -> Result<Figure, Stop> {
    let scales = (0..times.len()).map(|row| (1.0 - INERTIA) / system.denominator(row)).collect_vec();
    let mut values = vec![[0.0; 2]; times.len()];
    let sweep = |values: &mut [[f64; 2]], is_first: bool| {
        for (row, scale) in scales.iter().enumerate() {
            let mut sum = if is_first { [system.gains[row], times[row]] } else { [0.0; 2] };
            for (target, weight) in system.edges(row) {
                sum = [0, 1].map(|lane| sum[lane] + weight * values[target][lane]);
            }
            values[row] = [0, 1].map(|lane| INERTIA * values[row][lane] + scale * sum[lane]);
        }
    };
    for sweeps in 1.. {
        tick(system.size())?;
        sweep(&mut values, sweeps == 1);
        // Above this, what has underflowed is less than a rounding.
        if sweeps % SWEEPS_BETWEEN_LOOKS != 0 || values.as_flattened().iter().any(|&value| value < 1e-200) {
            continue;
        }
        let quotients = values.iter().map(|[gain, time]| gain / time);
        let (least, most) =
            quotients.fold((f64::MAX, 0.0), |(least, most), it| (it.min(least), it.max(most)));
        let drift = 2.0 * (sweeps + 1) as f64 * system.noise / INERTIA;
        if most - least <= least * (job.error() - 2.0 * drift).max(drift / 8.0) {
            return Ok(Figure::around(least, drift, 0.0).up_to(&Figure::around(most, drift, 0.0)));
        }
    }
    unreachable!("the work is limited")
}

/// Relative value iteration. Whatever the values, the answer lies between the least and the greatest
/// of what one more step adds to them. See Odoni, "On finding the maximal gain for Markov decision
/// processes" (1969).
fn over_strategies(
    system: &System<f64>,
    times: &[f64],
    job: &Job,
    tick: &mut Tick,
) -> Result<Averaged, Stop> {
    const PACE: f64 = 0.75;
    let (mut values, mut next) = (vec![0.0; system.unknowns()], vec![0.0; system.unknowns()]);
    let (mut chosen, mut level) = (vec![0; system.unknowns()], 0.0);
    loop {
        tick(2 * system.size())?;
        let (mut least, mut most, mut largest) = (f64::MAX, f64::MIN, 0.0f64);
        for (unknown, own) in values.iter().enumerate() {
            let added = system.rows(unknown).map(|row| {
                let terms = system.edges(row).map(|(target, weight)| weight * (values[target] - own));
                let start = (system.gains[row], system.gains[row]);
                let (sum, size) = terms.fold(start, |(sum, size), term: f64| (sum + term, size + term.abs()));
                largest = largest.max(size / times[row]);
                (sum / times[row], row)
            });
            let better = |a: (f64, usize), b: (f64, usize)| {
                if system.aims[unknown].prefers(&b.0, &a.0) { b } else { a }
            };
            let (best, row) = added.reduce(better).expect("an unknown has a row");
            (least, most) = (least.min(best), most.max(best));
            (next[unknown], chosen[unknown]) = (own + PACE * (best - level), row);
        }
        let noise = largest * system.noise;
        if most - least <= (least * job.error() - 2.0 * noise).max(4.0 * noise) {
            return Ok((Figure::around(least, 0.0, noise).up_to(&Figure::around(most, 0.0, noise)), chosen));
        }
        level = least.midpoint(most);
        std::mem::swap(&mut values, &mut next);
    }
}
