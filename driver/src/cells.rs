//! What the verdicts on a net with `cells` say of the continuous law.
//!
//! The net has all the runs of the law and perhaps more. So `holds` stands only where it cannot rest on an
//! extra run, and `fails` is marked where it may.

use std::sync::Mutex;

use itertools::Itertools;
use pnc_net::{
    Approximation, Evaluator, Expr, Firing, Measure, Net, Op, Property, State, Temporal, Timing, Trace,
};
use pnc_portfolio::{Outcome, Query};

use crate::properties::always;
use crate::report::{self, Verdict};

const UNSETTLED: &str =
    "it depends on whether a transition is enabled, which a reachable cell may not settle";
const SPURIOUS: &str = "possibly spurious: the cells allow this, but the continuous law may not";

/// Holds back each verdict until its proviso is proved: that the guards which matter to it are settled.
pub(crate) struct Provisos<'a> {
    net: &'a Net,
    properties: &'a [Property],
    formulas: Vec<Expr>,
    /// By property, the position of its proviso.
    needed: Vec<Option<usize>>,
    heard: Mutex<Heard>,
}

struct Heard {
    is_proved: Vec<bool>,
    /// By property, as the net has it, and whether its trace shows the same of the law.
    outcomes: Vec<Option<(report::Outcome, bool)>>,
}

impl<'a> Provisos<'a> {
    pub fn of(net: &'a Net, properties: &'a [Property]) -> Provisos<'a> {
        let own = |property: &Property| proviso(net, net.approximation.as_deref()?, &property.formula);
        let all = properties.iter().map(own).collect_vec();
        let formulas = all.iter().flatten().unique().cloned().collect_vec();
        let needed = all.iter().map(|own| formulas.iter().position(|it| Some(it) == own.as_ref())).collect();
        let heard = Heard { is_proved: vec![false; formulas.len()], outcomes: vec![None; properties.len()] };
        Provisos { net, properties, formulas, needed, heard: Mutex::new(heard) }
    }

    pub fn queries(&self) -> impl ExactSizeIterator<Item = Query> {
        self.formulas.iter().cloned().map(Query::Formula)
    }

    /// Tells again the properties that waited for it.
    pub fn hear(&self, proviso: usize, outcome: &Outcome, mut tell: impl FnMut(usize, report::Outcome)) {
        let heard = &mut *self.heard.lock().expect("a report does not panic");
        heard.is_proved[proviso] = outcome.verdict == pnc_portfolio::Verdict::Truth(true);
        for number in self.needed.iter().positions(|needed| *needed == Some(proviso)) {
            self.qualified(number, heard).into_iter().for_each(|told| tell(number, told));
        }
    }

    pub fn pass_on(
        &self,
        number: usize,
        outcome: &Outcome,
        told: report::Outcome,
        tell: impl FnOnce(report::Outcome),
    ) {
        let Some(approximation) = &self.net.approximation else { return tell(told) };
        let trace = outcome.evidence.as_ref().and_then(|evidence| evidence.trace.as_ref());
        let is_real =
            trace.is_some_and(|trace| is_real(self.net, approximation, &self.properties[number], trace));
        let heard = &mut *self.heard.lock().expect("a report does not panic");
        heard.outcomes[number] = Some((told, is_real));
        tell(self.qualified(number, heard).expect("it has just been heard"));
    }

    fn qualified(&self, number: usize, heard: &Heard) -> Option<report::Outcome> {
        let ((mut told, is_real), property) = (heard.outcomes[number].clone()?, &self.properties[number]);
        let (approximation, formula) = (self.net.approximation.as_ref()?, &property.formula);
        if approximation.transitions.is_empty() && doubt(approximation, property).is_none() {
            return Some(told);
        }
        let is_settled = self.needed[number].is_none_or(|proviso| heard.is_proved[proviso]);
        let is_real = is_real && is_settled;
        told.trace.iter_mut().for_each(|trace| trace.possibly_spurious = !is_real);
        let stands = |verdict| {
            // The zones prove that time passes only where no outcome of cells is needed for it.
            let survives =
                formula.verdict_survives(verdict) || (verdict && *property == Property::time_passes());
            (is_settled && survives) || (is_real && one_run_shows(formula, verdict))
        };
        let reason = match told.verdict {
            Some(Verdict::Fails) if !stands(false) => {
                told.notes.push(SPURIOUS.into());
                None
            }
            Some(Verdict::Holds) | None if !is_settled => Some(UNSETTLED),
            Some(Verdict::Holds) if !stands(true) => Some(
                "it holds for the cells, but perhaps only by a run that the continuous law does not have",
            ),
            None if formula.is_bound(true) != formula.is_bound(false) => {
                let side = if formula.is_bound(true) { "above" } else { "below" };
                told.notes.push(format!("over cells, this is a bound from {side}"));
                None
            }
            None => Some("over cells, this is no bound on the continuous law"),
            Some(_) => None,
        };
        if let Some(reason) = reason {
            (told.verdict, told.value, told.reason) = (Some(Verdict::Unknown), None, Some(reason.into()));
        }
        Some(told)
    }
}

