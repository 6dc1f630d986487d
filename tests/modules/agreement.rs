//! Summaries, nested diagrams and their bounds, against the interpreter on the flat net.

use std::collections::HashSet;
use std::time::Duration;

use pnc_modular::{Answer, Hierarchy, Space, Story, Summaries};
use pnc_net::{Marking, Net, Op, Property, State, Temporal};
use pnc_portfolio::{Options, Query, Verdict};

use super::{design, random};
use crate::support::oracle::Graph;
use crate::support::seeds::{Tried, for_seeds};
use crate::support::{compile, control, decide};

const MOST_STATES: usize = 3_000;

/// The properties of the flat net that one of the outline stands for.
fn instances<'a>(net: &'a Net, property: &'a Property) -> impl Iterator<Item = &'a Property> {
    net.properties.iter().filter(|it| it.origin.span == property.origin.span)
}

fn expected(graph: &Graph, net: &Net, property: &Property) -> Option<Verdict> {
    let all: Vec<_> =
        instances(net, property).map(|it| graph.verdict(&it.formula).ok()).collect::<Option<_>>()?;
    all.iter().find(|it| **it == Verdict::Truth(false)).or(all.first()).cloned()
}

/// Whether some bindings of the named transitions lead to a state that shows the verdict.
fn replays(net: &Net, story: &Story, property: &Property) -> bool {
    let mut markings = HashSet::from([net.initial_marking()]);
    for step in &story.steps {
        let names =
            |id| net.transition(id).roles.iter().filter(|it| !net.label(it.label).origin.name.is_empty());
        let named = |id| {
            names(id).map(|it| net.label_name(it.label)).collect::<HashSet<_>>()
                == step.iter().cloned().collect()
        };
        let successors = |marking: &Marking| -> Vec<Marking> {
            let state = State::new(net, marking);
            let firings = state.firings().unwrap().iter().filter(|it| named(it.transition));
            firings.filter_map(|it| marking.after(it.change()?).ok()).collect()
        };
        markings = markings.iter().flat_map(successors).collect();
    }
    let shows = |it: &Property, marking| match it.formula.op() {
        Op::Temporal(Temporal::Always, _) => {
            !State::new(net, marking).value(it.formula.arg(0)).unwrap().is_true()
        }
        _ => State::new(net, marking).value(it.formula.arg(0).arg(0)).unwrap().is_true(),
    };
    instances(net, property).any(|it| markings.iter().any(|marking| shows(it, marking)))
}

#[test]
fn nested_diagrams_and_their_bounds_agree_with_the_interpreter() {
    for_seeds(80, random::design, |text| {
        let (net, limited) = (compile(text)?, || control(1).for_at_most(Duration::from_secs(2)));
        let (Some(graph), Ok(hierarchy)) =
            (Graph::of(&net, MOST_STATES), Hierarchy::of(&design(text), usize::MAX, &control(1)))
        else {
            return Ok(Tried::Skipped);
        };
        let mut space = Space::new(&hierarchy, &control(1));
        let counts = space
            .counts(&control(1))
            .map(|(states, firings)| Verdict::Counts { states, firings: Some(firings) });
        let faults = graph.verdict(&Property::in_range().formula).ok() != Some(Verdict::Truth(true));
        match counts {
            Err(_) if faults => return Ok(Tried::Skipped),
            Ok(counts) if counts == graph.counts() && !faults => {}
            other => return Err(format!("{other:?} for {:?}", graph.counts())),
        }
        let (mut bounded, for_bounds) = (Space::new(&hierarchy, &control(1)), limited());
        for property in &hierarchy.outline.properties {
            let exact =
                space.answer(property, Some(Duration::MAX), &control(1)).map_err(|stop| stop.to_string())?;
            for answer in [exact].into_iter().chain(bounded.answer_within_bounds(property, &for_bounds)) {
                let (verdict, story) = match answer {
                    Answer::Truth(truth, story) => (Verdict::Truth(truth), story),
                    Answer::Value(value) => (Verdict::Value(value), None),
                };
                if Some(&verdict) != expected(&graph, &net, property).as_ref() {
                    return Err(format!("{}: {verdict:?}", property.origin.name));
                }
                let is_listed =
                    |it: &Story| hierarchy.is_monotone(property) && it.length == Some(it.steps.len().into());
                if let Some(story) = story.filter(is_listed).filter(|it| !replays(&net, it, property)) {
                    return Err(format!("{}: {story:?} does not replay", property.origin.name));
                }
            }
        }
        Ok(Tried::Agreed)
    });
}

#[test]
fn summaries_agree_with_the_interpreter() {
    for_seeds(50, random::design, |text| {
        let (net, limited) = (compile(text)?, control(1).for_at_most(Duration::from_secs(1)));
        let Some(graph) = Graph::of(&net, MOST_STATES) else { return Ok(Tried::Skipped) };
        let Ok(small) = Summaries::default().condense(&design(text), &limited) else {
            return Ok(Tried::Skipped);
        };
        for property in small.properties.iter().filter(|it| pnc_modular::is_kept(&it.formula)) {
            let found = &decide(&small, &[Query::Formula(property.formula.clone())], Options::default(), 1)
                [0]
            .verdict;
            if Some(found) != expected(&graph, &net, property).as_ref() {
                return Err(format!("{}: {found:?}", property.origin.name));
            }
        }
        Ok(Tried::Agreed)
    });
}
