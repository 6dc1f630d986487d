//! What the names at the top of a file mean: its own items, and those that it imports.

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use pnc_net::Name;
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast::{self, MemberKind, Use};

use crate::project::search_path;
use crate::units::{Declaration, declarations, enum_values, syntax};
use crate::{Db, File, Unit};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Global {
    Item(Declaration),
    File(File),
    /// Two imports with `*` bring it.
    Ambiguous(File, File),
    /// Its import failed, which has been reported.
    Broken,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Import {
    pub file: File,
    /// The one item that it brings, unless it brings them all.
    pub item: Option<Unit>,
    pub span: Span,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct FileScope {
    pub names: IndexMap<Name, Global>,
    /// The enums in scope that have a value of each name.
    pub values: IndexMap<Name, Vec<Declaration>>,
    pub imports: Vec<Import>,
    /// An import with `*` failed, so a name that is not found may well exist.
    pub incomplete: bool,
    pub diagnostics: Vec<Diagnostic>,
}

#[salsa::tracked]
pub(crate) fn scope(db: &dyn Db, file: File) -> FileScope {
    let mut builder = Builder { db, file, scope: FileScope::default(), spans: IndexMap::new() };
    for declared in named(db, file) {
        builder.add(&declared.name, declared.span, Global::Item(declared.clone()));
    }
    let uses = declarations(db, file).iter().filter(|declared| declared.keyword == "use");
    let uses = uses.filter_map(|declared| {
        if let MemberKind::Use(import) = syntax(db, declared.unit) {
            Some((declared.unit, import))
        } else {
            None
        }
    });
    // A name that is written out wins over one that a `*` brings.
    uses.sorted_by_key(|(_, import)| matches!(import, Use::All(_)))
        .for_each(|(unit, import)| builder.import(unit, import));
    let mut scope = builder.scope;
    for global in scope.names.values() {
        if let Global::Item(declared @ Declaration { keyword: "type", .. }) = global {
            for value in enum_values(db, declared.unit) {
                let owners = scope.values.entry(value.text.clone()).or_default();
                owners.extend((!owners.contains(declared)).then(|| declared.clone()));
            }
        }
    }
    scope
}

/// The items that a file offers to others: all that it declares, and none that it imports.
pub(crate) fn named(db: &dyn Db, file: File) -> impl Iterator<Item = &Declaration> {
    declarations(db, file).iter().filter(|declared| !declared.name.is_empty())
}

pub(crate) fn no_such_item(db: &dyn Db, file: File, name: &ast::Name) -> Diagnostic {
    Diagnostic::new(Code::UnknownName, name.span, format!("`{}` has no item `{}`", file.name(db), name.text))
        .suggest(&name.text, named(db, file).map(|declared| &declared.name))
}

struct Builder<'db> {
    db: &'db dyn Db,
    file: File,
    scope: FileScope,
    spans: IndexMap<Name, Span>,
}

impl Builder<'_> {
    fn add(&mut self, name: &Name, span: Span, global: Global) {
        match self.spans.get(name) {
            Some(_) if self.scope.names[name] == global => {}
            Some(&first) => self.scope.diagnostics.push(
                Diagnostic::new(Code::Duplicate, span, format!("`{name}` is declared twice"))
                    .label(first, "the other one"),
            ),
            None => {
                self.spans.insert(name.clone(), span);
                self.scope.names.insert(name.clone(), global);
            }
        }
    }

    fn import(&mut self, unit: Unit, import: &Use) {
        match import {
            Use::One(path, alias) => {
                let (last, folders) = path.split_last().expect("a path has a name");
                let as_item = self
                    .find(folders)
                    .filter(|&file| named(self.db, file).any(|declared| declared.name == last.text));
                match self.find(path).filter(|_| as_item.is_none()) {
                    None if !folders.is_empty() => {
                        self.import_items(folders, &[(last.clone(), alias.clone())])
                    }
                    _ => {
                        let (file, name) = (self.open(path), alias.as_ref().unwrap_or(last));
                        self.scope.imports.extend(file.map(|file| Import {
                            file,
                            item: None,
                            span: name.span,
                        }));
                        self.add(&name.text, name.span, file.map_or(Global::Broken, Global::File));
                    }
                }
            }
            Use::Several(path, items) => self.import_items(path, items),
            Use::All(path) => match self.open(path) {
                Some(file) => self.import_all(file, span_of(path)),
                None => self.scope.incomplete = true,
            },
            Use::Net(_, name) => {
                let module =
                    Declaration { unit, keyword: "module", name: name.text.clone(), span: name.span };
                self.add(&name.text, name.span, Global::Item(module));
            }
        }
    }

    fn import_items(&mut self, path: &[ast::Name], items: &[(ast::Name, Option<ast::Name>)]) {
        let file = self.open(path);
        for (name, alias) in items {
            let declared =
                file.and_then(|file| named(self.db, file).find(|declared| declared.name == name.text));
            match (file, declared) {
                (Some(file), Some(declared)) => {
                    self.scope.imports.push(Import { file, item: Some(declared.unit), span: name.span })
                }
                (Some(file), None) => self.scope.diagnostics.push(no_such_item(self.db, file, name)),
                (None, _) => {}
            }
            let local = alias.as_ref().unwrap_or(name);
            self.add(&local.text, local.span, declared.cloned().map_or(Global::Broken, Global::Item));
        }
    }

    fn import_all(&mut self, file: File, span: Span) {
        self.scope.imports.push(Import { file, item: None, span });
        for declared in named(self.db, file).filter(|declared| !self.spans.contains_key(&declared.name)) {
            let global = match self.scope.names.get(&declared.name) {
                Some(Global::Item(other)) if other.unit.file(self.db) != file => {
                    Global::Ambiguous(other.unit.file(self.db), file)
                }
                Some(_) => continue,
                None => Global::Item(declared.clone()),
            };
            self.scope.names.insert(declared.name.clone(), global);
        }
    }

    fn find(&self, path: &[ast::Name]) -> Option<File> {
        let relative = relative_path(path)?;
        search_path(self.db, self.file)
            .map(|folder| self.db.file(&folder.join(&relative)))
            .find(|file| file.is_there(self.db))
    }

    fn open(&mut self, path: &[ast::Name]) -> Option<File> {
        let (relative, last) = relative_path(path).zip(path.last())?;
        let error = match self.find(path) {
            Some(file) if file.exists(self.db) => return Some(file),
            Some(file) => file.unreadable(self.db, last.span)?,
            None => Diagnostic::new(Code::Unreadable, last.span, format!("there is no file `{}`", relative.display()))
                .help("it is looked for beside this file, in the `libraries` of `pnc.toml`, and in the standard library")
                .suggest(&last.text, self.neighbours(&relative)),
        };
        self.scope.diagnostics.push(error);
        None
    }

    /// The names of the PNS files in the folders where one was looked for.
    fn neighbours(&self, relative: &Path) -> Vec<String> {
        let folders = search_path(self.db, self.file)
            .filter(|_| !self.db.is_sealed())
            .filter_map(|folder| folder.join(relative).parent()?.read_dir().ok());
        let paths = folders.flatten().flatten().map(|entry| entry.path());
        let files = paths.filter(|path| path.extension().is_some_and(|it| it == "pns"));
        files.filter_map(|path| Some(path.file_stem()?.to_str()?.to_owned())).collect()
    }
}

