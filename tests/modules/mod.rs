//! Scenarios that are checked module by module, without their flat nets.

mod agreement;
mod random;

use pnc_modular::Summaries;
use pnc_net::Number;
use serde_json::Value;

use crate::support::command::{Folder, project_file};
use crate::support::{control, load};

fn design(text: &str) -> pnc_assemble::Design {
    let (db, loaded) = load(text);
    loaded.subjects[0].design(&db).unwrap()
}

fn results(report: &Value) -> Vec<String> {
    let told =
        |it: &Value| format!("{}={}", it["name"], it.get("verdict").unwrap_or(&it["value"])).replace('"', "");
    let runs = report["runs"].as_array().unwrap().iter();
    runs.flat_map(|run| run["results"].as_array().unwrap())
        .map(told)
        .filter(|it| it != "in_range=holds")
        .collect()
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
    for engine in ["modular", "hierarchy"] {
        assert_eq!(
            results(&Folder::model(PIPELINE).json(&["verify", "model.pns", "--engine", engine])),
            ["room=8"]
        );
    }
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
    for engine in ["modular", "hierarchy"] {
        assert_eq!(results(&folder.json(&["verify", "model.pns", "--engine", engine])), ["unseen=fails"]);
    }
}

#[test]
fn a_scenario_that_is_too_large_says_what_does_not_serve() {
    let with = |more: &str| Folder::model(&PIPELINE.replace("place sent;", &format!("place sent; {more}")));
    let ran =
        with("transition eager { take sent; priority 1; }").run(&["verify", "model.pns", "-D", "depth=40"]);
    assert!(ran.status == 2 && ran.err.contains("a priority"), "{}", ran.err);
    let ran = with("check soon: eventually sent;").run(&[
        "verify",
        "model.pns",
        "-D",
        "depth=40",
        "--only",
        "soon",
    ]);
    assert!(ran.status == 3 && ran.out.contains("not just about which markings"), "{}", ran.out);
}

fn model(name: &str) -> String {
    std::fs::read_to_string(project_file(&format!("bench/models/{name}.pns"))).unwrap()
}

fn recursive(name: &str, arguments: &[&str]) -> Value {
    let folder = Folder::model(&model(name));
    folder.json(&[&arguments[..1], &["model.pns"], &arguments[1..]].concat())
}

#[test]
fn recursions_of_2_to_the_200_parts_are_decided() {
    let decided = |name| results(&recursive(name, &["verify", "-D", "depth=200"])).join(" ");
    assert_eq!(decided("ring"), "apart=holds jams=holds");
    assert_eq!(decided("line"), "alive=holds both=fails Stage.one=holds");
    assert_eq!(decided("tree"), "alive=holds ends=holds Tree.apart=holds");
    assert_eq!(decided("convoy"), "alive=holds widest=3 spread=fails Car.safe=holds");
}

#[test]
fn a_long_trace_is_summarised_and_says_so() {
    let report = recursive("ring", &["verify", "-D", "depth=30", "--only", "jams"]);
    let note = report["runs"][0]["results"][0]["notes"][0].as_str().unwrap();
    assert!(note.starts_with("the trace has 1073741824 steps, so it is summarised"), "{note}");
    assert!(note.contains("ends with 1073741824 × `Philosopher.has_"), "{note}");
}

#[test]
fn the_states_of_a_line_are_counted_exactly() {
    // Each of the 4,096 stages is free, or holds one of two items in one of two places.
    let report = recursive("line", &["states", "-D", "depth=12"]);
    assert_eq!(report["runs"][0]["states"], Number::from(5).pow(4096).to_string());
}

#[test]
fn the_flat_engines_take_what_is_left_and_give_the_short_traces() {
    let checks = ["never deadlock", "never line.first(Red)", "eventually line.first(_)"];
    let arguments = checks.iter().flat_map(|check| ["--check", check]);
    let report =
        recursive("line", &["verify", "-D", "depth=9"].into_iter().chain(arguments).collect::<Vec<_>>());
    let [alive, short, soon] = [0, 1, 2].map(|number| &report["runs"][0]["results"][number]);
    assert_eq!((&alive["verdict"], &alive["engine"]), (&"holds".into(), &"hierarchy".into()));
    assert!(short["verdict"] == "fails" && short["trace"]["steps"][0]["transition"].is_string(), "{short}");
    assert!(soon["verdict"] == "holds" && soon["engine"] != "hierarchy", "{soon}");
}

#[test]
fn an_interface_with_thousands_of_colours_is_left_to_the_flat_engines() {
    let folder = Folder::model(
        "module Node(d: int) {
            if d == 0 { pub place bus: 0..3000; place go = 1; transition t { take go, bus(x); put bus((x + 1) % 3000); } }
            else { instance a = Node(d - 1); instance b = Node(d - 1); fuse a.bus, b.bus; pub bus = a.bus; }
        }
        scenario S { instance top = Node(9); check empty: always count(top.bus) == 0; }",
    );
    assert_eq!(results(&folder.json(&["verify", "model.pns", "--memory-limit", "500MB"])), ["empty=holds"]);
}

#[test]
fn variations_share_their_summaries() {
    let (summaries, ring) = (Summaries::default(), model("ring"));
    let explored = [6, 9].map(|depth| {
        let design = design(&ring.replace("depth: int = 2", &format!("depth: int = {depth}")));
        summaries.condense(&design, &control(1)).unwrap();
        summaries.count()
    });
    assert!(explored[0] > 0 && explored[1] == explored[0], "{explored:?}");
}
