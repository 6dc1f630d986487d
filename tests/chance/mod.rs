//! Figures of chance, against exact rational arithmetic and closed forms.

mod commands;
mod random;
mod rational;

use itertools::Itertools;
use pnc_chance::Strategy;
use pnc_net::{Expr, Net, Number, Op};
use pnc_portfolio::{Engine, Figure, Options, Outcome, Query, Verdict};

use self::rational::{Model, Right};
use crate::support::oracle::Graph;
use crate::support::seeds::{Tried, for_seeds};
use crate::support::{compile, control, decide};

fn outcomes(text: &str, engine: Engine) -> Result<Vec<Outcome>, String> {
    let net = compile(text)?;
    let queries = net.properties.iter().map(|it| Query::Formula(it.formula.clone())).collect_vec();
    Ok(decide(&net, &queries, Options { engine, ..Options::default() }, 2))
}

/// None if it is too large. It has no figures if time can stand still.
fn right_figures(net: &Net) -> Option<Option<Vec<Right>>> {
    let graph = Graph::of(net, 30)?;
    let model = Some(Model::of(&graph)).filter(|model| model.strategies() <= 100)?;
    Some(
        (!model.has_timeless_trap())
            .then(|| net.properties.iter().map(|it| model.figure(&it.formula)).collect()),
    )
}

/// The slack is for the oracle's own series.
fn encloses(figure: &Figure, right: &Right) -> bool {
    let slack = Number::parse("1e-25").unwrap();
    match (figure, right) {
        (_, Right::Infinite) => *figure == Figure::INFINITE,
        (Figure::Exact(exact), Right::Finite(right)) => (exact - right).abs() <= slack,
        (&Figure::Between(low, high), Right::Finite(right)) => {
            let ends = Number::from_f64(low).zip(Number::from_f64(high));
            ends.is_some_and(|(low, high)| &low - &slack <= *right && *right <= &high + &slack)
        }
    }
}

/// `solved` is a net with the same figures as `text`.
fn agrees(text: &str, solved: &str, engine: Engine) -> Result<Tried, String> {
    let net = compile(text)?;
    let Some(right) = right_figures(&net) else { return Ok(Tried::Skipped) };
    for (number, Outcome { verdict, .. }) in outcomes(solved, engine)?.iter().enumerate() {
        let is_right = match (verdict, right.as_ref().map(|right| &right[number])) {
            (Verdict::Figure(figure), Some(right)) => encloses(figure, right) && figure.is_within(1e-7),
            (Verdict::Unknown { stop, .. }, None) => stop.to_string().contains("timeless trap"),
            // Gains and losses that cancel have no relative error, and not every figure has an exact method.
            (Verdict::Unknown { stop, .. }, Some(Right::Finite(right))) => {
                right.to_f64().abs() < 1e-20 && stop.to_string().contains("only known to lie between -")
            }
            _ => false,
        };
        if !is_right {
            return Err(format!(
                "m{number} is {verdict:?}, not {:?}",
                right.map(|right| right[number].clone())
            ));
        }
    }
    Ok(Tried::Agreed)
}

#[test]
fn chains_agree_with_rational_arithmetic() {
    for_seeds(120, random::chain, |text| agrees(text, text, Engine::Auto));
}

#[test]
fn decision_nets_agree_with_the_best_of_all_strategies() {
    for_seeds(120, random::decisions, |text| agrees(text, text, Engine::Auto));
}

#[test]
fn lumping_keeps_the_figures() {
    for_seeds(20, random::crowd, |text| agrees(text, text, Engine::Symmetric));
}

/// Parts that nothing looks at make a chain too large to eliminate, and leave its figures alone.
#[test]
fn iteration_agrees_with_rational_arithmetic() {
    let ballast = "place on: 0..11; place off: 0..11 = all;
        transition up { take off(x); put on(x); rate 0.25; } transition down { take on(x); put off(x); rate 0.5; }
        condition goal";
    for_seeds(6, random::chain, |text| match text.contains("rate") {
        true => agrees(text, &text.replace("condition goal", ballast), Engine::Explicit),
        false => Ok(Tried::Skipped),
    });
}

#[test]
fn a_figure_equals_its_exact_value() {
    let is_met_exactly = |text: &str| {
        let net = compile(text)?;
        let Some(Some(right)) = right_figures(&net) else { return Ok(Tried::Skipped) };
        let has_exact_method = |line: &str| match text.contains("rate") {
            true => !line.contains("0.125") && !line.contains("0.25"),
            false => !text.contains("decision") || !line.contains("steady"),
        };
        let (measures, others): (Vec<_>, Vec<_>) =
            text.trim_end().trim_end_matches('}').lines().partition(|it| it.starts_with("measure"));
        let checks = measures.iter().zip(&right).filter(|(line, _)| has_exact_method(line)).filter_map(
            |(line, right)| {
                let Right::Finite(right) = right else { return None };
                let (above, below) =
                    ((right * &right.denominator()).as_real(), right.denominator().as_real());
                Some(line.replace("measure", "check").replace(';', &format!(" == {above} / {below};")))
            },
        );
        let checked = others.into_iter().map(String::from).chain(checks).join("\n") + "\n}";
        match outcomes(&checked, Engine::Auto)?.iter().find_position(|it| it.verdict != Verdict::Truth(true))
        {
            Some((number, outcome)) => Err(format!("check {number} is {:?} in\n{checked}", outcome.verdict)),
            None => Ok(Tried::Agreed),
        }
    };
    for_seeds(40, random::chain, is_met_exactly);
    for_seeds(40, random::decisions, is_met_exactly);
}

