//! `--watch`. Each round is a process of its own, so it can be ended at any point, and gives back all
//! its memory. A round says which files it has read, and stops when its standard input is closed.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use pnc_driver::{Database, Db, File, Resources};

use crate::output::{self, FAINT, styled};

/// Names the file in which a round lists its inputs.
const LIST: &str = "PNC_WATCHED_INPUTS";
/// The extension of a file beside that list, by which a round says that it is the last.
const LAST: &str = "last";
/// As many links as Linux follows in one path.
const MAX_LINKS: usize = 40;
const TICK: Duration = Duration::from_millis(20);
/// An editor saves in several steps, and a checkout writes many files.
const SETTLING: Duration = Duration::from_millis(100);
/// How long a round gets after Ctrl-C to print what it has decided.
const GRACE: Duration = Duration::from_secs(2);

enum Event {
    Files(notify::Result<notify::Event>),
    Interrupt,
}

pub fn is_round() -> bool {
    std::env::var_os(LIST).is_some()
}

/// While it lasts, a round lists its inputs as it reads them, since compiling may take long or never end.
pub struct Listing {
    running: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
}

impl Drop for Listing {
    fn drop(&mut self) {
        if let Some((running, thread)) = self.running.take() {
            drop(running);
            drop(thread.join());
        }
    }
}

/// What a round does before it reads its inputs.
pub fn join(db: &Database, resources: &Arc<Resources>) -> Listing {
    let Some(list) = std::env::var_os(LIST) else { return Listing { running: None } };
    let (db, resources, (running, end)) = (db.clone(), resources.clone(), mpsc::channel());
    std::thread::spawn(move || {
        drop(io::copy(&mut io::stdin(), &mut io::sink()));
        resources.interrupt();
    });
    let thread = std::thread::spawn(move || {
        let (mut inputs, mut goes_on) = (BTreeMap::new(), true);
        while goes_on {
            goes_on = end.recv_timeout(SETTLING) == Err(mpsc::RecvTimeoutError::Timeout);
            let known = inputs.len();
            for (asked, file) in db.paths_asked() {
                for path in std::path::absolute(asked).into_iter().chain([file.path(&db).into()]) {
                    inputs.entry(path.into_os_string()).or_insert_with(|| fingerprint(&db, file));
                }
            }
            if inputs.len() > known {
                let json = serde_json::to_vec(&Vec::from_iter(&inputs)).expect("any path has a form in JSON");
                if let Err(cause) = output::replace(Path::new(&list), &json) {
                    output::complain(&format!("the imported files cannot be watched: {cause}"));
                }
            }
        }
    });
    Listing { running: Some((running, thread)) }
}

/// Ends the watch, if this is one of its rounds.
pub fn end_after_round() -> io::Result<()> {
    std::env::var_os(LIST).map_or(Ok(()), |list| std::fs::write(Path::new(&list).with_extension(LAST), ""))
}

/// Of where a file is, which decides what it imports, and of its text or why it has none.
fn fingerprint(db: &Database, file: File) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one((file.path(db), file.contents(db)))
}

fn fingerprint_now(path: &Path) -> u64 {
    let db = Database::default();
    fingerprint(&db, db.file(path))
}

/// The links on the way to a file, and the paths that they lead to.
fn detours(path: &Path) -> Vec<PathBuf> {
    let (mut found, mut path) = (Vec::new(), path.to_owned());
    for _ in 0..MAX_LINKS {
        let links = path.ancestors().filter_map(|it| Some((it, it.parent()?.join(it.read_link().ok()?))));
        let Some((link, target)) = links.last() else { break };
        let rest = path.strip_prefix(link).expect("it is an ancestor");
        let onward = target.components().chain(rest.components()).collect();
        found.extend([link.into(), target]);
        path = onward;
    }
    found
}

