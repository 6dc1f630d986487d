//! The formulas that have a meaning on a process, as a tree of their own.

use itertools::Itertools;
use pnc_core::Stop;
use pnc_markov::Aim;
use pnc_net::{Chance, Expr, Measure, Net, Number, Op, Temporal, Type, Window};

/// A truth or a number in each state.
#[derive(Clone, Debug)]
pub enum Form {
    /// One state is enough to give its value.
    Plain(Expr),
    /// Logic, a comparison or arithmetic.
    Operation(Op, Vec<Form>),
    Measured(Box<Measured>),
    /// It holds in every reachable state. This is never inside a measure.
    Invariant(Box<Form>),
}

#[derive(Clone, Debug)]
pub struct Measured {
    pub written: Expr,
    pub quantity: Quantity,
    /// That of the controller. It makes no difference in a net without choices.
    pub aim: Aim,
    /// Whether the weights that are intervals work against it.
    pub is_opposed: bool,
}

#[derive(Clone, Debug)]
pub enum Quantity {
    /// The probability of reaching the goal through allowed states, or of failing to.
    Until {
        allowed: Form,
        goal: Form,
        window: Option<Window>,
        fails: bool,
    },
    Next(Form),
    /// The reward, and what is earned before this holds.
    Before(Expr, Form),
    /// With the time or the discount, if it takes one.
    Reward(Chance, Expr, Option<Number>),
}

fn negated(form: Form) -> Form {
    match form {
        Form::Plain(condition) => Form::Plain(condition.negated()),
        other => Form::Operation(Op::Not, vec![other]),
    }
}

impl Form {
    pub fn of(net: &Net, formula: &Expr) -> Result<Form, Stop> {
        Form::demand(&pnc_temporal::connected(net, formula)?)
    }

    /// What a check demands of every run.
    fn demand(formula: &Expr) -> Result<Form, Stop> {
        let invariant = |condition| Ok(Form::Invariant(Box::new(condition)));
        match formula.op() {
            Op::And if formula.reads_runs() => {
                Ok(Form::Operation(Op::And, formula.args().iter().map(Form::demand).try_collect()?))
            }
            Op::Temporal(Temporal::Every, _) => Form::demand(formula.arg(0)),
            Op::Temporal(Temporal::Always, None) => invariant(Form::of_state(formula.arg(0))?),
            Op::Temporal(Temporal::Some, _)
                if *formula.arg(0).op() == Op::Temporal(Temporal::Eventually, None) =>
            {
                invariant(negated(Form::of_state(formula.arg(0).arg(0))?)).map(negated)
            }
            _ => Form::of_state(formula),
        }
    }

    fn of_state(formula: &Expr) -> Result<Form, Stop> {
        use Op::*;
        match formula.op() {
            _ if !formula.reads_runs() => Ok(Form::Plain(formula.clone())),
            Fit(None) if *formula.ty() == Type::Real => Form::of_state(formula.arg(0)),
            Not | And | Or | If | Eq | Ne | Lt | Le | Gt | Ge | Add | Sub | Mul | Div | Neg | Abs | Min
            | Max => {
                let parts = formula.args().iter().map(|part| pnc_net::deep(|| Form::of_state(part)));
                Ok(Form::Operation(formula.op().clone(), parts.try_collect()?))
            }
            Measure(_) => Ok(Form::Measured(Box::new(Measured::of(formula)?))),
            Temporal(_, Some(_)) if !formula.arg(0).contains(|op| matches!(op, Measure(_))) => {
                Err(Stop::beyond("in a net with chance, `within` stands only directly inside `probability`"))
            }
            Temporal(..) | Fires(_) => Err(Stop::beyond(
                "`probability` takes one temporal operator and no `fires`, and only `always`, `never` or `possibly` \
                 can stand around a figure",
            )),
            _ => Err(Stop::beyond(
                "a figure can only be compared, or used with `+ - * /`, `abs`, `min`, `max` and `if`",
            )),
        }
    }

    /// Whether it speaks of runs from the initial state alone, and not of their single steps.
    pub(crate) fn is_of_the_start(&self) -> bool {
        match self {
            Form::Plain(_) => true,
            Form::Operation(_, parts) => parts.iter().all(|part| pnc_net::deep(|| part.is_of_the_start())),
            Form::Invariant(_) => false,
            Form::Measured(measured) => matches!(
                measured.quantity,
                Quantity::Until { allowed: Form::Plain(_), goal: Form::Plain(_), .. }
                    | Quantity::Before(_, Form::Plain(_))
                    | Quantity::Reward(..)
            ),
        }
    }

