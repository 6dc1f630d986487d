//! One thread of the search: expands jobs, tests their states, and stores the successors in batches,
//! so that the table's cache misses overlap.

use std::ops::Range;
use std::time::{Duration, Instant};

use pnc_core::{Expander, Finding, Halt, Inserted, Reading, StateId, Stop};
use pnc_net::Number;

use crate::frontier::{Ids, Job, Pause, Report, append, count};
use crate::recent::Recent;
use crate::search::{Aim, Search};

/// Successors are stored once there are this many.
const BATCH: usize = 256;
/// Positions that a thread takes at a time.
const BLOCK: usize = 2048;
/// A job that is alone goes on until it has expanded this many states, or has as many waiting.
const RUN_ON: (usize, usize) = (1024, 64);
/// More threads are started only for a search that takes longer than this.
const WORTH_THREADS: Duration = Duration::from_millis(2);

pub(crate) struct Worker<'s, 'a, 'b> {
    search: &'s Search<'a, 'b>,
    expander: Box<dyn Expander>,
    /// The positions that are this thread's to fill.
    spare: &'s mut Range<StateId>,
    recent: Recent,
    /// The open probes, each with its best rank and its best exact value in this job.
    probes: Vec<(usize, Aim, Option<i64>, Option<Number>)>,
    /// What it has seen that needs a trace, which can be built once the job is on record.
    seen: Vec<(usize, StateId, Finding)>,
}

impl<'s, 'a, 'b> Worker<'s, 'a, 'b> {
    pub fn new(search: &'s Search<'a, 'b>, spare: &'s mut Range<StateId>) -> Self {
        Worker {
            search,
            expander: search.model.expander(),
            spare,
            recent: Recent::knowing(&search.store.state(0), search.store.bytes() as usize),
            probes: Vec::new(),
            seen: Vec::new(),
        }
    }

    pub fn run(mut self, threads: usize) {
        while let Some(job) = self.search.next_job(threads) {
            self.probes.clear();
            self.probes.extend(self.search.open_probes().map(|(probe, aim)| (probe, aim, None, None)));
            let (depth, mut report) = (job.depth, Report::default());
            let worked = match self.search.store.words() {
                1 => self.work::<1>(job, &mut report),
                2 => self.work::<2>(job, &mut report),
                3 => self.work::<3>(job, &mut report),
                4 => self.work::<4>(job, &mut report),
                _ => self.work::<0>(job, &mut report),
            };
            let wants_threads =
                threads < self.search.task.control.threads() && self.search.started.elapsed() > WORTH_THREADS;
            let pause = worked
                .err()
                .or_else(|| self.search.poll().err().map(Pause::Stop))
                .or(wants_threads.then_some(Pause::MoreThreads));
            for (probe, _, rank, exact) in self.probes.drain(..) {
                rank.map(|rank| self.search.model.value_of(probe, rank))
                    .into_iter()
                    .chain(exact)
                    .for_each(|value| self.search.improve(probe, value));
            }
            self.search.finish_job(depth, report, pause, &mut *self.expander, std::mem::take(&mut self.seen));
        }
    }

    fn work<const WORDS: usize>(&mut self, mut job: Job, report: &mut Report) -> Result<(), Pause> {
        loop {
            let (mut found, mut stored) = (Ids::new(), 0);
            let worked = self.expand_all::<WORDS>(&job.ids, &mut found, &mut stored, &mut report.firings);
            job.ids.iter().for_each(|ids| append(&mut report.expanded, ids.clone()));
            found.iter().for_each(|ids| append(&mut report.found, ids.clone()));
            let goes_on = job.alone
                && self.seen.is_empty()
                && count(&report.expanded) < RUN_ON.0
                && (1..RUN_ON.1).contains(&count(&found));
            if worked.is_err() || !goes_on {
                report.left = [(skipping(&job.ids, stored), job.depth), (found, job.depth + 1)];
                return worked;
            }
            (job.ids, job.depth) = (found, job.depth + 1);
        }
    }

