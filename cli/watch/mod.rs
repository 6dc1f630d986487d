//! `--watch`. Each round is a process of its own, so it can be ended at any point, and gives back all
//! its memory.

mod inputs;
mod round;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use crate::output::{self, FAINT, styled};
use inputs::Inputs;
use round::{LAST, LIST, take_list};
pub use round::{is_round, join};

const TICK: Duration = Duration::from_millis(20);
/// An editor saves in several steps, and a checkout writes many files.
const SETTLING: Duration = Duration::from_millis(100);
/// How long a round gets after Ctrl-C to print what it has decided.
const GRACE: Duration = Duration::from_secs(2);

enum Event {
    Files(notify::Result<notify::Event>),
    Interrupt,
}

/// Runs the same command line again and again. The exit status is that of the last round.
pub fn run(files: &[PathBuf]) -> io::Result<u8> {
    if let Some(stream) = files.iter().find(|path| path.exists() && !path.is_file()) {
        return output::refuse(format!("`{}` cannot be watched: it is not a regular file", stream.display()));
    }
    let ((sender, events), folder) = (mpsc::channel(), tempfile::tempdir()?);
    let (list, interrupts) = (folder.path().join("inputs"), sender.clone());
    crate::signals::on_interrupt(move || drop(interrupts.send(Event::Interrupt)))?;
    let mut inputs = Inputs::new(files, sender)?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1)).env(LIST, &list).stdin(Stdio::piped());
    let (mut round, mut due) = (Round::start(&mut command)?, None::<Instant>);
    loop {
        let has_just_ended = round.has_just_ended()?;
        if has_just_ended && list.with_extension(LAST).exists() {
            return round.finish();
        }
        if let Some(read) = take_list(&list) {
            inputs.adopt(read);
            due.get_or_insert_with(Instant::now);
        }
        if due.take_if(|due| *due <= Instant::now()).is_some()
            && let Some(changed) = inputs.changed()?
        {
            let cancelled = if round.status.is_none() { ", so the run is cancelled" } else { "" };
            drop(round);
            take_list(&list);
            say(&format!("\n{} has changed{cancelled}.\n", changed.display()));
            round = Round::start(&mut command)?;
        } else if has_just_ended {
            say("\nWatching for changes. Ctrl-C ends it.");
        }
        match events.recv_timeout(if round.status.is_some() && due.is_none() { Duration::MAX } else { TICK })
        {
            Ok(Event::Interrupt) => return round.finish(),
            Ok(Event::Files(event)) if inputs.suspect(event.as_ref().ok()) => {
                due = Some(Instant::now() + SETTLING)
            }
            _ => {}
        }
    }
}

fn say(lines: &str) {
    // With standard error closed there is nobody left to tell.
    lines.split('\n').for_each(|line| drop(writeln!(anstream::stderr(), "{}", styled(FAINT, line))));
}

struct Round {
    process: Child,
    status: Option<u8>,
}

impl Round {
    fn start(command: &mut Command) -> io::Result<Round> {
        Ok(Round { process: command.spawn()?, status: None })
    }

    fn has_just_ended(&mut self) -> io::Result<bool> {
        let Some(exit) = self.process.try_wait()? else { return Ok(false) };
        Ok(self.status.replace(exit.code().map_or(crate::UNDECIDED, |code| code as u8)).is_none())
    }

    fn finish(mut self) -> io::Result<u8> {
        drop(self.process.stdin.take());
        let start = Instant::now();
        while self.status.is_none() && !self.has_just_ended()? && start.elapsed() < GRACE {
            std::thread::sleep(TICK);
        }
        Ok(self.status.unwrap_or(crate::UNDECIDED))
    }
}

impl Drop for Round {
    fn drop(&mut self) {
        drop(self.process.kill().and_then(|()| self.process.wait()));
    }
}
