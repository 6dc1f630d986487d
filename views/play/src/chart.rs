//! A run as a sequence chart: a lifeline for each instance, and for each value of a symmetric or cyclic type.

use std::collections::{HashMap, HashSet, VecDeque};

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_draw::{Line, Markup, arrow, markup, picture, shortened, text_at, width_of};
use pnc_driver::report::Step;
use pnc_net::{ClassKind, EventKind, Firing, PlaceId, Type, Value};

use crate::words::Surroundings;
use crate::{Play, caption};

const ROW: f64 = 21.0;
const MOST_LANES: usize = 14;
const OTHERS: &str = "others";
/// Names that are wider than this together stand in two rows.
const WIDEST_HEADS: f64 = 480.0;
/// Of a longer chart, so many rows from each end are shown.
const ENDS: (usize, usize) = (60, 240);

#[derive(Default)]
struct Row {
    /// None for a row that goes on with the step before.
    step: Option<usize>,
    lanes: Vec<usize>,
    /// From the first lane to the last.
    arrow: Option<Line>,
    /// The rows and lanes that put the tokens which it takes.
    causes: Vec<(usize, usize)>,
    text: String,
    is_bad: bool,
}

struct Chart<'a> {
    play: &'a Play<'a>,
    /// Their names. What else a statement sets is a local.
    variables: HashSet<String>,
    lanes: IndexSet<String>,
    rows: Vec<Row>,
    /// For each `run` block, the services that it is in, with the lanes of their callers.
    calls: HashMap<String, Vec<(String, usize)>>,
    /// The rows that put each token.
    makers: HashMap<(PlaceId, Value), VecDeque<usize>>,
}

fn is_owner(ty: &Type) -> bool {
    matches!(ty, Type::Class(class) if class.kind != ClassKind::Enum)
}

/// The top middle of each lane's name, and how far the names reach.
fn heads(names: &[String]) -> (Vec<(f64, f64)>, f64) {
    let width = |name: &String| width_of(name).max(36.0) + 22.0;
    let rows = if names.iter().map(width).sum::<f64>() > WIDEST_HEADS { 2 } else { 1 };
    // Lanes stand in the order of their names, so that `Car[0]` is left of `Car[1]`.
    let order = (0..names.len()).sorted_by_key(|&lane| {
        (names[lane] == OTHERS, names[lane].split_once('[').map(|(name, index)| (name, index.len(), index)))
    });
    let (mut heads, mut rights, mut x) = (vec![(0.0, 0.0); names.len()], [20.0, 20.0], 20.0f64);
    for (nth, lane) in order.enumerate() {
        let (row, half) = (nth % rows, width(&names[lane]) / 2.0);
        x = (x + 30.0).max(rights[row] + half);
        (heads[lane], rights[row]) = ((x, row as f64 * 26.0), x + half);
    }
    (heads, x + 24.0)
}