fn relative_path(path: &[ast::Name]) -> Option<PathBuf> {
    (!path.is_empty()).then(|| PathBuf::from(path.iter().map(|name| &name.text).join("/") + ".pns"))
}

fn span_of(path: &[ast::Name]) -> Span {
    path[0].span.to(path[path.len() - 1].span)
}

/// A file and all that it imports, directly or not, and an error for each cycle among them.
pub(crate) fn closure(db: &dyn Db, root: File) -> (IndexSet<File>, Vec<Diagnostic>) {
    let (mut files, mut cycles) = (IndexSet::from([root]), Vec::new());
    let mut path = vec![(root, scope(db, root).imports.iter())];
    while let Some((_, imports)) = path.last_mut() {
        let Some(import) = imports.next() else {
            path.pop();
            continue;
        };
        if let Some(start) = path.iter().position(|(file, _)| *file == import.file) {
            let mut names =
                path[start..].iter().map(|(file, _)| file).chain([&import.file]).map(|file| file.name(db));
            let error = Diagnostic::new(
                Code::ImportCycle,
                import.span,
                format!("files import each other: {}", names.join(" -> ")),
            );
            cycles.push(error.help("move what they share into a file of its own"));
        } else if files.insert(import.file) {
            path.push((import.file, scope(db, import.file).imports.iter()));
        }
    }
    cycles.dedup_by(|later, first| later.message == first.message);
    (files, cycles)
}
