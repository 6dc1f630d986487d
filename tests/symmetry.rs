//! The symmetric engine against the plain interpreter, brute force and closed forms.

use std::collections::HashSet;
use std::sync::Arc;

use itertools::Itertools;
use pnc_core::Question;
use pnc_net::{Bag, Class, ClassKind, Marking, Net, Type, Value};
use pnc_portfolio::{Engine, Options, Query, Verdict};
use pnc_symmetry::Symmetries;

use crate::engines::{agrees, with_traces};
use crate::support::command::Folder;
use crate::support::oracle::Graph;
use crate::support::random_net::{Features, Generator};
use crate::support::seeds::{Tried, for_seeds};
use crate::support::{compile, decide, queries};

pub fn coloured_model(random: &mut fastrand::Rng, is_temporal: bool) -> String {
    let naming = [0.0, 0.0, 0.03, 0.1][random.usize(..4)];
    let features = Features { colours: true, naming, ..Features::any(random) };
    let properties =
        if is_temporal { Generator::temporal_properties } else { Generator::reachability_properties };
    let text = Generator::new(random, features).model(|_| Vec::new(), properties);
    // A choice for each of many tokens is too much for the interpreter.
    text.lines()
        .filter(|line| !line.starts_with("for each") || !line.contains("choose") && !line.contains("noise"))
        .join("\n")
}

/// The same with more values of `Id`, so that there is something to abridge.
pub fn crowded_model(random: &mut fastrand::Rng, is_temporal: bool) -> String {
    let text = std::iter::repeat_with(|| coloured_model(random, is_temporal))
        .find(|text| text.lines().any(|line| line.starts_with("place") && line.contains("Id")))
        .unwrap();
    format!("type Id = symmetric({});\n{}", random.usize(5..=9), text.split_once('\n').unwrap().1)
}

fn symmetric() -> Options {
    Options { shortest: true, ..with_traces(Engine::Symmetric) }
}

fn abridging() -> Options {
    Options { few_twins: Some(0), ..symmetric() }
}

fn is_right(text: &str, options: Options) -> Result<Tried, String> {
    if_feasible(text, || agrees(text, options, 2, true))
}

/// Symmetric nets have many firings for their states, and the oracle's time goes by those.
pub fn if_feasible(text: &str, compare: impl FnOnce() -> Result<Tried, String>) -> Result<Tried, String> {
    let net = compile(text)?;
    match Graph::of(&net, 400).filter(|graph| graph.edges.iter().map(Vec::len).sum::<usize>() <= 1500) {
        Some(_) => match compare() {
            Err(complaint)
                if ["automaton is too large", "64 different conditions"]
                    .iter()
                    .any(|it| complaint.contains(it)) =>
            {
                Ok(Tried::Skipped)
            }
            other => other,
        },
        None => Ok(Tried::Skipped),
    }
}

#[test]
fn classes_give_the_right_verdicts_counts_and_shortest_traces() {
    for_seeds(200, |random| coloured_model(random, false), |text| is_right(text, symmetric()));
}

#[test]
fn classes_decide_temporal_formulas_with_fairness() {
    let options = with_traces(Engine::Symmetric);
    for_seeds(150, |random| coloured_model(random, true), |text| is_right(text, options));
}

#[test]
fn abridged_states_give_the_right_verdicts_counts_and_shortest_traces() {
    for_seeds(200, |random| crowded_model(random, false), |text| is_right(text, abridging()));
}

#[test]
fn abridged_states_decide_temporal_formulas() {
    for_seeds(150, |random| crowded_model(random, true), |text| is_right(text, abridging()));
}

type Permutation = Vec<(Arc<Class>, Vec<u32>)>;

fn permuted(value: &Value, ty: &Type, permutation: &Permutation) -> Value {
    match ty {
        Type::Class(class) => {
            let (_, images) = permutation.iter().find(|(own, _)| own == class).unwrap();
            u64::from(images[value.position() as usize]).into()
        }
        Type::Array(key, item) => {
            let entries = key.values().zip(value.items());
            let entries =
                entries.map(|(at, it)| (permuted(&at, key, permutation), permuted(it, item, permutation)));
            entries.sorted().map(|(_, item)| item).collect()
        }
        Type::Product(_) | Type::List(..) => {
            value.items().iter().enumerate().map(|(at, it)| permuted(it, ty.part(at), permutation)).collect()
        }
        _ => value.clone(),
    }
}

fn image(net: &Net, marking: &Marking, permutation: &Permutation) -> Marking {
    let bag = |(place, bag): (_, &Bag)| {
        let tokens =
            bag.iter().map(|(token, count)| (permuted(token, &net.place(place).ty, permutation), count));
        Bag::from_counts(tokens.collect()).unwrap()
    };
    marking.bags().map(bag).collect()
}

fn classes_in(ty: &Type) -> Vec<Arc<Class>> {
    match ty {
        Type::Class(class) => vec![class.clone()],
        _ => ty.parts().into_iter().flat_map(classes_in).collect(),
    }
}

