//! What a parameter or a constant may hold, and holding an argument to that.

use super::Elaborator;
use super::entity::{Applied, Callable, Entity, unknown};
use super::scopes::ScopeId;
use super::typing::{fits, pending};
use pnc_net::{Expr, Op, Type};
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast;
use std::rc::Rc;

#[derive(Clone)]
pub(super) enum Annotation<'db> {
    /// None was written, or it is in error.
    None,
    Value(Type),
    Type,
    Function(Rc<Callable>),
    Module(Rc<Applied<'db>>),
}

impl Annotation<'_> {
    pub fn value_type(&self) -> Option<&Type> {
        if let Annotation::Value(ty) = self { Some(ty) } else { None }
    }
}

impl<'db> Elaborator<'db> {
    pub(super) fn optional_annotation(
        &mut self,
        scope: ScopeId,
        written: Option<&'db ast::Expr>,
    ) -> Annotation<'db> {
        written.map_or(Annotation::None, |written| self.annotation(scope, written))
    }

    /// That of a module's or a condition's parameter, where it is given an argument.
    pub(super) fn parameter_annotation(
        &mut self,
        scope: ScopeId,
        parameter: &'db ast::Parameter,
    ) -> Annotation<'db> {
        let unit = self.scopes[scope].unit;
        let evaluate = |this: &mut Self| this.elsewhere(unit, |this| this.annotation(scope, &parameter.ty));
        self.unless_circular(&parameter.ty, evaluate).unwrap_or(Annotation::None)
    }

    pub(super) fn annotation(&mut self, scope: ScopeId, written: &'db ast::Expr) -> Annotation<'db> {
        let entity = self.entity(scope, written, None);
        match self.with_defaults(entity, written.span) {
            Entity::AnyType => Annotation::Type,
            Entity::Signature(signature) => Annotation::Function(signature),
            Entity::Module(interface) if interface.is_interface() && !interface.opaque => {
                Annotation::Module(interface)
            }
            entity if entity.is_unknown() => Annotation::None,
            entity => Annotation::Value(self.as_type(entity, written.span)),
        }
    }

    /// What a parameter stands for while its argument is not known.
    pub(super) fn placeholder(&mut self, name: &ast::Name, annotation: &Annotation<'db>) -> Entity<'db> {
        match annotation {
            Annotation::None => Entity::Unknown,
            Annotation::Value(ty) => Entity::Term(unknown(ty.clone(), name.span)),
            Annotation::Type => Entity::Type(pending(name.text.clone(), None)),
            Annotation::Function(signature) => Entity::Function(signature.clone()),
            Annotation::Module(interface) => Entity::Module(self.applied(
                interface.unit,
                interface.syntax,
                interface.arguments.clone(),
                true,
            )),
        }
    }

    /// Something that must be known at compile time, and be what the annotation asks for.
    pub(super) fn argument(
        &mut self,
        scope: ScopeId,
        written: &'db ast::Expr,
        annotation: &Annotation<'db>,
    ) -> Entity<'db> {
        self.note_demand(written.span, annotation);
        let entity = self.entity(scope, written, annotation.value_type());
        self.conform(entity, annotation, written.span)
    }

    pub(super) fn conform(
        &mut self,
        entity: Entity<'db>,
        annotation: &Annotation<'db>,
        span: Span,
    ) -> Entity<'db> {
        match (annotation, entity) {
            (Annotation::None, Entity::Term(term)) => Entity::Term(self.settled(term, span)),
            (Annotation::None, entity) => entity,
            (Annotation::Value(ty), entity) => {
                let term = self.as_term(entity, span, Some(ty));
                let term = self.coerce(term, ty, span);
                Entity::Term(self.settled(Expr::new(Op::Fit(None), vec![term], ty.clone(), span), span))
            }
            (_, entity) if entity.is_unknown() => Entity::Unknown,
            (Annotation::Type, entity) => Entity::Type(self.as_type(entity, span)),
            (Annotation::Function(wanted), Entity::Function(found)) => {
                if has_signature(&found, wanted) {
                    return Entity::Function(super::functions::seen_as(found, wanted));
                }
                self.error(
                    Code::Mismatch,
                    span,
                    format!("expected a `{}`, found a `{}`", wanted.signature(), found.signature()),
                );
                Entity::Unknown
            }
            (Annotation::Function(_), other) => self.wrong_kind(&other, "a function", span),
            (Annotation::Module(interface), entity) => match self.as_module(entity, span) {
                Some(module) if self.implements(&module, interface) => Entity::Module(module),
                Some(module) => {
                    let message =
                        format!("`{}` does not have the interface `{}`", module.show(), interface.show());
                    let error = Diagnostic::new(Code::Interface, span, message);
                    self.report(error.label(
                        module.syntax.name.span,
                        format!("a module says so with `: {}` here", interface.name()),
                    ));
                    Entity::Unknown
                }
                None => Entity::Unknown,
            },
        }
    }

    /// A term as a constant, or as unknown.
    pub(super) fn settled(&mut self, term: Expr, span: Span) -> Expr {
        match self.constant(&term, "this") {
            Some(value) => Expr::constant(value, term.ty().clone(), span),
            None => unknown(term.ty().clone(), span),
        }
    }
}

fn has_signature(found: &Callable, wanted: &Callable) -> bool {
    let takes = |((_, own), (_, given)): (&(_, Type), &(_, Type))| fits(own, given);
    found.parameters.len() == wanted.parameters.len()
        && found.parameters.iter().zip(&wanted.parameters).all(takes)
        && fits(&wanted.result, &found.result)
        && (wanted.any || !found.any)
}
