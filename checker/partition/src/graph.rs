//! The edges into one shard's states, and what formulas and fairness can see of the edges out of them.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use pnc_core::{Control, Inserted, Jagged, Reading, Region, StateId, StepId, Stop};
use pnc_net::Firing;
use pnc_temporal::NO_STEP;

use crate::search::{ROUND, Search, expand_again};

const SHARD_BITS: u32 = 20;

/// The start of an edge. Its step is numbered as in that shard.
#[derive(Clone, Copy)]
pub(crate) struct Source {
    pub shard: usize,
    pub state: StateId,
    pub step: StepId,
}

impl Source {
    pub fn unpacked(shard: usize, word: u64) -> Source {
        Source { shard, state: word as StateId, step: StepId((word >> 32) as u32) }
    }

    /// All but the shard.
    pub fn packed(self) -> u64 {
        u64::from(self.state) | u64::from(self.step.0) << 32
    }
}

/// Sets of duties, as so many words each.
#[derive(Default)]
pub(crate) struct Fairness {
    pub words: usize,
    weak: Vec<u64>,
    by_step: Vec<u64>,
    enabled: Vec<u64>,
}

impl Fairness {
    /// An edge fulfils the duties of its step, and the weak ones that its source does not enable.
    pub fn kept(&self, word: usize, state: StateId, step: StepId) -> u64 {
        let taken = if step == NO_STEP { 0 } else { self.by_step[step.index() * self.words + word] };
        taken | self.weak[word] & !self.enabled[state as usize * self.words + word]
    }

    /// What a cycle through a state must fulfil.
    pub fn owed(&self, word: usize, state: StateId) -> u64 {
        self.weak[word] | self.enabled[state as usize * self.words + word]
    }
}

/// A state with no successor has an edge to itself, with no step.
pub(crate) struct Graph {
    /// Two words for each edge: its source, and that one's shard with the edge that came before to its target.
    /// Edges count from 1.
    edges: Region,
    count: usize,
    last_into: Vec<u64>,
    /// By condition.
    pub truths: Vec<FixedBitSet>,
    pub has_faulted: Vec<bool>,
    /// By step, if it leaves one of this shard's states.
    pub firings: Vec<Option<Firing>>,
    pub fairness: Fairness,
}

impl Graph {
    /// The search must have stored all states, and its model's probes must be so many conditions.
    pub fn of(search: &mut Search, conditions: usize) -> Result<Graph, Stop> {
        let (count, control) = (search.layers.states.count(), search.mesh.control.clone());
        control.ensure_room(count as u64 * 8)?;
        let mut graph = Graph {
            edges: Region::zeroed(1 << 12)?,
            count: 0,
            last_into: vec![0; count],
            truths: vec![FixedBitSet::with_capacity(count); conditions],
            has_faulted: vec![false; conditions],
            firings: Vec::new(),
            fairness: Fairness::default(),
        };
        let (mut expander, mut ids) = (search.model.expander(), 0..count as StateId);
        let (mut state, mut steps) = (vec![0; search.model.words()], Jagged::default());
        let (is_fair, mut met) = (!search.model.net().fairness.is_empty(), FixedBitSet::new());
        loop {
            let (mut outboxes, mut sent, began) = (search.mesh.outboxes(), 0, Instant::now());
            for id in ids.by_ref() {
                search.layers.states.store.read::<0>(id, &mut state);
                expand_again(&mut *expander, &state)?;
                for condition in 0..conditions {
                    let reading = expander.probe(condition, &state)?;
                    graph.has_faulted[condition] |= reading == Reading::Fault;
                    graph.truths[condition].set(id as usize, matches!(reading, Reading::Rank(1..)));
                }
                let targets = Some(expander.successors()).filter(|it| !it.is_empty()).unwrap_or(&state);
                for (number, target) in targets.chunks_exact(state.len()).enumerate() {
                    let step = expander.steps().get(number).copied().unwrap_or(NO_STEP);
                    let outbox = &mut outboxes[search.owner.of(target)];
                    outbox.push(Source { shard: 0, state: id, step }.packed());
                    outbox.extend_from_slice(target);
                }
                met.extend(expander.steps().iter().map(|step| step.index()));
                if is_fair {
                    steps.push(expander.steps().iter().copied());
                }
                sent += 2 * targets.len();
                if sent >= ROUND.1 || id % 64 == 0 && began.elapsed() >= ROUND.0 {
                    break;
                }
            }
            let (inboxes, are_finished) = search.mesh.round(outboxes, 1 + state.len(), &ids.is_empty())?;
            for (shard, inbox) in inboxes.iter().enumerate() {
                graph.add(search, shard, inbox, &control)?;
            }
            if !are_finished.contains(&false) {
                break;
            }
        }
        let faults = search.mesh.gather(&graph.has_faulted)?;
        graph.has_faulted = (0..conditions).map(|at| faults.iter().any(|faulted| faulted[at])).collect();
        let firing =
            |step| search.model.step(StepId::at(step)).map(|(id, binding)| Firing::named(id, binding));
        graph.firings = (0..met.len()).map(|step| met.contains(step).then(|| firing(step))?).collect();
        if is_fair {
            graph.fairness = graph.fairness_of(search, &steps)?;
        }
        Ok(graph)
    }

