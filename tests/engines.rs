//! The engines on nets that may be too large for the oracle: random ones step by step, and some by hand.

use std::sync::Arc;

use itertools::Itertools;
use pnc_core::{Halt, Model, Reading};
use pnc_explicit::{Packed, PackedOptions, Tiering};
use pnc_net::{Expr, Marking, Net, Op, State, Value};
use pnc_portfolio::{Engine, Options, Verdict};

use crate::support::answers::{Answers, with_range_check};
use crate::support::oracle::{Graph, Oracle, is_tame};
use crate::support::random_net::{Features, Generator};
use crate::support::seeds::{Tried, for_seeds};
use crate::support::{compile, control, decide, queries};

const MOST_STATES: usize = 600;

pub fn reachability_model(random: &mut fastrand::Rng) -> String {
    let features = Features::any(random);
    Generator::new(random, features).model(|_| Vec::new(), Generator::reachability_properties)
}

pub fn temporal_model(random: &mut fastrand::Rng) -> String {
    let features = Features::any(random);
    Generator::new(random, features).model(|_| Vec::new(), Generator::temporal_properties)
}

/// Compares verdicts, and with `shortest` also the lengths of traces. An engine that is not
/// `complete` may say that it does not know.
pub fn agrees(text: &str, options: Options, threads: usize, complete: bool) -> Result<Tried, String> {
    let net = with_range_check(text)?;
    let Some(graph) = Graph::of(&net, MOST_STATES) else { return Ok(Tried::Skipped) };
    let (answers, mut tried) = (Answers::new(Oracle::of(&graph)), Tried::Skipped);
    for (number, outcome) in decide(&net, &answers.queries, options, threads).into_iter().enumerate() {
        if answers.confirm(number, &outcome, options.shortest, complete)? {
            tried = Tried::Agreed;
        }
    }
    Ok(tried)
}

pub fn with_traces(engine: Engine) -> Options {
    Options { engine, traces: true, ..Options::default() }
}

/// The largest parts of the properties that are about one state.
pub fn probes(net: &Net) -> Vec<Expr> {
    let mut probes = vec![Expr::logic(Op::Faulty, [])];
    for property in &net.properties {
        property.formula.rewrite(&mut |part| {
            let is_probe = !part.reads_runs()
                && part.variables().is_empty()
                && (part.ty().is_number() || *part.ty() == pnc_net::Type::Bool);
            probes.extend(is_probe.then(|| part.clone()));
            (!part.reads_runs()).then(|| part.clone())
        });
    }
    probes
}

/// Walks at random, so that nets of any size take part, and compares each state's successors and probes.
pub fn same_steps(net: &Arc<Net>, tiering: Tiering, steps: usize, seed: u64) -> Result<Tried, String> {
    let (probes, control, mut random) = (probes(net), control(1), fastrand::Rng::with_seed(seed));
    let options = PackedOptions { tells_steps: random.bool(), tiering };
    let mut model = Packed::new(net, probes.clone(), options, &control).map_err(|stop| stop.to_string())?;
    let (mut state, mut expander) = (model.initial(), model.expander());
    for _ in 0..steps {
        let marking = model.marking(&state);
        let plain = State::new(net, &marking);
        let is_small = is_tame(net, &marking) && marking.bags().all(|(_, bag)| bag.total() < 200);
        let Some(Ok(firings)) = is_small.then(|| plain.firings()) else { break };
        if firings.len() >= 500 {
            break;
        }
        expander.clear();
        while expander.expand(&state) == Err(Halt::Outgrown) {
            let recode =
                model.widen(&state, &|visit| visit(&state), 1, &control).map_err(|stop| stop.to_string())?;
            let old = std::mem::replace(&mut state, vec![0; model.words()]);
            recode(&old, &mut state);
            expander = model.expander();
        }
        let successors = expander.successors().chunks(model.words()).map(<[u64]>::to_vec).collect_vec();
        let right: Vec<Marking> =
            firings.iter().filter_map(|firing| marking.after(firing.change()?).ok()).collect();
        if successors.iter().map(|next| model.marking(next)).counts() != right.iter().cloned().counts() {
            return Err(format!(
                "{} successors of {marking:?}, and not the right {}",
                successors.len(),
                right.len()
            ));
        } else if successors.iter().unique().count() != right.iter().unique().count() {
            return Err(format!("a successor of {marking:?} has two packings"));
        }
        for (&step, next) in expander.steps().iter().zip(&successors) {
            let (transition, binding) = model.steps().unwrap().get(step);
            if !plain.firings_of(transition, &binding).unwrap().iter().any(|firing| {
                firing.change().is_some_and(|change| marking.after(change) == Ok(model.marking(next)))
            }) {
                return Err(format!(
                    "{transition:?} with {binding:?} does not lead from {marking:?} to its successor"
                ));
            }
        }
        for (number, probe) in probes.iter().enumerate() {
            let found = match expander.probe(number, &state).unwrap() {
                Reading::Rank(rank) if *probe.ty() == pnc_net::Type::Bool => Ok(Some(Value::from(rank != 0))),
                Reading::Rank(rank) => Ok(Some(model.value_of(number, rank).into())),
                Reading::Exact(number) => Ok(Some(number.into())),
                Reading::Nothing => Ok(None),
                Reading::Fault => Err(()),
            };
            let right =
                pnc_net::Evaluator::in_state(&plain).fold(probe, &mut Default::default()).map_err(drop);
            if found != right {
                return Err(format!("{probe:?} is {found:?} in {marking:?}, but must be {right:?}"));
            }
        }
        state = random.choice(successors).unwrap_or_else(|| model.initial());
    }
    Ok(Tried::Agreed)
}

