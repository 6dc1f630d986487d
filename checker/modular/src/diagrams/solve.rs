//! Decides properties on the reachable states, or on two sets that enclose those if that is quicker.

use std::time::Duration;

use pnc_core::{Control, Stop};
use pnc_net::{Number, Property};

use super::count::Counter;
use super::forest::Set;
use super::image::{Sets, Way};
use super::judge::{Judgement, judge, unfit};
use super::saturate::{Joints, Saturation};
use super::story::Story;
use super::{Hierarchy, witness};
use crate::signs::may_fault;

/// The first turn of each method, in results worked out.
const FIRST_FUEL: u64 = 50_000;

pub enum Answer {
    /// With a run that shows why, if there is one and it was asked for.
    Truth(bool, Option<Story>),
    /// None if no reachable state has a value.
    Value(Option<Number>),
}

/// Work that is cut short is not lost: the next question goes on from there.
pub struct Space<'a> {
    sets: Sets<'a>,
    exact: Saturation,
    backward: Saturation,
    /// By the height up to which they are exact, too few states and too many.
    bounds: Vec<[Saturation; 2]>,
}

/// A judgement, and the height of the bounds that gave it.
type Ruling = (Judgement, Option<usize>);

/// Only the search for the reachable states takes fuel, and not what is `then` done with them.
fn on_reached<T>(
    sets: &mut Sets,
    reach: impl FnOnce(&mut Sets) -> Result<Set, Stop>,
    then: impl FnOnce(&mut Sets, Set) -> Result<T, Stop>,
) -> Result<T, Stop> {
    let (hierarchy, reached) = (sets.hierarchy, reach(sets)?);
    let fuel = std::mem::replace(&mut sets.forest.fuel, u64::MAX);
    // The scenario has no interface, so only its faults have a sign.
    let mut faults = hierarchy.shape(hierarchy.top()).signs.iter().flat_map(|(_, events)| events);
    let result = faults
        .try_for_each(|event| match sets.image(event.chain, reached, Way::Stay)? {
            Set::EMPTY => Ok(()),
            _ => Err(may_fault()),
        })
        .and_then(|()| then(sets, reached));
    sets.forest.fuel = fuel;
    result
}

