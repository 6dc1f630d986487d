//! Gives each step of a path of classes its time: the earliest that lets the rest follow.

use pnc_net::{Timeline, Witness};

use crate::classes::{Classes, Leap};

/// For a path from the initial state that is known to be a run.
pub(crate) fn of_run(classes: &Classes, mut leaps: Vec<Leap>) -> Witness {
    for position in (1..leaps.len()).rev() {
        let onward = leaps[position].guard.clone().before_waiting();
        leaps[position - 1].guard =
            leaps[position - 1].guard_into(&onward).expect("a path of classes is a run");
    }
    let waits = leaps.iter().scan(Vec::new(), |values, leap| {
        let wait = leap.guard.shortest_wait(values).expect("a path of classes is a run");
        *values = leap.values_after(values, wait);
        Some((leap, wait))
    });
    of_waits(classes, waits)
}

/// Each leap comes with the wait before it.
pub(crate) fn of_waits<'l>(classes: &Classes, leaps: impl Iterator<Item = (&'l Leap, i64)>) -> Witness {
    let (mut witness, mut timeline) = (Witness::default(), Timeline::default());
    for (leap, wait) in leaps {
        timeline.end += wait;
        if let Some(offer) = leap.offer {
            witness.moves.push(classes.markings.as_move(leap.from, offer));
            timeline.steps.push(timeline.end);
        }
    }
    Witness { timeline: Some(timeline), ..witness }
}
