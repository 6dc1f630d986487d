//! Workers give what one machine gives, and only to those who know the secret.

use std::io::Write;
use std::net::TcpStream;

use super::rig::{KANBAN_COUNTS, Worker, counts, enlist, findings, kanban, without_times, words};
use crate::engines::{reachability_model, temporal_model};
use crate::support::command::{Folder, project_file};
use crate::support::oracle::Graph;
use crate::support::{compile, seeds};

const ON_CLUSTER: &str = "model.pns --cluster cluster.toml --engine explicit";

#[test]
fn a_campaign_gives_the_report_of_one_machine_with_no_shared_files() {
    let model = "use parts::cost;
        param laps: int = 1;
        scenario Race {
            vary laps in 1..=6;
            place lap: 0..=6 = [0];
            transition drive { take lap(n); when n < laps; put lap(n + 1); }
            transition idle { when false; take lap(n); put lap(n); }
            check cheap: always forall lap(n) => cost(n) < 9;
            check ends: eventually lap(laps);
            check empty: always (count(lap) > 1 implies lap(0));
            measure furthest: highest(count(lap));
        }";
    let folder = Folder::with(&[
        ("model.pns", model),
        ("pnc.toml", "libraries = ['shelf']"),
        ("shelf/parts.pns", "use std::resources::*;\nfn cost(n: 0..=6) -> 0..=12 from \"cost.csv\";"),
        ("shelf/cost.csv", "n,cost\n0,0\n1,2\n2,4\n3,6\n4,8\n5,10\n6,12\n"),
    ]);
    let workers = [Worker::new(), Worker::new()];
    enlist(&folder, &[&workers[0].address, &workers[1].address], 60);
    let alone = folder.json(&words("verify model.pns --engine explicit --threads 1"));
    assert_eq!(findings(&alone).iter().filter(|it| it.contains("fails")).count(), 2, "{alone}");
    assert_eq!(without_times(folder.json(&words(&format!("verify {ON_CLUSTER}")))), without_times(alone));
}

#[test]
fn one_state_space_is_partitioned_for_safety_bounds_and_liveness() {
    let folder = kanban(
        "fair station[0].mend;
        measure most: highest(count(station[3].faulty) + count(station[0].ready));
        check never_full: never count(station[3].ready) == 3;
        check recovers: always possibly count(station[0].cards_left) == 3;
        check mended: always eventually count(station[0].working) + count(station[0].faulty) == 0;
        check tried: always (station[0].faulty implies eventually fires(station[0].mend));",
    );
    let workers = [
        Worker::with(super::rig::SECRET, &["--threads", "2"]),
        Worker::with(super::rig::SECRET, &["--threads", "3"]),
    ];
    enlist(&folder, &[&workers[0].address, &workers[1].address], 60);
    let counted = folder.json(&words(&format!("states {ON_CLUSTER}")));
    assert_eq!(counts(&counted), KANBAN_COUNTS);
    assert_eq!(counted["runs"][0]["sharing"]["workers"], 2);
    let report = folder.json(&words(&format!("verify {ON_CLUSTER}")));
    assert_eq!(findings(&report), findings(&folder.json(&words("verify model.pns --engine explicit"))));
    assert!(
        report["runs"][0]["results"].as_array().unwrap().iter().all(|it| it["engine"] == "partitioned"),
        "{report}"
    );
}

#[test]
fn a_partitioned_search_finds_that_a_net_is_unbounded() {
    let folder = Folder::model(
        "scenario S { place pile; transition add { put pile; } measure most: highest(count(pile)); }",
    );
    let workers = [Worker::new(), Worker::new()];
    enlist(&folder, &[&workers[0].address, &workers[1].address], 60);
    let result = &folder.json(&words(&format!("verify {ON_CLUSTER}")))["runs"][0]["results"][0];
    assert_eq!([&result["value"], &result["engine"]], ["inf", "partitioned"]);
}

