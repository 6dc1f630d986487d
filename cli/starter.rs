//! `pnc new`.

use std::io;
use std::path::Path;

use crate::output::{Destination, printable, refuse};

const FILES: [(&str, &str); 2] =
    [("pnc.toml", include_str!("starter/pnc.toml")), ("model.pns", include_str!("starter/model.pns"))];

pub fn run(folder: &Path) -> io::Result<u8> {
    if let Err(cause) = make_room(folder) {
        return refuse(format!("no project can be started in `{}`: {cause}", folder.display()));
    }
    crate::files::replace_all(&FILES.map(|(name, text)| (folder.join(name), text)))?;
    let model = printable(&folder.join("model.pns").display().to_string());
    Destination::Standard
        .write(&format!("Wrote a first model. `pnc verify {model}` decides its checks.\n"))?;
    Ok(0)
}

fn make_room(folder: &Path) -> io::Result<()> {
    if let Some((name, _)) = FILES.iter().find(|(name, _)| folder.join(name).symlink_metadata().is_ok()) {
        return Err(io::Error::other(format!("it already has a `{name}`")));
    }
    std::fs::create_dir_all(folder)
}
