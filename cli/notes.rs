//! The notes that follow the verdicts.

use itertools::Itertools;
use pnc_driver::report::{Location, Report, Run};
use pnc_source::counted;

use crate::output::{DOUBTFUL, printable, styled};
use crate::results::{scenarios, short_line, variation};

fn of_run(run: &Run) -> impl Iterator<Item = (String, Option<&Location>)> {
    let of_checks = run.results.iter().flat_map(|outcome| {
        outcome.notes.iter().map(|note| (format!("{}: {note}", outcome.name), outcome.source.as_ref()))
    });
    of_checks.chain(run.dead_transitions.iter().map(|name| (format!("`{name}` can never fire"), None)))
}

/// Each note once, with where it applies unless that is everywhere.
fn of_scenario(runs: &[Run], is_alone: bool) -> String {
    let all = runs.iter().flat_map(|run| of_run(run).map(move |(note, _)| (note, run))).collect_vec();
    let runs_of = all.iter().map(|(note, run)| (note, *run)).into_group_map();
    let line = |note: &String| {
        let variations = match &runs_of[note][..] {
            some if some.len() == runs.len() => None,
            [only] => Some(format!("with {}", variation(only))),
            some => Some(format!(
                "with {}, and in {}",
                variation(some[0]),
                counted(some.len() - 1, "more variation")
            )),
        };
        let scope =
            (!is_alone).then(|| format!("in {}", runs[0].scenario)).into_iter().chain(variations).join(" ");
        let text = if scope.is_empty() { note.clone() } else { format!("{note} ({scope})") };
        format!("{} {}\n", styled(DOUBTFUL, "note:"), printable(&text))
    };
    all.iter().map(|(note, _)| note).unique().map(line).join("")
}

pub fn text(report: &Report) -> String {
    let is_alone = scenarios(report).count() == 1;
    let notes = scenarios(report).map(|runs| of_scenario(runs, is_alone)).join("");
    if notes.is_empty() { notes } else { format!("\n{notes}") }
}

pub fn lines(report: &Report) -> String {
    let lines = |run| of_run(run).map(move |(note, source)| short_line(run, source, "note", &note));
    report.runs.iter().flat_map(lines).collect()
}

/// Nothing without a baseline.
pub fn changes(changes: Option<&[pnc_reports::Change]>) -> String {
    let told = |changes: &[pnc_reports::Change]| {
        let lines = changes.iter().map(|change| format!("  {}\n", printable(&change.to_string())));
        format!("\n{} since the baseline\n{}", counted(changes.len(), "change"), lines.format(""))
    };
    changes.map(told).unwrap_or_default()
}
