//! Runs the grammar, and mends what is plainly missing so that one slip gives one message.

use std::cell::Cell;
use std::collections::BTreeMap;

use itertools::Itertools;
use lalrpop_util::{ErrorRecovery, ParseError};
use pnc_source::{Code, Diagnostic, Span, UnitId, not_utf8};
use smol_str::SmolStr;

use crate::ast::{ArcItem, Expr, ExprKind, Iteration, Member, Name, Parameter};
use crate::messages::{Unexpected, foreign_operator};
use crate::{Token, grammar, lex};

const MAX_BRACKETS: usize = 200;
const MAX_HEIGHT: u32 = 2000;
const MAX_ROUNDS: usize = 8;
/// An item with more is likely not PNS at all, and is read no further.
const MAX_MISTAKES: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parsed<T> {
    pub tree: Option<T>,
    pub diagnostics: Vec<Diagnostic>,
    /// The names in text that had to be skipped. One of them may be declared there.
    pub skipped: Vec<SmolStr>,
}

type Spanned = (usize, Token, usize);
type Failure = ParseError<usize, Token, ()>;

pub fn parse_item(unit: UnitId, text: &str) -> Parsed<Vec<Member>> {
    parse(unit, text, |build, tokens| grammar::ItemParser::new().parse(build, tokens))
}

pub fn parse_expression(unit: UnitId, text: &str) -> Parsed<Expr> {
    parse(unit, text, |build, tokens| grammar::ExprParser::new().parse(build, tokens))
}

fn parse<T>(
    unit: UnitId,
    text: &str,
    run: impl Fn(&mut Builder, &mut dyn Iterator<Item = Spanned>) -> Result<T, Failure>,
) -> Parsed<T> {
    let mut diagnostics = Vec::new();
    let mut tokens = significant_tokens(unit, text, &mut diagnostics);
    if let Some(error) = too_deep(unit, &tokens) {
        return Parsed { tree: None, diagnostics: vec![error], skipped: Vec::new() };
    }
    for round in 0.. {
        let (failures, skipped, found, hopeless) = (Vec::new(), Vec::new(), Vec::new(), &Cell::new(false));
        let mut build = Builder { unit, text, failures, skipped, diagnostics: found, hopeless };
        let tree = run(&mut build, &mut tokens.iter().copied().take_while(|_| !hopeless.get()));
        let tree = tree.map_err(|failure| build.failures.push(failure)).ok().filter(|_| !hopeless.get());
        build.failures.truncate(MAX_MISTAKES);
        let mistakes: Vec<_> =
            build.failures.into_iter().map(|failure| Unexpected::new(failure, unit, text, &tokens)).collect();
        let missing: BTreeMap<_, _> =
            mistakes.iter().filter_map(|it| Some((it.position, (it, it.missing()?)))).collect();
        if missing.is_empty() || round == MAX_ROUNDS {
            diagnostics.extend(mistakes.iter().map(Unexpected::diagnostic).chain(build.diagnostics));
            keep_first_of_each_line(&mut diagnostics, text);
            let skipped = build.skipped.iter().flat_map(|span| names_in(&text[span.bytes()])).collect();
            return Parsed { tree, diagnostics, skipped };
        }
        for (position, (mistake, (token, spelling))) in missing.into_iter().rev() {
            diagnostics.push(mistake.missing_diagnostic(spelling));
            tokens.insert(position, (mistake.previous_end, token, mistake.previous_end));
        }
    }
    unreachable!("the last round returns")
}

/// The tokens that the grammar sees. An operator from another language is reported and understood.
fn significant_tokens(unit: UnitId, text: &str, diagnostics: &mut Vec<Diagnostic>) -> Vec<Spanned> {
    let mut tokens: Vec<Spanned> = Vec::new();
    for (token, bytes) in lex(text).into_iter().filter(|(token, _)| *token != Token::Comment) {
        match tokens.last_mut() {
            Some((_, Token::Unknown, end)) if token == Token::Unknown && *end == bytes.start => {
                *end = bytes.end
            }
            _ => tokens.push((bytes.start, token, bytes.end)),
        }
    }
    let quoted = tokens.iter().filter(|(_, token, _)| matches!(token, Token::Text | Token::QuotedIdentifier));
    diagnostics.extend(
        quoted.filter_map(|&(start, _, end)| not_utf8(&text[start..end], Span::new(unit, start..end))),
    );
    for (start, token, end) in tokens.iter_mut().filter(|(_, token, _)| *token == Token::Unknown) {
        if let Some((word, error)) = foreign_operator(&text[*start..*end], Span::new(unit, *start..*end)) {
            *token = Token::Reserved(word);
            diagnostics.extend((diagnostics.len() < MAX_MISTAKES).then_some(error));
        }
    }
    tokens
}

/// The error for blocks that nest too deeply. A chain of `else if` nests too.
fn too_deep(unit: UnitId, tokens: &[Spanned]) -> Option<Diagnostic> {
    // How many `else if` lead to this token, and to each bracket that is open.
    let (mut chained, mut open) = (0, Vec::new());
    tokens.iter().tuple_windows().find_map(|(&(start, token, end), &(_, next, _))| {
        match token.nesting() {
            1 => open.push(chained),
            -1 => chained = open.pop().unwrap_or(chained),
            _ => {}
        }
        match (token, next) {
            (Token::Reserved("else"), Token::Reserved("if")) => chained += 1,
            (Token::Semicolon, _) | (Token::CloseBrace, Token::Reserved("if")) => {
                chained = open.last().copied().unwrap_or(0)
            }
            _ => {}
        }
        let message = match (open.len() > MAX_BRACKETS, chained > MAX_HEIGHT) {
            (true, _) => format!("brackets are nested more than {MAX_BRACKETS} deep"),
            (_, true) => format!("this chain has more than {MAX_HEIGHT} `else if`"),
            _ => return None,
        };
        Some(Diagnostic::new(Code::Limit, Span::new(unit, start..end), message))
    })
}

