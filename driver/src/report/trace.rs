//! A run of a net, and what is said about its states. Saved traces have this format too.

use indexmap::IndexMap;
use pnc_net::Number;
use serde::{Deserialize, Serialize};

use super::Location;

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

impl std::fmt::Display for Tokens {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(value) = &self.value {
            return write!(out, "{} = {value}", self.place);
        }
        let times = if self.count == "1" { String::new() } else { format!("{} of ", self.count) };
        write!(out, "{times}{}{}", self.place, self.token)
    }
}

impl Explanation {
    pub(crate) fn new(part: String, finding: String) -> Explanation {
        Explanation { part, finding, ..Explanation::default() }
    }
}
