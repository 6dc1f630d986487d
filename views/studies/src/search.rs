//! The values of one or two `param`s at which verdicts change.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_analysis::Bundle;
use pnc_driver::report::{Outcome, Report, Run, Verdict};
use pnc_driver::{Campaign, Database, Job, Options, Request, Resources, usage_error};
use pnc_source::Diagnostic;
use serde_json::json;

use crate::Range;
use crate::range::MOST_POINTS;

/// The text of each value stays in a database, and each later load goes through all of them.
const POINTS_PER_DATABASE: usize = 200;

pub struct Search {
    pub request: Request,
    /// One or two.
    pub ranges: Vec<Range>,
    /// The user's word that each verdict changes at most once along the first range.
    pub monotonic: bool,
    pub options: Options,
}

#[derive(Clone)]
pub struct Cell {
    /// None for a measure.
    pub verdict: Option<Verdict>,
    pub text: String,
    /// It was not verified, but lies between two equal verdicts.
    pub is_inferred: bool,
    /// The runs in which it fails.
    failing: Vec<String>,
}

pub struct Findings {
    pub ranges: Vec<Range>,
    pub monotonic: bool,
    /// For each check or measure, a cell for each point at which it has one. The first range changes fastest.
    pub results: IndexMap<String, Vec<Option<Cell>>>,
    /// How many points were verified.
    pub verified: usize,
    /// Whether a point stands for several runs, which the model's own `vary`s or scenarios make.
    pub has_variations: bool,
    pub has_internal_error: bool,
}

struct Searcher<'a> {
    search: &'a Search,
    /// The caller's, which knows the spans of the errors that it gets.
    own_db: &'a Database,
    db: Database,
    resources: &'a Arc<Resources>,
    findings: &'a Mutex<Findings>,
}

impl Search {
    /// With no point verified yet.
    pub fn findings(&self) -> Findings {
        Findings {
            ranges: self.ranges.clone(),
            monotonic: self.monotonic,
            results: IndexMap::new(),
            verified: 0,
            has_variations: false,
            has_internal_error: false,
        }
    }

    /// Adds to the findings point by point, since it may be abandoned at any moment.
    pub fn run(
        &self,
        db: &Database,
        resources: &Arc<Resources>,
        findings: &Mutex<Findings>,
    ) -> Result<(), Vec<Diagnostic>> {
        let names = self
            .ranges
            .iter()
            .map(|range| &range.name)
            .chain(self.request.defines.iter().map(|(name, _)| name).unique());
        let mut searcher = Searcher { search: self, own_db: db, db: db.clone(), resources, findings };
        let (length, points) = (self.ranges[0].values.len(), searcher.findings().points());
        let refusal = match names.duplicates().next() {
            Some(name) => Some(format!("`{name}` is given its values twice")),
            None if self.ranges.len() > 2 => Some("a search is over one `param` or two".into()),
            None => (points > MOST_POINTS)
                .then(|| format!("there are {points} points, and the limit is {MOST_POINTS}")),
        };
        refusal.map_or(Ok(()), |message| Err(vec![usage_error(message)]))?;
        for first in (0..points).step_by(length) {
            let last = first + length - 1;
            [first, last].into_iter().dedup().try_for_each(|point| searcher.verify(point))?;
            searcher.fill(first, last)?;
        }
        Ok(())
    }
}

impl Searcher<'_> {
    fn findings(&self) -> MutexGuard<'_, Findings> {
        self.findings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Finds the cells between two that are known.
    fn fill(&mut self, low: usize, high: usize) -> Result<(), Vec<Diagnostic>> {
        if high - low < 2 {
            return Ok(());
        }
        let verdict = |cell: &Option<Cell>| cell.as_ref().and_then(|cell| cell.verdict);
        let mut findings = self.findings();
        let mut checks = findings
            .results
            .values_mut()
            .filter(|cells| verdict(&cells[low]).or(verdict(&cells[high])).is_some())
            .collect_vec();
        // Each run is monotonic on its own, so the same one must fail at both ends.
        let agrees = |cells: &[Option<Cell>]| match (&cells[low], &cells[high]) {
            (Some(one), Some(other)) => {
                [one, other].iter().all(|it| it.verdict == Some(Verdict::Holds))
                    || one.failing.iter().any(|run| other.failing.contains(run))
            }
            _ => false,
        };
        if self.search.monotonic && !checks.is_empty() && checks.iter().all(|cells| agrees(cells)) {
            for cells in &mut checks {
                let inferred = cells[low].clone().map(|cell| Cell { is_inferred: true, ..cell });
                cells[low + 1..high].fill(inferred);
            }
            return Ok(());
        }
        drop(findings);
        let middle = low.midpoint(high);
        self.verify(middle)?;
        self.fill(low, middle).and_then(|()| self.fill(middle, high))
    }

    fn verify(&mut self, point: usize) -> Result<(), Vec<Diagnostic>> {
        if self.resources.ended().is_some() {
            return Ok(());
        }
        let (mut request, values) = (self.search.request.clone(), self.findings().values_at(point));
        request.defines.extend(values.iter().cloned());
        if (self.findings().verified + 1).is_multiple_of(POINTS_PER_DATABASE) {
            self.db = Database::sealed(Bundle::of(self.own_db));
        }
        let mut loaded = pnc_driver::load(&self.db, request);
        if loaded.has_errors() {
            self.db = self.own_db.clone();
            loaded = pnc_driver::load(&self.db, loaded.request);
        }
        if loaded.has_errors() {
            let values = values.iter().map(|(name, value)| format!("`{name} = {value}`")).join(" and ");
            let mut errors = loaded.diagnostics;
            errors[0].message += &format!(", in the search at {values}");
            return Err(errors);
        }
        let campaign = Campaign::new(self.resources.clone());
        campaign.run(&self.db, &loaded, Job::Verify, self.search.options);
        self.findings().record(point, &campaign.report());
        Ok(())
    }
}

