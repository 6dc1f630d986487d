//! Traces in files.

use std::path::Path;

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_driver::report::{Outcome, Report, Run, SCHEMA, Trace, Verdict};
use pnc_driver::{GRID_STEP, Request};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Game, Lost, Play};

const FORMAT: &str = "pnc-trace";
const VERSION: u32 = 1;
const MOST_BYTES: u64 = 1 << 30;

#[derive(Serialize, Deserialize)]
pub struct SavedTrace {
    format: String,
    version: u32,
    pub scenario: String,
    /// Those that were varied or set. The others are left to the model.
    pub params: IndexMap<String, String>,
    pub expect: Expectation,
    /// The one that it broke or proved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    pub trace: Trace,
}

/// What makes a trace pass as a test.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Expectation {
    /// The model takes its steps, and they do what they did.
    Possible,
    /// Its choices no longer break its check.
    Mended,
}

/// What a JSON file says of itself.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Head {
    format: Value,
    version: Value,
    schema: Value,
}

struct Json<'a> {
    path: &'a Path,
    text: String,
    head: Head,
}

impl Json<'_> {
    fn read(path: &Path) -> Result<Json<'_>, String> {
        let text = pnc_source::read_text(path, MOST_BYTES)?;
        let head = match serde_json::from_str(&text) {
            Err(cause) if !cause.is_data() => {
                return Err(format!("`{}` is not JSON: {cause}", path.display()));
            }
            head => head.unwrap_or_default(),
        };
        Ok(Json { path, text, head })
    }

    fn parse<T: DeserializeOwned>(
        &self,
        (field, own, known): (&str, &Value, u32),
        kind: &str,
    ) -> Result<T, String> {
        let path = self.path.display();
        match own.as_u64() {
            Some(own) if own != u64::from(known) => {
                Err(format!("`{path}` has {field} {own}, and this pnc reads {field} {known}"))
            }
            _ => serde_json::from_str(&self.text).map_err(|cause| format!("`{path}` is not {kind}: {cause}")),
        }
    }

    fn report(&self, kind: &str) -> Result<Report, String> {
        self.parse(("schema", &self.head.schema, SCHEMA), kind)
    }
}

pub fn read_report(path: &Path) -> Result<Report, String> {
    Json::read(path)?.report("a JSON report of pnc")
}

impl SavedTrace {
    pub fn new(run: &Run, defines: &[(String, String)], trace: Trace) -> SavedTrace {
        let varied = run.params.iter().filter(|(name, _)| run.varied.contains(name));
        let params = varied
            .map(|(name, value)| (name.clone(), value.clone()))
            .chain(defines.iter().cloned())
            .collect();
        let (format, scenario) = (FORMAT.into(), run.scenario.clone());
        SavedTrace {
            format,
            version: VERSION,
            scenario,
            params,
            expect: Expectation::Possible,
            check: None,
            trace,
        }
    }

    pub fn of_result(run: &Run, defines: &[(String, String)], outcome: &Outcome) -> Option<SavedTrace> {
        let expect =
            if outcome.verdict == Some(Verdict::Fails) { Expectation::Mended } else { Expectation::Possible };
        Some(SavedTrace {
            expect,
            check: Some(outcome.name.clone()),
            ..SavedTrace::new(run, defines, outcome.trace.clone()?)
        })
    }

