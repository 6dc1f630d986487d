//! The breadth-first search of all shards, layer by layer.
//!
//! When a successor does not fit, all widen their packing in the same way, from the same few states. Then they
//! hand each state to its new owner, and start the layer again.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};

use itertools::Itertools;
use pnc_core::{Expander, Halt, Model, Recoder, StateId, Stop, Task};
use pnc_explicit::{Packed, Recent};
use serde::{Deserialize, Serialize};

use crate::Mesh;
use crate::journal::Saved;
use crate::layers::Layers;
use crate::owner::Owner;
use crate::probes::Probes;

/// A round ends after this long, or once so many words wait to be sent.
pub(crate) const ROUND: (Duration, usize) = (Duration::from_millis(10), 1 << 18);
/// A smaller layer is mostly done in one round.
const LEAST_FOR_TWO_ROUNDS: u64 = 1 << 10;
/// If the first so many layers have fewer than so many states, the rounds take far longer than the work.
const THIN: (usize, u64) = (1_000, 100_000);
const BATCH: usize = 256;
/// The owners are chosen anew each time that the states have doubled: between these numbers always, and
/// later if one shard has so many percent of its share.
const REVIEWED: (Range<u64>, u64) = (1 << 14..1 << 18, 112);
const SAMPLE_WORDS: usize = 1 << 14;
const SAMPLE_STATES: usize = 1 << 10;
/// Every shard scouts ahead for itself, as far as a search of so many states would.
const MOST_SCOUTED: u64 = 1 << 16;

/// A model on packed states.
pub trait Packable: Model + AsMut<Packed> {}

impl<M: Model + AsMut<Packed>> Packable for M {}

/// All that a change of the packing depends on.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Widening {
    culprit: Vec<u64>,
    extremes: Vec<Vec<u64>>,
    states: u64,
}

pub(crate) struct Search<'a, 's> {
    pub mesh: &'a mut Mesh<'s>,
    pub model: &'a mut dyn Packable,
    pub layers: Layers,
    pub owner: Owner,
    /// Of the whole layers, in all shards. All but the last have been expanded.
    pub sizes: Vec<u64>,
    pub firings: u64,
    pub saved: Saved,
    reviewed_at: u64,
}

/// What a shard tells the others after a round.
#[derive(Default, Serialize, Deserialize)]
struct News {
    has_more: bool,
    is_wanted: bool,
    firings: u64,
    stored: u64,
    /// States that matter to a probe.
    sightings: Vec<(usize, Vec<u64>)>,
    /// A state that could not be expanded, and why, unless it is for want of room.
    culprit: Option<(Vec<u64>, Option<String>)>,
}

/// What expands the states of one packing.
struct Tools {
    expander: Box<dyn Expander>,
    recent: Recent,
}

impl<'a, 's> Search<'a, 's> {
    /// Stores all states, unless the leader ceases to want them. `name` tells it from the team's other searches.
    pub fn run(
        mesh: &'a mut Mesh<'s>,
        model: &'a mut dyn Packable,
        name: &str,
        probes: &mut Probes,
        (task, is_wanted): (&Task, &dyn Fn() -> bool),
    ) -> Result<Self, Stop> {
        model.as_mut().make_steady();
        let saved = Saved::new(mesh.compare((name, model.as_mut().packing().outline(), model.initial()))?);
        let (layers, owner) = (Layers::new(model.words())?, Owner::by_all_bits(model.words(), mesh.shards()));
        let mut search =
            Search { mesh, model, layers, owner, sizes: Vec::new(), firings: 0, saved, reviewed_at: 0 };
        let result = search.resume(probes).and_then(|()| search.explore(probes, is_wanted));
        search.mesh.tally.states += search.states();
        task.board.suspect_growth(search.model.growing());
        result.map(|()| search)
    }

    pub fn states(&self) -> u64 {
        self.sizes.iter().sum()
    }

    fn tools(&self) -> Tools {
        Tools { expander: self.model.expander(), recent: Recent::knowing(&self.model.initial(), usize::MAX) }
    }

