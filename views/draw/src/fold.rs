//! Makes a diagram small enough to be read, in time that is linear in its size.
//!
//! First the deepest instances become single nodes. If that is not enough, so does all that one
//! statement made, such as a family of instances.

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_source::{Span, counted};
use rustc_hash::FxHashSet;

use crate::diagram::Group;
use crate::{Diagram, Edge, Line, Node, Shape};

/// Above so many nodes a diagram is folded, unless the user says otherwise.
pub const READABLE_NODES: usize = 60;
/// Frames within frames take room too.
const MOST_LEVELS: usize = 6;
/// Fewer tell too little to be worth the lines that are saved.
const FEWEST_NODES: usize = 6;

impl Diagram {
    /// It may stay larger, if it has no instances to fold.
    pub fn folded(self, most_nodes: usize) -> Diagram {
        let mut depths: Vec<usize> = Vec::new();
        for group in &self.groups {
            depths.push(group.parent.map_or(1, |parent| depths[parent] + 1));
        }
        let groups_at = depths.iter().copied().counts();
        let nodes_at = self.nodes.iter().map(|node| node.group.map_or(0, |group| depths[group])).counts();
        let count = |counts: &std::collections::HashMap<usize, usize>, depth| {
            counts.get(&depth).copied().unwrap_or(0)
        };
        let size = |open: usize| {
            (0..=open).map(|depth| count(&nodes_at, depth)).sum::<usize>() + count(&groups_at, open + 1)
        };
        let open = (1..=MOST_LEVELS).rev().find(|&open| size(open) <= most_nodes).unwrap_or(0);
        let mut folded = self.clone().closed_below(open, &depths);
        // Lines crowd a picture as nodes do.
        let is_crowded = folded.edges.len() * 2 / 3 > most_nodes;
        for open in
            (0..open.min(groups_at.len())).rev().take_while(|&it| is_crowded && size(it) >= FEWEST_NODES)
        {
            if folded.edges.len() > most_nodes {
                folded = self.clone().closed_below(open, &depths);
            }
        }
        if folded.nodes.len() > most_nodes { folded.with_families_as_one() } else { folded }
    }

    fn closed_below(mut self, open: usize, depths: &[usize]) -> Diagram {
        let mut is_filled = vec![false; self.groups.len()];
        let parents = self.groups.iter().map(|group| group.parent);
        self.nodes
            .iter()
            .map(|node| node.group)
            .chain(parents)
            .flatten()
            .for_each(|group| is_filled[group] = true);
        // What each group becomes: an open one, or part of a node.
        let (mut fates, mut groups, mut nodes) = (Vec::<Result<usize, usize>>::new(), Vec::new(), Vec::new());
        for (number, group) in std::mem::take(&mut self.groups).into_iter().enumerate() {
            fates.push(match group.parent.map(|parent| fates[parent]).transpose() {
                Err(node) => Err(node),
                Ok(parent) if depths[number] <= open && is_filled[number] => {
                    groups.push(Group { parent, ..group });
                    Ok(groups.len() - 1)
                }
                Ok(parent) => {
                    let Group { name, module, span, .. } = group;
                    nodes.push(Node {
                        shape: Shape::Instance,
                        name,
                        details: vec![module],
                        group: parent,
                        span,
                        ..Node::default()
                    });
                    Err(nodes.len() - 1)
                }
            });
        }
        let (instances, mut homes) = (nodes.len(), Vec::new());
        for node in std::mem::take(&mut self.nodes) {
            homes.push(match node.group.map(|group| fates[group]).transpose() {
                Ok(group) => {
                    nodes.push(Node { group, ..node });
                    nodes.len() - 1
                }
                Err(home) => {
                    nodes[home].absorb(node);
                    home
                }
            });
        }
        for node in nodes[..instances]
            .iter_mut()
            .filter(|node| !node.places.is_empty() || !node.transitions.is_empty())
        {
            node.details
                .extend([counted(node.places.len(), "place"), counted(node.transitions.len(), "transition")]);
        }
        Diagram { groups, ..self }.with_nodes(nodes, &homes)
    }

    fn with_families_as_one(mut self) -> Diagram {
        let (mut families, mut homes) = (IndexMap::<_, (Node, usize)>::new(), Vec::new());
        for (number, node) in std::mem::take(&mut self.nodes).into_iter().enumerate() {
            let family = families.entry((
                node.group,
                node.shape,
                node.span,
                (node.span == Span::NONE).then_some(number),
            ));
            homes.push(family.index());
            match family {
                indexmap::map::Entry::Vacant(family) => drop(family.insert((node, 1))),
                indexmap::map::Entry::Occupied(family) => {
                    let (first, members) = family.into_mut();
                    first.absorb(node);
                    *members += 1;
                }
            }
        }
        let named = |(mut node, members): (Node, usize)| {
            if members > 1 {
                node.name = format!("{members} × {}", without_indices(&node.name));
                node.details
                    .iter_mut()
                    .filter(|it| it.starts_with('+'))
                    .for_each(|it| *it = without_indices(it));
            }
            node
        };
        self.with_nodes(families.into_values().map(named).collect(), &homes)
    }

    /// Moves each end of an edge to its node's new home, and makes one edge of those that then agree.
    fn with_nodes(self, nodes: Vec<Node>, homes: &[usize]) -> Diagram {
        let mut merged = IndexMap::<(usize, usize, Line), Vec<String>>::new();
        for Edge { from, to, line, label } in self.edges {
            let ends = [homes[from], homes[to]];
            let is_folded = ends.iter().any(|&end| nodes[end].shape == Shape::Instance);
            if ends[0] != ends[1] || !is_folded {
                merged
                    .entry((ends[0], ends[1], line))
                    .or_default()
                    .extend(label.into_iter().filter(|_| !is_folded));
            }
        }
        // Where tokens move to or from an instance, the tests of its places would only add lines.
        let is_instance = |node: usize| nodes[node].shape == Shape::Instance;
        let flows: FxHashSet<_> =
            merged.keys().filter(|it| it.2 == Line::Flow).flat_map(|&(a, b, _)| [(a, b), (b, a)]).collect();
        merged.retain(|&(from, to, line), _| {
            let is_test = matches!(line, Line::Read | Line::Look | Line::Absent);
            !(is_test && (is_instance(from) || is_instance(to)) && flows.contains(&(from, to)))
        });
        let edge = |((from, to, line), label): (_, Vec<String>)| Edge {
            from,
            to,
            line,
            label: label.into_iter().unique().collect(),
        };
        Diagram { nodes, edges: merged.into_iter().map(edge).collect(), ..self }
    }
}

impl Node {
    fn absorb(&mut self, other: Node) {
        self.tokens += if self.shape == Shape::Place { other.tokens } else { 0 };
        self.places.extend(other.places);
        self.transitions.extend(other.transitions);
    }
}

/// `lane[2].at` becomes `lane[_].at`.
fn without_indices(name: &str) -> String {
    name.split('[')
        .map(|part| part.split_once(']').map_or(part.into(), |(_, rest)| format!("_]{rest}")))
        .join("[")
}
