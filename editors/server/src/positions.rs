//! Between bytes and paths, and the protocol's UTF-16 positions and URIs.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lsp_types::{Position, TextDocumentContentChangeEvent, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use pnc_source::SourceFile;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub fn position(source: &SourceFile, offset: usize) -> Position {
    let line = source.line_of(offset);
    let before = &source.text()[source.line(line).start..offset];
    let column = if before.is_ascii() { before.len() } else { before.encode_utf16().count() };
    Position::new(line as u32, column as u32)
}

pub fn range(source: &SourceFile, bytes: Range<usize>) -> lsp_types::Range {
    lsp_types::Range::new(position(source, bytes.start), position(source, bytes.end))
}

/// A position past the end of its line means that end, as the protocol says.
pub fn offset(source: &SourceFile, position: Position) -> usize {
    let line = source.line(position.line as usize);
    let (text, mut units) = (source.text()[line.clone()].trim_end_matches(['\r', '\n']), 0);
    let reached = text.char_indices().find(|(_, character)| {
        units += character.len_utf16();
        units > position.character as usize
    });
    line.start + reached.map_or(text.len(), |(byte, _)| byte)
}

pub fn edited(source: Arc<SourceFile>, change: TextDocumentContentChangeEvent) -> Arc<SourceFile> {
    let Some(range) = change.range else { return SourceFile::new("", change.text) };
    let (text, start, end) = (source.text(), offset(&source, range.start), offset(&source, range.end));
    SourceFile::new("", [&text[..start], &change.text, &text[end.max(start)..]].concat())
}

/// A buffer that is no file gets a path at which there is nothing else.
pub fn path_of(uri: &Uri) -> PathBuf {
    let Some(rest) = uri.as_str().strip_prefix("file:") else {
        return Path::new("/unsaved").join(utf8_percent_encode(uri.as_str(), NON_ALPHANUMERIC).to_string());
    };
    let local = rest.strip_prefix("//localhost").or(rest.strip_prefix("//")).filter(|it| it.starts_with('/'));
    let path = percent_decode_str(local.unwrap_or(rest)).decode_utf8_lossy();
    let has_drive = cfg!(windows) && path.get(2..3) == Some(":");
    path[usize::from(has_drive)..].into()
}

pub fn uri_of(path: &Path) -> Uri {
    let mut path = path.to_string_lossy().into_owned();
    if cfg!(windows) {
        path = path.replace(r"\\?\UNC\", r"\\").replace(r"\\?\", "").replace('\\', "/");
    }
    let authority = if path.starts_with("//") {
        ""
    } else if path.starts_with('/') {
        "//"
    } else {
        "///"
    };
    format!("file:{authority}{}", utf8_percent_encode(&path, ESCAPED)).parse().expect("all else is escaped")
}