#[test]
fn a_strategy_attains_its_measure() {
    for_seeds(60, random::decisions, |text| {
        let net = compile(text)?;
        let Some(Some(right)) = right_figures(&net) else { return Ok(Tried::Skipped) };
        for (number, (property, right)) in net.properties.iter().zip(right).enumerate() {
            let strategy = match Strategy::best_for(&net, &property.formula, &control(1)) {
                Err(stop)
                    if ["steps are left", "between -"].iter().any(|it| stop.to_string().contains(it)) =>
                {
                    continue;
                }
                other => other.map_err(|stop| format!("m{number}: {stop}"))?,
            };
            let closed_loop = strategy.imposed_on(&net).unwrap();
            let graph = Graph::of(&closed_loop, 30).unwrap();
            // If it left a choice open, the opposite aim would find another figure.
            let opposite = |formula: &Expr| {
                let is_highest = *formula.op() == Op::Measure(pnc_net::Measure::Highest);
                let aim = if is_highest { pnc_net::Measure::Lowest } else { pnc_net::Measure::Highest };
                formula.with(Op::Measure(aim), formula.args().to_vec())
            };
            match (Model::of(&graph).figure(&opposite(&property.formula)), &right) {
                (Right::Finite(found), Right::Finite(right)) if (&found - right).to_f64().abs() < 1e-5 => {}
                (Right::Infinite, Right::Infinite) => {}
                (found, _) => {
                    return Err(format!("the strategy for m{number} gives {found:?}, not {right:?}"));
                }
            }
        }
        Ok(Tried::Agreed)
    });
}

fn figures(text: &str, engine: Engine) -> Vec<(f64, f64)> {
    let ends = |outcome: Outcome| match outcome.verdict {
        Verdict::Figure(figure) => figure.ends(),
        other => panic!("{other:?}"),
    };
    outcomes(text, engine).unwrap().into_iter().map(ends).collect()
}

#[track_caller]
fn assert_enclosed(found: &[(f64, f64)], right: &[f64], width: f64) {
    for ((low, high), right) in found.iter().zip_eq(right) {
        let is_inside = low * (1.0 - 1e-13) <= *right && *right <= high * (1.0 + 1e-13);
        assert!(is_inside && high - low <= width * right, "{right} is not closely between {low} and {high}");
    }
}

#[test]
fn rare_events_and_long_chains_keep_their_relative_precision() {
    let queue = |room: u32| {
        format!(
            "scenario Queue {{
                place room = {room}; place waiting;
                transition arrive {{ take room; put waiting; rate 1; }}
                transition serve {{ take waiting; put room; rate 2; }}
                measure crowded: steady(count(waiting) >= 500);
                measure until_crowded: time_to(count(waiting) == 500);
            }}"
        )
    };
    for room in [1000, 20_000] {
        assert_enclosed(&figures(&queue(room), Engine::Auto), &[0.5f64.powi(500), 2f64.powi(501)], 1e-7);
    }
    let stages = "scenario Stages {
        place left = 30;
        transition step { take left; rate 1; }
        measure all_done: probability(eventually within(0..=1) not left);
    }";
    let tail: f64 =
        (30..60).map(|count| (1..=count).fold((-1f64).exp(), |chance, it| chance / f64::from(it))).sum();
    assert_enclosed(&figures(stages, Engine::Auto), &[tail], 1e-7);
}

#[test]
fn a_crowd_is_lumped() {
    let text = "type Machine = symmetric(100);
    scenario Shop {
        place working: Machine = all; place broken: Machine;
        transition fail { take working(m); put broken(m); rate 1; }
        transition mend { take broken(m); put working(m); rate 3; }
        measure down: steady(count(broken));
        measure all_up: steady(not broken);
        measure soon: expected(count(broken), time: 0.5);
    }";
    assert_enclosed(
        &figures(text, Engine::Auto),
        &[25.0, 0.75f64.powi(100), 25.0 * (1.0 - (-2f64).exp())],
        1e-7,
    );
}

