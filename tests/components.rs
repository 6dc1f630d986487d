//! Components through the real command: what traces say, merging, races, tests and refinement.

use std::process::Command;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::command::{Folder, project_file};
use crate::support::seeds::{Tried, for_seeds};

fn results(report: &Value, run: usize) -> &Vec<Value> {
    report["runs"][run]["results"].as_array().unwrap_or_else(|| panic!("{report}"))
}

fn result<'a>(report: &'a Value, run: usize, name: &str) -> &'a Value {
    results(report, run)
        .iter()
        .find(|it| it["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {report}"))
}

fn verdicts(report: &Value, run: usize) -> String {
    results(report, run)
        .iter()
        .map(|it| format!("{}={}", it["name"].as_str().unwrap(), it["verdict"].as_str().unwrap()))
        .join(" ")
}

const SHOP: &str = "
    param asked: int = 1;
    param given: int = 1;
    component Store {
        var stock: 0..=3 = 3;
        invariant left: stock > 0;
        provides take(n: 0..=4) -> 0..=4 pre enough: n <= stock post fair: result <= n { stock = stock - n; return given; }
    }
    component Buyer {
        requires take(n: 0..=4) -> 0..=4 post got: result == n or n == 3;
        run { let some_more = take(asked); assert some_more < 2; }
    }
    scenario Shop { instance store = Store; instance buyer = Buyer; link buyer.take -> store.take; }";

#[test]
fn a_broken_contract_names_its_clause_and_who_is_to_blame() {
    let folder = Folder::model(SHOP);
    for (asked, given, clause, blame) in [
        (4, 1, "the precondition `enough` of `store.take`", "the caller, `buyer.run`"),
        (1, 2, "the postcondition `fair` of `store.take`", "the provider, `store.take`"),
        (
            1,
            0,
            "the postcondition `got` of `buyer.take`",
            "the link: `buyer.take` assumes more than `store.take` promises",
        ),
        (2, 2, "the assertion of `buyer.run`", "`buyer.run`"),
        (3, 1, "the invariant `left` of `store`", "`store.take`"),
    ] {
        let report = folder.json(&[
            "verify",
            "model.pns",
            "-D",
            &format!("asked={asked}"),
            "-D",
            &format!("given={given}"),
        ]);
        let explanation = &result(&report, 0, "contracts")["explanation"];
        assert_eq!((&explanation["clause"], &explanation["blame"]), (&json!(clause), &json!(blame)));
    }
    assert_eq!(folder.run(&["verify", "model.pns"]).status, 0);
}

#[test]
fn a_trace_shows_statements_and_variables_only() {
    let report = Folder::model(SHOP).json(&["verify", "model.pns", "--check", "always store.stock == 3"]);
    let (trace, list) = (&results(&report, 0)[0]["trace"], |value: &Value| value.as_array().unwrap().clone());
    let steps = list(&trace["steps"]);
    let effects = steps.iter().flat_map(|step| list(&step["statements"])).map(|it| it["effect"].clone());
    assert_eq!(effects.take(2).collect_vec(), ["calls store.take(n: 1)", "store.stock = 2"]);
    let tokens = steps.iter().flat_map(|step| [&step["added"], &step["removed"]]).chain([&trace["start"]]);
    let places = tokens.filter_map(Value::as_array).flatten().map(|it| it["place"].as_str().unwrap());
    assert_eq!(places.unique().collect_vec(), ["store.stock"]);
}

/// A statement on one line, over the variables `a` to `d` and the local `x`.
fn statement(random: &mut fastrand::Rng, depth: u32) -> String {
    let mut name = || ["a", "b", "c", "d", "x", "x"][random.usize(..6)];
    let (target, one, other) = (name(), name(), name());
    let (number, kind) = (random.u8(..3), random.u8(..if depth == 0 { 9 } else { 16 }));
    let mut inner = || statement(random, depth - 1);
    match kind {
        0 | 1 => format!("{target} = ({one} + 1) % 3;"),
        2 => format!("{target} = {number};"),
        3 => format!("{target} = {one} + {other};"),
        4 => format!("{target} = next_of({one});"),
        5 => format!("assert {one} + {other} < 4;"),
        6 => format!("choose y: 0..=1; {target} = y;"),
        7 => format!("x = {one};"),
        8 => format!("select {{ when {one} != {number} {{}} }}"),
        9 | 10 => format!("if {one} == {number} {{ {} }} else {{ {} }}", inner(), inner()),
        11 | 12 => {
            format!("select {{ when {one} <= {number} {{ {} }} when {one} >= 1 {{ {} }} }}", inner(), inner())
        }
        13 => format!("while {one} != {number} {{ {} }}", inner()),
        14 => format!("atomic {{ {} {} }}", statement(random, 0), statement(random, 0)),
        _ => format!("loop {{ {} {} }}", inner(), inner()),
    }
}