/// Runs the same command line again and again. The exit status is that of the last round.
pub fn run(files: &[PathBuf]) -> io::Result<u8> {
    if let Some(stream) = files.iter().find(|path| path.exists() && !path.is_file()) {
        output::complain(&format!("`{}` cannot be watched: it is not a regular file", stream.display()));
        return Ok(crate::BAD_INPUT);
    }
    let ((sender, events), folder) = (mpsc::channel(), tempfile::tempdir()?);
    let (list, interrupts) = (folder.path().join("inputs"), sender.clone());
    ctrlc::set_handler(move || drop(interrupts.send(Event::Interrupt))).map_err(io::Error::other)?;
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

fn take_list(list: &Path) -> Option<Vec<(OsString, u64)>> {
    let json = std::fs::read(list).ok()?;
    std::fs::remove_file(list).ok()?;
    serde_json::from_slice(&json).ok()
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

/// The files that a round has asked for, whether or not they exist. Their folders are watched, since an
/// editor may save by putting another file in a file's place.
struct Inputs {
    watcher: RecommendedWatcher,
    folders: BTreeSet<PathBuf>,
    /// Those of the command line, which may be links.
    named: Vec<PathBuf>,
    fingerprints: BTreeMap<PathBuf, u64>,
    detours: BTreeSet<PathBuf>,
    suspects: BTreeSet<PathBuf>,
}

impl Inputs {
    fn new(files: &[PathBuf], events: mpsc::Sender<Event>) -> io::Result<Inputs> {
        let watcher = notify::recommended_watcher(move |event| drop(events.send(Event::Files(event))));
        let watcher =
            watcher.map_err(|cause| io::Error::other(format!("files cannot be watched: {cause}")))?;
        let named: Vec<_> = files.iter().flat_map(std::path::absolute).collect();
        let fingerprints = named.iter().map(|it| (it.clone(), fingerprint_now(it))).collect();
        let (folders, detours, suspects) = Default::default();
        let mut inputs = Inputs { watcher, folders, named, fingerprints, detours, suspects };
        inputs.watch_folders().map(|()| inputs)
    }

    /// All are suspects, as some were not watched between being read and now.
    fn adopt(&mut self, read: Vec<(OsString, u64)>) {
        self.fingerprints.retain(|path, _| self.named.contains(path));
        self.fingerprints.extend(read.into_iter().map(|(path, fingerprint)| (path.into(), fingerprint)));
        self.suspect(None);
    }

    /// Says whether an event may concern an input. It may name the file, or a folder or a link on the
    /// way to it.
    fn suspect(&mut self, event: Option<&notify::Event>) -> bool {
        let is_meant = |input: &&PathBuf| match event.filter(|event| !event.need_rescan()) {
            Some(event) => {
                let mut names = event.paths.iter().filter_map(|path| path.file_name());
                let parts = || input.iter().chain(self.detours.iter().filter_map(|it| it.file_name()));
                !event.kind.is_access()
                    && names.any(|name| parts().any(|part| part.eq_ignore_ascii_case(name)))
            }
            None => true,
        };
        let meant: Vec<_> = self.fingerprints.keys().filter(is_meant).cloned().collect();
        let is_any = !meant.is_empty();
        self.suspects.extend(meant);
        is_any
    }

    /// One of the suspects whose text is not what it was.
    fn changed(&mut self) -> io::Result<Option<PathBuf>> {
        self.watch_folders()?;
        let mut changed = None;
        for path in std::mem::take(&mut self.suspects) {
            let now = fingerprint_now(&path);
            if self.fingerprints.get_mut(&path).is_some_and(|known| std::mem::replace(known, now) != now) {
                changed.get_or_insert(path);
            }
        }
        let here = std::env::current_dir().unwrap_or_default();
        Ok(changed.map(|path| path.strip_prefix(here).unwrap_or(&path).into()))
    }

    /// Of a folder that is missing, the nearest one above it is watched.
    fn watch_folders(&mut self) -> io::Result<()> {
        let nearest = |path: &PathBuf| path.ancestors().skip(1).find(|it| it.is_dir())?.canonicalize().ok();
        self.detours = self.fingerprints.keys().flat_map(|path| detours(path)).collect();
        let wanted: BTreeSet<PathBuf> =
            self.fingerprints.keys().chain(&self.detours).filter_map(nearest).collect();
        for folder in self.folders.difference(&wanted) {
            drop(self.watcher.unwatch(folder));
        }
        // A folder that was watched may since have been replaced by another of its name.
        for folder in &wanted {
            let has_input = || self.fingerprints.keys().any(|it| it.parent() == Some(folder) && it.exists());
            if let Err(cause) = self.watcher.watch(folder, RecursiveMode::NonRecursive)
                && has_input()
            {
                return Err(io::Error::other(format!("`{}` cannot be watched: {cause}", folder.display())));
            }
        }
        self.folders = wanted;
        Ok(())
    }
}
