//! Finds a state from which time can never pass.
//!
//! A net that stands still ends up in a set of markings which the firings that need no time connect and
//! never leave. Only the clocks that none of those firings restarts can differ from 0 there. So time stops
//! if none of them lets another firing out, and either one is due or each marking has a delay of 0.

use std::collections::BTreeSet;

use pnc_core::{Jagged, Stop};
use pnc_net::Clock;

use crate::classes::Stay;
use crate::markings::{MarkingId, Markings};
use crate::observers::Progress;
use crate::zone::Zone;

/// A component of the markings that no firing leaves without time having passed.
#[derive(Clone, Default)]
struct Pit {
    has_firings: bool,
    /// One of its markings has no delay of 0.
    may_rest: bool,
    /// The clocks of the firings with a successor that its markings offer.
    offered: BTreeSet<Clock>,
    restarted: BTreeSet<Clock>,
}

pub(crate) struct Standstills {
    pub progress: Progress,
    /// By component.
    pits: Vec<Option<Pit>>,
    /// A cycle of firings that need no time holds time up, and cells have a say in whether it is left.
    pub rests_on_cells: bool,
}

impl Standstills {
    /// All reachable markings must have been left.
    pub fn of(markings: &mut Markings) -> Result<Standstills, Stop> {
        let (mut instant, mut stride) = (Jagged::default(), 1);
        for id in markings.ids() {
            let (agenda, mut arrivals) = (markings.agenda(id), Vec::new());
            for (number, offer) in agenda.offers.iter().enumerate() {
                if !offer.faults() && agenda.clocks[offer.clock].least == 0 {
                    arrivals.push(markings.arrival(id, number)?);
                }
            }
            instant.push(arrivals);
            stride =
                agenda.clocks.iter().map(|clock| clock.most.unwrap_or(clock.least)).fold(stride, i64::max);
        }
        let targets: Jagged<u32> = instant.iter().map(|all| all.iter().map(|it| it.marking.0)).collect();
        let components = targets.components();
        let mut pits = vec![Some(Pit::default()); components.len()];
        let [mut holding, mut vague] = [BTreeSet::new(), BTreeSet::new()];
        for (id, arrivals) in markings.ids().zip(instant.iter()) {
            let (component, agenda) = (components[id.index()], markings.agenda(id));
            if let Some(cells) = &markings.net.approximation
                && arrivals.iter().any(|arrival| components[arrival.marking.index()] == component)
            {
                holding.extend(agenda.may_hold_time_up().then_some(component));
                let is_vague =
                    agenda.offers.iter().any(|it| cells.transitions.contains_key(&it.firing.transition));
                vague.extend(is_vague.then_some(component));
            }
            if arrivals.iter().any(|arrival| components[arrival.marking.index()] != component) {
                pits[component as usize] = None;
            }
            let Some(pit) = &mut pits[component as usize] else { continue };
            pit.has_firings |= !arrivals.is_empty();
            pit.may_rest |= agenda.clocks.iter().all(|clock| clock.most != Some(0));
            let sound = agenda.offers.iter().filter(|offer| !offer.faults());
            pit.offered.extend(sound.map(|offer| agenda.clocks[offer.clock].clone()));
            for arrival in arrivals {
                let next = markings.agenda(arrival.marking);
                let started = next.clocks.iter().zip(&arrival.kept).filter(|(_, kept)| kept.is_none());
                pit.restarted.extend(started.map(|(clock, _)| clock.clone()));
            }
        }
        Ok(Standstills {
            progress: Progress { components, stride },
            pits,
            rests_on_cells: !holding.is_disjoint(&vague),
        })
    }

    /// A part of the time in a class at which time stops.
    pub fn during(&self, marking: MarkingId, stay: &Stay) -> Option<Zone> {
        let pit = self.pits[self.progress.components[marking.index()] as usize].as_ref()?;
        let clocks = || stay.agenda.clocks.iter().enumerate();
        let ways_out = clocks().filter(|(_, clock)| clock.least > 0 && pit.offered.contains(clock));
        // Where nothing else can fire, a fault ends the run and time goes on.
        let faults = stay.agenda.offers.iter().filter(|offer| offer.faults() && !pit.has_firings);
        let mut closed = ways_out.map(|(position, _)| position).chain(faults.map(|offer| offer.clock));
        let zone = closed.try_fold(stay.zone.clone(), |zone, clock| stay.unripe(zone, clock))?;
        if !pit.may_rest {
            return Some(zone);
        }
        let mut lasting = clocks().filter(|(_, clock)| !pit.restarted.contains(clock));
        lasting.find_map(|(position, _)| stay.due(zone.clone(), position))
    }
}
