//! A diagram as SVG, and the parts that all pictures share.

use itertools::Itertools;

use crate::layout::{Frame, Point};
use crate::text::{LINE, shortened, widest, width_of};
use crate::{Diagram, Line, Markup, Node, Shape, markup};

const MARGIN: f64 = 16.0;
/// How far from a corner a line starts to turn.
const BEND: f64 = 24.0;

/// A whole picture. The body is drawn from 0 to `size`, under the title.
pub fn picture(title: &str, size: (f64, f64), body: &Markup) -> Markup {
    let (width, height) = (size.0.max(width_of(title)) + 2.0 * MARGIN, size.1 + 2.0 * MARGIN + 1.5 * LINE);
    markup!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" class="pnc" role="img" aria-label="{0}" width="{1}" height="{2}" viewBox="0 0 {1} {2}" style="--width: {1}px">
<style>{3}</style>
<rect class="paper" width="100%" height="100%"/>
{4}<g transform="translate({5} {6})">
{7}</g>
</svg>
"#,
        title,
        width.ceil(),
        height.ceil(),
        Markup::built_in(include_str!("picture.css")),
        text_at((MARGIN, MARGIN), "name", title),
        MARGIN,
        MARGIN + 1.5 * LINE,
        body
    )
}

/// One line, whose middle is at this height.
pub fn text_at((x, y): (f64, f64), classes: &str, text: &str) -> Markup {
    markup!("<text x=\"{}\" y=\"{}\" class=\"{}\">{}</text>\n", x, y + 4.0, classes, text)
}

fn block<'a>(centre: Point, lines: &[String], classes: impl Fn(usize) -> &'a str) -> Markup {
    let top = centre.1 - (lines.len() as f64 - 1.0) * LINE / 2.0;
    lines
        .iter()
        .enumerate()
        .map(|(at, line)| text_at((centre.0, top + at as f64 * LINE), classes(at), line))
        .collect()
}

