//! An unfolded net with what is asked about its reachable markings, and where the answers go.
//!
//! Every such question asks for the highest score of any reachable marking. A condition scores 0 where it
//! holds and nothing elsewhere, so one piece of code serves reachability and bounds.

use std::sync::Arc;

use itertools::Itertools;
use pnc_source::index_type;

use crate::{ActionId, CellId, Circuit, Ground, Linear, Lit, value_of};

index_type!(
    /// An aim's number, which it keeps through all reductions.
    pub AimId
);

/// Where the condition holds, a marking scores at least the sum plus the rest.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Way {
    pub condition: Lit,
    pub sum: Linear,
    pub rest: i128,
}

#[derive(Clone, Debug)]
pub struct Aim {
    pub id: AimId,
    pub ways: Vec<Way>,
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub ground: Arc<Ground>,
    pub circuit: Circuit,
    pub aims: Vec<Aim>,
}

/// Hears what the engines find. A score of None is lower than all others.
pub trait Referee {
    fn is_open(&self, aim: AimId) -> bool;

    /// The highest score that is known to be reached.
    fn best(&self, aim: AimId) -> Option<i128>;

    /// `path` gives the actions that lead to such a marking, and is called only if they are wanted.
    fn reached(&self, aim: AimId, score: i128, path: &mut dyn FnMut() -> Option<Vec<ActionId>>);

    /// No reachable marking scores more.
    fn bounded(&self, aim: AimId, score: Option<i128>);
}

impl Way {
    pub fn score(&self, marking: &[i64]) -> i128 {
        value_of(&self.sum, marking) + self.rest
    }
}

impl Aim {
    pub fn reach(id: AimId, condition: Lit) -> Aim {
        Aim { id, ways: vec![Way { condition, sum: Linear::new(), rest: 0 }] }
    }

    pub fn conditions(&self) -> impl Iterator<Item = Lit> + Clone {
        self.ways.iter().map(|way| way.condition)
    }

    /// The condition under which a marking scores more. None if a bound would not fit 62 bits.
    pub fn above(&self, score: Option<i128>, circuit: &mut Circuit) -> Option<Lit> {
        let way = |way: &Way| {
            let Some(score) = score else { return Some(way.condition) };
            let bound = i64::try_from(score - way.rest).ok().filter(|bound| bound.abs() < 1 << 62)?;
            let more = !circuit.at_most(way.sum.clone(), bound);
            Some(circuit.and([way.condition, more]))
        };
        let ways: Vec<Lit> = self.ways.iter().map(way).collect::<Option<_>>()?;
        Some(circuit.or(ways))
    }

    /// A score that no marking at all exceeds, if there is one.
    pub fn ceiling(&self) -> Option<Option<i128>> {
        let possible = || self.ways.iter().filter(|way| way.condition != Lit::FALSE);
        let is_capped = possible().all(|way| way.sum.iter().all(|(_, coefficient)| *coefficient <= 0));
        is_capped.then(|| possible().map(|way| way.rest).max())
    }

    /// Drops the ways and the conditions that cannot matter since another way always scores as much.
    pub fn tidy(&mut self, circuit: &mut Circuit) {
        let never_falls = |way: &&Way| way.condition == Lit::TRUE && way.sum.iter().all(|(_, by)| *by > 0);
        let floor = self.ways.iter().filter(never_falls).max_by_key(|way| way.rest).cloned();
        self.ways.retain(|way| way.condition != Lit::FALSE);
        if let Some(floor) = floor {
            self.ways.retain(|way| !way.sum.is_empty() || way.rest > floor.rest);
            for way in self.ways.iter_mut().filter(|way| way.condition != Lit::TRUE && way.rest <= floor.rest)
            {
                if way.condition == circuit.at_least(way.sum.clone(), 1) {
                    way.condition = Lit::TRUE;
                }
            }
            self.ways.push(floor);
        }
        self.ways = std::mem::take(&mut self.ways).into_iter().unique().collect();
    }
}

impl Problem {
    pub fn conditions(&self) -> impl Iterator<Item = Lit> + Clone {
        self.aims.iter().flat_map(Aim::conditions)
    }

    pub fn aim(&self, id: AimId) -> Option<&Aim> {
        self.aims.binary_search_by_key(&id, |aim| aim.id).ok().map(|position| &self.aims[position])
    }

    /// The cells in the sums of the aims. One may come more than once.
    pub fn summed_cells(&self) -> impl Iterator<Item = CellId> {
        self.aims.iter().flat_map(|aim| &aim.ways).flat_map(|way| &way.sum).map(|(cell, _)| *cell)
    }

    /// The same net with some of the aims, in a circuit that holds nothing else.
    pub fn only(&self, wanted: impl Fn(AimId) -> bool) -> Problem {
        let aims = self.aims.iter().filter(|aim| wanted(aim.id)).cloned().collect();
        Problem::copying(self.ground.clone(), aims, &self.circuit, |into, _, leaf| into.adopt(leaf))
    }

    /// The aims in a new circuit, with `leaf` in the place of each node that is no `and`.
    pub fn copying(
        ground: Arc<Ground>,
        mut aims: Vec<Aim>,
        from: &Circuit,
        leaf: impl FnMut(&mut Circuit, crate::NodeId, &crate::Node) -> Lit,
    ) -> Problem {
        let (roots, mut circuit) = (aims.iter().flat_map(Aim::conditions).collect_vec(), Circuit::default());
        let copies = from.copy(&roots, &mut circuit, leaf);
        aims.iter_mut()
            .flat_map(|aim| &mut aim.ways)
            .zip(copies)
            .for_each(|(way, copy)| way.condition = copy);
        Problem { ground, circuit, aims }
    }

    /// The same problem with deadlock spelt out in terms of the cells.
    pub fn without_deadlock(&self) -> Problem {
        Problem::copying(self.ground.clone(), self.aims.clone(), &self.circuit, |into, _, leaf| {
            into.adopt_spelt_out(leaf, &self.ground)
        })
    }

    /// Tells the referee of the aims that need no search to be bounded.
    pub fn report_ceilings(&self, referee: &dyn Referee) {
        for aim in &self.aims {
            aim.ceiling().into_iter().for_each(|score| referee.bounded(aim.id, score));
        }
    }
}
