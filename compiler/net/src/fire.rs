//! The plain interpreter: the definition of firing.

use std::cell::OnceCell;
use std::ops::ControlFlow;

use itertools::Itertools;

use crate::evaluate::{Pattern, split};
use crate::{
    ArcKind, Change, Definition, Evaluator, Expr, Fault, ForEach, Frame, Limit, Marking, Net, NetArc, Op,
    Rule, TransitionId, Type, Value, VarId, Variable,
};

/// A value for each variable of a transition, but none for one whose definition faults.
pub type Binding = Vec<Option<Value>>;

/// An enabled binding of a transition.
#[derive(Clone, Debug, PartialEq)]
pub struct Firing {
    pub transition: TransitionId,
    pub binding: Binding,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    Changes(Change),
    /// It counts as enabled, but has no successor.
    Faults(Fault),
}

impl Firing {
    /// For asking which step it is, and not what it does.
    pub fn named(transition: TransitionId, binding: Binding) -> Firing {
        Firing { transition, binding, outcome: Outcome::Changes(Change::default()) }
    }

    pub fn change(&self) -> Option<&Change> {
        if let Outcome::Changes(change) = &self.outcome { Some(change) } else { None }
    }

    pub fn frame(&self, net: &Net) -> Frame {
        let mut frame = Frame::default();
        for (variable, value) in net.transition(self.transition).rule.variables.iter().zip(&self.binding) {
            match value {
                Some(value) => frame.set(variable.id, value.clone()),
                None => frame.spoil(variable.id),
            }
        }
        frame
    }

    /// Whether an `enabled` or a `fires` with these patterns speaks of this firing.
    fn plays(&self, net: &Net, label: crate::LabelId, patterns: &[Pattern]) -> bool {
        net.transition(self.transition).roles.iter().filter(|role| role.label == label).any(|role| {
            let mut frame = self.frame(net);
            let mut values =
                role.arguments.iter().map(|argument| Evaluator::pure().value(argument, &mut frame));
            patterns.iter().all(|pattern| {
                values.next().is_some_and(|value| value.is_ok_and(|value| pattern.matches(&value)))
            })
        })
    }

    /// The value of a closed `fires(...)` for this firing.
    pub fn satisfies(&self, net: &Net, fires: &Expr) -> Result<bool, Fault> {
        let Op::Fires(label) = fires.op() else { panic!("only `fires` speaks of a firing") };
        let patterns = fires.args().iter().map(|arg| Evaluator::pure().pattern(arg, &mut Frame::default()));
        Ok(self.plays(net, *label, &patterns.collect::<Result<Vec<_>, _>>()?))
    }
}

/// A marking of a net, and what can happen there.
pub struct State<'a> {
    net: &'a Net,
    marking: &'a Marking,
    firings: OnceCell<Result<Vec<Firing>, Limit>>,
}

