//! The two commands as a user runs them.

use serde_json::json;

use super::readers;
use crate::support::command::Folder;

const PNML_FORMATS: [&str; 3] = ["pnml", "pnml-unfolded", "pnml-inhibitors"];

const LOCK: &str = "
scenario Lock {
    place idle = 2;
    place busy;
    transition enter { take idle; absent busy; put busy; }
    transition leave { take busy; put idle; }
    check alone: always count(busy) <= 1;
    check again: always eventually not busy;
}";

fn counts(folder: &Folder, file: &str) -> [String; 2] {
    let report = folder.json(&["states", file]);
    ["states", "firings"]
        .map(|field| report["runs"][0][field].as_str().unwrap_or_else(|| panic!("{report}")).into())
}

fn succeed(folder: &Folder, command: &str) -> String {
    let ran = folder.run(&command.split(' ').collect::<Vec<_>>());
    assert_eq!(ran.status, 0, "{command}: {}", ran.err);
    ran.out
}

#[track_caller]
fn refused(folder: &Folder, command: &str, reason: &str) {
    let ran = folder.run(&command.split(' ').collect::<Vec<_>>());
    assert!(ran.status == 2 && ran.out.is_empty() && ran.err.contains(reason), "{}: {}", ran.status, ran.err);
}

/// In every format that can be read back.
#[track_caller]
fn keeps(members: &str, right: [&str; 2]) {
    let folder = Folder::model(members);
    for format in PNML_FORMATS {
        succeed(&folder, &format!("build model.pns --to {format} -o net.pnml"));
        succeed(&folder, "import net.pnml -o net.pns");
        assert_eq!([counts(&folder, "net.pnml"), counts(&folder, "net.pns")], [right; 2], "{format}");
    }
    for (format, as_pns) in readers::ALL {
        succeed(&folder, &format!("build model.pns --to {} -o net.net", format.name()));
        folder.write("net.pns", as_pns(&folder.read("net.net")));
        assert_eq!(counts(&folder, "net.pns"), right, "{format:?}");
    }
}

#[test]
fn a_guard_sees_values_and_not_positions() {
    keeps("scenario S { place p: 3..=5 = all; transition t { take p(x); when x > 3; } }", ["4", "4"]);
}

#[test]
fn a_remainder_is_never_negative() {
    keeps("scenario S { place p: 0..3 = [0]; transition t { take p(i); put p((i - 1) % 3); } }", ["3", "3"]);
}

#[test]
fn a_transition_without_an_unfolding_is_written_as_its_firings() {
    keeps(
        "scenario S { place p: 0..3 = [0, 1]; transition t { for each p(x) { put p((x + 1) % 3); } } }",
        ["3", "3"],
    );
}

#[test]
fn equal_tokens_stay_equal() {
    keeps("scenario S { place p: 0..3 = [0, 1, 2 of 2]; transition t { take 2 of p(_x); } }", ["2", "1"]);
}

#[test]
fn an_inhibitor_may_have_a_list_pattern() {
    let model = "scenario S {
        place queue: list(bool, max: 2) = [[]];
        transition push(b: bool) { take queue(q); absent queue([true, .._]); when len(q) < 2; put queue(q + [b]); }
    }";
    keeps(model, ["5", "4"]);
}

#[test]
fn isolated_nodes_survive() {
    keeps("scenario S { place p = 1; transition t {} }", ["1", "1"]);
    keeps("scenario S {}", ["1", "0"]);
}

#[test]
fn names_that_would_clash_stay_apart() {
    let model = "
        module A { place b_c = 1; transition t { take b_c; } }
        module B { place c = 1; transition t { take c; } }
        scenario S {
            instance a = A;
            instance a_b = B;
            place p: 1..=1 = all;
            place p_1 = 1;
            transition PLACE { take p(_); }
            transition tr { take p_1; }
        }";
    keeps(model, ["16", "32"]);
}

