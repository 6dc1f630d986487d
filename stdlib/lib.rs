//! The standard library of PNS.
//!
//! Its text always comes from the program itself. A copy in the user's cache is there only so that editors
//! can show it, and traces can point into it.

use std::hash::BuildHasher;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        &[$((concat!("std/", $name, ".pns"), include_str!(concat!("std/", $name, ".pns")))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "channels",
    "drivers",
    "kinematics",
    "observers",
    "queues",
    "reactive",
    "realtime",
    "resources",
    "roads",
    "sensors",
    "strategies",
    "time",
    "timers",
    "traffic",
];

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let own = format!("pnc/{:08x}", rustc_hash::FxBuildHasher.hash_one(FILES) as u32);
    let copied = dirs::cache_dir().and_then(|cache| copy_to(&cache.join(own)).ok());
    copied.unwrap_or_else(|| std::path::absolute("/<built in>").unwrap_or_default())
});

fn copy_to(folder: &Path) -> io::Result<PathBuf> {
    std::fs::create_dir_all(folder.join("std"))?;
    for (name, text) in FILES.iter().copied().filter(|(name, _)| !folder.join(name).exists()) {
        let mut copy = tempfile::NamedTempFile::new_in(folder)?;
        copy.write_all(text.as_bytes())?;
        let mut permissions = copy.as_file().metadata()?.permissions();
        permissions.set_readonly(true);
        copy.persist(folder.join(name))?.set_permissions(permissions)?;
    }
    folder.canonicalize()
}

/// The folder that has `std` in it.
pub fn folder() -> &'static Path {
    &FOLDER
}

pub fn paths() -> impl Iterator<Item = PathBuf> {
    FILES.iter().copied().map(|(name, _)| folder().join(name))
}

/// None if the path is no file of the library.
pub fn text_at(path: &Path) -> Option<&'static str> {
    FILES
        .iter()
        .copied()
        .find(|(name, _)| path.ends_with(name) && *path == folder().join(name))
        .map(|(_, text)| text)
}
