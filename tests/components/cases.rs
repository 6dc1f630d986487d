//! `pnc test`: running cases, generating them and exporting them.

use std::process::Command;

use itertools::Itertools;
use serde_json::{Value, json};

use super::result;
use crate::support::command::Folder;

const CAR: &str = "
    type Cell = 0..=9;
    type Mode = enum { Slow, Fast };
    component Wall { var at: Cell = 9; provides position(_from: Cell) -> Cell { return at; } }
    component Car {
        var at: Cell = 0;
        var mode: Mode = Slow;
        requires ahead(from: Cell) -> Cell post result >= from;
        requires unused();
        provides pace() -> 0..=2 {
            let gap = ahead(at) - at;
            if gap > 4 { mode = Fast; return 2; }
            if gap > 6 { return 1; }
            return 0;
        }
        provides park() { mode = Slow; }
        run { at = 9; unused(); }
    }";

fn with_car(tests: &str) -> Folder {
    Folder::model(&format!("{CAR}\n{tests}"))
}

#[test]
fn a_test_has_a_state_mocks_or_real_components_and_cases() {
    let folder = with_car(
        "test mocked of Car { given at = 2; mock ahead(x) = x + 5; expect pace() == 2; expect mode == Fast; expect park(); expect mode == Slow; }
        test real_one of Car { instance wall = Wall; given wall.at = 3; link ahead -> wall.position; expect pace() == 0; }
        test listed(at: Cell, wanted: 0..=2) of Car {
            cases (0, 2), (5, 2);
            cases from \"cases.csv\";
            given at = at; mock ahead = 9; expect pace() == wanted;
        }",
    );
    folder.write("cases.csv", "wanted;at\n0;8\n");
    let report = folder.json(&["test", "model.pns"]);
    let passed = (0..5).map(|run| result(&report, run, "contracts")["verdict"] == "holds").collect_vec();
    assert_eq!(passed, [true, true, true, false, true]);
    let ran = folder.run(&["test", "model.pns"]);
    assert!(
        ran.status == 1
            && ran.out.contains("with at = 5, wanted = 2")
            && ran.out.contains("4 passed, 1 FAILED"),
        "{}",
        ran.out
    );
    assert_eq!(folder.run(&["test", "model.pns", "--only", "mocked"]).status, 0);
}

#[test]
fn a_test_that_cannot_run_says_why() {
    for (test, words) in [
        (
            "test t of Car { expect pace() == 0; }",
            &["leaves `Car.ahead` unbound", "`position` of `Wall`, or a `mock`"][..],
        ),
        ("test t(x: Cell) of Car { mock ahead = x; expect pace() == 0; }", &["no cases"]),
        ("test t(x: Cell) of Car { cases 12; mock ahead = x; expect pace() == 0; }", &["12 is not a value"]),
        ("test t of Car { given pace = 1; }", &["expected a variable", "no `expect`"]),
        ("", &["no test to run"]),
    ] {
        let ran = with_car(test).run(&["test", "model.pns"]);
        assert!(ran.status == 2 && words.iter().all(|it| ran.err.contains(it)), "{test}: {}", ran.err);
    }
}

#[test]
fn generated_cases_take_every_feasible_path_and_pass() {
    let test = |cases: &str| {
        format!(
            "test t(here: Cell, there: Cell, wanted: 0..=2) of Car {{ {cases} given at = here; mock ahead = there; expect pace() == wanted; }}"
        )
    };
    let statuses = |folder: &Folder| {
        let report = folder.json(&["test", "model.pns", "--generate"]);
        report["tests"][0]["paths"]
            .as_array()
            .unwrap()
            .iter()
            .map(|path| path["status"].as_str().unwrap().to_owned())
            .collect_vec()
    };
    let folder = with_car(&test("cases (3, 3, 0);"));
    assert_eq!(statuses(&folder), ["generated", "infeasible", "covered"]);
    assert_eq!(folder.run(&["test", "model.pns", "--generate", "-o", "cases.csv"]).status, 0);
    assert_eq!(folder.read("cases.csv"), "here,there,wanted\n3,3,0\n0,5,2\n");
    folder.write("model.pns", format!("{CAR}\n{}", test("cases from \"cases.csv\";")));
    assert_eq!(statuses(&folder), ["covered", "infeasible", "covered"]);
    assert_eq!(folder.run(&["test", "model.pns"]).status, 0);
}

#[test]
fn no_path_is_hidden_by_a_loop_a_fault_or_a_clause() {
    let generate = |body: &str, cases: &str| {
        let folder = Folder::model(&format!(
            "component C {{ var c: 0..=2 = 0; provides f(n: 0..=9) -> 0..=1 {{ {body} return 0; }} }}
            test t(n: 0..=9) of C {{ cases {cases}; expect f(n) >= 0; }}"
        ));
        let ran = folder.run(&["test", "model.pns", "--generate"]);
        let lines = ran.out.lines().filter_map(|line| line.strip_prefix("  - ").map(String::from));
        (
            ran.status,
            lines
                .map(|line| {
                    line.split(" at ").next().unwrap().to_owned()
                        + line.rsplit_once(';').map_or("", |it| it.1)
                })
                .collect_vec(),
        )
    };
    let has = |(_, lines): &(i32, Vec<String>), start: &str, end: &str| {
        lines.iter().any(|line| line.starts_with(start) && line.ends_with(end))
    };
    let looping = generate("let i = 0; while i < n { i = i + 1; } if i == 5 { return 1; }", "0, 1, 2, 3");
    assert!(looping.0 == 3 && has(&looping, "unknown", ""), "{looping:?}");
    let faulting = generate("if n == 3 { c = n; if c > 0 { return 1; } }", "0");
    assert!(has(&faulting, "it faults", "n = 3"), "{faulting:?}");
    let dividing = generate("if 3 / n > 1 { return 1; }", "1, 2");
    assert!(has(&dividing, "it faults", "n = 0"), "{dividing:?}");
    let asserting = generate("assert n != 0; if n < 2 { return 1; }", "2");
    assert!(
        has(&asserting, "not covered", "n = 1") && has(&asserting, "it faults", "n = 0"),
        "{asserting:?}"
    );
}

