//! What the reference says of a file.

use std::ops::Range;
use std::path::Path;

use pnc_analysis::{Database, Db, File, Mention, Unit, index};
use pnc_draw::{Depth, Finder, Markup, READABLE_NODES};
use pnc_source::{Sources, Span};
use pnc_syntax::ast::{Member, MemberKind};
use pnc_syntax::{documentation, file_documentation, heading};

pub(crate) struct Chapter<'a> {
    pub title: String,
    pub is_built_in: bool,
    pub documentation: String,
    pub items: Vec<Item<'a>>,
}

pub(crate) struct Item<'a> {
    pub text: &'a str,
    pub mentions: &'a [Mention],
    pub whole: Entry,
    /// What a module shows to those who use it.
    pub members: Vec<Entry>,
    pub diagram: Option<Markup>,
}

pub(crate) struct Entry {
    pub name: String,
    /// That of its name, which is what mentions point to.
    pub span: Span,
    pub anchor: String,
    /// In the text of the item.
    pub heading: Range<usize>,
    pub documentation: String,
}

impl<'a> Chapter<'a> {
    pub fn of(
        db: &'a Database,
        file: File,
        root: &Path,
        finder: &mut Finder,
        sources: &Sources,
    ) -> Chapter<'a> {
        let (path, is_built_in) = (file.path(db), file.is_built_in(db));
        let title = match is_built_in {
            true => format!("std::{}", path.file_stem().unwrap_or_default().display()),
            false => path.strip_prefix(root).unwrap_or(path).display().to_string(),
        };
        let items = file.items(db).filter_map(|(unit, item)| {
            let is_module = ["module", "component", "scenario"].contains(&item.keyword);
            let diagram = is_module.then(|| diagram(finder, file, &item.name, sources)).flatten();
            Some(Item { diagram, ..Item::of(db, unit, item.bytes.start, &title)? })
        });
        Chapter {
            items: items.collect(),
            title,
            is_built_in,
            documentation: file_documentation(file.text(db)),
        }
    }
}

impl<'a> Item<'a> {
    fn of(db: &'a dyn Db, unit: Unit, offset: usize, chapter: &str) -> Option<Item<'a>> {
        let (text, item) = (unit.text(db), unit.members(db).first()?);
        let entry = |member: &Member, prefix: &str| {
            let (name, start) = (member.declared_name()?, member.span.start as usize);
            Some(Entry {
                name: name.text.to_string(),
                span: name.span,
                anchor: format!("{prefix}{}", name.text),
                heading: start..start + heading(&text[member.span.bytes()], &member.kind).len(),
                documentation: documentation(unit.file(db).text(db), offset + start),
            })
        };
        let whole = entry(item, &format!("{chapter}::"))?;
        let members = match &item.kind {
            MemberKind::Module(module) => {
                let is_interface = module.kind == pnc_syntax::ast::ModuleKind::Interface;
                let shown =
                    Member::nested(&module.members).into_iter().filter(|it| is_interface || is_shown(it));
                shown.filter_map(|member| entry(member, &format!("{}.", whole.anchor))).collect()
            }
            _ => Vec::new(),
        };
        Some(Item { text, mentions: &index(db, unit).mentions, whole, members, diagram: None })
    }
}

fn diagram(finder: &mut Finder, file: File, name: &str, sources: &Sources) -> Option<Markup> {
    let (design, module) = finder.module(file, name).ok()?;
    let diagram = pnc_draw::of_module(&design, module, Depth::Own, sources).folded(READABLE_NODES);
    (!diagram.nodes.is_empty()).then(|| diagram.drawing().svg())
}

fn is_shown(member: &Member) -> bool {
    use MemberKind::*;
    member.public
        || matches!(member.kind, Service(_) | Run(..) | Variable { .. } | Invariant(_) | Property(_))
}
