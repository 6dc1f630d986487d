//! States, their choices, and the weighted edges of each choice.

use std::ops::Range;
use std::sync::OnceLock;

use pnc_core::{Jagged, Stop};
use pnc_net::Number;

use crate::Set;
use crate::scalar::{Arithmetic, ROUNDING};
use crate::stretches::Stretches;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// Each step takes one unit of time.
    Steps,
    /// Weights are rates, except in an instant state, which is left at once. There are no choices.
    Continuous,
}

/// Every state has a choice, and every choice an edge. A chain has one choice in each state.
pub struct Process {
    pub(crate) clock: Clock,
    /// For each state, and for one past the last.
    first_choices: Vec<u32>,
    pub(crate) targets: Jagged<u32>,
    /// For each edge, the position of its weight.
    pub(crate) kinds: Vec<u32>,
    pub(crate) weights: Vec<Number>,
    pub(crate) instant: Set,
    /// The states in which not the controller chooses, but the unknown. All their choices have the same targets.
    pub(crate) uncertain: Set,
    pub(crate) stretches: Stretches,
    most_edges: usize,
    sources: OnceLock<Sources>,
}

pub(crate) struct Sources {
    /// For each state, the choices that may lead to it.
    pub choices: Jagged<u32>,
    /// For each choice, its state.
    pub owners: Vec<u32>,
}

/// A number for each state or each edge, of which few differ.
#[derive(Clone)]
pub struct Column<'a> {
    pub values: Vec<Number>,
    /// Positions among the values. If there are none, the first value is that of all.
    pub at: &'a [u32],
}

#[derive(Clone)]
pub struct Reward<'a> {
    /// For each unit of time in a state.
    pub states: Column<'a>,
    pub edges: Column<'a>,
}

/// Refuses a weight, a reward or a time that would take the error bounds out of the range of doubles.
pub fn vet(number: &Number) -> Result<(), Stop> {
    match number.is_zero() || (1e-50..=1e50).contains(&number.to_f64().abs()) {
        true => Ok(()),
        false => Err(Stop::beyond("a rate, weight, reward or time is not between 1e-50 and 1e50 in size")),
    }
}

impl Column<'_> {
    pub fn constant(value: Number) -> Self {
        Column { values: vec![value], at: &[] }
    }

    pub(crate) fn reader<T: Arithmetic>(&self) -> impl Fn(usize) -> T {
        let values: Vec<T> = self.values.iter().map(T::of).collect();
        move |item| values[self.at.get(item).map_or(0, |&at| at as usize)].clone()
    }

    pub(crate) fn map(&self, change: impl Fn(&Number) -> Number) -> Self {
        Column { values: self.values.iter().map(change).collect(), at: self.at }
    }
}

impl Process {
    pub fn new(clock: Clock) -> Process {
        let (targets, kinds, weights, instant, uncertain, stretches, sources) = Default::default();
        Process {
            clock,
            first_choices: vec![0],
            targets,
            kinds,
            weights,
            instant,
            uncertain,
            stretches,
            most_edges: 0,
            sources,
        }
    }

    /// One for each kind. Those of the edges must be positive and vetted.
    pub fn set_weights(&mut self, weights: Vec<Number>) {
        self.weights = weights;
    }

    /// For the state that is ended next. An edge is a target and a kind.
    #[inline]
    pub fn add_choice(&mut self, edges: &[(u32, u32)]) {
        self.targets.push(edges.iter().map(|&(target, _)| target));
        self.kinds.extend(edges.iter().map(|&(_, kind)| kind));
        self.most_edges = self.most_edges.max(edges.len());
    }

    #[inline]
    pub fn end_state(&mut self, is_instant: bool, is_uncertain: bool) {
        self.uncertain.grow(self.first_choices.len());
        self.uncertain.set(self.first_choices.len() - 1, is_uncertain);
        self.instant.grow(self.first_choices.len());
        self.instant.set(self.first_choices.len() - 1, is_instant && self.clock == Clock::Continuous);
        self.first_choices.push(self.targets.len() as u32);
    }

    pub fn states(&self) -> usize {
        self.first_choices.len() - 1
    }

    pub fn size(&self) -> usize {
        self.kinds.len()
    }

    pub fn is_chain(&self) -> bool {
        self.targets.len() == self.states()
    }

    #[inline]
    pub fn choices(&self, state: usize) -> Range<usize> {
        self.first_choices[state] as usize..self.first_choices[state + 1] as usize
    }

    /// The targets and kinds of a choice's edges.
    #[inline]
    pub fn edges(&self, choice: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
        let kinds = &self.kinds[self.targets.start(choice)..];
        self.targets[choice].iter().zip(kinds).map(|(&target, &kind)| (target as usize, kind as usize))
    }

    /// In a chain, the edges that lead from a state to another.
    #[inline]
    pub(crate) fn exits(&self, state: usize) -> impl Iterator<Item = (usize, usize)> {
        self.edges(state).filter(move |&(target, _)| target != state)
    }

    pub(crate) fn sources(&self) -> &Sources {
        self.sources.get_or_init(|| {
            let arrivals = self.targets.iter().enumerate().flat_map(|(choice, targets)| {
                targets.iter().map(move |&target| (target as usize, choice as u32))
            });
            let owners = (0..self.states()).flat_map(|state| self.choices(state).map(move |_| state as u32));
            Sources { choices: Jagged::grouped(self.states(), arrivals), owners: owners.collect() }
        })
    }

    /// A bound on the relative error of working out one choice's value in doubles, from the exact numbers
    /// on: up to three roundings for each edge in the numerator, and two in the denominator.
    pub(crate) fn noise(&self) -> f64 {
        (5 * self.most_edges + 24) as f64 * ROUNDING
    }

    pub(crate) fn weights_as<T: Arithmetic>(&self) -> Vec<T> {
        self.weights.iter().map(T::of).collect()
    }

    /// For each choice, what one step earns on average, times the sum of its weights.
    pub(crate) fn gains<T: Arithmetic>(&self, reward: &Reward) -> Vec<T> {
        let (weights, of_state, of_edge) =
            (self.weights_as::<T>(), reward.states.reader::<T>(), reward.edges.reader::<T>());
        let has_impulses = reward.edges.values.iter().any(|value| !value.is_zero());
        let gain = |state: usize, choice: usize| {
            let own = || self.edges(choice).map(|(_, kind)| &weights[kind]);
            let waiting = match self.clock {
                Clock::Steps => own().fold(T::zero(), |sum, weight| sum.plus(weight)).times(&of_state(state)),
                Clock::Continuous if self.instant[state] => T::zero(),
                Clock::Continuous => of_state(state),
            };
            let edges = own().zip(self.targets.start(choice)..).take_while(|_| has_impulses);
            edges.fold(waiting, |sum, (weight, edge)| sum.plus(&weight.times(&of_edge(edge))))
        };
        let choices =
            (0..self.states()).flat_map(|state| self.choices(state).map(move |choice| (state, choice)));
        choices.map(|(state, choice)| gain(state, choice)).collect()
    }

    /// The gains of a reward of 1 for each unit of time.
    pub(crate) fn durations<T: Arithmetic>(&self) -> Vec<T> {
        self.gains(&Reward { states: Column::constant(Number::ONE), edges: Column::constant(Number::ZERO) })
    }
}
