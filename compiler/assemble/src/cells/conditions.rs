//! Conditions over cells: whether one may hold, or must. Quantifiers over tokens stay as they are, around
//! tables for what is inside them, so that the engines see as much as they can.

use pnc_net::{Expr, Fold, Loop, Measure, Op, Type, VarId, deep};
use pnc_source::Diagnostic;

use super::program::{Output, Question, Statement, Tables};
use super::vague::{Scope, refusal};

pub(super) struct Conditions<'a> {
    pub scope: &'a Scope<'a>,
    pub tables: &'a mut Tables,
    /// Whether to look at every part that some point would look at, for the sake of its faults.
    pub seeks_faults: bool,
    /// The variables whose definitions may fault.
    pub fallible: &'a [VarId],
}

impl Conditions<'_> {
    /// With `may`, true where some point of the cells makes it true; otherwise, only where all do.
    pub fn bound(&mut self, condition: &Expr, may: bool) -> Result<Expr, Diagnostic> {
        if !self.scope.is_vague(condition) {
            return Ok(condition.clone());
        }
        let is_simple = !condition.reads_state() && !condition.reads_runs();
        let junction = |op, parts: [Expr; 2]| condition.with(op, parts.into());
        deep(|| match (condition.op(), condition.args()) {
            _ if is_simple => self.table(condition, Output::Test(Type::Bool), may),
            (Op::Not, [inner]) => Ok(condition.with(Op::Not, vec![self.bound(inner, !may)?])),
            (Op::And | Op::Or, _) => self.junction(condition, may),
            (Op::If, [premise, then, otherwise]) if otherwise.is_true() && !self.seeks_faults => {
                Ok(condition.with(
                    Op::If,
                    vec![self.bound(premise, !may)?, self.bound(then, may)?, otherwise.clone()],
                ))
            }
            (Op::If, [test, then, otherwise]) => {
                let branches = [(test.clone(), then), (test.negated(), otherwise)];
                self.bound(
                    &junction(Op::Or, branches.map(|(test, it)| junction(Op::And, [test, it.clone()]))),
                    may,
                )
            }
            (Op::Let(variable), [value, body]) => {
                self.bound(&body.substitute(&|id| (id == *variable).then(|| value.clone())), may)
            }
            (Op::Fold(fold, _), _) if self.has_plain_loops(condition) => {
                self.quantifier(condition, *fold, may)
            }
            (Op::Temporal(..), operands) => {
                let operands = operands.iter().map(|operand| self.bound(operand, may));
                Ok(condition.with(condition.op().clone(), operands.collect::<Result<_, _>>()?))
            }
            (Op::Lt | Op::Le | Op::Gt | Op::Ge | Op::Eq | Op::Ne, sides) if condition.reads_runs() => {
                let sides = sides.iter().map(|side| self.measure(side));
                Ok(condition.with(condition.op().clone(), sides.collect::<Result<_, _>>()?))
            }
            _ if condition.reads_runs() => Err(unsupported(condition)),
            _ => self.table(condition, Output::Test(Type::Bool), may),
        })
    }

    fn has_plain_loops(&self, fold: &Expr) -> bool {
        fold.loops().0.iter().all(|level| self.scope.is_plain_list(&level.source))
    }

    fn table(&mut self, expr: &Expr, output: Output, greatest: bool) -> Result<Expr, Diagnostic> {
        let (program, args) =
            self.scope.program(vec![Statement::Output(expr.clone(), output)], expr.span())?;
        Ok(self.tables.call(&program, Question::Extreme { greatest }, args, expr.span()))
    }

    fn junction(&mut self, junction: &Expr, may: bool) -> Result<Expr, Diagnostic> {
        let stops_early = self.seeks_faults && (*junction.op() == Op::Or) == may;
        let (mut parts, mut postponed) = (Vec::new(), Vec::new());
        for (position, part) in junction.args().iter().enumerate() {
            // Points that do not settle it here go on to the later parts.
            let later = &junction.args()[position + 1..];
            let is_postponed = stops_early && later.iter().any(|it| it.may_fault_with(self.fallible));
            parts.push(self.bound(part, may != is_postponed)?);
            if is_postponed && self.scope.is_vague(part) {
                postponed.push(self.bound(part, may)?);
            }
        }
        Ok(junction.with(junction.op().clone(), [parts, postponed].concat()))
    }

    /// The loops without the filters that look into cells, and those filters.
    fn without_vague_filters(&self, mut loops: Vec<Loop>) -> (Vec<Loop>, Expr) {
        let first = loops.iter().position(|level| self.scope.is_vague(&level.filter)).unwrap_or(loops.len());
        let filters =
            loops[first..].iter_mut().map(|level| std::mem::replace(&mut level.filter, Expr::truth(true)));
        let filter = Expr::logic(Op::And, filters);
        (loops, filter)
    }

    fn quantifier(&mut self, quantifier: &Expr, fold: Fold, may: bool) -> Result<Expr, Diagnostic> {
        let (loops, body) = quantifier.loops();
        let (loops, filter) = self.without_vague_filters(loops);
        let (op, filter) = if fold == Fold::All { (Op::Or, filter.negated()) } else { (Op::And, filter) };
        let body = self.bound(&Expr::new(op, vec![filter, body.clone()], Type::Bool, body.span()), may)?;
        let over = |fold, body| Expr::fold(fold, loops.clone(), body, Type::Bool, quantifier.span());
        if self.seeks_faults && (fold == Fold::Any) == may && quantifier.may_fault_with(self.fallible) {
            let visit = over(Fold::All, Expr::logic(Op::Or, [body.clone(), Expr::truth(true)]));
            return Ok(Expr::logic(Op::And, [visit, over(fold, body)]));
        }
        Ok(over(fold, body))
    }

    /// The highest value is then a bound from above, and the lowest one from below.
    pub fn measure(&mut self, measure: &Expr) -> Result<Expr, Diagnostic> {
        let upper = match measure.op() {
            _ if !self.scope.is_vague(measure) => return Ok(measure.clone()),
            Op::Measure(Measure::Highest) => true,
            Op::Measure(Measure::Lowest) => false,
            Op::Measure(time @ (Measure::Earliest | Measure::Latest))
                if !measure.args()[1..].iter().any(|start| self.scope.is_vague(start)) =>
            {
                let goal = self.bound(measure.arg(0), *time == Measure::Earliest)?;
                return Ok(measure.with(measure.op().clone(), [&[goal], &measure.args()[1..]].concat()));
            }
            _ => return Err(unsupported(measure)),
        };
        let value = measure.arg(0);
        let (ty, output) = match value.ty() {
            ty if ty.is_real() => (Type::Real, Output::End { upper }),
            ty => (ty.clone(), Output::Test(ty.clone())),
        };
        let bound = match value.op() {
            Op::Fold(fold, _)
                if *fold == if upper { Fold::Max } else { Fold::Min } && self.has_plain_loops(value) =>
            {
                let (mut loops, body) = value.loops();
                for level in &mut loops {
                    level.filter = self.bound(&level.filter, true)?;
                }
                Expr::fold(*fold, loops, self.table(body, output, upper)?, ty.clone(), value.span())
            }
            _ => self.table(value, output, upper)?,
        };
        Ok(Expr::new(measure.op().clone(), vec![bound], ty, measure.span()))
    }

    /// True of a state in which the cells do not settle some part of a formula.
    pub fn doubt(&mut self, formula: &Expr) -> Result<Expr, Diagnostic> {
        Ok(match formula {
            _ if !self.scope.is_vague(formula) => Expr::truth(false),
            _ if !formula.variables().is_empty() || *formula.ty() != Type::Bool => Expr::truth(true),
            _ if formula.reads_runs() && !matches!(formula.op(), Op::Fires(_)) => {
                let doubts = formula.args().iter().map(|part| deep(|| self.doubt(part)));
                Expr::logic(Op::Or, doubts.collect::<Result<Vec<_>, _>>()?)
            }
            _ => Expr::logic(Op::Ne, [self.bound(formula, true)?, self.bound(formula, false)?]),
        })
    }
}

fn unsupported(expr: &Expr) -> Diagnostic {
    let help = "compare cells within one state, and join such conditions with `and`, `or` and `implies`";
    refusal(expr.span(), "this cannot be worked out over cells", help)
}
