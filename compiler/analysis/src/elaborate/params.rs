//! The values of `param`s: from the command line, from a `vary`, or their defaults.

use pnc_net::{Expr, Name, Op, Type, Value};
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast::{self, MemberKind};

use super::annotations::Annotation;
use super::entity::Entity;
use super::loops::Items;
use super::scopes::ScopeId;
use super::{Elaborator, Overrides};
use crate::Unit;
use crate::scenario::varies;
use crate::units::{parsed_snippet, syntax, text};

impl<'db> Elaborator<'db> {
    pub(super) fn param(&mut self, scope: ScopeId, unit: Unit, param: &'db ast::Constant) -> Entity<'db> {
        let mut annotation = self.optional_annotation(scope, param.ty.as_ref());
        if param.ty.is_none() {
            annotation = match param.value.as_ref().map(|default| self.entity(scope, default, None)) {
                Some(Entity::Term(default)) => Annotation::Value(super::typing::unbounded(default.ty())),
                Some(Entity::Type(_)) => Annotation::Type,
                _ => Annotation::None,
            };
        }
        let Some(overrides) = self.overrides else {
            // Its default may well be out of range for the values that other `param`s get.
            if let Some(default) = param.value.as_ref().filter(|_| self.subject == Some(unit)) {
                self.in_doubt(|this| this.argument(scope, default, &annotation));
            }
            return self.placeholder(&param.name, &annotation);
        };
        if let Some(&(_, snippet)) = overrides.settings.defines.iter().find(|(defined, _)| *defined == unit) {
            return self.defined(overrides.scenario, scope, snippet, &annotation);
        }
        if let Some(choice) = overrides.choices.iter().find(|choice| choice.param.unit == unit) {
            let span = varies(self.db, overrides.scenario)[choice.statement].1.span;
            let values = self.varied_values(overrides.scenario, choice.statement, Some(&annotation));
            return values
                .map_or(Entity::Unknown, |values| self.conform(values.get(choice.index), &annotation, span));
        }
        let is_own = |(varied, _): &(&ast::Name, _)| self.names_unit(overrides.scenario, varied, unit);
        if let Some(statement) = varies(self.db, overrides.scenario).iter().position(is_own) {
            self.awaited_vary.get_or_insert(statement);
            return Entity::Unknown;
        }
        let name = &param.name.text;
        param.value.as_ref().map(|default| self.argument(scope, default, &annotation)).unwrap_or_else(|| {
            let error = Diagnostic::new(Code::Variation, param.name.span, format!("`{name}` has no value"));
            self.report(error.help(format!("give it a default, a `vary`, or `-D {name}=...`")));
            Entity::Unknown
        })
    }

    fn names_unit(&self, from: Unit, name: &ast::Name, unit: Unit) -> bool {
        let names = &crate::imports::scope(self.db, from.file(self.db)).names;
        matches!(names.get(&name.text), Some(crate::imports::Global::Item(declared)) if declared.unit == unit)
    }

    /// A value from the command line. It may use the names of the scenario's file or of the `param`'s.
    fn defined(
        &mut self,
        scenario: Unit,
        own_scope: ScopeId,
        snippet: Unit,
        annotation: &Annotation<'db>,
    ) -> Entity<'db> {
        let written = text(self.db, snippet);
        if matches!(annotation, Annotation::Value(Type::Text)) && !written.starts_with('"') {
            return Entity::Term(Expr::leaf(Op::Const(Value::Text(written.into())), Type::Text, Span::NONE));
        }
        let Some(value) = self.snippet(snippet) else { return Entity::Unknown };
        let (scope, before) = (self.scopes.top(scenario), self.diagnostics.len());
        let entity = self.argument(scope, value, annotation);
        let elsewhere = self.scopes[own_scope].unit.file(self.db) != scenario.file(self.db);
        if !elsewhere || self.diagnostics[before..].iter().all(|error| error.code != Code::UnknownName) {
            return entity;
        }
        self.retract(before);
        self.argument(own_scope, value, annotation)
    }

