//! The statements of a service or a `run` block.

use itertools::Itertools;
use pnc_assemble::components::{Action, Arm, Role, Statement, Target, finite_item_type, finite_type};
use pnc_net::{Expr, Op, Type};
use pnc_source::{Code, Diagnostic, Span, counted};
use pnc_syntax::ast::{self, Step, StepKind};

use super::Elaborator;
use super::calls::CALLABLE;
use super::entity::Entity;
use super::scopes::ScopeId;
use crate::Kind;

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
}
