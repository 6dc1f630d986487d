//! Works out a formula on the process, ever more precisely until the result is good enough.
//!
//! A truth is a figure too: 0, 1, or between them if a comparison is too close to call.

use itertools::Itertools;
use pnc_core::{Control, Stop};
use pnc_markov::{Column, Figure, Job, Objective, Precision, Reward, Scope, Set, Solution, set_of};
use pnc_net::{Chance, Expr, Number, Op};
use rustc_hash::FxHashMap;

use crate::explore::{Explored, Table};
use crate::{Answer, Finding, Form, Measured, Quantity};

/// With the rounding to nine digits, a figure's relative error is below 1e-7.
const GOOD_ENOUGH: f64 = 9e-8;
const PRECISIONS: [Precision; 3] = [Precision::Relative(5e-8), Precision::Relative(1e-11), Precision::Exact];
/// Exact arithmetic is not tried on a process with more edges.
const MOST_EXACT: usize = 1 << 18;
const UNDECIDED: Figure = Figure::Between(0.0, 1.0);

pub(crate) struct Evaluation<'a> {
    explored: &'a Explored,
    control: &'a Control,
    /// A position among the precisions.
    level: usize,
    /// The figures of the initial state, by measure and level.
    known: FxHashMap<(Expr, usize), Figure>,
    /// Those that the formula at hand has used.
    used: Vec<(Expr, Figure)>,
}

fn truth(truth: Option<bool>) -> Figure {
    truth.map_or(UNDECIDED, |truth| if truth { Figure::ONE } else { Figure::ZERO })
}

fn as_truth(figure: &Figure) -> Option<bool> {
    (*figure != UNDECIDED).then(|| *figure == Figure::ONE)
}

fn least(a: &Figure, b: &Figure) -> Figure {
    a.negated().max(&b.negated()).negated()
}

pub(crate) fn operate(op: &Op, operands: &[&Figure]) -> Figure {
    let all = |join: fn(&Figure, &Figure) -> Figure| {
        operands[1..].iter().fold(operands[0].clone(), |a, b| join(&a, b))
    };
    let not = |figure: Figure| truth(as_truth(&figure).map(|truth| !truth));
    let at_most = |a: usize, b: usize| truth(operands[a].is_at_most(operands[b]));
    match op {
        Op::Not => not(operands[0].clone()),
        Op::And | Op::Min => all(least),
        Op::Or | Op::Max => all(Figure::max),
        Op::If => match as_truth(operands[0]) {
            Some(truth) => operands[if truth { 1 } else { 2 }].clone(),
            None => least(operands[1], operands[2]).up_to(&operands[1].max(operands[2])),
        },
        Op::Le => at_most(0, 1),
        Op::Ge => at_most(1, 0),
        Op::Gt => not(at_most(0, 1)),
        Op::Lt => not(at_most(1, 0)),
        Op::Eq => least(&at_most(0, 1), &at_most(1, 0)),
        Op::Ne => not(operate(&Op::Eq, operands)),
        Op::Add => all(Figure::plus),
        Op::Sub => all(|a, b| a.plus(&b.negated())),
        Op::Mul => all(Figure::times),
        Op::Div => all(Figure::over),
        Op::Neg => operands[0].negated(),
        Op::Abs => operands[0].max(&operands[0].negated()).max(&Figure::ZERO),
        _ => unreachable!("a form has no other operations"),
    }
}

fn operate_on_each(op: &Op, operands: &[Vec<Figure>]) -> Vec<Figure> {
    let at = |position: usize| operate(op, &operands.iter().map(|all| &all[position]).collect_vec());
    (0..operands[0].len()).map(at).collect()
}

fn column((values, at): &Table) -> Column<'_> {
    Column { values: values.clone(), at }
}

