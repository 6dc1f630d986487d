//! Random steps on packed states. It tries transitions one by one, and stops at the first that can fire.
//! One that cannot is not tried again until a firing may have enabled it.

use std::sync::Arc;

use fastrand::Rng;
use indexmap::IndexMap;
use itertools::Itertools;
use pnc_core::{Control, Expander, Halt, Model, Reading, Stop};
use pnc_net::{ArcKind, Expr, Marking, Net, PlaceId, Rule, Value};

use crate::compiled::{Compiled, Group, PackedOptions};
use crate::expander::PackedExpander;
use crate::packed::Packed;

/// A scheduler's passing whims. With them, a run may starve a thread for long, or let one race ahead.
#[derive(Default)]
pub struct Noise {
    /// So many further transitions are drawn, and the one with the best rank is tried.
    rivals: u32,
    salt: u64,
    /// Where among a transition's bindings the favourite lies, as a share of 2^32.
    favourite: Option<u64>,
    steps_left: usize,
}

impl Noise {
    /// To be called before each step.
    #[inline]
    pub fn drift(&mut self, random: &mut Rng) {
        if self.steps_left == 0 {
            let span = 4 << random.u8(..8);
            *self = Noise {
                rivals: [0, 0, 0, 1, 2, 7][random.usize(..6)],
                salt: random.u64(..),
                favourite: (random.u8(..3) == 0).then(|| random.u32(..).into()),
                steps_left: random.usize(1..span),
            };
        }
        self.steps_left -= 1;
    }

    /// A position below `count`. What stands there keeps its rank through `identity`.
    #[inline]
    pub fn transition(&self, count: usize, identity: impl Fn(usize) -> usize, random: &mut Rng) -> usize {
        if self.rivals == 0 {
            return random.usize(..count);
        }
        // Each draw is the next digit of one random fraction.
        let (mut fraction, mut best) = (random.u64(..), (u64::MAX, 0));
        for _ in 0..self.rivals + 1 {
            let product = u128::from(fraction) * count as u128;
            let position = (product >> 64) as usize;
            let rank = (identity(position) as u64 ^ self.salt).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            (fraction, best) = (product as u64, if rank < best.0 { (rank, position) } else { best });
        }
        best.1
    }

    #[inline]
    pub fn binding(&self, count: usize, random: &mut Rng) -> usize {
        match self.favourite {
            _ if count == 1 => 0,
            Some(share) if random.u8(..16) > 0 => ((share * count as u64) >> 32) as usize,
            _ => random.usize(..count),
        }
    }
}

/// The groups of one priority, as a stretch of the agenda's order.
#[derive(Clone, Copy)]
struct Level {
    start: usize,
    /// Those from here on are known to be disabled.
    asleep: usize,
    end: usize,
}

/// What a firing may do to a place.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Event<'a> {
    Loss(PlaceId),
    Gain(PlaceId),
    /// It gains this token, or one that the binding decides. This tells the stops of a thread apart.
    Token(PlaceId, Option<&'a Value>),
}

impl Event<'_> {
    /// Without one of these, a rule that is disabled stays so.
    fn awaited(rule: &Rule) -> Vec<Event<'_>> {
        let mut shunned =
            rule.all_arcs().filter(|arc| arc.kind == ArcKind::Absent).map(|arc| arc.place).collect_vec();
        rule.exprs(&mut |expr| shunned.extend(expr.places()));
        let mut events =
            shunned.iter().flat_map(|&place| [Event::Loss(place), Event::Gain(place)]).collect_vec();
        for arc in rule.all_arcs().filter(|arc| matches!(arc.kind, ArcKind::Take | ArcKind::Read)) {
            match arc.token.value() {
                Some(token) => events.extend([Some(token), None].map(|token| Event::Token(arc.place, token))),
                None => events.push(Event::Gain(arc.place)),
            }
        }
        events
    }

    fn caused(rule: &Rule) -> Vec<Event<'_>> {
        let written = rule.writes();
        let puts = rule.all_arcs().filter(|arc| arc.kind == ArcKind::Put && written.contains(&arc.place));
        let gains = puts.flat_map(|arc| [Event::Gain(arc.place), Event::Token(arc.place, arc.token.value())]);
        gains.chain(written.iter().map(|&place| Event::Loss(place))).collect()
    }
}

/// Which groups are worth trying.
struct Agenda {
    levels: Vec<Level>,
    order: Vec<usize>,
    /// Of each group, in the order, and among the levels.
    positions: Vec<(usize, usize)>,
    /// For each event, the groups that it may enable.
    readers: Vec<Vec<usize>>,
    /// For each group, the events that its firings may cause.
    effects: Vec<Vec<usize>>,
}

