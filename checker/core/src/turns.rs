//! Lets more engines run side by side than there are cores for. The next turn goes to the engine that has
//! had the least of its share.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

const TURN: Duration = Duration::from_millis(4);
/// An engine that has not polled for this long is left to share the cores by the system's grace.
const OVERDUE: Duration = Duration::from_millis(20);

#[derive(Default)]
struct Queue {
    /// Each with the start of its turn.
    running: Vec<(u64, Instant)>,
    /// The time that each has had, for each part of its share, and its ticket.
    waiting: BTreeSet<(u64, u64)>,
    tickets: u64,
}

/// Shared by the engines that work on one net.
#[derive(Default)]
pub(crate) struct Turns {
    queue: Mutex<Queue>,
    wake: Condvar,
    /// How many engines are running or waiting.
    pub engines: AtomicUsize,
    pub stopped: AtomicBool,
}

#[derive(Clone, Copy)]
pub(crate) struct Cores {
    pub count: usize,
    /// The user has asked for no more than these.
    pub is_strict: bool,
}

/// One engine's place among them.
pub(crate) struct Seat {
    /// Only this thread waits. An engine has others only while no one else is waiting.
    owner: ThreadId,
    ticket: u64,
    share: u64,
    joined: Instant,
    /// In microseconds: when the turn at hand started, and all that it has had before.
    started: AtomicU64,
    used: AtomicU64,
}

impl Turns {
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().expect("nothing panics while it holds the queue")
    }

    /// Waits for the first turn.
    pub fn join(&self, share: u64, cores: Cores) -> Seat {
        self.engines.fetch_add(1, Relaxed);
        let mut queue = self.queue();
        queue.tickets += 1;
        let (owner, started, used) = (std::thread::current().id(), 0.into(), 0.into());
        let seat = Seat { owner, ticket: queue.tickets, share, joined: Instant::now(), started, used };
        self.wait(queue, &seat, cores);
        seat
    }

    pub fn leave(&self, seat: &Seat) {
        self.engines.fetch_sub(1, Relaxed);
        self.queue().running.retain(|(ticket, _)| *ticket != seat.ticket);
        self.wake.notify_all();
    }

    /// Lets the others go first if the engine's turn is over.
    pub fn pass(&self, seat: &Seat, cores: Cores) {
        let had = || seat.age().saturating_sub(seat.started.load(Relaxed));
        if self.engines.load(Relaxed) > cores.count
            && had() >= TURN.as_micros() as u64
            && std::thread::current().id() == seat.owner
        {
            seat.used.fetch_add(had(), Relaxed);
            self.wait(self.queue(), seat, cores);
        }
    }

    fn wait(&self, mut queue: MutexGuard<'_, Queue>, seat: &Seat, cores: Cores) {
        let place = (seat.used.load(Relaxed) / seat.share, seat.ticket);
        queue.running.retain(|(ticket, _)| *ticket != seat.ticket);
        queue.waiting.insert(place);
        self.wake.notify_all();
        let counts = |(_, start): &&(u64, Instant)| cores.is_strict || start.elapsed() < OVERDUE;
        while queue.waiting.first() != Some(&place)
            || queue.running.iter().filter(counts).count() >= cores.count
        {
            queue =
                self.wake.wait_timeout(queue, OVERDUE).expect("nothing panics while it holds the queue").0;
        }
        queue.waiting.remove(&place);
        queue.running.push((seat.ticket, Instant::now()));
        seat.started.store(seat.age(), Relaxed);
        self.wake.notify_all();
    }
}

impl Seat {
    fn age(&self) -> u64 {
        self.joined.elapsed().as_micros() as u64
    }
}