#[test]
fn names_stay_text() {
    let model = r#"scenario `S */ <b>` {
        place `</text>&"` = 1;
        place `größe`;
        transition `; } */ fn` { take `</text>&"`; put `größe`; }
        check `x */ <y> &`: possibly `größe`;
    }"#;
    keeps(model, ["2", "1"]);
    let promela = succeed(&Folder::model(model), "build model.pns --to promela");
    assert_eq!(promela.matches("/*").count(), promela.matches("*/").count());
}

#[test]
fn a_function_becomes_a_constant_place_that_two_calls_share() {
    let model = "
        type Level = 0..=2;
        fn half(n: Level) -> Level { n / 2 }
        scenario S {
            place a: Level = [2];
            place b: Level = [2];
            transition t { take a(x), b(y); put a(half(x)), b(half(y)); }
        }";
    keeps(model, ["3", "3"]);
    let folder = Folder::model(model);
    succeed(&folder, "build model.pns --to pnml -o net.pnml");
    let pns = succeed(&folder, "import net.pnml");
    assert!(pns.contains("place half: Range0_2Range0_2 = [2 of (0, 0), 2 of (1, 0), 2 of (2, 1)];"), "{pns}");
    assert_eq!(pns.matches("transition").count(), 1);
}

#[test]
fn checks_are_written_in_the_words_of_each_tool() {
    let folder = Folder::model(LOCK);
    assert_eq!(succeed(&folder, "build model.pns --to tina -o t.net"), "wrote t.net\nwrote t.ltl\n");
    let selt = [
        r#"assert ([] (busy <= 1)) "alone: TRUE" "alone: FALSE";"#,
        r#"assert ([] (<> (busy <= 0))) "again: TRUE" "again: FALSE";"#,
    ];
    assert_eq!(folder.read("t.ltl").lines().collect::<Vec<_>>(), selt);
    succeed(&folder, "build model.pns --to lola -o l.lola");
    assert_eq!(folder.read("l.again.formula"), "/* again */\n(A (G (A (F (busy <= 0)))))\n");
    succeed(&folder, "build model.pns --to greatspn -o g.net --only alone");
    assert_eq!(folder.read("g.ctl"), "% alone\nFORMULA: alone\nLANGUAGE: CTL\n(A (G (#busy <= 1)))\n\n");
    assert!(succeed(&folder, "build model.pns --to promela").contains("ltl check_again { ([] (<> "));
    succeed(&folder, "build model.pns --to pnml -o p.pnml");
    assert!(succeed(&folder, "verify p.pnml p.reachability.xml p.ctl.xml").contains("2 held"));
}

#[test]
fn what_lola_may_get_wrong_or_not_read_has_a_warning() {
    let warnings = |check: &str| {
        let folder = Folder::model(&LOCK.replace("always eventually not busy", check));
        let ran = folder.run(&["build", "model.pns", "--to", "lola", "-o", "net.lola"]);
        assert_eq!(ran.status, 0, "{}", ran.err);
        ran.err
    };
    assert_eq!(warnings("always possibly busy"), "");
    assert!(warnings("eventually always busy").contains("wrong answers to some LTL formulas"));
    assert!(warnings(&("always possibly ".repeat(20) + "busy")).contains("`again` is nested so deeply"));
}

#[test]
fn the_size_counts_only_what_can_occur() {
    let folder =
        Folder::model("scenario S { place p: 0..100 = [7, 8]; transition t { take p(x); when x > 7; } }");
    assert_eq!(succeed(&folder, "build model.pns --to size"), "2 places, 1 transition\n");
}

