//! What the machines say to each other. A message is a line of JSON, which the bytes of a record may follow.

use std::fmt::Write;
use std::io;
use std::time::Duration;

use pnc_analysis::Bundle;
use pnc_driver::report::{Run, Sharing};
use pnc_driver::{Job, Options, Part, Request};
use pnc_net::Net;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub(crate) const VERSION: &str = concat!("pnc ", env!("CARGO_PKG_VERSION"), " with protocol 1");

/// The first message to a worker.
#[derive(Serialize, Deserialize)]
pub(crate) enum Hello {
    Coordinator { timeout: Duration, team: Option<Team> },
    Teammate { token: u64, position: usize },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Team {
    /// Tells it from other teams.
    pub token: u64,
    pub addresses: Vec<String>,
    /// That of the worker who is told.
    pub position: usize,
}

/// The second message of a coordinator.
#[derive(Serialize, Deserialize)]
pub(crate) struct Brief {
    pub bundle: Bundle,
    pub request: Request,
    pub job: Job,
    pub options: Options,
}

/// Its later messages.
#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    Decide(Assignment, Option<Seat>),
    /// Answers a `Read`. The record follows, unless there are no more.
    Record {
        exists: bool,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub part: Part,
    /// Of the subject's net.
    pub digest: String,
    pub time: Option<Duration>,
    /// Between the checkpoints of a team, if it keeps any.
    pub interval: Option<Duration>,
}

/// A worker's place in a team.
#[derive(Serialize, Deserialize)]
pub(crate) struct Seat {
    pub position: usize,
    pub workers: usize,
    pub threads: usize,
}

/// What a worker tells its coordinator.
#[derive(Serialize, Deserialize)]
pub(crate) enum News {
    Alive,
    Ready {
        threads: usize,
    },
    Progress(Progress),
    Done(Done),
    Failed(String),
    /// It would fail again.
    Unfit(String),
    Read {
        search: u64,
        is_first: bool,
    },
    /// The record follows.
    Write {
        search: u64,
    },
    Commit {
        search: u64,
    },
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub states: u64,
    /// If more is decided than before.
    pub run: Option<Box<Run>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Done {
    pub run: Box<Run>,
    pub out_of_time: Vec<usize>,
    pub out_of_memory: Vec<usize>,
    /// The net has no end of states, so no other engine should go on.
    pub is_endless: bool,
    /// Only a team has it.
    pub sharing: Option<Sharing>,
    pub most_memory: u64,
}

pub(crate) fn encode(message: &impl Serialize, record: &[u8]) -> io::Result<Vec<u8>> {
    Ok([&serde_json::to_vec(message)?[..], b"\n", record].concat())
}

pub(crate) fn decode<T: DeserializeOwned>(mut bytes: Vec<u8>) -> io::Result<(T, Vec<u8>)> {
    let end = bytes.iter().position(|&byte| byte == b'\n').ok_or(io::ErrorKind::InvalidData)?;
    let record = bytes.split_off(end + 1);
    Ok((serde_json::from_slice(&bytes)?, record))
}

/// A digest of whatever is written to it.
#[derive(Default)]
pub(crate) struct Digester(Sha256);

impl Write for Digester {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.update(text);
        Ok(())
    }
}

impl Digester {
    pub fn add(&mut self, part: impl std::fmt::Debug) {
        writeln!(self, "{part:?}").expect("a digest takes any text");
    }

    pub fn finish(self) -> String {
        self.0.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
    }
}

/// It leaves out the spans, whose numbers depend on the order in which threads have read the files.
pub(crate) fn digest(net: &Net) -> String {
    let mut digester = Digester::default();
    for (id, place) in net.place_ids().zip(&net.places) {
        digester.add((net.place_name(id), place.ty.size(), &place.initial));
    }
    for transition in &net.transitions {
        digester.add((transition.priority, &transition.timing, net.fairness_to(transition)));
        transition.rule.variables.iter().for_each(|variable| digester.add(variable.ty.size()));
        transition.rule.all_arcs().for_each(|arc| digester.add((arc.kind, arc.place)));
        transition.rule.exprs(&mut |expr| digester.add(expr));
    }
    net.properties.iter().for_each(|property| digester.add((net.path(&property.origin), &property.formula)));
    digester.finish()
}
