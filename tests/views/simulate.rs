use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;

use super::{LOCK, assert_says, assert_shows, elements};
use crate::support::command::{Folder, Ran, project_file};

pub fn played(folder: &Folder, arguments: &[&str], commands: &str) -> Ran {
    folder.write("commands", commands);
    let input = std::fs::File::open(folder.path().join("commands")).unwrap();
    let output =
        folder.command(&[&["simulate", "model.pns"], arguments].concat()).stdin(input).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Ran { status: output.status.code().unwrap(), out, err }
}

#[test]
fn the_token_game_goes_forth_and_back_and_watches_the_checks() {
    let folder = Folder::model(LOCK);
    let ran = played(&folder, &[], "2\n1\nback\nsave one.json\n");
    let screens: Vec<&str> = ran.out.split("\n\n").collect();
    assert!(screens[0].contains("[1] enter(t: Thread[0])\n  [2] enter(t: Thread[1])"), "{}", ran.out);
    assert!(
        screens[1].contains("idle(Thread[0]), busy(Thread[1]), lock\n  usable is shown at step 1"),
        "{}",
        ran.out
    );
    assert!(
        screens[2].contains("apart is broken at step 2") && !screens[3].contains("broken"),
        "{}",
        ran.out
    );
    assert_says(&played(&folder, &["--trace", "one.json"], ""), 0, &["1. enter(t: Thread[1])"]);
    assert_says(&played(&folder, &[], "find apart\n"), 0, &["apart is broken at step 2"]);
    assert_says(&played(&folder, &["-D", "keys=1"], "find apart\n"), 0, &["`apart` holds"]);
    let wrong = played(&folder, &[], "9\nhop\ngo 4\nload none.json\nsave model.pns\n");
    assert_says(
        &wrong,
        0,
        &["go up to 2", "`hop` is no command", "has 0 steps", "cannot be read", "one of the inputs"],
    );
}

#[test]
fn random_runs_refute_and_witness_but_never_prove() {
    let folder = Folder::model(LOCK);
    let run = |more: &[&str]| {
        folder.run(&[&["simulate", "model.pns", "--runs", "20", "--steps", "50"], more].concat())
    };
    assert_says(&run(&[]), 1, &["apart [REQ-7] FAILS", "usable holds", "After 2 steps"]);
    assert_says(
        &run(&["-D", "keys=1", "--only", "apart"]),
        3,
        &["20 random runs did not settle it", "1000 firings"],
    );
    assert_says(&run(&["--check", "always possibly busy(_)"]), 3, &["random runs cannot settle it"]);
    assert_says(&run(&["--check", "always (fires(enter) implies next fires(leave))"]), 1, &["FAILS"]);
}

#[test]
fn a_seed_gives_the_same_runs() {
    let (folder, model) = (Folder::model(""), project_file("examples/motorway/merge.pns"));
    let trace = |seed: &str| {
        let arguments = [
            "simulate",
            &model,
            "-D",
            "cars=3",
            "-D",
            "strategy=FixedGap(20.0)",
            "--only",
            "apart",
            "--runs",
            "9999",
            "--seed",
            seed,
        ];
        folder.json(&arguments)["runs"][0]["results"][0]["trace"]["steps"].as_array().unwrap().clone()
    };
    assert_eq!(trace("1"), trace("1"));
    assert_ne!(trace("1"), trace("2"));
}

/// With even chances, one of four threads gets 40 steps in a row once in 4^40 runs.
#[test]
fn noise_lets_one_thread_race_ahead() {
    let folder = Folder::model(
        "module Thread { place steps; transition work { when count(steps) < 40; put steps; } }
         scenario S {
             instance thread[i in 0..4] = Thread;
             check level: never (count(thread[0].steps) == 40 and count(thread[1].steps) == 0);
         }",
    );
    assert_says(&folder.run(&["simulate", "model.pns", "--runs", "2000"]), 1, &["FAILS"]);
    assert_says(&folder.run(&["simulate", "model.pns", "--runs", "2000", "--no-noise"]), 3, &["unknown"]);
}