impl Chart<'_> {
    fn lane(&mut self, name: &str) -> usize {
        let fits = self.lanes.len() < MOST_LANES || self.lanes.contains(name);
        self.lanes.insert_full(if fits { name.into() } else { OTHERS.into() }).0
    }

    /// That of the instance which a service or a variable belongs to.
    fn lane_of(&mut self, member: &str) -> usize {
        self.lane(member.rsplit_once('.').map_or(member, |(instance, _)| instance))
    }

    /// The owners of the tokens that it moves, or else the instances of its parts.
    fn actors(&self, firing: &Firing) -> Vec<String> {
        let (net, mut owners) = (&self.play.game.net, Vec::new());
        let bags = firing.change().into_iter().flat_map(|change| change.taken.iter().chain(&change.put));
        for (ty, token) in
            bags.flat_map(|(place, bag)| bag.iter().map(|(token, _)| (&net.place(*place).ty, token)))
        {
            owners.extend(
                ty.columns()
                    .into_iter()
                    .zip(ty.row(token))
                    .find(|(ty, _)| is_owner(ty))
                    .map(|(ty, it)| ty.show(it)),
            );
        }
        let transition = net.transition(firing.transition);
        let parts =
            transition.roles.iter().map(|role| net.label(role.label).origin.instance).unique().collect_vec();
        let is_outer = |outer| {
            parts.iter().any(|part| *part != outer && net.instances[part.index()].origin.instance == outer)
        };
        let instances = parts
            .iter()
            .filter(|&&part| !is_outer(part))
            .map(|part| net.path(&net.instances[part.index()].origin));
        match owners.is_empty() || parts.len() > 1 {
            true => owners.into_iter().chain(instances).unique().collect(),
            false => owners.into_iter().unique().collect(),
        }
    }

    fn add_firing(&mut self, firing: &Firing, step: &Step) {
        let mut lanes = self.actors(firing).iter().map(|name| self.lane(name)).collect_vec();
        if lanes.is_empty() {
            lanes.push(self.lane_of(&step.transition));
        }
        let mut causes = Vec::new();
        for (place, bag) in firing.change().iter().flat_map(|change| &change.taken) {
            let makers = bag
                .iter()
                .filter_map(|(token, _)| self.makers.get_mut(&(*place, token.clone()))?.pop_front());
            let others = makers.filter(|&row| self.rows[row].lanes.iter().all(|lane| !lanes.contains(lane)));
            causes.extend(others.map(|row| (row, self.rows[row].lanes[0])));
        }
        for (place, bag) in firing.change().iter().flat_map(|change| &change.put) {
            bag.iter().for_each(|(token, _)| {
                self.makers.entry((*place, token.clone())).or_default().push_back(self.rows.len())
            });
        }
        let arrow = (lanes.len() == 2 && !step.forced.is_empty()).then_some(Line::Signal);
        let causes = causes.into_iter().unique().collect();
        self.rows.push(Row {
            lanes,
            arrow,
            causes,
            text: caption(step),
            is_bad: step.fault.is_some(),
            ..Row::default()
        });
    }

    /// Calls and returns between instances, and what becomes of variables.
    fn add_statements(&mut self, events: &[pnc_net::Event], step: &Step) {
        let first = self.rows.len();
        for (event, statement) in events.iter().zip(&step.statements) {
            let (here, text) = (self.lane_of(&event.within), statement.effect.clone());
            let row = |lanes: Vec<usize>, arrow| Row { lanes, arrow, text: text.clone(), ..Row::default() };
            let row = match &event.kind {
                EventKind::Calls(service, _) => {
                    let there = self.lane_of(service);
                    self.calls.entry(step.transition.clone()).or_default().push((service.to_string(), here));
                    Some(if here == there {
                        row(vec![here], None)
                    } else {
                        row(vec![here, there], Some(Line::Link))
                    })
                }
                EventKind::Returns(_) => {
                    let calls = self.calls.entry(step.transition.clone()).or_default();
                    let call = calls.iter().rposition(|(service, _)| *service == event.within);
                    let caller =
                        call.and_then(|call| calls.drain(call..).next()).map_or(here, |(_, lane)| lane);
                    Some(if here == caller {
                        row(vec![here], None)
                    } else {
                        row(vec![here, caller], Some(Line::Reply))
                    })
                }
                EventKind::Meets(_) => {
                    let sender = self.lane_of(&step.transition);
                    Some(if sender == here {
                        row(vec![here], None)
                    } else {
                        row(vec![sender, here], Some(Line::Link))
                    })
                }
                EventKind::Sets(name, _) => {
                    self.variables.contains(name.as_str()).then(|| row(vec![here], None))
                }
                EventKind::Breaks(..) => Some(Row { is_bad: true, ..row(vec![here], None) }),
                _ => None,
            };
            self.rows.extend(row);
        }
        if let Some(row) = self.rows.get_mut(first) {
            row.text.insert_str(0, &crate::words::when(step));
        }
        if self.rows.len() == first || step.fault.is_some() {
            let lanes = vec![self.lane_of(step.statements.last().map_or(&step.transition, |it| &it.within))];
            self.rows.push(Row {
                lanes,
                text: caption(step),
                is_bad: step.fault.is_some(),
                ..Row::default()
            });
        }
    }

    fn svg(&self) -> Markup {
        let around = Surroundings::of(&self.play.game.net);
        let names = self.lanes.iter().map(|name| shortened(&around.within(name), 24)).collect_vec();
        let (heads, right) = heads(&names);
        let (across, top) =
            (heads.iter().map(|it| it.0).collect_vec(), heads.iter().map(|it| it.1).fold(0.0, f64::max));
        let count = self.rows.len();
        let skipped = if count > ENDS.0 + ENDS.1 + 1 { ENDS.0..count - ENDS.1 } else { count..count };
        let height = |row: usize| {
            top + 38.0
                + ROW
                    * if row >= skipped.end && !skipped.is_empty() {
                        row - skipped.len() + 1
                    } else {
                        row.min(skipped.start)
                    } as f64
        };
        let texts = self.rows.iter().map(|row| shortened(&around.within(&row.text), 84)).collect_vec();
        let width = right + 12.0 + texts.iter().map(|text| width_of(text)).fold(220.0, f64::max);
        let (mut body, mut bottom) = (Markup::default(), height(count) - ROW / 2.0);
        if let Some(first) = self.play.run().repeats_from {
            let cycle = self.rows.iter().position(|row| row.step == Some(first));
            let top = cycle.map_or(bottom, |row| height(row) - ROW / 2.0);
            bottom += ROW;
            body +=
                markup!(r#"<rect class="cycle" y="{}" width="{}" height="{}"/>"#, top, width, bottom - top);
            let remark = if cycle.is_some() { "and so on, for ever" } else { "the run ends here" };
            body += text_at((right + 12.0, bottom - ROW / 2.0), "name", remark);
        }
        for (name, &(x, y)) in names.iter().zip(&heads).sorted_by(|one, other| one.1.1.total_cmp(&other.1.1))
        {
            let half = width_of(name) / 2.0 + 7.0;
            body += markup!(
                r#"<path class="axis" d="M{} {}V{}"/><rect class="outline" x="{}" y="{}" width="{}" height="22" rx="4"/>"#,
                x,
                y,
                bottom,
                x - half,
                y,
                2.0 * half
            );
            body += text_at((x, y + 11.0), "name middle", name);
        }
        if !skipped.is_empty() {
            body += text_at(
                (right + 12.0, height(skipped.start)),
                "aside",
                &format!("… {} more rows", skipped.len()),
            );
        }
        for (number, row) in self.rows.iter().enumerate().filter(|(number, _)| !skipped.contains(number)) {
            let (y, xs) = (height(number), row.lanes.iter().map(|&lane| across[lane]).collect_vec());
            if let Some(step) = row.step {
                body += markup!(
                    r#"<path class="rule" d="M0 {}H{}"/>{}"#,
                    y - ROW / 2.0,
                    width,
                    text_at((26.0, y), "aside end", &(step + 1).to_string())
                );
            }
            let (least, most) = xs.iter().copied().minmax().into_option().unwrap_or_default();
            for &(cause, lane) in &row.causes {
                let to = if across[lane] < least { least - 5.0 } else { most + 5.0 };
                body += arrow(Line::Flow, &[(across[lane], height(cause)), (to, y - 2.0)]);
            }
            body += match row.arrow {
                Some(line) => arrow(line, &[(xs[0], y), (xs[1], y)]),
                None => {
                    let dots: Markup = xs
                        .iter()
                        .map(|x| markup!(r#"<circle class="tip" cx="{}" cy="{}" r="4.5"/>"#, x, y))
                        .collect();
                    let class = if row.is_bad { "absent" } else { "flow" };
                    markup!(
                        r#"<g class="{}"><path class="line" d="M{} {}H{}"/>{}</g>"#,
                        class,
                        least,
                        y,
                        most,
                        dots
                    )
                }
            };
            let text = text_at((right + 12.0, y), if row.is_bad { "name" } else { "" }, &texts[number]);
            body += markup!("<g><title>{}</title>{}</g>", row.text, text);
        }
        picture(&around.title(self.play.game.net.name()), (width, bottom), &body)
    }
}

impl Play<'_> {
    pub fn chart(&self) -> Markup {
        let (lanes, rows, calls, makers) = Default::default();
        let net = &self.game.net;
        let variables =
            net.narration.iter().flat_map(|it| &it.variables).map(|&place| net.place_name(place)).collect();
        let mut chart = Chart { play: self, variables, lanes, rows, calls, makers };
        for (number, firing) in self.firings[..self.taken].iter().enumerate() {
            let (step, first) = (self.step(number), chart.rows.len());
            match self.game.net.narration.as_ref().and_then(|it| it.events.get(&firing.transition)) {
                Some(events) => chart.add_statements(events, &step),
                None => chart.add_firing(firing, &step),
            }
            chart.rows[first].step = Some(number);
        }
        chart.svg()
    }
}
