//! A report as text.

use std::collections::HashSet;

use itertools::Itertools;
use pnc_driver::report::{Location, Outcome, Report, Run, Verdict};
use pnc_reports::{assignments, differing, not_begun};
pub use pnc_reports::{scenarios, title, variation};
use pnc_source::counted;

use crate::arguments::Traces;
use crate::output::{BAD, DOUBTFUL, FAINT, GOOD, STRONG, printable, styled};
use crate::table::{Cell, plain, table};
use crate::traces;

/// A table of variations with more checks than these is turned into a list for each variation.
const MOST_COLUMNS: usize = 12;

/// Renders each scenario under a heading with what all its variations share.
pub fn by_scenario(report: &Report, render: impl Fn(&[Run]) -> String) -> String {
    let section = |runs: &[Run]| {
        let varied = differing(runs);
        let shared = |(name, value): &(&String, &String)| {
            !varied.contains(name)
                && runs.iter().all(|run| run.params.get(*name).is_none_or(|own| own == *value))
        };
        let params =
            Some(assignments(runs[0].params.iter().filter(shared))).filter(|params| !params.is_empty());
        let place = [runs[0].file.clone()].into_iter().chain(params).join(", ");
        format!(
            "{} {}\n\n{}",
            styled(STRONG, &runs[0].scenario),
            styled(FAINT, &format!("({place})")),
            render(runs)
        )
    };
    scenarios(report).map(section).join("\n")
}

/// A row for each variation, with these columns after those of its values.
pub fn variation_table(runs: &[Run], headings: &[&str], cells: impl Fn(&Run) -> Vec<Cell>) -> String {
    let varied = differing(runs);
    let heading = varied
        .iter()
        .map(|name| name.as_str())
        .chain(headings.iter().copied())
        .map(|text| (STRONG, text.to_owned()))
        .collect();
    let row = |run: &Run| varied.iter().map(|&name| plain(&run.params[name])).chain(cells(run)).collect();
    table(&[heading].into_iter().chain(runs.iter().map(row)).collect_vec())
}

pub fn cell(outcome: &Outcome) -> Cell {
    match outcome.verdict {
        Some(Verdict::Holds) => (GOOD, "holds".into()),
        Some(Verdict::Fails) => (BAD, "FAILS".into()),
        Some(Verdict::Unknown) => (DOUBTFUL, "unknown".into()),
        None => plain(outcome.shown_value().unwrap_or_default()),
    }
}

fn list(run: &Run) -> String {
    let row = |outcome: &Outcome| {
        let method = if outcome.engine.is_empty() {
            String::new()
        } else {
            format!("{}, {:.2} s", outcome.engine, outcome.seconds)
        };
        let error = outcome.bounds.iter().filter(|it| it.confidence.is_none()).filter_map(|it| it.margin());
        let figures = outcome.figures.iter().map(|(text, it)| match outcome.verdict {
            Some(Verdict::Unknown) if it.low != it.high && it.confidence.is_none() => {
                format!("`{text}` lies between {} and {}", it.low, it.high)
            }
            _ => format!("`{text}` is {}", it.shown()),
        });
        let remarks = error.chain(figures).chain([outcome.reason.clone().unwrap_or(method)]).join("; ");
        vec![plain(title(outcome)), cell(outcome), (FAINT, remarks)]
    };
    table(&run.results.iter().chain(&not_begun(run)).map(row).collect_vec())
}

/// The titles that get a column, and those that do not: the checks of the standard library that hold throughout,
/// which would crowd out the model's own.
fn columns(runs: &[Run]) -> (Vec<String>, Vec<String>) {
    let outcomes = || runs.iter().flat_map(|run| &run.results);
    let is_routine = |outcome: &Outcome| {
        let path = outcome.source.as_ref().and_then(|source| std::path::absolute(&source.file).ok());
        outcome.verdict == Some(Verdict::Holds)
            && path.is_some_and(|path| pnc_stdlib::text_at(&path).is_some())
    };
    let notable: HashSet<String> = outcomes().filter(|outcome| !is_routine(outcome)).map(title).collect();
    outcomes().map(title).unique().partition(|title| notable.is_empty() || notable.contains(title))
}

