//! A lost worker or an ended run costs time, and never a verdict.

#![cfg(unix)]

use std::path::PathBuf;

use itertools::Itertools;
use serde_json::Value;

use super::rig::{KANBAN_COUNTS, Worker, counts, enlist, findings, kanban, words};
use crate::support::command::Folder;

const COUNT: &str = "states model.pns --engine explicit --checkpoint kept --checkpoint-every 0";
/// The checkpoints of the Kanban system take some 470 kB.
const HALFWAY: usize = 200_000;

/// Also gives the warnings.
fn on_cluster(folder: &Folder, line: &str) -> (Value, String) {
    let ran = folder.run(&words(&format!("{line} --cluster cluster.toml --format json")));
    (serde_json::from_str(&ran.out).unwrap(), ran.err)
}

fn resumed_states(report: &Value) -> u64 {
    report["runs"][0]["sharing"]["resumed_states"].as_u64().unwrap()
}

fn campaign_survives(signal: &'static str, timeout: u32) {
    let folder = kanban("vary turn in 1..=30; measure most: highest(count(station[0].ready) + turn);");
    let (workers, line) = ([Worker::new(), Worker::new()], "verify model.pns -D cards=1 --engine explicit");
    enlist(&folder, &[&workers[0].signalled_after(600, signal), &workers[1].address], timeout);
    let (report, warnings) = on_cluster(&folder, line);
    assert_eq!(findings(&report), findings(&folder.json(&words(line))));
    assert!(warnings.contains("was lost"), "{warnings}");
}

fn search_survives(signal: &'static str, timeout: u32) {
    let (folder, workers) = (kanban(""), [Worker::new(), Worker::new(), Worker::new()]);
    // The others call the leader by this address too, so their links count.
    enlist(
        &folder,
        &[&workers[0].signalled_after(HALFWAY, signal), &workers[1].address, &workers[2].address],
        timeout,
    );
    let (report, warnings) = on_cluster(&folder, COUNT);
    assert_eq!(counts(&report), KANBAN_COUNTS);
    assert!(warnings.contains("was lost") && resumed_states(&report) > 0, "{warnings} {report}");
    assert_eq!(report["runs"][0]["sharing"]["workers"], 2);
}

#[test]
fn the_job_of_a_killed_worker_runs_elsewhere() {
    campaign_survives("KILL", 60);
}

#[test]
fn the_job_of_a_stopped_worker_runs_elsewhere() {
    campaign_survives("STOP", 4);
}

#[test]
fn a_search_resumes_without_a_killed_worker() {
    search_survives("KILL", 60);
}

#[test]
fn a_search_resumes_without_a_stopped_worker() {
    search_survives("STOP", 4);
}

/// A folder with the checkpoints of half a search, in order.
fn half_done(line: &str) -> (Folder, Vec<PathBuf>) {
    let (folder, worker) = (kanban("measure most: highest(count(station[0].ready));"), Worker::new());
    enlist(&folder, &[&worker.signalled_after(HALFWAY, "KILL")], 60);
    let ran = folder.run(&words(&format!("{line} --cluster cluster.toml")));
    assert!(ran.status == 3 && ran.out.contains("was lost"), "{}{}", ran.out, ran.err);
    let files = folder.path().join("kept").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files = files.filter(|path| path.file_name().unwrap().to_str().unwrap().starts_with("search"));
    let files = files.sorted_by_key(|path| (path.as_os_str().len(), path.clone())).collect();
    (folder, files)
}

