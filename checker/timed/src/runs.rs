//! Decides whether some run of a timed net satisfies a formula, with the checker for any state graph.
//!
//! The covering graph comes first, as it is by far the smallest. If it has no such path there is no such run,
//! and a path that can be given times is one. Otherwise all classes are searched. Neither graph tells what is
//! possible from one state, so fairness and a `some` or an `every` need blocks.

use std::rc::Rc;

use itertools::Itertools;
use pnc_core::{Finding, StateId, StepId, Stop, Task};
use pnc_net::{Expr, Move, Op, Remark, Temporal, Witness};
use pnc_temporal::{Checker, DutyId, Formulas, Graph, NO_STEP, StepDuties, Successor};

use crate::blocks::Blocks;
use crate::classes::{Classes, Leap, Location};
use crate::formula::Translation;
use crate::graph::ClassGraph;
use crate::markings::Markings;
use crate::observers::Progress;
use crate::schedule;

/// What is wanted of a search for a run.
#[derive(Clone, Copy)]
pub(crate) struct Wanted {
    pub fair: bool,
    pub witness: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum States {
    Covering,
    Exact,
    Blocks,
}

/// Its states are blocks if it has any, and otherwise classes.
struct Runs<'a, 'n> {
    graph: ClassGraph<'a, 'n>,
    blocks: Option<Blocks>,
    successors: Vec<Option<Box<[Successor]>>>,
    translation: &'a Translation,
    formulas: &'a Formulas,
    faulted: Vec<usize>,
    is_fair: bool,
    duties: StepDuties,
    /// The last path that was asked for with its times, if it is a run.
    played: Option<Witness>,
}

/// Time must be unable to stop.
pub(crate) fn some_run(
    markings: &mut Markings,
    progress: &Rc<Progress>,
    formula: &Expr,
    wanted: Wanted,
    task: &Task,
) -> Result<(Finding, Option<Witness>), Stop> {
    let is_fair = wanted.fair && !markings.net.fairness.is_empty();
    if formula.contains(|op| matches!(op, Op::Temporal(Temporal::Some | Temporal::Every, _))) {
        return search(markings, progress, formula, States::Blocks, Wanted { fair: is_fair, ..wanted }, task);
    }
    let first = Wanted { fair: false, witness: !is_fair };
    match search(markings, progress, formula, States::Covering, first, task)? {
        found @ ((Finding::Truth(false), _) | (_, Some(_))) => Ok(found),
        _ => {
            let states = if is_fair { States::Blocks } else { States::Exact };
            search(markings, progress, formula, states, Wanted { fair: is_fair, ..wanted }, task)
        }
    }
}

/// There is no witness if the path that it finds is no run.
fn search(
    markings: &mut Markings,
    progress: &Rc<Progress>,
    formula: &Expr,
    states: States,
    Wanted { fair: is_fair, witness }: Wanted,
    task: &Task,
) -> Result<(Finding, Option<Witness>), Stop> {
    let (mut translation, mut formulas) =
        (Translation::new(markings.net.labels.len(), progress.clone()), Formulas::default());
    // A leap into a larger class can turn a clock back, and so close a cycle that no run has.
    translation.asks_renewal = states == States::Covering;
    let formula = formulas.read(&translation.of_run(formula, false)?, &|_| None)?;
    let observers = std::mem::take(&mut translation.observers);
    let (watches, classes) = (observers.len(), Classes::new(markings, observers, task));
    let mut graph = match states {
        States::Exact => ClassGraph::exact(classes, watches),
        States::Covering | States::Blocks => ClassGraph::covering(classes, watches)?,
    };
    let blocks = (states == States::Blocks).then(|| Blocks::of(&mut graph)).transpose()?;
    let (successors, faulted, duties, played) = Default::default();
    let (translation, formulas) = (&translation, &formulas);
    let mut runs =
        Runs { graph, blocks, successors, translation, formulas, faulted, is_fair, duties, played };
    let mut checker = Checker::new(formulas, &mut runs, &task.control, &|| true);
    let truth = checker.decide(formula)?;
    let finding = truth.map_or(Finding::Undefined, Finding::Truth);
    if truth != Some(true) || !witness {
        return Ok((finding, None));
    }
    let remarks = checker.witness(formula, task.board.wants_shortest)?.remarks;
    let Some(played) = runs.played else {
        assert!(states == States::Covering, "only a path of the covering graph can fail to be a run");
        return Ok((finding, None));
    };
    let last = played.moves.len();
    let restored = |remark: Remark| translation.restore(Remark { after: remark.after.min(last), ..remark });
    let remarks = remarks.into_iter().filter_map(restored).collect();
    Ok((finding, Some(Witness { remarks, ..played })))
}

impl Runs<'_, '_> {
    fn location(&self, state: StateId) -> &Location {
        self.graph.location(self.blocks.as_ref().map_or(state, |blocks| blocks.class(state)))
    }

