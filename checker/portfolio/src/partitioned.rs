//! Decides properties by searches that a team shares out. Every shard makes the same plan, and follows it.

use std::sync::Arc;

use itertools::Itertools;
use pnc_core::{Board, Control, GoalId, Question, Stop, Task};
use pnc_explicit::{Packed, PackedOptions, Searched};
use pnc_net::{Expr, Net, Reading};
use pnc_partition::{Mesh, Packable, Shard};
use pnc_symmetry::Reduction;

use crate::runs::Runs;
use crate::symmetric::{self, LazySymmetries};
use crate::{Engine, Options, Outcome, Query, chance};

/// Whether [`decide_in_team`] is for this query.
pub fn suits_a_team(net: &Net, query: &Query, engine: Engine) -> bool {
    let is_plain = match net.reading() {
        Reading::Timed => false,
        Reading::Stochastic if net.has_delays() => false,
        reading => chance::formula_of(query, reading).is_none(),
    };
    is_plain && [Engine::Auto, Engine::Explicit, Engine::Symmetric].contains(&engine)
}

/// As [`crate::decide`], on each shard of a team. Only the leader reports.
pub fn decide_in_team(
    net: &Arc<Net>,
    queries: &[Query],
    options: Options,
    (control, shard): (&Control, &mut Shard),
    report: &(dyn Fn(usize, Outcome) + Sync),
) {
    let suited = queries.iter().positions(|query| suits_a_team(net, query, options.engine)).collect_vec();
    let (queries, is_leader) =
        (suited.iter().map(|&at| queries[at].clone()).collect_vec(), shard.is_leader());
    let report = |position: usize, outcome| {
        if is_leader {
            report(suited[position], outcome)
        }
    };
    crate::on_a_board(net, &queries, options, control, &report, |symmetries, board| {
        run(net, symmetries, board, options.engine, control, shard)
    });
}

fn run(
    net: &Arc<Net>,
    symmetries: &LazySymmetries,
    board: &Board,
    engine: Engine,
    control: &Control,
    shard: &mut Shard,
) -> Result<(), Stop> {
    let task = Task { board, control: control.clone(), engine: "partitioned" };
    crate::engines::rule_out_faults(net, board, control);
    let mut searches = symmetric::complete_searches(symmetries, board, engine);
    let is_left = |(goal, question): &(GoalId, &Question)| {
        **question != Question::Classes && searches.iter().all(|(_, goals)| !goals.contains(goal))
    };
    let left = board.open_goals().filter(is_left).map(|(goal, _)| goal);
    let (of_runs, of_states) = left.partition(|&goal| matches!(board.question(goal), Question::Run(_)));
    searches.extend([(None, of_states), (None, of_runs)]);
    searches.retain(|(_, goals)| goals.iter().any(|&goal| board.is_required(goal)));
    // From here on only the leader's board changes, so nothing that all must do alike may read it.
    let formulas = searches.iter().map(|(_, goals)| Runs::of(&task, goals.iter().copied())).collect_vec();
    let mut refusal = None;
    for ((reduction, goals), runs) in searches.iter().zip(&formulas) {
        let engine = if reduction.is_some() { "partitioned classes" } else { task.engine };
        let task = Task { engine, ..task.clone() };
        match shard.together(control, |mesh| search(net, reduction.as_ref(), (goals, runs), mesh, &task)) {
            Ok(()) | Err(Stop::NotNeeded) => refusal = refusal.or(runs.refusal.clone()),
            Err(Stop::Endless) => return Err(Stop::Endless),
            Err(stop) => refusal = Some(stop),
        }
    }
    refusal.map_or(Ok(()), Err)
}

fn search(
    net: &Arc<Net>,
    reduction: Option<&Reduction>,
    (goals, runs): (&[GoalId], &Runs),
    mesh: &mut Mesh,
    task: &Task,
) -> Result<(), Stop> {
    let searched = Searched::of(task, goals.iter().copied());
    let is_about_runs = searched.goals().next().is_none();
    let probes: Vec<Expr> =
        if is_about_runs { runs.formulas.conditions().cloned().collect() } else { searched.probes() };
    let (tells_steps, mut attempts) = (is_about_runs && runs.needs_steps(net), 0);
    let questions = goals.iter().map(|&goal| task.board.question(goal)).collect_vec();
    let mut work = |model: &mut dyn Packable| {
        attempts += 1;
        let name = format!("{} {attempts} {questions:?}", task.engine);
        match is_about_runs {
            true => pnc_partition::decide_runs(mesh, model, &name, (&runs.formulas, &runs.goals), task),
            false => pnc_partition::decide_states(mesh, model, &name, &searched, task),
        }
    };
    let options = PackedOptions { tells_steps, ..PackedOptions::default() };
    match reduction {
        Some(reduction) => {
            reduction.explore(&probes, tells_steps, &task.control, |mut model| work(&mut model))
        }
        None => work(&mut Packed::new(net, probes, options, &task.control)?),
    }
}
