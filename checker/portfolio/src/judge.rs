//! Takes the scores that an engine finds on the unfolded net back to the board.

use itertools::Itertools;
use pnc_core::{Finding, Question, Task};
use pnc_ground::{ActionId, AimId, CellId, Referee};
use pnc_net::Witness;
use pnc_reduce::Reduced;

use crate::unfolded::{Purpose, Score, Unfolded};

/// The referee for one engine on one net.
#[derive(Clone)]
pub(crate) struct Judge<'a, 'b> {
    pub unfolded: &'a Unfolded,
    pub task: Task<'a, 'b>,
    /// How the engine's net stands for that of the problem, unless it is the same.
    pub reduced: Option<&'a Reduced>,
    /// Whether the paths that it is given on that net are as short as can be.
    pub is_direct: bool,
}

impl Judge<'_, '_> {
    pub fn named(&self, engine: &'static str) -> Self {
        Judge { task: Task { engine, ..self.task.clone() }, ..self.clone() }
    }

    fn witness(&self, aim: AimId, path: Vec<ActionId>) -> Witness {
        let mut path = self.reduced.map_or_else(|| path.clone(), |reduced| reduced.run(&path));
        if !self.is_direct {
            path = pnc_walk::shortened(self.unfolded.problem.only(|own| own == aim), path);
        }
        Witness { moves: self.unfolded.moves(&path), ..Witness::default() }
    }

    /// Whether it asks for a highest value, and no bound on that is known.
    pub fn may_be_unbounded(&self, aim: AimId) -> bool {
        let asked = self.unfolded.goal_of(aim).map(|goal| self.task.board.question(goal));
        matches!(asked, Some(Question::Extreme { highest: true, .. }))
            && self.unfolded.score(aim).bound.is_none()
    }

    /// The score and the number of states have no bound, since these cells have none.
    pub fn unbounded(&self, aim: AimId, cells: &[CellId]) {
        let tokens = self.unfolded.tokens();
        let tokens =
            self.reduced.map_or_else(|| tokens.clone(), |reduced| reduced.kept(tokens.iter().copied()));
        let places = cells.iter().map(|cell| tokens[cell.index()].0).sorted_unstable().dedup().collect_vec();
        let counts = self.task.board.open_goals().filter(|(_, question)| **question == Question::Count);
        for goal in counts.map(|(goal, _)| goal).chain(self.unfolded.goal_of(aim)) {
            self.task.settle(goal, Finding::Unbounded(places.clone()), None);
        }
    }

    fn conclude(&self, aim: AimId, Score { best, bound }: Score) {
        match &self.unfolded.purposes[aim.index()] {
            Purpose::Reach(goal) if bound == Some(None) => {
                self.task.settle(*goal, Finding::Truth(false), None)
            }
            Purpose::Extreme(goal, objective) if bound == Some(best) => {
                self.task.settle(*goal, Finding::Value(best.map(|best| objective.value(best))), None)
            }
            _ => {}
        }
    }
}

impl Referee for Judge<'_, '_> {
    fn is_open(&self, aim: AimId) -> bool {
        let Score { best, bound } = *self.unfolded.score(aim);
        let board = self.task.board;
        match self.unfolded.purposes[aim.index()] {
            Purpose::Reach(goal) => board.is_open(goal) && (best.is_none() || self.is_direct),
            Purpose::Extreme(goal, _) => board.is_open(goal),
            Purpose::Fact => {
                best.is_none()
                    && bound != Some(None)
                    && self.unfolded.runs.goals.iter().any(|(goal, _)| board.is_open(*goal))
            }
        }
    }

    fn best(&self, aim: AimId) -> Option<i128> {
        self.unfolded.score(aim).best
    }

    fn reached(&self, aim: AimId, score: i128, path: &mut dyn FnMut() -> Option<Vec<ActionId>>) {
        let board = self.task.board;
        if let Purpose::Reach(goal) = self.unfolded.purposes[aim.index()]
            && board.is_open(goal)
            && (self.is_direct || !board.wants_shortest)
        {
            let witness = board.wants_witness(goal).then(path).flatten().map(|path| self.witness(aim, path));
            self.task.settle(goal, Finding::Truth(true), witness);
        }
        // Noted last, so that the walks go on while the diagrams look for their path.
        let mut known = self.unfolded.score(aim);
        known.best = known.best.max(Some(score));
        let now = *known;
        drop(known);
        self.conclude(aim, now);
    }

    fn bounded(&self, aim: AimId, score: Option<i128>) {
        let mut known = self.unfolded.score(aim);
        known.bound = known.bound.into_iter().chain([score]).min();
        let now = *known;
        drop(known);
        self.conclude(aim, now);
    }
}