fn rich_model(random: &mut fastrand::Rng) -> String {
    Generator::new(random, Features::ALL).model(|_| Vec::new(), Generator::reachability_properties)
}

#[test]
fn interpreted_routines_make_the_right_steps() {
    for_seeds(300, rich_model, |text| same_steps(&compile(text)?, Tiering::Never, 60, text.len() as u64));
}

#[test]
fn compiled_routines_make_the_right_steps() {
    for_seeds(30, rich_model, |text| same_steps(&compile(text)?, Tiering::AtOnce, 60, text.len() as u64));
}

/// `loop` must fill `store` before `spend` can raise `far`, and `guarded` stops growing at its inhibitor.
#[test]
fn walks_find_the_places_that_grow_without_bound() {
    let text = "scenario Pumps {
        place first = 1; place second; place store; place far; place guarded; place once;
        transition loop_ { read first; put store; }
        transition go_on { take first; put second, once; }
        transition spend { read second; take store, store, store; put far; }
        transition guard { when count(guarded) < 50; put guarded; }
        measure a: highest(count(far));
        measure b: highest(count(guarded));
        measure c: highest(count(once));
    }";
    let net = compile(text).unwrap();
    let outcomes = decide(&net, &queries(&net), with_traces(Engine::Structural), 1);
    let verdicts = outcomes.into_iter().skip(1).map(|outcome| outcome.verdict).take(3).collect_vec();
    let far = net.place_ids().find(|&place| net.place_name(place) == "far").unwrap();
    let value = |number: u64| Verdict::Value(Some(number.into()));
    assert_eq!(verdicts, [Verdict::Unbounded(vec![far]), value(50), value(1)]);
}

/// Once `go` is marked, `p` is never empty again. A count that wrapped round would seem to be.
#[test]
fn walks_do_not_go_on_past_the_most_tokens() {
    let text = "scenario Wrap {
        place s = 1; place go; place p; place q;
        transition start { take s; put go, p; }
        transition a { read go; put 4000000000000000 of p; }
        transition b { take 2 of p; put p; }
        transition c { read go; absent p; put q; }
        measure m: highest(count(q));
    }";
    let net = compile(text).unwrap();
    let verdict = decide(&net, &queries(&net)[1..], with_traces(Engine::Structural), 1).remove(0).verdict;
    assert!(
        verdict == Verdict::Value(Some(0u64.into())) || matches!(verdict, Verdict::Unknown { .. }),
        "{verdict:?}"
    );
}

#[test]
fn formulas_are_settled_by_how_runs_end_and_by_conditions_that_last() {
    // Far too many states for a search, and no cycle.
    let ending = "place a = 100000; place b; place c; place d;
        transition one { take a; put b, c; } transition two { take b; put d; } transition three { take c; put d; }
        check stops: eventually always not enabled(three);
        check drains: every eventually every always count(b) == 0;";
    // No end of states.
    let lasting = "place key = 1; place lock; place pile;
        transition grow { put pile; } transition close { take key; put lock; } transition stir { read key; take pile; }
        check stays: possibly every always not enabled(stir);";
    for text in [ending, lasting] {
        let net = compile(&format!("scenario S {{ {text} }}")).unwrap();
        let options = Options { engine: Engine::Structural, ..Options::default() };
        for outcome in decide(&net, &queries(&net)[1..], options, 1) {
            assert_eq!(outcome.verdict, Verdict::Truth(true), "{text}");
        }
    }
}

#[test]
fn a_temporal_quantifier_does_not_go_through_the_columns_that_it_ignores() {
    let text = "type Car = symmetric(2); scenario S {
        place at: (Car, 0..=10000000) = [(all, 0)]; place home: Car;
        transition drive { take at(car, x); when x < 2; put at(car, x + 1); }
        transition arrive { take at(car, 2); put home(car); }
        check arrives: always forall at(car, _) => eventually home(car);
        check at_once: always forall at(car, _) => next home(car);
    }";
    let net = compile(text).unwrap();
    let outcomes = decide(&net, &queries(&net)[1..3], with_traces(Engine::Explicit), 1);
    assert_eq!(outcomes.into_iter().map(|it| it.verdict).collect_vec(), [true, false].map(Verdict::Truth));
}
