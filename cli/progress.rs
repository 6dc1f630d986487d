//! Progress for a program that runs `pnc`, such as the editor.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use pnc_driver::Campaign;
use serde_json::json;

const INTERVAL: Duration = Duration::from_millis(500);

/// With `PNC_PROGRESS=json`, writes a line to standard error now and then, as long as the process lasts.
pub fn stream(campaign: &Arc<Campaign>) {
    if std::env::var_os("PNC_PROGRESS").is_none_or(|format| format != "json") {
        return;
    }
    let campaign = campaign.clone();
    std::thread::spawn(move || -> io::Result<()> {
        loop {
            std::thread::sleep(INTERVAL);
            let ((states, _), (finished, variations)) = (campaign.resources.progress(), campaign.progress());
            let seconds = campaign.resources.elapsed().as_secs();
            let line = json!({ "seconds": seconds, "states": states, "finished": finished, "variations": variations });
            io::stderr().write_all(format!("{line}\n").as_bytes())?;
        }
    });
}
