//! What a person can do in the simulator, at the terminal and on its page alike.

use std::sync::Mutex;
use std::time::Duration;

use fastrand::Rng;
use pnc_core::{Control, Limits, Resources, Stop};
use pnc_driver::report::{Time, Trace, Verdict};
use pnc_net::{Number, Reading};
use pnc_portfolio::{Options, Query};

use crate::{Game, Play};

const SEARCH_TIME: Duration = Duration::from_secs(20);
const MOST_RANDOM_STEPS: usize = 100_000;

#[derive(Clone)]
pub enum Action {
    /// By its position among the options.
    Fire(usize),
    /// For so long, or else until more can fire.
    Wait(Option<Time>),
    /// To the moment after so many steps.
    Go(usize),
    /// At most so many steps. It stops where a check is broken.
    Random(usize),
    /// Verifies this check, and loads its trace.
    Find(usize),
}

pub struct Session<'a> {
    pub play: Play<'a>,
    random: Rng,
}

impl<'a> Session<'a> {
    pub fn new(game: &'a Game<'a>, seed: u64) -> Result<Session<'a>, Stop> {
        Ok(Session { play: Play::new(game)?, random: Rng::with_seed(seed) })
    }

    /// The run stays as it was if the trace cannot be played.
    pub fn load(&mut self, trace: &Trace) -> Result<(), String> {
        self.play.game.knows_steps_of(trace)?;
        let mut play = Play::new(self.play.game).map_err(|stop| stop.to_string())?;
        play.follow(trace).map_err(|lost| lost.to_string())?;
        self.play = play;
        Ok(())
    }

    /// The error is for the user to read.
    pub fn act(&mut self, action: Action) -> Result<(), String> {
        let (options, (_, known)) = (self.play.now().firings.len(), self.play.place());
        match action {
            Action::Fire(_) if options == 0 => Err("nothing can fire now".into()),
            Action::Wait(wait) => self.wait(wait),
            Action::Fire(option) if option >= options => Err(format!("the options go up to {options}")),
            Action::Fire(option) => self.play.fire(option).map_err(|stop| stop.to_string()),
            Action::Go(steps) if steps > known => {
                Err(format!("the run has {}", pnc_source::counted(known, "step")))
            }
            Action::Go(steps) => {
                self.play.go_to(steps, false);
                Ok(())
            }
            Action::Random(steps) if steps > MOST_RANDOM_STEPS => {
                Err(format!("the limit is {MOST_RANDOM_STEPS} steps at a time"))
            }
            Action::Random(steps) => self.wander(steps).map_err(|stop| stop.to_string()),
            Action::Find(check) => self.find(check),
        }
    }

    fn wait(&mut self, wait: Option<Time>) -> Result<(), String> {
        let now = self.play.time().ok_or("this net has no delays to wait for")?;
        let limit =
            self.play.longest_wait().map(|wait| format!(": something must fire by time {}", now + &wait));
        let wait = wait.map(|wait| wait.0).or_else(|| self.play.now().next_ripening()).unwrap_or(Number::ONE);
        if !wait.is_integer() && self.play.game.net.reading() == Reading::Timed {
            return Err("in a timed net, time passes in whole units".into());
        }
        let has_waited = self.play.wait(&wait).map_err(|stop| stop.to_string())?;
        has_waited
            .then_some(())
            .ok_or_else(|| format!("so much time cannot pass{}", limit.unwrap_or_default()))
    }

    fn wander(&mut self, steps: usize) -> Result<(), Stop> {
        let watches = &self.play.game.monitor.watches;
        let broken = |play: &Play| {
            watches
                .iter()
                .zip(&play.now().progress)
                .filter(|(it, states)| **states == 0 && it.outcome == crate::Standing::Broken)
                .count()
        };
        let before = broken(&self.play);
        // The run may have been moved by hand since.
        self.play.race = Default::default();
        for _ in 0..steps {
            if broken(&self.play) == before {
                self.play.wait_at_random(false, &mut self.random)?;
            }
            if broken(&self.play) > before || !self.play.fire_at_random(None, &mut self.random)? {
                break;
            }
        }
        Ok(())
    }

    fn find(&mut self, check: usize) -> Result<(), String> {
        let game = self.play.game;
        let property = game.checks().get(check).ok_or("there is no such check")?;
        let resources = Resources::new(Limits { time: Some(SEARCH_TIME), ..Limits::default() });
        let (options, found) = (Options { traces: true, ..Options::default() }, Mutex::new(None));
        let (queries, control) =
            ([Query::Formula(property.formula.clone())], Control::new(&resources, resources.threads()));
        pnc_portfolio::decide(&game.net, &queries, options, &control, &|_, outcome| {
            *found.lock().expect("a report does not panic") = Some(game.outcome(check, &outcome));
        });
        let outcome = found.into_inner().expect("a report does not panic").expect("every query is reported");
        let finding = match outcome.verdict {
            _ if let Some(trace) = &outcome.trace => return self.load(trace),
            Some(Verdict::Holds) => "holds".into(),
            Some(Verdict::Fails) => "fails, but no single run shows it".into(),
            Some(Verdict::Unknown) => format!("is unknown: {}", outcome.reason.unwrap_or_default()),
            None => format!("is {}", outcome.value.unwrap_or_default()),
        };
        Err(format!("there is no trace to load: `{}` {finding}", outcome.name))
    }
}
