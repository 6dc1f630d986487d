//! Answers the questions on decision diagrams.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_core::{Board, Control, Finding, GoalId, Question, Stop, Task};
use pnc_diagrams::{Fair, Meaning, Race, Reached, Run};
use pnc_ground::{ActionId, Aim, AimId, Problem, Referee};
use pnc_net::{Expr, Firing, Witness};
use pnc_reduce::Counted;
use pnc_temporal::{Atom, FormulaId};

use crate::judge::Judge;
use crate::slices::by_slices;
use crate::unfolded::Unfolded;

/// A verdict that is known waits this long for its trace, and as long again as it took to find.
const TRACE_PATIENCE: Duration = Duration::from_secs(5);
/// The invariants only guide the order of the variables.
const INVARIANT_PATIENCE: Duration = Duration::from_secs(4);

fn patient(control: &Control) -> Control {
    let resources = control.resources();
    control.for_at_most(
        (TRACE_PATIENCE + resources.elapsed())
            .min(resources.time_left().map_or(Duration::MAX, |left| left / 2)),
    )
}

/// Starts the search for the reachable markings of the judge's net.
pub(crate) fn race(judge: &Judge, problem: &Problem, control: &Control) -> Result<Race, Stop> {
    let kept = |hint: Vec<u64>| match judge.reduced {
        Some(reduced) => reduced.kept(hint),
        None => hint,
    };
    race_on(problem, judge.unfolded.order_hints().into_iter().map(kept).collect(), control)
}

pub(crate) fn race_on(problem: &Problem, hints: Vec<Vec<u64>>, control: &Control) -> Result<Race, Stop> {
    let invariants = pnc_structure::invariants(&problem.ground, &control.for_at_most(INVARIANT_PATIENCE));
    Race::new(&problem.ground, invariants.unwrap_or_default(), hints, control)
}

pub(crate) fn decide_aim(
    reached: &mut Reached,
    problem: &Problem,
    aim: &Aim,
    judge: &Judge,
    counted: Option<&Counted>,
    control: &Control,
) -> Result<(), Stop> {
    let highest = reached.highest(&problem.circuit, &aim.ways, control)?;
    if let Some(score) = highest {
        judge.reached(aim.id, score, &mut || {
            let path =
                reached.path(&problem.circuit, aim.ways[0].condition, &patient(&judge.task.control)).ok()?;
            Some(counted.map_or_else(|| path.clone(), |counted| counted.run(&path)))
        });
    }
    judge.bounded(aim.id, highest);
    Ok(())
}

fn firing(unfolded: &Unfolded, action: ActionId) -> Firing {
    unfolded.unfolding.firing(unfolded.exact.run(&[action])[0])
}

fn fairness(unfolded: &Unfolded) -> Vec<Fair> {
    let net = &unfolded.unfolding.net;
    let actions =
        ActionId::up_to(if net.fairness.is_empty() { 0 } else { unfolded.problem.ground.action_count() });
    let duties = |action| firing(unfolded, action).duties(net).into_iter().map(move |duty| (duty, action));
    let by_duty = actions.flat_map(duties).into_group_map();
    let fair = by_duty.into_iter().map(|(duty, actions)| (actions, duty.is_strong)).sorted_unstable();
    fair.map(|(actions, is_strong)| Fair { actions, is_strong }).collect()
}

#[derive(Clone, Copy)]
pub(crate) enum Asked {
    Count,
    Aim(AimId),
    Run(FormulaId),
}