#[test]
fn a_large_net_wakes_the_transitions_that_a_step_enables() {
    let folder = Folder::model(
        "module Link { pub place from; pub place to; transition pass { take from; put to; } }
         scenario S {
             instance part[i in 0..150] = Link;
             for i in 1..150 { fuse part[i - 1].to, part[i].from; }
             init part[0].from = 2;
             check ends: never deadlock;
         }",
    );
    assert_says(&folder.run(&["simulate", "model.pns", "--runs", "1"]), 1, &["After 300 steps"]);
}

#[test]
fn a_counterexample_becomes_a_test_that_passes_once_the_model_is_mended() {
    let folder = Folder::model(LOCK);
    assert_eq!(folder.run(&["verify", "model.pns", "--save-traces", "traces"]).status, 1);
    let replay = || folder.run(&["replay", "model.pns", "traces/Lock-apart.json"]);
    assert_says(&replay(), 1, &["FAILS: it still breaks `apart`"]);
    folder.write("model.pns", LOCK.replace("int = 2", "int = 1"));
    assert_says(&replay(), 0, &["passes: the model cannot take step 2"]);
    folder.write("model.pns", LOCK.replace("enter", "entre"));
    assert_says(&replay(), 2, &["does not have; is it `entre` now?"]);
    folder.write("model.pns", LOCK.replace("apart", "alone"));
    assert_says(&replay(), 2, &["no such check"]);
    folder.write(
        "traces/Lock-apart.json",
        folder.read("traces/Lock-apart.json").replace("\"version\": 1", "\"version\": 2"),
    );
    assert_says(&replay(), 2, &["has version 2, and this pnc reads version 1"]);
}

#[test]
fn a_lasso_is_mended_by_fairness() {
    let model = "scenario S { place a = 1; place b; transition wait { read a; } transition go { take a; put b; } check gets: eventually b; }";
    let folder = Folder::model(model);
    folder.run(&["verify", "model.pns", "--save-traces", "."]);
    assert_says(&folder.run(&["replay", "model.pns", "S-gets.json"]), 1, &["still breaks"]);
    assert_shows(
        &folder.run(&["trace", "model.pns", "S-gets.json", "--format", "chart"]).out,
        &["wait", "and so on, for ever"],
    );
    folder.write("model.pns", model.replace("check", "fair go; check"));
    assert_says(&folder.run(&["replay", "model.pns", "S-gets.json"]), 0, &["no longer break `gets`"]);
}

#[test]
fn a_run_that_was_played_must_stay_possible() {
    let folder = Folder::model(LOCK);
    played(&folder, &[], "1\n2\nsave good.json\n");
    assert_says(
        &folder.run(&["replay", "model.pns", "good.json"]),
        0,
        &["passes: the model takes its 2 steps"],
    );
    folder.write("model.pns", LOCK.replace("put idle(t), lock", "put idle(t)"));
    assert_says(&folder.run(&["replay", "model.pns", "good.json"]), 1, &["cannot take step 2: leave did"]);
}

#[test]
fn a_trace_is_shown_as_a_chart_and_as_plots() {
    let folder = Folder::model(
        "component Meter { var level: 0..=9 = 0; provides raise(by: 1..=3) -> 0..=9 { level = level + by; return level; } }
         component User { requires raise(by: 1..=3) -> 0..=9; run { let a = raise(2); let b = raise(3); let c = raise(1); } }
         scenario S { instance meter = Meter; instance user = User; link user.raise -> meter.raise; check low: always meter.level < 6; }",
    );
    folder.run(&["verify", "model.pns", "--format", "json", "-o", "report.json"]);
    let trace =
        |more: &[&str]| folder.run(&[&["trace", "model.pns", "report.json", "--only", "low"], more].concat());
    let chart = trace(&["--format", "chart"]).out;
    assert_shows(&chart, &["user", "meter", "calls meter.raise(by: 3)", "meter.level = 5", "returns 5"]);
    let arrows = |class: &str| {
        elements(&chart).iter().filter(|it| it.attributes.get("class").is_some_and(|it| it == class)).count()
    };
    assert!(arrows("link") == 3 && arrows("reply") >= 2);
    assert_shows(
        &trace(&["--format", "plot", "--values", "meter.level"]).out,
        &["meter.level", "step", "0", "5"],
    );
    assert_says(&trace(&["--format", "plot", "--values", "level"]), 2, &["did you mean `meter.level`?"]);
    assert_says(&trace(&["-o", "report.json"]), 2, &["one of the inputs"]);
}

