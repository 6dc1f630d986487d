//! Nets with time, chance, signals and cells.

use pnc_play::{Action, Game, Session};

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
        &["follows all 2", "not watched: `time_passes`"],
    );
    assert_says(&replay("time,transition\n1,sense\n", &[]), 1, &["cannot fire sense at time 1"]);
    assert_says(&replay("time,transition\n2,sense\n8,plan\n", &[]), 1, &["cannot fire plan at time 8"]);
    assert_says(&replay("time,transition\n8,plan\n", &["--hidden", "sense"]), 0, &["follows"]);
    assert_says(&replay("time,planned\n4,0\n5,1\n1000000000,1\n", &[]), 0, &["follows all 3"]);
    let sooner = ["--check", "eventually within(0..=6) planned"];
    assert_says(&replay("time,transition\n2,sense\n6,plan\n", &sooner), 0, &["follows all 2"]);
    assert_says(&replay("time,transition\n2,sense\n7,plan\n", &sooner), 1, &["run.csv:3: the run breaks"]);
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
    assert_says(&random(&["--no-noise"]), 3, &["500 firings"]);
    assert_says(&random(&[]), 1, &["safe FAILS", "time 5 |"]);
}

#[test]
fn a_deadline_is_broken_as_soon_as_it_has_passed() {
    let folder = Folder::model(&DEADLINE.replace("within(0..=9)", "within(0..=6)"));
    let ran = played(&folder, &[], "wait 2\n1\nwait 4\nwait 1\nwait 0.5\n");
    let is_broken = ran.out.split("\n\n").map(|screen| screen.contains("prompt is broken"));
    assert_eq!(is_broken.take(5).collect::<Vec<_>>(), [false, false, false, false, true], "{}", ran.out);
    assert_says(&ran, 0, &["time passes in whole units"]);
    let random = |check| folder.run(&["simulate", "model.pns", "--runs", "200", "--check", check]);
    assert_says(&random("eventually within(0..=8) planned"), 1, &["FAILS"]);
    assert_says(&random("eventually within(0..=9) planned"), 3, &["200 random runs did not settle it"]);
    assert_says(&random("possibly within(0..=5) planned"), 3, &["planned holds"]);
    assert_says(&random("always (fires(sense) implies next never within(0..=3) planned)"), 1, &["FAILS"]);
    assert_says(&random("always (fires(sense) implies next never within(0..=2) planned)"), 3, &["unknown"]);
}

#[test]
fn a_run_after_which_time_stops_refutes_nothing() {
    let model = "scenario S {
        place cold = 1; place ping; place done;
        transition start { take cold; put ping; delay 7; }
        transition bounce { take ping; put ping; delay 0; }
        check soon: eventually within(0..=3) done;
    }";
    let random =
        |model: &str| Folder::model(model).run(&["simulate", "model.pns", "--runs", "2", "--steps", "5"]);
    assert_says(&random(model), 3, &["soon unknown"]);
    assert_says(&random(&model.replace("delay 0", "delay 1")), 1, &["soon FAILS"]);
}

const RACE: &str = "param least: real = 2.0;
scenario Race {
    place ticks; place running = 1; place lamp = 1; place won; place lost;
    transition tick { when count(ticks) < 3; put ticks; delay 1.0 / 3.0; }
    transition timeout { take running; put lost; delay 2.5; }
    transition answer { take running; put won; delay uniform(least, 4.0); }
    transition flicker { take lamp; rate 0.2; }
    check late: never won;
}";

#[test]
fn a_stochastic_net_is_played_within_its_delays() {
    let folder = Folder::model(RACE);
    let ran =
        played(&folder, &[], "wait 1\nwait\n1\nwait 1/3\n1\nwait\n1\nwait\nwait 0.25\n1\nsave won.json\n");
    let told = [
        "so much time cannot pass",
        "time 1; more can fire at 2; something must fire by 2.5 [1] flicker",
        "time 2; more can fire at 2.5; something must fire by 2.5 [1] answer [2] flicker",
        "late is broken at step 4",
    ];
    assert_says(&ran, 0, &told);
    assert!(
        ["\"1/3\"", "\"time\": 1,", "\"2.25\""].iter().all(|time| folder.read("won.json").contains(time))
    );
    let replay = |least| folder.run(&["replay", "model.pns", "won.json", "-D", least]);
    assert_says(&replay("least=2.25"), 0, &["takes its 4 steps"]);
    assert_says(&replay("least=2.3"), 1, &["answer cannot fire"]);
    assert_shows(
        &folder.run(&["trace", "model.pns", "won.json", "--format", "chart"]).out,
        &["time 2.25: answer"],
    );
    assert_says(&folder.run(&["draw", "model.pns", "--view", "states"]), 0, &["The delays are left out"]);
    folder.write("run.csv", "time,transition\n1,flicker\n");
    assert_says(&folder.run(&["replay", "model.pns", "run.csv"]), 2, &["`as untimed`"]);
    let flawed = Folder::model(&RACE.replace("uniform(least,", "uniform(5.0 * count(running),"));
    assert_says(&played(&flawed, &[], ""), 2, &["in `answer`, `least` cannot be above `most`"]);

    let random =
        |least| folder.run(&["simulate", "model.pns", "--runs", "200", "-D", least, "--save-traces", "."]);
    assert_says(&random("least=2.5"), 3, &["late unknown"]);
    assert_says(&random("least=2.4"), 1, &["late FAILS"]);
    assert_says(&folder.run(&["replay", "model.pns", "Race-late.json"]), 1, &["still breaks"]);
}

