//! The locals of a service or a `run` block, and what is stored in them or in its variables.

use super::Elaborator;
use super::entity::{Entity, unknown};
use super::scopes::ScopeId;
use super::typing::unbounded;
use pnc_assemble::components::{Action, Statement, Target, finite_item_type, finite_type, variable_read};
use pnc_net::{Expr, Name, Op, Type};
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast::{self, ExprKind, Step, StepKind};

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

    pub(super) fn local(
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

    pub(super) fn local_type_for(&mut self, ty: &Type, inferred: Option<Type>, span: Span) -> Type {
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
    pub(super) fn assignment(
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
