//! All the files of a model, for a machine that has none of them and must not look at its own.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::Database;

/// Its paths are those of the machine that made it, and elsewhere only names.
#[derive(Clone, Serialize, Deserialize)]
pub struct Bundle {
    pub(crate) working_folder: PathBuf,
    /// The folder of the standard library, which each machine has for itself.
    library: PathBuf,
    /// The file that each path has led to.
    links: BTreeMap<PathBuf, PathBuf>,
    texts: BTreeMap<PathBuf, String>,
}

impl Bundle {
    /// The files that have been read so far.
    pub fn of(db: &Database) -> Bundle {
        let asked = db.paths_asked().into_iter().filter(|(_, file)| file.exists(db));
        let own = db.files().into_iter().filter(|file| file.exists(db) && !file.is_built_in(db));
        Bundle {
            working_folder: db.working_folder(),
            library: pnc_stdlib::folder().into(),
            links: asked.map(|(path, file)| (path, file.path(db).into())).collect(),
            texts: own.map(|file| (file.path(db).into(), file.text(db).into())).collect(),
        }
    }

    /// Each text with the paths that lead to it. They start at the folder that holds all, wherever that is.
    pub fn contents(&self) -> impl Iterator<Item = (BTreeSet<PathBuf>, &str)> {
        let mut folders = self.texts.keys().take(1).flat_map(|path| path.ancestors().skip(1));
        let top = folders.find(|top| self.texts.keys().all(|path| path.starts_with(top)));
        let name = move |path: &PathBuf| {
            let whole = self.working_folder.join(path);
            top.and_then(|top| whole.strip_prefix(top).ok()).unwrap_or(&whole).components().collect()
        };
        let mut links = self.links.iter().map(|(path, target)| (target, path)).into_group_map();
        self.texts.iter().map(move |(file, text)| {
            let ways = links.remove(file).into_iter().flatten();
            (ways.chain([file]).map(name).collect(), text.as_str())
        })
    }

    pub(crate) fn resolve(&self, path: &Path) -> PathBuf {
        let path = self.links.get(path).map_or(path, PathBuf::as_path);
        let built_in = path.strip_prefix(&self.library).ok().map(|name| pnc_stdlib::folder().join(name));
        built_in.filter(|it| pnc_stdlib::text_at(it).is_some()).unwrap_or_else(|| path.into())
    }

    pub(crate) fn read(&self, path: &Path) -> Result<Arc<str>, String> {
        let text = pnc_stdlib::text_at(path).or_else(|| self.texts.get(path).map(String::as_str));
        text.map(Arc::from).ok_or_else(|| "it is not among the files that were sent".into())
    }

    /// What the machine that made it calls a file.
    pub(crate) fn original(&self, path: &Path) -> PathBuf {
        let name =
            path.strip_prefix(pnc_stdlib::folder()).ok().filter(|_| pnc_stdlib::text_at(path).is_some());
        name.map_or_else(|| path.into(), |name| self.library.join(name))
    }
}
