//! The reachable markings of a net under one order of the variables, and the questions that they answer.

use std::sync::Arc;

use dashu_int::UBig;
use itertools::Itertools;
use pnc_core::{Control, Stop};
use pnc_ground::{ActionId, CellId, Circuit, Ground, Lit, Way};
use rustc_hash::FxHashMap;

use crate::forest::{ANY, Computed, EMPTY, Halted, Set};
use crate::image::Workshop;
use crate::levels::Levels;
use crate::relation::{Chain, Relation};

/// Garbage is collected between questions, once there is this much more than was kept last time.
const TOLERATED_GARBAGE: usize = 1 << 24;

/// Some actions, as a relation for each priority.
pub(crate) type Steps = Vec<Relation>;

pub struct Reached {
    pub(crate) ground: Arc<Ground>,
    pub(crate) shop: Workshop,
    chains: Vec<Chain>,
    /// The highest first.
    priorities: Vec<i64>,
    /// Until the search has ended, only those that have been found.
    pub(crate) all: Set,
    /// For each priority, the reachable markings in which no action of a higher one is allowed.
    free: Vec<Set>,
    forwards: Steps,
    backwards: Option<Steps>,
    kept_size: usize,
}

impl Reached {
    pub(crate) fn new(ground: &Arc<Ground>, groups: &[Vec<CellId>], control: &Control) -> Reached {
        let mut shop = Workshop::new(Levels::new(groups), control);
        let chains = ground.actions().map(|(_, action)| shop.levels.split(action)).collect();
        let (all, priorities) = (shop.only(&ground.initial), ground.priority_levels());
        let (free, forwards, backwards, kept_size) = Default::default();
        let mut reached = Reached {
            ground: ground.clone(),
            shop,
            chains,
            priorities,
            all,
            free,
            forwards,
            backwards,
            kept_size,
        };
        reached.forwards = reached.prepare(false);
        reached
    }

    /// Only the actions of the highest priority fire whenever they are allowed, so only they saturate.
    fn prepare(&mut self, backwards: bool) -> Steps {
        let first = self
            .ground
            .actions()
            .filter(|(_, action)| !action.faults && action.priority == self.priorities[0]);
        self.shop.close_under(first.map(|(id, _)| &self.chains[id.index()]), backwards);
        self.steps(ActionId::up_to(self.chains.len()), backwards)
    }

    pub(crate) fn steps(&mut self, actions: impl Iterator<Item = ActionId>, backwards: bool) -> Steps {
        let sound = actions.filter(|&id| !self.ground.action(id).faults);
        let ranked =
            sound.map(|id| (self.ground.action(id).priority, &self.chains[id.index()])).into_group_map();
        let of =
            |priority| self.shop.relations.of(ranked.get(priority).into_iter().flatten().copied(), backwards);
        self.priorities.iter().map(of).collect()
    }

    /// Runs some work under other limits than the last, and tells why it was halted.
    pub(crate) fn attempt<T>(
        &mut self,
        control: &Control,
        work: impl FnOnce(&mut Reached) -> Computed<T>,
    ) -> Result<T, Stop> {
        self.shop.forest.control = control.clone();
        self.shop.unfinished();
        if self.kept_size > 0 && self.shop.forest.size() > 2 * self.kept_size + TOLERATED_GARBAGE {
            self.collect_garbage();
        }
        work(self).map_err(|Halted| self.shop.forest.stop.clone())
    }

    fn collect_garbage(&mut self) {
        let moved = self.shop.forest.keep_only(self.free.iter().copied().chain([self.all]).collect(), false);
        self.free.iter_mut().chain([&mut self.all]).for_each(|set| *set = moved.of(*set));
        self.kept_size = self.shop.forest.size();
    }

    /// Looks for all reachable markings. What was computed before a halt makes the next try quicker.
    pub(crate) fn explore(&mut self) -> Computed<()> {
        loop {
            self.shop.saturate(&mut self.all)?;
            self.free = vec![self.all];
            let mut grown = self.all;
            for rank in 1..self.priorities.len() {
                let higher =
                    self.ground.actions().filter(|(_, action)| action.priority == self.priorities[rank - 1]);
                let outranked =
                    self.shop.allowing(self.free[rank - 1], higher.map(|(_, action)| action.to_draft()))?;
                self.free.push(self.shop.forest.difference(self.free[rank - 1], outranked)?);
                let next = self.shop.image(self.free[rank], self.forwards[rank], ANY)?;
                grown = self.shop.forest.union(grown, next)?;
            }
            if std::mem::replace(&mut self.all, grown) == grown {
                break;
            }
        }
        self.collect_garbage();
        let (forest, mut reached) = (&self.shop.forest, vec![Vec::new(); self.shop.levels.top() + 1]);
        for node in forest.nodes(&[self.all]) {
            reached[forest.level(node)].extend(forest.edges(node).iter().map(|edge| edge.value));
        }
        self.shop.relations.reached = reached
            .into_iter()
            .map(|values| values.into_iter().sorted_unstable().dedup().collect())
            .collect();
        self.shop.forest.most_work = u64::MAX;
        Ok(())
    }

