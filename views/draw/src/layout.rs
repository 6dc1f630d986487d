//! Where the parts of a diagram go.

use std::collections::VecDeque;

use dagre::graph::{Graph, GraphOptions};
use dagre::layout::types::LabelPos;
use dagre::{EdgeLabel, LayoutOptions, NodeLabel};
use itertools::Itertools;

use crate::text::{LINE, first_lines, shortened, widest, width_of, wrapped};
use crate::{Diagram, Edge, Node, Shape};

/// The time to untangle a diagram grows faster than its size. A larger one is only set in rows.
const MOST_UNTANGLED: usize = 450;
/// The details of a state that are shown.
pub const STATE_LINES: usize = 6;
const SCREEN: Point = (1100.0, 800.0);
const GAP: f64 = 26.0;
/// How far a route runs straight from its node.
const STUB: f64 = 16.0;

pub(crate) type Point = (f64, f64);

#[derive(Clone, Copy, Default)]
pub(crate) struct Frame {
    pub centre: Point,
    pub width: f64,
    pub height: f64,
}

#[derive(Default)]
pub(crate) struct Layout {
    /// Empty if the groups get no frames.
    pub groups: Vec<Frame>,
    pub nodes: Vec<Frame>,
    pub routes: Vec<Route>,
}

pub(crate) struct Route {
    pub points: Vec<Point>,
    /// None if there is no room for the label.
    pub label: Option<Point>,
}

impl Layout {
    /// Mirrored on the diagonal.
    fn turned(mut self) -> Layout {
        self.groups.iter_mut().chain(&mut self.nodes).for_each(|frame| *frame = frame.turned_if(true));
        let points = self.routes.iter_mut().flat_map(|route| route.points.iter_mut().chain(&mut route.label));
        points.for_each(|point| *point = (point.1, point.0));
        self
    }

    fn awkwardness(&self) -> f64 {
        let segments = self.routes.iter().flat_map(|route| route.points.windows(2));
        let length: f64 = segments.map(|ends| (ends[0].0 - ends[1].0).hypot(ends[0].1 - ends[1].1)).sum();
        let reach = |most: Point, it: &Frame| {
            (most.0.max(it.centre.0 + it.width / 2.0), most.1.max(it.centre.1 + it.height / 2.0))
        };
        let (width, height) = self.nodes.iter().fold(SCREEN, reach);
        (length + SCREEN.0) * width * height.sqrt()
    }
}

impl Frame {
    fn turned_if(self, is_turned: bool) -> Frame {
        if is_turned {
            Frame { centre: (self.centre.1, self.centre.0), width: self.height, height: self.width }
        } else {
            self
        }
    }

    pub fn corner(self) -> Point {
        (self.centre.0 - self.width / 2.0, self.centre.1 - self.height / 2.0)
    }

    /// Where a line from outside to `aim` meets the frame, whose corners have this radius.
    fn border(self, radius: f64, outside: Point, aim: Point) -> Point {
        let is_inside = |(x, y): Point| {
            let beyond = |offset: f64, size: f64| (offset.abs() - size / 2.0 + radius).max(0.0);
            beyond(x - self.centre.0, self.width).hypot(beyond(y - self.centre.1, self.height)) <= radius
        };
        let halve = |(outer, inner): (Point, Point), _| {
            let middle = ((outer.0 + inner.0) / 2.0, (outer.1 + inner.1) / 2.0);
            if is_inside(middle) { (outer, middle) } else { (middle, inner) }
        };
        (0..20).fold((outside, aim), halve).0
    }
}

impl Node {
    /// Its name, and then its details.
    pub(crate) fn lines(&self) -> Vec<String> {
        let details =
            first_lines(self.details.clone(), if self.shape == Shape::State { STATE_LINES } else { 3 });
        let name = (!self.name.is_empty()).then(|| shortened(&self.name, 48));
        name.into_iter().chain(details.iter().map(|line| shortened(line, 34))).collect()
    }

    fn frame(&self) -> Frame {
        let lines = self.lines();
        let margin = if self.shape == Shape::Place { 30.0 } else { 16.0 };
        Frame {
            width: widest(&lines) + margin,
            height: lines.len().max(1) as f64 * LINE + 14.0,
            ..Frame::default()
        }
    }

    pub(crate) fn radius(&self, frame: Frame) -> f64 {
        match self.shape {
            Shape::Place => frame.height.min(frame.width) / 2.0,
            Shape::Transition => 0.0,
            Shape::Service | Shape::Instance | Shape::State => 6.0,
        }
    }
}

impl Edge {
    pub(crate) fn lines(&self) -> Vec<String> {
        let parts = first_lines(self.label.clone(), 3)
            .into_iter()
            .flat_map(|line| wrapped(&shortened(&line, 72), 17));
        parts.map(|line| shortened(&line, 30)).collect()
    }
}