/// A check fails if it does in any of the runs.
fn cell(results: &[(&Run, &Outcome)], is_complete: bool) -> Cell {
    let outcomes = results.iter().map(|(_, outcome)| outcome).collect_vec();
    let failing = results
        .iter()
        .filter(|(_, it)| it.verdict == Some(Verdict::Fails))
        .map(|(run, _)| pnc_reports::run_name(run));
    let has = |verdict: &Verdict| {
        outcomes.iter().any(|it| it.verdict == Some(*verdict))
            || (*verdict == Verdict::Unknown && !is_complete)
    };
    let verdict = [Verdict::Fails, Verdict::Unknown, Verdict::Holds].into_iter().find(has);
    let values = || outcomes.iter().filter_map(|it| it.shown_value()).unique().join(", ");
    Cell {
        verdict,
        text: verdict.map_or_else(values, |it| pnc_reports::word(it).into()),
        is_inferred: false,
        failing: failing.collect(),
    }
}

impl Findings {
    pub fn points(&self) -> usize {
        self.ranges.iter().fold(1, |points, range| points.saturating_mul(range.values.len()))
    }

    fn values_at(&self, mut point: usize) -> Vec<(String, String)> {
        let value = |Range { name, values }: &Range| {
            let position = point % values.len();
            point /= values.len();
            (name.clone(), values[position].clone())
        };
        self.ranges.iter().map(value).collect()
    }

    fn record(&mut self, point: usize, report: &Report) {
        self.verified += 1;
        self.has_variations |= report.runs.len() > 1;
        self.has_internal_error |= report.outcomes().any(|it| it.internal_error);
        let (points, is_complete) = (self.points(), report.runs.iter().all(|run| run.reason.is_none()));
        let mut named = IndexMap::<String, Vec<_>>::new();
        for run in &report.runs {
            run.results
                .iter()
                .for_each(|it| named.entry(pnc_reports::title(it)).or_default().push((run, it)));
        }
        for (name, outcomes) in named {
            self.results.entry(name).or_insert_with(|| vec![None; points])[point] =
                Some(cell(&outcomes, is_complete));
        }
    }

    /// Marks the points that the search did not get to.
    pub fn conclude(&mut self) {
        for point in 0..self.points() {
            if self.results.values().all(|cells| cells[point].is_none()) {
                self.results.values_mut().for_each(|cells| cells[point] = Some(cell(&[], false)));
            }
        }
    }

    pub fn is_decided(&self) -> bool {
        let mut cells = self.results.values().flatten().flatten();
        self.verified > 0
            && !self.results.is_empty()
            && cells.all(|cell| cell.verdict != Some(Verdict::Unknown))
    }

    /// For each value of the second range, if there is one, the stretches of the first with one result.
    pub fn stretches<'a>(&'a self, cells: &'a [Option<Cell>]) -> Vec<Vec<(&'a [String], &'a Cell)>> {
        let values = &self.ranges[0].values;
        let stretches = |row: &'a [Option<Cell>]| {
            let mut start = 0;
            let same = row.chunk_by(|a, b| a.as_ref().map(|it| &it.text) == b.as_ref().map(|it| &it.text));
            let stretch = |same: &'a [Option<Cell>]| {
                start += same.len();
                Some((&values[start - same.len()..start], same[0].as_ref()?))
            };
            same.filter_map(stretch).collect()
        };
        cells.chunks(values.len()).map(stretches).collect()
    }

    /// How far the findings can be trusted.
    pub fn notes(&self) -> Vec<String> {
        let bisected = self.monotonic.then(|| {
            format!(
                "bisected: {} of {} points were verified, and the rest assume that each verdict changes at most once along `{}`",
                self.verified,
                self.points(),
                self.ranges[0].name
            )
        });
        let varied = self
            .has_variations
            .then(|| "a check fails at a point if it fails in any of its runs there".into());
        bisected.into_iter().chain(varied).collect()
    }

    fn cells(&self) -> impl Iterator<Item = (Vec<(String, String)>, &String, &Cell)> {
        self.results.iter().flat_map(move |(name, cells)| {
            cells
                .iter()
                .enumerate()
                .filter_map(move |(point, cell)| Some((self.values_at(point), name, cell.as_ref()?)))
        })
    }

    pub fn csv(&self) -> String {
        let names = self.ranges.iter().map(|range| range.name.clone());
        let heading = names.chain(["check", "result", "inferred"].map(String::from)).collect();
        let rows = self.cells().map(|(values, name, cell)| {
            let ends = [name.clone(), cell.text.clone(), cell.is_inferred.to_string()];
            values.into_iter().map(|(_, value)| value).chain(ends).collect()
        });
        pnc_driver::sheet::csv([heading].into_iter().chain(rows))
    }

    pub fn json(&self) -> String {
        let results = self.cells().map(|(values, name, cell)| {
            let (params, field) = (
                IndexMap::<_, _>::from_iter(values),
                if cell.verdict.is_some() { "verdict" } else { "value" },
            );
            json!({ "name": name, "params": params, field: cell.text, "inferred": cell.is_inferred })
        });
        let schema = pnc_driver::report::SCHEMA;
        format!(
            "{:#}\n",
            json!({ "schema": schema, "monotonic": self.monotonic, "verified": self.verified, "results": results.collect_vec() })
        )
    }
}