    /// The reachable markings in which no action of a higher priority is allowed.
    pub(crate) fn free_for(&self, priority: i64) -> Set {
        self.free[self.priorities.partition_point(|&higher| higher > priority)]
    }

    pub(crate) fn all_steps_back(&mut self) -> Steps {
        if self.backwards.is_none() {
            self.backwards = Some(self.prepare(true));
        }
        self.backwards.clone().unwrap_or_default()
    }

    /// The markings of `within` from which one of the steps leads into the set.
    pub(crate) fn before(&mut self, set: Set, steps: &[Relation], within: Set) -> Computed {
        steps.iter().zip(&self.free).try_fold(EMPTY, |found, (&relation, &free)| {
            let within = self.shop.forest.intersection(within, free)?;
            let more = self.shop.image(set, relation, within)?;
            self.shop.forest.union(found, more)
        })
    }

    /// The set, and the markings from which a path through `meanwhile` leads into it.
    pub(crate) fn leading_to(&mut self, mut set: Set, meanwhile: Set) -> Computed {
        let (steps, within) = (self.all_steps_back(), self.shop.forest.union(set, meanwhile)?);
        loop {
            set = self.shop.saturate_backwards(set, within)?;
            let more = if steps.len() > 1 { self.before(set, &steps, within)? } else { EMPTY };
            let grown = self.shop.forest.union(set, more)?;
            if std::mem::replace(&mut set, grown) == grown {
                return Ok(set);
            }
        }
    }

    /// The number of reachable markings, and of the firings that lead from one to another.
    pub fn count(&mut self, control: &Control) -> Result<(UBig, UBig), Stop> {
        self.attempt(control, |this| {
            let sources = this.free.iter().copied().zip(this.forwards.iter().copied()).collect_vec();
            this.shop.count(this.all, &sources)
        })
    }

    /// The highest score of any reachable marking. The circuit must not speak of deadlock.
    pub fn highest(
        &mut self,
        circuit: &Circuit,
        ways: &[Way],
        control: &Control,
    ) -> Result<Option<i128>, Stop> {
        self.attempt(control, |this| {
            let (mut best, mut selected) = (None, FxHashMap::from_iter([(Lit::TRUE, this.all)]));
            for Way { condition, sum, rest } in ways {
                let Workshop { levels, relations, .. } = &this.shop;
                let level = sum.iter().map(|(cell, _)| levels.level_of(*cell)).all_equal_value().ok();
                if let Some(level) = level.filter(|_| *condition == Lit::TRUE) {
                    best = best.max(
                        relations.reached[level]
                            .iter()
                            .map(|&value| levels.weigh(level, value, sum) + rest)
                            .max(),
                    );
                    continue;
                } else if !selected.contains_key(condition) {
                    selected.insert(*condition, this.shop.select(this.all, circuit, *condition)?);
                }
                if selected[condition] != EMPTY {
                    best = best.max(Some(this.shop.highest(selected[condition], sum)? + rest));
                }
            }
            Ok(best)
        })
    }

    /// Fires the first of some enabled actions that leads into a set.
    pub(crate) fn step_into(
        &mut self,
        set: Set,
        enabled: impl Iterator<Item = ActionId>,
        marking: &mut Vec<i64>,
    ) -> Computed<Option<ActionId>> {
        for action in enabled {
            self.shop.forest.spend(marking.len())?;
            let mut next = marking.clone();
            self.ground.action(action).fire(&mut next);
            if self.shop.contains(set, &next) {
                *marking = next;
                return Ok(Some(action));
            }
        }
        Ok(None)
    }

    /// A shortest path to a marking where the condition holds, which must be reachable.
    pub fn path(
        &mut self,
        circuit: &Circuit,
        condition: Lit,
        control: &Control,
    ) -> Result<Vec<ActionId>, Stop> {
        self.attempt(control, |this| {
            let (steps, ground) = (this.all_steps_back(), this.ground.clone());
            let (mut near, mut nearer) = (this.shop.select(this.all, circuit, condition)?, Vec::new());
            while !this.shop.contains(near, &ground.initial) {
                let more = this.before(near, &steps, this.all)?;
                nearer.push(near);
                near = this.shop.forest.union(near, more)?;
                assert!(nearer.last() != Some(&near), "the condition is reachable");
            }
            let (mut marking, mut path) = (ground.initial.clone(), Vec::new());
            for set in nearer.into_iter().rev() {
                let enabled = ground.firable(&marking).into_iter();
                path.push(this.step_into(set, enabled, &mut marking)?.expect("a step leads nearer"));
            }
            Ok(path)
        })
    }
}