    fn add(
        &mut self,
        search: &mut Search,
        shard: usize,
        inbox: &[u64],
        control: &Control,
    ) -> Result<(), Stop> {
        let (edges, states) = (inbox.chunks_exact(1 + search.model.words()), &mut search.layers.states);
        let words = 2 * (self.count + edges.len() + 1);
        if words > self.edges.words().len() {
            self.edges.grow(words * 16)?;
        }
        for edge in edges {
            let Inserted::Known(target) = states.insert(&edge[1..], control)? else {
                return Err(Stop::beyond("a successor is missing from the stored states"));
            };
            self.count += 1;
            let before = std::mem::replace(&mut self.last_into[target as usize], self.count as u64);
            self.edges.words()[2 * self.count].store(edge[0], Relaxed);
            self.edges.words()[2 * self.count + 1].store(before << SHARD_BITS | shard as u64, Relaxed);
        }
        control.report(control.states(), states.store.bytes() + 16 * self.count as u64);
        Ok(())
    }

    /// The shards know a duty by its description, and number them all in that order.
    fn fairness_of(&self, search: &mut Search, steps: &Jagged<StepId>) -> Result<Fairness, Stop> {
        let net = search.model.net().clone();
        let duties = self.firings.iter().map(|firing| {
            let duties = firing.iter().flat_map(|firing| firing.duties(&net));
            duties.map(|duty| (format!("{duty:?}"), duty.is_strong)).collect_vec()
        });
        let duties = duties.collect_vec();
        let all = search.mesh.gather(&duties.concat())?.into_iter().flatten().sorted().dedup().collect_vec();
        let words = all.len().div_ceil(64);
        search.mesh.control.ensure_room(((steps.len() + duties.len()) * words * 8) as u64)?;
        let (mut weak, mut by_step) = (vec![0; words], vec![0; duties.len() * words]);
        all.iter().positions(|(_, is_strong)| !is_strong).for_each(|at| weak[at / 64] |= 1 << (at % 64));
        for (step, duties) in duties.iter().enumerate() {
            for at in duties.iter().map(|duty| all.partition_point(|other| other < duty)) {
                by_step[step * words + at / 64] |= 1 << (at % 64);
            }
        }
        let of =
            |steps: &[StepId], word| steps.iter().fold(0, |all, it| all | by_step[it.index() * words + word]);
        let enabled = steps.iter().flat_map(|steps| (0..words).map(move |word| of(steps, word))).collect();
        Ok(Fairness { words, weak, by_step, enabled })
    }

    pub fn states(&self) -> usize {
        self.last_into.len()
    }

    pub fn sources(&self, target: StateId) -> impl Iterator<Item = Source> {
        let (words, mut next) = (self.edges.words(), self.last_into[target as usize] as usize);
        std::iter::from_fn(move || {
            let [source, rest] = (next > 0).then(|| [0, 1].map(|at| words[2 * next + at].load(Relaxed)))?;
            next = (rest >> SHARD_BITS) as usize;
            Some(Source::unpacked(rest as usize % (1 << SHARD_BITS), source))
        })
    }
}
