//! The methods for nets that are too large to unfold, against the plain interpreter and at full size.

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_core::{Board, Finding, GoalId, Need, Question, Task};
use pnc_net::{Expr, Type};
use pnc_portfolio::Engine;
use pnc_symmetry::Symmetries;

use crate::engines::{agrees, reachability_model, with_traces};
use crate::support::command::Folder;
use crate::support::oracle::Graph;
use crate::support::seeds::{Tried, for_seeds};
use crate::support::{compile, control};
use crate::symmetry::crowded_model;

/// Threads that move between places, alone, in pairs or all at once, with checks that count them.
fn counting_model(random: &mut fastrand::Rng, threads: usize) -> String {
    let mut pick = |options: &[&str]| options[random.usize(..options.len())].to_owned();
    let mut text = format!(
        "type Id = {}({threads});\nscenario Counting {{\nplace a: Id = all;\nplace b: Id;\nplace c: Id;\n\
         place pair: (Id, Id);\nplace lock = 1;\nplace room = {};\n",
        if threads < 6 { "cyclic" } else { "symmetric" },
        pick(&["1", "2"])
    );
    let mut bodies = vec![
        "take b(x); put a(x);",
        "take b(x), room; put c(x);",
        "take c(x); put a(x), room;",
        "take c(x), b(y); put b(x), a(y), room;",
        "take b(x), a(y), lock; put pair(x, y);",
        "take b(x), lock; read a(y); when x != y; put pair(x, y);",
        "take pair(x, y); put a(x), lock; absent c(y);",
        "take b(all); put a(all);",
        "take a(x), a(y); put b(x), b(y);",
        "take b(x), room; absent a(_); put c(x);",
        "take b(x), room; when count(a) <= 2; put c(x);",
        "take c(x); read b(y), b(z); when y != z; put b(x);",
        "take c(x); read a(y); when x == y; reset b;",
    ];
    bodies.extend((threads < 6).then_some("take b(x), a(succ(x)); put c(x);"));
    text += &format!(
        "transition t0 {{ {} }}\n",
        pick(&["take a(x); put b(x);", "take a(x), a(y); put b(x), b(y);"])
    );
    for number in 1..4 {
        text += &format!("transition t{number} {{ {} }}\n", pick(&bodies));
    }
    let mut atom = || {
        let count = format!(
            "count({}) {} {}",
            pick(&["a", "b", "c"]),
            pick(&["==", "<=", ">"]),
            pick(&["0", "1", "3", "4", "6"])
        );
        pick(&[
            &count,
            &count,
            "deadlock",
            "enabled(t0)",
            "not enabled(t1)",
            "enabled(t2)",
            "pair(_, _)",
            "count(a) < count(b)",
        ])
    };
    for number in 0..6 {
        text += &format!("check c{number}: never ({} and {});\n", atom(), atom());
    }
    text + "check alive: never deadlock;\nmeasure most: highest(count(b));\nmeasure fewest: lowest(count(a) + count(c));\n}\n"
}

#[test]
fn the_skeleton_and_coloured_walks_are_never_wrong() {
    let is_right = |text: &str| agrees(text, with_traces(Engine::Coloured), 1, false);
    for_seeds(100, reachability_model, is_right);
    let model = |random: &mut fastrand::Rng| {
        let threads = random.usize(2..=4);
        counting_model(random, threads)
    };
    for_seeds(60, model, is_right);
}

/// Asks for each condition in the checks, and for its negation, whether blurred states reach it.
fn refutes_only_the_unreachable(text: &str) -> Result<Tried, String> {
    let net = compile(text)?;
    let Some(graph) = Graph::of(&net, 1500) else { return Ok(Tried::Skipped) };
    let mut conditions = Vec::new();
    for property in &net.properties {
        property.formula.rewrite(&mut |part: &Expr| {
            let is_whole = *part.ty() == Type::Bool && !part.reads_runs() && part.variables().is_empty();
            conditions.extend(is_whole.then(|| [part.clone(), part.negated()]).into_iter().flatten());
            is_whole.then(|| part.clone())
        });
    }
    let (symmetries, mut tried) = (Symmetries::of(&net, Some(0)), Tried::Skipped);
    for condition in conditions.into_iter().unique() {
        let question = Question::Reach(condition.clone());
        let board = Board::new(IndexMap::from([(question.clone(), Need::Required)]), |_, _| {});
        let control = control(1).for_at_most(std::time::Duration::from_millis(100));
        if let Some(refuter) = symmetries.reduction(&question).refuter(&[GoalId(0)], &board) {
            // Blurred states need not end where those of the net do.
            drop(refuter.refute(&Task { board: &board, control, engine: "" }));
        }
        if let Some(answer) = board.answer(GoalId(0)) {
            let is_unreachable =
                graph.values(&condition).is_ok_and(|all| all.iter().all(|it| *it == Some(false.into())));
            if answer.finding != Finding::Truth(false) || !is_unreachable {
                return Err(format!("{condition:?} is refuted"));
            }
            tried = Tried::Agreed;
        }
    }
    Ok(tried)
}

