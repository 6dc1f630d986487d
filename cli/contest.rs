//! `pnc mcc`.

use std::io;
use std::sync::{Arc, OnceLock};

use pnc_driver::{Campaign, Database, Request, Resources};

use crate::arguments::{Format, Mcc};
use crate::output::{self, Destination};
use crate::reporting::load;
use crate::supervise::supervise;
use crate::{BAD_INPUT, UNDECIDED};

pub fn run(Mcc { folder, examination, search }: Mcc) -> io::Result<u8> {
    let campaign = Arc::new(Campaign::new(Resources::new(search.limits())));
    let failure = Arc::new(OnceLock::new());
    let failed = failure.clone();
    let status = supervise(&campaign, move |campaign| {
        let db = Database::default();
        let loaded =
            load(&db, Request { files: examination.files(&folder), ..Request::default() }, Format::Short);
        let Some(subject) = loaded.subjects.first() else { return BAD_INPUT };
        let print = |line: String| {
            if let Err(problem) = Destination::Standard.write(&(line + "\n")) {
                failed.get_or_init(|| problem.to_string());
            }
            if failed.get().is_some() || output::is_closed() {
                campaign.resources.interrupt();
            }
        };
        let complete = pnc_driver::examine(
            &subject.net_to_check(&db),
            examination,
            search.options(),
            &campaign.resources,
            &print,
        );
        std::mem::forget((db, loaded));
        if complete { 0 } else { UNDECIDED }
    })?;
    if let Some(stop) = campaign.resources.ended().filter(|_| status.is_none()) {
        output::warn(&format!("the rest is not answered, as {stop}"));
    }
    failure.get().map_or(Ok(status.unwrap_or(UNDECIDED)), |problem| Err(io::Error::other(problem.clone())))
}
