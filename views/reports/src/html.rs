//! One page for a whole campaign. It loads nothing, and has no script.

use std::collections::HashMap;

use itertools::Itertools;
use pnc_draw::{Depth, Diagram, Markup, READABLE_NODES, markup};
use pnc_driver::report::{Outcome, Report, Run, Verdict};
use pnc_driver::{Database, Loaded, Subject};
use pnc_play::{Game, Play, Plotting};
use pnc_source::{Sources, counted};

use crate::Change;
use crate::caveats::{assumptions, coverage};
use crate::matrix::matrix;
use crate::naming::{cause, result, scenarios, title, variation, word};

const TRACES_OF_A_CHECK: usize = 3;
const TRACES_OF_A_SCENARIO: usize = 30;

struct Page<'a> {
    db: &'a Database,
    /// None if the nets are not at hand, or are not those of the runs.
    loaded: Option<&'a Loaded>,
}

pub fn html(report: &Report, changes: Option<&[Change]>, db: &Database, loaded: Option<&Loaded>) -> String {
    let page = Page { db, loaded: loaded.filter(|loaded| loaded.subjects.len() == report.runs.len()) };
    let heading = format!("Verification of {}", report.runs.iter().map(|run| &run.file).unique().join(", "));
    let heading = if report.runs.is_empty() { "Nothing was verified".into() } else { heading };
    let mut body = markup!("<h1>{}</h1>\n<p>{}</p>\n", heading, tally(report.outcomes()));
    let problems = report
        .diagnostics
        .iter()
        .map(|it| format!("{}: {}[{}]: {}", it.location, it.severity, it.code, it.message));
    body += list(markup!("<h2>Errors and warnings</h2>"), problems.chain(report.unfinished.clone()));
    if let Some(changes) = changes {
        let lines = changes.iter().map(Change::to_string).chain(changes.is_empty().then(|| "None.".into()));
        body += list(markup!("<h2>Changes since the baseline</h2>"), lines);
    }
    body += requirements(report);
    let mut first = 0;
    for runs in scenarios(report) {
        body += page.scenario(first, runs);
        first += runs.len();
    }
    pnc_draw::page(&heading, "", &body)
}

/// The diagram that tells most: the net, unless that was made of components.
pub fn overview(db: &Database, subject: &Subject, sources: &Sources) -> Diagram {
    let net = subject.net(db);
    match net.narration.as_ref().and_then(|_| subject.design(db)) {
        Some(design) => pnc_draw::of_module(&design, design.scenario, Depth::Whole, sources),
        None => pnc_draw::of_net(&net, sources),
    }
}

fn list(heading: Markup, items: impl Iterator<Item = String>) -> Markup {
    let items: Markup = items.map(|item| markup!("<li>{}</li>\n", item)).collect();
    if items.is_empty() { items } else { markup!("{}\n<ul>\n{}</ul>\n", heading, items) }
}

fn tally<'a>(outcomes: impl Iterator<Item = &'a Outcome>) -> Markup {
    let counts = outcomes.filter_map(|it| it.verdict.map(word)).counts();
    let told = [("fails", "failed"), ("unknown", "unknown"), ("holds", "held")].into_iter();
    told.filter_map(|(class, word)| {
        Some(markup!("<span class=\"{}\">&nbsp;{} {}&nbsp;</span> ", class, counts.get(class)?, word))
    })
    .collect()
}

fn requirements(report: &Report) -> Markup {
    let covering =
        report.outcomes().flat_map(|it| it.requirements.iter().map(move |requirement| (requirement, it)));
    let rows = covering.into_group_map().into_iter().sorted_by_key(|(requirement, _)| *requirement);
    let rows = rows.map(|(requirement, outcomes)| {
        let checks = outcomes.iter().map(|it| &it.name).unique().join(", ");
        markup!(
            "<tr><th>{}</th><td>{}</td><td>{}</td></tr>\n",
            requirement,
            checks,
            tally(outcomes.into_iter())
        )
    });
    match rows.collect::<Markup>() {
        rows if rows.is_empty() => rows,
        rows => markup!(
            "<h2>Requirements</h2>\n<table>\n<tr><th>Requirement</th><th>Checks</th><th>Results</th></tr>\n{}</table>\n",
            rows
        ),
    }
}

