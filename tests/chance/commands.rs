//! What the commands print for nets with chance.

use serde_json::Value;

use crate::support::command::Folder;

const CROSSING: &str = "
type Pace = enum { Slow, Fast };
scenario Crossing {
    place waiting = 1;
    place going: Pace;
    place across;
    place stuck;
    transition go(pace: Pace) { take waiting; put going(pace); decision; }
    transition arrive { take going(pace); put across; weight if pace == Slow { 9 } else { 3 }; }
    transition stall { take going(_); put stuck; weight 1; }
    measure best: highest(probability(eventually across));
    measure worst: lowest(probability(eventually across));
    check likely: lowest(probability(eventually across)) > 0.8;
    check calm: never going(Fast);
}";

const TOGGLE: &str = "
scenario Toggle {
    place off = 1;
    place on;
    transition rise { take off; put on; rate 1; }
    transition fall { take on; put off; rate 2 * count(on); }
    measure lit: steady(on);
}";

fn number(value: &Value) -> f64 {
    value.as_str().unwrap().parse().unwrap()
}

#[test]
fn a_figure_comes_with_its_bounds() {
    let folder = Folder::model(TOGGLE);
    let result = &folder.json(&["verify", "model.pns"])["runs"][0]["results"][0];
    assert_eq!(result["value"], "0.333333333");
    assert!(number(&result["bounds"]["low"]) < 1.0 / 3.0 && 1.0 / 3.0 < number(&result["bounds"]["high"]));
    assert!(folder.run(&["verify", "model.pns"]).out.contains("0.333333333  ± 3.5e-10"));
}

#[test]
fn an_estimate_is_marked_and_depends_on_the_seed_alone() {
    let folder = Folder::model(TOGGLE);
    let bounds = |more: &[&str]| {
        folder.json(&[&["verify", "model.pns", "--engine", "simulation"], more].concat())["runs"][0]["results"][0]["bounds"].clone()
    };
    assert_eq!(bounds(&[])["confidence"], 0.99);
    assert_eq!(bounds(&["--threads", "1"]), bounds(&["--threads", "3"]));
    assert_ne!(bounds(&[]), bounds(&["--seed", "1"]));
    let ran = folder.run(&["verify", "model.pns", "--engine", "simulation", "--check", "steady(on) < 0.9"]);
    assert!(ran.status == 3 && ran.out.contains("(99% confidence)"), "{}", ran.out);
}

#[test]
fn a_strategy_is_shown_written_and_imposed() {
    let folder = Folder::model(CROSSING);
    let shown = folder.run(&["strategy", "model.pns", "--for", "best"]).out;
    assert_eq!(shown, "best is 0.9 with these decisions:\n\n  waiting\n    -> go(pace: Slow)  (0.9)\n");
    let table = folder.run(&["strategy", "model.pns", "--for", "worst", "--csv"]).out;
    assert_eq!(table, "waiting,going,across,stuck,(decision),(value)\n1,,0,0,go(pace: Fast),0.75\n");
    let open = folder.run(&["verify", "model.pns"]);
    assert!(
        open.status == 1 && open.out.contains("`lowest(probability(eventually across))` is 0.75"),
        "{}",
        open.out
    );
    assert_eq!(folder.run(&["verify", "model.pns", "--strategy", "best"]).status, 0);
    let played = folder.run(&["simulate", "model.pns", "--strategy", "best"]);
    assert!(
        played.out.contains("Slow") && !played.out.contains("pace: Fast"),
        "{}{}",
        played.out,
        played.err
    );
    let refused = folder.run(&["strategy", "model.pns", "--for", "calm"]);
    assert!(refused.status == 2 && refused.err.contains("no strategy for `calm`"), "{}", refused.err);
}

#[test]
fn a_strategy_for_some_steps_counts_them() {
    let folder = Folder::model(
        "scenario Hurry {
            place waiting = 1; place dashing; place detour = 0; place walking; place across;
            transition dash { take waiting; put dashing; decision; }
            transition walk { take waiting; put detour; decision; }
            transition turn { take detour; put walking; weight 1; }
            transition arrive { take walking; put across; weight 3; }
            transition stray { take walking; weight 1; }
            transition dashes { take dashing; put across; weight 1; }
            transition shies { take dashing; put waiting; weight 9; }
            measure in_time: highest(probability(eventually within(0..=5) across));
            measure late: highest(probability(always within(0..=5) not across));
        }",
    );
    let table = folder.run(&["strategy", "model.pns", "--for", "in_time", "--csv"]).out;
    let decisions = "(steps left),(decision),(value)\n1,0,0,0,0,5,dash,0.775\n1,0,0,0,0,3,walk,0.75\n";
    assert!(table.contains(decisions), "{table}");
    let closed = folder.json(&["verify", "model.pns", "--strategy", "in_time", "--only", "late"]);
    assert_eq!(closed["runs"][0]["results"][0]["value"], "0.225");
}

