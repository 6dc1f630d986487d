//! Seeded random runs that look for a broken check. They run on packed states, and a run that settles a
//! check is played again on the interpreter.

use std::time::Instant;

use fastrand::Rng;
use itertools::Itertools;
use pnc_core::{Control, Halt, Reading, Stop};
use pnc_driver::report::{Outcome, Simulation};
use pnc_explicit::{Noise, Sampler};
use pnc_net::{Firing, Marking, Op};
use pnc_portfolio::{Evidence, Verdict};
use pnc_source::counted;
use rustc_hash::FxHashMap;

use crate::monitor::Progress;
use crate::{Game, Play, Standing};

const ENGINE: &str = "random runs";
const POLL_STEPS: u64 = 1024;

#[derive(Clone, Copy)]
pub struct Runs {
    pub count: u64,
    /// The most steps of each.
    pub steps: usize,
    pub seed: u64,
    pub has_noise: bool,
}

struct Simulator<'a> {
    game: &'a Game<'a>,
    runs: Runs,
    control: &'a Control,
    /// Packed states know nothing of time, of odds, or of which binding fires.
    is_interpreted: bool,
    /// For each watch, whether its check is still open.
    is_open: Vec<bool>,
    /// The conditions that those read, and whether one asks what is enabled.
    probes: (Vec<usize>, bool),
    firings: u64,
}

/// Gives an outcome for each check, and what was done.
pub fn simulate(game: &Game, runs: Runs, control: &Control) -> (Vec<Outcome>, Simulation) {
    let (started, watches) = (Instant::now(), &game.monitor.watches);
    let needs_odds = !runs.has_noise && game.net.reading() != pnc_net::Reading::Untimed;
    let is_interpreted = game.is_timed() || needs_odds || game.monitor.looks_at_steps();
    let mut simulator = Simulator {
        game,
        runs,
        control,
        is_interpreted,
        is_open: vec![true; watches.len()],
        probes: Default::default(),
        firings: 0,
    };
    simulator.choose_probes();
    let (mut seeds, mut finished, mut sampler) = (Rng::with_seed(runs.seed), 0, None);
    let mut outcomes = vec![None; game.checks().len()];
    let mut run = || {
        while finished < runs.count && (watches.is_empty() || simulator.is_open.contains(&true)) {
            control.poll()?;
            if let Some(play) = simulator.run(seeds.u64(..), &mut sampler)? {
                simulator.conclude(&play, started, &mut outcomes);
            }
            finished += 1;
        }
        Ok::<(), Stop>(())
    };
    let stop = run().err().map(|stop| format!("{stop}; ")).unwrap_or_default();
    let or_unknown = |(check, outcome): (usize, Option<Outcome>)| {
        let reason = match !game.monitor.watches_of(check).is_empty() {
            true => format!("{stop}{} did not settle it", counted(finished, "random run")),
            false => "random runs cannot settle it".into(),
        };
        outcome.unwrap_or_else(|| game.teller().undecided(&game.checks()[check], &reason))
    };
    let simulation =
        Simulation { runs: finished, firings: simulator.firings, seconds: started.elapsed().as_secs_f64() };
    (outcomes.into_iter().enumerate().map(or_unknown).collect(), simulation)
}

impl<'a> Simulator<'a> {
    fn choose_probes(&mut self) {
        let monitor = &self.game.monitor;
        let open = monitor.watches.iter().zip(&self.is_open).filter(|(_, is_open)| **is_open);
        let probes = open.flat_map(|(watch, _)| monitor.read_by(watch)).unique().collect_vec();
        let asks =
            probes.iter().any(|&probe| monitor.conditions[probe].contains(|op| matches!(op, Op::Enabled(_))));
        self.probes = (probes, asks);
    }

    /// The first open watch that a run has failed to keep.
    #[inline]
    fn settled(&self, progress: &Progress) -> Option<usize> {
        progress.iter().zip(&self.is_open).position(|(states, is_open)| *states == 0 && *is_open)
    }

    #[inline]
    fn count_firing(&mut self) -> Result<(), Stop> {
        self.firings += 1;
        if self.firings.is_multiple_of(POLL_STEPS) { self.control.poll() } else { Ok(()) }
    }

