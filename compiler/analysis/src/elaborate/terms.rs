//! Turning what an expression stands for into a value of the type that is needed.

use super::Elaborator;
use super::entity::{Entity, unknown};
use super::scopes::ScopeId;
use super::typing::{fits, join, unbounded};
use itertools::Itertools;
use pnc_net::{Expr, Op, Type};
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast;

impl<'db> Elaborator<'db> {
    pub(super) fn term(&mut self, scope: ScopeId, written: &'db ast::Expr, expected: Option<&Type>) -> Expr {
        let entity = self.entity(scope, written, expected);
        self.as_term(entity, written.span, expected)
    }

    pub(super) fn as_term(&mut self, entity: Entity<'db>, span: Span, expected: Option<&Type>) -> Expr {
        match entity {
            Entity::Term(term) => return term,
            Entity::Variable(variable) => return self.value_of(&variable, span),
            Entity::Place(place) if expected.is_some_and(Type::is_number) => {
                let error = Diagnostic::new(Code::Mismatch, span, "expected a number, found a place");
                self.report(error.help(format!("the number of its tokens is `count({})`", place.name)));
            }
            Entity::Place(_) | Entity::Family(..) | Entity::List(_)
                if let Some(places) = entity.clone().into_places() =>
            {
                let marked = places
                    .iter()
                    .map(|place| self.marked(place, Expr::wildcard(place.ty.clone()), span))
                    .collect();
                return Expr::new(Op::Or, marked, Type::Bool, span);
            }
            Entity::Condition(condition, path) => {
                return self.use_condition(condition.scope, &condition, path, &[], span);
            }
            Entity::Builtin(builtin) if let Some(term) = self.builtin_value(builtin, span) => return term,
            Entity::Type(ty) if expected.is_some_and(|ty| matches!(ty.shape(), Type::List(..))) => {
                if ty.has_cells() {
                    let error =
                        Diagnostic::new(Code::Cells, span, format!("the values of `{ty}` cannot be listed"));
                    self.report(
                        error.help("`choose x: T` takes any of them, and `all` is a token in each cell"),
                    );
                    return unknown(Type::list_of(ty), span);
                }
                return self.values_of(ty, span);
            }
            Entity::List(items) if items.iter().all(Entity::is_unknown) => {}
            Entity::Transition(_) if expected == Some(&Type::Bool) => {
                let error =
                    Diagnostic::new(Code::WrongKind, span, "expected a condition, found a transition");
                self.report(error.help("put it in `enabled(...)` or `fires(...)`"));
            }
            other => drop(self.wrong_kind(&other, "a value", span)),
        }
        unknown(Type::Any, span)
    }

    /// The list of a type's values.
    pub(super) fn values_of(&mut self, ty: Type, span: Span) -> Expr {
        let ty = self.finite(ty, span);
        let known = !ty.contains_type(&|ty| *ty == Type::Any);
        Expr::leaf(if known { Op::Values } else { Op::Unknown }, Type::list_of(ty), span)
    }

    pub(super) fn typed(&mut self, scope: ScopeId, written: &'db ast::Expr, ty: &Type) -> Expr {
        let term = self.term(scope, written, Some(ty));
        self.coerce(term, ty, written.span)
    }

    pub(super) fn condition(&mut self, scope: ScopeId, written: &'db ast::Expr) -> Expr {
        self.typed(scope, written, &Type::Bool)
    }

    pub(super) fn number(&mut self, scope: ScopeId, written: &'db ast::Expr) -> Expr {
        let term = self.term(scope, written, Some(&Type::Real));
        if fits(&Type::Real, term.ty()) {
            return term;
        }
        self.error(Code::Mismatch, written.span, format!("expected a number, found `{}`", term.ty()));
        unknown(Type::Any, written.span)
    }

    /// The term if it may stand for a `ty`, and otherwise an error.
    pub(super) fn coerce(&mut self, term: Expr, ty: &Type, span: Span) -> Expr {
        if *ty != Type::Any {
            if fits(ty, term.ty()) {
                return term;
            }
            let error =
                Diagnostic::new(Code::Mismatch, span, format!("expected `{ty}`, found `{}`", term.ty()));
            self.report(match term.ty().shape() {
                Type::Real | Type::Grid(_) if ty.is_integer() => {
                    error.help("say how to round it: `floor`, `ceil` or `round`")
                }
                _ if ty.to_string() == term.ty().to_string() => {
                    super::typing::told_apart(error, ty, term.ty())
                }
                Type::Int if matches!(ty.shape(), Type::Class(class) if class.values.is_empty()) => {
                    error.help(format!("its values are written `{ty}[0]`, `{ty}[1]` and so on"))
                }
                Type::List(item, _) if fits(ty, item) => {
                    error.help("to take any one of these, write `choose x in ...;`")
                }
                _ if matches!(ty.shape(), Type::List(item, _) if fits(item, term.ty())) => {
                    error.help("put it in square brackets")
                }
                _ => error,
            });
        }
        unknown(unbounded(ty), span)
    }

    /// Brings terms to one type.
    pub(super) fn unify(&mut self, terms: Vec<Expr>) -> (Vec<Expr>, Type) {
        let mut ty = Type::Any;
        let terms = terms
            .into_iter()
            .map(|term| match join(&ty, term.ty()) {
                Some(joined) => {
                    ty = joined;
                    term
                }
                None => self.coerce(term.clone(), &ty, term.span()),
            })
            .collect_vec();
        // Which kind of division applies to a value follows from its type, so that must not be lost.
        let widened =
            |term: Expr| match unbounded(term.ty()) != unbounded(&ty) && ty.contains_type(&Type::is_real) {
                true => Expr::new(Op::Fit(None), vec![term.clone()], unbounded(&ty), term.span()),
                false => term,
            };
        (terms.into_iter().map(widened).collect(), ty)
    }
}
