//! The command line, as a user or a script meets it.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::command::{Folder, project_file};

/// One token walks from 0 to `last`.
pub const WALK: &str = "\
param last: int = 2;
scenario Walk {
    place at: 0..=last = [0];
    transition step { take at(x); when x < last; put at(x + 1); }
    vary last in 1..=3;
    check short covers \"REQ-1\": never at(3);
    measure farthest: highest(x for at(x));
}
";

/// 2^40 states, and a check that is false only in the last of them.
pub const HUGE: &str = "\
scenario Huge {
    place at: 0..pow(2, 40) = [0];
    transition step { take at(x); put at((x * 5 + 1) % pow(2, 40)); }
    check moves: possibly at(1);
    check ends: never exists at(x) => (x * 5 + 1) % pow(2, 40) == 0;
}
";

fn results<'a>(report: &'a Value, name: &'a str) -> impl Iterator<Item = &'a Value> {
    let all = report["runs"].as_array().unwrap().iter().flat_map(|run| run["results"].as_array().unwrap());
    all.filter(move |result| result["name"] == name)
}

#[test]
fn the_exit_status_tells_the_verdict() {
    let folder = Folder::with(&[("model.pns", WALK), ("broken.pns", "scenario S { place p = q; }")]);
    for (line, status) in [
        ("verify model.pns -D last=2", 0),
        ("verify model.pns", 1),
        ("verify model.pns --only farthest", 0),
        ("check model.pns", 0),
        ("states model.pns", 0),
        ("verify broken.pns", 2),
        ("check broken.pns", 2),
        ("verify model.pns broken.pns", 2),
    ] {
        assert_eq!(folder.run(&line.split(' ').collect_vec()).status, status, "{line}");
    }
}

#[test]
fn bad_usage_names_its_cause() {
    let folder = Folder::with(&[("model.pns", WALK), ("library.pns", "module M {}")]);
    for (line, cause) in [
        ("missing.pns", "`missing.pns` cannot be read"),
        ("library.pns", "no scenario"),
        ("model.pns -D lats=1", "`last`"),
        ("model.pns -D last", "NAME=VALUE"),
        ("model.pns -D last=true", "expected `int`"),
        ("model.pns --scenario Wlak", "`Walk`"),
        ("model.pns --only shrot", "`short`"),
        ("model.pns --check nowhere", "no `nowhere`"),
        ("model.pns --memory-limit 500", "unit"),
        ("model.pns --time-limit soon", "--time-limit"),
        ("model.pns --threads 0", "--threads"),
    ] {
        let ran = folder.run(&["verify"].into_iter().chain(line.split(' ')).collect_vec());
        assert!(ran.status == 2 && ran.out.is_empty() && ran.err.contains(cause), "{line}: {}", ran.err);
    }
}

#[test]
fn json_has_a_run_for_each_variation() {
    let report = Folder::model(WALK).json(&["verify", "model.pns"]);
    assert_eq!((&report["schema"], &report["diagnostics"]), (&json!(1), &json!([])));
    assert_eq!(report["runs"][2]["params"], json!({ "last": "3" }));
    assert_eq!(results(&report, "farthest").map(|it| &it["value"]).collect_vec(), ["1", "2", "3"]);
    assert_eq!(results(&report, "short").map(|it| &it["verdict"]).collect_vec(), ["holds", "holds", "fails"]);

    let failed = results(&report, "short").last().unwrap();
    let steps = failed["trace"]["steps"].as_array().unwrap();
    assert_eq!(steps.iter().map(|step| &step["binding"]["x"]).collect_vec(), ["0", "1", "2"]);
    assert_eq!(steps[2]["source"], json!({ "file": "model.pns", "line": 4, "column": 16 }));
    assert_eq!(steps[2]["added"], json!([{ "place": "at", "token": "(3)", "count": "1" }]));
    assert_eq!(
        (&failed["requirements"], &failed["explanation"]["part"]),
        (&json!(["REQ-1"]), &json!("at(3)"))
    );
}

