//! Checkpoints. A whole layer never changes, so each one adds only the layers since the last, and says how the
//! packing has changed. The journal does not depend on the number of shards.

use std::time::{Duration, Instant};

use pnc_core::Stop;
use serde::{Deserialize, Serialize};

use crate::layers::{append_run, runs};
use crate::owner::Owner;
use crate::probes::{Probes, Sighting};
use crate::search::{Search, Widening};

/// Where the leader keeps the records of each search. It must never give out a damaged one.
pub trait Journal: Sync {
    /// Between two checkpoints.
    fn interval(&self) -> Duration;

    /// All that have been committed, in order.
    fn records(&self, search: u64) -> Box<dyn Iterator<Item = Result<Vec<u8>, Stop>> + '_>;

    fn write(&self, search: u64, record: &[u8]);

    /// Keeps all the records since the last time, or none of them.
    fn commit(&self, search: u64);
}

/// A record is one of these as a line of JSON, and then a batch of states.
#[derive(Serialize, Deserialize)]
enum Entry {
    Packing { widenings: Vec<Widening>, mask: Vec<u64> },
    States,
    Reached { sizes: Vec<u64>, firings: u64, noted: Vec<Option<Sighting>> },
}

/// How far the journal has come.
pub(crate) struct Saved {
    search: u64,
    layers: usize,
    at: Instant,
    /// Those that it still lacks.
    pub widenings: Vec<Widening>,
}

impl Saved {
    pub fn new(search: u64) -> Saved {
        Saved { search, layers: 0, at: Instant::now(), widenings: Vec::new() }
    }
}

fn record(entry: &Entry, batches: &[Vec<u64>]) -> Vec<u8> {
    let mut bytes = serde_json::to_vec(entry).expect("an entry is plain data");
    bytes.push(b'\n');
    batches.iter().flatten().for_each(|word| bytes.extend_from_slice(&word.to_le_bytes()));
    bytes
}

fn misfit() -> Stop {
    Stop::beyond("the checkpoint does not fit this search")
}

fn parse(record: &[u8]) -> Result<(Entry, Vec<u64>), Stop> {
    let end = record.iter().position(|&byte| byte == b'\n').ok_or_else(misfit)?;
    let words = record[end + 1..].as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
    Ok((serde_json::from_slice(&record[..end]).map_err(|_| misfit())?, words.collect()))
}

impl Search<'_, '_> {
    pub fn is_due(&self) -> bool {
        self.mesh.journal.is_some_and(|journal| self.saved.at.elapsed() >= journal.interval())
    }

    pub fn save(&mut self, probes: &Probes) -> Result<(), Stop> {
        let (journal, search) = (self.mesh.journal, self.saved.search);
        let write = |entry: Entry, batches: &[Vec<u64>]| {
            journal.into_iter().for_each(|journal| journal.write(search, &record(&entry, batches)))
        };
        let widenings = std::mem::take(&mut self.saved.widenings);
        write(Entry::Packing { widenings, mask: self.owner.mask.clone() }, &[]);
        let to_leader = |state: &[u64], outboxes: &mut [Vec<u64>]| outboxes[0].extend_from_slice(state);
        self.layers.send(
            self.mesh,
            (self.saved.layers, &self.sizes),
            self.model.words(),
            to_leader,
            |batches| {
                write(Entry::States, batches);
                Ok(())
            },
        )?;
        let sizes = self.sizes[self.saved.layers..].to_vec();
        write(Entry::Reached { sizes, firings: self.firings, noted: probes.noted() }, &[]);
        journal.into_iter().for_each(|journal| journal.commit(search));
        (self.saved.layers, self.saved.at) = (self.sizes.len(), Instant::now());
        Ok(())
    }

    pub fn resume(&mut self, probes: &mut Probes) -> Result<(), Stop> {
        let (journal, search) = (self.mesh.journal, self.saved.search);
        let mut records = journal.into_iter().flat_map(|journal| journal.records(search));
        let mut last_noted = Vec::new();
        loop {
            let (entry, batch) = records.next().map(|record| parse(&record?)).transpose()?.unzip();
            let (mut outboxes, mut routed) = (self.mesh.outboxes(), self.mesh.outboxes());
            for (layer, states) in runs(batch.as_slice()) {
                for state in states.chunks_exact(self.model.words()) {
                    routed[self.owner.of(state)].extend_from_slice(state);
                }
                outboxes.iter_mut().zip(&mut routed).for_each(|(batch, run)| append_run(batch, layer, run));
            }
            let (batches, mut entries) = self.mesh.round(outboxes, self.model.words(), &entry)?;
            match entries.swap_remove(0) {
                Some(Entry::Packing { widenings, mask }) => self.repack(&widenings, mask)?,
                Some(Entry::States) => self.layers.add_batches(&batches, &self.mesh.control)?,
                Some(Entry::Reached { sizes, firings, noted }) => {
                    self.sizes.extend(sizes);
                    (self.firings, last_noted) = (firings, noted);
                }
                None => break,
            }
        }
        if self.mesh.sum(self.layers.states.count())? != self.states() {
            return Err(misfit());
        }
        (self.saved.layers, self.saved.at) = (self.sizes.len(), Instant::now());
        self.mesh.tally.resumed += self.states();
        let mut expander = self.model.expander();
        let mut noted = last_noted.into_iter().enumerate().filter_map(|(probe, it)| Some((probe, it?)));
        noted.try_for_each(|(probe, sighting)| probes.consider(self, &mut *expander, probe, sighting))
    }

    fn repack(&mut self, widenings: &[Widening], mask: Vec<u64>) -> Result<(), Stop> {
        let mut steps = Vec::new();
        for widening in widenings {
            steps.push((self.widen(widening)?, self.model.words()));
        }
        let owner = Owner { mask, shards: self.mesh.shards() };
        if owner.mask.len() != self.model.words() {
            return Err(misfit());
        } else if steps.is_empty() && owner == self.owner {
            return Ok(());
        }
        self.hand_over(owner, &|from, to| {
            to.copy_from_slice(&steps.iter().fold(from.to_vec(), |state, (recode, words)| {
                let mut wider = vec![0; *words];
                recode(&state, &mut wider);
                wider
            }))
        })
    }
}
