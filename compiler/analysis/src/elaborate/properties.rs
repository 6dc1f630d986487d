//! Checks, measures and fairness.

use itertools::Itertools;
use pnc_assemble::components::Role;
use pnc_net::{Fairness, Name, Origin, Property, PropertyKind, Type};
use pnc_source::{Code, Diagnostic, abridged};
use pnc_syntax::ast::{self, ExprKind};

use super::entity::Entity;
use super::scopes::ScopeId;
use super::{Elaborator, Stage};
use crate::{Kind, Meaning};

impl<'db> Elaborator<'db> {
    pub(super) fn property(&mut self, scope: ScopeId, name: Name, written: &'db ast::Property) {
        let span = written.name.name.span;
        self.note(span, &written.name.name.text, |_| Meaning::plain(Kind::Property, span));
        if [Property::in_range(), Property::time_passes()].iter().any(|it| it.origin.name == name) {
            self.error(Code::Duplicate, span, format!("`{name}` is the name of a built-in check"));
        }
        let is_exact = !self.is_alone() || (self.context.doubts == 0 && written.name.indices.is_empty());
        if let Some(first) = self.work.property_names.insert(name.clone(), span).filter(|_| is_exact) {
            self.report(
                Diagnostic::new(Code::Duplicate, span, format!("`{name}` is declared twice"))
                    .label(first, "the other one"),
            );
        }
        let (kind, (formula, settled), culprits) = self.in_context(Stage::Property, |this| {
            if let ExprKind::Quantifier(true, _, body) = &*written.formula.kind
                && !this.is_alone()
            {
                this.context.demand = Some(body.span);
            }
            let (kind, formula) = match written.is_measure {
                true => (PropertyKind::Measure, this.number(scope, &written.formula)),
                false => (PropertyKind::Check, this.condition(scope, &written.formula)),
            };
            (
                kind,
                this.with_causes(formula, written.formula.span),
                std::mem::take(&mut this.context.culprits),
            )
        });
        let notes =
            (!culprits.is_empty()).then(|| format!("it is false for {}", abridged(culprits.into_iter())));
        let requirements = written.requirements.iter().map(|requirement| requirement.text.clone()).collect();
        self.work.module.properties.push(Property {
            origin: Origin::top(name, span),
            kind,
            formula,
            requirements,
            notes: notes.into_iter().collect(),
            settled,
        });
    }

    /// The formulas from the command line. Each is a measure if it gives a number.
    pub(super) fn extra_checks(&mut self) {
        if let Some(overrides) = self.overrides.filter(|_| self.chain.is_empty()) {
            self.add_formulas(&overrides.settings.checks);
        }
    }

    pub(super) fn add_formulas(&mut self, snippets: &[crate::Unit]) {
        for &snippet in snippets {
            let Some(written) = self.snippet(snippet) else { continue };
            let scope = self.work.scope;
            let (formula, settled) = self.in_context(Stage::Property, |this| {
                let formula = this.term(scope, written, None);
                this.with_causes(formula, written.span)
            });
            let (kind, formula) = match formula.ty().is_number() {
                true => (PropertyKind::Measure, formula),
                false => (PropertyKind::Check, self.coerce(formula, &Type::Bool, written.span)),
            };
            let origin = Origin::top(crate::units::text(self.db, snippet).trim(), written.span);
            self.work.module.properties.push(Property {
                origin,
                settled,
                ..Property::new("", kind, formula)
            });
        }
    }

    pub(super) fn fairness(&mut self, scope: ScopeId, strong: bool, targets: &'db [ast::Expr]) {
        let named = |target: &'db ast::Expr| {
            let (path, arguments) = target.as_call();
            if arguments.is_some() {
                self.error(
                    Code::Arguments,
                    target.span,
                    "`fair` takes no arguments, as it is for each binding of a transition",
                );
            }
            let mut found = self.transitions(scope, path).unwrap_or_default();
            for service in found.extract_if(.., |it| it.role().is_some_and(|role| role != Role::Run)) {
                self.wrong_kind(&Entity::Transition(service), "a transition or a `run` block", path.span);
            }
            found
        };
        for transition in targets.iter().flat_map(named).collect_vec() {
            let label = self.transition_slot(&transition);
            self.work.module.fairness.push(Fairness { label, strong });
        }
    }
}
