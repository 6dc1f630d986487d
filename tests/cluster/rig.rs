//! Real workers on loopback, and ways to lose them at a chosen moment.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use itertools::Itertools;
use serde_json::Value;

use crate::support::command::{Folder, project_file, signal};

pub const SECRET: &str = "a secret for the tests alone";
/// As published by Ciardo and Tilgner, for three cards.
pub const KANBAN_COUNTS: [&str; 2] = ["58400", "446400"];

pub struct Worker {
    pub process: Child,
    pub address: String,
    /// It has none of the model's files.
    _home: Folder,
}

impl Worker {
    pub fn new() -> Worker {
        Worker::with(SECRET, &["--threads", "1"])
    }

    pub fn with(secret: &str, options: &[&str]) -> Worker {
        let home = Folder::with(&[("secret", secret)]);
        let mut command = home.command(&["worker", "--listen", "127.0.0.1:0", "--secret-file", "secret"]);
        command.args(options).env("XDG_CACHE_HOME", home.path()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = command.spawn().unwrap();
        let line = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Worker { process, address: line.strip_prefix("listening on ").unwrap().into(), _home: home }
    }

    /// An address that leads to it. It gets a signal once it has sent so many bytes that way, and the last of
    /// them do not arrive.
    pub fn signalled_after(&self, bytes: usize, name: &'static str) -> String {
        let (listener, target) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.address.clone());
        let (address, process) = (listener.local_addr().unwrap().to_string(), self.process.id());
        let sent = Arc::new(AtomicUsize::new(0));
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let (Ok(far), sent) = (TcpStream::connect(&target), sent.clone()) else { continue };
                pass(&near, &far, |_| true);
                pass(&far, &near, move |more| {
                    let before = sent.fetch_add(more, Relaxed);
                    if (before..before + more).contains(&bytes) {
                        signal(process, name);
                    }
                    before + more <= bytes
                });
            }
        });
        address
    }
}

fn pass(from: &TcpStream, to: &TcpStream, lets_through: impl Fn(usize) -> bool + Send + 'static) {
    let [mut from, mut to] = [from, to].map(|it| it.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    std::thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            if lets_through(length) && to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        to.shutdown(Shutdown::Both)
    });
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

/// Writes `cluster.toml`.
pub fn enlist(folder: &Folder, addresses: &[&str], timeout: u32) {
    folder.write("secret", format!("{SECRET}\n"));
    folder.write(
        "cluster.toml",
        format!("workers = {addresses:?}\nsecret_file = 'secret'\ntimeout = {timeout}"),
    );
}

pub fn kanban(checks: &str) -> Folder {
    let text = std::fs::read_to_string(project_file("bench/models/kanban.pns")).unwrap();
    Folder::model(
        &text
            .replace("int = 5;", "int = 3; param turn: int = 0;")
            .replace("check alive", &format!("{checks}\ncheck alive")),
    )
}

pub fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

pub fn counts(report: &Value) -> [&str; 2] {
    ["states", "firings"].map(|field| report["runs"][0][field].as_str().unwrap_or_else(|| panic!("{report}")))
}

/// Each result's verdict or value, and whether it has a trace.
pub fn findings(report: &Value) -> Vec<String> {
    let results =
        report["runs"].as_array().unwrap().iter().flat_map(|run| run["results"].as_array().unwrap());
    results
        .map(|it| format!("{} {} {} {}", it["name"], it["verdict"], it["value"], it["trace"].is_object()))
        .collect_vec()
}

pub fn without_times(mut report: Value) -> Value {
    for run in report["runs"].as_array_mut().unwrap() {
        run["results"].as_array_mut().unwrap().iter_mut().for_each(|result| result["seconds"] = Value::Null);
    }
    report
}