#[test]
fn json_is_one_document_when_compilation_fails() {
    let ran =
        Folder::model("scenario S {\n    place größe = q;\n}").run(&["verify", "model.pns", "--format=json"]);
    let report: Value = serde_json::from_str(&ran.out).unwrap();
    let error = &report["diagnostics"][0];
    assert_eq!(json!([error["code"], error["line"], error["column"]]), json!(["E0101", 2, 19]));
    assert_eq!((ran.status, ran.err.as_str(), &report["runs"]), (2, "", &json!([])));
}

#[test]
fn a_define_pins_a_vary_and_the_last_one_wins() {
    let report = Folder::model(WALK).json(&["states", "model.pns", "-D", "last=1", "-Dlast = 3 + 4"]);
    assert_eq!(report["runs"].as_array().unwrap().iter().map(|run| &run["states"]).collect_vec(), ["8"]);
}

#[test]
fn short_lines_start_with_their_place() {
    let ran = Folder::model(WALK).run(&["verify", "model.pns", "--format=short", "--only=short", "-Dlast=3"]);
    assert_eq!(ran.out, "model.pns:6:11: error: short [REQ-1] fails (Walk)\n");
}

#[test]
fn notes_come_after_all_verdicts() {
    let folder = Folder::model(
        "scenario S { place p; check c: p implies p; }\nscenario T { place p; check d: never p; }",
    );
    assert_eq!(
        folder.run(&["verify", "model.pns", "--format=short"]).out,
        "model.pns:1:29: note: c holds (S)\n\
         model.pns:2:29: note: d holds (T)\n\
         model.pns:1:29: note: c: `p` is false at the start, so this pass may mean nothing (S)\n"
    );
    let end =
        "2 held, in 2 runs\n\nnote: c: `p` is false at the start, so this pass may mean nothing (in S)\n";
    let told = folder.run(&["verify", "model.pns"]).out;
    assert!(told.ends_with(end), "{told}");
    folder.run(&["verify", "model.pns", "-o", "report.txt"]);
    assert!(folder.read("report.txt").ends_with(end));
}

#[test]
fn a_cycle_that_neglects_a_fair_transition_says_why_it_may() {
    let told = |blink: &str| {
        let model = format!(
            "scenario S {{
                place lamp: 0..3 = [0];
                place done;
                transition blink {{ take lamp(x); put lamp({blink}); }}
                transition finish {{ read lamp(_); when not lamp(2); absent done; put done; }}
                fair finish;
                check ends: eventually done;
            }}"
        );
        Folder::model(&model).run(&["verify", "model.pns"])
    };
    let (always, sometimes) = (told("(x + 1) % 2"), told("(x + 1) % 3"));
    assert!(always.status == 1 && always.out.contains("`finish` can fire all through"), "{}", always.out);
    assert!(sometimes.status == 1 && !sometimes.out.contains("note"), "{}", sometimes.out);
}

#[test]
fn an_explanation_names_the_instance() {
    let folder = Folder::model(
        "module Lamp(n: int) { place on = n; }
        scenario S { instance lamp[i in 0..3] = Lamp(i); check c: forall l in lamp => always count(l.on) < 2; }",
    );
    let told = folder.run(&["verify", "model.pns"]).out;
    assert!(
        told.contains("`count(l.on) < 2` is false\n    about lamp[2].on\n    where count(l.on) = 2\n"),
        "{told}"
    );
}

