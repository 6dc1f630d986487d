//! Delays, rates, weights and decisions, and the measures of time.

use pnc_net::{Expr, MAX_DELAY, Measure, Number, Op, Timing, Type};
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast::{self, ExprKind, Operator};

use super::Elaborator;
use super::entity::unknown;
use super::scopes::ScopeId;

/// Guards that rule nothing out, but fault where a delay in whole units is out of range or ends too soon.
pub(super) fn delay_guards(timing: &Timing) -> Vec<Expr> {
    let Timing::Delay { least, most } = timing else { return Vec::new() };
    let width = most
        .iter()
        .filter(|most| *most != least && most.ty().is_integer() && least.ty().is_integer())
        .map(|most| Expr::new(Op::Sub, vec![most.clone(), least.clone()], Type::Int, most.span()));
    let range = Type::Range(0, MAX_DELAY);
    let doubtful = |end: &Expr| {
        end.ty().is_integer() && end.value().is_none() && (end.may_fault() || !end.surely_in(&range))
    };
    let fits = |end: Expr| {
        let span = end.span();
        Expr::logic(Op::Ge, [Expr::new(Op::Fit(None), vec![end], range.clone(), span), Expr::integer(0)])
    };
    timing.exprs().cloned().chain(width).filter(doubtful).map(fits).collect()
}

impl<'db> Elaborator<'db> {
    /// With the guards that make a wrong value a fault.
    pub(super) fn timing(&mut self, scope: ScopeId, written: &'db ast::Timing) -> (Timing, Vec<Expr>) {
        let timing = match written {
            ast::Timing::Delay(written) if let Some(drawn) = self.drawn_delay(scope, written) => drawn,
            ast::Timing::Delay(written) => return self.delay(scope, written),
            ast::Timing::Rate(written) => Timing::Rate(self.amount(scope, written, "rate")),
            ast::Timing::Weight(written) => {
                let (least, most) = self.amounts(scope, written, "weight");
                if least.value() == Some(&0.into())
                    && most.as_ref() != Some(&least)
                    && self.may_judge_values()
                {
                    self.error(Code::Timing, written.span, "an interval of weights must start above 0");
                }
                Timing::Weight { most: most.expect("only a delay can be endless"), least }
            }
            ast::Timing::Decision => Timing::Decision,
        };
        (timing, Vec::new())
    }

    pub(super) fn delay(&mut self, scope: ScopeId, written: &'db ast::Expr) -> (Timing, Vec<Expr>) {
        let (least, most) = self.amounts(scope, written, "delay");
        let timing = Timing::Delay { least, most };
        let is_too_long = |end: &&Expr| end.value().is_some_and(|it| *it.number() > Number::from(MAX_DELAY));
        if let Some(end) = timing.exprs().find(is_too_long) {
            self.error(Code::Limit, end.span(), "this delay passes the limit of 10^12");
        }
        let guards = delay_guards(&timing);
        (timing, guards)
    }

    /// The ends of a range, or one number twice.
    fn amounts(&mut self, scope: ScopeId, written: &'db ast::Expr, what: &str) -> (Expr, Option<Expr>) {
        let ExprKind::Binary(operator @ (Operator::Through | Operator::UpTo), from, to) = &*written.kind
        else {
            let only = self.amount(scope, written, what);
            return (only.clone(), Some(only));
        };
        if *operator == Operator::UpTo {
            let error =
                Diagnostic::new(Code::Timing, written.span, format!("a {what} includes both its ends"));
            self.report(error.help(format!("write `{what} a..=b;`")));
        }
        let least = self.amount(scope, from, what);
        let is_endless = what == "delay"
            && to.name().is_some_and(|name| name == "inf" && self.is_free_name(scope, name, Span::NONE));
        let most = (!is_endless).then(|| self.amount(scope, to, what));
        if let Some((from, to)) = least.value().zip(most.as_ref().and_then(Expr::value))
            && to < from
            && self.may_judge_values()
        {
            let message = format!("this {what} is empty, as {} is above {}", from.number(), to.number());
            self.error(Code::Timing, written.span, message);
        }
        (least, most)
    }

    /// A constant gets the type that its value calls for, so that parts which agree on it are equal.
    pub(super) fn amount(&mut self, scope: ScopeId, written: &'db ast::Expr, what: &str) -> Expr {
        let term = self.number(scope, written);
        let value = if term.is_closed() { self.constant(&term, "this number") } else { None };
        let Some(value) = value else {
            return if term.is_closed() { unknown(Type::Int, written.span) } else { term.at(written.span) };
        };
        if value.number().is_negative() && self.may_judge_values() {
            let message = format!("this is {}, but a {what} cannot be negative", value.number());
            self.error(Code::Timing, written.span, message);
        }
        let ty = if value.number().is_integer() { Type::Int } else { Type::Real };
        Expr::constant(value, ty, written.span)
    }

    /// While an item is checked alone, a branch that is never taken is looked at too.
    pub(super) fn may_judge_values(&self) -> bool {
        !self.is_alone() || self.context.doubts == 0
    }

    /// `earliest(p)` or `latest(p after q)`.
    pub(super) fn waiting_time(
        &mut self,
        scope: ScopeId,
        measure: Measure,
        written: &'db ast::Expr,
        span: Span,
    ) -> Expr {
        let operands = match &*written.kind {
            ExprKind::Binary(Operator::After, goal, cause) => vec![goal, cause],
            _ => vec![written],
        };
        let operands = operands.into_iter().map(|operand| self.condition(scope, operand)).collect();
        self.in_property(Expr::new(Op::Measure(measure), operands, Type::Int, span), "this")
    }
}
