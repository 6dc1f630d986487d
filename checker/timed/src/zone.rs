//! Sets of clock values, as bounds on their differences (Dill, "Timing Assumptions and Verification of
//! Finite-State Concurrent Systems", 1989).
//!
//! Clocks count whole units, so no bound is strict and each operation is exact on the integer points.

use itertools::Itertools;

const NO_BOUND: i64 = i64::MAX;

/// It is never empty, and each bound is as tight as can be. Clock 0 is always 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Zone {
    size: usize,
    /// Row by row, the most by which the clock of the row exceeds that of the column.
    bounds: Box<[i64]>,
}

fn sum(one: i64, other: i64) -> i64 {
    if one == NO_BOUND || other == NO_BOUND { NO_BOUND } else { one + other }
}

impl Zone {
    /// With clock 0 alone.
    pub fn origin() -> Zone {
        Zone { size: 1, bounds: [0].into() }
    }

    /// With these values alone.
    pub fn point(values: &[i64]) -> Zone {
        let bounds = values.iter().cartesian_product(values).map(|(row, column)| row - column).collect();
        Zone { size: values.len(), bounds }
    }

    pub fn bytes(&self) -> u64 {
        (size_of::<Zone>() + size_of_val(&*self.bounds)) as u64
    }

    pub fn last_clock(&self) -> usize {
        self.size - 1
    }

    fn bound(&self, clock: usize, other: usize) -> i64 {
        self.bounds[clock * self.size + other]
    }

    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        (0..self.size).cartesian_product(0..self.size)
    }

    pub fn least(&self, clock: usize) -> Option<i64> {
        Some(self.bound(0, clock)).filter(|&bound| bound != NO_BOUND).map(|bound| -bound)
    }

    pub fn most(&self, clock: usize) -> Option<i64> {
        Some(self.bound(clock, 0)).filter(|&bound| bound != NO_BOUND)
    }

    /// Where `clock` exceeds `other` by at most `bound`.
    fn bounded(mut self, clock: usize, other: usize, bound: i64) -> Option<Zone> {
        if bound >= self.bound(clock, other) {
            return Some(self);
        } else if sum(bound, self.bound(other, clock)) < 0 {
            return None;
        }
        for row in 0..self.size {
            let to_other = sum(self.bound(row, clock), bound);
            if to_other < self.bound(row, other) {
                for column in 0..self.size {
                    let through = sum(to_other, self.bound(other, column));
                    let own = &mut self.bounds[row * self.size + column];
                    *own = through.min(*own);
                }
            }
        }
        Some(self)
    }

    pub fn at_most(self, clock: usize, most: i64) -> Option<Zone> {
        self.bounded(clock, 0, most)
    }

    pub fn at_least(self, clock: usize, least: i64) -> Option<Zone> {
        self.bounded(0, clock, -least)
    }

    /// Adds all values in which this clock is lower.
    pub fn forget_least(&mut self, clock: usize) {
        for row in (0..self.size).filter(|&row| row != clock) {
            self.bounds[row * self.size + clock] = NO_BOUND;
        }
    }

    /// Adds all values in which this clock is higher.
    pub fn forget_most(&mut self, clock: usize) {
        for column in (0..self.size).filter(|&column| column != clock) {
            self.bounds[clock * self.size + column] = NO_BOUND;
        }
    }

    /// Over new clocks, each of which has the value of its source.
    pub fn copied(&self, sources: &[usize]) -> Zone {
        let mut bounds = Vec::with_capacity(sources.len() * sources.len());
        for &row in sources {
            bounds.extend(sources.iter().map(|&column| self.bound(row, column)));
        }
        Zone { size: sources.len(), bounds: bounds.into() }
    }

    /// The part whose copy lies in `target`.
    pub fn copied_into(self, sources: &[usize], target: &Zone) -> Option<Zone> {
        let within = |zone: Zone, (row, column): (usize, usize)| {
            zone.bounded(sources[row], sources[column], target.bound(row, column))
        };
        target.pairs().try_fold(self, within)
    }

    /// After any wait, with a last clock that tells how long that was.
    pub fn after_waiting(&self) -> Zone {
        let mut later = self.copied(&(0..self.size).chain([0]).collect_vec());
        later.forget_least(0);
        later
    }

    /// The values from which a wait leads into this zone, whose last clock tells how long that was.
    pub fn before_waiting(mut self) -> Zone {
        let wait = self.last_clock();
        self.forget_most(0);
        let start = self.at_least(wait, 0).and_then(|zone| zone.at_most(wait, 0));
        start.expect("each wait has a start").copied(&(0..wait).collect_vec())
    }

    /// The shortest wait that leads into this zone from these values, which lack its last clock.
    pub fn shortest_wait(&self, values: &[i64]) -> Option<i64> {
        let at_first = |clock: usize| values.get(clock).copied().unwrap_or(0);
        let lacks = |clock: usize| Some(self.least(clock)? - at_first(clock));
        let wait = (1..self.size).filter_map(lacks).fold(0, i64::max);
        let value = |clock: usize| if clock == 0 { 0 } else { at_first(clock) + wait };
        self.pairs()
            .all(|(row, column)| value(row) - value(column) <= self.bound(row, column))
            .then_some(wait)
    }

    pub fn contains(&self, values: &[i64]) -> bool {
        self.pairs().all(|(row, column)| values[row] - values[column] <= self.bound(row, column))
    }

    pub fn includes(&self, other: &Zone) -> bool {
        self.bounds.iter().zip(&other.bounds).all(|(ours, theirs)| ours >= theirs)
    }

    /// A quick test. If it fails, they have no value in common.
    pub fn may_meet(&self, other: &Zone) -> bool {
        self.pairs().all(|(row, column)| sum(self.bound(row, column), other.bound(column, row)) >= 0)
    }

    pub fn common(self, other: &Zone) -> Option<Zone> {
        other
            .pairs()
            .try_fold(self, |zone, (row, column)| zone.bounded(row, column, other.bound(row, column)))
    }

    /// The smallest zone that includes both.
    pub fn hull(&self, other: &Zone) -> Zone {
        let bounds = self.bounds.iter().zip(&other.bounds).map(|(ours, theirs)| *ours.max(theirs)).collect();
        Zone { size: self.size, bounds }
    }

    /// Zones that make up its part outside another.
    pub fn without(&self, other: &Zone) -> Vec<Zone> {
        if !self.may_meet(other) {
            return vec![self.clone()];
        }
        let (mut inside, mut outside) = (self.clone(), Vec::new());
        for (row, column) in other.pairs() {
            let bound = other.bound(row, column);
            if bound < inside.bound(row, column) {
                outside.extend(inside.clone().bounded(column, row, -bound - 1));
                let Some(smaller) = inside.bounded(row, column, bound) else { return vec![self.clone()] };
                inside = smaller;
            }
        }
        outside
    }
}
