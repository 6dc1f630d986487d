//! The table of a function, and how far it is from the continuous function.

use std::sync::Arc;

use itertools::Itertools;
use pnc_analysis::{Database, File, Offer, Settings};
use pnc_assemble::results_over_cells;
use pnc_driver::{Control, Loaded, Stop};
use pnc_net::{Evaluator, Fault, Function, Number, Type, Value};
use pnc_source::Span;

use crate::continuous::continuous;

const MOST_ROWS: u64 = 1_000_000;
const MOST_SAMPLES: u64 = 5_000_000;

/// Those at the top of the file, and those that the first variation of each scenario calls. A net keeps no call
/// of a function over cells, so those are taken from all the files that it imports.
pub fn functions(db: &Database, file: File, settings: &Settings, loaded: &Loaded) -> Vec<Arc<Function>> {
    let firsts = loaded.subjects.iter().unique_by(|subject| &subject.run.scenario);
    let called = firsts.flat_map(|subject| subject.net(db).functions()).filter(|it| !it.is_over_cells());
    let declared = |file: File| {
        let names = file.items(db).filter(|(_, item)| item.keyword == "fn").map(|(_, item)| &item.name);
        names.filter_map(move |name| match pnc_analysis::offered(db, file, settings, name, None) {
            (Some(Offer::Function(function)), problems) if problems.is_empty() => Some(function),
            _ => None,
        })
    };
    let imported = file.closure(db).into_iter().flat_map(declared).filter(|it| it.is_over_cells());
    let all = called.chain(declared(file)).chain(imported).unique_by(|function| function.span);
    all.sorted_by_key(|function| function.name.clone()).collect()
}

pub(crate) struct Row {
    pub arguments: Vec<Value>,
    /// Each possible result, with what it is before any rounding.
    pub results: Result<Vec<(Value, Option<Number>)>, Fault>,
}

/// How far a result in the table is above the continuous function.
pub struct Deviation {
    pub error: Number,
    pub(crate) exact: Number,
    pub(crate) arguments: Vec<Value>,
    /// The row that stands for those arguments.
    pub(crate) row: usize,
}

pub struct Table {
    pub function: Arc<Function>,
    pub(crate) law: Arc<Function>,
    pub(crate) rows: Vec<Row>,
    pub worst_in_rows: Option<Deviation>,
    /// Half a step from a row, where it is still the nearest one. None if the arguments have no grid.
    pub worst_between: Option<Deviation>,
}

pub(crate) fn results(function: &Arc<Function>, arguments: &[Value]) -> Result<Vec<Value>, Fault> {
    let result = Evaluator::pure().call(function, arguments, Span::NONE)?;
    Ok(if function.any { result.items().to_vec() } else { vec![result] })
}

/// The least and the greatest number that a value stands for.
pub(crate) fn ends(ty: &Type, value: &Value) -> [Number; 2] {
    match ty {
        Type::Grid(grid) if grid.cells => [value.number().clone(), value.number() + &grid.step],
        _ => [value.number().clone(), value.number().clone()],
    }
}

/// How far a result is above a number. Of a cell, the further end counts.
fn error(ty: &Type, result: &Value, exact: &Number) -> Number {
    let [low, high] = ends(ty, result).map(|end| &end - exact);
    if low.abs() > high.abs() { low } else { high }
}

/// A value, and those that are half a step beside it within its grid or its cell.
fn around(ty: &Type, value: &Value) -> Vec<Value> {
    let Type::Grid(grid) = ty else { return vec![value.clone()] };
    let (half, last) = (&grid.step * &Number::fraction(1, 2), grid.point(grid.points - 1));
    if grid.cells {
        return vec![value.clone(), (value.number() + &half).into()];
    }
    let near = [value.number() - &half, value.number().clone(), value.number() + &half];
    near.into_iter().filter(|it| (&grid.low..=&last).contains(&it)).map(Value::from).collect()
}