#[test]
fn what_is_false_at_compile_time_is_told_in_the_users_words() {
    let model = |formula: &str| {
        format!(
            "interface Vehicle {{}}
            module Car: Vehicle {{ place radio = 1; place moving = 1; }}
            module Cart(n: int): Vehicle {{ place moving = n; }}
            scenario S {{
                instance car = Car;
                instance parked = Cart(0);
                instance cart = Cart(1);
                condition fitted(x: Vehicle): has(x.radio);
                check c: {};
            }}",
            formula.replace("ALL", "instances(Vehicle)")
        )
    };
    let parked = "`has(v.radio)` is false\n    where v = parked\n";
    let unfitted = "`not has(v.radio)` is true\n    where v = parked\n";
    for (formula, wanted) in [
        ("forall v in ALL => has(v.radio)", parked),
        ("always forall v in ALL => has(v.radio)", parked),
        ("eventually forall v in ALL => has(v.radio)", parked),
        ("possibly forall v in ALL => has(v.radio)", parked),
        ("forall v in ALL => always has(v.radio)", parked),
        ("forall b in bool => always forall v in ALL => has(v.radio)", parked),
        ("(always car.moving) and forall v in ALL => has(v.radio)", parked),
        ("not exists v in ALL => not has(v.radio)", unfitted),
        ("never exists v in ALL => not has(v.radio)", unfitted),
        ("forall v in ALL => fitted(v)", "`has(x.radio)` is false\n    where v = parked\n"),
        (
            "forall v in ALL => forall w in ALL => v == w or has(v.radio) or has(w.radio)",
            "`v == w or has(v.radio) or has(w.radio)` is false\n    where v = parked, w = cart\n",
        ),
        // The parked one has no radio either, but is not at fault.
        ("always forall v in ALL => v.moving implies has(v.radio)", "where v = cart, "),
        (
            "always forall v in ALL => v.moving implies (car.moving and has(v.radio))",
            "`has(v.radio)` is false\n    where v = cart\n",
        ),
        ("has(car.radio) and has(cart.radio)", "`has(cart.radio)` is false\n"),
        ("always count(instances(Car)) == 2", "`count(instances(Car)) == 2` is false\n"),
        ("never has(car.radio)", "`never has(car.radio)` is false\n"),
    ] {
        let ran = Folder::model(&model(formula)).run(&["verify", "model.pns"]);
        assert!(ran.status == 1 && ran.out.contains(wanted), "{formula}: {}{}", ran.out, ran.err);
    }
    let given = "--check=forall v in instances(Vehicle) => has(v.radio)";
    assert!(Folder::model(&model("true")).run(&["verify", "model.pns", given]).out.contains(parked));
}

#[test]
fn a_misspelt_member_on_the_command_line_gets_a_warning() {
    let folder = Folder::model("module Car { place radio; } scenario S { instance car = Car; }");
    let ran = folder.run(&["verify", "model.pns", "--check=not has(car.raido)"]);
    assert!(ran.status == 0 && ran.err.contains("did you mean `radio`?"), "{}", ran.err);
}

#[test]
fn a_drawn_net_takes_no_bound_on_time() {
    let net = r#"<pnml><net id="n" type="http://www.pnml.org/version-2009/grammar/ptnet">
        <page id="g"><place id="p"/></page></net></pnml>"#;
    let ran =
        Folder::with(&[("net.pnml", net)]).run(&["verify", "net.pnml", "--check=always within(0..=1) p"]);
    assert!(ran.status == 2 && ran.err.contains("this net has no time"), "{}", ran.err);
}

#[test]
fn a_bad_cell_is_named_with_its_row_and_column() {
    for (cell, cause) in
        [("1.200,5", "thousands"), ("1 200", "thousands"), ("n/a", "`n/a` is not a number"), ("", "empty")]
    {
        let table = format!("x;f\n0;{cell}\n");
        let folder =
            Folder::with(&[("model.pns", "fn f(x: 0..1) -> real from \"f.csv\";"), ("f.csv", &table)]);
        let told = folder.run(&["check", "model.pns", "--format=short"]).err;
        assert!(
            told.starts_with("f.csv:2:1: error[E0209]: in column `f`, ") && told.contains(cause),
            "{told}"
        );
    }
}

#[test]
fn an_output_file_gets_the_results() {
    let folder = Folder::with(&[("model.pns", WALK), ("out.txt", "old")]);
    let ran = folder.run(&["states", "model.pns", "-o", "out.txt"]);
    assert_eq!((ran.status, ran.out.as_str()), (0, ""));
    assert_eq!(folder.read("out.txt"), folder.run(&["states", "model.pns"]).out);
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
}

