//! The expressions that look at a state or at a run.

use super::builtins::Builtin;
use super::calls::CALLABLE;
use super::entity::{Entity, PlaceRef, unknown};
use super::patterns::Holes;
use super::scopes::ScopeId;
use super::{Elaborator, Stage};
use itertools::Itertools;
use pnc_net::{Expr, Fold, Measure, Op, Temporal, Type, Window};
use pnc_source::{Code, Diagnostic, Span, counted};
use pnc_syntax::ast::{self, ExprKind, Operator};
use std::sync::Arc;

impl<'db> Elaborator<'db> {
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
}
