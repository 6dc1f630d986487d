//! Proves conditions unreachable on states that say only of small sets of twins how large they are.
//!
//! A larger set has "many" values, and may turn out to be small at any time. Every run of the net is then
//! a run of these states too, and their number does not grow with the type. What they reach proves nothing.
//! See Pnueli, Xu and Zuck, "Liveness with (0, 1, ∞)-Counter Abstraction" (2002).

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_core::{Board, Finding, GoalId, Need, Question, Stop, Task};
use pnc_explicit::Searched;
use pnc_net::{Expr, Op};

use crate::Reduction;
use crate::points::{Block, Points, Twins, Weights};
use crate::vision::{MOST_COMPARED, is_fixed};

/// The least number of twins that neither the net nor the conditions can tell from all larger ones.
fn many(block: &Block) -> u64 {
    if block.is_abridged() { block.cutoff.max(MOST_COMPARED) + 1 } else { u64::MAX }
}

/// Gives each set of many the size of its whole block.
pub(crate) fn blur(points: &Points, twins: &Twins, weights: &mut Weights) {
    for (set, weight) in twins.sets.iter().zip(weights) {
        let block = &points.blocks[set.block as usize];
        if *weight >= many(block) {
            *weight = block.values.len() as u64;
        }
    }
}

/// Each way in which one set of many can be small, so that its block still has all its values.
pub(crate) fn sharpenings(points: &Points, twins: &Twins, mut weights: Weights) -> Vec<Weights> {
    blur(points, twins, &mut weights);
    let mut all = Vec::new();
    for (at, set) in twins.sets.iter().enumerate() {
        let block = &points.blocks[set.block as usize];
        let own = twins.sets.iter().zip(&weights).filter(|(other, _)| other.block == set.block);
        let others = own.map(|(_, weight)| weight).sum::<u64>() - weights[at];
        let has_many = twins
            .sets
            .iter()
            .zip(&weights)
            .enumerate()
            .any(|(other, (it, &weight))| other != at && it.block == set.block && weight >= many(block));
        for small in (1..many(block)).take_while(|_| weights[at] >= many(block)) {
            if has_many || others + small == block.values.len() as u64 {
                all.push(weights.clone());
                all.last_mut().expect("it has been pushed")[at] = small;
            }
        }
    }
    all
}

/// A search of blurred states that has a chance with some goals.
pub struct Refuter {
    reduction: Reduction,
    /// Each goal with a sharp condition that is reached if it is.
    asked: Vec<(GoalId, Question)>,
}

impl Reduction {
    /// Whether it counts tokens that an abridged state may leave out.
    fn is_tally(&self, expr: &Expr) -> bool {
        let Op::Count(place) = expr.op() else { return false };
        let classes = self.group.moving_in(&self.net.place(*place).ty);
        is_fixed(expr.arg(0))
            && expr.arg(0).has_wildcard()
            && classes.iter().any(|&it| self.visions[it].is_some())
    }

    /// Whether its value is the same for all numbers that are many.
    fn is_sharp(&self, expr: &Expr) -> bool {
        let is_small = |limit: &Expr| {
            limit.value().and_then(|it| it.number().to_u64()).is_some_and(|it| it <= MOST_COMPARED)
        };
        let is_counts = |sum: &Expr| {
            let terms = if *sum.op() == Op::Add { sum.args() } else { std::slice::from_ref(sum) };
            terms.iter().all(|term| matches!(term.op(), Op::Count(_)) && is_fixed(term.arg(0)))
        };
        match (expr.op(), expr.args()) {
            (Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge, [a, b])
                if is_counts(a) && is_small(b) || is_counts(b) && is_small(a) =>
            {
                true
            }
            (_, args) => !self.is_tally(expr) && pnc_net::deep(|| args.iter().all(|arg| self.is_sharp(arg))),
        }
    }

    /// A sharp condition that is true, or false, wherever this one is.
    fn weakened(&self, condition: &Expr, truth: bool) -> Expr {
        let part = |part: &Expr| pnc_net::deep(|| self.weakened(part, truth != (*condition.op() == Op::Not)));
        match condition.op() {
            _ if self.is_sharp(condition) => condition.clone(),
            op @ (Op::Not | Op::And | Op::Or) => {
                condition.with(op.clone(), condition.args().iter().map(part).collect())
            }
            _ => Expr::truth(truth),
        }
    }

    fn blurred(&self, question: &Question) -> Option<Expr> {
        let Question::Reach(condition) = question else { return None };
        let condition = self.folded(condition);
        // A part that faults would go unnoticed once it is left out.
        let weakened =
            (self.is_sharp(&condition) || !condition.may_fault()).then(|| self.weakened(&condition, true));
        weakened.filter(|weakened| !weakened.is_true())
    }

    /// None if the net can tell large numbers of twins apart, or if none of the goals could be refuted.
    pub fn refuter(&self, goals: &[GoalId], board: &Board) -> Option<Refuter> {
        let mut is_sharp = self.visions.iter().any(Option::is_some);
        for transition in self.net.transitions.iter() {
            transition.rule.exprs(&mut |expr| is_sharp = is_sharp && self.is_sharp(expr));
        }
        let blurred = |&goal: &GoalId| Some((goal, Question::Reach(self.blurred(board.question(goal))?)));
        let asked = is_sharp.then(|| goals.iter().filter_map(blurred).collect_vec())?;
        (!asked.is_empty()).then(|| Refuter { reduction: self.clone(), asked })
    }
}

impl Refuter {
    /// Settles those of its goals that cannot be reached for any large numbers of twins.
    pub fn refute(&self, task: &Task) -> Result<(), Stop> {
        let asked = self.asked.iter().filter(|(goal, _)| task.board.is_open(*goal)).collect_vec();
        if asked.is_empty() {
            return Ok(());
        }
        let questions: IndexMap<_, _> = asked.iter().map(|(_, it)| (it.clone(), Need::Required)).collect();
        let mut board = Board::new(questions, |_, _| {});
        board.wants_witnesses = false;
        let own = Task { board: &board, control: task.control.clone(), engine: task.engine };
        let searched = Searched::open_on(&own);
        let result =
            self.reduction.explore_folded(&searched.probes(), false, true, &task.control, |mut model| {
                pnc_explicit::search(&mut model, &searched, &own)
            });
        for (goal, question) in asked {
            if board.answer_to(question).is_some_and(|answer| answer.finding == Finding::Truth(false)) {
                task.settle(*goal, Finding::Truth(false), None);
            }
        }
        match result {
            Err(Stop::Endless | Stop::Beyond(_)) => Ok(()),
            Err(Stop::NotNeeded) if board.open_count() == 0 => Ok(()),
            other => other,
        }
    }
}
