//! What the arcs are said to tell without a search, against the states.

use std::sync::Arc;

use itertools::Itertools;
use pnc_ground::{CellId, Circuit, Linear, Lit, unfold, value_of};
use pnc_net::{Marking, Type};
use pnc_structure::{Bracket, Equation, Flavour, Sets, action_flows, bounds, invariants};

use super::trial::{Case, Trial, brief, patient};

const PATIENCE: u64 = 5_000;

pub fn invariants_and_sets(case: &Case, trial: &mut Trial) {
    let (Some(flat), control) = (case.flat(), patient(1)) else { return };
    let (ground, markings) = (flat.ground(), &flat.markings);
    let invariants = invariants(ground, &control).unwrap();
    let bounds = bounds(ground.cell_count(), &invariants);
    for marking in markings {
        let broken = invariants.iter().find(|it| value_of(&it.weights, marking) != it.total);
        assert_eq!(broken, None, "it does not hold in {marking:?}");
        let is_within = marking.iter().zip(&bounds).all(|(count, bound)| bound.is_none_or(|it| *count <= it));
        assert!(is_within, "{marking:?} exceeds {bounds:?}");
    }
    trial.note("of places", invariants.iter().any(|it| it.weights.len() > 1));
    let flows = action_flows(ground, &control).unwrap();
    for flow in &flows {
        let mut change = vec![0i64; ground.cell_count()];
        for &(action, times) in flow {
            assert!(ground.action(action).resets.is_empty(), "{flow:?} has a reset");
            ground.effects(action).iter().for_each(|(cell, by)| change[cell.index()] += by * times);
        }
        assert!(change.iter().all(|&it| it == 0), "{flow:?} changes the marking");
    }
    trial.note("of transitions", flows.iter().any(|flow| flow.len() > 1));
    for (flavour, name) in [(Flavour::Trap, "traps"), (Flavour::Siphon, "siphons")] {
        let (sets, mut inside) = (Sets::new(ground, flavour), vec![true; ground.cell_count()]);
        sets.close(&mut inside, |_| true);
        trial.note(name, false);
        for cell in ground.cells().filter(|cell| inside[cell.index()]).take(8) {
            let set = sets.least(sets.around(cell, &inside, |_| true));
            let lasts = |state: usize| {
                set.iter().any(|cell| markings[state][cell.index()] > 0) == (flavour == Flavour::Trap)
            };
            assert!(
                case.graph.arcs().all(|(from, to)| !lasts(from) || lasts(to)),
                "{set:?} is no {flavour:?}"
            );
            trial.note(name, set.len() > 1);
        }
    }
}

fn exactly(counts: &[i64], circuit: &mut Circuit) -> Lit {
    let both = counts.iter().enumerate().flat_map(|(cell, &count)| {
        let sum = Linear::from_buf([(CellId::at(cell), 1)]);
        [circuit.at_most(sum.clone(), count), circuit.at_least(sum, count)]
    });
    let both = both.collect_vec();
    circuit.and(both)
}

/// It keeps the cuts that other conditions have given it, and must still allow each reachable marking.
pub fn state_equation(case: &Case, trial: &mut Trial) {
    let Some(flat) = case.flat() else { return };
    let problem = flat.any_problem(&mut trial.random);
    let (best, problem, control) =
        (flat.scores(&problem).pop_last(), problem.without_deadlock(), brief(PATIENCE));
    let mut equation = Equation::new(flat.ground(), problem.circuit.clone(), trial.random.u64(..)).unwrap();
    let mut bracket = Bracket::default();
    bracket.low = best.map(|best| best - trial.random.i128(0..3));
    for _ in 0..4 {
        if bracket.is_open() && bracket.narrow(&mut equation, &problem.aims[0], &control).is_err() {
            return;
        }
    }
    assert!(bracket.bound.is_none_or(|bound| bound >= best), "{:?} in {:?}", problem.aims, problem.circuit);
    trial.note("", bracket.bound == Some(best) && problem.aims[0].ceiling() != Some(best));
    for round in 0..8 {
        let state = flat.any_state(&mut trial.random);
        let condition = match round {
            ..4 => flat.any_condition(&mut trial.random, &mut equation.circuit, state, 1),
            _ => exactly(&flat.markings[state], &mut equation.circuit),
        };
        let Ok(solution) = equation.solve(condition, &control) else { return };
        if solution.is_none() {
            let reached = flat.markings.iter().find(|it| equation.circuit.holds(condition, it, &|| false));
            assert_eq!(reached, None, "it has been ruled out");
            trial.note("", condition != Lit::FALSE);
        }
    }
}

/// The net without its colours allows every reachable number of tokens.
pub fn skeleton(case: &Case, trial: &mut Trial) {
    let net = case.net;
    if net.places.iter().all(|place| place.ty == Type::Unit) {
        return;
    }
    let skeleton = Arc::new(pnc_ground::skeleton(net).unwrap());
    let (ground, control) = (unfold(&skeleton, 100_000, &patient(1)).unwrap().ground, brief(PATIENCE));
    let totals = |marking: &Marking| marking.bags().map(|(_, bag)| bag.total() as i64).collect_vec();
    let mut all = case.graph.markings.iter().map(totals).unique().collect_vec();
    let mut equation = Equation::new(&ground, Circuit::default(), 0).unwrap();
    trial.note("", all.len() > 1);
    trial.random.shuffle(&mut all);
    for counts in all.iter().take(6) {
        let there = exactly(counts, &mut equation.circuit);
        let Ok(solution) = equation.solve(there, &control) else { return };
        assert!(solution.is_some(), "its skeleton rules out {counts:?}");
    }
}