impl<'a> Space<'a> {
    pub fn new(hierarchy: &'a Hierarchy, control: &Control) -> Space<'a> {
        let [exact, backward] = [Way::Forward, Way::Backward].map(|way| Saturation::new(way, Joints::Exact));
        Space { sets: Sets::new(hierarchy, control), exact, backward, bounds: Vec::new() }
    }

    fn allow(&mut self, control: &Control, fuel: u64) -> Result<(), Stop> {
        (self.sets.forest.control, self.sets.forest.fuel) = (control.clone(), fuel);
        control.poll()
    }

    /// The numbers of states and of firings.
    pub fn counts(&mut self, control: &Control) -> Result<(Number, Number), Stop> {
        self.allow(control, u64::MAX)?;
        on_reached(
            &mut self.sets,
            |sets| self.exact.reached(sets),
            |sets, reached| {
                let mut counter = Counter::new(sets);
                Ok((counter.states(reached)?, counter.firings(reached)?))
            },
        )
    }

    /// For a property of the outline. The steps of a run are sought for at most `for_steps`, if that is given.
    pub fn answer(
        &mut self,
        property: &Property,
        for_steps: Option<Duration>,
        control: &Control,
    ) -> Result<Answer, Stop> {
        let ruling = self.by_turns(property, control)?;
        Ok(self.told(ruling, for_steps, control))
    }

    /// The same by the bounds alone, for tests. They are too far apart for some properties.
    pub fn answer_within_bounds(&mut self, property: &Property, control: &Control) -> Result<Answer, Stop> {
        self.allow(control, u64::MAX)?;
        let ruling = self.within_bounds(property)?;
        Ok(self.told(ruling, Some(Duration::MAX), control))
    }

    fn by_turns(&mut self, property: &Property, control: &Control) -> Result<Ruling, Stop> {
        if !self.sets.hierarchy.takes(property) {
            return Err(unfit());
        }
        let is_now = !property.formula.reads_runs() && !self.sets.hierarchy.is_inner(property);
        if is_now || self.sets.hierarchy.is_monotone(property) {
            self.allow(control, u64::MAX)?;
            let judged = |sets: &mut Sets, states| judge(sets, &mut self.backward, states, property);
            let at_first = on_reached(&mut self.sets, |sets| Ok(sets.initial()), judged)?;
            if is_now || at_first.has_witness() {
                return Ok((at_first, None));
            }
        }
        // Where the bounds have served before, the exact set is likely to be out of reach still.
        let mut methods = vec![Self::exactly as fn(&mut Self, &Property) -> _, Self::within_bounds];
        methods.rotate_left(usize::from(!self.bounds.is_empty()));
        let (mut fuel, mut refusal) = (FIRST_FUEL, None);
        while !methods.is_empty() {
            for method in std::mem::take(&mut methods) {
                self.allow(control, fuel)?;
                match method(self, property) {
                    Err(Stop::NotNeeded) => methods.push(method),
                    Err(stop @ Stop::Beyond(_)) => {
                        refusal = refusal.filter(|_| stop == too_far_apart()).or(Some(stop))
                    }
                    other => return other,
                }
            }
            fuel = fuel.saturating_mul(2);
        }
        Err(refusal.expect("both have refused"))
    }

    fn exactly(&mut self, property: &Property) -> Result<Ruling, Stop> {
        let judged = |sets: &mut Sets, states| judge(sets, &mut self.backward, states, property);
        Ok((on_reached(&mut self.sets, |sets| self.exact.reached(sets), judged)?, None))
    }

    fn within_bounds(&mut self, property: &Property) -> Result<Ruling, Stop> {
        let hierarchy = self.sets.hierarchy;
        let heights = hierarchy.modules[hierarchy.top()].height.saturating_sub(1);
        for height in (0..heights).take_while(|_| hierarchy.is_monotone(property)) {
            let new =
                [Joints::Cut(height), Joints::Loose(height)].map(|it| Saturation::new(Way::Forward, it));
            self.bounds.extend((height == self.bounds.len()).then_some(new));
            let mut judged = |side: usize| {
                let judged = |sets: &mut Sets, states| judge(sets, &mut self.backward, states, property);
                on_reached(&mut self.sets, |sets| self.bounds[height][side].reached(sets), judged)
            };
            let few = judged(0)?;
            let is_settled = few.has_witness()
                || match judged(1) {
                    // The trouble may lie in states that are not reachable.
                    Err(Stop::Beyond(_)) => false,
                    many => many? == few,
                };
            if is_settled {
                return Ok((few, Some(height)));
            }
        }
        Err(too_far_apart())
    }

    fn told(
        &mut self,
        (judgement, height): Ruling,
        for_steps: Option<Duration>,
        control: &Control,
    ) -> Answer {
        let (truth, states) = match judgement {
            Judgement::Value(value) => return Answer::Value(value),
            Judgement::Truth(truth, states) => (truth, states),
        };
        let story = for_steps.filter(|_| states != Set::EMPTY).map(|time| {
            (self.sets.forest.control, self.sets.forest.fuel) = (control.for_at_most(time), u64::MAX);
            let end = witness::nearest(&mut self.sets, states);
            let saturation = height.map_or(&mut self.exact, |height| &mut self.bounds[height][0]);
            let run = witness::run_to(&mut self.sets, saturation, end).ok();
            Story::of(&self.sets, run.as_ref(), end)
        });
        Answer::Truth(truth, story)
    }
}

fn too_far_apart() -> Stop {
    Stop::beyond("the bounds on the reachable states are too far apart")
}
