//! Conditions: the named parts of properties.

use super::annotations::Annotation;
use super::entity::{Condition, Entity, unknown};
use super::scopes::ScopeId;
use super::{Elaborator, Stage};
use itertools::Itertools;
use pnc_assemble::{ChildId, Path};
use pnc_net::{Expr, Op, Type};
use pnc_source::{Code, Span};
use pnc_syntax::ast;

impl<'db> Elaborator<'db> {
    /// A condition stands for its formula, with the arguments in the place of the parameters.
    pub(super) fn use_condition(
        &mut self,
        caller: ScopeId,
        condition: &Condition<'db>,
        path: Path,
        given: &'db [ast::Argument],
        span: Span,
    ) -> Expr {
        self.note_arguments(condition.name.span, given);
        let names = condition.parameters.iter().map(|parameter| parameter.name.text.clone()).collect_vec();
        let matched = self.match_arguments(
            &condition.name.text,
            &names,
            |at| condition.parameters[at].default.is_some(),
            given,
            span,
        );
        let scope = self.scopes.inside_instance(condition.scope, path);
        let unit = self.scopes[scope].unit;
        for (parameter, written) in condition.parameters.iter().zip(matched) {
            let annotation = self.parameter_annotation(scope, parameter);
            let argument = match (written, &parameter.default) {
                (Some(written), _) => Some(self.condition_argument(caller, written, &annotation)),
                (None, Some(default)) => {
                    self.unless_circular(default, |this| this.condition_argument(scope, default, &annotation))
                }
                (None, None) => None,
            };
            self.declare(scope, &parameter.name, argument.unwrap_or(Entity::Unknown), false);
        }
        if condition.in_use.replace(true) {
            self.error(
                Code::Circular,
                condition.name.span,
                format!("`{}` is defined in terms of itself", condition.name.text),
            );
            return unknown(Type::Bool, span);
        }
        // Its own mistakes are found where it is checked, so that it need not be used to be right.
        let formula = if self.is_alone() && self.subject != Some(unit) || !self.step(span) {
            unknown(Type::Bool, span)
        } else {
            self.condition(scope, condition.formula)
        };
        condition.in_use.set(false);
        formula
    }

    /// Unlike that of a module, it may depend on the state.
    fn condition_argument(
        &mut self,
        scope: ScopeId,
        written: &'db ast::Expr,
        annotation: &Annotation<'db>,
    ) -> Entity<'db> {
        let Some(ty) = annotation.value_type() else { return self.entity(scope, written, None) };
        let value = self.typed(scope, written, ty);
        Entity::Term(match ty.is_real() && value.ty().is_integer() {
            true => Expr::new(Op::Fit(None), vec![value], Type::Real, written.span),
            false => value,
        })
    }

    pub(super) fn check_condition(&mut self, condition: &Condition<'db>) {
        if !self.is_alone() {
            return;
        }
        self.in_context(Stage::Property, |this| {
            let scope = this.scopes.inside(condition.scope);
            for parameter in condition.parameters {
                let annotation = this.annotation(scope, &parameter.ty);
                let argument = match this.placeholder(&parameter.name, &annotation) {
                    Entity::Module(module) => Entity::Instance(module, Path::from_slice(&[ChildId(0)]), None),
                    other => other,
                };
                this.declare(scope, &parameter.name, argument, false);
            }
            condition.in_use.set(true);
            this.condition(scope, condition.formula);
            condition.in_use.set(false);
        });
    }
}
