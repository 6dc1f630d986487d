//! Where the user is typing: what the tokens before that point tell, and what the elaborator finds
//! there once the unfinished statement is given an end.

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use lsp_types::TextDocumentPositionParams;
use pnc_analysis::{CURSOR, File, Index, Meaning};
use pnc_syntax::{Token, lex};

use crate::workspace::Workspace;

/// What an unfinished statement may still lack. The parser itself supplies a `;` or a `}`.
const ENDINGS: [&str; 7] = ["", " {}", " = 0", " -> _", " => true", " { 0 }", " { 0 } else { 0 }"];

type Lexeme = (Token, Range<usize>);

pub struct Cursor {
    pub file: File,
    text: Arc<str>,
    /// The word that is being typed. It may be empty.
    pub word: Range<usize>,
    offset: usize,
    /// Where its item starts.
    start: usize,
    /// The tokens of the item, without comments.
    before: Vec<Lexeme>,
    after: Vec<Lexeme>,
}

/// What the statements between two braces are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Block {
    File,
    Module,
    Interface,
    Transition,
    Component,
    Test,
    Steps,
    /// Of a `select` or a state.
    Arms,
    Automaton,
    Expression,
}

/// The call whose brackets hold the cursor.
pub struct Call<'a> {
    pub callee: Range<usize>,
    /// Where the callee stands in its item.
    offset: u32,
    pub position: usize,
    pub argument_name: Option<&'a str>,
    /// The names of the arguments so far.
    pub named: Vec<&'a str>,
}

impl Call<'_> {
    pub fn meaning<'a>(&self, index: &'a Index) -> Option<&'a Meaning> {
        index.mentions.iter().find(|mention| mention.span.start == self.offset).map(|it| &it.meaning)
    }
}

impl Cursor {
    /// None in a comment or a string.
    pub fn at(workspace: &Workspace, at: &TextDocumentPositionParams) -> Option<Cursor> {
        let (file, offset) = Some(workspace.offset(at)).filter(|(file, _)| file.exists(&workspace.db))?;
        let (text, start) =
            (workspace.source(file).text().clone(), workspace.unit_at(file, offset).map_or(0, |it| it.1));
        let starts = file.items(&workspace.db).map(|(_, item)| item.bytes.start);
        let end = starts.into_iter().find(|start| *start > offset).unwrap_or(text.len());
        let shifted = |(token, bytes): Lexeme| (token, start + bytes.start..start + bytes.end);
        let mut tokens = lex(&text[start..end]).into_iter().map(shifted).collect_vec();
        let mut word = offset..offset;
        for (token, bytes) in tokens.iter().filter(|(_, bytes)| bytes.start <= offset && offset <= bytes.end)
        {
            match token {
                Token::Comment if bytes.start < offset => return None,
                Token::Text if bytes.start < offset && offset < bytes.end => return None,
                _ if token.is_name()
                    || token.word().is_some()
                    || matches!(token, Token::GridStart | Token::Underscore) =>
                {
                    word = bytes.clone()
                }
                _ => {}
            }
        }
        tokens.retain(|(token, bytes)| *token != Token::Comment && *bytes != word);
        let (before, after) = tokens.into_iter().partition(|(_, bytes)| bytes.start < word.start);
        Some(Cursor { file, text, word, offset, start, before, after })
    }

    pub fn quote(&self, bytes: &Range<usize>) -> &str {
        &self.text[bytes.clone()]
    }

    /// The part of the word that lies before the cursor.
    pub fn typed(&self) -> &str {
        &self.text[self.word.start..self.offset]
    }

    pub fn previous(&self) -> Option<Token> {
        self.before.last().map(|(token, _)| *token)
    }

    pub fn next(&self) -> Option<Token> {
        self.after.first().map(|(token, _)| *token)
    }

    /// Whether a value has just ended, so that no name can follow.
    pub fn follows_value(&self) -> bool {
        use Token::*;
        matches!(
            self.previous(),
            Some(Identifier | QuotedIdentifier | Integer | Real | Text | CloseParen | CloseBracket)
        )
    }

    /// The innermost block, and the tokens of the statement so far, without its `pub`.
    pub fn statement(&self) -> (Block, &[Lexeme]) {
        let (mut block, mut start, mut outer) = (Block::File, 0, Vec::new());
        for (position, (token, _)) in self.before.iter().enumerate() {
            match token {
                Token::Semicolon | Token::Reserved("pub") => start = position + 1,
                Token::OpenBrace => {
                    let (first, previous) =
                        (self.before[start].0.word(), position.checked_sub(1).map(|it| self.before[it].0));
                    if previous == Some(Token::Colons) {
                        outer.push((block, Some(start)));
                        continue;
                    }
                    let is_type = matches!(previous, Some(Token::Reserved("enum" | "record")));
                    let (inner, ends_statement) = match first.filter(|_| !is_type) {
                        Some("module" | "scenario") => (Block::Module, true),
                        Some("interface") => (Block::Interface, true),
                        Some("transition" | "passive" | "extend") => (Block::Transition, true),
                        Some("component") => (Block::Component, true),
                        Some("test") => (Block::Test, true),
                        Some("provides" | "run" | "while" | "loop" | "atomic") => (Block::Steps, true),
                        Some("when" | "receive") if block == Block::Arms => (Block::Steps, true),
                        Some("select") => (Block::Arms, true),
                        Some("state") if block == Block::Automaton => (Block::Arms, true),
                        Some("automaton") => (Block::Automaton, true),
                        Some("if" | "else" | "for") => (block, true),
                        first => (Block::Expression, first == Some("fn")),
                    };
                    outer.push((block, (!ends_statement).then_some(start)));
                    (block, start) = (inner, position + 1);
                }
                Token::CloseBrace => {
                    let (around, resumed) = outer.pop().unwrap_or((Block::File, None));
                    (block, start) = (around, resumed.unwrap_or(position + 1));
                }
                _ => {}
            }
        }
        (block, &self.before[start..])
    }

