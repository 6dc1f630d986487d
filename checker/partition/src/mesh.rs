//! Rounds in which every shard sends each other one a parcel. A round is an epoch of a timely dataflow.
//!
//! A shard may leave at any moment, at a limit of its own. The others then fail in their next round and
//! leave too, so none waits for ever, and none takes a part of the states for the whole.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};
use std::io;
use std::rc::Rc;
use std::time::Instant;

use itertools::Itertools;
use pnc_core::{Control, Stop};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use timely::communication::Allocator;
use timely::communication::Hooks;
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::allocator::TcpBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
pub use timely::communication::allocator::zero_copy::stream::Stream;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::{Input, Operator, Probe};
use timely::dataflow::{InputHandle, ProbeHandle};
use timely::worker::Worker;

use crate::Journal;
use crate::freight::Freight;

/// One thread of a team.
pub struct Shard<'j> {
    worker: Worker,
    /// Of each process.
    threads: usize,
    journal: Option<&'j dyn Journal>,
    tally: Tally,
}

/// Of all searches of a team.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub states: u64,
    /// Those of them that came from the journal.
    pub resumed: u64,
}

/// Does the work on so many threads, as each of the other processes must. There is a link to each of those,
/// and none in the place of this one. Timely panics if a link fails.
pub fn as_team<S: Stream + 'static>(
    links: Vec<Option<S>>,
    threads: usize,
    journal: Option<&dyn Journal>,
    work: impl Fn(&mut Shard) + Sync,
) -> io::Result<Tally> {
    let (hooks, own) = (Hooks::default(), links.iter().position(Option::is_none).unwrap_or_default());
    let local = ProcessBuilder::new_typed_vector(threads, hooks.refill.clone(), None);
    let (builders, _links) = initialize_networking_from_sockets(local, links, own, threads, hooks)?;
    let run = |builder: TcpBuilder| {
        let allocator = Allocator::Tcp(builder.build());
        let worker = Worker::new(timely::WorkerConfig::default(), allocator, Some(Instant::now()));
        let mut shard = Shard {
            journal: journal.filter(|_| worker.index() == 0),
            worker,
            threads,
            tally: Tally::default(),
        };
        work(&mut shard);
        shard.tally
    };
    std::thread::scope(|scope| {
        let shards = builders.into_iter().map(|it| pnc_core::spawn_deep(scope, || run(it))).collect_vec();
        Ok(shards.into_iter().map(|it| it.join().expect("a shard does not panic")).collect_vec()[0])
    })
}

#[derive(Clone, Serialize, Deserialize)]
struct Parcel {
    from: usize,
    to: usize,
    freight: Freight,
    note: String,
    /// None if the sender leaves. The note then says why, if that is news.
    round: Option<u64>,
}

#[derive(Default)]
struct Mail {
    by_round: BTreeMap<u64, Vec<Parcel>>,
    reasons: BTreeMap<usize, String>,
}

impl Mail {
    fn add(&mut self, parcel: Parcel) {
        match parcel.round {
            Some(round) => self.by_round.entry(round).or_default().push(parcel),
            None => self.reasons.extend((!parcel.note.is_empty()).then_some((parcel.from, parcel.note))),
        }
    }
}

/// The shards, for the time of one search.
pub struct Mesh<'s> {
    worker: &'s mut Worker,
    threads: usize,
    input: InputHandle<u64, CapacityContainerBuilder<Vec<Parcel>>>,
    probe: ProbeHandle<u64>,
    mail: Rc<RefCell<Mail>>,
    is_deserted: bool,
    /// Only the leader has one.
    pub(crate) journal: Option<&'s dyn Journal>,
    pub(crate) tally: &'s mut Tally,
    pub(crate) control: Control,
}

impl Shard<'_> {
    pub fn is_leader(&self) -> bool {
        self.worker.index() == 0
    }

    /// All shards must call this equally often. All get the same result.
    pub fn together(
        &mut self,
        control: &Control,
        work: impl FnOnce(&mut Mesh) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let mail = Rc::<RefCell<Mail>>::default();
        let (input, probe) = self.worker.dataflow::<u64, _, _>(|scope| {
            let ((input, parcels), mail) = (scope.new_input::<Vec<Parcel>>(), mail.clone());
            let route = Exchange::new(|parcel: &Parcel| parcel.to as u64);
            let delivered =
                parcels.unary::<CapacityContainerBuilder<Vec<()>>, _, _, _>(route, "Deliver", |_, _| {
                    move |input, _| {
                        input
                            .for_each(|_, parcels| parcels.drain(..).for_each(|it| mail.borrow_mut().add(it)))
                    }
                });
            (input, delivered.probe().0)
        });
        let Shard { worker, threads, journal, tally } = self;
        let (journal, control) = (*journal, control.clone());
        let mut mesh = Mesh {
            worker,
            threads: *threads,
            input,
            probe,
            mail,
            is_deserted: false,
            journal,
            tally,
            control,
        };
        let result = work(&mut mesh);
        mesh.leave(result)
    }
}

