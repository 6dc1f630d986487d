//! A run that has been played, and a place in it.

use pnc_core::Stop;
use pnc_driver::report::{Step, Tokens, Trace};
use pnc_net::Firing;

use crate::game::Moment;
use crate::{Game, Standing};

pub struct Play<'a> {
    pub game: &'a Game<'a>,
    /// One more than there are steps. After a firing that faults comes one in which nothing can fire.
    pub(crate) moments: Vec<Moment>,
    pub(crate) firings: Vec<Firing>,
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
            taken: 0,
            repeats_from: None,
        })
    }

    pub(crate) fn now(&self) -> &Moment {
        &self.moments[self.taken]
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
        self.game.tell(&self.moments[number], &self.firings[number])
    }

    pub fn tokens(&self) -> Vec<Tokens> {
        self.game.tokens(&self.now().marking)
    }

    /// Takes one of the options, and forgets the steps that came after this place.
    pub(crate) fn fire(&mut self, option: usize) -> Result<(), Stop> {
        let firing = self.now().firings[option].clone();
        let next = match self.game.after(self.now(), &firing)? {
            Some(position) => self.game.look(position)?,
            None => Moment { firings: Vec::new(), ..self.now().clone() },
        };
        self.go_to(self.taken, true);
        self.firings.push(firing);
        self.moments.push(next);
        self.taken += 1;
        Ok(())
    }

    pub(crate) fn go_to(&mut self, steps: usize, forgets_the_rest: bool) {
        self.taken = steps.min(self.firings.len());
        if forgets_the_rest {
            self.firings.truncate(self.taken);
            self.moments.truncate(self.taken + 1);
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
        let same = |one: &Firing, other: &Firing| {
            (one.transition, &one.binding) == (other.transition, &other.binding)
        };
        let is_neglected = |firing: &Firing| {
            let roles = &net.transition(firing.transition).roles;
            let fairness =
                net.fairness.iter().filter(|fair| roles.iter().any(|role| role.label == fair.label));
            let stays = || cycle.iter().all(|moment| moment.firings.iter().any(|it| same(it, firing)));
            fairness.map(|fair| fair.strong).max().is_some_and(|is_strong| is_strong || stays())
                && !self.firings[first..].iter().any(|it| same(it, firing))
        };
        !cycle.iter().flat_map(|moment| &moment.firings).filter(|it| it.change().is_some()).any(is_neglected)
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
            times: None,
        }
    }

    pub fn trace(&self) -> Trace {
        let run = self.run();
        Trace { repeats_from: run.repeats_from, ..self.game.teller().trace(&run) }
    }
}
