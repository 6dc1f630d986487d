//! The statements of a service or a `run` block.

use itertools::Itertools;
use pnc_assemble::components::{
    Action, Arm, Role, Statement, Target, finite_item_type, finite_type, variable_read,
};
use pnc_net::{Expr, Name, Op, Type};
use pnc_source::{Code, Diagnostic, Span, counted};
use pnc_syntax::ast::{self, ExprKind, Step, StepKind};

use super::Elaborator;
use super::calls::CALLABLE;
use super::entity::{Entity, unknown};
use super::scopes::ScopeId;
use super::typing::unbounded;
use crate::Kind;

/// For an integer local whose range cannot be inferred.
const WIDE: Type = Type::Range(i32::MIN as i64, i32::MAX as i64);

/// Whether one of these statements assigns to a name, or to a part of it.
fn assigns(steps: &[Step], name: &Name) -> bool {
    let in_arms = |arms: &[ast::Arm]| arms.iter().any(|arm| assigns(&arm.body, name));
    steps.iter().any(|step| match &step.kind {
        StepKind::Assign(target, _) => root(target).name() == Some(name),
        StepKind::If(_, then, otherwise) => pnc_net::deep(|| assigns(then, name) || assigns(otherwise, name)),
        StepKind::While(_, body) | StepKind::Loop(body) | StepKind::For(_, body) | StepKind::Atomic(body) => {
            assigns(body, name)
        }
        StepKind::Select(arms) => in_arms(arms),
        StepKind::Automaton(states) => states.iter().any(|(_, arms)| in_arms(arms)),
        _ => false,
    })
}

fn root(mut target: &ast::Expr) -> &ast::Expr {
    while let ExprKind::Member(whole, _) | ExprKind::Index(whole, _) = &*target.kind {
        target = whole;
    }
    target
}

impl<'db> Elaborator<'db> {
    pub(super) fn steps_of(&mut self, outer: ScopeId, steps: &'db [Step]) -> Vec<Statement> {
        let (mut scopes, mut statements) = (vec![outer], Vec::new());
        for (position, step) in steps.iter().enumerate() {
            let scope = scopes[scopes.len() - 1];
            let declares =
                matches!(step.kind, StepKind::Let(_) | StepKind::Choose(..) | StepKind::Receive(_));
            scopes.extend(declares.then(|| self.scopes.inside(scope)));
            if self.step(step.span) {
                let both = [scope, scopes[scopes.len() - 1]];
                let action =
                    pnc_net::deep(|| self.action(both, step, &steps[position + 1..], &mut statements));
                statements.extend(action.map(|action| Statement { action, span: step.span }));
            }
        }
        scopes[1..].iter().for_each(|&scope| self.warn_unused(scope, |_| Some(0)));
        statements
    }