    /// `stored` counts the states whose successors are all in the store.
    fn expand_all<const WORDS: usize>(
        &mut self,
        ids: &Ids,
        found: &mut Ids,
        stored: &mut usize,
        firings: &mut u64,
    ) -> Result<(), Pause> {
        let (mut state, total) = (vec![0; self.search.store.words()], count(ids));
        let (mut waiting, mut polled) = (0, Instant::now());
        self.expander.clear();
        for (done, id) in (1..).zip(ids.iter().flat_map(Range::clone)) {
            self.search.store.read::<WORDS>(id, &mut state);
            waiting += match self.expander.expand(&state) {
                Ok(expansion) => expansion.successors,
                Err(Halt::Outgrown) => return Err(Pause::Outgrown(id)),
                Err(Halt::Stop(stop)) => return Err(Pause::Stop(stop)),
            };
            if !self.probes.is_empty() {
                self.test(id, &state).map_err(Pause::Stop)?;
            }
            if waiting >= BATCH || done == total {
                self.store_successors::<WORDS>(found)?;
                (*stored, *firings) = (done, *firings + std::mem::take(&mut waiting) as u64);
                // A job of very wide states can take seconds.
                if WORDS == 0 && state.len() > 16 && polled.elapsed() > WORTH_THREADS {
                    polled = Instant::now();
                    self.search.poll().map_err(Pause::Stop)?;
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn test(&mut self, id: StateId, state: &[u64]) -> Result<(), Stop> {
        let mut position = 0;
        while let Some((probe, aim, rank, exact)) = self.probes.get_mut(position) {
            position += 1;
            if *aim == Aim::Reach && self.expander.is_surely_false(*probe, state) {
                continue;
            }
            let finding = match (self.expander.probe(*probe, state)?, *aim) {
                (Reading::Rank(0), Aim::Reach) | (Reading::Nothing, _) => continue,
                (Reading::Fault, Aim::Reach) => {
                    self.search.note_fault(*probe, id);
                    continue;
                }
                (Reading::Fault, _) => Finding::Undefined,
                (_, Aim::Reach) => Finding::Truth(true),
                (Reading::Rank(new), aim) => {
                    *rank = Some(aim.better(rank.take(), new));
                    continue;
                }
                (Reading::Exact(new), aim) => {
                    *exact = Some(aim.better(exact.take(), new));
                    continue;
                }
            };
            position -= 1;
            self.seen.push((self.probes.remove(position).0, id, finding));
        }
        Ok(())
    }

    fn store_successors<const WORDS: usize>(&mut self, found: &mut Ids) -> Result<(), Pause> {
        let store = &self.search.store;
        let words = if WORDS == 0 { store.words() } else { WORDS };
        let successors = self.expander.successors();
        let fresh = self.recent.sift::<WORDS>(successors);
        fresh.iter().for_each(|&(hash, _)| store.prepare(hash));
        let Range { start: mut first, mut end } = *self.spare;
        let mut next = first;
        for &(hash, at) in fresh {
            let state = &successors[at..][..words];
            if next == end {
                append(found, first..next);
                *self.spare = next..next;
                Range { start: first, end } = store.reserve(BLOCK).ok_or(Pause::StoreFull)?;
                next = first;
            }
            next += StateId::from(matches!(store.insert::<WORDS>(state, hash, next), Inserted::New(_)));
        }
        append(found, first..next);
        *self.spare = next..end;
        self.expander.clear();
        Ok(())
    }
}

fn skipping(ids: &Ids, mut skipped: usize) -> Ids {
    let rest = ids.iter().map(|range| {
        let here = skipped.min(range.len());
        skipped -= here;
        range.start + here as StateId..range.end
    });
    rest.filter(|range| !range.is_empty()).collect()
}
