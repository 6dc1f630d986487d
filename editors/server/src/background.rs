//! The thread that finds diagnostics. An edit cancels its work, and it starts again.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use lsp_server::{ErrorCode, Message, Notification, RequestId, Response};
use lsp_types::PublishDiagnosticsParams;
use lsp_types::notification::{Notification as _, PublishDiagnostics};
use salsa::{CancellationToken, Cancelled, Database as _};

use crate::findings::Findings;
use crate::workspace::{Change, Workspace};

/// Scripts run only once the typing has paused for this long.
const PAUSE: Duration = Duration::from_millis(200);
const PATIENCE: Duration = Duration::from_millis(500);

enum Task {
    Apply(Change),
    Answer(RequestId),
}

#[derive(Default)]
struct Shared {
    /// How many changes have been sent.
    revision: u64,
    /// For that revision, once there are any.
    findings: Option<Arc<Findings>>,
    cancellation: Option<CancellationToken>,
    /// What has been seen to change on disk, and is news to the thread that answers requests.
    on_disk: Vec<PathBuf>,
}

pub struct Background {
    tasks: Sender<Task>,
    shared: Arc<Mutex<Shared>>,
    found: Arc<Condvar>,
}

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Background {
    pub fn start(send: impl Fn(Message) + Send + 'static, stack_bytes: usize) -> std::io::Result<Background> {
        let ((tasks, receiver), shared) = (channel(), Arc::<Mutex<Shared>>::default());
        let found = Arc::<Condvar>::default();
        let own = (shared.clone(), found.clone());
        std::thread::Builder::new().stack_size(stack_bytes).spawn(move || {
            let ((shared, found), (workspace, revision, published, waiting)) = (own, Default::default());
            Worker { send: Box::new(send), shared, found, workspace, revision, published, waiting }
                .run(&receiver)
        })?;
        Ok(Background { tasks, shared, found })
    }

    pub fn tell(&self, change: Change) {
        let mut shared = lock(&self.shared);
        shared.revision += 1;
        shared.findings = None;
        shared.cancellation.iter().for_each(CancellationToken::cancel);
        drop(self.tasks.send(Task::Apply(change)));
    }

    pub fn take_news(&self) -> Option<Change> {
        let paths = std::mem::take(&mut lock(&self.shared).on_disk);
        (!paths.is_empty()).then_some(Change::OnDisk(paths))
    }

    pub fn answer_when_done(&self, id: RequestId) {
        drop(self.tasks.send(Task::Answer(id)));
    }

    /// What has been found since the last change.
    pub fn findings(&self) -> Arc<Findings> {
        lock(&self.shared).findings.clone().unwrap_or_default()
    }

    /// An editor may hold an edit back until it asks for a fix, whose diagnostic is then yet to be found.
    pub fn await_findings(&self) {
        drop(self.found.wait_timeout_while(lock(&self.shared), PATIENCE, |shared| shared.findings.is_none()));
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Next {
    Items,
    Scripts,
    Nothing,
}

struct Worker {
    send: Box<dyn Fn(Message)>,
    shared: Arc<Mutex<Shared>>,
    found: Arc<Condvar>,
    workspace: Workspace,
    revision: u64,
    published: HashMap<String, PublishDiagnosticsParams>,
    waiting: Vec<RequestId>,
}

impl Worker {
    fn run(mut self, tasks: &Receiver<Task>) {
        let mut next = Next::Nothing;
        loop {
            let patience = match next {
                Next::Nothing => {
                    self.waiting.drain(..).for_each(|id| (self.send)(Response::new_ok(id, ()).into()));
                    self.workspace.until_poll()
                }
                Next::Scripts if self.waiting.is_empty() => PAUSE,
                Next::Items | Next::Scripts => Duration::ZERO,
            };
            match tasks.recv_timeout(patience) {
                Ok(Task::Apply(change)) => {
                    self.workspace.apply(change);
                    self.revision += 1;
                    next = Next::Items;
                }
                Ok(Task::Answer(id)) => self.waiting.push(id),
                Err(RecvTimeoutError::Timeout) => {
                    let changed = self.workspace.poll_disk();
                    next = if changed.is_empty() { next } else { Next::Items };
                    lock(&self.shared).on_disk.extend(changed);
                    if next != Next::Nothing {
                        next = self.analyse(next);
                    }
                }
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn analyse(&mut self, stage: Next) -> Next {
        let workspace = &self.workspace;
        let mut shared = lock(&self.shared);
        if shared.revision != self.revision {
            return stage;
        }
        shared.cancellation = Some(workspace.db.cancellation_token());
        drop(shared);
        let find = || workspace.unless_disk_changes(|| Findings::of(workspace, stage == Next::Scripts));
        match catch_unwind(AssertUnwindSafe(find)) {
            Ok(findings) => self.publish(findings),
            Err(cause) if cause.is::<Cancelled>() => return stage,
            // The panic has been printed, and the next edit may well get past it.
            Err(_) => {
                let fault = |id| Response::new_err(id, ErrorCode::InternalError as i32, crate::FAULT.into());
                self.waiting.drain(..).for_each(|id| (self.send)(fault(id).into()));
            }
        }
        if stage == Next::Items { Next::Scripts } else { Next::Nothing }
    }

    fn publish(&mut self, findings: Findings) {
        let (findings, mut shared) = (Arc::new(findings), lock(&self.shared));
        if shared.revision != self.revision {
            return;
        }
        shared.findings = Some(findings.clone());
        drop(shared);
        self.found.notify_all();
        let current = findings.by_file.iter().map(|it| (it.uri.to_string(), it.clone())).collect();
        let mut before = std::mem::replace(&mut self.published, current);
        let changed =
            findings.by_file.iter().filter(|it| before.remove(it.uri.as_str()).as_ref() != Some(it));
        let mut news: Vec<_> = changed.cloned().collect();
        news.extend(before.into_values().map(|it| PublishDiagnosticsParams::new(it.uri, Vec::new(), None)));
        for params in news {
            (self.send)(Notification::new(PublishDiagnostics::METHOD.into(), params).into());
        }
    }
}
