//! The commands that show a model: diagrams, runs, tables and maps.

pub mod draw;
pub mod plot;
pub mod replay;
pub mod search;
pub mod simulate;
pub mod tables;
mod terminal;
pub mod trace;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use pnc_driver::{Database, Db, Limits, Loaded, Request, Resources, Settings, Subject, Written, usage_error};
use pnc_source::Diagnostic;

use crate::arguments::define;
use crate::conversion::{Converted, convert_or};
use crate::output::{DOUBTFUL, Destination, printable, refuse, styled};

#[derive(Args)]
pub struct Model {
    /// The PNS or PNML file
    file: PathBuf,
    /// Give a `param` a value, and do not vary it
    #[arg(short = 'D', long = "define", value_name = "NAME=VALUE", value_parser = define)]
    defines: Vec<(String, String)>,
    /// Work on this scenario only
    #[arg(long, value_name = "NAME")]
    scenario: Option<String>,
}

impl Model {
    fn request(self, needs_scenario: bool) -> Request {
        Request {
            files: vec![self.file],
            defines: self.defines,
            scenario: self.scenario,
            needs_scenario,
            ..Request::default()
        }
    }
}

/// Why there is nothing to write.
pub struct Refusal(Vec<Diagnostic>);

impl From<String> for Refusal {
    fn from(message: String) -> Refusal {
        Refusal(vec![usage_error(message)])
    }
}

impl From<Diagnostic> for Refusal {
    fn from(error: Diagnostic) -> Refusal {
        Refusal(vec![error])
    }
}

impl From<pnc_driver::Stop> for Refusal {
    fn from(stop: pnc_driver::Stop) -> Refusal {
        stop.to_string().into()
    }
}

/// Files, and the exit status.
type Product = Result<(Vec<Written>, u8), Refusal>;

fn one_file(text: impl ToString, status: u8) -> Product {
    Ok((vec![Written { ending: String::new(), text: text.to_string() }], status))
}

fn produce(
    request: Request,
    limits: Limits,
    to: Option<&Path>,
    work: impl FnOnce(&Database, &Loaded, &Arc<Resources>) -> Product + Send + 'static,
) -> io::Result<u8> {
    produce_or(request, limits, to, work, || None)
}

/// `so_far` gives what is worth keeping of work that had to be abandoned.
fn produce_or(
    request: Request,
    limits: Limits,
    to: Option<&Path>,
    work: impl FnOnce(&Database, &Loaded, &Arc<Resources>) -> Product + Send + 'static,
    so_far: impl FnOnce() -> Option<Product>,
) -> io::Result<u8> {
    let is_plain = to.is_some();
    let converted = move |product: Product| match product {
        Ok((mut files, status)) => {
            for file in files.iter_mut().filter(|file| is_plain && file.text.contains('\x1b')) {
                file.text = anstream::adapter::strip_str(&file.text).to_string();
            }
            Converted { files, status, diagnostics: Vec::new() }
        }
        Err(Refusal(diagnostics)) => Converted { diagnostics, ..Converted::default() },
    };
    let work = move |db: &_, loaded: &_, resources: &_| converted(work(db, loaded, resources));
    convert_or(request, limits, to, work, || so_far().map(converted))
}

/// It says which one that is, if there are more.
fn first_subject(loaded: &Loaded) -> Result<&Subject, Refusal> {
    let first = loaded.subjects.first().ok_or_else(|| "there is no scenario".to_owned())?;
    if loaded.subjects.len() > 1 {
        let (count, name) = (loaded.subjects.len(), printable(&pnc_reports::run_name(&first.run)));
        // With standard error closed there is nobody left to tell.
        let _ = writeln!(
            anstream::stderr(),
            "{} this is {name}, the first of {count} nets; `--scenario` and `-D` choose another",
            styled(DOUBTFUL, "note:")
        );
    }
    Ok(first)
}

/// The file of a request that has been loaded, and its values for `param`s.
fn settings(db: &Database, request: &Request) -> Result<(pnc_driver::File, Settings), Refusal> {
    let (file, mut settings) = (db.file(&request.files[0]), Settings::default());
    if file.is_xml(db) {
        return Err("a PNML file has no modules and no functions".to_owned().into());
    }
    request.defines.iter().try_for_each(|(name, value)| settings.define(db, file, name, value))?;
    Ok((file, settings))
}

/// Saves the trace of each check that fails.
pub fn save_traces(report: &pnc_driver::report::Report, request: &Request, folder: &Path) -> io::Result<()> {
    let mut counts = std::collections::HashMap::<String, usize>::new();
    for run in &report.runs {
        let failed = run.results.iter().filter(|it| it.verdict == Some(pnc_driver::report::Verdict::Fails));
        for (outcome, saved) in
            failed.filter_map(|it| Some((it, pnc_play::SavedTrace::of_result(run, &request.defines, it)?)))
        {
            let name = format!("{} {} {}", run.scenario, outcome.name, pnc_reports::variation(run));
            let words: Vec<&str> = name
                .split(|it: char| !it.is_ascii_alphanumeric() && it != '_')
                .filter(|it| !it.is_empty())
                .collect();
            let stem: String = words.join("-").chars().take(120).collect();
            let nth = *counts.entry(stem.to_lowercase()).and_modify(|count| *count += 1).or_insert(1);
            let path =
                folder.join(if nth == 1 { format!("{stem}.json") } else { format!("{stem}.{nth}.json") });
            Destination::open(Some(&path), &request.files)?.write(&saved.json())?;
        }
    }
    Ok(())
}
