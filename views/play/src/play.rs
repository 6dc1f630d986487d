//! A run that has been played, and a place in it.

use std::collections::HashSet;

use itertools::Itertools;
use pnc_core::Stop;
use pnc_driver::report::{Step, Tokens, Trace};
use pnc_net::Firing;

use crate::game::Moment;
use crate::{Game, Standing};

/// Sums of a time and a delay must not overflow.
const LATEST: i64 = 1 << 61;

pub struct Play<'a> {
    pub game: &'a Game<'a>,
    /// One more than there are steps. After a firing that faults comes one in which nothing can fire.
    pub(crate) moments: Vec<Moment>,
    pub(crate) firings: Vec<Firing>,
    /// When each of the moments began. Only in a timed net does time pass.
    pub(crate) times: Vec<i64>,
    /// What waiting has made of the present moment, and when that is.
    waited: Option<(Moment, i64)>,
    /// How many of the steps have been taken. The others can be taken again.
    pub(crate) taken: usize,
    /// The step that follows the last one, for ever.
    pub(crate) repeats_from: Option<usize>,
}

impl<'a> Play<'a> {
    pub fn new(game: &'a Game<'a>) -> Result<Play<'a>, Stop> {
        Ok(Play {
            game,
            moments: vec![game.look(game.start())?],
            firings: Vec::new(),
            times: vec![0],
            waited: None,
            taken: 0,
            repeats_from: None,
        })
    }

    pub(crate) fn now(&self) -> &Moment {
        self.waited.as_ref().map_or(&self.moments[self.taken], |(moment, _)| moment)
    }

    /// None unless the net is timed.
    pub fn time(&self) -> Option<i64> {
        self.game.is_timed().then(|| self.waited.as_ref().map_or(self.times[self.taken], |(_, time)| *time))
    }

    /// How long it is until more can fire, and how long a wait may be, where there is such a time.
    pub fn waits(&self) -> (Option<i64>, Option<i64>) {
        (self.now().ripenings().first().copied(), self.now().longest_wait())
    }

    /// The time and what limits it, in words.
    pub fn clock(&self) -> Option<String> {
        let (now, (next, longest)) = (self.time()?, self.waits());
        let next = next.map(|next| format!("; more can fire at {}", now + next));
        let longest = longest.map(|longest| format!("; something must fire by {}", now + longest));
        Some([format!("time {now}")].into_iter().chain(next).chain(longest).collect())
    }

    /// Says whether time can go on to then. With no time given, or none in the net, there is nothing to wait for.
    pub(crate) fn wait_until(&mut self, time: Option<i64>) -> Result<bool, Stop> {
        let Some((now, then)) = self.time().zip(time).filter(|(now, then)| now != then) else {
            return Ok(true);
        };
        let later = (now..=LATEST).contains(&then).then(|| self.now().later(then - now)).flatten();
        let Some(later) = later else { return Ok(false) };
        self.waited = Some((self.game.look(later)?, then));
        Ok(true)
    }

    /// How many steps have been taken, and how many are known.
    pub fn place(&self) -> (usize, usize) {
        (self.taken, self.firings.len())
    }

    pub fn options(&self) -> impl ExactSizeIterator<Item = Step> {
        self.now().firings.iter().map(|firing| self.game.tell(self.now(), firing))
    }

    /// The step that follows so many.
    pub fn step(&self, number: usize) -> Step {
        let time = self.time().map(|_| self.times[number + 1]);
        Step { time, ..self.game.tell(&self.moments[number], &self.firings[number]) }
    }

    pub fn tokens(&self) -> Vec<Tokens> {
        self.game.tokens(&self.now().marking)
    }

    /// Takes one of the options, and forgets the steps that came after this place.
    pub(crate) fn fire(&mut self, option: usize) -> Result<(), Stop> {
        let firing = self.now().firings[option].clone();
        let next = match self.game.after(self.now(), &firing)? {
            Some(position) => self.game.look(position)?,
            None => Moment { firings: Vec::new(), clocks: None, ..self.now().clone() },
        };
        let time = self.time().unwrap_or(0);
        self.go_to(self.taken, true);
        self.times.push(time);
        self.firings.push(firing);
        self.moments.push(next);
        self.taken += 1;
        Ok(())
    }

    pub(crate) fn go_to(&mut self, steps: usize, forgets_the_rest: bool) {
        (self.taken, self.waited) = (steps.min(self.firings.len()), None);
        if forgets_the_rest {
            self.firings.truncate(self.taken);
            self.moments.truncate(self.taken + 1);
            self.times.truncate(self.taken + 1);
            self.repeats_from = None;
        }
    }

    /// What the steps so far tell of a check, and after how many they first did.
    pub fn standing(&self, check: usize) -> (Standing, usize) {
        let monitor = &self.game.monitor;
        let standing = |moment: &Moment| monitor.standing(check, &moment.progress);
        let now = standing(self.now());
        match self
            .repeats_from
            .filter(|&first| now == Standing::Open && first < self.taken && self.taken == self.firings.len())
        {
            Some(first) if self.is_fair(first) => {
                let cycle =
                    (first..self.taken).map(|at| (&self.moments[at].truths[..], Some(&self.firings[at])));
                let mut progress = self.now().progress.clone();
                monitor.repeat(&self.game.net, &mut progress, &cycle.collect::<Vec<_>>());
                (monitor.standing(check, &progress), self.taken)
            }
            _ => (now, self.moments[..self.taken].partition_point(|moment| standing(moment) != now)),
        }
    }

    /// Whether the cycle from this step on neglects no binding that it must be fair to.
    fn is_fair(&self, first: usize) -> bool {
        let (net, cycle) = (&self.game.net, &self.moments[first..self.firings.len()]);
        let duties = |firings: &[Firing]| {
            firings
                .iter()
                .filter(|it| it.change().is_some())
                .flat_map(|it| it.duties(net))
                .collect::<HashSet<_>>()
        };
        let (done, owed) = (
            duties(&self.firings[first..]),
            cycle.iter().flat_map(|moment| duties(&moment.firings)).counts(),
        );
        owed.into_iter().all(|(duty, times)| done.contains(&duty) || (!duty.is_strong && times < cycle.len()))
    }

    /// The steps that have been taken, as the interpreter's.
    pub(crate) fn run(&self) -> pnc_net::Trace {
        pnc_net::Trace {
            steps: self.firings[..self.taken]
                .iter()
                .map(|firing| pnc_net::Step { firing: firing.clone() })
                .collect(),
            repeats_from: self.repeats_from.filter(|_| self.taken == self.firings.len()),
            remarks: Vec::new(),
            last: self.now().marking.clone(),
            times: self.time().zip(self.now().clocks.clone()).map(|(end, clocks)| {
                (pnc_net::Timeline { steps: self.times[1..=self.taken].to_vec(), end }, clocks)
            }),
        }
    }

    pub fn trace(&self) -> Trace {
        let run = self.run();
        let mut trace =
            Trace { repeats_from: run.repeats_from, time: self.time(), ..self.game.teller().trace(&run) };
        trace
            .steps
            .iter_mut()
            .zip(&self.times[1..])
            .for_each(|(step, time)| step.time = self.time().map(|_| *time));
        trace
    }
}
