//! The states of a product from which a run can go round for ever, be accepted and be fair.
//!
//! In each strongly connected component, the states that cannot meet a demand once more are dropped until
//! none is left to drop (Kesten, Pnueli and Raviv, "Algorithmic Verification of Linear Temporal Logic
//! Specifications", 1998). That time grows is one of the automaton's promises.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use pnc_core::{Jagged, Stop};
use pnc_net::{Clock, Duty};

use crate::federation::Federation;
use crate::graph::ClassGraph;
use crate::markings::MarkingId;
use crate::product::{Link, Product, Reach};

/// What a run must do again and again.
pub(crate) struct Demand {
    /// For each link, whether it meets the demand.
    pub links: Vec<bool>,
    /// Only for a duty.
    fairness: Option<Fairness>,
}

struct Fairness {
    is_strong: bool,
    /// By node, the states in which its binding could be the next to fire.
    enabled: Vec<Federation>,
}

impl Demand {
    /// A weak duty is also met by a state in which it is not enabled.
    pub fn is_met_in(&self, node: usize, values: &[i64]) -> bool {
        self.fairness.as_ref().is_some_and(|it| !it.is_strong && !it.enabled[node].contains(values))
    }
}

/// A component that has such states. Its own nodes are numbered from 0.
pub(crate) struct Cycles {
    /// Their numbers in the whole product, in order.
    pub members: Vec<usize>,
    pub product: Product,
    pub demands: Vec<Demand>,
    pub states: Vec<Federation>,
}

/// A firing by its marking and its offer. None where a run ends.
type Offered = Option<(MarkingId, usize)>;

/// Those of each component of a product.
pub(crate) fn all(graph: &mut ClassGraph, whole: &Product, is_fair: bool) -> Result<Vec<Cycles>, Stop> {
    let targets: Jagged<u32> = whole.links.iter().map(|all| all.iter().map(|link| link.to as u32)).collect();
    let (components, mut found) = (targets.components(), Vec::new());
    let groups = Jagged::grouped(components.len(), components.iter().map(|&it| it as usize).zip(0..));
    for members in groups.iter() {
        let inner =
            |node: usize| whole.links[node].iter().filter(|it| components[it.to] == components[it.from]);
        let postponed = members.iter().flat_map(|&node| inner(node)).map(|link| link.gate.edge.postpones);
        if postponed.reduce(|one, other| one & other) != Some(0) {
            continue;
        }
        let members = members.iter().copied().sorted_unstable().collect_vec();
        let own = |node: usize| members.binary_search(&node).expect("it is in the component");
        let renumbered = |link: &Link| Link { from: own(link.from), to: own(link.to), ..link.clone() };
        let links = members.iter().map(|&node| inner(node).map(renumbered)).collect();
        let product = Product::new(members.iter().map(|&node| whole.classes[node]).collect(), links);
        let cycles = Cycles { members, product, demands: Vec::new(), states: Vec::new() };
        found.extend(cycles.narrowed(graph, is_fair)?);
    }
    Ok(found)
}

impl Cycles {
    fn narrowed(mut self, graph: &mut ClassGraph, is_fair: bool) -> Result<Option<Cycles>, Stop> {
        let mut firings = Vec::new();
        for link in self.product.links.items() {
            let class = self.product.classes[link.from];
            firings.push(graph.ways(class)?[link.way].offer.map(|it| (graph.location(class).marking, it)));
        }
        let renewals = renewals(graph, &firings)?;
        if renewals.iter().any(|renewal| !renewal.links.contains(&true)) {
            return Ok(None);
        }
        let mut demands = self.promises();
        if is_fair {
            demands.extend(self.duties(graph, &firings)?);
        }
        let whole = |&class: &usize| Federation::from_iter([graph.zone(class).clone()]);
        self.states = self.product.classes.iter().map(whole).collect();
        for round in 0.. {
            let mut has_shrunk = false;
            // Renewals follow from the promises, but those may take a round for each firing to show it.
            for demand in demands.iter().chain(renewals.iter().filter(|_| round >= 2)) {
                has_shrunk |= self.narrow(graph, demand)?;
                if self.states.iter().all(Federation::is_empty) {
                    return Ok(None);
                }
            }
            if !has_shrunk {
                break;
            }
        }
        Ok(Some(Cycles { demands, ..self }))
    }

