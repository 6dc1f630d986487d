//! What all formats call the parts of a report.

use itertools::Itertools;
use pnc_driver::report::{Outcome, Report, Run, Verdict};

pub fn assignments<'a>(params: impl Iterator<Item = (&'a String, &'a String)>) -> String {
    params.map(|(name, value)| format!("{name} = {value}")).join(", ")
}

/// The values that tell a run from the other variations of its scenario.
pub fn variation(run: &Run) -> String {
    assignments(run.params.iter().filter(|(name, _)| run.varied.contains(name)))
}

/// The `param`s that tell the variations of a scenario apart. A `vary` with one value is not among them.
pub fn differing(runs: &[Run]) -> Vec<&String> {
    runs[0].varied.iter().filter(|name| !runs.iter().map(|run| run.params.get(*name)).all_equal()).collect()
}

/// The scenario, with the variation.
pub fn run_name(run: &Run) -> String {
    if run.varied.is_empty() {
        run.scenario.clone()
    } else {
        format!("{} ({})", run.scenario, variation(run))
    }
}

/// The variations of each.
pub fn scenarios(report: &Report) -> impl Iterator<Item = &[Run]> {
    report.runs.chunk_by(|a, b| (&a.file, &a.scenario) == (&b.file, &b.scenario))
}

pub fn title(outcome: &Outcome) -> String {
    if outcome.requirements.is_empty() {
        outcome.name.clone()
    } else {
        format!("{} [{}]", outcome.name, outcome.requirements.join(", "))
    }
}

pub fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Holds => "holds",
        Verdict::Fails => "fails",
        Verdict::Unknown => "unknown",
    }
}

/// The verdict or the value.
pub(crate) fn result(outcome: &Outcome) -> String {
    outcome.verdict.map(|it| word(it).into()).or_else(|| outcome.shown_value()).unwrap_or_default()
}

/// Stands for the results of a run that ended before it could list them.
pub fn not_begun(run: &Run) -> Option<Outcome> {
    let (name, reason) = ("everything".into(), Some(run.reason.clone()?));
    Some(Outcome { name, verdict: Some(Verdict::Unknown), reason, ..Outcome::default() })
}

/// Why a check fails or is unknown, in one line.
pub(crate) fn cause(outcome: &Outcome) -> Option<String> {
    let explained = outcome.explanation.as_ref().map(|it| {
        let values = if it.values.is_empty() {
            String::new()
        } else {
            format!(", where {}", assignments(it.values.iter()))
        };
        let clause = it.clause.iter().map(|clause| format!("; this is {clause}"));
        let blame = it.blame.iter().map(|blame| format!("; to blame: {blame}"));
        let waiting = it.waiting.iter().map(|waiting| format!("; {waiting}"));
        format!("`{}` {}{values}{}", it.part, it.finding, clause.chain(blame).chain(waiting).join(""))
    });
    outcome.reason.clone().or(explained).or_else(|| outcome.trace.as_ref()?.steps.last()?.fault.clone())
}
