//! Quick fixes. Most come with their diagnostics; those here need a look at other files.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use lsp_types::{CodeAction, CodeActionKind, CodeActionOrCommand, CodeActionParams, NumberOrString};
use pnc_analysis::{Db, File, statement_at};
use pnc_source::{Code, Diagnostic, Fix, Label, Span};
use pnc_syntax::ast::{Expr, ExprKind, MemberKind, ModuleKind};
use pnc_syntax::{Token, as_name, lex};

use crate::workspace::{Workspace, entries};
use crate::{Server, positions};

pub fn quick_fixes(server: &mut Server, params: CodeActionParams) -> Option<Vec<CodeActionOrCommand>> {
    if !params.context.diagnostics.is_empty() {
        server.background.await_findings();
    }
    let (workspace, findings, uri) =
        (&server.workspace, server.background.findings(), params.text_document.uri);
    let is_near =
        |range: lsp_types::Range| range.start <= params.range.end && params.range.start <= range.end;
    let unknown = Some(NumberOrString::String(Code::UnknownName.name().into()));
    let diagnostics = findings.by_file.iter().filter(|it| it.uri == uri).flat_map(|it| &it.diagnostics);
    let imports = diagnostics
        .filter(|diagnostic| diagnostic.code == unknown && is_near(diagnostic.range))
        .flat_map(|diagnostic| imports(workspace, workspace.file(&uri), diagnostic));
    let fixes = findings.fixes.iter().filter(|(at, _)| at.uri == uri && is_near(at.range));
    Some(imports.chain(fixes.map(|(_, action)| action.clone())).map(CodeActionOrCommand::from).collect())
}

/// A `use` for each file that declares the unknown name, and does not import this one.
fn imports(workspace: &Workspace, file: File, diagnostic: &lsp_types::Diagnostic) -> Vec<CodeAction> {
    let (db, source) = (&workspace.db, workspace.source(file));
    let [start, end] =
        [diagnostic.range.start, diagnostic.range.end].map(|at| positions::offset(&source, at));
    let (before, name) = (source.text()[..start].trim_end(), source.text()[start..end].trim_matches('`'));
    if before.ends_with("::") || (before.ends_with('.') && !before.ends_with("..")) || file.sees(db, name) {
        return Vec::new();
    }
    let folders = import_folders(workspace, file);
    let beside = folders.iter().flat_map(|folder| entries(folder)).chain(pnc_stdlib::paths());
    let others = beside.filter(|path| path.is_file()).map(|path| db.file(&path)).chain(workspace.all_files());
    let declaring = others.unique().filter(|other| other.items(db).any(|(_, item)| item.name == name));
    let action = |other: File| {
        let statement = use_statement(&folders, other.path(db), name)?;
        Some(CodeAction {
            title: format!("Add `{statement}`"),
            kind: Some(CodeActionKind::QUICKFIX),
            diagnostics: Some(vec![diagnostic.clone()]),
            edit: Some(workspace.edit([among_imports(workspace, file, &statement)])),
            ..CodeAction::default()
        })
    };
    declaring.filter(|other| !other.closure(db).contains(&file)).filter_map(action).collect()
}

fn import_folders(workspace: &Workspace, file: File) -> Vec<PathBuf> {
    file.search_path(&workspace.db).into_iter().filter_map(|it| it.canonicalize().ok()).collect()
}

fn use_statement(folders: &[PathBuf], declaring: &Path, name: &str) -> Option<String> {
    let relative = folders.iter().find_map(|it| declaring.strip_prefix(it).ok())?.with_extension("");
    let path = relative.iter().map(|part| as_name(&part.to_string_lossy()).into_owned()).join("::");
    Some(format!("use {path}::{};", as_name(name)))
}

/// The edit that puts lines after a file's last `use`, or else after its heading.
fn among_imports(workspace: &Workspace, file: File, lines: &str) -> (Span, String) {
    let (db, source) = (&workspace.db, workspace.source(file));
    let whole = file.whole(db).id(db);
    match file.items(db).filter(|(_, item)| item.keyword == "use").last() {
        Some((_, last)) => {
            let line = source.line(source.line_of(last.bytes.end));
            let rest = source.text()[last.bytes.end..line.end].trim_end();
            let end = last.bytes.end + if rest.trim_start().starts_with("//") { rest.len() } else { 0 };
            (Span::new(whole, end..end), format!("\n{lines}"))
        }
        None => {
            let is_heading = |line: &&str| line.starts_with("//!") || line.trim().is_empty();
            let end = source.text().split_inclusive('\n').take_while(is_heading).map(str::len).sum();
            (Span::new(whole, end..end), format!("{lines}\n\n"))
        }
    }
}

