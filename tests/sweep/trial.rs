//! What a method is given: a net with what is known of it, and its own random choices and notes.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use pnc_core::{Control, Limits, Resources};
use pnc_net::{Expr, Net};
use pnc_symmetry::Symmetries;

use super::flat::Flat;
use super::symmetries::stays_abridged;
use crate::support::answers::Answers;
use crate::support::oracle::{Graph, Oracle};

pub struct Case<'a> {
    pub text: &'a str,
    pub net: &'a Arc<Net>,
    pub graph: &'a Graph<'a>,
    pub answers: Answers<'a>,
    /// The parts of the properties that are about one state.
    pub probes: Vec<Expr>,
    flat: OnceCell<Option<Flat>>,
    symmetries: OnceCell<Symmetries>,
    abridging: OnceCell<Option<bool>>,
}

impl<'a> Case<'a> {
    pub fn new(text: &'a str, net: &'a Arc<Net>, graph: &'a Graph<'a>) -> Case<'a> {
        let (mut oracle, probes) = (Oracle::of(graph), crate::engines::probes(net));
        oracle.most_arcs = 30_000;
        let (flat, symmetries, abridging) = Default::default();
        Case { text, net, graph, answers: Answers::new(oracle), probes, flat, symmetries, abridging }
    }

    /// None if the net has no small unfolding.
    pub fn flat(&self) -> Option<&Flat> {
        self.flat.get_or_init(|| Flat::of(self)).as_ref()
    }

    /// With those of its arrays, and abridged wherever they can be. None if there are none.
    pub fn symmetries(&self) -> Option<&Symmetries> {
        let find = || Symmetries::of(self.net, Some(0)).with_arrays(std::iter::empty());
        Some(self.symmetries.get_or_init(find)).filter(|it| !it.is_trivial())
    }

    /// As [`stays_abridged`].
    pub fn abridging(&self) -> Option<bool> {
        *self.abridging.get_or_init(|| stays_abridged(self))
    }
}

pub struct Trial {
    pub random: Rng,
    /// The parts of the method that took part, each with whether it came to something. The whole has no name.
    pub notes: BTreeMap<&'static str, bool>,
}

impl Trial {
    pub fn new(seed: u64) -> Trial {
        Trial { random: Rng::with_seed(seed), notes: BTreeMap::new() }
    }

    pub fn note(&mut self, part: &'static str, has_decided: bool) {
        *self.notes.entry(part).or_default() |= has_decided;
    }
}

/// Its limits only keep an engine that has gone astray from holding up the other seeds.
pub fn patient(threads: usize) -> Control {
    let limits = Limits { threads: Some(threads), memory: Some(16 << 30), time: None };
    Control::new(&Resources::new(limits), threads).for_at_most(Duration::from_secs(60))
}

/// For a method that need not end by itself. Whatever it has found by then must be right.
pub fn brief(microseconds: u64) -> Control {
    patient(1).for_at_most(Duration::from_micros(microseconds))
}
