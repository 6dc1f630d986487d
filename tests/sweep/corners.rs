//! Models for side conditions of the reductions that random nets seldom meet.

use super::passes_every_method;

#[test]
fn measures_whose_cases_hide_each_other() {
    passes_every_method(
        "scenario S {
            place a = 3; place b; place n: 0..=3 = [0];
            transition t { take a, n(x); put b, n(min(x + 1, 3)); }
            measure first: highest(max(count(b) - 5, 1 - count(a)));
            measure second: highest(max(2 - count(b) - count(a), 1));
            measure third: highest(if n(2) { count(b) + 5 } else { 0 });
            measure fourth: lowest(min(count(a) + count(b), 2));
            measure fifth: highest(max(0, if b { count(b) + 5 } else { 0 }));
        }",
    );
}

#[test]
fn edges_of_an_automaton_that_differ_in_two_atoms() {
    passes_every_method(
        "scenario S {
            place a; place b; place go = 1;
            transition t { take go; put a; }
            transition u { read a; absent b; put b; }
            check c: some ((next a and next b) or (next not a and next not b));
            check d: (next a and next not b) or (next not a and next b);
            check e: some always ((fires(t) and a) or (not fires(t) and not a));
            check f: eventually ((fires(u) and go) or (not fires(u) and not go and next go));
            check g: some ((fires(t) and not go) or (not fires(t) and go));
            check h: (fires(t) and go) or (not fires(t) and not go);
        }",
    );
}

#[test]
fn a_token_that_is_read_both_whole_and_in_part() {
    passes_every_method(
        "scenario S {
            place p: (0..=1, 0..=1) = [(0, 0), (0, 1)];
            place q: (0..=1, 0..=1);
            transition t { take p(0, 1); put q(0, 1); }
            check c: always forall p(token) => token.0 == 1 or eventually q(token);
            check d: exists p(token) => token.0 == 0 and eventually q(token);
        }",
    );
}

#[test]
fn one_variable_on_two_arcs_may_leave_no_binding() {
    passes_every_method(
        "type Id = enum { A, B };
        scenario S {
            place p: Id = [A]; place q: Id = [B];
            transition t { take p(x), q(x); put p(x), q(x); }
            check alive: never deadlock;
        }",
    );
}

#[test]
fn a_fault_tells_a_value_from_those_with_no_result() {
    passes_every_method(
        "type Id = enum { A, B, C };
        fn nothing(x: Id) -> any bool { [b for b in bool if 1 / (if x == C { 0 } else { 1 }) < 0] }
        scenario S {
            place p: Id = all; place q: Id; place r: bool;
            transition t { take p(x); absent q(_); put q(x); }
            transition u { take q(x); let b = nothing(x); put r(b); }
            check alive: eventually deadlock;
        }",
    );
}

#[test]
fn a_quantifier_under_eventually_needs_every_value() {
    passes_every_method(
        "type Id = symmetric(2);
        scenario S {
            place start = 1; place busy: Id;
            transition t(x: Id) { take start; put busy(x); }
            transition u(y: Id) { take busy(x); when x != y; put busy(y); }
            check c: eventually (not start and forall x in Id => next not busy(x));
            check d: some eventually (exists x in Id => always busy(x));
        }",
    );
}

#[test]
fn two_members_in_one_local_state_need_a_count_of_two() {
    passes_every_method(
        "type Id = symmetric(3);
        scenario S {
            place a: Id = all; place b: Id; place lock = 1;
            transition t { take a(x), lock; put b(x); }
            check c: always forall x in Id, y in Id => x == y or not (b(x) and b(y));
            check d: never exists x in Id, y in Id => x != y and b(x) and b(y);
        }",
    );
}

#[test]
fn a_stand_in_may_lack_the_value_that_a_signal_passes() {
    passes_every_method(
        "type Id = symmetric(3);
        scenario S {
            place idle: Id = all; place done: Id;
            transition t(x: Id) { take idle(x); }
            transition u(y: Id) { put done(y); }
            transition back { take done(x); put idle(x); }
            signal t(x) -> u(Id[0]);
            check c: possibly enabled(u(Id[1]));
            check d: always (idle or not enabled(u));
        }",
    );
}
