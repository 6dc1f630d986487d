//! Tells when the text of a file that a round has asked for changes.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use pnc_driver::{Database, Db, File};

use super::Event;
use crate::files::MAX_LINKS;

/// Of where a file is, which decides what it imports, and of its text or why it has none.
pub(super) fn fingerprint(db: &Database, file: File) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one((file.path(db), file.contents(db)))
}

fn fingerprint_now(path: &Path) -> u64 {
    let db = Database::default();
    fingerprint(&db, db.file(path))
}

/// The links on the way to a file, and the paths that they lead to.
fn detours(path: &Path) -> Vec<PathBuf> {
    let (mut found, mut path) = (Vec::new(), path.to_owned());
    for _ in 0..MAX_LINKS {
        let links = path.ancestors().filter_map(|it| Some((it, it.parent()?.join(it.read_link().ok()?))));
        let Some((link, target)) = links.last() else { break };
        let rest = path.strip_prefix(link).expect("it is an ancestor");
        let onward = target.components().chain(rest.components()).collect();
        found.extend([link.into(), target]);
        path = onward;
    }
    found
}

/// The files that a round has asked for, whether or not they exist. Their folders are watched, since an
/// editor may save by putting another file in a file's place.
pub(super) struct Inputs {
    watcher: RecommendedWatcher,
    folders: BTreeSet<PathBuf>,
    /// Those of the command line, which may be links.
    named: Vec<PathBuf>,
    fingerprints: BTreeMap<PathBuf, u64>,
    detours: BTreeSet<PathBuf>,
    suspects: BTreeSet<PathBuf>,
}

impl Inputs {
    pub fn new(files: &[PathBuf], events: mpsc::Sender<Event>) -> io::Result<Inputs> {
        let watcher = notify::recommended_watcher(move |event| drop(events.send(Event::Files(event))));
        let watcher =
            watcher.map_err(|cause| io::Error::other(format!("files cannot be watched: {cause}")))?;
        let named: Vec<_> = files.iter().flat_map(std::path::absolute).collect();
        let fingerprints = named.iter().map(|it| (it.clone(), fingerprint_now(it))).collect();
        let (folders, detours, suspects) = Default::default();
        let mut inputs = Inputs { watcher, folders, named, fingerprints, detours, suspects };
        inputs.watch_folders().map(|()| inputs)
    }

    /// All are suspects, as some were not watched between being read and now.
    pub fn adopt(&mut self, read: Vec<(OsString, u64)>) {
        self.fingerprints.retain(|path, _| self.named.contains(path));
        self.fingerprints.extend(read.into_iter().map(|(path, fingerprint)| (path.into(), fingerprint)));
        self.suspect(None);
    }

    /// Says whether an event may concern an input. It may name the file, or a folder or a link on the
    /// way to it.
    pub fn suspect(&mut self, event: Option<&notify::Event>) -> bool {
        let is_meant = |input: &&PathBuf| match event.filter(|event| !event.need_rescan()) {
            Some(event) => {
                let mut names = event.paths.iter().filter_map(|path| path.file_name());
                let parts = || input.iter().chain(self.detours.iter().filter_map(|it| it.file_name()));
                !event.kind.is_access()
                    && names.any(|name| parts().any(|part| part.eq_ignore_ascii_case(name)))
            }
            None => true,
        };
        let meant: Vec<_> = self.fingerprints.keys().filter(is_meant).cloned().collect();
        let is_any = !meant.is_empty();
        self.suspects.extend(meant);
        is_any
    }

    /// One of the suspects whose text is not what it was.
    pub fn changed(&mut self) -> io::Result<Option<PathBuf>> {
        self.watch_folders()?;
        let mut changed = None;
        for path in std::mem::take(&mut self.suspects) {
            let now = fingerprint_now(&path);
            if self.fingerprints.get_mut(&path).is_some_and(|known| std::mem::replace(known, now) != now) {
                changed.get_or_insert(path);
            }
        }
        let here = std::env::current_dir().unwrap_or_default();
        Ok(changed.map(|path| path.strip_prefix(here).unwrap_or(&path).into()))
    }

    /// Of a folder that is missing, the nearest one above it is watched.
    fn watch_folders(&mut self) -> io::Result<()> {
        let nearest = |path: &PathBuf| path.ancestors().skip(1).find(|it| it.is_dir())?.canonicalize().ok();
        self.detours = self.fingerprints.keys().flat_map(|path| detours(path)).collect();
        let wanted: BTreeSet<PathBuf> =
            self.fingerprints.keys().chain(&self.detours).filter_map(nearest).collect();
        for folder in self.folders.difference(&wanted) {
            drop(self.watcher.unwatch(folder));
        }
        // A folder that was watched may since have been replaced by another of its name.
        for folder in &wanted {
            let has_input = || self.fingerprints.keys().any(|it| it.parent() == Some(folder) && it.exists());
            if let Err(cause) = self.watcher.watch(folder, RecursiveMode::NonRecursive)
                && has_input()
            {
                return Err(io::Error::other(format!("`{}` cannot be watched: {cause}", folder.display())));
            }
        }
        self.folders = wanted;
        Ok(())
    }
}
