//! Builds a run that shows a formula: a shortest path, and then a fair cycle or the run of an inner formula.
//!
//! It follows single states, and gives each step the earliest time that leads nearer to its target.

use itertools::Itertools;
use pnc_core::Stop;
use pnc_net::Witness;
use pnc_temporal::Formulas;

use crate::classes::Leap;
use crate::cycles::Cycles;
use crate::graph::ClassGraph;
use crate::product::{Product, Reach};
use crate::runs::Accepted;
use crate::schedule;
use crate::zone::Zone;

struct Stride {
    /// The state that it leaves, in the product at hand.
    node: usize,
    values: Vec<i64>,
    link: usize,
    leap: Leap,
    wait: i64,
}

struct Walk<'g, 'a, 'n> {
    graph: &'g mut ClassGraph<'a, 'n>,
    strides: Vec<Stride>,
    node: usize,
    values: Vec<i64>,
}

/// The formula must have a run from the initial state.
pub(crate) fn of(graph: &mut ClassGraph, formulas: &Formulas, accepted: &Accepted) -> Result<Witness, Stop> {
    let (mut class, values) = (graph.start.0, vec![0; graph.start.1.last_clock() + 1]);
    let mut walk = Walk { graph, strides: Vec::new(), node: 0, values };
    let (mut pending, mut remarks, mut repeats_from) = (Some(accepted), Vec::new(), None);
    while let Some(Accepted { automaton, starts, product, exits, cycles, reach, inner }) = pending.take() {
        let first = walk.strides.len();
        walk.node = starts.get_index_of(&class).expect("it was asked there");
        walk.approach(product, reach)?;
        for (position, stride) in walk.strides.iter().enumerate().skip(first) {
            let edge = &product.links.items()[stride.link].gate.edge;
            formulas.remark_on(automaton, edge, position, false, &mut remarks);
        }
        class = product.classes[walk.node];
        if let Some((_, exit)) = exits.iter().find(|(node, it)| *node == walk.node && it.admits(&walk.values))
        {
            let formula = formulas.remark_on(automaton, &exit.edge, walk.strides.len(), true, &mut remarks);
            pending = formula.map(|formula| &inner[&formula]);
        } else {
            let entered = cycles.iter().find_map(|it| Some((it, it.members.binary_search(&walk.node).ok()?)));
            let (cycles, node) = entered.expect("a target is an exit or among cycles");
            walk.node = node;
            repeats_from = Some(walk.go_round(cycles)?);
        }
    }
    // The steps of a run that has ended are no moves.
    if let Some(end) = walk.strides.iter().position(|stride| stride.leap.offer.is_none()) {
        walk.strides.truncate(end + 1);
        repeats_from = Some(end);
    }
    let waits = walk.strides.iter().map(|stride| (&stride.leap, stride.wait));
    let witness = schedule::of_waits(&walk.graph.classes, waits);
    remarks.iter_mut().for_each(|remark| remark.after = remark.after.min(witness.moves.len()));
    Ok(Witness { repeats_from, remarks, ..witness })
}

impl Walk<'_, '_, '_> {
    /// Takes a link into the nearest of its targets that it can, as soon as it can.
    fn advance<'z, I: Iterator<Item = (usize, &'z Zone)>>(
        &mut self,
        product: &Product,
        targets: impl Fn(usize, usize) -> I,
    ) -> Result<(), Stop> {
        self.graph.classes.spend(size_of::<Stride>() as u64)?;
        let mut possible = Vec::new();
        for (position, link) in (product.links.start(self.node)..).zip(&product.links[self.node]) {
            let leap = product.leap(self.graph, link)?;
            for (distance, zone) in targets(position, link.to).filter(|_| link.gate.admits(&self.values)) {
                let wait = leap.guard_into(zone).and_then(|guard| guard.shortest_wait(&self.values));
                possible.extend(wait.map(|wait| (distance, wait, position)));
            }
        }
        let (_, wait, position) = possible.into_iter().min().expect("the state was found from its target");
        let link = &product.links.items()[position];
        let leap = product.leap(self.graph, link)?.clone();
        let after = leap.values_after(&self.values, wait);
        let (node, values) =
            (std::mem::replace(&mut self.node, link.to), std::mem::replace(&mut self.values, after));
        self.strides.push(Stride { node, values, link: position, leap, wait });
        Ok(())
    }

    fn approach(&mut self, product: &Product, reach: &Reach) -> Result<(), Stop> {
        while reach.distance(self.node, &self.values) != Some(0) {
            self.advance(product, |_, to| reach.rings[to].iter().map(|(distance, zone)| (*distance, zone)))?;
        }
        Ok(())
    }

    /// Meets all demands, again and again, until there is a way back to where a round began. Gives the start of the cycle.
    fn go_round(&mut self, cycles: &Cycles) -> Result<usize, Stop> {
        let able: Vec<Reach> = cycles.demands.iter().map(|it| cycles.able(self.graph, it)).try_collect()?;
        let (entry, mut detour) = (self.strides.len(), 0);
        let mut start = loop {
            let (start, home) = (self.strides.len(), vec![(self.node, Zone::point(&self.values))]);
            self.meet_demands(cycles, &able)?;
            // The earliest times alone may drift by a unit in each round, and take as many rounds to repeat.
            let back =
                cycles.product.reach(self.graph, home, |states| states[self.node].contains(&self.values))?;
            if back.distance(self.node, &self.values).is_some() {
                self.approach(&cycles.product, &back)?;
                break start;
            }
            (0..detour).try_for_each(|_| self.meet_demands(cycles, &able))?;
            detour = 2 * detour + usize::from(start > entry);
        };
        let moment = |stride: &Stride| {
            (
                self.graph.location(cycles.product.classes[stride.node]),
                stride.values.clone(),
                stride.leap.offer,
                stride.wait,
            )
        };
        // The run may have come onto its cycle before a round began.
        while start > entry && self.strides.last().map(moment) == Some(moment(&self.strides[start - 1])) {
            self.strides.pop();
            start -= 1;
        }
        Ok(start)
    }

    /// The nearest first. One that is out of reach is a strong duty that will never be enabled again.
    fn meet_demands(&mut self, cycles: &Cycles, able: &[Reach]) -> Result<(), Stop> {
        let (first, mut open) = (self.strides.len(), cycles.demands.iter().zip(able).collect_vec());
        loop {
            open.retain(|(demand, reach)| {
                let meets = |it: &Stride| demand.links[it.link] || demand.is_met_in(it.node, &it.values);
                !self.strides[first..].iter().any(meets)
                    && !demand.is_met_in(self.node, &self.values)
                    && reach.distance(self.node, &self.values).is_some()
            });
            let nearest = open.iter().min_by_key(|(_, reach)| reach.distance(self.node, &self.values));
            let Some((demand, reach)) = nearest else { return Ok(()) };
            self.approach(&cycles.product, reach)?;
            if !demand.is_met_in(self.node, &self.values) {
                self.advance(&cycles.product, |link, to| {
                    cycles.states[to].zones().iter().filter(move |_| demand.links[link]).map(|zone| (0, zone))
                })?;
            }
        }
    }
}
