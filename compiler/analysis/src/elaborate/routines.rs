//! The contract and the locals of a service or a `run` block, and the calls in its expressions.

use itertools::Itertools;
use pnc_assemble::components::{Action, Clause, Local, Role, Routine, Statement, variable_read};
use pnc_net::{Expr, LabelId, Name, Op, Type, VarId};
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast::{self, ExprKind, Operator};
use rustc_hash::FxHashMap;

use super::calls::CALLABLE;
use super::entity::{Entity, TransitionRef, unknown};
use super::scopes::ScopeId;
use super::services::reads_places;
use super::{Elaborator, Stage};
use crate::{Kind, Meaning};

/// The routine that is being elaborated.
pub(super) struct Unfinished {
    pub routine: Routine,
    /// The locals from this one on can be assigned.
    pub first_assignable: usize,
    pub is_in_post: bool,
    pub is_in_loop: bool,
    /// Those of the innermost automaton.
    pub states: Vec<ast::Name>,
    /// The locals that `service.result` stands for.
    last_results: FxHashMap<LabelId, Local>,
    /// What each call that has been made in advance has returned.
    returned: FxHashMap<Span, Option<Expr>>,
}

impl<'db> Elaborator<'db> {
    pub(super) fn unfinished(&mut self) -> &mut Unfinished {
        self.context.routine.as_mut().expect("a routine is being elaborated")
    }

    pub(super) fn new_local(&mut self, name: Name, ty: Type, span: Span) -> Local {
        let local = Local { id: self.fresh_variable(), name, ty, span };
        self.unfinished().routine.locals.push(local.clone());
        local
    }

    pub(super) fn service_routine(
        &mut self,
        scope: ScopeId,
        service: &TransitionRef,
        written: &'db ast::Service,
    ) {
        self.routine(scope, service, |this, scope| {
            this.unfinished().routine.pre = written.pre.iter().map(|it| this.clause(scope, it)).collect();
            let after = this.scopes.inside(scope);
            if let Some(result) = this.unfinished().routine.result.clone() {
                this.declare(
                    after,
                    &ast::Name { text: result.name.clone(), span: Span::NONE },
                    Entity::Term(result.expr()),
                    false,
                );
            }
            this.unfinished().is_in_post = true;
            this.unfinished().routine.post = written.post.iter().map(|it| this.clause(after, it)).collect();
            this.unfinished().is_in_post = false;
            this.steps_of(scope, written.body.as_deref().unwrap_or_default())
        });
    }

    /// `body` gets a scope with the parameters.
    pub(super) fn routine(
        &mut self,
        outer: ScopeId,
        service: &TransitionRef,
        body: impl FnOnce(&mut Self, ScopeId) -> Vec<Statement>,
    ) {
        let (role, span) = (service.role().expect("it is a service"), self.own_transition(service).span);
        let routine = self.in_context(Stage::Rule, |this| {
            let (locals, pre, post, olds, statements, last_results, returned, states) = Default::default();
            let routine = Routine { role, locals, result: None, pre, post, olds, body: statements, slots: 0 };
            let parameters = service.info.parameters.get().expect("it was declared with them");
            let (first_assignable, is_in_post, is_in_loop) = (parameters.len(), false, false);
            let unfinished = Unfinished {
                routine,
                first_assignable,
                is_in_post,
                is_in_loop,
                states,
                last_results,
                returned,
            };
            this.context.routine = Some(Box::new(unfinished));
            let scope = this.scopes.inside(outer);
            for parameter in parameters {
                let local = this.new_local(parameter.name.clone(), parameter.ty.clone(), parameter.span);
                this.declare(
                    scope,
                    &ast::Name { text: local.name.clone(), span: local.span },
                    Entity::Term(local.expr()),
                    false,
                );
            }
            if let Some(ty) = service.result().cloned() {
                this.unfinished().routine.result =
                    Some(Local { id: this.fresh_variable(), name: "result".into(), ty, span });
            }
            let mut body = body(this, scope);
            this.scopes.leave(scope);
            let Unfinished { routine, last_results, .. } =
                *this.context.routine.take().expect("it was just begun");
            Statement::visit_all(&mut body, &mut |statement| {
                if let Action::Call { service, results, .. } = &mut statement.action {
                    results.extend(last_results.get(service).map(|local| local.id));
                }
            });
            Routine { body, slots: this.context.next_variable, ..routine }
        });
        self.own_transition(service).routine = Some(Box::new(routine));
    }

