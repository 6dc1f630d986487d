//! The solution of a system, which the graph analysis has made unique.
//!
//! A vector that no row raises, rounding up, is an upper bound, and one that no row lowers, rounding down, a
//! lower one. So iteration only has to give a good guess, on either side of which the two are tried. This
//! extends Hartmanns and Kaminski, "Optimistic Value Iteration" (2020), where the iteration itself is the lower
//! bound and so cannot leap ahead. Each strongly connected component is solved on its own.

use itertools::Itertools;
use pnc_core::{Jagged, Stop};
use pnc_net::Number;

use crate::effort::{Budget, Tick, race};
use crate::eliminate::{Row, Triangle};
use crate::scalar::{FLOOR, Scalar, Wide};
use crate::system::System;
use crate::{Aim, Figure, Job};

/// A guess is higher or lower by so much, so that values near 0 have room to move.
const PADDING: f64 = 1e-230;
/// The relative errors of smaller values are not waited for.
const NEGLIGIBLE: f64 = 1e-200;

type Solved = (Vec<Figure>, Vec<usize>);

pub(crate) fn bounded(system: &System<f64>, job: &Job) -> Result<Solved, Stop> {
    let eliminate = |budget: &mut Budget| {
        let rows = (0..system.unknowns()).map(|row| Row::of(system, row, Wide::of));
        let triangle = Triangle::new(rows, 0, budget)?;
        let figures = triangle.values().into_iter().map(|value| value.figure(triangle.drift(system.noise)));
        Ok((figures.collect(), (0..system.unknowns()).collect()))
    };
    race(system.size(), job.control, system.is_linear().then_some(&eliminate), |tick| {
        let inverses = (0..system.gains.len()).map(|row| 1.0 / system.denominator(row)).collect();
        Sweeper { system, inverses }.solve(job, tick)
    })
}

struct Sweeper<'s> {
    system: &'s System<f64>,
    inverses: Vec<f64>,
}