impl Agenda {
    fn new<'a>(compiled: &'a Compiled) -> Agenda {
        let (mut levels, mut positions) = (Vec::new(), Vec::new());
        for groups in compiled.groups.chunk_by(|a, b| a.priority == b.priority) {
            let (start, end) = (positions.len(), positions.len() + groups.len());
            positions.extend((start..end).map(|position| (position, levels.len())));
            levels.push(Level { start, asleep: end, end });
        }
        let rules =
            |group: &'a Group| group.transitions.iter().map(|&id| &compiled.common.net.transition(id).rule);
        let mut readers = IndexMap::<Event, Vec<usize>>::new();
        for (number, group) in compiled.groups.iter().enumerate() {
            rules(group)
                .flat_map(Event::awaited)
                .unique()
                .for_each(|event| readers.entry(event).or_default().push(number));
        }
        let lists = |group| {
            rules(group).flat_map(Event::caused).filter_map(|it| readers.get_index_of(&it)).unique().collect()
        };
        let effects = compiled.groups.iter().map(lists).collect();
        let readers = readers.into_values().collect();
        Agenda { order: (0..positions.len()).collect(), levels, positions, readers, effects }
    }

    /// In the first order, so that a run does not depend on those before it.
    fn wake_all(&mut self) {
        self.levels.iter_mut().for_each(|level| level.asleep = level.end);
        for (group, (slot, position)) in self.order.iter_mut().zip(&mut self.positions).enumerate() {
            (*slot, position.0) = (group, group);
        }
    }

    #[inline]
    fn put_to_sleep(&mut self, level: usize, position: usize) {
        self.levels[level].asleep -= 1;
        let last = self.levels[level].asleep;
        self.order.swap(position, last);
        (self.positions[self.order[position]].0, self.positions[self.order[last]].0) = (position, last);
    }

    #[inline]
    fn wake_after(&mut self, group: usize) {
        for &list in &self.effects[group] {
            for &reader in &self.readers[list] {
                // With no branch, since nothing predicts it: one that is awake swaps with itself.
                let (position, level) = self.positions[reader];
                let asleep = &mut self.levels[level].asleep;
                let target = position.min(*asleep);
                *asleep += usize::from(position >= *asleep);
                let displaced = std::mem::replace(&mut self.order[target], reader);
                self.order[position] = displaced;
                self.positions[displaced].0 = position;
                self.positions[reader].0 = target;
            }
        }
    }
}

pub struct Sampler {
    model: Packed,
    compiled: Arc<Compiled>,
    expander: PackedExpander,
    agenda: Agenda,
    chosen: Option<usize>,
    /// The expander holds all successors, and not those of the chosen group.
    is_expanded: bool,
    /// Each state of the run, from the initial one to the present one.
    states: Vec<u64>,
}

impl Sampler {
    pub fn new(net: &Arc<Net>, probes: Vec<Expr>, control: &Control) -> Result<Sampler, Stop> {
        Packed::build(net, probes, PackedOptions::default(), &[], true, control).map(Sampler::of)
    }

    fn of(model: Packed) -> Sampler {
        let (compiled, states) = (model.packing().0, model.initial());
        let (expander, agenda) = (PackedExpander::new(compiled.clone()), Agenda::new(&compiled));
        Sampler { model, compiled, expander, agenda, chosen: None, is_expanded: false, states }
    }

    /// Begins a run.
    pub fn restart(&mut self) {
        self.states.truncate(self.compiled.layout.words);
        self.agenda.wake_all();
    }

    /// Makes room for the successors that did not fit. The run must begin again.
    pub fn widened(mut self, control: &Control) -> Result<Sampler, Stop> {
        drop(self.model.widen(&self.states[self.present()..], &|_| {}, 0, control)?);
        Ok(Sampler::of(self.model))
    }

    /// Where the present state starts.
    #[inline]
    fn present(&self) -> usize {
        self.states.len() - self.compiled.layout.words
    }

    /// Finds a transition to fire, and says whether there is one. The probes can be read after this.
    /// They see all that is enabled only if it `tries_all`, and else only a deadlock and the faults that it met.
    #[inline]
    pub fn choose(&mut self, tries_all: bool, noise: &Noise, random: &mut Rng) -> Result<bool, Halt> {
        let (state, mut is_faulty) = (&self.states[self.present()..], false);
        self.chosen = None;
        'levels: for level in 0..self.agenda.levels.len() {
            while let Level { start, asleep, .. } = self.agenda.levels[level]
                && start < asleep
            {
                let awake = &self.agenda.order[start..asleep];
                let position = noise.transition(awake.len(), |at| awake[at], random);
                is_faulty |= self.expander.expand_group(&self.compiled.groups[awake[position]], state)?;
                if !self.expander.successors().is_empty() {
                    self.chosen = Some(awake[position]);
                    break 'levels;
                }
                self.agenda.put_to_sleep(level, start + position);
            }
            if is_faulty {
                break;
            }
        }
        if is_faulty {
            // What only faults is enabled all the same, so it must not stay asleep.
            self.agenda.wake_all();
        }
        self.is_expanded = tries_all || is_faulty || self.chosen.is_none();
        if self.is_expanded {
            self.expander.clear();
            let all = self.expander.expand(state)?;
            assert!(self.chosen.is_some() || all.successors == 0, "no group that is asleep can fire");
        }
        Ok(self.chosen.is_some())
    }

    #[inline]
    pub fn probe(&mut self, probe: usize) -> Result<Reading, Stop> {
        let present = self.present();
        self.expander.probe(probe, &self.states[present..])
    }

    /// Fires a binding of the chosen transition.
    #[inline]
    pub fn fire(&mut self, noise: &Noise, random: &mut Rng) -> Result<(), Halt> {
        let (group, present) = (self.chosen.expect("a transition has been chosen"), self.present());
        if self.is_expanded {
            self.expander.expand_group(&self.compiled.groups[group], &self.states[present..])?;
        }
        let (successors, words) = (self.expander.successors(), self.compiled.layout.words);
        let nth = if successors.len() == words { 0 } else { noise.binding(successors.len() / words, random) };
        match &successors[nth * words..][..words] {
            [only] => self.states.push(*only),
            next => self.states.extend_from_slice(next),
        }
        self.agenda.wake_after(group);
        Ok(())
    }

    /// The marking after each step of the run.
    pub fn run(&self) -> Vec<Marking> {
        self.states
            .chunks(self.compiled.layout.words)
            .skip(1)
            .map(|state| self.model.marking(state))
            .collect()
    }
}
