//! Ctrl-C, `SIGTERM` and `SIGHUP`. The first asks the work to stop. A later one ends the process, as does the
//! first where there is no such work, but never while its results are being written.

use std::io;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

#[cfg(unix)]
use nix::libc::{SIG_IGN, SIGHUP, SIGXFSZ};

/// Signals that are closer than this count as one, since `timeout` and some shells send theirs twice.
const ECHO: Duration = Duration::from_secs(1);

static LISTENER: Mutex<Option<Box<dyn Fn() + Send>>> = Mutex::new(None);
static WRITING: Mutex<()> = Mutex::new(());

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Says whether it was ignored already.
#[cfg(unix)]
fn ignore(signal: std::ffi::c_int) -> bool {
    // SAFETY: this installs no handler.
    unsafe { nix::libc::signal(signal, SIG_IGN) == SIG_IGN }
}

/// A write past `ulimit -f` is to fail as on a full disk, and not to kill the process.
pub fn set_up() {
    #[cfg(unix)]
    ignore(SIGXFSZ);
}

/// It takes the place of any earlier listener.
pub fn on_interrupt(listener: impl Fn() + Send + 'static) -> io::Result<()> {
    *locked(&LISTENER) = Some(Box::new(listener));
    catch()
}

pub fn undisturbed<T>(work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    catch()?;
    let _writing = locked(&WRITING);
    work()
}

fn catch() -> io::Result<()> {
    static CAUGHT: OnceLock<Result<(), String>> = OnceLock::new();
    let caught = CAUGHT.get_or_init(|| {
        #[cfg(unix)]
        let is_under_nohup = ignore(SIGHUP);
        let mut first = None;
        let caught = ctrlc::set_handler(move || hear(*first.get_or_insert_with(Instant::now)));
        #[cfg(unix)]
        if is_under_nohup {
            ignore(SIGHUP);
        }
        caught.map_err(|cause| format!("Ctrl-C cannot be caught: {cause}"))
    });
    caught.clone().map_err(io::Error::other)
}

fn hear(first: Instant) {
    match locked(&LISTENER).as_ref().filter(|_| first.elapsed() < ECHO) {
        Some(listener) => listener(),
        None => {
            let _writing = locked(&WRITING);
            std::process::exit(crate::UNDECIDED.into())
        }
    }
}