    fn explore(&mut self, probes: &mut Probes, is_wanted: &dyn Fn() -> bool) -> Result<(), Stop> {
        if self.sizes.is_empty() {
            let initial = self.model.initial();
            self.layers.open(0);
            if self.owner.of(&initial) == self.mesh.index() {
                self.layers.add::<0>(&initial, &self.mesh.control)?;
            }
            self.sizes.push(1);
        }
        let mut tools = self.tools();
        loop {
            let culprit = match self.model.words() {
                1 => self.expand_layer::<1>(&mut tools, probes, is_wanted),
                2 => self.expand_layer::<2>(&mut tools, probes, is_wanted),
                3 => self.expand_layer::<3>(&mut tools, probes, is_wanted),
                4 => self.expand_layer::<4>(&mut tools, probes, is_wanted),
                _ => self.expand_layer::<0>(&mut tools, probes, is_wanted),
            };
            if let Some(culprit) = culprit? {
                probes.look_for_growth(self, &culprit)?;
                self.make_room(culprit, probes)?;
                tools = self.tools();
                continue;
            }
            let own = (self.layers.ids(self.sizes.len()).len() as u64, self.layers.states.count() as u64);
            let (found, stored, is_due): (Vec<u64>, Vec<u64>, Vec<bool>) =
                self.mesh.gather(&(own.0, own.1, self.is_due()))?.into_iter().multiunzip();
            match found.into_iter().sum() {
                0 => return Ok(()),
                found => self.sizes.push(found),
            }
            if self.sizes.len() == THIN.0 && self.states() < THIN.1 {
                return Err(Stop::beyond("its states lie too deep to be partitioned"));
            }
            self.review_owners(&stored)?;
            if is_due[0] {
                self.save(probes)?;
            }
        }
    }

    /// Fills the next layer from the last, or gives a state whose successors do not fit. One round travels while
    /// the next is prepared.
    fn expand_layer<const WORDS: usize>(
        &mut self,
        tools: &mut Tools,
        probes: &mut Probes,
        is_wanted: &dyn Fn() -> bool,
    ) -> Result<Option<Vec<u64>>, Stop> {
        let layer = self.sizes.len() - 1;
        self.layers.open(layer + 1);
        let (mut ids, mut firings, mut began) = (self.layers.ids(layer), 0, Instant::now());
        let (mut travelling, mut culprits, mut is_over) = (VecDeque::new(), Vec::new(), false);
        let ahead = usize::from(self.sizes[layer] >= LEAST_FOR_TWO_ROUNDS);
        loop {
            while !is_over && travelling.len() <= ahead {
                let (mut outboxes, mut news) = (self.mesh.outboxes(), News::default());
                self.expand_some::<WORDS>(&mut ids, tools, probes, (&mut outboxes, &mut news), began)?;
                (news.has_more, news.is_wanted) = (!ids.is_empty(), is_wanted());
                (news.stored, news.sightings) = (self.layers.states.count() as u64, probes.take_sightings());
                travelling.push_back(self.mesh.post(outboxes, self.model.words(), &news)?);
                began = Instant::now();
            }
            let Some(round) = travelling.pop_front() else { break };
            let (inboxes, all) = self.mesh.collect::<News>(round)?;
            began = Instant::now();
            inboxes.iter().try_for_each(|states| self.layers.add::<WORDS>(states, &self.mesh.control))?;
            self.report(all.iter().map(|news| news.stored).sum());
            firings += all.iter().map(|news| news.firings).sum::<u64>();
            if !all[0].is_wanted {
                return Err(Stop::NotNeeded);
            }
            for (probe, state) in all.iter().flat_map(|news| &news.sightings) {
                probes.consider(self, &mut *tools.expander, *probe, (layer, state.clone()))?;
            }
            probes.check_patience()?;
            culprits.extend(all.iter().filter_map(|news| news.culprit.clone()));
            is_over = !culprits.is_empty() || !all.iter().any(|news| news.has_more);
        }
        if let Some(reason) = culprits.iter().find_map(|(_, reason)| reason.as_ref()) {
            // A model that learns from its failures, to be built roomier, must learn the same everywhere.
            culprits.iter().for_each(|(state, _)| drop(tools.expander.expand(state)));
            return Err(Stop::beyond(reason));
        } else if culprits.is_empty() {
            self.firings += firings;
        }
        Ok(culprits.into_iter().next().map(|(state, _)| state))
    }

