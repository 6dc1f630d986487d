//! Timed nets: the zones against the ticks on seeded random models, and what the commands make of time.

mod ticks;

use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use pnc_net::{Net, Property};
use pnc_portfolio::{Engine, Options, Query, Verdict};

use self::ticks::Ticks;
use crate::engines::with_traces;
use crate::support::command::Folder;
use crate::support::random_net::{Features, Generator, Sort};
use crate::support::seeds::{Tried, for_seeds};
use crate::support::{compile, control, decide, queries};
use crate::sweep::joined::{fusion, joined, signal};

impl Generator<'_> {
    fn delay(&mut self) -> Vec<String> {
        let (least, level) = (self.pick(&[0, 1, 1, 2, 3]), self.variable(Sort::Level));
        vec![match (self.random.u8(..10), level) {
            (0, _) if !self.transitions.is_empty() => return Vec::new(),
            (1, _) => format!("delay {least}..=inf;"),
            (2 | 3, Some(level)) if self.risky => format!("delay 1..=count(p0) + {level};"),
            (2..=4, Some(level)) => format!("delay abs({level})..=abs({level}) + {least};"),
            (5, _) if self.features.rich => format!("delay min(count(p0), 2) + {least};"),
            _ => format!("delay {least}..={};", least + self.random.u8(..3)),
        }]
    }

    fn event(&mut self) -> String {
        if self.chance(0.3) { format!("fires({})", self.transition()) } else { self.state_condition(0) }
    }

    fn within(&mut self) -> String {
        let from = self.pick(&[0, 0, 1, 2, 4]);
        let window = format!("within({from}..={})", from + self.random.u8(..5));
        match self.pick(&["eventually", "never", "until"]) {
            "until" => {
                format!("(({}) until {window} ({}))", self.state_condition(0), self.state_condition(0))
            }
            word => format!("({word} {window} ({}))", self.event()),
        }
    }

    fn timed_properties(&mut self) -> Vec<String> {
        let mut lines = Vec::new();
        for number in 0..4 {
            let (condition, within) = (self.state_condition(0), self.within());
            let formula = match self.random.u8(..7) {
                0 => within,
                1 => format!("some {within}"),
                2 | 3 => format!("always (({condition}) implies {within})"),
                4 => format!("always (fires({}) implies next {within})", self.transition()),
                5 => format!("always (({condition}) implies some {within})"),
                _ => format!("possibly (({condition}) and every {within})"),
            };
            lines.push(format!("check w{number}: {formula};"));
        }
        let (lost, home) = (self.state_condition(0), self.state_condition(0));
        lines.push(format!("check back: always (({lost}) implies possibly {home});"));
        for word in ["earliest", "latest"] {
            lines.push(format!("measure {word}_goal: {word}({});", self.event()));
            lines.push(format!("measure {word}_answer: {word}(({}) after {});", self.event(), self.event()));
        }
        lines
    }
}

fn model(random: &mut fastrand::Rng, properties: impl FnOnce(&mut Generator) -> Vec<String>) -> String {
    let features = Features::any(random);
    Generator::new(random, features).model(Generator::delay, |generator| properties(generator))
}

/// Tokens that go round side by side, and look at each other. What is possible there depends on the clocks.
fn rings(random: &mut fastrand::Rng) -> String {
    let features = Features { colours: false, data: false, rich: false, special_arcs: false, naming: 0.0 };
    let mut it = Generator::new(random, features);
    let (places, mut lines) = (it.pick(&[4, 4, 6]), vec!["scenario Rings {".to_owned()]);
    it.places = vec![Vec::new(); places];
    lines.extend((0..places).map(|place| format!("place p{place} = {};", 1 - place % 2)));
    for number in 0..places + it.random.usize(..3) {
        let (from, other) = (number % places, it.random.usize(..places));
        let look = if number >= places { format!("read p{other};") } else { String::new() };
        lines.push(format!("transition t{number} {{ take p{from}; put p{}; {look}", from ^ 1));
        lines.extend(it.delay().into_iter().chain(["}".into()]));
        if it.chance(0.4) {
            lines.push(format!("fair {}t{number};", it.pick(&["", "strong "])));
            lines.push(format!("check f{number}: always eventually (fires(t{number}) or p{other} and p0);"));
        }
        it.transitions.push(Vec::new());
    }
    [lines, it.temporal_properties(), it.timed_properties()].concat().join("\n") + "\n}"
}