#[test]
fn json_has_a_version_and_the_whole_net() {
    let model = "fn twice(n: 0..2) -> 0..3 { n * 2 }
        scenario S { place p: 0..3 = [2 of 1]; transition t { for each p(x) { put p(twice(x)); } } fair t; }";
    let net: serde_json::Value = succeed(&Folder::model(model), "build model.pns --to json").parse().unwrap();
    assert_eq!([&net["format"], &net["version"]], [&json!("pnc-net"), &json!(1)]);
    assert_eq!(net["places"][0]["tokens"], json!([{ "value": "1", "count": "2" }]));
    let ty = net["places"][0]["type"].as_u64().unwrap() as usize;
    assert_eq!(net["types"][ty], json!({ "kind": "range", "low": "0", "high": "2" }));
    assert_eq!(net["transitions"][0]["for_each"][0]["arcs"][0]["token"]["op"], "call");
    assert_eq!([&net["functions"][0]["name"], &net["functions"][0]["body"]["op"]], ["twice", "*"]);
    assert_eq!(net["fairness"], json!([{ "label": 0, "strong": false }]));
}

#[test]
fn json_lists_what_is_computed_over_cells() {
    let model = "type X = real 0.0..30.0 cells 10.0;
        scenario S { place at: X = [0.0]; transition go { take at(x); when x < 20.0; put at(x + 5.0); } }";
    let net: serde_json::Value = succeed(&Folder::model(model), "build model.pns --to json").parse().unwrap();
    let tables: Vec<_> = net["functions"].as_array().unwrap().iter().map(|it| &it["body"]["rows"]).collect();
    // Half a cell on, a point is in its own cell or in the next.
    let outcomes = json!([["0", ["0", "1"]], ["10", ["0", "1"]], ["20", []]]);
    let cells = json!([["0", "0", "0"], ["0", "1", "10"], ["10", "0", "10"], ["10", "1", "20"]]);
    assert_eq!(tables, [&outcomes, &cells]);
}

