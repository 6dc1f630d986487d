//! The reductions and the searches of an unfolded net, each on its own, so that no other answers first.

use std::cell::RefCell;
use std::collections::BTreeSet;

use indexmap::IndexMap;
use pnc_diagrams::Race;
use pnc_ground::{ActionId, Aim, AimId, Lit, Problem, Referee, Way};
use pnc_portfolio::Verdict;
use pnc_reduce::{Reduced, for_aims, without_constants};
use pnc_walk::{Stubborn, Walker, pumped, shortened};

use super::flat::{AIM, Flat, score};
use super::trial::{Case, Trial, brief, patient};

const PROBLEMS: usize = 8;

/// A reduced net has all the scores of the net and no others, and each of its steps is a run of the net.
pub fn smaller_nets(case: &Case, trial: &mut Trial) {
    let Some(flat) = case.flat() else { return };
    let plain = without_constants(flat.ground()).ground;
    trial.note("constant and dead parts", plain.size() < flat.ground().size());
    for _ in 0..PROBLEMS {
        let problem = flat.any_problem(&mut trial.random);
        let (reduced, smaller) = for_aims(problem.clone(), &patient(1)).unwrap();
        assert_eq!(
            scores_of(&reduced, &smaller, flat),
            flat.scores(&problem),
            "{:?} in {:?}",
            problem.aims,
            problem.circuit
        );
        if plain.has_priorities() {
            continue;
        }
        let origins = || smaller.ground.actions().map(|(id, _)| reduced.run(&[id]));
        let joins = |is_kind: &dyn Fn(ActionId, ActionId) -> bool| {
            origins().any(|run| matches!(run[..], [first, second] if is_kind(first, second)))
        };
        // Of two that are joined, only the one that has kept its place in a run can change what is seen.
        let is_seen = |id: ActionId| {
            flat.ground().action(id).changed().any(|cell| problem.summed_cells().any(|it| it == cell))
        };
        let kept: BTreeSet<_> = origins().flatten().collect();
        trial.note("cone of influence", !kept.is_empty() && kept.len() < plain.action_count());
        trial.note("joined actions", origins().any(|run| run.len() > 1));
        trial.note("joined actions, the first put off", joins(&|_, second| is_seen(second)));
        trial.note("joined actions, the second hurried", joins(&|first, _| is_seen(first)));
    }
}

fn scores_of(reduced: &Reduced, smaller: &Problem, flat: &Flat) -> BTreeSet<i128> {
    let (ground, mut done) = (&smaller.ground, 0);
    let mut found = IndexMap::from([(ground.initial.clone(), 0)]);
    while let Some((marking, state)) = found.get_index(done).map(|(marking, state)| (marking.clone(), *state))
    {
        for action in ground.firable(&marking) {
            let mut next = marking.clone();
            ground.action(action).fire(&mut next);
            found.entry(next).or_insert_with(|| flat.after(state, &reduced.run(&[action])));
        }
        assert!(found.len() <= flat.markings.len(), "the reduced net has more markings");
        done += 1;
    }
    found.keys().filter_map(|marking| score(&smaller.aims[0], &smaller.circuit, marking, false)).collect()
}

/// They find a run to the highest score, if there is any score.
pub fn stubborn_sets(case: &Case, trial: &mut Trial) {
    let Some(flat) = case.flat() else { return };
    for _ in 0..PROBLEMS {
        let problem = flat.any_problem(&mut trial.random);
        let best = flat.scores(&problem).pop_last();
        let Ok(mut search) = Stubborn::new(problem.without_deadlock(), best.map(|best| best - 1)) else {
            return;
        };
        let run = search.search(&patient(1)).unwrap();
        let found = run.as_ref().map(|run| flat.score(&problem, flat.after(0, run)));
        assert_eq!(found, best.map(Some), "{:?} in {:?}", problem.aims, problem.circuit);
        trial.note("", run.is_none_or(|run| !run.is_empty()) && flat.markings.len() > 1);
    }
}

/// Keeps the best that a walk has reached, with the way there.
#[derive(Default)]
struct Record(RefCell<Option<(i128, Vec<ActionId>)>>);

impl Referee for Record {
    fn is_open(&self, _: AimId) -> bool {
        true
    }

    fn best(&self, _: AimId) -> Option<i128> {
        self.0.borrow().as_ref().map(|(score, _)| *score)
    }

    fn reached(&self, _: AimId, score: i128, path: &mut dyn FnMut() -> Option<Vec<ActionId>>) {
        self.0.replace(path().map(|path| (score, path)));
    }

    fn bounded(&self, _: AimId, _: Option<i128>) {
        panic!("a walk proves no bound");
    }
}

/// A walk reaches what it says it does, and finds no cell without bound in a net that has none.
pub fn walks(case: &Case, trial: &mut Trial) {
    let Some(flat) = case.flat() else { return };
    let (problem, record, seed) =
        (flat.any_problem(&mut trial.random), Record::default(), trial.random.u64(..));
    Walker::new(problem.clone(), seed).walk(&record, &patient(1)).unwrap();
    trial.note("", false);
    if let Some((reached, path)) = record.0.into_inner() {
        assert!(
            flat.score(&problem, flat.after(0, &path)) >= Some(reached),
            "{path:?} does not score {reached}"
        );
        trial.note("", !path.is_empty());
        if problem.aims[0].ways.len() == 1 {
            assert!(flat.score(&problem, flat.after(0, &shortened(problem.clone(), path))).is_some());
        }
    }
    let sum = flat.ground().cells().map(|cell| (cell, 1)).collect();
    let all = Aim { id: AIM, ways: vec![Way { condition: Lit::TRUE, sum, rest: 0 }] };
    assert_eq!(pumped(flat.ground(), &all, seed, &brief(60)).ok(), None, "these cells are bounded");
}

/// The diagrams' garbage can be collected at any point of a saturation.
pub fn garbage(case: &Case, trial: &mut Trial) {
    let (Some(flat), control) = (case.flat(), patient(2)) else { return };
    let mut race = Race::new(&flat.unfolding.ground, Vec::new(), Vec::new(), &control).unwrap();
    race.tolerated_garbage = 0;
    let (states, firings) = race.finish(&control, &|_| {}).unwrap().count(&control).unwrap();
    assert_eq!(Verdict::Counts { states: states.into(), firings: Some(firings.into()) }, case.graph.counts());
    trial.note("", flat.markings.len() > 1);
}
