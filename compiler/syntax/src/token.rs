//! The lexer.

use std::borrow::Cow;
use std::ops::Range;

use logos::Logos;

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[logos(skip r"[ \t\r\n\f\u{a0}\u{feff}]+")]
#[rustfmt::skip]
pub enum Token {
    #[regex(r"//[^\r\n]*", allow_greedy = true)] Comment,
    #[regex(r"[\p{XID_Start}_]\p{XID_Continue}*")] Identifier,
    /// Any text as a name, for nodes that come from other tools.
    #[regex(r"`[^`\r\n]+`")] QuotedIdentifier,
    #[regex(r"[0-9][0-9_]*")] Integer,
    #[regex(r"[0-9][0-9_]*(\.[0-9][0-9_]*([eE][+-]?[0-9]+)?|[eE][+-]?[0-9]+)")] Real,
    #[regex(r#""([^"\\\r\n]|\\[^\r\n])*""#)] Text,

    #[token("(")] OpenParen, #[token(")")] CloseParen,
    #[token("[")] OpenBracket, #[token("]")] CloseBracket,
    #[token("{")] OpenBrace, #[token("}")] CloseBrace,
    #[token(",")] Comma, #[token(";")] Semicolon, #[token(":")] Colon, #[token("::")] Colons,
    #[token(".")] Dot, #[token("..")] Dots, #[token("..=")] DotsEqual,
    #[token("=")] Assign, #[token("->")] Arrow, #[token("=>")] FatArrow, #[token("_", priority = 3)] Underscore,
    #[token("==")] Equal, #[token("!=")] NotEqual,
    #[token("<")] Less, #[token("<=")] LessEqual, #[token(">")] Greater, #[token(">=")] GreaterEqual,
    #[token("+")] Plus, #[token("-")] Minus, #[token("*")] Star, #[token("/")] Slash, #[token("%")] Percent,

    /// A word that is never a name.
    Reserved(&'static str),
    /// A word that is a name wherever the grammar has no other use for it.
    Contextual(&'static str),
    /// The `real` that starts a grid. Alone, it is an ordinary name.
    GridStart,
    /// Text that is no token.
    Unknown,
}

impl Token {
    pub const RESERVED: &[&str] = &[
        "always",
        "and",
        "any",
        "as",
        "assert",
        "else",
        "enum",
        "eventually",
        "every",
        "exists",
        "false",
        "fn",
        "for",
        "forall",
        "if",
        "implies",
        "in",
        "let",
        "loop",
        "never",
        "next",
        "not",
        "of",
        "or",
        "possibly",
        "pub",
        "record",
        "return",
        "some",
        "true",
        "type",
        "until",
        "use",
        "while",
        "with",
        "within",
    ];

    pub const CONTEXTUAL: &[&str] = &[
        "absent",
        "after",
        "atomic",
        "automaton",
        "cases",
        "cells",
        "check",
        "choose",
        "component",
        "condition",
        "const",
        "covers",
        "decision",
        "delay",
        "each",
        "expand",
        "expect",
        "extend",
        "fair",
        "from",
        "fuse",
        "given",
        "goto",
        "init",
        "instance",
        "interface",
        "interpolate",
        "into",
        "invariant",
        "link",
        "measure",
        "mock",
        "module",
        "param",
        "passive",
        "place",
        "post",
        "pre",
        "priority",
        "provides",
        "put",
        "rate",
        "read",
        "receive",
        "receives",
        "remove",
        "requires",
        "reset",
        "round",
        "run",
        "scenario",
        "select",
        "send",
        "sends",
        "signal",
        "state",
        "step",
        "strong",
        "take",
        "test",
        "transition",
        "var",
        "vary",
        "weight",
        "when",
    ];

    pub fn is_name(self) -> bool {
        matches!(self, Token::Identifier | Token::QuotedIdentifier | Token::Contextual(_))
    }

    pub fn word(self) -> Option<&'static str> {
        if let Token::Reserved(word) | Token::Contextual(word) = self { Some(word) } else { None }
    }

    /// 1 for an opening bracket of any kind, -1 for a closing one.
    pub fn nesting(self) -> i32 {
        match self {
            Token::OpenParen | Token::OpenBracket | Token::OpenBrace => 1,
            Token::CloseParen | Token::CloseBracket | Token::CloseBrace => -1,
            _ => 0,
        }
    }
}

/// Every token with its bytes, comments included.
pub fn lex(text: &str) -> Vec<(Token, Range<usize>)> {
    let find =
        |words: &'static [&'static str], word: &str| words.binary_search(&word).ok().map(|at| words[at]);
    let mut tokens: Vec<(Token, Range<usize>)> = Vec::new();
    for (token, bytes) in Token::lexer(text).spanned() {
        let mut token = token.unwrap_or(Token::Unknown);
        if token == Token::Identifier && text.as_bytes()[bytes.start].is_ascii_lowercase() {
            let word = &text[bytes.clone()];
            let keyword = find(Token::RESERVED, word).map(Token::Reserved);
            token = keyword.or_else(|| find(Token::CONTEXTUAL, word).map(Token::Contextual)).unwrap_or(token);
        }
        tokens.push((token, bytes));
    }
    for position in 0..tokens.len() {
        if &text[tokens[position].1.clone()] == "real" && starts_range(&tokens[position + 1..]) {
            tokens[position].0 = Token::GridStart;
        }
    }
    tokens
}

/// Whether what follows the word `real` is the range of a grid, and not the argument of `real(n)`.
fn starts_range(tokens: &[(Token, Range<usize>)]) -> bool {
    const FARTHEST: usize = 200;
    let mut tokens =
        tokens.iter().map(|(token, _)| *token).filter(|token| *token != Token::Comment).peekable();
    if !matches!(tokens.peek(), Some(Token::OpenParen | Token::Contextual(_))) {
        return matches!(
            tokens.peek(),
            Some(Token::Integer | Token::Real | Token::Minus | Token::Identifier)
        );
    }
    let mut depth = 0;
    let mut outermost = tokens.take(FARTHEST).filter(|token| {
        depth += token.nesting();
        depth < 0 || (depth == 0 && token.nesting() == 0)
    });
    let in_sum = |token: &Token| {
        use Token::*;
        token.is_name()
            || matches!(token, Integer | Real | Plus | Minus | Star | Slash | Percent | Dot | Colons)
    };
    matches!(outermost.find(|token| !in_sum(token)), Some(Token::Dots | Token::DotsEqual))
}

/// Any text as a PNS name: as it is if it can be, and in backquotes otherwise.
pub fn as_name(text: &str) -> Cow<'_, str> {
    match lex(text).as_slice() {
        [(Token::Identifier | Token::Contextual(_), bytes)] if bytes.len() == text.len() => text.into(),
        _ => format!("`{}`", text.replace(['`', '\r', '\n'], "'")).into(),
    }
}