    /// The latest of those of its outermost figures.
    pub(crate) fn horizon(&self) -> Option<&Number> {
        match self {
            Form::Operation(_, parts) => {
                parts.iter().filter_map(|part| pnc_net::deep(|| part.horizon())).max()
            }
            Form::Measured(measured) => measured.horizon(),
            Form::Plain(_) | Form::Invariant(_) => None,
        }
    }

    /// The conditions and rewards in it.
    pub fn leaves(&self) -> Vec<&Expr> {
        match self {
            Form::Plain(expr) => vec![expr],
            Form::Operation(_, parts) => {
                parts.iter().flat_map(|part| pnc_net::deep(|| part.leaves())).collect()
            }
            Form::Invariant(form) => form.leaves(),
            Form::Measured(measured) => match &measured.quantity {
                Quantity::Until { allowed, goal, .. } => [allowed.leaves(), goal.leaves()].concat(),
                Quantity::Next(goal) => goal.leaves(),
                Quantity::Before(reward, goal) => [vec![reward], goal.leaves()].concat(),
                Quantity::Reward(_, reward, _) => vec![reward],
            },
        }
    }
}

impl Measured {
    fn of(written: &Expr) -> Result<Measured, Stop> {
        let (mut aims, mut inner) = (Vec::new(), written);
        while let Op::Measure(extreme @ (Measure::Highest | Measure::Lowest)) = inner.op() {
            aims.push(if *extreme == Measure::Highest { Aim::Highest } else { Aim::Lowest });
            inner = inner.arg(0);
        }
        let (&Op::Measure(Measure::Chance(chance)), ..=2) = (inner.op(), aims.len()) else {
            return Err(Stop::beyond(
                "beside a figure of chance, `highest` and `lowest` stand directly around one",
            ));
        };
        let quantity = match (chance, inner.args()) {
            (Chance::Probability, [path]) => Quantity::of_path(path, false)?,
            (Chance::Before, [reward, goal]) => Quantity::Before(reward.clone(), Form::of_state(goal)?),
            (_, args) => {
                let number = args.get(1).and_then(Expr::value).map(|value| value.number().clone());
                Quantity::Reward(chance, args[0].clone(), number)
            }
        };
        let (aim, is_opposed) = (aims.first().copied().unwrap_or(Aim::Highest), !aims.iter().all_equal());
        Ok(Measured { written: written.clone(), quantity, aim, is_opposed })
    }

    /// The time that a course varies: its bound, or the start of a window that starts after 0.
    pub(crate) fn horizon(&self) -> Option<&Number> {
        match &self.quantity {
            Quantity::Until { window: Some(it), .. } => {
                Some(if it.from.is_zero() { &it.to } else { &it.from })
            }
            Quantity::Reward(Chance::Within | Chance::Expected, _, time) => time.as_ref(),
            _ => None,
        }
    }

    pub(crate) fn with_horizon(&self, time: &Number) -> Measured {
        let mut moved = self.clone();
        match &mut moved.quantity {
            Quantity::Until { window: Some(it), .. } if it.from.is_zero() => it.to = time.clone(),
            Quantity::Until { window: Some(it), .. } => {
                *it = Window { from: time.clone(), to: time + &(&it.to - &it.from) };
            }
            Quantity::Reward(Chance::Within | Chance::Expected, _, own) => *own = Some(time.clone()),
            _ => {}
        }
        moved
    }
}

impl Quantity {
    fn of_path(path: &Expr, fails: bool) -> Result<Quantity, Stop> {
        let part = |position: usize| Form::of_state(path.arg(position));
        let truth = |truth: bool| Form::Plain(Expr::truth(truth));
        let (allowed, goal, fails) = match path.op() {
            Op::Not => return Quantity::of_path(path.arg(0), !fails),
            Op::Temporal(Temporal::Next, _) => {
                return Ok(Quantity::Next(if fails { negated(part(0)?) } else { part(0)? }));
            }
            Op::Temporal(Temporal::Eventually, _) => (truth(true), part(0)?, fails),
            Op::Temporal(Temporal::Always, _) => (truth(true), negated(part(0)?), !fails),
            Op::Temporal(Temporal::Until, _) => (part(0)?, part(1)?, fails),
            _ => (truth(false), Form::of_state(path)?, fails),
        };
        let window = if let Op::Temporal(_, window) = path.op() { window.as_deref().cloned() } else { None };
        Ok(Quantity::Until { allowed, goal, window, fails })
    }
}
