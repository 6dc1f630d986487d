//! Tokens as rows of simple values, in which one entry may stand for all values of its column.

use indexmap::IndexMap;
use pnc_net::{Bag, Expr, Loop, NetArc, Op, Type, Value, VarId};

/// The rows of a marking with their counts. `None` stands for each value of a column.
pub fn summary(bag: &Bag, ty: &Type) -> Vec<(Vec<Option<Value>>, u64)> {
    let mut rows: Vec<(Vec<_>, _)> = bag
        .iter()
        .map(|(token, count)| (ty.row(token).into_iter().cloned().map(Some).collect(), count))
        .collect();
    for (position, column) in ty.columns().into_iter().enumerate() {
        let size = column.finite_size() as usize;
        if size < 2 || size > rows.len() {
            continue;
        }
        let mut groups: IndexMap<_, Vec<Option<Value>>> = IndexMap::new();
        for (mut row, count) in rows.drain(..) {
            let own = row[position].take();
            groups.entry((row, count)).or_default().push(own);
        }
        for ((row, count), values) in groups {
            for value in if values.len() == size { vec![None] } else { values } {
                rows.push(([&row[..position], &[value], &row[position + 1..]].concat(), count));
            }
        }
    }
    rows
}

/// Whether a variable is a whole part of a token, of the very type that belongs there.
pub fn is_part(variable: VarId, token: &Expr, ty: &Type) -> bool {
    match (token.op(), ty) {
        (Op::Build, Type::Product(product)) => {
            token.args().iter().zip(&product.parts).any(|(part, ty)| is_part(variable, part, ty))
        }
        _ => token.as_variable() == Some(variable) && token.ty() == ty,
    }
}

pub fn uses<'a>(variable: VarId, exprs: impl IntoIterator<Item = &'a Expr>) -> usize {
    let mut uses = 0;
    for expr in exprs.into_iter().filter(|expr| expr.variables().contains(&variable)) {
        expr.visit(&mut |node| uses += usize::from(node.as_variable() == Some(variable)));
    }
    uses
}

/// Whether a loop does no more than `all` in the token would. The arc's place holds `ty`.
pub fn is_all(level: &Loop, arc: &NetArc, ty: &Type) -> bool {
    *level.source.op() == Op::Values
        && level.filter.is_true()
        && is_part(level.variable, &arc.token, ty)
        && uses(level.variable, arc.exprs()) == 1
}
