//! JUnit's XML: a suite for each run, and a case for each result.

use itertools::Itertools;
use pnc_draw::{Markup, markup};
use pnc_driver::report::{Outcome, Report, Run, Verdict};

use crate::naming::{cause, not_begun, run_name, title};

/// What is undecided is an error, since a skipped case would let a build pass.
pub fn junit(report: &Report) -> String {
    let errors = report.diagnostics.iter().filter(|problem| problem.severity == "error");
    let reasons =
        errors.map(|it| format!("{}: {}", it.location, it.message)).chain(report.unfinished.clone());
    let results = reasons.map(|reason| Outcome {
        name: "compiles".into(),
        verdict: Some(Verdict::Unknown),
        reason: Some(reason),
        ..Outcome::default()
    });
    let compiling = Run { scenario: "The model".into(), results: results.collect(), ..Run::default() };
    let runs = report.runs.iter().chain((!compiling.results.is_empty()).then_some(&compiling));
    let suites: Markup = runs.map(suite).collect();
    markup!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"pnc\">\n{}</testsuites>\n",
        suites
    )
    .to_string()
}

fn properties<'a>(all: impl Iterator<Item = (&'a str, &'a String)>) -> Option<Markup> {
    let all: Markup =
        all.map(|(name, value)| markup!(r#"<property name="{}" value="{}"/>"#, name, value)).collect();
    (!all.is_empty()).then(|| markup!("<properties>{}</properties>", all))
}

fn suite(run: &Run) -> Markup {
    let (name, missing) = (run_name(run), not_begun(run));
    let results = run.results.iter().chain(&missing).collect_vec();
    let count = |verdict| results.iter().filter(|it| it.verdict == Some(verdict)).count();
    markup!(
        "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" time=\"{}\">{}\n{}  </testsuite>\n",
        name,
        results.len(),
        count(Verdict::Fails),
        count(Verdict::Unknown),
        format!("{:.3}", results.iter().map(|it| it.seconds).fold(0.0, f64::max)),
        properties(run.params.iter().map(|(name, value)| (name.as_str(), value))),
        results.iter().map(|outcome| case(&name, outcome)).collect::<Markup>()
    )
}

fn case(suite: &str, outcome: &Outcome) -> Markup {
    let steps = outcome.trace.iter().flat_map(|trace| &trace.steps).enumerate();
    let steps = steps.map(|(number, step)| format!("{}. {}\n", number + 1, pnc_play::caption(step)));
    let message = cause(outcome).or(outcome.formula.clone());
    let finding = match outcome.verdict {
        Some(Verdict::Holds) => Markup::default(),
        Some(Verdict::Fails) => {
            markup!(r#"<failure type="fails" message="{}">{}</failure>"#, message, steps.collect::<String>())
        }
        Some(Verdict::Unknown) => markup!(r#"<error type="unknown" message="{}"/>"#, message),
        None => markup!("<system-out>{}</system-out>", outcome.shown_value()),
    };
    markup!(
        "    <testcase classname=\"{}\" name=\"{}\" time=\"{}\"{}>{}{}</testcase>\n",
        suite,
        title(outcome),
        format!("{:.3}", outcome.seconds),
        outcome.source.as_ref().map(|it| markup!(r#" file="{}" line="{}""#, it.file, it.line)),
        properties(outcome.requirements.iter().map(|it| ("requirement", it))),
        finding
    )
}
