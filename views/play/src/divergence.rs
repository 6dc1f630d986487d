//! Only the fair runs of a timed net on which time goes on count. So a beginning refutes a formula about runs
//! only if it has such a continuation.

use fastrand::Rng;
use itertools::Itertools;
use pnc_core::{Control, Stop};
use pnc_net::{Moment, Net, State};
use rustc_hash::FxHashMap;

use crate::Play;
use crate::clocks::Clocks;
use crate::play::is_fair;

const MOST_STEPS: usize = 2000;

/// Looks for an end, or a fair cycle that takes time. It always waits as long as it can.
fn goes_on(net: &Net, mut moment: Moment, random: &mut Rng, control: &Control) -> Result<bool, Stop> {
    let (mut first_visits, mut steps, mut time) = (FxHashMap::default(), Vec::new(), 0);
    while steps.len() < MOST_STEPS {
        control.poll()?;
        let longest = moment.ages().filter_map(|(clock, age)| Some(clock.most? - age)).min();
        let wait = longest.unwrap_or_else(|| moment.ages().map(|(it, age)| it.least - age).fold(1, i64::max));
        (moment, time) = (moment.later(wait).expect("no delay ends sooner"), time + wait);
        let (first, then) = *first_visits.entry(moment.clone()).or_insert((steps.len(), time));
        if then < time
            && is_fair(net, steps[first..].iter().map(|(offered, fired): &(Vec<_>, _)| (&offered[..], fired)))
        {
            return Ok(true);
        }
        let ripe = moment.firings(net)?;
        let sound = ripe.iter().filter(|firing| firing.change().is_some()).collect_vec();
        let Some(firing) = random.choice(sound) else { return Ok(longest.is_none() || !ripe.is_empty()) };
        // Being fair to all that is enabled is more than is asked.
        steps.push((State::new(net, &moment.marking).firings()?.to_vec(), firing.clone()));
        moment = moment.after(net, firing)?;
    }
    Ok(false)
}

impl Play<'_> {
    /// Takes back what the run has just failed to keep of these watches, unless it is seen to go on for ever.
    pub(crate) fn discount_if_stuck(
        &mut self,
        is_open: &[bool],
        random: &mut Rng,
        control: &Control,
    ) -> Result<(), Stop> {
        let (game, now) = (self.game, self.now());
        let Some(moment) = now.clocks.as_ref().and_then(Clocks::timed) else { return Ok(()) };
        let is_at_stake = |&(watch, _): &(usize, usize)| is_open[watch] && now.progress[watch] == 0;
        let failed = game.monitor.obliging().filter(is_at_stake).collect_vec();
        if !failed.is_empty() && !goes_on(&game.net, moment.clone(), random, control)? {
            let now = self.now_mut();
            for (watch, obligation) in failed {
                (now.progress[watch], now.obligations[obligation]) =
                    (1, crate::obligation::Obligation::Unknown);
            }
        }
        Ok(())
    }
}
