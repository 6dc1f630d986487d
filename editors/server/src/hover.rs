//! What a name is, and what a call takes.

use itertools::Itertools;
use lsp_types::{
    Hover, HoverContents, HoverParams, MarkupContent, MarkupKind, ParameterInformation, ParameterLabel,
    SignatureHelp, SignatureHelpParams, SignatureInformation,
};
use pnc_analysis::{Kind, Meaning, statement_at};
use pnc_source::counted;
use pnc_syntax::ast::{Member, MemberKind};

use crate::Server;
use crate::cursor::Cursor;
use crate::workspace::Workspace;

const MAX_LINES: usize = 12;

pub fn hover(server: &Server, params: HoverParams) -> Option<Hover> {
    let (workspace, db) = (&server.workspace, &server.workspace.db);
    let mention = workspace.mention_at(&params.text_document_position_params)?;
    let (name, meaning) = (workspace.quote(mention.span), &mention.meaning);
    let declares =
        |statement: &&Member| statement.declared_name().is_some_and(|name| name.span == meaning.target);
    let statement = statement_at(db, meaning.target).filter(declares);
    let head =
        statement.map_or_else(|| summary(name, meaning), |it| heading(workspace.quote(it.span), &it.kind));
    let fence = "`".repeat(3.max(head.matches('`').count() + 1));
    let mut parts = vec![format!("{fence}pns\n{head}\n{fence}")];
    if let Some((file, bytes)) = pnc_analysis::locate(db, meaning.target) {
        let (text, findings) = (file.text(db), server.background.findings());
        let line = text[..bytes.start].rsplit('\n').next().unwrap_or("");
        if meaning.kind == Kind::File {
            parts.push(pnc_syntax::file_documentation(text));
        } else if statement.is_some() || line.trim().is_empty() {
            parts.push(pnc_syntax::documentation(text, bytes.start));
        }
        let facts = findings.facts.get(&(file.path(db).into(), bytes.start)).into_iter().flatten();
        parts.extend(extent(meaning).into_iter().chain(facts.cloned()).map(|fact| as_markdown(&fact)));
    }
    let value = parts.iter().filter(|part| !part.is_empty()).join("\n\n");
    let range = workspace.location(mention.span).map(|location| location.range);
    Some(Hover {
        contents: HoverContents::Markup(MarkupContent { kind: MarkupKind::Markdown, value }),
        range,
    })
}

fn as_markdown(text: &str) -> String {
    text.chars()
        .flat_map(|it| "\\`*_[]<>&!~#|$".contains(it).then_some('\\').into_iter().chain([it]))
        .collect()
}

fn extent(meaning: &Meaning) -> Option<String> {
    let size = meaning.size?;
    match (meaning.kind, &meaning.ty) {
        (Kind::Function, Some(ty)) => {
            Some(format!("A table of {}, with results in {ty}.", counted(size, "row")))
        }
        (Kind::Type, _) => Some(format!("It has {}.", counted(size, "value"))),
        _ => None,
    }
}

fn heading(text: &str, kind: &MemberKind) -> String {
    let head = pnc_syntax::heading(text, kind);
    let more = head.lines().nth(MAX_LINES).map(|_| "    ...");
    head.lines().take(MAX_LINES).chain(more).join("\n")
}

fn parameter_labels(meaning: &Meaning) -> Vec<String> {
    let label = |(name, ty): &(pnc_net::Name, String)| {
        [name.as_str(), ty].iter().filter(|it| !it.is_empty()).join(": ")
    };
    meaning.parameters.iter().map(label).collect()
}

/// A name with its parameters or its type.
pub fn summary(name: &str, meaning: &Meaning) -> String {
    let parameters = parameter_labels(meaning).join(", ");
    match (&meaning.ty, meaning.kind) {
        (Some(ty), Kind::Function) => format!("{name}({parameters}) -> {ty}"),
        _ if !parameters.is_empty() => format!("{name}({parameters})"),
        (Some(ty), _) => format!("{name}: {ty}"),
        (None, _) => name.into(),
    }
}

pub fn signature(workspace: &mut Workspace, params: SignatureHelpParams) -> Option<SignatureHelp> {
    let cursor = Cursor::at(workspace, &params.text_document_position_params)?;
    let call = cursor.call()?;
    let meaning = cursor.probe(workspace, |index| call.meaning(index).cloned())?;
    let (name, labels) = (cursor.quote(&call.callee), parameter_labels(&meaning));
    let named = meaning.parameters.iter().position(|(name, _)| Some(name.as_str()) == call.argument_name);
    let mut start = name.encode_utf16().count() + "(".len();
    let parameters = labels.iter().map(|label| {
        let end = start + label.encode_utf16().count();
        let offsets = [std::mem::replace(&mut start, end + ", ".len()) as u32, end as u32];
        ParameterInformation { label: ParameterLabel::LabelOffsets(offsets), documentation: None }
    });
    let signature = SignatureInformation {
        label: summary(name, &meaning),
        documentation: None,
        parameters: Some(parameters.collect()),
        active_parameter: None,
    };
    let active_parameter = Some(named.unwrap_or(call.position) as u32);
    (!labels.is_empty()).then(|| SignatureHelp {
        signatures: vec![signature],
        active_signature: Some(0),
        active_parameter,
    })
}
