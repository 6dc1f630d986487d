//! The state graph that a formula is checked on.

use pnc_core::{Space, StateId, StepId, Stop};
use pnc_net::{Duty, Expr, Firing, Move, PlaceId};
use rustc_hash::FxHashMap;

/// The step of a run that has ended, and any step of a graph that does not tell them.
pub const NO_STEP: StepId = StepId(u32::MAX);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Successor {
    pub state: StateId,
    pub step: StepId,
}

/// One of the duties of a fair run, by its number in a graph.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DutyId {
    number: u32,
    pub is_strong: bool,
}

/// State 0 is the initial one. Conditions are known by their positions among those of the formulas.
pub trait Graph {
    /// The next successor of a state. The cursor starts at 0, and only this method reads or moves it.
    fn successor(&mut self, state: StateId, cursor: &mut u32) -> Result<Option<Successor>, Stop>;

    fn holds(&mut self, state: StateId, condition: usize) -> Result<bool, Stop>;

    /// Whether a condition has faulted in some state, which makes its truth there meaningless.
    fn has_faulted(&self, _condition: usize) -> bool {
        false
    }

    /// For each condition, its truth if no run from the state changes that. It may decline, to save time,
    /// unless the last answer was of use.
    fn lasting(&mut self, _: StateId, _was_of_use: bool) -> Option<Vec<Option<bool>>> {
        None
    }

    fn fires(&mut self, _: StepId, _fires: &Expr) -> bool {
        false
    }

    fn has_fairness(&self) -> bool {
        false
    }

    /// What a step fulfils.
    fn duties(&mut self, _: StepId) -> &[DutyId] {
        &[]
    }

    /// The moves of the net along a path from the initial state, and which of them starts its cycle.
    fn moves(
        &mut self,
        path: &[Successor],
        repeats_from: Option<usize>,
    ) -> Result<(Vec<Move>, Option<usize>), Stop>;

    /// The states that it has met, and about how much memory they take.
    fn size(&self) -> (u64, u64);
}

/// Numbers the duties of a graph's steps, and remembers them.
#[derive(Default)]
struct StepDuties {
    by_step: Vec<Option<Box<[DutyId]>>>,
    numbers: FxHashMap<Duty, u32>,
}

impl StepDuties {
    fn of(&mut self, step: StepId, duties: impl FnOnce() -> Vec<Duty>) -> &[DutyId] {
        self.by_step.resize(self.by_step.len().max(step.index() + 1), None);
        let number = |duty: Duty| {
            let (next, is_strong) = (self.numbers.len() as u32, duty.is_strong);
            DutyId { number: *self.numbers.entry(duty).or_insert(next), is_strong }
        };
        self.by_step[step.index()].get_or_insert_with(|| duties().into_iter().map(number).collect())
    }
}

/// The graph of any model. For `fires` and for fairness, the model must tell its steps.
pub struct ModelGraph {
    space: Space,
    duties: StepDuties,
    fired: FxHashMap<(StepId, Expr), bool>,
}

impl ModelGraph {
    pub fn new(space: Space) -> ModelGraph {
        ModelGraph { space, duties: StepDuties::default(), fired: FxHashMap::default() }
    }

    pub fn growing(&self) -> Vec<PlaceId> {
        self.space.model().growing()
    }
}

fn firing(space: &Space, step: StepId) -> Firing {
    let (transition, binding) = space.model().step(step).expect("the model tells its steps");
    Firing::named(transition, binding)
}

impl Graph for ModelGraph {
    #[inline]
    fn successor(&mut self, state: StateId, cursor: &mut u32) -> Result<Option<Successor>, Stop> {
        let ((targets, steps), position) = (self.space.edges(state)?, *cursor as usize);
        *cursor += 1;
        Ok(targets
            .get(position)
            .map(|&state| Successor { state, step: steps.get(position).copied().unwrap_or(NO_STEP) }))
    }

    #[inline]
    fn holds(&mut self, state: StateId, condition: usize) -> Result<bool, Stop> {
        self.space.holds(state, condition)
    }

    fn has_faulted(&self, condition: usize) -> bool {
        self.space.has_faulted(condition)
    }

    fn fires(&mut self, step: StepId, fires: &Expr) -> bool {
        let satisfies = || {
            firing(&self.space, step)
                .satisfies(self.space.model().net(), fires)
                .expect("its arguments cannot fault")
        };
        *self.fired.entry((step, fires.clone())).or_insert_with(satisfies)
    }

    fn has_fairness(&self) -> bool {
        !self.space.model().net().fairness.is_empty()
    }

    fn duties(&mut self, step: StepId) -> &[DutyId] {
        self.duties.of(step, || firing(&self.space, step).duties(self.space.model().net()))
    }

    fn moves(
        &mut self,
        path: &[Successor],
        repeats_from: Option<usize>,
    ) -> Result<(Vec<Move>, Option<usize>), Stop> {
        let states: Vec<Vec<u64>> = [0]
            .into_iter()
            .chain(path.iter().map(|successor| successor.state))
            .map(|id| self.space.state(id))
            .collect();
        let steps: Vec<_> = path
            .iter()
            .filter(|successor| successor.step != NO_STEP)
            .map(|successor| successor.step)
            .collect();
        self.space.model().run(&states, &steps, repeats_from)
    }

    fn size(&self) -> (u64, u64) {
        (self.space.count() as u64, self.space.bytes())
    }
}
