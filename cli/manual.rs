//! What `pnc` tells of itself: its diagnostics, and its commands for shells and for `man`.

use std::io;
use std::path::Path;

use clap::CommandFactory;

use crate::arguments::Arguments;
use crate::files;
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
    if let Err(cause) = std::fs::create_dir_all(folder) {
        return refuse(files::unwritable(folder, cause));
    }
    let mut whole = Arguments::command().disable_help_subcommand(true);
    whole.build();
    let page = |command: &clap::Command| {
        let (page, mut text) = (clap_mangen::Man::new(command.clone()), Vec::new());
        page.render(&mut text).map(|()| (folder.join(page.get_filename()), text))
    };
    let pages = whole.get_subcommands().chain([&whole]).map(page).collect::<io::Result<Vec<_>>>()?;
    files::replace_all(&pages).map(|()| 0)
}
