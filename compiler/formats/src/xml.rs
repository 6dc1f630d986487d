//! An XML document as a flat list of elements that point into its text.
//!
//! Nothing here recurses, expands an entity of the file's own, or opens another file.

use std::borrow::Cow;
use std::ops::Range;

use pnc_source::{Code, Diagnostic, Span, UnitId};
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion, escape};

use crate::Result;

/// Leaves room in 32 bits for a second, unescaped copy of the text.
const MAX_BYTES: usize = i32::MAX as usize;
const MAX_DEPTH: usize = 100_000;
const MAX_ATTRIBUTES: usize = 100;

pub struct Document<'a> {
    unit: UnitId,
    /// The code of the errors that its elements give.
    malformed: Code,
    source: &'a str,
    /// The strings that differ from their spelling in the source.
    unescaped: String,
    /// In document order, so that the descendants of an element follow it.
    entries: Vec<Entry>,
    attributes: Vec<(Piece, Piece)>,
}

/// A range of the source, or of the unescaped strings as if they followed it.
#[derive(Clone, Copy, Default)]
struct Piece(u32, u32);

struct Entry {
    start_tag: Piece,
    name: Piece,
    text: Piece,
    first_attribute: u32,
    /// The position that follows its last descendant.
    after: u32,
}

impl<'a> Document<'a> {
    pub fn parse(unit: UnitId, source: &'a str, malformed: Code) -> Result<Document<'a>> {
        let (unescaped, entries, attributes) = Default::default();
        let mut document = Document { unit, malformed, source, unescaped, entries, attributes };
        if source.len() > MAX_BYTES {
            return Err(Diagnostic::new(
                Code::Limit,
                Span::new(unit, 0..0),
                "the file passes the limit of 2 GiB",
            ));
        }
        document.read()?;
        if document.entries.is_empty() {
            return Err(document.ill_formed(0..0, "it has no element"));
        }
        let root = document.root();
        if root.end() < document.entries.len() {
            return Err(
                Element { position: root.end(), ..root }.error("an XML file has only one outermost element")
            );
        }
        Ok(document)
    }

    pub fn root(&self) -> Element<'_> {
        Element { document: self, position: 0 }
    }

    fn read(&mut self) -> Result<()> {
        let body = self.source.trim_start_matches('\u{feff}');
        let offset = self.source.len() - body.len();
        let mut reader = Reader::from_str(body);
        let mut open: Vec<(usize, Cow<str>)> = Vec::new();
        loop {
            // Half of all events would be indentation. After an entity, a space is part of the text.
            reader.config_mut().trim_text_start = open.last().is_none_or(|(_, text)| text.is_empty());
            let rest = &self.source.as_bytes()[offset + reader.buffer_position() as usize..];
            let rest = if reader.config().trim_text_start { rest.trim_ascii_start() } else { rest };
            let event = reader.read_event();
            let end = offset + reader.buffer_position() as usize;
            let bytes = end.min(self.source.len() - rest.len())..end;
            let characters = match event.map_err(|error| self.rejected(bytes.clone(), &error))? {
                Event::Start(_) if open.len() == MAX_DEPTH => {
                    return Err(self.limit(bytes, format!("{MAX_DEPTH} nested elements")));
                }
                Event::Start(tag) => {
                    open.push((self.add(&tag, bytes)?, Cow::Borrowed("")));
                    continue;
                }
                Event::Empty(tag) => {
                    self.add(&tag, bytes)?;
                    continue;
                }
                Event::End(_) => {
                    let (position, text) = open.pop().expect("the reader pairs the tags");
                    self.entries[position].text = self.keep(text.trim());
                    self.entries[position].after = self.entries.len() as u32;
                    continue;
                }
                Event::Text(text) => text.into_inner(),
                Event::CData(text) => text.into_inner(),
                Event::GeneralRef(name) => escape::unescape(&self.source[end - name.len() - 2..end])
                    .map_err(|error| self.rejected(bytes.clone(), &error))?,
                Event::DocType(declarations) if declarations.contains("<!") => {
                    let message = "entities and other declarations inside a `DOCTYPE` are not read";
                    return Err(Diagnostic::new(self.malformed, Span::new(self.unit, bytes), message));
                }
                Event::Eof => break,
                _ => continue,
            };
            match open.last_mut() {
                Some((_, text)) if text.is_empty() => *text = characters,
                Some((_, text)) => text.to_mut().push_str(&characters),
                None if characters.is_empty() => {}
                None => {
                    return Err(
                        self.ill_formed(bytes.start..bytes.start, "it has text outside every element")
                    );
                }
            }
        }
        open.last().map_or(Ok(()), |&(position, _)| {
            let unclosed = Element { document: self, position };
            Err(unclosed.error(format!("the file ends before `<{}>` is closed", unclosed.name())))
        })
    }