/// The edit that imports the types which the stubs for an interface name.
pub fn imports_for_stubs(workspace: &Workspace, found: &Diagnostic, stubs: &Fix) -> Option<(Span, String)> {
    let db = &workspace.db;
    let file = db.unit_of(stubs.span).filter(|_| found.code == Code::Interface)?.file(db);
    let tokens = lex(&stubs.replacement).into_iter().tuple_windows();
    let types = tokens.filter(|((before, _), (token, _), (after, _))| {
        token.is_name() && !matches!(before.word(), Some("place" | "transition")) && *after != Token::Colon
    });
    let names = types.map(|(_, (_, bytes), _)| stubs.replacement[bytes].trim_matches('`')).unique();
    // Of two types with one name, the one that the interface mentions is meant.
    let interfaces = found.labels.iter().filter_map(|label| db.unit_of(label.span)).unique();
    let mentions = interfaces.flat_map(|unit| &pnc_analysis::index(db, unit).mentions);
    let mentioned = mentions.filter_map(|it| db.unit_of(it.meaning.target)).collect_vec();
    let (reached, folders) = (file.closure(db), import_folders(workspace, file));
    let statement = |name: &str| {
        let items = reached.iter().flat_map(|it| it.items(db));
        let declared = items.filter(|(_, item)| item.keyword == "type" && item.name == name);
        let (unit, _) = declared.min_by_key(|(unit, _)| !mentioned.contains(unit))?;
        use_statement(&folders, unit.file(db).path(db), name)
    };
    let lines = names.filter(|name| !file.sees(db, name)).filter_map(statement).join("\n");
    (!lines.is_empty()).then(|| among_imports(workspace, file, &lines))
}

/// The fixes that add a statement to settle an error of the assembly.
pub fn additions(workspace: &Workspace, error: &Diagnostic) -> Vec<Fix> {
    let statements = match error.code {
        Code::MarkingClash => inits(workspace, error),
        Code::Link => links(workspace, error),
        _ => return Vec::new(),
    };
    let Some(span) = statement_at(&workspace.db, error.span).map(|it| it.span) else { return Vec::new() };
    let Some((file, bytes)) = pnc_analysis::locate(&workspace.db, span) else { return Vec::new() };
    let line = file.text(&workspace.db)[..bytes.start].rsplit('\n').next().unwrap_or("");
    let gap = if line.trim().is_empty() { format!("\n{line}") } else { " ".into() };
    let fix = |statement: String| Fix {
        title: format!("Add `{statement}`"),
        span: Span { start: span.end, ..span },
        replacement: gap.clone() + &statement,
    };
    statements.into_iter().map(fix).collect()
}

/// For each service that an instance lacks, a link to each provider that its label quotes, and to `any`.
fn links(workspace: &Workspace, error: &Diagnostic) -> Vec<String> {
    let db = &workspace.db;
    let Some(MemberKind::Instance(instance, _)) = statement_at(db, error.span).map(|it| &it.kind) else {
        return Vec::new();
    };
    // The providers are named as the scenario sees them.
    let item = db.unit_of(error.span).and_then(|unit| unit.members(db).first()).map(|it| &it.kind);
    let in_scenario = matches!(item, Some(MemberKind::Module(it)) if it.kind == ModuleKind::Scenario);
    let index = |it: &Expr| if it.membership().is_some() { "_" } else { workspace.quote(it.span) };
    let indices = instance.indices.iter().map(index).join(", ");
    let owner = workspace.quote(instance.name.span);
    let owner = if indices.is_empty() { owner.into() } else { format!("{owner}[{indices}]") };
    let services = error.labels.iter().filter(|label| label.span != error.span);
    let to_each = |service: &Label| {
        let providers = service.text.split('`').skip(1).step_by(2).filter(|_| in_scenario);
        let name = workspace.quote(service.span);
        providers.chain(["any"]).map(|provider| format!("link {owner}.{name} -> {provider};")).collect_vec()
    };
    services.flat_map(to_each).collect()
}

/// An `init` for each of the markings that clash in a `fuse`.
fn inits(workspace: &Workspace, clash: &Diagnostic) -> Vec<String> {
    let db = &workspace.db;
    let Some((span, MemberKind::Fuse(places, _))) =
        statement_at(db, clash.span).map(|it| (it.span, &it.kind))
    else {
        return Vec::new();
    };
    let Some((file, _)) = pnc_analysis::locate(db, span) else { return Vec::new() };
    let markings = clash.labels.iter().filter_map(|label| match &statement_at(db, label.span)?.kind {
        MemberKind::Place { initial: Some(marking), .. } | MemberKind::Init(_, marking) => Some(marking),
        _ => None,
    });
    // A marking may use the parameters of its own module, which mean nothing here.
    let is_portable = |marking: &&Expr| {
        let is_local = |name: &pnc_net::Name| name != "all" && !file.sees(db, name);
        *marking.kind != ExprKind::Error && (marking.span.unit == span.unit || !marking.mentions(&is_local))
    };
    let init =
        |marking: &str| format!("init {} = {};", workspace.quote(places[0].span), marking.replace('\r', ""));
    markings.filter(is_portable).map(|marking| workspace.quote(marking.span)).unique().map(init).collect()
}