fn agrees(text: &str) -> Result<Tried, String> {
    agrees_up_to(text, 100)
}

fn agrees_up_to(text: &str, moments: usize) -> Result<Tried, String> {
    let mut net = Net::clone(&*compile(text)?);
    net.properties.extend([Property::in_range(), Property::time_passes()]);
    let Some(ticks) = Ticks::of(&net, moments) else { return Ok(Tried::Skipped) };
    let options = Options { shortest: text.len().is_multiple_of(2), ..with_traces(Engine::Auto) };
    let queries = queries(&net);
    for (number, outcome) in decide(&Arc::new(net.clone()), &queries, options, 1).into_iter().enumerate() {
        let (name, right) = match &queries[number] {
            Query::Formula(formula) => (&*net.properties[number - 1].origin.name, ticks.verdict(formula)),
            _ => ("the count", Ok(ticks.counts())),
        };
        match (outcome.verdict, right) {
            (Verdict::Broken(problem), _) => return Err(format!("{name}: {problem}")),
            (Verdict::Unknown { .. }, _) if !ticks.time_passes() => {}
            (found, Ok(right)) if found != right => {
                return Err(format!("{name} is {found:?}, but must be {right:?}"));
            }
            _ => {}
        }
    }
    Ok(Tried::Agreed)
}

#[test]
fn zones_reach_what_ticks_reach() {
    for_seeds(100, |random| model(random, |it| it.reachability_properties()), agrees);
}

#[test]
fn zones_decide_temporal_formulas_with_fairness() {
    for_seeds(60, |random| model(random, |it| it.temporal_properties()), agrees);
}

#[test]
fn zones_decide_nets_whose_steps_have_several_parts() {
    // The first transition has a delay and follows no other, so the net is timed.
    for statement in [signal, fusion] {
        for_seeds(40, |random| joined(random, statement, |it| it.delay()), agrees);
    }
}

#[test]
fn zones_decide_time_bounds_and_measure_times() {
    for_seeds(60, |random| model(random, |it| it.timed_properties()), agrees);
}

#[test]
fn what_random_runs_settle_is_what_ticks_say() {
    let properties =
        |it: &mut Generator| if it.chance(0.7) { it.timed_properties() } else { it.temporal_properties() };
    for_seeds(
        80,
        |random| model(random, properties),
        |text| {
            let (db, loaded) = crate::support::load(text);
            let Some(net) = loaded.subjects.first().map(|it| it.net(&db)) else { return Ok(Tried::Skipped) };
            let Some(ticks) = Ticks::of(&net, 100).filter(Ticks::time_passes) else {
                return Ok(Tried::Skipped);
            };
            let game = pnc_play::Game::watching(net.clone(), &loaded)?;
            let runs = pnc_play::Runs { count: 20, steps: 15, seed: 1, has_noise: true };
            let (outcomes, _) = pnc_play::simulate(&game, runs, &crate::support::control(1));
            for (check, outcome) in game.checks().iter().zip(outcomes) {
                let Some(trace) = &outcome.trace else { continue };
                let found = Verdict::Truth(outcome.verdict == Some(pnc_driver::report::Verdict::Holds));
                if ticks.verdict(&check.formula).is_ok_and(|right| right != found) {
                    return Err(format!("{} is {found:?}", outcome.name));
                }
                pnc_play::Play::new(&game).unwrap().follow(trace).map_err(|lost| lost.to_string())?;
            }
            Ok(Tried::Agreed)
        },
    );
}

#[test]
fn zones_decide_what_depends_on_the_phases_of_cycles() {
    for_seeds(20, rings, |text| agrees_up_to(text, 200));
}

/// The verdicts, and the pieces of work on zones that each took.
fn work(text: &str) -> Result<Vec<(Verdict, u64)>, String> {
    let net = compile(text)?;
    let alone = |property: &Property| {
        let (control, verdict) = (control(1), OnceLock::new());
        let queries = [Query::Formula(property.formula.clone())];
        pnc_portfolio::decide(&net, &queries, with_traces(Engine::Auto), &control, &|_, outcome| {
            verdict.get_or_init(|| outcome.verdict);
        });
        (verdict.into_inner().unwrap(), control.states())
    };
    Ok(net.properties.iter().map(alone).collect())
}

