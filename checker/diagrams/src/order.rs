//! Proposes groups of cells to be the variables, and orders for them.
//!
//! A diagram stays small where the cells of each action and of each invariant are close together.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use itertools::Itertools;
use pnc_core::{Control, Jagged, Stop};
use pnc_ground::{CellId, Ground};
use pnc_structure::Invariant;

use crate::sifting::Sifter;

/// The groups, from the bottom to the top.
pub(crate) type Order = Vec<Vec<CellId>>;

/// The groups as the vertices of a hypergraph.
struct Ties {
    groups: Vec<Vec<CellId>>,
    /// First those of the actions, and then those of the invariants.
    edges: Jagged<u32>,
    weights: Vec<f64>,
    actions: usize,
    edges_of: Jagged<u32>,
}

/// Cells of which at most one holds a token make one variable, such as all the positions of one vehicle.
fn exclusive_groups(cells: usize, invariants: &[Invariant]) -> Vec<Vec<CellId>> {
    let is_one_token = |it: &&Invariant| it.total == 1 && it.weights.iter().all(|(_, weight)| *weight > 0);
    let (mut taken, mut groups) = (vec![false; cells], Vec::new());
    let mut shares = vec![0usize; cells];
    invariants
        .iter()
        .filter(is_one_token)
        .flat_map(|it| &it.weights)
        .for_each(|(cell, _)| shares[cell.index()] += 1);
    // A lock's invariant runs through the cells of many processes, which belong with their own.
    let sharing = |it: &&Invariant| {
        let shared: usize = it.weights.iter().map(|(cell, _)| shares[cell.index()] - 1).sum();
        (1024 * shared / it.weights.len(), it.weights.len())
    };
    for invariant in invariants.iter().filter(is_one_token).sorted_by_cached_key(sharing) {
        if invariant.weights.iter().all(|(cell, _)| !taken[cell.index()]) {
            invariant.weights.iter().for_each(|(cell, _)| taken[cell.index()] = true);
            groups.push(invariant.weights.iter().map(|(cell, _)| *cell).collect_vec());
        }
    }
    groups.extend(CellId::up_to(cells).filter(|cell| !taken[cell.index()]).map(|cell| vec![cell]));
    groups.sort_unstable();
    groups
}

fn positions(order: &[u32]) -> Vec<u32> {
    let mut positions = vec![0; order.len()];
    order.iter().zip(0..).for_each(|(&vertex, position)| positions[vertex as usize] = position);
    positions
}

impl Ties {
    fn new(groups: Vec<Vec<CellId>>, ground: &Ground, invariants: &[Invariant]) -> Ties {
        let mut group_of = vec![0; ground.cell_count()];
        groups
            .iter()
            .zip(0..)
            .for_each(|(cells, group)| cells.iter().for_each(|cell| group_of[cell.index()] = group));
        let edge = |cells: &mut dyn Iterator<Item = CellId>| {
            Some(cells.map(|cell| group_of[cell.index()]).sorted_unstable().dedup().collect_vec())
                .filter(|edge| edge.len() > 1)
        };
        let mut edges: Jagged<u32> = ground
            .actions()
            .filter_map(|(_, action)| edge(&mut action.cells().into_iter()))
            .sorted_unstable()
            .dedup()
            .collect();
        let actions = edges.len();
        invariants
            .iter()
            .filter_map(|it| edge(&mut it.weights.iter().map(|(cell, _)| *cell)))
            .for_each(|edge| edges.push(edge));
        // Together the invariants pull as hard as the actions do.
        let pull = (edges.start(actions) as f64 / (edges.items().len() - edges.start(actions)).max(1) as f64)
            .max(1.0);
        let weights = (0..edges.len()).map(|edge| if edge < actions { 1.0 } else { pull }).collect();
        let pairs = edges
            .iter()
            .zip(0..)
            .flat_map(|(vertices, edge)| vertices.iter().map(move |&vertex| (vertex as usize, edge)));
        Ties { edges_of: Jagged::grouped(groups.len(), pairs), groups, edges, weights, actions }
    }

