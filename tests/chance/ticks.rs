//! The right figures of a net with fixed delays, from the interpreter's state graph.
//!
//! Time goes in ticks, in each of which a rate fires with that rate times the tick for its chance. Each such chain
//! is solved on rationals. A figure is a power series in the tick, so a few of them tell its value at a tick of 0.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_net::{Chance, Evaluator, Expr, Firing, Measure, Number, Op, State, Temporal, Timing};

use super::rational::{reward, sum};
use crate::support::oracle::Graph;

/// Every delay and time bound is a multiple of one over this.
const GRAIN: i64 = 4;
const FINEST: i64 = 10;

/// A marking, and the ticks left for each transition with a delay that is enabled.
type Moment = (usize, BTreeMap<usize, i64>);

/// A target, its chance, and the firing on the way.
type Edge<'a> = (usize, Number, Option<&'a Firing>);

struct Ticks<'a> {
    graph: &'a Graph<'a>,
    tick: Number,
    moments: IndexSet<Moment>,
    edges: Vec<Vec<Edge<'a>>>,
    takes_time: Vec<bool>,
}

/// The net has one binding for each delay, and no cycle of firings that take no time.
pub fn figures(graph: &Graph, formulas: &[Expr]) -> Vec<Number> {
    let ticks = (1..=FINEST).map(|parts| Ticks::of(graph, Number::fraction(1, GRAIN * parts))).collect_vec();
    // Lagrange's weights for the value at 0.
    let weight = |own: &Ticks| {
        let others = ticks.iter().filter_map(|other| other.tick.divide(&(&other.tick - &own.tick)));
        others.fold(Number::ONE, |product, factor| &product * &factor)
    };
    formulas.iter().map(|formula| sum(ticks.iter().map(|own| &weight(own) * &own.figure(formula)))).collect()
}