/// Applies every permutation that the engine claims to every state. If no value is named, those must
/// include all that the types declare.
fn same_classes(text: &str, options: Options) -> Result<Tried, String> {
    let net = compile(text)?;
    let Some(graph) = Graph::of(&net, 600) else { return Ok(Tried::Skipped) };
    let reduction = Symmetries::of(&net, None).reduction(&Question::Classes);
    let mut choices = Vec::new();
    for class in net.places.iter().flat_map(|place| classes_in(&place.ty)).unique() {
        let size = class.size as u32;
        let (allowed, refused): (Vec<_>, Vec<_>) =
            (0..size).permutations(size as usize).partition(|images| reduction.allows(&class, images));
        let is_declared = |images: &Vec<u32>| match class.kind {
            ClassKind::Enum => false,
            ClassKind::Symmetric => true,
            ClassKind::Cyclic => (0..size).all(|value| images[value as usize] == (value + images[0]) % size),
        };
        if !text.contains(&format!("{}[", class.name)) && refused.iter().any(is_declared) {
            return Err(format!("some symmetry of {} is not found", class.name));
        }
        choices.push(allowed.into_iter().map(|images| (class.clone(), images)).collect_vec());
    }
    let group = choices.into_iter().multi_cartesian_product().collect_vec();
    let (mut seen, mut classes) = (HashSet::new(), 0);
    for marking in &graph.markings {
        if !seen.contains(marking) {
            seen.extend(group.iter().map(|permutation| image(&net, marking, permutation)));
            classes += 1;
        }
    }
    let found = decide(&net, &[Query::Classes, Query::Count], options, 1);
    match seen.len() == graph.markings.len() {
        false => Err("a permutation leads out of the reachable states".into()),
        true if found[0].verdict != Verdict::Value(Some(classes.into())) => {
            Err(format!("{:?} classes, and not {classes}", found[0].verdict))
        }
        true if found[1].verdict != graph.counts() => {
            Err(format!("{:?} is the wrong count", found[1].verdict))
        }
        true => Ok(Tried::Agreed),
    }
}

#[test]
fn classes_are_the_orbits_of_the_permutations() {
    for_seeds(200, |random| coloured_model(random, false), |text| same_classes(text, Options::default()));
}

/// Relations between values that come and go, which make ties that only backtracking breaks.
fn relational_model(random: &mut fastrand::Rng) -> String {
    const TYPES: [&str; 9] = [
        "(A, A)",
        "(A, B)",
        "(A, R)",
        "(R, R)",
        "(A, A, A)",
        "list(A, max: 2)",
        "array(A, bool)",
        "array(B, A)",
        "A",
    ];
    let (a, b, r) = (random.usize(2..=6), random.usize(2..=3), random.usize(2..=6));
    let mut text = format!(
        "type A = symmetric({a});\ntype B = symmetric({b});\ntype R = cyclic({r});\nscenario Relations {{\n\
         place spin: R;\ntransition turn {{ take spin(r); put spin(succ(r)); }}\n"
    );
    for place in 0..random.usize(1..=2) {
        let (ty, room) = (TYPES[random.usize(..TYPES.len())], random.usize(1..=3));
        let guard = match ty {
            "(A, A)" if random.bool() => "when x.0 != x.1; absent p#(x.0, _), p#(_, x.1);",
            "(A, B)" | "(A, R)" | "(R, R)" if random.bool() => "absent p#(x.0, _), p#(_, x.1);",
            _ if random.bool() => "absent p#(x);",
            _ => "",
        };
        text += &format!(
            "place p#: {ty};\nplace room# = {room};\ntransition add#(x: {ty}) {{ take room#; {guard} put p#(x); }}\n\
             transition drop# {{ take p#(x); put room#; }}\n"
        )
        .replace('#', &place.to_string());
    }
    text + "check alive: never deadlock;\ncheck full: possibly not room0;\ncheck back: always eventually room0;\n}\n"
}

#[test]
fn ties_between_related_values_are_broken_alike() {
    for_seeds(100, relational_model, |text| {
        same_classes(text, symmetric()).and(same_classes(text, abridging())).and(is_right(text, abridging()))
    });
}

#[test]
fn each_token_may_make_a_choice_of_its_own() {
    let text = "type Car = symmetric(3); scenario S {
        place at: (Car, 0..=2) = [(all, 0)];
        transition tick { for each at(c, x) { choose step: 0..=1; put at(c, (x + step) % 3); } }
        check spread: never at(_, 0) and at(_, 1) and at(_, 2);
        check moves: always eventually at(_, 0);
    }";
    assert!(matches!(
        same_classes(text, symmetric()).and(is_right(text, abridging())).unwrap(),
        Tried::Agreed
    ));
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