    /// The lowest and the highest position of each edge.
    fn extents(&self, order: &[u32]) -> impl Iterator<Item = (u32, u32)> {
        let positions = positions(order);
        self.edges.iter().map(move |edge| {
            edge.iter().map(|&vertex| positions[vertex as usize]).minmax().into_option().unwrap_or_default()
        })
    }

    fn cost(&self, order: &[u32]) -> f64 {
        let spans = self.extents(order).map(|(low, high)| f64::from(high - low)).collect_vec();
        let (of_actions, of_invariants) = spans.split_at(self.actions);
        (1.0 + of_actions.iter().sum::<f64>()) * (1.0 + of_invariants.iter().sum::<f64>())
    }

    /// Moves each vertex to the centre of its edges, again and again: FORCE (Aloul, Markov and Sakallah, 2003).
    fn pulled_together(&self, mut order: Vec<u32>, control: &Control) -> Result<Vec<u32>, Stop> {
        let (mut best, mut idle) = ((self.cost(&order), order.clone()), 0);
        for _ in 0..(4_000_000 / (1 + self.edges.items().len())).clamp(4, 100) {
            control.poll()?;
            let positions = positions(&order);
            let centre = |edge: &[u32]| {
                edge.iter().map(|&vertex| f64::from(positions[vertex as usize])).sum::<f64>()
                    / edge.len() as f64
            };
            let centres = self.edges.iter().map(centre).collect_vec();
            let target = |(edges, &own): (&[u32], &u32)| {
                let pulls = edges.iter().map(|&edge| (centres[edge as usize], self.weights[edge as usize]));
                let (sum, weight) = pulls
                    .fold((0.0, 0.0), |(sum, all), (centre, weight)| (sum + centre * weight, all + weight));
                if edges.is_empty() { f64::from(own) } else { sum / weight }
            };
            let targets = self.edges_of.iter().zip(&positions).map(target).collect_vec();
            order.sort_by(|a, b| targets[*a as usize].total_cmp(&targets[*b as usize]));
            let cost = self.cost(&order);
            (best, idle) = if cost < best.0 { ((cost, order.clone()), 0) } else { (best, idle + 1) };
            if idle == 6 {
                break;
            }
        }
        Ok(best.1)
    }

    fn sifted(&self, order: Vec<u32>) -> Vec<u32> {
        const MOST_WORK: usize = 1_500_000;
        let extents = self.extents(&order).collect();
        Sifter { edges_of: &self.edges_of, weights: &self.weights, order, extents }.sifted(MOST_WORK)
    }

    /// Always takes next the vertex whose edges are most nearly complete.
    fn grown_from(&self, first: u32) -> Vec<u32> {
        const WIDEST_EDGE: usize = 64;
        let count = self.groups.len();
        let (mut order, mut placed, mut pulls) = (Vec::new(), vec![false; count], vec![0.0; count]);
        let all_pull = |edges: &[u32]| edges.iter().map(|&edge| self.weights[edge as usize]).sum::<f64>();
        let all_pulls = self.edges_of.iter().map(all_pull).collect_vec();
        let mut waiting: BinaryHeap<_> =
            (0..count as u32).map(|vertex| (u64::from(vertex == first), 0, Reverse(vertex))).collect();
        while let Some((_, _, Reverse(vertex))) = waiting.pop() {
            if std::mem::replace(&mut placed[vertex as usize], true) {
                continue;
            }
            order.push(vertex);
            for &edge in &self.edges_of[vertex as usize] {
                let members = &self.edges[edge as usize];
                for &other in members
                    .iter()
                    .take_while(|_| members.len() <= WIDEST_EDGE)
                    .filter(|&&other| !placed[other as usize])
                {
                    pulls[other as usize] += self.weights[edge as usize] / (members.len() - 1) as f64;
                    let share = pulls[other as usize] / all_pulls[other as usize];
                    waiting.push(((share * 1e9) as u64 + 2, order.len(), Reverse(other)));
                }
            }
        }
        order
    }

