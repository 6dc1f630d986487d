//! `pnc draw`.

use std::io;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use pnc_draw::{Depth, Diagram, READABLE_NODES};
use pnc_driver::{Database, Limits, Loaded};

use super::{Model, Refusal, first_subject, one_file, produce};
use crate::arguments::format_of;

const USUAL_STATES: usize = 30;
/// With more arrows than these, half as many states are drawn.
const USUAL_FIRINGS: usize = 60;

#[derive(Args)]
pub struct Draw {
    #[command(flatten)]
    model: Model,
    /// What to draw [default: the assembly if it has components, and else the net]
    #[arg(long, value_enum)]
    view: Option<View>,
    /// Draw this module as it is written. It may have arguments, as in "Buffer(3)"
    #[arg(long, value_name = "NAME", conflicts_with = "view")]
    module: Option<String>,
    /// Fold a larger diagram by instance, or draw so many states [default: 60 nodes, up to 30 states]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    most_nodes: Option<u32>,
    /// What to write [default: by the ending of the file, or else svg]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum View {
    /// The flat net, grouped by instance
    Net,
    /// The instances, with their fusions, links and signals
    Assembly,
    /// The first reachable states
    States,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Svg,
    /// For Graphviz
    #[value(alias = "gv")]
    Dot,
}

pub fn run(Draw { model, view, module, most_nodes, format, output }: Draw) -> io::Result<u8> {
    let (format, most_nodes) = (format_of(format, output.as_deref()), most_nodes.map(|most| most as usize));
    produce(model.request(module.is_none()), Limits::default(), output.as_deref(), move |db, loaded, _| {
        let diagram = match module {
            Some(name) => {
                let (file, settings) = super::settings(db, &loaded.request)?;
                let (design, module) =
                    pnc_draw::Finder::new(db, &settings, &[file]).module(file, &name).map_err(Refusal)?;
                pnc_draw::of_module(&design, module, Depth::Own, &db.sources())
                    .folded(most_nodes.unwrap_or(READABLE_NODES))
            }
            None => of_scenario(db, loaded, view, most_nodes)?,
        };
        match format {
            Format::Svg => one_file(diagram.drawing().svg(), 0),
            Format::Dot => one_file(diagram.dot(), 0),
        }
    })
}

fn of_scenario(
    db: &Database,
    loaded: &Loaded,
    view: Option<View>,
    most_nodes: Option<usize>,
) -> Result<Diagram, Refusal> {
    let (subject, sources) = (first_subject(loaded)?, &loaded.sources);
    let diagram = match view {
        None => pnc_reports::overview(db, subject, sources),
        Some(View::Net) => pnc_draw::of_net(&subject.net(db), sources),
        Some(View::Assembly) => {
            let design = subject
                .design(db)
                .ok_or_else(|| "a PNML net has no assembly; try `--view net`".to_owned())?;
            pnc_draw::of_module(&design, design.scenario, Depth::Whole, sources)
        }
        Some(View::States) => {
            let game = pnc_play::Game::new(subject.net(db), sources, &[])?;
            let graph = pnc_play::state_graph(&game, most_nodes.unwrap_or(USUAL_STATES))?;
            let is_crowded = most_nodes.is_none() && graph.edges.len() > USUAL_FIRINGS;
            return Ok(if is_crowded { pnc_play::state_graph(&game, USUAL_STATES / 2)? } else { graph });
        }
    };
    Ok(Diagram { title: pnc_reports::run_name(&subject.run), ..diagram }
        .folded(most_nodes.unwrap_or(READABLE_NODES)))
}
