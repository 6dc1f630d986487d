//! The `cases` of a `test`, as listed or from a file.

use itertools::Itertools;
use pnc_net::{Type, Value};
use pnc_sheet::Row;
use pnc_source::{Code, Diagnostic, Span, counted};
use pnc_syntax::ast::{self, Cases, ExprKind, MemberKind};

use super::annotations::Annotation;
use super::csv_table::read_sheet;
use super::entity::Entity;
use super::scopes::ScopeId;
use super::{Elaborator, Overrides};
use crate::units::syntax;
use crate::{Db, Unit};

impl<'db> Elaborator<'db> {
    /// The values of a test's parameters in each of its cases.
    pub fn list_cases(db: &'db dyn Db, overrides: Overrides<'db>) -> (Vec<Vec<Value>>, Vec<Diagnostic>) {
        let mut elaborator = Elaborator::new(db, Some(overrides), None);
        let MemberKind::Module(test) = syntax(db, overrides.scenario) else { return Default::default() };
        let mut cases = Vec::from_iter(test.parameters.is_empty().then(Vec::new));
        for member in &test.members {
            if let MemberKind::Cases(written) = &member.kind {
                cases.extend(elaborator.cases(overrides.scenario, test, written, member.span));
            }
        }
        (cases, elaborator.findings())
    }

    pub(super) fn input_types(&mut self, scope: ScopeId, test: &'db ast::Module) -> Vec<Type> {
        test.parameters.iter().map(|parameter| self.ty(scope, &parameter.ty)).collect()
    }

    pub(super) fn cases(
        &mut self,
        unit: Unit,
        test: &'db ast::Module,
        written: &'db Cases,
        span: Span,
    ) -> Vec<Vec<Value>> {
        let scope = self.scopes.top(unit);
        let types = self.input_types(scope, test);
        match written {
            _ if types.is_empty() => {
                self.error(Code::Misplaced, span, "a test without parameters has no `cases`")
            }
            Cases::Listed(rows) => {
                return rows.iter().filter_map(|row| self.listed_case(scope, row, &types)).collect();
            }
            Cases::File(path) => match self.cases_from(unit, test, path, &types) {
                Ok(cases) => return cases,
                Err(error) => self.report(error),
            },
        }
        Vec::new()
    }

    fn listed_case(&mut self, scope: ScopeId, row: &'db ast::Expr, types: &[Type]) -> Option<Vec<Value>> {
        let cells = match &*row.kind {
            _ if types.len() == 1 => std::slice::from_ref(row),
            ExprKind::Tuple(cells) if cells.len() == types.len() => cells,
            _ => {
                self.error(
                    Code::Arguments,
                    row.span,
                    format!("a case of this test is {} in brackets", counted(types.len(), "value")),
                );
                return None;
            }
        };
        let value = |(cell, ty): (&'db ast::Expr, &Type)| match self.argument(
            scope,
            cell,
            &Annotation::Value(ty.clone()),
        ) {
            Entity::Term(term) => term.value().cloned(),
            _ => None,
        };
        cells.iter().zip(types).map(value).collect_vec().into_iter().collect()
    }

    fn cases_from(
        &mut self,
        unit: Unit,
        test: &ast::Module,
        path: &ast::Name,
        types: &[Type],
    ) -> Result<Vec<Vec<Value>>, Diagnostic> {
        let file = self.db.file(&unit.file(self.db).folder(self.db).join(&path.text));
        if let Some(unreadable) = file.unreadable(self.db, path.span) {
            return Err(unreadable);
        } else if types.iter().any(|ty| !ty.parts().is_empty()) {
            let message = "each column of a file of cases holds a number, a truth or a name";
            return Err(Diagnostic::new(Code::Table, path.span, message));
        } else if types.iter().any(|ty| ty.is_pending() || *ty == Type::Any) {
            return Ok(Vec::new());
        }
        let names = test.parameters.iter().map(|parameter| parameter.name.text.as_str()).collect_vec();
        let (sheet, columns) = read_sheet(self.db, file, path, &names, false)?;
        let cell = |row: &Row, column: usize, ty: &Type| {
            let value = sheet.value(row, column, ty)?;
            match ty.contains(&value) {
                true => Ok(value),
                false => Err(row.error(format!("{} is not a value of `{ty}`", ty.show(&value)))),
            }
        };
        sheet
            .rows()
            .iter()
            .map(|row| columns.iter().zip(types).map(|(&column, ty)| cell(row, column, ty)).collect())
            .collect()
    }
}