    /// The statement declares its names in `inner`. What must come before it goes to `before`.
    fn action(
        &mut self,
        [scope, inner]: [ScopeId; 2],
        step: &'db Step,
        later: &'db [Step],
        before: &mut Vec<Statement>,
    ) -> Option<Action> {
        let span = step.span;
        Some(match &step.kind {
            StepKind::Error => return None,
            StepKind::Let(written) => {
                self.make_calls(scope, &written.value, before);
                return self.local([scope, inner], written, later, before);
            }
            StepKind::Choose(name, source) => {
                self.make_calls(scope, source, before);
                let (ty, list) = match self.entity(scope, source, None) {
                    Entity::Type(ty) => (self.finite(ty, source.span), None),
                    other => {
                        let list = self.as_term(other, source.span, None);
                        let list = self.coerce(list, &Type::list_of(Type::Any), source.span);
                        (
                            self.local_type_for(list.ty().item(), finite_item_type(&list), name.span),
                            Some(list),
                        )
                    }
                };
                let local = self.new_local(name.text.clone(), ty, name.span);
                self.declare_variable(inner, name, Entity::Term(local.expr()));
                Action::Choose(local.id, list)
            }
            StepKind::Assign(target, value) => {
                [target, value].into_iter().for_each(|part| self.make_calls(scope, part, before));
                return self.assignment(scope, target, value, before);
            }
            StepKind::Call(written) | StepKind::Send(written) => {
                let (path, arguments) = written.as_call();
                let Some(service) = self.callee(scope, path).filter(|_| arguments.is_some()) else {
                    let named = self.named(scope, path, CALLABLE);
                    self.visit_arguments(scope, arguments.unwrap_or_default());
                    self.wrong_kind(&named, "a call of a service", written.span);
                    self.gaps.statement = true;
                    return None;
                };
                let (arguments, is_sent) =
                    (arguments.unwrap_or_default(), matches!(step.kind, StepKind::Send(_)));
                arguments.iter().for_each(|argument| self.make_calls(scope, &argument.value, before));
                self.service_call(scope, &service, arguments, Vec::new(), (is_sent, span)).action
            }
            StepKind::Receive(trigger) => Action::Select(vec![self.trigger(inner, trigger, span)]),
            StepKind::Assert(written) => {
                self.make_calls(scope, &written.condition, before);
                Action::Assert(self.clause(scope, written))
            }
            StepKind::Delay(written) => {
                self.make_calls(scope, written, before);
                let (mut timing, _) = self.delay(scope, written);
                // What others do to a variable while the thread waits must not restart its clock.
                timing.map_exprs(|end| {
                    if !end.reads_state() {
                        return end.clone();
                    }
                    let ty = self.local_type_for(end.ty(), finite_type(end), end.span());
                    let local = self.new_local(self.quote(scope, end.span()), ty, end.span());
                    let action = Action::Assign(Target::Local(local.id), end.clone());
                    before.push(Statement { action, span: end.span() });
                    local.expr().at(end.span())
                });
                let guards = super::timing::delay_guards(&timing);
                Action::Delay(timing, Expr::logic(Op::And, guards))
            }
            StepKind::Return(value) => Action::Return(self.return_value(scope, value.as_ref(), span, before)),
            StepKind::Break if self.unfinished().is_in_loop => Action::Break,
            StepKind::Break => {
                self.error(Code::Misplaced, span, "`break` stands only in a `while` or a `loop`");
                return None;
            }
            StepKind::Goto(name) => {
                let states = &self.unfinished().states;
                let Some(state) = states.iter().position(|state| state.text == name.text) else {
                    let error = Diagnostic::new(
                        Code::UnknownName,
                        name.span,
                        format!("there is no state `{}` here", name.text),
                    );
                    let error = error.suggest(&name.text, states.iter().map(|state| &state.text));
                    self.report(error);
                    return None;
                };
                let declared = states[state].span;
                self.label(name, declared, Kind::Constant);
                Action::Goto(state)
            }
            StepKind::If(written, then, otherwise) => {
                self.make_calls(scope, written, before);
                let condition = self.condition(scope, written);
                let [then, otherwise] = [(then, condition.is_false()), (otherwise, condition.is_true())]
                    .map(|(steps, is_dead)| self.branch(scope, steps, is_dead));
                before.push(Statement {
                    action: Action::If(condition, then, otherwise),
                    span: Span { end: written.span.end, ..span },
                });
                return None;
            }
            StepKind::While(written, body) => {
                let (mut round, head) = (Vec::new(), Span { end: written.span.end, ..span });
                self.make_calls(scope, written, &mut round);
                let condition = self.condition(scope, written);
                let body = self.looping(true, |this| this.branch(scope, body, condition.is_false()));
                let exit = vec![Statement { action: Action::Break, span: head }];
                round.push(Statement { action: Action::If(condition, body, exit), span: head });
                Action::Loop(round)
            }
            StepKind::Loop(body) => Action::Loop(self.looping(true, |this| this.steps_of(scope, body))),
            StepKind::For(written, body) => {
                let Some((pattern, source)) = written.membership() else {
                    self.error(Code::Misplaced, written.span, "expected a name, `in`, and a type or a list");
                    return None;
                };
                let items = self.entity(scope, source, None);
                self.gaps.statement |=
                    !self.unroll(scope, pattern, items, source.span, &mut |this, scope, _, _| {
                        before.extend(this.looping(false, |this| this.steps_of(scope, body)))
                    });
                return None;
            }
            StepKind::Atomic(body) => Action::Atomic(self.steps_of(scope, body)),
            StepKind::Select(arms) => Action::Select(self.arms(scope, arms)),
            StepKind::Automaton(states) => {
                for (again, _) in states.iter().duplicates_by(|(name, _)| &name.text) {
                    self.error(
                        Code::Duplicate,
                        again.span,
                        format!("state `{}` is declared twice", again.text),
                    );
                }
                states.iter().for_each(|(name, _)| drop(self.label(name, name.span, Kind::Constant)));
                let names = states.iter().map(|(name, _)| name.clone()).collect();
                let outer = std::mem::replace(&mut self.unfinished().states, names);
                let states = states.iter().map(|(_, arms)| self.arms(scope, arms)).collect();
                self.unfinished().states = outer;
                Action::Automaton(states)
            }
        })
    }

