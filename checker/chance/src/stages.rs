//! A chain for a net in which at most one fixed delay runs at a time.
//!
//! While a delay `d` runs, the net is uniformised at a rate `q`, and a state also counts those steps. Their
//! number `N` has a Poisson distribution with the mean `q d`, so after `k` of them the delay ends at the rate
//! `q P(N = k) / P(N > k)`. The chain then has the net's own chances of where each delay leads, and its mean
//! times in each marking on the way. It does not have their distributions, so it serves no time bound.
//!
//! The count stops where the rest of the distribution is below 1e-32 of the least of those chances and times.
//! A relative error in them carries over to a figure at most twice for each marking, as in an elimination, and
//! so stays far below what the solvers allow for one rounding.

use std::sync::Arc;

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_core::{Control, Halt, Numbered, StateId, Stop};
use pnc_markov::{Clock, Process};
use pnc_net::{Net, Number, Timing};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::Lumping;
use crate::explore::{Explored, REPEAT};
use crate::reader::{Kind, Reader, Role};
use crate::split::Probes;

const MOST_MARKINGS: usize = 20_000;
const MOST_STAGES: usize = 4000;
/// Of the markings in which a delay runs, times its stages.
const MOST_STATES: usize = 4_000_000;

struct Marked {
    is_instant: bool,
    /// The kind of the delay that runs, and where it leads.
    delay: Option<(usize, StateId)>,
    /// The other firings: a target, a kind, and whether the delay outlasts it.
    edges: Vec<(StateId, usize, bool)>,
}

struct Stages {
    rate: Number,
    /// For each, the edge by which the delay ends. The last one takes no time.
    endings: Vec<u32>,
}

/// None if it is no such net, or too large.
pub(crate) fn staged(net: &Arc<Net>, probes: Probes, control: &Control) -> Result<Option<Explored>, Stop> {
    if net.transitions.iter().any(|transition| matches!(transition.timing, Timing::Drawn(..))) {
        return Ok(None);
    }
    let mut columns = vec![Vec::new(); probes.exprs.len()];
    let mut reader = Reader::new(net, probes, Lumping::Never, control)?;
    let (mut states, mut markings) = (Numbered::new(reader.model.words())?, Vec::new());
    states.insert(&reader.model.initial(), control)?;
    while markings.len() < states.count() {
        control.poll()?;
        let state = states.store.state(markings.len() as StateId);
        reader.clear();
        match reader.expand(&state) {
            Err(Halt::Stop(stop)) => return Err(stop),
            Err(Halt::Outgrown) => reader.widen(&state, &mut states, control)?,
            Ok(()) => {
                let found = marked(&mut reader, &state, &mut states, control)?;
                let Some(found) = found.filter(|_| markings.len() < MOST_MARKINGS) else { return Ok(None) };
                markings.push(found);
                for (probe, column) in columns.iter_mut().enumerate() {
                    column.push(reader.read(probe, &state)?);
                }
            }
        }
    }
    let (mut stages, mut room) = (FxHashMap::default(), MOST_STATES);
    for (kind, own) in markings.iter().filter_map(|it| Some((it.delay?.0, it))).into_group_map() {
        control.poll()?;
        let Some(found) = Stages::of(&mut reader, kind, &own, room / own.len()) else { return Ok(None) };
        room -= own.len() * found.endings.len();
        stages.insert(kind, found);
    }
    let (process, idle, origins) = chain(&reader, &markings, &stages, control)?;
    if idle.iter().any(|rate| pnc_markov::vet(rate).is_err()) {
        return Ok(None);
    }
    let columns =
        columns.iter().map(|column| origins.iter().map(|&it| column[it as usize]).collect()).collect();
    Explored { reader, process, states, columns, unopposable: None }.finished(idle, control).map(Some)
}

/// The state that was expanded last. None if two delays run, or one that is 0 or might end while it is outranked.
fn marked(
    reader: &mut Reader,
    state: &[u64],
    states: &mut Numbered,
    control: &Control,
) -> Result<Option<Marked>, Stop> {
    let all = reader.found.iter().map(|&kind| kind as usize).enumerate();
    let (delays, others): (Vec<_>, Vec<_>) = all.partition(|&(_, kind)| reader.roles[kind] == Role::Delay);
    let highest = reader.found.iter().map(|&kind| reader.priority(kind as usize)).max();
    let firing = others.into_iter().filter(|&(_, kind)| Some(reader.priority(kind)) == highest).collect_vec();
    let is_instant = firing.first().is_some_and(|&(_, kind)| reader.roles[kind] == Role::Weight);
    let successors = reader.expander.successors().to_vec();
    let mut target =
        |position: usize| states.number(&successors[position * state.len()..][..state.len()], control);
    let delay = match delays[..] {
        [] => None,
        [(_, kind)] if is_instant => Some((kind, 0)),
        [(position, kind)] if Some(reader.priority(kind)) == highest => Some((kind, target(position)?)),
        _ => return Ok(None),
    };
    let mut edges = Vec::new();
    for (position, kind) in firing {
        edges.push((
            target(position)?,
            kind,
            delay.map_or(Ok(false), |(own, _)| reader.outlasts(own, kind, state))?,
        ));
    }
    let takes_time = delay.is_none_or(|(kind, _)| reader.kinds[kind].amounts[0] > Number::ZERO);
    Ok(takes_time.then_some(Marked { is_instant, delay, edges }))
}