fn random_program(random: &mut fastrand::Rng) -> String {
    let mut block = |name| {
        let statements = (0..random.usize(1..5)).map(|_| statement(random, 2)).join("\n");
        format!("run {name} {{ let x: 0..=2 = 0;\n{statements}\n}}")
    };
    let (one, other) = (block("one"), block("other"));
    let fairness = ["", "fair p.one;", "fair p.one, p.other;"][random.usize(..3)];
    format!(
        "param counted: bool = false;
        component Program {{ var a: 0..=2 = 0; var b: 0..=2 = 0; var c: 0..=2 = 0; var d: 0..=2 = 0;
        provides next_of(n: 0..=2) -> 0..=2 post result != old(c) or n != 1 {{ select {{ when n < 2 {{ return n + 1; }} when n > c {{ return 0; }} }} }}
        {one}\n{other}\n}}
        scenario Random {{ instance p = Program; {fairness} vary counted in bool; if counted {{ check steps: next true; }}
        check alive: never deadlock;
        check low: always p.a < 2;
        check comes: eventually p.a == 1;
        check again: always possibly p.a == 0;
        check settles: eventually always p.a != 1;
        check ends: always (deadlock implies p.a == 0);
        check forks: possibly (p.a == 1 and (possibly p.a == 0) and (possibly p.a == 2));\n}}"
    )
}

#[test]
fn merging_changes_no_verdict() {
    for_seeds(30, random_program, |text| {
        let report = Folder::model(text).json(&["verify", "model.pns", "--engine", "explicit"]);
        if report["runs"].as_array().unwrap().is_empty() {
            return Ok(Tried::Skipped);
        }
        // A net whose types rule out every fault has no `in_range`.
        let [merged, whole] = [0, 1]
            .map(|run| verdicts(&report, run).replace("steps=holds ", "").replace(" in_range=holds", ""));
        if merged == whole && !merged.contains("unknown") {
            Ok(Tried::Agreed)
        } else {
            Err(format!("{merged}\n{whole}"))
        }
    });
}

#[test]
fn the_engines_agree_on_components() {
    for_seeds(12, random_program, |text| {
        let folder = Folder::model(text);
        let verify = |engine| {
            folder.json(&[
                "verify",
                "model.pns",
                "-D",
                "counted=false",
                "--engine",
                engine,
                "--time-limit",
                "2",
            ])
        };
        let explicit = verify("explicit");
        if explicit["runs"].as_array().unwrap().is_empty() {
            return Ok(Tried::Skipped);
        }
        for engine in ["symmetric", "diagrams", "structural"] {
            let report = verify(engine);
            for (ours, theirs) in results(&explicit, 0).iter().zip(results(&report, 0)) {
                let both = [&ours["verdict"], &theirs["verdict"]];
                if theirs["internal_error"] == true
                    || (both[0] != both[1] && both.iter().all(|it| *it != "unknown"))
                {
                    return Err(format!("{engine}: {theirs}"));
                }
            }
        }
        Ok(Tried::Agreed)
    });
}