/// The seed is fixed, and with it the runs.
#[test]
fn estimates_enclose_closed_forms() {
    let queue = "scenario Queue {
        place waiting; place choosing;
        transition arrive { put choosing; rate 1; }
        transition join { take choosing; put waiting; weight 1; }
        transition balk { take choosing; weight 1; }
        transition serve { take waiting; delay 1; }
        measure length: steady(count(waiting));
    }";
    // Pollaczek and Khinchine's formula, for a load of 1/2.
    assert_enclosed(&figures(queue, Engine::Simulation), &[0.75], 0.02);
    let survives = |time: f64| (-5.0 * time).exp();
    for (delay, mean, by_one) in [
        ("uniform(0.5, 2.5)", 1.5, 0.25),
        ("erlang(2, 0.4)", 0.4, 1.0 - 6.0 * survives(1.0)),
        ("weibull(2, 1)", std::f64::consts::PI.sqrt() / 2.0, 1.0 - survives(0.2)),
        ("normal(0.9, 0.1)", 0.9, 0.841_344_746),
    ] {
        let once = format!(
            "scenario Once {{
                place busy = 1;
                transition end {{ take busy; delay {delay}; }}
                measure mean: time_to(not busy);
                measure by_one: probability(eventually within(0..=1) not busy);
            }}"
        );
        assert_enclosed(&figures(&once, Engine::Simulation), &[mean, by_one], 0.02);
    }
    let watchdog = "scenario Watchdog {
        place armed = 1;
        transition feed { take armed; put armed; rate 1; }
        transition bark { take armed; delay 1; }
        measure quiet: time_to(not armed);
    }";
    assert_enclosed(&figures(watchdog, Engine::Simulation), &[std::f64::consts::E - 1.0], 0.02);
    assert_enclosed(&figures(watchdog, Engine::Auto), &[std::f64::consts::E - 1.0], 1e-7);
    let timeout = "scenario Timeout {
        place asked = 1; place answered; place tries = 3;
        transition answer { take asked; put answered; rate 5; }
        transition retry { read asked; take tries; delay 0.1; }
        measure gives_up: probability(eventually within(0..=0.3) not tries);
        measure waits: time_to(answered);
        measure retries: accumulated(fires(retry), time: 0.2);
        measure late: expected(asked, time: 0.1);
    }";
    assert_enclosed(
        &figures(timeout, Engine::Simulation),
        &[survives(0.3), 0.2, survives(0.1) + survives(0.2), survives(0.1)],
        0.02,
    );
}

#[test]
fn a_fixed_delay_is_solved() {
    let queue = |room: u32| {
        format!(
            "scenario Queue {{
                place room = {room}; place waiting; place choosing;
                transition arrive {{ take room; put choosing; rate 1; }}
                transition join {{ take choosing; put waiting; weight 1; }}
                transition balk {{ take choosing; put room; weight 1; }}
                transition serve {{ take waiting; put room; delay 1; }}
                measure served: throughput(serve);
                measure length: steady(count(waiting));
            }}"
        )
    };
    // With room for two, a departure leaves it empty if nobody came during the service.
    let served = 1.0 / (1.0 + 2.0 * (-0.5f64).exp());
    assert_enclosed(&figures(&queue(2), Engine::Auto), &[served, served + 1.0 - 2.0 * served], 1e-7);
    assert_enclosed(&figures(&queue(40), Engine::Auto), &[0.5, 0.75], 1e-7);
}

/// The two share no more than the rule for when a delay starts anew.
#[test]
fn fixed_delays_agree_with_their_simulation() {
    for_seeds(3, random::delayed, |text| {
        for (solved, simulated) in
            outcomes(text, Engine::Auto)?.iter().zip(outcomes(text, Engine::Simulation)?)
        {
            let (Verdict::Figure(figure), Verdict::Figure(estimate)) = (&solved.verdict, &simulated.verdict)
            else {
                return Err(format!("{:?} and {:?}", solved.verdict, simulated.verdict));
            };
            // Twice the interval is missed far too rarely to matter.
            let ((value, _), (low, high)) = (figure.ends(), estimate.ends());
            if solved.engine != "markov" || (value - low.midpoint(high)).abs() > high - low + 1e-9 {
                return Err(format!("{figure:?} by {} is not {estimate:?}", solved.engine));
            }
        }
        Ok(Tried::Agreed)
    });
}

#[test]
fn a_simulation_does_not_trust_runs_that_agree() {
    let forked = "scenario Forked {
        place a = 1; place good;
        transition stays { take a; put good; rate 19; }
        transition goes { take a; rate 1; }
        measure ends_well: steady(good);
    }";
    assert_enclosed(&figures(forked, Engine::Simulation), &[0.95], 0.1);
    let thirds = "scenario Thirds {
        place left = 3; place other = 1;
        transition step { take left; delay 2.0 / 3.0; }
        transition aside { take other; rate 1; }
        measure in_time: probability(eventually within(0..=2) not left);
        measure flat: expected(1 + count(left), time: 1);
    }";
    let found = outcomes(thirds, Engine::Simulation).unwrap();
    assert!(
        matches!(found[0].verdict, Verdict::Figure(Figure::Between(0.99.., 1.0))),
        "{:?}",
        found[0].verdict
    );
    assert!(matches!(found[1].verdict, Verdict::Unknown { .. }), "{:?}", found[1].verdict);
}
