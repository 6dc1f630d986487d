//! The measures of stochastic nets and decision nets. They are worked out on the process of the net's
//! markings, or estimated from random runs where there is none.

mod course;
mod estimate;
mod evaluate;
mod explore;
mod form;
mod reader;
mod run;
mod split;
mod strategy;
mod timetable;

use std::sync::Arc;

use pnc_core::{Control, Stop};
pub use pnc_markov::{Aim, Figure};
use pnc_net::{Expr, Net, Reading};

pub use crate::course::Course;
pub use crate::estimate::CONFIDENCE;
use crate::estimate::Estimator;
use crate::evaluate::Evaluation;
use crate::explore::Explored;
pub use crate::form::{Form, Measured, Quantity};
pub use crate::run::sample;
use crate::split::Probes;
pub use crate::strategy::{Row, Strategy};

/// Whether states that a symmetry maps onto each other become one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lumping {
    Never,
    WhereItPays,
    Always,
}

#[derive(Clone, Copy, Debug)]
pub struct Method {
    /// With none, the net is simulated even if it could be solved.
    pub lumping: Option<Lumping>,
    pub seed: u64,
}

#[derive(Clone, Debug)]
pub enum Answer {
    Truth(bool),
    Figure(Figure),
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub answer: Result<Answer, Stop>,
    /// Those of the measures in it, in the initial state.
    pub figures: Vec<(Expr, Figure)>,
    pub engine: &'static str,
    /// Whether its figures hold only with some confidence.
    pub is_estimate: bool,
}

/// No simulation would improve on bounds that are this close.
const FINEST_ESTIMATE: f64 = 1e-8;

/// Tells `report` of each formula once. They all share one process.
pub fn decide(
    net: &Arc<Net>,
    formulas: &[&Expr],
    method: Method,
    control: &Control,
    report: &dyn Fn(usize, Finding),
) {
    let unknown = |stop: &Stop| Finding {
        answer: Err(stop.clone()),
        figures: Vec::new(),
        engine: "",
        is_estimate: false,
    };
    let mut probes = Probes::default();
    let forms = formulas.iter().enumerate().filter_map(|(number, formula)| {
        let form = Form::of(net, formula).and_then(|form| probes.watch(&form).map(|()| form));
        Some((number, form.inspect_err(|stop| report(number, unknown(stop))).ok()?))
    });
    let is_solvable = |form: &Form| method.lumping.is_some() && (!net.has_delays() || form.is_of_the_start());
    let (solvable, mut simulated): (Vec<_>, Vec<_>) = forms.partition(|(_, form)| is_solvable(form));
    let is_number = |number: usize| formulas[number].ty().is_number();
    let has_choices = net.reading() == Reading::Decision;
    let lumping = method.lumping.filter(|_| !solvable.is_empty());
    match lumping.map_or(Ok(None), |lumping| Explored::of(net, probes.clone(), lumping, control)) {
        Ok(Some(explored)) => {
            let mut evaluation = Evaluation::new(&explored, control);
            for (number, form) in solvable {
                let finding = evaluation.finding(&form, is_number(number));
                let is_narrow =
                    |(_, figure): &(Expr, Figure)| figure.ends().1 - figure.ends().0 < FINEST_ESTIMATE;
                let is_vague = finding.figures.is_empty() || !finding.figures.iter().all(is_narrow);
                match net.has_delays()
                    && is_number(number)
                    && is_vague
                    && finding.answer.as_ref().is_err_and(is_too_hard)
                {
                    true => simulated.push((number, form)),
                    false => report(number, finding),
                }
            }
        }
        Err(stop) if has_choices || stop != Stop::Memory => {
            solvable.iter().for_each(|(number, _)| report(*number, unknown(&stop)));
        }
        _ => simulated.extend(solvable),
    }
    let mut estimator = match has_choices {
        _ if simulated.is_empty() => return,
        true => Err(Stop::beyond("a decision net cannot be simulated")),
        false => Estimator::new(net, &probes, method.seed, control),
    };
    for (number, form) in simulated {
        report(
            number,
            estimator.as_mut().map_or_else(|stop| unknown(stop), |it| it.finding(&form, is_number(number))),
        );
    }
}

/// Whether random runs may do better. Where an iteration does not settle, they would not either.
fn is_too_hard(stop: &Stop) -> bool {
    matches!(stop, Stop::Beyond(_) | Stop::Memory) && *stop != pnc_markov::no_convergence()
}
