//! The open questions as a problem about the unfolded net.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use itertools::Itertools;
use pnc_core::{Control, GoalId, Question, Stop, Task};
use pnc_ground::{ActionId, Aim, AimId, Grounder, Lit, Objective, Problem, Unfolding, unfold};
use pnc_net::{Expr, Move, Net, PlaceId};
use pnc_reduce::Reduced;

use crate::runs::Runs;

/// An arc takes about this many bytes, in all the forms that the engines give it.
const BYTES_PER_ARC: u64 = 256;
const MOST_ARCS: u64 = 60_000_000;

pub(crate) enum Purpose {
    Reach(GoalId),
    Extreme(GoalId, Objective),
    /// A condition of a temporal formula, or its negation. If it is never reached, the formula gets simpler.
    Fact,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Score {
    pub best: Option<i128>,
    pub bound: Option<Option<i128>>,
}

pub(crate) struct Unfolded {
    pub unfolding: Unfolding,
    /// It has the same state graph as the net, and is that of the problem.
    pub exact: Reduced,
    pub problem: Problem,
    pub runs: Runs,
    /// For each condition of the formulas, the aim of reaching it. The next is that of leaving it.
    facts: Vec<Option<AimId>>,
    pub purposes: Vec<Purpose>,
    scores: Vec<Mutex<Score>>,
    spelt_out: OnceLock<Problem>,
}

impl Unfolded {
    /// `posed` gives each condition and value in terms of this net, unless it has none.
    pub fn new(net: &Arc<Net>, task: &Task, posed: &dyn Fn(&Expr) -> Option<Expr>) -> Result<Unfolded, Stop> {
        let most_arcs = MOST_ARCS.min(task.control.resources().memory_limit() / BYTES_PER_ARC);
        let unfolding = unfold(net, most_arcs as usize, &task.control)?;
        let (mut grounder, runs) = (Grounder::new(&unfolding), Runs::open_on(task));
        let (mut aims, mut purposes) = (Vec::new(), Vec::new());
        for (goal, question) in task.board.open_goals().filter(|(goal, _)| task.board.is_required(*goal)) {
            task.poll()?;
            let id = AimId::at(aims.len());
            let found = match question {
                Question::Reach(condition) => posed(condition)
                    .and_then(|it| grounder.condition(&it).ok())
                    .map(|it| (Aim::reach(id, it), Purpose::Reach(goal))),
                Question::Extreme { value, highest } => {
                    posed(value).and_then(|it| grounder.objective(&it, *highest).ok()).map(|mut objective| {
                        let mut aim = Aim { id, ways: std::mem::take(&mut objective.ways) };
                        aim.tidy(&mut grounder.circuit);
                        (aim, Purpose::Extreme(goal, objective))
                    })
                }
                Question::Run(_) | Question::Wait(_) | Question::Count | Question::Classes => None,
            };
            if let Some((aim, purpose)) = found {
                aims.push(aim);
                purposes.push(purpose);
            }
        }
        let mut facts = Vec::new();
        for condition in runs.formulas.conditions() {
            task.poll()?;
            let condition = posed(condition).and_then(|it| grounder.condition(&it).ok());
            facts.push(condition.map(|_| AimId::at(aims.len())));
            for condition in condition.into_iter().flat_map(|it| [it, !it]) {
                aims.push(Aim::reach(AimId::at(aims.len()), condition));
                purposes.push(Purpose::Fact);
            }
        }
        let (exact, circuit) = (pnc_reduce::without_constants(&unfolding.ground), grounder.circuit);
        let problem = exact.problem(&Problem { ground: unfolding.ground.clone(), circuit, aims })?;
        let scores = purposes.iter().map(|_| Mutex::default()).collect();
        Ok(Unfolded { unfolding, exact, problem, runs, facts, purposes, scores, spelt_out: OnceLock::new() })
    }

