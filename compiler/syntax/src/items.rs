//! Cuts a file into its top-level items, whether or not they are well formed.

use std::ops::Range;

use smol_str::SmolStr;

use crate::{Token, lex};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    /// From its first token to its last.
    pub bytes: Range<usize>,
    /// Empty for stray text.
    pub keyword: &'static str,
    /// Empty for an import, and while it is still missing.
    pub name: SmolStr,
    pub name_bytes: Range<usize>,
}

const NEVER_NESTED: &[&str] = &["module", "component", "test", "scenario", "interface", "use", "param"];
const MAY_BE_NESTED: &[&str] = &["const", "type", "fn", "condition"];

pub fn split_items(text: &str) -> Vec<Item> {
    let mut tokens = lex(text);
    tokens.retain(|(token, _)| *token != Token::Comment);
    let braces = |brace: Token| tokens.iter().filter(|(token, _)| *token == brace).count();
    let balanced = braces(Token::OpenBrace) == braces(Token::CloseBrace);
    let (mut items, mut depth): (Vec<Item>, usize) = (Vec::new(), 0);
    for (position, (token, bytes)) in tokens.iter().enumerate() {
        let previous = position.checked_sub(1).map(|before| &tokens[before]);
        let after_end =
            previous.is_none_or(|(token, _)| matches!(token, Token::Semicolon | Token::CloseBrace));
        let gap = &text[previous.map_or(0, |(_, bytes)| bytes.end)..bytes.start];
        let keyword_at = position + usize::from(*token == Token::Reserved("pub"));
        let keyword = tokens.get(keyword_at).and_then(|(token, _)| token.word()).unwrap_or("");
        let name = tokens.get(keyword_at + 1).filter(|(token, _)| token.is_name() || *token == Token::Text);
        let declares = NEVER_NESTED.contains(&keyword) || MAY_BE_NESTED.contains(&keyword);
        let starts = match depth {
            _ if previous.is_some_and(|(token, _)| *token == Token::Reserved("pub")) => false,
            0 => declares && (after_end || (gap.contains('\n') && name.is_some())),
            // An item that lacks a closing brace ends where the next one plainly starts.
            _ => declares && !balanced && name.is_some() && gap.ends_with('\n'),
        };
        // These go on after the braces of a function's result type.
        let continues = matches!(token.word(), Some("round" | "from" | "interpolate"));
        let follows_item = items.last().is_some_and(|last| !last.keyword.is_empty());
        let stray = depth == 0 && after_end && token.is_name() && !continues && follows_item;
        if starts || stray || items.is_empty() {
            let name_bytes = name
                .filter(|_| starts && keyword != "use")
                .map_or(bytes.start..bytes.start, |(_, bytes)| bytes.clone());
            let name = text[name_bytes.clone()].trim_matches('`').into();
            items.push(Item {
                bytes: bytes.clone(),
                keyword: if starts { keyword } else { "" },
                name,
                name_bytes,
            });
            depth = 0;
        }
        match token {
            Token::OpenBrace => depth += 1,
            Token::CloseBrace => depth = depth.saturating_sub(1),
            _ => {}
        }
        items.last_mut().expect("the first token starts an item").bytes.end = bytes.end;
    }
    items
}

/// The `///` lines just above the line of `offset`, without their slashes.
pub fn documentation(text: &str, offset: usize) -> String {
    let line_start = text[..offset].rfind('\n').map_or(0, |newline| newline + 1);
    let above = text[..line_start].lines().rev().map_while(|line| line.trim_start().strip_prefix("///"));
    let mut lines: Vec<&str> = above.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
    lines.reverse();
    lines.join("\n")
}
