//! Tells what the components of a net do: statements, calls and variables, and none of the places and
//! transitions that were made of them.

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_net::{
    Evaluator, Event, EventKind, Expr, Firing, Name, Narration, Op, PlaceId, Property, State, Thread,
};
use pnc_portfolio::Evidence;

use crate::report::{Explanation, Statement};
use crate::tell::Teller;

pub(crate) struct Narrator<'a> {
    pub teller: &'a Teller<'a>,
    pub narration: &'a Narration,
}

impl Narrator<'_> {
    /// The statements of a firing, up to the one that faults.
    pub fn statements(&self, firing: &Firing, state: &State) -> Vec<Statement> {
        let (mut statements, mut frame) = (Vec::new(), firing.frame(self.teller.net));
        let variables = &self.teller.net.transition(firing.transition).rule.variables;
        variables
            .iter()
            .zip(&firing.binding)
            .filter(|(_, value)| value.is_none())
            .for_each(|(it, _)| frame.spoil(it.id));
        for event in self.narration.events.get(&firing.transition).into_iter().flatten() {
            let mut show =
                |expr: &Expr| Some(expr.ty().show(&Evaluator::in_state(state).value(expr, &mut frame).ok()?));
            let effect = self.effect(event, &mut show);
            let faults = effect.is_none();
            statements.push(Statement {
                within: event.within.to_string(),
                text: self.teller.sources.quote(event.span).unwrap_or_default(),
                effect: effect.unwrap_or_default(),
                source: self.teller.location(event.span),
            });
            if faults {
                break;
            }
        }
        statements
    }

    fn effect(&self, event: &Event, show: &mut dyn FnMut(&Expr) -> Option<String>) -> Option<String> {
        let mut listed = |values: &[(Name, Expr)], sign: &str| {
            let shown = values.iter().map(|(name, value)| Some(format!("{name}{sign} {}", show(value)?)));
            Some(shown.collect::<Option<Vec<_>>>()?.join(", "))
        };
        Some(match &event.kind {
            EventKind::Sets(name, value) => format!("{name} = {}", show(value)?),
            EventKind::Tests(condition) => show(condition)?,
            EventKind::Calls(name, values) => format!("calls {name}({})", listed(values, ":")?),
            EventKind::Meets(values) => format!("{}({}) takes place", event.within, listed(values, ":")?),
            EventKind::Receives(values) if values.is_empty() => "received".into(),
            EventKind::Receives(values) => listed(values, " =")?,
            EventKind::Waits => "is over".into(),
            EventKind::Returns(None) => "returns".into(),
            EventKind::Returns(Some(value)) => format!("returns {}", show(value)?),
            EventKind::Breaks(breach, values) => {
                format!("breaks {}", listed(values, "").map(|_| &breach.clause)?)
            }
        })
    }

    /// The explanation of a failed built-in check.
    pub fn of_check(&self, property: &Property, evidence: &Evidence) -> Option<Explanation> {
        let trace = evidence.trace.as_ref()?;
        let state = State::new(self.teller.net, &trace.last);
        if property.origin.name == Narration::RETURNS {
            let places = evidence.part.places();
            let thread = self.narration.threads.iter().find(|thread| places.contains(&thread.counter))?;
            let stop = stop_of(thread, &state)?;
            return Some(Explanation {
                part: stop.calls.first()?.clone(),
                finding: format!("can never return to `{}`", thread.name),
                source: self.teller.location(stop.span),
                waiting: self.waiting(&state),
                values: self
                    .locals(thread, &state)
                    .chain(self.variables(self.narration.variables.iter().copied(), &state))
                    .collect(),
                ..Explanation::default()
            });
        }
        trace.steps.iter().find_map(|step| self.breach(&step.firing)).or_else(|| {
            let last = trace.steps.last().map(|step| &step.firing);
            self.narration
                .invariants
                .iter()
                .find_map(|invariant| self.broken_invariant(invariant, &state, last))
        })
    }

    fn breach(&self, firing: &Firing) -> Option<Explanation> {
        let event = self.narration.events.get(&firing.transition)?.last()?;
        let EventKind::Breaks(breach, values) = &event.kind else { return None };
        let mut frame = firing.frame(self.teller.net);
        let value = |(name, expr): &(Name, Expr)| {
            Some((name.to_string(), expr.ty().show(&Evaluator::pure().value(expr, &mut frame).ok()?)))
        };
        Some(Explanation {
            part: self.teller.sources.quote(event.span).unwrap_or_default(),
            finding: "is false".into(),
            source: self.teller.location(event.span),
            values: values.iter().filter_map(value).collect(),
            clause: Some(breach.clause.clone()),
            blame: Some(breach.blame.clone()),
            ..Explanation::default()
        })
    }

    fn broken_invariant(
        &self,
        invariant: &Property,
        state: &State,
        last: Option<&Firing>,
    ) -> Option<Explanation> {
        let net = self.teller.net;
        if state.value(&invariant.formula).is_ok_and(|truth| truth.is_true()) {
            return None;
        }
        let (origin, places) = (&invariant.origin, invariant.formula.places());
        let name = if origin.name.is_empty() { String::new() } else { format!(" `{}`", origin.name) };
        let is_about = |name: &Name| places.iter().any(|&place| net.place_name(place) == name.as_str());
        let blame = last.map_or("the initial values".into(), |firing| {
            let mut events = self.narration.events.get(&firing.transition).into_iter().flatten();
            let writer =
                events.rfind(|event| matches!(&event.kind, EventKind::Sets(name, _) if is_about(name)));
            format!(
                "`{}`",
                writer.map_or_else(|| net.transition_name(firing.transition), |it| it.within.to_string())
            )
        });
        Some(Explanation {
            clause: Some(format!(
                "the invariant{name} of `{}`",
                net.path(&net.instances[origin.instance.index()].origin)
            )),
            blame: Some(blame),
            ..self.teller.in_state(invariant, state, &invariant.formula)
        })
    }

    /// Adds the variables whose values an explanation lacks, and for a deadlock, who waits where.
    pub fn add_state(
        &self,
        explained: &pnc_net::Explanation,
        is_deadlock: bool,
        state: &State,
        explanation: &mut Explanation,
    ) {
        let mut places: Vec<PlaceId> = explained.tokens.iter().map(|(place, _)| *place).collect();
        if is_deadlock {
            explanation.waiting = self.waiting(state);
            places = self.narration.variables.clone();
        } else if matches!(explained.part.op(), Op::Fold(..)) {
            places.extend(explained.part.places());
        }
        places.retain(|&place| self.narration.is_variable(place));
        explanation.values.extend(self.variables(places.into_iter(), state));
    }

    fn variables(&self, places: impl Iterator<Item = PlaceId>, state: &State) -> IndexMap<String, String> {
        places
            .filter_map(|place| Some((self.teller.net.place_name(place), self.value_in(place, state)?)))
            .collect()
    }

    fn locals(&self, thread: &Thread, state: &State) -> impl Iterator<Item = (String, String)> {
        let locals = stop_of(thread, state).into_iter().flat_map(|stop| &stop.locals);
        locals
            .filter_map(|(name, place)| Some((name.to_string(), self.value_in(*place, state)?)))
            .collect_vec()
            .into_iter()
    }

    fn value_in(&self, place: PlaceId, state: &State) -> Option<String> {
        let (value, _) = state.marking().bag(place).iter().next()?;
        Some(self.teller.net.place(place).ty.show(value))
    }

    /// Where each thread stands that cannot take a step.
    fn waiting(&self, state: &State) -> Vec<String> {
        let moves = |thread: &Thread| {
            let mut changed = state
                .firings()
                .into_iter()
                .flatten()
                .map(|it| &self.teller.net.transition(it.transition).rule);
            changed.any(|rule| rule.arcs.iter().any(|arc| arc.place == thread.counter))
        };
        let told = |thread: &Thread| {
            let stop = stop_of(thread, state).filter(|_| !moves(thread))?;
            let calls = stop.calls.iter().map(|call| format!(" in `{call}`")).rev().join(",");
            let at = self.teller.location(stop.span).map(|at| format!(" at {at}")).unwrap_or_default();
            Some(format!("`{}` waits{at}{calls}", thread.name))
        };
        self.narration.threads.iter().filter_map(told).collect()
    }
}

fn stop_of<'a>(thread: &'a Thread, state: &State) -> Option<&'a pnc_net::Stop> {
    let (position, _) = state.marking().bag(thread.counter).iter().next()?;
    thread.stops.get(position.position() as usize)
}
