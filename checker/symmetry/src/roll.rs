//! Rolls up what a script has unrolled: operands or arcs that differ only in the indices that they name
//! become one loop over those indices.

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_net::{ArcKind, Expr, Fold, Loop, NetArc, Op, Type, Value, VarId};
use pnc_source::Span;
use rustc_hash::FxBuildHasher;

/// The variables of outlines start here. They are compared, and never evaluated.
const OUTLINE_VARIABLES: u32 = 1 << 30;

/// A constant of an index type.
pub(crate) type Index = (Type, Value);

pub(crate) struct Roller<'a> {
    pub types: &'a [Type],
    /// The first variable that is not in use.
    pub slots: u32,
    /// The variables whose definitions may fault.
    pub fallible: Vec<VarId>,
}

/// A loop, and what stands in it for each index that its first member names.
type Rolled = (Loop, Vec<Expr>);

pub(crate) fn constant((ty, value): &Index) -> Expr {
    Expr::constant(value.clone(), ty.clone(), Span::NONE)
}

pub(crate) fn tuple(mut parts: Vec<Expr>) -> Expr {
    let ty = Type::tuple(parts.iter().map(|part| part.ty().clone()).collect());
    if parts.len() == 1 { parts.remove(0) } else { Expr::new(Op::Build, parts, ty, Span::NONE) }
}

/// A variable after all that an expression binds.
pub(crate) fn first_unused(expr: &Expr) -> u32 {
    let mut slots = 0;
    expr.visit(&mut |node| match node.op() {
        Op::Let(variable) => slots = slots.max(variable.0 + 1),
        Op::Fold(_, variables) => slots = variables.iter().fold(slots, |slots, it| slots.max(it.0 + 1)),
        _ => {}
    });
    slots
}

