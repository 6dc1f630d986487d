//! Takes out of a picture what costs more room than it is worth.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::{Diagram, Edge, Line, Shape};

/// With more lines of labels than these, a net's labels show only under the pointer.
const MOST_LABELS: usize = 32;

impl Diagram {
    pub(crate) fn shows_labels(&self) -> bool {
        self.nodes.iter().any(|node| node.shape == Shape::State)
            || self.edges.iter().map(|edge| edge.lines().len()).sum::<usize>() <= MOST_LABELS
    }

    /// A frame around one node becomes part of its name, and a frame around everything part of the title.
    pub(crate) fn drop_idle_frames(&mut self) {
        let mut sizes = vec![0; self.groups.len()];
        self.nodes.iter().filter_map(|node| node.group).for_each(|group| sizes[group] += 1);
        for (number, group) in self.groups.iter().enumerate().rev() {
            group.parent.into_iter().for_each(|parent| sizes[parent] += sizes[number]);
        }
        // For each group, the frame that its contents lie in, and how their names then start.
        let (mut homes, mut kept, mut outer) =
            (Vec::<(Option<usize>, String)>::new(), Vec::new(), Vec::new());
        for (mut group, size) in std::mem::take(&mut self.groups).into_iter().zip(sizes) {
            let (parent, prefix) = group.parent.map(|parent| homes[parent].clone()).unwrap_or_default();
            homes.push(if size == self.nodes.len() {
                outer.push(group.name);
                (None, prefix)
            } else if size == 1 {
                (parent, format!("{prefix}{}.", group.name))
            } else {
                group.parent = parent;
                kept.push(group);
                (Some(kept.len() - 1), prefix)
            });
        }
        for node in &mut self.nodes {
            let (group, prefix) = node.group.map(|group| homes[group].clone()).unwrap_or_default();
            (node.group, node.name) = (group, prefix + &node.name);
        }
        self.groups = kept;
        if !outer.is_empty() {
            self.title += &format!(", in {}", outer.join("."));
        }
    }

    /// One line stands for the two arrows between two nodes, unless their labels are shown.
    pub(crate) fn join_opposite_flows(&mut self, has_labels: bool) {
        let (mut edges, mut flows) = (Vec::<Edge>::new(), FxHashMap::<_, usize>::default());
        for edge in std::mem::take(&mut self.edges) {
            let is_flow = edge.line == Line::Flow && (!has_labels || edge.label.is_empty());
            match is_flow.then(|| flows.remove(&(edge.to, edge.from))).flatten() {
                Some(first) => {
                    let other = &mut edges[first];
                    let told =
                        |it: &Edge| format!("to {}: {}", self.nodes[it.to].name, it.label.iter().join("; "));
                    other.label =
                        [&*other, &edge].into_iter().filter(|it| !it.label.is_empty()).map(told).collect();
                    other.line = Line::Exchange;
                }
                None => {
                    flows.extend(is_flow.then_some(((edge.from, edge.to), edges.len())));
                    edges.push(edge);
                }
            }
        }
        self.edges = edges;
    }
}
