//! The unfolded net, with no more than a format has.
//!
//! A firing that faults has no successor, so it is left out. It still outranks others.

mod encode;

use itertools::Itertools;
use pnc_ground::{Action, ActionId, CellId, Draft, Ground, Unfolding, Weight};
use pnc_net::{Definition, TransitionId};

use crate::Result;
use crate::job::Job;
use crate::names::Names;

/// What a format has besides places, transitions and weighted arcs.
#[derive(Clone, Copy)]
pub struct Features {
    pub inhibitors: Inhibitors,
    pub priorities: bool,
    /// The most tokens that its tools can count.
    pub largest: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Inhibitors {
    None,
    /// TAPAAL refuses one beside an input arc from the same place.
    Alone,
    Any,
}

impl Inhibitors {
    fn can_test(self, action: Action, cell: CellId) -> bool {
        self == Inhibitors::Any || (self == Inhibitors::Alone && action.need(cell) == 0)
    }
}

/// What a written transition stands for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Action(ActionId),
    /// A transition that can never fire. It keeps its name, and waits for a token in the empty place.
    Dead(TransitionId),
    /// The net has no transition, and some formats want one.
    Nothing,
}

pub struct Plain<'a> {
    pub unfolding: &'a Unfolding,
    /// Its cells are those of the unfolding, then the complements, then perhaps the empty place.
    pub ground: Ground,
    /// Those of one action are neighbours, and no two of them are ever enabled together.
    pub sources: Vec<Source>,
    complements: Vec<CellId>,
}

/// The identifiers of the nodes.
pub struct Nodes {
    pub places: Vec<String>,
    pub transitions: Vec<String>,
}

impl<'a> Plain<'a> {
    pub fn new(job: &Job, unfolding: &'a Unfolding, features: Features) -> Result<Plain<'a>> {
        job.warn_of_faults(&faulty_transitions(unfolding));
        let mut plain = Plain::without_faults(job, unfolding, features.priorities, &|_| true)?;
        plain.encode_tests(job, features.inhibitors)?;
        plain.keep_dead_transitions();
        check_numbers(job, &plain.ground, features.largest, |cell| plain.origin(cell), unfolding)?;
        Ok(plain)
    }

    /// The actions of some transitions, with inhibitors but without priorities or resets.
    pub fn of_some(
        job: &Job,
        unfolding: &'a Unfolding,
        is_wanted: &dyn Fn(TransitionId) -> bool,
    ) -> Result<Plain<'a>> {
        let mut plain = Plain::without_faults(job, unfolding, false, is_wanted)?;
        plain.encode_tests(job, Inhibitors::Any)?;
        Ok(plain)
    }

    fn keep_dead_transitions(&mut self) {
        let mut is_written = vec![false; self.unfolding.net.transitions.len()];
        for transition in self.sources.iter().filter_map(|&source| self.transition_of(source)) {
            is_written[transition.index()] = true;
        }
        let dead = self.unfolding.net.transition_ids().filter(|id| !is_written[id.index()]).map(Source::Dead);
        let priority = self.ground.priority_levels().last().copied().unwrap_or(0);
        for source in dead.chain(is_written.is_empty().then_some(Source::Nothing)) {
            let mut draft = Draft { priority, ..Draft::default() };
            draft.move_tokens([(self.empty_place(), 1)].into_iter().collect(), &[]);
            self.ground.push(draft.view());
            self.sources.push(source);
        }
        if self.ground.cell_count() == 0 {
            self.empty_place();
        }
    }

    /// RGMEDD crashes on a transition without arcs, so such a one gets an inhibitor from the empty place.
    pub fn connect_transitions(&mut self) {
        let is_isolated = |action: Action| action.tested().next().is_none() && action.effects.is_empty();
        if !self.ground.actions().any(|(_, action)| is_isolated(action)) {
            return;
        }
        let empty = self.empty_place();
        let mut ground = Ground::new(self.ground.initial.clone());
        for (_, action) in self.ground.actions() {
            let mut draft = action.to_draft();
            draft.limits.extend(is_isolated(action).then_some((empty, 1)));
            ground.push(draft.view());
        }
        self.ground = ground;
    }