impl<'a> Ticks<'a> {
    fn of(graph: &'a Graph<'a>, tick: Number) -> Ticks<'a> {
        let (moments, edges, takes_time) = Default::default();
        let mut ticks = Ticks { graph, tick, moments, edges, takes_time };
        ticks.moments.insert((0, ticks.timers(0, &BTreeMap::new())));
        while let Some(moment) = ticks.moments.get_index(ticks.edges.len()).cloned() {
            ticks.expand(moment);
        }
        ticks
    }

    fn amount(&self, marking: usize, firing: &Firing) -> Number {
        let (net, state) = (self.graph.net, State::new(self.graph.net, &self.graph.markings[marking]));
        let written = net.transition(firing.transition).timing.exprs().next().unwrap();
        Evaluator::in_state(&state).value(written, &mut firing.frame(net)).unwrap().number().clone()
    }

    fn timers(&self, marking: usize, kept: &BTreeMap<usize, i64>) -> BTreeMap<usize, i64> {
        let (net, state) = (self.graph.net, State::new(self.graph.net, &self.graph.markings[marking]));
        let delayed =
            net.transition_ids().filter(|&id| matches!(net.transition(id).timing, Timing::Delay { .. }));
        let timer = |firing: Firing| {
            let (id, length) = (firing.transition.index(), self.amount(marking, &firing));
            (id, kept.get(&id).copied().unwrap_or_else(|| self.count(&length)))
        };
        delayed.flat_map(|id| state.firings_of(id, &[]).unwrap()).map(timer).collect()
    }

    fn count(&self, time: &Number) -> i64 {
        time.divide(&self.tick).unwrap().to_i64().unwrap()
    }

    fn expand(&mut self, (marking, mut timers): Moment) {
        let (net, all) = (self.graph.net, &self.graph.edges[marking]);
        let timing = |firing: &Firing| &net.transition(firing.transition).timing;
        let at_once = |(firing, _): &(Firing, usize)| match timing(firing) {
            Timing::Weight { .. } => self.amount(marking, firing),
            _ => i64::from(timers.get(&firing.transition.index()) == Some(&0)).into(),
        };
        let whole = sum(all.iter().map(at_once));
        let chance = |edge: &(Firing, usize)| match (at_once(edge).divide(&whole), timing(&edge.0)) {
            (Some(share), _) => share,
            (None, Timing::Rate(_)) => &self.amount(marking, &edge.0) * &self.tick,
            (None, _) => Number::ZERO,
        };
        let chances = all.iter().map(chance).collect_vec();
        timers.values_mut().filter(|_| whole.is_zero()).for_each(|left| *left = (*left - 1).max(0));
        let mut edges = Vec::new();
        for ((firing, target), chance) in all.iter().zip(&chances).filter(|(_, chance)| !chance.is_zero()) {
            let midst = self.graph.markings[marking].in_the_midst_of(firing.change().unwrap()).unwrap();
            let (midst, mut kept) = (State::new(net, &midst), timers.clone());
            for id in net.transition_ids() {
                if id == firing.transition || midst.firings_of(id, &[]).unwrap().is_empty() {
                    kept.remove(&id.index());
                }
            }
            let next = (*target, self.timers(*target, &kept));
            edges.push((self.moments.insert_full(next).0, chance.clone(), Some(firing)));
        }
        if whole.is_zero() {
            edges.push((
                self.moments.insert_full((marking, timers)).0,
                &Number::ONE - &sum(chances.into_iter()),
                None,
            ));
        }
        self.edges.push(edges);
        self.takes_time.push(whole.is_zero());
    }

    /// Asks once for each marking.
    fn of_markings<T: Clone>(&self, value: impl Fn(usize) -> T) -> Vec<T> {
        let values = (0..self.graph.markings.len()).map(value).collect_vec();
        self.moments.iter().map(|(marking, _)| values[*marking].clone()).collect()
    }

    fn truths(&self, condition: &Expr) -> Vec<bool> {
        self.of_markings(|it| {
            State::new(self.graph.net, &self.graph.markings[it]).value(condition).unwrap().is_true()
        })
    }

    /// What one step from each moment earns on average.
    fn gains(&self, earned: &Expr) -> Vec<Number> {
        let gain = |at: usize| {
            let of = |firing| reward(self.graph, earned, self.moments[at].0, firing);
            let resting = of(None);
            let added =
                sum(self.edges[at].iter().map(|(_, chance, firing)| chance * &(&of(*firing) - &resting)));
            if self.takes_time[at] { &added + &(&resting * &self.tick) } else { added }
        };
        (0..self.edges.len()).map(gain).collect()
    }

    fn figure(&self, formula: &Expr) -> Number {
        let (Op::Measure(Measure::Chance(chance)), count) = (formula.op(), self.edges.len()) else {
            panic!("no figure")
        };
        let (first, number) = (formula.arg(0), || formula.arg(1).value().unwrap().number());
        let (zeros, nowhere) = (vec![Number::ZERO; count], vec![false; count]);
        match (chance, first.op()) {
            (Chance::Probability, Op::Temporal(Temporal::Eventually, Some(window))) => {
                let goal = self.truths(first.arg(0));
                self.ahead(goal.iter().map(|&it| i64::from(it).into()).collect(), &zeros, &goal, &window.to)
            }
            (Chance::Expected, _) => self.ahead(
                self.of_markings(|it| reward(self.graph, first, it, None)),
                &zeros,
                &nowhere,
                number(),
            ),
            (Chance::Within, _) => self.ahead(zeros, &self.gains(first), &nowhere, number()),
            (Chance::Before, _) => self.before(self.gains(first), &self.truths(formula.arg(1)), &Number::ONE),
            (Chance::Discounted, _) => {
                let fading = Number::from_f64(-number().to_f64().ln()).unwrap();
                let short = &(&fading * &(1i64 << 40).into()).round() * &Number::fraction(1, 1 << 40);
                self.before(self.gains(first), &nowhere, &(&Number::ONE - &(&short * &self.tick)))
            }
            _ => panic!("no oracle"),
        }
    }

    /// From the values at a time to the first one. A closed moment keeps its own.
    fn ahead(&self, last: Vec<Number>, gains: &[Number], closed: &[bool], time: &Number) -> Number {
        let step = |at: usize, values: &[Number]| {
            &gains[at] + &sum(self.edges[at].iter().map(|(target, chance, _)| chance * &values[*target]))
        };
        let open = |takes_time: bool| {
            (0..last.len()).filter(move |&at| !closed[at] && self.takes_time[at] == takes_time)
        };
        let resolved = |mut values: Vec<Number>| loop {
            let changes = open(false).rev().filter(|&at| {
                let new = step(at, &values);
                std::mem::replace(&mut values[at], new) != values[at]
            });
            if changes.count() == 0 {
                return values;
            }
        };
        let earlier = |values: Vec<Number>, _| {
            let mut next = values.clone();
            open(true).for_each(|at| next[at] = step(at, &values));
            resolved(next)
        };
        (0..self.count(time)).fold(resolved(last.clone()), earlier).swap_remove(0)
    }

    /// What is earned before a goal that is sure to come, if each tick scales the rest by a factor. The moments are
    /// eliminated one by one, those that few others lead to first.
    fn before(&self, mut gains: Vec<Number>, goal: &[bool], factor: &Number) -> Number {
        let row = |at: usize| {
            let own = self.edges[at].iter().filter(|edge| !goal[at] && !goal[edge.0]);
            let scale = if self.takes_time[at] { factor } else { &Number::ONE };
            let each = own.map(|(target, chance, _)| (*target, chance * scale)).into_grouping_map();
            BTreeMap::from_iter(each.reduce(|all, _, chance| &all + &chance))
        };
        let mut rows: BTreeMap<usize, BTreeMap<usize, Number>> =
            (0..gains.len()).map(|at| (at, row(at))).collect();
        let arrivals = rows.values().flat_map(BTreeMap::keys).copied().counts();
        let least_left = |at: usize| self.moments[at].1.values().min().copied();
        let order = (1..gains.len())
            .sorted_by_key(|&at| (least_left(at).is_none(), least_left(at), arrivals.get(&at)));
        for pivot in order.chain([0]) {
            let mut own = rows.remove(&pivot).unwrap();
            let leaves = &Number::ONE - &own.remove(&pivot).unwrap_or(Number::ZERO);
            gains[pivot] = gains[pivot].divide(&leaves).unwrap();
            for (&source, row) in &mut rows {
                let Some(chance) = row.remove(&pivot) else { continue };
                gains[source] = &gains[source] + &(&chance * &gains[pivot]);
                let share = chance.divide(&leaves).unwrap();
                for (target, more) in &own {
                    let old = row.entry(*target).or_insert(Number::ZERO);
                    *old = &*old + &(&share * more);
                }
            }
        }
        if goal[0] { Number::ZERO } else { gains.swap_remove(0) }
    }
}
