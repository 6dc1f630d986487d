//! Follows the answers on the board, and reports each query once they decide it.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_core::{Answer, Board, Control, Finding, GoalId, Need, Question, Stop};
use pnc_net::{Expr, Marking, Net, Number, Op, Reading, State, Trace, Unplayable, Value, Witness};

use crate::split::{Splitter, Tree};
use crate::symmetric::{LazySymmetries, for_representatives};
use crate::{Evidence, Figures, Options, Outcome, Query, Verdict};

struct Item {
    tree: Result<Tree, Stop>,
    goals: Vec<GoalId>,
    need: Need,
    answered: AtomicUsize,
    reported: AtomicBool,
}

pub(crate) struct Agenda<'a> {
    net: &'a Arc<Net>,
    initial: OnceLock<Marking>,
    items: Vec<Item>,
    /// For each goal, the items that use it, and how many of the required ones still wait.
    users: Vec<(Vec<usize>, AtomicUsize)>,
    options: Options,
    started: Instant,
    report: &'a (dyn Fn(usize, Outcome) + Sync),
}

/// A verdict, and the leaf of the tree that it rests on.
type Decided<'t> = (Verdict, &'t Tree);

impl<'a> Agenda<'a> {
    pub fn new(
        net: &'a Arc<Net>,
        symmetries: &LazySymmetries,
        queries: &[Query],
        options: Options,
        report: &'a (dyn Fn(usize, Outcome) + Sync),
    ) -> (Self, IndexMap<Question, Need>) {
        let (started, mut splitter) =
            (Instant::now(), Splitter { net, questions: Default::default(), need: Need::Required });
        // The symmetries are those of the arcs and guards, which a delay may break.
        let is_untimed = net.reading() != Reading::Timed;
        let represented = |check: &Expr| {
            if is_untimed { for_representatives(check, symmetries, options.engine) } else { check.clone() }
        };
        let item = |query: &Query| {
            splitter.need = if matches!(query, Query::Aside(_)) { Need::Optional } else { Need::Required };
            let tree = match query {
                Query::Formula(formula) | Query::Aside(formula) => {
                    splitter.split(&represented(&pnc_temporal::narrowed(formula)))
                }
                Query::Count | Query::Classes => Ok(Tree::Goal {
                    goal: splitter.ask(if matches!(query, Query::Count) {
                        Question::Count
                    } else {
                        Question::Classes
                    }),
                    negated: false,
                    part: Expr::truth(true),
                }),
            };
            let goals = tree.as_ref().map_or(Vec::new(), |tree| tree.goals().into_iter().unique().collect());
            Item { tree, goals, need: splitter.need, answered: AtomicUsize::new(0), reported: false.into() }
        };
        let items = queries.iter().map(item).collect_vec();
        let mut users = vec![Vec::new(); splitter.questions.len()];
        items
            .iter()
            .enumerate()
            .for_each(|(number, item)| item.goals.iter().for_each(|goal| users[goal.index()].push(number)));
        let required =
            |users: &Vec<usize>| users.iter().filter(|&&user| items[user].need == Need::Required).count();
        let users = users.into_iter().map(|users| (users.clone(), required(&users).into())).collect();
        (Agenda { net, initial: OnceLock::new(), items, users, options, started, report }, splitter.questions)
    }

    /// Reports what needs no engine.
    pub fn start(&self, board: &Board) {
        GoalId::up_to(self.users.len())
            .filter(|goal| self.users[goal.index()].0.is_empty())
            .for_each(|goal| board.withdraw(goal));
        (0..self.items.len()).for_each(|item| self.review(board, item));
    }

    pub fn hear(&self, board: &Board, goal: GoalId) {
        for &number in &self.users[goal.index()].0 {
            let item = &self.items[number];
            let (answered, all) = (item.answered.fetch_add(1, Relaxed) + 1, item.goals.len());
            // Going through a tree of 100,000 instances after each answer would take quadratic time.
            if answered == all || answered.is_multiple_of(all / 64 + 1) || decides_at_once(board, item, goal)
            {
                self.review(board, number);
            }
        }
    }

    /// Reports the rest as unknown.
    pub fn close(&self, board: &Board, stop: Option<Stop>, control: &Control) {
        for (number, item) in self.items.iter().enumerate() {
            self.review(board, number);
            let stop = stop
                .clone()
                .filter(|stop| *stop != Stop::NotNeeded)
                .unwrap_or_else(|| Stop::beyond("no chosen engine decides such a property for this net"));
            if !item.reported.swap(true, Relaxed) && item.need == Need::Required {
                let verdict =
                    Verdict::Unknown { stop, states: control.states(), growing: board.growing().clone() };
                (self.report)(
                    number,
                    Outcome {
                        verdict,
                        engine: "",
                        time: self.started.elapsed(),
                        evidence: None,
                        figures: Figures::default(),
                    },
                );
            }
        }
    }

