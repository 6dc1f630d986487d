//! Partial symmetry against the plain interpreter, and what it saves.

use std::sync::Mutex;

use itertools::Itertools;
use pnc_portfolio::{Engine, Verdict};

use crate::engines::{agrees, with_traces};
use crate::support::command::Folder;
use crate::support::random_net::{Features, Generator};
use crate::support::seeds::{Tried, for_seeds};
use crate::support::{compile, control, queries};
use crate::symmetry::assembled_model;

fn is_right(text: &str) -> Result<Tried, String> {
    agrees(text, with_traces(Engine::Partial), 1, false)
}

/// Processes that go round, and one or two clauses that tell them apart.
fn ordered_model(random: &mut fastrand::Rng) -> String {
    let mut pick = |options: &[&str]| options[random.usize(..options.len())].to_owned();
    let mut text = format!(
        "type Id = enum {{ A, B, C{} }};\ntype Tool = symmetric(2);\n\
         fn rank(x: Id) -> 0..=2 {{ ordinal(x) % {} }}\nscenario Ordered {{\n\
         place a: Id = all;\nplace b: Id;\nplace c: Id;\nplace last: Id;\nplace lock = {};\n\
         place rack: Tool = all;\nplace held: (Id, Tool);\nplace pairs: (Id, Id);\nplace room = 1;\n\
         place before: (Id, Id) = [(A, B), (B, C), (A, C)];\nplace score: 0..=2 = [0];\n",
        pick(&["", ", D", ", D", ", D, E"]),
        pick(&["2", "3", "4"]),
        pick(&["1", "1", "2"])
    );
    let symmetric = [
        "",
        "",
        "",
        "",
        "",
        "read b(y); when x != y;",
        "absent c(_);",
        "priority 1;",
        "take rack(t); put held(x, t);",
        "take held(y, t); put rack(t);",
        "take room; read a(y); put pairs(x, y);",
        "for each pairs(y, z) { put room; }",
    ];
    let asymmetric = [
        "when forall b(y) => x <= y;",
        "absent b(y) for y in Id if y > x;",
        "read b(y); when x < y;",
        "take a(y); when y < x; put b(y);",
        "when x != B;",
        "when rank(x) > 0;",
        "read a(y), before(x, y);",
        "read b(y); reset last; put last(max(x, y));",
        "read a(y); let z = min(x, y); absent c(z);",
        "read c(y); reset last; put last(A);",
        "take score(n); put score(ordinal(x));",
        "when forall a(y) => x <= y; priority 2;",
        "when x > A; priority -1;",
        "for each c(y) { put c(min(x, y)); }",
    ];
    let moves = [
        "take a(x); put b(x);",
        "take b(x), lock; put c(x);",
        "take c(x); put a(x), lock;",
        &pick(&["take b(x); put a(x);", "read a(x);", "read c(x);", "take last(x);"]),
    ];
    let odd = [pick(&["0", "1", "1", "2", "3"]), pick(&["", "", "0", "2", "3"])];
    for (number, body) in moves.into_iter().enumerate() {
        let more = pick(if odd.contains(&number.to_string()) { &asymmetric } else { &symmetric });
        text += &format!("transition t{number}(x: Id) {{\n{body}\n{more}\n}}\n");
    }
    let conditions = [
        "deadlock",
        "c(_) and count(b) >= 2",
        "c(A) and b(B)",
        "c(C) and not a(_)",
        "count(c) > 1",
        "enabled(t1) and not enabled(t0)",
        "not enabled(t1) and b(_) and lock",
        "enabled(t2(B))",
        "exists last(x) => c(x)",
        "exists held(x, _), b(y) => x == y",
        "exists c(x), b(y) => before(y, x)",
        "score(2) and count(a) == 1",
    ];
    for (number, form) in ["never", "possibly", "never", "never"].into_iter().enumerate() {
        text += &format!("check c{number}: {form} ({});\n", pick(&conditions));
    }
    text + "check alive: never deadlock;\nmeasure most: highest(count(b) + 2 * count(c));\n\
            measure fewest: lowest(count(a) - count(last));\n}\n"
}

#[test]
fn orderings_and_tables_in_a_few_transitions_change_no_answer() {
    for_seeds(300, ordered_model, is_right);
}

