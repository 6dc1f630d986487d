//! Random choices in the token game.

use std::collections::BTreeMap;

use fastrand::Rng;
use itertools::Itertools;
use pnc_core::Stop;
use pnc_explicit::Noise;
use pnc_net::{Distribution, Evaluator, Firing, Number, State, Timing};

use crate::Play;
use crate::clocks::Clocks;
use crate::delays::{Delay, Delays};

/// A delay is drawn again if it has run for longer already.
const MOST_DRAWS: usize = 1000;

/// What has been drawn in a stochastic net with delays.
#[derive(Default)]
pub(crate) struct Race {
    /// When each delay ends, by when it began.
    ends: BTreeMap<(Delay, Number), Number>,
    /// The options that came first.
    winners: Option<Vec<usize>>,
}

/// To six digits, so that a person can read the times.
fn drawn(distribution: Distribution, parameters: [f64; 2], random: &mut Rng) -> Option<Number> {
    Number::parse(&format!("{:.5e}", pnc_chance::sample(distribution, parameters, random)))
}

impl Delay {
    /// Its whole length, given that it has run for so long. With a horizon, all lengths up to that are alike.
    fn draw(&self, timing: &Timing, age: &Number, horizon: Option<&Number>, random: &mut Rng) -> Number {
        let least = age.max(&self.least);
        let (Timing::Drawn(distribution, ..), true) =
            (timing, self.most.as_ref().is_none_or(|it| it > least))
        else {
            return least.clone();
        };
        let width = self.most.as_ref().map(|most| most - least).or(horizon.cloned());
        let mut draw = || match &width {
            Some(width) => Some(least + &(width * &drawn(Distribution::Uniform, [0.0, 1.0], random)?)),
            None => drawn(*distribution, self.parameters.each_ref().map(Number::to_f64), random),
        };
        (0..MOST_DRAWS).find_map(|_| draw().filter(|length| length > least)).unwrap_or_else(|| least.clone())
    }
}