    fn review(&self, board: &Board, number: usize) {
        let item = &self.items[number];
        let decided = match &item.tree {
            _ if item.reported.load(Relaxed) => return,
            Ok(tree) => self
                .decided(board, tree)
                .map(|(verdict, leaf)| (verdict, Some((leaf, !matches!(tree, Tree::Junction(..)))))),
            Err(stop) => Some((unknown(stop.clone()), None)),
        };
        let Some((verdict, leaf)) = decided.filter(|_| !item.reported.swap(true, Relaxed)) else { return };
        item.goals
            .iter()
            .filter(|goal| {
                item.need == Need::Required && self.users[goal.index()].1.fetch_sub(1, Relaxed) == 1
            })
            .for_each(|&goal| board.withdraw(goal));
        let engine = leaf
            .and_then(|(leaf, _)| leaf.goals().into_iter().find_map(|goal| board.answer(goal)))
            .map_or("initial state", |answer| answer.engine);
        // One instance's run does not show why all of them hold.
        let shown = leaf.filter(|(_, whole)| {
            self.options.traces
                && item.need == Need::Required
                && (*whole || verdict != Verdict::Truth(true) || item.goals.len() <= 1)
        });
        let (verdict, evidence) = match shown.map(|(leaf, _)| self.evidence(board, leaf)).transpose() {
            Ok(evidence) => (verdict, evidence.flatten()),
            Err(Unplayable::Limit(limit)) => (unknown(limit.into()), None),
            Err(Unplayable::Wrong(problem)) => {
                (Verdict::Broken(format!("the trace from the {engine} engine is wrong: {problem}")), None)
            }
        };
        (self.report)(
            number,
            Outcome { verdict, engine, time: self.started.elapsed(), evidence, figures: Figures::default() },
        );
    }

