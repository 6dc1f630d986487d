//! An exact simplex method that takes bounds one at a time, takes them back, and says which ones clash.
//!
//! It follows Dutertre and de Moura, "A Fast Linear-Arithmetic Solver for DPLL(T)" (2006). Each row has
//! whole coefficients and one denominator. Variables outside the basis always have whole values.

use pnc_core::{Control, Stop};
use pnc_ground::gcd;
use rustc_hash::FxHashMap;

use crate::sparse::{Sparse, entry, mix, narrow, replace, shrink, too_large};

pub(crate) type Var = u32;

/// Why a bound holds: a number that the caller gave, or none if it always does.
pub(crate) type Reason = Option<u32>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    Lower,
    Upper,
}

#[derive(Clone, Copy)]
struct Bound {
    value: i64,
    reason: Reason,
}

/// `denominator * basic = Σ terms`, which is `numerator` now.
struct Row {
    basic: Var,
    denominator: i64,
    numerator: i128,
    terms: Sparse,
}

#[derive(Default)]
struct Variable {
    bounds: [Option<Bound>; 2],
    row: Option<u32>,
    /// Outside the basis: its value, and at least the rows that have it.
    value: i64,
    users: Vec<u32>,
}

#[derive(Default)]
pub(crate) struct Simplex {
    variables: Vec<Variable>,
    rows: Vec<Row>,
    /// At least the rows that are out of bounds.
    suspects: Vec<u32>,
    is_suspect: Vec<bool>,
    undo: Vec<(Var, Side, Option<Bound>)>,
    /// It changes whenever a value does.
    pub version: u32,
    work: usize,
}

/// The reasons of bounds that cannot all hold.
pub(crate) type Clash = Vec<u32>;

impl Simplex {
    /// A new variable with the value 0.
    pub fn variable(&mut self) -> Var {
        self.variables.push(Variable::default());
        self.variables.len() as Var - 1
    }

    /// A new variable that equals a sum of others.
    pub fn sum(&mut self, sum: &[(Var, i64)]) -> Result<Var, Stop> {
        let row_of = |var: Var| self.variables[var as usize].row.map(|row| &self.rows[row as usize]);
        let mut denominators = sum.iter().filter_map(|(var, _)| row_of(*var)).map(|row| row.denominator);
        let common = denominators
            .try_fold(1, |common, own| narrow(i128::from(common / gcd(common, own)) * i128::from(own)))?;
        let mut totals: FxHashMap<Var, i128> = FxHashMap::default();
        for &(var, coefficient) in sum {
            let itself = [(var, 1)];
            let (denominator, terms) =
                row_of(var).map_or((1, &itself[..]), |row| (row.denominator, &row.terms));
            let factor = narrow(i128::from(common / denominator) * i128::from(coefficient))?;
            for &(term, by) in terms {
                let total = totals.entry(term).or_default();
                *total = narrow(*total + i128::from(factor) * i128::from(by))?.into();
            }
        }
        let mut terms: Sparse = totals
            .into_iter()
            .filter(|(_, total)| *total != 0)
            .map(|(var, total)| (var, total as i64))
            .collect();
        terms.sort_unstable();
        let (basic, row) = (self.variable(), self.rows.len() as u32);
        let denominator = common / shrink(&mut terms, common);
        let product =
            |(var, by): &(Var, i64)| i128::from(*by) * i128::from(self.variables[*var as usize].value);
        let numerator = terms.iter().map(product).try_fold(0, i128::checked_add).ok_or_else(too_large)?;
        terms.iter().for_each(|(var, _)| self.variables[*var as usize].users.push(row));
        self.variables[basic as usize].row = Some(row);
        self.rows.push(Row { basic, denominator, numerator, terms });
        self.is_suspect.push(false);
        Ok(basic)
    }

    /// As a fraction whose denominator is positive.
    #[inline]
    pub fn value(&self, var: Var) -> (i128, i128) {
        let variable = &self.variables[var as usize];
        variable.row.map_or((variable.value.into(), 1), |row| {
            (self.rows[row as usize].numerator, self.rows[row as usize].denominator.into())
        })
    }

