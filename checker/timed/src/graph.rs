//! The classes that no other includes, and the leaps between them.
//!
//! Each run is a path. A path may be no run, as a leap is open to only some states of its class.

use std::rc::Rc;

use pnc_core::Stop;
use rustc_hash::FxHashMap;

use crate::classes::{Classes, Leap, Location};
use crate::observers::Watch;
use crate::search::Search;
use crate::zone::Zone;

/// A leap without its zone.
#[derive(Clone, Copy)]
pub(crate) struct Way {
    pub offer: Option<usize>,
    pub to: usize,
}

pub(crate) struct ClassGraph<'a, 'n> {
    pub classes: Classes<'a, 'n>,
    search: Search,
    /// The class of the initial state, and that state.
    pub start: (usize, Zone),
    ways: FxHashMap<usize, Rc<[Way]>>,
    /// They are large, and most questions need those of few classes.
    leaps: FxHashMap<usize, Vec<Leap>>,
}

impl<'a, 'n> ClassGraph<'a, 'n> {
    /// With so many observers, which start idle.
    pub fn new(mut classes: Classes<'a, 'n>, observers: usize) -> Result<Self, Stop> {
        let ((location, zone), mut search) =
            (classes.initial(vec![Watch::IDLE; observers]), Search::default());
        search.add(location.clone(), zone.clone(), None);
        while let Some(node) = search.next_node() {
            search.leave(node, &mut classes, |_, _| {})?;
        }
        let start = (search.cover(&location, &zone), zone);
        Ok(ClassGraph { classes, search, start, ways: FxHashMap::default(), leaps: FxHashMap::default() })
    }

    pub fn location(&self, class: usize) -> &Location {
        self.search.class(class).0
    }

    pub fn zone(&self, class: usize) -> &Zone {
        self.search.class(class).1
    }

    pub fn ways(&mut self, class: usize) -> Result<Rc<[Way]>, Stop> {
        if !self.ways.contains_key(&class) {
            let (location, zone) = self.search.class(class);
            let way = |(leap, target): (Leap, Location)| Way {
                offer: leap.offer,
                to: self.search.cover(&target, &leap.guard.copied(&leap.sources)),
            };
            self.ways.insert(class, self.classes.leaps(location, zone)?.into_iter().map(way).collect());
        }
        Ok(self.ways[&class].clone())
    }

    /// In the order of the ways.
    pub fn leaps(&mut self, class: usize) -> Result<&[Leap], Stop> {
        if !self.leaps.contains_key(&class) {
            let (location, zone) = self.search.class(class);
            let leaps: Vec<_> =
                self.classes.leaps(location, zone)?.into_iter().map(|(leap, _)| leap).collect();
            self.classes.spend(leaps.iter().map(|leap| leap.guard.bytes()).sum())?;
            self.leaps.insert(class, leaps);
        }
        Ok(&self.leaps[&class])
    }
}