impl Diagram {
    pub(crate) fn is_untangled(&self) -> bool {
        self.nodes.len() + self.edges.len() <= MOST_UNTANGLED
    }

    /// Downwards or to the right, whichever has the shorter lines and fits a screen better.
    pub(crate) fn layout(&self, has_labels: bool) -> Layout {
        if !self.is_untangled() || self.nodes.is_empty() {
            return self.in_rows();
        }
        let [down, across] = [false, true].map(|is_turned| self.in_layers(has_labels, is_turned));
        let across = across.turned();
        if across.awkwardness() < 0.85 * down.awkwardness() { across } else { down }
    }

    /// Cuts off a route, which runs from centre to centre, at the outlines of its nodes.
    fn trimmed(&self, edge: &Edge, nodes: &[Frame], mut route: Route) -> Route {
        for node in [edge.from, edge.to] {
            route.points[0] =
                nodes[node].border(self.nodes[node].radius(nodes[node]), route.points[1], route.points[0]);
            route.points.reverse();
        }
        route
    }

    /// Lets the routes leave each node straight up or down, side by side, so that they pass behind no
    /// neighbour and each has an arrowhead of its own.
    fn fan_out(&self, nodes: &[Frame], routes: &mut [Route]) {
        let ends = self.edges.iter().enumerate().filter(|(_, edge)| edge.from != edge.to).flat_map(
            |(number, edge)| {
                let points = &routes[number].points;
                [(edge.from, number, true, points[1]), (edge.to, number, false, points[points.len() - 2])]
            },
        );
        let sides = ends.into_group_map_by(|&(node, _, _, next)| (node, next.1 > nodes[node].centre.1));
        for ((node, is_below), mut ends) in sides {
            let Frame { centre, width, height } = nodes[node];
            ends.sort_by(|one, other| one.3.0.total_cmp(&other.3.0));
            let slot = (width - 12.0) / ends.len() as f64;
            for (nth, &(_, number, is_start, next)) in ends.iter().enumerate() {
                let middle = centre.0 + (nth as f64 - (ends.len() - 1) as f64 / 2.0) * slot;
                let x = next.0.clamp(middle - slot / 4.0, middle + slot / 4.0);
                let stub = (x, centre.1 + (height / 2.0 + STUB) * if is_below { 1.0 } else { -1.0 });
                let points = &mut routes[number].points;
                let (range, new) = if is_start {
                    (0..1, [(x, centre.1), stub])
                } else {
                    (points.len() - 1..points.len(), [stub, (x, centre.1)])
                };
                points.splice(range, new);
            }
        }
    }

