//! What a round does for its watcher: it lists the files that it reads, and stops when its standard input
//! is closed.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use pnc_driver::{Database, Resources};

use super::SETTLING;
use super::inputs::fingerprint;
use crate::{files, output};

/// Names the file in which a round lists its inputs.
pub(super) const LIST: &str = "PNC_WATCHED_INPUTS";
/// The extension of a file beside that list, by which a round says that it is the last.
pub(super) const LAST: &str = "last";

pub fn is_round() -> bool {
    std::env::var_os(LIST).is_some()
}

/// While it lasts, a round lists its inputs as it reads them, since compiling may take long or never end.
/// It ends the watch if the round has found its output closed.
pub struct Listing {
    running: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Drop for Listing {
    fn drop(&mut self) {
        if let Some((running, thread)) = self.running.take() {
            drop(running);
            drop(thread.join());
        }
    }
}

/// What a round does before it reads its inputs.
pub fn join(db: &Database, resources: &Arc<Resources>) -> Listing {
    let Some(list) = std::env::var_os(LIST) else { return Listing { running: None } };
    let (db, resources, (running, end)) = (db.clone(), resources.clone(), mpsc::channel());
    std::thread::spawn(move || {
        drop(io::copy(&mut io::stdin(), &mut io::sink()));
        resources.interrupt();
    });
    let thread = std::thread::spawn(move || {
        let (mut inputs, mut goes_on) = (BTreeMap::new(), true);
        while goes_on {
            goes_on = end.recv_timeout(SETTLING) == Err(mpsc::RecvTimeoutError::Timeout);
            let known = inputs.len();
            for (asked, file) in db.paths_asked() {
                for path in std::path::absolute(asked).into_iter().chain([file.path(&db).into()]) {
                    inputs.entry(path.into_os_string()).or_insert_with(|| fingerprint(&db, file));
                }
            }
            if inputs.len() > known {
                let json = serde_json::to_vec(&Vec::from_iter(&inputs)).expect("any path has a form in JSON");
                if let Err(cause) = files::replace(Path::new(&list), json) {
                    output::complain(&format!("the imported files cannot be watched: {cause}"));
                }
            }
        }
        if output::is_closed()
            && let Err(cause) = files::replace(&Path::new(&list).with_extension(LAST), "")
        {
            output::complain(&format!("the watch cannot be ended: {cause}"));
        }
    });
    Listing { running: Some((running, thread)) }
}

/// The watcher's end of [`join`].
pub(super) fn take_list(list: &Path) -> Option<Vec<(OsString, u64)>> {
    let json = std::fs::read(list).ok()?;
    std::fs::remove_file(list).ok()?;
    serde_json::from_slice(&json).ok()
}
