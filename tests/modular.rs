//! Scenarios that are checked module by module, against the same ones flattened.

use itertools::Itertools;
use serde_json::Value;

use crate::support::command::Folder;
use crate::support::seeds::{Tried, for_seeds};

fn results(report: &Value) -> Vec<String> {
    let told =
        |it: &Value| format!("{}={}", it["name"], it.get("verdict").unwrap_or(&it["value"])).replace('"', "");
    let runs = report["runs"].as_array().unwrap().iter();
    runs.flat_map(|run| run["results"].as_array().unwrap())
        .map(told)
        .filter(|it| it != "in_range=holds")
        .collect()
}

/// A small machine that borrows from the plain places `a` and `b`, and may use the coloured place `c`.
fn cell(random: &mut fastrand::Rng) -> String {
    let step = |random: &mut fastrand::Rng| {
        let (from, to) = (random.usize(..3), random.usize(..3));
        let mut port = || ["a", "b"][random.usize(..2)];
        let (one, other) = (port(), port());
        let arcs = match random.usize(..12) {
            0 => format!("take {one}; put {other};"),
            1 => format!("read {one};"),
            2 => format!("absent {one};"),
            3 => format!("reset {one};"),
            4 => "take c(x); put c(not x);".into(),
            5 => "read c(true);".into(),
            6 | 7 => format!("take {one}; absent held; put held;"),
            8 | 9 => format!("take held; put {one};"),
            10 => format!("take {one}, {other}; put {one};"),
            _ => String::new(),
        };
        format!("take at({from}); put at({to}); {arcs}")
    };
    let steps = (0..random.usize(3..7))
        .map(|number| format!("transition t{number} {{ {} }}", step(random)))
        .join("\n");
    let [give, get] =
        [0, 1].map(|_| (["", "passive"][random.usize(..2)], random.usize(..3), random.usize(..3)));
    format!(
        "module Cell {{ pub place a; pub place b = 1; pub place c: bool = [false]; pub place at: 0..=2 = [0]; pub place held;
        {steps}
        pub {} transition give(x: bool) {{ take at({}); when x; put at({}); }}
        pub {} transition get(x: bool) {{ take at({}); put at(if x {{ {} }} else {{ 0 }}); }}\n}}",
        give.0, give.1, give.2, get.0, get.1, get.2
    )
}

fn random_design(random: &mut fastrand::Rng) -> String {
    let mut some = |choices: &[&str]| choices.iter().filter(|_| random.bool()).join("\n");
    let joins = some(&[
        "fuse near.b, far.a;",
        "fuse near.c, far.c;",
        "fuse near.give, far.get;",
        "fuse near.get(count(far.held) > 0), far.give(true);",
        "transition peek { read near.at(1), far.at(2); take near.held; }",
    ]);
    let around = some(&[
        "fuse row.a, row.b;",
        "init row.a = 1;",
        "place left = 2; transition feed { take left; put row.a; }",
        "transition tell(x: bool) { read row.last(1); } fuse tell, row.get;",
    ]);
    format!(
        "{}
        module Row(depth: int) {{
        if depth == 0 {{ instance it = Cell;
        pub a = it.a; pub b = it.b; pub c = it.c; pub first = it.at; pub last = it.at; pub held = it.held; pub at = it.at;
        pub give = it.give; pub get = it.get;
        }} else {{ instance near = Row(depth - 1); instance far = Row({});
        {joins}
        pub a = near.a; pub b = far.b; pub c = near.c; pub first = near.first; pub last = far.last; pub held = far.held;
        pub at = near.at; pub give = far.give; pub get = near.get;
        }} }}
        scenario Random {{ instance row = Row(depth); vary depth in 0..=2;
        {around}
        check alive: never deadlock;
        check ends: possibly (deadlock and row.first(1));
        check rests: always (deadlock implies row.last(0));
        check meet: never (row.first(2) and row.last(1));
        measure most: highest(count(row.b));\n}}
        param depth: int = 0;",
        cell(random),
        ["0", "depth - 1"][random.usize(..2)]
    )
}

#[test]
fn summaries_change_no_result() {
    for_seeds(40, random_design, |text| {
        let (folder, mut tried) = (Folder::model(text), Tried::Skipped);
        for depth in ["depth=0", "depth=1", "depth=2"] {
            let verify = |engine| {
                folder.json(&["verify", "model.pns", "-D", depth, "--engine", engine, "--time-limit", "2"])
            };
            let [summarised, flat] = ["modular", "explicit"].map(|engine| results(&verify(engine)));
            if summarised.is_empty() || summarised.iter().any(|it| it.ends_with("unknown")) {
                break;
            } else if summarised != flat {
                return Err(format!("{depth}\n{summarised:?}\n{flat:?}"));
            }
            tried = Tried::Agreed;
        }
        Ok(tried)
    });
}

/// Nothing takes from the last stage, so the line fills up.
const PIPELINE: &str = "
module Stage {
    pub place full;
    pub passive transition get { absent full; put full; }
    pub passive transition give { take full; }
}
module Line(depth: int) {
    if depth == 0 {
        instance it = Stage;
        pub get = it.get; pub give = it.give; pub first = it.full;
    } else {
        instance near = Line(depth - 1); instance far = Line(depth - 1);
        fuse near.give, far.get;
        pub get = near.get; pub give = far.give; pub first = near.first;
    }
}
param depth: int = 3;
scenario Flow {
    instance line = Line(depth);
    place sent;
    transition send { put sent; }
    fuse send, line.get;
    measure room: highest(count(sent));
}";

#[test]
fn a_pipeline_holds_one_token_in_each_stage() {
    let report = Folder::model(PIPELINE).json(&["verify", "model.pns", "--engine", "modular"]);
    assert_eq!(results(&report), ["room=8"]);
}

#[test]
fn a_place_that_only_a_fusion_reads_is_watched() {
    let folder = Folder::model(
        "module Source { place ready = 1; pub place done; transition go { take ready; put done; } }
        scenario Fused {
            instance source = Source; place idle = 1; place got: 0..=1;
            transition note(n: 0..=1) { take idle; put got(n); }
            transition other {}
            fuse note(count(source.done)), other;
            check unseen: never got(1);
        }",
    );
    assert_eq!(results(&folder.json(&["verify", "model.pns", "--engine", "modular"])), ["unseen=fails"]);
}

#[test]
fn a_scenario_that_is_too_large_says_why_summaries_do_not_serve() {
    for (more, reason) in [
        ("check soon: eventually sent;", "`soon` is not just about which markings are reached"),
        ("check moves: possibly not deadlock;", "`moves` is not just about"),
        ("transition eager { take sent; priority 1; }", "a priority"),
        ("fair send;", "fairness"),
    ] {
        let folder = Folder::model(&PIPELINE.replace("place sent;", &format!("place sent; {more}")));
        let ran = folder.run(&["verify", "model.pns", "-D", "depth=40"]);
        assert!(ran.status == 2 && ran.err.contains(reason), "{}", ran.err);
    }
    let ran = Folder::model(PIPELINE).run(&["states", "model.pns", "-D", "depth=40"]);
    assert!(ran.status == 2 && ran.err.contains("more than 10000000"), "{}", ran.err);
}
