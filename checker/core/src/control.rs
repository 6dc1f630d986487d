//! Limits on time, memory and cores, cancellation, and progress.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use smallvec::SmallVec;

use crate::memory;
use crate::turns::{Cores, Seat, Turns};

/// Why an engine ended without an answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    Time,
    Memory,
    Interrupted,
    /// The net has been proved to have no end of states, and no time limit says how long to go on.
    Endless,
    /// Its questions have been answered elsewhere.
    NotNeeded,
    /// The engine is not sound for this net or question, or it is past one of the engine's own bounds.
    Beyond(Arc<str>),
}

impl Stop {
    pub fn beyond(reason: impl fmt::Display) -> Stop {
        Stop::Beyond(reason.to_string().into())
    }

    /// For an engine that keeps the total of a place as one count, which has the limit of equal tokens.
    pub fn total_too_large() -> Stop {
        Stop::beyond("the total of a place passed this engine's limit of 2^52 tokens")
    }
}

impl From<pnc_net::Limit> for Stop {
    fn from(limit: pnc_net::Limit) -> Stop {
        Stop::beyond(limit)
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Stop::Time => "the time limit was reached",
            Stop::Memory => "the memory limit was reached",
            Stop::Interrupted => "the run was interrupted",
            Stop::Endless => "the net has no end of states",
            Stop::NotNeeded => "it was no longer needed",
            Stop::Beyond(reason) => reason,
        })
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    pub time: Option<Duration>,
    /// In bytes, for the whole process. By default, most of what is really available.
    pub memory: Option<u64>,
    /// By default, all cores.
    pub threads: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    Bearable,
    /// The system is about to kill the process.
    Fatal,
}

/// What one run may use, shared by all its engines.
pub struct Resources {
    started: Instant,
    limits: Limits,
    threads: usize,
    ending: OnceLock<Stop>,
    /// Whether the memory limit is passed, and the millisecond at which that was measured.
    fullness: (AtomicBool, AtomicU64),
    has_lacked_room: AtomicBool,
    users: Mutex<Vec<Weak<Usage>>>,
    /// How many nets are being checked side by side.
    sharers: AtomicUsize,
}

#[derive(Default)]
struct Usage {
    bytes: AtomicU64,
    states: AtomicU64,
}

/// Below this the system is not even asked how much memory there is.
const SURELY_AVAILABLE: u64 = 32 << 20;
/// An allocation of this size is worth a new measurement.
const LARGE: u64 = 1 << 20;

impl Resources {
    pub fn new(limits: Limits) -> Arc<Resources> {
        let threads = limits
            .threads
            .unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
            .max(1);
        let (ending, fullness, has_lacked_room, users, sharers) = Default::default();
        Arc::new(Resources {
            started: Instant::now(),
            limits,
            threads,
            ending,
            fullness,
            has_lacked_room,
            users,
            sharers,
        })
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Checks one net, with a share of the cores that grows as the others finish.
    pub fn sharing<T>(&self, check: impl FnOnce() -> T) -> T {
        self.sharers.fetch_add(1, Relaxed);
        let result = check();
        self.sharers.fetch_sub(1, Relaxed);
        result
    }

    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.limits.time.map(|limit| limit.saturating_sub(self.elapsed()))
    }

    pub fn interrupt(&self) {
        self.end(Stop::Interrupted);
    }

    /// Stops all work. The first reason stands.
    pub fn end(&self, stop: Stop) {
        self.ending.get_or_init(|| stop);
    }

    /// Why all work must end, if it must.
    pub fn ended(&self) -> Option<Stop> {
        let out_of_time = || (self.time_left() == Some(Duration::ZERO)).then_some(Stop::Time);
        let is_refused = || memory::is_refused().then_some(Stop::Memory);
        self.ending.get().cloned().or_else(is_refused).or_else(out_of_time)
    }

    pub fn memory_limit(&self) -> u64 {
        self.limits.memory.unwrap_or_else(|| memory::room() / 8 * 7)
    }

    fn is_over_the_limit(&self, bytes: u64) -> bool {
        (bytes > SURELY_AVAILABLE || self.limits.memory.is_some()) && bytes > self.memory_limit()
    }

    /// Whether the process would pass its limit with so many more bytes. A few more count as none.
    pub fn lacks_room(&self, more: u64) -> bool {
        let lacks = |more| {
            let lacks = self.is_over_the_limit(memory::resident().saturating_add(more));
            self.has_lacked_room.fetch_or(lacks, Relaxed);
            lacks
        };
        let ((is_full, measured), now) = (&self.fullness, self.elapsed().as_millis() as u64);
        if more >= LARGE {
            return lacks(more);
        } else if now >= measured.load(Relaxed) + 5 {
            measured.store(now, Relaxed);
            is_full.store(lacks(0), Relaxed);
        }
        is_full.load(Relaxed)
    }

    pub fn has_lacked_room(&self) -> bool {
        self.has_lacked_room.load(Relaxed)
    }

    /// Whether the process is well past its limit, since some work does not give way by itself.
    pub fn overflow(&self) -> Option<Overflow> {
        const WIDEST_MARGIN: u64 = 256 << 20;
        let held = memory::resident();
        self.is_over_the_limit(held / 17 * 16).then(|| {
            let room = memory::room();
            if held > room - WIDEST_MARGIN.min(room / 16) { Overflow::Fatal } else { Overflow::Bearable }
        })
    }

