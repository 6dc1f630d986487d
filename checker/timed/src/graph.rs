//! A graph of classes, with numbers for its nodes and its steps.

use indexmap::IndexSet;
use pnc_core::{StateId, StepId, Stop};
use pnc_net::{Binding, Firing, TransitionId};
use pnc_temporal::{NO_STEP, Successor};
use rustc_hash::FxBuildHasher;

use crate::classes::{Classes, Leap, Location};
use crate::observers::Watch;
use crate::search::Search;
use crate::zone::Zone;

pub(crate) struct ClassGraph<'a, 'n> {
    pub classes: Classes<'a, 'n>,
    locations: IndexSet<Location, FxBuildHasher>,
    nodes: IndexSet<(usize, Zone), FxBuildHasher>,
    steps: IndexSet<(TransitionId, Binding), FxBuildHasher>,
    /// By location, the nodes that stand for all classes inside them.
    covers: Vec<Vec<StateId>>,
}

impl<'a, 'n> ClassGraph<'a, 'n> {
    /// Of all classes, found on demand. Its paths are exactly the runs of the net.
    pub fn exact(classes: Classes<'a, 'n>, observers: usize) -> Self {
        let ((location, zone), (locations, nodes, steps, covers)) =
            (classes.initial(vec![Watch::IDLE; observers]), Default::default());
        let mut graph = ClassGraph { classes, locations, nodes, steps, covers };
        graph.add(location, zone);
        graph
    }

    /// Of the classes that no other includes. Each run is a path, but a path may be no run.
    pub fn covering(classes: Classes<'a, 'n>, observers: usize) -> Result<Self, Stop> {
        let (mut graph, mut search) = (ClassGraph::exact(classes, observers), Search::default());
        search.complete(&mut graph.classes, observers)?;
        for (location, zone) in search.uncovered().map(|node| search.class(node)) {
            let node = graph.add(location.clone(), zone.clone());
            graph.covers.resize(graph.locations.len(), Vec::new());
            graph.covers[graph.nodes[node as usize].0].push(node);
        }
        Ok(graph)
    }

    fn add(&mut self, location: Location, zone: Zone) -> StateId {
        let location = self.locations.insert_full(location).0;
        let mut covers = self.covers.get(location).into_iter().flatten().copied();
        let cover = covers.find(|&node| self.zone(node).includes(&zone));
        cover.unwrap_or_else(|| self.nodes.insert_full((location, zone)).0 as StateId)
    }

    /// How many classes have been met.
    pub fn count(&self) -> StateId {
        self.nodes.len() as StateId
    }

    pub fn location(&self, node: StateId) -> &Location {
        &self.locations[self.nodes[node as usize].0]
    }

    pub fn zone(&self, node: StateId) -> &Zone {
        &self.nodes[node as usize].1
    }

    pub fn firing(&self, step: StepId) -> Firing {
        let (transition, binding) = self.steps[step.index()].clone();
        Firing::named(transition, binding)
    }

    pub fn leaps(&mut self, node: StateId) -> Result<Vec<(Leap, Successor)>, Stop> {
        let (location, zone) = &self.nodes[node as usize];
        let location = &self.locations[*location];
        let agenda = self.classes.markings.agenda(location.marking);
        let leaps = self.classes.leaps(location, zone)?;
        let numbered = |(leap, target): (Leap, Location)| {
            let step = leap.offer.map_or(NO_STEP, |offer| {
                let firing = &agenda.offers[offer].firing;
                StepId::at(self.steps.insert_full((firing.transition, firing.binding.clone())).0)
            });
            let state = self.add(target, leap.guard.copied(&leap.sources));
            (leap, Successor { state, step })
        };
        Ok(leaps.into_iter().map(numbered).collect())
    }
}