impl Table {
    /// The inner error says why a function has no table.
    pub fn of(function: &Arc<Function>, control: &Control) -> Result<Result<Table, String>, Stop> {
        let domain = Type::tuple(function.parameters.iter().map(|(_, ty)| ty.clone()).collect());
        let grids = function.parameters.iter().filter(|(_, ty)| matches!(ty, Type::Grid(_))).count();
        let samples = match domain.size() {
            Some(size @ ..=MOST_ROWS) => size.saturating_mul(3u64.saturating_pow(grids as u32)),
            Some(size) => return Ok(Err(format!("it has {size} rows, and the limit is {MOST_ROWS}"))),
            None => return Ok(Err("a parameter has no end of values".into())),
        };
        let has_reals =
            function.result != Type::Real && function.result.contains_type(&|ty| *ty == Type::Real);
        if function.is_over_cells() && has_reals {
            return Ok(Err("a part of its result is a real that lies in no cell".into()));
        }
        let (function, law) = (function.clone(), continuous(function));
        let mut table = Table { function, law, rows: Vec::new(), worst_in_rows: None, worst_between: None };
        for arguments in domain.values() {
            control.poll()?;
            table.add_row(arguments.items(), grids > 0 && samples <= MOST_SAMPLES)?;
        }
        Ok(Ok(table))
    }

    fn add_row(&mut self, arguments: &[Value], looks_between: bool) -> Result<(), Stop> {
        let (ty, is_over_cells) = (&self.function.result, self.function.is_over_cells());
        let found = if is_over_cells { results_over_cells } else { results }(&self.function, arguments);
        found.as_ref().err().and_then(Fault::as_limit).map_or(Ok(()), Err)?;
        // For each result, what the law gives in its place. Over cells, that is the nearest of what it gives.
        let exact = |arguments: &[Value]| {
            let all = results(&self.law, arguments).ok().filter(|_| ty.is_number()).unwrap_or_default();
            let own = found.iter().flatten().enumerate().map(|(at, result)| match is_over_cells {
                true => all.iter().min_by_key(|it| error(ty, result, it.number()).abs()),
                false => all.get(at),
            });
            own.map(|exact| exact.map(|it| it.number().clone())).collect_vec()
        };
        let note = |worst: &mut Option<Deviation>, arguments: &[Value], exact: Vec<Option<Number>>| {
            for (result, exact) in found.iter().flatten().zip(exact) {
                let Some(exact) = exact else { continue };
                let error = error(ty, result, &exact);
                if worst.as_ref().is_none_or(|worst| error.abs() > worst.error.abs()) {
                    *worst =
                        Some(Deviation { error, exact, arguments: arguments.to_vec(), row: self.rows.len() });
                }
            }
        };
        let in_row = exact(arguments);
        note(&mut self.worst_in_rows, arguments, in_row.clone());
        if looks_between {
            let near =
                self.function.parameters.iter().zip(arguments).map(|((_, ty), value)| around(ty, value));
            for near in near.multi_cartesian_product() {
                note(
                    &mut self.worst_between,
                    &near,
                    if near == arguments { in_row.clone() } else { exact(&near) },
                );
            }
        }
        let results = found.map(|results| results.into_iter().zip(in_row).collect());
        self.rows.push(Row { arguments: arguments.to_vec(), results });
        Ok(())
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    pub fn fault_count(&self) -> usize {
        self.rows.iter().filter(|row| row.results.is_err()).count()
    }

    /// As in "+8.75 at safe_gap(20.0, 10.0)".
    pub fn told(&self, deviation: &Deviation) -> String {
        if deviation.error.is_zero() {
            return "none".into();
        }
        // The law takes points where the function takes cells.
        let mut arguments =
            self.law.parameters.iter().zip(&deviation.arguments).map(|((_, ty), it)| ty.show(it));
        let rounded: f64 =
            format!("{:.5e}", deviation.error.to_f64()).parse().expect("it was written as a number");
        format!("{rounded:+} at {}({})", self.function.name, arguments.join(", "))
    }

    pub fn csv(&self) -> String {
        let Function { parameters, result, .. } = &*self.function;
        let names = parameters.iter().map(|(name, _)| name.to_string());
        let heading = names.chain(["result", "exact", "error", "fault"].map(String::from)).collect();
        let lines = |row: &Row| {
            let arguments =
                parameters.iter().zip(&row.arguments).map(|((_, ty), it)| ty.show(it)).collect_vec();
            let figures = |(value, exact): &(Value, Option<Number>)| {
                let [exact, error] = exact
                    .as_ref()
                    .map_or_else(Default::default, |it| [it.as_real(), error(result, value, it).as_real()]);
                [result.show(value), exact, error, String::new()]
            };
            let ends = match &row.results {
                Ok(results) => results.iter().map(figures).collect(),
                Err(fault) => vec![[String::new(), String::new(), String::new(), fault.to_string()]],
            };
            ends.into_iter().map(move |end| [&arguments[..], &end].concat())
        };
        pnc_driver::sheet::csv([heading].into_iter().chain(self.rows.iter().flat_map(lines)))
    }
}
