//! Reads CSV as spreadsheets save it: with commas, semicolons or tabs, decimal commas, titles above
//! the headings, and blank rows. Where a number can be read in two ways, it says so.

use pnc_net::{Number, Type, Value};
use pnc_source::{Code, Diagnostic, Span, UnitId, not_utf8};

pub struct Cell {
    pub text: String,
    /// That of its row.
    pub span: Span,
}

pub struct Sheet {
    headings: Vec<String>,
    /// Each is as long as the headings.
    rows: Vec<Vec<Cell>>,
    /// The mark that is decimal in a number such as `1,234`, if the file tells.
    decimal_mark: Option<char>,
    code: Code,
}

const UNGROUP: &str = "save the file without separators for thousands";

pub const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];

impl Sheet {
    /// The table under the first row that has all these headings and at least so many `more`, if there is
    /// such a row.
    pub fn read(
        unit: UnitId,
        text: &str,
        wanted: &[&str],
        more: usize,
        code: Code,
    ) -> Result<Option<Sheet>, Diagnostic> {
        for delimiter in DELIMITERS {
            let mut rows = rows(unit, text, delimiter);
            let is_header = |row: &Vec<Cell>| {
                row.len() >= wanted.len() + more
                    && wanted.iter().all(|name| row.iter().any(|cell| is_heading(&cell.text, name)))
            };
            let Some(header) = rows.find(is_header) else { continue };
            let headings: Vec<String> = header.iter().map(|cell| cell.text.clone()).collect();
            if let Some(twice) = wanted
                .iter()
                .find(|name| headings.iter().filter(|heading| is_heading(heading, name)).count() > 1)
            {
                return Err(Diagnostic::new(
                    code,
                    header[0].span,
                    format!("two columns are called `{twice}`"),
                ));
            }
            let rows =
                rows.map(|row| as_wide_as(row, headings.len(), code)).collect::<Result<Vec<_>, _>>()?;
            let is_open = |cell: &&Cell| {
                cell.text.contains(['\r', '\n'])
                    && text[cell.span.start as usize..].matches('"').count() % 2 == 1
            };
            if let Some(cell) = rows.last().into_iter().flatten().find(is_open) {
                return Err(Diagnostic::new(code, cell.span, "a quote in this row is never closed"));
            }
            let decimal_mark = decimal_mark(rows.iter().flatten().map(|cell| cell.text.as_str()), delimiter);
            return Ok(Some(Sheet { headings, rows, decimal_mark, code }));
        }
        Ok(None)
    }

    pub fn column(&self, name: &str) -> Option<usize> {
        self.headings.iter().position(|heading| is_heading(heading, name))
    }

    /// The columns that have a heading.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        (0..self.headings.len()).filter(|&column| !self.headings[column].is_empty())
    }

    pub fn rows(&self) -> &[Vec<Cell>] {
        &self.rows
    }

    pub fn value(&self, row: &[Cell], column: usize, ty: &Type) -> Result<Value, Diagnostic> {
        let (cell, heading) = (&row[column], &self.headings[column]);
        not_utf8(&cell.text, cell.span).map_or(Ok(()), Err)?;
        parse_value(&cell.text, ty, self.decimal_mark).map_err(|problem| {
            Diagnostic::new(self.code, cell.span, format!("in column `{heading}`, {problem}"))
        })
    }
}

/// The rows that are not blank, without the empty cells at their ends.
fn rows(unit: UnitId, text: &str, delimiter: u8) -> impl Iterator<Item = Vec<Cell>> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    reader.into_records().flatten().filter_map(move |record| {
        let rest = text[record.position()?.byte() as usize..].trim_start_matches(['\r', '\n']);
        let start = text.len() - rest.len();
        let span = Span::new(unit, start..start + rest.find(['\r', '\n']).unwrap_or(rest.len()));
        let length = record.iter().collect::<Vec<_>>().iter().rposition(|cell| !cell.is_empty())? + 1;
        Some(record.iter().take(length).map(|cell| Cell { text: cell.into(), span }).collect())
    })
}

