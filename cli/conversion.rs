//! The commands that turn a model into files, all of which are written or none.

use std::io;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use pnc_driver::{Campaign, Database, Limits, Loaded, Request, Resources, Written};
use pnc_play::SIGNATURE;
use pnc_source::Diagnostic;

use crate::arguments::Format;
use crate::output::{self, Destination, refuse};
use crate::supervise::supervise;
use crate::{BAD_INPUT, UNDECIDED, diagnostics};

#[derive(Default)]
pub struct Converted {
    /// None if the work is refused.
    pub files: Vec<Written>,
    pub diagnostics: Vec<Diagnostic>,
    /// The exit status once the files are written.
    pub status: u8,
}

impl From<(Vec<Written>, Vec<Diagnostic>)> for Converted {
    fn from((files, diagnostics): (Vec<Written>, Vec<Diagnostic>)) -> Converted {
        Converted { files, diagnostics, status: 0 }
    }
}

pub fn convert<C: Into<Converted>>(
    request: Request,
    limits: Limits,
    to: Option<&Path>,
    work: impl FnOnce(&Database, &Loaded, &Arc<Resources>) -> C + Send + 'static,
) -> io::Result<u8> {
    convert_or(request, limits, to, work, || None)
}

/// `so_far` gives what is worth keeping of work that had to be abandoned.
pub fn convert_or<C: Into<Converted>>(
    request: Request,
    limits: Limits,
    to: Option<&Path>,
    work: impl FnOnce(&Database, &Loaded, &Arc<Resources>) -> C + Send + 'static,
    so_far: impl FnOnce() -> Option<C>,
) -> io::Result<u8> {
    if let Err(problem) = Destination::open(to, &request.files) {
        return refuse(problem);
    }
    // The process is about to end, and freeing a large net takes as long as building it.
    let (campaign, reader) =
        (Arc::new(Campaign::new(Resources::new(limits))), ManuallyDrop::new(Database::default()));
    let (db, resources) = (Database::clone(&reader), &campaign.resources);
    let converted = supervise(&campaign, move |campaign| {
        let loaded = ManuallyDrop::new(pnc_driver::load(&db, request));
        campaign.record(&loaded);
        let converted = match loaded.has_errors() {
            true => Converted::default(),
            false => work(&db, &loaded, &campaign.resources).into(),
        };
        let found = [&loaded.diagnostics[..], &converted.diagnostics].concat();
        diagnostics::print(&loaded.sources, &found, Format::Text);
        converted
    })?;
    let Some(Converted { files, status, .. }) = converted.or_else(|| so_far().map(C::into)) else {
        resources
            .ended()
            .iter()
            .for_each(|stop| output::complain(&format!("nothing was written, as {stop}")));
        return Ok(UNDECIDED);
    };
    if files.is_empty() {
        return Ok(if resources.ended().is_some() || resources.has_lacked_room() {
            UNDECIDED
        } else {
            BAD_INPUT
        });
    }
    match destinations(&files, to, &reader.files_read()) {
        Ok(destinations) => keep(&destinations, &files).map(|()| status),
        Err(problem) => refuse(problem),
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
        own if is_foreign(&own, &file.text, path) => Err(io::Error::other(format!(
            "`{}` would be replaced, and it is not from an earlier `{}`; remove it, or choose another name",
            own.display(),
            path.display()
        ))),
        own => Destination::open(Some(&own), inputs),
    };
    [Ok(first)].into_iter().chain(files[1..].iter().map(companion)).collect()
}

/// Whether there is a file that the user has not named, and that pnc has not written. A format with no
/// signature tells only by the file that it goes with.
fn is_foreign(companion: &Path, new: &str, first: &Path) -> bool {
    match new.contains(SIGNATURE) {
        true => std::fs::read(companion).is_ok_and(|old| !String::from_utf8_lossy(&old).contains(SIGNATURE)),
        false => companion.exists() && !first.exists(),
    }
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
