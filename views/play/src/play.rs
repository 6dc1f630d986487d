//! A run that has been played, and a place in it.

use std::collections::HashSet;

use itertools::Itertools;
use pnc_core::Stop;
use pnc_driver::report::{Outcome, Step, Time, Tokens, Trace};
use pnc_net::{Firing, Net, Number};

use crate::clocks::Clocks;
use crate::game::Moment;
use crate::scheduler::Race;
use crate::{Game, Standing};

/// Sums of a time and a delay must not overflow.
const LATEST: i64 = 1 << 61;

pub struct Play<'a> {
    pub game: &'a Game<'a>,
    /// One more than there are steps. After a firing that faults comes one in which nothing can fire. One that has
    /// been left keeps its firings only if fairness needs them.
    pub(crate) moments: Vec<Moment>,
    pub(crate) firings: Vec<Firing>,
    /// When each of the moments began. Only in a net with delays does time pass.
    pub(crate) times: Vec<Number>,
    /// What waiting has made of the present moment, and when that is.
    waited: Option<(Moment, Number)>,
    /// How many of the steps have been taken. The others can be taken again.
    pub(crate) taken: usize,
    /// The step that follows the last one, for ever.
    pub(crate) repeats_from: Option<usize>,
    pub(crate) race: Race,
}

impl<'a> Play<'a> {
    pub fn new(game: &'a Game<'a>) -> Result<Play<'a>, Stop> {
        Ok(Play {
            game,
            moments: vec![game.look(game.start())?],
            firings: Vec::new(),
            times: vec![Number::ZERO],
            waited: None,
            taken: 0,
            repeats_from: None,
            race: Race::default(),
        })
    }

    pub(crate) fn now(&self) -> &Moment {
        self.waited.as_ref().map_or(&self.moments[self.taken], |(moment, _)| moment)
    }

    pub(crate) fn now_mut(&mut self) -> &mut Moment {
        self.waited.as_mut().map_or(&mut self.moments[self.taken], |(moment, _)| moment)
    }

    /// None unless the net has delays.
    pub(crate) fn time(&self) -> Option<&Number> {
        self.game.is_timed().then(|| self.waited.as_ref().map_or(&self.times[self.taken], |(_, time)| time))
    }

    /// None if nothing bounds it.
    pub(crate) fn longest_wait(&self) -> Option<Number> {
        self.now().clocks.as_ref()?.longest_wait()
    }

    /// The time and what limits it, in words.
    pub fn clock(&self) -> Option<String> {
        let now = self.time()?;
        let next = self.now().next_ripening().map(|next| format!("; more can fire at {}", now + &next));
        let longest = self.longest_wait().map(|wait| format!("; something must fire by {}", now + &wait));
        Some([format!("time {now}")].into_iter().chain(next).chain(longest).collect())
    }

    /// Says whether time can go on to then. With no time given, or none in the net, there is nothing to wait for.
    pub(crate) fn wait_until(&mut self, time: Option<&Time>) -> Result<bool, Stop> {
        self.time().zip(time).map(|(now, then)| &then.0 - now).map_or(Ok(true), |wait| self.wait(&wait))
    }

    /// Says whether so much time can pass.
    pub(crate) fn wait(&mut self, wait: &Number) -> Result<bool, Stop> {
        let Some(then) = self.time().filter(|_| !wait.is_zero()).map(|now| now + wait) else {
            return Ok(wait.is_zero());
        };
        let is_in_range = !wait.is_negative() && then <= LATEST.into();
        let Some(later) = is_in_range.then(|| self.now().later(wait)).flatten() else { return Ok(false) };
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
        let time = self.time().map(|_| Time(self.times[number + 1].clone()));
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
            None => Moment { firings: Vec::new(), clocks: None, has_ended: true, ..self.now().clone() },
        };
        let time = self.time().cloned().unwrap_or(Number::ZERO);
        self.go_to(self.taken, true);
        if self.game.net.fairness.is_empty() {
            self.moments[self.taken].firings = Vec::new();
        }
        self.times.push(time);
        self.firings.push(firing);
        self.moments.push(next);
        self.taken += 1;
        Ok(())
    }

    pub(crate) fn go_to(&mut self, steps: usize, forgets_the_rest: bool) {
        (self.taken, self.waited) = (steps.min(self.firings.len()), None);
        if self.taken < self.firings.len() && self.now().firings.is_empty() {
            let again = self.game.look(self.now().position()).expect("it has been looked at before");
            self.moments[self.taken].firings = again.firings;
        }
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
            Some(first)
                if is_fair(
                    &self.game.net,
                    (first..self.taken).map(|at| (&self.moments[at].firings[..], &self.firings[at])),
                ) =>
            {
                let cycle =
                    (first..self.taken).map(|at| (&self.moments[at].truths[..], Some(&self.firings[at])));
                let mut progress = self.now().progress.clone();
                monitor.repeat(&self.game.net, &mut progress, &cycle.collect::<Vec<_>>());
                (monitor.standing(check, &progress), self.taken)
            }
            _ => (now, self.moments[..self.taken].partition_point(|moment| standing(moment) != now)),
        }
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
            times: self.now().clocks.as_ref().and_then(Clocks::timed).and_then(|clocks| {
                let steps = self.times[1..=self.taken].iter().map(Number::to_i64).collect::<Option<_>>()?;
                Some((pnc_net::Timeline { steps, end: self.time()?.to_i64()? }, clocks.clone()))
            }),
        }
    }

    pub fn trace(&self) -> Trace {
        let run = self.run();
        self.with_times(Trace { repeats_from: run.repeats_from, ..self.game.teller().trace(&run) })
    }

    /// That of a check which this run settles.
    pub(crate) fn outcome(&self, check: usize, outcome: &pnc_portfolio::Outcome) -> Outcome {
        let mut outcome = self.game.outcome(check, outcome);
        // A fault is told as one more step, and must be one whose time has come.
        let fault = outcome.trace.as_mut().and_then(|trace| trace.steps.get_mut(self.taken));
        if let Some((step, ripe)) =
            fault.and_then(|it| Some((it, self.options().find(|it| it.fault.is_some())?)))
        {
            *step = ripe;
        }
        Outcome { trace: outcome.trace.map(|trace| self.with_times(trace)), ..outcome }
    }

    fn with_times(&self, mut trace: Trace) -> Trace {
        let Some(now) = self.time() else { return trace };
        for (step, time) in trace.steps.iter_mut().zip(self.times[1..=self.taken].iter().chain([now])) {
            step.time = Some(Time(time.clone()));
        }
        Trace { time: Some(Time(now.clone())), ..trace }
    }
}

/// Whether a cycle neglects no binding that it must be fair to. Each step has what was offered, and what fired.
pub(crate) fn is_fair<'a>(
    net: &Net,
    cycle: impl ExactSizeIterator<Item = (&'a [Firing], &'a Firing)> + Clone,
) -> bool {
    let duties = |firings: &[Firing]| {
        firings
            .iter()
            .filter(|it| it.change().is_some())
            .flat_map(|it| it.duties(net))
            .collect::<HashSet<_>>()
    };
    let done: HashSet<_> = cycle.clone().flat_map(|(_, fired)| duties(std::slice::from_ref(fired))).collect();
    let owed = cycle.clone().flat_map(|(offered, _)| duties(offered)).counts();
    owed.into_iter().all(|(duty, times)| done.contains(&duty) || (!duty.is_strong && times < cycle.len()))
}
