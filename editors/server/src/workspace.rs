//! The files as the editor has them, on top of those on disk, and their analysis.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use itertools::Itertools;
use lsp_types::{Location, TextDocumentPositionParams, TextEdit, Uri, WorkspaceEdit};
use pnc_analysis::{Database, Db, File, Mention, Unit};
use pnc_formatter::{files_under, is_pns};
use pnc_source::{SourceFile, Span};
use salsa::Database as _;

use crate::disk::{POLLING, Stamps};
use crate::positions;

/// So many items may have been edited away, beyond as many as there are, before their memory is freed.
const STALE_UNITS: usize = 200;
pub const INPUT_EXTENSIONS: [&str; 5] = ["pns", "pnml", "xml", "csv", "toml"];

#[derive(Clone)]
pub struct Document {
    pub uri: Uri,
    pub version: i32,
    pub text: Arc<str>,
}

#[derive(Clone)]
pub enum Change {
    Edited(Document),
    Closed(Uri),
    /// Any file may have changed, and these surely have.
    OnDisk(Vec<PathBuf>),
}

#[derive(Default)]
pub struct Workspace {
    pub db: Database,
    roots: Vec<PathBuf>,
    /// Where each of those lies once links are resolved.
    real_roots: OnceCell<Vec<Option<PathBuf>>>,
    /// By the path that the analysis knows them by.
    open: BTreeMap<PathBuf, Document>,
    on_disk: OnceCell<Vec<File>>,
    sources: RefCell<HashMap<File, Arc<SourceFile>>>,
    stamps: Stamps,
    polled: Option<Instant>,
    /// How many units there may be before it is worth counting those that are left.
    unit_allowance: usize,
}

/// Whether a change at this path may matter. Most deletions in a workspace do not.
pub fn may_be_input(path: &Path) -> bool {
    path.extension().is_none_or(|extension| INPUT_EXTENSIONS.iter().any(|own| extension == *own))
}

/// The PNS files and the folders in a folder.
pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let visible =
        paths.filter(|path| path.file_name().is_some_and(|name| !name.to_string_lossy().starts_with('.')));
    visible.filter(|path| path.is_dir() || is_pns(path)).sorted().collect()
}

impl Workspace {
    pub fn new(roots: Vec<PathBuf>) -> Workspace {
        Workspace { roots: roots.into_iter().unique().collect(), ..Workspace::default() }
    }

    pub fn apply(&mut self, change: Change) {
        match change {
            Change::Edited(document) => {
                self.forget_stale_units();
                let known = self.open.iter().find(|(_, open)| open.uri == document.uri).map(|(path, _)| path);
                let path = known.cloned().unwrap_or_else(|| positions::path_of(&document.uri));
                let file = self.db.set_text(&path, Some(&document.text));
                self.open.retain(|_, open| open.uri != document.uri);
                self.open.insert(file.path(&self.db).into(), document);
            }
            Change::Closed(uri) => {
                self.open.retain(|_, open| open.uri != uri);
                self.db.set_text(&positions::path_of(&uri), None);
            }
            Change::OnDisk(paths) => {
                self.on_disk.take();
                let named =
                    paths.iter().filter(|path| path.is_file()).filter_map(|it| it.canonicalize().ok());
                let named = named.collect_vec();
                for file in self.db.files() {
                    let path = file.path(&self.db);
                    // A drawn net may be too large to read on a mere suspicion.
                    let is_spared = file.is_xml(&self.db) && file.exists(&self.db) && path.exists();
                    if !self.open.contains_key(path) && (!is_spared || named.iter().any(|it| it == path)) {
                        self.db.set_contents(file, None);
                    }
                }
            }
        }
    }

    /// Reads the files again that have changed on disk, and gives their paths. It does nothing if the last
    /// look is recent.
    pub fn poll_disk(&mut self) -> Vec<PathBuf> {
        if !self.until_poll().is_zero() {
            return Vec::new();
        }
        self.on_disk.take();
        let open = self.open_files();
        let outdated = self.stamps.outdated(&self.db, &open);
        outdated.iter().for_each(|file| self.db.set_contents(*file, None));
        self.polled = Some(Instant::now());
        outdated.iter().map(|file| file.path(&self.db).into()).collect()
    }

    pub fn until_poll(&self) -> Duration {
        self.polled.map_or(Duration::ZERO, |polled| POLLING.saturating_sub(polled.elapsed()))
    }

    /// Runs queries, which are cancelled if a file changes on disk meanwhile.
    pub fn unless_disk_changes<T>(&self, queries: impl FnOnce() -> T) -> T {
        let (db, open, mut stamps) = (self.db.clone(), self.open_files(), self.stamps.clone());
        let cancellation = self.db.cancellation_token();
        std::thread::scope(|scope| {
            let (_running, end) = channel::<()>();
            scope.spawn(move || {
                while end.recv_timeout(POLLING) == Err(RecvTimeoutError::Timeout) {
                    if !stamps.outdated(&db, &open).is_empty() {
                        cancellation.cancel();
                    }
                }
            });
            // A cancellation lasts as long as the database is attached.
            self.db.attach(|_| queries())
        })
    }