fn overview(runs: &[Run]) -> String {
    let (titles, routine) = columns(runs);
    if runs.len() == 1 {
        return list(&runs[0]);
    } else if titles.is_empty() || titles.len() > MOST_COLUMNS {
        return runs
            .iter()
            .map(|run| format!("  {}\n{}", styled(STRONG, &variation(run)), list(run)))
            .join("\n");
    }
    let cells = |run: &Run| {
        let missing = if run.reason.is_some() { (DOUBTFUL, "unknown".into()) } else { (FAINT, "-".into()) };
        titles
            .iter()
            .map(|wanted| {
                run.results.iter().find(|outcome| title(outcome) == *wanted).map_or(missing.clone(), cell)
            })
            .collect()
    };
    let unknown = runs.iter().flat_map(|run| {
        run.results
            .iter()
            .filter_map(move |outcome| Some(((variation(run), outcome.reason.as_ref()?), &outcome.name)))
    });
    let reasons = unknown
        .chunk_by(|(key, _)| key.clone())
        .into_iter()
        .map(|((variation, reason), names)| {
            format!(
                "  {}\n",
                styled(FAINT, &format!("{variation}: {}: {reason}", names.map(|(_, name)| name).join(", ")))
            )
        })
        .join("");
    let held =
        format!("  {}\n", styled(FAINT, &format!("Of the library, these hold: {}", routine.join(", "))));
    let remarks = if routine.is_empty() { reasons } else { held + &reasons };
    variation_table(runs, &titles.iter().map(String::as_str).collect_vec(), cells)
        + if remarks.is_empty() { "" } else { "\n" }
        + &remarks
}

pub fn verdicts(report: &Report, shown: Traces) -> String {
    let text = by_scenario(report, |runs| {
        let all = || runs.iter().flat_map(|run| run.results.iter().map(move |outcome| (run, outcome)));
        let has_story = |outcome: &Outcome| {
            outcome.trace.is_some()
                || outcome.explanation.as_ref().is_some_and(|it| {
                    Some(&it.part) != outcome.formula.as_ref()
                        && it.part != outcome.name
                        && (it.source.is_some() || outcome.formula.is_none())
                })
        };
        let told = all().filter(|(_, outcome)| {
            has_story(outcome)
                && (shown == Traces::All
                    || (shown == Traces::First && outcome.verdict.is_some_and(|it| it != Verdict::Holds)))
        });
        let told = told
            .enumerate()
            .unique_by(|(number, (_, outcome))| (&outcome.name, (shown == Traces::All).then_some(*number)));
        let stories = told
            .map(|(_, (run, outcome))| format!("\n{}", traces::story(run, outcome, shown == Traces::All)))
            .join("");
        overview(runs) + &stories
    });
    let count = |verdict| report.outcomes().filter(|outcome| outcome.verdict == Some(verdict)).count();
    let parts = [
        (Verdict::Holds, GOOD, "held"),
        (Verdict::Fails, BAD, "failed"),
        (Verdict::Unknown, DOUBTFUL, "unknown"),
    ];
    let summary = parts
        .iter()
        .filter(|(verdict, ..)| count(*verdict) > 0)
        .map(|(verdict, style, word)| styled(*style, &format!("{} {word}", count(*verdict))))
        .join(", ");
    if summary.is_empty() {
        text
    } else {
        format!("{text}\n{summary}, in {}\n", counted(report.runs.len(), "run"))
    }
}

/// In the form that editors and CI logs match.
pub fn short_line(run: &Run, source: Option<&Location>, severity: &str, text: &str) -> String {
    let place = source.map_or(run.file.clone(), |source| format!("{source}:{}", source.column));
    let context =
        [run.scenario.clone(), variation(run)].into_iter().filter(|part| !part.is_empty()).join(", ");
    printable(&format!("{place}: {severity}: {text} ({context})")) + "\n"
}

/// One line for each result.
pub fn lines(report: &Report) -> String {
    let line = |run: &Run, outcome: &Outcome| {
        let (severity, finding) = match outcome.verdict {
            Some(Verdict::Holds) => ("note", "holds".into()),
            Some(Verdict::Fails) => ("error", "fails".into()),
            Some(Verdict::Unknown) => {
                ("warning", format!("is unknown: {}", outcome.reason.as_deref().unwrap_or_default()))
            }
            None => ("note", format!("is {}", outcome.shown_value().unwrap_or_default())),
        };
        short_line(run, outcome.source.as_ref(), severity, &format!("{} {finding}", title(outcome)))
    };
    let of_run = |run: &Run| run.results.iter().chain(&not_begun(run)).map(|it| line(run, it)).join("");
    report.runs.iter().map(of_run).collect()
}

pub fn counts(report: &Report, with_classes: bool) -> String {
    let figure = |count: &Option<String>| count.clone().map_or((DOUBTFUL, "unknown".into()), plain);
    let shown = 2 + usize::from(with_classes);
    by_scenario(report, |runs| {
        variation_table(runs, &[&["states", "firings", "classes"][..shown], &[""]].concat(), |run| {
            let figures = [&run.states, &run.firings, &run.classes].into_iter().take(shown).map(figure);
            figures.chain([(FAINT, run.reason.clone().unwrap_or_default())]).collect()
        })
    })
}
