//! How a command writes its results: each is made beside its place, and takes that once it is whole.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use tempfile::NamedTempFile;

use crate::signals::undisturbed;

/// As many links as Linux follows in one path.
pub const MAX_LINKS: usize = 40;

pub fn unwritable(path: &Path, cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("`{}` cannot be written: {cause}", path.display()))
}

/// Whether a path that has no links in its folders names a file that the process has open, as `/dev/fd/1` does.
pub fn is_descriptor(path: &Path) -> bool {
    Path::new("/dev/fd").canonicalize().is_ok_and(|folder| path.parent() == Some(&folder))
}

/// Where the links in a path lead, whether or not there is a file yet.
pub fn target_of(named: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(named).map_err(|cause| unwritable(named, cause))?;
    for _ in 0..MAX_LINKS {
        let Some((folder, name)) = path.parent().zip(path.file_name()) else { return Ok(path) };
        let folder = folder.canonicalize().map_err(|cause| match cause.kind() {
            ErrorKind::NotFound => unwritable(named, "its folder does not exist"),
            other => unwritable(named, other),
        })?;
        let own = folder.join(name);
        match own.read_link() {
            Ok(onward) if !is_descriptor(&own) => path = folder.join(onward),
            _ => return Ok(own),
        }
    }
    Err(unwritable(named, "its links lead round in a circle"))
}

/// Finds out whether a file could be replaced.
pub fn try_out(path: &Path) -> io::Result<()> {
    undisturbed(|| beside(&target_of(path)?).map(drop).map_err(|cause| unwritable(path, cause)))
}

pub fn replace(path: &Path, text: impl AsRef<[u8]>) -> io::Result<()> {
    replace_all(&[(path, text)])
}

/// No file is replaced until all are written. A link stays a link.
pub fn replace_all(files: &[(impl AsRef<Path>, impl AsRef<[u8]>)]) -> io::Result<()> {
    let staged = |path: &Path, bytes: &[u8]| -> io::Result<_> {
        let target = target_of(path)?;
        let written = beside(&target).and_then(|file| {
            file.as_file().write_all(bytes)?;
            // Some file systems tell only now that they are full, and the old file would be gone by then.
            if target.exists() {
                file.as_file().sync_data()?;
            }
            Ok(file.into_temp_path())
        });
        Ok((written.map_err(|cause| unwritable(path, cause))?, target))
    };
    undisturbed(|| {
        let ready: Vec<_> =
            files.iter().map(|(path, bytes)| staged(path.as_ref(), bytes.as_ref())).try_collect()?;
        ready
            .into_iter()
            .try_for_each(|(file, target)| file.persist(&target).map_err(|it| unwritable(&target, it.error)))
    })
}

fn beside(target: &Path) -> io::Result<NamedTempFile> {
    let (mut builder, old) = (tempfile::Builder::new(), target.metadata().ok());
    match &old {
        Some(old) if !old.is_file() => return Err(io::Error::other("it is not a regular file")),
        Some(old) if old.permissions().readonly() => return Err(io::Error::other("it is read-only")),
        #[cfg(unix)]
        None => _ = builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666)),
        _ => {}
    }
    // The cause alone, without the name of a file that the user never sees.
    let file = builder.tempfile_in(target.parent().unwrap_or(target)).map_err(|cause| cause.kind())?;
    old.iter().for_each(|old| inherit(file.as_file(), old));
    Ok(file)
}

/// As far as the user's rights and the file system allow.
fn inherit(file: &File, old: &Metadata) {
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        let _ =
            fchown(file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(file, None, Some(old.gid())));
    }
    let _ = file.set_permissions(old.permissions());
}
