//! JSON Lines: an object on each line. The fields of an object within it count as its own.

use serde_json::{Map, Value};

use super::{Record, Records, Source, Text, next_line};

struct Lines {
    text: Text,
    line: u64,
    ahead: Option<Map<String, Value>>,
}

impl Lines {
    fn object(&mut self) -> Result<Option<Map<String, Value>>, String> {
        while let Some(text) = next_line(&mut self.text)? {
            self.line += 1;
            if !text.trim().is_empty() {
                let object: Map<String, Value> = serde_json::from_str(&text)
                    .map_err(|cause| format!("line {} is not a JSON object: {cause}", self.line))?;
                let fields = object.into_iter().flat_map(|(name, value)| match value {
                    Value::Object(inner) => inner,
                    other => Map::from_iter([(name, other)]),
                });
                return Ok(Some(fields.collect()));
            }
        }
        Ok(None)
    }
}

pub(super) fn open(text: Text) -> Result<Records, String> {
    let mut lines = Lines { text, line: 0, ahead: None };
    lines.ahead = lines.object()?;
    let headings = lines.ahead.iter().flat_map(Map::keys).cloned().collect();
    Ok(Records { headings, decimal_mark: Some('.'), has_lanes: false, source: Box::new(lines) })
}

impl Source for Lines {
    fn next(&mut self, wanted: &[String]) -> Result<Option<Record>, String> {
        let Some(object) = self.ahead.take().map_or_else(|| self.object(), |it| Ok(Some(it)))? else {
            return Ok(None);
        };
        let cell = |name: &String| match object.get(name) {
            None | Some(Value::Null) => String::new(),
            Some(Value::String(text)) => text.clone(),
            Some(other) => other.to_string(),
        };
        Ok(Some(Record { line: self.line, cells: wanted.iter().map(cell).collect() }))
    }
}
