//! What the verdicts of a scenario assume, and what they leave out.

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_driver::report::Run;
use pnc_net::{Net, Type};
use pnc_source::counted;

use crate::naming::assignments;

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

pub(crate) fn assumptions(runs: &[Run], net: Option<&Net>) -> Vec<String> {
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

pub(crate) fn coverage(runs: &[Run]) -> impl Iterator<Item = String> {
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
        let mut notes = IndexMap::<&String, Vec<&str>>::new();
        for it in &run.results {
            it.notes.iter().chain(&it.reason).for_each(|note| notes.entry(note).or_default().push(&it.name));
        }
        let notes = notes.into_iter().map(|(note, names)| format!("{}: {note}", names.join(", ")));
        let dead = run.dead_transitions.iter().map(|name| format!("`{name}`")).join(", ");
        let dead = (!dead.is_empty()).then(|| format!("{dead} can never fire"));
        notes.chain(dead).chain(run.reason.clone()).collect_vec().into_iter()
    };
    [extent].into_iter().chain(remarks(runs, of_run))
}
