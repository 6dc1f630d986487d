//! SUMO's floating-car data: a record for each `vehicle` in each `timestep`, and one for an empty `timestep`.

use std::collections::HashMap;

use quick_xml::events::{BytesStart, Event};

use super::{Record, Records, Source, Text};

type Fields = HashMap<String, String>;

struct Fcd {
    reader: quick_xml::Reader<Text>,
    line: u64,
    depth: usize,
    /// That of the open `timestep`, and whether it has had a vehicle.
    time: Option<(String, bool)>,
    ahead: std::collections::VecDeque<(u64, Fields)>,
}

/// The library's own errors say little; their sources say what is wrong.
fn reason(error: &dyn std::error::Error) -> &dyn std::fmt::Display {
    error.source().unwrap_or(error)
}

fn attributes(tag: &BytesStart) -> Result<Fields, String> {
    let field = |attribute: Result<quick_xml::events::attributes::Attribute, _>| {
        let attribute =
            attribute.map_err(|cause: quick_xml::events::attributes::AttrError| cause.to_string())?;
        let value = attribute
            .normalized_value(quick_xml::XmlVersion::Implicit1_0)
            .map_err(|cause| reason(&cause).to_string())?;
        Ok((attribute.key.as_ref().to_owned(), value.into_owned()))
    };
    tag.attributes().map(field).collect()
}

impl Fcd {
    fn fields(&mut self) -> Result<Option<(u64, Fields)>, String> {
        let mut buffer = Vec::new();
        loop {
            buffer.clear();
            self.reader.get_mut().get_mut().begin_record();
            let line = self.line;
            let flawed = |cause: &dyn std::fmt::Display| format!("line {line} is not sound XML: {cause}");
            let mut found = None;
            match self.reader.read_event_into(&mut buffer).map_err(|cause| flawed(reason(&cause)))? {
                Event::Start(tag) => {
                    self.depth += 1;
                    match (self.depth, tag.name().as_ref(), &mut self.time) {
                        (1, "fcd-export", _) => {}
                        (1, other, _) => {
                            return Err(format!(
                                "it is `<{other}>`, but SUMO's floating-car data is `<fcd-export>`"
                            ));
                        }
                        (2, "timestep", _) => {
                            let time = attributes(&tag).map_err(|cause| flawed(&cause))?.remove("time");
                            self.time = Some((
                                time.ok_or(format!("the `timestep` on line {line} has no `time`"))?,
                                false,
                            ));
                        }
                        (3, "vehicle", Some((time, has_vehicle))) => {
                            *has_vehicle = true;
                            let fields = attributes(&tag).map_err(|cause| flawed(&cause))?;
                            found = Some(fields.into_iter().chain([("time".into(), time.clone())]).collect());
                        }
                        _ => {}
                    }
                }
                Event::End(_) => {
                    self.depth -= 1;
                    if let Some((time, false)) = self.time.take_if(|_| self.depth == 1) {
                        found = Some(Fields::from([("time".into(), time)]));
                    }
                }
                Event::Eof if self.depth > 0 => {
                    return Err(format!("it ends on line {line}, before `</fcd-export>`"));
                }
                Event::Eof => return Ok(None),
                _ => {}
            }
            self.line += buffer.iter().filter(|&&byte| byte == b'\n').count() as u64;
            if let Some(fields) = found {
                return Ok(Some((line, fields)));
            }
        }
    }
}

/// What SUMO writes unless it is told otherwise.
const USUAL: [&str; 10] = ["time", "id", "x", "y", "angle", "type", "speed", "pos", "lane", "slope"];
const MOST_AHEAD: usize = 1000;

pub(super) fn open(text: Text) -> Result<Records, String> {
    let mut reader = quick_xml::Reader::from_reader(text);
    reader.config_mut().expand_empty_elements = true;
    let mut fcd = Fcd { reader, line: 1, depth: 0, time: None, ahead: Default::default() };
    let mut headings = USUAL.map(String::from).to_vec();
    while let Some((line, fields)) = fcd.fields()? {
        let is_vehicle = fields.len() > 1;
        if is_vehicle {
            headings = itertools::sorted(fields.keys().cloned()).collect();
        }
        fcd.ahead.push_back((line, fields));
        if is_vehicle || fcd.ahead.len() == MOST_AHEAD {
            break;
        }
    }
    Ok(Records { headings, decimal_mark: Some('.'), has_lanes: true, source: Box::new(fcd) })
}

impl Source for Fcd {
    fn next(&mut self, wanted: &[String]) -> Result<Option<Record>, String> {
        let found = self.ahead.pop_front().map_or_else(|| self.fields(), |it| Ok(Some(it)))?;
        let cells = |fields: Fields| {
            wanted.iter().map(|name| fields.get(name).cloned().unwrap_or_default()).collect()
        };
        Ok(found.map(|(line, fields)| Record { line, cells: cells(fields) }))
    }
}