    fn add(&mut self, tag: &BytesStart, bytes: Range<usize>) -> Result<usize> {
        let first = self.attributes.len();
        // The library's check for repeated attributes allocates for every element.
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute.map_err(|error| self.rejected(bytes.clone(), &error))?;
            let (key, earlier) = (attribute.key.into_inner(), &self.attributes[first..]);
            if earlier.len() == MAX_ATTRIBUTES {
                return Err(self.limit(bytes, format!("{MAX_ATTRIBUTES} attributes on one element")));
            }
            if earlier.iter().any(|&(other, _)| self.is(other, key)) {
                return Err(self.ill_formed(bytes, format!("the attribute `{key}` is given twice")));
            }
            let value = attribute.normalized_value(XmlVersion::Implicit1_0);
            let value = value.map_err(|error| self.rejected(bytes.clone(), &error))?;
            let pair = (self.keep(key), self.keep(&value));
            self.attributes.push(pair);
        }
        let (name, position) = (self.keep(tag.local_name().into_inner()), self.entries.len());
        self.entries.push(Entry {
            start_tag: Piece(bytes.start as u32, bytes.end as u32),
            name,
            text: Piece::default(),
            first_attribute: first as u32,
            after: position as u32 + 1,
        });
        Ok(position)
    }

    #[inline]
    fn keep(&mut self, string: &str) -> Piece {
        if string.is_empty() {
            return Piece::default();
        }
        let mut start = string.as_ptr().addr().wrapping_sub(self.source.as_ptr().addr());
        if start >= self.source.len() {
            start = self.source.len() + self.unescaped.len();
            self.unescaped.push_str(string);
        }
        Piece(start as u32, (start + string.len()) as u32)
    }

    #[inline]
    fn string(&self, Piece(start, end): Piece) -> &str {
        let (start, end) = (start as usize, end as usize);
        match start.checked_sub(self.source.len()) {
            None => &self.source[start..end],
            Some(start) => &self.unescaped[start..end - self.source.len()],
        }
    }

    #[inline]
    fn is(&self, piece: Piece, string: &str) -> bool {
        (piece.1 - piece.0) as usize == string.len() && self.string(piece) == string
    }

    /// The library's own errors say little; their sources say what is wrong.
    fn rejected(&self, bytes: Range<usize>, error: &dyn std::error::Error) -> Diagnostic {
        self.ill_formed(bytes, error.source().unwrap_or(error))
    }

    fn ill_formed(&self, bytes: Range<usize>, cause: impl std::fmt::Display) -> Diagnostic {
        let message = format!("the file is not well-formed XML: {cause}");
        Diagnostic::new(self.malformed, Span::new(self.unit, bytes), message)
    }

    fn limit(&self, bytes: Range<usize>, limit: String) -> Diagnostic {
        Diagnostic::new(
            Code::Limit,
            Span::new(self.unit, bytes),
            format!("the file passes the limit of {limit}"),
        )
    }
}

#[derive(Clone, Copy)]
pub struct Element<'d> {
    document: &'d Document<'d>,
    position: usize,
}

