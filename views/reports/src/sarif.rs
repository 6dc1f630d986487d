//! SARIF 2.1.0: a rule for each check and each code, and a trace as a code flow.

use indexmap::IndexMap;
use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use pnc_driver::report::{Location, Outcome, Report, Run, Verdict};
use serde_json::{Value, json};

use crate::naming::{cause, not_begun, result, run_name, title};

const IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

fn location(at: &Location) -> Value {
    let scheme = if at.file.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(&at.file, IN_PATHS));
    let region = json!({ "startLine": at.line.max(1), "startColumn": at.column.max(1) });
    json!({ "physicalLocation": { "artifactLocation": { "uri": uri }, "region": region } })
}

/// In a message, square brackets would make a link and braces a placeholder.
fn message(text: &str) -> Value {
    let text = text.replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}");
    json!({ "text": text })
}

fn finding(run: &Run, outcome: &Outcome) -> Value {
    let (kind, level) = match outcome.verdict {
        Some(Verdict::Holds) => ("pass", "none"),
        Some(Verdict::Fails) => ("fail", "error"),
        Some(Verdict::Unknown) => ("open", "none"),
        None => ("informational", "none"),
    };
    let cause =
        cause(outcome).filter(|_| kind != "pass").map(|cause| format!(": {cause}")).unwrap_or_default();
    let verb = if matches!(kind, "pass" | "fail") { "" } else { "is " };
    let file = Location { file: run.file.clone(), ..Location::default() };
    let mut finding = json!({
        "ruleId": outcome.name,
        "kind": kind,
        "level": level,
        "message": message(&format!("{} {verb}{} in {}{cause}", title(outcome), result(outcome), run_name(run))),
        "locations": [location(outcome.source.as_ref().unwrap_or(&file))],
        "properties": { "scenario": run.scenario, "params": run.params, "requirements": outcome.requirements },
    });
    let steps = outcome.trace.iter().flat_map(|trace| &trace.steps).filter(|_| kind == "fail").map(|step| {
        let mut place = location(step.source.as_ref().unwrap_or(&file));
        place["message"] = message(&pnc_play::caption(step));
        json!({ "location": place })
    });
    let steps = steps.collect_vec();
    if !steps.is_empty() {
        finding["codeFlows"] = json!([{ "threadFlows": [{ "locations": steps }] }]);
    }
    finding
}

pub fn sarif(report: &Report) -> String {
    let (mut rules, mut results) = (IndexMap::<String, (String, Vec<String>)>::new(), Vec::new());
    for problem in &report.diagnostics {
        rules.entry(problem.code.clone()).or_insert_with(|| (problem.message.clone(), Vec::new()));
        let locations = Vec::from_iter((problem.location.line > 0).then(|| location(&problem.location)));
        let text = message(&[&problem.message].into_iter().chain(&problem.help).join("; "));
        results.push(json!({ "ruleId": problem.code, "level": problem.severity, "message": text, "locations": locations }));
    }
    for run in &report.runs {
        for outcome in run.results.iter().chain(&not_begun(run)) {
            let formula = || (outcome.formula.as_ref().unwrap_or(&outcome.name).clone(), Vec::new());
            rules
                .entry(outcome.name.clone())
                .or_insert_with(formula)
                .1
                .extend(outcome.requirements.iter().cloned());
            results.push(finding(run, outcome));
        }
    }
    let rules = rules.into_iter().map(|(id, (text, tags))| {
        json!({ "id": id, "shortDescription": message(&text), "properties": { "tags": tags.into_iter().unique().collect_vec() } })
    });
    let run = json!({
        "tool": { "driver": { "name": "pnc", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect_vec() } },
        "invocations": [{ "executionSuccessful": report.exit_status() < 2 }],
        "columnKind": "unicodeCodePoints",
        "results": results,
    });
    let schema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
    format!("{:#}\n", json!({ "$schema": schema, "version": "2.1.0", "runs": [run] }))
}
