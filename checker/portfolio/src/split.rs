//! Splits a property into questions for the engines, and a Boolean tree over their answers.
//!
//! A check holds if it holds on every run, which is to say that no run satisfies its negation. So all
//! questions ask whether *some* run does something. Every finite run goes on to a fair one, so
//! fairness changes nothing about which states are reachable.

use indexmap::IndexMap;
use pnc_core::{GoalId, Need, Question, Stop};
use pnc_net::{Expr, Measure, Net, Op, Temporal, Type};
use pnc_temporal::{connected, is_about_a_run};

pub(crate) enum Tree {
    /// About the initial state alone.
    Now(Expr),
    /// The answer to a question, or its negation, with the part of the property that it stands for.
    Goal { goal: GoalId, negated: bool, part: Expr },
    /// `and` if true, `or` if false.
    Junction(bool, Vec<Tree>),
    /// An expression whose measures are answered by these goals.
    Measured(Expr, Vec<(Expr, GoalId)>),
}

impl Tree {
    pub fn goals(&self) -> Vec<GoalId> {
        match self {
            Tree::Now(_) => Vec::new(),
            Tree::Goal { goal, .. } => vec![*goal],
            Tree::Junction(_, parts) => parts.iter().flat_map(Tree::goals).collect(),
            Tree::Measured(_, measures) => measures.iter().map(|(_, goal)| *goal).collect(),
        }
    }

    fn negated(self) -> Tree {
        match self {
            Tree::Now(condition) => Tree::Now(condition.negated()),
            Tree::Goal { goal, negated, part } => Tree::Goal { goal, negated: !negated, part },
            Tree::Junction(is_and, parts) => {
                Tree::Junction(!is_and, parts.into_iter().map(Tree::negated).collect())
            }
            Tree::Measured(condition, measures) => Tree::Measured(condition.negated(), measures),
        }
    }
}

pub(crate) struct Splitter<'a> {
    pub net: &'a Net,
    pub questions: IndexMap<Question, Need>,
    /// That of the query at hand.
    pub need: Need,
}

fn signed(formula: &Expr, negated: bool) -> Expr {
    if negated { formula.negated() } else { formula.clone() }
}

