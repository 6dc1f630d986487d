//! Lays out PNS text: indentation, spaces and blank lines. Where a line ends is left to its author.
//!
//! Only the gaps between tokens change, so comments stay and the meaning cannot move. Every result is
//! lexed again to make sure.

mod files;
mod indent;
mod spacing;

use std::ops::Range;

use pnc_source::{Code, Diagnostic, Span, UnitId};
use pnc_syntax::{Token, lex, parse_item, split_items};

pub use crate::files::{files_under, is_pns};
use crate::indent::Nesting;
use crate::spacing::Spacing;

const INDENT: &str = "    ";
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The text laid out, or its syntax errors. Their spans count from the start of the text, as `unit`.
pub fn format(unit: UnitId, text: &str) -> Result<String, Vec<Diagnostic>> {
    let errors = syntax_errors(unit, text);
    if !errors.is_empty() {
        return Err(errors);
    }
    let formatted = lay_out(text);
    if content(&formatted) != content(text) {
        let message = "this file cannot be laid out without changing its meaning";
        return Err(vec![Diagnostic::new(Code::Syntax, Span::new(unit, 0..0), message)]);
    }
    Ok(formatted)
}

fn syntax_errors(unit: UnitId, text: &str) -> Vec<Diagnostic> {
    let of_item = |bytes: Range<usize>| {
        let start = bytes.start;
        parse_item(unit, &text[bytes]).diagnostics.into_iter().map(move |mut error| {
            let shift = |span: &mut Span| {
                *span = Span::new(unit, start + span.start as usize..start + span.end as usize)
            };
            shift(&mut error.span);
            error.labels.iter_mut().for_each(|label| shift(&mut label.span));
            error.fixes.iter_mut().for_each(|fix| shift(&mut fix.span));
            error
        })
    };
    split_items(text).into_iter().flat_map(|item| of_item(item.bytes)).collect()
}

/// All that the compiler sees of a text, and its comments.
fn content(text: &str) -> (Vec<(Token, &str)>, usize) {
    let tokens = lex(text).into_iter().map(|(token, bytes)| (token, text[bytes].trim_end()));
    (tokens.collect(), split_items(text).len())
}

fn line_breaks(gap: &str) -> usize {
    gap.matches(['\n', '\r']).count() - gap.matches("\r\n").count()
}

fn lay_out(text: &str) -> String {
    let is_crlf = text.find('\n').is_some_and(|end| text[..end].ends_with('\r'));
    let newline = if is_crlf { "\r\n" } else { "\n" };
    let mut out = String::from(if text.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK } else { "" });
    let (tokens, mut nesting, mut spacing) = (lex(text), Nesting::default(), Spacing::default());
    let before = [None].into_iter().chain(tokens.iter().map(Some));
    for (previous, (token, bytes)) in before.zip(&tokens) {
        let gap = &text[previous.map_or(0, |(_, bytes)| bytes.end)..bytes.start];
        let is_spaced = *token == Token::Comment || spacing.next(*token, !gap.is_empty());
        match (previous, line_breaks(gap)) {
            (None, _) => {}
            (Some(_), 0) => out.extend(is_spaced.then_some(' ')),
            (Some((previous, _)), breaks) => {
                let is_blank = breaks > 1 && previous.nesting() <= 0 && token.nesting() >= 0;
                out += &newline.repeat(1 + usize::from(is_blank));
                out += &INDENT.repeat(nesting.start_line(*token));
            }
        }
        nesting.pass(*token);
        out += text[bytes.clone()].trim_end();
    }
    out + if tokens.is_empty() { "" } else { newline }
}
