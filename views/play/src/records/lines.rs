//! JSON Lines: an object on each line. The fields of an object within it count as its own.

use std::collections::VecDeque;
use std::io::BufRead;

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_sheet::is_heading;
use serde_json::{Map, Value};

use super::{Record, Records, Source, Text};

/// The fields of so many records are the headings.
const FIRST: usize = 1000;

/// An object, after its line.
type Numbered = (u64, Map<String, Value>);

struct Lines {
    text: Text,
    line: u64,
    /// The records that have been read for their fields.
    ahead: VecDeque<Numbered>,
    headings: IndexSet<String>,
}

impl Lines {
    fn next_line(&mut self) -> Result<Option<String>, String> {
        let mut line = Vec::new();
        self.line += 1;
        self.text.get_mut().begin_record();
        let read = self.text.read_until(b'\n', &mut line);
        let count =
            read.map_err(|cause| format!("it cannot be read past line {}: {cause}", self.line - 1))?;
        Ok((count > 0).then(|| String::from_utf8_lossy(&line).into()))
    }

    fn object(&mut self) -> Result<Option<Numbered>, String> {
        while let Some(text) = self.next_line()? {
            if !text.trim().is_empty() {
                let object: Map<String, Value> = serde_json::from_str(&text).map_err(|cause| {
                    let cause = cause.to_string().replace("line 1 column", "column");
                    format!("line {} is not a JSON object: {cause}", self.line)
                })?;
                let fields = object.into_iter().flat_map(|(name, value)| match value {
                    Value::Object(inner) => inner,
                    other => Map::from_iter([(name, other)]),
                });
                return Ok(Some((self.line, fields.collect())));
            }
        }
        Ok(None)
    }
}

pub(super) fn open(text: Text) -> Result<Records, String> {
    let mut lines = Lines { text, line: 0, ahead: VecDeque::new(), headings: IndexSet::new() };
    while let Some(object) = (lines.ahead.len() < FIRST).then(|| lines.object()).transpose()?.flatten() {
        lines.ahead.push_back(object);
    }
    lines.headings =
        lines.ahead.iter().flat_map(|(_, it)| it.keys()).unique_by(|it| it.to_lowercase()).cloned().collect();
    Ok(Records {
        headings: lines.headings.iter().cloned().collect(),
        decimal_mark: Some('.'),
        has_lanes: false,
        source: Box::new(lines),
    })
}

impl Source for Lines {
    fn next(&mut self, wanted: &[String]) -> Result<Option<Record>, String> {
        let Some((line, object)) = self.ahead.pop_front().map_or_else(|| self.object(), |it| Ok(Some(it)))?
        else {
            return Ok(None);
        };
        let same = |key: &str, name: &str| key == name || is_heading(key, name);
        let is_new = |key: &&String| {
            !self.headings.contains(*key) && !self.headings.iter().chain(wanted).any(|name| same(key, name))
        };
        if let Some(key) = object.keys().find(is_new) {
            return Err(format!(
                "line {line} has the field `{key}`, which none of the first {FIRST} records has"
            ));
        }
        let cell = |name: &String| match object
            .get(name)
            .or_else(|| Some(object.iter().find(|(key, _)| same(key, name))?.1))
        {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(text)) => text.clone(),
            Some(other) => other.to_string(),
        };
        Ok(Some(Record { line, cells: wanted.iter().map(cell).collect() }))
    }
}
