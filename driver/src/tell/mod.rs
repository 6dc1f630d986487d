//! Puts outcomes and traces into the user's own names.

mod explanations;
mod neglect;
mod steps;

use std::collections::BTreeSet;

use pnc_core::Stop;
use pnc_net::{Expr, Net, Op, PlaceId, Printer, Property, Remark, State};
use pnc_portfolio::{Evidence, Outcome, Query, Verdict};
use pnc_source::{Sources, Span, abridged};

use crate::narrate::Narrator;
use crate::report::{self, Explanation, Location};

pub struct Teller<'a> {
    pub net: &'a Net,
    pub sources: &'a Sources,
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
            told.notes.extend(evidence.trace.as_ref().and_then(|trace| self.neglect(trace)));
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
}