/// What follows a mistake on its line is most likely an effect of it.
fn keep_first_of_each_line(diagnostics: &mut Vec<Diagnostic>, text: &str) {
    diagnostics.sort_by_key(|diagnostic| diagnostic.span.start);
    diagnostics
        .dedup_by(|later, first| !text[first.span.start as usize..later.span.start as usize].contains('\n'));
}

fn names_in(text: &str) -> impl Iterator<Item = SmolStr> {
    lex(text)
        .into_iter()
        .filter(|(token, _)| token.is_name())
        .map(|(_, bytes)| text[bytes].trim_matches('`').into())
}

/// What the grammar's actions share.
pub struct Builder<'text> {
    unit: UnitId,
    text: &'text str,
    failures: Vec<Failure>,
    skipped: Vec<Span>,
    diagnostics: Vec<Diagnostic>,
    hopeless: &'text Cell<bool>,
}

impl Builder<'_> {
    pub(crate) fn span(&self, start: usize, end: usize) -> Span {
        Span::new(self.unit, start.min(end)..end)
    }

    pub(crate) fn name(&self, start: usize, end: usize) -> Name {
        Name { text: self.text[start..end].trim_matches('`').into(), span: self.span(start, end) }
    }

    pub(crate) fn digits(&self, start: usize, end: usize) -> SmolStr {
        self.text[start..end].chars().filter(|&digit| digit != '_').collect()
    }

    /// A string's content. A backslash escapes a quote or a backslash, and is itself elsewhere, as in a path.
    pub(crate) fn text(&self, start: usize, end: usize) -> Name {
        let pieces: Vec<String> =
            self.text[start + 1..end - 1].split("\\\\").map(|piece| piece.replace("\\\"", "\"")).collect();
        Name { text: pieces.join("\\").into(), span: self.span(start, end) }
    }

    pub(crate) fn expr(&mut self, start: usize, kind: ExprKind, end: usize) -> Expr {
        let span = self.span(start, end);
        let height = kind.children().iter().map(|child| child.height + 1).max().unwrap_or(0);
        if height <= MAX_HEIGHT {
            return Expr { kind: Box::new(kind), span, height };
        }
        let message = format!("this expression is nested more than {MAX_HEIGHT} deep");
        let help = "each operator of a chain nests once more; a long sum is written `sum([a, b, c])`";
        self.diagnostics.push(Diagnostic::new(Code::Limit, span, message).help(help));
        Expr { kind: Box::new(ExprKind::Error), span, height: 0 }
    }

    /// Keeps a chain of `and` or of `or` flat, however long.
    pub(crate) fn junction(&mut self, is_and: bool, mut left: Expr, right: Expr) -> Expr {
        let span = left.span.to(right.span);
        match &mut *left.kind {
            ExprKind::Junction(same, operands) if *same == is_and => {
                (left.span, left.height) = (span, left.height.max(right.height + 1));
                operands.push(right);
                left
            }
            _ => self.expr(
                span.start as usize,
                ExprKind::Junction(is_and, vec![left, right]),
                span.end as usize,
            ),
        }
    }

    /// `pair.0.1`, whose fields the lexer takes for one number.
    pub(crate) fn two_fields(&mut self, base: Expr, start: usize, end: usize) -> ExprKind {
        let Some(dot) = self.text[start..end].find('.').map(|dot| start + dot) else {
            return ExprKind::Member(base, self.name(start, end));
        };
        let first = self.expr(base.span.start as usize, ExprKind::Member(base, self.name(start, dot)), dot);
        ExprKind::Member(first, self.name(dot + 1, end))
    }

    /// In `put p(x, y) for x in A, y in B`, what follows the comma is no further arc.
    pub(crate) fn arcs(&self, items: Vec<ArcItem>) -> Vec<ArcItem> {
        let mut arcs: Vec<ArcItem> = Vec::new();
        for item in items {
            match arcs.last_mut() {
                Some(last) if !last.repeat.is_empty() && item.tokens.membership().is_some() => {
                    last.repeat.extend([Iteration::For(item.tokens)].into_iter().chain(item.repeat));
                }
                _ => arcs.push(item),
            }
        }
        arcs
    }

    pub(crate) fn lost_parameter(&self, span: Span) -> Parameter {
        let ty = Expr { kind: Box::new(ExprKind::Error), span, height: 0 };
        Parameter { name: Name { text: "".into(), span }, ty, default: None }
    }

    pub(crate) fn mistake(
        &mut self,
        start: usize,
        recovery: ErrorRecovery<usize, Token, ()>,
        end: usize,
    ) -> Span {
        self.failures.push(recovery.error);
        self.hopeless.set(self.failures.len() >= MAX_MISTAKES);
        self.skipped.push(self.span(start, end));
        self.span(start, end)
    }
}
