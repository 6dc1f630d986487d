//! Invariants of places and of transitions, by sparse Gaussian elimination.
//!
//! A column in which one row stands alone with its sign is eliminated first, since that only adds rows
//! together. So most of the basis comes out without negative weights, and short.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use itertools::Itertools;
use pnc_core::{Control, Jagged, Stop};
use pnc_ground::{ActionId, CellId, Ground, Weight, gcd, value_of};

use crate::sparse::{Sparse, entry, mix, replace, shrink};

/// In every reachable marking, the weighted sum of the cells is the total.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Invariant {
    pub weights: Vec<Weight>,
    pub total: i128,
}

/// A basis of the place invariants. Cells that are ever reset take no part.
pub fn invariants(ground: &Ground, control: &Control) -> Result<Vec<Invariant>, Stop> {
    let mut is_reset = vec![false; ground.cell_count()];
    ground.actions().flat_map(|(_, action)| action.resets).for_each(|cell| is_reset[cell.index()] = true);
    let columns = ground.actions().map(|(_, action)| action.effects).unique().collect_vec();
    let entries = columns.iter().zip(0..).flat_map(|(effects, column)| {
        effects.iter().map(move |&(cell, change)| (cell.index(), (column, change)))
    });
    let rows = Jagged::grouped(ground.cell_count(), entries);
    let rows = rows.iter().zip(0..).filter(|(_, cell)| !is_reset[*cell as usize]);
    let invariant = |flow: Sparse| {
        let weights = flow.into_iter().map(|(cell, weight)| (CellId(cell), weight)).collect_vec();
        Invariant { total: value_of(&weights, &ground.initial), weights }
    };
    Ok(kernel(rows.map(|(row, cell)| (cell, row.to_vec())), columns.len(), control)?
        .into_iter()
        .map(invariant)
        .collect())
}

/// A basis of the numbers of firings that together change nothing. Actions that reset or fault take no part.
pub fn action_flows(ground: &Ground, control: &Control) -> Result<Vec<Vec<(ActionId, i64)>>, Stop> {
    let rows = ground.actions().filter(|(_, action)| action.resets.is_empty() && !action.faults);
    let rows = rows
        .map(|(id, action)| (id.0, action.effects.iter().map(|(cell, change)| (cell.0, *change)).collect()));
    let named = |flow: Sparse| flow.into_iter().map(|(action, times)| (ActionId(action), times)).collect();
    Ok(kernel(rows, ground.cell_count(), control)?.into_iter().map(named).collect())
}

/// For each cell, the most tokens that the invariants allow, if they set a limit.
pub fn bounds(cells: usize, invariants: &[Invariant]) -> Vec<Option<i64>> {
    const MOST_ROUNDS: usize = 8;
    let mut bounds: Vec<Option<i64>> = vec![None; cells];
    for _ in 0..MOST_ROUNDS {
        let mut improved = false;
        for (Invariant { weights, total }, sign) in invariants.iter().cartesian_product([1, -1]) {
            let signed = weights.iter().map(|&(cell, weight)| (cell.index(), i128::from(weight) * sign));
            let room = signed
                .clone()
                .filter(|(_, weight)| *weight < 0)
                .try_fold(total * sign, |room, (cell, weight)| {
                    room.checked_sub(weight * i128::from(bounds[cell]?))
                });
            for (cell, weight) in signed.filter(|(_, weight)| *weight > 0 && room.is_some()) {
                let bound = room.and_then(|room| i64::try_from(room / weight).ok());
                if bound.is_some_and(|bound| bounds[cell].is_none_or(|known| bound < known)) {
                    (bounds[cell], improved) = (bound, true);
                }
            }
        }
        if !improved {
            break;
        }
    }
    bounds
}

/// The columns that are left, and after them the weights of the first rows that make up each row.
struct Matrix {
    rows: Vec<Sparse>,
    /// For each column, at least the rows that have it.
    users: Vec<Vec<u32>>,
}

impl Matrix {
    /// What it costs to eliminate a column, and the row to do it with.
    fn pivot(&mut self, column: u32) -> Option<(u64, u32)> {
        const MIXES_SIGNS: u64 = 1 << 40;
        let (rows, users) = (&self.rows, &mut self.users[column as usize]);
        users.sort_unstable();
        users.dedup();
        users.retain(|&row| entry(&rows[row as usize], column) != 0);
        let is_positive = |row: u32| entry(&rows[row as usize], column) > 0;
        let positives = users.iter().filter(|&&row| is_positive(row)).count();
        let all: usize = users.iter().map(|&row| rows[row as usize].len()).sum();
        let cost = |&row: &u32| {
            let alike = if is_positive(row) { positives } else { users.len() - positives };
            let work = all + (users.len() - 1) * rows[row as usize].len();
            (work as u64 + if alike == 1 { 0 } else { MIXES_SIGNS }, row)
        };
        users.iter().map(cost).min()
    }

    fn eliminate(&mut self, column: u32, pivot: u32) -> Result<(), Stop> {
        let (theirs, mut mixed) = (std::mem::take(&mut self.rows[pivot as usize]), Sparse::new());
        for row in std::mem::take(&mut self.users[column as usize]).into_iter().filter(|&row| row != pivot) {
            let ours = &mut self.rows[row as usize];
            let (a, b) = (entry(&theirs, column), entry(ours, column));
            let divisor = gcd(a, b) * a.signum();
            let gained =
                |other: u32| self.users.get_mut(other as usize).into_iter().for_each(|users| users.push(row));
            mix((a / divisor, ours), (-b / divisor, &theirs), &mut mixed, gained)?;
            shrink(&mut mixed, 0);
            replace(ours, &mut mixed);
        }
        Ok(())
    }
}

/// A basis of the weights for the named rows under which they add up to nothing.
fn kernel(
    rows: impl Iterator<Item = (u32, Sparse)>,
    columns: usize,
    control: &Control,
) -> Result<Vec<Sparse>, Stop> {
    let mut matrix = Matrix { rows: Vec::new(), users: vec![Vec::new(); columns] };
    for (name, mut row) in rows {
        row.iter().for_each(|(column, _)| matrix.users[*column as usize].push(matrix.rows.len() as u32));
        row.push((columns as u32 + name, 1));
        matrix.rows.push(row);
    }
    let mut waiting: BinaryHeap<_> =
        (0..columns as u32).filter_map(|column| Some(Reverse((matrix.pivot(column)?.0, column)))).collect();
    let mut work = 0;
    while let Some(Reverse((expected, column))) = waiting.pop() {
        match matrix.pivot(column) {
            Some((cost, _)) if cost > expected + expected / 2 => waiting.push(Reverse((cost, column))),
            Some((cost, pivot)) => {
                matrix.eliminate(column, pivot)?;
                work += cost as u32 as u64;
            }
            None => {}
        }
        if work > 1 << 14 {
            work = 0;
            control.poll()?;
        }
    }
    let flow = |row: Sparse| {
        let sign = if row.iter().filter(|(_, weight)| *weight < 0).count() * 2 > row.len() { -1 } else { 1 };
        row.into_iter().map(|(name, weight)| (name - columns as u32, weight * sign)).collect()
    };
    Ok(matrix.rows.into_iter().filter(|row| !row.is_empty()).map(flow).collect())
}
