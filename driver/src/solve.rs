//! Finds values that meet the conditions of a path, or proves that there are none, by trying them all.
//!
//! A choice is judged as soon as it can be, and the search does not go on twice from the same values of
//! all that later conditions can still see.

use std::collections::{BTreeSet, HashSet};

use itertools::Itertools;
use pnc_core::{Control, Stop};
use pnc_net::{Evaluator, Expr, Frame, State, Value, VarId, Variable};

const MAX_TRIES: u64 = 20_000_000;

/// A value for each free variable that has got one, by its position.
pub(crate) type Choices = Vec<Option<Value>>;

/// What is done once one more variable has a value.
#[derive(Default)]
struct Level<'a> {
    variable: Option<&'a Variable>,
    definitions: Vec<&'a Variable>,
    conditions: Vec<&'a Expr>,
    /// The variables up to here that later levels use.
    seen_later: Vec<VarId>,
}

pub(crate) struct Solver<'a> {
    pub variables: &'a [Variable],
    /// One more condition, which must be false or fault.
    pub refuted: Option<&'a Expr>,
    pub state: &'a State<'a>,
    pub control: &'a Control,
}

struct Search<'a> {
    solver: &'a Solver<'a>,
    frame: Frame,
    hopeless: HashSet<(usize, Vec<Option<Value>>)>,
    tries: u64,
}

impl Solver<'_> {
    /// Extends the choices so that all the conditions hold. One that faults does not.
    pub fn solve(&self, conditions: &[Expr], fixed: &Choices) -> Result<Option<Choices>, Stop> {
        let levels = self.levels(&conditions.iter().chain(self.refuted).collect_vec(), fixed);
        let mut search =
            Search { solver: self, frame: self.frame(fixed), hopeless: HashSet::new(), tries: 0 };
        if conditions.iter().any(Expr::is_false) || !search.finds(&levels, 0)? {
            return Ok(None);
        }
        let chosen =
            |variable: &Variable| search.frame.get(variable.id)?.clone().ok().filter(|_| variable.is_free());
        Ok(Some(self.variables.iter().map(chosen).collect()))
    }

    fn frame(&self, choices: &Choices) -> Frame {
        let mut frame = Frame::default();
        for (variable, value) in self.variables.iter().zip(choices) {
            value.iter().for_each(|value| frame.set(variable.id, value.clone()));
        }
        frame
    }

    fn define(&self, variable: &Variable, frame: &mut Frame) -> Result<(), Stop> {
        match variable.defined_by().map(|value| self.value(value, frame)).transpose()? {
            Some(Some(value)) => frame.set(variable.id, value),
            Some(None) => frame.spoil(variable.id),
            None => {}
        }
        Ok(())
    }

    /// None if it faults.
    pub fn value(&self, expr: &Expr, frame: &mut Frame) -> Result<Option<Value>, Stop> {
        match Evaluator::in_state(self.state).value(expr, frame) {
            Err(fault) if fault.as_limit().is_some() => Err(Stop::beyond(fault)),
            other => Ok(other.ok()),
        }
    }

    /// The values of all variables, if none is free.
    pub fn evaluated(&self) -> Result<Frame, Stop> {
        let mut frame = Frame::default();
        self.variables.iter().try_for_each(|variable| self.define(variable, &mut frame)).map(|()| frame)
    }

    fn levels<'a>(&'a self, conditions: &[&'a Expr], fixed: &Choices) -> Vec<Level<'a>> {
        // For each variable, all that its value depends on, and itself.
        let mut sources: Vec<BTreeSet<VarId>> = Vec::new();
        let of = |sources: &[BTreeSet<VarId>], expr: &Expr| -> BTreeSet<VarId> {
            expr.variables().iter().flat_map(|id| &sources[id.index()]).copied().collect()
        };
        for variable in self.variables {
            let earlier = variable.defined_by().map(|value| of(&sources, value)).unwrap_or_default();
            sources.push(earlier.into_iter().chain([variable.id]).collect());
        }
        let is_open = |id: &VarId| {
            self.variables[id.index()].is_free() && fixed.get(id.index()).is_none_or(Option::is_none)
        };
        let open = conditions
            .iter()
            .flat_map(|condition| condition.variables())
            .map(|id| sources[id.index()].iter().copied().filter(is_open).collect_vec());
        // A condition on one variable alone says nothing about which belong together.
        let order = open.sorted_by_key(|open| open.len() < 2).flatten().unique().collect_vec();
        let depth = |sources: &BTreeSet<VarId>| {
            order.iter().rposition(|id| sources.contains(id)).map_or(0, |at| at + 1)
        };
        let opened =
            order.iter().map(|id| Level { variable: Some(&self.variables[id.index()]), ..Level::default() });
        let mut levels = [Level::default()].into_iter().chain(opened).collect_vec();
        let needed: BTreeSet<VarId> = conditions.iter().flat_map(|it| of(&sources, it)).collect();
        for variable in needed.iter().map(|id| &self.variables[id.index()]).filter(|it| !it.is_free()) {
            levels[depth(&sources[variable.id.index()])].definitions.push(variable);
        }
        conditions.iter().for_each(|it| levels[depth(&of(&sources, it))].conditions.push(it));
        let mut later = BTreeSet::<VarId>::new();
        for (position, level) in levels.iter_mut().enumerate().rev() {
            level.seen_later =
                later.iter().copied().filter(|id| depth(&sources[id.index()]) <= position).collect();
            let exprs = level
                .definitions
                .iter()
                .filter_map(|it| it.defined_by())
                .chain(level.conditions.iter().copied());
            later.extend(exprs.flat_map(Expr::variables));
        }
        levels
    }
}

impl Search<'_> {
    fn finds(&mut self, levels: &[Level], position: usize) -> Result<bool, Stop> {
        let Some(level) = levels.get(position) else { return Ok(true) };
        let size = level.variable.map_or(1, |variable| variable.ty.finite_size());
        for index in 0..size {
            self.tries += 1;
            if self.tries > MAX_TRIES {
                return Err(Stop::beyond(format!("there are more than {MAX_TRIES} values to try")));
            } else if self.tries.is_multiple_of(1024) {
                self.solver.control.poll()?;
            }
            level
                .variable
                .iter()
                .for_each(|variable| self.frame.set(variable.id, variable.ty.value_at(index)));
            if self.passes(level)?
                && self.is_new(level, position, levels.len())
                && pnc_net::deep(|| self.finds(levels, position + 1))?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn passes(&mut self, level: &Level) -> Result<bool, Stop> {
        level.definitions.iter().try_for_each(|variable| self.solver.define(variable, &mut self.frame))?;
        for condition in &level.conditions {
            let is_refuted = self.solver.refuted.is_some_and(|it| std::ptr::eq(it, *condition));
            if (self.solver.value(condition, &mut self.frame)? == Some(true.into())) == is_refuted {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The search ends at its first success, so whatever it has seen before led to none.
    fn is_new(&mut self, level: &Level, position: usize, levels: usize) -> bool {
        let seen = level.seen_later.iter().map(|&id| self.frame.get(id)?.clone().ok());
        position + 1 == levels || self.hopeless.insert((position, seen.collect()))
    }
}
