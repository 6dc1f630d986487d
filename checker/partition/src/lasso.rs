//! Builds a run that shows a formula: a shortest way to the fair nodes, and then a walk among them that pays
//! all its debts and comes home. A walk that cannot has sunk to a lower component, and starts again there.

use fixedbitset::FixedBitSet;
use pnc_core::{StateId, StepId, Stop};
use pnc_net::{Remark, Witness};
use pnc_temporal::{Atom, FormulaId, NO_STEP};
use serde::{Deserialize, Serialize};

use crate::product::{Arc, Node, Product, Solver};
use crate::search::{Search, expand_again};

/// A shard, and one of its nodes.
type Spot = (usize, Node);

/// An arc, as all shards can read it.
#[derive(Serialize, Deserialize)]
struct Hop {
    to: Spot,
    /// The source of the automaton's edge, and its position there.
    edge: (usize, usize),
    /// The description of its step, if the model tells it.
    step: Option<String>,
    kept: Vec<u64>,
    owed: Vec<u64>,
}

fn lost() -> Stop {
    Stop::beyond("its trace could not be followed among the workers")
}

impl Solver<'_> {
    /// The formula must have a run from the initial state. Only the leader gets it.
    pub fn witness(&mut self, search: &mut Search, formula: FormulaId) -> Result<Option<Witness>, Stop> {
        let home = (!search.layers.ids(0).is_empty()).then_some((search.mesh.index(), 0));
        // Each state by its shard and its position, with the step to it.
        let mut path: Vec<((usize, usize), Option<String>)> = vec![(search.mesh.share(home)?, None)];
        let (mut remarks, mut repeats_from, mut pending) = (Vec::<Remark>::new(), None, Some(formula));
        while let Some(formula) = pending.take() {
            let product = self.product(search, formula)?;
            let (automaton, width, fair) =
                (&product.automaton, product.width(), product.fair_nodes(search.mesh)?);
            let ((shard, state), ends) = (path[path.len() - 1].0, &fair | &product.sinks());
            let mut here = (shard, state * width);
            let is_there = search.mesh.any(shard == search.mesh.index() && ends.contains(here.1))?;
            let stem = if is_there {
                Some(Vec::new())
            } else {
                way(search, &product, here, ends, |_| true, |_| true)?
            };
            for Hop { to, edge: (source, position), step, .. } in stem.ok_or_else(lost)? {
                let edge = &automaton.edges[source][position];
                let is_of_step = |(at, _)| matches!(self.formulas.atom(automaton.atoms[at]), Atom::Step(_));
                let takes_no_step = automaton.sink == Some(edge.target) && !edge.literals().any(is_of_step);
                pending =
                    self.formulas.remark_on(automaton, edge, path.len() - 1, takes_no_step, &mut remarks);
                path.extend((!takes_no_step).then_some(((to.0, to.1 / width), step)));
                here = to;
            }
            if automaton.sink != Some((here.1 % width) as u32) {
                let (hops, start) = cycle(search, &product, here, &fair)?;
                repeats_from = Some(path.len() - 1 + start);
                path.extend(hops.into_iter().map(|hop| ((hop.to.0, hop.to.1 / width), hop.step)));
            }
        }
        let mut states = Vec::new();
        for &((shard, id), _) in &path {
            let own = (shard == search.mesh.index()).then(|| search.layers.states.store.state(id as StateId));
            states.push(search.mesh.share(own)?);
        }
        if !search.mesh.is_leader() {
            return Ok(None);
        }
        let (mut expander, mut steps) = (search.model.expander(), Vec::new());
        for (position, (_, step)) in path[1..].iter().enumerate() {
            expand_again(&mut *expander, &states[position])?;
            // The steps of a run that has ended are no moves.
            if expander.successors().is_empty() {
                repeats_from = Some(position);
                states.truncate(position + 1);
                remarks.iter_mut().for_each(|remark| remark.after = remark.after.min(position));
                break;
            } else if step.is_some() {
                let mut edges = expander.successors().chunks(search.model.words()).zip(expander.steps());
                let same =
                    edges.find(|(to, own)| *to == states[position + 1] && describe(search, **own) == *step);
                steps.push(*same.ok_or_else(lost)?.1);
            }
        }
        let (moves, repeats_from) = search.model.run(&states, &steps, repeats_from)?;
        Ok(Some(Witness { moves, repeats_from, remarks, timeline: None }))
    }
}

