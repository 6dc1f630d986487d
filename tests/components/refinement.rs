//! `pnc refines`.

use itertools::Itertools;

use super::{result, verdicts};
use crate::support::command::Folder;

#[test]
fn a_module_refines_another_if_no_context_can_tell() {
    let folder = Folder::model(
        "module Queue(size: int) {
            place held: list(bool, max: size) = [[]];
            pub transition store(x: bool) { take held(q); when len(q) < size; put held(q + [x]); }
            pub transition fetch(x: bool) { take held([x, ..q]); put held(q); }
        }
        module Chain {
            instance a = Queue(1); instance b = Queue(1);
            fuse a.fetch, b.store;
            pub store = a.store; pub fetch = b.fetch;
        }
        module Heap {
            place held: bool; place room = 2;
            pub transition store(x: bool) { take room; put held(x); }
            pub transition fetch(x: bool) { take held(x); put room; }
        }
        module Leaky { place n: 0..=0 = [0]; pub transition store(x: bool) { take n(k); put n(k + 1); } pub passive transition fetch(x: bool) { when false; } }
        component Wrong { run { assert false; } }
        module Breaks { instance heap = Heap; instance wrong = Wrong; pub store = heap.store; pub fetch = heap.fetch; }
        module Half { pub transition store(x: 0..=1) {} }
        module Open { pub place door; }",
    );
    let compare =
        |detailed, abstracted| folder.json(&["refines", "model.pns", detailed, abstracted, "--deadlocks"]);
    assert_eq!(verdicts(&compare("Chain", "Queue(2)"), 0), "traces=holds deadlocks=holds");
    assert_eq!(verdicts(&compare("Queue(2)", "Chain"), 0), "traces=holds deadlocks=holds");
    let smaller = compare("Queue(1)", "Queue(2)");
    assert_eq!(verdicts(&smaller, 0), "traces=holds deadlocks=fails");
    assert_eq!(result(&smaller, 0, "deadlocks")["trace"]["steps"].as_array().unwrap().len(), 1);
    let unordered = compare("Heap", "Queue(2)");
    let steps = result(&unordered, 0, "traces")["trace"]["steps"].as_array().unwrap();
    assert_eq!(steps.iter().map(|step| &step["transition"]).collect_vec(), ["store", "store", "fetch"]);
    assert_eq!(
        result(&compare("Leaky", "Heap"), 0, "traces")["explanation"]["finding"],
        "faults, and `Heap` does not"
    );
    for (detailed, abstracted, status, words) in [
        ("Chain", "Heap", 0, ""),
        ("Heap", "Chain", 1, ""),
        ("Breaks", "Heap", 1, ""),
        ("Breaks", "Breaks", 0, ""),
        ("Half", "Heap", 2, "no `pub` transition `fetch`"),
        ("Heap", "Half", 2, "different types"),
        ("Heap", "Open", 2, "`door` is a place"),
        ("Heap", "Missing", 2, "no `Missing`"),
    ] {
        let ran = folder.run(&["refines", "model.pns", detailed, abstracted]);
        assert!(
            ran.status == status && ran.err.contains(words),
            "{detailed}, {abstracted}: {}{}",
            ran.out,
            ran.err
        );
    }
}

#[test]
fn a_coarse_sampling_may_miss_a_peak() {
    let folder = Folder::model(
        "type Coarse = real 0.0..=20.0 step 10.0;
        type Fine = real 0.0..=20.0 step 5.0;
        fn coarse_brake(v: Coarse) -> real 0.0..=40.0 step 10.0 round up { v * v / 16.0 }
        fn fine_brake(v: Fine) -> real 0.0..=40.0 step 1.0 round up { v * v / 16.0 }
        fn coarse_hump(v: Coarse) -> Fine round up { max(v * (10.0 - v), 0.0) / 2.0 }
        fn fine_hump(v: Fine) -> Fine round up { max(v * (10.0 - v), 0.0) / 2.0 }",
    );
    assert_eq!(folder.run(&["refines", "model.pns", "fine_brake", "coarse_brake"]).status, 0);
    let ran = folder.run(&["refines", "model.pns", "fine_hump", "coarse_hump"]);
    assert!(
        ran.status == 1 && ran.out.contains("`fine_hump(5.0)` is 15.0, but `coarse_hump(0.0)` is 0.0"),
        "{}",
        ran.out
    );
}
