//! Values along a run.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_draw::{Axis, Markup, Plot, Series, Stroke, markup};
use pnc_net::{ClassKind, Net, Number, PlaceId, TransitionId, Type};

use crate::game::Moment;
use crate::names::{Transitions, place_names};
use crate::pattern::ColumnNames;
use crate::words::Surroundings;
use crate::{Pattern, Play};

const MOST_PLOTS: usize = 6;
const MOST_COUNTS: usize = 8;
const MOST_ROWS: usize = 12;

#[derive(Default)]
pub struct Plotting {
    /// Each plots its last name, with a line for each value of its other names. With none, plots are chosen.
    pub patterns: Vec<Pattern>,
    /// The transitions whose firings count as time.
    pub ticks: Vec<TransitionId>,
}

impl Plotting {
    pub fn new(net: &Net, patterns: &[String], tick: Option<&str>) -> Result<Plotting, String> {
        let ticks = tick
            .map(|name| Transitions::of(net).called(name).map(Vec::from))
            .transpose()?
            .unwrap_or_default();
        let pattern = |text: &String| match Pattern::parse(net, text)? {
            pattern if pattern.names.is_empty() => Err(format!("`{text}` names no column")),
            pattern => Ok(pattern),
        };
        Ok(Plotting { patterns: patterns.iter().map(pattern).try_collect()?, ticks })
    }
}

/// For a place that changes, each column for each owner, or else its number of tokens.
fn usual_patterns(net: &Net, names: &ColumnNames, place: PlaceId) -> Vec<Pattern> {
    let (types, names) = (net.place(place).ty.columns(), names.of(place));
    let column = |at: usize| (names[at].clone(), at, types[at].clone());
    let owner = types.iter().position(|ty| matches!(ty, Type::Class(class) if class.kind != ClassKind::Enum));
    match types[..] {
        _ if types.len() == usize::from(owner.is_some()) => {
            vec![Pattern { place, names: vec![("tokens".into(), types.len(), Type::Int)] }]
        }
        [ty] if owner.is_none() => {
            vec![Pattern { place, names: vec![(net.place(place).origin.name.to_string(), 0, ty.clone())] }]
        }
        _ => {
            let plotted =
                (0..types.len()).filter(|&at| Some(at) != owner).sorted_by_key(|&at| !types[at].is_number());
            plotted
                .map(|at| Pattern { place, names: owner.into_iter().chain([at]).map(column).collect() })
                .collect()
        }
    }
}

