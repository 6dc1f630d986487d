//! A folder of checkpoints: each subject's results, and the journals of its searches.
//!
//! A file starts with a line that gives the format, the digest of the campaign and its own name. Records follow,
//! each after its length, and then a digest of all that. It gets its name only once it is whole.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use pnc_core::Stop;
use pnc_partition::Journal;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::{Warn, locked};

const FORMAT: &str = "1";
const EXTENSION: &str = ".checkpoint";
const UNFINISHED: &str = ".unfinished-checkpoint";
/// It stands in the place of a length.
const END: u64 = u64::MAX;

pub(crate) struct Checkpoints<'a> {
    folder: PathBuf,
    digest: String,
    warn: &'a Warn,
    _lock: File,
}

struct Writer {
    file: BufWriter<NamedTempFile>,
    sum: Sha256,
    path: PathBuf,
}

impl Writer {
    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.sum.update(bytes);
        self.file.write_all(bytes)
    }

    fn add(&mut self, record: &[u8]) -> io::Result<()> {
        self.put(&(record.len() as u64).to_le_bytes()).and_then(|()| self.put(record))
    }

    fn finish(mut self) -> io::Result<()> {
        self.put(&END.to_le_bytes())?;
        self.file.write_all(&self.sum.finalize())?;
        let file = self.file.into_inner()?;
        file.as_file().sync_all()?;
        Ok(file.persist(self.path).map(drop)?)
    }
}

struct Reader {
    file: BufReader<File>,
    sum: Sha256,
}

impl Reader {
    fn take(&mut self, length: u64) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if self.file.by_ref().take(length).read_to_end(&mut bytes)? as u64 != length {
            return Err(io::Error::other("it is cut short"));
        }
        self.sum.update(&bytes);
        Ok(bytes)
    }

    /// None after the last, if all were sound.
    fn record(&mut self) -> io::Result<Option<Vec<u8>>> {
        let length = u64::from_le_bytes(self.take(8)?.try_into().expect("it has that length"));
        if length != END {
            return self.take(length).map(Some);
        }
        let sum = self.sum.clone().finalize();
        let is_sound = self.take(sum.len() as u64)? == sum[..] && self.file.fill_buf()?.is_empty();
        if is_sound { Ok(None) } else { Err(io::Error::other("it is damaged")) }
    }
}

impl<'a> Checkpoints<'a> {
    /// Reads every file, so that nothing is resumed from a folder with a damaged or foreign one.
    pub fn open(folder: &Path, digest: String, warn: &'a Warn) -> Result<Self, String> {
        let unusable = |cause: io::Error| format!("`{}` cannot hold checkpoints: {cause}", folder.display());
        let lock = std::fs::create_dir_all(folder)
            .and_then(|()| File::options().append(true).create(true).open(folder.join("lock")));
        let lock = lock.map_err(unusable)?;
        lock.try_lock().map_err(|cause| match cause {
            std::fs::TryLockError::WouldBlock => {
                format!("another run uses the checkpoints in `{}`", folder.display())
            }
            std::fs::TryLockError::Error(cause) => unusable(cause),
        })?;
        let checkpoints = Checkpoints { folder: folder.into(), digest, warn, _lock: lock };
        for name in checkpoints.names().map_err(unusable)? {
            if name.starts_with(UNFINISHED) {
                std::fs::remove_file(folder.join(name)).map_err(unusable)?;
            } else if let Some(name) = name.strip_suffix(EXTENSION) {
                let checked = checkpoints
                    .check_order(name)
                    .and_then(|()| checkpoints.read(name).try_for_each(|it| it.map(drop)));
                checked.map_err(|cause| {
                    format!("{}; remove the folder to start anew", checkpoints.refusal(name, cause))
                })?;
            }
        }
        Ok(checkpoints)
    }

    fn names(&self) -> io::Result<Vec<String>> {
        self.folder.read_dir()?.map(|entry| Ok(entry?.file_name().to_string_lossy().into())).collect()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{name}{EXTENSION}"))
    }

    fn refusal(&self, name: &str, cause: io::Error) -> String {
        format!("the checkpoint `{}` cannot be used: {cause}", self.path(name).display())
    }

    fn check_order(&self, name: &str) -> io::Result<()> {
        let before = name
            .rsplit_once('.')
            .and_then(|(search, it)| Some((search, it.parse::<u64>().ok()?.checked_sub(1)?)));
        match before.filter(|(search, number)| !self.path(&format!("{search}.{number}")).exists()) {
            Some(_) => Err(io::Error::other("the one before it is missing")),
            None => Ok(()),
        }
    }

    fn writer(&self, name: &str) -> io::Result<Writer> {
        let file = BufWriter::new(NamedTempFile::with_prefix_in(UNFINISHED, &self.folder)?);
        let mut writer = Writer { file, sum: Sha256::new(), path: self.path(name) };
        writer.put(format!("pnc checkpoint {FORMAT} {} {name}\n", self.digest).as_bytes()).map(|()| writer)
    }

