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

    assert_eq!(folder.run(&["test", "model.pns", "--export", "rust", "-o", "cases.rs"]).status, 0);
    folder.write(
        "main.rs",
        r#"include!("cases.rs");
        struct Real { at: i64, mode: &'static str, gap: i64 }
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
    let rustc = Command::new("rustc")
        .args(["--test", "--edition=2021", "main.rs"])
        .current_dir(folder.path())
        .output()
        .unwrap();
    assert!(rustc.status.success(), "{}", String::from_utf8_lossy(&rustc.stderr));
    let out = String::from_utf8(Command::new(folder.path().join("main")).output().unwrap().stdout).unwrap();
    assert!(out.contains("wrong::t_1 ... FAILED") && out.contains("3 passed; 1 failed"), "{out}");

    let failing = with_car(&test.replace("!= 1", "== 1")).run(&["test", "model.pns", "--export", "json"]);
    assert!(failing.status == 2 && failing.out.is_empty() && failing.err.contains("does not pass"));
}
