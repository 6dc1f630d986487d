//! Nets with time, chance, signals and cells.

use super::simulate::played;
use super::{assert_says, assert_shows};
use crate::support::command::Folder;

const DEADLINE: &str = "param patience: int = 9;
scenario Deadline {
    place start = 1;
    place sensed;
    place planned;
    place alarm;
    transition sense { take start; put sensed; delay 2..=4; }
    transition plan { take sensed; put planned; delay 3..=5; }
    transition bark { absent planned, alarm; put alarm; delay patience; }
    check on_time: never alarm;
    check prompt: eventually within(0..=9) planned;
}";

#[test]
fn a_timed_net_is_played_with_its_clocks() {
    let folder = Folder::model(DEADLINE);
    let ran = played(&folder, &[], "1\nwait 5\nwait 4\n1\nwait\nwait 2\n2\nsave late.json\n");
    let told = [
        "nothing can fire now",
        "must fire by time 4",
        "time 7; more can fire at 9; something must fire by 9",
    ];
    assert_says(&ran, 0, &[&told[..], &["on_time is broken at step 2"]].concat());
    let trace = |format| folder.run(&["trace", "model.pns", "late.json", "--format", format]).out;
    assert_shows(&trace("chart"), &["time 4: sense", "time 9: bark"]);
    assert_shows(&trace("plot"), &["time", "alarm"]);
    assert_says(
        &folder.run(&["replay", "model.pns", "late.json", "-D", "patience=8"]),
        1,
        &["time cannot go on to 9"],
    );
    assert_shows(&folder.run(&["draw", "model.pns"]).out, &["delay 2..=4"]);
    assert_shows(
        &folder.run(&["draw", "model.pns", "--view", "states"]).out,
        &["wait 2", "sense has waited 2"],
    );
}

#[test]
fn random_runs_and_saved_traces_keep_to_the_delays() {
    let folder = Folder::model(DEADLINE);
    let random = |patience| folder.run(&["simulate", "model.pns", "--runs", "300", "-D", patience]);
    assert_says(&random("patience=9"), 1, &["on_time FAILS", "time 9"]);
    assert_says(&random("patience=10"), 3, &["on_time unknown"]);
    folder.run(&["verify", "model.pns", "--save-traces", "."]);
    let replay = |patience| folder.run(&["replay", "model.pns", "Deadline-on_time.json", "-D", patience]);
    assert_says(&replay("patience=9"), 1, &["still breaks"]);
    assert_says(&replay("patience=10"), 0, &["bark cannot fire"]);
}

#[test]
fn a_recording_must_keep_to_the_delays() {
    let folder = Folder::model(DEADLINE);
    let replay = |run: &str, more: &[&str]| {
        folder.write("run.csv", run);
        folder.run(&[&["replay", "model.pns", "run.csv"], more].concat())
    };
    assert_says(
        &replay("time,transition\n2.2,sense\n7,plan\n", &[]),
        0,
        &["follows all 2", "not watched: `prompt`"],
    );
    assert_says(&replay("time,transition\n1,sense\n", &[]), 1, &["cannot fire sense at time 1"]);
    assert_says(&replay("time,transition\n2,sense\n8,plan\n", &[]), 1, &["cannot fire plan at time 8"]);
    assert_says(&replay("time,transition\n8,plan\n", &["--hidden", "sense"]), 0, &["follows"]);
    assert_says(&replay("time,planned\n4,0\n5,1\n1000000000,1\n", &[]), 0, &["follows all 3"]);
    assert_says(&replay("time,planned\n4,1\n", &[]), 1, &["cannot reach planned(1) at time 4"]);
    assert_says(&replay("transition\nsense\n", &[]), 2, &["the model is timed"]);
}

#[test]
fn chance_counts_unless_there_is_noise() {
    let model = "scenario S {
        place a = 1;
        place rare;
        transition stay { read a; rate 1000000.0; }
        transition slip { take a; put rare; rate 0.001; }
        check safe: never rare;
    }";
    let folder = Folder::model(model);
    let random = |more: &[&str]| {
        folder.run(&[&["simulate", "model.pns", "--runs", "10", "--steps", "50"], more].concat())
    };
    assert_says(&random(&[]), 1, &["safe FAILS"]);
    assert_says(&random(&["--no-noise"]), 3, &["500 firings"]);
    assert_shows(&folder.run(&["draw", "model.pns"]).out, &["rate 0.001"]);
    folder.write("model.pns", model.replace("rate 0.001", "delay 5"));
    assert_says(
        &played(&folder, &[], ""),
        2,
        &["a stochastic net with a delay, as that of `slip`, cannot be played"],
    );
    assert_says(&random(&[]), 3, &["cannot be played"]);
}

#[test]
fn a_step_includes_what_its_signals_force() {
    let folder = Folder::model(
        "module Part { place on = 1; place off; pub transition stop { take on; put off; } }
         scenario S { instance radio = Part; instance pilot = Part; signal radio.stop -> pilot.stop; check up: always pilot.on; }",
    );
    let ran = played(&folder, &[], "1\nsave run.json\n");
    assert_says(
        &ran,
        0,
        &["[1] radio.stop -> pilot.stop", "tokens: radio.off, pilot.off", "up is broken at step 1"],
    );
    assert!(
        folder
            .run(&["trace", "model.pns", "run.json", "--format", "chart"])
            .out
            .contains("<g class=\"signal\">")
    );
    assert_shows(
        &folder.run(&["draw", "model.pns", "--view", "assembly"]).out,
        &["radio.stop", "pilot.stop", "signal"],
    );
    assert_shows(&folder.run(&["draw", "model.pns"]).out, &["-> pilot.stop"]);
}

#[test]
fn a_run_over_cells_proves_nothing_that_the_law_may_lack() {
    let folder = Folder::model(
        "type X = real 0.0..40.0 cells 10.0;
         fn shift(x: X) -> X { x + 5.0 }
         scenario S {
             place at: X = [0.0];
             transition go { take at(x); when x < 20.0; let y = shift(x); put at(y); }
             check far: possibly (exists at(x) => x >= 20.0);
         }",
    );
    assert_says(
        &folder.run(&["simulate", "model.pns", "--runs", "50", "--only", "far"]),
        3,
        &["far unknown", "continuous law"],
    );
    folder.write("run.csv", "at\n9.9\n19.9\n");
    assert_says(&folder.run(&["replay", "model.pns", "run.csv", "--unobserved", "1"]), 0, &["follows all 2"]);
    assert_says(&folder.run(&["tables", "model.pns"]), 2, &["no functions"]);
}