impl Sweeper<'_> {
    #[inline(always)]
    fn value(&self, row: usize, values: &[f64]) -> f64 {
        self.system.numerator(row, values) * self.inverses[row]
    }

    #[inline(always)]
    fn best(&self, unknown: usize, values: &[f64]) -> f64 {
        let (rows, aim) = (self.system.rows(unknown), self.system.aims[unknown]);
        let mut best = self.value(rows.start, values);
        for row in rows.start + 1..rows.end {
            let value = self.value(row, values);
            best = if aim.prefers(&value, &best) { value } else { best };
        }
        best
    }

    /// Gives the largest relative change.
    fn approach(&self, members: &[u32], values: &mut [f64]) -> f64 {
        let mut change = 0.0;
        for unknown in members.iter().map(|&unknown| unknown as usize) {
            let new = self.best(unknown, values);
            let (step, size) = ((new - values[unknown]).abs(), new.max(NEGLIGIBLE));
            if step > change * size {
                change = step / size;
            }
            values[unknown] = new;
        }
        change
    }

    /// Sweeps a bound, rounding outwards. Says whether any value moved outwards, and whether any inwards.
    fn tighten(&self, members: &[u32], bound: &mut [f64], is_upper: bool) -> (bool, bool) {
        let (mut rose, mut fell) = (false, false);
        for unknown in members.iter().map(|&unknown| unknown as usize) {
            let new = match self.best(unknown, bound) {
                value if is_upper => value.max(FLOOR) * (1.0 + self.system.noise),
                ..FLOOR => 0.0,
                value => value * (1.0 - self.system.noise),
            };
            (rose, fell) = (rose | (new > bound[unknown]), fell | (new < bound[unknown]));
            bound[unknown] = new;
        }
        if is_upper { (rose, fell) } else { (fell, rose) }
    }

    fn solve(&self, job: &Job, tick: &mut Tick) -> Result<Solved, Stop> {
        let (system, count) = (self.system, self.system.unknowns());
        let component = match system.is_linear() {
            true => system.targets.components(),
            false => (0..count)
                .map(|it| system.successors(it).iter().copied())
                .collect::<Jagged<u32>>()
                .components(),
        };
        let numbered = component.iter().enumerate().map(|(unknown, &own)| (own as usize, unknown as u32));
        let components =
            Jagged::grouped(component.iter().max().map_or(0, |&last| last as usize + 1), numbered);
        // The errors of the cycles on a path add up.
        let mut depths = Vec::<u32>::new();
        for members in components.iter() {
            let below = members.iter().flat_map(|&unknown| system.successors(unknown as usize));
            let deepest = below.filter_map(|&target| depths.get(component[target as usize] as usize)).max();
            depths.push(deepest.unwrap_or(&0) + u32::from(members.len() > 1));
        }
        let share = job.error() / f64::from(depths.into_iter().max().unwrap_or(0).max(1));
        let (mut low, mut high) = (vec![0.0; count], vec![0.0; count]);
        for members in components.iter() {
            if members.len() > 1 {
                self.converge(members, share, (&mut low, &mut high), tick)?;
            } else {
                self.tighten(members, &mut low, false);
                self.tighten(members, &mut high, true);
                tick(8)?;
            }
        }
        // A row that is best for the bound on the far side is sure to attain that bound.
        let guide = if job.aim == Aim::Highest { &low } else { &high };
        let better = |a, b| if job.aim.prefers(&self.value(b, guide), &self.value(a, guide)) { b } else { a };
        let rows = (0..count).filter_map(|unknown| system.rows(unknown).reduce(better)).collect();
        Ok((low.iter().zip(&high).map(|(&low, &high)| Figure::Between(low, high)).collect(), rows))
    }

    fn converge(
        &self,
        members: &[u32],
        share: f64,
        (low, high): (&mut [f64], &mut [f64]),
        tick: &mut Tick,
    ) -> Result<(), Stop> {
        let gap = |unknown: &u32, low: &[f64], high: &[f64]| {
            let (low, high) = (low[*unknown as usize], high[*unknown as usize]);
            (high - low) / low.max(NEGLIGIBLE)
        };
        let targets = || members.iter().flat_map(|&unknown| self.system.successors(unknown as usize));
        let inherited = targets().map(|target| gap(target, low, high)).fold(0.0, f64::max);
        let work = (targets().count() + 4 * members.len()) as u64;
        let (mut tolerance, mut margin, mut sweeps, mut leaps) =
            (share / 4.0, share / 4.0, 0, Leaps::default());
        loop {
            tick(work)?;
            sweeps += 1;
            let change = self.approach(members, low);
            if change * sweeps as f64 > tolerance && change > self.system.noise {
                leaps.consider(members, low);
                continue;
            }
            let mut proves = |bound: &mut [f64], is_upper: bool| {
                for _ in 0..8 + sweeps {
                    tick(work)?;
                    match self.tighten(members, bound, is_upper) {
                        (true, true) => {}
                        (has_widened, _) => return Ok::<_, Stop>(!has_widened),
                    }
                }
                Ok(false)
            };
            let unknowns = || members.iter().map(|&unknown| unknown as usize);
            unknowns().for_each(|it| high[it] = low[it] * (1.0 + inherited + margin) + PADDING);
            if proves(high, true)? {
                unknowns().for_each(|it| low[it] = (low[it] * (1.0 - margin) - PADDING).max(0.0));
                if proves(low, false)? {
                    break;
                }
            }
            (tolerance, sweeps, leaps.recent) = (tolerance / 8.0, sweeps + sweeps / 2, Vec::new());
            margin = if change <= self.system.noise { (2.0 * margin).min(1.0) } else { margin };
        }
        while members.iter().any(|unknown| gap(unknown, low, high) > inherited + share) {
            tick(2 * work)?;
            if !(self.tighten(members, low, false).1 | self.tighten(members, high, true).1) {
                break;
            }
        }
        Ok(())
    }
}

