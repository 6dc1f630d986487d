//! Gaussian elimination without subtraction, after Grassmann, Taksar and Heyman (1985).
//!
//! By the matrix-tree theorem each solution is a quotient of two sums of products, which have one factor
//! from each row. So a relative error in a row changes it by at most twice that, however stiff the system
//! is, and counting the roundings gives a bound. See O'Cinneide, "Entrywise perturbation theory and error
//! analysis for Markov chains" (1993).

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use itertools::{EitherOrBoth, Itertools};
use pnc_core::Stop;

use crate::effort::Budget;
use crate::scalar::{ROUNDING, Scalar};
use crate::system::System;

/// The work of setting up a row, for each of its edges.
const SET_UP: u64 = 8;

pub(crate) struct Row<T> {
    /// By target. One beyond the rows is never eliminated.
    pub edges: Vec<(u32, T)>,
    pub leak: T,
    pub gain: T,
    pub time: T,
}

impl<T: Scalar> Row<T> {
    pub fn new(edges: impl Iterator<Item = (u32, T)>, leak: T, gain: T) -> Row<T> {
        let merged =
            |a: (u32, T), b: (u32, T)| if a.0 == b.0 { Ok((a.0, a.1.plus(&b.1))) } else { Err((a, b)) };
        let edges = edges.sorted_by_key(|(target, _)| *target).coalesce(merged).collect();
        Row { edges, leak, gain, time: T::zero() }
    }

    pub fn of<S: Scalar>(system: &System<S>, row: usize, convert: impl Fn(&S) -> T) -> Row<T> {
        let edges = system.edges(row).map(|(target, weight)| (target as u32, convert(weight)));
        Row::new(edges, convert(&system.leaks[row]), convert(&system.gains[row]))
    }

    /// Adding by halves keeps the roundings to a logarithm.
    fn denominator(&self) -> T {
        let sum = self.edges.iter().map(|(_, weight)| weight.clone()).tree_reduce(|a, b| a.plus(&b));
        sum.map_or(self.leak.clone(), |sum| sum.plus(&self.leak))
    }
}

pub(crate) struct Triangle<T> {
    pub rows: Vec<Row<T>>,
    /// The eliminated unknowns. The row of each names only later ones, and those that are left.
    pub order: Vec<usize>,
    roundings: u64,
}

impl<T: Scalar> Triangle<T> {
    /// Eliminates all but so many unknowns, each time one that adds few edges.
    pub fn new(all: impl Iterator<Item = Row<T>>, left: usize, budget: &mut Budget) -> Result<Self, Stop> {
        let paid = all.map(|row| budget.spend(SET_UP * (1 + row.edges.len() as u64)).map(|()| row));
        let mut rows: Vec<Row<T>> = paid.try_collect()?;
        let (count, mut sources) = (rows.len(), vec![Vec::new(); rows.len()]);
        for (source, row) in rows.iter().enumerate() {
            row.edges.iter().for_each(|(target, _)| {
                sources.get_mut(*target as usize).into_iter().for_each(|it| it.push(source as u32))
            });
        }
        let mut arrivals = sources.iter().map(Vec::len).collect_vec();
        let mut queue: BinaryHeap<_> =
            (0..count).map(|it| Reverse((arrivals[it] * rows[it].edges.len(), it))).collect();
        let (mut order, mut is_gone, mut roundings) = (Vec::new(), vec![false; count], 0);
        while order.len() + left < count {
            let Reverse((estimate, pivot)) = queue.pop().expect("an unknown waits until it is eliminated");
            let fill = arrivals[pivot] * rows[pivot].edges.len();
            if fill > estimate {
                queue.push(Reverse((fill, pivot)));
                continue;
            }
            let own = std::mem::replace(&mut rows[pivot], Row::new([].into_iter(), T::zero(), T::zero()));
            let denominator = own.denominator();
            for source in std::mem::take(&mut sources[pivot]).into_iter().filter(|&it| !is_gone[it as usize])
            {
                let row = &mut rows[source as usize];
                let at = row.edges.binary_search_by_key(&(pivot as u32), |(target, _)| *target);
                let share = row.edges.remove(at.expect("a source has an edge")).1.over(&denominator);
                budget.spend((row.edges.len() + own.edges.len() + 4) as u64 * share.cost())?;
                let onward = own.edges.iter().filter(|(target, _)| *target != source);
                let merged =
                    std::mem::take(&mut row.edges).into_iter().merge_join_by(onward, |a, b| a.0.cmp(&b.0));
                row.edges.extend(merged.map(|edge| match edge {
                    EitherOrBoth::Left(old) => old,
                    EitherOrBoth::Both((target, old), (_, more)) => (target, old.plus(&share.times(more))),
                    EitherOrBoth::Right((target, weight)) => {
                        if let Some(sources) = sources.get_mut(*target as usize) {
                            sources.push(source);
                            arrivals[*target as usize] += 1;
                        }
                        (*target, share.times(weight))
                    }
                }));
                for (sum, more) in
                    [(&mut row.leak, &own.leak), (&mut row.gain, &own.gain), (&mut row.time, &own.time)]
                {
                    *sum = sum.plus(&share.times(more));
                }
                roundings += u64::from(own.edges.len().max(1).ilog2()) + 6;
            }
            own.edges
                .iter()
                .filter(|(it, _)| (*it as usize) < count)
                .for_each(|(it, _)| arrivals[*it as usize] -= 1);
            // For working out its value from the later ones.
            roundings += own.edges.len() as u64 + 4;
            (rows[pivot], is_gone[pivot]) = (own, true);
            order.push(pivot);
        }
        Ok(Triangle { rows, order, roundings })
    }

    /// The values of the unknowns, if all were eliminated.
    pub fn values(&self) -> Vec<T> {
        let mut values = vec![T::zero(); self.rows.len()];
        for (unknown, row) in self.order.iter().rev().map(|&unknown| (unknown, &self.rows[unknown])) {
            let add =
                |sum: T, (target, weight): &(u32, T)| sum.plus(&weight.times(&values[*target as usize]));
            values[unknown] = row.edges.iter().fold(row.gain.clone(), add).over(&row.denominator());
        }
        values
    }

    /// The gain for each unit of time, if one unknown is left: what its row has is a whole round.
    pub fn average(&self) -> T {
        let last =
            (0..self.rows.len()).chain(self.order.iter().copied()).fold(0, |left, unknown| left ^ unknown);
        self.rows[last].gain.over(&self.rows[last].time)
    }

    /// The sum of the relative errors in a solution, if each coefficient had this much at the start.
    pub fn drift(&self, noise: f64) -> f64 {
        2.0 * ((self.roundings + 1) as f64 * ROUNDING + self.rows.len() as f64 * noise)
    }
}
