//! How much memory the process holds, and how much the machine, its container and `ulimit` let it have.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::thread::{Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, System};

/// Other processes take memory and give it back, so the system is asked again after this long.
const FRESH: Duration = Duration::from_millis(250);
/// How long whoever supervises the work gets to report, once the system has refused memory.
const LAST_WORDS: Duration = Duration::from_secs(5);

/// What [`stack_bytes`] gives where addresses have no limit.
const STACK_BYTES: usize = 256 << 20;

static IS_REFUSED: AtomicBool = AtomicBool::new(false);

pub(crate) fn resident() -> u64 {
    memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem as u64)
}

/// The lesser of `ulimit -v` and `ulimit -d`. They count what is only reserved too.
pub fn address_limit() -> Option<usize> {
    #[cfg(target_os = "linux")]
    {
        use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
        let limits = [Resource::RLIMIT_AS, Resource::RLIMIT_DATA].into_iter().flat_map(getrlimit);
        limits.map(|(soft, _)| soft).filter(|&soft| soft != RLIM_INFINITY).min()?.try_into().ok()
    }
    #[cfg(not(target_os = "linux"))]
    None
}

/// What the process holds, and what it could get besides.
pub(crate) fn room() -> u64 {
    static LAST: Mutex<Option<(Instant, u64)>> = Mutex::new(None);
    let mut last = LAST.lock().unwrap_or_else(PoisonError::into_inner);
    last.take_if(|(asked, _)| asked.elapsed() > FRESH);
    let (_, physical) = *last.get_or_insert_with(|| (Instant::now(), physical_room().unwrap_or(u64::MAX)));
    let addressable = address_limit().and_then(|limit| {
        memory_stats::memory_stats().map(|used| used.physical_mem + limit.saturating_sub(used.virtual_mem))
    });
    addressable.map_or(physical, |bytes| physical.min(bytes as u64))
}

/// A container has its limit at the root of the control groups. A service or a batch job has it further down.
fn physical_room() -> Option<u64> {
    let (mut system, own, held) = (System::new().ok()?, sysinfo::get_current_pid().ok()?, resident());
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, nothing);
    let groups = [system.cgroup_limits(), system.process(own).and_then(|it| it.cgroup_limits())];
    let contained =
        groups.into_iter().flatten().map(|it| it.total_memory.saturating_sub(it.rss.saturating_sub(held)));
    let of_machine = (system.total_memory() > 0).then(|| held + system.available_memory());
    contained.chain(of_machine).min()
}

/// For a thread that the system has refused memory. All work ends as at the memory limit, and so does the
/// process, before this returns, if the work is supervised. It allocates nothing.
pub fn wait_for_the_end() {
    IS_REFUSED.store(true, Relaxed);
    std::thread::sleep(LAST_WORDS);
}

pub(crate) fn is_refused() -> bool {
    IS_REFUSED.load(Relaxed)
}

/// The stack of a thread that compiles or checks. Only the part that is used takes memory, but all of it
/// takes addresses, and there may be some eight such threads for each core.
pub fn stack_bytes() -> usize {
    const LEAST: usize = 16 << 20;
    static BYTES: LazyLock<usize> = LazyLock::new(|| {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        address_limit().map_or(STACK_BYTES, |limit| (limit / (32 * cores())).clamp(LEAST, STACK_BYTES))
    });
    *BYTES
}

pub fn spawn_deep<'s, T: Send + 's>(
    scope: &'s Scope<'s, '_>,
    work: impl FnOnce() -> T + Send + 's,
) -> ScopedJoinHandle<'s, T> {
    let started = std::thread::Builder::new().stack_size(stack_bytes()).spawn_scoped(scope, work);
    if started.is_err() && address_limit().is_some() {
        wait_for_the_end();
    }
    started.expect("a thread can be started")
}
