//! The unfolded net beside the interpreter's states, and random aims on it.

use std::collections::BTreeSet;

use fastrand::Rng;
use indexmap::IndexSet;
use itertools::Itertools;
use pnc_ground::{
    ActionId, Aim, AimId, CellId, Circuit, Ground, Grounder, Linear, Lit, Objective, Problem, Unfolding, Way,
    combine, unfold, value_of,
};
use pnc_net::{Expr, Op, Value};

use super::trial::{Case, Trial, patient};

pub const AIM: AimId = AimId(0);

pub struct Flat {
    pub unfolding: Unfolding,
    /// By state.
    pub markings: IndexSet<Vec<i64>>,
    pub is_dead: Vec<bool>,
    /// Those of the net's own conditions and numbers that have a form here.
    circuit: Circuit,
    conditions: Vec<(Expr, Lit)>,
    numbers: Vec<(Expr, Aim, Objective)>,
}

pub fn score(aim: &Aim, circuit: &Circuit, marking: &[i64], is_dead: bool) -> Option<i128> {
    let ways = aim.ways.iter().filter(|way| circuit.holds(way.condition, marking, &|| is_dead));
    ways.map(|way| way.score(marking)).max()
}

impl Flat {
    pub fn of(case: &Case) -> Option<Flat> {
        let unfolding = unfold(case.net, 20_000, &patient(1)).ok()?;
        let (mut grounder, mut conditions, mut numbers) = (Grounder::new(&unfolding), Vec::new(), Vec::new());
        for probe in case.probes.iter().filter(|probe| !probe.ty().is_number()) {
            conditions.extend(grounder.condition(probe).ok().map(|it| (probe.clone(), it)));
        }
        for (probe, highest) in
            case.probes.iter().filter(|it| it.ty().is_number()).cartesian_product([true, false])
        {
            let Ok(objective) = grounder.objective(probe, highest) else { continue };
            let mut aim = Aim { id: AIM, ways: objective.ways.clone() };
            aim.tidy(&mut grounder.circuit);
            numbers.push((probe.clone(), aim, objective));
        }
        let (circuit, markings) =
            (grounder.circuit, case.graph.markings.iter().map(|it| unfolding.counts(it)).collect());
        let is_dead = case.answers.oracle.truths(&Expr::logic(Op::Deadlock, [])).unwrap();
        Some(Flat { unfolding, markings, is_dead, circuit, conditions, numbers })
    }

    pub fn ground(&self) -> &Ground {
        &self.unfolding.ground
    }

    /// Those far from the start are drawn more often.
    pub fn any_state(&self, random: &mut Rng) -> usize {
        random.usize(..self.markings.len()).max(random.usize(..self.markings.len()))
    }

    /// One or two cells, with some of these coefficients.
    pub fn any_sum(&self, random: &mut Rng, coefficients: &[i64]) -> Linear {
        let terms = (0..random.usize(1..=2)).filter_map(|_| {
            let cell = random.choice(0..self.ground().cell_count())?;
            Some((CellId::at(cell), *random.choice(coefficients)?))
        });
        let mut sum: Linear = terms.collect();
        combine(&mut sum, |first, _| first);
        sum
    }

    /// Inequalities of which each is only just true or false in a reachable marking.
    pub fn any_condition(&self, random: &mut Rng, circuit: &mut Circuit, state: usize, depth: u32) -> Lit {
        if depth == 0 {
            let sum = self.any_sum(random, &[1, 1, 1, -1, -1, 2]);
            let there = value_of(&sum, &self.markings[state]) as i64;
            return match random.u8(..8) {
                0 => circuit.at_most(sum, 0),
                1 => circuit.at_least(sum, there + 1),
                2..5 => circuit.at_most(sum, there),
                _ => circuit.at_least(sum, there),
            };
        }
        let parts = (0..random.usize(2..=3))
            .map(|_| self.any_condition(random, circuit, state, depth - 1))
            .collect_vec();
        if random.u8(..4) > 0 { circuit.and(parts) } else { circuit.or(parts) }
    }

    /// With one aim: one of the net's own, or one that is made for its markings.
    pub fn any_problem(&self, random: &mut Rng) -> Problem {
        let (mut circuit, state) = (self.circuit.clone(), self.any_state(random));
        let (deadlock, depth) = (circuit.deadlock(), random.u32(..3));
        let given = [Lit::TRUE, Lit::TRUE, Lit::TRUE, deadlock, deadlock, !deadlock][random.usize(..6)];
        let aim = match random.u8(..8) {
            0 if let Some((_, condition)) = random.choice(&self.conditions) => {
                Aim::reach(AIM, condition.negated_if(random.bool()))
            }
            1 if let Some((_, aim, _)) = random.choice(&self.numbers) => aim.clone(),
            2..5 => {
                let condition = self.any_condition(random, &mut circuit, state, depth);
                Aim::reach(AIM, circuit.and([given, condition]))
            }
            _ => Aim {
                id: AIM,
                ways: vec![Way { condition: given, sum: self.any_sum(random, &[1, -1, 16]), rest: 0 }],
            },
        };
        Problem { ground: self.unfolding.ground.clone(), circuit, aims: vec![aim] }.only(|_| true)
    }

    pub fn score(&self, problem: &Problem, state: usize) -> Option<i128> {
        score(&problem.aims[0], &problem.circuit, &self.markings[state], self.is_dead[state])
    }

    pub fn scores(&self, problem: &Problem) -> BTreeSet<i128> {
        (0..self.markings.len()).filter_map(|state| self.score(problem, state)).collect()
    }

    /// The state that some actions lead to.
    pub fn after(&self, mut state: usize, actions: &[ActionId]) -> usize {
        for action in actions {
            let mut marking = self.markings[state].clone();
            assert!(
                self.ground().firable(&marking).contains(action),
                "{action:?} cannot fire in {marking:?}"
            );
            self.ground().action(*action).fire(&mut marking);
            state = self.markings.get_index_of(&marking).expect("a firing leads to a reachable marking");
        }
        state
    }
}

/// Its actions are the net's firings, and its conditions and numbers are the net's too.
pub fn unfolding(case: &Case, trial: &mut Trial) {
    let Some(flat) = case.flat() else { return };
    let (unfolding, oracle) = (&flat.unfolding, &case.answers.oracle);
    for (marking, edges) in flat.markings.iter().zip(&case.graph.edges) {
        let found = flat.ground().firable(marking).into_iter().map(|id| {
            let mut next = marking.clone();
            flat.ground().action(id).fire(&mut next);
            (unfolding.transition_of(id), unfolding.binding(id), flat.markings.get_index_of(&next))
        });
        let right =
            edges.iter().map(|(firing, target)| (firing.transition, firing.binding.clone(), Some(*target)));
        assert!(found.sorted().eq(right.sorted()), "the actions enabled in {marking:?} are not its firings");
    }
    let states = || flat.markings.iter().zip(flat.is_dead.iter().copied());
    for (probe, condition) in &flat.conditions {
        let found = states().map(|(marking, is_dead)| flat.circuit.holds(*condition, marking, &|| is_dead));
        assert_eq!(found.collect_vec(), oracle.truths(probe).unwrap(), "{probe:?}");
    }
    for (probe, aim, objective) in &flat.numbers {
        let found = states().map(|(marking, is_dead)| score(aim, &flat.circuit, marking, is_dead));
        let found = found.map(|best| best.map(|best| Value::from(objective.value(best)))).collect_vec();
        assert_eq!(found, oracle.values(probe).unwrap(), "{probe:?}");
    }
    trial.note("", flat.markings.len() > 1);
}