    fn leaps(&mut self, state: StateId) -> Result<Vec<(Leap, Successor)>, Stop> {
        match &self.blocks {
            Some(blocks) => Ok(blocks.leaps(state)),
            None => self.graph.leaps(state),
        }
    }
}

impl Graph for Runs<'_, '_> {
    fn successor(&mut self, state: StateId, cursor: &mut u32) -> Result<Option<Successor>, Stop> {
        let own = state as usize;
        self.successors.resize(self.successors.len().max(own + 1), None);
        if self.successors[own].is_none() {
            self.successors[own] =
                Some(self.leaps(state)?.into_iter().map(|(_, next)| next).dedup().collect());
        }
        *cursor += 1;
        Ok(self.successors[own].as_ref().and_then(|all| all.get(*cursor as usize - 1).copied()))
    }

    fn holds(&mut self, state: StateId, condition: usize) -> Result<bool, Stop> {
        let (location, asked) = (self.location(state), self.formulas.condition(condition));
        if let Some(truth) = self.translation.sign_in(asked, &location.watches) {
            return Ok(truth);
        }
        let marking = location.marking;
        let truth = self.graph.classes.markings.truth(marking, asked)?;
        self.faulted.extend((truth.is_none() && !self.faulted.contains(&condition)).then_some(condition));
        Ok(truth == Some(true))
    }

    fn has_faulted(&self, condition: usize) -> bool {
        self.faulted.contains(&condition)
    }

    fn fires(&mut self, step: StepId, fires: &Expr) -> bool {
        let truth = self.graph.firing(step).satisfies(self.graph.classes.markings.net, fires);
        truth.expect("its arguments cannot fault")
    }

    fn has_fairness(&self) -> bool {
        self.is_fair
    }

    fn duties(&mut self, step: StepId) -> &[DutyId] {
        if step == NO_STEP {
            return &[];
        }
        self.duties.of(step, || self.graph.firing(step).duties(self.graph.classes.markings.net))
    }

    fn moves(
        &mut self,
        path: &[Successor],
        repeats_from: Option<usize>,
    ) -> Result<(Vec<Move>, Option<usize>), Stop> {
        let end = path.iter().position(|next| next.step == NO_STEP);
        let (mut state, mut choices) = (0, Vec::new());
        for next in &path[..end.map_or(path.len(), |end| end + 1)] {
            let ways = self.leaps(state)?.into_iter().filter(|(_, own)| own == next);
            choices.push(ways.map(|(leap, _)| leap).collect_vec());
            state = next.state;
        }
        let (classes, repeats_from) = (&self.graph.classes, repeats_from.filter(|_| end.is_none()));
        self.played = match self.blocks {
            Some(_) => Some(schedule::of_choices(classes, &choices, repeats_from)?),
            None => {
                let leaps = choices.into_iter().map(|mut ways| ways.swap_remove(0)).collect();
                schedule::of_path(classes, leaps, repeats_from)?
            }
        };
        let Some(played) = &mut self.played else { return Ok((Vec::new(), None)) };
        played.repeats_from = played.repeats_from.or(end);
        Ok((played.moves.clone(), played.repeats_from))
    }

    fn size(&self) -> (u64, u64) {
        self.graph.classes.size()
    }
}