    pub(super) fn snippet(&mut self, snippet: Unit) -> Option<&'db ast::Expr> {
        let parsed = parsed_snippet(self.db, snippet);
        parsed.diagnostics.iter().for_each(|error| self.report(error.clone()));
        parsed.tree.as_ref().filter(|_| parsed.diagnostics.is_empty())
    }

    /// The values of a scenario's `vary`, which sees only the top of its file.
    pub(super) fn varied_values(
        &mut self,
        scenario: Unit,
        statement: usize,
        annotation: Option<&Annotation<'db>>,
    ) -> Option<Items<'db>> {
        let (name, values) = varies(self.db, scenario)[statement];
        let scope = self.scopes.top(scenario);
        let hint = match annotation {
            Some(annotation) => annotation.value_type().cloned(),
            None => {
                self.varied_annotation(scope, name).and_then(|annotation| annotation.value_type().cloned())
            }
        };
        let source = self.entity(scope, values, hint.map(Type::list_of).as_ref());
        self.items(source, values.span)
    }

    /// What the `param` that a `vary` names may hold.
    pub(super) fn varied_annotation(&mut self, scope: ScopeId, name: &ast::Name) -> Option<Annotation<'db>> {
        let top = crate::imports::scope(self.db, self.scopes[scope].unit.file(self.db));
        let Some(crate::imports::Global::Item(declared)) = top.names.get(&name.text) else { return None };
        let MemberKind::Param(param) = syntax(self.db, declared.unit) else { return None };
        let own_scope = self.scopes.top(declared.unit);
        Some(self.elsewhere(declared.unit, |this| this.optional_annotation(own_scope, param.ty.as_ref())))
    }

    /// The `param`s in use with their values, the varied ones first.
    pub(super) fn params(&mut self, overrides: Overrides<'db>) -> Vec<(Name, String)> {
        let varied = overrides
            .choices
            .iter()
            .map(|choice| (choice.param.name.clone(), self.global(&choice.param, Span::NONE).show()));
        let mut params: Vec<_> = varied.collect();
        let mut others: Vec<_> = self
            .globals
            .iter()
            .filter(|(unit, _)| overrides.choices.iter().all(|choice| choice.param.unit != **unit))
            .collect();
        others.retain(|(unit, _)| matches!(syntax(self.db, **unit), MemberKind::Param(_)));
        others.sort_by_key(|(_, (name, _))| name);
        params.extend(
            others
                .into_iter()
                .filter_map(|(_, (name, entity))| Some((name.clone(), entity.as_ref()?.0.show()))),
        );
        params
    }

    pub(super) fn check_vary(&mut self, name: &ast::Name, values: &'db ast::Expr) {
        if !self.is_alone() {
            return;
        }
        let scope = self.scopes.top(self.scopes[self.work.scope].unit);
        let earlier =
            varies(self.db, self.scopes[scope].unit).into_iter().find(|(other, _)| other.text == name.text);
        if let Some((first, _)) = earlier.filter(|(first, _)| first.span != name.span) {
            self.report(
                Diagnostic::new(Code::Duplicate, name.span, format!("`{}` is varied twice", name.text))
                    .label(first.span, "the other one"),
            );
        }
        let known = !self.resolve(scope, &name.text, name.span, None, super::scopes::anything).is_unknown();
        let Some(annotation) = self.varied_annotation(scope, name) else {
            if known {
                self.report(Diagnostic::new(
                    Code::Variation,
                    name.span,
                    format!("`{}` is not a `param`, so it cannot be varied", name.text),
                ));
            }
            return;
        };
        self.note_demand(values.span, &annotation);
        let source = self.entity(scope, values, annotation.value_type().cloned().map(Type::list_of).as_ref());
        if let Some(items) = self.items(source, values.span) {
            (0..items.len().min(100))
                .for_each(|index| drop(self.conform(items.get(index), &annotation, values.span)));
        }
    }
}
