//! Runs the work on a thread of its own, shows its progress, and ends the wait at a limit or at
//! Ctrl-C, whatever phase the work is in.

use std::io::{self, IsTerminal};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, HumanCount, ProgressBar, ProgressStyle};
use pnc_driver::{Campaign, Overflow, Stop};

use crate::signals;

/// Work that does not poll can take some 20 MB in this time.
const TICK: Duration = Duration::from_millis(10);
/// How long the engines get to say why they stopped.
const GRACE: Duration = Duration::from_millis(400);
const QUIET_START: Duration = Duration::from_secs(1);

/// None if the work did not end by itself in time.
pub fn supervise<T: Send + 'static>(
    campaign: &Arc<Campaign>,
    work: impl FnOnce(&Campaign) -> T + Send + 'static,
) -> io::Result<Option<T>> {
    supervise_with(GRACE, campaign, work)
}

pub fn supervise_with<T: Send + 'static>(
    grace: Duration,
    campaign: &Arc<Campaign>,
    work: impl FnOnce(&Campaign) -> T + Send + 'static,
) -> io::Result<Option<T>> {
    let ((sender, receiver), own, resources) = (mpsc::channel(), campaign.clone(), &campaign.resources);
    let thread = std::thread::Builder::new().stack_size(pnc_driver::stack_bytes());
    if let Err(cause) = thread.spawn(move || sender.send(work(&own)).is_ok()) {
        // What has been decided before is still worth telling.
        abandon(campaign, Stop::beyond(format!("the system refused a thread ({cause})")));
        return Ok(None);
    }
    // A small model is done before a handler and its thread would be set up.
    if let Ok(result) = receiver.recv_timeout(Duration::from_millis(5)) {
        return Ok(Some(result));
    }
    let interrupted = resources.clone();
    signals::on_interrupt(move || interrupted.interrupt())?;
    let (mut bar, mut ending) = (None::<ProgressBar>, None::<Instant>);
    let result = loop {
        if let Ok(result) = receiver.recv_timeout(TICK) {
            break Some(result);
        }
        let overflow = resources.overflow();
        let stop = resources.ended().or(overflow.map(|_| Stop::Memory));
        ending = stop.as_ref().map(|_| ending.unwrap_or_else(Instant::now));
        // An engine that passes the memory limit gives way by itself. The compiler does not.
        let is_urgent = overflow.is_some_and(|it| it == Overflow::Fatal || campaign.progress().1 == 0);
        if let Some(stop) = stop.filter(|_| is_urgent || ending.is_some_and(|it| it.elapsed() > grace)) {
            abandon(campaign, stop);
            break None;
        }
        if resources.elapsed() > QUIET_START && io::stderr().is_terminal() {
            show(bar.get_or_insert_with(spinner), campaign);
        }
    };
    bar.iter().for_each(ProgressBar::finish_and_clear);
    Ok(result)
}

fn abandon(campaign: &Campaign, stop: Stop) {
    campaign.abandon(&stop);
    campaign.resources.end(stop);
}

fn spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {wide_msg}").expect("the template is sound");
    let bar = ProgressBar::new_spinner().with_style(style);
    bar.enable_steady_tick(Duration::from_millis(100));
    bar
}

fn show(bar: &ProgressBar, campaign: &Campaign) {
    let ((states, bytes), seconds) = (campaign.resources.progress(), campaign.resources.elapsed().as_secs());
    let variations = match campaign.progress() {
        (done, all @ 2..) => format!("{done} of {all} variations, "),
        _ => String::new(),
    };
    bar.set_message(format!("{seconds} s, {variations}{} states, {}", HumanCount(states), HumanBytes(bytes)));
}