    /// Each name that an item has had while it was typed keeps its results, until the analysis starts anew.
    fn forget_stale_units(&mut self) {
        let made = self.db.units_made();
        if made <= self.unit_allowance {
            return;
        }
        let files = self.db.files().into_iter().filter(|file| is_pns(file.path(&self.db)));
        let live: usize = files.map(|file| file.items(&self.db).count()).sum();
        self.unit_allowance = 2 * live + STALE_UNITS;
        if made > self.unit_allowance {
            let old = std::mem::replace(self, Workspace::new(self.roots.clone()));
            old.open.into_values().for_each(|document| self.apply(Change::Edited(document)));
        }
    }

    /// The text of an open document.
    pub fn buffer(&self, uri: &Uri) -> Option<Arc<SourceFile>> {
        let (path, document) = self.open.iter().find(|(_, document)| document.uri == *uri)?;
        let known = self.source(self.db.file(path));
        Some(if *known.text() == document.text {
            known
        } else {
            SourceFile::new(path, document.text.clone())
        })
    }

    pub fn open_files(&self) -> Vec<File> {
        self.open.keys().map(|path| self.db.file(path)).collect()
    }

    /// The open files, the PNS files in the workspace's folders, and what they import.
    pub fn all_files(&self) -> Vec<File> {
        let on_disk = self.on_disk.get_or_init(|| {
            self.roots
                .iter()
                .flat_map(|root| files_under(root))
                .flatten()
                .map(|it| self.db.file(&it))
                .collect()
        });
        let roots = self.open_files().into_iter().chain(on_disk.iter().copied());
        pnc_analysis::reached(roots, |file| file.imports(&self.db))
    }

    pub fn file(&self, uri: &Uri) -> File {
        self.db.file(&positions::path_of(uri))
    }

    pub fn uri(&self, file: File) -> Uri {
        let path = file.path(&self.db);
        self.open.get(path).map(|document| document.uri.clone()).unwrap_or_else(|| {
            // The editor knows its folders by the paths that it gave, which may lead through links.
            let real =
                self.real_roots.get_or_init(|| self.roots.iter().map(|it| it.canonicalize().ok()).collect());
            let in_root = |(root, real): (&PathBuf, &Option<PathBuf>)| {
                Some(root.join(path.strip_prefix(real.as_ref()?).ok()?))
            };
            positions::uri_of(&self.roots.iter().zip(real).find_map(in_root).unwrap_or_else(|| path.into()))
        })
    }

    pub fn version(&self, file: File) -> Option<i32> {
        self.open.get(file.path(&self.db)).map(|document| document.version)
    }

    pub fn source(&self, file: File) -> Arc<SourceFile> {
        let text = file.contents(&self.db).clone().unwrap_or_default();
        let mut sources = self.sources.borrow_mut();
        if sources.get(&file).is_some_and(|known| !Arc::ptr_eq(known.text(), &text)) {
            sources.remove(&file);
        }
        sources.entry(file).or_insert_with(|| SourceFile::new(file.path(&self.db), text)).clone()
    }

    pub fn range(&self, file: File, bytes: Range<usize>) -> lsp_types::Range {
        positions::range(&self.source(file), bytes)
    }

    pub fn location(&self, span: Span) -> Option<Location> {
        let (file, bytes) = pnc_analysis::locate(&self.db, span)?;
        Some(Location::new(self.uri(file), self.range(file, bytes)))
    }

    pub fn is_built_in(&self, span: Span) -> bool {
        self.db.unit_of(span).is_some_and(|unit| unit.file(&self.db).is_built_in(&self.db))
    }

    pub fn quote(&self, span: Span) -> &str {
        pnc_analysis::locate(&self.db, span).map_or("", |(file, bytes)| &file.text(&self.db)[bytes])
    }

    pub fn offset(&self, at: &TextDocumentPositionParams) -> (File, usize) {
        let file = self.file(&at.text_document.uri);
        (file, positions::offset(&self.source(file), at.position))
    }

    /// The last item that starts at or before a byte, and where it starts.
    pub fn unit_at(&self, file: File, offset: usize) -> Option<(Unit, usize)> {
        let starts = file.items(&self.db).map(|(unit, item)| (unit, item.bytes.start));
        starts.take_while(|(_, start)| *start <= offset).last()
    }

    pub fn mention_at(&self, at: &TextDocumentPositionParams) -> Option<&Mention> {
        let (file, offset) = self.offset(at);
        let (unit, start) = self.unit_at(file, offset)?;
        let mut mentions = pnc_analysis::index(&self.db, unit).mentions.iter();
        mentions.find(|mention| (mention.span.start..=mention.span.end).contains(&((offset - start) as u32)))
    }

    /// Replaces each span by a text, with the line ends that its file has.
    #[allow(clippy::mutable_key_type, reason = "the protocol's type has URIs as keys")]
    pub fn edit(&self, replacements: impl IntoIterator<Item = (Span, String)>) -> WorkspaceEdit {
        let edits = replacements.into_iter().filter_map(|(span, text)| {
            let (file, bytes) = pnc_analysis::locate(&self.db, span)?;
            let is_crlf = text.contains('\n') && file.text(&self.db).contains("\r\n");
            let text = if is_crlf { text.replace('\n', "\r\n") } else { text };
            Some((self.uri(file), TextEdit::new(self.range(file, bytes), text)))
        });
        WorkspaceEdit::new(edits.into_group_map())
    }
}
