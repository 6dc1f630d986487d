//! Which files under a folder are the user's models.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

const FOREIGN_FOLDERS: [&str; 2] = ["node_modules", "target"];

pub fn is_pns(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "pns")
}

/// The PNS files at any depth, by name, without what is hidden or belongs to a build tool.
pub fn files_under(folder: &Path) -> impl Iterator<Item = walkdir::Result<PathBuf>> {
    let is_own = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        entry.depth() == 0 || !(name.starts_with('.') || FOREIGN_FOLDERS.contains(&&*name))
    };
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(is_own);
    let paths = entries.map(|entry| entry.map(DirEntry::into_path));
    paths.filter(|path| path.as_ref().map_or(true, |path| is_pns(path) && path.is_file()))
}