    /// The positions of the brackets that are open at the cursor, outermost first.
    fn open_brackets(&self) -> Vec<usize> {
        let mut open = Vec::new();
        for (position, (token, _)) in self.before.iter().enumerate() {
            match token.nesting() {
                1 => open.push(position),
                -1 => drop(open.pop()),
                _ => {}
            }
        }
        open
    }

    pub fn call(&self) -> Option<Call<'_>> {
        let inside =
            self.open_brackets().into_iter().rev().take_while(|&at| self.before[at].0 != Token::OpenBrace);
        let is_call =
            |at: &usize| self.before[*at].0 == Token::OpenParen && *at > 0 && self.before[at - 1].0.is_name();
        let open = inside.into_iter().find(is_call)?;
        let callee = self.before[open - 1].1.clone();
        let offset = (callee.start - self.start) as u32;
        let (mut call, mut depth) =
            (Call { callee, offset, position: 0, argument_name: None, named: Vec::new() }, 0);
        for ((_, previous), (token, _)) in self.before[open..].iter().tuple_windows() {
            depth += token.nesting();
            match token {
                Token::Comma if depth == 0 => (call.position, call.argument_name) = (call.position + 1, None),
                Token::Colon if depth == 0 => {
                    call.argument_name = Some(self.quote(previous).trim_matches('`'));
                    call.named.extend(call.argument_name);
                }
                _ => {}
            }
        }
        Some(call)
    }

    /// The `with` whose brackets hold the cursor, where the name of a field belongs.
    fn updating(&self) -> Option<&Range<usize>> {
        let open = self.open_brackets().pop().filter(|&open| self.before[open].0 == Token::OpenParen)?;
        let (word, bytes) = &self.before[open.checked_sub(1)?];
        (*word == Token::Reserved("with") && self.starts_argument()).then_some(bytes)
    }

    pub fn starts_argument(&self) -> bool {
        matches!(self.previous(), Some(Token::OpenParen | Token::Comma))
    }

    /// The brackets that the item never closes, and the point at which they would be.
    fn missing_brackets(&self) -> (String, usize) {
        let tokens = || self.before.iter().chain(&self.after).map(|(token, _)| *token);
        let is_brace = |token: &Token| matches!(token, Token::OpenBrace | Token::CloseBrace);
        let lacking: i32 = tokens().filter(|token| !is_brace(token)).map(Token::nesting).sum();
        let mut open = self.open_brackets().into_iter().map(|at| self.before[at].0).collect_vec();
        let mut end = self.word.end;
        for (token, bytes) in &self.after {
            if is_brace(token)
                || *token == Token::Semicolon
                || self.text[end..bytes.start.max(end)].contains(['\n', '\r'])
            {
                break;
            }
            match token.nesting() {
                1 => open.push(*token),
                -1 => drop(open.pop()),
                _ => {}
            }
            end = bytes.end;
        }
        let unclosed =
            open.into_iter().rev().take_while(|token| !is_brace(token)).take(lacking.max(0) as usize);
        (unclosed.map(|token| if token == Token::OpenParen { ')' } else { ']' }).collect(), end)
    }

    /// Tries one ending after another, until the item's index has what is looked for.
    pub fn probe<T>(&self, workspace: &mut Workspace, look: impl Fn(&Index) -> Option<T>) -> Option<T> {
        let ((brackets, end), text) = (self.missing_brackets(), &self.text);
        let (with, ask, word) = match self.updating() {
            // The fields are those that could follow the record and a dot.
            Some(with) => (with.start, [".", CURSOR, " "].concat(), "_"),
            None if self.follows_value() => (0, String::new(), self.quote(&self.word)),
            None => (0, String::new(), CURSOR),
        };
        let found = ENDINGS.iter().find_map(|ending| {
            let (before, rest) = (&text[with..self.word.start], &text[self.word.end..end]);
            let parts = [&text[..with], &ask, before, word, rest, &brackets, ending, &text[end..]];
            workspace.db.set_contents(self.file, Some(&parts.concat()));
            look(pnc_analysis::index(&workspace.db, workspace.unit_at(self.file, self.word.start)?.0))
        });
        workspace.db.set_contents(self.file, Some(text));
        found
    }
}
