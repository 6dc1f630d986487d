//! `pnc trace`.

use std::io;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use pnc_draw::{Markup, markup};
use pnc_driver::{Limits, Request};
use pnc_play::{Game, Play, Plotting, SavedTrace};

use super::{Model, one_file, produce, refuse};
use crate::arguments::format_of;
use crate::output::Destination;

#[derive(Args)]
pub struct Trace {
    #[command(flatten)]
    model: Model,
    /// A saved trace, or a JSON report
    trace: PathBuf,
    /// Of a report, take the trace of this check
    #[arg(long, value_name = "NAME")]
    only: Option<String>,
    #[command(flatten)]
    values: Values,
    /// What to write [default: by the ending of the file, or else text]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Args)]
pub struct Values {
    /// What to plot: a place, or its columns as in "road.at(car, _, x, _)", which gives x for each car
    #[arg(long = "values", value_name = "PATTERN")]
    patterns: Vec<String>,
    /// Count time in firings of this transition
    #[arg(long, value_name = "TRANSITION")]
    tick: Option<String>,
}

impl Values {
    pub fn plotting(&self, game: &Game) -> Result<Plotting, String> {
        Plotting::new(&game.net, &self.patterns, self.tick.as_deref())
    }
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    /// A saved trace
    Json,
    /// A sequence chart, as SVG
    #[value(alias = "svg")]
    Chart,
    /// One plot, as SVG
    Plot,
    /// The chart, the plots and the steps
    Html,
    /// Floating-car data, with a road and departures beside it
    Sumo,
}

pub fn run(Trace { model, trace, only, values, format, output }: Trace) -> io::Result<u8> {
    let (request, format) = (model.request(true), format_of(format, output.as_deref()));
    let saved =
        Destination::open(output.as_deref(), std::slice::from_ref(&trace)).map_err(|it| it.to_string());
    let saved = match saved
        .and_then(|_| SavedTrace::read(&trace, &Request { only: Vec::from_iter(only), ..request.clone() }))
    {
        Ok(saved) => saved,
        Err(problem) => return refuse(problem),
    };
    let named = output.clone();
    produce(saved.narrow(request), Limits::default(), output.as_deref(), move |db, loaded, _| {
        let subject = pnc_driver::only_subject(loaded)?;
        let game = Game::new(subject.net(db), &loaded.sources, &[])?;
        let (plotting, mut play) = (values.plotting(&game)?, Play::new(&game)?);
        game.knows_steps_of(&saved.trace)?;
        play.follow(&saved.trace).map_err(|lost| lost.to_string())?;
        match format {
            Format::Text => one_file(crate::traces::steps(&saved.trace, true), 0),
            Format::Json => one_file(saved.json(), 0),
            Format::Chart => one_file(play.chart(), 0),
            Format::Plot => match &play.plots(&plotting)[..] {
                [plot] => one_file(plot, 0),
                plots => Err(format!(
                    "there are {} plots; choose one with `--values`, or take `--format html`",
                    plots.len()
                )
                .into()),
            },
            Format::Html => {
                let of = saved.check.as_ref().map(|check| format!(" of {check}")).unwrap_or_default();
                let title = format!("A trace{of} in {}", pnc_reports::run_name(&subject.run));
                let body: Markup = markup!(
                    "<h1>{}</h1>\n{}{}",
                    title,
                    play.figures(&plotting),
                    pnc_play::steps_table(&saved.trace)
                );
                one_file(pnc_draw::page(&title, "", &body), 0)
            }
            Format::Sumo => {
                let stem = named.as_deref().and_then(Path::file_stem).unwrap_or_default().to_string_lossy();
                Ok((pnc_play::sumo_files(&play, &plotting, &stem)?, 0))
            }
        }
    })
}
