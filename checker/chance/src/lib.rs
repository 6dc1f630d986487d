//! The measures of stochastic nets and decision nets. They are worked out on the process of the net's
//! markings, or estimated from random runs where there is none.

mod estimate;
mod evaluate;
mod explore;
mod form;
mod reader;
mod run;
mod split;
mod stages;
mod strategy;

use std::sync::Arc;

use pnc_core::{Control, Stop};
pub use pnc_markov::{Aim, Figure};
use pnc_net::{Expr, Net, Reading};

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
    let is_solvable =
        |form: &Form| method.lumping.is_some() && (!net.has_delays() || form.needs_only_means());
    let (solvable, mut simulated): (Vec<_>, Vec<_>) = forms.partition(|(_, form)| is_solvable(form));
    let tell = |forms: &[(usize, Form)], find: &mut dyn FnMut(&Form, bool) -> Finding| {
        forms
            .iter()
            .for_each(|(number, form)| report(*number, find(form, formulas[*number].ty().is_number())))
    };
    let has_choices = net.reading() == Reading::Decision;
    let explored = match method.lumping.filter(|_| !solvable.is_empty()) {
        None => Ok(None),
        Some(_) if net.has_delays() => stages::staged(net, probes.clone(), control),
        Some(lumping) => Explored::new(net, probes.clone(), lumping, control).map(Some),
    };
    match explored {
        Ok(Some(explored)) => {
            let mut evaluation = Evaluation::new(&explored, control);
            tell(&solvable, &mut |form, is_number| evaluation.finding(form, is_number));
        }
        Err(stop) if has_choices || stop != Stop::Memory => tell(&solvable, &mut |_, _| unknown(&stop)),
        _ => simulated.extend(solvable),
    }
    let estimator = match has_choices {
        _ if simulated.is_empty() => return,
        true => Err(Stop::beyond("a decision net cannot be simulated")),
        false => Estimator::new(net, &probes, method.seed, control),
    };
    match estimator {
        Ok(mut estimator) => tell(&simulated, &mut |form, is_number| estimator.finding(form, is_number)),
        Err(stop) => tell(&simulated, &mut |_, _| unknown(&stop)),
    }
}
