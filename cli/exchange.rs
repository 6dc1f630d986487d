//! `pnc build`, `pnc import` and `pnc strategy`.

use std::io;
use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use pnc_driver::{Limits, Request, Selection, Target};

use crate::arguments::{Inputs, TimeLimit};
use crate::conversion::convert;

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
