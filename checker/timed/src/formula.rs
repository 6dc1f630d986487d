//! Rewrites a formula about timed runs as one without time, over the phases of some observers.
//!
//! The question is whether some run satisfies it, so the run may choose when a window's clock starts. That
//! is enough for a `within` that the run must satisfy once. One that it must satisfy again and again would
//! need any number of clocks, and is refused.

use std::rc::Rc;

use itertools::Itertools;
use pnc_core::Stop;
use pnc_net::{Expr, LabelId, Number, Op, Remark, Temporal, Window};

use crate::observers::{self, Observer, Phase, Progress, Watch};

/// What a formula may ask of an observer.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sign {
    Is(Phase),
    Fresh,
}

pub(crate) struct Translation {
    pub observers: Vec<Observer>,
    progress: Rc<Progress>,
    /// Each stands in the formula as the `enabled` of a label that the net does not have.
    signs: Vec<(usize, Sign)>,
    first_label: usize,
    /// Each `some` and `every`, rewritten and as it was.
    quantified: Vec<(Expr, Expr)>,
    /// Whether the part at hand demands something of a whole run, and not only of a beginning.
    is_endless: bool,
    /// How many `some` and `every` stand around that part.
    depth: usize,
}

/// Where a part stands in the formula.
#[derive(Clone)]
struct Context {
    negated: bool,
    /// The run needs it at one position at most.
    is_once: bool,
    /// It matters only where this state and its step satisfy `given`, and only at first or `after` such a step.
    given: Expr,
    after: Expr,
}

impl Context {
    fn new(negated: bool, is_once: bool) -> Context {
        Context { negated, is_once, given: Expr::truth(true), after: Expr::truth(true) }
    }
}

fn signed(formula: &Expr, negated: bool) -> Expr {
    if negated { formula.negated() } else { formula.clone() }
}

fn all<const N: usize>(parts: [&Expr; N]) -> Expr {
    Expr::logic(Op::And, parts.map(Expr::clone))
}

fn any<const N: usize>(parts: [&Expr; N]) -> Expr {
    Expr::logic(Op::Or, parts.map(Expr::clone))
}

fn next(formula: &Expr) -> Expr {
    Expr::temporal(Temporal::Next, [formula.clone()])
}

fn until(meanwhile: &Expr, goal: &Expr) -> Expr {
    Expr::temporal(Temporal::Until, [meanwhile.clone(), goal.clone()])
}

/// Whether it speaks of one firing at most, and of no later state.
pub(crate) fn is_about_one_step(formula: &Expr) -> bool {
    let mut is_plain = !formula.contains(|op| matches!(op, Op::Temporal(..) | Op::Measure(_)));
    formula.visit(&mut |node| is_plain &= !(matches!(node.op(), Op::Fires(_)) && node.reads_state()));
    is_plain
}

/// Whether it can only be true at a firing. Its `not`s stand on its atoms.
fn needs_firing(formula: &Expr) -> bool {
    match formula.op() {
        Op::Fires(_) => true,
        Op::And => formula.args().iter().any(needs_firing),
        Op::Or => formula.args().iter().all(needs_firing),
        _ => false,
    }
}

impl Translation {
    pub fn new(first_label: usize, progress: Rc<Progress>) -> Translation {
        let (observers, signs, quantified, is_endless, depth) = Default::default();
        Translation { observers, progress, signs, first_label, quantified, is_endless, depth }
    }

    /// The truth of a condition that is about an observer.
    pub fn sign_in(&self, condition: &Expr, watches: &[Watch]) -> Option<bool> {
        let Op::Enabled(label) = condition.op() else { return None };
        let (observer, sign) = self.signs[label.index().checked_sub(self.first_label)?];
        Some(match sign {
            Sign::Is(phase) => watches[observer].phase == phase,
            Sign::Fresh => watches[observer].is_fresh,
        })
    }

    /// In the user's terms, unless it is about an observer.
    pub fn restore(&self, remark: Remark) -> Option<Remark> {
        let is_sign = |op: &Op| matches!(op, Op::Enabled(label) if label.index() >= self.first_label);
        match self.quantified.iter().find(|(rewritten, _)| *rewritten == remark.formula) {
            Some((_, written)) => Some(Remark { formula: written.clone(), ..remark }),
            None => (!remark.formula.contains(is_sign)).then_some(remark),
        }
    }

    /// The `some` keeps it from being joined with the user's conditions.
    fn sign(&mut self, observer: usize, sign: Sign) -> Expr {
        let position = self.signs.iter().position(|known| *known == (observer, sign)).unwrap_or_else(|| {
            self.signs.push((observer, sign));
            self.signs.len() - 1
        });
        let label = LabelId::at(self.first_label + position);
        Expr::temporal(Temporal::Some, [Expr::logic(Op::Enabled(label), [])])
    }

    /// Only a run on which time grows without bound counts. Each beginning goes on to such a run.
    pub fn of_run(&mut self, formula: &Expr, negated: bool) -> Result<Expr, Stop> {
        let outer = std::mem::take(&mut self.is_endless);
        let context = Context { after: Expr::truth(self.depth > 0), ..Context::new(negated, true) };
        let plain = self.part(formula, context)?;
        if !std::mem::replace(&mut self.is_endless, outer) {
            return Ok(plain);
        }
        let known = self.observers.iter().position(|observer| matches!(observer, Observer::Progress(_)));
        let observer = known.unwrap_or_else(|| {
            self.observers.push(Observer::Progress(self.progress.clone()));
            self.observers.len() - 1
        });
        let idle = Expr::temporal(Temporal::Eventually, [self.sign(observer, Sign::Is(Phase::Idle))]);
        Ok(all([&plain, &Expr::temporal(Temporal::Always, [idle])]))
    }

