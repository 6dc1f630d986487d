//! Reads CSV as spreadsheets save it: with commas, semicolons or tabs, decimal commas, titles above
//! the headings, and blank rows.

mod cells;

use itertools::Itertools;
use pnc_net::{Name, Type, Value};
use pnc_source::{Code, Diagnostic, Span, UnitId, not_utf8};

pub use crate::cells::{decimal_mark, parse_value};

pub const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
pub const HIDDEN_ROWS: &str =
    "a quoted cell goes on over lines that look like rows; remove its quotes or its line breaks";

pub struct Row {
    /// Without the empty ones at its end.
    cells: Vec<Name>,
    /// That of its first line.
    pub span: Span,
    may_hide_rows: bool,
}

pub struct Sheet {
    header: Row,
    rows: Vec<Row>,
    /// The mark that is decimal in a number such as `1,234`, if the file tells.
    decimal_mark: Option<char>,
}

impl Row {
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(Code::Table, self.span, message)
    }

    fn has_heading(&self, name: &str) -> bool {
        self.cells.iter().any(|cell| is_heading(cell, name))
    }
}

impl Sheet {
    /// The table under the first row that has all these headings and at least so many `more`, if there is
    /// such a row.
    pub fn read(unit: UnitId, text: &str, wanted: &[&str], more: usize) -> Result<Option<Sheet>, Diagnostic> {
        let is_header = |row: &Row| {
            row.cells.len() >= wanted.len() + more && wanted.iter().all(|name| row.has_heading(name))
        };
        let table = |delimiter| {
            let mut rows = rows(unit, text, delimiter);
            Some((delimiter, rows.find(is_header)?, rows))
        };
        let Some((delimiter, header, rows)) = DELIMITERS.into_iter().find_map(table) else { return Ok(None) };
        let (rows, width): (Vec<Row>, _) = (rows.collect(), header.cells.len());
        if let Some(row) = rows.iter().find(|row| row.cells.len() > width) {
            let error =
                row.error(format!("this row has {} cells, but there are {width} headings", row.cells.len()));
            return Err(
                error.help("a number with a decimal comma needs quotes, or semicolons between the cells")
            );
        }
        if let Some(row) = rows.iter().find(|row| row.may_hide_rows) {
            return Err(row.error(HIDDEN_ROWS));
        }
        let is_open = |row: &&Row| {
            row.cells.iter().any(|cell| cell.contains(['\r', '\n']))
                && text[row.span.start as usize..].matches('"').count() % 2 == 1
        };
        if let Some(row) = rows.last().filter(is_open) {
            return Err(row.error("a quote in this row is never closed"));
        }
        let decimal_mark = decimal_mark(rows.iter().flat_map(|row| &row.cells).map(Name::as_str), delimiter);
        Ok(Some(Sheet { header, rows, decimal_mark }))
    }

    pub fn column(&self, name: &str) -> Result<Option<usize>, Diagnostic> {
        let found = self.columns().filter(|&column| is_heading(&self.header.cells[column], name));
        found.at_most_one().map_err(|_| self.header.error(format!("two columns are called `{name}`")))
    }

    /// The columns that have a heading.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        (0..self.header.cells.len()).filter(|&column| !self.header.cells[column].is_empty())
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    pub fn value(&self, row: &Row, column: usize, ty: &Type) -> Result<Value, Diagnostic> {
        let cell = row.cells.get(column).map_or("", Name::as_str);
        not_utf8(cell, row.span).map_or(Ok(()), Err)?;
        parse_value(cell, ty, self.decimal_mark)
            .map_err(|problem| row.error(format!("in column `{}`, {problem}", self.header.cells[column])))
    }
}

/// The rows that are not blank.
fn rows(unit: UnitId, text: &str, delimiter: u8) -> impl Iterator<Item = Row> {
    let mut builder = csv::ReaderBuilder::new();
    let reader = builder.delimiter(delimiter).has_headers(false).flexible(true).from_reader(text.as_bytes());
    reader.into_records().flatten().filter_map(move |record| {
        let rest = text[record.position()?.byte() as usize..].trim_start_matches(['\r', '\n']);
        let start = text.len() - rest.len();
        let span = Span::new(unit, start..start + rest.find(['\r', '\n']).unwrap_or(rest.len()));
        let length = record.len() - record.iter().rev().position(|cell| !cell.trim().is_empty())?;
        let cells = record.iter().take(length).map(|cell| cell.trim().into()).collect();
        Some(Row { cells, span, may_hide_rows: may_hide_rows(record.as_byte_record(), delimiter) })
    })
}

/// Whether a cell of several lines could as well be rows between two stray quotes in one column, such as ditto
/// marks. Then its last line has the cells before that column, and it has a whole row's delimiters.
pub fn may_hide_rows(row: &csv::ByteRecord, delimiter: u8) -> bool {
    let delimiters = |text: &[u8]| text.iter().filter(|&&byte| byte == delimiter).count();
    row.iter().enumerate().any(|(column, cell)| {
        let last_break = cell.iter().rposition(|byte| b"\r\n".contains(byte));
        last_break.is_some_and(|at| delimiters(&cell[at..]) == column && delimiters(cell) + 1 >= row.len())
    })
}

/// Whether a heading names a column, whatever its case, its spaces, and a unit in brackets after it.
pub fn is_heading(heading: &str, name: &str) -> bool {
    let bare = heading.split(['(', '[']).next().unwrap_or_default().trim();
    [heading, bare]
        .iter()
        .any(|heading| heading.to_lowercase().replace([' ', '-'], "_") == name.to_lowercase())
}
