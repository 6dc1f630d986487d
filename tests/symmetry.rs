//! The symmetric engine against closed forms.

use itertools::Itertools;
use pnc_portfolio::{Engine, Options, Verdict};
use pnc_symmetry::Symmetries;

use crate::engines::with_traces;
use crate::support::command::Folder;
use crate::support::{compile, decide, queries};
use crate::sweep::passes_every_method;

#[test]
fn each_token_may_make_a_choice_of_its_own() {
    let text = "type Car = symmetric(3); scenario S {
        place at: (Car, 0..=2) = [(all, 0)];
        transition tick { for each at(c, x) { choose step: 0..=1; put at(c, (x + step) % 3); } }
        check spread: never at(_, 0) and at(_, 1) and at(_, 2);
        check moves: always eventually at(_, 0);
    }";
    passes_every_method(text);
}

fn counted(text: &str) -> [String; 3] {
    let run = &Folder::model(text).json(&["states", "model.pns", "--classes"])["runs"][0];
    ["states", "firings", "classes"]
        .map(|key| run[key].as_str().unwrap_or_else(|| panic!("{run}")).to_owned())
}

#[test]
fn unlabelled_structures_are_counted() {
    let grown = |size: u32, ty: &str, body: &str| {
        format!(
            "type V = {ty}({size}); scenario S {{ place e: (V, V); transition t(a: V, b: V) {{ {body} }} }}"
        )
    };
    // Directed graphs on 4 vertices, and partial injections on 7, which are partitions into paths and cycles.
    let arrows = grown(4, "symmetric", "when a != b; absent e(a, b); put e(a, b);");
    assert_eq!(counted(&arrows), ["4096", "24576", "218"]);
    let injections = grown(7, "symmetric", "absent e(a, _), e(_, b); put e(a, b);");
    assert_eq!([&counted(&injections)[0], &counted(&injections)[2]], ["130922", "110"]);
    // Binary necklaces of 12 beads.
    let beads = grown(12, "cyclic", "when b == succ(a); absent e(a, b); put e(a, b);");
    assert_eq!(counted(&beads), ["4096", "24576", "352"]);
}

#[test]
fn a_class_is_split_only_as_far_as_it_must_be() {
    let lamps = |declarations: &str, more: &str| {
        let text = format!(
            "type Lamp = enum {{ A, B, C, D, E, F }}; {declarations}
             scenario S {{ place on: Lamp; transition light(x: Lamp) {{ absent on(x); put on(x); }} {more} }}"
        );
        counted(&text)[2].clone()
    };
    let tested = |condition: &str| format!("transition test {{ read on(x); when {condition}; }}");
    // With blocks of sizes a, b, ... there are (a + 1)(b + 1)... classes.
    assert_eq!(lamps("", ""), "7");
    assert_eq!(lamps("", &tested("x == C")), "12");
    assert_eq!(lamps("", &tested("x == A or x == E")), "15");
    assert_eq!(lamps("", &tested("x < D")), "16");
    assert_eq!(lamps("fn cost(x: Lamp) -> 0..=2 { ordinal(x) % 3 }", &tested("cost(x) > 0")), "15");
    assert_eq!(
        lamps("const COST: array(Lamp, 0..=2) = [0, 1, 1, 2, 2, 2];", &tested("COST[x] > count(on)")),
        "24"
    );
    assert_eq!(lamps("", "transition pair { read on(B), on(F); }"), "15");
    assert_eq!(lamps("", "transition order { read on(x), on(y); when x < y; }"), "64");
}

const LOCK: &str = "
    param threads: int = 100000;
    type Thread = symmetric(threads);
    scenario Lock {
        place idle: Thread = all;
        place busy: Thread;
        place lock = 2;
        transition enter(t: Thread) { take idle(t), lock; put busy(t); }
        transition leave(t: Thread) { take busy(t); put idle(t), lock; }
        check alive: never deadlock;
        check alone: never exists busy(a), busy(b) => a != b;
        check rests: always eventually not busy(_);
        measure fewest: lowest(count(idle));
    }";

