//! A best strategy for one measure, as a table of markings, and the net that follows it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use pnc_core::{Control, StateId, Stop};
use pnc_markov::{Figure, Scope, Set, Solution};
use pnc_net::{
    ArcKind, Bag, Expr, Firing, Marking, Net, NetArc, Number, Op, Origin, Place, PlaceId, Reading, State,
    Timing, Type, Value,
};
use pnc_source::Span;

use crate::evaluate::{Evaluation, precise};
use crate::explore::Explored;
use crate::split::Probes;
use crate::{Form, Lumping, Measured, Quantity};

const MOST_ROWS: usize = 2_000_000;

pub struct Strategy {
    /// For a measure with a bound on steps, it has one more place, which counts those that are left.
    pub net: Net,
    /// One for each of its reachable markings, starting with the initial one.
    pub rows: Vec<Row>,
}

pub struct Row {
    pub marking: Marking,
    /// Whether a decision is enabled.
    pub may_decide: bool,
    /// None leaves it to chance.
    pub decision: Option<Firing>,
    /// The measure, from this marking on.
    pub figure: Figure,
    /// Whether a run that follows the strategy may come here.
    pub is_visited: bool,
}

/// How many steps it looks ahead, if it has a bound.
fn bound(measured: &Measured) -> Option<Number> {
    match &measured.quantity {
        Quantity::Until { window, .. } => window.as_ref().map(|window| window.to.floor()),
        Quantity::Next(_) => Some(Number::ONE),
        _ => measured.horizon().map(Number::floor),
    }
}

fn plain_tokens(count: usize) -> Bag {
    Bag::of(Value::Unit, count as u64).expect("there are no more steps than rows")
}

/// The net with a last place, from which each firing takes one of so many tokens, if there is one.
fn counting_down(net: &Net, steps: usize) -> Net {
    let (mut counting, counter) = (net.clone(), PlaceId::at(net.places.len()));
    let origin = Origin::top("(steps left)", Span::NONE);
    counting.places.push(Place { origin, ty: Type::Unit, initial: plain_tokens(steps), aliases: Vec::new() });
    let count = Expr::arithmetic(Op::Min, [Expr::count(counter, &Type::Unit), Expr::integer(1)]);
    let arc = NetArc::new(ArcKind::Take, counter, count, Expr::unit(), Span::NONE);
    counting.transitions.iter_mut().for_each(|transition| transition.rule.arcs.push(arc.clone()));
    counting
}

impl Strategy {
    pub fn best_for(net: &Arc<Net>, formula: &Expr, control: &Control) -> Result<Strategy, Stop> {
        if net.reading() != Reading::Decision {
            return Err(Stop::beyond("the net has no `decision`"));
        }
        let (mut probes, form) = (Probes::default(), Form::of(net, formula)?);
        let Form::Measured(measured) = &form else {
            return Err(Stop::beyond("it is not just the `highest` or `lowest` of one figure"));
        };
        probes.watch(&form)?;
        let explored = Explored::new(net, probes, Lumping::Never, control)?;
        let (process, reader) = (&explored.process, &explored.reader);
        let (states, layers) = (process.states(), &bound(measured).unwrap_or(Number::ZERO) + &Number::ONE);
        if &layers * &states.into() > MOST_ROWS.into() {
            return Err(Stop::beyond(format!(
                "its markings, times its steps if it counts them, are more than {MOST_ROWS}"
            )));
        }
        // A position among the figures is a state, with a number of steps that are left.
        let start = |solution: &Solution| solution.figures.len() - states;
        let solution = Evaluation::new(&explored, control).refined(|evaluation| {
            let solution = evaluation.solve(measured, Scope::Stepwise)?;
            precise(solution.figures[start(&solution)].clone()).map(|_| solution)
        })?;
        let (steps, choices) =
            (start(&solution) / states, solution.strategy.as_ref().expect("it was asked for"));
        let decision = |choice: usize| {
            let firing = reader.firing(explored.kind(process.edges(choice).next()?.1)?.step);
            (net.transition(firing.transition).timing == Timing::Decision).then_some(firing)
        };
        let reached = |is_taken: &dyn Fn(usize, usize) -> bool| {
            let (mut found, mut waiting) = (Set::with_capacity(choices.len()), vec![start(&solution)]);
            while let Some(at) = waiting.pop() {
                if !found.put(at) {
                    let taken = process.choices(at % states).filter(|&choice| is_taken(at, choice));
                    let layer = (at / states).saturating_sub(1) * states;
                    waiting.extend(taken.flat_map(|choice| process.edges(choice)).map(|(to, _)| layer + to));
                }
            }
            found
        };
        let visited = reached(&|at, choice| decision(choice) == decision(choices[at]));
        let row = |at: usize| {
            let marking = reader.model.marking(&explored.states.store.state((at % states) as StateId));
            let counter = (steps > 0).then(|| plain_tokens(at / states));
            control.poll().map(|()| Row {
                marking: marking.bags().map(|(_, bag)| bag.clone()).chain(counter).collect(),
                may_decide: process.choices(at % states).any(|choice| decision(choice).is_some()),
                decision: decision(choices[at]).cloned(),
                figure: solution.figures[at].clone(),
                is_visited: visited[at],
            })
        };
        let in_order = reached(&|_, _| true).into_ones().sorted_by_key(|at| Reverse(at / states));
        let net = if steps > 0 { counting_down(net, steps) } else { Net::clone(net) };
        Ok(Strategy { net, rows: in_order.map(row).try_collect()? })
    }

