//! The report as plain data. This is the JSON format, and all other formats are rendered from it.

mod structure;
mod trace;

use indexmap::IndexMap;
use pnc_core::Stop;
use pnc_portfolio::Figure;
use pnc_source::{Diagnostic, Sources, Span};
use serde::{Deserialize, Serialize};

pub use structure::{Listing, Structure};
pub use trace::{Explanation, Forced, Remark, Statement, Step, Time, Tokens, Trace};

pub const SCHEMA: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub schema: u32,
    pub diagnostics: Vec<Problem>,
    pub runs: Vec<Run>,
    /// Why the work ended before everything was compiled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unfinished: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: usize,
    pub column: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Problem {
    pub severity: String,
    pub code: String,
    pub message: String,
    pub labels: Vec<String>,
    pub help: Option<String>,
    /// Empty, with line 0, for a problem that is in no file.
    #[serde(flatten)]
    pub location: Location,
    /// The instances that led to it, outermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub instances: Vec<String>,
}

/// One variation of one scenario.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Run {
    pub file: String,
    pub scenario: String,
    pub params: IndexMap<String, String>,
    /// The names of the `params` that a `vary` sets.
    pub varied: Vec<String>,
    pub net: NetSize,
    /// It was checked module by module, so `net` counts stand-ins in the place of its instances.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub summarised: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub states: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub firings: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub classes: Option<String>,
    /// Why the states were not counted or have no end, or why the structure is unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub results: Vec<Outcome>,
    /// The transitions that were found never to fire.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub dead_transitions: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub structure: Option<Structure>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub simulation: Option<Simulation>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sharing: Option<Sharing>,
}

/// What it took to partition the states.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sharing {
    pub workers: usize,
    /// Those that were stored, and how many of them came from a checkpoint.
    pub states: u64,
    pub resumed_states: u64,
    /// From worker to worker.
    pub bytes_sent: u64,
    /// The most that each worker of a cluster was seen to use.
    pub memory_bytes: Vec<u64>,
}

/// The random runs that were played.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Simulation {
    pub runs: u64,
    pub firings: u64,
    pub seconds: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NetSize {
    pub instances: usize,
    pub places: usize,
    pub transitions: usize,
    pub arcs: usize,
    pub tokens: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Holds,
    Fails,
    Unknown,
}

/// A check has a verdict. A measure has a value, or the verdict `unknown`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outcome {
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// Those of a value that is a figure of chance.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bounds: Option<Bounds>,
    /// The figures of chance that a check compares, by their text.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub figures: IndexMap<String, Bounds>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub engine: String,
    pub seconds: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub formula: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Location>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requirements: Vec<String>,
    /// Why it is unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// `pnc` itself went wrong.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub internal_error: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trace: Option<Trace>,
    /// For a race, a run of the same threads that ends otherwise.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub other_trace: Option<Trace>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub explanation: Option<Explanation>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// The true value lies between the two ends.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bounds {
    pub value: String,
    pub low: String,
    pub high: String,
    /// For an estimate, how likely that is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confidence: Option<f64>,
}

impl Default for Report {
    fn default() -> Report {
        Report { schema: SCHEMA, diagnostics: Vec::new(), runs: Vec::new(), unfinished: None }
    }
}

impl Location {
    pub fn of(sources: &Sources, span: Span) -> Option<Location> {
        let located = sources.locate(span)?;
        let (line, column) = located.position();
        Some(Location { file: located.file.path().display().to_string(), line, column })
    }
}

impl std::fmt::Display for Location {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}:{}", self.file, self.line)
    }
}

impl Problem {
    pub fn of(sources: &Sources, diagnostic: &Diagnostic) -> Problem {
        let placed = |label: &pnc_source::Label| match Location::of(sources, label.span) {
            Some(location) => format!("{location}: {}", label.text),
            None => label.text.clone(),
        };
        Problem {
            severity: if diagnostic.is_error() { "error" } else { "warning" }.into(),
            code: diagnostic.code.name().into(),
            message: diagnostic.message.clone(),
            labels: diagnostic.labels.iter().map(placed).collect(),
            help: diagnostic.help.clone(),
            location: Location::of(sources, diagnostic.span).unwrap_or_default(),
            instances: diagnostic.chain.iter().map(placed).collect(),
        }
    }
}

impl Outcome {
    /// A measure's value, for a person.
    pub fn shown_value(&self) -> Option<String> {
        self.bounds.as_ref().map(Bounds::shown).or(self.value.clone())
    }

    /// That of the interpreter's search for something wrong.
    pub(crate) fn of_search(name: &str, found: Result<Option<Explanation>, Stop>) -> Outcome {
        let (verdict, explanation, reason) = match found {
            Ok(None) => (Verdict::Holds, None, None),
            Ok(wrong) => (Verdict::Fails, wrong, None),
            Err(stop) => (Verdict::Unknown, None, Some(stop.to_string())),
        };
        Outcome {
            name: name.into(),
            verdict: Some(verdict),
            engine: "interpreter".into(),
            explanation,
            reason,
            ..Outcome::default()
        }
    }
}

impl Bounds {
    pub(crate) fn of(figure: &Figure, confidence: Option<f64>) -> Bounds {
        let [low, high] = figure.decimal_ends();
        Bounds { value: figure.to_string(), low, high, confidence }
    }

    /// How far the value may be off, rounded up. None if it is exact.
    pub fn margin(&self) -> Option<String> {
        let confidence = self.confidence.map(|it| format!(" ({}% confidence)", (100.0 * it).round()));
        (self.error() > 0.0)
            .then(|| format!("± {:.1e}{}", self.error() * 1.05, confidence.unwrap_or_default()))
    }

    /// The value. An estimate is never shown without its margin.
    pub fn shown(&self) -> String {
        self.confidence
            .and(self.margin())
            .map_or(self.value.clone(), |margin| format!("{} {margin}", self.value))
    }

    fn error(&self) -> f64 {
        let [value, low, high] =
            [&self.value, &self.low, &self.high].map(|it| it.parse().unwrap_or(f64::NAN));
        if low == high && value == low { 0.0 } else { f64::max(value - low, high - value) }
    }
}

impl Report {
    pub fn outcomes(&self) -> impl Iterator<Item = &Outcome> {
        self.runs.iter().flat_map(|run| &run.results)
    }

    /// 0 if all holds, 1 if a check fails, 2 for bad input, 3 if something is undecided, 4 for a fault of `pnc`.
    pub fn exit_status(&self) -> u8 {
        let any = |verdict| self.outcomes().any(|outcome| outcome.verdict == Some(verdict));
        let uncounted = self.runs.iter().any(|run| run.reason.is_some() && run.states.is_none());
        if self.diagnostics.iter().any(|problem| problem.severity == "error") {
            2
        } else if self.outcomes().any(|outcome| outcome.internal_error) {
            4
        } else if any(Verdict::Fails) {
            1
        } else if any(Verdict::Unknown) || uncounted || self.unfinished.is_some() {
            3
        } else {
            0
        }
    }
}
