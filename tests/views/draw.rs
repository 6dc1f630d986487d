use itertools::Itertools;

use super::{AWKWARD, LOCK, assert_says, assert_shows, elements, texts};
use crate::support::command::{Folder, project_file};
use crate::support::random_net::{Features, Generator};
use crate::support::seeds::{Tried, for_seeds};

fn count(svg: &str, class: &str) -> usize {
    let has = |classes: &String| classes.split(' ').any(|it| it == class);
    elements(svg).iter().filter(|it| it.name == "g" && it.attributes.get("class").is_some_and(has)).count()
}

#[test]
fn a_net_shows_its_nodes_arcs_and_tokens() {
    let svg = Folder::model(LOCK).run(&["draw", "model.pns"]).out;
    assert_shows(&svg, &["idle", "busy", "lock", "enter", "leave", "Thread", "t", "2"]);
    assert_eq!(["place", "transition", "flow"].map(|class| count(&svg, class)), [3, 2, 6]);
}

#[test]
fn each_kind_of_arc_has_its_own_line_and_a_key() {
    let model = "scenario S { place a = 1; place b; place c; place d; transition t { read a; absent b; reset c; when count(d) < 2; } }";
    let folder = Folder::model(model);
    let svg = folder.run(&["draw", "model.pns"]).out;
    assert_shows(&svg, &["read", "absent", "reset", "looked at", "when count(d) < 2"]);
    assert_eq!(["read", "absent", "reset", "look"].map(|class| count(&svg, class)), [2; 4]);
    folder.run(&["draw", "model.pns", "-o", "net.dot"]);
    assert!(
        ["digraph {", "arrowhead=odot", "arrowhead=dot", "a\\n1 token"]
            .iter()
            .all(|it| folder.read("net.dot").contains(it))
    );
}

#[test]
fn an_assembly_shows_fusions_and_links() {
    let folder = Folder::model("");
    let merge = folder.run(&["draw", &project_file("examples/motorway/merge.pns"), "--view", "assembly"]);
    assert_says(&merge, 0, &["the first of 6 nets"]);
    assert_shows(&merge.out, &["road: Road", "centre: FixedGap", "at", "view", "merge", "allow", "fused"]);
    assert!(!texts(&merge.out).contains(&"arrive".into()));
    let platoon = folder.run(&["draw", &project_file("examples/platoon/platoon.pns")]).out;
    assert_shows(&platoon, &["leader: Leader", "last: Vehicle", "pilot_speed", "current_speed"]);
    assert_eq!(count(&platoon, "link"), 3 * 4 + 1);
}

#[test]
fn a_module_gets_its_arguments_from_the_user_or_from_a_scenario() {
    let module = "module Tank(size: int) { pub place room = size; pub transition fill { take room; } }\n";
    let folder = Folder::with(&[
        ("alone.pns", module.into()),
        ("used.pns", format!("{module}scenario S {{ instance t = Tank(7); }}")),
    ]);
    assert_shows(&folder.run(&["draw", "alone.pns", "--module", "Tank(41)"]).out, &["room", "fill", "41"]);
    assert_shows(&folder.run(&["draw", "used.pns", "--module", "Tank"]).out, &["room", "7"]);
    assert_says(&folder.run(&["draw", "alone.pns", "--module", "Tank"]), 2, &["size"]);
    assert_says(&folder.run(&["draw", "alone.pns", "--module", "Tnak"]), 2, &["Tank"]);
    folder.run(&["doc", "used.pns", "-o", "doc.html"]);
    assert!(folder.read("doc.html").contains("aria-label=\"Tank\""));
}

#[test]
fn a_large_net_folds_by_instance_and_then_by_family() {
    let draw = |size: &str| {
        Folder::model("")
            .run(&["draw", &project_file("bench/models/instances.pns"), "--scenario", "Alike", "-D", size])
            .out
    };
    assert_eq!(["place", "instance"].map(|class| count(&draw("size=5"), class)), [10, 0]);
    assert_eq!(["place", "instance"].map(|class| count(&draw("size=25"), class)), [0, 25]);
    assert_shows(&draw("size=500"), &["500 × stage[_]", "499 × stage[_].pass", "+ stage[_].accept"]);
}

#[test]
fn a_large_net_without_instances_keeps_all_its_nodes() {
    let nodes = (0..300)
        .map(|at| format!("place p{at} = 1; transition t{at} {{ take p{at}; put p{}; }}", (at + 1) % 300));
    let svg =
        Folder::model(&format!("scenario S {{ {} }}", nodes.format("\n"))).run(&["draw", "model.pns"]).out;
    assert_eq!(["place", "transition", "flow"].map(|class| count(&svg, class)), [300, 300, 600]);
}