impl Marked {
    fn amounts<'r>(&self, reader: &'r Reader) -> impl Iterator<Item = &'r Number> {
        self.edges.iter().map(|&(_, kind, _)| &reader.kinds[kind].amounts[0])
    }

    fn total(&self, reader: &Reader) -> Number {
        self.amounts(reader).fold(Number::ZERO, |sum, amount| &sum + amount)
    }
}

impl Stages {
    /// For a delay that runs in these markings. None if it needs more than `most` of them.
    fn of(reader: &mut Reader, kind: usize, markings: &[&Marked], most: usize) -> Option<Stages> {
        let Kind { step, amounts: [delay, _] } = reader.kinds[kind].clone();
        let totals = markings.iter().filter(|it| !it.is_instant).map(|it| it.total(reader));
        let rate = totals.chain(Number::ONE.divide(&delay)).max()?;
        let mean = &rate * &delay;
        // Whatever can happen does so on a way that leaves no marking twice. An instant one counts double,
        // as the mean number of visits to it may be as high as that way is unlikely.
        let least_share = |it: &&Marked| {
            let (whole, times) =
                if it.is_instant { (it.total(reader).to_f64(), 2.0) } else { (rate.to_f64(), 1.0) };
            it.amounts(reader).min().map_or(0.0, |least| times * (least.to_f64() / whole).ln())
        };
        // Logarithms of the chance of each number of steps, over that of none.
        let chances = (1..).scan(0.0, |sum: &mut f64, count| {
            *sum += (mean.to_f64() / f64::from(count)).ln();
            Some(*sum)
        });
        let rarest =
            chances.clone().nth(markings.len())?.min(0.0) + markings.iter().map(least_share).sum::<f64>();
        let is_negligible = |(count, chance): (usize, f64)| {
            count > markings.len()
                && count as f64 > 2.0 * mean.to_f64()
                && chance + (1e33 * count as f64).ln() < rarest
        };
        let last = chances.take(most.min(MOST_STAGES)).enumerate().position(is_negligible)?;
        let (mut odds, mut endings) = (Number::ZERO, vec![2 * kind as u32 + 1]);
        for count in (0..last).rev() {
            odds = &(&odds + &Number::ONE) * &mean.divide(&(count + 1).into())?;
            let ending = rate.divide(&odds).filter(|ending| pnc_markov::vet(ending).is_ok())?;
            endings.push(
                2 * reader.kinds.insert_full(Kind { step, amounts: [ending.clone(), ending] }).0 as u32 + 1,
            );
        }
        endings.reverse();
        Some(Stages { rate, endings })
    }
}

/// With the rates of the steps that only count, which follow the reader's kinds, and the marking of each state.
fn chain(
    reader: &Reader,
    markings: &[Marked],
    stages: &FxHashMap<usize, Stages>,
    control: &Control,
) -> Result<(Process, Vec<Number>, Vec<StateId>), Stop> {
    let own_stages = |marked: &Marked| marked.delay.map(|(kind, _)| &stages[&kind]);
    let idle = |it: &Marked| {
        own_stages(it).filter(|_| !it.is_instant).map_or(Number::ZERO, |own| &own.rate - &it.total(reader))
    };
    let (idle, mut process) = (markings.iter().map(idle).collect_vec(), Process::new(Clock::Continuous));
    let mut states = IndexSet::<(StateId, u32), FxBuildHasher>::from_iter([(0, 0)]);
    while let Some(&(marking, stage)) = states.get_index(process.states()) {
        if process.states().is_multiple_of(1 << 10) {
            control.poll()?;
        }
        let (marked, mut edges) = (&markings[marking as usize], Vec::new());
        let mut add = |target, stage, kind| edges.push((states.insert_full((target, stage)).0 as u32, kind));
        let (mut next, mut is_due) = (stage, false);
        if let Some(((_, target), own)) = marked.delay.zip(own_stages(marked)).filter(|_| !marked.is_instant)
        {
            (next, is_due) = (stage + 1, stage as usize + 1 == own.endings.len());
            add(target, 0, own.endings[stage as usize]);
            if !is_due && !idle[marking as usize].is_zero() {
                add(marking, next, 2 * reader.kinds.len() as u32 + 1 + marking);
            }
        }
        for &(target, kind, outlasts) in marked.edges.iter().filter(|_| !is_due) {
            let goes_on =
                outlasts && markings[target as usize].delay.map(|it| it.0) == marked.delay.map(|it| it.0);
            add(target, if goes_on { next } else { 0 }, 2 * kind as u32 + 1);
        }
        edges.extend(edges.is_empty().then_some((process.states() as u32, REPEAT)));
        process.add_choice(&edges);
        process.end_state(marked.is_instant || is_due, false);
    }
    Ok((process, idle, states.into_iter().map(|(marking, _)| marking).collect()))
}
