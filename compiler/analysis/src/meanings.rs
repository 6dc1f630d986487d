//! What each name in an item means, as the elaborator found it. The editor lives on this.

use std::hash::Hash;
use std::ops::Range;
use std::path::Path;

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_net::Name;
use pnc_source::Span;
use pnc_syntax::ast;

use crate::elaborate::Elaborator;
use crate::project::search_path;
use crate::{Db, File, Unit, imports, units};

/// A name that stands where the user is typing. The index then lists what could stand there instead.
pub const CURSOR: &str = "Cursor\u{b7}";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Module,
    Interface,
    Type,
    EnumValue,
    Field,
    Constant,
    Variable,
    Function,
    Builtin,
    Condition,
    Place,
    Transition,
    Instance,
    Property,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Meaning {
    pub kind: Kind,
    /// Its name in its declaration. `Span::NONE` for what is built in, or not known.
    pub target: Span,
    /// The type of a value, of a place's tokens or of a function's result, or an instance's module.
    pub ty: Option<String>,
    /// What goes in the brackets after it, each with its type. The parts of a tuple have no names.
    pub parameters: Vec<(Name, String)>,
    /// How many values a type has, or how many rows a function's table has.
    pub size: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mention {
    pub span: Span,
    pub meaning: Meaning,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Candidate {
    /// As it is written. It may be a path, such as `b.door`.
    pub text: String,
    pub meaning: Meaning,
    /// Whether it has the very type that is expected.
    pub fits: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Index {
    /// In the order of the text.
    pub mentions: Vec<Mention>,
    /// A module with an interface that it has, or one of its nodes with what the interface asks for.
    pub implementations: Vec<(Span, Span)>,
    pub candidates: Vec<Candidate>,
}

impl Meaning {
    pub(crate) fn plain(kind: Kind, target: Span) -> Meaning {
        Meaning { kind, target, ty: None, parameters: Vec::new(), size: None }
    }
}

impl Kind {
    /// What an item with this keyword is, as far as the keyword tells.
    pub fn of_item(keyword: &str) -> Kind {
        match keyword {
            "module" | "component" | "scenario" | "test" => Kind::Module,
            "interface" => Kind::Interface,
            "type" => Kind::Type,
            "fn" => Kind::Function,
            "condition" => Kind::Condition,
            _ => Kind::Constant,
        }
    }
}

#[salsa::tracked]
pub fn index(db: &dyn Db, unit: Unit) -> Index {
    Elaborator::take_notes(db, unit)
}

impl Unit {
    pub fn members(self, db: &dyn Db) -> &[ast::Member] {
        units::members(db, self)
    }

    pub fn text(self, db: &dyn Db) -> &str {
        units::text(db, self)
    }
}

impl File {
    /// Its top-level items, in order.
    pub fn items(self, db: &dyn Db) -> impl Iterator<Item = (Unit, &pnc_syntax::Item)> {
        units::declarations(db, self).iter().map(|declared| declared.unit).zip(db.cut(self).items(db))
    }

    /// The files that it imports directly.
    pub fn imports(self, db: &dyn Db) -> Vec<File> {
        imports::scope(db, self).imports.iter().map(|import| import.file).collect()
    }

    /// Itself, and all that it imports, directly or not.
    pub fn closure(self, db: &dyn Db) -> Vec<File> {
        reached([self], |file| file.imports(db))
    }

    /// The folders in which its imports are looked for, in order.
    pub fn search_path(self, db: &dyn Db) -> Vec<&Path> {
        search_path(db, self).collect_vec()
    }

    /// Whether a name means something at the top of this file.
    pub fn sees(self, db: &dyn Db, name: &str) -> bool {
        let top = imports::scope(db, self);
        top.names.contains_key(name) || top.values.contains_key(name)
    }
}

/// The roots and all that `next` leads to from them, each once and depth first.
pub fn reached<T: Copy + Eq + Hash>(
    roots: impl IntoIterator<Item = T>,
    next: impl Fn(T) -> Vec<T>,
) -> Vec<T> {
    let (mut found, mut pending) = (IndexSet::new(), Vec::from_iter(roots));
    pending.reverse();
    while let Some(item) = pending.pop() {
        if found.insert(item) {
            pending.extend(next(item).into_iter().rev());
        }
    }
    found.into_iter().collect()
}

/// Where a span lies now, if its item is still there.
pub fn locate(db: &dyn Db, span: Span) -> Option<(File, Range<usize>)> {
    let unit = db.unit_of(span)?;
    let (file, offset) = (unit.file(db), units::offset(db, unit)?);
    let byte = |at: u32| file.text(db).floor_char_boundary(offset + at as usize);
    Some((file, byte(span.start)..byte(span.end)))
}

/// The innermost statement of a file or a module that holds a span.
pub fn statement_at(db: &dyn Db, span: Span) -> Option<&ast::Member> {
    let item = db.unit_of(span).filter(|unit| unit.is_item(db))?.members(db);
    let item = item.iter().find(|member| member.span.contains(span))?;
    let ast::MemberKind::Module(module) = &item.kind else { return Some(item) };
    ast::Member::nested(&module.members).into_iter().rfind(|member| member.span.contains(span)).or(Some(item))
}