#[test]
fn the_page_answers_only_its_own_host_origin_and_path() {
    let folder = Folder::model(LOCK);
    let mut server =
        folder.command(&["simulate", "model.pns", "--serve"]).stdout(Stdio::piped()).spawn().unwrap();
    let greeting = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let [own, secret] = [2, 3].map(|part| greeting.split('/').nth(part).unwrap());
    let ask = |request: &str, host: &str, more: &str| {
        let request = request.replace('~', secret);
        let (mut stream, mut answer) = (std::net::TcpStream::connect(own).unwrap(), String::new());
        write!(stream, "{request} HTTP/1.1\r\nHost: {host}\r\n{more}Connection: close\r\n\r\n").unwrap();
        stream.read_to_string(&mut answer).unwrap();
        answer
    };
    let origin = format!("Origin: http://{own}\r\n");
    let answers = [
        ask("GET /~/", "elsewhere.example", ""),
        ask("GET /~/", own, "Sec-Fetch-Site: cross-site\r\n"),
        ask("POST /~/0/fire/0", own, "Origin: http://elsewhere.example\r\n"),
        ask("POST /~/0/fire/0", own, ""),
        ask("GET /~/0/fire/0", own, ""),
        ask("POST /~/0/fire/0", own, &origin),
        ask("POST /~/0/fire/0", own, &origin),
        ask("GET /~/", own, ""),
        ask("GET /", own, ""),
    ];
    server.kill().and_then(|()| server.wait()).unwrap();
    assert!(own.starts_with("127.0.0.1:"));
    assert_eq!(
        answers.each_ref().map(|it| &it[9..12]),
        ["403", "403", "403", "403", "404", "303", "303", "200", "403"]
    );
    assert!(answers[7].contains("step 1 of 1") && answers[7].contains("out of date"));
    assert!(secret.len() == 16 && !answers[8].contains(secret));
}

#[test]
fn a_trace_does_not_pass_for_a_reason_that_mends_nothing() {
    let model = "param top: int = 9;
        type Way = enum { Up, Down };
        scenario S {
            place at: 0..=2 = [0];
            transition go(way: Way) { take at(x); when way == Up and x + top > 9; put at(x + 1); }
            check kept: always true;
        }";
    let folder = Folder::model(model);
    folder.run(&[
        "verify",
        "model.pns",
        "-D",
        "top=10",
        "--format",
        "json",
        "-o",
        "r.json",
        "--save-traces",
        ".",
    ]);
    assert_says(&folder.run(&["replay", "model.pns", "r.json"]), 1, &["still breaks `in_range`"]);
    assert_says(
        &folder.run(&["replay", "model.pns", "S-in_range.json", "--only", "kept"]),
        1,
        &["still breaks"],
    );
    folder.write("model.pns", model.replace("Up", "Upward"));
    assert_says(&folder.run(&["replay", "model.pns", "S-in_range.json"]), 2, &["with `Up`"]);

    let ring = "scenario S { place at: 0..=9 = [0]; transition go { take at(x); put at(x); } check far: eventually at(9); }";
    folder.write("model.pns", ring);
    folder.run(&["verify", "model.pns", "--save-traces", "."]);
    folder.write("model.pns", ring.replace("put at(x)", "put at((x + 1) % 5)"));
    assert_says(&folder.run(&["replay", "model.pns", "S-far.json"]), 3, &["does not close"]);
}
