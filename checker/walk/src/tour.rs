//! The state graph of an unfolded net, made one successor at a time and in a random order.
//!
//! A search for a run dives without ever making the other successors of a state. The order stays the same
//! for a stretch of states, which soon closes a cycle, and then changes, which gets the run somewhere else.

use itertools::Itertools;
use pnc_core::{Control, StateId, StepId, Stop};
use pnc_ground::{ActionId, Lasting, Lit, Problem};
use pnc_net::Move;
use pnc_temporal::{Graph, NO_STEP, Successor};

use crate::game::Rules;
use crate::visited::Visited;

pub struct Tour<'a> {
    /// Each state with the rank at which its successors start.
    visited: Visited<u32>,
    conditions: Vec<Option<Lit>>,
    ranks: Vec<u32>,
    first_rank: u32,
    stretch: u32,
    /// How many looks at the lasting conditions are declined before the next, and in each pause.
    pause: [usize; 2],
    random: fastrand::Rng,
    moves: &'a dyn Fn(&[ActionId]) -> Vec<Move>,
}

impl<'a> Tour<'a> {
    /// The conditions are in the problem's circuit. The formulas may not speak of steps, nor the net of fairness.
    pub fn new(
        problem: Problem,
        conditions: Vec<Option<Lit>>,
        seed: u64,
        moves: &'a dyn Fn(&[ActionId]) -> Vec<Move>,
    ) -> Tour<'a> {
        let (ranks, rules) = (
            (0..problem.ground.action_count() as u32).collect(),
            Rules::new(Problem { aims: Vec::new(), ..problem }),
        );
        let (visited, random) = (Visited::new(rules), fastrand::Rng::with_seed(seed));
        Tour { visited, conditions, ranks, first_rank: 0, stretch: 1, pause: [0; 2], random, moves }
    }

    /// Forgets all states, and draws a new order.
    pub fn restart(&mut self) {
        self.visited.clear();
        self.random.shuffle(&mut self.ranks);
        self.stretch = 1 << self.random.u8(..12);
        // A look costs about as much as one step for each fifty parts of the net.
        self.pause = [0, self.visited.rules.problem.ground.size() / [4, 64][self.random.usize(..2)]];
    }

    /// The truth of each condition in the deadlock that a new run comes to. It must come to one.
    pub fn ending(&mut self, control: &Control) -> Result<Vec<Option<bool>>, Stop> {
        self.restart();
        let mut state = 0;
        while let Some(next) = self.successor(state, &mut 0)? {
            control.poll()?;
            state = next.state;
        }
        Ok(self.conditions.iter().map(|it| it.map(|it| self.visited.game.holds(it))).collect())
    }
}

impl Graph for Tour<'_> {
    fn successor(&mut self, state: StateId, cursor: &mut u32) -> Result<Option<Successor>, Stop> {
        self.visited.go_to(state);
        let (first, count) = (self.visited.note(state), self.ranks.len() as u32);
        let turn = |action: ActionId| {
            let rank = self.ranks[action.index()];
            (if rank >= first { rank - first } else { rank + count - first }, action)
        };
        let Some((turn, action)) =
            self.visited.game.enabled(&self.visited.rules).map(turn).filter(|(turn, _)| turn >= cursor).min()
        else {
            return Ok(None);
        };
        *cursor = turn + 1;
        if self.random.u32(..self.stretch) == 0 {
            self.first_rank = self.random.u32(..count);
        }
        let (state, _) = self.visited.after(action, self.first_rank)?;
        Ok(Some(Successor { state, step: StepId(action.0) }))
    }

    fn holds(&mut self, state: StateId, condition: usize) -> Result<bool, Stop> {
        self.visited.go_to(state);
        let condition = self.conditions[condition]
            .ok_or_else(|| Stop::beyond("a condition is not linear in the tokens"))?;
        Ok(self.visited.game.holds(condition))
    }

    fn lasting(&mut self, state: StateId, was_of_use: bool) -> Option<Vec<Option<bool>>> {
        if !was_of_use && self.pause[0] > 0 {
            self.pause[0] -= 1;
            return None;
        }
        self.pause[0] = self.pause[1];
        self.visited.go_to(state);
        let problem = &self.visited.rules.problem;
        let lasting = Lasting::from(&self.visited.game.marking, &problem.ground, &problem.circuit);
        Some(self.conditions.iter().map(|it| lasting.truth((*it)?)).collect())
    }

    fn moves(
        &mut self,
        path: &[Successor],
        repeats_from: Option<usize>,
    ) -> Result<(Vec<Move>, Option<usize>), Stop> {
        let actions = path.iter().filter(|it| it.step != NO_STEP).map(|it| ActionId(it.step.0)).collect_vec();
        Ok(((self.moves)(&actions), repeats_from))
    }

    fn size(&self) -> (u64, u64) {
        (self.visited.count() as u64, self.visited.bytes)
    }
}
