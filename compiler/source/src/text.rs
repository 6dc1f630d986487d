//! Files and spans.
//!
//! A span counts from the start of its unit (one top-level item), not of its file, so an edit
//! leaves the spans of all other items, and whatever was computed from them, unchanged.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

crate::index_type!(
    /// A stretch of a file that spans count from. Unit 0 is no place at all.
    pub UnitId
);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub unit: UnitId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// The span of something that nobody wrote.
    pub const NONE: Span = Span { unit: UnitId(0), start: 0, end: 0 };

    pub fn new(unit: UnitId, bytes: Range<usize>) -> Span {
        Span { unit, start: bytes.start as u32, end: bytes.end as u32 }
    }

    pub fn to(self, last: Span) -> Span {
        Span { end: last.end, ..self }
    }

    pub fn contains(self, inner: Span) -> bool {
        self.unit == inner.unit && self.start <= inner.start && inner.end <= self.end
    }

    pub fn bytes(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Debug)]
pub struct SourceFile {
    path: PathBuf,
    text: Arc<str>,
    line_starts: OnceLock<Vec<usize>>,
}

impl SourceFile {
    pub fn new(path: impl Into<PathBuf>, text: impl Into<Arc<str>>) -> Arc<SourceFile> {
        Arc::new(SourceFile { path: path.into(), text: text.into(), line_starts: OnceLock::new() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn text(&self) -> &Arc<str> {
        &self.text
    }

    pub fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let bytes = self.text.as_bytes();
            let is_last = |at: &usize| bytes[*at] == b'\n' || bytes.get(at + 1) != Some(&b'\n');
            let ends = memchr::memchr2_iter(b'\n', b'\r', bytes).filter(is_last);
            std::iter::once(0).chain(ends.map(|at| at + 1)).collect()
        })
    }

    /// The line that holds a byte, from 0.
    pub fn line_of(&self, offset: usize) -> usize {
        self.line_starts().partition_point(|&start| start <= offset) - 1
    }

    /// The bytes of a line, with its end.
    pub fn line(&self, line: usize) -> Range<usize> {
        let start = |line: usize| self.line_starts().get(line).copied().unwrap_or(self.text.len());
        start(line)..start(line + 1)
    }

    /// The line and the column in characters of a byte, both from 1.
    pub fn position(&self, offset: usize) -> (usize, usize) {
        let line = self.line_of(offset);
        (line + 1, self.text[self.line(line).start..offset].chars().count() + 1)
    }
}

/// A span that has been traced to its file.
#[derive(Clone, Debug)]
pub struct Located<'a> {
    pub file: &'a Arc<SourceFile>,
    pub bytes: Range<usize>,
}

impl<'a> Located<'a> {
    pub fn text(&self) -> &'a str {
        &self.file.text[self.bytes.clone()]
    }

    pub fn position(&self) -> (usize, usize) {
        self.file.position(self.bytes.start)
    }
}

/// Where each unit lies, at one moment.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    units: HashMap<UnitId, (Arc<SourceFile>, usize)>,
}

impl Sources {
    pub fn place(&mut self, unit: UnitId, file: Arc<SourceFile>, offset: usize) {
        self.units.insert(unit, (file, offset));
    }

    /// Adds a whole file as a unit of its own.
    pub fn add(&mut self, file: Arc<SourceFile>) -> UnitId {
        let unit = UnitId(self.units.keys().map(|unit| unit.0).max().unwrap_or(0) + 1);
        self.place(unit, file, 0);
        unit
    }

    pub fn locate(&self, span: Span) -> Option<Located<'_>> {
        let (file, offset) = self.units.get(&span.unit)?;
        let byte = |at: u32| file.text.floor_char_boundary(offset + at as usize);
        Some(Located { file, bytes: byte(span.start)..byte(span.end) })
    }

    /// The text under a span, on one line.
    pub fn quote(&self, span: Span) -> Option<String> {
        let lines = self.locate(span)?.text().lines();
        let code = lines.map(|line| line.split_once("//").map_or(line, |(code, _)| code).trim());
        Some(code.collect::<Vec<_>>().join(" "))
    }
}