impl Play<'_> {
    /// The time of each moment so far, and what it is counted in.
    pub(crate) fn times(&self, ticks: &[TransitionId]) -> (Vec<f64>, String) {
        if ticks.is_empty() && self.game.is_timed() {
            return (self.times[..=self.taken].iter().map(Number::to_f64).collect(), "time".into());
        }
        let passing = self.firings[..self.taken]
            .iter()
            .map(|it| f64::from(ticks.is_empty() || ticks.contains(&it.transition)));
        let times = passing.scan(0.0, |time, passed| {
            *time += passed;
            Some(*time)
        });
        let unit = ticks.first().map_or("step".into(), |&tick| self.game.net.transition_name(tick));
        ([0.0].into_iter().chain(times).collect(), unit)
    }

    /// Patterns whose last names agree share a plot.
    pub fn plots(&self, plotting: &Plotting) -> Vec<Markup> {
        let (net, moments) = (&*self.game.net, &self.moments[..=self.taken]);
        let places = place_names(net).map(|(_, place)| place).dedup();
        let changing = places.filter(|&place| !moments.iter().map(|it| it.marking.bag(place)).all_equal());
        let changing = changing.collect_vec();
        let is_chosen = !plotting.patterns.is_empty();
        // Many lines between 0 and 1 would hide each other.
        let is_flag = |place: &PlaceId| {
            net.place(*place).ty == Type::Unit && moments.iter().all(|it| it.marking.bag(*place).total() <= 1)
        };
        let flags = changing.iter().copied().filter(is_flag).collect_vec();
        let flags = if is_chosen || flags.len() <= 3 { Vec::new() } else { flags };
        let patterns = if is_chosen {
            plotting.patterns.clone()
        } else {
            let (names, others) =
                (ColumnNames::new(net), changing.iter().filter(|it| flags.binary_search(it).is_err()));
            let all = others.flat_map(|&it| usual_patterns(net, &names, it));
            all.sorted_by_key(|it| (it.names.len() == 1, it.counts(net))).collect()
        };
        let mut groups = IndexMap::<_, Vec<&Pattern>>::new();
        for pattern in &patterns {
            let (name, _, ty) = &pattern.names[pattern.names.len() - 1];
            // The lines of two places would be named after the same owners.
            let place = (!is_chosen && pattern.names.len() > 1).then_some(pattern.place);
            groups.entry((name, (!ty.is_number()).then_some(ty), place)).or_default().push(pattern);
        }
        let (times, unit) = self.times(&plotting.ticks);
        let plots = groups.into_iter().filter_map(|((name, ty, _), patterns)| {
            let y = Axis::of("", ty.unwrap_or(&Type::Int))?;
            let shown = patterns.iter().take(if is_chosen { usize::MAX } else { MOST_COUNTS });
            let series = shown.flat_map(|it| self.series(it, &times, !plotting.ticks.is_empty())).collect();
            let title = match patterns[..] {
                [only] if net.place(only.place).ty.columns().len() > 1 => {
                    format!("{name} in {}", net.place_name(only.place))
                }
                _ => name.clone(),
            };
            Some(
                Plot { title, x: Axis { name: unit.clone(), values: Vec::new() }, y, series, remark: None }
                    .svg(),
            )
        });
        let marked = flags.chunks(MOST_ROWS).map(|places| self.when_marked(places, &times, &unit));
        plots.chain(marked).take(if is_chosen { usize::MAX } else { MOST_PLOTS }).collect()
    }

    /// A row for each place, with a line while it has a token.
    fn when_marked(&self, places: &[PlaceId], times: &[f64], unit: &str) -> Markup {
        let (net, around) = (&self.game.net, Surroundings::of(&self.game.net));
        let rows = places.iter().rev().enumerate().flat_map(|(row, &place)| {
            let height =
                |moment: &Moment| if moment.marking.bag(place).total() > 0 { row as f64 } else { f64::NAN };
            let line = times.iter().copied().zip(self.moments.iter().map(height)).collect_vec();
            let starts =
                line.iter().copied().dedup_by(|one, other| one.1.is_nan() == other.1.is_nan()).collect();
            [(Stroke::Steps, line), (Stroke::Dots, starts)]
        });
        let values = places.iter().rev().map(|&place| around.within(&net.place_name(place))).collect();
        let plot = Plot {
            title: around.title("Marked places"),
            x: Axis { name: unit.into(), values: Vec::new() },
            y: Axis { name: String::new(), values },
            series: vec![Series { name: String::new(), strokes: rows.collect() }],
            remark: None,
        };
        plot.svg()
    }

    fn series(&self, pattern: &Pattern, times: &[f64], is_sampled: bool) -> Vec<Series> {
        let (net, (plotted, keys)) =
            (&*self.game.net, pattern.names.split_last().expect("a plot has a name"));
        let mut values = BTreeMap::<_, BTreeMap<usize, Vec<f64>>>::new();
        for (at, moment) in self.moments[..=self.taken].iter().enumerate() {
            for (mut row, _) in pattern.rows(net, &moment.marking) {
                let value = Axis::position(&plotted.2, &row.pop().expect("a plot has a name"));
                values.entry(row).or_default().entry(at).or_default().push(value);
            }
        }
        let series = |(key, values): (Vec<_>, BTreeMap<usize, Vec<f64>>)| {
            let name = keys.iter().zip(&key).map(|((.., ty), value)| ty.show(value)).join(", ");
            let dots = || {
                values
                    .iter()
                    .flat_map(|(&at, all)| all.iter().map(move |&value| (times[at], value)))
                    .collect_vec()
            };
            let line = times
                .iter()
                .enumerate()
                .map(|(at, &time)| (time, values.get(&at).map_or(f64::NAN, |all| all[0])));
            let strokes = match values.values().all(|all| all.len() == 1) {
                true if is_sampled && plotted.2.is_number() => {
                    vec![(Stroke::Line, line.collect()), (Stroke::Dots, dots())]
                }
                true => vec![(Stroke::Steps, line.collect()), (Stroke::Dots, Vec::from_iter(dots().pop()))],
                false => vec![(Stroke::Dots, dots())],
            };
            Series { name: if keys.is_empty() { net.place_name(pattern.place) } else { name }, strokes }
        };
        values.into_iter().map(series).collect()
    }

    /// The sequence chart and the plots, for a web page.
    pub fn figures(&self, plotting: &Plotting) -> Markup {
        let all = (self.taken > 0).then(|| self.chart()).into_iter().chain(self.plots(plotting));
        markup!(
            "<div class=\"side-by-side\">\n{}</div>\n",
            all.map(|it| markup!("<figure>{}</figure>\n", it)).collect::<Markup>()
        )
    }
}
