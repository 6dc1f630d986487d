//! All that an open net can do, with each step as its surroundings see it.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_core::{Control, Jagged, Stop};
use pnc_ground::{Action, ActionId, CellId, Unfolding, Weight};
use pnc_net::{ArcKind, Value};
use rustc_hash::FxBuildHasher;

use crate::interface::Use;
use crate::level::Open;

const MOST_ARCS: usize = 2_000_000;
const MOST_STATES: usize = 500_000;

/// A place by its position in the interface, a kind of arc, and the number of a colour.
pub(crate) type Touch = (usize, ArcKind, u64);

/// A hidden step has the default one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Sign {
    /// Its position, and the values of its parameters.
    pub offer: Option<(usize, Vec<Value>)>,
    pub arcs: BTreeMap<Touch, i64>,
    /// Whether the surroundings can hold it up.
    pub may_wait: bool,
}

pub(crate) struct Behaviour {
    /// In order, so the hidden one is the first.
    pub signs: Vec<Sign>,
    /// For each state, its steps by their signs and their targets. It starts in the first.
    pub steps: Jagged<(u32, u32)>,
}

/// The cells of the module's own that hold tokens, in order.
type State = Vec<Weight>;

struct Explorer<'a> {
    open: &'a Open,
    unfolding: Unfolding,
    /// By cell: its place's position in the interface and use, and its colour.
    shown: Vec<Option<(usize, Use, u64)>>,
}

pub(crate) fn explore(open: &Open, control: &Control) -> Result<Behaviour, Stop> {
    let unfolding = pnc_ground::unfold(&open.net, MOST_ARCS, control)?;
    let mut shown = vec![None; unfolding.ground.cell_count()];
    for (position, &(place, how)) in open.places.iter().enumerate().filter(|(_, (_, how))| *how != Use::Named)
    {
        unfolding
            .cells_of(place)
            .for_each(|(cell, colour)| shown[cell.index()] = Some((position, how, colour)));
    }
    Explorer { open, unfolding, shown }.explore(control)
}

fn count(state: &State, cell: CellId) -> i64 {
    state.binary_search_by_key(&cell, |(own, _)| *own).map_or(0, |position| state[position].1)
}

impl Explorer<'_> {
    fn is_own(&self, cell: CellId) -> bool {
        !matches!(self.shown[cell.index()], Some((_, Use::Shared, _)))
    }

    fn explore(&self, control: &Control) -> Result<Behaviour, Stop> {
        let ground = &self.unfolding.ground;
        let own =
            ground.actions().filter(|(id, _)| self.unfolding.transition_of(*id) < self.open.surroundings);
        let first_need =
            |action: Action| action.needs.iter().map(|(cell, _)| *cell).find(|&it| self.is_own(it));
        let by_need = own.map(|(id, action)| (first_need(action), id)).into_group_map();
        let start = ground.cells().zip(ground.initial.iter().copied());
        let start: State = start.filter(|&(cell, count)| count > 0 && self.is_own(cell)).collect();
        let mut states = IndexSet::<State, FxBuildHasher>::from_iter([start]);
        let (mut signs, mut steps) =
            (IndexSet::<Sign, FxBuildHasher>::from_iter([Sign::default()]), Jagged::default());
        while let Some(state) = states.get_index(steps.len()).cloned() {
            control.poll()?;
            let (needs, mut found) = (state.iter().map(|(cell, _)| Some(*cell)).chain([None]), Vec::new());
            for &id in needs.filter_map(|cell| by_need.get(&cell)).flatten() {
                if let Some(next) = self.fired(&state, ground.action(id)) {
                    let sign = signs.insert_full(self.sign(id, &state, &next)?).0;
                    found.push((sign as u32, states.insert_full(next).0 as u32));
                }
            }
            steps.push(found);
            if states.len() > MOST_STATES {
                return Err(Stop::beyond(format!(
                    "there are more than {MOST_STATES} states without its surroundings"
                )));
            }
        }
        let sorted = signs.iter().cloned().sorted().collect_vec();
        let ranks = signs.iter().map(|sign| sorted.partition_point(|it| it < sign) as u32).collect_vec();
        let steps = steps.iter().map(|steps| steps.iter().map(|&(sign, to)| (ranks[sign as usize], to)));
        Ok(Behaviour { signs: sorted, steps: steps.collect() })
    }

    /// None unless the module's own cells allow it.
    fn fired(&self, state: &State, action: Action) -> Option<State> {
        let is_own = |(cell, _): &&Weight| self.is_own(*cell);
        let is_allowed = action.needs.iter().filter(is_own).all(|&(cell, need)| count(state, cell) >= need)
            && action.limits.iter().filter(is_own).all(|&(cell, limit)| count(state, cell) < limit);
        let kept = state.iter().filter(|(cell, _)| !action.resets(*cell));
        let all = kept.merge(action.effects.iter().filter(is_own)).copied();
        let sums =
            all.coalesce(|a, b| if a.0 == b.0 { Ok((a.0, a.1.saturating_add(b.1))) } else { Err((a, b)) });
        is_allowed.then(|| sums.filter(|(_, count)| *count != 0).collect())
    }

    fn sign(&self, id: ActionId, before: &State, after: &State) -> Result<Sign, Stop> {
        let (action, transition) = (self.unfolding.ground.action(id), self.unfolding.transition_of(id));
        if action.faults || after.iter().any(|(_, count)| *count > pnc_net::MAX_TOKENS as i64) {
            return Err(Stop::beyond("a firing may fault"));
        }
        let mut sign = Sign::default();
        if let Some(position) = self.open.offers.iter().position(|it| it.transition == Some(transition)) {
            let parameters =
                self.unfolding.binding(id).into_iter().take(self.open.offers[position].parameters.len());
            (sign.offer, sign.may_wait) = (Some((position, parameters.flatten().collect())), true);
        }
        for cell in action.cells() {
            let Some((place, how, colour)) = self.shown[cell.index()] else { continue };
            let change = if how == Use::Shared {
                action.effect(cell)
            } else {
                count(after, cell) - count(before, cell)
            };
            let mut arcs = vec![(ArcKind::Take, colour, -change), (ArcKind::Put, colour, change)];
            if how == Use::Shared {
                let (need, limit) = (action.need(cell), action.limit(cell));
                sign.may_wait |= need > 0 || limit.is_some();
                arcs.push((ArcKind::Read, colour, if need > -change { need } else { 0 }));
                arcs.push((ArcKind::Absent, colour, limit.unwrap_or(0)));
                arcs.push((ArcKind::Reset, 0, action.resets(cell).into()));
            }
            arcs.retain(|(.., count)| *count > 0);
            sign.arcs.extend(arcs.into_iter().map(|(kind, colour, count)| ((place, kind, colour), count)));
        }
        if sign.offer.is_some() && sign.hides_takes() {
            return Err(Stop::beyond("a transition that is fused outside reads or resets a shared place"));
        }
        Ok(sign)
    }
}

impl Sign {
    /// Whether it may stand for takes that it has no arcs for. Those would add up with others on that place.
    pub fn hides_takes(&self) -> bool {
        self.arcs.keys().any(|(_, kind, _)| matches!(kind, ArcKind::Read | ArcKind::Reset))
    }
}
