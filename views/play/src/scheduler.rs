//! Random choices in the token game.

use fastrand::Rng;
use itertools::Itertools;
use pnc_core::Stop;
use pnc_explicit::Noise;
use pnc_net::{Evaluator, Firing, State, Timing};

use crate::Play;

impl Play<'_> {
    /// In a timed net, waits until some moment at which something can fire. It favours the ends of delays.
    pub(crate) fn wait_at_random(&mut self, random: &mut Rng) -> Result<(), Stop> {
        let Some(now) = self.time() else { return Ok(()) };
        let ripenings = self.now().ripenings();
        let longest = self.now().longest_wait().unwrap_or(ripenings.last().map_or(1, |last| last + 1));
        let wishes = [0, longest, random.choice(&ripenings).copied().unwrap_or(0), random.i64(0..=longest)];
        let wish = wishes[random.usize(..wishes.len())];
        for wait in [wish].into_iter().chain(ripenings.into_iter().filter(|&wait| wait > wish)) {
            if self.wait_until(Some(now + wait))? && !self.now().firings.is_empty() {
                break;
            }
        }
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
        let firings = &self.now().firings;
        let options = firings.iter().positions(|firing| firing.change().is_some()).collect_vec();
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
