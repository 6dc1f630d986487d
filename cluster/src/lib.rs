//! Campaigns on several machines, and campaigns that survive their own end.
//!
//! The coordinator cuts a campaign into parts, and gives each to a *hand*: a worker, a team of all workers, or
//! this machine. A worker only listens and passes messages on; a child process for each session does the work.

mod channel;
mod checkpoint;
mod hand;
mod pipes;
mod protocol;
mod remote;
mod schedule;
mod session;
mod settings;
mod worker;

pub use schedule::{Arrangement, run};
pub use session::serve_session;
pub use settings::{Cluster, SECRET_VARIABLE, Secret};
pub use worker::serve;

/// Tells the user of trouble that does not end the work.
pub type Warn = dyn Fn(&str) + Send + Sync;

fn locked<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