    /// What can never run is looked at only while the item is checked alone.
    fn branch(&mut self, scope: ScopeId, steps: &'db [Step], is_dead: bool) -> Vec<Statement> {
        if is_dead && !self.is_alone() {
            Vec::new()
        } else {
            self.in_doubt(|this| this.steps_of(scope, steps))
        }
    }

    fn looping<T>(&mut self, may_break: bool, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.unfinished().is_in_loop, may_break);
        let result = body(self);
        self.unfinished().is_in_loop = outer;
        result
    }

    fn arms(&mut self, outer: ScopeId, arms: &'db [ast::Arm]) -> Vec<Arm> {
        let arm = |written: &'db ast::Arm| {
            let scope = self.scopes.inside(outer);
            let arm = self.trigger(scope, &written.trigger, written.span);
            let body = self.branch(scope, &written.body, arm.guard.is_false());
            self.warn_unused(scope, |_| Some(0));
            Arm { body, ..arm }
        };
        arms.iter().map(arm).collect()
    }

    fn trigger(&mut self, scope: ScopeId, written: &'db ast::Trigger, span: Span) -> Arm {
        let message = written.message.as_ref().and_then(|message| {
            let (path, patterns) = (message.as_call().0, message.as_call().1.unwrap_or_default());
            let port = match self.named(scope, path, CALLABLE) {
                Entity::Transition(port)
                    if port.role() == Some(Role::Receives) && port.reach.through.is_empty() =>
                {
                    Some(port)
                }
                other => {
                    self.wrong_kind(&other, "a message that this component receives", path.span);
                    None
                }
            };
            let parameters = port.as_ref().and_then(|port| port.info.parameters.get()).cloned();
            let fits =
                |it: &Vec<_>| it.len() == patterns.len() && patterns.iter().all(|it| it.name.is_none());
            if let Some(parameters) = parameters.as_ref().filter(|it| !fits(it)) {
                let message_text =
                    format!("this message has {}, named by position", counted(parameters.len(), "value"));
                self.error(Code::Arguments, message.span, message_text);
            }
            let parameters = parameters.filter(fits);
            let local = |(position, pattern): (usize, &'db ast::Argument)| {
                let ty = parameters.as_ref().map_or(Type::Any, |it| it[position].ty.clone());
                let local = self.new_local(self.quote(scope, pattern.value.span), ty, pattern.value.span);
                self.bind(scope, &pattern.value, Entity::Term(local.expr()));
                local.id
            };
            let locals = patterns.iter().enumerate().map(local).collect();
            self.gaps.statement |= parameters.is_none();
            Some((self.transition_slot(&parameters.and(port)?), locals))
        });
        let guard = written.guard.as_ref().map_or(Expr::truth(true), |guard| self.condition(scope, guard));
        Arm { message, guard, span, body: Vec::new() }
    }

    pub(super) fn return_value(
        &mut self,
        scope: ScopeId,
        written: Option<&'db ast::Expr>,
        span: Span,
        before: &mut Vec<Statement>,
    ) -> Option<Expr> {
        written.into_iter().for_each(|value| self.make_calls(scope, value, before));
        match (written, self.unfinished().routine.result.as_ref().map(|result| result.ty.clone())) {
            (Some(written), Some(ty)) => return Some(self.one_value(scope, written, Some(&ty), before)),
            (Some(written), None) => {
                self.error(Code::Mismatch, written.span, "there is no result to return here")
            }
            (None, Some(ty)) => {
                self.error(Code::Mismatch, span, format!("this service must return a `{ty}`"))
            }
            (None, None) => {}
        }
        None
    }

    /// A value to be stored. A function with several results gives one way for each.
    fn one_value(
        &mut self,
        scope: ScopeId,
        written: &'db ast::Expr,
        ty: Option<&Type>,
        before: &mut Vec<Statement>,
    ) -> Expr {
        let mut value = self.term(scope, written, ty);
        if self.gives_any(scope, written) && ty.is_none_or(|ty| !super::typing::fits(ty, value.ty())) {
            let item = self.local_type_for(value.ty().item(), finite_item_type(&value), written.span);
            let picked = self.new_local(self.quote(scope, written.span), item, written.span);
            before.push(Statement { action: Action::Choose(picked.id, Some(value)), span: written.span });
            value = picked.expr();
        }
        match ty {
            Some(ty) => self.coerce(value, ty, written.span).at(written.span),
            None => value,
        }
    }

    fn local(
        &mut self,
        [scope, inner]: [ScopeId; 2],
        written: &'db ast::Let,
        later: &[Step],
        before: &mut Vec<Statement>,
    ) -> Option<Action> {
        let (pattern, stated) = (&written.pattern, written.ty.as_ref().map(|ty| self.finite_type(scope, ty)));
        let value = self.one_value(scope, &written.value, stated.as_ref(), before);
        let is_assigned = pattern.names().any(|name| assigns(later, name));
        if value.value().is_some() && stated.is_none() && !is_assigned {
            self.bind(inner, pattern, Entity::Term(value));
            return None;
        }
        let ty = stated.unwrap_or_else(|| match is_assigned {
            true if value.ty().is_integer() => WIDE,
            true => {
                self.local_type_for(value.ty(), value.ty().size().map(|_| value.ty().clone()), pattern.span)
            }
            false => self.local_type_for(value.ty(), finite_type(&value), pattern.span),
        });
        let local = self.new_local(self.quote(scope, pattern.span), ty, pattern.span);
        self.bind(inner, pattern, Entity::Term(local.expr()));
        Some(Action::Assign(Target::Local(local.id), value))
    }

    fn local_type_for(&mut self, ty: &Type, inferred: Option<Type>, span: Span) -> Type {
        inferred.unwrap_or_else(|| {
            if self.is_alone() {
                return ty.clone();
            } else if ty.is_integer() {
                return WIDE;
            } else if !self.diagnostics.iter().any(Diagnostic::is_error) {
                let error = Diagnostic::new(
                    Code::BadType,
                    span,
                    format!("the range of this `{ty}` cannot be inferred"),
                );
                self.report(error.help("state a finite type, as in `let gap: Distance = ...;`"));
            }
            self.gaps.statement = true;
            Type::Any
        })
    }

    /// `a[i].x = v` gives `a` a whole new value.
    fn assignment(
        &mut self,
        scope: ScopeId,
        target: &'db ast::Expr,
        written: &'db ast::Expr,
        before: &mut Vec<Statement>,
    ) -> Option<Action> {
        let mut part = self.term(scope, target, None);
        let mut value = self.one_value(scope, written, Some(part.ty()), before);
        while variable_read(&part).is_none() && matches!(part.op(), Op::Field(_) | Op::Index) {
            let op =
                if let Op::Field(position) = part.op() { Op::WithField(*position) } else { Op::WithIndex };
            value =
                Expr::new(op, [part.args(), &[value]].concat(), unbounded(part.arg(0).ty()), written.span);
            part = part.arg(0).clone();
        }
        let unfinished = self.unfinished();
        let mut assignable = unfinished.routine.locals[unfinished.first_assignable..].iter();
        let is_named = root(target).name().is_some();
        let local = assignable
            .find(|it| is_named && part.as_variable() == Some(it.id) && !it.name.ends_with(".result"));
        let local = local.map(|local| Target::Local(local.id));
        let own = variable_read(&part)
            .filter(|slot| matches!(self.work.module.places[slot.index()], pnc_assemble::PlaceSlot::Own(_)));
        let stored = local.or(own.map(Target::Variable));
        if stored.is_none() && part != unknown(Type::Any, target.span) {
            let error = Diagnostic::new(Code::WrongKind, target.span, "this cannot be assigned");
            self.report(error.help("only a local of a `let` and a `var` of this component can"));
        }
        self.gaps.statement |= stored.is_none();
        Some(Action::Assign(stored?, value))
    }
}
