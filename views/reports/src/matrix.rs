//! The results of a scenario as a table.

use std::collections::HashMap;

use itertools::Itertools;
use pnc_draw::{Markup, markup};
use pnc_driver::report::{Outcome, Run};

use crate::naming::{differing, not_begun, title};

/// With more checks than these, each gets a row.
const MOST_COLUMNS: usize = 16;
/// The same, where the variations are fewer.
const FEW_COLUMNS: usize = 6;

/// Variations against checks.
pub(crate) fn matrix(
    first: usize,
    runs: &[Run],
    cell: impl Fn((usize, usize), &Outcome) -> Markup,
) -> Markup {
    let titles = runs.iter().flat_map(|run| &run.results).map(title).unique().collect_vec();
    let varied = differing(runs);
    let is_whole = runs.iter().all(|run| run.reason.is_none()) && !varied.is_empty();
    if is_whole && titles.len() > FEW_COLUMNS.max(runs.len()) && runs.len() <= MOST_COLUMNS {
        return by_check(first, runs, &titles, cell);
    }
    let is_list = titles.is_empty() || titles.len() > MOST_COLUMNS || varied.is_empty();
    let columns = if is_list { vec!["Check".into(), "Result".into()] } else { titles };
    let heading: Markup =
        varied.iter().copied().chain(&columns).map(|name| markup!("<th>{}</th>", name)).collect();
    let rows = (first..).zip(runs).map(|(number, run)| {
        let values: Markup =
            varied.iter().map(|&name| markup!("<td>{}</td>", run.params.get(name))).collect();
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

/// A row for each check, and a column for each variation.
fn by_check(
    first: usize,
    runs: &[Run],
    titles: &[String],
    cell: impl Fn((usize, usize), &Outcome) -> Markup,
) -> Markup {
    let headings = differing(runs).into_iter().map(|name| {
        let values: Markup = runs.iter().map(|run| markup!("<th>{}</th>", run.params.get(name))).collect();
        markup!("<tr><th>{}</th>{}</tr>\n", name, values)
    });
    let columns = (first..).zip(runs).map(|(number, run)| {
        run.results.iter().enumerate().map(|(at, it)| (title(it), cell((number, at), it))).collect()
    });
    let columns: Vec<HashMap<String, Markup>> = columns.collect();
    let rows = titles.iter().map(|title| {
        let cells = columns.iter().map(|it| it.get(title).cloned().unwrap_or_else(|| markup!("<td></td>")));
        markup!("<tr><td>{}</td>{}</tr>\n", title, cells.collect::<Markup>())
    });
    markup!("<table>\n{}</table>\n", headings.chain(rows).collect::<Markup>())
}
