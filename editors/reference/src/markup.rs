//! Source text and comments as HTML. Whatever the user wrote stays text.

use std::ops::Range;

use pnc_formats::escaped;
use pnc_source::Span;
use pnc_syntax::{Token, lex};
use pulldown_cmark::{Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use pulldown_cmark_escape::escape_href;
use rustc_hash::FxHashMap;

use crate::contents::Item;

/// By the span of a name in its declaration.
pub(crate) type Anchors<'a> = FxHashMap<Span, &'a str>;

pub(crate) fn link(anchor: &str, text: &str) -> String {
    let mut target = String::new();
    escape_href(&mut target, anchor).expect("a string takes any text");
    format!("<a href=\"#{target}\">{}</a>", escaped(text))
}

/// A part of an item, coloured and linked.
pub(crate) fn code(item: &Item, bytes: Range<usize>, anchors: &Anchors) -> String {
    let (text, mut html, mut written) = (&item.text[bytes.clone()], String::new(), 0);
    for (token, own) in lex(text) {
        let start = (bytes.start + own.start) as u32;
        let mention =
            item.mentions.binary_search_by_key(&start, |it| it.span.start).map(|at| &item.mentions[at]);
        let word = &text[own.clone()];
        let styled = |tag: &str| format!("<{tag}>{}</{tag}>", escaped(word));
        html += &escaped(&text[written..own.start]);
        html += &match (mention.map(|it| anchors.get(&it.meaning.target)), token) {
            (Ok(Some(anchor)), _) => link(anchor, word),
            (Err(_), Token::Reserved(_) | Token::Contextual(_) | Token::GridStart) => styled("b"),
            (_, Token::Comment) => styled("i"),
            _ => escaped(word).into(),
        };
        written = own.end;
    }
    format!("<pre>{html}</pre>\n")
}

/// Markdown, without HTML of its own, pictures, or links that do anything but open a page.
pub(crate) fn prose(markdown: &str) -> String {
    let is_web = |address: &str| ["https://", "http://", "#"].iter().any(|start| address.starts_with(start));
    let mut is_linked = false;
    let events = Parser::new_ext(markdown, Options::ENABLE_TABLES).filter_map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
        Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => None,
        Event::Start(Tag::Link { ref dest_url, .. }) => {
            is_linked = is_web(dest_url);
            is_linked.then_some(event)
        }
        Event::End(TagEnd::Link) => is_linked.then_some(event),
        Event::Start(Tag::Heading { id, classes, attrs, .. }) => {
            Some(Event::Start(Tag::Heading { level: HeadingLevel::H4, id, classes, attrs }))
        }
        Event::End(TagEnd::Heading(_)) => Some(Event::End(TagEnd::Heading(HeadingLevel::H4))),
        other => Some(other),
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}