/// Two lamps blink. No number divides all delays but `U` itself, and none at all if they are `ODD`.
fn lamps(unit: i64, odd: i64) -> String {
    format!(
        "const U = {unit}; const ODD = {odd};
        scenario Lamps {{
            place a = 1; place b; place c = 1; place d; place spare = 1;
            transition t {{ take a; put b; delay 2 * U; }}
            transition u {{ take b; put a; delay U..=U + ODD; }}
            transition v {{ take c; put d; delay 0..=2 * U + ODD; }}
            transition w {{ take d; put c; delay U + ODD..=2 * U; }}
            transition x {{ take spare; }}
            transition y {{ read b, d; put spare if not spare; delay U..=inf; }}
            fair x; fair strong y;
            check meet: always eventually (b and c);
            check used: always eventually not spare;
            check may_meet: always (a implies every eventually some eventually within(U..=2 * U) (b and c));
            check may_part: always some eventually always not (b and d);
        }}"
    )
}

#[test]
fn longer_delays_cost_no_more_work_for_fairness_and_inner_quantifiers() {
    assert!(matches!(agrees_up_to(&lamps(2, 1), 1000), Ok(Tried::Agreed)));
    let small = work(&lamps(10, 1)).unwrap();
    for (unit, odd) in [(10_000, 0), (10_000, 1), (10_000_000_000, 7)] {
        for ((_, least), (verdict, work)) in small.iter().zip(work(&lamps(unit, odd)).unwrap()) {
            assert!(matches!(verdict, Verdict::Truth(_)), "{verdict:?}");
            assert!(*least > 100 && work <= 2 * least, "{work} against {least}, with {unit} and {odd}");
        }
    }
}

/// At their earliest, the lamps come round in 2 U + 1 and 2 U + 2, and so drift against each other.
#[test]
fn a_cycle_closes_in_few_steps_whatever_the_delays() {
    let folder = Folder::model(
        "const U = 1000000000;
        scenario Lamps {
            place a = 1; place b; place c = 1; place d;
            transition t { take a; put b; delay 0..=U + 1; }
            transition u { take b; put a; delay 2 * U + 1..=3 * U + 1; }
            transition v { take c; put d; delay U + 1..=2 * U + 1; }
            transition w { take d; put c; delay U + 1..=2 * U + 1; }
            check rests: eventually always a;
        }",
    );
    let report = folder.json(&["verify", "model.pns", "--only", "rests"]);
    let steps = report["runs"][0]["results"][0]["trace"]["steps"].as_array().unwrap().len();
    assert!((4..=16).contains(&steps), "{steps}");
}

/// The model with all its delays and windows so many times as long.
fn scaled(text: &str, unit: i64) -> String {
    let longer = |ends: &str| {
        ends.split("..=")
            .map(|end| if end == "inf" { end.into() } else { format!("{unit} * ({end})") })
            .join("..=")
    };
    let line = |line: &str| match line.strip_prefix("delay ") {
        Some(ends) => format!("delay {};", longer(ends.trim_end_matches(';'))),
        None => {
            let mut parts = line.split("within(");
            let before = parts.next().unwrap().to_owned();
            let windows = parts.map(|part| part.split_once(')').unwrap());
            windows.fold(before, |line, (ends, rest)| format!("{line}within({}){rest}", longer(ends)))
        }
    };
    text.lines().map(line).join("\n")
}

#[test]
fn longer_delays_cost_no_more_work_in_random_nets() {
    let stays_cheap = |text: &str| {
        let mut pairs = work(&scaled(text, 20))?.into_iter().zip(work(&scaled(text, 2000))?);
        match pairs.find(|((_, short), (_, long))| *long > 2 * short + 100) {
            Some(costs) => Err(format!("the work grows: {costs:?}")),
            None => Ok(Tried::Agreed),
        }
    };
    for_seeds(10, rings, stays_cheap);
}

