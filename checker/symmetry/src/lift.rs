//! Turns a path through classes into a run of the net, by following which values each point stands for.
//!
//! A cycle of classes may come back to a permuted state. It is then gone round until a marking repeats.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use itertools::Itertools;
use pnc_core::{Model, StepId, Stop};
use pnc_net::{Bag, Binding, Marking, Move, State, TransitionId, Type, Value};
use rustc_hash::FxHashMap;

use crate::Quotient;
use crate::canon::{Canon, Trouble};
use crate::expander::Firings;
use crate::points::Twins;
use crate::table::mapped;

const MOST_LAPS: usize = 1 << 12;

struct Lifter<'m> {
    model: &'m Quotient,
    firings: Firings,
    canon: Canon,
    /// Where the run has come to, and the state that stands for that.
    marking: Marking,
    state: Vec<u64>,
    /// For each point, the values that it stands for. Runs use the least ones first.
    members: Vec<BinaryHeap<Reverse<u32>>>,
    moves: Vec<Move>,
}

pub(crate) fn lift(
    model: &Quotient,
    path: &[Vec<u64>],
    steps: &[StepId],
    repeats_from: Option<usize>,
) -> Result<(Vec<Move>, Option<usize>), Stop> {
    let mut lifter = Lifter::new(model)?;
    let follow = |lifter: &mut Lifter, mut positions: std::ops::Range<usize>| {
        positions.try_for_each(|at| lifter.advance(&path[at + 1], steps.get(at).copied()))
    };
    let length = path.len() - 1;
    let Some(start) = repeats_from.filter(|&start| start < length) else {
        return follow(&mut lifter, 0..length).map(|()| (lifter.moves, repeats_from));
    };
    follow(&mut lifter, 0..start)?;
    let mut laps = FxHashMap::default();
    while laps.len() < MOST_LAPS {
        if let Some(before) = laps.insert(lifter.marking.clone(), lifter.moves.len()) {
            return Ok((lifter.moves, Some(before)));
        }
        follow(&mut lifter, start..length)?;
    }
    Err(Stop::beyond(format!("its cycle does not close within {MOST_LAPS} rounds")))
}

