//! What the interpreter says of each marking, worked out once for all the zones that share it.

use std::rc::Rc;

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_core::Stop;
use pnc_net::{Clock, Expr, Firing, Marking, Move, Net, Op, State};
use pnc_source::index_type;
use rustc_hash::{FxBuildHasher, FxHashMap};

index_type!(
    /// The initial marking is number 0.
    pub(crate) MarkingId
);

/// About what a firing and its clock take.
const BYTES_PER_FIRING: u64 = 1000;

/// The bindings that one marking enables.
pub(crate) struct Agenda {
    /// Of all priorities, in order.
    pub clocks: Vec<Clock>,
    /// Of the highest priority alone.
    pub offers: Vec<Offer>,
}

impl Agenda {
    /// Otherwise time can pass once each binding that is due has fired.
    pub fn may_hold_time_up(&self) -> bool {
        let is_outranked = |position: usize| self.offers.iter().all(|offer| offer.clock != position);
        self.clocks
            .iter()
            .enumerate()
            .any(|(at, it)| it.most.is_some_and(|most| most == 0 || is_outranked(at)))
    }
}

pub(crate) struct Offer {
    /// Its position among the clocks.
    pub clock: usize,
    pub firing: Firing,
}

impl Offer {
    pub fn faults(&self) -> bool {
        self.firing.change().is_none()
    }
}

/// Where an offer leads.
pub(crate) struct Arrival {
    pub marking: MarkingId,
    /// For each clock there, its position before the firing, if it runs on.
    pub kept: Vec<Option<usize>>,
}

pub(crate) struct Markings<'a> {
    pub net: &'a Net,
    markings: IndexSet<Marking, FxBuildHasher>,
    agendas: Vec<Rc<Agenda>>,
    arrivals: FxHashMap<(MarkingId, usize), Rc<Arrival>>,
    truths: FxHashMap<(MarkingId, Expr), Option<bool>>,
    pub bytes: u64,
}

impl<'a> Markings<'a> {
    pub fn new(net: &'a Net) -> Result<Markings<'a>, Stop> {
        let (markings, agendas, arrivals, truths) = Default::default();
        let mut all = Markings { net, markings, agendas, arrivals, truths, bytes: 0 };
        all.add(net.initial_marking())?;
        Ok(all)
    }

    pub fn ids(&self) -> impl ExactSizeIterator<Item = MarkingId> + Clone + use<> {
        (0..self.markings.len()).map(MarkingId::at)
    }

    /// Those that have been made, each once for its marking.
    pub fn firings(&self) -> impl ExactSizeIterator<Item = &Firing> {
        self.arrivals.keys().map(|(from, offer)| &self.agendas[from.index()].offers[*offer].firing)
    }

    pub fn state(&self, id: MarkingId) -> State<'_> {
        State::new(self.net, &self.markings[id.index()])
    }

    pub fn agenda(&self, id: MarkingId) -> Rc<Agenda> {
        self.agendas[id.index()].clone()
    }

    fn add(&mut self, marking: Marking) -> Result<MarkingId, Stop> {
        if let Some(known) = self.markings.get_index_of(&marking) {
            return Ok(MarkingId::at(known));
        }
        let all = State::new(self.net, &marking).clocked_firings()?;
        self.bytes += BYTES_PER_FIRING * (1 + all.len() as u64);
        let clocks = all.iter().map(|(clock, _)| clock.clone()).sorted_unstable().dedup().collect_vec();
        let highest =
            all.into_iter().max_set_by_key(|(clock, _)| self.net.transition(clock.transition).priority);
        let offer = |(clock, firing): (Clock, Firing)| Offer {
            clock: clocks.binary_search(&clock).expect("each firing has a clock"),
            firing,
        };
        let offers = highest.into_iter().map(offer).collect();
        self.agendas.push(Rc::new(Agenda { clocks, offers }));
        Ok(MarkingId::at(self.markings.insert_full(marking).0))
    }

    /// Only for an offer that can fire in time, so that every marking is a reachable one.
    pub fn arrival(&mut self, from: MarkingId, offer: usize) -> Result<Rc<Arrival>, Stop> {
        if let Some(known) = self.arrivals.get(&(from, offer)) {
            return Ok(known.clone());
        }
        let (agenda, before) = (self.agenda(from), &self.markings[from.index()]);
        let Offer { clock: fired, firing } = &agenda.offers[offer];
        let change = firing.change().expect("a step has a successor");
        let (midst, after) = (before.in_the_midst_of(change)?, before.after(change)?);
        let (marking, midst, mut kept) = (self.add(after)?, State::new(self.net, &midst), Vec::new());
        for clock in &self.agenda(marking).clocks {
            let old = agenda.clocks.binary_search(clock).ok().filter(|old| old != fired);
            kept.push(if old.is_some() && clock.runs_in(&midst)? { old } else { None });
        }
        let arrival = Rc::new(Arrival { marking, kept });
        self.arrivals.insert((from, offer), arrival.clone());
        Ok(arrival)
    }

    /// The offer as a step of a trace.
    pub fn as_move(&self, from: MarkingId, offer: usize) -> Move {
        let firing = &self.agendas[from.index()].offers[offer].firing;
        let to = self.markings[self.arrivals[&(from, offer)].marking.index()].clone();
        Move { step: Some((firing.transition, firing.binding.clone())), to: Some(to) }
    }

    /// None if the condition faults.
    pub fn truth(&mut self, id: MarkingId, condition: &Expr) -> Result<Option<bool>, Stop> {
        let key = (id, condition.clone());
        if let Some(&known) = self.truths.get(&key) {
            return Ok(known);
        }
        let truth = match self.state(id).value(condition) {
            Ok(value) => Some(value.is_true()),
            Err(fault) => fault.as_limit().map_or(Ok(None), Err)?,
        };
        self.truths.insert(key, truth);
        Ok(truth)
    }

    /// The truth of a condition that may have `fires` in it, as this offer fires or as the run ends.
    pub fn truth_at(
        &mut self,
        id: MarkingId,
        offer: Option<usize>,
        condition: &Expr,
    ) -> Result<Option<bool>, Stop> {
        if let Some(value) = condition.value() {
            return Ok(Some(value.is_true()));
        }
        let (agenda, mut has_faulted) = (self.agenda(id), false);
        let of_state = condition.rewrite(&mut |node| {
            matches!(node.op(), Op::Fires(_)).then(|| {
                let truth =
                    offer.map_or(Ok(false), |offer| agenda.offers[offer].firing.satisfies(self.net, node));
                has_faulted |= truth.is_err();
                Expr::truth(truth.unwrap_or(false))
            })
        });
        if has_faulted { Ok(None) } else { self.truth(id, &of_state) }
    }
}
