use serde_json::json;

use super::{assert_says, assert_shows};
use crate::support::command::Folder;

const BRAKING: &str = r#"type Speed = real 0.0..=30.0 step 10.0;
type Distance = real 0.0..=50.0 step 10.0;
fn braking(v: Speed) -> Distance round up { v * v / 16.0 }
fn twice(v: Speed) -> real { 2.0 * braking(v) }
fn label(on: bool) -> string { if on { "=1+1" } else { "off" } }
fn endless(n: int) -> int { n }"#;

#[test]
fn a_table_has_its_rows_and_its_worst_errors() {
    let folder = Folder::model(BRAKING);
    let tables = |more: &[&str]| folder.run(&[&["tables", "model.pns"], more].concat());
    let rows = "v,result,exact,error,fault\n0.0,0.0,0.0,0.0,\n10.0,10.0,6.25,3.75,\n20.0,30.0,25.0,5.0,\n30.0,,,,60.0 is not a value of";
    assert!(tables(&["--function", "braking", "--format", "csv"]).out.starts_with(rows));
    // At 15 m/s the law gives 14.0625 m, and the row for 20 m/s gives 30 m.
    assert_says(
        &tables(&[]),
        0,
        &[
            "braking 4 1 +5 at braking(20.0) +15.9375 at braking(15.0)",
            "+10 at twice(20.0)",
            "endless no table",
        ],
    );
    assert_shows(
        &tables(&["--function", "braking", "--format", "svg"]).out,
        &["v", "worst error: +15.9375 at braking(15.0)"],
    );
    assert!(tables(&["--function", "label", "--format", "csv"]).out.lines().all(|line| !line.contains(",=")));
    assert_says(&tables(&["--format", "csv"]), 2, &["`--function`"]);
    assert_says(&tables(&["--function", "brakng"]), 2, &["`braking`"]);
}

#[test]
fn resampling_finds_a_verdict_that_depends_on_the_grid() {
    let folder = Folder::model(
        "type X = real 0.0..=4.0 step 2.0;
         scenario S {
             place at: X = [0.0];
             transition jump(to: X) { take at(_); put at(to); }
             check misses: always forall at(x) => x <= 0.0 or x >= 1.0;
             check inside: always forall at(x) => x <= 4.0;
         }",
    );
    assert_eq!(folder.run(&["verify", "model.pns"]).status, 0);
    assert_says(&folder.run(&["verify", "model.pns", "--resample=2"]), 0, &["1/2 holds holds"]);
    let ran = folder.run(&["verify", "model.pns", "--resample", "--save-traces", "."]);
    assert_says(
        &ran,
        1,
        &["1/4 FAILS holds", "misses: depends on the grid: it holds as stated, but fails on a finer one"],
    );
    assert!(!ran.out.contains("inside: depends"));
    assert_says(&folder.run(&["replay", "model.pns", "S-misses-grid-step-1-4.json"]), 1, &["still breaks"]);
}

const POOL: &str = "param room: int;
param load: int = 3;
scenario Pool {
    place free = room;
    place waiting = load;
    transition serve { take waiting, free; }
    check enough: eventually not waiting;
}";

#[test]
fn a_search_finds_where_a_verdict_changes() {
    let folder = Folder::model(POOL);
    let search = |more: &[&str]| folder.run(&[&["search", "model.pns", "--over"], more].concat());
    assert_says(&search(&["room=0..=6"]), 0, &["0 to 2 fails 3 to 6 holds"]);
    assert_says(
        &search(&["room=0..5", "--over", "load=1,4"]),
        0,
        &["1 0 fails 1 1 to 4 holds 4 0 to 3 fails 4 4 holds"],
    );
    assert_shows(
        &search(&["room=0..5", "--over", "load=1,4", "--format", "svg"]).out,
        &["enough, for each load", "room", "holds"],
    );
    assert_eq!(
        search(&["room=2,3", "--format", "csv"]).out,
        "room,check,result,inferred\n2,enough,fails,false\n3,enough,holds,false\n"
    );
    assert_says(&search(&["room=1.0..=2.0"]), 2, &["needs a step"]);
    assert_says(&search(&["room=1,-1"]), 2, &["in the search at `room = -1`"]);
    assert_says(&search(&["room=1,2", "-D", "room=1"]), 2, &["twice"]);
}

#[test]
fn a_long_search_keeps_its_imports_and_points_at_a_late_error() {
    let folder = Folder::with(&[
        (
            "model.pns",
            "use limits::LAST; param n: int = 0;\nscenario S { place p = abs(9 / (n - LAST)); check few: always count(p) < 9; }",
        ),
        ("limits.pns", "const LAST = 230;"),
    ]);
    let search = |values: &str| folder.run(&["search", "model.pns", "--over", values]);
    assert_says(&search("n=0..230"), 0, &["0 to 228 holds 229 fails"]);
    assert_says(&search("n=0..240"), 2, &["in the search at `n = 230`", "model.pns:2:"]);
}

#[test]
fn a_search_bisects_only_when_told_and_says_so() {
    let folder = Folder::model(POOL);
    let search =
        |more: &[&str]| folder.json(&[&["search", "model.pns", "--over", "room=0..=16"], more].concat());
    let bisected = search(&["--monotonic"]);
    assert_eq!(bisected["verified"], 6);
    assert_eq!(
        bisected["results"][3],
        json!({ "name": "enough", "params": { "room": "3" }, "verdict": "holds", "inferred": false })
    );
    assert_eq!(bisected["results"][9]["inferred"], true);
    let notch = search(&["--check", "always room != 9"]);
    assert_eq!((&notch["verified"], &notch["results"][9]["verdict"]), (&json!(17), &json!("fails")));
    assert_says(
        &folder.run(&["search", "model.pns", "--over", "room=0..=16", "--monotonic"]),
        0,
        &["bisected: 6 of 17 points"],
    );
}

#[test]
fn bisection_keeps_the_runs_of_a_point_apart() {
    let folder = Folder::model(
        "param g: int; param low: bool = true;
         scenario S { vary low in [false, true]; check fits: always (if low { g > 2 } else { g < 8 }); }",
    );
    assert_says(
        &folder.run(&["search", "model.pns", "--over", "g=1..=9", "--monotonic"]),
        0,
        &["1 to 2 fails 3 to 7 holds 8 to 9 fails"],
    );
}

#[test]
fn a_map_rounds_long_figures_and_is_brief_about_what_never_changes() {
    let folder = Folder::model(
        "param speed: int;
         scenario S {
             place up = 1; place down;
             transition fail { take up; put down; rate 1; }
             transition mend { take down; put up; rate speed; }
             measure lost: steady(down);
             check alive: never deadlock; check one: always count(up) <= 1; check quick: always speed > 2;
         }",
    );
    let map = folder.run(&["search", "model.pns", "--over", "speed=2,3", "--format", "svg"]).out;
    assert_shows(&map, &["≈0.3333", "0.25", "quick", "alive, at every point"]);
}
