//! `pnc mcc`.

use std::io::{self, Write};
use std::sync::Arc;

use pnc_driver::{Campaign, Database, Request, Resources};

use crate::arguments::{Format, Mcc};
use crate::reporting::load;
use crate::supervise::supervise;
use crate::{BAD_INPUT, UNDECIDED};

pub fn run(Mcc { folder, examination, search }: Mcc) -> io::Result<u8> {
    let campaign = Arc::new(Campaign::new(Resources::new(search.limits())));
    let status = supervise(&campaign, move |campaign| {
        let db = Database::default();
        let loaded =
            load(&db, Request { files: examination.files(&folder), ..Request::default() }, Format::Short);
        let Some(subject) = loaded.subjects.first() else { return BAD_INPUT };
        let print = |line: String| {
            if writeln!(io::stdout(), "{line}").is_err() {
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
    Ok(status.unwrap_or(UNDECIDED))
}
