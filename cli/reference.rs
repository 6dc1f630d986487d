//! `pnc doc`.

use std::io;
use std::path::PathBuf;

use clap::Args;
use itertools::Itertools;
use pnc_driver::{Limits, Request, Written};

#[derive(Args)]
pub struct Doc {
    /// PNS files, or folders to look through. Their imports and the standard library are always included
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
    /// The page to write, or `-` for standard output
    #[arg(short, long, value_name = "FILE", default_value = "pnc-reference.html")]
    output: PathBuf,
}

pub fn run(Doc { paths, output }: Doc) -> io::Result<u8> {
    let request = match paths.iter().flat_map(|path| crate::format::files_at(path)).try_collect() {
        Ok(files) => Request { files, ..Request::default() },
        Err(problem) => return crate::output::refuse(problem),
    };
    crate::conversion::convert(request, Limits::default(), Some(&output), |db, loaded, _| {
        let text = pnc_reference::reference(db, &loaded.request.files);
        (vec![Written { ending: "html".into(), text }], Vec::new())
    })
}
