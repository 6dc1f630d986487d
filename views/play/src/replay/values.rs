//! From the cells of a record to values of the model.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;

use pnc_net::{Class, ClassKind, Number, Type, Value};

use super::{Hitch, Reading};

/// What a cell says of a value.
#[derive(Clone, PartialEq)]
pub(super) enum Seen {
    /// The nearest value of its type, and how far a number may be from that.
    Near(Value, Number),
    /// A value with parts, as the model writes it, without spaces.
    Written(String),
}

impl Seen {
    pub fn fits(&self, ty: &Type, value: &Value) -> bool {
        match self {
            Seen::Near(near, slack) => self.gap(value).map_or(near == value, |gap| gap <= *slack),
            Seen::Written(text) => ty.show(value).replace(' ', "") == *text,
        }
    }

    /// Only for a number.
    pub fn gap(&self, value: &Value) -> Option<Number> {
        match (self, value) {
            (Seen::Near(Value::Number(near), _), Value::Number(number)) => Some((number - near).abs()),
            _ => None,
        }
    }

    pub fn show(&self, ty: &Type) -> String {
        match self {
            Seen::Near(value, _) => ty.show(value),
            Seen::Written(text) => text.clone(),
        }
    }
}

/// The values of a symmetric type that stand for the names in a recording.
#[derive(Default)]
struct Names {
    given: HashMap<String, u64>,
    /// How many values have ever been given.
    used: u64,
    /// With the name that each had last.
    freed: VecDeque<(u64, String)>,
}

pub(super) struct Translator<'a> {
    pub reading: &'a Reading,
    pub decimal_mark: Option<char>,
    pub has_lanes: bool,
    names: HashMap<Arc<Class>, Names>,
}

impl<'a> Translator<'a> {
    pub fn new(reading: &'a Reading, decimal_mark: Option<char>, has_lanes: bool) -> Self {
        Translator { reading, decimal_mark, has_lanes, names: HashMap::new() }
    }

    pub fn number(&self, heading: &str, cell: &str) -> Result<Number, Hitch> {
        Ok(self.parsed(heading, cell, &Type::Real)?.number().clone())
    }

    fn parsed(&self, heading: &str, cell: &str, ty: &Type) -> Result<Value, Hitch> {
        pnc_sheet::parse_value(cell, ty, self.decimal_mark).map_err(|problem| {
            let help = match ty {
                _ if cell.contains(char::REPLACEMENT_CHARACTER) => "; save the file as UTF-8".into(),
                Type::Class(_) if !cell.is_empty() => {
                    format!("; say which it is with `--map '{cell}=VALUE'`")
                }
                _ => String::new(),
            };
            Hitch::Input(format!("in column `{heading}`, {problem}{help}"))
        })
    }

    pub fn read(&mut self, heading: &str, cell: &str, ty: &Type) -> Result<Seen, Hitch> {
        let cell = self.reading.meaning(cell);
        let slack = Number::from(self.reading.tolerance);
        let exactly = |value: Value| Seen::Near(value, Number::ZERO);
        Ok(match ty {
            Type::Grid(grid) => {
                let steps = grid.steps_to(&self.number(heading, cell)?);
                let steps = if grid.cells { steps.floor() } else { steps.round() };
                Seen::Near((&grid.low + &(&steps * &grid.step)).into(), &slack * &grid.step)
            }
            Type::Range(..) | Type::Int => Seen::Near(self.number(heading, cell)?.round().into(), slack),
            Type::Class(class)
                if class.kind == ClassKind::Symmetric
                    && !cell.is_empty()
                    && !cell.starts_with(&format!("{}[", class.name)) =>
            {
                exactly(self.name(class, cell)?.into())
            }
            Type::Class(class) => {
                let lane = cell.rsplit_once('_').and_then(|(_, index)| index.parse::<u64>().ok());
                let lane = lane.filter(|&index| self.has_lanes && index < class.size);
                exactly(self.parsed(heading, cell, ty).or_else(|hitch| lane.map(Value::from).ok_or(hitch))?)
            }
            Type::Bool => exactly(self.parsed(heading, cell, ty)?),
            _ => Seen::Written(cell.replace([' ', '"'], "")),
        })
    }

    fn name(&mut self, class: &Arc<Class>, name: &str) -> Result<u64, Hitch> {
        let names = self.names.entry(class.clone()).or_default();
        let value = match names.given.get(name) {
            Some(value) => *value,
            None if let Some(own) = names.freed.iter().position(|(_, last)| last == name) => {
                names.freed.remove(own).expect("it has just been found").0
            }
            None if names.used < class.size => {
                names.used += 1;
                names.used - 1
            }
            None => names.freed.pop_front().map(|(value, _)| value).ok_or_else(|| {
                Hitch::Model(format!(
                    "with `{name}` there are more than the {} values of `{}` at once",
                    class.size, class.name
                ))
            })?,
        };
        names.given.insert(name.into(), value);
        Ok(value)
    }

    /// Frees the values of the names that are not among these cells, for later names.
    pub fn keep_only<'c>(&mut self, cells: impl Iterator<Item = (&'c Type, &'c str)>) {
        let present = cells
            .filter_map(|(ty, cell)| if let Type::Class(class) = ty { Some((class, cell)) } else { None });
        let present: HashSet<_> = present.map(|(class, cell)| (class, self.reading.meaning(cell))).collect();
        for (class, names) in &mut self.names {
            let gone = names.given.extract_if(|name, _| !present.contains(&(class, name.as_str())));
            names.freed.extend(itertools::sorted(gone.map(|(name, value)| (value, name))));
        }
    }
}

impl Reading {
    /// What the model calls the text of a cell.
    pub(super) fn meaning<'a>(&'a self, cell: &'a str) -> &'a str {
        self.renamed.iter().find(|(from, _)| from == cell).map_or(cell, |(_, to)| to)
    }
}
