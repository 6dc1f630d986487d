//! What has changed since an earlier report.

use std::collections::HashSet;
use std::fmt;
use std::path::Path;

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_driver::report::{Outcome, Report, Run};
use serde::Serialize;

use crate::naming::{result, run_name, title};

/// A verdict or a value that differs. One that only one of the reports has lacks the other side.
#[derive(Clone, Serialize)]
pub struct Change {
    pub run: String,
    pub name: String,
    pub before: Option<String>,
    pub now: Option<String>,
}

pub fn read_baseline(path: &Path) -> Result<Report, String> {
    let report = pnc_play::read_report(path)?;
    match report.runs.is_empty() {
        true => Err(format!("`{}` has no results to compare with", path.display())),
        false => Ok(report),
    }
}

type Key<'a> = (Option<&'a std::ffi::OsStr>, &'a str, Vec<(&'a String, &'a String)>, &'a str);

/// A file goes by its name alone unless the other report has its very path, since each checkout has its own
/// folder. A number tells namesakes apart.
fn by_key<'a>(report: &'a Report, other: &Report) -> IndexMap<(Key<'a>, usize), (&'a Run, &'a Outcome)> {
    let (mut all, shared) = (IndexMap::new(), other.runs.iter().map(|run| &run.file).collect::<HashSet<_>>());
    for (run, outcome) in report.runs.iter().flat_map(|run| run.results.iter().map(move |it| (run, it))) {
        let file = if shared.contains(&run.file) {
            Some(run.file.as_ref())
        } else {
            Path::new(&run.file).file_name()
        };
        let varied = run.params.iter().filter(|(name, _)| run.varied.contains(name)).sorted().collect();
        let key: Key = (file, &run.scenario, varied, &outcome.name);
        let free = (0..).map(|nth| (key.clone(), nth)).find(|key| !all.contains_key(key));
        all.insert(free.expect("the numbers have no end"), (run, outcome));
    }
    all
}

pub fn changes(baseline: &Report, report: &Report) -> Vec<Change> {
    let (before, now) = (by_key(baseline, report), by_key(report, baseline));
    let all = now.iter().chain(before.iter().filter(|(key, _)| !now.contains_key(*key)));
    let changes = all.map(|(key, (run, outcome))| {
        let [before, now] = [&before, &now].map(|side| side.get(key).map(|(_, it)| result(it)));
        Change { run: run_name(run), name: title(outcome), before, now }
    });
    changes.filter(|change| change.before != change.now).collect()
}

/// The exit status when only what has got worse counts.
pub fn status_since(changes: &[Change], report: &Report) -> u8 {
    let became = |result: &str| changes.iter().any(|change| change.now.as_deref() == Some(result));
    let is_cut_short = report.unfinished.is_some() || report.runs.iter().any(|run| run.reason.is_some());
    match report.exit_status() {
        status @ (2 | 4..) => status,
        _ if became("fails") => 1,
        _ if became("unknown") || is_cut_short => 3,
        _ => 0,
    }
}

impl fmt::Display for Change {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (before, now) = (self.before.as_deref().unwrap_or("new"), self.now.as_deref().unwrap_or("gone"));
        write!(out, "{} in {}: {before} -> {now}", self.name, self.run)
    }
}

/// The report, with its changes if it has a baseline.
pub fn json(report: &Report, changes: Option<&[Change]>) -> String {
    #[derive(Serialize)]
    struct Compared<'a> {
        #[serde(flatten)]
        report: &'a Report,
        #[serde(skip_serializing_if = "Option::is_none")]
        changes: Option<&'a [Change]>,
    }
    serde_json::to_string_pretty(&Compared { report, changes }).expect("it is plain data") + "\n"
}