/// Each shard numbers the steps as it meets them.
fn describe(search: &Search, step: StepId) -> Option<String> {
    (step != NO_STEP).then(|| format!("{:?}", search.model.step(step)))
}

/// A walk from a fair node, and the hop at which its cycle starts.
fn cycle(
    search: &mut Search,
    product: &Product,
    mut here: Spot,
    fair: &FixedBitSet,
) -> Result<(Vec<Hop>, usize), Stop> {
    let (mut walk, mut start, mut entry) = (Vec::<Hop>::new(), 0, here);
    let is_inside = |arc: &Arc| arc.edge.may_repeat && fair.contains(arc.from);
    loop {
        let debt = |word: usize| {
            let all =
                |of: fn(&Hop) -> &Vec<u64>| walk[start..].iter().fold(0, |all, hop| all | of(hop)[word]);
            if word == 0 { !all(|hop| &hop.kept) } else { all(|hop| &hop.owed) & !all(|hop| &hop.kept) }
        };
        let debts: Vec<u64> = (0..product.obligation_words()).map(debt).collect();
        let hops = if debts.iter().any(|&debt| debt != 0) {
            let pays =
                |arc: &Arc| debts.iter().enumerate().any(|(word, debt)| debt & product.kept(word, arc) != 0);
            way(search, product, here, fair.clone(), is_inside, pays)?
        } else if here != entry {
            let mut home = product.no_nodes();
            home.extend((entry.0 == search.mesh.index()).then_some(entry.1));
            way(search, product, here, home, is_inside, |_| true)?
        } else {
            return Ok((walk, start));
        };
        match hops {
            Some(hops) => {
                here = hops[hops.len() - 1].to;
                walk.extend(hops);
            }
            None if start == walk.len() => return Err(lost()),
            None => (start, entry) = (walk.len(), here),
        }
    }
}

/// A shortest way by allowed arcs, of which there is at least one. The last may end it, and leads to one of `ends`.
fn way(
    search: &mut Search,
    product: &Product,
    mut from: Spot,
    mut ends: FixedBitSet,
    is_allowed: impl Fn(&Arc) -> bool,
    may_end: impl Fn(&Arc) -> bool,
) -> Result<Option<Vec<Hop>>, Stop> {
    search.mesh.control.ensure_room((ends.len() * size_of::<Option<Arc>>()) as u64)?;
    let (mut next, here, mut length) = (vec![None; ends.len()], search.mesh.index(), 0);
    loop {
        let all = search.mesh.gather(&(from.0 == here && next[from.1].is_some(), ends.is_clear()))?;
        if all.iter().any(|(has_arrived, _)| *has_arrived) {
            break;
        } else if all.iter().all(|(_, is_stuck)| *is_stuck) {
            return Ok(None);
        }
        let nearer = std::mem::replace(&mut ends, product.no_nodes());
        product.flood(
            search.mesh,
            nearer,
            |_| 0,
            |arc, _| {
                if next[arc.from].is_none() && is_allowed(&arc) && (length > 0 || may_end(&arc)) {
                    next[arc.from] = Some(arc);
                    ends.insert(arc.from);
                }
                false
            },
        )?;
        length += 1;
    }
    let mut hops = Vec::new();
    for _ in 0..length {
        let own = (from.0 == here).then(|| next[from.1]).flatten().map(|arc| Hop {
            to: arc.to,
            edge: (arc.edge.source, arc.edge.position),
            step: describe(search, arc.step),
            kept: (0..product.obligation_words()).map(|word| product.kept(word, &arc)).collect(),
            owed: (0..product.obligation_words()).map(|word| product.owed(word, arc.state)).collect(),
        });
        let hop: Hop = search.mesh.share(own)?;
        from = hop.to;
        hops.push(hop);
    }
    Ok(Some(hops))
}
