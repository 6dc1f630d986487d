//! A team of threads against the plain interpreter, on seeded random models.

use std::collections::HashMap;
use std::net::TcpStream;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pnc_core::{Control, Stop};
use pnc_net::Net;
use pnc_partition::{Journal, as_team};
use pnc_portfolio::{Engine, Options, Outcome, Query, Verdict};

use crate::engines::{agrees_by, reachability_model, temporal_model, with_traces};
use crate::support::command::project_file;
use crate::support::seeds::{Tried, for_seeds};
use crate::support::{compile, control};
use crate::symmetry::{assembled_model, coloured_model, crowded_model, if_feasible};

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
fn in_team(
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
fn resumed(asked: (&Arc<Net>, &[Query], Options), commits: u64) -> (Vec<Outcome>, u64) {
    let (kept, pending) = Default::default();
    let notebook = Notebook { kept, pending, commits_left: commits.into(), victim: control(1) };
    in_team(asked, 3, &notebook.victim, Some(&notebook));
    in_team(asked, 2, &control(1), Some(&notebook))
}

fn is_right(text: &str, options: Options) -> Result<Tried, String> {
    if_feasible(text, || {
        agrees_by(text, true, true, |net, queries| match text.len() as u64 % 8 {
            commits @ 1..=3 => resumed((net, queries, options), commits).0,
            other => in_team((net, queries, options), 2 + other as usize % 2, &control(1), None).0,
        })
    })
}

#[test]
fn a_team_gives_the_right_verdicts_counts_and_shortest_traces() {
    for_seeds(150, reachability_model, |text| is_right(text, with_traces(Engine::Explicit)));
}

#[test]
fn a_team_decides_temporal_formulas_with_fairness() {
    for_seeds(150, temporal_model, |text| is_right(text, with_traces(Engine::Explicit)));
}

#[test]
fn a_team_searches_classes() {
    let options = with_traces(Engine::Symmetric);
    for is_temporal in [false, true] {
        for_seeds(40, |random| coloured_model(random, is_temporal), |text| is_right(text, options));
        let abridging = Options { few_twins: Some(0), ..options };
        for_seeds(25, |random| crowded_model(random, is_temporal), |text| is_right(text, abridging));
    }
    for_seeds(25, assembled_model, |text| is_right(text, options));
}

#[test]
fn a_search_resumes_after_its_owners_have_been_chosen_anew() {
    let text = std::fs::read_to_string(project_file("bench/models/kanban.pns")).unwrap();
    let net = compile(&text.replace("int = 5", "int = 3")).unwrap();
    let (outcomes, states) = resumed((&net, &[Query::Count], with_traces(Engine::Explicit)), 30);
    assert_eq!(outcomes[0].verdict, Verdict::Counts { states: 58_400.into(), firings: Some(446_400.into()) });
    assert!((20_000..58_400).contains(&states), "{states} states were resumed");
}