#[test]
fn a_component_has_no_more_states_than_a_careful_net() {
    let report = Folder::model(
        "component Car(start: 0..=9) {
            var at: 0..=9 = start;
            requires ahead() -> 0..=9;
            provides position() -> 0..=9 { return at; }
            provides pace() -> 0..=1 { let gap = ahead() - at; if gap > 1 { return 1; } else { return 0; } }
            run { loop { let by = pace(); at = at + by; } }
        }
        component Wall { provides position() -> 0..=9 { return 9; } }
        scenario Components {
            instance wall = Wall; instance first = Car(3); instance last = Car(0);
            link first.ahead -> wall.position; link last.ahead -> first.position;
            check apart: always last.at < first.at;
        }
        scenario Careful {
            place first: 0..=9 = [3]; place last: 0..=9 = [0]; place idle = 1; place by: 0..=1;
            transition lead { take first(x); put first(min(x + 1, 8)); }
            transition look { take idle; read first(x), last(y); put by(if x - y > 1 { 1 } else { 0 }); }
            transition follow { take by(n), last(y); put last(y + n), idle; }
        }",
    )
    .json(&["states", "model.pns"]);
    let [components, careful] =
        [0, 1].map(|run| report["runs"][run]["states"].as_str().unwrap().parse::<u32>().unwrap());
    assert!(components <= careful, "{components} against {careful}");
}

#[test]
fn the_platoon_has_three_faults_and_is_mended() {
    let (folder, [printed, mended]) = (
        Folder::model(""),
        ["as_printed", "platoon"].map(|it| project_file(&format!("examples/platoon/{it}.pns"))),
    );
    let report = folder.json(&["verify", &printed]);
    assert_eq!(verdicts(&report, 0), "alive=fails contracts=holds returns=fails in_range=holds");
    let negative = &result(&report, 1, "contracts")["explanation"];
    assert_eq!(negative["clause"], "the postcondition `in_limits` of `vehicle.compute_speed`");
    assert!(negative["values"]["result"].as_str().unwrap().starts_with('-'));
    let sample = folder.json(&["test", &printed]);
    assert_eq!(result(&sample, 0, "contracts")["explanation"]["values"]["compute_speed(safe)"], "0");

    for command in ["verify", "test"] {
        let ran = folder.run(&[command, &mended]);
        assert_eq!((ran.status, ran.err.as_str()), (0, ""), "{}", ran.out);
    }
    let [printed, mended] = [printed, mended].map(|file| {
        let report = folder.json(&["test", "--generate", &file]);
        let paths = report["tests"][0]["paths"].as_array().unwrap();
        let count = |wanted: &dyn Fn(&Value) -> bool| paths.iter().filter(|path| wanted(path)).count();
        [
            count(&|it| it["waits"].is_null()),
            count(&|it| it["status"] == "infeasible"),
            count(&|it| it["waits"].is_object()),
        ]
    });
    assert_eq!((printed, mended), ([9, 5, 2], [9, 4, 0]));
}

#[test]
fn a_race_is_an_update_that_no_order_explains() {
    for (update, finding) in [
        ("let m = n; n = m + 1;", Some("is 2, but it is 3 if the two take turns")),
        ("if n > 0 { n = n - 1; }", Some("faults, but it is 0 if the two take turns")),
        (
            "lock(); let m = n; held = false; lock(); n = m + 1; held = false;",
            Some("is 2, but it is 3 if the two take turns"),
        ),
        (
            "if n < 2 { atomic { n = n + 1; assert n < 3; } }",
            Some("breaks a clause, but it is 2 if the two take turns"),
        ),
        ("let m = n; ask(); n = m + 1;", Some("is 2, but it is 3 if the two take turns")),
        ("lock(); let m = n; ask(); n = m + 1; held = false;", None),
        ("atomic { let m = n; n = m + 1; }", None),
        ("lock(); let m = n; n = m + 1; held = false;", None),
        ("if n > 0 { n = 2; }", None),
    ] {
        let folder = Folder::model(&format!(
            "component Shared {{
                var n: 0..=3 = 1;
                var held: bool = false;
                provides lock() {{ atomic {{ select {{ when not held {{ held = true; }} }} }} }}
                var asked: bool = false;
                provides ask() {{ asked = true; select {{ when not asked {{}} }} }}
                run clerk {{ loop {{ select {{ when asked {{ asked = false; }} }} }} }}
                provides update() {{ {update} }}
                for _i in 0..2 {{ run {{ update(); }} }}
            }}
            scenario Two {{ instance shared = Shared; }}"
        ));
        let report = folder.json(&["races", "model.pns"]);
        let race = result(&report, 0, "no race on shared.n");
        assert_eq!(
            (race["explanation"]["finding"].as_str(), race["other_trace"].is_object()),
            (finding, finding.is_some()),
            "{update}"
        );
        assert_eq!(folder.run(&["races", "model.pns"]).status, i32::from(finding.is_some()), "{update}");
    }
}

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

