//! `pnc new`.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use crate::BAD_INPUT;
use crate::output::{Destination, complain, printable};

const FILES: [(&str, &str); 2] =
    [("pnc.toml", include_str!("starter/pnc.toml")), ("model.pns", include_str!("starter/model.pns"))];

pub fn run(folder: &Path) -> io::Result<u8> {
    if let Err(cause) = create(folder) {
        complain(&printable(&format!("no project can be started in `{}`: {cause}", folder.display())));
        return Ok(BAD_INPUT);
    }
    let model = printable(&folder.join("model.pns").display().to_string());
    Destination::Standard
        .write(&format!("Wrote a first model, {model}. `pnc verify` decides its checks.\n"))?;
    Ok(0)
}

fn create(folder: &Path) -> io::Result<()> {
    if let Some((name, _)) = FILES.iter().find(|(name, _)| folder.join(name).symlink_metadata().is_ok()) {
        return Err(io::Error::other(format!("it already has a `{name}`")));
    }
    std::fs::create_dir_all(folder)?;
    FILES.iter().try_for_each(|(name, text)| File::create_new(folder.join(name))?.write_all(text.as_bytes()))
}
