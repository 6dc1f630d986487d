//! `pnc test`.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use clap::{Args, ValueEnum};
use itertools::Itertools;
use pnc_driver::coverage::{Course, Coverage, Status};
use pnc_driver::report::{Report, Run, Verdict};
use pnc_driver::{
    Campaign, Control, Database, Job, Loaded, Options, Purpose, Request, Resources, Written, cases,
};
use pnc_source::{Diagnostic, counted};

use crate::arguments::{Format, Output, Search, define};
use crate::conversion::{Converted, convert};
use crate::output::{BAD, DOUBTFUL, Destination, FAINT, GOOD, printable, styled};
use crate::table::{plain, table};
use crate::{UNDECIDED, reporting, results, traces};

#[derive(Args)]
pub struct Test {
    /// PNS files
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Give a `param` a value
    #[arg(short = 'D', long = "define", value_name = "NAME=VALUE", value_parser = define)]
    defines: Vec<(String, String)>,
    /// Work on this test only
    #[arg(long, value_name = "NAME")]
    only: Option<String>,
    /// List the paths of each test, and make cases for those that have none. With `-o FILE.csv`, write all its cases there
    #[arg(long)]
    generate: bool,
    /// Write the cases for running them on an implementation, if all pass
    #[arg(long, value_name = "LANGUAGE", conflicts_with_all = ["generate", "format"])]
    export: Option<Language>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    search: Search,
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    Json,
    Rust,
}

pub fn run(Test { files, defines, only, generate, export, output, search }: Test) -> io::Result<u8> {
    let purpose = if generate { Purpose::Paths } else { Purpose::Tests };
    let request =
        Request { files, defines, scenario: only, purpose, needs_scenario: true, ..Request::default() };
    let (options, to) = (Options { traces: true, ..search.options() }, output.output.as_deref());
    if let Some(language) = export {
        return convert(request, search.limits(), to, move |db, loaded, resources| {
            written(exported(db, loaded, resources, options, language).map(|text| (text, 0)))
        });
    } else if !generate {
        return reporting::report(request, Some((Job::Verify, options)), search.limits(), &output, verdicts);
    }
    let is_csv = to.and_then(|path| path.extension()).is_some_and(|it| it.eq_ignore_ascii_case("csv"));
    let format = output.format();
    convert(request, search.limits(), to, move |db, loaded, resources| {
        written(generated(db, loaded, &Control::new(resources, 1), (format, is_csv)))
    })
}

/// A text and the exit status, or why there is none.
fn written(result: Result<(String, u8), Vec<Diagnostic>>) -> Converted {
    match result {
        Ok((text, status)) => Converted {
            files: vec![Written { ending: String::new(), text }],
            status,
            diagnostics: Vec::new(),
        },
        Err(diagnostics) => Converted { diagnostics, ..Converted::default() },
    }
}

fn refusal(message: String) -> Vec<Diagnostic> {
    vec![pnc_driver::usage_error(message)]
}

fn exported(
    db: &Database,
    loaded: &Loaded,
    resources: &Arc<Resources>,
    options: Options,
    language: Language,
) -> Result<String, Vec<Diagnostic>> {
    let campaign = Campaign::new(resources.clone());
    campaign.run(db, loaded, Job::Verify, options);
    if let Some(run) = campaign.report().runs.iter().find(|run| verdict(run) != Verdict::Holds) {
        return Err(refusal(format!(
            "nothing is exported, as `{}` does not pass; `pnc test` shows why",
            run.scenario
        )));
    }
    let control = Control::new(resources, 1);
    let all: Vec<_> =
        loaded.tests.iter().map(|test| cases::recorded(db, test, &control)).flatten_ok().try_collect()?;
    Ok(match language {
        Language::Json => cases::as_json(&all),
        Language::Rust => pnc_driver::as_rust(&all),
    })
}

