//! The measures of stochastic nets and decision nets. They are worked out on the process of the net's
//! markings, or estimated from random runs where there is none.

mod estimate;
mod evaluate;
mod explore;
mod form;
mod reader;
mod run;
mod split;
mod strategy;

use std::sync::Arc;

use itertools::Itertools;
use pnc_core::{Control, Stop};
pub use pnc_markov::{Aim, Figure};
use pnc_net::{Expr, Net, Reading};

pub use crate::estimate::CONFIDENCE;
use crate::estimate::Estimator;
use crate::evaluate::Evaluation;
use crate::explore::Explored;
pub use crate::form::{Form, Measured, Quantity};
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
    let forms = forms.collect_vec();
    let tell = |find: &mut dyn FnMut(&Form, bool) -> Finding| {
        forms
            .iter()
            .for_each(|(number, form)| report(*number, find(form, formulas[*number].ty().is_number())))
    };
    if forms.is_empty() {
        return;
    }
    let (lumping, has_choices) =
        (method.lumping.filter(|_| !net.has_delays()), net.reading() == Reading::Decision);
    let stop = match lumping.map(|lumping| Explored::new(net, probes.clone(), lumping, control)) {
        Some(Ok(explored)) => {
            let mut evaluation = Evaluation::new(&explored, control);
            return tell(&mut |form, is_number| evaluation.finding(form, is_number));
        }
        None if has_choices => Stop::beyond("a decision net cannot be simulated"),
        Some(Err(stop)) if has_choices || stop != Stop::Memory => stop,
        _ => match Estimator::new(net, &probes, method.seed, control) {
            Ok(mut estimator) => return tell(&mut |form, is_number| estimator.finding(form, is_number)),
            Err(stop) => stop,
        },
    };
    tell(&mut |_, _| unknown(&stop));
}
