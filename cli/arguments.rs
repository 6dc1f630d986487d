//! The command line.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};
use pnc_driver::{Engine, Examination, Limits, Options, Request};

/// Compiles and verifies PNS, a language for models of concurrent systems
#[derive(Parser)]
#[command(name = "pnc", version, after_help = EXIT_STATUS)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

const EXIT_STATUS: &str = "Exit status: 0 every check holds, 1 a check fails, 2 bad input or usage, \
    3 none fails but one is undecided, 4 a fault of pnc or of the machine.";

#[derive(Subcommand)]
pub enum Command {
    /// Decide every check and compute every measure, in every scenario and variation
    #[command(after_help = EXIT_STATUS)]
    Verify(Verify),
    /// Report errors and warnings, and verify nothing
    Check(Plain),
    /// Count the reachable states and firings
    States(States),
    /// Show the net's size, bounds, invariants, traps, siphons and unused parts, without exploring it
    Inspect(Inspect),
    /// Run the tests of components, make cases for them, or export those
    Test(crate::testing::Test),
    /// Find the variables of components whose value depends on how two updates interleave
    Races(Races),
    /// Decide whether a detailed module may stand in for an abstract one, or a fine function for a coarse one
    Refines(Refines),
    /// Draw the net, the assembly, a module or the first states
    Draw(crate::views::draw::Draw),
    /// Play the token game at the terminal or on a local page, or play random runs
    Simulate(crate::views::simulate::Simulate),
    /// Show a saved trace as a sequence chart or as plots, or export it for SUMO
    Trace(crate::views::trace::Trace),
    /// Check recorded runs against the model, and run saved traces as tests
    Replay(crate::views::replay::Replay),
    /// Show the table of each function, and how far it is from the continuous function
    Tables(crate::views::tables::Tables),
    /// Find the values of one or two `param`s at which verdicts change
    Search(crate::views::search::Search),
    /// Plot the measures of chance that have a time bound against that time, or write their values
    Plot(crate::views::plot::Plot),
    /// Show the decisions that attain a measure, or write them as a table
    Strategy(crate::exchange::Strategy),
    /// Write the assembled net and its checks in the format of another tool
    Build(crate::exchange::Build),
    /// Turn a PNML net into PNS
    Import(crate::exchange::Import),
    /// Answer an examination of the Model Checking Contest
    Mcc(Mcc),
    /// Do the work of `pnc verify --cluster`, for those who know the secret
    Worker(crate::cluster::Worker),
    /// Start a project with a first model
    New {
        /// The folder to put it in, which is made if need be
        #[arg(value_name = "DIR", default_value = ".")]
        folder: PathBuf,
    },
    /// Write a web page that documents your PNS files and the standard library
    Doc(crate::reference::Doc),
    /// Tell what an error or a warning means, with an example
    Explain {
        /// Such as E0101
        code: String,
    },
    /// Write a script that completes pnc's commands and options in a shell
    Completions {
        /// The shell that is to read it
        shell: clap_complete::Shell,
    },
    /// Write the manual pages of pnc and its commands
    Man {
        /// The folder to put them in, such as ~/.local/share/man/man1
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Lay out PNS files: indentation, spaces and blank lines
    Fmt(crate::format::Format),
    /// Serve an editor by the Language Server Protocol, on standard input and output
    Lsp {
        /// Changes nothing. Many editors pass it
        #[arg(long, hide = true)]
        stdio: bool,
    },
}

#[derive(Args)]
pub struct Inputs {
    /// PNS or PNML files. The contest's formula files may follow a PNML file
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Give a `param` a value, and do not vary it
    #[arg(short = 'D', long = "define", value_name = "NAME=VALUE", value_parser = define)]
    pub defines: Vec<(String, String)>,
    /// Work on this scenario only
    #[arg(long, value_name = "NAME")]
    pub scenario: Option<String>,
}

#[derive(Args)]
pub struct Output {
    /// How to print the results. `html` and `junit` are only for verdicts, and `sarif` also for errors [default: by the ending of the output, or text]
    #[arg(long, value_enum)]
    pub format: Option<Format>,
    /// Write the results to this file, which is replaced only once they are complete
    #[arg(short, long = "output", value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// For a person
    #[default]
    Text,
    /// One line for each finding, starting with file:line:column
    Short,
    /// One document, also when compilation fails
    Json,
    /// One page with the verdicts, their traces and a diagram
    Html,
    /// JUnit's XML, for the test view of a build server
    Junit,
    /// SARIF 2.1.0, for annotations in the source
    Sarif,
}

#[derive(Args)]
pub struct TimeLimit {
    /// Give up after this long, in seconds or as in "10min" [default: no limit]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    time_limit: Option<Duration>,
}

#[derive(Args)]
#[command(next_help_heading = "Search")]
pub struct Budget {
    #[command(flatten)]
    pub time_limit: TimeLimit,
    /// Stay below this much memory, as in 500MB or 4GiB [default: most of what is available]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub memory_limit: Option<u64>,
    /// Use at most this many cores [default: all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
}

#[derive(Args)]
#[command(next_help_heading = "Search")]
pub struct Search {
    #[command(flatten)]
    pub budget: Budget,
    /// Use one group of engines only. For tests and benchmarks
    #[arg(long, default_value = "auto", value_parser = PossibleValuesParser::new(Engine::names()).try_map(|name| Engine::named(&name).ok_or("no such engine")))]
    pub engine: Engine,
    /// The seed of all random choices
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
}

#[derive(Args)]
pub struct Verify {
    #[command(flatten)]
    pub inputs: Inputs,
    /// Decide only this check or measure. May be given again
    #[arg(long, value_name = "NAME")]
    pub only: Vec<String>,
    /// Decide this formula instead of the file's own checks
    #[arg(long = "check", value_name = "FORMULA")]
    pub checks: Vec<String>,
    /// Let the controller follow the best strategy for this measure
    #[arg(long, value_name = "MEASURE")]
    pub strategy: Option<String>,
    /// Take the shortest way to each state that a trace shows. A run that ends in a cycle may still be longer than need be
    #[arg(long)]
    pub shortest: bool,
    /// Which traces to print as text. With `none`, they are sought only for JSON and `--save-traces`
    #[arg(long, value_enum, default_value_t)]
    pub traces: Traces,
    /// Verify again whenever one of the model's files changes, until Ctrl-C
    #[arg(long, conflicts_with = "checkpoint")]
    pub watch: bool,
    /// Also verify on grids that are so many times as fine, and note the results that change
    #[arg(long, value_name = "N,...", num_args = 0..=1, require_equals = true, value_delimiter = ',', default_missing_value = "2,4", value_parser = clap::value_parser!(u32).range(2..=1000))]
    pub resample: Vec<u32>,
    /// List what has changed since this JSON report. Only what has got worse sets the exit status
    #[arg(long, value_name = "REPORT")]
    pub baseline: Option<PathBuf>,
    /// Save the trace of each check that fails in this folder
    #[arg(long, value_name = "DIR")]
    pub save_traces: Option<PathBuf>,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub search: Search,
    #[command(flatten)]
    pub long_run: crate::cluster::LongRun,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Traces {
    /// None
    None,
    /// One for each check that fails, from the first variation in which it does
    #[default]
    First,
    /// Every counterexample and every witness, in full
    All,
}

#[derive(Args)]
pub struct Plain {
    #[command(flatten)]
    pub inputs: Inputs,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
#[command(mut_arg("time_limit", |it| it.help("Take up to this long [default: a few seconds for each kind]")))]
pub struct Inspect {
    #[command(flatten)]
    pub inputs: Inputs,
    /// Show at most this many items of each kind. With 0, show only the size
    #[arg(long, value_name = "N", default_value_t = 20)]
    pub list: usize,
    #[command(flatten)]
    pub time_limit: TimeLimit,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Args)]
pub struct States {
    #[command(flatten)]
    pub inputs: Inputs,
    /// Also count the classes of states that differ only by a symmetry
    #[arg(long)]
    pub classes: bool,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub search: Search,
    #[command(flatten)]
    pub long_run: crate::cluster::LongRun,
}

#[derive(Args)]
pub struct Races {
    #[command(flatten)]
    pub inputs: Inputs,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub budget: Budget,
}

#[derive(Args)]
pub struct Refines {
    /// The PNS file that declares or imports both
    pub file: PathBuf,
    /// A module, with its arguments if it needs any, or a function
    pub detailed: String,
    /// The one that it is to stand in for
    #[arg(value_name = "ABSTRACT")]
    pub abstracted: String,
    /// Also demand that it gets stuck in no context in which the abstract one does not
    #[arg(long)]
    pub deadlocks: bool,
    /// Give a `param` a value
    #[arg(short = 'D', long = "define", value_name = "NAME=VALUE", value_parser = define)]
    pub defines: Vec<(String, String)>,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub budget: Budget,
}

#[derive(Args)]
pub struct Mcc {
    /// The folder with `model.pnml` and the formula files
    #[arg(value_name = "DIR")]
    pub folder: PathBuf,
    /// The examination to answer
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(Examination::NAMES).try_map(|name| Examination::named(&name).ok_or("no such examination")))]
    pub examination: Examination,
    #[command(flatten)]
    pub search: Search,
}