#[test]
fn named_values_in_any_clause_change_no_answer() {
    let names_value =
        |line: &str| !line.starts_with("check") && !line.starts_with("place") && line.contains("Id[");
    let model = |random: &mut fastrand::Rng| {
        let features = Features { colours: true, naming: 0.15, ..Features::any(random) };
        let text = Generator::new(random, features).model(|_| Vec::new(), Generator::reachability_properties);
        let is_plain = |line: &&str| {
            !line.starts_with("for each") || !line.contains("choose") && !line.contains("noise")
        };
        text.lines().filter(is_plain).join("\n")
    };
    let gains = |text: &String| {
        text.lines().any(names_value)
            && !text.lines().any(|line| line.starts_with("place") && line.contains("Id["))
    };
    for_seeds(50, |random| std::iter::repeat_with(|| model(random)).find(gains).unwrap(), is_right);
}

#[test]
fn instances_that_a_few_transitions_tell_apart_change_no_answer() {
    let differs = |text: &String| text.contains("extend w[0].t3") || text.contains("absent w[(i + 1)");
    for_seeds(
        30,
        |random| std::iter::repeat_with(|| assembled_model(random)).find(differs).unwrap(),
        is_right,
    );
}

fn lock(processes: usize, enter: &str) -> String {
    format!(
        "type Id = enum {{ {} }}; scenario Lock {{
            place idle: Id = all; place waiting: Id; place busy: Id; place free = 1;
            transition ask {{ take idle(p); put waiting(p); }}
            transition enter {{ take waiting(p), free; put busy(p); {enter} }}
            transition leave {{ take busy(p); put idle(p), free; }}
            check alive: never deadlock;
            check alone: never count(busy) > 1;
            check patient: never busy(_) and count(waiting) == 3;
        }}",
        (0..processes).map(|number| format!("P{number}")).join(", ")
    )
}

/// The states that are stored to prove the first two checks.
fn stored(text: &str, engine: Engine) -> u64 {
    let (net, control, verdicts) = (compile(text).unwrap(), control(1), Mutex::new(Vec::new()));
    pnc_portfolio::decide(&net, &queries(&net)[1..3], with_traces(engine), &control, &|_, outcome| {
        verdicts.lock().unwrap().push(outcome.verdict)
    });
    assert_eq!(verdicts.into_inner().unwrap(), [Verdict::Truth(true), Verdict::Truth(true)]);
    control.states()
}

const LEAST_FIRST: &str = "when forall waiting(q) => p <= q;";
const LESSER_OF_TWO: &str = "read waiting(q); when p < q;";

#[test]
fn a_tie_break_keeps_the_symmetry_of_the_other_transitions() {
    let n = 12;
    // Any set may wait, while none or one of the others is busy.
    assert_eq!(stored(&lock(n, LEAST_FIRST), Engine::Explicit), (1 << n) + ((n as u64) << (n - 1)));
    // The 2n + 1 classes, and the n + 1 states in which one has entered with none or all of the others waiting.
    assert_eq!(stored(&lock(n, LEAST_FIRST), Engine::Partial), 3 * n as u64 + 2);
    // While the k-th is busy, up to k - 1 before it wait, and from 1 to n - k after it.
    let while_busy: usize = (1..=n).map(|k| k * (n - k)).sum();
    assert_eq!(stored(&lock(n, LESSER_OF_TWO), Engine::Partial), (n + 1 + while_busy) as u64);
}

#[test]
fn it_is_chosen_with_no_flag_and_its_traces_are_concrete() {
    // A product is not linear, so only a search can prove this, and there are 21 * 2^40 states.
    let text =
        lock(40, LEAST_FIRST).replace("never count(busy) > 1", "never count(busy) * count(waiting) >= 40");
    let result =
        &Folder::model(&text).json(&["verify", "model.pns", "--only", "alone"])["runs"][0]["results"][0];
    assert_eq!([&result["verdict"], &result["engine"]], ["holds", "partial symmetry"]);

    let arguments = ["verify", "model.pns", "--only", "patient", "--engine", "partial"];
    let result = &Folder::model(&lock(40, LEAST_FIRST)).json(&arguments)["runs"][0]["results"][0];
    assert_eq!([&result["verdict"], &result["engine"]], ["fails", "partial symmetry"]);
    let steps = result["trace"]["steps"].as_array().unwrap();
    assert!(
        steps.len() == 5 && steps.iter().all(|step| step["binding"]["p"].as_str().unwrap().starts_with('P'))
    );
}
