//! The same checks on finer grids, as further variations.

use itertools::Itertools;
use pnc_analysis::Database;

use crate::report::{Report, Run};
use crate::{Loaded, Request};

/// What a run calls the share of each step that its grids have. No `param` can have this name.
pub const GRID_STEP: &str = "grid step";

pub(crate) fn load(db: &Database, request: Request) -> Loaded {
    let on_grid = |fineness: u32| {
        let mut loaded = crate::load(db, Request { fineness, resample: Vec::new(), ..request.clone() });
        let share = if fineness == 1 { "1".into() } else { format!("1/{fineness}") };
        for run in loaded.subjects.iter_mut().map(|subject| &mut subject.run) {
            run.params.shift_insert(0, GRID_STEP.into(), share.clone());
            run.varied.insert(0, GRID_STEP.into());
        }
        loaded
    };
    let mut all = on_grid(1);
    for &fineness in request.resample.iter().unique() {
        if all.has_errors() {
            break;
        }
        let mut finer = on_grid(fineness);
        if finer.has_errors() {
            finer.diagnostics[0].message += &format!(", once each grid is {fineness} times as fine");
            return finer;
        }
        all.subjects.extend(finer.subjects);
        all.sources = finer.sources;
    }
    let scenario = |run: &Run| (run.file.clone(), run.scenario.clone());
    let order = all.subjects.iter().map(|subject| scenario(&subject.run)).unique().collect_vec();
    all.subjects.sort_by_cached_key(|subject| order.iter().position(|it| *it == scenario(&subject.run)));
    all
}

/// Gives a note to each result that is not the same as on the grids that the model states.
pub(crate) fn note_differences(report: &mut Report) {
    let mut stated = std::collections::HashMap::new();
    for run in report.runs.iter_mut().filter(|run| run.params.contains_key(GRID_STEP)) {
        let values = run.varied[1..].iter().map(|name| run.params[name].clone()).collect_vec();
        for outcome in run.results.iter_mut().filter(|outcome| outcome.reason.is_none()) {
            let found = match (&outcome.value, outcome.verdict) {
                (Some(value), _) => format!("is {value}"),
                (_, Some(crate::report::Verdict::Holds)) => "holds".into(),
                _ => "fails".into(),
            };
            let key = (run.file.clone(), run.scenario.clone(), values.clone(), outcome.name.clone());
            if run.params[GRID_STEP] == "1" {
                stated.insert(key, found);
            } else if let Some(before) = stated.get(&key).filter(|before| **before != found) {
                outcome
                    .notes
                    .push(format!("depends on the grid: it {before} as stated, but {found} on a finer one"));
            }
        }
    }
}
