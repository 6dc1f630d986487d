//! Runs engines side by side, each in a thread of its own, until the board is clear or none can go on.

use std::sync::{Condvar, Mutex, MutexGuard};
use std::thread::Scope;
use std::time::{Duration, Instant};

use pnc_core::{Board, Control, Stop, Task};

#[derive(Clone, Copy)]
pub(crate) struct Lane {
    pub engine: &'static str,
    /// Its part of the time, where there are more engines than cores.
    pub share: u64,
    /// Whether it answers all its questions, given time and memory.
    pub is_complete: bool,
    /// It waits until the head start is over or all lanes of a lower rank have ended. The reason why the
    /// lowest one stopped is the one that users are told.
    pub rank: usize,
}

#[derive(Default)]
struct Progress {
    unfinished: Vec<Lane>,
    stops: Vec<(usize, Stop)>,
}

pub(crate) struct Lanes<'a, 'b> {
    board: &'a Board<'b>,
    control: Control,
    head_start_ends: Instant,
    progress: Mutex<Progress>,
    ended: Condvar,
}

impl<'a, 'b> Lanes<'a, 'b> {
    pub fn new(board: &'a Board<'b>, control: &Control, head_start: Duration) -> Self {
        let (progress, ended) = Default::default();
        Lanes {
            board,
            control: control.among_engines(),
            head_start_ends: Instant::now() + head_start,
            progress,
            ended,
        }
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    /// How many times its usual effort an engine that might go on for ever should make in vain. There is no
    /// end to it while a complete one is running, and it is higher where the user has granted time.
    pub fn patience(&self) -> u64 {
        match self.control.resources().time_left() {
            _ if self.progress().unfinished.iter().any(|lane| lane.is_complete) => u64::MAX,
            Some(_) => 100,
            None => 1,
        }
    }

    /// Lanes must be started in the order of their ranks.
    pub fn start<'s>(
        &'s self,
        scope: &'s Scope<'s, '_>,
        lane: Lane,
        work: impl FnOnce(&Task<'a, 'b>) -> Result<(), Stop> + Send + 's,
    ) {
        self.progress().unfinished.push(lane);
        let control = self.control.for_another_engine();
        let run = move || {
            let (_ending, wait) =
                (Ending(self, lane), self.head_start_ends.saturating_duration_since(Instant::now()));
            drop(self.ended.wait_timeout_while(self.progress(), wait, |it| {
                it.unfinished.iter().any(|other| other.rank < lane.rank)
            }));
            let stop = control.in_turns(lane.share, |control| {
                let task = Task { board: self.board, control, engine: lane.engine };
                task.poll().and_then(|()| work(&task)).err()
            });
            if stop == Some(Stop::Endless) {
                self.control.stop_all_engines();
            }
            self.control.report(self.control.states().max(control.states()), 0);
            self.progress().stops.push((lane.rank, stop.unwrap_or(Stop::NotNeeded)));
        };
        pnc_core::spawn_deep(scope, run);
    }

    /// Why questions are still open.
    pub fn result(&self) -> Result<(), Stop> {
        let stops = std::mem::take(&mut self.progress().stops)
            .into_iter()
            .filter(|(_, stop)| *stop != Stop::NotNeeded);
        stops.min_by_key(|(rank, _)| *rank).map_or(Ok(()), |(_, stop)| Err(stop))
    }
}

/// Tells the others that a lane has ended, even by a panic.
struct Ending<'l, 'a, 'b>(&'l Lanes<'a, 'b>, Lane);

impl Drop for Ending<'_, '_, '_> {
    fn drop(&mut self) {
        let Ending(lanes, lane) = self;
        if lanes.board.open_count() == 0 || std::thread::panicking() {
            lanes.control.stop_all_engines();
        }
        lanes.progress().unfinished.retain(|other| other.rank != lane.rank);
        lanes.ended.notify_all();
    }
}
