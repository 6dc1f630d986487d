//! A property on a set of states that is taken for the reachable ones.

use pnc_core::Stop;
use pnc_net::{Expr, Marking, Measure, Number, Op, Property, Temporal, Type};

use super::Hierarchy;
use super::forest::Set;
use super::image::Sets;
use super::observe::Observer;
use super::saturate::Saturation;
use crate::scope::is_about_tokens;

#[derive(PartialEq)]
pub(super) enum Judgement {
    /// With the states, if any, of which each shows why.
    Truth(bool, Set),
    Value(Option<Number>),
}

impl Judgement {
    pub fn has_witness(&self) -> bool {
        matches!(self, Judgement::Truth(_, states) if *states != Set::EMPTY)
    }
}

struct Judge<'s> {
    backward: &'s mut Saturation,
    reached: Set,
    given: &'s Marking,
}

fn unless(breaches: Set) -> Judgement {
    Judgement::Truth(breaches == Set::EMPTY, breaches)
}

pub(super) fn unfit() -> Stop {
    Stop::beyond("it is not just about which markings can be reached from which")
}

/// For `possibly c`, true and `c`. For `every always c`, false and `c`.
fn reach_of(formula: &Expr) -> Option<(bool, &Expr)> {
    let (Op::Temporal(quantifier, None), [run]) = (formula.op(), formula.args()) else { return None };
    match (quantifier, run.op()) {
        (Temporal::Some, Op::Temporal(Temporal::Eventually, None)) => Some((true, run.arg(0))),
        (Temporal::Every, Op::Temporal(Temporal::Always, None)) => Some((false, run.arg(0))),
        _ => None,
    }
}

fn is_about_a_state(formula: &Expr) -> bool {
    match formula.op() {
        Op::Deadlock | Op::Faulty => true,
        Op::Not | Op::And | Op::Or | Op::If => {
            formula.args().iter().all(|it| pnc_net::deep(|| is_about_a_state(it)))
        }
        _ => is_about_tokens(formula) || reach_of(formula).is_some_and(|(_, it)| is_about_a_state(it)),
    }
}

fn is_check(formula: &Expr) -> bool {
    match formula.op() {
        Op::Temporal(Temporal::Always, None) => is_about_a_state(formula.arg(0)),
        Op::And => formula.args().iter().all(|it| pnc_net::deep(|| is_check(it))),
        _ => is_about_a_state(formula),
    }
}

impl Hierarchy {
    /// Whether a property of the outline has a form that the diagrams decide.
    pub fn takes(&self, property: &Property) -> bool {
        match property.formula.op() {
            Op::Measure(Measure::Highest | Measure::Lowest) => is_about_tokens(property.formula.arg(0)),
            _ => *property.formula.ty() == Type::Bool && is_check(&property.formula),
        }
    }

    /// Whether it asks only which states are reached, and more of them can change its result only one way.
    pub fn is_monotone(&self, property: &Property) -> bool {
        match (property.formula.op(), reach_of(&property.formula)) {
            (Op::Temporal(Temporal::Always, None) | Op::Measure(_), _) => {
                !property.formula.arg(0).reads_runs()
            }
            (_, Some((_, condition))) => !condition.reads_runs(),
            _ => self.is_inner(property),
        }
    }
}

pub(super) fn judge(
    sets: &mut Sets,
    backward: &mut Saturation,
    reached: Set,
    property: &Property,
) -> Result<Judgement, Stop> {
    let (hierarchy, formula) = (sets.hierarchy, &property.formula);
    let (observer, given) = (&mut Observer::new(sets), &hierarchy.outline.initial_marking());
    if hierarchy.is_inner(property) {
        return observer.breaches(reached, Vec::new(), &property.origin).map(unless);
    } else if let Op::Measure(measure) = formula.op() {
        let values = observer.values(reached, formula.arg(0), given)?;
        let numbers = values.iter().filter_map(|(value, _)| Some(value.as_ref()?.number().clone()));
        return Ok(Judgement::Value(if *measure == Measure::Highest {
            numbers.max()
        } else {
            numbers.min()
        }));
    }
    Judge { backward, reached, given }.check(observer, formula)
}

impl Judge<'_> {
    fn check(&mut self, observer: &mut Observer, formula: &Expr) -> Result<Judgement, Stop> {
        match (formula.op(), reach_of(formula)) {
            (Op::Temporal(Temporal::Always, None), _) => {
                Ok(unless(self.satisfying(observer, &formula.arg(0).negated())?))
            }
            (_, Some((false, condition))) => Ok(unless(self.satisfying(observer, &condition.negated())?)),
            (_, Some((true, condition))) => {
                self.satisfying(observer, condition).map(|found| Judgement::Truth(found != Set::EMPTY, found))
            }
            (Op::And, _) => {
                for part in formula.args() {
                    if let failure @ Judgement::Truth(false, _) =
                        pnc_net::deep(|| self.check(observer, part))?
                    {
                        return Ok(failure);
                    }
                }
                Ok(Judgement::Truth(true, Set::EMPTY))
            }
            _ => Ok(Judgement::Truth(
                self.among(observer, observer.sets.initial(), formula)? != Set::EMPTY,
                Set::EMPTY,
            )),
        }
    }

    fn satisfying(&mut self, observer: &mut Observer, formula: &Expr) -> Result<Set, Stop> {
        self.among(observer, self.reached, formula)
    }

    fn among(&mut self, observer: &mut Observer, states: Set, formula: &Expr) -> Result<Set, Stop> {
        observer.satisfying(states, formula, self.given, &mut |observer, part| match (
            part.op(),
            reach_of(part),
        ) {
            (Op::Deadlock, _) => observer.sets.stuck(self.reached),
            (Op::Faulty, _) => Ok(Set::EMPTY),
            (_, Some((is_possible, condition))) => {
                let targets = self.satisfying(
                    observer,
                    &if is_possible { condition.clone() } else { condition.negated() },
                )?;
                // A run from a reachable state stays among those, so the way back need not be kept to them.
                let sources = self.backward.closure(observer.sets, targets)?;
                if is_possible { Ok(sources) } else { observer.sets.forest.difference(self.reached, sources) }
            }
            _ => Err(unfit()),
        })
    }
}
