//! The inputs of the analysis: files, read when first asked for, and the units that they are cut into.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use indexmap::IndexMap;
use pnc_net::Name;
use pnc_source::{Code, Decoded, Diagnostic, SourceFile, Sources, Span, UnitId};
use pnc_syntax::{Item, Outline};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use salsa::{Durability, Setter};

use crate::Bundle;
use crate::units::Declaration;

pub const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_XML_BYTES: u64 = 2 << 30;
/// While only buffers are edited, what depends on no edited item is not even looked at again.
const ON_DISK: Durability = Durability::MEDIUM;

#[salsa::input(debug)]
pub struct File {
    /// Absolute, with links resolved, so that two ways to one file give one definition.
    #[returns(deref)]
    pub path: PathBuf,
    /// The text, or why there is none. A missing file is an input too, since it may appear.
    pub contents: Result<Arc<str>, String>,
}

/// A top-level item, or a whole file that is not PNS. It keeps its identity through edits.
#[salsa::input(debug)]
pub struct Unit {
    #[returns(copy)]
    pub id: UnitId,
    #[returns(copy)]
    pub file: File,
    pub(crate) key: UnitKey,
    /// Empty for a whole file, and for an item that has been edited away.
    #[returns(deref)]
    pub(crate) item_text: String,
}

/// How a PNS file is cut into items. As an input, it spares an edit from asking each item if it changed.
#[salsa::input]
pub struct Cut {
    #[returns(deref)]
    pub(crate) items: Vec<Item>,
    /// One for each item.
    #[returns(deref)]
    pub(crate) declarations: Vec<Declaration>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum UnitKey {
    Whole,
    /// Its name, and how many items of that name come before it.
    Item(Name, u32),
}

#[salsa::db]
pub trait Db: salsa::Database {
    fn file(&self, path: &Path) -> File;
    /// Whether the files have come from another machine, so that this one's must not be looked at.
    fn is_sealed(&self) -> bool;
    fn cut(&self, file: File) -> Cut;
    fn whole(&self, file: File) -> Unit;
    fn unit_of(&self, span: Span) -> Option<Unit>;
}

#[derive(Default)]
struct Registry {
    files: FxHashMap<PathBuf, File>,
    /// By the paths that were asked for, which may lead through links.
    asked: FxHashMap<PathBuf, File>,
    /// In the order of their numbers.
    units: IndexMap<(File, UnitKey), Unit, FxBuildHasher>,
    cuts: FxHashMap<File, (Cut, Outline)>,
}

/// A clone shares all results with the original, and may be used on another thread.
#[salsa::db]
#[derive(Clone, Default)]
pub struct Database {
    storage: salsa::Storage<Self>,
    registry: Arc<Mutex<Registry>>,
    bundle: Option<Arc<Bundle>>,
}

#[salsa::db]
impl salsa::Database for Database {}

#[salsa::db]
impl Db for Database {
    fn file(&self, path: &Path) -> File {
        let resolved = self.bundle.as_ref().map_or_else(|| identity(path), |bundle| bundle.resolve(path));
        let mut registry = self.registry();
        let file = *registry.files.entry(resolved).or_insert_with_key(|path| {
            File::builder(path.clone(), self.read(path)).durability(ON_DISK).new(self)
        });
        registry.asked.entry(path.into()).or_insert(file);
        file
    }

    fn is_sealed(&self) -> bool {
        self.bundle.is_some()
    }

    fn cut(&self, file: File) -> Cut {
        if let Some((cut, _)) = self.registry().cuts.get(&file) {
            return *cut;
        }
        let mut outline = Outline::default();
        let items = outline.items_of(file.contents(self).clone().unwrap_or_default()).0.to_vec();
        let declarations = self.declare(file, &items);
        let cut = Cut::builder(items, declarations).durability(ON_DISK).new(self);
        self.registry().cuts.entry(file).or_insert((cut, outline)).0
    }

    fn whole(&self, file: File) -> Unit {
        self.unit(file, UnitKey::Whole, "")
    }

