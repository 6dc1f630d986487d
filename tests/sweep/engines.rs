//! Whole engines, as the portfolio runs them. It replays each of their traces.

use itertools::Itertools;
use pnc_core::{Control, Question};
use pnc_explicit::Tiering;
use pnc_net::{Op, Type};
use pnc_portfolio::{Engine, Options, Outcome, Query};
use pnc_symmetry::{PartialSymmetries, Symmetries};

use super::trial::{Case, Trial, brief, patient};
use crate::cluster::team::{in_team, resumed};
use crate::engines::same_steps;
use crate::support::decide_under;

fn any_options(engine: Engine, trial: &mut Trial) -> Options {
    let traces = trial.random.u8(..3) > 0;
    Options {
        engine,
        traces,
        shortest: traces && trial.random.bool(),
        seed: trial.random.u64(..1000),
        ..Options::default()
    }
}

/// Asks all queries or only a few, since engines reduce the net for those that they are given.
fn ask(
    case: &Case,
    trial: &mut Trial,
    (shortest, complete): (bool, bool),
    decide: impl Fn(&[Query]) -> Vec<Outcome>,
) {
    let all = 0..case.answers.queries.len();
    let numbers = match trial.random.u8(..3) {
        0 => (0..3).map(|_| trial.random.usize(all.clone())).unique().collect_vec(),
        _ => all.collect(),
    };
    let queries = numbers.iter().map(|&number| case.answers.queries[number].clone()).collect_vec();
    for (number, outcome) in numbers.into_iter().zip(decide(&queries)) {
        let confirmed = case.answers.confirm(number, &outcome, shortest, complete);
        let has_decided = confirmed.unwrap_or_else(|complaint| panic!("{complaint}"));
        trial.note("", has_decided);
        if has_decided {
            trial.note(outcome.engine, true);
        }
    }
}

fn run(case: &Case, trial: &mut Trial, options: Options, complete: bool, control: impl Fn() -> Control) {
    ask(case, trial, (options.shortest, complete), |queries| {
        decide_under(case.net, queries, options, &control())
    });
}

fn run_alone(engine: Engine, case: &Case, trial: &mut Trial, complete: bool) {
    let (options, threads) = (any_options(engine, trial), trial.random.usize(1..=2));
    run(case, trial, options, complete, || patient(threads));
}

pub fn explicit(case: &Case, trial: &mut Trial) {
    run_alone(Engine::Explicit, case, trial, true);
}

fn steps(tiering: Tiering, case: &Case, trial: &mut Trial) {
    let steps = case.graph.markings.len().min(20);
    same_steps(case.net, tiering, steps, trial.random.u64(..))
        .unwrap_or_else(|complaint| panic!("{complaint}"));
    trial.note("", steps > 1);
}

pub fn routines(case: &Case, trial: &mut Trial) {
    steps(Tiering::Never, case, trial);
}

pub fn native_code(case: &Case, trial: &mut Trial) {
    steps(Tiering::AtOnce, case, trial);
}

pub fn symmetric(case: &Case, trial: &mut Trial) {
    let Some(symmetries) = case.symmetries() else { return };
    run_alone(Engine::Symmetric, case, trial, true);
    if case.net.instances.len() > 1 {
        let bits = |symmetries: &Symmetries| symmetries.reduction(&Question::Count).bits();
        trial.note("arrays of instances", bits(symmetries) > bits(&Symmetries::of(case.net, None)));
    }
    for check in case.net.properties.iter().map(|it| &it.formula) {
        if check.contains(|op| matches!(op, Op::Fold(..))) {
            trial.note("representatives", symmetries.for_representatives(check) != *check);
        }
    }
}

pub fn abridged(case: &Case, trial: &mut Trial) {
    if let Some(stays) = case.abridging() {
        trial.note("to the end", stays);
        let options = Options { few_twins: Some(0), ..any_options(Engine::Symmetric, trial) };
        run(case, trial, options, true, || patient(1));
    }
}

pub fn partial(case: &Case, trial: &mut Trial) {
    if PartialSymmetries::of(case.net, std::iter::empty(), true, &patient(1)).is_ok_and(|it| it.is_some()) {
        let options = Options { shortest: false, ..any_options(Engine::Partial, trial) };
        run(case, trial, options, false, || patient(1));
    }
}

pub fn diagrams(case: &Case, trial: &mut Trial) {
    if case.flat().is_some() {
        run_alone(Engine::Diagrams, case, trial, false);
    }
}

pub fn counters(case: &Case, trial: &mut Trial) {
    if case.symmetries().is_some() && case.flat().is_some() {
        let options = any_options(Engine::Counters, trial);
        run(case, trial, options, false, || brief(50_000));
    }
}

pub fn structural(case: &Case, trial: &mut Trial) {
    let options = Options { shortest: false, ..any_options(Engine::Structural, trial) };
    run(case, trial, options, false, || brief(10_000));
}

pub fn coloured(case: &Case, trial: &mut Trial) {
    if case.net.priority_levels().len() == 1 && case.net.places.iter().any(|place| place.ty != Type::Unit) {
        let options = any_options(Engine::Coloured, trial);
        run(case, trial, options, false, || brief(10_000));
    }
}

pub fn portfolio(case: &Case, trial: &mut Trial) {
    run_alone(Engine::Auto, case, trial, true);
}

/// On states or on classes, and sometimes from a checkpoint.
pub fn team(case: &Case, trial: &mut Trial) {
    let engine =
        if case.symmetries().is_some() && trial.random.bool() { Engine::Symmetric } else { Engine::Explicit };
    let options = Options { few_twins: trial.random.bool().then_some(0), ..any_options(engine, trial) };
    let way = trial.random.usize(..8);
    ask(case, trial, (true, true), |queries| match way {
        1..=3 => resumed((case.net, queries, options), way as u64).0,
        _ => in_team((case.net, queries, options), 2 + way % 2, &patient(1), None).0,
    });
}