impl Play<'_> {
    /// In a net with delays, waits until some moment at which something can fire.
    pub(crate) fn wait_at_random(&mut self, has_noise: bool, random: &mut Rng) -> Result<(), Stop> {
        match self.now().clocks.clone() {
            Some(Clocks::Stochastic(delays)) => self.wait_for_winners(&delays, has_noise, random),
            Some(clocks) => self.wait_near_an_end(&clocks, random),
            None => Ok(()),
        }
    }

    /// It favours the ends of delays.
    fn wait_near_an_end(&mut self, clocks: &Clocks, random: &mut Rng) -> Result<(), Stop> {
        let ripenings = clocks.ripenings().iter().filter_map(Number::to_i64).collect_vec();
        let longest = clocks.longest_wait().and_then(|longest| longest.to_i64());
        let longest = longest.unwrap_or(ripenings.last().map_or(1, |last| last + 1));
        let wishes = [0, longest, random.choice(&ripenings).copied().unwrap_or(0), random.i64(0..=longest)];
        let wish = wishes[random.usize(..wishes.len())];
        let waits = [0, wish].into_iter().chain(ripenings.into_iter().filter(|&wait| wait > wish));
        for (waited, wait) in waits.tuple_windows() {
            if !self.wait(&(wait - waited).into())? || !self.now().firings.is_empty() {
                break;
            }
        }
        Ok(())
    }

    /// Lets the delays and the rates race. With noise, whatever has no last moment is about as fast as the rest.
    fn wait_for_winners(&mut self, delays: &Delays, has_noise: bool, random: &mut Rng) -> Result<(), Stop> {
        let (net, now) = (&*self.game.net, self.time().expect("it has delays").clone());
        let longest = self.longest_wait().filter(|longest| !longest.is_zero()).unwrap_or(Number::ONE);
        let (horizon, mut ends) = (has_noise.then(|| &longest + &longest), BTreeMap::new());
        for (delay, age) in &delays.ages {
            let (key, timing) = ((delay.clone(), &now - age), &net.transition(delay.clock.transition).timing);
            let end = self.race.ends.remove(&key);
            let end = end.unwrap_or_else(|| &key.1 + &delay.draw(timing, age, horizon.as_ref(), random));
            ends.insert(key, end);
        }
        self.race = Race { ends, winners: None };
        if delays.is_instant {
            return Ok(());
        }
        let offered = self.race.ends.iter().filter(|((delay, _), _)| !delays.is_outranked(delay));
        let first = offered.clone().map(|(_, end)| end.max(&now)).min();
        let mut ending =
            offered.filter(|(_, end)| Some(*end) <= first).map(|((it, _), _)| Some(it.clone())).collect_vec();
        let mut wait = first.map(|first| first - &now);
        let rate: f64 = self.now().firings.iter().filter_map(|firing| self.odds(firing)).sum();
        let by_rates = match &horizon {
            _ if rate <= 0.0 => None,
            Some(horizon) => drawn(Distribution::Uniform, [0.0, horizon.to_f64()], random),
            None => drawn(Distribution::Erlang, [1.0, 1.0 / rate], random),
        };
        if by_rates.is_some() && (wait.is_none() || by_rates < wait) {
            (wait, ending) = (by_rates, vec![None]);
        }
        if !self.wait(&wait.unwrap_or(Number::ZERO))? {
            return Err(Stop::beyond("a run passed the limit of 2^61 units of time"));
        }
        let state = State::new(net, &self.now().marking);
        let own: Vec<_> = self.now().firings.iter().map(|firing| Delay::of(&state, firing)).try_collect()?;
        self.race.winners = Some(own.iter().positions(|delay| ending.contains(delay)).collect());
        Ok(())
    }

    /// Its rate, or the middle of its weight. None if it has neither.
    fn odds(&self, firing: &Firing) -> Option<f64> {
        let (state, net) = (State::new(&self.game.net, &self.now().marking), &self.game.net);
        let timing @ (Timing::Rate(_) | Timing::Weight { .. }) = &net.transition(firing.transition).timing
        else {
            return None;
        };
        let value = |amount| {
            Some(Evaluator::in_state(&state).value(amount, &mut firing.frame(net)).ok()?.number().to_f64())
        };
        Some(timing.exprs().map(value).sum::<Option<f64>>()? / timing.exprs().count() as f64)
    }

    /// Says whether anything could fire. It avoids a firing that faults. Without noise, it keeps to rates and weights.
    pub(crate) fn fire_at_random(&mut self, noise: Option<&Noise>, random: &mut Rng) -> Result<bool, Stop> {
        let (winners, firings) = (self.race.winners.take(), &self.now().firings);
        let mut options = winners.unwrap_or_else(|| (0..firings.len()).collect());
        options.retain(|&option| firings[option].change().is_some());
        if options.is_empty() {
            return Ok(false);
        }
        let odds = options.iter().map(|&option| noise.map_or_else(|| self.odds(&firings[option]), |_| None));
        let option = match odds.collect::<Option<Vec<f64>>>() {
            Some(odds) => {
                let mut left = random.f64() * odds.iter().sum::<f64>();
                let is_drawn = |share: &f64| {
                    left -= share;
                    left < 0.0
                };
                options[odds.iter().position(is_drawn).unwrap_or(0)]
            }
            None => {
                let by_transition =
                    options.chunk_by(|&a, &b| firings[a].transition == firings[b].transition).collect_vec();
                let (identity, quiet) =
                    (|at: usize| firings[by_transition[at][0]].transition.index(), Noise::default());
                let noise = noise.unwrap_or(&quiet);
                let bindings = by_transition[noise.transition(by_transition.len(), identity, random)];
                bindings[noise.binding(bindings.len(), random)]
            }
        };
        self.fire(option).map(|()| true)
    }
}