    /// The name of a clause or of a state, which no scope holds.
    pub(super) fn label(&mut self, name: &ast::Name, declared: Span, kind: Kind) -> Name {
        self.note(name.span, &name.text, |_| Meaning::plain(kind, declared));
        name.text.clone()
    }

    pub(super) fn clause(&mut self, scope: ScopeId, written: &'db ast::Contract) -> Clause {
        let name = written.name.as_ref().map(|name| self.label(name, name.span, Kind::Property));
        Clause { name, condition: self.condition(scope, &written.condition), span: written.condition.span }
    }

    /// `old(x)`, unless `old` means something else here.
    pub(super) fn old(
        &mut self,
        scope: ScopeId,
        callee: &ast::Expr,
        arguments: &'db [ast::Argument],
        span: Span,
    ) -> Option<Expr> {
        let is_in_post = self.context.routine.as_ref()?.is_in_post;
        callee
            .name()
            .filter(|name| *name == "old" && self.find(scope, name, callee.span, CALLABLE).is_none())?;
        let Some(written) = self.match_arguments("old", &["value".into()], |_| false, arguments, span)[0]
        else {
            return Some(unknown(Type::Any, span));
        };
        let value = self.term(scope, written, None);
        if !is_in_post {
            self.error(Code::Misplaced, span, "`old` stands only in a `post`");
        } else if reads_places(&value) {
            self.error(
                Code::Misplaced,
                span,
                "`old` keeps the values of variables, and not the tokens of places",
            );
        }
        // Only the variables are kept, so the rest is evaluated no sooner than the clause needs it.
        Some(value.rewrite(&mut |node| {
            variable_read(node)?;
            let kept =
                self.unfinished().routine.olds.iter().find(|(_, kept)| kept == node).map(|(id, _)| *id);
            let id = kept.unwrap_or_else(|| {
                let name = format!("old({})", self.quote(scope, node.span())).into();
                let id = self.new_local(name, node.ty().clone(), node.span()).id;
                self.unfinished().routine.olds.push((id, node.clone()));
                id
            });
            Some(Expr::leaf(Op::Var(id), node.ty().clone(), node.span()))
        }))
    }

