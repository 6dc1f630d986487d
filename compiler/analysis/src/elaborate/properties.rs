//! Checks, measures, conditions, and the expressions that look at a state or a run.

use std::sync::Arc;

use itertools::Itertools;
use pnc_assemble::components::Role;
use pnc_assemble::{ChildId, Path};
use pnc_net::{
    Expr, Fairness, Fold, Measure, Name, Op, Origin, Property, PropertyKind, Temporal, Type, Window,
};
use pnc_source::{Code, Diagnostic, Span, abridged, counted};
use pnc_syntax::ast::{self, ExprKind, Operator};

use super::builtins::Builtin;
use super::calls::CALLABLE;
use super::entity::{Condition, Entity, PlaceRef, unknown};
use super::interfaces::Annotation;
use super::patterns::Holes;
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

    pub(super) fn may_read_marking(&mut self, span: Span) -> bool {
        if self.context.stage == Stage::Script {
            let error = Diagnostic::new(
                Code::NotConstant,
                span,
                "tokens cannot be read at compile time or in a function",
            );
            self.report(error.help("a `condition` may read them"));
        }
        self.context.stage != Stage::Script
    }

    pub(super) fn in_property(&mut self, expr: Expr, what: &str) -> Expr {
        if self.context.stage == Stage::Property {
            return expr;
        }
        self.error(Code::Misplaced, expr.span(), format!("{what} stands only in a check or a measure"));
        unknown(expr.ty().clone(), expr.span())
    }

    fn counted(&mut self, place: &PlaceRef, pattern: Expr, span: Span, written: Span) -> Expr {
        match self.may_read_marking(span) {
            true => Expr::new(Op::Count(self.place_slot(place)), vec![pattern], Type::Int, written),
            false => unknown(Type::Int, span),
        }
    }

    /// Whether a token matches.
    pub(super) fn marked(&mut self, place: &PlaceRef, pattern: Expr, span: Span) -> Expr {
        Expr::new(
            Op::Gt,
            vec![self.counted(place, pattern, span, Span::NONE), Expr::integer(0)],
            Type::Bool,
            span,
        )
    }

    pub(super) fn count(&mut self, scope: ScopeId, written: &'db ast::Expr, span: Span) -> Expr {
        if let ExprKind::Comprehension(body, over) = &*written.kind {
            let pieces =
                self.iterate(scope, over, &mut |this, scope, _| match this.entity(scope, body, None) {
                    Entity::Term(value) if *value.ty() != Type::Bool => Expr::integer(1),
                    Entity::Instance(..) | Entity::Transition(_) => Expr::integer(1),
                    other => Expr::arithmetic(
                        Op::If,
                        [
                            this.as_term(other, body.span, Some(&Type::Bool)),
                            Expr::integer(1),
                            Expr::integer(0),
                        ],
                    ),
                });
            return self.folded(Fold::Sum, pieces, span);
        }
        let (path, arguments) = written.as_call();
        if arguments.is_some()
            && path.name().is_some_and(|name| {
                matches!(
                    self.find(scope, name, path.span, CALLABLE),
                    Some(Entity::Builtin(Builtin("instances")))
                )
            })
        {
            return self.length(scope, written, span);
        }
        let Some(places) = self.places(scope, path) else {
            self.visit_arguments(scope, arguments.unwrap_or_default());
            return unknown(Type::Int, span);
        };
        let shown = if places.len() == 1 { span } else { Span::NONE };
        let mut counts = places
            .iter()
            .map(|place| {
                let pattern = self.token(scope, place, arguments, &mut Holes::Wildcards, written.span);
                self.counted(place, pattern, span, shown)
            })
            .collect_vec();
        if counts.len() == 1 { counts.remove(0) } else { Expr::new(Op::Add, counts, Type::Int, span) }
    }

    /// `enabled(t)` or `fires(t(x))`.
    pub(super) fn of_transition(
        &mut self,
        scope: ScopeId,
        fires: bool,
        written: &'db ast::Expr,
        span: Span,
    ) -> Expr {
        let (path, arguments) = written.as_call();
        let arguments = arguments.unwrap_or_default();
        let Some(transitions) = self.transitions(scope, path) else {
            self.visit_arguments(scope, arguments);
            return unknown(Type::Bool, span);
        };
        let each = transitions
            .iter()
            .map(|transition| {
                let Some(parameters) = transition.info.parameters.get() else {
                    self.visit_arguments(scope, arguments);
                    return unknown(Type::Bool, span);
                };
                let names = parameters.iter().map(|parameter| parameter.name.clone()).collect_vec();
                let by_name = arguments.iter().any(|argument| argument.name.is_some());
                if !by_name && !arguments.is_empty() && arguments.len() != names.len() {
                    self.error(
                        Code::Arguments,
                        written.span,
                        format!("`{}` has {}", transition.info.name, counted(names.len(), "parameter")),
                    );
                    return unknown(Type::Bool, span);
                }
                let matched = self.match_arguments(&transition.info.name, &names, |_| true, arguments, span);
                let patterns = matched
                    .into_iter()
                    .zip(parameters)
                    .filter(|_| !arguments.is_empty())
                    .map(|(written, parameter)| match written {
                        Some(written) => self.pattern(scope, written, &parameter.ty, &mut Holes::Wildcards),
                        None => Expr::wildcard(parameter.ty.clone()),
                    })
                    .collect();
                let label = self.transition_slot(transition);
                Expr::new(
                    if fires { Op::Fires(label) } else { Op::Enabled(label) },
                    patterns,
                    Type::Bool,
                    span,
                )
            })
            .collect();
        self.in_property(
            Expr::new(Op::Or, each, Type::Bool, span).at(span),
            if fires { "`fires`" } else { "`enabled`" },
        )
    }

    pub(super) fn extremum(
        &mut self,
        scope: ScopeId,
        measure: Measure,
        written: &'db ast::Expr,
        span: Span,
    ) -> Expr {
        let value = match &*written.kind {
            ExprKind::Comprehension(..) => {
                let value = self.over_list(
                    scope,
                    if measure == Measure::Highest { Fold::Max } else { Fold::Min },
                    written,
                    written.span,
                );
                self.coerce(value, &Type::Real, written.span)
            }
            _ => self.number(scope, written),
        };
        let ty = super::typing::unbounded(value.ty());
        self.in_property(Expr::new(Op::Measure(measure), vec![value], ty, span), "this")
    }

    pub(super) fn temporal(
        &mut self,
        scope: ScopeId,
        word: &str,
        window: Option<&'db ast::Expr>,
        operands: &'db [ast::Expr],
        span: Span,
    ) -> Expr {
        let mut operands = operands.iter().map(|operand| self.condition(scope, operand)).collect_vec();
        if let Some(window) = window.filter(|_| matches!(word, "next" | "some" | "every")) {
            self.error(Code::Misplaced, window.span, format!("`{word}` takes no time bound"));
        }
        let bound = match window.map(|window| self.window(scope, window)) {
            Some(None) => return unknown(Type::Bool, span),
            bound => bound.flatten(),
        };
        let operator = match word {
            "always" | "never" => Temporal::Always,
            "eventually" | "possibly" => Temporal::Eventually,
            "next" => Temporal::Next,
            "until" => Temporal::Until,
            "some" => Temporal::Some,
            _ => Temporal::Every,
        };
        if word == "never" {
            let shown = if operands[0].value().is_some() { span } else { Span::NONE };
            operands[0] = self.negation(operands[0].clone(), shown);
        }
        let formula = Expr::new(Op::Temporal(operator, bound), operands, Type::Bool, span);
        let formula =
            if word == "possibly" { Expr::temporal(Temporal::Some, [formula]).at(span) } else { formula };
        self.in_property(formula, &format!("`{word}`"))
    }

    fn window(&mut self, scope: ScopeId, written: &'db ast::Expr) -> Option<Arc<Window>> {
        let ExprKind::Binary(Operator::Through, from, to) = &*written.kind else {
            self.error(Code::Timing, written.span, "a time bound is written `within(a..=b)`");
            return None;
        };
        let [from, to] = [from, to].map(|end| self.real_constant(scope, end));
        let window = Window { from: from?, to: to? };
        if window.from.is_negative() || window.to < window.from {
            self.error(Code::Timing, written.span, "this bound holds no time");
        }
        Some(Arc::new(window))
    }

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
    fn condition_argument(&mut self, scope: ScopeId, written: &'db ast::Expr, annotation: &Annotation<'db>) -> Entity<'db> {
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