    /// Always downwards. If it is to be turned, so are the sizes of its parts.
    fn in_layers(&self, has_labels: bool, is_turned: bool) -> Layout {
        let size = |number: usize| {
            // There must be room for the ends of all its edges.
            let ends = self.edges.iter().filter(|edge| edge.from == number || edge.to == number).count();
            let frame = self.nodes[number].frame().turned_if(is_turned);
            Frame { width: frame.width.max(ends as f64 * 8.0), ..frame }
        };
        let tag = |edge: &Edge| {
            let lines = if has_labels { edge.lines() } else { Vec::new() };
            Frame { width: widest(&lines), height: lines.len() as f64 * LINE, ..Frame::default() }
                .turned_if(is_turned)
        };
        let options = GraphOptions { directed: true, multigraph: true, compound: true };
        let mut graph: Graph<NodeLabel, EdgeLabel> = Graph::with_options(options);
        let (group_key, node_key) =
            (|number: usize| format!("g{number}"), |number: usize| format!("n{number}"));
        let mut add = |key: String, Frame { width, height, .. }: Frame, parent: Option<usize>| {
            graph.set_node(key.clone(), Some(NodeLabel { width, height, ..NodeLabel::default() }));
            graph.set_parent(&key, parent.map(group_key).as_deref());
        };
        for (number, group) in self.groups.iter().enumerate() {
            add(group_key(number), Frame::default(), group.parent);
        }
        for (number, node) in self.nodes.iter().enumerate() {
            // A frame is as wide as what is in it, and its heading must fit.
            let least = node.group.map_or(0.0, |group| width_of(&self.groups[group].heading()) - GAP);
            let is_first = self.nodes.iter().position(|other| other.group == node.group) == Some(number);
            let frame = size(number).turned_if(is_turned);
            add(
                node_key(number),
                Frame { width: frame.width.max(if is_first { least } else { 0.0 }), ..frame }
                    .turned_if(is_turned),
                node.group,
            );
        }
        for (number, edge) in self.edges.iter().enumerate() {
            let Frame { width, height, .. } = tag(edge);
            let label = EdgeLabel { width, height, labelpos: LabelPos::Center, ..EdgeLabel::default() };
            graph.set_edge(node_key(edge.from), node_key(edge.to), Some(label), Some(&number.to_string()));
        }
        let ranksep =
            if has_labels && self.edges.iter().any(|edge| !edge.label.is_empty()) { 76.0 } else { 60.0 };
        let options = LayoutOptions {
            nodesep: GAP,
            edgesep: if is_turned && !self.groups.is_empty() { 24.0 } else { 18.0 },
            ranksep,
            ..LayoutOptions::default()
        };
        dagre::layout(&mut graph, Some(options));
        let frame = |key: String| {
            let placed = graph.node(&key).expect("the layout keeps each node");
            Frame {
                centre: placed.x.zip(placed.y).unwrap_or_default(),
                width: placed.width,
                height: placed.height,
            }
        };
        let nodes = (0..self.nodes.len())
            .map(|number| Frame { centre: frame(node_key(number)).centre, ..size(number) });
        let nodes = nodes.collect_vec();
        let route = |(number, edge): (usize, &Edge)| {
            let placed = graph.edge(&node_key(edge.from), &node_key(edge.to), Some(&number.to_string()));
            let placed = placed.expect("the layout keeps each edge");
            let label = placed.x.zip(placed.y).filter(|_| has_labels);
            match edge.from == edge.to {
                true => loop_beside(nodes[edge.from], label.map(|_| tag(edge).width)),
                false => {
                    // It goes straight through its own label, and so through no other.
                    let half = (tag(edge).height / 2.0)
                        .copysign(nodes[edge.to].centre.1 - nodes[edge.from].centre.1);
                    let through =
                        |point: Point| match label.is_some_and(|label| label.1 == point.1) && half != 0.0 {
                            true => vec![(point.0, point.1 - half), (point.0, point.1 + half)],
                            false => vec![point],
                        };
                    Route {
                        points: placed.points.iter().flat_map(|point| through((point.x, point.y))).collect(),
                        label,
                    }
                }
            }
        };
        let mut routes = self.edges.iter().enumerate().map(route).collect_vec();
        self.fan_out(&nodes, &mut routes);
        let routes =
            self.edges.iter().zip(routes).map(|(edge, route)| self.trimmed(edge, &nodes, route)).collect();
        Layout { groups: (0..self.groups.len()).map(group_key).map(frame).collect(), nodes, routes }
    }

    /// In the order of a breadth-first search, so that neighbours are near each other.
    fn in_rows(&self) -> Layout {
        let mut neighbours = vec![Vec::new(); self.nodes.len()];
        for edge in &self.edges {
            neighbours[edge.from].push(edge.to);
            neighbours[edge.to].push(edge.from);
        }
        let mut nodes = self.nodes.iter().map(Node::frame).collect_vec();
        let (width, height) =
            nodes.iter().fold((0.0, 0.0), |most: Point, it| (most.0.max(it.width), most.1.max(it.height)));
        let (columns, mut placed) = (nodes.len().isqrt().max(1), 0);
        let mut is_seen = vec![false; nodes.len()];
        for first in 0..nodes.len() {
            let mut queue = VecDeque::from([first]);
            while let Some(node) = queue.pop_front() {
                if !std::mem::replace(&mut is_seen[node], true) {
                    let (row, column) = (placed / columns, placed % columns);
                    let column = if row % 2 == 0 { column } else { columns - 1 - column };
                    nodes[node].centre = (column as f64 * (width + GAP), row as f64 * (height + 2.0 * GAP));
                    placed += 1;
                    queue.extend(&neighbours[node]);
                }
            }
        }
        let route = |edge: &Edge| match edge.from == edge.to {
            true => loop_beside(nodes[edge.from], None),
            false => {
                // The bend keeps the two directions apart.
                let (from, to) = (nodes[edge.from].centre, nodes[edge.to].centre);
                let bend = (
                    (from.0 + to.0) / 2.0 + (to.1 - from.1) * 0.1,
                    (from.1 + to.1) / 2.0 - (to.0 - from.0) * 0.1,
                );
                Route { points: vec![from, bend, to], label: None }
            }
        };
        Layout {
            groups: Vec::new(),
            routes: self.edges.iter().map(|edge| self.trimmed(edge, &nodes, route(edge))).collect(),
            nodes,
        }
    }
}

fn loop_beside(node: Frame, label_width: Option<f64>) -> Route {
    let (x, y) = (node.centre.0 + node.width / 2.0 + GAP, node.centre.1);
    let points = vec![node.centre, (x, y - 14.0), (x, y + 14.0), node.centre];
    Route { points, label: label_width.map(|width| (x + width / 2.0 + 4.0, y)) }
}