impl Splitter<'_> {
    pub fn ask(&mut self, question: Question) -> GoalId {
        let entry = self.questions.entry(question);
        let goal = GoalId::at(entry.index());
        entry.and_modify(|need| *need = self.need.max(*need)).or_insert(self.need);
        goal
    }

    pub fn split(&mut self, formula: &Expr) -> Result<Tree, Stop> {
        let formula = connected(self.net, formula)?;
        if *formula.ty() == Type::Bool {
            Ok(self.some_run(&formula, true)?.negated())
        } else {
            self.measured(&formula)
        }
    }

    /// Whether some run satisfies the formula, or its negation.
    fn some_run(&mut self, formula: &Expr, negated: bool) -> Result<Tree, Stop> {
        let goal = |goal| Tree::Goal { goal, negated: false, part: formula.clone() };
        match formula.op() {
            _ if !is_about_a_run(formula) => {
                return Ok(if negated { self.state(formula)?.negated() } else { self.state(formula)? });
            }
            Op::Not => return self.some_run(formula.arg(0), !negated),
            Op::And | Op::Or => {
                let is_and = (*formula.op() == Op::And) != negated;
                // Two demands on a run must be met by the same one.
                if !is_and || formula.args().iter().filter(|part| is_about_a_run(part)).count() == 1 {
                    let parts =
                        formula.args().iter().map(|part| pnc_net::deep(|| self.some_run(part, negated)));
                    return Ok(Tree::Junction(is_and, parts.collect::<Result<_, _>>()?));
                }
            }
            Op::Temporal(operator, None)
                if *operator == if negated { Temporal::Always } else { Temporal::Eventually } =>
            {
                if let Some(targets) = reachability_targets(formula.arg(0), negated) {
                    let mut goals: Vec<Tree> =
                        targets.into_iter().map(|target| goal(self.ask(Question::Reach(target)))).collect();
                    return Ok(if goals.len() == 1 { goals.remove(0) } else { Tree::Junction(false, goals) });
                }
                // Each part of `always (a and b)` has a much smaller automaton than the whole.
                let inner = formula.arg(0);
                if *inner.op() == if negated { Op::And } else { Op::Or } {
                    let (of_runs, of_state): (Vec<Expr>, Vec<Expr>) =
                        inner.args().iter().cloned().partition(Expr::reads_runs);
                    let parts = of_runs
                        .into_iter()
                        .chain((!of_state.is_empty()).then(|| Expr::logic(inner.op().clone(), of_state)));
                    let parts = parts.map(|part| {
                        pnc_net::deep(|| {
                            self.some_run(&formula.with(formula.op().clone(), vec![part]), negated)
                        })
                    });
                    return Ok(Tree::Junction(false, parts.collect::<Result<_, _>>()?));
                }
            }
            _ => {}
        }
        Ok(goal(self.ask(Question::Run(signed(formula, negated)))))
    }

    fn state(&mut self, formula: &Expr) -> Result<Tree, Stop> {
        let named = |tree: Tree| match tree {
            Tree::Goal { goal, negated, .. } if formula.span() != pnc_source::Span::NONE => {
                Tree::Goal { goal, negated, part: formula.clone() }
            }
            other => other,
        };
        Ok(match formula.op() {
            _ if !formula.reads_runs() => Tree::Now(formula.clone()),
            Op::Not => self.state(formula.arg(0))?.negated(),
            Op::And | Op::Or => Tree::Junction(
                *formula.op() == Op::And,
                formula
                    .args()
                    .iter()
                    .map(|part| pnc_net::deep(|| self.state(part)))
                    .collect::<Result<_, _>>()?,
            ),
            Op::Temporal(Temporal::Some, _) => named(self.some_run(formula.arg(0), false)?),
            Op::Temporal(Temporal::Every, _) => named(self.some_run(formula.arg(0), true)?.negated()),
            _ => self.measured(formula)?,
        })
    }

    fn measured(&mut self, formula: &Expr) -> Result<Tree, Stop> {
        let mut measures = Vec::new();
        let rest = formula.rewrite(&mut |node| {
            if let Op::Measure(Measure::Earliest | Measure::Latest) = node.op()
                && node.variables().is_empty()
            {
                measures.push((node.clone(), self.ask(Question::Wait(node.clone()))));
                return Some(Expr::leaf(Op::Unknown, node.ty().clone(), node.span()));
            }
            let Op::Measure(measure @ (Measure::Highest | Measure::Lowest)) = node.op() else { return None };
            let value =
                Some(node.arg(0)).filter(|value| !value.reads_runs() && value.variables().is_empty())?;
            measures.push((
                node.clone(),
                self.ask(Question::Extreme { value: value.clone(), highest: *measure == Measure::Highest }),
            ));
            Some(Expr::leaf(Op::Unknown, node.ty().clone(), node.span()))
        });
        if rest.reads_runs() {
            Err(Stop::beyond("a temporal operator or a measure stands where only a value can"))
        } else {
            Ok(Tree::Measured(formula.clone(), measures))
        }
    }
}

/// Conditions of which one is reachable exactly if some run comes to satisfy the formula, or its negation.
fn reachability_targets(formula: &Expr, negated: bool) -> Option<Vec<Expr>> {
    let (eventually, some) =
        if negated { (Temporal::Always, Temporal::Every) } else { (Temporal::Eventually, Temporal::Some) };
    match formula.op() {
        _ if !formula.reads_runs() => Some(vec![signed(formula, negated)]),
        Op::Not => reachability_targets(formula.arg(0), !negated),
        Op::And | Op::Or if (*formula.op() == Op::Or) != negated => Some(
            formula
                .args()
                .iter()
                .map(|part| reachability_targets(part, negated))
                .collect::<Option<Vec<_>>>()?
                .concat(),
        ),
        Op::Temporal(operator, None) if *operator == eventually || *operator == some => {
            reachability_targets(formula.arg(0), negated)
        }
        _ => None,
    }
}
