//! Components through the real command: what traces say, and what the examples come to.

mod abandoned;
mod cases;
mod races;
pub mod random;
mod refinement;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::support::command::{Folder, project_file};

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