    /// A place that never holds a token.
    pub fn empty_place(&mut self) -> CellId {
        let position = self.unfolding.ground.cell_count() + self.complements.len();
        self.ground.initial.resize(position + 1, 0);
        CellId::at(position)
    }

    /// The cell of the unfolding that a cell is, or is the complement of.
    fn origin(&self, cell: CellId) -> Option<CellId> {
        match cell.index().checked_sub(self.unfolding.ground.cell_count()) {
            None => Some(cell),
            Some(complement) => self.complements.get(complement).copied(),
        }
    }

    pub fn transition_of(&self, source: Source) -> Option<TransitionId> {
        match source {
            Source::Action(action) => Some(self.unfolding.transition_of(action)),
            Source::Dead(transition) => Some(transition),
            Source::Nothing => None,
        }
    }

    /// The written transitions of an action of the unfolding.
    pub fn cases_of(&self, action: ActionId) -> std::ops::Range<usize> {
        let before = |limit: u32| {
            self.sources.partition_point(|source| matches!(source, Source::Action(own) if own.0 < limit))
        };
        before(action.0)..before(action.0 + 1)
    }

    pub fn place_title(&self, cell: CellId) -> String {
        match self.origin(cell) {
            Some(origin) if origin == cell => self.unfolding.cell_name(cell),
            Some(origin) => format!("room in {}", self.unfolding.cell_name(origin)),
            None => "(never marked)".into(),
        }
    }

    /// With the values of the binding, but without the names of its variables.
    pub fn transition_title(&self, source: Source) -> String {
        let net = &self.unfolding.net;
        let Some(transition) = self.transition_of(source) else { return "(never enabled)".into() };
        let (name, variables) = (net.transition_name(transition), &net.transition(transition).rule.variables);
        let Source::Action(action) = source else { return name };
        let values = (variables.iter().zip(self.unfolding.binding(action)))
            .filter(|(variable, _)| !matches!(variable.definition, Definition::Let(_)))
            .filter_map(|(variable, value)| Some(variable.ty.show(&value?)))
            .join(", ");
        if values.is_empty() { name } else { format!("{name}({values})") }
    }

    /// Of the places, and then of the transitions.
    pub fn titles(&self) -> impl Iterator<Item = String> {
        let places = self.ground.cells().map(|cell| self.place_title(cell));
        places.chain(self.sources.iter().map(|&source| self.transition_title(source)))
    }

    pub fn nodes(&self, mut identifiers: Vec<String>) -> Nodes {
        let transitions = identifiers.split_off(self.ground.cell_count());
        Nodes { places: identifiers, transitions }
    }

    pub fn named(&self, is_reserved: fn(&str) -> bool) -> Nodes {
        self.nodes(Names::new(is_reserved).claim_all(self.titles()))
    }
}

pub fn faulty_transitions(unfolding: &Unfolding) -> Vec<TransitionId> {
    let faulty = unfolding.ground.actions().filter(|(_, action)| action.faults);
    faulty.map(|(id, _)| unfolding.transition_of(id)).dedup().collect()
}

/// The output arcs of an action without resets, if its needs are its input arcs.
pub fn outputs(action: Action) -> impl Iterator<Item = Weight> + Clone {
    let both = action.needs.iter().merge_join_by(action.effects, |need, effect| need.0.cmp(&effect.0));
    let sums =
        both.map(|weights| weights.map_any(|&need| need, |&effect| effect).reduce(|a, b| (a.0, a.1 + b.1)));
    sums.filter(|(_, count)| *count > 0)
}

/// Refuses a marking or a weight that the other tool would read as another number.
pub fn check_numbers(
    job: &Job,
    ground: &Ground,
    largest: i64,
    origin: impl Fn(CellId) -> Option<CellId>,
    unfolding: &Unfolding,
) -> Result<()> {
    let weights = ground
        .actions()
        .flat_map(|(_, action)| action.needs.iter().chain(action.limits).copied().chain(outputs(action)));
    let mut numbers = ground.cells().zip(ground.initial.iter().copied()).chain(weights);
    numbers.find(|(_, number)| *number > largest).map_or(Ok(()), |(cell, number)| {
        let (place, _) = unfolding.origin(origin(cell).expect("the empty place has small numbers"));
        Err(job.refuse_place(place, format_args!("it counts {number} tokens, and the most is {largest}")))
    })
}
