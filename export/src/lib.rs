//! Writes a net and its checks in the formats of other tools. `docs/formats.md` says how.
//!
//! The written net has one marking for each marking of ours, and the same steps between them. Whatever
//! a format lacks is encoded so that this stays true, or else it is an error.

mod checks;
mod columns;
mod greatspn;
mod job;
mod json;
mod lola;
mod names;
mod plain;
mod pnml;
mod pns;
mod prism;
mod promela;
mod situations;
mod symmetric;
mod text;
mod tina;

use std::sync::Arc;

use pnc_core::Control;
use pnc_ground::Unfolding;
use pnc_net::{Net, Property, Reading};
use pnc_source::{Diagnostic, counted};

use crate::job::Job;
use crate::plain::Inhibitors;
pub use crate::pns::to_pns;

type Result<T> = std::result::Result<T, Diagnostic>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Pnml,
    UnfoldedPnml,
    InhibitorPnml,
    Tina,
    Lola,
    GreatSpn,
    Promela,
    Prism,
    Json,
    Size,
}

impl Format {
    pub const ALL: [Format; 10] = {
        use Format::*;
        [Pnml, UnfoldedPnml, InhibitorPnml, Tina, Lola, GreatSpn, Promela, Prism, Json, Size]
    };

    /// Its name on the command line, and what it is.
    pub fn description(self) -> (&'static str, &'static str) {
        match self {
            Format::Pnml => ("pnml", "A symmetric net in standard PNML, with the contest's formula files"),
            Format::UnfoldedPnml => ("pnml-unfolded", "A place/transition net in standard PNML, likewise"),
            Format::InhibitorPnml => {
                ("pnml-inhibitors", "The same with inhibitor arcs, for TAPAAL and GreatSPN")
            }
            Format::Tina => ("tina", "Tina's .net, with formulas for selt"),
            Format::Lola => ("lola", "LoLA's net, with a formula file for each check"),
            Format::GreatSpn => ("greatspn", "GreatSPN's .net and .def, with a .ctl file"),
            Format::Promela => ("promela", "A model for Spin, with a claim for each check"),
            Format::Prism => ("prism", "A net with chance for PRISM and Storm, with a .props file"),
            Format::Json => ("json", "The whole coloured net, for other programs"),
            Format::Size => ("size", "Only how many places and transitions the unfolded net has"),
        }
    }

    pub fn name(self) -> &'static str {
        self.description().0
    }
}

/// One of the files that make up an export.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct File {
    /// What follows the dot after the name that all of them share: `pnml`, `ltl.xml`.
    pub ending: String,
    pub text: String,
}

impl File {
    fn new(ending: impl Into<String>, text: String) -> File {
        File { ending: ending.into(), text }
    }
}

/// The file of the net, and then its companions. There are none if one of the diagnostics is an error.
pub fn export(
    net: &Arc<Net>,
    properties: &[Property],
    format: Format,
    control: &Control,
) -> (Vec<File>, Vec<Diagnostic>) {
    let job = Job::new(net, properties, format, control);
    if net.reading() != Reading::Untimed && !matches!(format, Format::Prism | Format::Json | Format::Size) {
        let refusal = job.refuse_net(format_args!("it is a {} net", net.reading().name()));
        return job.finish(Err(refusal.help("export a scenario that reads it `as untimed`")));
    }
    if net.approximation.is_some() && format != Format::Size {
        let message = "this net computes with cells, so it may have runs that the continuous law has not";
        job.warn(net.instances[0].origin.span, message.into());
    }
    let written = write(&job, format);
    let has_way_out = || net.transitions.iter().any(|it| situations::computes_with_marking(&it.rule));
    if !job.lacks_unfolding() || matches!(format, Format::Size | Format::Prism) || !has_way_out() {
        return job.finish(written);
    }
    job.finish(situations::spell_out(&job).and_then(|spelt_out| write(&job.about(&spelt_out), format)))
}

fn write(job: &Job, format: Format) -> Result<Vec<File>> {
    match format {
        Format::Pnml => symmetric::write(job),
        Format::UnfoldedPnml => pnml::write_unfolded(job, Inhibitors::None),
        Format::InhibitorPnml => pnml::write_unfolded(job, Inhibitors::Alone),
        Format::Tina => tina::write(job),
        Format::Lola => lola::write(job),
        Format::GreatSpn => greatspn::write(job),
        Format::Promela => promela::write(job),
        Format::Prism => prism::write(job),
        Format::Json => Ok(json::write(job)),
        Format::Size => job.unfold(job.net).map(|Unfolding { ground, .. }| {
            let (places, transitions) =
                (counted(ground.cell_count(), "place"), counted(ground.action_count(), "transition"));
            vec![File::new("txt", format!("{places}, {transitions}\n"))]
        }),
    }
}
