//! A file's items and their syntax trees.
//!
//! Only `offset` tells where in its file an item lies. Whatever else is computed survives an edit to
//! another item.

use pnc_net::Name;
use pnc_source::Span;
use pnc_syntax::Parsed;
use pnc_syntax::ast::{self, ExprKind, MemberKind};
use rustc_hash::FxHashMap;

use crate::database::UnitKey;
use crate::{Db, File, Unit};

#[salsa::tracked]
fn positions(db: &dyn Db, file: File) -> FxHashMap<Unit, usize> {
    declarations(db, file).iter().map(|declared| declared.unit).zip(0..).collect()
}

/// Where a unit starts, if it is still in its file.
pub(crate) fn offset(db: &dyn Db, unit: Unit) -> Option<usize> {
    let file = unit.file(db);
    match unit.key(db) {
        UnitKey::Whole => Some(0),
        UnitKey::Item(..) => Some(db.cut(file).items(db)[*positions(db, file).get(&unit)?].bytes.start),
    }
}

pub(crate) fn text(db: &dyn Db, unit: Unit) -> &str {
    if unit.is_item(db) { unit.item_text(db) } else { unit.file(db).text(db) }
}

#[salsa::tracked]
pub(crate) fn parsed(db: &dyn Db, unit: Unit) -> Parsed<Vec<ast::Member>> {
    pnc_syntax::parse_item(unit.id(db), text(db, unit))
}

#[salsa::tracked]
pub(crate) fn parsed_snippet(db: &dyn Db, unit: Unit) -> Parsed<ast::Expr> {
    pnc_syntax::parse_expression(unit.id(db), text(db, unit))
}

pub(crate) fn members(db: &dyn Db, unit: Unit) -> &[ast::Member] {
    parsed(db, unit).tree.as_deref().unwrap_or_default()
}

pub(crate) fn syntax(db: &dyn Db, unit: Unit) -> &MemberKind {
    members(db, unit).first().map_or(&MemberKind::Error, |member| &member.kind)
}

/// What other items need to know of one, to find it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declaration {
    pub unit: Unit,
    pub keyword: &'static str,
    pub name: Name,
    pub span: Span,
}

pub(crate) fn declarations(db: &dyn Db, file: File) -> &[Declaration] {
    db.cut(file).declarations(db)
}

/// The values of the enum that a `type` declares, if it declares one.
#[salsa::tracked(returns(deref))]
pub(crate) fn enum_values(db: &dyn Db, unit: Unit) -> Vec<ast::Name> {
    match syntax(db, unit) {
        MemberKind::Type(_, definition) if let ExprKind::Enum(values) = &*definition.kind => values.clone(),
        _ => Vec::new(),
    }
}
