//! The questions of one net, and their answers. All engines read and write one board.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use indexmap::{IndexMap, IndexSet};
use pnc_net::{Expr, Number, PlaceId, Witness};
use pnc_source::index_type;

use crate::{Control, Stop};

index_type!(
    /// A question's position on its board.
    pub GoalId
);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Question {
    /// Is a state reachable in which this holds?
    Reach(Expr),
    /// What is the highest value of this, or the lowest, in any reachable state? A state where it is
    /// the least or greatest of nothing does not count.
    Extreme { value: Expr, highest: bool },
    /// Does some fair run from the initial state satisfy this formula?
    Run(Expr),
    /// What is the value of this `earliest` or `latest`?
    Wait(Expr),
    /// How many states are there, and how many firings that have a successor?
    Count,
    /// Into how many classes do the net's symmetries sort its states?
    Classes,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Finding {
    Truth(bool),
    /// None if no state has a value.
    Value(Option<Number>),
    Counts {
        states: Number,
        firings: Option<Number>,
    },
    /// A value or a count that has no end, since these places grow without bound. A time has none.
    Unbounded(Vec<PlaceId>),
    /// Evaluating the question itself faults in the state that the witness leads to.
    Undefined,
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub finding: Finding,
    pub witness: Option<Witness>,
    pub engine: &'static str,
}

/// How much an answer is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// It may help or inform, but no engine runs for its sake alone.
    Optional,
    Required,
}

struct Goal {
    need: Need,
    open: AtomicBool,
    answer: OnceLock<Answer>,
}

type Listener<'a> = dyn Fn(&Board<'a>, GoalId) + Sync + 'a;

pub struct Board<'a> {
    questions: IndexSet<Question>,
    goals: Vec<Goal>,
    /// How many required goals are open.
    open: AtomicUsize,
    /// Whether a `true` must come with a run that shows it.
    pub wants_witnesses: bool,
    /// Whether that run must be as short as can be.
    pub wants_shortest: bool,
    pub seed: u64,
    listener: Box<Listener<'a>>,
    growing: Mutex<Vec<PlaceId>>,
    /// The net is known to have so many states or more.
    pub least_states: AtomicU64,
}

impl<'a> Board<'a> {
    /// The listener hears of each answer at once, and may withdraw questions that no longer matter.
    pub fn new(
        asked: IndexMap<Question, Need>,
        listener: impl Fn(&Board<'a>, GoalId) + Sync + 'a,
    ) -> Board<'a> {
        let (questions, goals): (_, Vec<Goal>) = asked
            .into_iter()
            .map(|(question, need)| (question, Goal { need, open: true.into(), answer: OnceLock::new() }))
            .unzip();
        let (open, listener) =
            (goals.iter().filter(|goal| goal.need == Need::Required).count().into(), Box::new(listener));
        Board {
            questions,
            goals,
            open,
            wants_witnesses: true,
            wants_shortest: false,
            seed: 0,
            listener,
            growing: Mutex::default(),
            least_states: 0.into(),
        }
    }

    /// Whether it is open, and worth running an engine for.
    pub fn is_required(&self, goal: GoalId) -> bool {
        self.is_open(goal) && self.goals[goal.index()].need == Need::Required
    }

    /// Whether a `true` must come with a run that shows it.
    pub fn wants_witness(&self, goal: GoalId) -> bool {
        self.wants_witnesses && self.goals[goal.index()].need == Need::Required
    }

    pub fn answer_to(&self, question: &Question) -> Option<&Answer> {
        self.answer(GoalId::at(self.questions.get_index_of(question)?))
    }

    pub fn question(&self, goal: GoalId) -> &Question {
        &self.questions[goal.index()]
    }

    pub fn is_open(&self, goal: GoalId) -> bool {
        self.goals[goal.index()].open.load(Relaxed)
    }

    pub fn open_count(&self) -> usize {
        self.open.load(Relaxed)
    }

    pub fn open_goals(&self) -> impl Iterator<Item = (GoalId, &Question)> {
        GoalId::up_to(self.goals.len())
            .filter(|&goal| self.is_open(goal))
            .map(|goal| (goal, self.question(goal)))
    }

    pub fn answer(&self, goal: GoalId) -> Option<&Answer> {
        self.goals[goal.index()].answer.get()
    }

    pub fn withdraw(&self, goal: GoalId) {
        if self.goals[goal.index()].open.swap(false, Relaxed)
            && self.goals[goal.index()].need == Need::Required
        {
            self.open.fetch_sub(1, Relaxed);
        }
    }

    /// The first answer stands.
    pub fn settle(&self, goal: GoalId, answer: Answer) {
        if self.goals[goal.index()].answer.set(answer).is_ok() {
            (self.listener)(self, goal);
            self.withdraw(goal);
        }
    }

    /// Names the places that a search saw growing, unless some are known already.
    pub fn suspect_growth(&self, places: Vec<PlaceId>) {
        let mut growing = self.growing();
        if growing.is_empty() {
            *growing = places;
        }
    }

    /// The places that were seen to keep growing, to explain a search that does not end.
    pub fn growing(&self) -> std::sync::MutexGuard<'_, Vec<PlaceId>> {
        self.growing.lock().expect("nothing panics while it holds the list")
    }
}

/// What an engine is given.
#[derive(Clone)]
pub struct Task<'a, 'b> {
    pub board: &'a Board<'b>,
    pub control: Control,
    pub engine: &'static str,
}

impl Task<'_, '_> {
    pub fn settle(&self, goal: GoalId, finding: Finding, witness: Option<Witness>) {
        self.board.settle(goal, Answer { finding, witness, engine: self.engine });
    }

    pub fn poll(&self) -> Result<(), Stop> {
        if self.board.open_count() == 0 { Err(Stop::NotNeeded) } else { self.control.poll() }
    }
}