impl<'m> Lifter<'m> {
    fn new(model: &'m Quotient) -> Result<Lifter<'m>, Stop> {
        let members = model.stage.action.points.blocks.iter().flat_map(|block| {
            let (single, last) = block.values.split_at(block.points.len() - 1);
            single.chunks(1).chain([last]).map(|values| values.iter().copied().map(Reverse).collect())
        });
        let mut lifter = Lifter {
            model,
            firings: Firings::of(model),
            canon: Canon::new(&model.stage, None),
            marking: model.whole.initial_marking(),
            state: model.packed.initial(),
            members: members.collect(),
            moves: Vec::new(),
        };
        lifter.canon.relabel(&mut lifter.state).map_err(Trouble::into_stop)?;
        lifter.reseat();
        Ok(lifter)
    }

    /// Follows the last relabelling.
    fn reseat(&mut self) {
        let twins = &self.canon.sketch.twins;
        let mut of_set = vec![BinaryHeap::new(); twins.sets.len()];
        self.members
            .iter_mut()
            .zip(&twins.of_point)
            .for_each(|(own, (set, _))| of_set[*set as usize].append(own));
        for (mut values, seats) in of_set.into_iter().zip(&self.canon.labelling.seats) {
            self.members[seats.start..seats.end - 1].iter_mut().for_each(|own| own.extend(values.pop()));
            self.members[seats.end - 1] = values;
        }
    }

    fn with_points(&self, value: &Value, ty: &Type, replace: impl Fn(usize) -> u32) -> Value {
        let action = &self.model.stage.action;
        action.group.moving_in(ty).into_iter().fold(value.clone(), |value, class| {
            let mut map = |atom: u32| action.points.at(class, atom.into()).map_or(atom, &replace);
            mapped(&value, ty, &action.group.classes[class].class, &mut map)
        })
    }

    fn concrete(&self, value: &Value, ty: &Type) -> Value {
        self.with_points(value, ty, |point| self.members[point].peek().expect("a point stands for a value").0)
    }

    fn step_with(&self, step: StepId, replace: impl Fn(&Value, &Type) -> Value) -> (TransitionId, Binding) {
        let (transition, binding) = self.model.packed.step(step).expect("the model tells its steps");
        let variables = binding.iter().zip(&self.model.whole.transition(transition).rule.variables);
        (
            transition,
            variables.map(|(value, variable)| Some(replace(value.as_ref()?, &variable.ty))).collect(),
        )
    }

    /// What all the images of a step have in common, which is all that fairness and `fires` can see.
    fn outline(&self, step: StepId) -> (TransitionId, Binding) {
        self.step_with(step, |value, ty| self.blurred(value, ty))
    }

    fn blurred(&self, value: &Value, ty: &Type) -> Value {
        let points = &self.model.stage.action.points;
        match (ty, value) {
            (Type::Array(key, item), Value::Items(items)) => {
                let entry = |(at, it)| Value::from_iter([self.blurred(&at, key), self.blurred(it, item)]);
                key.values().zip(items.iter()).map(entry).sorted().collect()
            }
            (_, Value::Items(items)) => {
                items.iter().enumerate().map(|(at, it)| self.blurred(it, ty.part(at))).collect()
            }
            _ => self.with_points(value, ty, |point| points.all[point].leader),
        }
    }

    /// The successor that is in a class, and its step. The canon is left with its relabelling.
    fn find(&mut self, target: &[u64], like: Option<StepId>) -> Result<(Vec<u64>, Option<StepId>), Stop> {
        self.firings
            .expand(&self.state)
            .map_err(|_| Stop::beyond("a state of its trace could not be expanded"))?;
        self.canon.draw(&self.state);
        let (twins, wanted): (Twins, _) =
            (self.canon.sketch.twins.clone(), like.map(|step| self.outline(step)));
        let fitting = self.firings.first(target.len(), &twins);
        let fitting =
            fitting.filter(|(_, step, _)| wanted.is_none() || step.map(|it| self.outline(it)) == wanted);
        for (successor, step, _) in fitting.collect_vec() {
            self.state.copy_from_slice(successor);
            self.canon.relabel(&mut self.state).map_err(Trouble::into_stop)?;
            if self.state == target {
                return Ok((successor.to_vec(), step));
            }
        }
        Err(Stop::beyond("its trace could not be given concrete values"))
    }

    fn advance(&mut self, target: &[u64], like: Option<StepId>) -> Result<(), Stop> {
        self.model.control.resources().ended().map_or(Ok(()), Err)?;
        // Sorted rows do not say where each point went, so this goes by the general way throughout.
        let mut target = target.to_vec();
        self.canon.relabel(&mut target).map_err(Trouble::into_stop)?;
        let (successor, step) = self.find(&target, like)?;
        let (net, step) =
            (&self.model.whole, step.map(|step| self.step_with(step, |it, ty| self.concrete(it, ty))));
        let to = match &step {
            Some((transition, binding)) if self.model.stage.action.is_abridged() => {
                let firings = State::new(net, &self.marking).firings_of(*transition, binding)?;
                let change = firings.iter().find_map(|firing| firing.change());
                self.marking.apply(change.expect("the net can do what its abridgement does"))?;
                None
            }
            _ => {
                let bag = |(place, bag): (_, &Bag)| {
                    let ty = &net.place(place).ty;
                    Bag::from_counts(
                        bag.iter().map(|(token, count)| (self.concrete(token, ty), count)).collect(),
                    )
                };
                self.marking = self.model.packed.marking(&successor).bags().map(bag).try_collect()?;
                Some(self.marking.clone())
            }
        };
        self.moves.push(Move { step, to });
        self.reseat();
        Ok(())
    }
}
