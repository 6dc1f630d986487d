//! What partial symmetry saves.

use std::sync::Mutex;

use itertools::Itertools;
use pnc_portfolio::{Engine, Verdict};

use crate::engines::with_traces;
use crate::support::command::Folder;
use crate::support::{compile, control, queries};

fn lock(processes: usize, enter: &str) -> String {
    format!(
        "type Id = enum {{ {} }}; scenario Lock {{
            place idle: Id = all; place waiting: Id; place busy: Id; place free = 1;
            transition ask {{ take idle(p); put waiting(p); }}
            transition enter {{ take waiting(p), free; put busy(p); {enter} }}
            transition leave {{ take busy(p); put idle(p), free; }}
            check alive: never deadlock;
            check alone: never count(busy) > 1;
            check patient: never busy(_) and count(waiting) == 3;
        }}",
        (0..processes).map(|number| format!("P{number}")).join(", ")
    )
}

/// The states that are stored to prove the first two checks.
fn stored(text: &str, engine: Engine) -> u64 {
    let (net, control, verdicts) = (compile(text).unwrap(), control(1), Mutex::new(Vec::new()));
    pnc_portfolio::decide(&net, &queries(&net)[1..3], with_traces(engine), &control, &|_, outcome| {
        verdicts.lock().unwrap().push(outcome.verdict)
    });
    assert_eq!(verdicts.into_inner().unwrap(), [Verdict::Truth(true), Verdict::Truth(true)]);
    control.states()
}

const LEAST_FIRST: &str = "when forall waiting(q) => p <= q;";
const LESSER_OF_TWO: &str = "read waiting(q); when p < q;";

#[test]
fn a_tie_break_keeps_the_symmetry_of_the_other_transitions() {
    let n = 12;
    // Any set may wait, while none or one of the others is busy.
    assert_eq!(stored(&lock(n, LEAST_FIRST), Engine::Explicit), (1 << n) + ((n as u64) << (n - 1)));
    // The 2n + 1 classes, and the n + 1 states in which one has entered with none or all of the others waiting.
    assert_eq!(stored(&lock(n, LEAST_FIRST), Engine::Partial), 3 * n as u64 + 2);
    // While the k-th is busy, up to k - 1 before it wait, and from 1 to n - k after it.
    let while_busy: usize = (1..=n).map(|k| k * (n - k)).sum();
    assert_eq!(stored(&lock(n, LESSER_OF_TWO), Engine::Partial), (n + 1 + while_busy) as u64);
}

#[test]
fn it_is_chosen_with_no_flag_and_its_traces_are_concrete() {
    // A product is not linear, so only a search can prove this, and there are 21 * 2^40 states.
    let text =
        lock(40, LEAST_FIRST).replace("never count(busy) > 1", "never count(busy) * count(waiting) >= 40");
    let result =
        &Folder::model(&text).json(&["verify", "model.pns", "--only", "alone"])["runs"][0]["results"][0];
    assert_eq!([&result["verdict"], &result["engine"]], ["holds", "partial symmetry"]);

    let arguments = ["verify", "model.pns", "--only", "patient", "--engine", "partial"];
    let result = &Folder::model(&lock(40, LEAST_FIRST)).json(&arguments)["runs"][0]["results"][0];
    assert_eq!([&result["verdict"], &result["engine"]], ["fails", "partial symmetry"]);
    let steps = result["trace"]["steps"].as_array().unwrap();
    assert!(
        steps.len() == 5 && steps.iter().all(|step| step["binding"]["p"].as_str().unwrap().starts_with('P'))
    );
}