/// Two workers share a tool. Their delays are `unit` times as long, and then `odd` longer.
fn workshop(unit: i64, odd: i64) -> String {
    format!(
        "const U = {unit}; const ODD = {odd}; type Worker = 0..2;
        scenario Workshop {{
            place away: Worker = all; place waiting: Worker; place busy: Worker; place tool = 1;
            transition come(w: Worker) {{ take away(w); put waiting(w); delay (2 + w) * U..=(6 + w) * U + ODD; }}
            transition start(w: Worker) {{ take waiting(w), tool; put busy(w); delay 0; }}
            transition stop(w: Worker) {{ take busy(w); put away(w), tool; delay U + ODD..=3 * U + 2 * ODD; }}
            measure longest: latest(busy(0) after waiting(0));
        }}"
    )
}

#[test]
fn longer_delays_cost_no_more_classes() {
    let figures = |unit, odd| {
        let net = compile(&workshop(unit, odd)).unwrap();
        let queries = [Query::Classes, Query::Formula(net.properties[0].formula.clone())];
        let figure = |outcome: pnc_portfolio::Outcome| match outcome.verdict {
            Verdict::Value(Some(number)) => number.to_i64().unwrap(),
            other => panic!("{other:?}"),
        };
        let mut figures = decide(&net, &queries, Options::default(), 1).into_iter().map(figure);
        (figures.next().unwrap(), figures.next().unwrap())
    };
    let (classes, longest) = figures(1, 0);
    assert_eq!(longest, 3);
    assert_eq!(figures(1000, 0), (classes, 3000));
    let (odd_classes, longest) = figures(1000, 7);
    assert!(odd_classes <= 2 * classes, "{odd_classes} against {classes}");
    assert_eq!(longest, 3014);
    assert_eq!(figures(1_000_000_000, 7), (odd_classes, 3_000_000_014));
}

const LAMP: &str = "scenario Lamp {
    place off = 1; place warm; place on;
    transition heat { take off; put warm; delay 20..=40; }
    transition glow { take warm; put on; delay 70; }
    check early: always within(0..=99) not on or warm;
    check dark: never on;
}
scenario Proof = Lamp as untimed;";

#[test]
fn traces_tell_their_times() {
    let folder = Folder::model(LAMP);
    let arguments = ["verify", "model.pns", "--scenario", "Lamp", "--only", "dark"];
    let trace = &folder.json(&arguments)["runs"][0]["results"][0]["trace"];
    assert_eq!([&trace["steps"][0]["time"], &trace["steps"][1]["time"], &trace["time"]], [20, 90, 90]);
    let text = folder.run(&arguments).out;
    assert!(text.contains("  time 20 |    1. heat") && text.contains("  time 90 |    2. glow"), "{text}");
    let untimed = folder.json(&["verify", "model.pns", "--scenario", "Proof"]);
    assert_eq!(untimed["runs"][0]["results"][0]["name"], "dark");
    assert!(untimed["runs"][0]["results"][0]["trace"]["steps"][0]["time"].is_null());
}

#[test]
fn no_command_ignores_time() {
    let folder = Folder::model(LAMP);
    for format in pnc_export::Format::ALL.map(pnc_export::Format::name) {
        let build = |scenario| folder.run(&["build", "model.pns", "--scenario", scenario, "--to", format]);
        let timed = build("Lamp");
        match format {
            "json" => assert!(timed.out.contains("\"delay\""), "{}", timed.out),
            "size" => assert_eq!(timed.status, 0),
            "prism" => assert!(timed.status == 2 && timed.err.contains("it has no rates"), "{}", timed.err),
            _ => assert!(timed.status == 2 && timed.err.contains("it is a timed net"), "{}", timed.err),
        }
    }
    folder.write(
        "model.pns",
        "module Slow { place p = 1; pub transition t { take p; delay 1; } }
        component Counter {
            var n: 0..=2 = 0;
            run first { let seen = n; n = seen + 1; }
            run second { delay 1; let seen = n; n = seen + 1; }
        }
        scenario Apart { instance counter = Counter; }
        scenario AnyTime = Apart as untimed;",
    );
    assert!(folder.run(&["refines", "model.pns", "Slow", "Slow"]).err.contains("cannot be compared"));
    let races = |scenario| folder.run(&["races", "model.pns", "--scenario", scenario]).status;
    assert_eq!([races("Apart"), races("AnyTime")], [3, 1]);
}
