//! `pnc build`, `pnc import` and `pnc strategy`.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use itertools::Itertools;
use pnc_driver::{Campaign, Database, Limits, Loaded, Request, Resources, Selection, Target, Written};
use pnc_source::Diagnostic;

use crate::arguments::{Format, Inputs, TimeLimit};
use crate::output::{self, Destination};
use crate::supervise::supervise;
use crate::{BAD_INPUT, UNDECIDED, diagnostics};

#[derive(Args)]
pub struct Build {
    #[command(flatten)]
    inputs: Inputs,
    /// The format to write
    #[arg(long, value_name = "FORMAT", value_parser = targets())]
    to: Target,
    /// Write the net to this file, and its checks beside it [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write only this check or measure
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// Leave out this check or measure
    #[arg(long, value_name = "NAME")]
    skip: Vec<String>,
    /// Write this formula instead of the file's own checks
    #[arg(long = "check", value_name = "FORMULA")]
    checks: Vec<String>,
    /// Write the net alone
    #[arg(long, conflicts_with_all = ["only", "skip", "checks"])]
    no_checks: bool,
    #[command(flatten)]
    time_limit: TimeLimit,
}

#[derive(Args)]
pub struct Import {
    /// The net
    #[arg(value_name = "PNML")]
    net: PathBuf,
    /// Formula files of the Model Checking Contest, which become its checks
    #[arg(value_name = "FORMULAS")]
    formulas: Vec<PathBuf>,
    /// Write to this file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Args)]
pub struct Strategy {
    #[command(flatten)]
    inputs: Inputs,
    /// The measure to attain
    #[arg(long = "for", value_name = "MEASURE")]
    measure: String,
    /// Write a row for each reachable marking with a decision, for a controller to look up
    #[arg(long)]
    csv: bool,
    /// Write to this file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    time_limit: TimeLimit,
}

fn targets() -> impl TypedValueParser<Value = Target> {
    let described =
        Target::ALL.map(Target::description).map(|(name, what)| PossibleValue::new(name).help(what));
    PossibleValuesParser::new(described)
        .try_map(|name| Target::ALL.into_iter().find(|target| target.name() == name).ok_or("no such format"))
}

pub fn build(build: Build) -> io::Result<u8> {
    let request = Request { only: build.only, checks: build.checks, ..build.inputs.request(true) };
    let selection = if build.no_checks { Selection::Nothing } else { Selection::AllBut(build.skip) };
    let limits = build.time_limit.limits();
    convert(request, limits, build.output.as_deref(), move |db, loaded, resources| {
        pnc_driver::build(db, loaded, build.to, &selection, resources)
    })
}

pub fn import(Import { net, formulas, output }: Import) -> io::Result<u8> {
    let request = Request { files: [vec![net], formulas].concat(), ..Request::default() };
    convert(request, Limits::default(), output.as_deref(), |db, loaded, _| pnc_driver::import(db, loaded))
}

pub fn strategy(Strategy { inputs, measure, csv, output, time_limit }: Strategy) -> io::Result<u8> {
    let request = Request { only: vec![measure.clone()], ..inputs.request(true) };
    let limits = time_limit.limits();
    convert(request, limits, output.as_deref(), move |db, loaded, resources| {
        pnc_driver::strategy(db, loaded, &measure, csv, resources)
    })
}

pub fn convert(
    request: Request,
    limits: Limits,
    to: Option<&Path>,
    write: impl FnOnce(&Database, &Loaded, &Arc<Resources>) -> (Vec<Written>, Vec<Diagnostic>) + Send + 'static,
) -> io::Result<u8> {
    let refused = |problem: io::Error| {
        output::complain(&problem.to_string());
        Ok(BAD_INPUT)
    };
    let named = request.files.clone();
    if let Err(problem) = Destination::open(to, &named) {
        return refused(problem);
    }
    let campaign = Arc::new(Campaign::new(Resources::new(limits)));
    let converted = supervise(&campaign, move |campaign| {
        let db = Database::default();
        let loaded = pnc_driver::load(&db, request);
        let (files, found) =
            if loaded.has_errors() { Default::default() } else { write(&db, &loaded, &campaign.resources) };
        diagnostics::print(&loaded.sources, &[&loaded.diagnostics[..], &found].concat(), Format::Text);
        let inputs = db.files_read();
        std::mem::forget((db, loaded));
        (files, inputs)
    })?;
    match converted {
        None => {
            let stop = campaign.resources.ended().unwrap_or(pnc_driver::Stop::Memory);
            output::complain(&format!("nothing was written, as {stop}"));
            Ok(UNDECIDED)
        }
        Some((files, _)) if files.is_empty() => {
            Ok(if campaign.resources.ended().is_some() { UNDECIDED } else { BAD_INPUT })
        }
        Some((files, inputs)) => match destinations(&files, to, &inputs) {
            Ok(destinations) => keep(destinations, &files).map(|()| 0),
            Err(problem) => refused(problem),
        },
    }
}

/// The companions of a file differ from it in their endings.
fn destinations(files: &[Written], to: Option<&Path>, inputs: &[PathBuf]) -> io::Result<Vec<Destination>> {
    let first = Destination::open(to, inputs)?;
    let path = match (to, &first) {
        _ if files.len() == 1 => return Ok(vec![first]),
        (Some(path), Destination::File(_)) => path,
        _ => {
            let mut endings = files.iter().map(|file| format!("`.{}`", file.ending));
            return Err(io::Error::other(format!(
                "this makes {} files ({}), so name the first with `-o FILE`",
                files.len(),
                endings.join(", ")
            )));
        }
    };
    let companion = |file: &Written| match path.with_extension(&file.ending) {
        own if own == path => Err(io::Error::other(format!(
            "`{}` is the name of a file that goes with the net; let the net's end in `.{}`",
            path.display(),
            files[0].ending
        ))),
        own => Destination::open(Some(&own), inputs),
    };
    [Ok(first)].into_iter().chain(files[1..].iter().map(companion)).collect()
}

/// No file is replaced until all are written.
fn keep(destinations: Vec<Destination>, files: &[Written]) -> io::Result<()> {
    let failed = |path: &Path, cause: io::Error| {
        io::Error::other(format!("{} cannot be written: {cause}", path.display()))
    };
    let mut ready = Vec::new();
    for (destination, file) in destinations.into_iter().zip(files) {
        match destination {
            Destination::File(path) => ready
                .push((output::staged(&path, file.text.as_bytes()).map_err(|it| failed(&path, it))?, path)),
            other => other.write(&file.text)?,
        }
    }
    let mut listing = String::new();
    for (file, path) in ready {
        file.persist(&path).map_err(|failure| failed(&path, failure.error))?;
        listing += &format!(
            "wrote {}\n",
            output::printable(&path.file_name().unwrap_or_default().to_string_lossy())
        );
    }
    Destination::Standard.write(&listing)
}
