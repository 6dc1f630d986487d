//! The text of a cell as a value. Where a number can be read in two ways, it says so.

use pnc_net::{Number, Type, Value};

const UNGROUP: &str = "save the file without separators for thousands";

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
