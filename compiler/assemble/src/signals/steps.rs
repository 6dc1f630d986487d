//! The steps of one spontaneous transition.
//!
//! The transitions that it may force are taken in turn, sources before targets. One that has its signals
//! either joins the step, or is left out on the condition that it could not.

use std::sync::Arc;

use itertools::Itertools;
use pnc_net::{
    ArcKind, Definition, Expr, Net, NetArc, Op, Participant, PlaceId, Role, Rule, Sender, Transition,
    TransitionId, Type, VarId, Variable,
};
use pnc_source::{Code, Diagnostic, Span};
use rustc_hash::FxHashMap;

use super::amounts::{Amounts, Conservation, threshold};
use super::wiring::Wiring;
use crate::Signal;
use crate::body::with_variables;
use crate::enabling::{Enabling, parts};

/// Of the sets that are tried for one spontaneous transition.
const MOST_STEPS: usize = 20_000;
/// Of the transitions in all steps together.
const MOST_PARTS: usize = 1_000_000;

/// A transition that may be part of the steps. No two have a variable in common.
struct Candidate<'a> {
    transition: Transition,
    participant: Arc<Participant>,
    /// For each of its roles that is a target, the signals to it, each with the first of its variables.
    signals: Vec<(usize, Vec<(&'a Signal, u32)>)>,
    /// Whether one that comes later may take what this one needs.
    has_later_rival: bool,
}

/// A candidate with what its signals pass to it.
#[derive(Clone)]
struct Signalled {
    candidate: usize,
    rule: Arc<Rule>,
}

/// What has been decided so far.
#[derive(Clone)]
struct Choice<'a> {
    joined: Vec<Signalled>,
    /// Left out, on a condition that is known only once the step is complete.
    waiting: Vec<Signalled>,
    /// The conditions on which the others are left out.
    exclusions: Vec<Arc<Rule>>,
    amounts: Amounts<'a>,
}

pub(super) struct Steps<'a> {
    net: &'a Net,
    /// The spontaneous one is the first.
    candidates: Vec<Candidate<'a>>,
    slots: u32,
}

impl<'a> Steps<'a> {
    /// `parts` counts the transitions in all steps so far.
    pub fn of(
        net: &'a Net,
        wiring: &'a Wiring,
        conservation: &'a Conservation,
        spontaneous: TransitionId,
        parts: &mut usize,
    ) -> Result<Vec<Transition>, Diagnostic> {
        let forced = wiring.reached_from(spontaneous);
        if forced.is_empty() {
            return Ok(vec![net.transition(spontaneous).clone()]);
        }
        let mut steps = Steps { net, candidates: Vec::new(), slots: 0 };
        [spontaneous].into_iter().chain(forced).for_each(|id| steps.add_candidate(wiring, id));
        steps.find_rivals();
        let choices = steps.choices(Amounts::new(net, conservation), parts)?;
        let sender = Sender {
            rule: net.transition(spontaneous).rule.clone(),
            leaves_choice: choices.iter().any(|choice| steps.leaves_choice(choice)),
        };
        Arc::make_mut(&mut steps.candidates[0].participant).sender = Some(Arc::new(sender));
        choices.iter().map(|choice| steps.transition(choice)).collect()
    }