#[test]
fn a_state_graph_says_when_it_is_not_whole() {
    let folder = Folder::model(LOCK);
    let whole = folder.run(&["draw", "model.pns", "--view", "states"]).out;
    assert_eq!(["state", "flow", "open"].map(|class| count(&whole, class)), [4, 8, 0]);
    let part = folder.run(&["draw", "model.pns", "--view", "states", "--most-nodes", "3"]).out;
    assert_eq!(["state", "open"].map(|class| count(&part, class)), [3, 2]);
    assert!(part.contains("the first 3 states"));
}

#[test]
fn names_stay_text() {
    let folder = Folder::with(&[("net.pnml", AWKWARD)]);
    assert_shows(&folder.run(&["draw", "net.pnml"]).out, &["<b>\"p&", "</svg><script>'\\"]);
    assert!(
        folder.run(&["draw", "net.pnml", "--format", "dot"]).out.contains(r#"label="</svg><script>'\\""#)
    );
    assert_says(&folder.run(&["draw", "net.pnml", "--view", "assembly"]), 2, &["no assembly"]);
}

#[test]
fn no_node_of_a_random_net_covers_another() {
    let generate = |random: &mut fastrand::Rng| {
        Generator::new(random, Features::ALL).model(|_| Vec::new(), |_| Vec::new())
    };
    for_seeds(20, generate, |text| {
        let (db, loaded) = crate::support::load(text);
        let Some(subject) = loaded.subjects.first() else { return Ok(Tried::Skipped) };
        let svg = pnc_draw::of_net(&subject.net(&db), &loaded.sources).folded(60).drawing().svg().to_string();
        let outlines = elements(&svg)
            .into_iter()
            .filter(|it| it.attributes.get("class").is_some_and(|it| it == "outline"));
        let frames = outlines
            .map(|it| ["x", "y", "width", "height"].map(|name| it.attributes[name].parse::<f64>().unwrap()));
        let overlap = |(a, b): &([f64; 4], [f64; 4])| {
            (0..2).all(|at| a[at] < b[at] + b[at + 2] && b[at] < a[at] + a[at + 2])
        };
        frames
            .collect_vec()
            .into_iter()
            .tuple_combinations()
            .find(overlap)
            .map_or(Ok(Tried::Agreed), |pair| Err(format!("{pair:?}")))
    });
}

#[test]
fn a_module_that_only_wraps_an_instance_is_drawn_as_that() {
    let folder = Folder::model(
        "module Tank { place room = 1; transition fill { take room; } }
         module Site { instance tank = Tank; }
         scenario S { instance site = Site; }",
    );
    let draw = |more: &[&str]| folder.run(&[&["draw", "model.pns"], more].concat()).out;
    assert_shows(&draw(&["--module", "Site"]), &["room", "fill", "All of it is tank: Tank."]);
    assert_shows(&draw(&["--view", "states"]), &["The states of S, in site.tank", "room", "fill"]);
}

#[test]
fn the_steps_of_one_transition_are_one_node() {
    let svg = Folder::model(
        "module Lamp { place on = 1; pub transition stop { take on; } }
         scenario S { instance a = Lamp; instance b = Lamp; transition cut {} signal cut -> a.stop; signal cut -> b.stop; }",
    )
    .run(&["draw", "model.pns"])
    .out;
    assert_eq!(texts(&svg).iter().filter(|text| *text == "cut").count(), 1);
    assert_shows(&svg, &["-> a.stop", "-> b.stop"]);
}

#[test]
fn a_state_tells_where_its_components_stand() {
    let folder = Folder::model(
        "component Counter {
             var n: 0..=2 = 0;
             run first { let seen = n;
                         n = seen + 1; }
             run second { n = 0; }
         }
         scenario S { instance counter = Counter; }",
    );
    assert_shows(&folder.run(&["draw", "model.pns", "--view", "states"]).out, &["first at line 4"]);
}

#[test]
fn a_net_with_many_arcs_folds_unless_it_is_given_room() {
    let folder = Folder::model(
        "module Part { place a; place b; place c; place d; transition t { take a, b, c, d; put a, b, c, d; } }
         scenario S { instance part[i in 0..12] = Part; }",
    );
    let instances =
        |more: &[&str]| count(&folder.run(&[&["draw", "model.pns"], more].concat()).out, "instance");
    assert_eq!([instances(&[]), instances(&["--most-nodes", "100"])], [12, 0]);
}