fn out_of_step() -> Stop {
    Stop::beyond("the workers are out of step")
}

impl Mesh<'_> {
    pub(crate) fn index(&self) -> usize {
        self.worker.index()
    }

    pub(crate) fn shards(&self) -> usize {
        self.worker.peers()
    }

    pub(crate) fn is_leader(&self) -> bool {
        self.index() == 0
    }

    pub(crate) fn outboxes(&self) -> Vec<Vec<u64>> {
        vec![Vec::new(); self.shards()]
    }

    fn send(&mut self, outboxes: Vec<Vec<u64>>, stride: usize, note: &str, round: Option<u64>) {
        let (from, threads) = (self.index(), self.threads);
        let parcel = |(to, words): (usize, Vec<u64>)| {
            let is_near = to / threads == from / threads || words.is_empty();
            let freight = if is_near { Freight::Plain(words) } else { Freight::squeezed(&words, stride) };
            Parcel { from, to, freight, note: note.into(), round }
        };
        self.input.send_batch(&mut outboxes.into_iter().enumerate().map(parcel).collect());
    }

    /// Sends each shard its words, in records of `stride`, and all of them the note. Gives the round's number.
    pub(crate) fn post(
        &mut self,
        outboxes: Vec<Vec<u64>>,
        stride: usize,
        note: &impl Serialize,
    ) -> Result<u64, Stop> {
        self.control.poll()?;
        let round = *self.input.time();
        self.send(outboxes, stride, &serde_json::to_string(note).expect("a note is plain data"), Some(round));
        self.input.advance_to(round + 1);
        self.worker.step();
        Ok(round)
    }

    pub(crate) fn round<T: Serialize + DeserializeOwned>(
        &mut self,
        outboxes: Vec<Vec<u64>>,
        stride: usize,
        note: &T,
    ) -> Result<(Vec<Vec<u64>>, Vec<T>), Stop> {
        self.post(outboxes, stride, note).and_then(|round| self.collect(round))
    }

    /// Waits for the words and the notes of a round, and gives them in the order of the senders.
    pub(crate) fn collect<T: DeserializeOwned>(
        &mut self,
        round: u64,
    ) -> Result<(Vec<Vec<u64>>, Vec<T>), Stop> {
        let shards = self.shards();
        let is_whole = || self.mail.borrow().by_round.get(&round).is_some_and(|it| it.len() == shards);
        self.worker.step_or_park_while(None, || !is_whole() && self.probe.less_equal(&round));
        if !is_whole() {
            self.is_deserted = true;
            return Err(out_of_step());
        }
        let parcels = self.mail.borrow_mut().by_round.remove(&round).unwrap_or_default();
        let opened = |parcel: Parcel| {
            Ok((parcel.freight.into_words(), serde_json::from_str(&parcel.note).map_err(|_| out_of_step())?))
        };
        parcels.into_iter().sorted_by_key(|parcel| parcel.from).map(opened).collect()
    }

    pub(crate) fn gather<T: Serialize + DeserializeOwned>(&mut self, note: &T) -> Result<Vec<T>, Stop> {
        Ok(self.round(self.outboxes(), 1, note)?.1)
    }

    pub(crate) fn sum(&mut self, own: usize) -> Result<u64, Stop> {
        Ok(self.gather(&(own as u64))?.into_iter().sum())
    }

    pub(crate) fn any(&mut self, own: bool) -> Result<bool, Stop> {
        Ok(self.gather(&own)?.contains(&true))
    }

    /// What one shard knows and the others do not.
    pub(crate) fn share<T: Serialize + DeserializeOwned>(&mut self, own: Option<T>) -> Result<T, Stop> {
        self.gather(&own)?.into_iter().flatten().next().ok_or_else(out_of_step)
    }

    /// Makes sure that all have the same, and gives its hash.
    pub(crate) fn compare(&mut self, own: impl Hash) -> Result<u64, Stop> {
        let hashes = self.gather(&rustc_hash::FxBuildHasher.hash_one(own))?;
        hashes
            .into_iter()
            .all_equal_value()
            .map_err(|_| Stop::beyond("the workers have built different models"))
    }

    fn leave(mut self, result: Result<(), Stop>) -> Result<(), Stop> {
        let own = result.err().filter(|_| !self.is_deserted);
        self.send(self.outboxes(), 1, &own.map(|stop| stop.to_string()).unwrap_or_default(), None);
        let Mesh { worker, input, mail, is_deserted, .. } = self;
        input.close();
        while worker.step_or_park(None) {}
        let known = [Stop::Time, Stop::Memory, Stop::Interrupted, Stop::Endless, Stop::NotNeeded];
        match mail.borrow().reasons.values().next() {
            Some(told) => {
                Err(known.into_iter().find(|it| it.to_string() == *told).unwrap_or(Stop::beyond(told)))
            }
            None if is_deserted => Err(out_of_step()),
            None => Ok(()),
        }
    }
}