    fn decided<'t>(&self, board: &Board, tree: &'t Tree) -> Option<Decided<'t>> {
        let verdict = match tree {
            Tree::Now(condition) => self.now(condition),
            Tree::Goal { goal, negated, .. } => match verdict_of(board.answer(*goal)?) {
                Verdict::Truth(truth) => Verdict::Truth(truth != *negated),
                other => other,
            },
            Tree::Measured(formula, measures) => self.measured(
                formula,
                &measures
                    .iter()
                    .map(|(measure, goal)| Some((measure, verdict_of(board.answer(*goal)?))))
                    .collect::<Option<Vec<_>>>()?,
            ),
            Tree::Junction(is_and, parts) => {
                let (decisive, mut all) = (Verdict::Truth(!is_and), Some(Vec::new()));
                for part in parts {
                    match self.decided(board, part) {
                        Some((verdict, leaf)) if verdict == decisive => return Some((verdict, leaf)),
                        other => {
                            all = all.zip(other).map(|(mut all, decided)| {
                                all.push(decided);
                                all
                            })
                        }
                    }
                }
                let telling = |(verdict, leaf): &Decided| {
                    (
                        matches!(verdict, Verdict::Truth(_)),
                        !has_witness(board, leaf),
                        matches!(leaf, Tree::Now(_)),
                    )
                };
                return Some(all?.into_iter().min_by_key(telling).unwrap_or((Verdict::Truth(*is_and), tree)));
            }
        };
        Some((verdict, tree))
    }

    fn now(&self, formula: &Expr) -> Verdict {
        match State::new(self.net, self.initial.get_or_init(|| self.net.initial_marking())).value(formula) {
            Ok(Value::Bool(truth)) => Verdict::Truth(truth),
            Ok(value) => Verdict::Value(Some(value.number().clone())),
            Err(fault) => fault.as_limit().map_or(Verdict::Undefined, |limit| unknown(limit.into())),
        }
    }

    fn measured(&self, formula: &Expr, measures: &[(&Expr, Verdict)]) -> Verdict {
        match measures.iter().find(|(_, verdict)| !matches!(verdict, Verdict::Value(Some(_)))) {
            Some((measure, verdict)) if *measure == formula => verdict.clone(),
            Some((measure, Verdict::Unbounded(_))) if let Some(finite) = beyond_bound(formula, measure) => {
                self.now(&finite)
            }
            Some((_, Verdict::Unbounded(_))) => {
                unknown(Stop::beyond("it computes with a measure that has no bound"))
            }
            Some((_, Verdict::Value(None))) => {
                unknown(Stop::beyond("it computes with a measure that has no value in any state"))
            }
            Some((_, other)) => other.clone(),
            None => self.now(&formula.rewrite(&mut |node| {
                match measures
                    .iter()
                    .find(|(measure, _)| matches!(node.op(), Op::Measure(_)) && *measure == node)?
                {
                    (_, Verdict::Value(Some(number))) => {
                        Some(Expr::constant(number.clone().into(), node.ty().clone(), node.span()))
                    }
                    _ => None,
                }
            })),
        }
    }

    /// Replays the run that a leaf rests on.
    fn evidence(&self, board: &Board, leaf: &Tree) -> Result<Option<Evidence>, Unplayable> {
        let (goal, part) = match leaf {
            Tree::Now(condition) => {
                return Ok(Some(Evidence {
                    part: condition.clone(),
                    trace: Some(Witness::default().replay(self.net)?),
                    condition: Some(condition.clone()),
                }));
            }
            Tree::Goal { goal, part, .. } => (*goal, part),
            Tree::Measured(formula, measures) => match measures
                .iter()
                .find(|(_, goal)| board.answer(*goal).is_some_and(|it| it.witness.is_some()))
            {
                Some((_, goal)) => (*goal, formula),
                None => return Ok(None),
            },
            Tree::Junction(..) => return Ok(None),
        };
        let Some(Answer { finding, witness: Some(witness), .. }) = board.answer(goal) else {
            return Ok(Some(Evidence { part: part.clone(), trace: None, condition: None }));
        };
        let trace: Trace = witness.replay(self.net)?;
        let condition = match board.question(goal) {
            Question::Reach(condition) | Question::Extreme { value: condition, .. } => {
                Some(condition.clone())
            }
            Question::Run(formula) => {
                crate::audit::audit(self.net, &trace, formula).map(|()| None).map_err(Unplayable::Wrong)?
            }
            Question::Wait(_) | Question::Count | Question::Classes => None,
        };
        if let Some(condition) = &condition
            && *finding == Finding::Truth(true)
        {
            match State::new(self.net, &trace.last).value(condition) {
                Ok(value) if value.is_true() => {}
                Err(fault) if fault.as_limit().is_some() => {}
                _ => return Err(Unplayable::Wrong("it does not end in the state that it claims".into())),
            }
        }
        Ok(Some(Evidence { part: part.clone(), trace: Some(trace), condition }))
    }
}

fn unknown(stop: Stop) -> Verdict {
    Verdict::Unknown { stop, states: 0, growing: Vec::new() }
}

/// A comparison of an endless time with a constant, with a time that is long enough in its place.
fn beyond_bound(formula: &Expr, time: &Expr) -> Option<Expr> {
    let comparison = if *formula.op() == Op::Not { formula.arg(0) } else { formula };
    let bound = match (comparison.op(), comparison.args()) {
        _ if !time.op().needs_timing() => return None,
        (Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge, [left, right]) if left == time => right,
        (Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge, [left, right]) if right == time => left,
        _ => return None,
    };
    let longer = Expr::integer(&bound.value()?.number().ceil() + &Number::ONE);
    Some(formula.rewrite(&mut |node| (node == time).then(|| longer.clone())))
}

fn verdict_of(answer: &Answer) -> Verdict {
    match answer.finding.clone() {
        Finding::Truth(truth) => Verdict::Truth(truth),
        Finding::Value(value) => Verdict::Value(value),
        Finding::Counts { states, firings } => Verdict::Counts { states, firings },
        Finding::Unbounded(places) => Verdict::Unbounded(places),
        Finding::Undefined => Verdict::Undefined,
    }
}

fn has_witness(board: &Board, leaf: &Tree) -> bool {
    matches!(leaf, Tree::Goal { goal, .. } if board.answer(*goal).is_some_and(|answer| answer.witness.is_some()))
}

/// Whether an answer differs from the first one of a wide junction of like parts, and so may decide it.
fn decides_at_once(board: &Board, item: &Item, goal: GoalId) -> bool {
    let Ok(Tree::Junction(is_and, parts)) = &item.tree else { return true };
    let Some(Tree::Goal { negated, .. }) = parts.first() else { return false };
    board.answer(goal).is_some_and(|answer| answer.finding == Finding::Truth(is_and == negated))
}
