//! Completion and signature help, on text that is half typed.

use itertools::Itertools;
use serde_json::{Value, json};

use super::client::{list, text};
use super::{NONE, editor};

fn items(marked: &str) -> Vec<Value> {
    list(&editor().ask_at("completion", &format!("use parts::*;\n{marked}"))["items"]).into()
}

fn offered(marked: &str) -> Vec<String> {
    items(marked).iter().map(|item| text(&item["label"]).into()).collect()
}

fn in_scenario(statement: &str) -> Vec<String> {
    offered(&format!(
        "scenario S {{\ninstance b = Barrier;\ninstance p = Plain;\nplace own: Lane;\n{statement}\n}}"
    ))
}

#[test]
fn a_fusion_is_offered_only_what_fits() {
    assert_eq!(in_scenario("fuse p.lanes, $0"), ["own", "b.open"]);
    assert_eq!(in_scenario("fuse p.lanes, b.$0"), ["open"]);
    assert_eq!(in_scenario("fuse p.go, $0;"), ["b.pass"]);
}

#[test]
fn assembly_sees_public_members_and_checks_see_all() {
    assert_eq!(in_scenario("init b.$0"), ["open", "speeds"]);
    assert_eq!(in_scenario("check c: always b.h$0"), ["size", "open", "speeds", "hidden", "pass"]);
}

#[test]
fn an_arc_is_offered_places_with_their_patterns() {
    let found = items(
        "module M { place at: (Lane, Speed, Lane); place free; transition t {\n take $0\n put free; } }",
    );
    let snippets = found.iter().map(|item| text(&item["textEdit"]["newText"])).collect_vec();
    assert_eq!(snippets, ["at(${1:lane}, ${2:speed}, ${3:_})", "free"]);
}

#[test]
fn values_of_the_expected_type_come_first() {
    let found = offered("module M { place p: Lane; transition t(v: Speed, l: Lane) { put p($0");
    assert_eq!(found[..4], ["Ramp", "Main", "l", "v"]);
    assert_eq!(offered("const A = Lane::$0"), ["Ramp", "Main"]);
    assert_eq!(offered("fn f(s: Spot) -> bool { if s.$0 }"), ["lane", "cell"]);
}

#[test]
fn arguments_are_offered_by_name() {
    assert_eq!(offered("const A = braking(lane: Ramp, $0);")[0], "v: ");
    assert_eq!(in_scenario("instance c = Barrier($0")[0], "size: ");
}

#[test]
fn a_param_is_offered_the_modules_that_have_its_interface() {
    assert_eq!(offered("param gate: Gate = $0;"), ["Barrier"]);
    assert_eq!(offered("param gate: Gate;\nscenario S { vary gate in [$0]; }"), ["gate", "Barrier"]);
}

#[test]
fn each_statement_is_offered_its_own_kind_of_name() {
    assert_eq!(in_scenario("transition t {} expand t into $0"), ["b", "p", "t"]);
    assert_eq!(in_scenario("transition t { for each $0 }"), ["b", "p", "own"]);
    assert_eq!(in_scenario("transition t {} check c: enabled($0")[0], "t");
    assert_eq!(in_scenario("place q: (bool, $0")[..3], ["Lane", "Speed", "Spot"]);
    assert_eq!(offered("module M: $0 {}"), ["Gate"]);
    assert_eq!(offered("param n: int = 1;\nconst A = 1;\nscenario S { vary $0 }"), ["n"]);
    assert_eq!(offered("fn f(v: Speed) -> Speed round $0 { v }"), ["up", "down", "nearest"]);
    for rest in ["$0", "$0)", "lane: Ramp, c$0: 1)"] {
        assert_eq!(offered(&format!("fn f(s: Spot) -> Spot {{ s with ({rest} }}")), ["lane", "cell"]);
    }
}

#[test]
fn of_very_many_names_those_that_match_are_offered() {
    let modules = (0..300).map(|number| format!("module Part{number} {{}}\n")).join("");
    let mut editor = editor();
    let found = editor.ask_at("completion", &format!("{modules}scenario S {{ instance p = p29$0 }}"));
    let labels = list(&found["items"]).iter().map(|item| text(&item["label"])).collect_vec();
    assert_eq!(labels[..4], ["Part29", "Part129", "Part209", "Part219"]);
    assert_eq!((labels.len(), &found["isIncomplete"]), (21, &json!(true)));
    let found = offered(&format!("{modules}module M {{ transition t(x: bool) {{ when $0 }} }}"));
    assert!(found.contains(&"x".into()) && !found.contains(&"Part1".into()));
}

#[test]
fn imports_statements_and_comments() {
    assert_eq!(offered("use $0"), ["parts", "std"]);
    assert_eq!(
        offered("use parts::{Lane, $0"),
        ["Lane", "Speed", "Spot", "braking", "Gate", "Barrier", "Plain"]
    );
    assert_eq!(offered("mod$0")[..3], ["use", "param", "module"]);
    assert_eq!(offered("module M { if true { pub $0 } }")[..2], ["place", "transition"]);
    assert_eq!(offered("module M { transition t { if true {} $0 } }")[..2], ["take", "put"]);
    assert_eq!(offered("component C { run { loop {} } $0 }")[..2], ["var", "invariant"]);
    assert_eq!(offered("component C { run { select { when true { if true { $0 } } } } }")[0], "return");
    assert_eq!(offered("component C { run { automaton { state A { $0 } } } }"), ["when", "receive"]);
    assert_eq!(offered("test t of C(1) { $0 }")[..2], ["given", "mock"]);
    assert_eq!(offered("interface I { place p; $0 }"), ["place", "transition"]);
    assert_eq!(offered("// a $0"), NONE);
}

#[test]
fn a_signature_marks_the_argument_at_hand() {
    let mut editor = editor();
    let mut help = |marked: &str| {
        let help = editor.ask_at("signatureHelp", &format!("use parts::*;\n{marked}"));
        let signature = &help["signatures"][0];
        json!([
            signature["label"],
            signature["parameters"][help["activeParameter"].as_u64().unwrap() as usize]["label"]
        ])
    };
    assert_eq!(
        help("const A = braking(max(1, 2), $0"),
        json!(["braking(v: Speed, lane: Lane) -> int", [18, 28]])
    );
    assert_eq!(help("const A = braking(lane: Ramp, v: 1$0);")[1], json!([8, 16]));
    assert_eq!(
        help("module M { place p: (Lane, bool); transition t { take p($0) } }"),
        json!(["p(Lane, bool)", [2, 6]])
    );
}

#[test]
fn the_closest_of_very_many_matches_come_first() {
    let modules = (0..300).map(|number| format!("module Cellar{number} {{}}\n")).join("");
    let model = format!("{modules}module Cart {{}}\nmodule Car {{}}\nscenario S {{ instance p = Car$0 }}");
    assert_eq!(offered(&model)[..2], ["Car", "Cart"]);
}
