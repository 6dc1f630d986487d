//! A best strategy for one measure, as a table of markings, and the net that follows it.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use pnc_core::{Control, StateId, Stop};
use pnc_markov::{Figure, Set};
use pnc_net::{Definition, Expr, Firing, Marking, Net, Op, Reading, State, Timing, Type, Value};
use pnc_source::Span;

use crate::evaluate::{Evaluation, precise};
use crate::explore::Explored;
use crate::split::Probes;
use crate::{Form, Lumping};

const MOST_ROWS: usize = 2_000_000;

/// It has a row for each reachable marking, starting with the initial one.
pub struct Strategy(pub Vec<Row>);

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
        if process.states() > MOST_ROWS {
            return Err(Stop::beyond(format!("it would have more than {MOST_ROWS} rows")));
        }
        let solution = Evaluation::new(&explored, control).refined(|evaluation| {
            let solution = evaluation.solve(measured, true)?;
            precise(solution.figures[0].clone()).map(|_| solution)
        })?;
        let choices = solution
            .strategy
            .ok_or_else(|| Stop::beyond("its best decisions depend on how many steps are left"))?;
        let decision = |choice: usize| {
            let firing = reader.firing(explored.kind(process.edges(choice).next()?.1)?.step);
            (net.transition(firing.transition).timing == Timing::Decision).then_some(firing)
        };
        let (mut visited, mut waiting) = (Set::with_capacity(process.states()), vec![0]);
        while let Some(state) = waiting.pop() {
            let own = process.choices(state).filter(|&choice| decision(choice) == decision(choices[state]));
            let is_new = !visited.put(state);
            waiting.extend(
                own.filter(|_| is_new).flat_map(|choice| process.edges(choice)).map(|(target, _)| target),
            );
        }
        let row = |(state, figure)| {
            control.poll().map(|()| Row {
                marking: reader.model.marking(&explored.states.store.state(state as StateId)),
                may_decide: process.choices(state).any(|choice| decision(choice).is_some()),
                decision: decision(choices[state]).cloned(),
                figure,
                is_visited: visited[state],
            })
        };
        solution.figures.into_iter().enumerate().map(row).try_collect().map(Strategy)
    }

    /// The net with guards that look up the marking, and let only the strategy's choice fire.
    pub fn imposed_on(&self, net: &Net) -> Result<Net, Stop> {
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
        for Row { marking, decision, .. } in self.0.iter().filter(|row| row.is_visited) {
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
            let variables =
                transition.rule.variables.iter().filter(|it| !matches!(it.definition, Definition::Let(_)));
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
