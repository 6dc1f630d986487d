//! Hands the formulas with figures of chance to their own engine.

use std::sync::Arc;
use std::time::Instant;

use itertools::Itertools;
use pnc_chance::{Answer, Finding, Lumping, Method};
use pnc_core::Control;
use pnc_net::{Expr, Net, Op, Reading};

use crate::{Engine, Figures, Options, Outcome, Query, Verdict};

/// The formula of a query that only that engine can answer.
pub(crate) fn formula_of(query: &Query, reading: Reading) -> Option<&Expr> {
    let (Query::Formula(formula), Reading::Stochastic | Reading::Decision) = (query, reading) else {
        return None;
    };
    formula.contains(Op::needs_timing).then_some(formula)
}

pub(crate) fn decide(
    net: &Arc<Net>,
    asked: &[(usize, &Expr)],
    options: Options,
    control: &Control,
    report: &(dyn Fn(usize, Outcome) + Sync),
) {
    let lumping = match options.engine {
        Engine::Explicit => Some(Lumping::Never),
        Engine::Symmetric => Some(Lumping::Always),
        Engine::Simulation => None,
        _ => Some(Lumping::WhereItPays),
    };
    let (started, formulas) = (Instant::now(), asked.iter().map(|(_, formula)| *formula).collect_vec());
    pnc_chance::decide(
        net,
        &formulas,
        Method { lumping, seed: options.seed },
        control,
        &|position, Finding { answer, figures, engine, is_estimate }| {
            let verdict = match answer {
                Ok(Answer::Truth(truth)) => Verdict::Truth(truth),
                Ok(Answer::Figure(figure)) => Verdict::Figure(figure),
                Err(stop) => {
                    let states = if matches!(stop, pnc_core::Stop::Beyond(_)) { 0 } else { control.states() };
                    Verdict::Unknown { stop, states, growing: Vec::new() }
                }
            };
            let figures =
                Figures { parts: figures, confidence: is_estimate.then_some(pnc_chance::CONFIDENCE) };
            report(
                asked[position].0,
                Outcome { verdict, engine, time: started.elapsed(), evidence: None, figures },
            );
        },
    );
}
