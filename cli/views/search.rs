//! `pnc search`.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use clap::{Args, ValueEnum};
use itertools::Itertools;
use pnc_driver::Request;
use pnc_driver::report::Verdict;
use pnc_studies::{Cell, Findings, Range};

use super::{Model, Product, Refusal, one_file, produce_or};
use crate::arguments::format_of;
use crate::output::{BAD, DOUBTFUL, GOOD, STRONG, printable, styled};
use crate::table::{plain, table};
use crate::{BROKEN, UNDECIDED};

#[derive(Args)]
#[group(skip)]
pub struct Search {
    #[command(flatten)]
    model: Model,
    /// A `param` and its values: "cars=2..=6", "gap=10.0..=50.0 step 2.5" or "rule=Timid,Bold". Once or twice
    #[arg(long, value_name = "NAME=VALUES", required = true)]
    over: Vec<Range>,
    /// Bisect, taking your word that each verdict changes at most once along the first `param`
    #[arg(long)]
    monotonic: bool,
    /// Decide only this check or measure
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// Decide this formula instead of the file's own checks
    #[arg(long = "check", value_name = "FORMULA")]
    checks: Vec<String>,
    /// What to write [default: by the ending of the file, or else text]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    limits: crate::arguments::Search,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// The stretches of values with one result
    #[default]
    Text,
    /// A map for each check
    Svg,
    Csv,
    Json,
}

pub fn run(
    Search { model, over, monotonic, only, checks, format, output, limits }: Search,
) -> io::Result<u8> {
    let request = Request { only, checks, threads: limits.limits().threads, ..model.request(true) };
    let mut first = request.clone();
    first.defines.extend(over.iter().map(|range| (range.name.clone(), range.values[0].clone())));
    let search = pnc_studies::Search { request, ranges: over, monotonic, options: limits.options() };
    let format = format_of(format, output.as_deref());
    let findings = Arc::new(Mutex::new(search.findings()));
    let own = findings.clone();
    let work = move |db: &_, _: &_, resources: &_| {
        search.run(db, resources, &own).map_err(Refusal)?;
        written(&own, format)
    };
    let so_far = || {
        let has_any = findings.lock().is_ok_and(|it| it.verified > 0);
        has_any.then(|| written(&findings, format))
    };
    produce_or(first, limits.limits(), output.as_deref(), work, so_far)
}

fn written(findings: &Mutex<Findings>, format: Format) -> Product {
    let mut findings = findings.lock().unwrap_or_else(PoisonError::into_inner);
    findings.conclude();
    let status = match findings.is_decided() {
        _ if findings.has_internal_error => BROKEN,
        true => 0,
        false => UNDECIDED,
    };
    match format {
        Format::Text => one_file(text(&findings), status),
        Format::Svg => one_file(findings.map(), status),
        Format::Csv => one_file(findings.csv(), status),
        Format::Json => one_file(findings.json(), status),
    }
}

fn text(findings: &Findings) -> String {
    let stretch = |(values, cell): &(&[String], &Cell)| {
        let style = cell.verdict.map_or(anstyle::Style::new(), |verdict| match verdict {
            Verdict::Holds => GOOD,
            Verdict::Fails => BAD,
            Verdict::Unknown => DOUBTFUL,
        });
        let values =
            if let [first, .., last] = values { format!("{first} to {last}") } else { values.join("") };
        [plain(values), (style, cell.text.clone())]
    };
    let section = |(name, cells): (&String, &Vec<Option<Cell>>)| {
        let names = findings.ranges.iter().rev().map(|range| range.name.clone());
        let mut rows = vec![names.chain([name.clone()]).map(|text| (STRONG, text)).collect_vec()];
        for (row, stretches) in findings.stretches(cells).iter().enumerate() {
            let other = findings.ranges.get(1).map(|range| plain(&range.values[row]));
            rows.extend(stretches.iter().map(|it| other.iter().cloned().chain(stretch(it)).collect()));
        }
        table(&rows)
    };
    let notes = findings
        .notes()
        .into_iter()
        .map(|note| format!("{} {}\n", styled(DOUBTFUL, "note:"), printable(&note)))
        .join("");
    findings.results.iter().map(section).chain((!notes.is_empty()).then_some(notes)).join("\n")
}
