//! Cuts a file into its top-level items, whether or not they are well formed.

use std::iter::zip;
use std::ops::Range;
use std::sync::Arc;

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

impl Item {
    /// The bytes of its name, counted from its start.
    pub fn name_in_item(&self) -> Range<usize> {
        self.name_bytes.start - self.bytes.start..self.name_bytes.end - self.bytes.start
    }
}

type Lexeme = (Token, Range<usize>);

pub fn split_items(text: &str) -> Vec<Item> {
    Outline::of(text.into()).items
}

/// The items of a text that is being edited. Only those near an edit are looked for again.
#[derive(Default)]
pub struct Outline {
    text: Arc<str>,
    items: Vec<Item>,
    open_braces: i32,
}

impl Outline {
    fn of(text: Arc<str>) -> Outline {
        let tokens = code(&text, 0..text.len());
        let open_braces = open_braces(&tokens);
        Outline { items: split(&text, &tokens, open_braces == 0), open_braces, text }
    }

    /// What `split_items` gives, and the positions of those items whose text may be new.
    pub fn items_of(&mut self, text: Arc<str>) -> (&[Item], Range<usize>) {
        let mended = if self.items.is_empty() { None } else { self.mend(&text) };
        if mended.is_none() {
            *self = Outline::of(text);
        }
        (&self.items, mended.unwrap_or(0..self.items.len()))
    }

    /// None if the edit has effects far from where it is.
    fn mend(&mut self, text: &Arc<str>) -> Option<Range<usize>> {
        /// Whether an item starts depends on so many tokens, and an item has at least one.
        const MARGIN: usize = 3;
        let changed = changed_lines(self.text.as_bytes(), text.as_bytes());
        let items_before = |byte: usize| self.items.partition_point(|item| item.bytes.start < byte);
        let (first, kept) = (items_before(changed.start).saturating_sub(MARGIN), items_before(changed.end));
        let start = if first == 0 { 0 } else { self.items[first].bytes.start };
        let end = self.items.get(kept + MARGIN).map_or(self.text.len(), |item| item.bytes.start);
        let moved = |bytes: &Range<usize>| {
            bytes.start + text.len() - self.text.len()..bytes.end + text.len() - self.text.len()
        };
        let tokens = code(text, start..moved(&(end..end)).end);
        let braces = self.open_braces + open_braces(&tokens) - open_braces(&code(&self.text, start..end));
        if (braces == 0) != (self.open_braces == 0) {
            return None;
        }
        let mut found = split(text, &tokens, braces == 0);
        for item in &mut self.items[kept..] {
            (item.bytes, item.name_bytes) = (moved(&item.bytes), moved(&item.name_bytes));
        }
        if let Some(next) = self.items.get(kept) {
            found.truncate(found.iter().position(|item| item == next)?);
        }
        let mended = first..first + found.len();
        self.items.splice(first..kept, found);
        (self.text, self.open_braces) = (text.clone(), braces);
        Some(mended)
    }
}

/// Whole lines of the old text, outside which the new one is the same. No token goes past its line.
fn changed_lines(old: &[u8], new: &[u8]) -> Range<usize> {
    const STRIDE: usize = 64;
    let same = zip(old.chunks_exact(STRIDE), new.chunks_exact(STRIDE));
    let start = same.take_while(|(old, new)| old == new).count() * STRIDE;
    let same = zip(old[start..].rchunks_exact(STRIDE), new[start..].rchunks_exact(STRIDE));
    let end = old.len() - same.take_while(|(old, new)| old == new).count() * STRIDE;
    let line_start = old[..start].iter().rposition(|&byte| byte == b'\n').unwrap_or(0);
    line_start..old[end..].iter().position(|&byte| byte == b'\n').map_or(old.len(), |more| end + more)
}

/// The tokens in a part of a text, without comments. None of them depends on what follows it.
fn code(text: &str, part: Range<usize>) -> Vec<Lexeme> {
    let tokens = lex(&text[part.clone()]).into_iter().filter(|(token, _)| *token != Token::Comment);
    let plain = |token| if token == Token::GridStart { Token::Identifier } else { token };
    tokens.map(|(token, bytes)| (plain(token), part.start + bytes.start..part.start + bytes.end)).collect()
}

fn open_braces(tokens: &[Lexeme]) -> i32 {
    let braces = tokens.iter().filter(|(token, _)| matches!(token, Token::OpenBrace | Token::CloseBrace));
    braces.map(|(token, _)| token.nesting()).sum()
}

/// `balanced` says whether the whole text closes as many braces as it opens.
fn split(text: &str, tokens: &[Lexeme], balanced: bool) -> Vec<Item> {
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
