//! Plots of numbers against numbers.

use itertools::Itertools;
use pnc_net::{Type, Value};

use crate::text::{LINE, shortened, widest, width_of};
use crate::{Markup, markup, picture, text_at};

const SIZE: (f64, f64) = (440.0, 200.0);
/// They stay apart for readers who cannot tell red from green.
const COLOURS: [&str; 8] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b8860b", "#56b4e9", "#6a3d9a", "#555555"];
const MOST_LARGE_DOTS: usize = 60;
const MOST_NAMED: usize = 14;
const MOST_CATEGORIES: u64 = 1000;

#[derive(Default)]
pub struct Plot {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
    /// A point to draw attention to, and what to say of it.
    pub remark: Option<((f64, f64), String)>,
}

#[derive(Clone, Default)]
pub struct Axis {
    pub name: String,
    /// What 0, 1, ... stand for, if not for themselves.
    pub values: Vec<String>,
}

pub struct Series {
    pub name: String,
    /// Layers of one colour. A point whose height is not a number interrupts the line.
    pub strokes: Vec<(Stroke, Vec<(f64, f64)>)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stroke {
    Line,
    /// Each value lasts until the next point.
    Steps,
    Dots,
}

/// From values to a distance along an axis.
struct Scale {
    low: f64,
    high: f64,
    ticks: Vec<(f64, String)>,
}

impl Scale {
    fn of(axis: &Axis, most_letters: usize, values: impl Iterator<Item = f64>) -> Scale {
        if !axis.values.is_empty() {
            let ticks = axis.values.iter().enumerate().step_by(axis.values.len().div_ceil(12));
            let ticks = ticks.map(|(at, name)| (at as f64, shortened(name, most_letters))).collect();
            return Scale { low: -0.5, high: axis.values.len() as f64 - 0.5, ticks };
        }
        let values = values.filter(|value| value.is_finite()).collect_vec();
        let (low, high) = values.iter().copied().minmax().into_option().unwrap_or_default();
        let (low, high) = if high > low { (low, high) } else { (low - 1.0, high + 1.0) };
        let least = if values.iter().all(|value| value.fract() == 0.0) { 1.0 } else { f64::MIN_POSITIVE };
        let rough = ((high - low) / 8.0).max(least);
        let power = 10f64.powf(rough.log10().floor());
        let step =
            [1.0, 2.0, 5.0].into_iter().map(|it| it * power).find(|it| *it >= rough).unwrap_or(10.0 * power);
        let (first, decimals) = ((low / step).floor(), (-step.log10().floor()).max(0.0) as usize);
        let count = ((high / step).ceil() - first).clamp(1.0, 12.0);
        let ticks = (0..=count as usize).map(|at| (first + at as f64) * step);
        let ticks = ticks.map(|value| (value, format!("{:.decimals$}", value + 0.0))).collect();
        Scale { low: first * step, high: (first + count) * step, ticks }
    }

