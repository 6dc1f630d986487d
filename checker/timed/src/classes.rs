//! A class is a marking with a zone of the clock values that it may be entered with. This finds the next.
//!
//! A leap is a wait and then a firing. Every state of the class that it leads to can be reached by it, so
//! each path of classes is a run of the net. No zone is widened: a clock is bounded by its delay, or is
//! dropped once it has no more to tell. Bindings that became enabled in the same step share a clock.

use std::rc::Rc;

use pnc_core::{Stop, Task};
use pnc_net::Clock;

use crate::markings::{Agenda, MarkingId, Markings};
use crate::observers::{Observer, Passage, Watch};
use crate::zone::Zone;

/// All of a class but its zone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Location {
    pub marking: MarkingId,
    /// For each clock of the marking, that of the zone. None if its value cannot matter.
    clocks: Vec<Option<usize>>,
    /// One for each observer.
    pub watches: Vec<Watch>,
    /// Nothing fires any more, and time goes on for ever.
    pub has_ended: bool,
}

#[derive(Clone)]
pub(crate) struct Leap {
    pub from: MarkingId,
    /// None if it only waits.
    pub offer: Option<usize>,
    /// The values at the end of the wait, with a last clock for its length.
    pub guard: Zone,
    /// For each clock after it, the one of the guard that it takes its value from.
    pub sources: Vec<usize>,
}

impl Leap {
    /// The last one of a trace.
    pub fn waiting(from: MarkingId, guard: Zone) -> Leap {
        Leap { from, offer: None, guard, sources: vec![0] }
    }

    /// The part of its guard that leads into this zone.
    pub fn guard_into(&self, target: &Zone) -> Option<Zone> {
        self.guard.clone().copied_into(&self.sources, target)
    }

    /// Where it leads from some clock values, of which those that are left out are 0.
    pub fn values_after(&self, values: &[i64], wait: i64) -> Vec<i64> {
        let value = |&source: &usize| if source == 0 { 0 } else { values.get(source).unwrap_or(&0) + wait };
        self.sources.iter().map(value).collect()
    }
}

/// The time that is spent in a class. Its methods narrow a part of it down, by one of the marking's clocks.
pub(crate) struct Stay<'a> {
    pub agenda: Rc<Agenda>,
    clocks: &'a [Option<usize>],
    pub zone: Zone,
}

impl Stay<'_> {
    pub fn ripe(&self, zone: Zone, clock: usize) -> Option<Zone> {
        match self.clocks[clock] {
            Some(own) => zone.at_least(own, self.agenda.clocks[clock].least),
            None => Some(zone),
        }
    }

    pub fn unripe(&self, zone: Zone, clock: usize) -> Option<Zone> {
        zone.at_most(self.clocks[clock]?, self.agenda.clocks[clock].least - 1)
    }

    pub fn due(&self, zone: Zone, clock: usize) -> Option<Zone> {
        let most = self.agenda.clocks[clock].most?;
        match self.clocks[clock] {
            Some(own) => zone.at_least(own, most),
            None => Some(zone),
        }
    }

    /// Where nothing can fire, now or later, but for firings that fault.
    fn ends(&self) -> Vec<Zone> {
        let sound = || self.agenda.offers.iter().filter(|offer| !offer.faults());
        if sound().next().is_none() {
            return vec![self.zone.clone()];
        } else if sound().count() == self.agenda.offers.len() {
            return Vec::new();
        }
        let early = sound().try_fold(self.zone.clone(), |zone, offer| self.unripe(zone, offer.clock));
        (0..self.clocks.len()).filter_map(|clock| self.due(early.clone()?, clock)).collect()
    }
}

/// A leap whose target still names its clocks by their sources.
#[derive(Clone)]
struct Draft {
    guard: Zone,
    target: Location,
}

impl Draft {
    fn finish(mut self, from: MarkingId, offer: Option<usize>) -> (Leap, Location) {
        let mut sources = vec![0];
        for clock in self.target.clocks.iter_mut().flatten() {
            *clock = (1..sources.len()).find(|&own| sources[own] == *clock).unwrap_or_else(|| {
                sources.push(*clock);
                sources.len() - 1
            });
        }
        for clock in self.target.watches.iter_mut().filter_map(|watch| watch.clock.as_mut()) {
            sources.push(*clock);
            *clock = sources.len() - 1;
        }
        (Leap { from, offer, guard: self.guard, sources }, self.target)
    }
}

/// A clock that starts now, if its value will matter.
fn started(clock: &Clock) -> Option<usize> {
    (clock.most.unwrap_or(clock.least) > 0).then_some(0)
}

/// A net and those who watch it.
pub(crate) struct Classes<'a, 'n> {
    pub markings: &'a mut Markings<'n>,
    observers: Vec<Observer>,
    poll: Box<dyn Fn(u64, u64) -> Result<(), Stop> + 'a>,
    /// What has been spent: pieces of work, and bytes.
    work: (u64, u64),
}