    fn unit_of(&self, span: Span) -> Option<Unit> {
        self.registry().units.get_index(span.unit.index().checked_sub(1)?).map(|(_, unit)| *unit)
    }
}

impl Database {
    /// A database that tells `observer` which queries run.
    pub fn observed(observer: impl Fn(salsa::Event) + Send + Sync + 'static) -> Database {
        Database { storage: salsa::Storage::new(Some(Box::new(observer))), ..Database::default() }
    }

    /// A database that has these files and the standard library, and reads no other.
    pub fn sealed(bundle: Bundle) -> Database {
        Database { bundle: Some(bundle.into()), ..Database::default() }
    }

    fn read(&self, path: &Path) -> Result<Arc<str>, String> {
        self.bundle.as_ref().map_or_else(|| read(path), |bundle| bundle.read(path))
    }

    pub(crate) fn working_folder(&self) -> PathBuf {
        self.bundle.as_ref().map_or_else(|| identity(Path::new(".")), |bundle| bundle.working_folder.clone())
    }

    fn registry(&self) -> MutexGuard<'_, Registry> {
        self.registry.lock().expect("nothing panics while it holds the registry")
    }

    /// `text` counts only if the unit is new.
    fn unit(&self, file: File, key: UnitKey, text: &str) -> Unit {
        let units = &mut self.registry().units;
        let id = UnitId::at(units.len() + 1);
        *units.entry((file, key.clone())).or_insert_with(|| {
            let unit = Unit::builder(id, file, key, text.into()).durability(Durability::HIGH);
            unit.item_text_durability(ON_DISK).new(self)
        })
    }

    fn declare(&self, file: File, items: &[Item]) -> Vec<Declaration> {
        let (text, mut earlier) = (file.text(self), FxHashMap::<&Name, u32>::default());
        let declarations = items.iter().map(|item| {
            let nth = *earlier.entry(&item.name).and_modify(|count| *count += 1).or_default();
            let unit = self.unit(file, UnitKey::Item(item.name.clone(), nth), &text[item.bytes.clone()]);
            let span = Span::new(unit.id(self), item.name_in_item());
            Declaration { unit, keyword: item.keyword, name: item.name.clone(), span }
        });
        declarations.collect()
    }

    /// Brings a file's items up to date with its text, if they have been asked for.
    fn cut_again(&mut self, file: File, durability: Durability) {
        let Some((cut, mut outline)) = self.registry().cuts.remove(&file) else { return };
        let text = file.contents(self).clone().unwrap_or_default();
        let (items, mut suspects) = outline.items_of(text.clone());
        let items = items.to_vec();
        self.registry().cuts.insert(file, (cut, outline));
        let before = cut.items(self).iter().map(|item| (item.keyword, &item.name, item.name_in_item()));
        let mut changes: Vec<(Unit, &str)> = Vec::new();
        if !before.eq(items.iter().map(|item| (item.keyword, &item.name, item.name_in_item()))) {
            let declarations = self.declare(file, &items);
            // Among items of one name, each may have become another.
            suspects = 0..items.len();
            let left: FxHashSet<Unit> = declarations.iter().map(|declared| declared.unit).collect();
            let before = cut.set_declarations(self).with_durability(ON_DISK).to(declarations);
            changes.extend(before.iter().filter(|it| !left.contains(&it.unit)).map(|it| (it.unit, "")));
        }
        let now = suspects.map(|at| (cut.declarations(self)[at].unit, &text[items[at].bytes.clone()]));
        changes.extend(now.filter(|(unit, text)| unit.item_text(self) != *text));
        for (unit, text) in changes {
            unit.set_item_text(self).with_durability(durability).to(text.into());
        }
        cut.set_items(self).with_durability(durability).to(items);
    }

    /// Gives a file this text instead of what is on disk. With none, it is read again.
    pub fn set_text(&mut self, path: &Path, text: Option<&str>) -> File {
        let file = self.file(path);
        self.set_contents(file, text);
        if text.is_some() {
            // A query that had it cut would depend on all of its text.
            self.cut(file);
        }
        file
    }

    /// The same, for a file that is known already.
    pub fn set_contents(&mut self, file: File, text: Option<&str>) {
        let contents = text.map_or_else(|| self.read(file.path(self)), |text| Ok(text.into()));
        if *file.contents(self) != contents {
            let durability = if text.is_some() { Durability::LOW } else { ON_DISK };
            drop(file.set_contents(self).with_durability(durability).to(contents));
            self.cut_again(file, durability);
        }
    }

