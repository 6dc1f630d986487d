//! How much room text takes. Pictures use a font of one width, so no font has to be read.

use unicode_width::UnicodeWidthStr;

/// The height of a line.
pub const LINE: f64 = 15.0;
const LETTER: f64 = 7.25;

pub fn width_of(text: &str) -> f64 {
    text.width() as f64 * LETTER
}

pub(crate) fn widest<'a>(lines: impl IntoIterator<Item = &'a String>) -> f64 {
    lines.into_iter().map(|line| width_of(line)).fold(0.0, f64::max)
}

pub fn shortened(text: &str, most: usize) -> String {
    match text.chars().nth(most) {
        Some(_) => text.chars().take(most - 1).chain(['…']).collect(),
        None => text.into(),
    }
}

/// The first few lines, and how many more there are.
pub(crate) fn first_lines(mut lines: Vec<String>, most: usize) -> Vec<String> {
    if lines.len() > most {
        let more = lines.drain(most - 1..).count();
        lines.push(format!("and {more} more"));
    }
    lines
}

/// Breaks it after commas, where a line would get longer than this.
pub(crate) fn wrapped(text: &str, most: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for part in text.split_inclusive(", ") {
        match lines.last_mut() {
            Some(line) if line.width() + part.trim_end().width() <= most => *line += part,
            _ => lines.push(part.into()),
        }
    }
    lines.iter().map(|line| line.trim_end().into()).collect()
}