    /// Whether the value is within such a bound.
    #[inline]
    pub fn is_within(&self, var: Var, side: Side, bound: i64) -> bool {
        let (numerator, denominator) = self.value(var);
        let bound = i128::from(bound) * denominator;
        if side == Side::Lower { numerator >= bound } else { numerator <= bound }
    }

    pub fn checkpoint(&self) -> usize {
        self.undo.len()
    }

    /// Takes back the bounds that were set since a checkpoint. The values stay.
    pub fn go_back(&mut self, checkpoint: usize) {
        for (var, side, bound) in self.undo.drain(checkpoint..).rev() {
            self.variables[var as usize].bounds[side as usize] = bound;
        }
    }

    pub fn bound(&mut self, var: Var, side: Side, value: i64, reason: Reason) -> Result<Option<Clash>, Stop> {
        let variable = &mut self.variables[var as usize];
        let is_past = |a: i64, b: i64| if side == Side::Lower { a > b } else { a < b };
        let (own, opposite) = (variable.bounds[side as usize], variable.bounds[1 - side as usize]);
        if own.is_some_and(|own| !is_past(value, own.value)) {
            return Ok(None);
        } else if let Some(opposite) = opposite.filter(|opposite| is_past(value, opposite.value)) {
            return Ok(Some(reason.into_iter().chain(opposite.reason).collect()));
        }
        self.undo.push((var, side, own));
        variable.bounds[side as usize] = Some(Bound { value, reason });
        match variable.row {
            Some(row) => self.suspect(row),
            None if is_past(value, variable.value) => self.assign(var, value)?,
            None => {}
        }
        Ok(None)
    }

    fn suspect(&mut self, row: u32) {
        if !std::mem::replace(&mut self.is_suspect[row as usize], true) {
            self.suspects.push(row);
        }
    }

    /// The rows that have a variable, each once and with its coefficient there.
    fn column(&mut self, var: Var) -> Vec<(u32, i64)> {
        let users = &mut self.variables[var as usize].users;
        users.sort_unstable();
        users.dedup();
        let mut column = Vec::with_capacity(users.len());
        users.retain(|&row| {
            let coefficient = entry(&self.rows[row as usize].terms, var);
            column.extend((coefficient != 0).then_some((row, coefficient)));
            coefficient != 0
        });
        column
    }

    /// Sets a variable that is outside the basis.
    fn assign(&mut self, var: Var, value: i64) -> Result<(), Stop> {
        let change =
            i128::from(value) - i128::from(std::mem::replace(&mut self.variables[var as usize].value, value));
        for (row, coefficient) in self.column(var) {
            let numerator = &mut self.rows[row as usize].numerator;
            *numerator = numerator.checked_add(change * i128::from(coefficient)).ok_or_else(too_large)?;
            self.suspect(row);
        }
        self.version += 1;
        Ok(())
    }

    fn broken_bound(&self, var: Var) -> Option<(Side, Bound)> {
        let bounds = [Side::Lower, Side::Upper].into_iter().zip(self.variables[var as usize].bounds);
        bounds
            .filter_map(|(side, bound)| Some((side, bound?)))
            .find(|(side, bound)| !self.is_within(var, *side, bound.value))
    }

    /// The bound that keeps a term from moving its row back over a bound on that side.
    fn blocking(&self, (var, coefficient): (Var, i64), broken: Side) -> Option<Bound> {
        let variable = &self.variables[var as usize];
        let side = if (coefficient > 0) == (broken == Side::Lower) { Side::Upper } else { Side::Lower };
        variable.bounds[side as usize].filter(|bound| bound.value == variable.value)
    }