    /// Gives the run if it settles a check.
    fn run(&mut self, seed: u64, kept: &mut Option<Sampler>) -> Result<Option<Play<'a>>, Stop> {
        if self.is_interpreted {
            return self.interpreted(&mut Rng::with_seed(seed));
        }
        let probes = || self.game.monitor.conditions.iter().cloned().collect();
        let mut sampler =
            kept.take().map_or_else(|| Sampler::new(&self.game.net, probes(), self.control), Ok)?;
        let before = self.firings;
        loop {
            match self.packed(&mut sampler, &mut Rng::with_seed(seed)) {
                Ok(watch) => {
                    let sampler = kept.insert(sampler);
                    return watch.map(|watch| self.confirmed(sampler.run(), watch)).transpose();
                }
                Err(Halt::Stop(stop)) => return Err(stop),
                Err(Halt::Outgrown) => (self.firings, sampler) = (before, sampler.widened(self.control)?),
            }
        }
    }

    fn interpreted(&mut self, random: &mut Rng) -> Result<Option<Play<'a>>, Stop> {
        let (mut play, mut noise) = (Play::new(self.game)?, Noise::default());
        while !self.is_settled_by(&mut play, random)? {
            if self.runs.has_noise {
                noise.drift(random);
            }
            play.wait_at_random(self.runs.has_noise, random)?;
            if self.is_settled_by(&mut play, random)? {
                break;
            } else if play.taken == self.runs.steps
                || !play.fire_at_random(self.runs.has_noise.then_some(&noise), random)?
            {
                return Ok(None);
            }
            self.firings += 1;
            self.control.poll()?;
        }
        Ok(Some(play))
    }

    fn is_settled_by(&self, play: &mut Play, random: &mut Rng) -> Result<bool, Stop> {
        play.discount_if_stuck(&self.is_open, random, self.control)?;
        Ok(self.settled(&play.now().progress).is_some())
    }

    /// Gives the watch that ended the run, if one did.
    fn packed(&mut self, sampler: &mut Sampler, random: &mut Rng) -> Result<Option<usize>, Halt> {
        let monitor = &self.game.monitor;
        let (mut progress, mut truths, mut noise) =
            (monitor.start(), vec![None; monitor.conditions.len()], Noise::default());
        sampler.restart();
        for step in 0.. {
            if self.runs.has_noise {
                noise.drift(random);
            }
            let goes_on = sampler.choose(self.probes.1, &noise, random)?;
            for &probe in &self.probes.0 {
                truths[probe] =
                    if let Reading::Rank(rank) = sampler.probe(probe)? { Some(rank != 0) } else { None };
            }
            monitor.arrive(&mut progress, &truths);
            if !goes_on {
                monitor.repeat(&self.game.net, &mut progress, &[(&truths, None)]);
            }
            if !goes_on || step == self.runs.steps || self.settled(&progress).is_some() {
                break;
            }
            monitor.leave(&mut progress, &truths, &|_| None);
            sampler.fire(&noise, random)?;
            self.count_firing()?;
        }
        Ok(self.settled(&progress))
    }

    /// Plays a run on the interpreter. Where only its last state matters, it takes every short cut.
    fn confirmed(&self, run: Vec<Marking>, watch: usize) -> Result<Play<'a>, Stop> {
        let (monitor, mut play) = (&self.game.monitor, Play::new(self.game)?);
        let is_about_a_state = monitor.condition(&monitor.watches[watch]).is_some();
        let last_visits: FxHashMap<&Marking, usize> = run.iter().zip(1..).collect();
        let visit = |done: usize, marking: &Marking| match is_about_a_state {
            true => last_visits.get(marking).copied().filter(|&visit| visit > done),
            false => (run[done] == *marking).then_some(done + 1),
        };
        let mut done =
            last_visits.get(&play.now().marking).copied().filter(|_| is_about_a_state).unwrap_or(0);
        while done < run.len() {
            let reach = |firing: &Firing| visit(done, &play.now().marking.after(firing.change()?).ok()?);
            let furthest = play
                .now()
                .firings
                .iter()
                .enumerate()
                .filter_map(|(option, it)| Some((reach(it)?, option)))
                .max();
            let (reached, option) = furthest.expect("the interpreter has each packed firing");
            play.fire(option)?;
            done = reached;
        }
        assert!(play.now().progress[watch] == 0, "the interpreter reads a run as the packed model does");
        Ok(play)
    }

    fn conclude(&mut self, play: &Play, started: Instant, outcomes: &mut [Option<Outcome>]) {
        let monitor = &self.game.monitor;
        while let Some(watch) = self.settled(&play.now().progress).map(|watch| &monitor.watches[watch]) {
            let (mut trace, condition) = (play.run(), monitor.condition(watch).map(pnc_net::Expr::negated));
            let has_ended = condition.is_none() && play.now().has_ended;
            trace.repeats_from = has_ended.then_some(trace.steps.len());
            let evidence = Some(Evidence { part: watch.part.clone(), trace: Some(trace), condition });
            let verdict = Verdict::Truth(watch.outcome == Standing::Shown);
            let outcome = pnc_portfolio::Outcome {
                verdict,
                engine: ENGINE,
                time: started.elapsed(),
                evidence,
                figures: Default::default(),
            };
            outcomes[watch.check] = Some(play.outcome(watch.check, &outcome));
            self.is_open[monitor.watches_of(watch.check)].fill(false);
        }
        self.choose_probes();
    }
}
