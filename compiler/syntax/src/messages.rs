//! Puts a syntax error into words.

use itertools::Itertools;
use lalrpop_util::ParseError;
use pnc_source::{Code, Diagnostic, Span, UnitId, not_utf8};

use crate::Token;

/// A token that the grammar did not expect, or the end of the text.
pub(crate) struct Unexpected<'a> {
    /// Its position among the tokens.
    pub position: usize,
    pub previous_end: usize,
    token: Option<Token>,
    written: &'a str,
    span: Span,
    starts_line: bool,
    /// Its statement is one that tests something.
    in_condition: bool,
    expected: Vec<String>,
}

impl<'a> Unexpected<'a> {
    pub fn new(
        failure: ParseError<usize, Token, ()>,
        unit: UnitId,
        text: &'a str,
        tokens: &[(usize, Token, usize)],
    ) -> Self {
        let (found, expected) = match failure {
            ParseError::UnrecognizedToken { token, expected } => (Some(token), expected),
            ParseError::UnrecognizedEof { expected, .. } => (None, expected),
            ParseError::ExtraToken { token } => (Some(token), Vec::new()),
            ParseError::InvalidToken { .. } | ParseError::User { .. } => (None, Vec::new()),
        };
        let position = found
            .map_or(tokens.len(), |(start, _, end)| tokens.partition_point(|it| (it.0, it.2) < (start, end)));
        let previous_end = position.checked_sub(1).map_or(0, |before| tokens[before].2);
        let bytes = found.map_or(previous_end..previous_end, |(start, _, end)| start..end);
        let statement =
            tokens[..position].iter().rev().take_while(|(_, token, _)| *token != Token::Semicolon);
        let tests = |word| matches!(word, "when" | "if" | "check" | "condition" | "and" | "or");
        Unexpected {
            in_condition: statement.take(100).filter_map(|(_, token, _)| token.word()).any(tests),
            position,
            previous_end,
            token: found.map(|(_, token, _)| token),
            starts_line: text[previous_end..bytes.start].contains('\n'),
            written: &text[bytes.clone()],
            span: Span::new(unit, bytes),
            expected: expected.iter().map(|terminal| terminal.trim_matches('"').to_owned()).collect(),
        }
    }

    fn expects(&self, terminal: &str) -> bool {
        self.expected.iter().any(|expected| expected == terminal)
    }

    /// The closing token that was left out just before this one, if that is the likely mistake.
    pub fn missing(&self) -> Option<(Token, &'static str)> {
        let statement_ends = self.starts_line || matches!(self.token, None | Some(Token::CloseBrace));
        let closers = [
            (Token::Semicolon, ";", statement_ends && self.token != Some(Token::Unknown)),
            (Token::CloseParen, ")", matches!(self.token, None | Some(Token::Semicolon | Token::OpenBrace))),
            (Token::CloseBracket, "]", matches!(self.token, None | Some(Token::Semicolon))),
            (Token::CloseBrace, "}", self.token.is_none()),
        ];
        closers
            .into_iter()
            .find(|(_, spelling, likely)| *likely && self.expects(spelling))
            .map(|(token, spelling, _)| (token, spelling))
    }

    pub fn missing_diagnostic(&self, spelling: &str) -> Diagnostic {
        let gap = Span::new(self.span.unit, self.previous_end..self.previous_end);
        Diagnostic::new(Code::Syntax, gap, format!("expected `{spelling}`")).label(gap, "add it here").fix(
            format!("Insert `{spelling}`"),
            gap,
            spelling,
        )
    }

    pub fn diagnostic(&self) -> Diagnostic {
        let error = |message: String| Diagnostic::new(Code::Syntax, self.span, message);
        let found = match self.token {
            Some(Token::Unknown) if let Some(error) = not_utf8(self.written, self.span) => return error,
            Some(Token::Unknown) if self.written.starts_with(['“', '”', '„']) => {
                return error("a string stands between straight quotes: `\"`".into());
            }
            Some(Token::Unknown) if self.written.starts_with(['"', '`']) => {
                return error("this quote is never closed".into());
            }
            Some(Token::Unknown) => {
                return error(format!(
                    "`{}` is not part of the language",
                    self.written.chars().take(20).collect::<String>().escape_debug()
                ));
            }
            Some(_) => format!("`{}`", self.written),
            None => "nothing more".into(),
        };
        let unexpected = error(format!("expected {}, found {found}", self.wanted()));
        match self.token {
            Some(Token::Reserved(word)) if self.expects("name") => {
                unexpected.help(format!("`{word}` is a reserved word and cannot be a name"))
            }
            Some(Token::Assign) if self.in_condition => {
                unexpected.help("two values are compared with `==`").fix("Change to `==`", self.span, "==")
            }
            Some(Token::Less | Token::LessEqual | Token::Greater | Token::GreaterEqual | Token::Equal)
                if self.in_condition =>
            {
                unexpected.help("join two comparisons with `and`")
            }
            Some(Token::Arrow | Token::FatArrow) if self.in_condition && !self.expects("=>") => {
                unexpected.help("an implication is written `implies`")
            }
            Some(Token::Slash) => unexpected.help("a comment starts with `//`"),
            Some(Token::Identifier) if !self.expects("name") => {
                unexpected.suggest(self.written, &self.expected)
            }
            _ => unexpected,
        }
    }

    fn wanted(&self) -> String {
        if self.expects("return") {
            return "a statement".into();
        } else if self.expects("integer") && self.expects("(") {
            return "a value".into();
        } else if self.expects("name") {
            return "a name".into();
        } else if self.expects("place") {
            return "a declaration or a statement".into();
        } else if self.expects("take") {
            return "an arc, a guard or another statement of a transition".into();
        }
        // After a value any operator may follow, which is rarely what is missing.
        const CONTINUATIONS: &str =
            "+ - * / % . :: ( [ with .. ..= == != < <= > >= in else and or until implies of for if";
        let continues = |terminal: &str| self.expects("with") && CONTINUATIONS.split(' ').contains(&terminal);
        let mut terminals = self
            .expected
            .iter()
            .filter(|terminal| !continues(terminal))
            .map(|terminal| match terminal.as_str() {
                "string" => "a string".to_owned(),
                _ => format!("`{terminal}`"),
            })
            .collect_vec();
        match terminals.pop() {
            Some(last) if terminals.is_empty() => last,
            Some(last) => format!("{} or {last}", terminals.join(", ")),
            None => "an operator or nothing more".into(),
        }
    }
}

/// The word for an operator of another language, and the error that says so.
pub(crate) fn foreign_operator(written: &str, span: Span) -> Option<(&'static str, Diagnostic)> {
    let word = match written {
        "&&" | "&" => "and",
        "||" | "|" => "or",
        "!" => "not",
        _ => return None,
    };
    let replacement = if word == "not" { "not " } else { word };
    let error = Diagnostic::new(Code::Syntax, span, format!("`{written}` is written `{word}`"));
    Some((word, error.fix(format!("Change to `{word}`"), span, replacement)))
}
