use super::{LOCK, assert_says, elements};
use crate::support::command::{Folder, Ran, project_file};

const TANK: &str = "type Level = real 0.0..=2.0 step 0.5;
scenario Tank {
    place level: Level = [0.0];
    place shut = 1;
    place open;
    transition opens { take shut; put open; }
    transition rise { take level(l), open; when l < 2.0; put level(l + 0.5), shut; }
    check low: always forall level(l) => l < 1.5;
}";

fn replayed(model: &str, run: impl AsRef<[u8]>, more: &[&str]) -> Ran {
    let folder = Folder::model(model);
    folder.write("run", run);
    folder.run(&[&["replay", "model.pns", "run"], more].concat())
}

#[test]
fn firings_are_followed_up_to_the_first_that_cannot_be() {
    let good = "transition,t\nenter,anna\nleave,anna\nenter,bert\n";
    assert_says(&replayed(LOCK, good, &[]), 0, &["follows all 3 records"]);
    assert_says(
        &replayed(LOCK, format!("{good}enter,anna\n"), &[]),
        1,
        &["follows all 4", "run:5: the run breaks apart [REQ-7]"],
    );
    assert_says(
        &replayed(LOCK, format!("{good}\n\nleave,anna\n"), &[]),
        1,
        &["run:7: after 3 records", "cannot fire leave(t: Thread[0])"],
    );
    assert_says(
        &replayed(LOCK, format!("{good}enter,cleo\n"), &[]),
        1,
        &["more than the 2 values of `Thread`"],
    );
    assert_says(&replayed(LOCK, format!("{good}laeve,bert\n"), &[]), 2, &["line 5", "did you mean `leave`?"]);
    let lines = "{\"transition\":\"enter\",\"binding\":{\"t\":7}}\n\n{\"transition\":\"leave\",\"t\":8}\n";
    assert_says(&replayed(LOCK, lines, &[]), 1, &["run:3: after 1 record"]);
    assert_says(
        &replayed(LOCK, "{\"transition\":\"enter\"}\n{\"tr", &[]),
        2,
        &["line 2 is not a JSON object"],
    );
}

#[test]
fn hidden_steps_fill_the_gaps_and_leave_doubt() {
    let run = "transition,t\nleave,anna\n";
    assert_says(&replayed(LOCK, run, &[]), 1, &["cannot fire"]);
    assert_says(&replayed(LOCK, run, &["--hidden", "enter", "-D", "keys=1"]), 0, &["follows"]);
    assert_says(&replayed(LOCK, run, &["--hidden", "enter"]), 3, &["may break apart"]);
}

#[test]
fn what_was_not_looked_at_is_undecided() {
    let stairs = "scenario Stairs {
        place level: 0..=99999 = [0];
        transition up { take level(n); when n < 99999; put level(n + 1); }
    }";
    assert_says(&replayed(stairs, "level\n50000\n", &[]), 3, &["unknown", "within 8 unobserved steps"]);
    assert_says(&replayed(stairs, "level\n50000\n", &["--unobserved", "8"]), 1, &["cannot follow"]);
    assert_says(&replayed(stairs, "level\n50000\n", &["--unobserved", "50000"]), 0, &["follows"]);
    assert_says(&replayed(stairs, "level\n12\n", &[]), 0, &["follows"]);
    let branching = ["--check", "always possibly level(99999)"];
    assert_says(&replayed(stairs, "level\n2\n", &branching), 3, &["follows", "not watched"]);
}

#[test]
fn values_are_put_on_the_grid() {
    assert_says(&replayed(TANK, "time,level\n0,0.1\n1,0.6\n2,0.8\n", &[]), 0, &["follows all 3"]);
    assert_says(
        &replayed(TANK, "level\n1.1\n", &["--unobserved", "3"]),
        1,
        &["level(1.0) within 3 unobserved steps"],
    );
    assert_says(&replayed(TANK, "time,level\n0,0.1\n1,\n2,0.8\n", &[]), 0, &["follows all 3"]);
    let leaps = replayed(TANK, "level\n2.0\n", &["--unobserved", "4"]);
    assert_says(&leaps, 1, &["nearest that it comes is level(1.0)"]);
    let falls = "level\n1.0\n0.5\n";
    assert_says(&replayed(TANK, falls, &[]), 1, &["run:3", "cannot reach level(0.5)"]);
    assert_says(
        &replayed(TANK, falls, &["--tolerance", "1", "--check", "always count(level) == 1"]),
        0,
        &["follows"],
    );
    assert_says(
        &replayed(TANK, "h\n0\n0.5\n0.5\n", &["--observe", "level(h)", "--tick", "rise"]),
        1,
        &["run:4", "nearest that it comes is level(1.0)"],
    );
}

#[test]
fn checks_are_still_read_off_the_records_once_the_model_is_lost() {
    let ran = replayed(TANK, "level\n0.5\n0.0\n1.0\n1.6\n", &[]);
    assert_says(&ran, 1, &["run:3: after 1 record", "run:5: the run breaks low", "where l = 1.5"]);
}