#[test]
fn states_that_forget_large_numbers_refute_only_the_unreachable() {
    let model = |random: &mut fastrand::Rng| {
        let threads = random.usize(6..=8);
        counting_model(random, threads)
    };
    for_seeds(30, model, refutes_only_the_unreachable);
    for_seeds(30, |random| crowded_model(random, false), refutes_only_the_unreachable);
}

fn results(text: &str) -> Vec<String> {
    let report = Folder::model(text).json(&["verify", "model.pns"]);
    let result = |it: &serde_json::Value| {
        format!("{} {}", it["name"], it["value"].as_str().or(it["verdict"].as_str()).unwrap())
    };
    let all = report["runs"][0]["results"].as_array().unwrap().iter().filter(|it| it["name"] != "in_range");
    all.map(|it| result(it).replace('"', "")).collect()
}

/// It has about 2 * n^2 classes.
fn exchange(lines: usize) -> String {
    format!(
        "type Line = symmetric({lines}); scenario Exchange {{
            place idle: Line = all; place dialling: Line; place ringing: Line; place free: Line = all;
            place call: (Line, Line); place trunk = 1;
            transition lift {{ take idle(a); put dialling(a); }}
            transition ring {{ take idle(a); put ringing(a); }}
            transition answer {{ take ringing(a); read free(a); put idle(a); }}
            transition connect {{ take dialling(a), free(b), trunk; when a != b; put call(a, b); }}
            transition hang_up {{ take call(a, b); put idle(a), free(b), trunk; }}
            check alive: never deadlock;
            check apart: never exists call(a, b) => a == b or idle(a);
            measure queue: highest(count(dialling));
            measure calls: highest(count(call));
        }}"
    )
}

#[test]
fn billions_of_classes_get_their_verdicts() {
    assert_eq!(results(&exchange(50_000)), ["alive holds", "apart holds", "queue 50000", "calls 1"]);
}

#[test]
fn classes_that_differ_only_in_numbers_are_counted() {
    // With no call, each line is in one of three places. A call has a caller and one of the others.
    let n: u32 = 70;
    let states = (9 + 3 * u128::from(n * (n - 1))) * 3u128.pow(n - 2);
    let report = Folder::model(&exchange(n as usize)).json(&["states", "model.pns", "--engine", "symmetric"]);
    assert_eq!(report["runs"][0]["states"], states.to_string());
}

#[test]
fn a_deadlock_that_needs_every_seat_of_a_large_ring_is_played() {
    let text = "type Seat = cyclic(3000); scenario Table {
        place thinking: Seat = all; place fork: Seat = all; place waiting: Seat; place eating: Seat;
        transition left { take thinking(s), fork(s); put waiting(s); }
        transition right { take waiting(s), fork(succ(s)); put eating(s); }
        transition rest { take eating(s); put thinking(s), fork(s), fork(succ(s)); }
        check alive: never deadlock;
        measure diners: highest(count(eating));
    }";
    let report = Folder::model(text).json(&["verify", "model.pns", "--engine", "coloured"]);
    let result = |name: &str| {
        report["runs"][0]["results"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()
    };
    assert_eq!(result("alive")["trace"]["steps"].as_array().unwrap().len(), 3000);
    assert_eq!(result("diners")["value"], "1500");
}

#[test]
fn a_total_past_the_limit_is_not_blamed_on_equal_tokens() {
    for (start, put) in [("= [pow(2, 51) of x for x in A]", ""), ("", "put pow(2, 51) of heap(all);")] {
        let folder = Folder::model(&format!(
            "type A = symmetric(100); scenario S {{
                place heap: A {start}; place lock = 1;
                transition go {{ take lock; {put} }}
                transition spend {{ take pow(2, 51) of heap(x), lock; }}
                measure most: highest(count(heap));
            }}"
        ));
        for engine in ["symmetric", "coloured"] {
            let report = folder.json(&["verify", "model.pns", "--engine", engine]);
            let result = report["runs"][0]["results"][0].to_string();
            assert!(result.contains("the total of a place passed"), "{engine}: {result}");
        }
    }
}

/// One of 70 takes the lock. The counts are those of the choices: 1 + 70 * 4, and 1 + 70 * 4 * 2.
#[test]
fn a_binding_with_an_array_or_a_list_moves_only_one_twin() {
    for (values, choice, states) in [
        (2, "choose a: array(B, bool); take m(b) for b in B if a[b];", "281"),
        (4, "read m(b); choose l in [[b, b], [b]]; put m(c) for c in l;", "561"),
    ] {
        let folder = Folder::model(&format!(
            "type A = symmetric(70); type B = symmetric({values}); scenario S {{
                place idle: A = all; place busy: A; place lock = 1; place m: B = all;
                transition go {{ take idle(x), lock; {choice} put busy(x); }}
                measure most: highest(count(busy));
            }}"
        ));
        let run = |command| folder.json(&[command, "model.pns", "--engine", "symmetric"])["runs"][0].clone();
        assert_eq!(run("states")["states"], states);
        assert_eq!(run("verify")["results"][0]["value"], "1");
    }
}
