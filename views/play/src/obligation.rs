//! What a run of a net with delays still owes to a formula.
//!
//! Each state, wait and step rewrites the formula into one about the rest of the run. This is the progression
//! of Bacchus and Kabanza, "Planning for Temporally Extended Goals" (1998), with states that last.

use std::sync::Arc;

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_net::{Expr, Number, Op, Temporal, deep};

use crate::monitor::Truths;

/// One that grows larger is given up.
const MOST_PARTS: usize = 2000;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Obligation {
    Truth(bool),
    /// It will never be settled.
    Unknown,
    /// By its position among the conditions.
    State(usize),
    /// By its position among the `fires`.
    Step(usize),
    Not(Arc<Obligation>),
    /// In order, and at least two.
    All(Vec<Obligation>),
    Next(Arc<Obligation>),
    Until(Arc<[Obligation; 2]>),
    Within(Window),
    /// A window in the present state: whether that state is its goal, and what would make the step so.
    Open(Window, bool, Arc<Obligation>),
}

/// `meanwhile until within(from..=to) goal`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Window {
    /// `meanwhile`, the part of the goal that a state meets, and the part that a firing does.
    parts: Arc<[Obligation; 3]>,
    from: Number,
    to: Number,
}

/// The atoms of some obligations.
pub(crate) struct Atoms<'a> {
    pub conditions: &'a mut IndexSet<Expr>,
    pub fires: &'a mut IndexSet<Expr>,
}

/// Whether it speaks of one state and its step, and is false without a step.
fn is_about_its_firing(formula: &Expr) -> bool {
    match formula.op() {
        Op::Fires(_) => true,
        Op::And => {
            formula.reads_runs()
                && formula.args().iter().filter(|it| it.reads_runs()).all(is_about_its_firing)
        }
        Op::Or => formula.args().iter().all(is_about_its_firing),
        _ => false,
    }
}

impl Atoms<'_> {
    /// None if it speaks of other runs, or has a temporal operator inside a `within`.
    pub fn read(&mut self, formula: &Expr) -> Option<Obligation> {
        let mut operand = |at: usize| deep(|| self.read(formula.arg(at)));
        let until = |meanwhile, goal| Obligation::Until(Arc::new([meanwhile, goal]));
        let operands = 0..formula.args().len();
        Some(match formula.op() {
            _ if !formula.reads_runs() => Obligation::State(self.conditions.insert_full(formula.clone()).0),
            Op::Fires(_) if !formula.args().iter().any(Expr::reads_state) => {
                Obligation::Step(self.fires.insert_full(formula.clone()).0)
            }
            Op::Not => operand(0)?.negated(),
            Op::And => Obligation::all(operands.map(operand).collect::<Option<Vec<_>>>()?),
            Op::Or => Obligation::any(operands.map(operand).collect::<Option<Vec<_>>>()?),
            Op::Temporal(Temporal::Next, None) => Obligation::Next(operand(0)?.into()),
            Op::Temporal(Temporal::Until, None) => until(operand(0)?, operand(1)?),
            Op::Temporal(Temporal::Eventually, None) => until(Obligation::Truth(true), operand(0)?),
            Op::Temporal(Temporal::Always, None) => {
                until(Obligation::Truth(true), operand(0)?.negated()).negated()
            }
            Op::Temporal(Temporal::Until, Some(window)) if !formula.arg(0).reads_runs() => {
                let meanwhile = operand(0)?;
                self.within(window, meanwhile, formula.arg(1))?
            }
            Op::Temporal(Temporal::Eventually, Some(window)) => {
                self.within(window, Obligation::Truth(true), formula.arg(0))?
            }
            Op::Temporal(Temporal::Always, Some(window)) => {
                self.within(window, Obligation::Truth(true), &formula.arg(0).negated())?.negated()
            }
            _ => return None,
        })
    }

    fn within(&mut self, window: &pnc_net::Window, meanwhile: Obligation, goal: &Expr) -> Option<Obligation> {
        let goals = if *goal.op() == Op::Or { goal.args() } else { std::slice::from_ref(goal) };
        let (mut of_state, mut of_step) = (Vec::new(), Vec::new());
        for goal in goals {
            match goal.reads_runs() {
                false => of_state.push(self.read(goal)?),
                true => of_step.push(self.read(goal).filter(|_| is_about_its_firing(goal))?),
            }
        }
        let parts = Arc::new([meanwhile, Obligation::any(of_state), Obligation::any(of_step)]);
        Some(Obligation::Within(Window { parts, from: window.from.clone(), to: window.to.clone() }))
    }
}

impl Obligation {
    fn negated(self) -> Obligation {
        match self {
            Obligation::Truth(truth) => Obligation::Truth(!truth),
            Obligation::Unknown => Obligation::Unknown,
            Obligation::Not(inner) => Arc::unwrap_or_clone(inner),
            other => Obligation::Not(other.into()),
        }
    }

