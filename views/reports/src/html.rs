//! One page for a whole campaign. It loads nothing, and has no script.

use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_draw::{Depth, Diagram, Markup, READABLE_NODES, markup};
use pnc_driver::report::{Outcome, Report, Run, Verdict};
use pnc_driver::{Database, Loaded, Subject};
use pnc_net::{Net, Type};
use pnc_play::{Game, Play, Plotting};
use pnc_source::{Sources, counted};

use crate::Change;
use crate::naming::{assignments, cause, not_begun, result, scenarios, title, variation, word};

/// With more checks than these, each result gets a row.
const MOST_COLUMNS: usize = 16;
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

/// Each remark once, with the number of variations that it is about unless that is all.
fn remarks<I: Iterator<Item = String>>(
    runs: &[Run],
    of_run: impl Fn(&Run) -> I,
) -> impl Iterator<Item = String> {
    let mut counts = IndexMap::<String, usize>::new();
    runs.iter().flat_map(of_run).for_each(|remark| *counts.entry(remark).or_default() += 1);
    let all = runs.len();
    counts.into_iter().map(move |(remark, count)| {
        if count < all { format!("{remark} (in {count} of {all} variations)") } else { remark }
    })
}

fn assumptions(runs: &[Run], net: Option<&Net>) -> Vec<String> {
    let is_shared =
        |(name, value): &(&String, &String)| runs.iter().all(|run| run.params.get(*name) == Some(value));
    let shared = assignments(runs[0].params.iter().filter(is_shared));
    let mut all = Vec::from_iter((!shared.is_empty()).then(|| format!("In every run, {shared}.")));
    let Some(net) = net else { return all };
    let fair = net.fairness.iter().filter(|it| net.is_declared_label(it.label));
    all.extend(fair.map(|it| {
        format!(
            "Only runs count that are {} fair to {}.",
            if it.strong { "strongly" } else { "weakly" },
            net.label_name(it.label)
        )
    }));
    let of_components = net.fairness.iter().any(|it| !net.is_declared_label(it.label));
    all.extend(
        of_components
            .then(|| "Only runs count that are fair to the blocks of components that `fair` names.".into()),
    );
    all.extend(
        net.fairness
            .is_empty()
            .then(|| "No fairness: a transition that is enabled need never fire while others can.".into()),
    );
    all.extend(
        (net.priority_levels().len() > 1)
            .then(|| "Only the enabled transitions of the highest priority fire.".into()),
    );
    let reading = net.reading();
    all.extend(
        (reading != pnc_net::Reading::Untimed).then(|| format!("It is read as a {} net.", reading.name())),
    );
    all.extend(
        net.approximation.as_ref().map(|_| {
            "It computes with cells: it has every run of the continuous law, and perhaps more.".into()
        }),
    );
    let columns = net.places.iter().flat_map(|place| place.ty.columns());
    let grids = columns.filter(|ty| matches!(ty, Type::Grid(grid) if !grid.cells)).unique();
    all.extend(
        grids.map(|grid| format!("The verdicts cover the points of {grid}, and not what lies between them.")),
    );
    all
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

fn coverage(runs: &[Run]) -> impl Iterator<Item = String> {
    let sizes =
        |size: fn(&Run) -> usize| match runs.iter().map(size).minmax().into_option().unwrap_or_default() {
            (least, most) if least == most => least.to_string(),
            (least, most) => format!("{least} to {most}"),
        };
    let (places, transitions) = (sizes(|run| run.net.places), sizes(|run| run.net.transitions));
    let extent = format!(
        "{}, with {} and {}.",
        counted(runs.len(), "run"),
        counted(places, "place"),
        counted(transitions, "transition")
    );
    let of_run = |run: &Run| {
        let notes = run
            .results
            .iter()
            .flat_map(|it| it.notes.iter().chain(&it.reason).map(|note| format!("{}: {note}", it.name)));
        let dead = run.dead_transitions.iter().map(|name| format!("`{name}` can never fire"));
        notes.chain(dead).chain(run.reason.clone()).collect_vec().into_iter()
    };
    [extent].into_iter().chain(remarks(runs, of_run))
}

/// Variations against checks.
fn matrix(first: usize, runs: &[Run], cell: impl Fn((usize, usize), &Outcome) -> Markup) -> Markup {
    let titles = runs.iter().flat_map(|run| &run.results).map(title).unique().collect_vec();
    let is_list = titles.is_empty() || titles.len() > MOST_COLUMNS || runs[0].varied.is_empty();
    let columns = if is_list { vec!["Check".into(), "Result".into()] } else { titles };
    let heading: Markup =
        runs[0].varied.iter().chain(&columns).map(|name| markup!("<th>{}</th>", name)).collect();
    let rows = (first..).zip(runs).map(|(number, run)| {
        let values: Markup =
            runs[0].varied.iter().map(|name| markup!("<td>{}</td>", run.params.get(name))).collect();
        let missing = not_begun(run);
        let results = run
            .results
            .iter()
            .chain(&missing)
            .enumerate()
            .map(|(at, it)| (title(it), cell((number, at), it)));
        if is_list {
            return results
                .map(|(title, cell)| markup!("<tr>{}<td>{}</td>{}</tr>\n", values, title, cell))
                .collect();
        }
        let cells: HashMap<String, Markup> = results.collect();
        let absent = missing.as_ref().map_or(markup!("<td></td>"), |it| cell((number, usize::MAX), it));
        markup!(
            "<tr>{}{}</tr>\n",
            values,
            columns.iter().map(|it| cells.get(it).unwrap_or(&absent).clone()).collect::<Markup>()
        )
    });
    markup!("<table>\n<tr>{}</tr>\n{}</table>\n", heading, rows.collect::<Markup>())
}