    fn expand_some<const WORDS: usize>(
        &mut self,
        ids: &mut Range<StateId>,
        Tools { expander, recent }: &mut Tools,
        probes: &mut Probes,
        (outboxes, news): (&mut [Vec<u64>], &mut News),
        began: Instant,
    ) -> Result<(), Stop> {
        let (words, here) = (if WORDS == 0 { self.model.words() } else { WORDS }, self.mesh.index());
        let (mut state, mut sent, control) = (vec![0; words], 0, &self.mesh.control);
        // The shard's own successors wait for one batch, while their part of the store comes to the cache.
        let (layers, mut kept, mut hashes) = (&mut self.layers, Vec::new(), Vec::new());
        loop {
            let mut waiting = 0;
            expander.clear();
            for id in ids.by_ref().take(BATCH) {
                layers.states.store.read::<WORDS>(id, &mut state);
                match expander.expand(&state) {
                    Ok(expansion) => waiting += expansion.successors,
                    Err(Halt::Outgrown) => news.culprit = Some((state.clone(), None)),
                    Err(Halt::Stop(Stop::Beyond(why))) => {
                        news.culprit = Some((state.clone(), Some(why.to_string())))
                    }
                    Err(Halt::Stop(stop)) => return Err(stop),
                }
                if news.culprit.is_some() {
                    break;
                }
                probes.test(&mut **expander, &state)?;
                if waiting >= BATCH {
                    break;
                }
            }
            news.firings += waiting as u64;
            let successors = expander.successors();
            hashes.iter().for_each(|&hash| layers.states.store.prepare_match(hash));
            let fresh = recent.sift::<WORDS>(successors);
            layers.add_hashed::<WORDS>(&kept, &hashes, control)?;
            kept.clear();
            hashes.clear();
            for &(hash, at) in fresh {
                let successor = &successors[at..][..words];
                let owner = self.owner.of(successor);
                if owner == here {
                    layers.states.store.prepare(hash);
                    hashes.push(hash);
                    kept.extend_from_slice(successor);
                } else {
                    outboxes[owner].extend_from_slice(successor);
                    sent += words;
                }
            }
            if ids.start == ids.end || news.culprit.is_some() || sent >= ROUND.1 || began.elapsed() >= ROUND.0
            {
                return layers.add_hashed::<WORDS>(&kept, &hashes, control);
            }
        }
    }

    /// The leader counts for all.
    pub fn report(&self, states: u64) {
        self.mesh
            .control
            .report(if self.mesh.is_leader() { states } else { 0 }, self.layers.states.store.bytes());
    }

    fn make_room(&mut self, culprit: Vec<u64>, probes: &mut Probes) -> Result<(), Stop> {
        let (layers, count) = (&self.layers, self.layers.states.count() as StateId);
        let own = self.model.as_mut().extremes(&|visit| layers.visit(0..count, visit));
        let widening =
            Widening { culprit, extremes: self.mesh.gather(&own)?.concat(), states: self.states() };
        // The sample is taken while the model still fits the stored states.
        let sample = self.sample()?;
        let recoder = self.widen(&widening)?;
        self.saved.widenings.push(widening);
        let (recoder, words) = (&*recoder, self.model.words());
        let recoded = |state: &Vec<u64>| {
            let mut wider = vec![0; words];
            recoder(state, &mut wider);
            wider
        };
        probes.repack(recoded);
        let owner = self.owner_for(&sample.iter().map(recoded).collect_vec())?;
        self.hand_over(owner, recoder)
    }

    pub fn widen(&mut self, Widening { culprit, extremes, states }: &Widening) -> Result<Recoder, Stop> {
        let stored = |visit: &mut dyn FnMut(&[u64])| extremes.iter().for_each(|state| visit(state));
        let recoder =
            self.model.widen(culprit, &stored, MOST_SCOUTED.min(*states) as usize, &self.mesh.control)?;
        self.mesh.compare(self.model.as_mut().packing().outline())?;
        Ok(recoder)
    }

    /// Moves the whole layers to their new owners, in the model's packing, and drops the rest.
    pub fn hand_over(&mut self, owner: Owner, recode: &dyn Fn(&[u64], &mut [u64])) -> Result<(), Stop> {
        let (mut layers, mut new) = (Layers::new(self.model.words())?, vec![0; self.model.words()]);
        let route = |state: &[u64], outboxes: &mut [Vec<u64>]| {
            new.fill(0);
            recode(state, &mut new);
            outboxes[owner.of(&new)].extend_from_slice(&new);
        };
        let control = self.mesh.control.clone();
        self.layers.send(self.mesh, (0, &self.sizes), self.model.words(), route, |batches| {
            layers.add_batches(batches, &control)
        })?;
        (self.layers, self.owner, self.reviewed_at) = (layers, owner, self.states());
        Ok(())
    }