    /// `service.result`
    pub(super) fn last_result(
        &mut self,
        service: &TransitionRef,
        word: &ast::Name,
        span: Span,
    ) -> Entity<'db> {
        self.label(word, Span::NONE, Kind::Variable);
        let Some(ty) = service.result().cloned().filter(|_| self.context.routine.is_some()) else {
            let message = "`.result` stands only in a contract or a body, after a service that has a result";
            return self.refuse(Diagnostic::new(Code::Misplaced, span, message));
        };
        let slot = self.transition_slot(service);
        if !self.unfinished().last_results.contains_key(&slot) {
            let local = self.new_local(format!("{}.result", service.info.name).into(), ty, span);
            self.unfinished().last_results.insert(slot, local);
        }
        Entity::Term(self.unfinished().last_results[&slot].expr().at(span))
    }

    /// The value of a call in an expression.
    pub(super) fn returned(&mut self, service: &TransitionRef, span: Span) -> Entity<'db> {
        let name = &service.info.name;
        let error = match self.context.routine.as_ref().and_then(|it| it.returned.get(&span)) {
            Some(Some(value)) => return Entity::Term(value.clone()),
            Some(None) => Diagnostic::new(Code::Mismatch, span, format!("`{name}` has no result")),
            None => Diagnostic::new(Code::Misplaced, span, format!("`{name}` cannot be called here")).help(
                "a call stands in a statement, and not in a part that may be skipped or repeated; give its result a name with `let`",
            ),
        };
        self.refuse(error)
    }

    /// The service that a path names, with no complaint if it names none.
    pub(super) fn callee(&mut self, scope: ScopeId, path: &'db ast::Expr) -> Option<TransitionRef> {
        let before = self.diagnostics.len();
        let named = self.named(scope, path, CALLABLE);
        self.retract(before);
        if let Entity::Transition(node) = named { node.role().map(|_| node) } else { None }
    }

    /// Makes the calls that an expression is sure to need, from left to right, as statements of their own.
    pub(super) fn make_calls(&mut self, scope: ScopeId, written: &'db ast::Expr, into: &mut Vec<Statement>) {
        let sure = match &*written.kind {
            ExprKind::Junction(_, operands) => vec![&operands[0]],
            ExprKind::Binary(Operator::Implies | Operator::Else, first, _) | ExprKind::If(first, ..) => {
                vec![first]
            }
            ExprKind::Comprehension(..) | ExprKind::Quantifier(..) | ExprKind::Block(..) => Vec::new(),
            other => other.children(),
        };
        for part in sure.into_iter().sorted_by_key(|part| part.span.start) {
            pnc_net::deep(|| self.make_calls(scope, part, into));
        }
        if let ExprKind::Call(path, arguments) = &*written.kind
            && let Some(service) = self.callee(scope, path)
        {
            let name = self.quote(scope, written.span);
            let result = service.result().cloned().map(|ty| self.new_local(name, ty, written.span));
            let results = Vec::from_iter(result.as_ref().map(|local| local.id));
            into.push(self.service_call(scope, &service, arguments, results, (false, written.span)));
            self.unfinished()
                .returned
                .insert(written.span, result.map(|local| local.expr().at(written.span)));
        }
    }

    pub(super) fn service_call(
        &mut self,
        scope: ScopeId,
        service: &TransitionRef,
        arguments: &'db [ast::Argument],
        results: Vec<VarId>,
        (is_sent, span): (bool, Span),
    ) -> Statement {
        let (name, is_own) = (&service.info.name, service.reach.through.is_empty());
        let refusal = match (service.role(), is_sent) {
            (Some(Role::Provides), false) => None,
            (Some(Role::Requires), false) | (Some(Role::Sends), true) if is_own => None,
            (Some(Role::Receives), true) => None,
            (Some(Role::Requires), false) | (Some(Role::Sends), true) => {
                Some(format!("only its own component can use `{name}`"))
            }
            (Some(Role::Sends | Role::Receives), false) => {
                Some(format!("`{name}` is a message, so it needs `send` or `receive`"))
            }
            (_, true) => Some(format!("`{name}` is no message, so it cannot be sent")),
            _ => Some("a `run` block starts by itself, and cannot be called".into()),
        };
        refusal.into_iter().for_each(|message| self.error(Code::WrongKind, span, message));
        let parameters = service.info.parameters.get().expect("it was declared with them");
        let names = parameters.iter().map(|parameter| parameter.name.clone()).collect_vec();
        let matched = self.match_arguments(name, &names, |_| false, arguments, span);
        let argument = |(written, parameter): (Option<&'db ast::Expr>, &pnc_net::Variable)| match written {
            Some(written) => self.typed(scope, written, &parameter.ty).at(written.span),
            None => unknown(parameter.ty.clone(), span),
        };
        let arguments = matched.into_iter().zip(parameters).map(argument).collect();
        Statement {
            action: Action::Call { service: self.transition_slot(service), arguments, results },
            span,
        }
    }
}