impl<'a, 'n> Classes<'a, 'n> {
    pub fn new(markings: &'a mut Markings<'n>, observers: Vec<Observer>, task: &'a Task) -> Self {
        let poll = Box::new(|classes, bytes| {
            task.control.report(classes, bytes);
            task.poll()
        });
        Classes { markings, observers, poll, work: (0, 0) }
    }

    /// Counts one piece of work on a zone, and the memory that it keeps.
    pub fn spend(&mut self, bytes: u64) -> Result<(), Stop> {
        self.work = (self.work.0 + 1, self.work.1 + bytes);
        if self.work.0.is_multiple_of(16) { self.poll() } else { Ok(()) }
    }

    fn poll(&self) -> Result<(), Stop> {
        (self.poll)(self.work.0, self.work.1 + self.markings.bytes)
    }

    /// A watch that has a clock takes it from clock 0.
    pub fn initial(&self, watches: Vec<Watch>) -> (Location, Zone) {
        let marking = MarkingId(0);
        let clocks = self.markings.agenda(marking).clocks.iter().map(started).collect();
        let target = Location { marking, clocks, watches, has_ended: false };
        let (leap, location) = Draft { guard: Zone::origin(), target }.finish(marking, None);
        (location, leap.guard.copied(&leap.sources))
    }

    pub fn stay<'l>(&self, location: &'l Location, zone: &Zone) -> Stay<'l> {
        let agenda = self.markings.agenda(location.marking);
        let in_time = |zone: Zone, (clock, own): (&Clock, &Option<usize>)| match clock.most {
            Some(most) => {
                let own = own.unwrap_or(zone.last_clock());
                zone.at_most(own, most)
            }
            None => Some(zone),
        };
        let zone = agenda.clocks.iter().zip(&location.clocks).try_fold(zone.after_waiting(), in_time);
        Stay { agenda, clocks: &location.clocks, zone: zone.expect("a class is entered in time") }
    }

    pub fn leaps(&mut self, location: &Location, zone: &Zone) -> Result<Vec<(Leap, Location)>, Stop> {
        self.spend(zone.bytes())?;
        let (from, stay, mut leaps) = (location.marking, self.stay(location, zone), Vec::new());
        for (number, offer) in stay.agenda.offers.iter().enumerate() {
            if !location.has_ended
                && !offer.faults()
                && let Some(guard) = stay.ripe(stay.zone.clone(), offer.clock)
            {
                let drafts = self.fire(location, number, guard)?;
                leaps.extend(self.observe(location, Some(number), drafts)?);
            }
        }
        let target = Location { marking: from, clocks: Vec::new(), watches: Vec::new(), has_ended: true };
        let ends = if location.has_ended { vec![stay.zone] } else { stay.ends() };
        let drafts = ends.into_iter().map(|guard| Draft { guard, target: target.clone() }).collect();
        leaps.extend(self.observe(location, None, drafts)?);
        Ok(leaps)
    }

    fn fire(&mut self, location: &Location, offer: usize, guard: Zone) -> Result<Vec<Draft>, Stop> {
        let arrival = self.markings.arrival(location.marking, offer)?;
        let agenda = self.markings.agenda(arrival.marking);
        let source = |(clock, kept): (&Clock, &Option<usize>)| match kept {
            Some(old) => location.clocks[*old],
            None => started(clock),
        };
        let clocks: Vec<_> = agenda.clocks.iter().zip(&arrival.kept).map(source).collect();
        let target = Location {
            marking: arrival.marking,
            clocks: clocks.clone(),
            watches: Vec::new(),
            has_ended: false,
        };
        let mut drafts = vec![Draft { guard, target }];
        // One that may wait for ever needs its clock only until it is ripe.
        for (position, clock) in agenda.clocks.iter().enumerate().filter(|(_, clock)| clock.most.is_none()) {
            let Some(own) = clocks[position] else { continue };
            for Draft { guard, mut target } in std::mem::take(&mut drafts) {
                let unripe = guard.clone().at_most(own, clock.least - 1);
                drafts.extend(unripe.map(|guard| Draft { guard, target: target.clone() }));
                target.clocks[position] = None;
                drafts.extend(guard.at_least(own, clock.least).map(|guard| Draft { guard, target }));
            }
            if drafts.len() > 1024 {
                self.poll()?;
            }
        }
        Ok(drafts)
    }

    fn observe(
        &mut self,
        location: &Location,
        offer: Option<usize>,
        mut drafts: Vec<Draft>,
    ) -> Result<Vec<(Leap, Location)>, Stop> {
        for (observer, watch) in self.observers.iter().zip(&location.watches) {
            for Draft { guard, target } in std::mem::take(&mut drafts) {
                let passage = Passage { from: location.marking, offer, to: target.marking };
                for (guard, watch) in observer.follow(self.markings, *watch, passage, guard)? {
                    let mut target = target.clone();
                    target.watches.push(watch);
                    drafts.push(Draft { guard, target });
                }
            }
            if drafts.len() > 1024 {
                self.poll()?;
            }
        }
        Ok(drafts.into_iter().map(|draft| draft.finish(location.marking, offer)).collect())
    }
}
