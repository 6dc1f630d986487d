//! Tells which part of a property decides it, and with which values.

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_net::{Bag, Clock, Expr, Moment, Op, Property, State, Type, Value, settling};
use pnc_portfolio::Verdict;
use pnc_source::Span;

use super::Teller;
use crate::report::Explanation;

/// The values of the loop variables for which a constant was worked out.
fn round_of(property: &Property, node: &Expr) -> Vec<(String, String)> {
    let values = property.settled(node).into_iter().flat_map(|settled| &settled.values);
    values.map(|(name, value)| (name.to_string(), value.clone())).collect()
}

impl Teller<'_> {
    /// Why time cannot pass from this moment on.
    pub(super) fn standstill(&self, last: &Moment) -> Explanation {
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
    pub(super) fn by_constant(
        &self,
        property: &Property,
        part: &Expr,
        verdict: &Verdict,
    ) -> Option<Explanation> {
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
    pub(super) fn whole_part(&self, part: &Expr, finding: &str) -> Explanation {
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
