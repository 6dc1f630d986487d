//! The findings of a search as a map for each check.

use itertools::Itertools;
use pnc_draw::{LINE, Markup, markup, picture, shortened, text_at, width_of};

use crate::{Cell, Findings};

const WIDEST: f64 = 720.0;
const HIGHEST: f64 = 420.0;
/// With more results than these, one that is the same everywhere gets a line and no map.
const MOST_PLAIN_MAPS: usize = 3;

impl Findings {
    pub fn map(&self) -> Markup {
        let label = |value: &String| shortened(value, 20);
        let (across, up) = (&self.ranges[0], self.ranges.get(1));
        let rows = up.map_or(vec![String::new()], |range| range.values.iter().map(label).collect());
        let widest = |values: &[String]| values.iter().map(|it| width_of(&label(it))).fold(0.0, f64::max);
        let (left, room) = (widest(&rows) + 8.0, widest(&across.values) + 10.0);
        let width = (WIDEST / across.values.len() as f64).min(room.max(72.0));
        let height = (HIGHEST / rows.len() as f64).min(26.0);
        let (mut body, mut top) = (Markup::default(), 0.0);
        // The results that change are what the search is for.
        let is_constant = |(_, cells): &(_, &Vec<Option<Cell>>)| {
            cells.iter().map(|cell| cell.as_ref().map(|it| &it.text)).all_equal()
        };
        let is_brief = self.results.len() > MOST_PLAIN_MAPS;
        let (constant, mapped): (Vec<_>, Vec<_>) =
            self.results.iter().partition(|it| is_brief && is_constant(it));
        for (name, cells) in mapped {
            let heading = up.map_or(name.clone(), |range| format!("{name}, for each {}", range.name));
            body += text_at((0.0, top + 4.0), "name", &heading);
            let bottom = top + LINE * 1.2 + height * rows.len() as f64;
            for (point, cell) in cells.iter().enumerate() {
                let (row, column) = (point / across.values.len(), point % across.values.len());
                let corner = (left + column as f64 * width, bottom - (row + 1) as f64 * height);
                body += cell
                    .iter()
                    .map(|cell| tile(cell, cell.is_inferred.then_some("inferred"), corner, (width, height)))
                    .collect();
            }
            for (row, value) in rows.iter().enumerate().step_by((LINE / height).ceil() as usize) {
                body += text_at((left - 6.0, bottom - (row as f64 + 0.5) * height), "end", value);
            }
            for (column, value) in across.values.iter().enumerate().step_by((room / width).ceil() as usize) {
                body +=
                    text_at((left + (column as f64 + 0.5) * width, bottom + 10.0), "middle", &label(value));
            }
            body += text_at(
                (left + across.values.len() as f64 * width + 14.0, bottom + 10.0),
                "aside",
                &across.name,
            );
            top = bottom + 2.4 * LINE;
        }
        for (name, cell) in constant.into_iter().filter_map(|(name, cells)| Some((name, cells[0].as_ref()?)))
        {
            let assumed = self.monotonic.then_some("inferred");
            body += tile(cell, assumed, (0.0, top - 9.0), (72.0, 18.0));
            body += text_at((78.0, top), "", &format!("{name}, at every point"));
            top += 20.0;
        }
        top += 6.0;
        let key = ["holds", "fails", "unknown"].into_iter().enumerate().map(|(at, word)| {
            let x = at as f64 * 84.0;
            markup!(
                r#"<rect class="{}" x="{}" y="{}" width="12" height="12"/>{}"#,
                word,
                x,
                top - 6.0,
                text_at((x + 17.0, top), "aside", word)
            )
        });
        body += key.collect();
        let pale = self.monotonic.then(|| {
            format!("Pale tiles were not verified: they assume one change at most along {}.", across.name)
        });
        body += pale.iter().map(|note| text_at((0.0, top + 1.3 * LINE), "aside", note)).collect();
        let texts =
            self.results.keys().map(|name| width_of(name) + 220.0).chain(pale.iter().map(|it| width_of(it)));
        let size = (
            texts.fold(left + across.values.len() as f64 * width + 20.0 + width_of(&across.name), f64::max),
            top + 1.3 * LINE,
        );
        picture(
            &format!("Results by {}", self.ranges.iter().map(|range| &range.name).join(" and ")),
            size,
            &body,
        )
    }
}

fn tile(cell: &Cell, shade: Option<&str>, (x, y): (f64, f64), (width, height): (f64, f64)) -> Markup {
    let (class, gap) = (cell.verdict.map_or("value", pnc_reports::word), f64::from(width.min(height) > 6.0));
    let rounded = (2..=4).rev().filter_map(|digits| {
        let number: f64 = cell.text.split(" ±").next()?.parse().ok()?;
        Some(format!("≈{}", format!("{:.1$e}", number, digits - 1).parse::<f64>().ok()?))
    });
    let text = [cell.text.clone()].into_iter().chain(rounded).find(|text| width_of(text) + 4.0 < width);
    markup!(
        "<rect class=\"{} {}\" x=\"{}\" y=\"{}\" width=\"{}\" height=\"{}\">{}</rect>{}",
        class,
        shade,
        x,
        y,
        (width - gap).max(0.2),
        (height - gap).max(0.2),
        cell.verdict.is_none().then(|| markup!("<title>{}</title>", cell.text)),
        text.filter(|_| height > LINE).map(|text| text_at(
            (x + width / 2.0, y + height / 2.0),
            "middle",
            &text
        ))
    )
}
