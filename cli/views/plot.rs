//! `pnc plot`.

use std::io;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use itertools::Itertools;
use pnc_draw::{Axis, Series, Stroke};
use pnc_driver::report::Run;
use pnc_driver::{Control, Course, Request};
use pnc_net::Number;

use super::{Model, one_file, produce};
use crate::arguments::{TimeLimit, format_of};

#[derive(Args)]
pub struct Plot {
    #[command(flatten)]
    model: Model,
    /// Only this measure. One without a time bound is a level line
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// The last time [default: the latest bound of the measures]
    #[arg(long, value_name = "TIME", value_parser = positive)]
    until: Option<Number>,
    /// How many points follow that of time 0
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    points: u32,
    /// Let the controller follow the best strategy for this measure
    #[arg(long, value_name = "MEASURE")]
    strategy: Option<String>,
    /// What to write [default: by the ending of the file, or else csv]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    time_limit: TimeLimit,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    /// A row for each point, with its bounds
    #[default]
    Csv,
    /// A curve for each measure and variation
    Svg,
}

struct Curve<'a> {
    run: &'a Run,
    measure: String,
    course: Course,
}

fn positive(text: &str) -> Result<Number, &'static str> {
    Number::parse(text)
        .filter(|time| *time > Number::ZERO)
        .ok_or("give a number above 0, in the model's unit of time")
}

pub fn run(
    Plot { model, only, until, points, strategy, format, output, time_limit }: Plot,
) -> io::Result<u8> {
    let (format, request) =
        (format_of(format, output.as_deref()), Request { only, strategy, ..model.request(true) });
    produce(request, time_limit.limits(), output.as_deref(), move |db, loaded, resources| {
        let (control, mut curves) = (Control::new(resources, resources.threads()), Vec::new());
        for subject in &loaded.subjects {
            let found =
                pnc_driver::courses(&subject.net(db), &loaded.request, (until.as_ref(), points), &control);
            let run = &subject.run;
            let found = found
                .map_err(|stop| format!("there is no plot of {}: {stop}", pnc_reports::run_name(run)))?;
            curves.extend(found.into_iter().map(|(measure, course)| Curve { run, measure, course }));
        }
        one_file(if matches!(format, Format::Csv) { csv(&curves) } else { svg(&curves) }, 0)
    })
}

fn csv(curves: &[Curve]) -> String {
    let heading =
        ["scenario", "variation", "measure", "time", "value", "low", "high"].map(String::from).to_vec();
    let rows = curves.iter().flat_map(|Curve { run, measure, course }| {
        course.0.iter().map(move |(time, figure)| {
            let value = match figure.ends() {
                (low, high) if !(high - low).is_finite() => String::new(),
                (..=0.0, 0.0..) => "0.0".into(),
                _ => figure.to_string(),
            };
            let point =
                [run.scenario.clone(), pnc_reports::variation(run), measure.clone(), time.to_string(), value];
            point.into_iter().chain(figure.decimal_ends()).collect()
        })
    });
    pnc_driver::sheet::csv([heading].into_iter().chain(rows))
}

/// Each curve is a line through its lower bounds and one through its upper bounds, which mostly cover each other.
fn svg(curves: &[Curve]) -> String {
    let differ = |part: fn(&Curve) -> String| !curves.iter().map(part).all_equal();
    let parts: [fn(&Curve) -> String; 3] =
        [|it| it.measure.clone(), |it| it.run.scenario.clone(), |it| pnc_reports::variation(it.run)];
    let named = |curve: &Curve, differs: bool| {
        let own = parts.iter().filter(|&&part| differ(part) == differs).map(|part| part(curve));
        own.filter(|part| !part.is_empty()).join(", ")
    };
    let series = |curve: &Curve| {
        let line = |end: fn((f64, f64)) -> f64| {
            (Stroke::Line, curve.course.0.iter().map(|(time, it)| (time.to_f64(), end(it.ends()))).collect())
        };
        Series { name: named(curve, true), strokes: vec![line(|ends| ends.0), line(|ends| ends.1)] }
    };
    let widths = curves.iter().flat_map(|it| &it.course.0).map(|(_, it)| it.ends().1 - it.ends().0);
    let widest = widths.filter(|width| width.is_finite()).fold(0.0, f64::max);
    let title = curves.first().map_or_else(String::new, |first| named(first, false));
    let axis = |name: String| Axis { name, values: Vec::new() };
    let y = axis(format!("the bounds of a point are at most {widest:.1e} apart"));
    let series = curves.iter().map(series).collect();
    pnc_draw::Plot { title, x: axis("time".into()), y, series, remark: None }.svg().to_string()
}