#[test]
fn a_measure_is_plotted_over_time() {
    let plot =
        |model: &str, more: &[&str]| Folder::model(model).run(&[&["plot", "model.pns"], more].concat());
    let timed =
        TOGGLE.replace("measure", "measure soon: expected(on, time: 2); check fine: never deadlock; measure");
    let table = plot(&timed, &["--points", "4"]).out;
    let rows = table.lines().skip(1).map(|line| line.split(',').collect::<Vec<_>>()).collect::<Vec<_>>();
    assert_eq!(rows.len(), 5, "{table}");
    for (row, time) in rows.iter().zip([0.0f64, 0.5, 1.0, 1.5, 2.0]) {
        let [own, low, high] = [3, 5, 6].map(|column| row[column].parse::<f64>().unwrap());
        let right = (1.0 - (-3.0 * time).exp()) / 3.0;
        assert!(
            row[2] == "soon" && own == time && low <= right && right <= high && high - low < 1e-7,
            "{table}"
        );
    }
    let picture = plot(&timed, &["--only", "soon", "--only", "lit", "--format", "svg"]).out;
    assert!(picture.contains("<title>soon</title>") && picture.contains("<title>lit</title>"), "{picture}");
    for (model, more, why) in [
        (TOGGLE, &[][..], "no measure has a time bound"),
        (&timed, &["--only", "fine"], "`fine` is no measure"),
        (&timed, &["--until", "0"], "above 0"),
        (&timed.replace("rate", "weight"), &["--until", "0.5"], "nothing happens up to 0.5"),
        (&timed.replace("rate 1", "delay uniform(1, 2)"), &[], "can only be simulated"),
    ] {
        let refused = plot(model, more);
        assert!(refused.status == 2 && refused.err.contains(why), "{}", refused.err);
    }
}

#[test]
fn intervals_and_computed_figures_are_written_for_prism() {
    let more = "measure gap: highest(probability(eventually across)) - lowest(probability(eventually across)); check";
    let folder = Folder::model(&CROSSING.replace("weight 1;", "weight 1..=2;").replacen("check", more, 1));
    let ran = folder.run(&["build", "model.pns", "--to", "prism", "-o", "out.prism"]);
    assert!(ran.status == 0 && ran.err.contains("`gap` is written as its parts"), "{}", ran.err);
    assert_eq!(folder.read("out.prism").matches("[chance").count(), 4);
    let properties = folder.read("out.props");
    let joined = properties.lines().find(|line| line.starts_with("// \"gap\": (\"gap_part\" - \""));
    assert!(joined.is_some() && properties.contains("\"calm\": filter(forall, "), "{properties}");
}

#[test]
fn a_chain_is_written_for_prism() {
    let folder = Folder::model(TOGGLE);
    assert_eq!(folder.run(&["build", "model.pns", "--to", "prism", "-o", "out.prism"]).status, 0);
    let model = folder.read("out.prism");
    assert!(
        model.starts_with("ctmc")
            && model.contains("[] (on >= 1 & (on > 0)) -> (2 * on) : (off' = off + 1) & (on' = on - 1);"),
        "{model}"
    );
    assert_eq!(folder.read("out.props"), "\"lit\": R{\"r0\"}=? [ S ];\n");
    folder.write("model.pns", TOGGLE.replace("rate 1", "delay 1"));
    assert!(
        folder
            .run(&["build", "model.pns", "--to", "prism"])
            .err
            .contains("`rise` cannot be written as `prism`: it has a delay")
    );
}

#[test]
fn reals_are_compared_with_a_margin_for_prism() {
    let folder = Folder::model(
        "scenario S { place a = 3; transition t { take a; rate 1; }
        measure full: probability(eventually count(a) * 0.1 == 0.3); }",
    );
    assert_eq!(folder.run(&["build", "model.pns", "--to", "prism", "-o", "out.prism"]).status, 0);
    let written = folder.read("out.props");
    assert!(written.contains("(a * 0.1) < 0.3 + 0.05 & (a * 0.1) > 0.3 - 0.05"), "{written}");
}
