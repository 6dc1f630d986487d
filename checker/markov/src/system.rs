//! Equations in which each unknown is the best of its rows, and a row is a weighted mean.

use std::ops::Range;

use pnc_core::Jagged;

use crate::Aim;
use crate::scalar::Scalar;

/// A row's value is `(gain + Σ weight × unknown) / (leak + Σ weight)`. No row names its own unknown: a
/// step that changes nothing only delays the others, however likely it is.
pub(crate) struct System<T> {
    /// For each unknown, and for one past the last.
    first_rows: Vec<u32>,
    /// For each unknown, which row is the best.
    pub aims: Vec<Aim>,
    pub targets: Jagged<u32>,
    weights: Vec<T>,
    pub gains: Vec<T>,
    pub leaks: Vec<T>,
    /// A bound on the relative error of a row's value, and of each coefficient, in doubles.
    pub noise: f64,
}

impl<T: Scalar> System<T> {
    pub fn new(noise: f64) -> System<T> {
        let (aims, targets, weights, gains, leaks) = Default::default();
        System { first_rows: vec![0], aims, targets, weights, gains, leaks, noise }
    }

    /// For the unknown that is ended next. It leaves the list of edges empty.
    #[inline]
    pub fn add_row(&mut self, edges: &mut Vec<(u32, T)>, gain: T, leak: T) {
        self.targets.push(edges.iter().map(|(target, _)| *target));
        self.weights.extend(edges.drain(..).map(|(_, weight)| weight));
        self.gains.push(gain);
        self.leaks.push(leak);
    }

    pub fn end_unknown(&mut self, aim: Aim) {
        self.aims.push(aim);
        self.first_rows.push(self.gains.len() as u32);
    }

    pub fn unknowns(&self) -> usize {
        self.first_rows.len() - 1
    }

    pub fn is_linear(&self) -> bool {
        self.gains.len() == self.unknowns()
    }

    pub fn size(&self) -> u64 {
        (self.weights.len() + self.gains.len()) as u64
    }

    #[inline]
    pub fn rows(&self, unknown: usize) -> Range<usize> {
        self.first_rows[unknown] as usize..self.first_rows[unknown + 1] as usize
    }

    #[inline]
    pub fn edges(&self, row: usize) -> impl Iterator<Item = (usize, &T)> {
        self.targets[row].iter().map(|&target| target as usize).zip(&self.weights[self.targets.start(row)..])
    }

    /// The targets of all rows of an unknown.
    pub fn successors(&self, unknown: usize) -> &[u32] {
        let rows = self.rows(unknown);
        &self.targets.items()[self.targets.start(rows.start)..self.targets.start(rows.end)]
    }

    pub fn denominator(&self, row: usize) -> T {
        self.edges(row).fold(self.leaks[row].clone(), |sum, (_, weight)| sum.plus(weight))
    }

    #[inline]
    pub fn numerator(&self, row: usize, values: &[T]) -> T {
        let add = |sum: T, (target, weight): (usize, &T)| sum.plus(&weight.times(&values[target]));
        self.edges(row).fold(self.gains[row].clone(), add)
    }
}