    /// Takes over what has been proved on a net that can do all that this one can.
    pub fn inherit_bounds(&self, wider: &Unfolded) {
        let theirs: indexmap::IndexMap<_, _> =
            wider.extremes().map(|(aim, goal, objective)| (goal, (aim, objective))).collect();
        for (aim, goal, objective) in self.extremes() {
            let bound = |(aim, their): &(AimId, &Objective)| {
                their.value(wider.score(*aim).bound??).divide(&objective.value(1))
            };
            self.score(aim).bound = theirs
                .get(&goal)
                .and_then(bound)
                .and_then(|bound| bound.floor().to_i64())
                .map(|bound| Some(bound.into()));
        }
        for (condition, fact) in self.runs.formulas.conditions().zip(&self.facts) {
            if let Some((fact, truth)) = fact.zip(wider.constant_truth(condition)) {
                self.score(AimId(fact.0 + u32::from(truth))).bound = Some(None);
            }
        }
    }

    fn extremes(&self) -> impl Iterator<Item = (AimId, GoalId, &Objective)> {
        AimId::up_to(self.purposes.len()).filter_map(|aim| match &self.purposes[aim.index()] {
            Purpose::Extreme(goal, objective) => Some((aim, *goal, objective)),
            _ => None,
        })
    }

    /// The problem with deadlock in terms of the cells.
    pub fn spelt_out(&self) -> &Problem {
        self.spelt_out.get_or_init(|| self.problem.without_deadlock())
    }

    /// The conditions of the formulas, in the circuit of a problem, as far as it has their aims.
    pub fn conditions_in(&self, problem: &Problem) -> Vec<Option<Lit>> {
        self.facts.iter().map(|fact| Some(problem.aim((*fact)?)?.ways[0].condition)).collect()
    }

    pub fn goal_of(&self, aim: AimId) -> Option<GoalId> {
        match self.purposes[aim.index()] {
            Purpose::Reach(goal) | Purpose::Extreme(goal, _) => Some(goal),
            Purpose::Fact => None,
        }
    }

    pub fn score(&self, aim: AimId) -> MutexGuard<'_, Score> {
        self.scores[aim.index()].lock().expect("nothing panics while it holds a score")
    }

    /// A condition's truth, if that has been proved to be the same in all reachable markings.
    pub fn constant_truth(&self, condition: &Expr) -> Option<bool> {
        let fact = self.facts[self.runs.formulas.position_of(condition)?]?;
        [false, true]
            .into_iter()
            .find(|&truth| self.score(AimId(fact.0 + u32::from(truth))).bound == Some(None))
    }

    pub fn moves(&self, actions: &[ActionId]) -> Vec<Move> {
        self.unfolding.moves(self.exact.run(actions))
    }

    /// For each cell, its place and the number of its colour.
    pub fn tokens(&self) -> Vec<(PlaceId, u64)> {
        self.exact.kept(self.unfolding.ground.cells().map(|cell| self.unfolding.origin(cell)))
    }

    /// Keys by which cells that belong together come together: how far a colour is along its type, and
    /// where a place is in the tree of instances.
    pub fn order_hints(&self) -> Vec<Vec<u64>> {
        let (net, tokens) = (&self.unfolding.net, self.tokens());
        let size = |place| u128::from(net.place(place).ty.finite_size().max(1));
        let by_colour =
            tokens.iter().map(|&(place, colour)| ((u128::from(colour) << 40) / size(place)) as u64);
        let by_instance = (net.instances.len() > 1).then(|| {
            let centres = net.places.iter().map(|place| place.central_instance(&net.instances)).collect_vec();
            tokens.iter().map(|(place, _)| centres[place.index()].0.into()).collect()
        });
        by_instance.into_iter().chain([by_colour.collect()]).collect()
    }

    /// A smaller net for some of the aims.
    pub fn reduced_for(
        &self,
        wanted: impl Fn(AimId) -> bool,
        control: &Control,
    ) -> Result<(Reduced, Problem), Stop> {
        pnc_reduce::for_aims(self.problem.only(wanted), control)
    }
}