#[test]
fn no_file_is_lost_to_a_run_that_goes_wrong() {
    let files = [
        ("model.pns", "use parts::N;\nscenario S { place p = N; check c: p; }"),
        ("parts.pns", "const N = 1;"),
        ("broken.pns", "scenario {"),
        ("out.txt", "old"),
    ];
    let folder = Folder::with(&files);
    for (input, output) in [
        ("model.pns", "model.pns"),
        ("model.pns", "./parts.pns"),
        ("model.pns", "no/such/folder.txt"),
        ("model.pns", "."),
        ("broken.pns", "out.txt"),
    ] {
        assert_eq!(folder.run(&["verify", input, "-o", output]).status, 2, "{input} -o {output}");
    }
    files.iter().for_each(|(name, text)| assert_eq!(folder.read(name), *text));
}

#[test]
fn a_limit_keeps_what_is_decided_and_leaves_the_rest_unknown() {
    for (limit, cause) in [("--time-limit=1", "time"), ("--memory-limit=60MB", "memory")] {
        let ran =
            Folder::model(HUGE).run(&["verify", "model.pns", "--format=json", "--engine=explicit", limit]);
        let report: Value = serde_json::from_str(&ran.out).unwrap();
        let [moves, ends] = ["moves", "ends"].map(|name| results(&report, name).next().unwrap());
        assert_eq!((ran.status, &ends["verdict"]), (3, &json!("unknown")), "{report}");
        assert!(ends["reason"].as_str().unwrap().contains(cause), "{report}");
        // A busy machine may not get to it in a second.
        assert!(
            moves["verdict"] == "holds" || (cause == "time" && moves["verdict"] == "unknown"),
            "{report}"
        );
    }
}

#[test]
fn the_example_shows_which_strategy_breaks() {
    let example = project_file("examples/motorway/merge.pns");
    let ran = Folder::model("").run(&["verify", &example, "-D", "cars=2"]);
    let row = |start| ran.out.lines().find(|line| line.trim().starts_with(start)).unwrap();
    assert!(row("FixedGap").contains("FAILS") && !row("BrakingDistance").contains("FAILS"), "{}", ran.out);
    assert!(ran.status == 1 && ran.out.contains("ahead - x > v / 2.0` is false"), "{}", ran.out);
}

#[test]
fn a_search_for_runs_names_the_places_that_kept_growing() {
    let model = "scenario S {
        place log; place a = 1; place b;
        transition t { take a; put b, log; }
        transition u { take b; put a; }
        check back: always eventually a;
    }";
    let folder = Folder::model(model);
    for (limits, cause) in
        [(&["--memory-limit=60MB", "--time-limit=600"][..], "memory limit"), (&[], "no end of states")]
    {
        let report = folder.json(&[&["verify", "model.pns"], limits].concat());
        let reason = report["runs"][0]["results"][0]["reason"].as_str().unwrap();
        assert!(reason.contains(cause) && reason.contains("`log` kept growing"), "{reason}");
    }
}

#[test]
fn a_vary_with_one_value_is_in_the_heading_and_has_no_column() {
    let folder = Folder::model(
        "param lanes: int = 1; param cars: int = 1;
        scenario S { vary lanes in [3]; vary cars in 1..=2; place p = lanes * cars; check c: p; }",
    );
    let told = folder.run(&["verify", "model.pns"]).out;
    assert!(told.starts_with("S (model.pns, lanes = 3)\n\n  cars  c\n  1     holds\n"), "{told}");
    let page = folder.run(&["verify", "model.pns", "--format=html"]).out;
    assert!(page.contains("<tr><th>cars</th><th>c</th></tr>") && page.contains("In every run, lanes = 3."));
}

#[test]
fn a_report_or_a_trace_of_a_later_version_is_refused() {
    let folder = Folder::model(WALK);
    folder.write("report.json", r#"{ "schema": 2, "runs": "elsewhere" }"#);
    folder.write("trace.json", r#"{ "format": "pnc-trace", "version": 2 }"#);
    for (line, cause) in [
        ("verify model.pns --baseline report.json", "has schema 2, and this pnc reads schema 1"),
        ("trace model.pns report.json", "has schema 2, and this pnc reads schema 1"),
        ("replay model.pns trace.json", "has version 2, and this pnc reads version 1"),
    ] {
        let ran = folder.run(&line.split(' ').collect_vec());
        assert!(ran.status == 2 && ran.err.contains(cause), "{line}: {}", ran.err);
    }
}
