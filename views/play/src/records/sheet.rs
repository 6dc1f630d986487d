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
    headings: Vec<String>,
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
    let headers = readings.iter().flat_map(|(delimiter, rows)| {
        rows.iter().positions(|row| is_header(row)).map(move |at| (*delimiter, rows, at))
    });
    // Without a header, the first widest row lets the caller say which columns there are.
    let widest =
        readings.iter().flat_map(|(delimiter, rows)| (0..rows.len()).map(move |at| (*delimiter, rows, at)));
    let by_width = |(_, rows, at): &(u8, &Vec<Vec<String>>, usize)| std::cmp::Reverse(rows[*at].len());
    let (delimiter, rows, at) =
        headers.min_by_key(by_width).or_else(|| widest.min_by_key(by_width)).ok_or("it is empty")?;
    let decimal_mark =
        pnc_sheet::decimal_mark(rows[at + 1..].iter().flatten().map(String::as_str), delimiter);
    let mut sheet = Sheet { rows: reader(whole.chain(END), delimiter), headings: rows[at].clone() };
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
            if row.as_slice() == END {
                break;
            } else if row.as_slice().ends_with(END) {
                return Err(format!(
                    "a quote is never closed, from about line {}",
                    row.position().map_or(line, csv::Position::line)
                ));
            } else if cells.len() > self.headings.len() {
                return Err(format!(
                    "line {line} has {} cells, but there are {} headings; a number with a decimal comma needs quotes, \
                     or semicolons between the cells",
                    cells.len(),
                    self.headings.len()
                ));
            } else if !cells.is_empty() && cells != self.headings {
                let cell =
                    |name: &String| cells.get(self.headings.iter().position(|it| it == name)?).cloned();
                return Ok(Some(Record {
                    line,
                    cells: wanted.iter().map(|name| cell(name).unwrap_or_default()).collect(),
                }));
            }
        }
        Ok(None)
    }
}