impl<'a> State<'a> {
    pub fn new(net: &'a Net, marking: &'a Marking) -> State<'a> {
        State { net, marking, firings: OnceCell::new() }
    }

    pub fn net(&self) -> &'a Net {
        self.net
    }

    pub fn marking(&self) -> &'a Marking {
        self.marking
    }

    pub fn value(&self, expr: &Expr) -> Result<Value, Fault> {
        Evaluator::in_state(self).value(expr, &mut Frame::default())
    }

    /// Everything that can fire now: the enabled bindings of the highest priority that has any.
    pub fn firings(&self) -> Result<&[Firing], Limit> {
        let firings = self.firings.get_or_init(|| {
            let hopeful =
                self.net.transition_ids().filter(|&id| !self.starves(&self.net.transition(id).rule));
            for level in self.net.by_priority(hopeful) {
                let firings: Vec<Firing> =
                    level.into_iter().map(|id| self.firings_of(id, &[])).flatten_ok().try_collect()?;
                if !firings.is_empty() {
                    return Ok(firings);
                }
            }
            Ok(Vec::new())
        });
        firings.as_deref().map_err(|limit| *limit)
    }

    /// Whether it needs a token from an empty place. In a large net, that rules out most transitions.
    fn starves(&self, rule: &Rule) -> bool {
        rule.arcs.iter().any(|arc| self.marking.bag(arc.place).is_empty() && arc.binds())
    }

    /// The enabled bindings of one transition that agree with `given`, whatever their priority.
    pub fn firings_of(
        &self,
        transition: TransitionId,
        given: &[Option<Value>],
    ) -> Result<Vec<Firing>, Limit> {
        let rule = &self.net.transition(transition).rule;
        let mut frame = Frame::default();
        for (variable, value) in rule.variables.iter().zip(given).filter(|(variable, _)| variable.is_free()) {
            frame.store(variable.id, value.clone().map(Ok));
        }
        let mut search = Search { state: self, evaluator: Evaluator::in_state(self) };
        let found = search
            .enabled(rule, frame)
            .map_err(|fault| fault.as_limit().expect("only a limit ends a search"))?;
        let firings = found.into_iter().map(|(binding, effect)| Firing {
            transition,
            binding,
            outcome: effect.fault.map_or(Outcome::Changes(effect.change), Outcome::Faults),
        });
        Ok(firings
            .filter(|firing| {
                firing.binding.iter().zip(given).all(|(found, given)| given.is_none() || found == given)
            })
            .collect())
    }

    /// Whether a rule has an enabled binding with these values.
    pub fn allows(&self, rule: &Rule, values: &[(VarId, Value)]) -> Result<bool, Limit> {
        let mut frame = Frame::default();
        let is_free = |id| rule.variable(id).is_some_and(Variable::is_free);
        values.iter().filter(|(id, _)| is_free(*id)).for_each(|(id, value)| frame.set(*id, value.clone()));
        let mut search = Search { state: self, evaluator: Evaluator::in_state(self) };
        let found = search
            .enabled(rule, frame)
            .map_err(|fault| fault.as_limit().expect("only a limit ends a search"))?;
        let agrees = |variable: &Variable, found: &Option<Value>| {
            values.iter().all(|(id, value)| *id != variable.id || found.as_ref() == Some(value))
        };
        Ok(found
            .iter()
            .any(|(binding, _)| rule.variables.iter().zip(binding).all(|(it, found)| agrees(it, found))))
    }

    /// Whether a transition of a higher priority is enabled.
    pub fn outranks(&self, transition: TransitionId) -> Result<bool, Limit> {
        let priority = self.net.transition(transition).priority;
        for rival in self.net.transition_ids().filter(|&rival| self.net.transition(rival).priority > priority)
        {
            if !self.firings_of(rival, &[])?.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(crate) fn answer(&self, question: &Op, patterns: &[Pattern]) -> Result<bool, Limit> {
        let firings = self.firings()?;
        Ok(match question {
            Op::Enabled(label) => firings.iter().any(|firing| firing.plays(self.net, *label, patterns)),
            Op::Faulty => firings.iter().any(|firing| matches!(firing.outcome, Outcome::Faults(_))),
            _ => firings.is_empty(),
        })
    }
}

/// What the clauses of a binding have come to so far.
#[derive(Clone, Default)]
struct Effect {
    change: Change,
    fault: Option<Fault>,
}

impl Effect {
    /// Notes a fault of the model and goes on without the value. A limit ends the search.
    fn tolerate<T>(&mut self, result: Result<T, Fault>) -> Result<Option<T>, Fault> {
        match result {
            Err(fault) if fault.as_limit().is_none() => {
                self.fault.get_or_insert(fault);
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}

struct Search<'a> {
    state: &'a State<'a>,
    evaluator: Evaluator<'a>,
}

impl Search<'_> {
    fn enabled(&mut self, rule: &Rule, frame: Frame) -> Result<Vec<(Binding, Effect)>, Fault> {
        let mut enabled = Vec::new();
        for mut frame in self.candidates(rule, frame)? {
            let Some(effect) = self.judge(rule, &mut frame)? else { continue };
            let binding: Binding =
                rule.variables.iter().map(|variable| frame.get(variable.id)?.clone().ok()).collect();
            let mut effects = vec![effect];
            for each in &rule.each {
                effects = effects
                    .into_iter()
                    .map(|effect| self.for_each(each, &mut frame, effect))
                    .flatten_ok()
                    .try_collect()?;
            }
            enabled.extend(effects.into_iter().map(|effect| (binding.clone(), effect)));
        }
        Ok(enabled)
    }

    /// Every binding, but for those that want a token which is not there.
    fn candidates(&mut self, rule: &Rule, frame: Frame) -> Result<Vec<Frame>, Fault> {
        if self.state.starves(rule) {
            return Ok(Vec::new());
        }
        let mut frames = vec![frame];
        for arc in rule.arcs.iter().filter(|arc| arc.binds()) {
            let matched = arc.token.matched_variables();
            let open = |frame: &Frame| {
                matched
                    .iter()
                    .any(|&id| frame.get(id).is_none() && rule.variable(id).is_some_and(Variable::is_free))
            };
            let bag = self.state.marking.bag(arc.place);
            if frames.first().is_some_and(open) {
                self.evaluator.spend((frames.len() * bag.iter().count()) as u64, arc.span)?;
                // Tokens that differ only where the term computes a part give the same binding.
                let values =
                    |frame: &Frame| matched.iter().map(|&id| frame.get(id)?.clone().ok()).collect_vec();
                let extensions = |frame: Frame| {
                    bag.iter()
                        .filter_map(move |(token, _)| unify(rule, &arc.token, token, frame.clone()))
                        .unique_by(values)
                };
                frames = self.hopeful(rule, frames.into_iter().flat_map(extensions).collect());
            }
        }
        let (free, defined): (Vec<_>, Vec<_>) =
            rule.variables.iter().partition(|variable| variable.is_free());
        for variable in free.into_iter().chain(defined) {
            frames =
                frames.into_iter().map(|frame| self.extend(variable, frame)).flatten_ok().try_collect()?;
            frames = self.hopeful(rule, frames);
        }
        Ok(frames)
    }

    /// Drops the partial bindings that are ruled out already, once there are many. The parts of a step
    /// would otherwise multiply their candidates.
    fn hopeful(&mut self, rule: &Rule, mut frames: Vec<Frame>) -> Vec<Frame> {
        const FEW: usize = 64;
        let mut known = |expr: &Expr, frame: &mut Frame| {
            let is_bound = expr.variables().iter().all(|&id| frame.get(id).is_some());
            is_bound.then(|| self.evaluator.value(expr, frame).ok()).flatten()
        };
        if frames.len() > FEW {
            frames.retain(|frame| {
                let frame = &mut frame.clone();
                for variable in &rule.variables {
                    if let Definition::Let(definition) = &variable.definition
                        && let Some(value) = known(definition, frame)
                    {
                        frame.set(variable.id, value);
                    }
                }
                let mut needs = rule.arcs.iter().filter(|arc| arc.binds());
                let bag = |arc: &NetArc| self.state.marking.bag(arc.place);
                rule.guards.iter().all(|guard| known(guard, frame).is_none_or(|truth| truth.is_true()))
                    && needs
                        .all(|arc| known(&arc.token, frame).is_none_or(|token| bag(arc).count(&token) > 0))
            });
        }
        frames
    }

    fn extend(&mut self, variable: &Variable, mut frame: Frame) -> Result<Vec<Frame>, Fault> {
        let choices: Vec<Result<Value, Fault>> = match &variable.definition {
            Definition::Free if frame.get(variable.id).is_some() => return Ok(vec![frame]),
            Definition::Free => {
                self.evaluator.spend(variable.ty.finite_size().saturating_mul(8), variable.span)?;
                variable.ty.values().map(Ok).collect()
            }
            Definition::Let(definition) => vec![self.evaluator.value(definition, &mut frame)],
            Definition::Pick(list) => match self.evaluator.value(list, &mut frame) {
                Ok(list) => list.items().iter().unique().cloned().map(Ok).collect(),
                Err(fault) => vec![Err(fault)],
            },
        };
        Ok(choices.into_iter().map(|choice| with(frame.clone(), variable.id, choice)).collect())
    }

    /// The effect of a binding, unless a guard or an arc rules it out.
    fn judge(&mut self, rule: &Rule, frame: &mut Frame) -> Result<Option<Effect>, Fault> {
        let mut effect = Effect::default();
        for variable in &rule.variables {
            effect.tolerate(frame.get(variable.id).expect("a candidate binds every variable").clone())?;
        }
        for guard in &rule.guards {
            if effect.tolerate(self.evaluator.holds(guard, frame))? == Some(false) {
                return Ok(None);
            }
        }
        for arc in &rule.arcs {
            let state = self.state;
            let flow = self.evaluator.each(&arc.repeat, 1, frame, &mut |evaluator, frame, times| {
                let allowed =
                    times.and_then(|times| follow(arc, times, state, evaluator, frame, &mut effect.change));
                Ok(if effect.tolerate(allowed)? == Some(false) {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                })
            })?;
            if flow.is_break() {
                return Ok(None);
            }
        }
        Ok(Some(effect))
    }

    /// Continues an effect in every way that the tokens of a `for each` can choose.
    fn for_each(
        &mut self,
        each: &ForEach,
        frame: &mut Frame,
        mut effect: Effect,
    ) -> Result<Vec<Effect>, Fault> {
        let (place, limit) = (each.place(), |limit| Fault::limit(limit, each.span));
        let Some(pattern) = effect.tolerate(self.evaluator.pattern(each.over.source.arg(0), frame))? else {
            return Ok(vec![effect]);
        };
        let mut choices: Vec<Vec<Effect>> = Vec::new();
        for (token, count) in self.state.marking.bag(place).iter().filter(|(token, _)| pattern.matches(token))
        {
            frame.set(each.over.variable, token.clone());
            let left = count - effect.change.taken.get(&place).map_or(0, |taken| taken.count(token));
            if left > 0 && effect.tolerate(self.evaluator.holds(&each.over.filter, frame))? == Some(true) {
                self.evaluator.spend(left, each.span)?;
                effect.change.taken.entry(place).or_default().add(token.clone(), left).map_err(limit)?;
                let ways = self.enabled(&each.body, frame.clone())?.into_iter().map(|(_, way)| way).collect();
                choices.extend(std::iter::repeat_n(ways, left as usize));
            }
        }
        let mut effects = vec![effect];
        for ways in choices {
            self.evaluator.spend((effects.len() * ways.len() * 8) as u64, each.span)?;
            // The last way gets the effect itself, so that one way copies nothing.
            effects = effects
                .into_iter()
                .flat_map(|effect| std::iter::repeat_n(effect, ways.len()).zip(&ways))
                .map(|(effect, way)| joined(effect, way))
                .try_collect()
                .map_err(limit)?;
        }
        Ok(effects)
    }
}

fn joined(effect: Effect, way: &Effect) -> Result<Effect, Limit> {
    let mut sum = Effect { change: effect.change, fault: effect.fault.or(way.fault.clone()) };
    for (place, bag) in &way.change.put {
        bag.iter().try_for_each(|(token, count)| {
            sum.change.put.entry(*place).or_default().add(token.clone(), count)
        })?;
    }
    Ok(sum)
}

/// Applies one repetition of an arc, and says whether the marking allows it.
fn follow(
    arc: &NetArc,
    times: u64,
    state: &State,
    evaluator: &mut Evaluator,
    frame: &mut Frame,
    change: &mut Change,
) -> Result<bool, Fault> {
    let limit = |limit| Fault::limit(limit, arc.span);
    let count = evaluator.value(&arc.count, frame)?;
    if count.number().is_negative() {
        return Err(Fault::undefined(format!("an arc cannot carry {} tokens", count.number()), arc.span));
    }
    let count = count.number().to_u64().ok_or(Limit::Tokens).map_err(limit)?;
    if count == 0 {
        return Ok(true);
    }
    let (bag, ty) = (state.marking.bag(arc.place), &state.net.place(arc.place).ty);
    match arc.kind {
        ArcKind::Read => Ok(bag.count(&evaluator.value(&arc.token, frame)?) >= count),
        ArcKind::Absent => {
            let pattern = evaluator.pattern(&arc.token, frame)?;
            Ok(bag.iter().all(|(token, there)| there < count || !pattern.matches(token)))
        }
        ArcKind::Reset => {
            change.reset.push(arc.place);
            Ok(true)
        }
        ArcKind::Take => {
            let (token, count) = (evaluator.value(&arc.token, frame)?, count.saturating_mul(times));
            let taken = change.taken.entry(arc.place).or_default();
            let enough = bag.count(&token) - taken.count(&token) >= count;
            if enough {
                taken.add(token, count).map_err(limit)?;
            }
            Ok(enough)
        }
        ArcKind::Put => {
            let token = evaluator.value(&arc.token, frame)?;
            if !ty.contains(&token) {
                return Err(misfit(&arc.token, &token, ty));
            }
            change
                .put
                .entry(arc.place)
                .or_default()
                .add(token, count.saturating_mul(times))
                .map_err(limit)?;
            Ok(true)
        }
    }
}

/// Blames the smallest part of a token that is outside its type.
fn misfit(expr: &Expr, value: &Value, ty: &Type) -> Fault {
    let is_tuple = *expr.op() == Op::Build && matches!(ty, Type::Product(_));
    match (0..expr.args().len()).find(|&part| is_tuple && !ty.part(part).contains(&value.items()[part])) {
        Some(part) => misfit(expr.arg(part), &value.items()[part], ty.part(part)),
        None => Fault::out_of_range(value.clone(), ty, expr.span()),
    }
}

fn with(mut frame: Frame, variable: VarId, content: Result<Value, Fault>) -> Frame {
    frame.store(variable, Some(content));
    frame
}

/// Gives the free variables in `term` the values that stand in their place in `token`. Whether the
/// rest of the term agrees is judged later, with the whole binding.
fn unify(rule: &Rule, term: &Expr, token: &Value, frame: Frame) -> Option<Frame> {
    if let Some(variable) =
        term.as_variable().and_then(|id| rule.variable(id)).filter(|variable| variable.is_free())
    {
        return match frame.get(variable.id) {
            Some(bound) => (bound.as_ref() == Ok(token)).then_some(frame),
            None => variable.ty.contains(token).then(|| with(frame, variable.id, Ok(token.clone()))),
        };
    }
    if !term.is_constructor() {
        return term.value().is_none_or(|value| value == token).then_some(frame);
    }
    let parts = match term.op() {
        Op::Build => token.items().to_vec(),
        _ => split(token, term.arg(0).written_length()?)?.to_vec(),
    };
    let fits = (parts.len() == term.args().len()).then_some(frame)?;
    term.args().iter().zip(&parts).try_fold(fits, |frame, (part, item)| unify(rule, part, item, frame))
}
