//! What `pnc` tells of itself: its diagnostics, and its commands for shells and for `man`.

use std::io;
use std::path::Path;

use clap::CommandFactory;

use crate::arguments::Arguments;
use crate::output::{Destination, refuse};

const DIAGNOSTICS: &str = include_str!("../docs/diagnostics.md");

pub fn explain(code: &str) -> io::Result<u8> {
    let mut sections = DIAGNOSTICS.split("\n## ").skip(1);
    match sections
        .find(|section| section.lines().next().is_some_and(|own| own.eq_ignore_ascii_case(code.trim())))
    {
        Some(section) => Destination::Standard.write(section).map(|()| 0),
        None => refuse(format!("`{code}` is not the code of an error or a warning, such as E0101")),
    }
}

pub fn completions(shell: clap_complete::Shell) -> io::Result<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "pnc", &mut script);
    Destination::Standard.write(&String::from_utf8_lossy(&script)).map(|()| 0)
}

pub fn pages(folder: &Path) -> io::Result<u8> {
    match std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Arguments::command(), folder))
    {
        Ok(()) => Ok(0),
        Err(cause) => refuse(format!("`{}` cannot be written: {cause}", folder.display())),
    }
}