impl<'a> Evaluation<'a> {
    pub fn new(explored: &'a Explored, control: &'a Control) -> Evaluation<'a> {
        Evaluation { explored, control, level: 0, known: FxHashMap::default(), used: Vec::new() }
    }

    pub fn finding(&mut self, form: &Form, is_number: bool) -> Finding {
        let mut figures = Vec::new();
        let answer = self.refined(|this| {
            this.used.clear();
            let figure = this.values(form, false)?.swap_remove(0);
            figures = std::mem::take(&mut this.used);
            match as_truth(&figure) {
                _ if is_number => precise(figure).map(Answer::Figure),
                Some(truth) => Ok(Answer::Truth(truth)),
                None => Err(too_close()),
            }
        });
        Finding {
            answer,
            figures,
            engine: if self.explored.reader.is_lumped { "lumped markov" } else { "markov" },
            is_estimate: false,
        }
    }

    /// The first result that `attempt` is content with, or else the best reason.
    pub fn refined<T>(&mut self, mut attempt: impl FnMut(&mut Self) -> Result<T, Stop>) -> Result<T, Stop> {
        let levels = PRECISIONS.len() - usize::from(self.explored.process.size() > MOST_EXACT);
        let mut reason = None;
        for level in 0..levels {
            // What does not converge does not do so for a finer aim either.
            if level == 1 && reason == Some(pnc_markov::no_convergence()) {
                continue;
            }
            self.level = level;
            match attempt(self) {
                Err(stop @ Stop::Beyond(_)) => drop(reason.get_or_insert(stop)),
                other => return other,
            }
        }
        Err(reason.expect("there is a first attempt"))
    }

    /// Those of all states, or of the initial one alone.
    fn values(&mut self, form: &Form, everywhere: bool) -> Result<Vec<Figure>, Stop> {
        let count = if everywhere { self.explored.process.states() } else { 1 };
        self.control.poll()?;
        Ok(match form {
            Form::Plain(expr) if let Some(value) = expr.value() => {
                vec![
                    if expr.ty().is_number() {
                        Figure::Exact(value.number().clone())
                    } else {
                        truth(Some(value.is_true()))
                    };
                    count
                ]
            }
            Form::Plain(expr) => {
                let ((values, at), _) = self.explored.tables(expr)?;
                at[..count].iter().map(|&at| Figure::Exact(values[at as usize].clone())).collect()
            }
            Form::Operation(op, parts) => {
                let parts: Vec<_> =
                    parts.iter().map(|part| pnc_net::deep(|| self.values(part, everywhere))).try_collect()?;
                operate_on_each(op, &parts)
            }
            Form::Invariant(condition) => {
                vec![self.values(condition, true)?.iter().fold(Figure::ONE, |a, b| least(&a, b))]
            }
            Form::Measured(measured) if everywhere => self.solve(measured, Scope::Everywhere)?.figures,
            Form::Measured(measured) => {
                let key = (measured.written.clone(), self.level);
                let figure = match self.known.get(&key) {
                    Some(figure) => figure.clone(),
                    None => self.solve(measured, Scope::Start)?.figures.swap_remove(0),
                };
                self.used.push((measured.written.clone(), figure.clone()));
                self.known.insert(key, figure.clone());
                vec![figure]
            }
        })
    }

    /// That of the initial state, with each of these times for the bounds of its outermost figures. They rise from 0.
    pub fn course(&mut self, form: &Form, times: &[Number]) -> Result<Vec<Figure>, Stop> {
        match form {
            Form::Operation(op, parts) => {
                let parts: Vec<_> =
                    parts.iter().map(|part| pnc_net::deep(|| self.course(part, times))).try_collect()?;
                Ok(operate_on_each(op, &parts))
            }
            Form::Measured(measured) if measured.horizon().is_some() => {
                let first =
                    self.solve(&measured.with_horizon(&times[0]), Scope::Start)?.figures.swap_remove(0);
                let later = match times {
                    [_, .., end] => {
                        self.solve(&measured.with_horizon(end), Scope::Course(&times[1..]))?.figures
                    }
                    _ => Vec::new(),
                };
                Ok([first].into_iter().chain(later).collect())
            }
            _ => Ok(vec![self.values(form, false)?.swap_remove(0); times.len()]),
        }
    }

    fn set(&mut self, condition: &Form) -> Result<Set, Stop> {
        let truths = self.values(condition, true)?;
        match truths.contains(&UNDECIDED) {
            true => Err(too_close()),
            false => Ok(set_of(truths.len(), |state| truths[state] == Figure::ONE)),
        }
    }

    pub fn solve(&mut self, measured: &Measured, scope: Scope) -> Result<Solution, Stop> {
        let (explored, &Measured { aim, is_opposed, .. }) = (self.explored, measured);
        if let Some(why) = explored.unopposable.filter(|_| is_opposed) {
            return Err(Stop::beyond(format!(
                "the intervals cannot be set against the controller, as {why}"
            )));
        }
        let (process, precision) = (&explored.process, PRECISIONS[self.level]);
        let job = Job { process, aim, is_opposed, precision, scope, control: self.control };
        let earning = |reward: &Expr, objective: Objective| {
            let (states, edges) = explored.tables(reward)?;
            job.earning(&Reward { states: column(&states), edges: column(&edges) }, objective)
        };
        match &measured.quantity {
            Quantity::Until { allowed, goal, window, fails } => job.reaching(
                &self.set(allowed)?,
                &self.set(goal)?,
                window.as_ref().map(|it| (&it.from, &it.to)),
                *fails,
            ),
            Quantity::Next(goal) => job.next(&self.set(goal)?),
            Quantity::Before(reward, goal) => earning(reward, Objective::Before(&self.set(goal)?)),
            Quantity::Reward(Chance::Within, reward, Some(time)) => earning(reward, Objective::Within(time)),
            Quantity::Reward(Chance::Discounted, reward, Some(factor)) => {
                earning(reward, Objective::Discounted(factor))
            }
            Quantity::Reward(Chance::Expected, reward, Some(time)) => earning(reward, Objective::At(time)),
            Quantity::Reward(Chance::Steady, reward, _) => earning(reward, Objective::LongRun),
            Quantity::Reward(_, reward, _) => earning(reward, Objective::Total),
        }
    }
}

fn too_close() -> Stop {
    Stop::beyond("a comparison is too close to call, and exact arithmetic does not settle it")
}

pub(crate) fn precise(figure: Figure) -> Result<Figure, Stop> {
    match figure.ends() {
        _ if figure.is_within(GOOD_ENOUGH) => Ok(figure),
        (f64::NEG_INFINITY, f64::INFINITY) => {
            Err(Stop::beyond("it divides by 0, or has no value for an infinite figure"))
        }
        (low, high) => Err(Stop::beyond(format!("it is only known to lie between {low:?} and {high:?}"))),
    }
}