    fn review_owners(&mut self, stored: &[u64]) -> Result<(), Stop> {
        let (states, (always, most_percent)) = (stored.iter().sum::<u64>(), REVIEWED);
        let is_uneven = stored.iter().any(|own| own * stored.len() as u64 * 100 > states * most_percent);
        let growth = if is_uneven { 2 } else { 4 };
        if stored.len() == 1
            || states < always.start.max(growth * self.reviewed_at)
            || !is_uneven && !always.contains(&states)
        {
            return Ok(());
        }
        self.reviewed_at = states;
        let sample = self.sample()?;
        let owner = self.owner_for(&sample)?;
        let lacks_room = self.mesh.control.resources().lacks_room(2 * self.layers.states.store.bytes());
        if owner == self.owner || self.mesh.any(lacks_room)? {
            return Ok(());
        }
        self.hand_over(owner, &|from, to| to.copy_from_slice(from))
    }

    /// Some states of the last layer, for the leader alone.
    fn sample(&mut self) -> Result<Vec<Vec<u64>>, Stop> {
        let (layer, words) = (self.sizes.len() - 1, self.model.words());
        let stride = self.sizes[layer].div_ceil(SAMPLE_STATES.min(SAMPLE_WORDS.div_ceil(words)) as u64);
        let mut outboxes = self.mesh.outboxes();
        // An even stride could keep step with the order of the transitions.
        let is_taken = |id: &StateId| pnc_core::StateStore::hash(&[(*id).into()]) >> 32 < (1 << 32) / stride;
        self.layers.visit(self.layers.ids(layer).filter(is_taken), |state| outboxes[0].extend(state));
        Ok(self.mesh.round(outboxes, words, &())?.0.concat().chunks(words).map(<[u64]>::to_vec).collect())
    }

    fn owner_for(&mut self, sample: &[Vec<u64>]) -> Result<Owner, Stop> {
        const MOST_CHANGES: usize = 8;
        let (words, shards) = (self.model.words(), self.mesh.shards());
        let mask = self.mesh.is_leader().then(|| {
            let (mut expander, mut changes) = (self.model.expander(), Vec::new());
            for (number, state) in sample.iter().enumerate() {
                expander.clear();
                let stride =
                    expander.expand(state).map_or(0, |it| it.successors).div_ceil(MOST_CHANGES).max(1);
                let successors = expander.successors().chunks(words).skip(number % stride).step_by(stride);
                changes
                    .extend(successors.flat_map(|next| next.iter().zip(state).map(|(new, old)| new ^ old)));
            }
            let states = sample.iter().map(Vec::as_slice).collect_vec();
            Owner::suiting(&states, &changes.chunks(words).collect_vec(), words, shards).mask
        });
        Ok(Owner { mask: self.mesh.share(mask)?, shards })
    }

    /// The states on a shortest way to one. No state knows its parent, so each layer is expanded again until
    /// one turns up.
    pub fn path_to(&mut self, layer: usize, state: &[u64]) -> Result<Vec<Vec<u64>>, Stop> {
        let (mut path, mut expander) = (vec![state.to_vec()], self.model.expander());
        for layer in (0..layer).rev() {
            let (mut ids, child) = (self.layers.ids(layer), &path[path.len() - 1]);
            let parent = loop {
                let (began, mut found) = (Instant::now(), None);
                while let Some(id) = ids.next() {
                    let state = self.layers.states.store.state(id);
                    expand_again(&mut *expander, &state)?;
                    if expander.successors().chunks_exact(child.len()).any(|successor| successor == child) {
                        (found, ids) = (Some(state), 0..0);
                    } else if id % 64 == 0 && began.elapsed() >= ROUND.0 {
                        break;
                    }
                }
                let all = self.mesh.gather(&(found, ids.is_empty()))?;
                if let Some(parent) = all.iter().find_map(|(found, _)| found.clone()) {
                    break parent;
                } else if all.iter().all(|(_, is_finished)| *is_finished) {
                    return Err(Stop::beyond("a state of its trace has no parent"));
                }
            };
            path.push(parent);
        }
        path.reverse();
        Ok(path)
    }
}

/// Leaves in the expander the successors of a state that has been expanded before, and no others.
pub(crate) fn expand_again(expander: &mut dyn Expander, state: &[u64]) -> Result<(), Stop> {
    expander.clear();
    match expander.expand(state) {
        Ok(_) => Ok(()),
        Err(Halt::Stop(stop)) => Err(stop),
        Err(Halt::Outgrown) => Err(Stop::beyond("the successors of a stored state no longer fit")),
    }
}