#[test]
fn a_hundred_thousand_threads_make_three_classes() {
    let n: u64 = 100_000;
    let (states, firings) = (1 + n + n * (n - 1) / 2, n + n * n + n * (n - 1));
    assert_eq!(counted(LOCK), [states, firings, 3].map(|count| count.to_string()));
    let results = &Folder::model(LOCK).json(&["verify", "model.pns"])["runs"][0]["results"];
    let result = |name: &str| results.as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
    assert_eq!([&result("alive")["verdict"], &result("alive")["engine"]], ["holds", "symmetric"]);
    assert_eq!(result("fewest")["value"], "99998");
    let entered =
        result("alone")["trace"]["steps"].as_array().unwrap().iter().map(|step| &step["binding"]["t"]);
    assert_eq!(entered.collect_vec(), ["Thread[0]", "Thread[1]"]);
    assert!(result("rests")["trace"]["loop"].is_number());
}

#[test]
fn identical_instances_are_interchangeable() {
    let assembled = |declarations: &str, statements: &str| {
        counted(&format!(
            "{declarations} module Lamp {{ pub place on; pub place wire; pub transition light {{ absent on; put on; }} }}
             scenario S {{ {statements} }}"
        ))
    };
    let six = |more: &str| assembled("", &format!("instance lamp[i in 0..6] = Lamp; {more}"));
    assert_eq!(six(""), ["64", "192", "7"]);
    assert_eq!(six("fuse lamp[_].wire; transition out { take lamp[_].on; }"), ["64", "193", "7"]);
    assert_eq!(six("init lamp[2].wire = 1;")[2], "12");
    // Necklaces of six beads.
    assert_eq!(six("for i in 0..6 { extend lamp[i].light { absent lamp[(i + 1) % 6].wire; } }")[2], "14");
    let two = "instance red[i in 0..3] = Lamp; instance green[i in 0..3] = Lamp;";
    assert_eq!(assembled("", two)[2], "16");
    // Three pairs, each dark, red or both.
    assert_eq!(
        assembled("", &format!("{two} for i in 0..3 {{ extend green[i].light {{ read red[i].on; }} }}"))[2],
        "10"
    );
    let by_type = "place seen: Id; instance lamp[i in Id] = Lamp; for i in Id { extend lamp[i].light { put seen(i); } }";
    assert_eq!(assembled("type Id = symmetric(5);", by_type), ["32", "80", "6"]);
    assert_eq!(
        assembled("", "instance lamp[i in 0..100] = Lamp;")[..],
        [(1u128 << 100).to_string(), (100u128 << 99).to_string(), "101".into()]
    );
}

#[test]
fn the_checks_of_identical_instances_share_one_search() {
    let net = compile(
        "module Lamp { place on; place off = 1; check plain: never on and off; transition light { take off; put on; } }
         scenario S { instance lamp[i in 0..200] = Lamp; }",
    )
    .unwrap();
    let options = Options { shortest: true, ..with_traces(Engine::Symmetric) };
    let outcomes = decide(&net, &queries(&net)[1..], options, 1);
    assert_eq!(outcomes.iter().filter(|outcome| outcome.verdict == Verdict::Truth(true)).count(), 200);
}

#[test]
fn searches_that_take_turns_end_at_the_time_limit() {
    let text = "type Id = symmetric(4); scenario S {
        place heap: Id;
        transition grow(x: Id) { put heap(x); }
        check alive: never deadlock;
        check named: never count(heap(Id[0])) > count(heap);
    }";
    let arguments = ["verify", "model.pns", "--engine", "symmetric", "--time-limit", "0.3"];
    assert_eq!(Folder::model(text).run(&arguments).status, 3);
}