    fn add_candidate(&mut self, wiring: &'a Wiring, id: TransitionId) {
        let (mut transition, offset) = (self.net.transition(id).clone(), self.slots);
        let new = |id: VarId| VarId(id.0 + offset);
        transition.rule.transform(&mut |expr| with_variables(expr, &new), &|place| place, &new);
        let arguments = transition.roles.iter_mut().flat_map(|role| &mut role.arguments);
        arguments.for_each(|argument| *argument = with_variables(argument, &new));
        self.slots += transition.rule.slots;
        let participant = Arc::new(super::participant(self.net, id, &transition));
        for variable in transition.rule.variables.iter_mut().filter(|it| !it.name.is_empty()) {
            if !self.candidates.is_empty() {
                variable.name = format!("{}.{}", participant.name, variable.name).into();
            }
        }
        let mut numbered = |signal: &'a Signal| {
            self.slots += signal.slots;
            (signal, self.slots - signal.slots)
        };
        let signals = (transition.roles.iter().enumerate())
            .filter_map(|(at, role)| Some((at, wiring.signals_to(role.label)?.map(&mut numbered).collect())))
            .collect();
        self.candidates.push(Candidate { transition, participant, signals, has_later_rival: false });
    }

    fn find_rivals(&mut self) {
        let (mut places, mut labels) = (rustc_hash::FxHashSet::default(), rustc_hash::FxHashSet::default());
        for candidate in self.candidates.iter_mut().rev() {
            let Transition { rule, roles, .. } = &candidate.transition;
            candidate.has_later_rival = consumed(rule).any(|place| places.contains(&place))
                || roles.iter().any(|role| labels.contains(&role.label));
            places.extend(consumed(rule));
            labels.extend(roles.iter().map(|role| role.label));
        }
    }

    fn choices(&mut self, amounts: Amounts<'a>, parts: &mut usize) -> Result<Vec<Choice<'a>>, Diagnostic> {
        let rule = self.candidates[0].transition.rule.clone();
        // One that can never fire keeps a step, so that it keeps its name.
        let (amounts, is_alive) =
            amounts.with(&rule.arcs, &rule.guards).map_or((amounts, false), |it| (it, true));
        let joined = vec![Signalled { candidate: 0, rule: Arc::new(rule) }];
        let start = Choice { joined, waiting: Vec::new(), exclusions: Vec::new(), amounts };
        let (mut pending, mut choices) = (vec![(start, if is_alive { 1 } else { usize::MAX })], Vec::new());
        let mut tried = 0;
        while let Some((choice, from)) = pending.pop() {
            let Some(next) =
                (from..self.candidates.len()).find_map(|candidate| self.signalled(&choice, candidate))
            else {
                (tried, *parts) = (tried + 1, *parts + choice.joined.len());
                if tried > MOST_STEPS || *parts > MOST_PARTS {
                    return Err(self.too_many(tried > MOST_STEPS));
                }
                let waiting = choice.waiting.clone();
                choices.extend(waiting.iter().try_fold(choice, |choice, it| self.without(choice, it)));
                continue;
            };
            let with = choice.amounts.with(&next.rule.arcs, &next.rule.guards).map(|amounts| Choice {
                joined: [&choice.joined[..], std::slice::from_ref(&next)].concat(),
                amounts,
                ..choice.clone()
            });
            let without = match self.candidates[next.candidate].has_later_rival {
                _ if with.is_none() => Some(choice),
                true => Some(Choice {
                    waiting: [&choice.waiting[..], std::slice::from_ref(&next)].concat(),
                    ..choice
                }),
                false => self.without(choice, &next),
            };
            pending.extend(without.into_iter().chain(with).map(|choice| (choice, next.candidate + 1)));
        }
        Ok(choices)
    }

    fn roles<'s>(&'s self, choice: &'s Choice) -> impl Iterator<Item = &'s Role> {
        choice.joined.iter().flat_map(|part| &self.candidates[part.candidate].transition.roles)
    }

    /// A declared transition fires at most once in a step.
    fn would_repeat(&self, choice: &Choice, candidate: usize) -> bool {
        self.roles(choice).any(|role| self.candidates[candidate].transition.plays(role.label))
    }

    /// None if it lacks a signal.
    fn signalled(&mut self, choice: &Choice, candidate: usize) -> Option<Signalled> {
        let Candidate { transition, signals, .. } = &self.candidates[candidate];
        let deliveries = |signals: &[(&Signal, u32)]| {
            let all = signals
                .iter()
                .filter_map(|&(signal, offset)| self.delivery(choice, signal, offset))
                .collect_vec();
            (!all.is_empty()).then_some(all)
        };
        let delivered: Vec<_> =
            signals.iter().map(|(role, it)| Some((*role, deliveries(it)?))).collect::<Option<_>>()?;
        if self.would_repeat(choice, candidate) {
            return None;
        }
        let mut rule = transition.rule.clone();
        delivered
            .into_iter()
            .for_each(|(role, all)| receive(&mut rule, &transition.roles[role].arguments, all));
        // What is passed may fault, itself or through the variables of the sources.
        let outer = choice.joined.iter().flat_map(|part| &part.rule.variables).cloned().collect_vec();
        let count = outer.len();
        rule.variables.splice(0..0, outer);
        rule.slots = self.slots;
        rule.normalise(&|place| self.net.place(place).ty.clone());
        rule.variables.drain(..count);
        self.slots = rule.slots;
        Some(Signalled { candidate, rule: Arc::new(rule) })
    }

    /// None if a source is not in the step.
    fn delivery(&self, choice: &Choice, signal: &Signal, offset: u32) -> Option<Delivery> {
        let own = |expr: &Expr| with_variables(expr, &|id| VarId(id.0 + offset));
        let (mut values, mut conditions, mut matched) = (FxHashMap::default(), Vec::new(), Vec::new());
        signal.sources.first()?;
        for source in &signal.sources {
            let role = self.roles(choice).find(|role| role.label == source.transition)?;
            for (pattern, value) in source.arguments.iter().zip(&role.arguments) {
                let Some(pattern) = pattern.as_ref().map(own) else { continue };
                for (id, part) in parts(&pattern, value, &mut conditions) {
                    values.entry(id).or_insert(part);
                }
                matched.push((value, pattern));
            }
        }
        let closed = |expr: &Expr| expr.substitute(&|id| values.get(&id).cloned());
        conditions.extend(matched.into_iter().filter_map(|(value, pattern)| {
            Some(closed(&pattern)).filter(|it| it != value).map(|it| Expr::logic(Op::Eq, [value.clone(), it]))
        }));
        let values = signal.target.arguments.iter().map(|it| Some(closed(&own(it.as_ref()?)))).collect();
        Some(Delivery { condition: Expr::logic(Op::And, conditions), values })
    }

    /// The step on the condition that a transition could not join it. None if it always could.
    fn without(&mut self, mut choice: Choice<'a>, left_out: &Signalled) -> Option<Choice<'a>> {
        let Rule { arcs, guards, .. } = &*left_out.rule;
        if self.would_repeat(&choice, left_out.candidate) || choice.amounts.with(arcs, guards).is_none() {
            return Some(choice);
        }
        let arcs = choice.joined.iter().flat_map(|part| &part.rule.arcs);
        let beside = arcs.filter(|arc| arc.kind == ArcKind::Take).collect();
        let mut enabling = Enabling { net: self.net, beside, slots: self.slots };
        let could_join = choice.amounts.simplified(&enabling.condition(&left_out.rule));
        let mut rule = Rule { slots: enabling.slots, ..Rule::default() };
        let span = self.candidates[left_out.candidate].transition.origin.span;
        match self.inhibitor(&could_join, span) {
            _ if could_join.is_true() => return None,
            _ if could_join.is_false() => return Some(choice),
            Some(arc) => rule.arcs.push(arc),
            None => rule.guards.push(could_join.negated()),
        }
        choice.amounts = choice.amounts.with(&rule.arcs, &[])?;
        choice.exclusions.push(Arc::new(rule));
        Some(choice)
    }

    /// The arc that denies a condition, which more engines and formats can use than a guard.
    fn inhibitor(&self, condition: &Expr, span: Span) -> Option<NetArc> {
        let (place, pattern, count) = threshold(condition)?;
        let token = if self.net.place(place).ty == Type::Unit { Expr::unit() } else { pattern.clone() };
        (count == 1 || (count > 1 && !token.has_wildcard()))
            .then(|| NetArc::new(ArcKind::Absent, place, Expr::integer(count), token, span))
    }

    /// Whether a forced transition may have several bindings, or keep another out of the step.
    fn leaves_choice(&self, choice: &Choice) -> bool {
        let is_single = |arc: &NetArc| arc.binds() && choice.amounts.holds_at_most_one(arc.place);
        let is_fixed = |rule: &Rule, variable: &Variable| match variable.definition {
            Definition::Free => rule
                .arcs
                .iter()
                .any(|arc| is_single(arc) && arc.token.matched_variables().contains(&variable.id)),
            Definition::Let(_) => true,
            Definition::Pick(_) => false,
        };
        let is_open = |rule: &Rule| rule.variables.iter().any(|variable| !is_fixed(rule, variable));
        let constant = |arc: &NetArc| {
            arc.token.value().filter(|_| is_single(arc) && !arc.token.ty().has_cells()).cloned()
        };
        // Two that need different tokens in a place with one token are never enabled together.
        let exclude = |one: &Rule, other: &Rule| {
            let mut pairs =
                one.arcs.iter().cartesian_product(&other.arcs).filter(|(a, b)| a.place == b.place);
            pairs.any(|(a, b)| constant(a).zip(constant(b)).is_some_and(|(a, b)| a != b))
        };
        let has_rival = |part: &Signalled| {
            let Candidate { transition: own, has_later_rival, .. } = &self.candidates[part.candidate];
            let mut later = self.candidates[part.candidate + 1..].iter().map(|it| &it.transition);
            *has_later_rival
                && later.any(|other| {
                    let competes = consumed(&own.rule).any(|place| consumed(&other.rule).contains(&place))
                        || own.roles.iter().any(|role| other.plays(role.label));
                    competes && !exclude(&own.rule, &other.rule)
                })
        };
        choice.joined[1..].iter().any(|part| {
            is_open(&part.rule) || part.rule.each.iter().any(|each| is_open(&each.body)) || has_rival(part)
        })
    }

    fn transition(&self, choice: &Choice) -> Result<Transition, Diagnostic> {
        self.check_loops(choice)?;
        let mut rule = Rule::default();
        for part in choice.joined.iter().map(|part| &part.rule).chain(&choice.exclusions) {
            rule.variables.extend_from_slice(&part.variables);
            rule.guards.extend_from_slice(&part.guards);
            rule.arcs.extend_from_slice(&part.arcs);
            rule.each.extend_from_slice(&part.each);
            rule.slots = rule.slots.max(part.slots);
        }
        let parts =
            choice.joined.iter().map(|part| self.candidates[part.candidate].participant.clone()).collect();
        let Transition { origin, priority, timing, .. } = &self.candidates[0].transition;
        let (origin, timing, roles) = (origin.clone(), timing.clone(), self.roles(choice).cloned().collect());
        Ok(Transition { origin, roles, rule, priority: *priority, timing, parts })
    }

    /// A `for each` takes whatever is left, so it would settle a conflict by the order of the parts.
    fn check_loops(&self, choice: &Choice) -> Result<(), Diagnostic> {
        for (part, each) in
            choice.joined.iter().flat_map(|it| it.rule.each.iter().map(move |each| (it, each)))
        {
            let mut enabling = Enabling { net: self.net, beside: Vec::new(), slots: self.slots };
            let may_block = !enabling.condition(&each.body).is_true();
            let competes = |other: &&Signalled| match may_block {
                _ if other.candidate == part.candidate => false,
                true => consumed(&other.rule).contains(&each.place()),
                false => other.rule.each.iter().any(|it| it.place() == each.place()),
            };
            if let Some(other) = choice.joined.iter().find(competes) {
                let [one, other] = [part, other].map(|it| &self.candidates[it.candidate].participant);
                let place = self.net.place_name(each.place());
                let message = format!(
                    "`{}` goes through `{place}` in the same step in which `{}` takes from it",
                    one.name, other.name
                );
                let error =
                    Diagnostic::new(Code::Signal, each.span, message).label(other.origin.span, "the other");
                return Err(error.help("do both in one transition, or in two steps"));
            }
        }
        Ok(())
    }

    fn too_many(&self, of_this: bool) -> Diagnostic {
        let Participant { name, origin, .. } = &*self.candidates[0].participant;
        let message = match of_this {
            true => format!("`{name}` can force more than {MOST_STEPS} different sets of transitions"),
            false => {
                format!("with those of `{name}`, the steps of signals have more than {MOST_PARTS} parts")
            }
        };
        let help =
            "each target that may or may not be enabled doubles them; move its test into an `if` inside it";
        Diagnostic::new(Code::Limit, origin.span, message).help(help)
    }
}

/// What one signal brings, in terms of the variables of its sources.
#[derive(PartialEq, Eq, Hash, Clone)]
struct Delivery {
    condition: Expr,
    values: Vec<Option<Expr>>,
}

/// Ties the parameters of a target to what any one of its signals brings.
fn receive(rule: &mut Rule, parameters: &[Expr], deliveries: Vec<Delivery>) {
    let deliveries = deliveries.into_iter().unique().collect_vec();
    let mut alternatives = Vec::new();
    for Delivery { condition, values } in &deliveries {
        let mut conditions = vec![condition.clone()];
        for (parameter, value) in
            parameters.iter().zip(values).filter_map(|(it, value)| Some((it, value.clone()?)))
        {
            let (ty, span) = (parameter.ty().clone(), value.span());
            let value =
                if value.surely_in(&ty) { value } else { Expr::new(Op::Fit(None), vec![value], ty, span) };
            let is_open = |it: &Variable| Some(it.id) == parameter.as_variable() && it.is_free();
            match rule.variables.iter().position(is_open).filter(|_| deliveries.len() == 1) {
                // A definition spares the search for the one value that fits. Others may need it, so it goes first.
                Some(position) => {
                    rule.variables[position].definition = Definition::Let(value);
                    let first = rule.variables[..position]
                        .iter()
                        .position(|it| !it.is_free() && !parameters.contains(&it.expr()));
                    rule.variables[first.unwrap_or(position)..=position].rotate_right(1);
                }
                None => conditions.push(Expr::logic(Op::Eq, [parameter.clone(), value])),
            }
        }
        alternatives.push(Expr::logic(Op::And, conditions));
    }
    rule.guards.extend(Some(Expr::logic(Op::Or, alternatives)).filter(|guard| !guard.is_true()));
}

fn consumed(rule: &Rule) -> impl Iterator<Item = PlaceId> {
    let takes = rule.arcs.iter().filter(|arc| arc.kind == ArcKind::Take).map(|arc| arc.place);
    takes.chain(rule.each.iter().map(|each| each.place()))
}
