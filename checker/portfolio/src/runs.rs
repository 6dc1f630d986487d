//! Answers the questions about runs on a model's state graph, which they all share.

use std::sync::Arc;

use pnc_core::{Finding, GoalId, Model, Question, Space, Stop, Task};
use pnc_explicit::{Packed, PackedOptions};
use pnc_net::{Expr, Net};
use pnc_temporal::{Atom, Checker, FormulaId, Formulas, Graph, ModelGraph};

use crate::slices::by_slices;

/// The open questions about runs, as formulas.
#[derive(Default)]
pub(crate) struct Runs {
    pub formulas: Formulas,
    pub goals: Vec<(GoalId, FormulaId)>,
    /// Why the last question that is not among them was left out.
    pub refusal: Option<Stop>,
}

/// The truth of a condition in all reachable states, if the board tells.
fn known_truth(task: &Task, condition: &Expr) -> Option<bool> {
    let never = |condition: Expr| {
        task.board
            .answer_to(&Question::Reach(condition))
            .is_some_and(|answer| answer.finding == Finding::Truth(false))
    };
    [false, true]
        .into_iter()
        .find(|&truth| never(if truth { condition.negated() } else { condition.clone() }))
}

impl Runs {
    pub fn of(task: &Task, goals: impl IntoIterator<Item = GoalId>) -> Runs {
        let mut runs = Runs::default();
        runs.add(task, goals, &|_| None);
        runs
    }

    pub fn open_on(task: &Task) -> Runs {
        Runs::of(task, task.board.open_goals().map(|(goal, _)| goal))
    }

    /// With no questions yet, and the conditions at the same positions.
    pub fn with_conditions_of(other: &Runs, ending: Option<Vec<Option<bool>>>) -> Runs {
        Runs { formulas: other.formulas.with_only_conditions(ending), ..Runs::default() }
    }

    /// `known` tells of a condition that has the same truth in every reachable state. What the board knows
    /// always counts too, so a later reading never has a condition that an earlier one left out.
    pub fn add(
        &mut self,
        task: &Task,
        goals: impl IntoIterator<Item = GoalId>,
        known: &dyn Fn(&Expr) -> Option<bool>,
    ) {
        // A witness should name the user's own conditions.
        let on_board =
            |condition: &Expr| known_truth(task, condition).filter(|_| !task.board.wants_witnesses);
        let known = &|condition: &Expr| known(condition).or_else(|| on_board(condition));
        for goal in goals {
            let Question::Run(formula) = task.board.question(goal) else { continue };
            match self.formulas.read(formula, known) {
                Ok(formula) => self.goals.push((goal, formula)),
                Err(stop) => self.refusal = Some(stop),
            }
        }
    }

    /// Decides them on the packed states of the net.
    pub fn search(&self, net: &Arc<Net>, task: &Task) -> Result<(), Stop> {
        let options = PackedOptions { tells_steps: self.needs_steps(net), ..PackedOptions::default() };
        let model = Packed::new(net, self.formulas.conditions().cloned().collect(), options, &task.control)?;
        self.decide_all(&mut self.graph(Box::new(model), task)?, task)
    }

    pub fn needs_steps(&self, net: &Net) -> bool {
        !net.fairness.is_empty() || self.about_steps().next().is_some()
    }

    /// The questions that have `fires` in them.
    pub fn about_steps(&self) -> impl Iterator<Item = GoalId> {
        let reads_steps = |formula| self.formulas.atoms_of(formula).any(|atom| matches!(atom, Atom::Step(_)));
        self.goals.iter().filter(move |(_, formula)| reads_steps(*formula)).map(|(goal, _)| *goal)
    }

    /// The model's probes must be the conditions of the formulas.
    pub fn graph(&self, model: Box<dyn Model>, task: &Task) -> Result<ModelGraph, Stop> {
        let space = Space::new(model, self.formulas.conditions().len(), &task.control)?;
        Ok(ModelGraph::new(space.watching_growth(pnc_explicit::shows_growth, pnc_explicit::PATIENCE)))
    }

    pub fn decide_one(
        &self,
        (goal, formula): (GoalId, FormulaId),
        graph: &mut (impl Graph + ?Sized),
        inner_work: Option<u64>,
        task: &Task,
    ) -> Result<(), Stop> {
        let wanted = || task.board.is_open(goal);
        let inner_work = inner_work.filter(|_| !task.board.wants_witnesses);
        let mut checker = Checker::new(&self.formulas, graph, &task.control, &wanted)
            .with_inner_work(inner_work)
            .looking_ahead(!task.board.wants_witnesses);
        let truth = checker.decide(formula)?;
        let witness = (truth == Some(true) && task.board.wants_witnesses)
            .then(|| checker.witness(formula, task.board.wants_shortest))
            .transpose()?;
        task.settle(goal, truth.map_or(Finding::Undefined, Finding::Truth), witness);
        Ok(())
    }

    /// What has been explored of the graph for one question is kept for the others.
    pub fn decide_all(&self, graph: &mut ModelGraph, task: &Task) -> Result<(), Stop> {
        let formulas: indexmap::IndexMap<GoalId, FormulaId> = self.goals.iter().copied().collect();
        by_slices(formulas.keys().copied().collect(), task, |goal, task| {
            self.decide_one((goal, formulas[&goal]), graph, None, task)
        })
        .inspect_err(|_| task.board.suspect_growth(graph.growing()))?;
        self.refusal.clone().map_or(Ok(()), Err)
    }
}
