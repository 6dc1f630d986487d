//! Signals, closed pipes, full disks and the system's limits end a run cleanly, and cost no file.

#![cfg(target_os = "linux")]

use std::fs::Permissions;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use itertools::Itertools;

use crate::cli::{HUGE, WALK};
use crate::support::command::{Folder, Ran, signal};

const UNTIDY: &str = "scenario  S { place p; }\n";

/// In the script, `pnc` is the program.
fn shell(folder: &Folder, script: &str) -> Command {
    let program = std::path::Path::new(env!("CARGO_BIN_EXE_pnc"));
    let path = format!("{}:{}", program.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut command = Command::new("sh");
    command.args(["-c", script]).current_dir(folder.path()).env("PATH", path).env_remove("CLICOLOR_FORCE");
    command
}

fn run(folder: &Folder, script: &str) -> Ran {
    shell(folder, script).output().unwrap().into()
}

/// Every file, in all folders, with its text.
fn contents(folder: &Folder) -> Vec<(String, String)> {
    let all = walkdir::WalkDir::new(folder.path()).sort_by_file_name().into_iter().flatten();
    let files = all.filter(|entry| entry.file_type().is_file());
    files.map(|it| (it.path().display().to_string(), std::fs::read_to_string(it.path()).unwrap())).collect()
}

/// Returns once the run has told of some states.
fn searching(folder: &Folder, script: &str) -> Child {
    let mut command = shell(folder, script);
    let piped = command.env("PNC_PROGRESS", "json").stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("\"states\":") && !line.contains("\"states\":0,")));
    child
}

#[test]
fn a_file_that_cannot_be_written_stays_as_it_was() {
    let folder = Folder::with(&[("model.pns", WALK), ("untidy.pns", UNTIDY), ("old", "old")]);
    let before = contents(&folder);
    for line in [
        "verify model.pns -o old",
        "verify model.pns --format html -o old",
        "verify model.pns --save-traces traces",
        "states model.pns --format json -o old",
        "build model.pns -D last=3 --to pnml-unfolded --no-checks -o old",
        "draw model.pns -o old",
        "search model.pns --over last=1..=3 -o old",
        "doc model.pns -o old",
        "fmt untidy.pns",
        "man pages",
        "new project",
    ] {
        let ran = run(&folder, &format!("ulimit -f 0; pnc {line}"));
        assert!(ran.status == 4 && ran.err.contains("cannot be written"), "{line}: {}", ran.err);
        assert_eq!(ran.out.contains("FAILS"), line.starts_with("verify"), "{line}: {}", ran.out);
        assert_eq!(contents(&folder), before, "{line}");
    }
}

#[test]
fn a_full_output_is_an_error_and_a_closed_one_is_not() {
    let net = r#"<pnml><net id="n" type="http://www.pnml.org/version-2009/grammar/ptnet">
        <page id="g"><place id="p"/></page></net></pnml>"#;
    let folder = Folder::with(&[("model.pns", WALK), ("model.pnml", net)]);
    for (line, status) in [
        ("pnc verify model.pns", 1),
        ("pnc verify model.pns --format json", 1),
        ("pnc draw model.pns -D last=1", 0),
        ("pnc mcc . --examination OneSafe", 0),
        ("pnc fmt - < model.pns", 0),
        ("yes help 2> /dev/null | pnc simulate model.pns -D last=1", 0),
        ("pnc completions bash", 0),
        ("pnc --help", 0),
    ] {
        let full = run(&folder, &format!("{line} > /dev/full"));
        assert!(full.status == 4 && full.err.contains("No space left"), "{line}: {}", full.err);
        let (_, unread) = std::io::pipe().unwrap();
        let closed = Ran::from(shell(&folder, line).stdout(unread).output().unwrap());
        assert_eq!((closed.status, closed.err.as_str()), (status, ""), "{line}");
    }
}

#[test]
fn a_replaced_file_keeps_its_mode_and_its_links() {
    let folder = Folder::with(&[("real/model.pns", UNTIDY), ("locked", "old")]);
    let path = |name| folder.path().join(name);
    std::fs::set_permissions(path("real/model.pns"), Permissions::from_mode(0o664)).unwrap();
    std::fs::set_permissions(path("locked"), Permissions::from_mode(0o444)).unwrap();
    for (link, target) in [("model.pns", "real/model.pns"), ("later", "real/later"), ("circle", "circle")] {
        symlink(target, path(link)).unwrap();
    }
    assert_eq!(run(&folder, "umask 077; pnc fmt model.pns && pnc states model.pns -o later").status, 0);
    assert!(path("model.pns").is_symlink() && path("later").is_symlink());
    assert!(
        folder.read("real/model.pns").starts_with("scenario S")
            && folder.read("real/later").contains("states")
    );
    let modes =
        ["model.pns", "later"].map(|name| path(name).metadata().unwrap().permissions().mode() & 0o777);
    assert_eq!(modes, [0o664, 0o600]);
    for (name, cause) in [("locked", "read-only"), ("circle", "in a circle"), ("missing/", "a folder")] {
        let ran = folder.run(&["states", "model.pns", "-o", name]);
        assert!(ran.status == 2 && ran.err.contains(cause), "{name}: {}", ran.err);
    }
}