    fn starts(&self, hints: &[Vec<u64>]) -> Vec<Vec<u32>> {
        let natural = (0..self.groups.len() as u32).collect_vec();
        let hinted = |keys: &Vec<u64>| {
            natural
                .iter()
                .copied()
                .sorted_by_key(|&group| keys[self.groups[group as usize][0].index()])
                .collect_vec()
        };
        let mut starts = hints.iter().map(hinted).chain([natural.clone(), self.grown_from(0)]).collect_vec();
        starts.extend(starts.last().and_then(|order| order.last()).map(|&end| self.grown_from(end)));
        starts.into_iter().unique().collect()
    }

    /// The cheapest first, and one for each cost.
    fn ranked(&self, orders: impl Iterator<Item = Vec<u32>>) -> impl Iterator<Item = Vec<u32>> {
        let ranked = orders.map(|order| (self.cost(&order), order)).sorted_by(|a, b| a.0.total_cmp(&b.0));
        ranked.dedup_by(|a, b| a.0 == b.0).map(|(_, order)| order)
    }

    /// With the end up that lets most actions start low, and then the other way.
    fn both_ways(&self, order: Vec<u32>) -> [Order; 2] {
        let last = order.len() as i64 - 1;
        let lean: i64 =
            self.extents(&order).take(self.actions).map(|(low, high)| i64::from(low + high) - last).sum();
        let upright: Order = order.iter().map(|&group| self.groups[group as usize].clone()).collect();
        let reversed = upright.iter().rev().cloned().collect();
        if lean <= 0 { [upright, reversed] } else { [reversed, upright] }
    }

    /// Orders that have yet to be sifted.
    fn drafts(&self, hints: &[Vec<u64>], control: &Control) -> Result<Vec<Vec<u32>>, Stop> {
        let both = |start: Vec<u32>| Ok([self.pulled_together(start.clone(), control)?, start]);
        self.starts(hints).into_iter().map(both).flatten_ok().collect()
    }
}

/// Most nets are easy under the first order that comes to mind, so the others are worked out only later.
pub(crate) struct Proposer {
    ground: Arc<Ground>,
    invariants: Vec<Invariant>,
    /// Each gives every cell a key, by which like cells come together.
    hints: Vec<Vec<u64>>,
    grouped: Ties,
    drafts: Vec<Vec<u32>>,
}

impl Proposer {
    pub fn new(
        ground: &Arc<Ground>,
        invariants: Vec<Invariant>,
        hints: Vec<Vec<u64>>,
        control: &Control,
    ) -> Result<Proposer, Stop> {
        let grouped = Ties::new(exclusive_groups(ground.cell_count(), &invariants), ground, &invariants);
        Ok(Proposer {
            drafts: grouped.drafts(&hints, control)?,
            ground: ground.clone(),
            invariants,
            hints,
            grouped,
        })
    }

    pub fn first(&self) -> Order {
        let best =
            self.grouped.ranked(self.drafts.iter().cloned()).next().expect("there is the natural order");
        let [order, _] = self.grouped.both_ways(self.grouped.sifted(best));
        order
    }

    /// The most promising first.
    pub fn all(&self, control: &Control) -> Result<Vec<Order>, Stop> {
        let mut ranked = Vec::new();
        let mut add = |ties: &Ties, drafts: Vec<Vec<u32>>| {
            let sifted = drafts.into_iter().unique().map(|draft| control.poll().map(|()| ties.sifted(draft)));
            for (rank, order) in sifted
                .process_results(|orders| ties.ranked(orders).take(3).collect_vec())?
                .into_iter()
                .enumerate()
            {
                ranked.extend((rank..).zip(ties.both_ways(order)));
            }
            Ok::<_, Stop>(())
        };
        add(&self.grouped, self.drafts.clone())?;
        if self.grouped.groups.len() < self.ground.cell_count() {
            let apart = Ties::new(
                self.ground.cells().map(|cell| vec![cell]).collect(),
                &self.ground,
                &self.invariants,
            );
            add(&apart, apart.drafts(&self.hints, control)?)?;
        }
        Ok(ranked.into_iter().sorted_by_key(|(rank, _)| *rank).map(|(_, order)| order).collect())
    }
}
