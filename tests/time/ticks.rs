//! The right answers for a timed net, from a graph in which time passes one unit at a time.

use std::collections::BTreeSet;

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_net::{
    Bag, Expr, Firing, Marking, Measure, Moment, Net, Op, PlaceId, Property, State, Temporal, Transition,
    TransitionId, Type, Value,
};
use pnc_portfolio::Verdict;

use crate::support::oracle::{Graph, NoAnswer, is_tame};

/// The untimed oracle would take too long on more.
const MOST_GUESSES: usize = 10_000;

pub struct Ticks<'a> {
    net: &'a Net,
    moments: IndexSet<Moment>,
    nodes: Vec<Node>,
}

struct Node {
    tick: Option<usize>,
    firings: Vec<(Firing, usize)>,
    can_fault: bool,
    has_ended: bool,
}

/// All that can be reached from the start.
fn closure<T: Clone + Eq + std::hash::Hash>(start: Vec<T>, mut next: impl FnMut(T) -> Vec<T>) -> IndexSet<T> {
    let (mut found, mut position) = (IndexSet::from_iter(start), 0);
    while let Some(item) = found.get_index(position).cloned() {
        found.extend(next(item));
        position += 1;
    }
    found
}

impl<'a> Ticks<'a> {
    pub fn of(net: &'a Net, most: usize) -> Option<Ticks<'a>> {
        let (mut moments, mut nodes) = (IndexSet::from([Moment::start(net).ok()?]), Vec::new());
        while let Some(moment) = moments.get_index(nodes.len()).cloned() {
            is_tame(net, &moment.marking).then_some(())?;
            let all = moment.firings(net).ok().filter(|all| all.len() < 16)?;
            if moments.len() > most || moment.marking.bags().any(|(_, bag)| bag.total() > 20) {
                return None;
            }
            let mut firings = Vec::new();
            for firing in all.iter().filter(|firing| firing.change().is_some()) {
                firings.push((firing.clone(), moments.insert_full(moment.after(net, firing).ok()?).0));
            }
            let tick = moment.later(1).map(|later| moments.insert_full(later).0);
            let (can_fault, has_ended) = (firings.len() < all.len(), moment.has_ended(net).ok()?);
            nodes.push(Node { tick, firings, can_fault, has_ended });
        }
        Some(Ticks { net, moments, nodes })
    }

    pub fn counts(&self) -> Verdict {
        let markings = self.moments.iter().map(|moment| &moment.marking);
        let by_marking = markings.clone().zip(&self.nodes).into_group_map();
        let firings = |nodes: &Vec<&Node>| {
            // Two firings of one binding may even have the same effect.
            let all = nodes
                .iter()
                .flat_map(|node| node.firings.iter().counts_by(|(it, _)| (it.transition, &it.binding)));
            all.unique().map(|(_, count)| count).sum::<usize>()
        };
        let firings = Some(by_marking.values().map(firings).sum::<usize>().into());
        Verdict::Counts { states: by_marking.len().into(), firings }
    }

    pub fn time_passes(&self) -> bool {
        (0..self.nodes.len()).all(|start| {
            let at_once =
                closure(vec![start], |at| self.nodes[at].firings.iter().map(|(_, to)| *to).collect());
            at_once
                .iter()
                .map(|&at| &self.nodes[at])
                .any(|it| it.tick.is_some() || (it.has_ended && it.can_fault))
        })
    }

    /// Without a firing, no `fires` is true.
    fn holds(&self, condition: &Expr, at: usize, firing: Option<&Firing>) -> bool {
        let of_state = condition.rewrite(&mut |node| {
            let fires = || firing.is_some_and(|firing| firing.satisfies(self.net, node).unwrap());
            matches!(node.op(), Op::Fires(_)).then(|| Expr::truth(fires()))
        });
        State::new(self.net, &self.moments[at].marking).value(&of_state).unwrap().is_true()
    }

    /// The truths that the runs from a moment give to a formula with a `within`.
    fn window(&self, formula: &Expr, start: usize) -> BTreeSet<bool> {
        let Op::Temporal(operator, Some(window)) = formula.op() else { panic!("it has a window") };
        let [from, to] = [&window.from, &window.to].map(|end| end.to_i64().unwrap());
        let (sought, mut truths) = (*operator != Temporal::Always, BTreeSet::new());
        let is_goal = |at, firing| self.holds(formula.args().last().unwrap(), at, firing) == sought;
        closure(vec![(start, 0)], |(at, time)| {
            let node = &self.nodes[at];
            let is_met = (from..=to).contains(&time) && is_goal(at, None);
            if is_met || time > to || (*operator == Temporal::Until && !self.holds(formula.arg(0), at, None))
            {
                truths.insert(is_met == sought);
                return Vec::new();
            }
            let (met, others): (Vec<_>, Vec<_>) =
                node.firings.iter().partition(|(firing, _)| time >= from && is_goal(at, Some(firing)));
            truths.extend(met.first().map(|_| sought));
            let later = if node.has_ended { Some(at) } else { node.tick };
            others.iter().map(|(_, to)| (*to, time)).chain(later.map(|to| (to, time + 1))).collect()
        });
        truths
    }

    fn wait(&self, measure: &Expr) -> Verdict {
        let (goal, cause, endless) = (measure.arg(0), measure.args().get(1), self.nodes.len());
        let mut times = BTreeSet::new();
        let event = |times: &mut BTreeSet<usize>, waited: Option<usize>, at, firing: Option<&Firing>| {
            let happens = |it: &Expr| it.reads_runs() == firing.is_some() && self.holds(it, at, firing);
            if goal.reads_runs() && cause == Some(goal) && happens(goal) {
                times.extend(waited);
                return Some(0);
            }
            let waited = waited.or(cause.is_some_and(happens).then_some(0));
            if happens(goal) {
                times.extend(waited)
            } else {
                return waited;
            }
            None
        };
        let start = (0, event(&mut times, cause.is_none().then_some(0), 0, None));
        closure(vec![start], |(at, waited)| {
            let (node, mut next) = (&self.nodes[at], Vec::new());
            if waited.is_some_and(|waited| waited == endless || node.has_ended) {
                times.insert(endless);
                return next;
            }
            next.extend(node.tick.map(|to| (to, waited.map(|waited| waited + 1))));
            for (firing, to) in &node.firings {
                let waited = event(&mut times, waited, at, Some(firing));
                next.push((*to, event(&mut times, waited, *to, None)));
            }
            next
        });
        let is_latest = *measure.op() == Op::Measure(Measure::Latest);
        match if is_latest { times.last() } else { times.first() } {
            Some(&time) if time < endless => Verdict::Value(Some(time.into())),
            // Where time stops, a wait may neither end nor grow.
            None if cause.is_some_and(|cause| !self.ever(cause)) => Verdict::Value(None),
            _ => Verdict::Unbounded(Vec::new()),
        }
    }

    fn ever(&self, cause: &Expr) -> bool {
        self.nodes.iter().enumerate().any(|(at, node)| {
            self.holds(cause, at, None)
                || node.firings.iter().any(|(firing, _)| self.holds(cause, at, Some(firing)))
        })
    }

    /// A `within` must stand right under a `some` or an `every`, or where all runs must meet it.
    pub fn verdict(&self, formula: &Expr) -> Result<Verdict, NoAnswer> {
        match formula.op() {
            Op::Measure(Measure::Earliest | Measure::Latest) => return Ok(self.wait(formula)),
            _ if *formula == Property::time_passes().formula => {
                return Ok(Verdict::Truth(self.time_passes()));
            }
            _ if *formula == Property::in_range().formula => {
                return Ok(Verdict::Truth(!self.nodes.iter().any(|node| node.can_fault)));
            }
            _ => {}
        }
        // The untimed oracle does the rest. It learns of time from places that the net does not have.
        let mut facts = Vec::new();
        let divergent = self.timeless(formula, &mut facts);
        let divergent = if formula.ty().is_number() { divergent } else { self.on_divergent(true, divergent) };
        let (mut net, end) = (self.net.clone(), TransitionId::at(self.net.transitions.len()));
        let mut never = Transition::default();
        never.rule.guards.push(Expr::truth(false));
        net.transitions.push(never);
        // A state is a moment just after a step, whether that step took time, and whether the run has ended.
        let steps = |(at, _, has_ended): (usize, bool, bool)| {
            let waits = closure(vec![(at, false)], |(at, _)| {
                Vec::from_iter(self.nodes[at].tick.map(|to| (to, true)))
            });
            let mut steps = Vec::new();
            for (later, took_time) in waits.into_iter().filter(|_| !has_ended) {
                let node = &self.nodes[later];
                steps.extend(
                    node.firings.iter().map(|(firing, to)| (firing.clone(), (*to, took_time, false))),
                );
                steps.extend(node.has_ended.then(|| (Firing::named(end, Vec::new()), (later, true, true))));
            }
            let key = |(firing, to): &(Firing, _)| (firing.transition, firing.binding.clone(), *to);
            steps.into_iter().unique_by(key).collect_vec()
        };
        let states =
            closure(vec![(0, false, false)], |state| steps(state).into_iter().map(|(_, to)| to).collect());
        let mut operators = 0;
        divergent.visit(&mut |node| operators += usize::from(matches!(node.op(), Op::Temporal(..))));
        if states.iter().map(|&state| steps(state).len()).sum::<usize>() << operators.min(20) > MOST_GUESSES {
            return Err(NoAnswer);
        }
        let marking = |(number, &(at, took_time, _)): (usize, &(usize, bool, bool))| -> Marking {
            let truths = facts.iter().map(|truths: &Vec<bool>| truths[at].into());
            let more = [took_time.into()].into_iter().chain(truths).chain([number as u64]);
            let own = self.moments[at].marking.bags().map(|(_, bag)| bag.clone());
            own.chain(more.map(|count| Bag::of(Value::Unit, count).unwrap())).collect()
        };
        let edges = |&state: &_| {
            steps(state).into_iter().map(|(firing, to)| (firing, states.get_index_of(&to).unwrap())).collect()
        };
        let (markings, edges) =
            (states.iter().enumerate().map(marking).collect(), states.iter().map(edges).collect());
        Graph { net: &net, markings, edges, depths: Vec::new() }.verdict(&divergent)
    }

    fn fact(&self, number: usize) -> Expr {
        let count = Expr::count(PlaceId::at(self.net.places.len() + number), &Type::Unit);
        Expr::logic(Op::Gt, [count, Expr::integer(0)])
    }

    /// Where time can stop, only reachability is decided, and all runs count for that.
    fn on_divergent(&self, is_every: bool, formula: Expr) -> Expr {
        let diverges =
            Expr::temporal(Temporal::Always, [Expr::temporal(Temporal::Eventually, [self.fact(0)])]);
        match is_every {
            _ if !self.time_passes() => formula,
            true => Expr::logic(Op::Or, [diverges.negated(), formula]),
            false => Expr::logic(Op::And, [diverges, formula]),
        }
    }

    fn timeless(&self, formula: &Expr, facts: &mut Vec<Vec<bool>>) -> Expr {
        formula.rewrite(&mut |node| {
            let (is_every, inner) = match node.op() {
                Op::Temporal(Temporal::Some, _) => (false, node.arg(0)),
                Op::Temporal(Temporal::Every, _) => (true, node.arg(0)),
                Op::Temporal(_, Some(_)) => (true, node),
                _ => return None,
            };
            if let Op::Temporal(_, Some(_)) = inner.op() {
                let truth = |at| self.window(inner, at).contains(&!is_every) != is_every;
                facts.push((0..self.nodes.len()).map(truth).collect());
                return Some(self.fact(facts.len()));
            }
            Some(node.with(node.op().clone(), vec![self.on_divergent(is_every, self.timeless(inner, facts))]))
        })
    }
}