#[test]
fn a_module_refines_another_if_no_context_can_tell() {
    let folder = Folder::model(
        "module Queue(size: int) {
            place held: list(bool, max: size) = [[]];
            pub transition store(x: bool) { take held(q); when len(q) < size; put held(q + [x]); }
            pub transition fetch(x: bool) { take held([x, ..q]); put held(q); }
        }
        module Chain {
            instance a = Queue(1); instance b = Queue(1);
            fuse a.fetch, b.store;
            pub store = a.store; pub fetch = b.fetch;
        }
        module Heap {
            place held: bool; place room = 2;
            pub transition store(x: bool) { take room; put held(x); }
            pub transition fetch(x: bool) { take held(x); put room; }
        }
        module Leaky { place n: 0..=0 = [0]; pub transition store(x: bool) { take n(k); put n(k + 1); } pub passive transition fetch(x: bool) { when false; } }
        component Wrong { run { assert false; } }
        module Breaks { instance heap = Heap; instance wrong = Wrong; pub store = heap.store; pub fetch = heap.fetch; }
        module Half { pub transition store(x: 0..=1) {} }
        module Open { pub place door; }",
    );
    let compare =
        |detailed, abstracted| folder.json(&["refines", "model.pns", detailed, abstracted, "--deadlocks"]);
    assert_eq!(verdicts(&compare("Chain", "Queue(2)"), 0), "traces=holds deadlocks=holds");
    assert_eq!(verdicts(&compare("Queue(2)", "Chain"), 0), "traces=holds deadlocks=holds");
    let smaller = compare("Queue(1)", "Queue(2)");
    assert_eq!(verdicts(&smaller, 0), "traces=holds deadlocks=fails");
    assert_eq!(result(&smaller, 0, "deadlocks")["trace"]["steps"].as_array().unwrap().len(), 1);
    let unordered = compare("Heap", "Queue(2)");
    let steps = result(&unordered, 0, "traces")["trace"]["steps"].as_array().unwrap();
    assert_eq!(steps.iter().map(|step| &step["transition"]).collect_vec(), ["store", "store", "fetch"]);
    assert_eq!(
        result(&compare("Leaky", "Heap"), 0, "traces")["explanation"]["finding"],
        "faults, and `Heap` does not"
    );
    for (detailed, abstracted, status, words) in [
        ("Chain", "Heap", 0, ""),
        ("Heap", "Chain", 1, ""),
        ("Breaks", "Heap", 1, ""),
        ("Breaks", "Breaks", 0, ""),
        ("Half", "Heap", 2, "no `pub` transition `fetch`"),
        ("Heap", "Half", 2, "different types"),
        ("Heap", "Open", 2, "`door` is a place"),
        ("Heap", "Missing", 2, "no `Missing`"),
    ] {
        let ran = folder.run(&["refines", "model.pns", detailed, abstracted]);
        assert!(
            ran.status == status && ran.err.contains(words),
            "{detailed}, {abstracted}: {}{}",
            ran.out,
            ran.err
        );
    }
}

#[test]
fn a_coarse_sampling_may_miss_a_peak() {
    let folder = Folder::model(
        "type Coarse = real 0.0..=20.0 step 10.0;
        type Fine = real 0.0..=20.0 step 5.0;
        fn coarse_brake(v: Coarse) -> real 0.0..=40.0 step 10.0 round up { v * v / 16.0 }
        fn fine_brake(v: Fine) -> real 0.0..=40.0 step 1.0 round up { v * v / 16.0 }
        fn coarse_hump(v: Coarse) -> Fine round up { max(v * (10.0 - v), 0.0) / 2.0 }
        fn fine_hump(v: Fine) -> Fine round up { max(v * (10.0 - v), 0.0) / 2.0 }",
    );
    assert_eq!(folder.run(&["refines", "model.pns", "fine_brake", "coarse_brake"]).status, 0);
    let ran = folder.run(&["refines", "model.pns", "fine_hump", "coarse_hump"]);
    assert!(
        ran.status == 1 && ran.out.contains("`fine_hump(5.0)` is 15.0, but `coarse_hump(0.0)` is 0.0"),
        "{}",
        ran.out
    );
}