impl Inputs {
    pub fn request(self, needs_scenario: bool) -> Request {
        Request {
            files: self.files,
            defines: self.defines,
            scenario: self.scenario,
            needs_scenario,
            ..Request::default()
        }
    }
}

/// The format that is asked for, or else the one that the file's name ends in.
pub fn format_of<F: ValueEnum + Default>(asked: Option<F>, to: Option<&Path>) -> F {
    asked.or_else(|| F::from_str(to?.extension()?.to_str()?, true).ok()).unwrap_or_default()
}

impl Output {
    pub fn format(&self) -> Format {
        format_of(self.format, self.output.as_deref())
    }
}

impl TimeLimit {
    pub fn limits(&self) -> Limits {
        Limits { time: self.time_limit, ..Limits::default() }
    }
}

impl Budget {
    pub fn limits(&self) -> Limits {
        Limits {
            memory: self.memory_limit,
            threads: self.threads.map(usize::from),
            ..self.time_limit.limits()
        }
    }
}

impl Search {
    pub fn limits(&self) -> Limits {
        self.budget.limits()
    }

    pub fn options(&self) -> Options {
        Options { engine: self.engine, seed: self.seed, ..Options::default() }
    }
}

pub fn define(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.trim().into(), value.trim().into()))
}

pub fn duration(text: &str) -> Result<Duration, String> {
    match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|problem| problem.to_string()),
        Err(_) => humantime::parse_duration(text).map_err(|problem| problem.to_string()),
    }
}

pub fn size(text: &str) -> Result<u64, String> {
    if text.parse::<f64>().is_ok() {
        return Err("say the unit, as in 500MB or 4GiB".into());
    }
    text.parse::<bytesize::ByteSize>().map(|size| size.as_u64())
}
