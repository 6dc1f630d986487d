//! The steps of an open net, as its surroundings see them.

use std::collections::BTreeMap;

use itertools::Itertools;
use pnc_core::{Control, Stop};
use pnc_ground::{Action, ActionId, CellId, Unfolding, Weight};
use pnc_net::{ArcKind, Value};

use crate::interface::Use;
use crate::level::Open;

/// Of one module, unfolded.
pub(crate) const MOST_ARCS: usize = 2_000_000;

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
    pub faults: bool,
}

impl Sign {
    /// Whether it may stand for takes that it has no arcs for. Those would add up with others on that place.
    pub fn hides_takes(&self) -> bool {
        self.arcs.keys().any(|(_, kind, _)| matches!(kind, ArcKind::Read | ArcKind::Reset))
    }
}

/// Of some cells, those that hold tokens, in order.
pub(crate) type Tokens = Vec<Weight>;

pub(crate) fn count(tokens: &Tokens, cell: CellId) -> i64 {
    tokens.binary_search_by_key(&cell, |(own, _)| *own).map_or(0, |position| tokens[position].1)
}

/// None unless the tokens allow the action, which must name no other cells.
pub(crate) fn fired(tokens: &Tokens, action: Action) -> Result<Option<Tokens>, Stop> {
    if action.needs.iter().any(|&(cell, need)| count(tokens, cell) < need)
        || action.limits.iter().any(|&(cell, limit)| count(tokens, cell) >= limit)
    {
        return Ok(None);
    }
    let all = tokens.iter().filter(|(cell, _)| !action.resets(*cell)).merge(action.effects).copied();
    let sums = all.coalesce(|a, b| if a.0 == b.0 { Ok((a.0, a.1.saturating_add(b.1))) } else { Err((a, b)) });
    let next: Tokens = sums.filter(|(_, count)| *count != 0).collect();
    match next.iter().any(|(_, count)| *count > pnc_net::MAX_TOKENS as i64) {
        true => Err(Stop::beyond("a place gets too many tokens")),
        false => Ok(Some(next)),
    }
}

pub(crate) fn may_fault() -> Stop {
    Stop::beyond("a firing may fault")
}

pub(crate) struct Unfolded {
    pub open: Open,
    pub unfolding: Unfolding,
    /// By cell: its place's position in the interface and use, and its colour.
    shown: Vec<Option<(usize, Use, u64)>>,
}

impl Unfolded {
    pub fn of(open: Open, most_arcs: usize, control: &Control) -> Result<Unfolded, Stop> {
        let unfolding = pnc_ground::unfold(&open.net, most_arcs, control)?;
        let mut shown = vec![None; unfolding.ground.cell_count()];
        for (position, &(place, how)) in open.places.iter().enumerate().filter(|(_, it)| it.1 != Use::Named) {
            for (cell, colour) in unfolding.cells_of(place) {
                shown[cell.index()] = Some((position, how, colour));
            }
        }
        Ok(Unfolded { open, unfolding, shown })
    }

    pub fn is_shared(&self, cell: CellId) -> bool {
        matches!(self.shown[cell.index()], Some((_, Use::Shared, _)))
    }

    /// Those of the module, and not of its surroundings.
    pub fn actions(&self) -> impl Iterator<Item = (ActionId, Action<'_>)> {
        self.unfolding
            .ground
            .actions()
            .filter(|(id, _)| self.unfolding.transition_of(*id) < self.open.surroundings)
    }

    pub fn start(&self, has: impl Fn(CellId) -> bool) -> Tokens {
        let ground = &self.unfolding.ground;
        ground
            .cells()
            .zip(ground.initial.iter().copied())
            .filter(|&(cell, count)| count > 0 && has(cell))
            .collect()
    }

    /// `watched` tells by how much the step changes a cell that is read from outside.
    pub fn sign(&self, id: ActionId, watched: impl Fn(CellId) -> i64) -> Result<Sign, Stop> {
        let (action, transition) = (self.unfolding.ground.action(id), self.unfolding.transition_of(id));
        let mut sign = Sign { faults: action.faults, ..Sign::default() };
        if let Some(position) = self.open.offers.iter().position(|it| it.transition == Some(transition)) {
            let parameters =
                self.unfolding.binding(id).into_iter().take(self.open.offers[position].parameters.len());
            let values = parameters.collect::<Option<_>>().ok_or_else(may_fault)?;
            (sign.offer, sign.may_wait) = (Some((position, values)), true);
        }
        for cell in action.cells() {
            let Some((place, how, colour)) = self.shown[cell.index()] else { continue };
            let change = if how == Use::Shared { action.effect(cell) } else { watched(cell) };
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
