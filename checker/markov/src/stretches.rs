//! Fixed delays, as stretches of time that end whatever happens in them.
//!
//! A state is inside a stretch or outside all. One begins in an instant state outside, whose only edge leads to
//! a state inside that takes time. An edge between two states inside lets it go on, and an edge that leads
//! outside calls it off. The first edge of a state that takes time inside is no rate: it is taken at the end.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::OnceLock;

use itertools::Itertools;
use pnc_core::{Jagged, Stop};
use pnc_net::Number;

use crate::stages::Staged;
use crate::{Process, Set};

#[derive(Default)]
pub(crate) struct Stretches {
    /// All that differ, from the shortest on.
    pub lengths: Vec<Number>,
    /// For each length, the states inside.
    pub members: Jagged<usize>,
    /// For each state, the position of its length.
    positions: Vec<Option<u32>>,
    pub staged: OnceLock<Result<Box<Staged>, Stop>>,
}

impl Process {
    /// For each state, the length of the stretch that it is in. Those must be positive and vetted.
    pub fn set_stretches(&mut self, of_states: &[Option<&Number>]) {
        let lengths = of_states.iter().flatten().unique().sorted().map(|&it| it.clone()).collect_vec();
        let position = |length: &Number| lengths.partition_point(|other| other < length) as u32;
        let positions = of_states.iter().map(|length| length.map(position)).collect_vec();
        let inside = positions.iter().enumerate().filter_map(|(state, at)| Some(((*at)? as usize, state)));
        let members = Jagged::grouped(lengths.len(), inside);
        self.stretches = Stretches { lengths, members, positions, staged: OnceLock::new() };
    }

    pub(crate) fn has_stretches(&self) -> bool {
        !self.stretches.lengths.is_empty()
    }

    /// The position of its length.
    pub(crate) fn stretch(&self, state: usize) -> Option<usize> {
        self.stretches.positions[state].map(|position| position as usize)
    }

    /// The state inside, if a stretch begins here.
    pub(crate) fn beginning(&self, state: usize) -> Option<usize> {
        let first = self.targets[state][0] as usize;
        (self.stretch(state).is_none() && self.stretch(first).is_some()).then_some(first)
    }

    /// The state outside, if a stretch can end here.
    pub(crate) fn ending(&self, state: usize) -> Option<usize> {
        (self.stretch(state).is_some() && !self.instant[state]).then(|| self.targets[state][0] as usize)
    }

    /// No run comes to one of some states sooner, as the end of a stretch takes its whole length.
    pub(crate) fn earliest(&self, is_wanted: impl Fn(usize) -> bool) -> Option<Number> {
        let (mut seen, mut waiting) =
            (Set::with_capacity(self.states()), BinaryHeap::from([Reverse((Number::ZERO, 0))]));
        while let Some(Reverse((time, state))) = waiting.pop() {
            if is_wanted(state) {
                return Some(time);
            } else if !seen.put(state) {
                let end = self.ending(state).zip(self.stretch(state));
                waiting
                    .extend(end.map(|(target, at)| Reverse((&time + &self.stretches.lengths[at], target))));
                waiting.extend(self.races(state).map(|(target, _)| Reverse((time.clone(), target))));
            }
        }
        None
    }

    /// Its edges without that of the end.
    #[inline]
    pub(crate) fn races(&self, state: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
        self.edges(state).skip(usize::from(self.ending(state).is_some()))
    }
}