#[test]
fn a_sheet_may_be_as_a_spreadsheet_saves_it() {
    let wide: Vec<u8> =
        "\u{feff}Time\tLevel\r\n0\t0,1\r\n1\t1,4\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_says(&replayed(TANK, wide, &[]), 1, &["follows all 2", "run:3: the run breaks low"]);
    let titled =
        "\u{feff}Tank 4;;\r\n;;\r\n\"Time (s)\";\"Level [m]\";Remark\r\n0;0,1;\r\n;;\r\n1; 1,4 ;\"a;b\"\r\n";
    assert_says(
        &replayed(TANK, titled, &[]),
        1,
        &["follows all 2", "run:6: the run breaks low", "not read: `Remark`"],
    );
    let remarked = "time,level,remark\n0,0,\"cold, wet\nand dark, too\"\n1,0.5,\n";
    assert_says(&replayed(TANK, remarked, &[]), 0, &["follows all 2"]);
    for (run, cause) in [
        ("time,level\n0,0,5\n", "line 2 has 3 cells"),
        ("time,level\n0,high\n", "line 2: in column `level`, `high` is not a number"),
        ("time,level\n2,0\n1,0\n", "line 3: the time goes back"),
        ("time;level\n0;0,5\n1;1.000\n", "not clear whether"),
        ("level,Level\n0,0\n", "two columns are called `level`"),
        ("time,height\n0,0\n", "`--observe` what `time`, `height` stand for"),
        ("level,remark\n0,\"odd\n1,\n", "a quote is never closed"),
        ("time,level,remark\n0,0,\"\n1,2,\"\n", "lines that look like rows"),
        ("remark,level\n\"5 inch,0\n6\" pipe,2\n", "lines that look like rows"),
        ("# run 1\n{\"level\":0}\n", "line 1 is not a JSON object"),
        ("time,level\n", "no records"),
        ("", "empty"),
    ] {
        assert_says(&replayed(TANK, run, &[]), 2, &[cause]);
    }
}

#[test]
fn a_road_counterexample_goes_to_sumo_and_back() {
    let (folder, model) = (Folder::model(""), project_file("examples/motorway/merge.pns"));
    let (fixed, road) = (["-D", "cars=2", "-D", "strategy=FixedGap(20.0)"], "road.at(id, lane, pos, speed)");
    folder.run(&[&["verify", &model, "--format", "json", "-o", "report.json"], &fixed[..]].concat());
    let export = [
        "trace",
        &model,
        "report.json",
        "--format",
        "sumo",
        "--values",
        road,
        "--tick",
        "second",
        "-o",
        "crash.xml",
    ];
    assert_says(
        &folder.run(&[&export[..], &fixed].concat()),
        0,
        &["crash.net.xml", "crash.rou.xml", "crash.sumocfg"],
    );
    assert_eq!(elements(&folder.read("crash.net.xml")).iter().filter(|it| it.name == "lane").count(), 2);
    assert_eq!(elements(&folder.read("crash.rou.xml")).iter().filter(|it| it.name == "vehicle").count(), 2);
    let replay = |file, more: &[&str]| {
        folder.run(&[&["replay", &model, file, "--observe", road, "--tick", "second"], more].concat())
    };
    assert_says(&replay("crash.xml", &fixed), 1, &["the model follows all", "the run breaks apart [REQ-1]"]);
    assert_says(
        &replay("crash.xml", &["-D", "cars=2", "-D", "strategy=BrakingDistance"]),
        1,
        &["cannot follow", "the run breaks apart"],
    );
    folder.write("crash.py", "print(1)");
    assert_says(&folder.run(&export), 2, &["`crash.py` would be replaced"]);
    let whole = folder.read("crash.xml");
    folder.write("cut.xml", &whole[..whole.rfind("</fcd").unwrap()]);
    assert_says(&replay("cut.xml", &fixed), 2, &["before `</fcd-export>`"]);
    assert_says(&replay("crash.rou.xml", &fixed), 2, &["it is `<routes>`"]);
}

#[test]
fn nothing_in_a_recording_is_dropped_in_silence() {
    assert_says(
        &replayed(TANK, "{\"shut\":1}\n{\"level\":1}\n{\"Level\":0.5}\n", &[]),
        1,
        &["run:3", "level(0.5)"],
    );
    assert_says(&replayed(TANK, "Level\ntime,level\n0,0.5\n", &[]), 0, &["follows all 1"]);
    assert_says(
        &replayed(TANK, "time,level,shut\n0,0.5,1\n0,,0\n", &[]),
        2,
        &["`shut` has different values"],
    );
    assert_says(&replayed(LOCK, "time,busy\n0,anna\n,bert\n", &[]), 1, &["run:2: the run breaks apart"]);
}

#[test]
fn a_name_keeps_its_value_while_it_can() {
    let model = "type Id = symmetric(2);
        scenario S {
            place out: Id = all;
            place at: (Id, 0..=9);
            place paused: Id;
            transition come(id: Id) { take out(id); put at(id, 0); }
            transition pause { take at(id, 0); put paused(id); }
            transition resume { take paused(id); put at(id, 1); }
            transition leave { take at(id, _); put out(id); }
            check kept: always true;
        }";
    let replay = |run: &str, most: &str| {
        replayed(model, format!("time,id,x\n{run}"), &["--observe", "at(id, x)", "--unobserved", most])
    };
    assert_says(&replay("0,a,0\n1,,\n2,a,1\n", "1"), 0, &["follows all 3"]);
    assert_says(&replay("0,0,0\n1,7,0\n1,8,0\n", "3"), 0, &["follows all 3"]);
}

#[test]
fn a_search_that_was_cut_short_is_not_sure_of_a_breach() {
    let model = "scenario S {
        place a = 1; place slow; place done; place bad;
        transition rush { take a; put done, bad; }
        transition start { take a; put slow; }
        transition finish { take slow; put done; }
        check good: never bad;
    }";
    assert_says(&replayed(model, "done\n1\n", &["--unobserved", "1"]), 3, &["may break good"]);
}