impl<'d> Element<'d> {
    fn entry(self) -> &'d Entry {
        &self.document.entries[self.position]
    }

    fn end(self) -> usize {
        self.entry().after as usize
    }

    /// Without a namespace prefix.
    pub fn name(self) -> &'d str {
        self.document.string(self.entry().name)
    }

    #[inline]
    pub fn is(self, name: &str) -> bool {
        self.document.is(self.entry().name, name)
    }

    /// The text directly inside it, trimmed.
    pub fn text(self) -> &'d str {
        self.document.string(self.entry().text)
    }

    /// Its start tag.
    pub fn span(self) -> Span {
        let Piece(start, end) = self.entry().start_tag;
        Span { unit: self.document.unit, start, end }
    }

    /// Its text, if that stands in the source as it is, or else its start tag.
    pub fn text_span(self) -> Span {
        let Piece(start, end) = self.entry().text;
        let is_written = start < end && end as usize <= self.document.source.len();
        if is_written { Span { start, end, ..self.span() } } else { self.span() }
    }

    fn attribute_pieces(self) -> &'d [(Piece, Piece)] {
        let Document { entries, attributes, .. } = self.document;
        let end =
            entries.get(self.position + 1).map_or(attributes.len(), |next| next.first_attribute as usize);
        &attributes[self.entry().first_attribute as usize..end]
    }

    pub fn attribute_names(self) -> impl Iterator<Item = &'d str> {
        self.attribute_pieces().iter().map(|&(key, _)| self.document.string(key))
    }

    #[inline]
    pub fn attribute(self, name: &str) -> Option<&'d str> {
        let found = self.attribute_pieces().iter().find(|&&(key, _)| self.document.is(key, name));
        found.map(|&(_, value)| self.document.string(value))
    }

    #[inline]
    pub fn required(self, attribute: &str) -> Result<&'d str> {
        let missing = || self.error(format!("`<{}>` needs the attribute `{attribute}`", self.name()));
        self.attribute(attribute).ok_or_else(missing)
    }

    #[inline]
    pub fn children(self) -> Children<'d> {
        Children { next: Element { position: self.position + 1, ..self }, end: self.end() }
    }

    #[inline]
    pub fn child(self, name: &str) -> Option<Element<'d>> {
        self.children().find(|child| child.is(name))
    }

    /// Like [`Element::child`], where a second one would contradict the first.
    #[inline]
    pub fn unique_child(self, name: &str) -> Result<Option<Element<'d>>> {
        let mut named = self.children().filter(|child| child.is(name));
        match (named.next(), named.next()) {
            (_, Some(second)) => Err(second.error(format!("`<{name}>` is given twice"))),
            (first, None) => Ok(first),
        }
    }

    pub fn only_child(self) -> Result<Element<'d>> {
        self.exactly(self.children()).map(|[child]| child)
    }

    /// Its operands, which must be as many as the caller takes apart.
    pub fn exactly<const N: usize>(self, operands: impl IntoIterator<Item = Self>) -> Result<[Self; N]> {
        let (mut array, mut found) = ([self; N], 0);
        for operand in operands {
            if let Some(slot) = array.get_mut(found) {
                *slot = operand;
            }
            found += 1;
        }
        let wanted = || pnc_source::counted(N, "element");
        let wrong = || self.error(format!("`<{}>` needs {} inside it, not {found}", self.name(), wanted()));
        if found == N { Ok(array) } else { Err(wrong()) }
    }

    /// Itself, and all the elements inside it.
    pub fn subtree(self) -> impl Iterator<Item = Element<'d>> {
        (self.position..self.end()).map(move |position| Element { position, ..self })
    }

    /// About how many bytes it takes, with all that is inside it.
    pub fn length(self) -> usize {
        (self.document.entries[self.end() - 1].start_tag.1 - self.entry().start_tag.0) as usize
    }

    pub fn error(self, message: impl Into<String>) -> Diagnostic {
        self.diagnostic(self.document.malformed, message)
    }

    pub fn diagnostic(self, code: Code, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(code, self.span(), message)
    }
}

#[derive(Clone)]
pub struct Children<'d> {
    next: Element<'d>,
    end: usize,
}

impl<'d> Iterator for Children<'d> {
    type Item = Element<'d>;

    #[inline]
    fn next(&mut self) -> Option<Element<'d>> {
        let child = (self.next.position < self.end).then_some(self.next)?;
        self.next.position = child.end();
        Some(child)
    }
}

/// The operands of an associative operator, however the file groups them.
///
/// Tools write a long sum as pairs within pairs, which is no reason to recurse.
pub fn ungrouped<'d>(
    operator: Element<'d>,
    operand: impl Fn(Element<'d>) -> Result<Element<'d>>,
) -> Result<Vec<Element<'d>>> {
    let (mut operands, mut open) = (Vec::new(), vec![operator.children()]);
    while let Some(children) = open.last_mut() {
        match children.next().map(&operand).transpose()? {
            Some(group) if group.is(operator.name()) => open.push(group.children()),
            Some(other) => operands.push(other),
            None => drop(open.pop()),
        }
    }
    Ok(operands)
}

/// A user's text in a message, cut short if it is long.
pub fn quoted(text: &str) -> String {
    let shown = &text[..text.floor_char_boundary(100)];
    format!("`{}{}`", shown.replace(char::is_control, " "), if shown.len() < text.len() { "…" } else { "" })
}
