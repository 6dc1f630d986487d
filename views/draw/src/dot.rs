//! A diagram in the language of Graphviz.

use itertools::Itertools;

use crate::{Diagram, Line, Shape};

/// Graphviz reads backslashes and entities in a label.
fn label<'a>(lines: impl IntoIterator<Item = &'a String>) -> String {
    let plain = |line: &String| {
        line.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('&', "&amp;")
            .replace(char::is_control, "\u{fffd}")
    };
    format!("label=\"{}\"", lines.into_iter().map(plain).join("\\n"))
}

impl Diagram {
    pub fn dot(&self) -> String {
        let mut inside = vec![String::new(); self.groups.len() + 1];
        let position = |group: Option<usize>| group.map_or(0, |group| group + 1);
        for (number, node) in self.nodes.iter().enumerate() {
            let shape = match node.shape {
                Shape::Place => "shape=ellipse",
                Shape::Transition => "shape=box",
                Shape::Service | Shape::State => "shape=box, style=rounded",
                Shape::Instance => "shape=box3d",
            };
            let tokens = (node.tokens > 0).then(|| pnc_source::counted(node.tokens, "token"));
            inside[position(node.group)] +=
                &format!("n{number} [{shape}, {}];\n", label(node.lines().iter().chain(&tokens)));
        }
        for (number, group) in self.groups.iter().enumerate().rev() {
            let (heading, nodes) = (label([&group.heading()]), std::mem::take(&mut inside[number + 1]));
            inside[position(group.parent)] +=
                &format!("subgraph cluster_{number} {{\n{heading};\n{nodes}}}\n");
        }
        let edges = self.edges.iter().map(|edge| {
            let style = match edge.line {
                Line::Flow => "arrowhead=normal",
                Line::Exchange => "dir=both",
                Line::Read => "arrowhead=dot",
                Line::Look => "arrowhead=none, style=dotted",
                Line::Absent => "arrowhead=odot",
                Line::Reset => "arrowhead=normalnormal",
                Line::Fusion => "arrowhead=none, style=dashed",
                Line::Link | Line::Reply => "arrowhead=vee, color=blue",
                Line::Signal => "arrowhead=vee, color=orange",
            };
            format!("n{} -> n{} [{style}, {}];\n", edge.from, edge.to, label(&edge.lines()))
        });
        let title = label([&self.title].into_iter().chain(&self.notes));
        format!("digraph {{\n{title};\nlabelloc=t;\n{}{}}}\n", inside[0], edges.format(""))
    }
}