    /// The net with guards that look up the marking, and let only the strategy's choice fire.
    pub fn closed_loop(&self) -> Result<Net, Stop> {
        let net = &self.net;
        let changing = net.place_ids().zip(net.constant_places()).filter(|(_, constant)| !constant);
        let contents = changing.map(|(place, _)| match &net.place(place).ty {
            Type::Unit => Expr::count(place, &Type::Unit),
            ty => Expr::new(
                Op::Tokens(place),
                vec![Expr::wildcard(ty.clone())],
                Type::list_of(ty.clone()),
                Span::NONE,
            ),
        });
        let contents = contents.collect_vec();
        let (mut chosen, mut bindings) = (BTreeMap::new(), vec![BTreeMap::new(); net.transitions.len()]);
        for Row { marking, decision, .. } in self.rows.iter().filter(|row| row.is_visited) {
            let state = State::new(net, marking);
            let key: Vec<Value> =
                contents.iter().map(|it| state.value(it)).try_collect().map_err(Stop::beyond)?;
            chosen.insert(
                key.clone(),
                Value::from(decision.as_ref().map_or(-1, |it| i64::from(it.transition.0))),
            );
            if let Some(Firing { transition, binding, .. }) = decision {
                bindings[transition.index()].insert(key, binding.iter().flatten().cloned().collect());
            }
        }
        let is_looked_up = |table: &Arc<BTreeMap<_, _>>, wanted: Expr| {
            let found =
                Expr::new(Op::Lookup(table.clone()), contents.clone(), wanted.ty().clone(), Span::NONE);
            Expr::logic(Op::Eq, [found, wanted])
        };
        let (chosen, mut imposed) = (Arc::new(chosen), net.clone());
        for ((number, transition), bindings) in (0i64..).zip(&mut imposed.transitions).zip(bindings) {
            let is_decision = transition.timing == Timing::Decision;
            let mut tests = vec![is_looked_up(&chosen, Expr::integer(if is_decision { number } else { -1 }))];
            let variables = transition.rule.variables.iter().filter(|it| transition.is_telling(it));
            let (values, types): (Vec<_>, Vec<_>) = variables.map(|it| (it.expr(), it.ty.clone())).unzip();
            if is_decision && !values.is_empty() {
                tests.push(is_looked_up(
                    &Arc::new(bindings),
                    Expr::new(Op::Build, values, Type::tuple(types), Span::NONE),
                ));
            }
            transition.rule.guards.push(Expr::logic(Op::And, tests));
        }
        Ok(imposed)
    }
}
