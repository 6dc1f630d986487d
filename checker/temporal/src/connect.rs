//! Writes out the quantifiers, conditionals and definitions that stand around temporal operators.

use std::ops::ControlFlow;

use pnc_core::Stop;
use pnc_net::{Evaluator, Expr, Fold, Frame, Loop, Net, Op, Type};

use crate::{is_about_a_run, narrowed};

/// The most instances into which the quantifiers of one property are expanded.
const MAX_INSTANCES: usize = 1_000_000;

/// The formula with nothing but `not`, `and`, `or` and temporal operators above what speaks of runs.
pub fn connected(net: &Net, formula: &Expr) -> Result<Expr, Stop> {
    Expansion { net, instances: 0 }.connected(&narrowed(formula))
}

struct Expansion<'a> {
    net: &'a Net,
    instances: usize,
}

impl Expansion<'_> {
    fn connected(&mut self, formula: &Expr) -> Result<Expr, Stop> {
        if !formula.reads_runs() {
            return Ok(formula.clone());
        }
        let (args, span) = (formula.args(), formula.span());
        let both = |a: &Expr, b: &Expr| Expr::logic(Op::And, [a.clone(), b.clone()]);
        let either = |a: Expr, b: Expr| Expr::new(Op::Or, vec![a, b], Type::Bool, span);
        let rewritten = match formula.op() {
            _ if *formula.ty() != Type::Bool && !matches!(formula.op(), Op::Let(_)) => None,
            Op::If if args[2].is_true() => Some(either(args[0].negated(), args[1].clone())),
            Op::If => Some(either(both(&args[0], &args[1]), both(&args[0].negated(), &args[2]))),
            Op::Eq | Op::Ne if *args[0].ty() == Type::Bool => {
                let other = if *formula.op() == Op::Ne { args[1].negated() } else { args[1].clone() };
                Some(either(both(&args[0], &other), both(&args[0].negated(), &other.negated())))
            }
            Op::Let(variable)
                if !args[0].reads_state()
                    || !is_about_a_run(&args[1])
                        && !args[1].contains(|op| matches!(op, Op::Temporal(..) | Op::Measure(_))) =>
            {
                Some(args[1].substitute(&|id| (id == *variable).then(|| args[0].clone())))
            }
            Op::Let(_) => {
                return Err(Stop::beyond(
                    "a `let` that reads the marking cannot stand around a temporal operator",
                ));
            }
            Op::Fold(fold @ (Fold::All | Fold::Any), _) => Some(self.expanded(formula, *fold == Fold::All)?),
            _ => None,
        };
        match rewritten {
            Some(rewritten) => pnc_net::deep(|| self.connected(&rewritten)),
            None => Ok(formula.with(
                formula.op().clone(),
                args.iter().map(|arg| pnc_net::deep(|| self.connected(arg))).collect::<Result<_, _>>()?,
            )),
        }
    }

    /// A quantifier as the `and` or the `or` of the instances of its first variable.
    fn expanded(&mut self, quantifier: &Expr, is_all: bool) -> Result<Expr, Stop> {
        let (loops, body) = quantifier.loops();
        let Some((Loop { variable, source, filter }, inner)) = loops.split_first() else {
            return Ok(body.clone());
        };
        let rest = if inner.is_empty() {
            body.clone()
        } else {
            Expr::fold(
                if is_all { Fold::All } else { Fold::Any },
                inner.to_vec(),
                body.clone(),
                Type::Bool,
                body.span(),
            )
        };
        let ty = source.ty().item();
        let too_many = || Stop::beyond(format!("its quantifiers have more than {MAX_INSTANCES} instances"));
        let values = match (source.is_closed(), ty.size()) {
            (true, Some(size)) | (false, Some(size))
                if size > MAX_INSTANCES as u64 && !matches!(source.op(), Op::Const(_)) =>
            {
                return Err(too_many());
            }
            (true, _) => {
                Evaluator::pure().value(source, &mut Frame::default()).map_err(Stop::beyond)?.items().to_vec()
            }
            (false, Some(_)) => ty.values().collect(),
            (false, None) => {
                return Err(Stop::beyond("a quantifier around a temporal operator needs a finite type"));
            }
        };
        let mut instances = Vec::new();
        let flow = values.into_iter().try_for_each(|value| {
            let value = Expr::constant(value, ty.clone(), pnc_source::Span::NONE);
            let with = |expr: &Expr| expr.substitute(&|id| (id == *variable).then(|| value.clone()));
            let applies = Expr::logic(Op::And, [self.is_item(&value, source), with(filter)]);
            instances.push(if is_all {
                Expr::logic(Op::Or, [applies.negated(), with(&rest)])
            } else {
                Expr::logic(Op::And, [applies, with(&rest)])
            });
            self.instances += 1;
            if self.instances > MAX_INSTANCES { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        if flow.is_break() {
            Err(too_many())
        } else {
            Ok(Expr::new(if is_all { Op::And } else { Op::Or }, instances, Type::Bool, quantifier.span()))
        }
    }

    fn is_item(&self, value: &Expr, source: &Expr) -> Expr {
        match source.op() {
            _ if source.is_closed() => Expr::truth(true),
            Op::Tokens(place) if *source.arg(0).op() == Op::Wildcard || only_constants(source.arg(0)) => {
                let matches =
                    pnc_net::matches_pattern(source.arg(0), value.value().expect("it is a constant"));
                let there = Expr::logic(
                    Op::Gt,
                    [
                        Expr::arithmetic(
                            Op::Count(*place),
                            [value.retyped(self.net.place(*place).ty.clone(), value.span())],
                        ),
                        Expr::integer(0),
                    ],
                );
                if matches { there } else { Expr::truth(false) }
            }
            _ => Expr::logic(Op::Contains, [value.clone(), source.clone()]),
        }
    }
}

fn only_constants(pattern: &Expr) -> bool {
    pattern.value().is_some()
        || *pattern.op() == Op::Wildcard
        || (pattern.is_constructor() && pattern.args().iter().all(only_constants))
}
