//! The records of a recorded run, one at a time, whatever their format.

mod fcd;
mod feed;
mod lines;
mod sheet;

use std::io::{self, BufReader, Read};
use std::path::Path;

use pnc_core::Control;
use pnc_sheet::is_heading;

/// No record may be longer, so that a file of another kind does not fill the memory.
const MOST_BYTES: u64 = 1 << 20;

pub(crate) struct Record {
    pub line: u64,
    /// One for each column that is asked for. It is empty where the record has none.
    pub cells: Vec<String>,
}

pub(crate) trait Source {
    /// The next record, with the cells under these headings. They are the same for all records.
    fn next(&mut self, wanted: &[String]) -> Result<Option<Record>, String>;
}

pub(crate) struct Records {
    /// Those of the file, or of its first records.
    pub headings: Vec<String>,
    pub decimal_mark: Option<char>,
    /// It comes from SUMO, whose lanes are called `edge_number`.
    pub has_lanes: bool,
    pub source: Box<dyn Source>,
}

type Text = BufReader<Tidy>;

fn unreadable(cause: io::Error) -> String {
    format!("it cannot be read: {cause}")
}

/// Ends each line with a line feed alone, and fails on a record that has no end in sight.
struct Tidy {
    inner: Box<dyn Read>,
    previous: u8,
    /// The bytes that have been read since a record began.
    spent: u64,
}

impl Tidy {
    fn begin_record(&mut self) {
        self.spent = 0;
    }
}

impl Read for Tidy {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.spent > MOST_BYTES {
            let limit = MOST_BYTES >> 20;
            return Err(io::Error::other(format!(
                "a record is longer than {limit} MB, or a quote is never closed"
            )));
        }
        let (count, mut kept) = (self.inner.read(buffer)?, 0);
        self.spent += count as u64;
        if buffer[..count].contains(&0) {
            return Err(io::Error::other("it has a NUL byte, which no text has"));
        }
        for at in 0..count {
            let byte = buffer[at];
            if (std::mem::replace(&mut self.previous, byte), byte) != (b'\r', b'\n') {
                buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += 1;
            }
        }
        if kept == 0 && count > 0 { self.read(buffer) } else { Ok(kept) }
    }
}

impl Records {
    /// The format shows in how the lines begin. `is_header` tells the headings of a sheet from titles above them.
    pub fn open(
        path: &Path,
        is_header: &dyn Fn(&[String]) -> bool,
        control: &Control,
    ) -> Result<Records, String> {
        let bytes = feed::Feed::open(path, control).map_err(unreadable)?;
        let (mut text, mut head) = (encoding_rs_io::DecodeReaderBytes::new(bytes), Vec::new());
        text.by_ref().take(sheet::HEAD_BYTES).read_to_end(&mut head).map_err(unreadable)?;
        if let [0x1f, 0x8b, ..] | [b'P', b'K', 3, 4, ..] = head[..] {
            return Err("it is packed; unpack it, or save it as CSV".into());
        }
        pnc_source::Decoded::of(&head)?;
        let inner = Box::new(io::Cursor::new(head.clone()).chain(text).chain(&b"\n"[..]));
        let whole = BufReader::new(Tidy { inner, previous: 0, spent: 0 });
        match head.trim_ascii_start() {
            [] => Err("it is empty".into()),
            [b'<', ..] => fcd::open(whole),
            [b'[', rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => {
                Err("it is a JSON array; write one object on each line".into())
            }
            start if start[0] == b'{' || start.windows(3).any(|it| it == b"\n{\"") => lines::open(whole),
            _ => sheet::open(&head, whole, is_header),
        }
    }

    /// The file's own heading for a name.
    pub fn heading(&self, name: &str) -> Result<Option<&String>, String> {
        let mut found =
            self.headings.iter().filter(|heading| heading.as_str() == name || is_heading(heading, name));
        match (found.next(), found.next()) {
            (_, Some(_)) => Err(format!("two columns are called `{name}`")),
            (only, None) => Ok(only),
        }
    }
}
