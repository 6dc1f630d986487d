//! Sparse vectors of integers, in the order of their positions and without zeros.

use itertools::{EitherOrBoth, Itertools};
use pnc_core::Stop;
use pnc_ground::gcd;

pub(crate) type Sparse = Vec<(u32, i64)>;

/// Products of two entries, and sums of a few such, fit 128 bits.
const LARGEST: i128 = 1 << 60;

pub(crate) fn narrow(number: i128) -> Result<i64, Stop> {
    if number.abs() < LARGEST { Ok(number as i64) } else { Err(too_large()) }
}

pub(crate) fn too_large() -> Stop {
    Stop::beyond("the numbers of a linear system grow too large")
}

#[inline]
pub(crate) fn entry(vector: &[(u32, i64)], position: u32) -> i64 {
    vector.binary_search_by_key(&position, |(own, _)| *own).map_or(0, |found| vector[found].1)
}

/// Writes `a * ours + b * theirs` over `into`, and tells `gained` of each position that only `theirs` has.
#[inline]
pub(crate) fn mix(
    (a, ours): (i64, &[(u32, i64)]),
    (b, theirs): (i64, &[(u32, i64)]),
    into: &mut Sparse,
    mut gained: impl FnMut(u32),
) -> Result<(), Stop> {
    let times = |factor: i64, entry: i64| i128::from(factor) * i128::from(entry);
    into.clear();
    for pair in ours.iter().merge_join_by(theirs, |a, b| a.0.cmp(&b.0)) {
        let (position, sum) = match pair {
            EitherOrBoth::Left(&(position, x)) => (position, times(a, x)),
            EitherOrBoth::Both(&(position, x), &(_, y)) => (position, times(a, x) + times(b, y)),
            EitherOrBoth::Right(&(position, y)) => {
                gained(position);
                (position, times(b, y))
            }
        };
        if sum != 0 {
            into.push((position, narrow(sum)?));
        }
    }
    Ok(())
}

/// Gives a row the entries of a buffer. A short row does not get the room that a long one has left there.
#[inline]
pub(crate) fn replace(row: &mut Sparse, buffer: &mut Sparse) {
    if buffer.capacity() <= 4 * buffer.len() + 16 {
        std::mem::swap(row, buffer)
    } else {
        row.clone_from(buffer)
    }
}

/// Divides the entries by what they and `also` have in common, and gives that divisor.
pub(crate) fn shrink(vector: &mut [(u32, i64)], also: i64) -> i64 {
    let common = |divisor: i64, (_, entry): &(u32, i64)| Some(gcd(*entry, divisor)).filter(|&next| next != 1);
    let divisor = vector.iter().try_fold(also, common).unwrap_or(1).max(1);
    if divisor > 1 {
        vector.iter_mut().for_each(|(_, entry)| *entry /= divisor);
    }
    divisor
}
