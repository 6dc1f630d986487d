//! Whatever is written like a call: functions, records, conversions, modules, places and conditions.

use itertools::Itertools;
use pnc_net::{Expr, Name, Op, Type};
use pnc_source::{Code, Diagnostic, Span, counted};
use pnc_syntax::ast;

use super::Elaborator;
use super::entity::{Body, Callable, Entity, unknown};
use super::patterns::Holes;
use super::scopes::{ScopeId, Wanted};

/// A variable, a transition or a plain place does not hide a function of the same name.
pub(super) const CALLABLE: Wanted = |entity| match entity {
    Entity::Term(_) | Entity::Variable(_) | Entity::Instance(..) => false,
    Entity::Transition(node) => node.role().is_some(),
    Entity::Place(place) => place.ty != Type::Unit,
    _ => true,
};

impl<'db> Elaborator<'db> {
    pub(super) fn call(
        &mut self,
        scope: ScopeId,
        callee: &'db ast::Expr,
        arguments: &'db [ast::Argument],
        expected: Option<&Type>,
        span: Span,
    ) -> Entity<'db> {
        if let Some(kept) = self.old(scope, callee, arguments, span) {
            return Entity::Term(kept);
        }
        Entity::Term(match self.named(scope, callee, CALLABLE) {
            Entity::Transition(service) if service.role().is_some() => return self.returned(&service, span),
            Entity::Builtin(builtin) => return self.builtin(scope, builtin, arguments, expected, span),
            Entity::Template(unit, syntax) => return self.apply(scope, unit, syntax, arguments, span),
            Entity::Function(callable) => self.call_function(scope, &callable, arguments, span),
            Entity::Condition(condition, path) => {
                self.use_condition(scope, &condition, path, arguments, span)
            }
            Entity::Type(ty) => self.construct(scope, ty, arguments, span),
            entity
                if !entity.is_unknown()
                    && let Some(places) = entity
                        .clone()
                        .into_places()
                        .filter(|places| !places.is_empty() || !self.is_alone()) =>
            {
                let marked = places.iter().map(|place| {
                    let pattern = self.token(scope, place, Some(arguments), &mut Holes::Wildcards, span);
                    self.marked(place, pattern, span)
                });
                Expr::new(Op::Or, marked.collect(), Type::Bool, span)
            }
            other => {
                self.visit_arguments(scope, arguments);
                return if matches!(other, Entity::List(_)) && self.is_alone() {
                    Entity::Unknown
                } else {
                    self.wrong_kind(&other, "a function or a place", callee.span)
                };
            }
        })
    }

    /// Checks the arguments of something that is not known, for the names that they use.
    pub(super) fn visit_arguments(&mut self, scope: ScopeId, arguments: &'db [ast::Argument]) {
        for argument in arguments {
            let before = self.diagnostics.len();
            self.pattern(scope, &argument.value, &Type::Any, &mut Holes::Wildcards);
            // It may be a type or a module as well as a value.
            let found = self.diagnostics[before..].to_vec();
            self.retract(before);
            found
                .into_iter()
                .filter(|error| error.code != Code::WrongKind)
                .for_each(|error| self.keep(error));
        }
    }

    /// The argument for each parameter, given by position or by name. Reports those that are
    /// missing, unless `optional` says that they may be.
    pub(super) fn match_arguments(
        &mut self,
        callee: &str,
        parameters: &[Name],
        optional: impl Fn(usize) -> bool,
        arguments: &'db [ast::Argument],
        span: Span,
    ) -> Vec<Option<&'db ast::Expr>> {
        if parameters.iter().any(Name::is_empty) {
            // A syntax error has cost it a parameter or more.
            return vec![None; parameters.len()];
        }
        let (matched, errors) = matched_arguments(callee, parameters, arguments);
        let missing = (0..parameters.len())
            .filter(|&at| matched[at].is_none() && !optional(at))
            .map(|at| format!("`{}`", parameters[at]))
            .join(", ");
        if errors.is_empty() && !missing.is_empty() {
            self.error(Code::Arguments, span, format!("`{callee}` needs a value for {missing}"));
        }
        errors.into_iter().for_each(|error| self.report(error));
        matched
    }

    fn call_function(
        &mut self,
        scope: ScopeId,
        callable: &Callable,
        arguments: &'db [ast::Argument],
        span: Span,
    ) -> Expr {
        self.note_arguments(callable.span, arguments);
        let names = callable.parameters.iter().map(|(name, _)| name.clone()).collect_vec();
        let matched = self.match_arguments(
            &callable.name,
            &names,
            |at| callable.defaults[at].is_some(),
            arguments,
            span,
        );
        let operands = matched
            .into_iter()
            .zip(&callable.parameters)
            .zip(&callable.defaults)
            .map(|((written, (_, ty)), default)| match written {
                Some(written) => self.typed(scope, written, ty),
                None => default.clone().unwrap_or_else(|| unknown(ty.clone(), span)),
            })
            .collect();
        let op = match &callable.body {
            Body::Known(function, recalls) => {
                self.context.recalls.extend(recalls);
                Op::Call(function.clone())
            }
            Body::Unfinished => {
                self.context.recalls.push(callable.span);
                Op::Recall(callable.span)
            }
            Body::Unknown => Op::Unknown,
        };
        Expr::new(op, operands, callable.gives(), span)
    }

    /// A record from its fields, or a value as one of a type.
    fn construct(&mut self, scope: ScopeId, ty: Type, arguments: &'db [ast::Argument], span: Span) -> Expr {
        match (ty.shape(), arguments) {
            (Type::Product(product), _) if !product.fields.is_empty() => {
                self.note_fields(&ty, arguments);
                let matched =
                    self.match_arguments(&ty.to_string(), &product.fields, |_| false, arguments, span);
                let parts = matched.into_iter().zip(&product.parts).map(|(written, ty)| match written {
                    Some(written) => self.typed(scope, written, ty),
                    None => unknown(ty.clone(), span),
                });
                let record = Expr::new(Op::Build, parts.collect(), super::typing::unbounded(&ty), span);
                if record.surely_in(&ty) {
                    record.retyped(ty, span)
                } else {
                    Expr::new(Op::Fit(None), vec![record], ty, span)
                }
            }
            (Type::Any, _) => {
                self.visit_arguments(scope, arguments);
                unknown(ty, span)
            }
            (_, [ast::Argument { name: None, value }]) => {
                Expr::new(Op::Fit(None), vec![self.typed(scope, value, &ty)], ty, span)
            }
            _ => {
                self.error(
                    Code::Arguments,
                    span,
                    format!("`{ty}` takes one value, and gives it as a value of that type"),
                );
                unknown(ty, span)
            }
        }
    }
}

pub(super) fn matched_arguments<'a>(
    callee: &str,
    parameters: &[Name],
    arguments: &'a [ast::Argument],
) -> (Vec<Option<&'a ast::Expr>>, Vec<Diagnostic>) {
    let (mut matched, mut errors) = (vec![None; parameters.len()], Vec::new());
    for (position, argument) in arguments.iter().enumerate() {
        let error = |span, message: String| Diagnostic::new(Code::Arguments, span, message);
        let slot = match &argument.name {
            Some(name) => parameters.iter().position(|parameter| *parameter == name.text).ok_or_else(|| {
                error(name.span, format!("`{callee}` has no parameter `{}`", name.text))
                    .suggest(&name.text, parameters)
            }),
            None if position < parameters.len() => Ok(position),
            None => Err(error(
                argument.value.span,
                format!("`{callee}` takes {}", counted(parameters.len(), "argument")),
            )),
        };
        match slot {
            Ok(slot) if matched[slot].is_some() => {
                errors.push(error(argument.value.span, format!("`{}` is given twice", parameters[slot])))
            }
            Ok(slot) => matched[slot] = Some(&argument.value),
            Err(error) => errors.push(error),
        }
    }
    errors.truncate(1);
    (matched, errors)
}
