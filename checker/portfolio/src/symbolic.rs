//! Answers the questions on decision diagrams.

use std::convert::identity;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_core::{Control, Finding, Question, Stop, Task};
use pnc_diagrams::{Fair, Meaning, Race, Reached, Run};
use pnc_ground::{ActionId, Aim, Problem, Referee};
use pnc_net::{Expr, Firing, Witness};
use pnc_temporal::Demand;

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
    let ranks = judge.unfolded.colour_ranks();
    let hint = judge.reduced.map_or_else(|| ranks.clone(), |reduced| reduced.kept(ranks.iter().copied()));
    race_on(problem, vec![hint], control)
}

pub(crate) fn race_on(problem: &Problem, hints: Vec<Vec<u64>>, control: &Control) -> Result<Race, Stop> {
    let invariants = pnc_structure::invariants(&problem.ground, &control.for_at_most(INVARIANT_PATIENCE));
    Race::new(&problem.ground, invariants.unwrap_or_default(), hints, control)
}

/// `lift` takes a path of the problem's net to one of the judge's.
pub(crate) fn decide_aim(
    reached: &mut Reached,
    problem: &Problem,
    aim: &Aim,
    judge: &Judge,
    lift: &dyn Fn(Vec<ActionId>) -> Vec<ActionId>,
    control: &Control,
) -> Result<(), Stop> {
    let highest = reached.highest(&problem.circuit, &aim.ways, control)?;
    if let Some(score) = highest {
        judge.reached(aim.id, score, &mut || {
            reached
                .path(&problem.circuit, aim.ways[0].condition, &patient(&judge.task.control))
                .ok()
                .map(lift)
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
    let bindings = actions.into_group_map_by(|&action| {
        let Firing { transition, binding, .. } = firing(unfolded, action);
        (transition, binding)
    });
    let demanded =
        bindings.into_iter().map(|((transition, _), actions)| (actions, Demand::of(net, transition)));
    let fair = demanded.filter(|(_, demand)| *demand != Demand::Nothing).sorted_unstable();
    fair.map(|(actions, demand)| Fair { actions, is_strong: demand == Demand::Strong }).collect()
}

pub(crate) fn decide(unfolded: &Unfolded, task: &Task) -> Result<(), Stop> {
    let (board, net) = (task.board, &unfolded.unfolding.net);
    let judge = Judge { unfolded, task: task.clone(), reduced: None, is_direct: true };
    let aim_of = unfolded
        .problem
        .aims
        .iter()
        .filter_map(|aim| Some((unfolded.goal_of(aim.id)?, aim.id)))
        .collect::<IndexMap<_, _>>();
    let count = board.open_goals().find(|(_, question)| **question == Question::Count).map(|(goal, _)| goal);
    let runs: IndexMap<_, _> =
        unfolded.runs.goals.iter().copied().filter(|(goal, _)| board.is_required(*goal)).collect();
    let goals = count.into_iter().chain(aim_of.keys().copied()).chain(runs.keys().copied()).collect_vec();
    if goals.is_empty() {
        return Err(Stop::beyond("a condition is not linear in the tokens"));
    }
    let smaller = match count.is_some() || !runs.is_empty() || board.wants_shortest {
        true => None,
        false => Some(unfolded.reduced_for(|aim| judge.is_open(aim), &task.control)?),
    };
    let (reduced, problem) =
        smaller.as_ref().map_or((None, unfolded.spelt_out()), |(reduced, problem)| (Some(reduced), problem));
    let judge = Judge { reduced, ..judge };
    let progress = |magnitude: f64| _ = board.least_states.fetch_max(magnitude.exp() as u64, Relaxed);
    let mut reached = race(&judge, problem, &task.control)?.finish(&task.control, &progress)?;
    let (conditions, fairness) = if reduced.is_none() {
        (unfolded.conditions_in(problem), fairness(unfolded))
    } else {
        Default::default()
    };
    let fires = |action, step: &Expr| {
        firing(unfolded, action).satisfies(net, step).expect("its arguments cannot fault")
    };
    let meaning = Meaning {
        formulas: &unfolded.runs.formulas,
        circuit: &problem.circuit,
        conditions: &conditions,
        fires: &fires,
        fairness: &fairness,
    };
    by_slices(goals, task, |goal, Task { control, .. }| {
        if let Some(&formula) = runs.get(&goal) {
            let truth = reached.some_run(formula, &meaning, control)?;
            let run = (truth && board.wants_witness(goal))
                .then(|| reached.run_of(formula, &meaning, &patient(&task.control)).ok());
            let witness = run.flatten().map(|Run { actions, repeats_from, remarks }| Witness {
                moves: unfolded.moves(&actions),
                repeats_from,
                remarks,
            });
            task.settle(goal, Finding::Truth(truth), witness);
        } else if Some(goal) == count {
            let (states, firings) = reached.count(control)?;
            task.settle(goal, Finding::Counts { states: states.into(), firings: Some(firings.into()) }, None);
        } else if let Ok(position) = problem.aims.binary_search_by_key(&aim_of[&goal], |aim| aim.id) {
            decide_aim(&mut reached, problem, &problem.aims[position], &judge, &identity, control)?;
        }
        Ok(())
    })
}
