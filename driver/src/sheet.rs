//! Writes CSV.

use pnc_net::Number;

/// A spreadsheet would run a cell that starts like a formula, so such a text gets an apostrophe first.
fn as_text(cell: String) -> String {
    let is_formula = cell.starts_with(['=', '+', '-', '@', '\t', '\r']) && Number::parse(&cell).is_none();
    if is_formula { format!("'{cell}") } else { cell }
}

pub fn csv(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut writer = csv::Writer::from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.into_iter().map(as_text)).expect("the rows are equally long");
    }
    String::from_utf8(writer.into_inner().expect("memory can be written")).expect("it was written as text")
}