#[test]
fn one_machine_resumes_what_a_cluster_has_left_unknown() {
    let line = COUNT.replace("states", "verify");
    let (folder, _) = half_done(&line);
    let report = folder.json(&words(&format!("{line} --threads 2")));
    assert_eq!(findings(&report), [r#""most" null "3" false"#, r#""alive" "holds" null false"#]);
    assert!((10_000..58_400).contains(&resumed_states(&report)), "{report}");
    assert_eq!(folder.json(&words(&line))["runs"][0]["results"], report["runs"][0]["results"]);
}

#[test]
fn a_resumed_job_gets_its_notes_once() {
    let folder = Folder::model(
        "scenario S {
            place left = 3; place key; place open;
            transition count { take left; }
            transition unlock { take key; put open; }
            check early: possibly count(left) == 2;
            check safe: always (open implies key);
        }",
    );
    let line = words("verify model.pns --checkpoint kept");
    let whole = folder.json(&line);
    // As if the run had ended after its first result, and before the notes.
    let mut run = whole["runs"][0].clone();
    run["dead_transitions"] = serde_json::json!([]);
    run["results"][1] = serde_json::json!({ "name": "safe", "verdict": "unknown", "seconds": 0.0 });
    let (path, record) = (folder.path().join("kept/run-0.checkpoint"), run.to_string());
    let mut bytes = std::fs::read(&path).unwrap();
    bytes.truncate(bytes.iter().position(|&byte| byte == b'\n').unwrap() + 1);
    bytes.extend([&(record.len() as u64).to_le_bytes(), record.as_bytes(), &[0xff; 8]].concat());
    bytes.extend(<sha2::Sha256 as sha2::Digest>::digest(&bytes));
    std::fs::write(path, bytes).unwrap();
    for report in [whole, folder.json(&line), folder.json(&line)] {
        let run = &report["runs"][0];
        assert_eq!(run["dead_transitions"], serde_json::json!(["unlock"]), "{report}");
        assert_eq!(run["results"][1]["notes"].as_array().map(Vec::len), Some(1), "{report}");
    }
}

#[test]
fn a_campaign_resumes_with_the_variations_that_are_left() {
    let folder = kanban("vary turn in 1..=4;");
    let line = words("verify model.pns -D cards=1 --engine explicit --checkpoint kept");
    let first = folder.json(&line);
    std::fs::remove_file(folder.path().join("kept/run-2.checkpoint")).unwrap();
    let time = || folder.path().join("kept/run-1.checkpoint").metadata().unwrap().modified().unwrap();
    let (written, second) = (time(), folder.json(&line));
    assert_eq!(findings(&second), [r#""alive" "holds" null false"#; 4]);
    assert_eq!((time(), &second["runs"][1]), (written, &first["runs"][1]));
}

#[test]
fn a_damaged_or_foreign_checkpoint_is_refused_with_the_cause() {
    let (folder, files) = half_done(COUNT);
    let refuses = |line: &str, cause: &str| {
        let ran = folder.run(&words(line));
        assert!(ran.status == 2 && ran.out.is_empty() && ran.err.contains(cause), "{cause}: {}", ran.err);
    };
    refuses(&format!("{COUNT} -D cards=2"), "another model");
    refuses(&format!("{COUNT} --seed 1"), "other options");
    let sound = std::fs::read(&files[5]).unwrap();
    let changed = |at: usize| [&sound[..at], &[sound[at] ^ 2], &sound[at + 1..]].concat();
    for (bytes, cause) in [
        (changed(sound.len() - 50), "damaged"),
        (changed("pnc checkpoint ".len()), "format 1"),
        (sound[..sound.len() - 1].to_vec(), "cut short"),
        (std::fs::read(&files[4]).unwrap(), "renamed"),
    ] {
        std::fs::write(&files[5], bytes).unwrap();
        refuses(COUNT, cause);
    }
    std::fs::remove_file(&files[5]).unwrap();
    refuses(COUNT, "missing");
    std::fs::write(&files[5], sound).unwrap();
    assert_eq!(counts(&folder.json(&words(COUNT))), KANBAN_COUNTS);
}

#[test]
#[cfg(target_os = "linux")]
fn the_jobs_of_workers_end_with_their_run() {
    use std::process::Stdio;
    use std::time::Duration;

    let (folder, workers) = (kanban(""), [Worker::new(), Worker::new()]);
    enlist(&folder, &[&workers[0].address, &workers[1].address], 600);
    let wait_for_jobs = |wanted: usize| {
        let is_job = |stat: &String| {
            let parent = stat.rsplit_once(") ").and_then(|(_, rest)| rest.split(' ').nth(1)?.parse().ok());
            workers.iter().any(|worker| Some(worker.process.id()) == parent)
        };
        let jobs = || {
            let all = std::fs::read_dir("/proc").unwrap().flatten();
            all.filter_map(|it| std::fs::read_to_string(it.path().join("stat")).ok()).filter(is_job).count()
        };
        let mut looks = (0..3000).map(|_| std::thread::sleep(Duration::from_millis(20)));
        assert!(looks.any(|()| jobs() == wanted), "the workers have {} jobs", jobs());
    };
    let line = "verify model.pns -D cards=40 --engine explicit --cluster cluster.toml";
    let run = folder.command(&words(line)).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    wait_for_jobs(2);
    crate::support::command::signal(run.id(), "INT");
    assert!(String::from_utf8(run.wait_with_output().unwrap().stdout).unwrap().contains("interrupted"));
    wait_for_jobs(0);
    let ran = folder.run(&words(&format!("{line} --time-limit 1")));
    assert!(ran.status == 3 && (ran.out + &ran.err).contains("time limit"));
    wait_for_jobs(0);
}

#[test]
fn a_checkpoint_is_refused_once_two_data_files_have_swapped() {
    let (flat, rising) = ("v,f,g\n0,0,0\n1,0,0\n", "v,f,g\n0,0,0\n1,1,1\n");
    let model = "fn f(v: 0..=1) -> 0..=9 from \"a.csv\"; fn g(v: 0..=1) -> 0..=9 from \"b.csv\";
        scenario S { place p: 0..=1 = [1]; place q: 0..=9; transition t { take p(x); put q(f(x)); when g(x) < 5; }
        check zero: never q(1); }";
    let folder = Folder::with(&[("model.pns", model), ("a.csv", flat), ("b.csv", rising)]);
    let verify = |file| folder.run(&["verify", file, "--checkpoint", "saved"]);
    assert_eq!((verify("model.pns").status, verify("./model.pns").status), (0, 0));
    folder.write("a.csv", rising);
    folder.write("b.csv", flat);
    assert_eq!(verify("model.pns").status, 2);
}

#[test]
fn a_job_that_is_called_off_stops_an_engine_that_calls_off_threads_of_its_own() {
    let control = pnc_core::Control::new(&pnc_core::Resources::new(Default::default()), 1);
    let (job, is_called_off) = control.until_called_off();
    let (thread, _) = job.until_called_off();
    is_called_off.store(true, std::sync::atomic::Ordering::Relaxed);
    assert_eq!((control.poll(), thread.poll()), (Ok(()), Err(pnc_core::Stop::NotNeeded)));
}

#[test]
fn a_deep_and_thin_state_space_goes_back_to_one_search() {
    let folder = Folder::model("scenario Chain { place left = 300000; transition t { take left; } }");
    let every = ["--checkpoint", "saved", "--checkpoint-every", "0.001"];
    let report = folder.json(&[&["states", "model.pns", "--engine", "explicit"], &every[..]].concat());
    assert_eq!(report["runs"][0]["states"], "300001");
}
