//! Functions given by a CSV file of measurements.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use pnc_net::{Name, Number, Op, Type, Value};
use pnc_sheet::{Row, Sheet};
use pnc_source::{Code, Diagnostic, not_utf8};
use pnc_syntax::ast;

use super::Elaborator;
use super::scopes::ScopeId;
use crate::{Db, File};

const MAX_ROWS: u64 = 10_000_000;

type Rows = BTreeMap<Vec<Value>, Value>;

impl<'db> Elaborator<'db> {
    /// The look-up that stands for the function's body. It has a row for all arguments.
    pub(super) fn csv_table(
        &mut self,
        scope: ScopeId,
        function: &ast::Function,
        path: &ast::Name,
        interpolate: bool,
        parameters: &[(Name, Type)],
        result: &Type,
    ) -> Option<Op> {
        let file = self.db.file(&self.scopes[scope].unit.file(self.db).folder(self.db).join(&path.text));
        let at_path = |message: String| Diagnostic::new(Code::Table, path.span, message);
        let types = parameters.iter().map(|(_, ty)| ty).chain([result]);
        let table = match file.contents(self.db) {
            Err(_) => Err(file.unreadable(self.db, path.span)?),
            Ok(_) if types.clone().any(|ty| ty.is_pending() || *ty == Type::Any) => return None,
            Ok(_) if types.clone().any(|ty| !ty.parts().is_empty()) => {
                Err(at_path("each column of a table holds a number, a truth or a name".into()))
            }
            Ok(_) if parameters.iter().any(|(_, ty)| ty.has_cells()) => {
                let error = at_path("a table has values at points, which says nothing of whole cells".into());
                Err(error.help("give it a parameter with `step`, and call it through a function that rounds"))
            }
            Ok(_) => {
                let table = Table { function, path, parameters, result };
                table.read(self.db, file, interpolate).map_err(|error| match error.span == path.span {
                    true => error,
                    false => error.label(path.span, "read as a table here"),
                })
            }
        };
        table.map(|rows| Op::Lookup(Arc::new(rows))).map_err(|error| self.report(error)).ok()
    }
}

/// The table in a file, and the column of each parameter.
pub(super) fn read_sheet(
    db: &dyn Db,
    file: File,
    path: &ast::Name,
    parameters: &[&str],
    has_result: bool,
) -> Result<(Sheet, Vec<usize>), Diagnostic> {
    let text = file.text(db);
    let Some(sheet) = Sheet::read(file.whole(db).id(db), text, parameters, has_result.into())? else {
        let message = format!("no row of `{}` has the headings `{}`", path.text, parameters.join("`, `"));
        return Err(Diagnostic::new(Code::Table, path.span, message).help(match not_utf8(text, path.span) {
            Some(_) => "the file is not UTF-8; save it as UTF-8",
            None if has_result => {
                "the table needs a column named after each parameter, and one for the result"
            }
            None => "the table needs a column named after each parameter",
        }));
    };
    let columns =
        parameters.iter().filter_map(|name| sheet.column(name).transpose()).collect::<Result<_, _>>()?;
    Ok((sheet, columns))
}

struct Table<'a> {
    function: &'a ast::Function,
    path: &'a ast::Name,
    parameters: &'a [(Name, Type)],
    result: &'a Type,
}

impl Table<'_> {
    fn error(&self, message: String) -> Diagnostic {
        Diagnostic::new(Code::Table, self.path.span, message)
    }

    fn read(&self, db: &dyn Db, file: File, interpolate: bool) -> Result<Rows, Diagnostic> {
        let domain = Type::tuple(self.parameters.iter().map(|(_, ty)| ty.clone()).collect());
        if domain.size().is_none_or(|size| size > MAX_ROWS) {
            return Err(self.error(format!(
                "the parameters of a table must have finite types, with at most {MAX_ROWS} combinations"
            )));
        }
        let names = self.parameters.iter().map(|(name, _)| name.as_str()).collect_vec();
        let (sheet, inputs) = read_sheet(db, file, self.path, &names, true)?;
        let output = sheet
            .column(&self.function.name.text)?
            .or_else(|| sheet.columns().filter(|column| !inputs.contains(column)).exactly_one().ok());
        let output = output.ok_or_else(|| {
            self.error(format!(
                "it is not clear which column has the result; name it `{}`",
                self.function.name.text
            ))
        })?;

        let mut measured: BTreeMap<Vec<Value>, Vec<(Value, &Row)>> = BTreeMap::new();
        for row in sheet.rows() {
            let arguments = inputs
                .iter()
                .zip(self.parameters)
                .map(|(&column, (_, ty))| sheet.value(row, column, ty))
                .try_collect()?;
            measured.entry(arguments).or_default().push((sheet.value(row, output, self.result)?, row));
        }
        let rows: Rows = measured
            .into_iter()
            .map(|(arguments, results)| Ok((arguments, self.one_result(&results)?)))
            .try_collect::<_, _, Diagnostic>()?;
        let row = |arguments: Value| match rows.get(arguments.items()) {
            Some(result) => Ok((arguments.items().to_vec(), result.clone())),
            None if interpolate => Ok((arguments.items().to_vec(), self.between(&rows, &arguments)?)),
            None => {
                Err(self.no_row(&arguments).help("add the row, or write `interpolate` instead of `from`"))
            }
        };
        domain.values().map(row).collect()
    }

    fn one_result(&self, results: &[(Value, &Row)]) -> Result<Value, Diagnostic> {
        if self.function.any {
            return Ok(results.iter().map(|(result, _)| result.clone()).collect());
        }
        match results.iter().find(|(result, _)| *result != results[0].0) {
            None => Ok(results[0].0.clone()),
            Some((_, other)) => Err(other
                .error("two rows give different results for the same arguments")
                .label(results[0].1.span, "the other one")
                .help("declare the result as `-> any ...` if both can happen")),
        }
    }

    fn no_row(&self, arguments: &Value) -> Diagnostic {
        let shown = self
            .parameters
            .iter()
            .zip(arguments.items())
            .map(|((name, ty), value)| format!("{name} = {}", ty.show(value)))
            .join(", ");
        self.error(format!("`{}` has no row for {shown}", self.path.text))
    }

    /// The straight line between the two nearest rows that differ in the last argument alone.
    fn between(&self, rows: &Rows, arguments: &Value) -> Result<Value, Diagnostic> {
        let last = self.parameters.len().checked_sub(1).filter(|&last| self.parameters[last].1.is_number());
        let Some(last) = last.filter(|_| self.result.is_real() && !self.function.any) else {
            return Err(self.error(
                "`interpolate` needs a number as the last parameter, and one real or rounded result".into(),
            ));
        };
        let key = arguments.items().to_vec();
        let near = [rows.range(..key.clone()).next_back(), rows.range(key.clone()..).next()];
        let points = near.map(|row| {
            row.filter(|(other, _)| other[..last] == key[..last])
                .map(|(other, result)| (other[last].number(), result.number()))
        });
        let [Some((x0, y0)), Some((x1, y1))] = points else {
            return Err(self
                .no_row(arguments)
                .help("it lies outside the measurements, and nothing is extrapolated"));
        };
        let share = (key[last].number() - x0).divide(&(x1 - x0)).unwrap_or(Number::ZERO);
        Ok((y0 + &(&share * &(y1 - y0))).into())
    }
}
