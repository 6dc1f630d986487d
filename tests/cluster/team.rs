//! A team of threads, and its checkpoints.

use std::collections::HashMap;
use std::net::TcpStream;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pnc_core::{Control, Stop};
use pnc_net::Net;
use pnc_partition::{Journal, as_team};
use pnc_portfolio::{Engine, Options, Outcome, Query, Verdict};

use crate::engines::with_traces;
use crate::support::command::project_file;
use crate::support::{compile, control};

/// Interrupts the search at one of its checkpoints.
struct Notebook {
    kept: Mutex<HashMap<u64, Vec<Vec<u8>>>>,
    pending: Mutex<Vec<Vec<u8>>>,
    commits_left: AtomicU64,
    victim: Control,
}

impl Journal for Notebook {
    fn interval(&self) -> Duration {
        Duration::ZERO
    }

    fn records(&self, search: u64) -> Box<dyn Iterator<Item = Result<Vec<u8>, Stop>> + '_> {
        self.pending.lock().unwrap().clear();
        Box::new(self.kept.lock().unwrap().get(&search).cloned().into_iter().flatten().map(Ok))
    }

    fn write(&self, _: u64, record: &[u8]) {
        self.pending.lock().unwrap().push(record.into());
    }

    fn commit(&self, search: u64) {
        self.kept.lock().unwrap().entry(search).or_default().append(&mut self.pending.lock().unwrap());
        if self.commits_left.fetch_sub(1, Relaxed) == 1 {
            self.victim.resources().interrupt();
        }
    }
}

/// Also gives how many states came from the journal.
pub fn in_team(
    (net, queries, options): (&Arc<Net>, &[Query], Options),
    threads: usize,
    control: &Control,
    journal: Option<&dyn Journal>,
) -> (Vec<Outcome>, u64) {
    let outcomes = Mutex::new(vec![None; queries.len()]);
    let report =
        |number: usize, outcome| assert!(outcomes.lock().unwrap()[number].replace(outcome).is_none());
    let tally = as_team::<TcpStream>(vec![None], threads, journal, |shard| {
        pnc_portfolio::decide_in_team(net, queries, options, (&control.for_one_thread(), shard), &report)
    });
    (outcomes.into_inner().unwrap().into_iter().map(Option::unwrap).collect(), tally.unwrap().resumed)
}

/// Three threads start, and two go on from a checkpoint.
pub fn resumed(asked: (&Arc<Net>, &[Query], Options), commits: u64) -> (Vec<Outcome>, u64) {
    let (kept, pending) = Default::default();
    let notebook = Notebook { kept, pending, commits_left: commits.into(), victim: control(1) };
    in_team(asked, 3, &notebook.victim, Some(&notebook));
    in_team(asked, 2, &control(1), Some(&notebook))
}

#[test]
fn a_search_resumes_after_its_owners_have_been_chosen_anew() {
    let text = std::fs::read_to_string(project_file("bench/models/kanban.pns")).unwrap();
    let net = compile(&text.replace("int = 5", "int = 3")).unwrap();
    let (outcomes, states) = resumed((&net, &[Query::Count], with_traces(Engine::Explicit)), 30);
    assert_eq!(outcomes[0].verdict, Verdict::Counts { states: 58_400.into(), firings: Some(446_400.into()) });
    assert!((20_000..58_400).contains(&states), "{states} states were resumed");
}