#[test]
fn a_quantifier_is_checked_for_one_value_of_each_orbit() {
    let instances = |check: &str| {
        let net = compile(
            &LOCK.replace("check alive: never deadlock", &format!("check c: {check}")).replace("100000", "5"),
        )
        .unwrap();
        let mut instances = 0;
        Symmetries::of(&net, None).for_representatives(&net.properties[0].formula).visit(&mut |node| {
            instances +=
                usize::from(matches!(node.op(), pnc_net::Op::Temporal(pnc_net::Temporal::Eventually, _)));
        });
        instances
    };
    assert_eq!(instances("forall t in Thread => always eventually busy(t)"), 1);
    assert_eq!(instances("forall t in Thread => eventually (busy(t) and idle(Thread[3]))"), 2);
    assert_eq!(instances("always forall busy(a), idle(b) => eventually (idle(a) or busy(b))"), 2);
}

#[test]
fn fairness_is_owed_to_each_thread() {
    let verdict = |fairness: &str| {
        let check = format!("{fairness} check served: forall t in Thread => always eventually busy(t)");
        let text = LOCK.replace("check alive: never deadlock", &check).replace("100000", "6");
        let report = Folder::model(&text).json(&["verify", "model.pns", "--only", "served"]);
        report["runs"][0]["results"][0]["verdict"].as_str().unwrap().to_owned()
    };
    assert_eq!(["", "fair enter;", "fair strong enter;"].map(verdict), ["fails", "fails", "holds"]);
}

#[test]
fn a_range_in_pnml_is_a_colour_class_unless_the_net_computes_with_it() {
    let term = |tag: &str, parts: &[&str]| {
        format!("<{tag}>{}</{tag}>", parts.iter().map(|part| format!("<subterm>{part}</subterm>")).join(""))
    };
    let (range, sort, x) = (
        r#"<finiteintrange start="3" end="8"/>"#,
        r#"<usersort declaration="R"/>"#,
        r#"<variable refvariable="x"/>"#,
    );
    let five = format!(r#"<finiteintrangeconstant value="5">{range}</finiteintrangeconstant>"#);
    let run = |guard: String, arguments: &[&str]| {
        let (ty, arc) = (
            format!("<type><structure>{sort}</structure></type>"),
            format!("<hlinscription><structure>{x}</structure></hlinscription>"),
        );
        let folder = Folder::model("");
        let text = format!(
            r#"<pnml><net id="n" type="http://www.pnml.org/version-2009/grammar/symmetricnet"><page id="g">
            <place id="off">{ty}<hlinitialMarking><structure><all>{sort}</all></structure></hlinitialMarking></place>
            <place id="on">{ty}</place>
            <transition id="light"><condition><structure>{guard}</structure></condition></transition>
            <arc id="a" source="off" target="light">{arc}</arc><arc id="b" source="light" target="on">{arc}</arc>
            </page><declaration><structure><declarations><namedsort id="R" name="R">{range}</namedsort>
            <variabledecl id="x" name="x">{sort}</variabledecl></declarations></structure></declaration></net></pnml>"#
        );
        folder.write("lamps.pnml", &text);
        folder.json(&[arguments, &["lamps.pnml"]].concat())["runs"][0].clone()
    };
    let counts = |guard: String| {
        let run = run(guard, &["states", "--classes"]);
        [run["states"].clone(), run["classes"].clone()]
    };
    assert_eq!(counts(term("equality", &[x, x])), ["64", "7"]);
    assert_eq!(counts(term("greaterthan", &[x, &five])), ["8", "4"]);
    assert_eq!(
        counts(term("greaterthan", &[&term("addition", &[x, x]), r#"<numberconstant value="10"/>"#])),
        ["8", "8"]
    );
    let lit = run(term("greaterthan", &[x, &five]), &["verify", "--check", "never on(7)"]);
    assert_eq!(lit["results"][0]["trace"]["steps"][0]["binding"]["x"], "7");
}