    fn each_user<T>(&self, look: impl Fn(&Usage) -> T) -> Vec<T> {
        let mut users = self.users.lock().expect("nothing panics while it holds the list");
        users.retain(|user| user.strong_count() > 0);
        users.iter().filter_map(Weak::upgrade).map(|user| look(&user)).collect()
    }

    /// The states that the running engines have visited, and the memory in use.
    pub fn progress(&self) -> (u64, u64) {
        (self.each_user(|user| user.states.load(Relaxed)).into_iter().sum(), memory::resident())
    }
}

/// One engine's view of the resources.
#[derive(Clone)]
pub struct Control {
    resources: Arc<Resources>,
    usage: Arc<Usage>,
    threads: usize,
    deadline: Option<Instant>,
    called_off: SmallVec<[Arc<AtomicBool>; 2]>,
    turns: Arc<Turns>,
    seat: Option<Arc<Seat>>,
}

impl Control {
    pub fn new(resources: &Arc<Resources>, threads: usize) -> Control {
        let usage = Arc::new(Usage::default());
        resources.users.lock().expect("nothing panics while it holds the list").push(Arc::downgrade(&usage));
        Control {
            resources: resources.clone(),
            usage,
            threads,
            deadline: None,
            called_off: SmallVec::new(),
            turns: Arc::default(),
            seat: None,
        }
    }

    /// The same, for the first of some engines that share its cores and stop together.
    pub fn among_engines(&self) -> Control {
        Control { turns: Arc::default(), seat: None, ..self.clone() }
    }

    /// For another of those engines.
    pub fn for_another_engine(&self) -> Control {
        Control { usage: Control::new(&self.resources, self.threads).usage, seat: None, ..self.clone() }
    }

    /// For one of the threads of a team, which does not wait for turns.
    pub fn for_one_thread(&self) -> Control {
        Control { threads: 1, ..self.for_another_engine() }
    }

    pub fn stop_all_engines(&self) {
        self.turns.stopped.store(true, Relaxed);
    }

    /// Does an engine's work on this thread. While there are more engines than cores, polling makes way
    /// for the others, so that each has time in proportion to its share.
    pub fn in_turns<T>(&self, share: u64, work: impl FnOnce(Control) -> T) -> T {
        struct Leaving<'a>(&'a Control, Arc<Seat>);
        impl Drop for Leaving<'_> {
            fn drop(&mut self) {
                self.0.usage.bytes.store(0, Relaxed);
                self.0.turns.leave(&self.1);
            }
        }
        let leaving = Leaving(self, Arc::new(self.turns.join(share, self.cores())));
        work(Control { seat: Some(leaving.1.clone()), ..self.clone() })
    }

    /// The same, but out of time a little sooner.
    pub fn for_at_most(&self, time: Duration) -> Control {
        Control {
            deadline: self.deadline.into_iter().chain(Instant::now().checked_add(time)).min(),
            ..self.clone()
        }
    }

    /// The same, but no longer needed once the flag is set. Earlier flags still count.
    pub fn until_called_off(&self) -> (Control, Arc<AtomicBool>) {
        let (mut own, flag) = (self.clone(), Arc::<AtomicBool>::default());
        own.called_off.push(flag.clone());
        (own, flag)
    }

    pub fn resources(&self) -> &Arc<Resources> {
        &self.resources
    }

    /// How many threads the engine may use now.
    pub fn threads(&self) -> usize {
        self.cores().count.saturating_sub(self.turns.engines.load(Relaxed).max(1)) + 1
    }

    fn cores(&self) -> Cores {
        let own = self.resources.threads.div_ceil(self.resources.sharers.load(Relaxed).max(1));
        Cores { count: self.threads.min(own), is_strict: self.resources.limits.threads.is_some() }
    }

    /// To be called every millisecond or so of work.
    pub fn poll(&self) -> Result<(), Stop> {
        if let Some(seat) = &self.seat {
            self.turns.pass(seat, self.cores());
        }
        if self.turns.stopped.load(Relaxed) || self.called_off.iter().any(|flag| flag.load(Relaxed)) {
            return Err(Stop::NotNeeded);
        } else if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(Stop::Time);
        }
        self.resources.ended().map_or(Ok(()), Err)?;
        // The engine that holds the most gives way, so that a small one is not stopped for a large one.
        let is_largest = || {
            self.resources
                .each_user(|user| user.bytes.load(Relaxed))
                .into_iter()
                .all(|bytes| bytes <= self.usage.bytes.load(Relaxed))
        };
        if self.resources.lacks_room(0) && is_largest() { Err(Stop::Memory) } else { Ok(()) }
    }

    /// To be called before a large allocation.
    pub fn ensure_room(&self, bytes: u64) -> Result<(), Stop> {
        if bytes >= LARGE && self.resources.lacks_room(bytes) { Err(Stop::Memory) } else { Ok(()) }
    }

    /// Tells how far the engine has come, and about how much memory it holds.
    pub fn report(&self, states: u64, bytes: u64) {
        self.usage.states.store(states, Relaxed);
        self.usage.bytes.store(bytes, Relaxed);
    }

    pub fn states(&self) -> u64 {
        self.usage.states.load(Relaxed)
    }
}
