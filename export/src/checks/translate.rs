//! From the expression of a property to a formula over the cells of an unfolded net.

use itertools::Itertools;
use pnc_ground::{ActionId, CellId, Circuit, Grounder, Lit, Node, Unfolding};
use pnc_net::{Expr, Measure, Number, Op, Temporal, deep};

use super::Formula;

/// Why a property has no such form, to follow "cannot be written as `lola`: ".
pub type Translated<T> = Result<T, &'static str>;

const NOT_LINEAR: &str = "it has a condition that may fault, or that does not compare sums of token counts";
const NO_SUCH_MEASURE: &str = "the only measure there is `highest` of a number of tokens";

pub struct Translator<'a> {
    unfolding: &'a Unfolding,
    grounder: Grounder<'a>,
    /// Here a deadlock is what the other tool sees: a state without a successor.
    pub circuit: Circuit,
}

impl<'a> Translator<'a> {
    pub fn new(unfolding: &'a Unfolding) -> Translator<'a> {
        Translator { unfolding, grounder: Grounder::new(unfolding), circuit: Circuit::default() }
    }

    /// The cells of a measure that is the highest sum of their tokens.
    pub fn bound(&mut self, measure: &Expr) -> Translated<Vec<CellId>> {
        if *measure.op() != Op::Measure(Measure::Highest) || measure.arg(0).reads_runs() {
            return Err(NO_SUCH_MEASURE);
        }
        let objective = self.grounder.objective(measure.arg(0), true).map_err(|_| NO_SUCH_MEASURE)?;
        match &objective.ways[..] {
            [pnc_ground::Way { condition: Lit::TRUE, sum, rest: 0 }]
                if objective.value(1) == Number::ONE && sum.iter().all(|(_, times)| *times == 1) =>
            {
                Ok(sum.iter().map(|(cell, _)| *cell).collect())
            }
            _ => Err(NO_SUCH_MEASURE),
        }
    }

    fn condition(&mut self, condition: &Expr) -> Translated<Lit> {
        let root = self.grounder.condition(condition).map_err(|_| NOT_LINEAR)?;
        let faulty = self.unfolding.ground.actions().map(|(_, action)| action).filter(|action| action.faults);
        let copies = self.grounder.circuit.copy(&[root], &mut self.circuit, |into, _, leaf| match leaf {
            Node::Deadlock => {
                let parts = [into.deadlock(), !into.allows_any(faulty.clone())];
                into.and(parts)
            }
            other => into.adopt(other),
        });
        Ok(copies[0])
    }

    /// Of an expression that is [`pnc_temporal::connected`].
    pub fn formula(&mut self, expr: &Expr) -> Translated<Formula> {
        if !expr.reads_runs() {
            return self.condition(expr).map(Formula::State);
        }
        let mut part = |position: usize| deep(|| self.formula(expr.arg(position)));
        Ok(match expr.op() {
            Op::Not => !part(0)?,
            Op::And | Op::Or => {
                let is_and = *expr.op() == Op::And;
                // A part that is never evaluated may be one that faults.
                let parts = (0..expr.args().len()).map(part).take_while_inclusive(|part| {
                    part.as_ref().is_ok_and(|part| part.constant() != Some(!is_and))
                });
                Formula::junction(is_and, parts.collect::<Translated<Vec<_>>>()?, &mut self.circuit)
            }
            Op::Fires(_) => self.fires(expr)?,
            Op::Temporal(_, Some(_)) => return Err("it has a bound on time"),
            Op::Temporal(operator, None) => match operator {
                Temporal::Always => part(0)?.under(Formula::Always),
                Temporal::Eventually => part(0)?.under(Formula::Eventually),
                Temporal::Next => part(0)?.under(Formula::Next),
                Temporal::Until => part(0)?.until(part(1)?),
                Temporal::Every | Temporal::Some => part(0)?.on_runs(*operator == Temporal::Every),
            },
            _ => return Err("it computes with a measure, or with a value from an earlier state"),
        })
    }

    fn fires(&self, fires: &Expr) -> Translated<Formula> {
        if fires.reads_state() || fires.may_fault() {
            return Err(NOT_LINEAR);
        }
        let unfolding = self.unfolding;
        let plays = |role: &pnc_net::Role| *fires.op() == Op::Fires(role.label);
        let transitions =
            unfolding.net.transition_ids().filter(|&id| unfolding.net.transition(id).roles.iter().any(plays));
        let mut actions: Vec<ActionId> = Vec::new();
        for transition in transitions {
            for action in unfolding.actions_of(transition).filter(|&id| !unfolding.ground.action(id).faults) {
                let is_meant = unfolding.firing(action).satisfies(&unfolding.net, fires);
                actions.extend(is_meant.map_err(|_| NOT_LINEAR)?.then_some(action));
            }
        }
        Ok(if actions.is_empty() { Formula::State(Lit::FALSE) } else { Formula::Fires(actions) })
    }
}