    fn reader(&self, name: &str) -> io::Result<Reader> {
        let (mut file, mut line) = (BufReader::new(File::open(self.path(name))?), Vec::new());
        file.by_ref().take(256).read_until(b'\n', &mut line)?;
        let problem = match String::from_utf8_lossy(&line).split_whitespace().collect::<Vec<_>>()[..] {
            ["pnc", "checkpoint", FORMAT, digest, own] if digest == self.digest && own == name => {
                return Ok(Reader { file, sum: Sha256::new_with_prefix(&line) });
            }
            ["pnc", "checkpoint", FORMAT, digest, _] if digest == self.digest => "it has been renamed".into(),
            ["pnc", "checkpoint", FORMAT, ..] => {
                "it was made for another model, other options or another version of pnc".into()
            }
            ["pnc", "checkpoint", ..] => format!("this version of pnc reads only format {FORMAT}"),
            _ => "it is no checkpoint".into(),
        };
        Err(io::Error::other(problem))
    }

    /// The last item is an error if the others are not to be trusted.
    fn read(&self, name: &str) -> impl Iterator<Item = io::Result<Vec<u8>>> + use<> {
        let mut reader = Some(self.reader(name));
        std::iter::from_fn(move || {
            let next = reader.take()?.and_then(|mut own| Ok((own.record()?, own)));
            next.map(|(record, own)| record.inspect(|_| reader = Some(Ok(own)))).transpose()
        })
    }

    /// The work goes on without it.
    fn complain(&self, cause: &io::Error) {
        (self.warn)(&format!("a checkpoint could not be written to `{}`: {cause}", self.folder.display()));
    }

    pub fn save(&self, name: &str, value: &impl Serialize) {
        let written = self
            .writer(name)
            .and_then(|mut it| it.add(&serde_json::to_vec(value)?).and_then(|()| it.finish()));
        written.unwrap_or_else(|cause| self.complain(&cause));
    }

    pub fn load<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, String> {
        let read = || Ok(serde_json::from_slice(&self.read(name).collect::<io::Result<Vec<_>>>()?.concat())?);
        self.path(name).exists().then(read).transpose().map_err(|cause| self.refusal(name, cause))
    }

    pub fn journal(&self, subject: usize, interval: Duration) -> Searches<'_> {
        Searches { checkpoints: self, subject, interval, writing: Mutex::new(Ok(None)) }
    }

    /// Removes the journals of a subject, from their ends so that none is left with a gap.
    pub fn forget_searches(&self, subject: usize) {
        let (mut names, prefix) = (self.names().unwrap_or_default(), format!("search-{subject}-"));
        names.retain(|name| name.starts_with(&prefix) && name.ends_with(EXTENSION));
        names.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
        let removed = names.iter().try_for_each(|name| std::fs::remove_file(self.folder.join(name)));
        removed.unwrap_or_else(|cause| self.complain(&cause));
    }
}

/// The journal of one team, with a file for each checkpoint.
pub(crate) struct Searches<'a> {
    checkpoints: &'a Checkpoints<'a>,
    subject: usize,
    interval: Duration,
    /// The search and the file at hand. After a failure nothing is written, as it would build on what is missing.
    writing: Mutex<Result<Option<(u64, Writer)>, ()>>,
}

impl Searches<'_> {
    fn names(&self, search: u64) -> impl Iterator<Item = String> {
        (0u64..).map(move |number| format!("search-{}-{search:016x}.{number}", self.subject))
    }

    fn exists(&self, name: &str) -> bool {
        self.checkpoints.path(name).exists()
    }

    fn go_on(&self, search: u64, step: impl FnOnce(Writer) -> io::Result<Option<Writer>>) {
        let writing = &mut *locked(&self.writing);
        let Ok(current) = writing.as_mut().map(|it| it.take().filter(|(own, _)| *own == search)) else {
            return;
        };
        let next =
            || self.checkpoints.writer(&self.names(search).find(|it| !self.exists(it)).unwrap_or_default());
        let stepped = current.map_or_else(next, |(_, writer)| Ok(writer)).and_then(step);
        *writing = stepped.map(|it| Some((search, it?))).map_err(|cause| self.checkpoints.complain(&cause));
    }
}

impl Journal for Searches<'_> {
    fn interval(&self) -> Duration {
        self.interval
    }

    fn records(&self, search: u64) -> Box<dyn Iterator<Item = Result<Vec<u8>, Stop>> + '_> {
        Box::new(self.names(search).take_while(|name| self.exists(name)).flat_map(move |name| {
            let records = self.checkpoints.read(&name);
            records.map(move |record| {
                record.map_err(|cause| Stop::beyond(self.checkpoints.refusal(&name, cause)))
            })
        }))
    }

    fn write(&self, search: u64, record: &[u8]) {
        self.go_on(search, |mut writer| writer.add(record).map(|()| Some(writer)));
    }

    fn commit(&self, search: u64) {
        self.go_on(search, |writer| writer.finish().map(|()| None));
    }
}