    fn share(&self, value: f64) -> f64 {
        (value - self.low) / (self.high - self.low).max(f64::MIN_POSITIVE)
    }
}

fn stroke(kind: Stroke, points: impl ExactSizeIterator<Item = (f64, f64)>) -> Markup {
    let style = match kind {
        Stroke::Dots if points.len() > MOST_LARGE_DOTS => "stroke-width: 3.5px",
        Stroke::Dots => "stroke-width: 7px",
        Stroke::Line | Stroke::Steps => "",
    };
    let (mut path, mut is_drawing) = (Markup::default(), false);
    for (x, y) in points {
        path += match kind {
            Stroke::Steps if is_drawing && !y.is_finite() => markup!("H{}", x),
            _ if !y.is_finite() => Markup::default(),
            Stroke::Dots => markup!("M{} {}h0", x, y),
            _ if !is_drawing => markup!("M{} {}h0", x, y),
            Stroke::Line => markup!("L{} {}", x, y),
            Stroke::Steps => markup!("H{}V{}", x, y),
        };
        is_drawing = y.is_finite();
    }
    markup!(r#"<path class="line" stroke-linecap="round" style="{}" d="{}"/>"#, style, path)
}

impl Plot {
    pub fn svg(&self) -> Markup {
        let strokes = || self.series.iter().flat_map(|series| &series.strokes).flat_map(|(_, points)| points);
        let points = || strokes().chain(self.remark.iter().map(|(point, _)| point));
        let (across, up) = (
            Scale::of(&self.x, 14, points().map(|it| it.0)),
            Scale::of(&self.y, 32, points().map(|it| it.1)),
        );
        let (left, top) = (widest(up.ticks.iter().map(|(_, text)| text)) + 8.0, 1.3 * LINE);
        let (right, bottom) = (left + SIZE.0, top + SIZE.1);
        let place = |(x, y): (f64, f64)| (left + across.share(x) * SIZE.0, bottom - up.share(y) * SIZE.1);
        let mut body = text_at((0.0, 0.0), "aside", &self.y.name);
        body += text_at((right, bottom + 2.0 * LINE), "aside end", &self.x.name);
        for (value, text) in &across.ticks {
            let x = place((*value, 0.0)).0;
            body += markup!(
                r#"<path class="rule" d="M{} {}V{}"/>{}"#,
                x,
                top,
                bottom,
                text_at((x, bottom + 12.0), "middle", text)
            );
        }
        for (value, text) in &up.ticks {
            let y = place((0.0, *value)).1;
            body += markup!(
                r#"<path class="rule" d="M{} {}H{}"/>{}"#,
                left,
                y,
                right,
                text_at((left - 6.0, y), "end", text)
            );
        }
        body += markup!(r#"<path class="axis" d="M{} {}V{}H{}"/>"#, left, top, bottom, right);
        let mut key = Vec::new();
        for (number, series) in self.series.iter().enumerate() {
            // Lines that coincide are moved apart by a hair, so that none hides another.
            let has_steps = series.strokes.iter().any(|(kind, _)| *kind == Stroke::Steps);
            let shift = if has_steps { (number % 4) as f64 * 1.8 } else { 0.0 };
            // Within a category, the series stand side by side.
            let room = (SIZE.0 / 2.0 / (self.x.values.len() * self.series.len()) as f64).min(8.0);
            let aside = (number as f64 - (self.series.len() - 1) as f64 / 2.0) * room;
            let aside = if self.x.values.is_empty() { shift } else { aside };
            let shifted = |point: &(f64, f64)| (place(*point).0 + aside, place(*point).1 - shift);
            let mut lines: Markup = series
                .strokes
                .iter()
                .map(|(kind, points)| stroke(*kind, points.iter().map(shifted)))
                .collect();
            if number < MOST_NAMED && !series.name.is_empty() {
                let (x, y) = (right + 18.0, top + key.len() as f64 * LINE * 1.1);
                key.push(shortened(&series.name, 32));
                lines += markup!(
                    r#"<path class="line" d="M{} {}h18"/>{}"#,
                    x,
                    y,
                    text_at((x + 24.0, y), "", &key[key.len() - 1])
                );
            }
            let colour = COLOURS[number % COLOURS.len()];
            body += markup!(
                "<g class=\"series\" color=\"{}\"><title>{}</title>{}</g>\n",
                colour,
                series.name,
                lines
            );
        }
        let (mut width, mut height) =
            (right + if key.is_empty() { 20.0 } else { 42.0 + widest(&key) }, bottom + 2.0 * LINE);
        if let Some((point, text)) = &self.remark {
            (width, height) = (width.max(16.0 + width_of(text)), height + 1.3 * LINE);
            for (x, y) in [place(*point), (6.0, height)] {
                body +=
                    markup!(r#"<g class="absent"><circle class="line" cx="{}" cy="{}" r="6"/></g>"#, x, y);
            }
            body += text_at((16.0, height), "aside", text);
        }
        picture(&self.title, (width, height), &body)
    }
}

impl Axis {
    /// None for a type with too many values that are no numbers.
    pub fn of(name: &str, ty: &Type) -> Option<Axis> {
        if ty.is_number() {
            return Some(Axis { name: name.into(), values: Vec::new() });
        }
        ty.size().filter(|&size| size <= MOST_CATEGORIES)?;
        Some(Axis { name: name.into(), values: ty.values().map(|value| ty.show(&value)).collect() })
    }

    pub fn position(ty: &Type, value: &Value) -> f64 {
        if ty.is_number() {
            value.number().to_f64()
        } else {
            ty.index_of(value).map_or(f64::NAN, |it| it as f64)
        }
    }
}