    /// There is at least one, so that a run must go on.
    fn promises(&self) -> Vec<Demand> {
        let postponed = self.product.links.items().iter().map(|link| link.gate.edge.postpones);
        let ever = postponed.clone().fold(0, |one, other| one | other);
        let bits = (0..64).map(|bit| 1u64 << bit).filter(|bit| ever & bit != 0).pad_using(1, |_| 0);
        let kept = bits.map(|bit| postponed.clone().map(|own| own & bit == 0).collect_vec()).unique();
        kept.map(|links| Demand { links, fairness: None }).collect()
    }

    fn duties(&self, graph: &mut ClassGraph, firings: &[Offered]) -> Result<Vec<Demand>, Stop> {
        let mut duties = BTreeMap::<Duty, (BTreeSet<Offered>, Vec<Federation>)>::new();
        let nobody = || (BTreeSet::new(), vec![Federation::default(); self.members.len()]);
        for (node, &class) in self.product.classes.iter().enumerate() {
            graph.classes.spend(0)?;
            let (net, marking) = (graph.classes.markings.net, graph.location(class).marking);
            let agenda = graph.classes.markings.agenda(marking);
            for leap in graph.leaps(class)? {
                for duty in leap.offer.into_iter().flat_map(|offer| agenda.offers[offer].firing.duties(net)) {
                    let (fulfilling, enabled) = duties.entry(duty).or_insert_with(nobody);
                    fulfilling.insert(leap.offer.map(|offer| (marking, offer)));
                    enabled[node].add(leap.guard.clone().before_waiting());
                }
            }
        }
        let demand = |(duty, (fulfilling, enabled)): (Duty, (BTreeSet<Offered>, _))| Demand {
            links: firings.iter().map(|firing| fulfilling.contains(firing)).collect(),
            fairness: Some(Fairness { is_strong: duty.is_strong, enabled }),
        };
        Ok(duties.into_iter().map(demand).collect())
    }

    /// The states that can meet a demand and stay among those that are left.
    pub fn able(&self, graph: &mut ClassGraph, demand: &Demand) -> Result<Reach, Stop> {
        let mut targets = Vec::new();
        for (link, _) in self.product.links.items().iter().zip(&demand.links).filter(|(_, meets)| **meets) {
            for zone in self.states[link.to].zones() {
                targets.extend(self.product.before(graph, link, zone)?.into_iter().map(|it| (link.from, it)));
            }
        }
        if let Some(Fairness { is_strong: false, enabled }) = &demand.fairness {
            for (node, (states, enabled)) in self.states.iter().zip(enabled).enumerate() {
                graph.classes.spend(0)?;
                targets.extend(states.without(enabled).zones().iter().map(|zone| (node, zone.clone())));
            }
        }
        self.product.reach(graph, targets, |_| false)
    }

    /// Tells whether it dropped a state. Whatever can reach a state that is left is left too, so none comes back.
    fn narrow(&mut self, graph: &mut ClassGraph, demand: &Demand) -> Result<bool, Stop> {
        let mut has_shrunk = false;
        for (node, able) in self.able(graph, demand)?.states.into_iter().enumerate() {
            graph.classes.spend(0)?;
            let states = &mut self.states[node];
            if states.zones().iter().all(|zone| able.covers(zone)) {
                continue;
            }
            let Some(Fairness { is_strong: true, enabled }) = &demand.fairness else {
                (*states, has_shrunk) = (able, true);
                continue;
            };
            let neglected = enabled[node].without(&able);
            if neglected.zones().iter().any(|zone| states.parts_of(zone).next().is_some()) {
                (*states, has_shrunk) = (states.without(&neglected), true);
                self.product.permitted[node] = Some(states.clone());
            }
        }
        Ok(has_shrunk)
    }
}

/// As time grows, each clock that has an upper bound stops or restarts again and again.
fn renewals(graph: &mut ClassGraph, firings: &[Offered]) -> Result<Vec<Demand>, Stop> {
    let mut lasting = BTreeMap::<Clock, BTreeSet<Offered>>::new();
    for &(marking, offer) in firings.iter().flatten().unique() {
        graph.classes.spend(0)?;
        let agenda = graph.classes.markings.agenda(marking);
        for &kept in graph.classes.markings.arrival(marking, offer)?.kept.iter().flatten() {
            if agenda.clocks[kept].most.is_some() {
                lasting.entry(agenda.clocks[kept].clone()).or_default().insert(Some((marking, offer)));
            }
        }
    }
    let renewing = |keeping: BTreeSet<Offered>| firings.iter().map(|it| !keeping.contains(it)).collect();
    Ok(lasting.into_values().map(|keeping| Demand { links: renewing(keeping), fairness: None }).collect())
}