impl Page<'_> {
    fn scenario(&self, first: usize, runs: &[Run]) -> Markup {
        let mut counts = HashMap::<&str, usize>::new();
        let all = (first..).zip(runs).flat_map(|(number, run)| {
            run.results.iter().enumerate().map(move |(at, it)| ((number, at), run, it))
        });
        let failed = all.filter(|(.., outcome)| outcome.verdict == Some(Verdict::Fails)).collect_vec();
        let told = failed.iter().filter(|(.., outcome)| {
            *counts.entry(&outcome.name).and_modify(|it| *it += 1).or_default() < TRACES_OF_A_CHECK
        });
        let told = told.take(TRACES_OF_A_SCENARIO).collect_vec();
        let cell = |id: (usize, usize), outcome: &Outcome| {
            let text = match told.iter().any(|(own, ..)| *own == id) {
                true => markup!("<a href=\"#result-{}-{}\">{}</a>", id.0, id.1, result(outcome)),
                false => markup!("{}", result(outcome)),
            };
            markup!("<td class=\"{}\" title=\"{}\">{}</td>", outcome.verdict.map(word), cause(outcome), text)
        };
        let mut section = markup!(
            "<h2>{} <small>{}</small></h2>\n{}",
            runs[0].scenario,
            runs[0].file,
            matrix(first, runs, cell)
        );
        let formulas =
            runs.iter().flat_map(|run| &run.results).filter_map(|it| Some((&it.name, it.formula.as_ref()?)));
        let formulas = formulas.filter(|(name, formula)| name != formula).unique();
        section += list(
            markup!("<h3>What is checked</h3>"),
            formulas.map(|(name, formula)| format!("{name}: {formula}")),
        );
        let net = self.loaded.map(|loaded| loaded.subjects[first].net(self.db));
        section += list(markup!("<h3>Assumptions</h3>"), assumptions(runs, net.as_deref()).into_iter());
        if net.is_none() {
            section += markup!(
                "<p>The run ended before the net's own assumptions and the diagrams were added.</p>\n"
            );
        }
        section += list(markup!("<h3>Coverage</h3>"), coverage(runs));
        if let Some(loaded) = self.loaded {
            let diagram = overview(self.db, &loaded.subjects[first], &loaded.sources).folded(READABLE_NODES);
            let variation = (!runs[0].varied.is_empty()).then(|| format!("with {}", variation(&runs[0])));
            section += markup!(
                "<h3>Diagram <small>{}</small></h3>\n<figure>{}</figure>\n",
                variation,
                diagram.drawing().svg()
            );
        }
        section += told.iter().map(|(id, run, outcome)| self.failure(*id, run, outcome)).collect();
        if told.len() < failed.len() {
            let more = counted(failed.len() - told.len(), "more failure");
            section += markup!("<p class=\"faint\">The JSON report has the traces of {}.</p>\n", more);
        }
        section
    }

    fn failure(&self, (number, at): (usize, usize), run: &Run, outcome: &Outcome) -> Markup {
        let context = (!run.varied.is_empty()).then(|| format!("with {}", variation(run)));
        let trace = outcome.trace.as_ref().map(|trace| {
            let figures = self.loaded.and_then(|loaded| {
                let game = Game::new(loaded.subjects[number].net(self.db), &loaded.sources, &[]).ok()?;
                let mut play = Play::new(&game).ok()?;
                play.follow(trace).ok().map(|()| play.figures(&Plotting::default()))
            });
            markup!(
                "{}<details><summary>{}</summary>\n{}</details>\n",
                figures,
                counted(trace.steps.len(), "step"),
                pnc_play::steps_table(trace)
            )
        });
        markup!(
            "<h3 id=\"result-{}-{}\">{} fails <small>{}</small></h3>\n<p>{}</p>\n{}",
            number,
            at,
            title(outcome),
            context,
            cause(outcome),
            trace
        )
    }
}
