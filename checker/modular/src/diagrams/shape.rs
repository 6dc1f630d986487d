//! The variables of a module, and its events as what they do to each of those.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_core::Stop;
use pnc_ground::{Action, Draft};
use pnc_net::{PlaceId, TransitionId};
use pnc_source::index_type;
use rustc_hash::FxBuildHasher;

use crate::interface::Use;
use crate::level::Open;
use crate::signs::{Sign, Tokens, Unfolded};
use crate::stand_in::StandIn;

index_type!(
    /// What an event does from some variable on.
    pub(super) Chain
);

impl Chain {
    pub const END: Chain = Chain(u32::MAX);
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Link {
    pub position: usize,
    /// For a group of places, a part of an action. For an instance, one of its signs.
    pub step: u32,
    pub rest: Chain,
}

#[derive(Default)]
pub(super) struct Chains {
    pub links: IndexSet<Link, FxBuildHasher>,
    pub parts: IndexSet<Draft, FxBuildHasher>,
}

#[derive(Clone, Copy)]
pub(super) struct Event {
    pub chain: Chain,
    pub transition: TransitionId,
}

pub(super) enum Variable {
    /// Places, by their first tokens.
    Group(Tokens),
    Instance(usize),
}

/// Where the tokens of a place are held.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Home {
    /// In a module around this one.
    Above,
    Group {
        position: usize,
    },
    /// In an instance, whose interface has it at `port`.
    Inside {
        position: usize,
        port: usize,
    },
    /// Nowhere. It tells which sign of an instance a step takes.
    Marker {
        position: usize,
    },
}

/// What a user of a module depends on, beyond its stand-in.
#[derive(PartialEq)]
struct Face {
    uses: Vec<Use>,
    faults: Vec<bool>,
}

/// Modules whose nets are the same share one, whatever lies inside their instances.
pub(super) struct Shape {
    pub unfolded: Unfolded,
    pub stand_in: Arc<StandIn>,
    pub variables: Vec<Variable>,
    pub homes: Vec<Home>,
    /// By the first variable that they touch.
    pub hidden: Vec<Vec<Event>>,
    pub signs: Vec<(Sign, Vec<Event>)>,
    faces: Vec<Face>,
}

impl Shape {
    pub fn open(&self) -> &Open {
        &self.unfolded.open
    }

    fn face(&self) -> Face {
        Face {
            uses: self.open().places.iter().map(|(_, how)| *how).collect(),
            faults: self.signs.iter().map(|(sign, _)| sign.faults).collect(),
        }
    }

    pub fn is_that_of(&self, open: &Open, inner: &[&Shape]) -> bool {
        let own = self.open();
        (own, &own.net, &own.inner_places) == (open, &open.net, &open.inner_places)
            && self.faces.iter().zip(inner).all(|(face, shape)| *face == shape.face())
    }

    pub fn new(unfolded: Unfolded, inner: &[&Shape], chains: &mut Chains) -> Result<Shape, Stop> {
        let (homes, variables) = arranged(&unfolded, inner);
        let (mut hidden, mut signs) =
            (vec![Vec::new(); variables.len()], BTreeMap::<Sign, Vec<Event>>::new());
        for (id, action) in unfolded.actions() {
            let (mut sign, mut chain, mut first) = (unfolded.sign(id, |_| 0)?, Chain::END, 0);
            let home = |cell| homes[unfolded.unfolding.origin(cell).0.index()];
            let mut steps = BTreeMap::new();
            for cell in action.cells() {
                match (home(cell), unfolded.unfolding.origin(cell).1) {
                    (here @ Home::Group { position }, _) => {
                        _ = steps.entry(position).or_insert_with(|| {
                            let part = action.renumbered(|cell| (home(cell) == here).then_some(cell));
                            chains.parts.insert_full(part).0 as u32
                        })
                    }
                    (Home::Marker { position }, colour @ 1..) => {
                        let Variable::Instance(child) = variables[position] else {
                            unreachable!("it marks one")
                        };
                        sign.faults |= inner[child].signs[colour as usize - 1].0.faults;
                        steps.insert(position, colour as u32 - 1);
                    }
                    _ => {}
                }
            }
            for (position, step) in steps.into_iter().rev() {
                (chain, first) =
                    (Chain::at(chains.links.insert_full(Link { position, step, rest: chain }).0), position);
            }
            let event = Event { chain, transition: unfolded.unfolding.transition_of(id) };
            if sign == Sign::default() {
                hidden[first].push(event)
            } else {
                signs.entry(sign).or_default().push(event)
            }
        }
        let edges = signs.keys().zip(1..).map(|(sign, marker)| (0, sign.clone(), marker)).collect_vec();
        Ok(Shape {
            stand_in: Arc::new(StandIn::new(&unfolded.open, &edges)?),
            faces: inner.iter().map(|shape| shape.face()).collect(),
            signs: signs.into_iter().collect(),
            unfolded,
            variables,
            homes,
            hidden,
        })
    }
}

/// The instances in their order. A place goes before the last instance that it has to do with, so that
/// what neighbours share lies between them. The places in one gap are a group.
fn arranged(unfolded: &Unfolded, inner: &[&Shape]) -> (Vec<Home>, Vec<Variable>) {
    let (open, unfolding) = (&unfolded.open, &unfolded.unfolding);
    // For now, a position is that among the instances, or among the gaps.
    let mut homes = vec![Home::Group { position: 0 }; open.net.places.len()];
    for (position, (places, shape)) in open.inner_places.iter().zip(inner).enumerate() {
        for (port, place) in places.iter().enumerate() {
            match shape.open().places.get(port) {
                None => homes[place.index()] = Home::Marker { position },
                Some((_, Use::Named)) => homes[place.index()] = Home::Inside { position, port },
                Some(_) => {}
            }
        }
    }
    open.places
        .iter()
        .filter(|(_, how)| *how == Use::Shared)
        .for_each(|(it, _)| homes[it.index()] = Home::Above);
    let places =
        |action: Action| action.cells().into_iter().map(|cell| unfolding.origin(cell).0).collect_vec();
    for places in unfolded.actions().map(|(_, action)| places(action)) {
        let instance = |it: &PlaceId| {
            if let Home::Marker { position } = homes[it.index()] { Some(position) } else { None }
        };
        let last = places.iter().filter_map(instance).max().unwrap_or(0);
        for place in places {
            if let Home::Group { position } = &mut homes[place.index()] {
                *position = last.max(*position);
            }
        }
    }
    let (mut variables, mut groups, mut instances) = (Vec::new(), Vec::new(), Vec::new());
    let mut starts = vec![None; inner.len().max(1)];
    for (place, home) in PlaceId::up_to(homes.len()).zip(&homes) {
        if let Home::Group { position } = *home {
            let tokens =
                unfolding.cells_of(place).map(|(cell, _)| (cell, unfolding.ground.initial[cell.index()]));
            starts[position].get_or_insert_with(Tokens::new).extend(tokens.filter(|(_, count)| *count > 0));
        }
    }
    for (gap, start) in starts.into_iter().enumerate() {
        groups.push(variables.len());
        variables.extend(start.or(inner.is_empty().then(Tokens::new)).map(Variable::Group));
        instances.push(variables.len());
        variables.extend((gap < inner.len()).then_some(Variable::Instance(gap)));
    }
    for home in &mut homes {
        match home {
            Home::Above => {}
            Home::Group { position } => *position = groups[*position],
            Home::Inside { position, .. } | Home::Marker { position } => *position = instances[*position],
        }
    }
    (homes, variables)
}
