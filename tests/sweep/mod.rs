//! Every engine and every reduction against the oracle. Each seed gives one net, which is compiled and
//! solved once, and then put through each method that takes it.
//!
//! `PNC_SEEDS=0..100000` runs those seeds, and `PNC_ONLY=flows,stubborn sets` keeps to some families or
//! methods. With `--nocapture`, a failure is printed when it is found, and a table at the end.

mod corners;
mod crowds;
mod engines;
mod families;
mod flat;
mod formulas;
pub mod joined;
mod reductions;
mod structure;
mod symmetries;
mod tally;
mod trial;

use std::time::Instant;

use fastrand::Rng;
use itertools::Itertools;

use self::tally::Tally;
use self::trial::{Case, Trial};
use crate::support::answers::with_range_check;
use crate::support::oracle::{Bounds, Graph};
use crate::support::seeds::{caught, range, shrunk};

const USUAL_SEEDS: u64 = 1750;
const MOST_SHRUNK: usize = 10;

struct Family {
    name: &'static str,
    /// Its part of the seeds.
    share: usize,
    most_states: usize,
    generate: fn(&mut Rng) -> String,
}

const fn family(
    name: &'static str,
    share: usize,
    most_states: usize,
    generate: fn(&mut Rng) -> String,
) -> Family {
    Family { name, share, most_states, generate }
}

const FAMILIES: [Family; 17] = [
    family("anything", 12, 120, families::anything),
    family("colours", 6, 120, families::colours),
    family("flows", 10, 150, families::flows),
    family("processes", 12, 150, families::processes),
    family("machines", 8, 10, families::machines),
    family("quantifiers", 3, 100, families::quantifiers),
    family("named values", 2, 200, families::named_values),
    family("many values", 2, 400, families::many_values),
    family("signals", 5, 100, |random| joined::joined(random, joined::signal, |_| Vec::new())),
    family("fusions", 3, 100, |random| joined::joined(random, joined::fusion, |_| Vec::new())),
    family("components", 2, 150, crate::components::random::program),
    family("tie-breaks", 2, 400, crowds::ordered_model),
    family("members", 2, 400, crowds::crowd_model),
    family("instances", 2, 400, crowds::assembled_model),
    family("relations", 1, 400, crowds::relational_model),
    family("strays", 2, 400, crowds::straying_model),
    family("threads", 1, 800, crowds::counting_model),
];

/// It panics if it finds anything wrong.
type Check = fn(&Case, &mut Trial);

/// Each with the number of nets of which it gets one, unless it is asked for by name.
const METHODS: [(&str, u32, Check); 24] = [
    ("explicit", 1, engines::explicit),
    ("routines", 4, engines::routines),
    ("native code", 32, engines::native_code),
    ("symmetric", 1, engines::symmetric),
    ("abridged", 1, engines::abridged),
    ("partial", 1, engines::partial),
    ("diagrams", 1, engines::diagrams),
    ("counters", 1, engines::counters),
    ("structural", 2, engines::structural),
    ("coloured", 2, engines::coloured),
    ("portfolio", 1, engines::portfolio),
    ("team", 8, engines::team),
    ("unfolding", 1, flat::unfolding),
    ("reductions", 1, reductions::smaller_nets),
    ("stubborn sets", 1, reductions::stubborn_sets),
    ("walks", 1, reductions::walks),
    ("garbage", 4, reductions::garbage),
    ("invariants", 1, structure::invariants_and_sets),
    ("state equation", 1, structure::state_equation),
    ("skeleton", 1, structure::skeleton),
    ("formulas", 1, formulas::simplified_and_dived),
    ("orbits", 2, symmetries::orbits),
    ("images", 1, symmetries::images),
    ("blurred", 1, symmetries::blurred),
];

/// Does some work on a model, unless that is too large for the oracle.
fn on_case<T>(text: &str, states: usize, work: impl FnOnce(&Case) -> T) -> Result<Option<T>, String> {
    let net = with_range_check(text)?;
    let graph = Graph::within(&net, Bounds { states, firings: 5 * states, tokens: 400 });
    Ok(graph.map(|graph| work(&Case::new(text, &net, &graph))))
}

