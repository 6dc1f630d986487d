//! Decision diagrams: their traces, their orders, and those of nets that count their members.

use pnc_net::Number;
use pnc_portfolio::{Engine, Verdict};

use crate::engines::{temporal_model, with_traces};
use crate::support::oracle::Graph;
use crate::support::seeds::{Tried, for_seeds};
use crate::support::{compile, decide, queries};

/// A trace that is there has been replayed, and checked to be fair and to satisfy the formula.
#[test]
fn diagrams_give_a_trace_wherever_the_explicit_search_does() {
    for_seeds(200, temporal_model, |text| {
        let net = compile(text)?;
        if Graph::of(&net, 600).is_none() {
            return Ok(Tried::Skipped);
        }
        let [ours, theirs] = [Engine::Diagrams, Engine::Explicit]
            .map(|engine| decide(&net, &queries(&net), with_traces(engine), 1));
        for (ours, theirs) in ours.into_iter().zip(theirs).filter(|(ours, _)| ours.engine == "diagrams") {
            let [has, should] = [ours, theirs].map(|it| it.evidence.is_some_and(|it| it.trace.is_some()));
            if should && !has {
                return Err("a trace is missing".into());
            }
        }
        Ok(Tried::Agreed)
    });
}

#[test]
fn counters_count_an_array_of_instances_in_closed_form() {
    let text = "module Job {
        place a = 1; place b; place c;
        transition start { take a; put b; }
        transition end { take b; put c; }
    }
    scenario Jobs { instance job[i in 0..30] = Job; }";
    let net = compile(text).unwrap();
    let outcomes = decide(&net, &queries(&net), with_traces(Engine::Counters), 1);
    let counts =
        Verdict::Counts { states: Number::from(3u64.pow(30)), firings: Some((60 * 3u64.pow(29)).into()) };
    assert_eq!((&outcomes[0].verdict, outcomes[0].engine), (&counts, "counters"));
}

#[test]
fn a_shared_place_is_ordered_amid_the_instances_that_share_it() {
    let text = "module User { pub place own; pub place common; transition t { take own; put common; } }
    scenario S {
        place alone = 1; place last = 1; place bus;
        instance user[i in 0..5] = User;
        fuse last, user[4].own;
        fuse bus, user[_].common;
        transition idle { read alone; }
    }";
    let net = compile(text).unwrap();
    for (name, centre) in
        [("alone", "S"), ("last", "user[4]"), ("bus", "user[2]"), ("user[1].own", "user[1]")]
    {
        let place = net.place_ids().find(|&place| net.place_name(place) == name).unwrap();
        let found = net.place(place).central_instance(&net.instances);
        assert_eq!(&*net.instances[found.index()].origin.name, centre, "{name}");
    }
}
