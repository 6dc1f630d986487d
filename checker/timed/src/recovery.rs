//! Decides `always (... or possibly goal)` without blocks, as one set of states is all that it needs.
//!
//! It works backwards from the goal, to the states that can still reach it. Neither fairness nor a stop of
//! time changes those.

use std::collections::VecDeque;

use itertools::Itertools;
use pnc_core::{Finding, Stop, Task};
use pnc_net::{Expr, Op, Remark, Temporal, Witness};
use rustc_hash::FxHashMap;

use crate::blocks::cut;
use crate::classes::{Classes, Leap, Location};
use crate::markings::Markings;
use crate::schedule;
use crate::search::Search;
use crate::zone::Zone;

/// Asks for a state without an excuse from which the goal is out of reach.
pub(crate) struct Recovery {
    excuse: Expr,
    possibly: Expr,
    goal: Expr,
}

fn operand<'a>(formula: &'a Expr, op: &Op) -> Option<&'a Expr> {
    (formula.op() == op).then(|| formula.arg(0))
}

impl Recovery {
    /// If a run satisfies the formula by coming to such a state.
    pub fn denied_by(formula: &Expr) -> Option<Recovery> {
        let under = |formula, operator| operand(formula, &Op::Temporal(operator, None));
        let demand = under(operand(formula, &Op::Not)?, Temporal::Always)?;
        let parts = if *demand.op() == Op::Or { demand.args() } else { std::slice::from_ref(demand) };
        let possibly = parts.iter().filter(|part| part.reads_runs()).exactly_one().ok()?;
        let goal =
            under(under(possibly, Temporal::Some)?, Temporal::Eventually).filter(|it| !it.reads_runs())?;
        let excuse = Expr::logic(Op::Or, parts.iter().filter(|part| !part.reads_runs()).cloned());
        Some(Recovery { excuse, possibly: possibly.clone(), goal: goal.clone() })
    }

    pub fn decide(&self, markings: &mut Markings, task: &Task) -> Result<(Finding, Option<Witness>), Stop> {
        let (mut classes, mut search) = (Classes::new(markings, Vec::new(), task), Search::default());
        search.wants_shortest = task.board.wants_shortest;
        search.complete(&mut classes, 0)?;
        let (mut arriving, mut pending, mut obliged) =
            (FxHashMap::<Location, Vec<(&Location, Leap)>>::default(), VecDeque::new(), Vec::new());
        for node in search.uncovered() {
            let (location, zone) = search.class(node);
            let mut truth = |condition| classes.markings.truth(location.marking, condition);
            match (truth(&self.goal)?, truth(&self.excuse)?) {
                (None, _) | (_, None) => return Ok((Finding::Undefined, None)),
                (Some(true), _) => pending.push_back((location, zone.clone())),
                (_, Some(is_excused)) => {
                    obliged.extend((!is_excused).then_some(node));
                    for (leap, target) in classes.leaps(location, zone)? {
                        arriving.entry(target).or_default().push((location, leap));
                    }
                }
            }
        }
        let mut able = FxHashMap::<&Location, Vec<Zone>>::default();
        while let Some((location, zone)) = pending.pop_front() {
            let known = able.entry(location).or_default();
            if known.iter().any(|other| other.includes(&zone)) {
                continue;
            }
            classes.poll()?;
            for (source, leap) in arriving.get(location).into_iter().flatten() {
                pending
                    .extend(leap.clone().into_zone(&zone).map(|leap| (*source, leap.guard.before_waiting())));
            }
            known.retain(|other| !zone.includes(other));
            known.push(zone);
        }
        for node in obliged {
            classes.poll()?;
            let (location, zone) = search.class(node);
            let (_, lost) = cut(std::slice::from_ref(zone), able.get(location).map_or(&[], Vec::as_slice));
            if let Some(lost) = lost.first() {
                let leaps = search.path_into(node, lost, &mut classes)?;
                let witness = schedule::of_run(&classes, leaps)?;
                let remark =
                    Remark { after: witness.moves.len(), formula: self.possibly.clone(), truth: false };
                return Ok((Finding::Truth(true), Some(Witness { remarks: vec![remark], ..witness })));
            }
        }
        Ok((Finding::Truth(false), None))
    }
}
