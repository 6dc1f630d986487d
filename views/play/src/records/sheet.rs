//! CSV as spreadsheets save it.

use std::io::{Chain, Read};

use itertools::Itertools;

use super::{Record, Records, Source, Text};

/// The headings, the delimiter and the decimal mark must show within so many bytes.
pub(super) const HEAD_BYTES: u64 = 1 << 16;

/// It follows the last line, and becomes part of a cell only if a quote is left open.
const END: &[u8] = b"\0";

struct Sheet {
    rows: csv::ByteRecordsIntoIter<Chain<Text, &'static [u8]>>,
    delimiter: u8,
    headings: Vec<String>,
    /// Where each cell that is asked for stands in a row.
    positions: Option<Vec<Option<usize>>>,
}

fn reader<R: Read>(text: R, delimiter: u8) -> csv::ByteRecordsIntoIter<R> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).from_reader(text).into_byte_records()
}

/// Without the empty ones at the end.
fn cells(row: &csv::ByteRecord) -> Vec<String> {
    let mut cells = row.iter().map(|cell| String::from_utf8_lossy(cell).trim().to_owned()).collect_vec();
    while cells.pop_if(|cell| cell.is_empty()).is_some() {}
    cells
}

pub(super) fn open(
    head: &[u8],
    whole: Text,
    is_header: &dyn Fn(&[String]) -> bool,
) -> Result<Records, String> {
    let readings =
        pnc_sheet::DELIMITERS.map(|it| (it, reader(head, it).flatten().map(|row| cells(&row)).collect_vec()));
    // A title may have the name of a place too, but is narrower than the headings.
    let rows =
        readings.iter().flat_map(|(delimiter, rows)| (0..rows.len()).map(move |at| (*delimiter, rows, at)));
    let by_width = rows.sorted_by_key(|(_, rows, at)| std::cmp::Reverse(rows[*at].len())).collect_vec();
    // Without a header, the first widest row lets the caller say which columns there are.
    let &(delimiter, rows, at) = by_width
        .iter()
        .find(|(_, rows, at)| is_header(&rows[*at]))
        .or(by_width.first())
        .ok_or("it is empty")?;
    let decimal_mark =
        pnc_sheet::decimal_mark(rows[at + 1..].iter().flatten().map(String::as_str), delimiter);
    let mut sheet = Sheet {
        rows: reader(whole.chain(END), delimiter),
        delimiter,
        headings: rows[at].clone(),
        positions: None,
    };
    sheet.rows.nth(at);
    Ok(Records { headings: sheet.headings.clone(), decimal_mark, has_lanes: false, source: Box::new(sheet) })
}

impl Sheet {
    fn next_row(&mut self) -> Result<Option<csv::ByteRecord>, String> {
        let line = self.rows.reader().position().line();
        self.rows.reader_mut().get_mut().get_mut().0.get_mut().begin_record();
        self.rows
            .next()
            .transpose()
            .map_err(|cause| format!("it cannot be read past line {}: {cause}", line - 1))
    }
}

impl Source for Sheet {
    fn next(&mut self, wanted: &[String]) -> Result<Option<Record>, String> {
        while let Some(row) = self.next_row()? {
            let cells = cells(&row);
            let line = self.rows.reader().position().line() - 1;
            let first_line = row.position().map_or(line, csv::Position::line);
            if row.as_slice() == END {
                break;
            } else if row.as_slice().ends_with(END) {
                return Err(format!("a quote is never closed, from about line {first_line}"));
            } else if pnc_sheet::may_hide_rows(&row, self.delimiter) {
                return Err(format!("from about line {first_line}, {}", pnc_sheet::HIDDEN_ROWS));
            } else if cells.len() > self.headings.len() {
                return Err(format!(
                    "line {line} has {} cells, but there are {} headings; a number with a decimal comma needs quotes, \
                     or semicolons between the cells",
                    cells.len(),
                    self.headings.len()
                ));
            } else if !cells.is_empty() && cells != self.headings {
                let position = |name: &String| self.headings.iter().position(|it| it == name);
                let positions = self.positions.get_or_insert_with(|| wanted.iter().map(position).collect());
                let cell = |at: &Option<usize>| at.and_then(|at| cells.get(at)).cloned().unwrap_or_default();
                return Ok(Some(Record { line, cells: positions.iter().map(cell).collect() }));
            }
        }
        Ok(None)
    }
}
