//! `pnc fmt`.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::Args;
use pnc_source::{SourceFile, Sources};

use crate::output::{Destination, print_to, printable, refuse};
use crate::{BAD_INPUT, arguments, diagnostics, files};

const MAX_BYTES: u64 = 64 << 20;
const DIFFERS: u8 = 1;

#[derive(Args)]
pub struct Format {
    /// PNS files, or folders to look through. `-` reads standard input and writes standard output
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// Change nothing. List the files that would change, and exit with 1 if there are any
    #[arg(long)]
    check: bool,
}

pub fn run(Format { paths, check }: Format) -> io::Result<u8> {
    let mut status = 0;
    for file in paths.iter().flat_map(|path| files_at(path)) {
        let read = file.and_then(|file| match read(&file) {
            Ok(text) => Ok((file, text)),
            Err(cause) => Err(format!("`{}` cannot be formatted: {cause}", file.display())),
        });
        status = status.max(match read {
            Ok((file, text)) => format(&file, &text, check)?,
            Err(problem) => refuse(problem)?,
        });
    }
    Ok(status)
}

fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn files_at(path: &Path) -> Vec<Result<PathBuf, String>> {
    if is_standard(path) || !path.is_dir() {
        return vec![Ok(path.into())];
    }
    // A link may lead out of the folder.
    let files =
        pnc_formatter::files_under(path).filter(|file| !file.as_ref().is_ok_and(|it| it.is_symlink()));
    files.map(|file| file.map_err(|cause| cause.to_string())).collect()
}

fn read(file: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    if is_standard(file) {
        io::stdin().take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(|cause| cause.to_string())?;
    } else {
        bytes = pnc_source::read_file(file, MAX_BYTES)?;
    }
    if bytes.len() as u64 > MAX_BYTES {
        return Err(format!("it is larger than the limit of {} MB", MAX_BYTES >> 20));
    }
    String::from_utf8(bytes).map_err(|_| "it is not UTF-8".into())
}

fn format(file: &Path, text: &str, check: bool) -> io::Result<u8> {
    let mut sources = Sources::default();
    match pnc_formatter::format(sources.add(SourceFile::new(file, text)), text) {
        Err(errors) => {
            diagnostics::print(&sources, &errors, arguments::Format::Text);
            return Ok(BAD_INPUT);
        }
        Ok(formatted) if check && formatted != text => {
            Destination::Standard.write(&(printable(&file.display().to_string()) + "\n"))?;
            return Ok(DIFFERS);
        }
        Ok(formatted) if is_standard(file) && !check => print_to(io::stdout(), &formatted)?,
        Ok(formatted) if formatted != text => match files::try_out(file) {
            Ok(()) => files::replace(file, formatted)?,
            Err(problem) => return refuse(problem),
        },
        Ok(_) => {}
    }
    Ok(0)
}