#[test]
fn a_file_of_cases_is_whole_or_refused() {
    let folder =
        with_car("test t(at: Cell) of Car { cases from \"a.csv\"; mock ahead = at; expect pace() < 3; }");
    folder.write("a.csv", "at,note\n1,\"5 inch\n2,x\n");
    let ran = folder.run(&["test", "model.pns"]);
    assert!(ran.status == 2 && ran.err.contains("never closed"), "{}", ran.err);
    let folder = with_car("test t(pair: (Cell, bool)) of Car { mock ahead = pair.0; expect pace() < 3; }");
    let ran = folder.run(&["test", "model.pns", "--generate", "-o", "a.csv"]);
    assert!(ran.status == 2 && ran.err.contains("has parts"), "{}", ran.err);
}

fn rust_tests(folder: &Folder, main: &str) -> String {
    assert_eq!(folder.run(&["test", "model.pns", "--export", "rust", "-o", "cases.rs"]).status, 0);
    folder.write("main.rs", format!("include!(\"cases.rs\");\n{main}"));
    let rustc = Command::new("rustc")
        .args(["--test", "--edition=2021", "main.rs"])
        .current_dir(folder.path())
        .output()
        .unwrap();
    assert!(rustc.status.success(), "{}", String::from_utf8_lossy(&rustc.stderr));
    String::from_utf8(Command::new(folder.path().join("main")).output().unwrap().stdout).unwrap()
}

#[test]
fn an_export_keeps_arguments_the_order_of_calls_and_all_needs() {
    let folder = Folder::model(
        "type Tenths = real 0.0..=1.0 step 0.1;
        component Log(scale: 1..=3) {
            requires lock(); requires write(); requires alarm(n: 0..=3);
            provides save(n: 0..=3) -> Tenths { lock(); write(); if n == 0 { alarm(n); } return 0.1 * n * scale; }
        }
        test t(scale: 1..=3) of Log(scale) { cases 1, 2; mock lock; mock write; mock alarm; expect save(3) > 0.0; }",
    );
    let exported: Value =
        serde_json::from_str(&folder.run(&["test", "model.pns", "--export", "json"]).out).unwrap();
    assert_eq!(exported["cases"][1]["component"], "Log(2)");
    let out = rust_tests(
        &folder,
        "struct Real { locks_first: bool }
        impl log_1::Component for Real {
            fn save(&mut self, needs: &mut dyn log_1::Needs, n: i64) -> f64 {
                if self.locks_first { needs.lock(); needs.write() } else { needs.write(); needs.lock() }
                if n == 0 { needs.alarm(n) }
                0.1 * n as f64
            }
        }
        mod right { use super::*; log_1_tests!(Real { locks_first: true }); }
        mod wrong { use super::*; log_1_tests!(Real { locks_first: false }); }",
    );
    assert!(out.contains("wrong::t_1 ... FAILED") && out.contains("1 passed; 1 failed"), "{out}");
}

#[test]
fn exported_cases_tell_a_right_implementation_from_a_wrong_one() {
    let test =
        "test t(there: Cell) of Car { cases 6, 7; given at = 2; mock ahead = there; expect pace() != 1; }";
    let folder = with_car(test);
    let exported: Value =
        serde_json::from_str(&folder.run(&["test", "model.pns", "--export", "json"]).out).unwrap();
    let asked = json!([{ "service": "ahead", "arguments": { "from": 2 }, "result": 7, "needs": [] }]);
    assert_eq!(
        exported["cases"][1]["calls"],
        json!([{ "service": "pace", "arguments": {}, "result": 2, "needs": asked }])
    );
    assert_eq!(exported["cases"][1]["then"], json!({ "at": 2, "mode": "Fast" }));

    let out = rust_tests(
        &folder,
        r#"struct Real { at: i64, mode: &'static str, gap: i64 }
        impl car::Component for Real {
            fn get_at(&self) -> i64 { self.at }
            fn set_at(&mut self, value: i64) { self.at = value }
            fn get_mode(&self) -> &'static str { self.mode }
            fn set_mode(&mut self, value: &'static str) { self.mode = value }
            fn pace(&mut self, needs: &mut dyn car::Needs) -> i64 {
                if needs.ahead(self.at) - self.at > self.gap { self.mode = "Fast"; 2 } else { 0 }
            }
        }
        mod right { use super::*; car_tests!(Real { at: 0, mode: "", gap: 4 }); }
        mod wrong { use super::*; car_tests!(Real { at: 0, mode: "", gap: 3 }); }"#,
    );
    assert!(out.contains("wrong::t_1 ... FAILED") && out.contains("3 passed; 1 failed"), "{out}");

    let failing = with_car(&test.replace("!= 1", "== 1")).run(&["test", "model.pns", "--export", "json"]);
    assert!(failing.status == 2 && failing.out.is_empty() && failing.err.contains("does not pass"));
}