#[test]
fn classes_are_partitioned() {
    let folder = Folder::model(&std::fs::read_to_string(project_file("bench/models/filter.pns")).unwrap());
    let workers = [Worker::new(), Worker::new(), Worker::new()];
    enlist(&folder, &workers.each_ref().map(|it| it.address.as_str()), 60);
    let line = "states model.pns -D processes=5 --classes --engine symmetric";
    let (alone, shared) =
        (folder.json(&words(line)), folder.json(&words(&format!("{line} --cluster cluster.toml"))));
    assert_eq!(
        counts(&shared),
        counts(&folder.json(&words("states model.pns -D processes=5 --engine explicit")))
    );
    assert_eq!(shared["runs"][0]["classes"], alone["runs"][0]["classes"]);
    assert_eq!(shared["runs"][0]["sharing"]["workers"], 3);
}

#[test]
fn workers_agree_with_the_interpreter_on_random_nets() {
    let (workers, mut compared) = ([Worker::new(), Worker::new()], 0);
    for seed in seeds::range(16) {
        let text =
            [reachability_model, temporal_model][seed as usize % 2](&mut fastrand::Rng::with_seed(seed));
        let (net, folder) = (compile(&text).unwrap(), Folder::model(&text));
        let Some(graph) = Graph::of(&net, 200) else { continue };
        enlist(&folder, &[&workers[0].address, &workers[1].address], 60);
        let report = folder.json(&words(&format!("verify {ON_CLUSTER}")));
        for (property, result) in net.properties.iter().zip(report["runs"][0]["results"].as_array().unwrap())
        {
            if let Ok(pnc_portfolio::Verdict::Truth(truth)) = graph.verdict(&property.formula) {
                assert_eq!(result["verdict"], if truth { "holds" } else { "fails" }, "seed {seed}: {result}");
                compared += 1;
            }
        }
    }
    assert!(compared >= 10, "only {compared} verdicts were compared");
}

#[test]
fn a_wrong_secret_is_turned_away_and_strangers_block_nobody() {
    let (folder, worker) = (kanban(""), Worker::new());
    enlist(&folder, &[&worker.address], 60);
    let silent: Vec<_> = (0..140).map(|_| TcpStream::connect(&worker.address).unwrap()).collect();
    for junk in [&b"GET / HTTP/1.1\r\n\r\n"[..], &[0; 50], &[&[0, 48][..], &[7; 48]].concat()] {
        TcpStream::connect(&worker.address).unwrap().write_all(junk).unwrap();
    }
    assert_eq!(counts(&folder.json(&words(&format!("states {ON_CLUSTER}")))), KANBAN_COUNTS);
    drop(silent);
    folder.write("secret", "this is not the right secret");
    let ran = folder.run(&words(&format!("verify {ON_CLUSTER}")));
    assert_eq!((ran.status, ran.out.as_str()), (2, ""));
    assert!(ran.err.contains("did not accept the secret"), "{}", ran.err);
}

#[test]
fn bad_settings_are_refused_with_the_cause() {
    let folder = kanban("");
    folder.write("short", "1234");
    for (text, cause) in [
        ("workers = []", "no `workers`"),
        ("workers = ['127.0.0.1']", "HOST:PORT"),
        ("workers = ['127.0.0.1:0', '127.0.0.1:0']", "listed twice"),
        ("workers = ['127.0.0.1:0']\nsecret = 'x'", "unknown field"),
        ("workers = ['127.0.0.1:0']\nsecret_file = 'short'", "at least 16"),
        ("workers = ['127.0.0.1:0']\nsecret_file = 'missing'", "cannot be read"),
        ("workers = ['127.0.0.1:0']\nformat = 2", "format 1"),
    ] {
        folder.write("cluster.toml", text);
        let ran = folder.run(&words(&format!("verify {ON_CLUSTER}")));
        assert!(ran.status == 2 && ran.err.contains(cause), "{text}: {}", ran.err);
    }
    let ran =
        folder.command(&words("worker --listen 127.0.0.1:0")).env_remove("PNC_SECRET").output().unwrap();
    assert!(ran.status.code() == Some(2) && String::from_utf8_lossy(&ran.stderr).contains("needs a secret"));
}