#[test]
fn random_steps_keep_to_the_distributions() {
    // The ticks interrupt each delay many times, and must not change its chance of ending before time 1.
    let chances = [
        ("delay uniform(0.5, 2.5)", 0.25),
        ("rate 0.5", 1.0 - (-0.5f64).exp()),
        ("delay erlang(2, 1.0)", 1.0 - 3.0 * (-2f64).exp()),
        ("delay weibull(2, 2.0)", 1.0 - (-0.25f64).exp()),
        ("delay 1", 0.5),
    ];
    for ((timing, chance), at_a_time) in chances.into_iter().zip([50, 1].into_iter().cycle()) {
        let (db, loaded) = crate::support::load(&format!(
            "scenario S {{
                place running = 1; place won; place spare;
                transition unused {{ take spare; rate 1; }}
                transition tick {{ read running; delay 0.3; }}
                transition timeout {{ take running; delay 1; }}
                transition answer {{ take running; put won; {timing}; }}
            }}"
        ));
        let game = Game::new(loaded.subjects[0].net(&db), &loaded.sources, &[]).unwrap();
        let wins = |seed: &u64| {
            let mut session = Session::new(&game, *seed).unwrap();
            (0..4).for_each(|_| session.act(Action::Random(at_a_time)).unwrap());
            session.play.tokens().iter().any(|tokens| tokens.place == "won")
        };
        let share = (0..2000).filter(wins).count() as f64 / 2000.0;
        assert!((share - chance).abs() < 0.04, "{timing}: {share} against {chance}");
    }
}

#[test]
fn a_delay_restarts_when_its_token_is_put_back_and_runs_on_while_outranked() {
    let model = "scenario S {
        place lamp = 1; place flickers = 1; place warm; place spare;
        transition flicker { take flickers, lamp; put lamp; delay 3; }
        transition heat { read lamp; absent warm; put warm; delay 5; }
        transition unused { take spare; rate 1; }
    }";
    let steps = |model: &str| played(&Folder::model(model), &[], "random 5\nsteps\n");
    assert_says(&steps(model), 0, &["time 8 | 2. heat"]);
    let model = model.replace("take flickers, lamp; put lamp;", "take flickers; priority 1;");
    assert_says(&steps(&model), 0, &["time 5 | 2. heat"]);
    assert_says(
        &steps(&model.replace("delay 3", "delay 7")),
        0,
        &["time 7 | 1. flicker", "flickers | 2. heat"],
    );
}

#[test]
fn a_function_over_cells_has_a_row_for_each_cell() {
    let folder = Folder::with(&[
        ("model.pns", "use laws::{Speed, stopping}; fn half(v: Speed) -> real { v / 2.0 }"),
        (
            "laws.pns",
            "type Speed = real 0.0..20.0 cells 10.0;
             type Distance = real 0.0..100.0 cells 20.0;
             fn stopping(v: Speed) -> Distance { v + v * v / 10.0 }",
        ),
    ]);
    let table = |name, format| folder.run(&["tables", "model.pns", "--function", name, "--format", format]);
    // From 10 up to 20 m/s it takes from 20 up to 60 m.
    let rows =
        "0.0..10.0,0.0..20.0,0.0,20.0,\n10.0..20.0,20.0..40.0,20.0,20.0,\n10.0..20.0,40.0..60.0,20.0,40.0,\n";
    assert_eq!(table("stopping", "csv").out, format!("v,result,exact,error,fault\n{rows}"));
    assert_says(&table("half", "csv"), 0, &["10.0..20.0,5.0,5.0,0.0, 10.0..20.0,10.0,5.0,5.0,"]);
    assert_shows(&table("stopping", "svg").out, &["worst error: +40 at stopping(10.0)"]);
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
}

#[test]
fn a_firing_can_end_a_window_in_which_nothing_held() {
    let folder = Folder::model(
        "scenario S { place a = 1; place b; transition t { take a; put b; delay 0; }
        check reached: b until within(0..=1) fires(t); }",
    );
    let verdict = |command: &[&str]| folder.json(command)["runs"][0]["results"][0]["verdict"].clone();
    assert_eq!(verdict(&["verify", "model.pns"]), "holds");
    assert_eq!(verdict(&["simulate", "model.pns", "--runs", "5"]), "unknown");
}
