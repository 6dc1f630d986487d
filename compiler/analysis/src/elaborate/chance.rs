//! Delays that are drawn, and the measures of chance. All but `probability` come down to a reward and what becomes of it.

use pnc_net::{Chance, Distribution, Expr, Measure, Name, Number, Op, Timing, Type};
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast;

use super::Elaborator;
use super::calls::CALLABLE;
use super::entity::unknown;
use super::scopes::ScopeId;

fn one_if(condition: Expr) -> Expr {
    let span = condition.span();
    Expr::new(Op::If, vec![condition, Expr::integer(1), Expr::integer(0)], Type::Int, span)
}

impl<'db> Elaborator<'db> {
    /// None unless it calls a distribution, whose name the user has not taken for something else.
    pub(super) fn drawn_delay(&mut self, scope: ScopeId, written: &'db ast::Expr) -> Option<Timing> {
        let (callee, arguments) = written.as_call();
        let (name, arguments) = callee.name().zip(arguments)?;
        let distribution = Distribution::ALL.into_iter().find(|it| it.spelling().0 == name)?;
        if self.find(scope, name, callee.span, CALLABLE).is_some() {
            return None;
        }
        let parameters = distribution.spelling().1.map(Name::new_static);
        let given = self.match_arguments(name, &parameters, |_| false, arguments, written.span);
        let [first, second] = [0, 1].map(|position| match given[position] {
            Some(argument) => self.amount(scope, argument, "delay"),
            None => unknown(Type::Real, written.span),
        });
        let values = first.value().zip(second.value()).map(|(a, b)| (a.number(), b.number()));
        let unblamed =
            values.filter(|(a, b)| self.may_judge_values() && !a.is_negative() && !b.is_negative());
        if let Some(flaw) = unblamed.and_then(|(a, b)| distribution.flaw(a, b)) {
            self.error(Code::Timing, written.span, flaw);
        }
        Some(Timing::Drawn(distribution, first, second))
    }

    /// `more` has the arguments after the first, in the order of the built-in's parameters.
    pub(super) fn figure(
        &mut self,
        scope: ScopeId,
        name: &str,
        first: &'db ast::Expr,
        more: &[Option<&'db ast::Expr>],
        span: Span,
    ) -> Expr {
        let (chance, operands) = match (name, more) {
            ("probability", _) => (Chance::Probability, vec![self.condition(scope, first)]),
            ("throughput", _) => (Chance::Steady, vec![one_if(self.of_transition(scope, true, first, span))]),
            ("time_to", _) => (Chance::Before, vec![Expr::integer(1), self.condition(scope, first)]),
            ("steady", _) => (Chance::Steady, vec![self.reward(scope, first)]),
            ("expected", &[Some(time)]) => {
                let value = self.reward(scope, first);
                if value.contains(|op| matches!(op, Op::Fires(_))) {
                    let error = Diagnostic::new(
                        Code::Misplaced,
                        first.span,
                        "`expected` looks at a state, not at a firing",
                    );
                    self.report(error.help("`accumulated(..., time: t)` counts firings"));
                }
                (Chance::Expected, vec![value, self.horizon(scope, time)])
            }
            (_, [None, None, None]) => (Chance::Total, vec![self.reward(scope, first)]),
            (_, &[Some(goal), None, None]) => {
                (Chance::Before, vec![self.reward(scope, first), self.condition(scope, goal)])
            }
            (_, &[None, Some(time), None]) => {
                (Chance::Within, vec![self.reward(scope, first), self.horizon(scope, time)])
            }
            (_, &[None, None, Some(factor)]) => {
                let is_factor = |it: &Number| Number::ZERO < *it && *it < Number::ONE;
                let factor = self.fitting_constant(
                    scope,
                    factor,
                    is_factor,
                    "a discount lies strictly between 0 and 1",
                );
                (Chance::Discounted, vec![self.reward(scope, first), factor])
            }
            _ => {
                self.error(
                    Code::Arguments,
                    span,
                    "`accumulated` takes only one of `before`, `time` and `discount`",
                );
                return unknown(Type::Real, span);
            }
        };
        let figure = Expr::new(Op::Measure(Measure::Chance(chance)), operands, Type::Real, span);
        self.in_property(figure, &format!("`{name}`"))
    }

    /// A condition counts as 1 where it is true.
    fn reward(&mut self, scope: ScopeId, written: &'db ast::Expr) -> Expr {
        let term = self.term(scope, written, None);
        if term.ty().is_number() { term } else { one_if(self.coerce(term, &Type::Bool, written.span)) }
    }

    fn horizon(&mut self, scope: ScopeId, written: &'db ast::Expr) -> Expr {
        self.fitting_constant(scope, written, |time| !time.is_negative(), "a time cannot be negative")
    }

    fn fitting_constant(
        &mut self,
        scope: ScopeId,
        written: &'db ast::Expr,
        fits: fn(&Number) -> bool,
        rule: &str,
    ) -> Expr {
        let Some(number) = self.real_constant(scope, written) else {
            return unknown(Type::Real, written.span);
        };
        if !fits(&number) && self.may_judge_values() {
            self.error(Code::Timing, written.span, format!("this is {number}, but {rule}"));
        }
        Expr::constant(number.into(), Type::Real, written.span)
    }
}
