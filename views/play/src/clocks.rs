//! What a run has to remember of time, in either kind of net with delays.

use itertools::Itertools;
use pnc_core::Stop;
use pnc_net::{Firing, Net, Number, Reading, State};

use crate::delays::Delays;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Clocks {
    Timed(pnc_net::Moment),
    Stochastic(Delays),
}

impl Clocks {
    /// None for a net without delays.
    pub fn start(net: &Net) -> Result<Option<Clocks>, Stop> {
        Ok(match net.reading() {
            Reading::Timed => Some(Clocks::Timed(pnc_net::Moment::start(net)?)),
            _ if net.has_delays() => Some(Clocks::Stochastic(Delays::start(net)?)),
            _ => None,
        })
    }

    pub fn timed(&self) -> Option<&pnc_net::Moment> {
        if let Clocks::Timed(moment) = self { Some(moment) } else { None }
    }

    /// What can fire without a wait.
    pub fn firings(&self, state: &State) -> Result<Vec<Firing>, Stop> {
        match self {
            Clocks::Timed(moment) => Ok(moment.firings(state.net())?),
            Clocks::Stochastic(delays) => delays.firings(state),
        }
    }

    pub fn after(&self, state: &State, firing: &Firing) -> Result<Clocks, Stop> {
        Ok(match self {
            Clocks::Timed(moment) => Clocks::Timed(moment.after(state.net(), firing)?),
            Clocks::Stochastic(delays) => Clocks::Stochastic(delays.after(state, firing)?),
        })
    }

    /// None if so much time cannot pass.
    pub fn later(&self, time: &Number) -> Option<Clocks> {
        match self {
            Clocks::Timed(moment) => moment.later(time.to_i64()?).map(Clocks::Timed),
            Clocks::Stochastic(delays) => {
                let is_possible = self.longest_wait().is_none_or(|longest| *time <= longest);
                is_possible.then(|| Clocks::Stochastic(delays.later(time)))
            }
        }
    }

    /// For each delay that holds up time or a firing, how long it is until it may end, and until it must.
    fn remainders(&self) -> Vec<(Number, Option<Number>)> {
        match self {
            Clocks::Timed(moment) => {
                let ages = moment.ages();
                ages.map(|(it, age)| ((it.least - age).into(), it.most.map(|most| (most - age).into())))
                    .collect()
            }
            Clocks::Stochastic(delays) => delays.remainders(),
        }
    }

    /// None if nothing bounds it.
    pub fn longest_wait(&self) -> Option<Number> {
        self.remainders().into_iter().filter_map(|(_, most)| most).min()
    }

    /// The possible waits at which a binding's delay may first end, the shortest first.
    pub fn ripenings(&self) -> Vec<Number> {
        let (waits, longest) = (self.remainders().into_iter().map(|(least, _)| least), self.longest_wait());
        let is_possible =
            |wait: &Number| *wait > Number::ZERO && longest.as_ref().is_none_or(|it| wait <= it);
        waits.filter(is_possible).sorted_unstable().dedup().collect()
    }
}
