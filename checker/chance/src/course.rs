//! How measures with a time bound change with that bound.

use std::sync::Arc;

use itertools::Itertools;
use pnc_core::{Control, Stop};
use pnc_markov::Figure;
use pnc_net::{Expr, Net, Number};

use crate::evaluate::Evaluation;
use crate::explore::Explored;
use crate::split::Probes;
use crate::{Form, Lumping};

/// Some times, from 0 on, each with the figure that a measure has if that is its bound.
pub struct Course(pub Vec<(Number, Figure)>);

impl Course {
    /// The latest time that a formula looks ahead to, or at which a window of it starts after 0.
    pub fn natural_end(net: &Net, formula: &Expr) -> Option<Number> {
        Form::of(net, formula).ok().filter(|_| formula.ty().is_number())?.horizon().cloned()
    }

    /// One for each formula, up to the end in so many equal parts. They all share one process.
    pub fn of_all(
        net: &Arc<Net>,
        formulas: &[&Expr],
        (end, parts): (&Number, u32),
        control: &Control,
    ) -> Result<Vec<Course>, Stop> {
        let time = |part: u32| end * &Number::fraction(part.into(), parts.into());
        let times = (0..=parts).map(time).map(|time| if net.counts_steps() { time.floor() } else { time });
        let (times, mut probes) = (times.dedup().collect_vec(), Probes::default());
        let forms: Vec<Form> = formulas.iter().map(|formula| Form::of(net, formula)).try_collect()?;
        forms.iter().try_for_each(|form| probes.watch(form))?;
        let explored = match net.has_delays() && !forms.iter().all(Form::is_of_the_start) {
            true => None,
            false => Explored::of(net, probes, Lumping::WhereItPays, control)?,
        };
        let explored = explored.ok_or_else(|| Stop::beyond("with these delays it can only be simulated"))?;
        let mut evaluation = Evaluation::new(&explored, control);
        let course = |form| Ok(Course(times.iter().cloned().zip(evaluation.course(form, &times)?).collect()));
        forms.iter().map(course).collect()
    }
}
