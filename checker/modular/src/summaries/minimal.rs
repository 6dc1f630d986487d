//! The least automaton with the traces and the stable failures of a behaviour.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_core::{Control, Stop};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::behaviour::Behaviour;
use crate::stand_in::Edge;

const HIDDEN: u32 = 0;
const MOST_NODES: usize = 20_000;
/// Over all the sets of states.
const MOST_MEMBERS: usize = 20_000_000;

/// Where the module may be after some sequence of signs.
struct Node {
    /// The least sets of signs with which it may come to rest there.
    rests: Vec<Vec<u32>>,
    next: BTreeMap<u32, usize>,
}

/// Equal behaviours get equal edges. A hidden edge leads to each way of coming to rest.
pub(crate) fn automaton(behaviour: &Behaviour, control: &Control) -> Result<Vec<Edge>, Stop> {
    let nodes = merged(&deterministic(behaviour, control)?, control)?;
    let (mut edges, mut states) = (Vec::new(), nodes.len());
    let mut add = |from, sign: u32, to| edges.push((from, behaviour.signs[sign as usize].clone(), to));
    for (number, Node { rests, next }) in nodes.iter().enumerate() {
        next.iter().for_each(|(&sign, &to)| add(number, sign, to));
        if rests.is_empty() {
            add(number, HIDDEN, number);
        }
        for rest in rests.iter().filter(|rest| rest.len() < next.len()) {
            add(number, HIDDEN, states);
            rest.iter().for_each(|sign| add(states, *sign, next[sign]));
            states += 1;
        }
    }
    Ok(edges)
}

fn deterministic(behaviour: &Behaviour, control: &Control) -> Result<Vec<Node>, Stop> {
    let steps = |state: &u32| &behaviour.steps[*state as usize];
    let closed = |mut pending: Vec<u32>| {
        let mut seen = FxHashSet::default();
        while let Some(state) = pending.pop() {
            if seen.insert(state) {
                pending.extend(steps(&state).iter().filter(|(sign, _)| *sign == HIDDEN).map(|(_, to)| to));
            }
        }
        seen.into_iter().sorted_unstable().collect_vec()
    };
    let mut sets = IndexSet::<Vec<u32>, FxBuildHasher>::from_iter([closed(vec![0])]);
    let (mut nodes, mut members) = (Vec::new(), 0);
    while let Some(set) = sets.get_index(nodes.len()) {
        control.poll()?;
        members += set.len();
        if members > MOST_MEMBERS || sets.len() > MOST_NODES {
            return Err(Stop::beyond("the interface shows too much for a summary"));
        }
        let may_wait = |(sign, _): &(u32, u32)| behaviour.signs[*sign as usize].may_wait;
        let resting = set.iter().map(steps).filter(|steps| steps.iter().all(may_wait));
        let rests = resting.map(|steps| steps.iter().map(|(sign, _)| *sign).sorted().dedup().collect_vec());
        let all = rests.sorted().dedup().collect_vec();
        let is_least =
            |rest: &&Vec<u32>| !all.iter().any(|it| it != *rest && it.iter().all(|sign| rest.contains(sign)));
        let rests = all.iter().filter(is_least).cloned().collect();
        let visible =
            set.iter().flat_map(steps).copied().filter(|(sign, _)| *sign != HIDDEN).into_group_map();
        let next = visible.into_iter().sorted().map(|(sign, to)| (sign, sets.insert_full(closed(to)).0));
        nodes.push(Node { rests, next: next.collect() });
    }
    Ok(nodes)
}

/// Joins the nodes that no sequence of signs tells apart. The first of each class gives it its number, and
/// the nodes are in the order of their least sequences, so the numbers depend on the behaviour alone.
fn merged(nodes: &[Node], control: &Control) -> Result<Vec<Node>, Stop> {
    let (mut classes, mut count) = (vec![0; nodes.len()], 0);
    loop {
        control.poll()?;
        let mut kinds = IndexSet::<_, FxBuildHasher>::default();
        let next = |node: &Node| node.next.iter().map(|(&sign, &to)| (sign, classes[to])).collect_vec();
        let finer = nodes.iter().map(|node| kinds.insert_full((&node.rests, next(node))).0).collect_vec();
        if std::mem::replace(&mut count, kinds.len()) == kinds.len() {
            let node = |(rests, next): (&Vec<_>, Vec<_>)| Node {
                rests: rests.clone(),
                next: next.into_iter().collect(),
            };
            return Ok(kinds.into_iter().map(node).collect());
        }
        classes = finer;
    }
}
