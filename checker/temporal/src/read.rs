//! From the expressions of a net to formulas.

use itertools::Itertools;
use pnc_core::Stop;
use pnc_net::{Expr, Op, Temporal};

use crate::{Atom, Formula, FormulaId, Formulas};

/// Whether its truth depends on which run is taken, and not only on the state.
pub fn is_about_a_run(formula: &Expr) -> bool {
    match formula.op() {
        Op::Temporal(Temporal::Some | Temporal::Every, _) | Op::Measure(_) => false,
        Op::Temporal(..) | Op::Fires(_) => true,
        _ => formula.reads_runs() && formula.args().iter().any(is_about_a_run),
    }
}

impl Formulas {
    /// Reads an expression that has only `not`, `and`, `or` and temporal operators above its conditions.
    /// `known` tells of a condition that has the same truth in every reachable state.
    pub fn read(&mut self, expr: &Expr, known: &dyn Fn(&Expr) -> Option<bool>) -> Result<FormulaId, Stop> {
        let mut operand = |position: usize| pnc_net::deep(|| self.read(expr.arg(position), known));
        Ok(match expr.op() {
            Op::Not => {
                let operand = operand(0)?;
                self.not(operand)
            }
            _ if !expr.reads_runs() => {
                match expr.value().map(|value| value.is_true()).or_else(|| known(expr)) {
                    Some(true) => Formulas::TRUE,
                    Some(false) => Formulas::FALSE,
                    None => {
                        let position = self.conditions.insert_full(expr.clone()).0;
                        self.literal(Atom::State(position))
                    }
                }
            }
            Op::Fires(_)
                if expr.args().iter().all(|argument| !argument.reads_state() && !argument.may_fault()) =>
            {
                self.literal(Atom::Step(expr.clone()))
            }
            Op::And | Op::Or => {
                let (of_runs, of_state): (Vec<Expr>, Vec<Expr>) =
                    expr.args().iter().cloned().partition(Expr::reads_runs);
                let operands = of_runs.into_iter().chain([Expr::logic(expr.op().clone(), of_state)]);
                let operands =
                    operands.map(|operand| pnc_net::deep(|| self.read(&operand, known))).try_collect()?;
                self.junction(*expr.op() == Op::And, operands)
            }
            Op::Temporal(operator, None) => {
                let (first, last) = (operand(0)?, operand(expr.args().len() - 1)?);
                match operator {
                    Temporal::Next => self.next(last),
                    Temporal::Until => self.until(first, last),
                    Temporal::Eventually => self.until(Formulas::TRUE, last),
                    Temporal::Always => self.release(Formulas::FALSE, last),
                    Temporal::Some => self.quantified(last, expr, false),
                    Temporal::Every => {
                        let broken = self.not(last);
                        let some = self.quantified(broken, expr, true);
                        self.not(some)
                    }
                }
            }
            _ => return Err(Stop::beyond("a temporal formula holds a part that no chosen engine decides")),
        })
    }

    fn quantified(&mut self, formula: FormulaId, written: &Expr, negated: bool) -> FormulaId {
        let some = self.some(formula);
        if let Formula::Literal(atom, true) = self[some]
            && some != formula
        {
            self.written.entry(atom).or_insert((written.clone(), negated));
        }
        some
    }
}