    fn all(parts: impl IntoIterator<Item = Obligation>) -> Obligation {
        let parts = parts.into_iter().flat_map(|part| match part {
            Obligation::All(inner) => inner,
            Obligation::Truth(true) => Vec::new(),
            other => vec![other],
        });
        let are_alike = |one: &Obligation, other: &Obligation| match (one, other) {
            (Obligation::Within(one), Obligation::Within(other)) => {
                (&one.parts, &one.from) == (&other.parts, &other.from)
            }
            _ => one == other,
        };
        // Of windows that differ in their ends alone, the shortest asks most and the longest forbids most.
        let strongest = parts.sorted().coalesce(|first, second| match (&first, &second) {
            (Obligation::Not(one), Obligation::Not(other)) if are_alike(one, other) => Ok(second),
            _ if are_alike(&first, &second) => Ok(first),
            _ => Err((first, second)),
        });
        let mut parts = strongest.collect_vec();
        match parts[..] {
            [] => Obligation::Truth(true),
            [_] | [Obligation::Truth(false), ..] => parts.swap_remove(0),
            _ => Obligation::All(parts),
        }
    }

    fn any(parts: impl IntoIterator<Item = Obligation>) -> Obligation {
        Obligation::all(parts.into_iter().map(Obligation::negated)).negated()
    }

    fn of(truth: Option<bool>) -> Obligation {
        truth.map_or(Obligation::Unknown, Obligation::Truth)
    }

    /// Replaces what stands under its `not`s and `and`s.
    fn rewritten(&self, leaf: &dyn Fn(&Obligation) -> Option<Obligation>) -> Obligation {
        deep(|| match self {
            Obligation::Not(inner) => inner.rewritten(leaf).negated(),
            Obligation::All(parts) => Obligation::all(parts.iter().map(|part| part.rewritten(leaf))),
            other => leaf(other).unwrap_or_else(|| other.clone()),
        })
    }

    fn size(&self) -> usize {
        deep(|| match self {
            Obligation::Not(inner) => inner.size(),
            Obligation::All(parts) => parts.iter().map(Obligation::size).sum(),
            _ => 1,
        })
    }

    /// Reads a state. Reading it again changes nothing.
    pub fn entered(&self, truths: &Truths) -> Obligation {
        self.rewritten(&|leaf| match leaf {
            Obligation::State(condition) => Some(Obligation::of(truths[*condition])),
            Obligation::Until(parts) => {
                let [meanwhile, goal] = parts.each_ref().map(|part| part.entered(truths));
                let later = Obligation::all([meanwhile, Obligation::Next(leaf.clone().into())]);
                Some(Obligation::any([goal, later]))
            }
            Obligation::Within(window) => Some(match window.parts.each_ref().map(|it| it.entered(truths)) {
                [_, Obligation::Truth(true), _] if window.from.is_zero() => Obligation::Truth(true),
                // The step that leaves this state could still be the goal.
                [Obligation::Truth(false), Obligation::Truth(_), Obligation::Truth(false)] => {
                    Obligation::Truth(false)
                }
                [Obligation::Truth(true), Obligation::Truth(is_goal), of_step] => {
                    Obligation::Open(window.clone(), is_goal, of_step.into())
                }
                _ => Obligation::Unknown,
            }),
            _ => None,
        })
    }

    pub fn later(&self, time: &Number) -> Obligation {
        self.rewritten(&|leaf| {
            let Obligation::Open(Window { parts, from, to }, is_goal, of_step) = leaf else { return None };
            let window =
                Window { parts: parts.clone(), from: (from - time).max(Number::ZERO), to: to - time };
            Some(match *is_goal && window.from.is_zero() {
                true => Obligation::Truth(true),
                false if window.to.is_negative() => Obligation::Truth(false),
                false => Obligation::Open(window, *is_goal, of_step.clone()),
            })
        })
    }

    /// Reads the step that leaves the state.
    pub fn left(&self, fires: &dyn Fn(usize) -> Option<bool>) -> Obligation {
        let rest = self.rewritten(&|leaf| match leaf {
            Obligation::Step(step) => Some(Obligation::of(fires(*step))),
            Obligation::Next(rest) => Some(Obligation::clone(rest)),
            Obligation::Open(window, _, of_step) => {
                let at_once = window.from.is_zero().then(|| of_step.left(fires));
                Some(Obligation::any(at_once.into_iter().chain([Obligation::Within(window.clone())])))
            }
            _ => None,
        });
        if rest.size() > MOST_PARTS { Obligation::Unknown } else { rest }
    }

    /// What becomes of it if the run stays in its state for ever.
    pub fn ended(&self, truths: &Truths) -> Obligation {
        self.rewritten(&|leaf| match leaf {
            Obligation::Step(_) => Some(Obligation::Truth(false)),
            Obligation::Next(rest) => Some(rest.ended(truths)),
            Obligation::Until(parts) => Some(parts[1].ended(truths)),
            Obligation::Open(_, is_goal, _) => Some(Obligation::Truth(*is_goal)),
            Obligation::State(_) | Obligation::Within(_) => Some(leaf.entered(truths).ended(truths)),
            _ => None,
        })
    }
}