    /// Of a report, it is the first counterexample that fits the request, or else the first other trace.
    pub fn read(path: &Path, request: &Request) -> Result<SavedTrace, String> {
        let json = Json::read(path)?;
        if json.head.format == FORMAT {
            let saved: SavedTrace = json.parse(("version", &json.head.version, VERSION), "a whole trace")?;
            return match saved.trace.repeats_from.filter(|&first| first > saved.trace.steps.len()) {
                Some(first) => {
                    Err(format!("the `loop` of `{}` is {first}, which is past its last step", path.display()))
                }
                None => Ok(saved),
            };
        }
        let report = json.report("a saved trace or a JSON report of pnc")?;
        let is_asked = |run: &&Run| {
            let agrees = |(name, value): &(String, String)| {
                !run.varied.contains(name) || run.params.get(name) == Some(value)
            };
            request.scenario.as_ref().is_none_or(|it| *it == run.scenario)
                && request.defines.iter().all(agrees)
        };
        let results =
            report.runs.iter().filter(is_asked).flat_map(|run| run.results.iter().map(move |it| (run, it)));
        let is_selected = |name: &str| {
            request.only.is_empty() || request.only.iter().any(|it| pnc_driver::properties::selects(it, name))
        };
        let chosen = results
            .filter(|(_, it)| is_selected(&it.name))
            .sorted_by_key(|(_, it)| it.verdict != Some(Verdict::Fails));
        let mut saved = chosen.filter_map(|(run, outcome)| {
            // A report does not tell which values were set, so all of them count.
            let set = run.params.iter().map(|(name, value)| (name.clone(), value.clone())).collect_vec();
            SavedTrace::of_result(run, &set, outcome)
        });
        saved.next().ok_or_else(|| format!("`{}` has no trace of such a check and variation", path.display()))
    }

    /// The request for its variation. What the request sets stays as it is.
    pub fn narrow(&self, mut request: Request) -> Request {
        let own = self
            .params
            .iter()
            .filter(|(name, _)| *name != GRID_STEP)
            .map(|(name, value)| (name.clone(), value.clone()));
        request.defines.splice(0..0, own);
        request.fineness =
            self.params.get(GRID_STEP).and_then(|share| share.strip_prefix("1/")?.parse().ok()).unwrap_or(1);
        request.scenario.get_or_insert_with(|| self.scenario.clone());
        request
    }

    /// Whether the model meets the expectation, and why. The error is about the trace.
    pub fn test(&self, game: &Game) -> Result<(Verdict, String), String> {
        game.knows_steps_of(&self.trace)?;
        let mut play = Play::new(game).map_err(|stop| stop.to_string())?;
        if self.expect == Expectation::Possible {
            return Ok(match play.follow(&self.trace) {
                Ok(()) => (
                    Verdict::Holds,
                    format!("the model takes its {}", pnc_source::counted(play.taken, "step")),
                ),
                Err(Lost::Stopped(stop)) => (Verdict::Unknown, stop.to_string()),
                Err(lost) => (Verdict::Fails, lost.to_string()),
            });
        }
        let name = self.check.as_deref().ok_or("a trace that expects `mended` must name its `check`")?;
        let check = (0..game.checks().len()).find(|&check| game.check_name(check) == name);
        // The compiler leaves out a built-in check that cannot fail.
        let Some(check) = check else {
            return match pnc_driver::properties::BUILT_IN.contains(&name) {
                true => Ok((Verdict::Holds, format!("nothing in the model can break `{name}`"))),
                false => Err(format!("the trace broke `{name}`, and there is no such check to watch")),
            };
        };
        Ok(match play.follow_to_break(&self.trace, check) {
            Ok(()) => (Verdict::Fails, format!("it still breaks `{name}`")),
            Err(Lost::Stopped(stop)) => (Verdict::Unknown, stop.to_string()),
            Err(Lost::Open) => (
                Verdict::Unknown,
                format!("{}; only `pnc verify` can tell whether `{name}` holds", Lost::Open),
            ),
            Err(Lost::End) if !game.monitor.sees_all_of(check) => (
                Verdict::Unknown,
                format!(
                    "the model still takes its steps, and only `pnc verify` can tell whether they break `{name}`"
                ),
            ),
            Err(Lost::End) => (Verdict::Holds, format!("its steps no longer break `{name}`")),
            Err(lost) => (Verdict::Holds, lost.to_string()),
        })
    }

    pub fn json(&self) -> String {
        serde_json::to_string_pretty(self).expect("it is plain data") + "\n"
    }
}
