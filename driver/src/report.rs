//! The report as plain data. This is the JSON format, and all other formats are rendered from it.

use indexmap::IndexMap;
use pnc_core::Stop;
use pnc_net::Number;
use pnc_portfolio::Figure;
use pnc_source::{Diagnostic, Sources, Span};
use serde::{Deserialize, Serialize};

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

/// What the arcs tell without a search.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Structure {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unfolded_places: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unfolded_transitions: Option<usize>,
    /// Why the parts speak only of numbers of tokens, whatever their colours.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_unfolded: Option<String>,
    pub bounds: Listing,
    pub constant_places: Listing,
    pub place_invariants: Listing,
    pub transition_invariants: Listing,
    pub traps: Listing,
    pub siphons: Listing,
    pub unused: Listing,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Listing {
    pub items: Vec<String>,
    /// How many further ones there are.
    pub more: usize,
    /// Why the work on it ended early. What is listed is true all the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cut_short: Option<String>,
}

impl Listing {
    pub(crate) fn of<T>(
        items: impl IntoIterator<Item = T>,
        most: usize,
        show: impl FnMut(T) -> String,
    ) -> Listing {
        let mut items = items.into_iter();
        let shown = items.by_ref().take(most).map(show).collect();
        Listing { items: shown, more: items.count(), cut_short: None }
    }

    pub(crate) fn ended_by(self, end: Result<(), Stop>) -> Listing {
        Listing { cut_short: end.err().map(|stop| stop.to_string()), ..self }
    }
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    /// The tokens of the initial marking, in the places that the trace or its explanation touches.
    pub start: Vec<Tokens>,
    pub steps: Vec<Step>,
    /// The step at which the cycle starts. One past the last means that the run has ended.
    #[serde(rename = "loop")]
    pub repeats_from: Option<usize>,
    /// What matters about the states along it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<Remark>,
    /// It uses the freedom that cells leave, so the continuous law may not have it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub possibly_spurious: bool,
    /// In a net with delays, when it ends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Remark {
    /// The number of steps before the state that it speaks of.
    pub after: usize,
    #[serde(flatten)]
    pub explanation: Explanation,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub transition: String,
    pub binding: IndexMap<String, String>,
    /// In a net with delays, when it takes place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Location>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<Tokens>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub added: Vec<Tokens>,
    /// The transitions that its signals force, each after its sources.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forced: Vec<Forced>,
    /// What components do in it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub statements: Vec<Statement>,
    /// What goes wrong, in a firing that has no successor.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<String>,
}

/// Only in a stochastic net can it be other than whole. It is then written as exact text: "2.5" or "1/3".
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "WrittenTime", try_from = "WrittenTime")]
pub struct Time(pub Number);

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "a time, which is a whole number or a text such as \"2.5\"")]
enum WrittenTime {
    Whole(i64),
    Exact(String),
}

impl From<Time> for WrittenTime {
    fn from(Time(time): Time) -> WrittenTime {
        match time.to_i64() {
            Some(whole) => WrittenTime::Whole(whole),
            None if time.is_short_decimal() => WrittenTime::Exact(time.to_string()),
            None => WrittenTime::Exact(time.to_ratio().to_string()),
        }
    }
}

impl TryFrom<WrittenTime> for Time {
    type Error = String;

    fn try_from(written: WrittenTime) -> Result<Time, String> {
        match written {
            WrittenTime::Whole(whole) => Ok(Time(whole.into())),
            WrittenTime::Exact(text) => text.parse(),
        }
    }
}

impl std::str::FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Time, String> {
        let (above, below) = text.split_once('/').unwrap_or((text, "1"));
        let time = Number::parse(above).zip(Number::parse(below)).and_then(|(a, b)| a.divide(&b));
        time.filter(|time| !time.is_negative()).map(Time).ok_or_else(|| format!("`{text}` is not a time"))
    }
}

impl std::fmt::Display for Time {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(out)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Forced {
    pub transition: String,
    pub binding: IndexMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Location>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Statement {
    /// The `run` block or the service that it stands in.
    pub within: String,
    /// Empty for what the environment or a module does.
    pub text: String,
    /// As in "car.speed = 2" or "returns 3". Empty if it faults.
    pub effect: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Location>,
}

/// Some equal tokens in one place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    pub place: String,
    /// As it follows the place's name: empty, `(3)` or `(Ramp, 3)`.
    pub token: String,
    pub count: String,
    /// Given if the place stands for the variable of a component.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
}

/// The part of a property that decides it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Explanation {
    pub part: String,
    /// "is false", "is true", or what else there is to say of it.
    pub finding: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Location>,
    /// The full names of the places and transitions that it calls by others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<String>,
    /// The tokens that its quantifiers settled on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tokens: Vec<String>,
    pub values: IndexMap<String, String>,
    /// The contract that the part belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clause: Option<String>,
    /// Who has broken that contract.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blame: Option<String>,
    /// Where each `run` block stands that cannot go on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting: Vec<String>,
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

impl std::fmt::Display for Tokens {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(value) = &self.value {
            return write!(out, "{} = {value}", self.place);
        }
        let times = if self.count == "1" { String::new() } else { format!("{} of ", self.count) };
        write!(out, "{times}{}{}", self.place, self.token)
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

impl Explanation {
    pub(crate) fn new(part: String, finding: String) -> Explanation {
        Explanation { part, finding, ..Explanation::default() }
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
