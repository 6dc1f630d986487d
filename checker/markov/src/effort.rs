//! How much work a method gets.

use pnc_core::{Control, Stop};

const BETWEEN_POLLS: u64 = 1 << 18;
/// A few seconds.
const EXACT_WORK: u64 = 1 << 29;
/// Elimination is tried first on a system of at most so many coefficients.
const SMALL: u64 = 1 << 15;

/// Work is counted in operations on doubles.
pub(crate) struct Budget<'c> {
    control: &'c Control,
    left: u64,
    unpolled: u64,
}

impl<'c> Budget<'c> {
    pub fn of(work: u64, control: &'c Control) -> Budget<'c> {
        Budget { control, left: work, unpolled: 0 }
    }

    pub fn exact(control: &'c Control) -> Budget<'c> {
        Budget::of(EXACT_WORK, control)
    }

    #[inline]
    pub fn spend(&mut self, work: u64) -> Result<(), Stop> {
        self.left = self
            .left
            .checked_sub(work)
            .ok_or_else(|| Stop::beyond("it takes too much work to solve exactly"))?;
        self.unpolled += work;
        if self.unpolled >= BETWEEN_POLLS {
            self.unpolled = 0;
            self.control.poll()?;
        }
        Ok(())
    }
}

pub fn no_convergence() -> Stop {
    Stop::beyond("the iteration does not converge")
}

/// Is told of an iteration's work, and says whether it may go on.
pub(crate) type Tick<'t> = dyn FnMut(u64) -> Result<(), Stop> + 't;

type Elimination<'e, A> = dyn Fn(&mut Budget) -> Result<A, Stop> + 'e;

/// Iterates, and gives elimination a growing share of the work for as long as that does not converge.
/// Stiff systems and long chains of states are hopeless for the one, and dense systems for the other.
pub(crate) fn race<A>(
    size: u64,
    control: &Control,
    eliminate: Option<&Elimination<A>>,
    iterate: impl FnOnce(&mut Tick) -> Result<A, Stop>,
) -> Result<A, Stop> {
    let attempt = |work| match eliminate.map(|eliminate| eliminate(&mut Budget::of(work, control))) {
        None | Some(Err(Stop::Beyond(_) | Stop::Memory)) => Ok(None),
        Some(result) => result.map(Some),
    };
    if size <= SMALL
        && let Some(answer) = attempt(1 << 20)?
    {
        return Ok(answer);
    }
    let (mut answer, mut done, mut next) = (None, 0, (size << 11).max(1 << 22));
    let (mut polls, most) = (Budget::of(u64::MAX, control), (size << 18).max(1 << 24));
    let iterated = iterate(&mut |work| {
        done += work;
        if done >= next {
            (answer, next) = (attempt(done / 32)?, 4 * next);
        }
        match answer {
            Some(_) => Err(Stop::NotNeeded),
            None if done > most => Err(no_convergence()),
            None => polls.spend(work),
        }
    });
    answer.map_or(iterated, Ok)
}