/// Once the changes shrink by a steady factor, their sum is known, and an iteration can skip them.
#[derive(Default)]
struct Leaps {
    sweeps: u64,
    made: u64,
    /// The values at the end of the last stretch of sweeps.
    earlier: Vec<f64>,
    /// How far they moved in each stretch since the last leap.
    recent: Vec<f64>,
}

impl Leaps {
    const STRETCH: u64 = 8;
    /// In stretches.
    const LONGEST: f64 = 256.0;
    /// After these it converges like any iteration, however badly they went.
    const MOST: u64 = 32;

    fn consider(&mut self, members: &[u32], values: &mut [f64]) {
        self.sweeps += 1;
        if !self.sweeps.is_multiple_of(Leaps::STRETCH) || self.made == Leaps::MOST {
            return;
        }
        self.earlier.resize(members.len(), 0.0);
        let moved =
            members.iter().zip(&self.earlier).map(|(&it, earlier)| (values[it as usize] - earlier).abs());
        self.recent.push(moved.sum());
        let length = match self.recent[..] {
            [.., first, second, third]
                if (third / second - second / first).abs() < 0.1 * (1.0 - third / second).max(0.01) =>
            {
                (self.made, self.recent) = (self.made + 1, Vec::new());
                (third / (second - third).abs()).min(Leaps::LONGEST)
            }
            _ => 0.0,
        };
        for (&unknown, earlier) in members.iter().zip(&mut self.earlier) {
            let value = &mut values[unknown as usize];
            *value = (*value + length * (*value - *earlier)).max(0.0);
            *earlier = *value;
        }
    }
}

/// Improves a strategy until no row is better. It starts from one that is sure to end, and so stays one.
pub(crate) fn exact(system: &System<Number>, job: &Job) -> Result<Solved, Stop> {
    let (mut budget, mut chosen) = (Budget::exact(job.control), ending(system));
    loop {
        let rows = chosen.iter().map(|&row| Row::of(system, row, Number::clone));
        let values = Triangle::new(rows, 0, &mut budget)?.values();
        let before = chosen.clone();
        // The controller moves only once an opponent has found its best answer.
        for aim in [job.aim.opposite(), job.aim] {
            let moves = chosen == before;
            for (unknown, chosen) in
                chosen.iter_mut().enumerate().filter(|(it, _)| moves && system.aims[*it] == aim)
            {
                let mut best = values[unknown].clone();
                for row in system.rows(unknown).filter(|&row| row != before[unknown]) {
                    budget.spend(best.cost() * (1 + system.targets[row].len() as u64))?;
                    let value = system.numerator(row, &values).over(&system.denominator(row));
                    if aim.prefers(&value, &best) {
                        (best, *chosen) = (value, row);
                    }
                }
            }
        }
        if chosen == before {
            return Ok((values.into_iter().map(Figure::Exact).collect(), chosen));
        }
    }
}

/// For each unknown, a row on a shortest way to a leak.
fn ending(system: &System<Number>) -> Vec<usize> {
    let all =
        || (0..system.unknowns()).flat_map(|unknown| system.rows(unknown).map(move |row| (unknown, row)));
    let arrivals =
        all().flat_map(|own| system.targets[own.1].iter().map(move |&target| (target as usize, own)));
    let (sources, mut chosen) = (Jagged::grouped(system.unknowns(), arrivals), vec![None; system.unknowns()]);
    let mut waiting: std::collections::VecDeque<_> =
        all().filter(|&(_, row)| !system.leaks[row].is_zero()).collect();
    while let Some((unknown, row)) = waiting.pop_front() {
        if chosen[unknown].is_none() {
            chosen[unknown] = Some(row);
            waiting.extend(&sources[unknown]);
        }
    }
    chosen.into_iter().map(|row| row.expect("the graph has shown that there is a way out")).collect_vec()
}
