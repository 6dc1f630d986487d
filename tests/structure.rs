//! What `pnc inspect` tells of a net.

use crate::support::command::Folder;
use crate::support::compile;

#[test]
fn a_net_with_no_unfolding_still_has_its_numbers_of_tokens() {
    let model = "type Cell = 0..3;
        scenario Road {
            place away = 2;
            place at: Cell;
            transition enter { take away; put at(0); }
            transition second { for each at(x) if x < 2 { put at(x + 1); } }
            transition leave { take at(2); put away; }
        }";
    let ran = Folder::model(model).run(&["inspect", "model.pns"]);
    assert_eq!(ran.status, 0, "{}", ran.err);
    for line in ["it has a `for each`", "count(at) <= 2\n", "count(away) + count(at) == 2\n"] {
        assert!(ran.out.contains(line), "{}", ran.out);
    }
}

const WORKSHOP: &str = "
type Size = 1..=3;
scenario Workshop {
    place idle = 2;
    place busy;
    place lock = 1;
    place sizes: Size = [1, 2];
    place scrap;
    place log;
    transition start(size: Size) { take idle; take lock; read sizes(size); absent scrap; put busy; }
    transition finish { take busy; put idle; put lock; put log; }
    transition clash { take 2 of busy; put 2 of busy; }
}";

#[test]
fn inspect_tells_the_structure_in_the_users_names() {
    let report = Folder::model(WORKSHOP).json(&["inspect", "model.pns"]);
    let items = |part: &str| -> Vec<String> {
        serde_json::from_value(report["runs"][0]["structure"][part]["items"].clone()).unwrap()
    };
    assert_eq!(
        items("bounds"),
        ["count(idle) <= 2", "count(busy) <= 1", "count(lock) <= 1", "no bound was found for log"]
    );
    assert_eq!(items("constant_places"), ["sizes", "scrap"]);
    assert_eq!(
        items("place_invariants"),
        ["count(idle) + count(busy) == 2", "count(busy) + count(lock) == 1"]
    );
    assert!(items("transition_invariants").contains(&"clash: no change".into()));
    assert_eq!(items("traps"), ["log (empty at first)", "idle, busy", "busy, lock"]);
    assert_eq!(items("siphons"), ["idle, busy", "busy, lock"]);
    assert_eq!(
        items("unused"),
        ["start: `size` is never 3", "start: it is never held back by scrap", "clash: it never fires"]
    );
}

#[test]
fn inspect_says_how_much_it_leaves_out() {
    let ran = Folder::model(WORKSHOP).run(&["inspect", "model.pns", "--list", "1"]);
    assert_eq!(ran.status, 0);
    assert!(ran.out.contains("count(idle) <= 2\n    and 3 more, which --list 4 shows"), "{}", ran.out);
}

/// The diagrams know the verdict first, but a path of 1,000 steps takes them long.
#[test]
fn a_deep_state_gets_its_trace_from_a_walk() {
    let net = compile(
        "scenario Table {
            place fork[i in 0..1000] = 1;
            place hungry[i in 0..1000] = 1;
            place has_left[i in 0..1000];
            place has_right[i in 0..1000];
            place eating[i in 0..1000];
            transition left[i in 0..1000] { take hungry[i], fork[i]; put has_left[i]; }
            transition right[i in 0..1000] { take hungry[i], fork[(i + 1) % 1000]; put has_right[i]; }
            transition add_left[i in 0..1000] { take has_right[i], fork[i]; put eating[i]; }
            transition add_right[i in 0..1000] { take has_left[i], fork[(i + 1) % 1000]; put eating[i]; }
            transition rest[i in 0..1000] { take eating[i]; put hungry[i], fork[i], fork[(i + 1) % 1000]; }
            check jams: possibly deadlock;
        }",
    )
    .unwrap();
    let options = pnc_portfolio::Options { traces: true, ..Default::default() };
    let outcome = crate::support::decide(&net, &crate::support::queries(&net)[1..], options, 2).remove(0);
    assert!(outcome.evidence.unwrap().trace.unwrap().steps.len() >= 1000);
}

#[test]
fn dives_leave_a_formula_about_steps_and_take_the_others() {
    let model = "scenario Swing {
        place up = 1;
        place down;
        transition fall { take up; put down; }
        transition rise { take down; put up; }
        check rises: always eventually fires(rise);
        check rests: eventually always up;
    }";
    let report = Folder::model(model).json(&["verify", "model.pns", "--engine", "structural"]);
    let verdict = |check: usize| report["runs"][0]["results"][check]["verdict"].clone();
    assert_eq!([0, 1].map(verdict), ["unknown", "fails"]);
}
