//! The outline of a file, and the search for a name in all of them.

use lsp_types::{
    DocumentSymbol, DocumentSymbolParams, Location, OneOf, SymbolKind, WorkspaceSymbol,
    WorkspaceSymbolParams, WorkspaceSymbolResponse,
};
use pnc_analysis::File;
use pnc_syntax::ast::{Member, MemberKind, ModuleKind};

use crate::workspace::Workspace;

const MAX_MATCHES: usize = 500;

pub fn outline(workspace: &Workspace, params: DocumentSymbolParams) -> Vec<DocumentSymbol> {
    symbols_of(workspace, workspace.file(&params.text_document.uri))
}

fn symbols_of(workspace: &Workspace, file: File) -> Vec<DocumentSymbol> {
    let items = file.items(&workspace.db).flat_map(|(unit, _)| unit.members(&workspace.db));
    items.filter_map(|item| symbol(workspace, item)).collect()
}

/// Its detail is the word that declares it, by which the extension finds scenarios and checks.
fn symbol(workspace: &Workspace, member: &Member) -> Option<DocumentSymbol> {
    let (detail, kind) = match &member.kind {
        MemberKind::Module(module) if module.kind == ModuleKind::Scenario => {
            ("scenario", SymbolKind::PACKAGE)
        }
        MemberKind::Module(module) if module.kind == ModuleKind::Interface => {
            ("interface", SymbolKind::INTERFACE)
        }
        MemberKind::Module(module) if module.kind == ModuleKind::Component => {
            ("component", SymbolKind::CLASS)
        }
        MemberKind::Module(module) if module.kind == ModuleKind::Test => ("test", SymbolKind::PACKAGE),
        MemberKind::Module(_) | MemberKind::Use(_) => ("module", SymbolKind::CLASS),
        MemberKind::Const(_) => ("const", SymbolKind::CONSTANT),
        MemberKind::Param(_) => ("param", SymbolKind::CONSTANT),
        MemberKind::Type(..) => ("type", SymbolKind::STRUCT),
        MemberKind::Function(_) => ("fn", SymbolKind::FUNCTION),
        MemberKind::Condition(..) => ("condition", SymbolKind::FUNCTION),
        MemberKind::Place { .. } => ("place", SymbolKind::FIELD),
        MemberKind::Transition(_) => ("transition", SymbolKind::EVENT),
        MemberKind::Variable { .. } => ("var", SymbolKind::VARIABLE),
        MemberKind::Service(service) => (service.kind.word(), SymbolKind::METHOD),
        MemberKind::Run(..) => ("run", SymbolKind::EVENT),
        MemberKind::Instance(..) => ("instance", SymbolKind::OBJECT),
        MemberKind::Property(property) if property.is_measure => ("measure", SymbolKind::NUMBER),
        MemberKind::Property(_) => ("check", SymbolKind::BOOLEAN),
        _ => ("", SymbolKind::FIELD),
    };
    let (name, members) = match &member.kind {
        MemberKind::Property(property) => (&property.name.name, &[][..]),
        MemberKind::Module(module) => (&module.name, &module.members[..]),
        _ => (member.name()?, &[][..]),
    };
    let range =
        |span| pnc_analysis::locate(&workspace.db, span).map(|(file, bytes)| workspace.range(file, bytes));
    let children = Member::nested(members).into_iter().filter_map(|member| symbol(workspace, member));
    #[allow(deprecated, reason = "the protocol's type has such a field")]
    Some(DocumentSymbol {
        name: Some(name.text.to_string()).filter(|name| !name.trim().is_empty())?,
        detail: Some(detail.into()),
        kind,
        tags: None,
        deprecated: None,
        range: range(member.span)?,
        selection_range: range(name.span)?,
        children: Some(children.collect()),
    })
}

/// Whether a name has the letters of a query in order.
pub fn matches(query: &str, name: &str) -> bool {
    let mut letters = name.chars().flat_map(char::to_lowercase);
    query.chars().flat_map(char::to_lowercase).all(|wanted| letters.any(|letter| letter == wanted))
}

pub fn search(workspace: &Workspace, params: WorkspaceSymbolParams) -> WorkspaceSymbolResponse {
    let mut found = Vec::new();
    for file in workspace.all_files() {
        let uri = workspace.uri(file);
        for item in symbols_of(workspace, file) {
            let members = item.children.iter().flatten().map(|member| (member, Some(&item.name)));
            let all = [(&item, None)]
                .into_iter()
                .chain(members)
                .filter(|(symbol, _)| matches(&params.query, &symbol.name));
            found.extend(all.map(|(symbol, container)| WorkspaceSymbol {
                name: symbol.name.clone(),
                kind: symbol.kind,
                tags: None,
                container_name: container.cloned(),
                location: OneOf::Left(Location::new(uri.clone(), symbol.selection_range)),
                data: None,
            }));
        }
    }
    found.sort_by_key(|symbol| symbol.name.len());
    found.truncate(MAX_MATCHES);
    WorkspaceSymbolResponse::Nested(found)
}