#[test]
fn the_file_behind_a_descriptor_is_added_to() {
    let folder = Folder::model(WALK);
    let counts = folder.run(&["states", "model.pns"]).out;
    for (name, number) in [("/dev/stdout", 1), ("/dev/stderr", 2), ("/dev/fd/3", 3)] {
        folder.write("log", "earlier\n");
        assert_eq!(run(&folder, &format!("pnc states model.pns -o {name} {number}>> log")).status, 0);
        assert_eq!(folder.read("log"), format!("earlier\n{counts}"), "{name}");
    }
}

#[test]
fn a_signal_keeps_what_is_decided() {
    for name in ["INT", "TERM"] {
        let folder = Folder::model(HUGE);
        let child = searching(&folder, "exec pnc verify model.pns --engine explicit --threads 1 -o report");
        signal(child.id(), name);
        assert_eq!(child.wait_with_output().unwrap().status.code(), Some(3));
        let report = folder.read("report");
        assert!(report.contains("interrupted") && report.contains("1 held, 2 unknown"), "{report}");
        assert_eq!(contents(&folder).len(), 2);
    }
}

#[test]
fn the_time_limit_ends_the_wait_for_an_input() {
    let folder = Folder::model("");
    for line in ["verify never.pns -o report", "build never.pns --to json"] {
        let ran = run(&folder, &format!("rm -f never.pns; mkfifo never.pns; pnc {line} --time-limit 0.05"));
        assert!(ran.status == 3 && ran.err.contains("time limit"), "{line}: {}", ran.err);
    }
}

#[test]
fn what_a_recording_has_shown_outlasts_the_wait_for_more() {
    let model =
        "scenario S { place n: 0..2 = [0]; transition t { take n(_); put n(1); } check low: always n(0); }";
    let folder = Folder::model(model);
    let mut command = shell(&folder, "exec pnc replay model.pns -");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    // It is more than the pipe and the buffers hold, so the first records have been judged when this returns.
    let (mut pipe, record) = (child.stdin.take().unwrap(), format!("1,{}\n", "x".repeat(10_000)));
    pipe.write_all(format!("n,remark\n{}", record.repeat(100)).as_bytes()).unwrap();
    std::thread::sleep(Duration::from_millis(200));
    signal(child.id(), "INT");
    let ran = Ran::from(child.wait_with_output().unwrap());
    assert!(ran.status == 1 && ran.out.contains("breaks low") && ran.out.contains("unknown"), "{}", ran.out);
}

#[test]
fn a_hangup_that_was_ignored_stays_ignored() {
    let folder = Folder::model(HUGE);
    let script = "trap '' HUP; exec pnc verify model.pns --engine explicit --threads 1 --time-limit 600";
    let mut child = searching(&folder, script);
    signal(child.id(), "HUP");
    let later =
        BufReader::new(child.stderr.as_mut().unwrap()).lines().take(3).map(Result::unwrap).collect_vec();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(later.len(), 3);
}

#[test]
fn another_signal_ends_a_run_whose_output_nobody_reads() {
    let folder =
        Folder::model("scenario S { place left = 3000; transition t { take left; } check c: always left; }");
    let mut command = folder.command(&["verify", "model.pns", "--format=json"]);
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let mut tries = (0..300).map(|_| {
        signal(child.id(), "TERM");
        std::thread::sleep(Duration::from_millis(200));
        child.try_wait().unwrap()
    });
    assert!(tries.any(|status| status.is_some()));
    child.wait().unwrap();
}

#[test]
fn a_limit_on_addresses_is_a_memory_limit() {
    let folder = Folder::with(&[("model.pns", HUGE), ("small.pns", WALK)]);
    for limit in ["-v 400000", "-d 400000"] {
        assert_eq!(run(&folder, &format!("ulimit {limit}; pnc verify small.pns --threads 2")).status, 1);
    }
    let ran = run(&folder, "ulimit -v 250000; pnc verify model.pns --engine explicit --threads 1");
    assert!(
        ran.out.contains("memory limit") && ran.out.contains("1 held, 2 unknown"),
        "{}{}",
        ran.out,
        ran.err
    );
    assert_eq!(ran.status, 3);
}
