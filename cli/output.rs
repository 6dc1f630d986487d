//! Where results go.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anstyle::{AnsiColor, Style};

use crate::files::{self, unwritable};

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
    /// Something such as `/dev/null` or `/dev/stderr`, which is added to and must not be replaced.
    Device(PathBuf),
}

impl Destination {
    /// Finds out before the work, and not after it, that the results could not be kept.
    pub fn open(path: Option<&Path>, inputs: &[PathBuf]) -> io::Result<Destination> {
        let Some(path) = path.filter(|path| *path != Path::new("-")) else {
            return Ok(Destination::Standard);
        };
        let target = files::target_of(path)?;
        let is_descriptor = files::is_descriptor(&target);
        if target.is_dir() || path.to_string_lossy().ends_with(std::path::is_separator) {
            return Err(unwritable(path, "it is a folder"));
        } else if is_descriptor && target.ends_with("1") {
            return Ok(Destination::Standard);
        } else if target.exists() && (is_descriptor || !target.is_file()) {
            return Ok(Destination::Device(path.into()));
        }
        let destination = Destination::File(path.into());
        destination.spares(inputs).and_then(|()| files::try_out(path)).map(|()| destination)
    }

    /// Refuses to replace any of these files.
    pub fn spares(&self, inputs: &[PathBuf]) -> io::Result<()> {
        match self {
            Destination::File(path)
                if let Ok(target) = path.canonicalize()
                    && inputs.iter().any(|it| it.canonicalize().is_ok_and(|it| it == target)) =>
            {
                Err(unwritable(path, "it is one of the inputs"))
            }
            _ => Ok(()),
        }
    }

    pub fn write(&self, text: &str) -> io::Result<()> {
        let plain = || anstream::adapter::strip_str(text).to_string();
        match self {
            Destination::Standard => print_to(anstream::stdout(), text),
            Destination::Device(path) => {
                let device = std::fs::File::options().append(true).open(path);
                unless_closed(device.and_then(|mut it| it.write_all(plain().as_bytes())))
                    .map_err(|cause| unwritable(path, cause))
            }
            Destination::File(path) => files::replace(path, plain()),
        }
    }
}

/// To standard output, with or without a filter for styles.
pub fn print_to(mut out: impl Write, text: &str) -> io::Result<()> {
    unless_closed(out.write_all(text.as_bytes()).and_then(|()| out.flush()))
        .map_err(|cause| io::Error::other(format!("the output cannot be written: {cause}")))
}

static IS_CLOSED: AtomicBool = AtomicBool::new(false);

/// Whether whoever read the results through a pipe has seen enough.
pub fn is_closed() -> bool {
    IS_CLOSED.load(Relaxed)
}

fn unless_closed(written: io::Result<()>) -> io::Result<()> {
    match written {
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => {
            IS_CLOSED.store(true, Relaxed);
            Ok(())
        }
        other => other,
    }
}