/// Workers that are instances, with one statement on each line.
pub fn assembled_model(random: &mut fastrand::Rng) -> String {
    let mut pick = |options: &[&str]| options[random.usize(..options.len())].to_owned();
    let (n, own) = (
        pick(&["2", "3", "3", "4", "5"]),
        ["a", "b", "c", "shared", "left", "right", "data(Go)", "data(Stop)"],
    );
    let mut text = String::from(
        "type Sign = enum { Go, Stop };\nmodule Worker(id: int) {\npub place a = 1;\npub place b;\npub place c;\n\
         pub place data: Sign;\npub place shared;\npub place left;\npub place right = 1;\n",
    );
    for (number, from) in ["a", "b", "c", "data(x)"].into_iter().enumerate() {
        let (there, back) = (pick(&own), pick(&own));
        let more = pick(&[
            "",
            "",
            "",
            &format!("take {there}; put {back};"),
            &format!("read {there};"),
            &format!("absent {there};"),
            "reset c;",
            "priority 1;",
            "when id != 1;",
            "when forall data(y) => y == Go;",
            "for each data(y) { put data(Go); }",
        ]);
        text += &format!(
            "pub transition t{number} {{\ntake {from};\n{more}\nput {};\n}}\n",
            pick(&own[..3].iter().chain(&own[6..]).copied().collect_vec())
        );
    }
    let claim =
        pick(&["never b and c", "always eventually a", "possibly data(Go)", "always (left implies not c)"]);
    text += &format!("check own: {claim};\nmeasure held: {}(count(right));\n", pick(&["highest", "lowest"]));
    text += &format!(
        "}}\nscenario Assembled {{\ninstance w[i in 0..{n}] = Worker({});\n",
        pick(&["0", "0", "i"])
    );
    let each = format!("for i in 0..{n}");
    for _ in 0..3 {
        text += &pick(&[
            "",
            "",
            &format!("{each} {{ fuse w[i].right, w[(i + 1) % {n}].left; }}\n"),
            &format!("{each} {{ for j in 0..{n} {{ if i != j {{ fuse w[i].t1, w[j].t2; }} }} }}\n"),
            &format!("{each} {{ extend w[i].t0 {{ when forall j in 0..{n} => j == i or not w[j].b; }} }}\n"),
            &format!("{each} {{ extend w[i].t1 {{ absent w[(i + 1) % {n}].c; }} }}\n"),
            "fuse w[_].t2;\n",
            "fuse w[_].shared;\ninit w[0].shared = 1;\n",
            "extend w[_].t0 { when count(w[_].b) < 2; }\n",
            "extend w[0].t3 { absent w[1].b; }\n",
            "fair w[_].t1;\n",
            "fair w[_].t0;\nfair strong w[1].t0;\n",
        ]);
    }
    let conditions = [
        "count(w[_].b) >= 2",
        "w[0].c",
        "w[_].c",
        "w[1].data(_) and w[_].b",
        "deadlock",
        "enabled(w[_].t1)",
        "enabled(w[1].t2)",
        &format!("exists i in 0..{n} => w[i].b and w[(i + 1) % {n}].c"),
        &format!("exists i in 0..{n}, j in 0..{n} => i != j and w[i].b and w[j].data(Go)"),
        "forall w[_].data(x) => x == Go",
    ];
    for (number, form) in
        ["never", "possibly", "always eventually", "always possibly"].into_iter().enumerate()
    {
        text += &format!("check c{number}: {form} ({});\n", pick(&conditions));
    }
    text + "check steps: always eventually fires(w[1].t0);\nmeasure most: highest(count(w[_].data));\n}\n"
}

#[test]
fn arrays_of_instances_are_folded_without_changing_an_answer() {
    for_seeds(150, assembled_model, |text| is_right(text, symmetric()).and(is_right(text, abridging())));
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
    let outcomes = decide(&net, &queries(&net)[1..], symmetric(), 1);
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

/// Quantifiers in each kind of position, around temporal operators.
fn quantified_model(random: &mut fastrand::Rng) -> String {
    let features = Features { colours: true, data: false, naming: 0.02, ..Features::any(random) };
    Generator::new(random, features).model(
        |_| Vec::new(),
        |generator| {
            let mut lines = generator.temporal_properties();
            lines.retain(|line| line.starts_with("fair"));
            for number in 0..6 {
                let mut part = || {
                    generator.quantified(|this| match this.chance(0.3) {
                        true => this.quantified(|this| this.temporal(1, true, true)),
                        false => format!(
                            "{} {}",
                            this.pick(&["eventually", "always", "possibly"]),
                            this.state_condition(0)
                        ),
                    })
                };
                let (first, second) = (part(), part());
                let prefix =
                    generator.pick(&["", "", "not", "always", "eventually", "never", "some", "possibly"]);
                let rest = generator.pick(&["", "", "or", "and", "implies"]);
                let rest = if rest.is_empty() { String::new() } else { format!("{rest} {second}") };
                lines.push(format!("check c{number}: {prefix} ({first} {rest});"));
            }
            lines
        },
    )
}

#[test]
fn representatives_keep_every_verdict() {
    for_seeds(100, quantified_model, |text| is_right(text, symmetric()));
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
