//! Puts outcomes and traces into the user's own names.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_core::Stop;
use pnc_net::{
    Bag, Clock, Expr, Firing, Marking, Moment, Net, Op, Participant, PlaceId, Printer, Property, Remark,
    State, Type, Value, Variable, settling,
};
use pnc_portfolio::{Evidence, Outcome, Query, Verdict};
use pnc_source::{Sources, Span, abridged};

use crate::narrate::Narrator;
use crate::report::{self, Explanation, Location, Step, Tokens};

pub struct Teller<'a> {
    pub net: &'a Net,
    pub sources: &'a Sources,
}

/// The values of the loop variables for which a constant was worked out.
fn round_of(property: &Property, node: &Expr) -> Vec<(String, String)> {
    let values = property.settled(node).into_iter().flat_map(|settled| &settled.values);
    values.map(|(name, value)| (name.to_string(), value.clone())).collect()
}

impl Teller<'_> {
    fn narrator(&self) -> Option<Narrator<'_>> {
        self.net.narration.as_deref().map(|narration| Narrator { teller: self, narration })
    }

    pub fn location(&self, span: Span) -> Option<Location> {
        Location::of(self.sources, span)
    }

    /// The source text of an expression, if it was written in PNS.
    fn written(&self, expr: &Expr) -> Option<String> {
        self.sources.quote(expr.span()).filter(|text| !text.starts_with('<'))
    }

    pub fn text(&self, expr: &Expr) -> String {
        self.written(expr).unwrap_or_else(|| Printer::of(self.net).expr(expr))
    }

    pub fn undecided(&self, property: &Property, reason: &str) -> report::Outcome {
        report::Outcome {
            name: self.net.path(&property.origin),
            verdict: Some(report::Verdict::Unknown),
            formula: (property.origin.span != Span::NONE).then(|| self.text(&property.formula)),
            source: self.location(property.origin.span),
            requirements: property.requirements.iter().map(ToString::to_string).collect(),
            reason: Some(reason.into()),
            notes: property.notes.clone(),
            ..report::Outcome::default()
        }
    }

    pub fn outcome(&self, property: &Property, outcome: &Outcome) -> report::Outcome {
        let mut told = self.undecided(property, "");
        (told.engine, told.seconds) =
            (outcome.engine.into(), (outcome.time.as_secs_f64() * 1e4).round() / 1e4);
        (told.verdict, told.value, told.reason) = match &outcome.verdict {
            Verdict::Truth(true) => (Some(report::Verdict::Holds), None, None),
            Verdict::Truth(false) => (Some(report::Verdict::Fails), None, None),
            Verdict::Value(Some(number)) => {
                (None, Some(property.formula.ty().show(&number.clone().into())), None)
            }
            Verdict::Figure(figure) => (None, Some(figure.to_string()), None),
            Verdict::Value(None) => (None, Some("none".into()), None),
            Verdict::Unbounded(_) => (None, Some("inf".into()), None),
            other => (told.verdict, None, self.reason(other)),
        };
        let bounds = |figure| report::Bounds::of(figure, outcome.figures.confidence);
        match &outcome.verdict {
            Verdict::Figure(figure) => told.bounds = Some(bounds(figure)),
            _ => told
                .figures
                .extend(outcome.figures.parts.iter().map(|(part, it)| (self.text(part), bounds(it)))),
        }
        told.internal_error = matches!(outcome.verdict, Verdict::Broken(_));
        if let Some(evidence) = &outcome.evidence {
            (told.trace, told.explanation) = self.evidence(property, evidence, &outcome.verdict);
            told.explanation =
                self.by_constant(property, &evidence.part, &outcome.verdict).or(told.explanation);
            if let Some(narrator) = self.narrator().filter(|it| it.narration.checks.contains(property)) {
                told.explanation = narrator.of_check(property, evidence);
                told.trace.iter_mut().for_each(|trace| trace.remarks.clear());
            }
        }
        told
    }

    pub fn counts(&self, query: &Query, outcome: &Outcome, run: &mut report::Run) {
        if let Query::Classes = query {
            run.classes = match &outcome.verdict {
                Verdict::Value(classes) => classes.as_ref().map(ToString::to_string),
                Verdict::Unbounded(_) => Some("inf".into()),
                _ => None,
            };
            run.reason = self.reason(&outcome.verdict).or(run.reason.take());
            return;
        }
        run.reason = self.reason(&outcome.verdict);
        (run.states, run.firings) = match &outcome.verdict {
            Verdict::Counts { states, firings } => {
                (Some(states.to_string()), firings.as_ref().map(ToString::to_string))
            }
            Verdict::Unbounded(_) => (Some("inf".into()), Some("inf".into())),
            _ => (None, None),
        };
    }

    fn reason(&self, verdict: &Verdict) -> Option<String> {
        let names = |places: &[PlaceId]| {
            abridged(places.iter().map(|&place| format!("`{}`", self.net.place_name(place))))
        };
        Some(match verdict {
            Verdict::Unknown { stop, states, growing } => {
                let after = if *states > 1 && !matches!(stop, Stop::NotNeeded) {
                    format!(" after {states} states")
                } else {
                    String::new()
                };
                let growing = if growing.is_empty() {
                    String::new()
                } else {
                    format!("; {} kept growing", names(growing))
                };
                format!("{stop}{after}{growing}")
            }
            Verdict::Unbounded(places) => format!("{} can grow without bound", names(places)),
            Verdict::Undefined => "it has no value in a reachable state".into(),
            Verdict::Broken(problem) => format!("internal error: {problem}"),
            _ => return None,
        })
    }

    /// A run that explains no property.
    pub fn trace(&self, trace: &pnc_net::Trace) -> report::Trace {
        let (mut marking, mut touched) = (self.net.initial_marking(), BTreeSet::new());
        let steps =
            trace.steps.iter().map(|step| self.step(&step.firing, &mut marking, &mut touched)).collect();
        report::Trace { start: self.start(touched), steps, ..report::Trace::default() }
    }

    fn start(&self, places: BTreeSet<PlaceId>) -> Vec<Tokens> {
        places
            .into_iter()
            .flat_map(|place| self.beyond(place, &self.net.place(place).initial, &Bag::default()))
            .collect()
    }

    fn evidence(
        &self,
        property: &Property,
        Evidence { part, trace, condition }: &Evidence,
        verdict: &Verdict,
    ) -> (Option<report::Trace>, Option<Explanation>) {
        let Some(trace) = trace else {
            return (None, (*verdict == Verdict::Truth(false)).then(|| self.whole_part(part, "is false")));
        };
        let (mut marking, mut touched) = (self.net.initial_marking(), BTreeSet::new());
        let (mut steps, mut remarks) = (Vec::new(), Vec::new());
        for after in 0..=trace.steps.len() {
            for Remark { formula, truth, .. } in trace.remarks.iter().filter(|remark| remark.after == after) {
                let explanation = match formula.reads_runs() {
                    true => self.whole_part(formula, &format!("is {truth}")),
                    false => self.in_state(property, &State::new(self.net, &marking), formula),
                };
                remarks.push(report::Remark { after, explanation });
            }
            steps.extend(
                trace.steps.get(after).map(|step| self.step(&step.firing, &mut marking, &mut touched)),
            );
        }
        let state = State::new(self.net, &trace.last);
        let explanation = match condition {
            Some(condition) if *condition.op() == Op::Faulty => {
                let ripe = trace.times.as_ref().and_then(|(_, last)| last.firings(self.net).ok());
                let firings = ripe.as_deref().or_else(|| state.firings().ok()).unwrap_or_default();
                let faulty = firings.iter().find(|firing| firing.change().is_none());
                steps.extend(faulty.map(|firing| self.step(firing, &mut marking, &mut touched)));
                None
            }
            Some(condition) => Some(self.in_state(property, &state, condition)),
            None if *property == Property::time_passes() => {
                trace.times.as_ref().map(|(_, last)| self.standstill(last))
            }
            None if *verdict == Verdict::Truth(false) => {
                Some(self.whole_part(part, "is refuted by this run"))
            }
            None => Some(self.whole_part(part, "is shown by this run")),
        };
        touched.extend(condition.iter().flat_map(Expr::places));
        let start = self.start(touched);
        let time = trace.times.as_ref().map(|(timeline, _)| report::Time(timeline.end.into()));
        if let Some((timeline, _)) = &trace.times {
            let times = timeline.steps.iter().chain([&timeline.end]);
            steps
                .iter_mut()
                .zip(times)
                .for_each(|(step, time)| step.time = Some(report::Time((*time).into())));
        }
        let repeats_from = trace.repeats_from;
        (
            Some(report::Trace { start, steps, repeats_from, remarks, time, ..report::Trace::default() }),
            explanation,
        )
    }

    /// Why time cannot pass from this moment on.
    fn standstill(&self, last: &Moment) -> Explanation {
        let ripe = last.firings(self.net).unwrap_or_default();
        let reason = |due: &Clock| {
            let can_fire =
                ripe.iter().any(|firing| self.net.steps_like(due.transition).contains(&firing.transition));
            let why = if can_fire {
                "is due, and leads only to steps that take no time"
            } else {
                "is due, but outranked"
            };
            let spontaneous = self.net.transition(due.transition).parts.first().map(|part| part.name.clone());
            format!("`{}` {why}", spontaneous.unwrap_or_else(|| self.net.transition_name(due.transition)))
        };
        let waiting = last.due().map(reason).unique().collect();
        Explanation { waiting, ..Explanation::new("time".into(), "can never pass again".into()) }
    }

    /// For a verdict that was settled at compile time.
    fn by_constant(&self, property: &Property, part: &Expr, verdict: &Verdict) -> Option<Explanation> {
        let Verdict::Truth(truth) = *verdict else { return None };
        let node = match part.value() {
            // Splitting the property has negated it, and so lost its place in the text.
            Some(_) => settling(&property.formula, truth)?,
            None => settling(part, truth).or_else(|| settling(part, !truth))?,
        };
        self.of_constant(property, node)
    }

    fn of_constant(&self, property: &Property, node: &Expr) -> Option<Explanation> {
        let cause = property.settled(node).map_or(node, |settled| &settled.cause);
        Some(Explanation {
            finding: format!("is {}", cause.value()?.is_true()),
            part: self.written(cause)?,
            source: self.location(cause.span()),
            values: round_of(property, node).into_iter().collect(),
            ..Explanation::default()
        })
    }

    /// The tokens of one bag that another lacks.
    pub fn beyond(&self, place: PlaceId, bag: &Bag, other: &Bag) -> Vec<Tokens> {
        if self.net.narration.as_ref().is_some_and(|it| place >= it.first_generated_place) {
            return Vec::new();
        }
        let more = bag.iter().filter_map(|(token, count)| {
            Some((token, count.checked_sub(other.count(token)).filter(|&more| more > 0)?))
        });
        more.map(|(token, count)| self.tokens(place, token, count)).collect()
    }

    fn tokens(&self, place: PlaceId, token: &Value, count: u64) -> Tokens {
        Tokens {
            place: self.net.place_name(place),
            token: self.net.place(place).ty.show_token(token),
            count: count.to_string(),
            value: (!self.net.is_declared_place(place)).then(|| self.net.place(place).ty.show(token)),
        }
    }

    /// The named variables of a firing, or of one part of it.
    fn binding(&self, firing: &Firing, part: Option<&Participant>) -> IndexMap<String, String> {
        let variables = self.net.transition(firing.transition).rule.variables.iter().zip(&firing.binding);
        let own = variables.filter(|(it, _)| part.is_none_or(|part| part.variables.contains(&it.id)));
        let prefix = part.map(|part| format!("{}.", part.name)).unwrap_or_default();
        own.filter(|(variable, _)| !variable.name.is_empty())
            .filter_map(|(Variable { name, ty, .. }, value)| {
                Some((name.strip_prefix(&prefix).unwrap_or(name).into(), ty.show(value.as_ref()?)))
            })
            .collect()
    }

    /// Tells a firing, and makes it.
    pub fn step(&self, firing: &Firing, marking: &mut Marking, touched: &mut BTreeSet<PlaceId>) -> Step {
        let transition = self.net.transition(firing.transition);
        let used = transition.rule.arcs.iter().map(|arc| arc.place);
        touched.extend(used.filter(|&place| !self.net.is_declared_place(place)));
        let forced = transition.parts.iter().skip(1).map(|part| report::Forced {
            transition: part.name.clone(),
            binding: self.binding(firing, Some(part)),
            source: self.location(part.origin.span),
        });
        let own = transition.parts.first();
        let mut step = Step {
            transition: self.net.spontaneous_name(firing.transition),
            binding: self.binding(firing, own.map(|own| &**own)),
            forced: forced.collect(),
            source: self.location(transition.origin.span),
            statements: self
                .narrator()
                .map(|it| it.statements(firing, &State::new(self.net, marking)))
                .unwrap_or_default(),
            ..Step::default()
        };
        match &firing.outcome {
            pnc_net::Outcome::Faults(fault) => {
                step.source = self.location(fault.span()).or(step.source);
                step.fault = Some(
                    self.sources
                        .quote(fault.span())
                        .filter(|text| !text.starts_with('<'))
                        .map_or(fault.to_string(), |text| format!("`{text}`: {fault}")),
                );
            }
            pnc_net::Outcome::Changes(change) => {
                for place in change.places() {
                    let (nothing, resets) = (Bag::default(), change.reset.contains(&place));
                    let gone = if resets {
                        marking.bag(place)
                    } else {
                        change.taken.get(&place).unwrap_or(&nothing)
                    };
                    let come = change.put.get(&place).unwrap_or(&nothing);
                    step.removed.extend(self.beyond(place, gone, come));
                    step.added.extend(self.beyond(place, come, gone));
                    touched.insert(place);
                }
                marking.apply(change).expect("the trace has been replayed");
            }
        }
        step
    }

    pub fn in_state(&self, property: &Property, state: &State, condition: &Expr) -> Explanation {
        let explained = match pnc_net::explain(state, condition, &|part| self.is_deadlock(part)) {
            Ok(explained) => explained,
            Err(fault) => {
                let part = self.sources.quote(fault.span()).unwrap_or_else(|| self.text(condition));
                return Explanation {
                    part,
                    finding: format!("has no value: {fault}"),
                    source: self.location(fault.span()),
                    ..Explanation::default()
                };
            }
        };
        if let Some(explanation) =
            explained.part.value().and_then(|_| self.of_constant(property, &explained.part))
        {
            return explanation;
        }
        let mut tokens = explained
            .tokens
            .iter()
            .filter(|(place, _)| self.net.is_declared_place(*place))
            .map(|(place, token)| self.tokens(*place, token, 1).to_string())
            .collect_vec();
        let is_deadlock = self.is_deadlock(&explained.part);
        if is_deadlock {
            tokens.extend(
                state
                    .marking()
                    .bags()
                    .filter(|(place, _)| self.net.is_declared_place(*place))
                    .flat_map(|(place, bag)| self.beyond(place, bag, &Bag::default()))
                    .map(|tokens| tokens.to_string()),
            );
        }
        // That `p` is false says already that `count(p)` is 0.
        let is_implied = |expr: &Expr| {
            *explained.part.op() == Op::Gt
                && matches!(expr.op(), Op::Count(_))
                && expr.span() == Span::NONE
                && self.written(&explained.part).is_some()
        };
        let values = explained.values.iter().filter(|(expr, _)| !is_implied(expr));
        // The constants of several rounds would give one variable several values.
        let constants = explained.values.iter().map(|(expr, _)| expr).filter(|it| *it.ty() == Type::Bool);
        let rounds = constants.map(|it| round_of(property, it)).filter(|round| !round.is_empty());
        let round = rounds.dedup().exactly_one().unwrap_or_default();
        let mut explanation = Explanation {
            part: if is_deadlock { "deadlock".into() } else { self.text(&explained.part) },
            finding: format!("is {}", explained.truth),
            source: self.location(explained.part.span()),
            nodes: self.nodes_behind(&explained.part),
            tokens,
            values: round.into_iter().chain(self.values(values.map(|(expr, value)| (expr, value)))).collect(),
            ..Explanation::default()
        };
        if let Some(narrator) = self.narrator() {
            narrator.add_state(&explained, is_deadlock, state, &mut explanation);
        }
        explanation
    }

    fn is_deadlock(&self, part: &Expr) -> bool {
        *part.op() == Op::Deadlock || self.net.narration.as_ref().is_some_and(|it| it.deadlock == *part)
    }

    /// For a verdict that no single state shows.
    fn whole_part(&self, part: &Expr, finding: &str) -> Explanation {
        let mut constants = Vec::new();
        part.visit(&mut |node| constants.extend(node.value().map(|value| (node.clone(), value.clone()))));
        let values = self.values(constants.iter().map(|(expr, value)| (expr, value)));
        Explanation {
            part: self.text(part),
            finding: finding.into(),
            source: self.location(part.span()),
            nodes: self.nodes_behind(part),
            values,
            ..Explanation::default()
        }
    }

    /// The nodes that a part calls otherwise than the net does: `v.busy` in a loop, `busy` in a module.
    fn nodes_behind(&self, part: &Expr) -> Vec<String> {
        let Some(text) = self.written(part) else { return Vec::new() };
        let places = part
            .places()
            .into_iter()
            .filter(|&place| self.net.narration.as_ref().is_none_or(|it| place < it.first_generated_place));
        let mut names = places.map(|place| self.net.place_name(place)).collect_vec();
        part.visit(&mut |node| {
            if let Op::Enabled(label) | Op::Fires(label) = node.op() {
                names.push(self.net.label_name(*label));
            }
        });
        names.into_iter().unique().filter(|name| name.contains(['.', '[']) && !text.contains(name)).collect()
    }

    /// Leaves out what says nothing, such as `3 = 3`.
    fn values<'e>(&self, values: impl Iterator<Item = (&'e Expr, &'e Value)>) -> IndexMap<String, String> {
        let named = values.filter(|(expr, _)| {
            expr.value().is_none()
                || self
                    .written(expr)
                    .is_some_and(|text| !text.starts_with(|first: char| first.is_ascii_digit()))
        });
        let told = named
            .filter(|(expr, _)| expr.variables().is_empty() || self.written(expr).is_some())
            .map(|(expr, value)| (self.text(expr), expr.ty().show(value)));
        told.filter(|(text, value)| !text.ends_with(value.as_str())).collect()
    }
}
