//! The methods for nets that are too large to unfold, at full size.

use crate::support::command::Folder;

fn results(text: &str) -> Vec<String> {
    let report = Folder::model(text).json(&["verify", "model.pns"]);
    let result = |it: &serde_json::Value| {
        format!("{} {}", it["name"], it["value"].as_str().or(it["verdict"].as_str()).unwrap())
    };
    let all = report["runs"][0]["results"].as_array().unwrap().iter().filter(|it| it["name"] != "in_range");
    all.map(|it| result(it).replace('"', "")).collect()
}

/// It has about 2 * n^2 classes.
fn exchange(lines: usize) -> String {
    format!(
        "type Line = symmetric({lines}); scenario Exchange {{
            place idle: Line = all; place dialling: Line; place ringing: Line; place free: Line = all;
            place call: (Line, Line); place trunk = 1;
            transition lift {{ take idle(a); put dialling(a); }}
            transition ring {{ take idle(a); put ringing(a); }}
            transition answer {{ take ringing(a); read free(a); put idle(a); }}
            transition connect {{ take dialling(a), free(b), trunk; when a != b; put call(a, b); }}
            transition hang_up {{ take call(a, b); put idle(a), free(b), trunk; }}
            check alive: never deadlock;
            check apart: never exists call(a, b) => a == b or idle(a);
            measure queue: highest(count(dialling));
            measure calls: highest(count(call));
        }}"
    )
}

#[test]
fn billions_of_classes_get_their_verdicts() {
    assert_eq!(results(&exchange(50_000)), ["alive holds", "apart holds", "queue 50000", "calls 1"]);
}

#[test]
fn classes_that_differ_only_in_numbers_are_counted() {
    // With no call, each line is in one of three places. A call has a caller and one of the others.
    let n: u32 = 70;
    let states = (9 + 3 * u128::from(n * (n - 1))) * 3u128.pow(n - 2);
    let report = Folder::model(&exchange(n as usize)).json(&["states", "model.pns", "--engine", "symmetric"]);
    assert_eq!(report["runs"][0]["states"], states.to_string());
}

#[test]
fn a_deadlock_that_needs_every_seat_of_a_large_ring_is_played() {
    let text = "type Seat = cyclic(3000); scenario Table {
        place thinking: Seat = all; place fork: Seat = all; place waiting: Seat; place eating: Seat;
        transition left { take thinking(s), fork(s); put waiting(s); }
        transition right { take waiting(s), fork(succ(s)); put eating(s); }
        transition rest { take eating(s); put thinking(s), fork(s), fork(succ(s)); }
        check alive: never deadlock;
        measure diners: highest(count(eating));
    }";
    let report = Folder::model(text).json(&["verify", "model.pns", "--engine", "coloured"]);
    let result = |name: &str| {
        report["runs"][0]["results"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()
    };
    assert_eq!(result("alive")["trace"]["steps"].as_array().unwrap().len(), 3000);
    assert_eq!(result("diners")["value"], "1500");
}

#[test]
fn a_total_past_the_limit_is_not_blamed_on_equal_tokens() {
    for (start, put) in [("= [pow(2, 51) of x for x in A]", ""), ("", "put pow(2, 51) of heap(all);")] {
        let folder = Folder::model(&format!(
            "type A = symmetric(100); scenario S {{
                place heap: A {start}; place lock = 1;
                transition go {{ take lock; {put} }}
                transition spend {{ take pow(2, 51) of heap(x), lock; }}
                measure most: highest(count(heap));
            }}"
        ));
        for engine in ["symmetric", "coloured"] {
            let report = folder.json(&["verify", "model.pns", "--engine", engine]);
            let result = report["runs"][0]["results"][0].to_string();
            assert!(result.contains("the total of a place passed"), "{engine}: {result}");
        }
    }
}

/// One of 70 takes the lock. The counts are those of the choices: 1 + 70 * 4, and 1 + 70 * 4 * 2.
#[test]
fn a_binding_with_an_array_or_a_list_moves_only_one_twin() {
    for (values, choice, states) in [
        (2, "choose a: array(B, bool); take m(b) for b in B if a[b];", "281"),
        (4, "read m(b); choose l in [[b, b], [b]]; put m(c) for c in l;", "561"),
    ] {
        let folder = Folder::model(&format!(
            "type A = symmetric(70); type B = symmetric({values}); scenario S {{
                place idle: A = all; place busy: A; place lock = 1; place m: B = all;
                transition go {{ take idle(x), lock; {choice} put busy(x); }}
                measure most: highest(count(busy));
            }}"
        ));
        let run = |command| folder.json(&[command, "model.pns", "--engine", "symmetric"])["runs"][0].clone();
        assert_eq!(run("states")["states"], states);
        assert_eq!(run("verify")["results"][0]["value"], "1");
    }
}