/// The open questions that have a form in a problem.
pub(crate) fn asked(unfolded: &Unfolded, problem: &Problem, board: &Board) -> IndexMap<GoalId, Asked> {
    let count = board.open_goals().find(|(_, question)| **question == Question::Count);
    let aims = problem.aims.iter().filter_map(|aim| Some((unfolded.goal_of(aim.id)?, Asked::Aim(aim.id))));
    let conditions = unfolded.conditions_in(problem);
    let is_posed = |atom: &Atom| !matches!(atom, Atom::State(position) if conditions[*position].is_none());
    let runs = unfolded.runs.goals.iter().filter(|(goal, formula)| {
        board.is_required(*goal) && unfolded.runs.formulas.atoms_of(*formula).all(is_posed)
    });
    let runs = runs.map(|&(goal, formula)| (goal, Asked::Run(formula)));
    count.map(|(goal, _)| (goal, Asked::Count)).into_iter().chain(aims).chain(runs).collect()
}

pub(crate) fn decide(unfolded: &Unfolded, task: &Task) -> Result<(), Stop> {
    let (board, judge) = (task.board, Judge { unfolded, task: task.clone(), reduced: None, is_direct: true });
    let asked = asked(unfolded, &unfolded.problem, board);
    if !asked.is_empty() {
        let may_reduce = !board.wants_shortest && asked.values().all(|it| matches!(it, Asked::Aim(_)));
        let smaller =
            may_reduce.then(|| unfolded.reduced_for(|aim| judge.is_open(aim), &task.control)).transpose()?;
        let (reduced, problem) = smaller
            .as_ref()
            .map_or_else(|| (None, unfolded.spelt_out()), |(reduced, problem)| (Some(reduced), problem));
        let judge = Judge { reduced, ..judge };
        let progress = |magnitude: f64| _ = board.least_states.fetch_max(magnitude.exp() as u64, Relaxed);
        let reached = race(&judge, problem, &task.control)?.finish(&task.control, &progress)?;
        answer(&asked, reached, problem, None, &judge)?;
    }
    Err(Stop::beyond("a condition is not linear in the tokens"))
}

/// The problem is on the judge's net, or on one that counts the members of that.
pub(crate) fn answer(
    asked: &IndexMap<GoalId, Asked>,
    mut reached: Reached,
    problem: &Problem,
    counted: Option<&Counted>,
    judge: &Judge,
) -> Result<(), Stop> {
    let (Judge { unfolded, task, .. }, net) = (judge, &judge.unfolded.unfolding.net);
    let has_runs = asked.values().any(|it| matches!(it, Asked::Run(_)));
    let fires = |action, step: &Expr| {
        firing(unfolded, action).satisfies(net, step).expect("its arguments cannot fault")
    };
    let meaning = Meaning {
        formulas: &unfolded.runs.formulas,
        circuit: &problem.circuit,
        conditions: &unfolded.conditions_in(problem),
        fires: &fires,
        fairness: &if has_runs { fairness(unfolded) } else { Vec::new() },
    };
    let witness = |Run { actions, repeats_from, remarks }| {
        let (actions, repeats_from) = match counted {
            Some(counted) => counted.lasso(&actions, repeats_from)?,
            None => (actions, repeats_from),
        };
        Some(Witness { moves: unfolded.moves(&actions), repeats_from, remarks, timeline: None })
    };
    by_slices(asked.keys().copied().collect(), task, |goal, Task { control, .. }| {
        match asked[&goal] {
            Asked::Run(formula) => {
                let truth = reached.some_run(formula, &meaning, control)?;
                let run = (truth && task.board.wants_witness(goal))
                    .then(|| reached.run_of(formula, &meaning, &patient(&task.control)).ok());
                task.settle(goal, Finding::Truth(truth), run.flatten().and_then(witness));
            }
            Asked::Count => {
                let (states, firings) = match counted {
                    Some(counted) => reached.count_arrangements(&counted.counters, control)?,
                    None => reached.count(control)?,
                };
                task.settle(
                    goal,
                    Finding::Counts { states: states.into(), firings: Some(firings.into()) },
                    None,
                );
            }
            Asked::Aim(aim) => {
                if let Some(aim) = problem.aim(aim) {
                    decide_aim(&mut reached, problem, aim, judge, counted, control)?;
                }
            }
        }
        Ok(())
    })
}