fn as_wide_as(mut row: Vec<Cell>, width: usize, code: Code) -> Result<Vec<Cell>, Diagnostic> {
    let span = row[0].span;
    if row.len() > width {
        let error = Diagnostic::new(
            code,
            span,
            format!("this row has {} cells, but there are {width} headings", row.len()),
        );
        return Err(error.help("a number with a decimal comma needs quotes, or semicolons between the cells"));
    }
    row.resize_with(width, || Cell { text: String::new(), span });
    Ok(row)
}

/// Whether a heading names a column, whatever its case, its spaces, and a unit in brackets after it.
pub fn is_heading(heading: &str, name: &str) -> bool {
    let bare = heading.split(['(', '[']).next().unwrap_or_default().trim();
    [heading, bare]
        .iter()
        .any(|heading| heading.to_lowercase().replace([' ', '-'], "_") == name.to_lowercase())
}

/// Whether the one mark in a number could as well separate thousands, as in `1,234`.
fn may_group(number: &str, mark: char) -> bool {
    number.trim_start_matches(['-', '+']).split_once(mark).is_some_and(|(whole, rest)| {
        (1..=3).contains(&whole.len())
            && !whole.starts_with('0')
            && rest.len() == 3
            && rest.bytes().all(|byte| byte.is_ascii_digit())
    })
}

/// The decimal mark that the numbers of a file show, or else the one that goes with its delimiter.
pub fn decimal_mark<'a>(cells: impl Iterator<Item = &'a str> + Clone, delimiter: u8) -> Option<char> {
    let shown = |mark: char| {
        cells.clone().any(|cell| {
            cell.contains(mark) && !may_group(cell, mark) && Number::parse(&cell.replace(mark, ".")).is_some()
        })
    };
    match (shown('.'), shown(','), delimiter) {
        (true, true, _) => None,
        (false, true, _) | (false, false, b';') => Some(','),
        _ => Some('.'),
    }
}

/// A cell as a value of a type without parts. Whether a number is in the type's range is not judged.
pub fn parse_value(cell: &str, ty: &Type, decimal_mark: Option<char>) -> Result<Value, String> {
    let refusal = |wanted: &str| {
        if cell.is_empty() {
            format!("a cell is empty, where {wanted} is needed")
        } else {
            format!("`{cell}` is not {wanted}")
        }
    };
    match ty {
        Type::Text => Ok(Value::Text(cell.into())),
        Type::Bool => match cell.to_lowercase().as_str() {
            "true" | "yes" | "1" => Ok(true.into()),
            "false" | "no" | "0" => Ok(false.into()),
            _ => Err(refusal("`true` or `false`")),
        },
        Type::Class(class) => {
            let named = |same: fn(&str, &str) -> bool| {
                class.values.iter().position(|value| same(value, cell)).map(|position| position as u64)
            };
            let numbered = || {
                cell.trim_start_matches(class.name.as_str())
                    .trim_matches(['[', ']'])
                    .parse()
                    .ok()
                    .filter(|_| class.values.is_empty())
            };
            let position =
                named(|a, b| a == b).or_else(|| named(str::eq_ignore_ascii_case)).or_else(numbered);
            position
                .filter(|&position| position < class.size)
                .map(Value::from)
                .ok_or_else(|| refusal(&format!("a value of `{ty}`")))
        }
        _ => {
            if let Some(mark) =
                ['.', ','].into_iter().find(|&mark| may_group(cell, mark) && decimal_mark != Some(mark))
            {
                return Err(format!(
                    "it is not clear whether the `{mark}` in `{cell}` is decimal; {UNGROUP}"
                ));
            }
            let is_grouped =
                || Number::parse(&cell.replace([',', '.', '\'', ' ', '\u{a0}', '\u{202f}'], "")).is_some();
            let number =
                Number::parse(&cell.replace(',', ".").replace('\u{2212}', "-")).ok_or_else(|| {
                    if is_grouped() {
                        format!("{}; {UNGROUP}", refusal("a plain number"))
                    } else {
                        refusal("a number")
                    }
                })?;
            if ty.is_integer() && !number.is_integer() {
                Err(refusal("a whole number"))
            } else {
                Ok(number.into())
            }
        }
    }
}