#[test]
fn what_a_format_lacks_is_an_error_and_no_file_changes() {
    let folder = Folder::model(&LOCK.replace("always eventually", "always possibly"));
    folder.write("out.pml", "old");
    refused(
        &folder,
        "build model.pns --to promela -o out.pml",
        "check `again` cannot be written as `promela`",
    );
    assert_eq!(folder.read("out.pml"), "old");
    succeed(&folder, "build model.pns --to promela -o out.pml --skip again");
    assert!(folder.read("out.pml").contains("check_alone"));
    refused(&folder, "build model.pns --to promela --skip agian", "did you mean `again`?");

    folder.write(
        "model.pns",
        "scenario S { place p: 0..1000000 = [0]; transition t { for each p(x) { put p(x + 1); } } }",
    );
    refused(
        &folder,
        "build model.pns --to lola",
        "transition `t` cannot be written as `lola`: it computes with",
    );
    folder.write("model.pns", "scenario S { place p: bool = all; check c: always p(true); }");
    refused(&folder, "build model.pns --to pnml -o out.pnml", "cannot tell tokens or bindings apart");
    folder.write("model.pns", "scenario S { place p; transition t { put p; } transition u { absent p; } }");
    let unbounded = folder.run(&["build", "model.pns", "--to", "lola", "--time-limit", "0.5"]);
    assert!(unbounded.status >= 2 && unbounded.out.is_empty(), "an inhibitor needs a bound");
    folder.write("model.pns", "scenario S { place p = 20000; }");
    refused(
        &folder,
        "build model.pns --to greatspn -o out.net",
        "it counts 20000 tokens, and the most is 19999",
    );
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn one_net_is_written_and_no_input_is_replaced() {
    let folder =
        Folder::model("param n: int = 1; scenario A { place p = n; vary n in 1..=2; } scenario B {}");
    refused(&folder, "build model.pns --to json", "`--scenario A` or `--scenario B`");
    refused(&folder, "build model.pns --to json --scenario A", "as in `-D n=1`");
    succeed(&folder, "build model.pns --to pnml --scenario A -D n=2 -o legacy.pnml");
    refused(&folder, "build model.pns --to greatspn --scenario B", "name the first with `-o FILE`");
    refused(&folder, "build model.pns --to greatspn --scenario B -o out.def", "let the net's end in `.net`");
    folder.write("model.pns", "use \"legacy.pnml\" as Legacy; scenario S { instance old = Legacy; }");
    refused(&folder, "build model.pns --to pnml -o legacy.pnml", "it is one of the inputs");
    refused(&folder, "import legacy.pnml -o legacy.pnml", "it is one of the inputs");
    refused(&folder, "import model.pns", "is not PNML");
}

const DRAWN: &str = r#"<pnml><net id="n"><name><text>night shift</text></name><page id="g">
  <place id="p1"><name><text>waiting (outside)</text></name>
    <type><structure><usersort declaration="s"/></structure></type>
    <hlinitialMarking><structure><all><usersort declaration="s"/></all></structure></hlinitialMarking></place>
  <place id="p2"><name><text>count</text></name><initialMarking><text>2</text></initialMarking></place>
  <place id="p3"><name><text>told</text></name><type><structure><usersort declaration="s"/></structure></type></place>
  <transition id="t1"><name><text>let in</text></name>
    <condition><structure><inequality><variable refvariable="v"/><useroperator declaration="b"/></inequality>
    </structure></condition></transition>
  <transition id="t2"><name><text>forget</text></name><priority><text>1</text></priority></transition>
  <arc id="a1" source="p1" target="t1"><hlinscription><structure><variable refvariable="v"/></structure></hlinscription></arc>
  <arc id="a2" source="p2" target="t1"><inscription><text>2</text></inscription></arc>
  <arc id="a3" source="t1" target="p3"><hlinscription><structure><subtract>
    <all><usersort declaration="s"/></all><variable refvariable="v"/></subtract></structure></hlinscription></arc>
  <arc id="a4" source="p3" target="t2"><hlinscription><structure><variable refvariable="v"/></structure></hlinscription></arc>
  </page><declaration><structure><declarations>
    <namedsort id="s" name="worker"><cyclicenumeration>
      <feconstant id="a" name="1"/><feconstant id="b" name="old hand"/></cyclicenumeration></namedsort>
    <variabledecl id="v" name="W"><usersort declaration="s"/></variabledecl>
  </declarations></structure></declaration></net></pnml>"#;

const IMPORTED: &str = "//! Imported from drawn.pnml.

type Worker = enum { Worker1, OldHand };

scenario NightShift {
    /// waiting (outside)
    place waiting_outside: Worker = all;
    place count_ = 2;
    place told: Worker;

    transition let_in {
        take waiting_outside(w), 2 of count_;
        when w != OldHand;
        put told(i) for i in Worker if i != w;
    }

    transition forget { priority 1; take told(_); }
}
";

#[test]
fn an_import_reads_as_a_person_would_write_it() {
    let folder = Folder::with(&[("drawn.pnml", DRAWN)]);
    assert_eq!(succeed(&folder, "import drawn.pnml"), IMPORTED);
    folder.write("model.pns", IMPORTED);
    assert_eq!(folder.run(&["check", "model.pns"]).err, "");
    assert_eq!(counts(&folder, "model.pns"), ["3", "2"]);
}

#[test]
fn a_drawn_net_is_a_module() {
    let model = r#"use "drawn.pnml" as Legacy;
        scenario Two {
            instance day = Legacy;
            instance night = Legacy;
            fuse day.count, night.count;
            check one_shift: never day.told(_) and night.told(_);
        }"#;
    let folder = Folder::with(&[("drawn.pnml", DRAWN), ("model.pns", model)]);
    assert_eq!(counts(&folder, "model.pns"), ["5", "4"]);
    succeed(&folder, "verify model.pns");
}

#[test]
fn a_file_of_the_users_is_not_taken_for_a_companion() {
    let folder = Folder::model(LOCK);
    folder.write("own.ltl", "by hand");
    let ran = folder.run(&["build", "model.pns", "--to", "tina", "-o", "own.net"]);
    assert_eq!((ran.status, &*folder.read("own.ltl")), (2, "by hand"));
    assert!(ran.err.contains("`own.ltl` would be replaced"), "{}", ran.err);
    for _ in 0..2 {
        succeed(&folder, "build model.pns --to tina -o fresh.net");
    }
}