fn tried(check: Check, case: &Case, seed: u64) -> Result<Trial, String> {
    caught(|| {
        let mut trial = Trial::new(seed);
        check(case, &mut trial);
        Ok(trial)
    })
}

/// For a fixed model. Each method makes its random choices in several ways.
pub fn passes_every_method(text: &str) {
    let all = |case: &Case| {
        for ((name, _, check), seed) in METHODS.into_iter().cartesian_product(0..4) {
            tried(check, case, seed).unwrap_or_else(|complaint| panic!("{name}: {complaint}"));
        }
    };
    on_case(text, 1000, all).unwrap().expect("the oracle can solve it");
}

#[derive(Default)]
struct Sweep {
    only: Vec<String>,
    tally: Tally,
    failures: Vec<u64>,
}

impl Sweep {
    fn names(&self, name: &str) -> bool {
        self.only.iter().any(|own| own == name)
    }

    fn run(&mut self, seed: u64) {
        let (mut random, started) = (Rng::with_seed(seed), Instant::now());
        let lots = FAMILIES.iter().flat_map(|it| std::iter::repeat_n(it, it.share)).collect_vec();
        let family = random.choice(lots).unwrap();
        if !self.names(family.name) && FAMILIES.iter().any(|it| self.names(it.name)) {
            return;
        }
        let (text, is_choosy) = ((family.generate)(&mut random), METHODS.iter().any(|it| self.names(it.0)));
        let all = |case: &Case| {
            for (name, rarity, check) in METHODS {
                let (is_due, choices, started) = (random.u32(..rarity) == 0, random.u64(..), Instant::now());
                if if is_choosy { self.names(name) } else { is_due } {
                    let again = |text: &str| {
                        on_case(text, family.most_states, |it| tried(check, it, choices))?.transpose()
                    };
                    match tried(check, case, choices) {
                        Ok(trial) => self.tally.add_trial(name, trial, started.elapsed()),
                        Err(complaint) => {
                            self.fail(seed, name, &complaint, || shrunk(&text, complaint.clone(), again))
                        }
                    }
                }
            }
            case.graph.markings.len()
        };
        match caught(|| on_case(&text, family.most_states, all)) {
            Ok(states) => self.tally.add_net(family.name, states, started.elapsed()),
            Err(complaint) => self.fail(seed, "the model", &complaint, || text.clone()),
        }
    }

    fn fail(&mut self, seed: u64, method: &str, complaint: &str, details: impl FnOnce() -> String) {
        println!("seed {seed} fails in {method}: {complaint}");
        self.failures.push(seed);
        if self.failures.len() <= MOST_SHRUNK {
            println!("{}\n", details());
        }
    }
}

#[test]
fn every_engine_and_reduction_agrees_with_the_oracle() {
    let only =
        std::env::var("PNC_ONLY").into_iter().flat_map(|it| it.split(',').map(String::from).collect_vec());
    let (mut sweep, seeds) = (Sweep { only: only.collect(), ..Sweep::default() }, range(USUAL_SEEDS));
    let known = FAMILIES.iter().map(|it| it.name).chain(METHODS.iter().map(|it| it.0)).collect_vec();
    assert!(sweep.only.iter().all(|name| known.contains(&&**name)), "PNC_ONLY takes {}", known.join(", "));
    seeds.clone().for_each(|seed| sweep.run(seed));
    println!("{}", sweep.tally);
    assert!(sweep.failures.is_empty(), "these seeds fail: {:?}", sweep.failures);
    if sweep.only.is_empty() && seeds.count() as u64 >= USUAL_SEEDS {
        let idle =
            METHODS.iter().filter(|(name, ..)| !sweep.tally.has_decided(name)).map(|it| it.0).collect_vec();
        assert!(idle.is_empty(), "these were hardly tested: {idle:?}");
    }
}
