//! Renaming. It is refused wherever it could change what a name means, or miss a use.

use std::collections::HashSet;

use itertools::Itertools;
use lsp_types::{PrepareRenameResponse, RenameParams, TextDocumentPositionParams, WorkspaceEdit};
use pnc_analysis::{Db, File, Kind, Mention, Unit, reached, statement_at};
use pnc_source::Span;
use pnc_syntax::ast::{Function, FunctionBody, Member, MemberKind};
use pnc_syntax::{Token, as_name, lex};

use crate::Server;
use crate::navigation::{mentions_of, namesakes};
use crate::workspace::{Change, Workspace};

fn renamable<'a>(workspace: &'a Workspace, at: &TextDocumentPositionParams) -> Result<&'a Mention, String> {
    let mention = workspace.mention_at(at).ok_or("there is no name here whose declaration is known")?;
    let statement = statement_at(&workspace.db, mention.meaning.target).map(|it| &it.kind);
    match (mention.meaning.kind, statement) {
        (Kind::Field, _) => Err("the fields of a record cannot be renamed".into()),
        (Kind::File, _) | (_, None) => Err("this is not declared in a PNS file".into()),
        (_, Some(MemberKind::Function(Function { body: FunctionBody::Table { .. }, .. }))) => {
            Err("this names a column of a CSV file".into())
        }
        _ => Ok(mention),
    }
}

pub fn prepare(
    workspace: &Workspace,
    at: TextDocumentPositionParams,
) -> Result<PrepareRenameResponse, String> {
    let location = workspace.location(renamable(workspace, &at)?.span).ok_or("this name is gone")?;
    Ok(PrepareRenameResponse::Range(location.range))
}

pub fn rename(server: &mut Server, params: RenameParams) -> Result<WorkspaceEdit, String> {
    // The edits must fit the files as they are now, even if the editor reports no changes on disk.
    server.change(Change::OnDisk(Vec::new()));
    let (workspace, db) = (&server.workspace, &server.workspace.db);
    let mention = renamable(workspace, &params.text_document_position)?;
    let (old, new) =
        (workspace.quote(mention.span).trim_matches('`'), params.new_name.trim().trim_matches('`'));
    if new.is_empty() || new.contains(['`', '\r', '\n']) {
        return Err("a name is not empty, and has no backquote or line break in it".into());
    }
    let is_capital = |name: &str| name.starts_with(char::is_uppercase);
    let follows_case = [Kind::Variable, Kind::Type, Kind::Module, Kind::Interface, Kind::EnumValue];
    if follows_case.contains(&mention.meaning.kind) && is_capital(old) != is_capital(new) {
        return Err("types, modules and enum values start with a capital letter, and variables do not".into());
    }
    let files = workspace.all_files();
    let targets = namesakes(workspace, &files, mention);
    if targets.iter().any(|target| workspace.is_built_in(*target)) {
        return Err("this name belongs to the standard library".into());
    }
    let mut spans = mentions_of(workspace, &files, &targets).into_iter().map(|it| it.span).collect_vec();
    spans.retain(|span| workspace.quote(*span).trim_matches('`') == old);
    let units: HashSet<Unit> = spans.iter().filter_map(|span| db.unit_of(*span)).collect();
    let homes: HashSet<File> = units.iter().map(|unit| unit.file(db)).collect();
    let is_item = |span: &Span| {
        db.unit_of(*span).is_some_and(|it| {
            it.members(db).first().and_then(|it| it.name()).is_some_and(|it| it.span == *span)
        })
    };
    let scope = Scope {
        workspace,
        units,
        is_global: mention.meaning.kind == Kind::EnumValue || targets.iter().any(is_item),
    };
    let imports = files.iter().flat_map(|&file| file.imports(db).into_iter().map(move |it| (it, file)));
    let importers = imports.into_group_map();
    let users: HashSet<File> =
        reached(homes, |file| importers.get(&file).cloned().unwrap_or_default()).into_iter().collect();
    let related = reached(files.into_iter().filter(|file| users.contains(file)), |file| file.imports(db));
    let related = related.into_iter().flat_map(|file| file.items(db));
    related
        .filter(|_| old != new)
        .try_for_each(|(unit, _)| scope.check(unit, mention.meaning.kind, old, new))?;
    Ok(workspace.edit(spans.into_iter().map(|span| (span, as_name(new).into()))))
}

/// The `extend` statements in an item.
fn extends(item: &[Member]) -> Vec<Span> {
    let members = item.iter().flat_map(|item| match &item.kind {
        MemberKind::Module(module) => Member::nested(&module.members),
        _ => Vec::new(),
    });
    members.filter(|member| matches!(member.kind, MemberKind::Extend(..))).map(|member| member.span).collect()
}

struct Scope<'a> {
    workspace: &'a Workspace,
    /// The items that are edited.
    units: HashSet<Unit>,
    /// Whether the name can be seen outside the item that declares it, without a path.
    is_global: bool,
}

impl Scope<'_> {
    fn check(&self, unit: Unit, kind: Kind, old: &str, new: &str) -> Result<(), String> {
        let (db, text) = (&self.workspace.db, unit.text(&self.workspace.db));
        if !text.contains(old) && !text.contains(new) {
            return Ok(());
        }
        let (mentions, mut previous) = (&pnc_analysis::index(db, unit).mentions, Token::Semicolon);
        // An `extend` sees the variables of a transition that is known only when the script runs.
        let extends = extends(unit.members(db));
        for (token, bytes) in lex(text).into_iter().filter(|(token, _)| *token != Token::Comment) {
            let (name, span) = (text[bytes.clone()].trim_matches('`'), Span::new(unit.id(db), bytes));
            let follows_dot = std::mem::replace(&mut previous, token) == Token::Dot;
            if !token.is_name() || (name != old && name != new) {
                continue;
            }
            let meaning =
                mentions.binary_search_by_key(&span, |it| it.span).ok().map(|at| mentions[at].meaning.kind);
            let in_extend = extends.iter().any(|extend| extend.contains(span));
            let is_keyword = meaning.is_none() && token.word().is_some() && !follows_dot && !in_extend;
            let may_be_variable =
                in_extend && matches!(kind, Kind::Variable | Kind::Constant) && !self.is_global;
            let is_near = self.units.contains(&unit) || (self.is_global && unit.file(db).sees(db, old));
            let place = || {
                let line = self.workspace.location(span).map_or(0, |location| location.range.start.line + 1);
                format!("{}:{line}", unit.file(db).name(db))
            };
            if is_keyword || matches!(meaning, Some(Kind::Field | Kind::File)) && name == old {
                continue;
            } else if name == new && (is_near || meaning.is_none() || may_be_variable) {
                return Err(format!("`{new}` is already in use at {}", place()));
            } else if name == old && (meaning.is_none() || may_be_variable) {
                return Err(format!("it cannot be told whether the `{old}` at {} means this one", place()));
            }
        }
        Ok(())
    }
}
