//! Which paths of a test can be taken, which of them its cases take, and cases for the others.

use itertools::Itertools;
use pnc_analysis::{Database, Inputs};
use pnc_assemble::components::{End, Path, Paths};
use pnc_core::{Control, Stop};
use pnc_net::{Net, State, Value};
use pnc_source::{Diagnostic, Sources};
use serde::Serialize;

use crate::load::Test;
use crate::report::Location;
use crate::solve::{Choices, Solver};

#[derive(Serialize)]
pub struct Coverage {
    pub test: String,
    pub inputs: Vec<String>,
    /// The test's own.
    pub cases: Vec<Vec<String>>,
    pub paths: Vec<Course>,
    /// Whether each input fits one cell of a table.
    #[serde(skip)]
    pub is_tabular: bool,
}

#[derive(Serialize)]
pub struct Course {
    pub decisions: Vec<String>,
    pub status: Status,
    /// Where it ends for want of an arm that applies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waits: Option<Location>,
    /// Where it ends in a fault or a broken clause.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fails: Option<Location>,
    /// A case for a feasible path that had none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub case: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// One of the test's own cases takes it.
    Covered,
    Generated,
    Infeasible,
    Unknown,
}

pub(crate) fn paths_of(db: &Database, test: &Test, inputs: Inputs) -> Result<(Net, Paths), Vec<Diagnostic>> {
    let assembly = pnc_analysis::assemble(db, &test.scenario.with(inputs), &test.settings);
    match assembly.design {
        Some(design) if !assembly.diagnostics.iter().any(Diagnostic::is_error) => {
            pnc_assemble::paths(&design)
        }
        _ => Err(assembly.diagnostics),
    }
}

pub fn cover(db: &Database, test: &Test, control: &Control) -> Result<Coverage, Vec<Diagnostic>> {
    let (net, Paths { inputs, paths, .. }) = paths_of(db, test, Inputs::Open)?;
    let (marking, sources) = (net.initial_marking(), db.sources());
    let state = State::new(&net, &marking);
    let shown =
        |case: &[Value]| inputs.iter().zip(case).map(|(input, value)| input.ty.show(value)).collect_vec();
    let course = |path: &Path| {
        let solver =
            Solver { variables: &path.variables, refuted: path.refuted.as_ref(), state: &state, control };
        let (status, case, reason) = match judge(path, &solver, &test.cases) {
            Ok((Status::Generated | Status::Covered, _)) if path.end == End::CutOff => {
                (Status::Unknown, None, Some("it goes on round a loop".into()))
            }
            Ok((status, choices)) => {
                let value = |(input, chosen): (&pnc_net::Variable, Option<Value>)| {
                    chosen.unwrap_or_else(|| input.ty.value_at(0))
                };
                (
                    status,
                    choices.map(|choices| shown(&inputs.iter().zip(choices).map(value).collect_vec())),
                    None,
                )
            }
            Err(stop) => (Status::Unknown, None, Some(stop.to_string())),
        };
        let waits = if let End::Waits(span) = path.end { Location::of(&sources, span) } else { None };
        // It is as it should be if no input gets stuck, fails or goes on for long.
        (path.end == End::Finishes || status != Status::Infeasible).then(|| Course {
            decisions: decisions(path, &sources),
            status,
            waits,
            fails: if let End::Fails(span) = path.end { Location::of(&sources, span) } else { None },
            case,
            reason,
        })
    };
    let in_order = paths.iter().sorted_by_key(|path| {
        (path.end != End::Finishes, path.decisions.iter().map(|(span, truth)| (*span, !truth)).collect_vec())
    });
    Ok(Coverage {
        test: test.scenario.name.to_string(),
        inputs: inputs.iter().map(|input| input.name.to_string()).collect(),
        cases: test.cases.iter().map(|case| shown(case)).collect(),
        is_tabular: inputs.iter().all(|input| input.ty.parts().is_empty()),
        paths: in_order.filter_map(course).collect(),
    })
}

fn judge(path: &Path, solver: &Solver, cases: &[Vec<Value>]) -> Result<(Status, Option<Choices>), Stop> {
    for case in cases {
        if solver.solve(&path.conditions, &case.iter().cloned().map(Some).collect())?.is_some() {
            return Ok((Status::Covered, None));
        }
    }
    let Some(taken) = solver.solve(&path.conditions, &Vec::new())? else {
        return Ok((Status::Infeasible, None));
    };
    // What the path leaves open, such as an expected result, is chosen to meet as much of the oracle as can be.
    let (mut best, mut met) = (taken.clone(), Vec::new());
    for demand in path.oracle.iter().rev() {
        met.push(demand.clone());
        match solver.solve(&met, &taken)? {
            Some(choices) => best = choices,
            None => drop(met.pop()),
        }
    }
    Ok((Status::Generated, Some(best)))
}

fn decisions(path: &Path, sources: &Sources) -> Vec<String> {
    let told = |&(span, truth): &(pnc_source::Span, bool)| {
        let text = sources.quote(span).unwrap_or_default();
        let condition = text.split_once(' ').map_or(text.as_str(), |(_, condition)| condition);
        if truth { condition.to_owned() } else { format!("not ({condition})") }
    };
    path.decisions.iter().map(told).collect()
}

impl Coverage {
    /// Its own cases and the new ones.
    pub fn as_csv(&self) -> String {
        crate::sheet::csv([&self.inputs].into_iter().chain(&self.cases).chain(self.new_cases()).cloned())
    }

    pub fn new_cases(&self) -> impl Iterator<Item = &Vec<String>> {
        self.paths.iter().filter_map(|path| path.case.as_ref()).unique()
    }
}
