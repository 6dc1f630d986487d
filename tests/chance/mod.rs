//! Figures of chance, against exact rational arithmetic and closed forms.

mod commands;
mod random;
mod rational;
mod ticks;

use itertools::Itertools;
use pnc_chance::{Course, Strategy};
use pnc_net::{Chance, Expr, Measure, Net, Number, Op, Window};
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
            true => !["0.125", "0.25", "discount"].iter().any(|it| line.contains(it)),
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
                Err(stop) if stop.to_string().contains("between -") => continue,
                other => other.map_err(|stop| format!("m{number}: {stop}"))?,
            };
            let closed_loop = strategy.closed_loop().unwrap();
            let graph = Graph::of(&closed_loop, 40).unwrap();
            // If it left a choice open, the opposite aim would find another figure.
            let opposite = |formula: &Expr| {
                let is_highest = *formula.op() == Op::Measure(Measure::Highest);
                let aim = if is_highest { Measure::Lowest } else { Measure::Highest };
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

/// The formula with another bound, or with its window moved to another start.
fn at_time(formula: &Expr, time: &Number) -> Expr {
    formula.rewrite(&mut |node| match node.op() {
        Op::Temporal(operator, Some(old)) => {
            let (from, length) = if old.from.is_zero() {
                (Number::ZERO, time.clone())
            } else {
                (time.clone(), &old.to - &old.from)
            };
            let window = Window { to: &from + &length, from };
            Some(node.with(Op::Temporal(*operator, Some(window.into())), node.args().to_vec()))
        }
        Op::Measure(Measure::Chance(Chance::Within | Chance::Expected)) => {
            let time = Expr::constant(time.clone().into(), node.arg(1).ty().clone(), node.span());
            Some(node.with(node.op().clone(), vec![node.arg(0).clone(), time]))
        }
        _ => None,
    })
}

/// Each point of the course of each measure that has one, with the formula that it stands for.
fn points(net: &std::sync::Arc<Net>, end: &Number, parts: u32) -> Result<Vec<(Expr, Figure)>, String> {
    let formulas = net.properties.iter().map(|property| &property.formula);
    let formulas = formulas.filter(|formula| Course::natural_end(net, formula).is_some()).collect_vec();
    let courses =
        Course::of_all(net, &formulas, (end, parts), &control(1)).map_err(|stop| stop.to_string())?;
    let each = formulas.into_iter().zip(courses).flat_map(|(formula, Course(points))| {
        points.into_iter().map(move |(time, figure)| (at_time(formula, &time), figure))
    });
    Ok(each.collect())
}

#[test]
fn each_point_of_a_course_agrees_with_rational_arithmetic() {
    let is_right = |text: &str| {
        let net = compile(text)?;
        let Some(graph) = Graph::of(&net, 30) else { return Ok(Tried::Skipped) };
        let model = Model::of(&graph);
        // Shrinking may leave a net without rates, and with a window that is no number of steps.
        if model.has_timeless_trap() || net.counts_steps() && text.contains("0.125") {
            return Ok(Tried::Skipped);
        }
        let end = if net.counts_steps() { 7.into() } else { Number::fraction(3, 16) };
        for (formula, figure) in points(&net, &end, 3)? {
            let (right, (low, high)) = (model.figure(&formula), figure.ends());
            if !encloses(&figure, &right) || high - low > 1e-7 {
                return Err(format!(
                    "{} is {figure:?}, not {right:?}",
                    pnc_net::Printer::of(&net).expr(&formula)
                ));
            }
        }
        Ok(Tried::Agreed)
    };
    for_seeds(25, random::chain, is_right);
    for_seeds(40, random::decisions, is_right);
}

/// The slack is for the oracle's extrapolation.
#[test]
fn the_constants_of_one_clock_agree_with_time_in_ticks() {
    for_seeds(8, random::clocked, |text| {
        let net = compile(text)?;
        let mut found = Vec::new();
        for (property, outcome) in net.properties.iter().zip(outcomes(text, Engine::Auto)?) {
            match outcome.verdict {
                Verdict::Unknown { stop, .. } if stop.to_string().contains("timeless trap") => {
                    return Ok(Tried::Skipped);
                }
                Verdict::Figure(figure) if figure == Figure::INFINITE => {}
                Verdict::Figure(figure) if outcome.engine == "markov" => {
                    found.push((property.formula.clone(), figure))
                }
                // An absolute error around 0 is no relative one, so it is simulated.
                Verdict::Figure(figure) if figure.ends().0 == 0.0 => {}
                other => return Err(format!("{} is {other:?} by {}", property.origin.name, outcome.engine)),
            }
        }
        found.extend(points(&net, &Number::fraction(1, 2), 2)?);
        let (formulas, figures): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        let right = ticks::figures(&Graph::of(&net, 30).unwrap(), &formulas);
        for ((formula, figure), right) in formulas.iter().zip(figures).zip(right) {
            let ((low, high), right) = (figure.ends(), right.to_f64());
            if right < low - 1e-8 || high + 1e-8 < right || high - low > 1e-6 {
                return Err(format!(
                    "{} is {figure:?}, not {right}",
                    pnc_net::Printer::of(&net).expr(formula)
                ));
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
        measure fading: accumulated(asked, discount: 0.5);
    }";
    let right = [survives(0.3), 0.2, survives(0.1) + survives(0.2), survives(0.1), 1.0 / (5.0 + 2f64.ln())];
    assert_enclosed(&figures(timeout, Engine::Simulation), &right, 0.02);
    assert_enclosed(&figures(timeout, Engine::Auto), &right, 1e-7);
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
    for room in [40, 100] {
        assert_enclosed(&figures(&queue(room), Engine::Auto), &[0.5, 0.75], 1e-7);
    }
}

#[test]
fn a_delay_may_be_long_and_span_many_markings() {
    let watchdog = "scenario Watchdog {
        place armed = 1;
        transition feed { take armed; put armed; rate 200; }
        transition bark { take armed; delay 1; }
        measure quiet: time_to(not armed);
    }";
    assert_enclosed(&figures(watchdog, Engine::Auto), &[200f64.exp_m1() / 200.0], 1e-7);
    let lamps = "scenario Lamps {
        place lit: 0..10 = all; place running = 1;
        transition fail { read running; take lit(_); rate 1; }
        transition stop { take running; delay 0.5; }
        measure all_last: probability(eventually (count(lit) == 10 and not running));
        measure left: expected(count(lit), time: 2);
    }";
    assert_enclosed(&figures(lamps, Engine::Auto), &[(-5f64).exp(), 10.0 * (-0.5f64).exp()], 1e-7);
}

/// The figures are those of the first gap of length 1 in a Poisson process.
#[test]
fn a_delay_that_starts_anew_has_a_distribution() {
    let watchdog = "scenario Watchdog {
        place armed = 1;
        transition feed { take armed; put armed; rate 1; }
        transition bark { take armed; delay 1; }
        measure too_soon: probability(eventually within(0..=0.99) not armed);
        measure at_once: probability(eventually within(0..=1) not armed);
        measure soon: probability(eventually within(0..=1.7) not armed);
        measure later: probability(eventually within(0..=2.5) not armed);
        measure quiet: accumulated(armed, time: 60);
    }";
    let gap = (-1f64).exp();
    let right = [0.0, gap, 1.7 * gap, 2.5 * gap - (0.5 + 0.125) * gap * gap, 1f64.exp_m1()];
    assert_enclosed(&figures(watchdog, Engine::Auto), &right, 1e-7);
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
fn a_simulation_gives_no_steady_state_of_a_net_that_still_drifts() {
    let filling = "scenario Filling {
        place waiting;
        transition arrive { put waiting; rate 2; }
        transition serve { take waiting; rate 1; }
        measure length: steady(count(waiting));
    }";
    let found = outcomes(filling, Engine::Simulation).unwrap();
    assert!(matches!(found[0].verdict, Verdict::Unknown { .. }), "{:?}", found[0].verdict);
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
