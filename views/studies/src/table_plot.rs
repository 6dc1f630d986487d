//! A table as points over the continuous function.

use itertools::Itertools;
use pnc_draw::{Axis, Markup, Plot, Series, Stroke, markup};
use pnc_net::{Number, Type, Value};

use crate::table::{Row, Table, ends, results};

const MOST_CURVES: usize = 6;
const MOST_DOTS: usize = 400;
const CURVE_POINTS: i64 = 260;

impl Table {
    /// Along the parameter with the most values, with a curve for some values of the others.
    pub fn plot(&self) -> Option<Markup> {
        let (parameters, result) = (&self.function.parameters, &self.function.result);
        let along = parameters.iter().rev().position_max_by_key(|(_, ty)| (ty.is_number(), ty.size()))?;
        let along = parameters.len() - 1 - along;
        let (x, y) = (Axis::of(&parameters[along].0, &parameters[along].1)?, Axis::of("", result)?);
        let worst =
            self.worst_between.as_ref().or(self.worst_in_rows.as_ref()).filter(|it| !it.error.is_zero());
        let others = |arguments: &[Value]| [&arguments[..along], &arguments[along + 1..]].concat();
        let curves = self.rows.iter().into_group_map_by(|row| others(&row.arguments));
        let spread = curves.keys().sorted().step_by(curves.len().div_ceil(MOST_CURVES).max(1)).cloned();
        let chosen =
            worst.map(|it| others(&self.rows[it.row].arguments)).into_iter().chain(spread).sorted().dedup();
        let across = |arguments: &[Value]| Axis::position(&parameters[along].1, &arguments[along]);
        let has_boxes =
            self.function.is_over_cells() && parameters[along].1.is_number() && result.is_number();
        let series = chosen.map(|fixed| {
            let rows = &curves[&fixed];
            let named = parameters.iter().zip(&rows[0].arguments).enumerate().filter(|(at, _)| *at != along);
            let shown = rows.iter().step_by(rows.len().div_ceil(MOST_DOTS));
            let dots = shown.clone().flat_map(|row| {
                row.results
                    .iter()
                    .flatten()
                    .map(|(value, _)| (across(&row.arguments), Axis::position(result, value)))
            });
            let mut strokes = self.curves(&rows[0].arguments, along);
            strokes.push(match has_boxes {
                true => (Stroke::Line, shown.flat_map(|row| self.outline(row, along)).collect()),
                false => (Stroke::Dots, dots.collect()),
            });
            Series {
                name: named.map(|(_, ((name, ty), it))| format!("{name} = {}", ty.show(it))).join(", "),
                strokes,
            }
        });
        let remark = worst.map(|it| {
            ((across(&it.arguments), it.exact.to_f64()), format!("worst error: {}", self.told(it)))
        });
        let marks = if has_boxes { "boxes" } else { "dots" };
        let title = format!("{}: the table as {marks}, the continuous function as lines", self.function.name);
        let has_lines = matches!(parameters[along].1, Type::Grid(_)) && result.is_number();
        let title = if has_lines { title } else { self.function.name.to_string() };
        Some(Plot { title, x, y, series: series.collect(), remark }.svg())
    }

    /// A box around all that a row over cells takes and gives.
    fn outline(&self, row: &Row, along: usize) -> Vec<(f64, f64)> {
        let [left, right] =
            ends(&self.function.parameters[along].1, &row.arguments[along]).map(|it| it.to_f64());
        let heights = row.results.iter().flatten().flat_map(|(value, _)| ends(&self.function.result, value));
        let Some((low, high)) = heights.map(|it| it.to_f64()).minmax().into_option() else {
            return Vec::new();
        };
        vec![(left, low), (right, low), (right, high), (left, high), (left, low), (left, f64::NAN)]
    }

    /// One for each of the possible results.
    fn curves(&self, arguments: &[Value], along: usize) -> Vec<(Stroke, Vec<(f64, f64)>)> {
        let (Type::Grid(grid), true) = (&self.function.parameters[along].1, self.function.result.is_number())
        else {
            return Vec::new();
        };
        let length = &grid.point(grid.points - u64::from(!grid.cells)) - &grid.low;
        let mut arguments = arguments.to_vec();
        let samples = (0..=CURVE_POINTS).map(|at| {
            arguments[along] = (&grid.low + &(&length * &Number::fraction(at, CURVE_POINTS))).into();
            (arguments[along].number().to_f64(), results(&self.law, &arguments).unwrap_or_default())
        });
        let samples = samples.collect_vec();
        let curve = |nth: usize| {
            samples.iter().map(move |(x, all)| (*x, all.get(nth).map_or(f64::NAN, |it| it.number().to_f64())))
        };
        let count = samples.iter().map(|(_, all)| all.len()).max().unwrap_or(0);
        (0..count.min(MOST_CURVES)).map(|nth| (Stroke::Line, curve(nth).collect())).collect()
    }
}

pub fn tables_page(title: &str, tables: &[Table]) -> String {
    let section = |table: &Table| {
        let errors = [("in a row", &table.worst_in_rows), ("between rows", &table.worst_between)];
        let errors = errors.into_iter().filter_map(|(place, worst)| {
            Some(markup!(" Worst error {}: <code>{}</code>.", place, table.told(worst.as_ref()?)))
        });
        let plot = table.plot().map(|plot| markup!("<figure>{}</figure>", plot));
        markup!(
            "<h2>{}</h2>\n<p>{}, {} with a fault.{}</p>\n{}\n",
            table.function.name.as_str(),
            pnc_source::counted(table.row_count(), "row"),
            table.fault_count(),
            errors.collect::<Markup>(),
            plot.unwrap_or_else(|| markup!("<p class=\"faint\">Its values do not fit on two axes.</p>"))
        )
    };
    pnc_draw::page(
        title,
        "",
        &markup!("<h1>{}</h1>\n{}", title, tables.iter().map(section).collect::<Markup>()),
    )
}