/// An outcome that was found outside a campaign, where no proviso gets proved.
pub fn qualified(
    net: &Net,
    property: &Property,
    outcome: &Outcome,
    told: report::Outcome,
) -> report::Outcome {
    let mut qualified = None;
    Provisos::of(net, std::slice::from_ref(property))
        .pass_on(0, outcome, told, |told| qualified = Some(told));
    qualified.expect("each outcome is passed on")
}

fn doubt<'a>(approximation: &'a Approximation, property: &Property) -> Option<&'a Expr> {
    approximation.doubts.iter().find(|(origin, _)| *origin == property.origin).map(|(_, doubt)| doubt)
}

/// A transition that is enabled only in a part of a cell would still outrank others, hold up time, be owed
/// fairness, and keep a run from ending.
fn proviso(net: &Net, approximation: &Approximation, formula: &Expr) -> Option<Expr> {
    let lowest = net.transitions.iter().map(|transition| transition.priority).min()?;
    let needs_whole_runs = !is_about_states(formula, true);
    let matters = |transition: &pnc_net::Transition| {
        transition.priority > lowest
            || transition.timing != Timing::Free
            || (needs_whole_runs && net.fairness_to(transition).is_some())
            || formula.contains(|op| matches!(op, Op::Enabled(label) if transition.plays(*label)))
    };
    let unsettled = approximation.transitions.iter().filter(|(id, _)| matters(net.transition(**id)));
    let stuck = (needs_whole_runs || formula.contains(|op| *op == Op::Deadlock))
        .then_some(&approximation.may_be_stuck);
    let trouble = Expr::logic(Op::Or, unsettled.map(|(_, it)| &it.is_unsettled).chain(stuck).cloned());
    (!trouble.is_false()).then(|| always(trouble.negated()))
}

/// Whether its having this truth on all runs only says which states are reachable.
fn is_about_states(formula: &Expr, truth: bool) -> bool {
    let all = |parts: &[Expr], truth| parts.iter().all(|part| pnc_net::deep(|| is_about_states(part, truth)));
    match (formula.op(), formula.args()) {
        _ if !formula.reads_runs() => true,
        (Op::Temporal(Temporal::Always, None), [condition]) => truth && !condition.reads_runs(),
        (Op::Temporal(Temporal::Eventually, None), [condition]) => !truth && !condition.reads_runs(),
        (Op::Temporal(quantifier @ (Temporal::Some | Temporal::Every), _), path) => {
            all(path, *quantifier == Temporal::Every)
        }
        (Op::Measure(measure), _) => matches!(measure, Measure::Highest | Measure::Lowest),
        (Op::Temporal(..) | Op::Fires(_), _) => false,
        (Op::Not, parts) => all(parts, !truth),
        (Op::And | Op::Or | Op::Fold(..), parts) => all(parts, truth),
        (_, parts) => all(parts, true) && all(parts, false),
    }
}

/// Whether the trace of this verdict is all the reason for it.
fn one_run_shows(formula: &Expr, verdict: bool) -> bool {
    let is_some = *formula.op() == Op::Temporal(Temporal::Some, None);
    let path = if is_some { formula.arg(0) } else { formula };
    verdict == is_some
        && !path
            .contains(|op| matches!(op, Op::Temporal(Temporal::Some | Temporal::Every, _) | Op::Measure(_)))
}

/// Whether every point of the initial cells has this run, and the cells on it settle the property.
fn is_real(net: &Net, approximation: &Approximation, property: &Property, trace: &Trace) -> bool {
    let is_certain = |state: &State, firing: &Firing| {
        let leeway = approximation.transitions.get(&firing.transition);
        leeway.is_none_or(|it| {
            Evaluator::in_state(state).holds(&it.is_certain, &mut firing.frame(net)) == Ok(true)
        })
    };
    let is_settled =
        |state: &State| doubt(approximation, property).is_none_or(|it| state.value(it) == Ok(false.into()));
    let mut marking = net.initial_marking();
    for step in &trace.steps {
        let state = State::new(net, &marking);
        if !is_settled(&state) || !is_certain(&state, &step.firing) {
            return false;
        }
        marking
            .apply(step.firing.change().expect("a step has a successor"))
            .expect("the trace has been replayed");
    }
    let last = State::new(net, &marking);
    let faulty = last.firings().into_iter().flatten().find(|firing| firing.change().is_none());
    is_settled(&last) && faulty.is_none_or(|firing| is_certain(&last, firing))
}
