//! The records of a recorded run, one at a time, whatever their format.

mod fcd;
mod lines;
mod sheet;

use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use pnc_sheet::is_heading;

/// No record may be longer, so that a file of another kind does not fill the memory.
const MOST_BYTES: u64 = 1 << 20;

pub(crate) struct Record {
    pub line: u64,
    /// One for each column that is asked for. It is empty where the record has none.
    pub cells: Vec<String>,
}

pub(crate) trait Source {
    /// The next record, with the cells under these headings.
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

type Text = BufReader<Box<dyn Read>>;

fn unreadable(cause: io::Error) -> String {
    format!("it cannot be read: {cause}")
}

/// Ends each line with a line feed alone, and fails on one that has no end in sight.
struct Tidy<R> {
    inner: R,
    previous: u8,
    since_end: u64,
}

impl<R: Read> Read for Tidy<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (count, mut kept) = (self.inner.read(buffer)?, 0);
        for at in 0..count {
            let byte = buffer[at];
            self.since_end = if b"\r\n>".contains(&byte) { 0 } else { self.since_end + 1 };
            if (std::mem::replace(&mut self.previous, byte), byte) != (b'\r', b'\n') {
                buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += 1;
            }
        }
        match kept {
            _ if self.since_end > MOST_BYTES => {
                Err(io::Error::other(format!("a line is longer than {} MB", MOST_BYTES >> 20)))
            }
            0 if count > 0 => self.read(buffer),
            _ => Ok(kept),
        }
    }
}

impl Records {
    /// The format shows in the first character. `is_header` tells the headings of a sheet from titles above them.
    pub fn open(path: &Path, is_header: &dyn Fn(&[String]) -> bool) -> Result<Records, String> {
        let bytes: Box<dyn Read> = match path == Path::new("-") {
            true => Box::new(io::stdin()),
            false => Box::new(std::fs::File::open(path).map_err(unreadable)?),
        };
        let inner = encoding_rs_io::DecodeReaderBytes::new(bytes);
        let mut text: Text = BufReader::new(Box::new(Tidy { inner, previous: 0, since_end: 0 }));
        let mut head = Vec::new();
        text.by_ref().take(sheet::HEAD_BYTES).read_to_end(&mut head).map_err(unreadable)?;
        let whole: Text =
            BufReader::new(Box::new(io::Cursor::new(head.clone()).chain(text).chain(&b"\n"[..])));
        match head.trim_ascii_start() {
            [] => Err("it is empty".into()),
            [b'<', ..] => fcd::open(whole),
            [b'{', ..] => lines::open(whole),
            [0x1f, 0x8b, ..] | [b'P', b'K', 3, 4, ..] => {
                Err("it is packed; unpack it, or save it as CSV".into())
            }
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

fn next_line(text: &mut Text) -> Result<Option<String>, String> {
    let mut line = Vec::new();
    Ok((text.read_until(b'\n', &mut line).map_err(unreadable)? > 0)
        .then(|| String::from_utf8_lossy(&line).into()))
}