    /// Text from the command line, as a unit that messages can point into.
    pub fn snippet(&self, title: &str, text: &str) -> Unit {
        self.whole(File::new(self, title.into(), Ok(text.into())))
    }

    /// The files that have been asked for so far, whether or not they exist.
    pub fn files(&self) -> Vec<File> {
        self.registry().files.values().copied().collect()
    }

    /// Each path that has been asked for so far, and the file that it first led to.
    pub fn paths_asked(&self) -> Vec<(PathBuf, File)> {
        self.registry().asked.iter().map(|(path, file)| (path.clone(), *file)).collect()
    }

    /// How many units there have ever been. One that is edited away keeps its memory.
    pub fn units_made(&self) -> usize {
        self.registry().units.len()
    }

    /// The files that have been read so far, imports and tables among them.
    pub fn files_read(&self) -> Vec<PathBuf> {
        self.files().into_iter().filter(|file| file.exists(self)).map(|file| file.path(self).into()).collect()
    }

    /// Where every unit lies now. Paths under the working directory are given relative to it.
    pub fn sources(&self) -> Sources {
        let units: Vec<Unit> = self.registry().units.values().copied().collect();
        let (here, mut files, mut sources) =
            (self.working_folder(), FxHashMap::default(), Sources::default());
        for unit in units {
            let file = unit.file(self);
            if let (Some(offset), Ok(text)) = (crate::units::offset(self, unit), file.contents(self)) {
                let source = files.entry(file).or_insert_with(|| {
                    let path = file.path(self);
                    let path =
                        self.bundle.as_ref().map_or_else(|| path.into(), |bundle| bundle.original(path));
                    SourceFile::new(path.strip_prefix(&here).unwrap_or(&path), text.clone())
                });
                sources.place(unit.id(self), source.clone(), offset);
            }
        }
        sources
    }
}

fn identity(path: &Path) -> PathBuf {
    path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.into())
}

fn is_xml(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| ["pnml", "xml"].iter().any(|xml| extension.eq_ignore_ascii_case(xml)))
}

fn read(path: &Path) -> Result<Arc<str>, String> {
    if let Some(text) = pnc_stdlib::text_at(path) {
        return Ok(text.into());
    } else if is_xml(path) {
        return Ok(pnc_formats::decode_xml(&pnc_source::read_file(path, MAX_XML_BYTES)?)?.into());
    }
    Ok(Decoded::of(&pnc_source::read_file(path, MAX_FILE_BYTES)?)?.text.into())
}

impl Unit {
    pub(crate) fn is_item(self, db: &dyn Db) -> bool {
        matches!(self.key(db), UnitKey::Item(..))
    }
}

impl File {
    pub fn text(self, db: &dyn Db) -> &str {
        self.contents(db).as_deref().unwrap_or("")
    }

    pub fn exists(self, db: &dyn Db) -> bool {
        self.contents(db).is_ok()
    }

    /// Whether it is there, if only as a file that cannot be read. No search goes on past such a one.
    pub(crate) fn is_there(self, db: &dyn Db) -> bool {
        self.exists(db) || (!db.is_sealed() && self.path(db).is_file())
    }

    pub fn name(self, db: &dyn Db) -> String {
        self.path(db).file_name().unwrap_or_default().to_string_lossy().into()
    }

    pub(crate) fn folder(self, db: &dyn Db) -> &Path {
        self.path(db).parent().unwrap_or(Path::new(""))
    }

    pub fn is_built_in(self, db: &dyn Db) -> bool {
        pnc_stdlib::text_at(self.path(db)).is_some()
    }

    pub fn is_xml(self, db: &dyn Db) -> bool {
        is_xml(self.path(db))
    }

    /// The error for a file that could not be read, at the place that names it.
    pub fn unreadable(self, db: &dyn Db, named_at: Span) -> Option<Diagnostic> {
        let cause = self.contents(db).as_ref().err()?;
        Some(Diagnostic::new(
            Code::Unreadable,
            named_at,
            format!("`{}` cannot be read: {cause}", self.name(db)),
        ))
    }

    pub fn whole(self, db: &dyn Db) -> Unit {
        db.whole(self)
    }
}