    fn part(&mut self, formula: &Expr, context: Context) -> Result<Expr, Stop> {
        pnc_net::deep(|| self.rewritten(formula, context))
    }

    fn rewritten(&mut self, formula: &Expr, context: Context) -> Result<Expr, Stop> {
        let Context { negated, is_once, .. } = context;
        let (once, again) = (Context::new(negated, is_once), Context::new(negated, false));
        Ok(match formula.op() {
            _ if !formula.reads_runs() => signed(formula, negated),
            Op::Not => self.part(formula.arg(0), Context { negated: !negated, ..context })?,
            Op::And | Op::Or => {
                let (is_and, mut context) = ((*formula.op() == Op::And) != negated, context);
                for part in formula.args().iter().filter(|part| is_and && is_about_one_step(part)) {
                    context.given = all([&context.given, &signed(part, negated)]);
                }
                let parts: Vec<_> =
                    formula.args().iter().map(|it| self.part(it, context.clone())).try_collect()?;
                Expr::logic(if is_and { Op::And } else { Op::Or }, parts)
            }
            Op::Temporal(operator, Some(window)) => self.windowed(formula, *operator, window, context)?,
            Op::Temporal(Temporal::Next, _) => {
                next(&self.part(formula.arg(0), Context { after: context.given, ..once })?)
            }
            Op::Temporal(operator @ (Temporal::Some | Temporal::Every), _) => {
                let is_every = *operator == Temporal::Every;
                self.depth += 1;
                let inner = signed(&self.of_run(formula.arg(0), is_every)?, is_every);
                self.depth -= 1;
                let rewritten = formula.with(formula.op().clone(), vec![inner]);
                self.quantified.push((rewritten.clone(), formula.clone()));
                signed(&rewritten, negated)
            }
            Op::Temporal(Temporal::Until, _) if negated => {
                self.is_endless = true;
                let meanwhile = self.part(formula.arg(0), once)?;
                until(&meanwhile.negated(), &self.part(formula.arg(1), again)?.negated()).negated()
            }
            Op::Temporal(Temporal::Until, _) => {
                until(&self.part(formula.arg(0), again)?, &self.part(formula.arg(1), once)?)
            }
            Op::Temporal(operator, _) if (*operator == Temporal::Eventually) != negated => {
                Expr::temporal(Temporal::Eventually, [self.part(formula.arg(0), once)?])
            }
            Op::Temporal(..) => {
                self.is_endless = true;
                Expr::temporal(Temporal::Always, [self.part(formula.arg(0), again)?])
            }
            Op::Fires(_) => signed(formula, negated),
            _ => return Err(Stop::beyond("a measure stands inside a temporal formula")),
        })
    }

    /// As `meanwhile until within(...) goal`, or its negation. Either is settled once the window is over.
    fn windowed(
        &mut self,
        formula: &Expr,
        operator: Temporal,
        window: &Window,
        context: Context,
    ) -> Result<Expr, Stop> {
        if !context.is_once {
            return Err(Stop::beyond("a `within` that one run must meet again and again is not decided"));
        } else if context.given.reads_runs() {
            return Err(Stop::beyond(
                "a `within` beside `fires` would count from before the firing; put `next` in front of it",
            ));
        }
        let is_always = operator == Temporal::Always;
        let goal = self.part(formula.arg(formula.args().len() - 1), Context::new(is_always, false))?;
        let meanwhile = match operator {
            Temporal::Until => self.part(formula.arg(0), Context::new(false, false))?,
            _ => Expr::truth(true),
        };
        self.is_endless |= !formula.args().iter().all(is_about_one_step);
        let end = |end: &Number| end.to_i64().expect("the compiler has checked the bound");
        let (observer, from) = (self.observers.len(), end(&window.from));
        self.observers.push(Observer::Window(observers::Window {
            from,
            to: end(&window.to),
            given: context.given,
            after: context.after,
            settled: match !goal.reads_runs() || (needs_firing(&goal) && is_about_one_step(&goal)) {
                true => goal.clone(),
                false => Expr::truth(false),
            },
            // The run around a `some` may have started it for no reason.
            restarts: self.depth > 0,
        }));
        let [early, open, over, fresh] =
            [Sign::Is(Phase::Early), Sign::Is(Phase::Open), Sign::Is(Phase::Over), Sign::Fresh]
                .map(|sign| self.sign(observer, sign));
        let goals = if *goal.op() == Op::Or { goal.args() } else { std::slice::from_ref(&goal) };
        // The phase of the next state tells when this one is left, if the right clock is read.
        let met = |is_early: &Expr, is_open: &Expr, same_clock: &Expr| {
            let lasts = all([is_early, &meanwhile, &next(&all([same_clock, &early.negated()]))]);
            let in_time = |goal: &Expr| match needs_firing(goal) {
                true => all([
                    goal,
                    &any([is_open, &all([is_early, &meanwhile])]),
                    &next(&all([same_clock, &open])),
                ]),
                false => all([goal, &any([is_open, &lasts])]),
            };
            Expr::logic(Op::Or, goals.iter().map(in_time))
        };
        let at_once = met(&Expr::truth(from > 0), &Expr::truth(from == 0), &fresh);
        let (later, runs_on) = (met(&early, &open, &fresh.negated()), next(&fresh.negated()));
        Ok(if context.negated == is_always {
            let rest = until(&all([&meanwhile, &runs_on]), &later);
            any([&at_once, &all([&meanwhile, &next(&all([&fresh, &rest]))])])
        } else {
            let missed = all([&later.negated(), &runs_on]);
            let rest = until(&missed, &any([&over, &all([&meanwhile.negated(), &missed])]));
            all([&next(&fresh), &at_once.negated(), &any([&meanwhile.negated(), &next(&rest)])])
        })
    }
}
