//! `pnc.toml`, which names the folders that hold libraries.

use std::path::{Path, PathBuf};

use pnc_source::{Code, Diagnostic, Span};
use serde::Deserialize;

use crate::{Db, File};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    format: Option<toml::Spanned<u32>>,
    #[serde(default)]
    libraries: Vec<toml::Spanned<PathBuf>>,
}

const FORMAT: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Project {
    pub libraries: Vec<PathBuf>,
    pub diagnostics: Vec<Diagnostic>,
}

/// The project of the nearest `pnc.toml` at or above a file.
#[salsa::tracked]
pub(crate) fn project(db: &dyn Db, file: File) -> Project {
    let mut manifests = file.folder(db).ancestors().map(|folder| db.file(&folder.join("pnc.toml")));
    let Some(manifest) = manifests.find(|manifest| manifest.is_there(db)) else { return Project::default() };
    if let Some(error) = manifest.unreadable(db, Span::NONE) {
        return Project { libraries: Vec::new(), diagnostics: vec![error] };
    }
    let error = |bytes, message: String| {
        Diagnostic::new(Code::Unreadable, Span::new(manifest.whole(db).id(db), bytes), message)
    };
    let mut project = Project::default();
    match toml::from_str::<Manifest>(manifest.text(db)) {
        Err(cause) => project.diagnostics.push(error(cause.span().unwrap_or(0..0), cause.message().into())),
        Ok(Manifest { format: Some(format), .. }) if *format.get_ref() != FORMAT => {
            project.diagnostics.push(error(
                format.span(),
                format!("this version of pnc reads format {FORMAT} of `pnc.toml`"),
            ));
        }
        Ok(Manifest { libraries, .. }) => {
            for library in libraries {
                let folder = manifest.folder(db).join(library.get_ref());
                if !db.is_sealed() && !folder.is_dir() {
                    project.diagnostics.push(error(
                        library.span(),
                        format!("there is no folder `{}`", library.get_ref().display()),
                    ));
                }
                project.libraries.push(folder);
            }
        }
    }
    project
}

/// The folders in which a file's imports are looked for, in order.
pub(crate) fn search_path(db: &dyn Db, file: File) -> impl Iterator<Item = &Path> {
    let libraries = project(db, file).libraries.iter().map(PathBuf::as_path);
    // Only an import that gets this far has the standard library copied.
    let standard = std::iter::once(()).map(|()| pnc_stdlib::folder());
    std::iter::once(file.folder(db)).chain(libraries).chain(standard)
}