impl Roller<'_> {
    pub fn fresh(&mut self, ty: Type) -> (VarId, Expr) {
        self.slots += 1;
        (VarId(self.slots - 1), Expr::variable(VarId(self.slots - 1), ty))
    }

    /// Replaces each index that an expression names, from left to right.
    pub fn with_indices(types: &[Type], expr: &Expr, replace: &mut impl FnMut(Index) -> Expr) -> Expr {
        expr.rewrite(&mut |node| match (node.value()?, node.ty()) {
            (value, ty) if types.contains(ty) => Some(replace((ty.clone(), value.clone()))),
            (value, ty @ Type::Product(product))
                if ty.columns().iter().any(|column| types.contains(column)) =>
            {
                let parts = product.parts.iter().cloned().zip(value.items().iter().cloned());
                Some(node.with(
                    Op::Build,
                    parts.map(|part| Roller::with_indices(types, &constant(&part), replace)).collect(),
                ))
            }
            _ => None,
        })
    }

    /// What is left of an expression without its indices and the names of its own variables.
    fn outline(&self, expr: &Expr, indices: &mut Vec<Index>) -> Expr {
        let (mut own, free) = (Vec::new(), expr.variables());
        let mut renamed = |variable: &VarId| {
            let position = own.iter().position(|known| known == variable).unwrap_or_else(|| {
                own.push(*variable);
                own.len() - 1
            });
            if free.contains(variable) { *variable } else { VarId(OUTLINE_VARIABLES + 1 + position as u32) }
        };
        let anonymous = expr.rename(&mut |op| match op {
            Op::Var(variable) => Some(Op::Var(renamed(variable))),
            Op::Let(variable) => Some(Op::Let(renamed(variable))),
            Op::Fold(fold, variables) => Some(Op::Fold(*fold, variables.iter().map(&mut renamed).collect())),
            _ => None,
        });
        Roller::with_indices(self.types, &anonymous, &mut |index| {
            indices.push(index);
            Expr::variable(VarId(OUTLINE_VARIABLES), indices[indices.len() - 1].0.clone())
        })
    }

    /// A loop with a round for each row. It ranges over a type, or all of it but one value, if it can.
    /// Otherwise it needs `lists`, and as many rows as the type has values.
    fn over(&mut self, rows: &[Vec<Index>], lists: bool) -> Option<Rolled> {
        let column = |at: usize| rows.iter().map(move |row| &row[at]);
        let varying = (0..rows[0].len()).filter(|&at| !column(at).all_equal());
        let different = varying.unique_by(|&at| column(at).collect_vec()).collect_vec();
        let ty = &rows[0][*different.first()?].0;
        let (source, missing) = match (different.len(), ty.finite_size().checked_sub(rows.len() as u64)) {
            (1, Some(0 | 1)) if column(different[0]).all_unique() => {
                let named = column(different[0]).map(|(_, value)| value.position()).sorted();
                let missing =
                    (0..).zip(named).take_while(|(position, value)| position == value).count() as u64;
                let missing = (missing < ty.finite_size()).then(|| constant(&(ty.clone(), missing.into())));
                (Expr::leaf(Op::Values, Type::list_of(ty.clone()), Span::NONE), missing)
            }
            (_, None | Some(0)) if lists => {
                let item = |row: &Vec<Index>| tuple(different.iter().map(|&at| constant(&row[at])).collect());
                let (items, ty) =
                    (rows.iter().map(item).collect(), Type::list_of(item(&rows[0]).ty().clone()));
                (Expr::new(Op::Build, items, ty, Span::NONE), None)
            }
            _ => return None,
        };
        let (variable, item) = self.fresh(source.ty().item().clone());
        let filter =
            missing.map_or(Expr::truth(true), |missing| Expr::logic(Op::Ne, [item.clone(), missing]));
        let stand_in = |at: usize| match different.iter().position(|&other| column(other).eq(column(at))) {
            None => constant(&rows[0][at]),
            Some(_) if different.len() == 1 => item.clone(),
            Some(field) => Expr::new(Op::Field(field), vec![item.clone()], rows[0][at].0.clone(), Span::NONE),
        };
        Some((Loop { variable, source, filter }, (0..rows[0].len()).map(stand_in).collect()))
    }

    fn filled(&self, expr: &Expr, stand_ins: &mut impl Iterator<Item = Expr>) -> Expr {
        Roller::with_indices(self.types, expr, &mut |_| stand_ins.next().expect("each index has a stand-in"))
    }

    /// Sorts items by their outlines. Where `join` makes one item of some, that takes the first's place.
    fn rolled<T: Clone, K: std::hash::Hash + Eq>(
        &mut self,
        items: &[T],
        lists: bool,
        outline: impl Fn(&Self, &T, &mut Vec<Index>) -> Option<K>,
        join: impl Fn(&Self, &T, Rolled) -> T,
    ) -> Vec<T> {
        let mut alike = IndexMap::<K, (Vec<usize>, Vec<Vec<Index>>), FxBuildHasher>::default();
        for (position, item) in items.iter().enumerate() {
            let mut indices = Vec::new();
            if let Some(key) = outline(self, item, &mut indices) {
                let (positions, rows) = alike.entry(key).or_default();
                positions.push(position);
                rows.push(indices);
            }
        }
        let mut kept = items.iter().cloned().map(Some).collect_vec();
        for (positions, rows) in alike.into_values() {
            if let Some(rolled) = self.over(&rows, lists) {
                positions.iter().for_each(|&position| kept[position] = None);
                kept[positions[0]] = Some(join(self, &items[positions[0]], rolled));
            }
        }
        kept.into_iter().flatten().collect()
    }

    /// The order of operands must not matter, so none of them may fault.
    pub fn operands(&mut self, fold: Fold, operands: Vec<Expr>) -> Vec<Expr> {
        if operands.len() < 2 || operands.iter().any(|operand| operand.may_fault_with(&self.fallible)) {
            return operands;
        }
        let outline = |this: &Self, operand: &Expr, indices: &mut _| {
            (!operand.reads_runs()).then(|| this.outline(operand, indices))
        };
        self.rolled(&operands, true, outline, |this, first, (level, stand_ins)| {
            let body = this.filled(first, &mut stand_ins.into_iter());
            let ty = match fold {
                Fold::Sum if body.ty().is_real() => Type::Real,
                Fold::Sum => Type::Int,
                _ => Type::Bool,
            };
            as_one_count(&level, &body)
                .unwrap_or_else(|| Expr::fold(fold, vec![level], body, ty, first.span()))
        })
    }

    pub fn arcs(&mut self, arcs: &[NetArc]) -> Vec<NetArc> {
        let outline = |this: &Self, arc: &NetArc, indices: &mut _| {
            let is_simple = arc.repeat.is_empty() && arc.kind != ArcKind::Reset;
            is_simple.then(|| {
                (arc.kind, arc.place, this.outline(&arc.count, indices), this.outline(&arc.token, indices))
            })
        };
        self.rolled(arcs, false, outline, |this, first, (level, stand_ins)| {
            let stand_ins = &mut stand_ins.into_iter();
            let (count, token) = (this.filled(&first.count, stand_ins), this.filled(&first.token, stand_ins));
            NetArc { repeat: vec![level], count, token, ..first.clone() }
        })
    }
}

/// The sum of a count over all values of one column, as a count with a wildcard there.
fn as_one_count(level: &Loop, body: &Expr) -> Option<Expr> {
    let is_whole =
        matches!(body.op(), Op::Count(_)) && *level.source.op() == Op::Values && level.filter.is_true();
    let pattern = is_whole.then(|| body.arg(0))?;
    let columns = if *pattern.op() == Op::Build { pattern.args() } else { std::slice::from_ref(pattern) };
    let column =
        columns.iter().filter(|column| column.variables().contains(&level.variable)).exactly_one().ok()?;
    column.as_variable()?;
    let wildcard = |id| (id == level.variable).then(|| Expr::wildcard(column.ty().clone()));
    Some(body.with(body.op().clone(), vec![pattern.substitute(&wildcard)]))
}