    /// Finds values within all the bounds, or says why there are none.
    pub fn solve(&mut self, control: &Control) -> Result<Option<Clash>, Stop> {
        // Past this many pivots the choices follow Bland's rule, which is slow but cannot go in circles.
        let patience = 200 + 4 * self.rows.len();
        for pivots in 0.. {
            let mut suspects = std::mem::take(&mut self.suspects);
            suspects.retain(|&row| {
                self.is_suspect[row as usize] = self.broken_bound(self.rows[row as usize].basic).is_some();
                self.is_suspect[row as usize]
            });
            let rank = |size: usize, var: Var| (if pivots < patience { size } else { 0 }, var);
            let chosen = suspects
                .iter()
                .copied()
                .min_by_key(|&row| rank(self.rows[row as usize].terms.len(), self.rows[row as usize].basic));
            self.work += suspects.len();
            self.suspects = suspects;
            let Some(row) = chosen else { break };
            let Row { basic, terms, .. } = &self.rows[row as usize];
            let (side, bound) = self.broken_bound(*basic).expect("it is a suspect");
            let free = terms.iter().filter(|term| self.blocking(**term, side).is_none());
            let cost = |&&(var, by): &&(Var, i64)| {
                rank(self.variables[var as usize].users.len() + 8 * usize::from(by.abs() != 1), var)
            };
            let Some(&(entering, _)) = free.min_by_key(cost) else {
                let blocking = terms.iter().filter_map(|term| self.blocking(*term, side)?.reason);
                return Ok(Some(blocking.chain(bound.reason).collect()));
            };
            self.pivot(row, entering, bound.value)?;
            if self.work > 1 << 15 {
                self.work = 0;
                control.poll()?;
            }
        }
        Ok(None)
    }

    /// Swaps a row's basic variable, which takes a value, for one of its terms.
    fn pivot(&mut self, row: u32, entering: Var, value: i64) -> Result<(), Stop> {
        let column = self.column(entering);
        let old = &mut self.rows[row as usize];
        let (leaving, coefficient, mut terms) =
            (old.basic, entry(&old.terms, entering), std::mem::take(&mut old.terms));
        // The new row, as `0 = Σ terms` with a negative coefficient for the entering variable.
        terms.insert(terms.partition_point(|(var, _)| *var < leaving), (leaving, -old.denominator));
        if coefficient > 0 {
            terms.iter_mut().for_each(|(_, by)| *by = -*by);
        }
        // It is off by this much while the entering variable still has its old value.
        let gap = (i128::from(old.denominator) * i128::from(value))
            .checked_sub(old.numerator)
            .ok_or_else(too_large)?;
        let (gap, denominator) = (gap * i128::from(coefficient.signum()), coefficient.abs());
        let (mut mixed, old_value) = (Sparse::new(), self.variables[entering as usize].value);
        for &(other, by) in column.iter().filter(|(other, _)| *other != row) {
            let (ours, divisor) = (&mut self.rows[other as usize], gcd(denominator, by));
            let (a, b) = (denominator / divisor, by / divisor);
            mix((a, &ours.terms), (b, &terms), &mut mixed, |var| {
                self.variables[var as usize].users.push(other)
            })?;
            let scaled = narrow(i128::from(a) * i128::from(ours.denominator))?;
            let parts = ours.numerator.checked_mul(a.into()).zip(gap.checked_mul(b.into()));
            let numerator =
                parts.and_then(|(ours, theirs)| ours.checked_add(theirs)).ok_or_else(too_large)?;
            let divisor = if scaled == 1 { 1 } else { shrink(&mut mixed, scaled) };
            (ours.denominator, ours.numerator) =
                (scaled / divisor, if divisor == 1 { numerator } else { numerator / i128::from(divisor) });
            replace(&mut ours.terms, &mut mixed);
            self.work += ours.terms.len();
            self.suspect(other);
        }
        terms.retain(|(var, _)| *var != entering);
        let numerator =
            gap.checked_add(i128::from(denominator) * i128::from(old_value)).ok_or_else(too_large)?;
        self.work += terms.len();
        self.rows[row as usize] = Row { basic: entering, denominator, numerator, terms };
        let (left, entered) = (leaving as usize, entering as usize);
        self.variables[left].users.push(row);
        (self.variables[left].row, self.variables[left].value) = (None, value);
        (self.variables[entered].row, self.variables[entered].users) = (Some(row), Vec::new());
        self.version += 1;
        Ok(())
    }
}
