//! `pnc doc`: PNS files and their documentation as one web page, in which names link to their declarations.

mod contents;
mod markup;
mod page;

use std::path::{Path, PathBuf};

use itertools::Itertools;
use pnc_analysis::{Database, Db, Settings};
use pnc_draw::Finder;

use crate::contents::Chapter;

/// The page for these files, all that they import, and the standard library.
pub fn reference(db: &Database, paths: &[PathBuf]) -> String {
    let roots = paths.iter().cloned().chain(pnc_stdlib::paths()).map(|path| db.file(&path));
    let files = pnc_analysis::reached(roots, |file| file.imports(db)).into_iter();
    let files = files.filter(|file| file.path(db).extension().is_some_and(|it| it == "pns")).collect_vec();
    // A page that is passed on should not tell where its author keeps things.
    let own = files.iter().filter(|file| !file.is_built_in(db)).map(|file| file.path(db)).collect_vec();
    let mut folders = own.iter().take(1).flat_map(|path| path.ancestors().skip(1));
    let root =
        folders.find(|folder| own.iter().all(|path| path.starts_with(folder))).unwrap_or(Path::new(""));
    let (settings, sources) = (Settings::default(), db.sources());
    let mut finder = Finder::new(db, &settings, &files);
    let chapters = files.iter().map(|&file| Chapter::of(db, file, root, &mut finder, &sources));
    page::write(&chapters.sorted_by_key(|it| (it.is_built_in, it.title.clone())).collect_vec())
}
