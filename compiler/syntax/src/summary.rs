//! What a reader is shown of a declaration: its heading and its comments.

use crate::ast::{FunctionBody, MemberKind};
use crate::{Token, lex};

/// The `///` lines just above the line of `offset`, without their slashes.
pub fn documentation(text: &str, offset: usize) -> String {
    let line_start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
    let above = text[..line_start].lines().rev().map_while(|line| line.trim_start().strip_prefix("///"));
    let mut lines: Vec<&str> = above.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
    lines.reverse();
    lines.join("\n")
}

/// The `//!` lines that a file starts with, likewise.
pub fn file_documentation(text: &str) -> String {
    let lines = text.trim_start_matches('\u{feff}').lines().map_while(|line| line.strip_prefix("//!"));
    lines.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n")
}

/// A declaration without its body.
pub fn heading<'t>(text: &'t str, kind: &MemberKind) -> &'t str {
    let has_body = match kind {
        MemberKind::Module(_) | MemberKind::Run(..) => true,
        MemberKind::Function(function) => matches!(function.body, FunctionBody::Block(_)),
        MemberKind::Transition(transition) => transition.body.is_some(),
        MemberKind::Service(service) => service.body.is_some(),
        _ => false,
    };
    // Types and contracts have braces too, so the body is found from the end.
    let mut depth = 0;
    let body = lex(text).into_iter().rev().find(|(token, _)| {
        depth += token.nesting();
        has_body && *token == Token::OpenBrace && depth == 0
    });
    text[..body.map_or(text.len(), |(_, bytes)| bytes.start)].trim_end().trim_end_matches(';')
}
