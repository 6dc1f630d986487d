//! Gives each step of a path of classes its time: the earliest that lets the rest follow.

use itertools::Itertools;
use pnc_core::Stop;
use pnc_net::{Timeline, Witness};
use rustc_hash::FxHashMap;

use crate::classes::{Classes, Leap};
use crate::zone::Zone;

/// Narrows each leap down to where the later ones can follow, and gives where the first can start.
fn narrow(leaps: &mut [Leap], mut onward: Zone) -> Option<Zone> {
    for leap in leaps.iter_mut().rev() {
        *leap = leap.clone().into_zone(&onward)?;
        onward = leap.guard.clone().before_waiting();
    }
    Some(onward)
}

/// None if no run takes this path.
pub(crate) fn of_path(
    classes: &Classes,
    mut leaps: Vec<Leap>,
    repeats_from: Option<usize>,
) -> Result<Option<Witness>, Stop> {
    let mut end = leaps.last().map_or(Zone::origin(), |last| last.guard.copied(&last.sources));
    let start_of_cycle = repeats_from.unwrap_or(leaps.len());
    let (prefix, cycle) = leaps.split_at_mut(start_of_cycle);
    // There are only so many clock values, so this ends at those that can go round for ever.
    loop {
        classes.poll()?;
        match narrow(cycle, end.clone()).and_then(|start| start.cut_by(&end).0) {
            Some(endless) if endless == end => break,
            Some(narrower) => end = narrower,
            None => return Ok(None),
        }
    }
    if narrow(prefix, end).is_none_or(|start| !start.has_origin()) {
        return Ok(None);
    }
    of_choices(classes, &leaps.into_iter().map(|leap| vec![leap]).collect_vec(), repeats_from).map(Some)
}

/// For a path that is known to be a run.
pub(crate) fn of_run(classes: &Classes, leaps: Vec<Leap>) -> Result<Witness, Stop> {
    Ok(of_path(classes, leaps, None)?.expect("a path of classes is a run"))
}

/// At each position, one of the leaps is possible whatever came before. The cycle is repeated until the
/// clocks repeat too.
pub(crate) fn of_choices(
    classes: &Classes,
    path: &[Vec<Leap>],
    repeats_from: Option<usize>,
) -> Result<Witness, Stop> {
    let (mut witness, mut timeline) = (Witness::default(), Timeline::default());
    let (mut values, mut rounds) = (Vec::new(), FxHashMap::default());
    let again = repeats_from.into_iter().flat_map(|start| (start..path.len()).cycle());
    for position in (0..path.len()).chain(again) {
        if Some(position) == repeats_from {
            classes.poll()?;
            witness.repeats_from = rounds.insert(values.clone(), witness.moves.len());
            if witness.repeats_from.is_some() {
                break;
            }
        }
        let possible =
            path[position].iter().filter_map(|leap| Some((leap, leap.guard.shortest_wait(&values)?)));
        let (leap, wait) = possible.min_by_key(|(_, wait)| *wait).expect("a path of classes is a run");
        timeline.end += wait;
        let value = |&source: &usize| if source == 0 { 0 } else { values.get(source).unwrap_or(&0) + wait };
        values = leap.sources.iter().map(value).collect();
        if let Some(offer) = leap.offer {
            witness.moves.push(classes.markings.as_move(leap.from, offer));
            timeline.steps.push(timeline.end);
        }
    }
    Ok(Witness { timeline: Some(timeline), ..witness })
}
