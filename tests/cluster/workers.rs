//! Workers give what one machine gives, and only to those who know the secret.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use sha2::{Digest, Sha256};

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

/// Proves the secret to each caller, and then names this version.
fn peer_of(version: &'static str) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let key: [u8; 32] = Sha256::digest(super::rig::SECRET).into();
            let builder = snow::Builder::new("Noise_NNpsk0_25519_ChaChaPoly_SHA256".parse().unwrap());
            let mut noise =
                builder.psk(0, &key).unwrap().prologue(b"pnc cluster").unwrap().build_responder().unwrap();
            let (mut length, mut frame) = ([0; 2], [0; 256]);
            socket.read_exact(&mut length).unwrap();
            let greeting = &mut frame[..u16::from_be_bytes(length).into()];
            socket.read_exact(greeting).unwrap();
            noise.read_message(greeting, &mut [0; 256]).unwrap();
            let mut send = |frame: &[u8]| {
                socket.write_all(&[&(frame.len() as u16).to_be_bytes(), frame].concat()).unwrap()
            };
            let length = noise.write_message(&[], &mut frame).unwrap();
            send(&frame[..length]);
            let last_frame = [&[2], version.as_bytes()].concat();
            let length = noise.into_transport_mode().unwrap().write_message(&last_frame, &mut frame).unwrap();
            send(&frame[..length]);
            drop(socket.read_to_end(&mut Vec::new()));
        }
    });
    address
}

#[test]
fn a_worker_of_another_version_is_named_and_left_out() {
    let (folder, worker, other) = (kanban(""), Worker::new(), peer_of("pnc 99.0.0 with protocol 7"));
    let (line, own) = (format!("states {ON_CLUSTER} -D cards=1"), env!("CARGO_PKG_VERSION"));
    let cause = format!("{other} cannot be used: it is pnc 99.0.0 with protocol 7, and this is pnc {own}");
    for (addresses, status) in [(&[&*other][..], 2), (&[&other, &worker.address], 0)] {
        enlist(&folder, addresses, 60);
        let ran = folder.run(&words(&line));
        assert!(ran.status == status && ran.err.contains(&cause), "{}", ran.err);
    }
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
        ("workers = ['127.0.0.1:0']\nformat = 2\nlater = true", "format 1"),
    ] {
        folder.write("cluster.toml", text);
        let ran = folder.run(&words(&format!("verify {ON_CLUSTER}")));
        assert!(ran.status == 2 && ran.err.contains(cause), "{text}: {}", ran.err);
    }
    let ran =
        folder.command(&words("worker --listen 127.0.0.1:0")).env_remove("PNC_SECRET").output().unwrap();
    assert!(ran.status.code() == Some(2) && String::from_utf8_lossy(&ran.stderr).contains("needs a secret"));
}
