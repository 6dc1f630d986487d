//! What makes a temporal formula simpler: its own shape, conditions that never change or change no more, and
//! the way that runs end.

use std::collections::HashSet;

use itertools::Itertools;
use pnc_core::Jagged;
use pnc_ground::{ActionId, Grounder, Lasting, NodeId, Problem};
use pnc_net::{Expr, Op, Type};
use pnc_portfolio::Verdict;
use pnc_temporal::{Atom, Checker, Formula, FormulaId, Formulas, connected};
use pnc_walk::Tour;

use super::flat::Flat;
use super::trial::{Case, Trial, patient};
use crate::support::oracle::{components, flood};

pub fn simplified_and_dived(case: &Case, trial: &mut Trial) {
    let Some(flat) = case.flat() else { return };
    lasting_conditions(case, flat, trial);
    let component = components(flat.markings.len(), case.graph.arcs());
    let ends = case.graph.arcs().all(|(from, to)| component[from] != component[to])
        && case.graph.edges.iter().zip(&flat.is_dead).all(|(edges, &is_dead)| is_dead || !edges.is_empty());
    let is_proved = pnc_structure::always_ends(flat.ground(), &patient(1)).unwrap();
    assert!(ends || !is_proved, "not every run ends in a deadlock");
    trial.note("every run ends", is_proved && flat.markings.len() > 1);
    dives(case, flat, ends, trial);
}

fn lasting_conditions(case: &Case, flat: &Flat, trial: &mut Trial) {
    let (circuit, count) = (flat.any_problem(&mut trial.random).circuit, flat.markings.len());
    let forward = Jagged::grouped(count, case.graph.arcs());
    for state in [0, 1].map(|_| trial.random.usize(..count)) {
        let lasting = Lasting::from(&flat.markings[state], flat.ground(), &circuit);
        let future = flood(&forward, vec![state], &mut vec![false; count]);
        for node in NodeId::up_to(circuit.node_count()).skip(1) {
            let truth = lasting.truth(node.into());
            let holds =
                |&later: &usize| circuit.holds(node.into(), &flat.markings[later], &|| flat.is_dead[later]);
            assert!(
                truth.is_none_or(|truth| future.iter().map(holds).all(|it| it == truth)),
                "{:?} does not last",
                circuit[node]
            );
            trial.note("conditions that last", truth.is_some() && future.len() > 1);
        }
    }
}

fn operators_in(expr: &Expr) -> usize {
    let mut found = HashSet::new();
    expr.visit(&mut |node| found.extend(matches!(node.op(), Op::Temporal(..)).then(|| node.clone())));
    found.len()
}

fn operators_of(formulas: &Formulas, formula: FormulaId) -> usize {
    let is_operator = |part: &&FormulaId| match &formulas[**part] {
        Formula::Literal(atom, _) => matches!(formulas.atom(*atom), Atom::Some(_)),
        other => !matches!(other, Formula::And(_) | Formula::Or(_)),
    };
    formulas.parts(formula).iter().filter(is_operator).count()
}

/// Looks for a run that breaks each check, with all that is true of its conditions given away.
fn dives(case: &Case, flat: &Flat, ends: bool, trial: &mut Trial) -> Option<()> {
    let (mut plain, mut checks) = (Formulas::default(), Vec::new());
    for (property, number) in
        case.net.properties.iter().zip(1..).filter(|(it, _)| *it.formula.ty() == Type::Bool)
    {
        if let Some(Verdict::Truth(holds)) = case.answers.right(number)
            && let Ok(broken) = connected(case.net, &property.formula).map(|it| it.negated())
            && let Ok(formula) = plain.read(&broken, &|_| None)
        {
            checks.push((&property.origin.name, *holds, broken, operators_of(&plain, formula)));
        }
    }
    let truths: Vec<_> =
        plain.conditions().map(|it| case.answers.oracle.truths(it).ok()).collect::<Option<_>>()?;
    let at_end = |truths: &Vec<bool>| {
        flat.is_dead.iter().positions(|&it| it).map(|at| truths[at]).all_equal_value().ok()
    };
    let ending = (ends && trial.random.bool()).then(|| truths.iter().map(at_end).collect());
    let knows = trial.random.bool();
    let known =
        |it: &Expr| truths[plain.position_of(it).filter(|_| knows)?].iter().copied().all_equal_value().ok();
    let help = match (knows, ending.is_some()) {
        (false, false) => None,
        (true, false) => Some("simpler by constant conditions"),
        (false, true) => Some("simpler by how runs end"),
        (true, true) => Some("simpler by both"),
    };
    let (mut formulas, mut grounder) = (plain.with_only_conditions(ending), Grounder::new(&flat.unfolding));
    let conditions = plain.conditions().map(|it| grounder.condition(it).ok()).collect();
    let problem =
        Problem { ground: flat.unfolding.ground.clone(), circuit: grounder.circuit, aims: Vec::new() };
    let moves = |_: &[ActionId]| Vec::new();
    let mut tour = Tour::new(problem, conditions, trial.random.u64(..), &moves);
    for (name, holds, broken, operators) in checks {
        let formula = formulas.read(&broken, &known).unwrap();
        let is_about_steps = formulas.atoms_of(formula).any(|atom| matches!(atom, Atom::Step(_)));
        let is_broken = if formula == Formulas::FALSE || formula == Formulas::TRUE {
            formula == Formulas::TRUE
        } else if is_about_steps || !case.net.fairness.is_empty() {
            continue;
        } else {
            tour.restart();
            let checker = Checker::new(&formulas, &mut tour, &patient(1), &|| true);
            let inner_work = trial.random.choice([None, Some(8), Some(64)]).flatten();
            let Ok(found) = checker.with_inner_work(inner_work).looking_ahead(true).decide(formula) else {
                continue;
            };
            trial.note("dives", true);
            found.expect("no condition faults")
        };
        assert_eq!(is_broken, !holds, "whether {name} fails");
        trial.note("simpler by their shape", operators < operators_in(&broken));
        help.into_iter().for_each(|help| trial.note(help, operators_of(&formulas, formula) < operators));
    }
    Some(())
}