fn generated(
    db: &Database,
    loaded: &Loaded,
    control: &Control,
    (format, is_csv): (Format, bool),
) -> Result<(String, u8), Vec<Diagnostic>> {
    if is_csv && loaded.tests.len() != 1 {
        return Err(refusal("a file of cases is for one test; choose it with `--only`".into()));
    }
    let all: Vec<Coverage> =
        loaded.tests.iter().map(|test| pnc_driver::coverage::cover(db, test, control)).try_collect()?;
    let is_open = all.iter().flat_map(|it| &it.paths).any(|path| path.status == Status::Unknown);
    let status = if is_open { UNDECIDED } else { 0 };
    let report = match format {
        Format::Json => format!("{:#}\n", serde_json::json!({ "schema": 1, "tests": all })),
        Format::Text | Format::Short => all.iter().map(coverage).join("\n"),
        _ => return Err(refusal("paths are told as text or as JSON".into())),
    };
    if !is_csv {
        return Ok((report, status));
    } else if all[0].inputs.is_empty() {
        return Err(refusal(format!("`{}` has no parameters, so it has no cases to write", all[0].test)));
    } else if !all[0].is_tabular {
        return Err(refusal(format!(
            "a parameter of `{}` has parts, so its cases fit no table",
            all[0].test
        )));
    }
    Destination::Standard.write(&report).map_err(|problem| refusal(problem.to_string()))?;
    Ok((all[0].as_csv(), status))
}

fn coverage(test: &Coverage) -> String {
    let whole = || test.paths.iter().filter(|path| path.waits.is_none() && path.fails.is_none());
    let count = |status| whole().filter(|path| path.status == status).count();
    let (covered, feasible) = (count(Status::Covered), count(Status::Covered) + count(Status::Generated));
    let line = |path: &Course| {
        let status = match (path.status, &path.waits) {
            (Status::Unknown, _) => format!("unknown, as {}", path.reason.as_deref().unwrap_or_default()),
            (_, Some(at)) => format!("no arm applies at {at}"),
            _ if let Some(at) = &path.fails => format!("it faults or breaks a clause at {at}"),
            (Status::Infeasible, _) => "infeasible".into(),
            (Status::Covered, _) => "covered".into(),
            (Status::Generated, _) => "not covered".into(),
        };
        let case = path
            .case
            .iter()
            .flat_map(|case| test.inputs.iter().zip(case))
            .map(|(name, value)| format!("{name} = {value}"))
            .join(", ");
        let case = if case.is_empty() { case } else { format!("; new case {case}") };
        let decisions = path.decisions.iter().map(|it| format!("      {}\n", printable(it))).join("");
        format!("  - {}\n{decisions}", printable(&(status + &case)))
    };
    let mut text = format!(
        "{}: {}, {} infeasible, {} unknown; its own cases take {covered} of the {feasible} feasible\n{}",
        printable(&test.test),
        counted(whole().count(), "path"),
        count(Status::Infeasible),
        test.paths.iter().filter(|path| path.status == Status::Unknown).count(),
        test.paths.iter().map(line).join("")
    );
    let cases = test
        .new_cases()
        .filter(|case| !case.is_empty())
        .map(|case| format!("({})", case.join(", ")))
        .join(", ");
    text.extend(
        (!cases.is_empty())
            .then(|| format!("  To take all {feasible}, add:\n    cases {};\n", printable(&cases))),
    );
    text
}

fn verdict(run: &Run) -> Verdict {
    let has = |verdict| run.results.iter().any(|outcome| outcome.verdict == Some(verdict));
    match () {
        _ if has(Verdict::Fails) => Verdict::Fails,
        _ if has(Verdict::Unknown) || run.reason.is_some() => Verdict::Unknown,
        _ => Verdict::Holds,
    }
}

fn verdicts(report: &Report) -> String {
    let kinds = [
        (Verdict::Holds, GOOD, "passed"),
        (Verdict::Fails, BAD, "FAILED"),
        (Verdict::Unknown, DOUBTFUL, "unknown"),
    ];
    let tally = |runs: &[Run]| {
        let counts = kinds
            .map(|(kind, style, word)| (runs.iter().filter(|run| verdict(run) == kind).count(), style, word));
        counts
            .into_iter()
            .filter(|(count, ..)| *count > 0)
            .map(|(count, style, word)| (style, format!("{count} {word}")))
            .collect_vec()
    };
    let row = |runs: &[Run]| {
        [vec![plain(&runs[0].scenario)], tally(runs), vec![(FAINT, runs[0].file.clone())]].concat()
    };
    let story = |run: &Run| {
        let outcome = run
            .results
            .iter()
            .find(|outcome| outcome.verdict == Some(verdict(run)) && verdict(run) != Verdict::Holds)?;
        let reason = outcome.reason.iter().map(|reason| format!("  {}\n", printable(reason))).join("");
        Some(format!("\n{}: {}{reason}", printable(&run.scenario), traces::story(run, outcome, false)))
    };
    format!(
        "{}{}\n{}\n",
        table(&results::scenarios(report).map(row).collect_vec()),
        report.runs.iter().filter_map(story).join(""),
        tally(&report.runs).into_iter().map(|(style, text)| styled(style, &text)).join(", ")
    )
}
