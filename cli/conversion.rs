//! The commands that turn a model into files, all of which are written or none.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use pnc_driver::{Campaign, Database, Limits, Loaded, Request, Resources, Written};
use pnc_source::Diagnostic;

use crate::arguments::Format;
use crate::output::{self, Destination, refuse};
use crate::supervise::supervise;
use crate::{BAD_INPUT, UNDECIDED, diagnostics};

pub fn convert(
    request: Request,
    limits: Limits,
    to: Option<&Path>,
    write: impl FnOnce(&Database, &Loaded, &Arc<Resources>) -> (Vec<Written>, Vec<Diagnostic>) + Send + 'static,
) -> io::Result<u8> {
    if let Err(problem) = Destination::open(to, &request.files) {
        return refuse(problem);
    }
    let campaign = Arc::new(Campaign::new(Resources::new(limits)));
    let converted = supervise(&campaign, move |campaign| {
        let db = Database::default();
        let loaded = pnc_driver::load(&db, request);
        campaign.record(&loaded);
        let (files, found) =
            if loaded.has_errors() { Default::default() } else { write(&db, &loaded, &campaign.resources) };
        diagnostics::print(&loaded.sources, &[&loaded.diagnostics[..], &found].concat(), Format::Text);
        let inputs = db.files_read();
        std::mem::forget((db, loaded));
        (files, inputs)
    })?;
    match converted {
        None => {
            let stop = campaign.resources.ended().unwrap_or(pnc_driver::Stop::Memory);
            output::complain(&format!("nothing was written, as {stop}"));
            Ok(UNDECIDED)
        }
        Some((files, _)) if files.is_empty() => {
            let is_at_a_limit = campaign.resources.ended().is_some() || campaign.resources.has_lacked_room();
            Ok(if is_at_a_limit { UNDECIDED } else { BAD_INPUT })
        }
        Some((files, inputs)) => match destinations(&files, to, &inputs) {
            Ok(destinations) => keep(&destinations, &files).map(|()| 0),
            Err(problem) => refuse(problem),
        },
    }
}

/// The companions of a file differ from it in their endings.
fn destinations(files: &[Written], to: Option<&Path>, inputs: &[PathBuf]) -> io::Result<Vec<Destination>> {
    let first = Destination::open(to, inputs)?;
    let path = match (to, &first) {
        _ if files.len() == 1 => return Ok(vec![first]),
        (Some(path), Destination::File(_)) => path,
        _ => {
            let mut endings = files.iter().map(|file| format!("`.{}`", file.ending));
            return Err(io::Error::other(format!(
                "this makes {} files ({}), so name the first with `-o FILE`",
                files.len(),
                endings.join(", ")
            )));
        }
    };
    let companion = |file: &Written| match path.with_extension(&file.ending) {
        own if own == path => Err(io::Error::other(format!(
            "`{}` is the name of a file that goes with the net; let the net's end in `.{}`",
            path.display(),
            files[0].ending
        ))),
        own => Destination::open(Some(&own), inputs),
    };
    [Ok(first)].into_iter().chain(files[1..].iter().map(companion)).collect()
}

fn keep(destinations: &[Destination], files: &[Written]) -> io::Result<()> {
    let mut named = Vec::new();
    for (destination, file) in destinations.iter().zip(files) {
        match destination {
            Destination::File(path) => named.push((path, &file.text)),
            other => other.write(&file.text)?,
        }
    }
    if named.is_empty() {
        return Ok(());
    }
    crate::files::replace_all(&named)?;
    let names = named.iter().map(|(path, _)| path.file_name().unwrap_or_default().to_string_lossy());
    Destination::Standard.write(&names.map(|name| format!("wrote {}\n", output::printable(&name))).join(""))
}
