//! Where results go.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anstyle::{AnsiColor, Style};
use tempfile::{NamedTempFile, TempPath};

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();

/// Text in a style. The names in a model cannot carry escapes of their own to the terminal.
pub fn styled(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", printable(text))
}

pub fn printable(text: &str) -> String {
    text.replace(|character: char| character.is_control(), "\u{fffd}")
}

pub fn complain(message: &str) {
    // With standard error closed there is nobody left to tell.
    let _ = writeln!(anstream::stderr(), "{} {message}", styled(BAD, "error:"));
}

pub fn refuse(problem: impl ToString) -> io::Result<u8> {
    complain(&printable(&problem.to_string()));
    Ok(crate::BAD_INPUT)
}

pub fn warn(message: &str) {
    let _ = writeln!(anstream::stderr(), "{} {}", styled(DOUBTFUL, "warning:"), printable(message));
}

#[derive(Clone)]
pub enum Destination {
    Standard,
    /// It is replaced as a whole, or not at all.
    File(PathBuf),
    /// Something such as `/dev/null`, which must not be replaced.
    Device(PathBuf),
}

impl Destination {
    /// Finds out before the work, and not after it, that the results could not be kept.
    pub fn open(path: Option<&Path>, inputs: &[PathBuf]) -> io::Result<Destination> {
        let Some(path) = path.filter(|path| *path != Path::new("-")) else {
            return Ok(Destination::Standard);
        };
        let target = path.canonicalize().unwrap_or_else(|_| path.into());
        if target.is_dir() {
            return Err(refusal(path, "it is a folder"));
        } else if target.exists() && !target.is_file() {
            return Ok(Destination::Device(target));
        }
        beside(&target).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => refusal(path, "its folder does not exist"),
            other => refusal(path, other),
        })?;
        let destination = Destination::File(target);
        destination.spares(inputs).map(|()| destination)
    }

    /// Refuses to replace any of these files.
    pub fn spares(&self, inputs: &[PathBuf]) -> io::Result<()> {
        match self {
            Destination::File(target)
                if inputs.iter().any(|it| it.canonicalize().is_ok_and(|it| it == *target)) =>
            {
                Err(refusal(target.file_name().map_or(target, Path::new), "it is one of the inputs"))
            }
            _ => Ok(()),
        }
    }

    pub fn write(self, text: &str) -> io::Result<()> {
        let plain = || anstream::adapter::strip_str(text).to_string();
        let (path, written) = match self {
            Destination::Standard => (
                "the output".into(),
                anstream::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()),
            ),
            Destination::Device(path) => (path.clone(), std::fs::write(path, plain())),
            Destination::File(path) => (path.clone(), replace(&path, plain().as_bytes())),
        };
        match written {
            // Whoever reads the pipe has seen enough.
            Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => crate::watch::end_after_round(),
            Err(cause) => Err(io::Error::other(format!("{} cannot be written: {cause}", path.display()))),
            Ok(()) => Ok(()),
        }
    }
}

fn refusal(path: &Path, cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("`{}` cannot be written: {cause}", path.display()))
}

fn beside(path: &Path) -> io::Result<NamedTempFile> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(
        path.metadata().map_or(std::os::unix::fs::PermissionsExt::from_mode(0o666), |old| old.permissions()),
    );
    builder
        .tempfile_in(path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new(".")))
}

/// A file that is ready to take the place of `path`.
pub fn staged(path: &Path, bytes: &[u8]) -> io::Result<TempPath> {
    let mut file = beside(path)?;
    file.write_all(bytes)?;
    Ok(file.into_temp_path())
}

pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    staged(path, bytes)?.persist(path).map_err(|failure| failure.error)
}
