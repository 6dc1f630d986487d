//! Finds the files that have changed on disk. Some editors report no such changes, and none reports
//! those in a library outside its folders.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use pnc_analysis::{Database, Db, File};

/// The disk is looked at this often.
pub const POLLING: Duration = Duration::from_secs(1);

/// The length of each file and when it was written, as of the last look.
#[derive(Clone, Default)]
pub struct Stamps(HashMap<File, Option<(u64, SystemTime)>>);

impl Stamps {
    /// The files, other than the open ones, that have been given a new text since the last look.
    pub fn outdated(&mut self, db: &Database, open: &[File]) -> Vec<File> {
        let is_outdated = |file: &File| {
            let path = file.path(db);
            let stamp = path.metadata().and_then(|it| Ok((it.len(), it.modified()?))).ok();
            self.0.insert(*file, stamp) != Some(stamp) && {
                let fresh = Database::default();
                fresh.file(path).contents(&fresh) != file.contents(db)
            }
        };
        db.files().into_iter().filter(|file| !open.contains(file)).filter(is_outdated).collect()
    }
}
