//! How deep each line is indented: one level for the brackets that a line leaves open, and one for the
//! further lines of a statement.

use pnc_syntax::Token;

/// The words of statements that end with their block, and not with `;`.
const BLOCK_WORDS: &[&str] = &[
    "atomic",
    "automaton",
    "component",
    "else",
    "extend",
    "fn",
    "for",
    "if",
    "interface",
    "loop",
    "module",
    "passive",
    "provides",
    "receive",
    "run",
    "scenario",
    "select",
    "state",
    "test",
    "transition",
    "when",
    "while",
];

#[derive(Clone, Copy)]
struct Statement {
    level: usize,
    /// None while only `pub` has been seen.
    has_block: Option<bool>,
}

/// What lies between two brackets, or the whole file.
#[derive(Default)]
struct Frame {
    /// The level of the statements or items in it.
    level: usize,
    /// Whether commas part its items.
    is_list: bool,
    unfinished: Option<Statement>,
}

#[derive(Default)]
pub struct Nesting {
    frame: Frame,
    outer: Vec<Frame>,
    line_level: usize,
    previous: Option<Token>,
}

impl Nesting {
    /// The level of a line that starts with this token.
    pub fn start_line(&mut self, first: Token) -> usize {
        let Frame { level, unfinished, .. } = self.frame;
        self.line_level = match unfinished {
            _ if first.nesting() < 0 => level.saturating_sub(1),
            Some(Statement { has_block: Some(true), .. }) if first == Token::OpenBrace => level,
            Some(_) => level + 1,
            None => level,
        };
        self.line_level
    }

    pub fn pass(&mut self, token: Token) {
        match token {
            Token::Comment => return,
            Token::Semicolon => self.frame.unfinished = None,
            Token::Comma if self.frame.is_list => self.frame.unfinished = None,
            _ if token.nesting() < 0 => {
                self.frame = self.outer.pop().unwrap_or_default();
                self.frame.unfinished.take_if(|it| token == Token::CloseBrace && it.has_block == Some(true));
            }
            _ => self.extend_statement(token),
        }
        self.previous = Some(token);
    }

    fn extend_statement(&mut self, token: Token) {
        let fresh = Statement { level: self.line_level, has_block: None };
        let statement = self.frame.unfinished.get_or_insert(fresh);
        if token != Token::Reserved("pub") {
            statement.has_block.get_or_insert(token.word().is_some_and(|word| BLOCK_WORDS.contains(&word)));
        }
        if token.nesting() > 0 {
            let is_list = token != Token::OpenBrace
                || matches!(self.previous, Some(Token::Colons | Token::Reserved("enum" | "record")));
            let is_body = !is_list && statement.has_block == Some(true);
            let level = 1 + if is_body { statement.level } else { self.line_level };
            self.outer.push(std::mem::replace(&mut self.frame, Frame { level, is_list, unfinished: None }));
        }
    }
}
