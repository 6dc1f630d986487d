//! Decision diagrams: their garbage, their traces, and those of nets that count their members.

use itertools::Itertools;
use pnc_diagrams::Race;
use pnc_net::Number;
use pnc_portfolio::{Engine, Options, Verdict};

use crate::engines::{agrees, reachability_model, temporal_model, with_traces};
use crate::support::oracle::Graph;
use crate::support::seeds::{Tried, for_seeds};
use crate::support::{compile, control, decide, queries};

#[test]
fn garbage_can_be_collected_at_any_point_of_a_saturation() {
    for_seeds(300, reachability_model, |text| {
        let (net, control) = (compile(text)?, control(2));
        let (Some(graph), Ok(unfolding)) =
            (Graph::of(&net, 600), pnc_ground::unfold(&net, 100_000, &control))
        else {
            return Ok(Tried::Skipped);
        };
        let mut race = Race::new(&unfolding.ground, Vec::new(), Vec::new(), &control).unwrap();
        race.tolerated_garbage = 0;
        let (states, firings) = race.finish(&control, &|_| {}).unwrap().count(&control).unwrap();
        let found = Verdict::Counts { states: states.into(), firings: Some(firings.into()) };
        if found == graph.counts() {
            Ok(Tried::Agreed)
        } else {
            Err(format!("{found:?}, not {:?}", graph.counts()))
        }
    });
}

/// A trace that is there has been replayed, and checked to be fair and to satisfy the formula.
#[test]
fn diagrams_give_a_trace_wherever_the_explicit_search_does() {
    for_seeds(200, temporal_model, |text| {
        let net = compile(text)?;
        if Graph::of(&net, 600).is_none() {
            return Ok(Tried::Skipped);
        }
        let [ours, theirs] = [Engine::Diagrams, Engine::Explicit]
            .map(|engine| decide(&net, &queries(&net), with_traces(engine), 1));
        for (ours, theirs) in ours.into_iter().zip(theirs).filter(|(ours, _)| ours.engine == "diagrams") {
            let [has, should] = [ours, theirs].map(|it| it.evidence.is_some_and(|it| it.trace.is_some()));
            if should && !has {
                return Err("a trace is missing".into());
            }
        }
        Ok(Tried::Agreed)
    });
}

/// Members move among places, alone or in pairs, past shared places and each other.
fn crowd_model(random: &mut fastrand::Rng) -> String {
    let place = |random: &mut fastrand::Rng| format!("p{}", random.usize(..4));
    let mut lines = vec![
        format!(
            "type Id = symmetric({});\ntype Tool = symmetric(2);\nscenario Crowd {{",
            random.usize(2..=5)
        ),
        "place p0: Id = [all];\nplace p1: Id;\nplace p2: Id;\nplace p3: Id;".into(),
        "place mark: (Id, bool) = [(all, false)];\nplace spare: Tool = [all];\nplace used: Tool;".into(),
        format!("place free = {};\nplace taken;", random.usize(1..=3)),
    ];
    for number in 0..random.usize(3..=7) {
        let from = if number == 0 { "p0".into() } else { place(random) };
        let (to, third, fourth) = (place(random), place(random), place(random));
        let extras = [
            "take free; put taken;".into(),
            "take taken; put free;".into(),
            "take spare(t); put used(t);".into(),
            "take used(u); put spare(u);".into(),
            "take mark(a, m); put mark(a, not m);".into(),
            "read mark(a, true);".into(),
            format!("take {third}(b); put {fourth}(b);"),
            format!("read {third}(c); when c != a;"),
            format!("when count({third}) == 0;"),
            format!("when count({fourth}(a)) == 0;"),
            "reset taken;".into(),
            "priority 1;".into(),
        ];
        let extras = extras.iter().filter(|_| random.u8(..7) == 0).join(" ");
        lines.push(format!("transition t{number} {{ take {from}(a); put {to}(a); {extras} }}"));
    }
    for number in 0..6 {
        let (p, q, few) = (place(random), place(random), random.usize(..3));
        lines.push(match random.u8(..11) {
            0 => format!("check c{number}: never deadlock and count({p}) >= {few};"),
            1 => format!("check c{number}: always count({p}) + count(taken) <= {few} + count({q});"),
            2 => format!("check c{number}: possibly exists {p}(v) => mark(v, true);"),
            3 => format!("check c{number}: always forall {p}(v), {q}(w) => v == w or mark(w, false);"),
            4 => format!("check c{number}: never count(used) > 0 and (forall v in Id => {p}(v) or {q}(v));"),
            5 => format!("check c{number}: possibly {p}(Id[1]) and {q}(Id[0]);"),
            6 => format!("measure c{number}: highest(2 * count({p}) - count(mark(_, true)));"),
            7 => format!("check c{number}: always eventually count({p}) > {few};"),
            8 => {
                format!("check c{number}: always possibly (forall {p}(v) => mark(v, false) and not {q}(v));")
            }
            9 => format!("check c{number}: eventually always (count({p}) <= {few} or next count({q}) > 0);"),
            _ => format!("measure c{number}: lowest(count({p}) + count({q}));"),
        });
    }
    lines.join("\n") + "\n}"
}

#[test]
fn counters_give_the_right_verdicts_counts_and_shortest_traces() {
    let options = Options { shortest: true, ..with_traces(Engine::Counters) };
    for_seeds(300, crowd_model, |text| agrees(text, options, 1, false));
}

#[test]
fn counters_count_an_array_of_instances_in_closed_form() {
    let text = "module Job {
        place a = 1; place b; place c;
        transition start { take a; put b; }
        transition end { take b; put c; }
    }
    scenario Jobs { instance job[i in 0..30] = Job; }";
    let net = compile(text).unwrap();
    let outcomes = decide(&net, &queries(&net), with_traces(Engine::Counters), 1);
    let counts =
        Verdict::Counts { states: Number::from(3u64.pow(30)), firings: Some((60 * 3u64.pow(29)).into()) };
    assert_eq!((&outcomes[0].verdict, outcomes[0].engine), (&counts, "counters"));
}

#[test]
fn a_shared_place_is_ordered_amid_the_instances_that_share_it() {
    let text = "module User { pub place own; pub place common; transition t { take own; put common; } }
    scenario S {
        place alone = 1; place last = 1; place bus;
        instance user[i in 0..5] = User;
        fuse last, user[4].own;
        fuse bus, user[_].common;
        transition idle { read alone; }
    }";
    let net = compile(text).unwrap();
    for (name, centre) in
        [("alone", "S"), ("last", "user[4]"), ("bus", "user[2]"), ("user[1].own", "user[1]")]
    {
        let place = net.place_ids().find(|&place| net.place_name(place) == name).unwrap();
        let found = net.place(place).central_instance(&net.instances);
        assert_eq!(&*net.instances[found.index()].origin.name, centre, "{name}");
    }
}