/// A smooth line along at least two points, with the ends that tell its kind.
pub fn arrow(line: Line, points: &[(f64, f64)]) -> Markup {
    let (last, mut path) = (points[points.len() - 1], markup!("M{} {}", points[0].0, points[0].1));
    for (before, bend, after) in points.iter().copied().tuple_windows() {
        let [from, to] = [before, after].map(|other| {
            let share = (BEND / (other.0 - bend.0).hypot(other.1 - bend.1)).min(0.5);
            (bend.0 + (other.0 - bend.0) * share, bend.1 + (other.1 - bend.1) * share)
        });
        path += markup!("L{} {}Q{} {} {} {}", from.0, from.1, bend.0, bend.1, to.0, to.1);
    }
    let ends = [(last, points[points.len() - 2]), (points[0], points[1])];
    let behind = |end: usize, along: f64, aside: f64| {
        let (tip, before) = ends[end];
        let (dx, dy) = (tip.0 - before.0, tip.1 - before.1);
        let length = dx.hypot(dy).max(0.01);
        (tip.0 - (dx * along + dy * aside) / length, tip.1 - (dy * along - dx * aside) / length)
    };
    let head = |end: usize, from: f64| {
        let [a, b, c] =
            [(0.0, 0.0), (9.0, 3.5), (9.0, -3.5)].map(|(along, aside)| behind(end, from + along, aside));
        markup!(r#"<path class="tip" d="M{} {}L{} {}L{} {}z"/>"#, a.0, a.1, b.0, b.1, c.0, c.1)
    };
    let (x, y) = behind(0, 4.0, 0.0);
    let dot = |class: &str| markup!(r#"<circle class="{}" cx="{}" cy="{}" r="4"/>"#, class, x, y);
    let end = match line {
        Line::Flow | Line::Link | Line::Reply | Line::Signal => head(0, 0.0),
        Line::Exchange => markup!("{}{}", head(0, 0.0), head(1, 0.0)),
        Line::Reset => markup!("{}{}", head(0, 0.0), head(0, 7.0)),
        Line::Read => dot("tip"),
        Line::Absent => dot("ring"),
        Line::Look | Line::Fusion => Markup::default(),
    };
    markup!(
        "<g class=\"{}\"><path class=\"line\" d=\"{}L{} {}\"/>{}</g>\n",
        line.words().0,
        path,
        last.0,
        last.1,
        end
    )
}

fn rectangle(class: &str, frame: Frame, radius: f64) -> Markup {
    let (x, y) = frame.corner();
    markup!(
        r#"<rect class="{}" x="{}" y="{}" width="{}" height="{}" rx="{}"/>"#,
        class,
        x,
        y,
        frame.width,
        frame.height,
        radius
    )
}

fn node(number: usize, node: &Node, frame: Frame) -> Markup {
    let count = node.tokens.to_string();
    let centre = (frame.centre.0 + frame.width / 2.0 - 5.0, frame.corner().1 + 4.0);
    let tokens = (node.tokens > 0).then(|| {
        let badge = Frame { centre, width: width_of(&count) + 10.0, height: 17.0 };
        markup!("{}{}", rectangle("tokens", badge, 8.5), text_at(centre, "middle", &count))
    });
    let classes = |line: usize| match node.shape {
        _ if line == 0 && !node.name.is_empty() => "name middle",
        Shape::State => "middle",
        _ => "aside middle",
    };
    markup!(
        "<g class=\"{} {}\" data-node=\"{}\"><title>{}</title>{}{}{}</g>\n",
        node.shape.word(),
        node.mark,
        number,
        [&node.name].into_iter().chain(&node.details).join("\n"),
        rectangle("outline", frame, node.radius(frame)),
        block(frame.centre, &node.lines(), classes),
        tokens
    )
}

/// A diagram that is laid out. Its nodes may change their tokens and marks, and stay where they are.
pub struct Drawing {
    pub diagram: Diagram,
    layout: crate::layout::Layout,
}

impl Diagram {
    pub fn drawing(mut self) -> Drawing {
        let has_labels = self.shows_labels();
        self.drop_idle_frames();
        self.join_opposite_flows(has_labels);
        if !has_labels {
            self.notes.push("Point at an arc to see its label.".into());
        }
        if !self.is_untangled() {
            self.notes.push("Too large to untangle: the nodes are set in rows.".into());
        }
        Drawing { layout: self.layout(has_labels), diagram: self }
    }
}

impl Drawing {
    /// Each node has its position among the diagram's nodes as `data-node`.
    pub fn svg(&self) -> Markup {
        let (Drawing { diagram, layout }, mut body, mut texts) = (self, Markup::default(), Markup::default());
        let mut frames = [&layout.groups[..], &layout.nodes].concat();
        for (group, &frame) in diagram.groups.iter().zip(&layout.groups) {
            let (x, y) = frame.corner();
            let room = ((frame.width - 8.0) / width_of("x")).max(2.0) as usize;
            body += rectangle("group", frame, 8.0);
            texts += text_at((x + 7.0, y + 11.0), "name aside heading", &shortened(&group.heading(), room));
        }
        for (edge, route) in diagram.edges.iter().zip(&layout.routes) {
            let ends = format!("{} and {}", diagram.nodes[edge.from].name, diagram.nodes[edge.to].name);
            let told = if edge.label.is_empty() { ends } else { edge.label.join("\n") };
            let points: Markup = route.points.iter().map(|(x, y)| markup!("{},{} ", x, y)).collect();
            let line = arrow(edge.line, &route.points);
            body += markup!(
                r#"<g class="edge"><title>{}</title><polyline class="reach" points="{}"/>{}</g>"#,
                told,
                points,
                line
            );
            frames.extend(route.points.iter().map(|&centre| Frame { centre, ..Frame::default() }));
            if let Some(centre) = route.label.filter(|_| !edge.label.is_empty()) {
                let lines = edge.lines();
                let frame =
                    Frame { centre, width: widest(&lines) + 8.0, height: lines.len() as f64 * LINE + 2.0 };
                let (tag, text) = (rectangle("tag", frame, 3.0), block(centre, &lines, |_| "middle"));
                texts += markup!("<g><title>{}</title>{}{}</g>", edge.label.join("\n"), tag, text);
                frames.push(frame);
            }
        }
        body += diagram
            .nodes
            .iter()
            .zip(&layout.nodes)
            .enumerate()
            .map(|(at, (it, frame))| node(at, it, *frame))
            .collect();
        let extent = |side: fn(&Frame) -> [f64; 2]| {
            frames.iter().flat_map(side).minmax().into_option().unwrap_or_default()
        };
        let (left, right) = extent(|it| [it.corner().0, it.corner().0 + it.width]);
        let (top, bottom) = extent(|it| [it.corner().1, it.corner().1 + it.height]);
        let (key, key_size) = self.key(bottom - top + 1.5 * LINE);
        let body = markup!("<g transform=\"translate({} {})\">\n{}{}</g>\n{}", -left, -top, body, texts, key);
        picture(&diagram.title, ((right - left + 8.0).max(key_size.0), key_size.1), &body)
    }

    /// What the kinds of line mean, and the notes. With how far that reaches.
    fn key(&self, mut y: f64) -> (Markup, Point) {
        let kinds = self
            .diagram
            .edges
            .iter()
            .map(|edge| edge.line)
            .filter(|line| *line != Line::Flow)
            .unique()
            .sorted();
        let (mut key, mut x) = (Markup::default(), 0.0);
        for line in kinds {
            key += markup!(
                "{}{}",
                arrow(line, &[(x, y), (x + 32.0, y)]),
                text_at((x + 38.0, y), "aside", line.words().1)
            );
            x += 58.0 + width_of(line.words().1);
        }
        y -= if key.is_empty() { LINE } else { 0.0 };
        for note in &self.diagram.notes {
            y += LINE * 1.2;
            key += text_at((0.0, y), "aside", note);
        }
        (key, (x.max(widest(&self.diagram.notes)), y))
    }
}
