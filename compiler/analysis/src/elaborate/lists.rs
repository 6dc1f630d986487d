//! Lists and arrays that are written out, item by item or with a loop.

use itertools::Itertools;
use pnc_net::{Expr, Fold, Loop, Op, Type};
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast::{self, ExprKind, Iteration};

use super::Elaborator;
use super::entity::Entity;
use super::scopes::ScopeId;
use super::typing::unbounded;

/// What is expected of the items. Beside `[]` nothing is, while what is in error excuses anything.
pub(super) fn expected_item(expected: Option<&Type>) -> Option<&Type> {
    match expected?.shape() {
        Type::List(item, _) | Type::Array(_, item) => Some(&**item).filter(|item| **item != Type::Any),
        Type::Any => Some(&Type::Any),
        _ => None,
    }
}

impl<'db> Elaborator<'db> {
    pub(super) fn list(
        &mut self,
        scope: ScopeId,
        items: &'db [ast::Expr],
        expected: Option<&Type>,
        span: Span,
    ) -> Entity<'db> {
        let hint = expected_item(expected);
        let is_single = |item: &ast::Expr| !matches!(*item.kind, ExprKind::Rest(_) | ExprKind::Times(..));
        if !items.iter().all(is_single) {
            let pieces = items.iter().map(|item| self.piece_of_list(scope, item, hint)).collect();
            let (pieces, ty) = self.unify(pieces);
            let list = pieces
                .into_iter()
                .tree_reduce(|head, tail| Expr::new(Op::Concat, vec![head, tail], unbounded(&ty), span));
            return Entity::Term(self.as_expected_array(list.expect("there is a piece"), expected));
        }
        let mut entities: Vec<Entity> = Vec::new();
        for item in items {
            // In `[lane, Left]` the first item says which enum is meant.
            let first =
                if let Some(Entity::Term(first)) = entities.first() { Some(first.ty()) } else { None };
            entities.push(self.entity(scope, item, hint.or(first.filter(|ty| matches!(ty, Type::Class(_))))));
        }
        if hint != Some(&Type::Bool) && entities.iter().any(|entity| !entity.may_be_value()) {
            return Entity::List(entities);
        }
        let terms = entities
            .into_iter()
            .zip(items)
            .map(|(entity, item)| self.as_term(entity, item.span, hint))
            .collect();
        let (terms, ty) = self.unify(terms);
        Entity::Term(match expected.map(Type::shape) {
            Some(Type::Array(index, _)) if index.size() == Some(terms.len() as u64) => {
                Expr::new(Op::Build, terms, Type::Array(index.clone(), ty.into()), span)
            }
            _ => self.as_expected_array(Expr::new(Op::Build, terms, Type::list_of(ty), span), expected),
        })
    }

    /// An item of a list, or `n of x`, or `..rest`, as a list.
    fn piece_of_list(&mut self, scope: ScopeId, item: &'db ast::Expr, hint: Option<&Type>) -> Expr {
        let (count, single) = match &*item.kind {
            ExprKind::Rest(rest) => {
                let rest = self.term(scope, rest, Some(&Type::list_of(hint.cloned().unwrap_or(Type::Any))));
                return self.coerce(rest, &Type::list_of(Type::Any), item.span);
            }
            ExprKind::Times(count, single) => (Some(self.typed(scope, count, &Type::Int)), single),
            _ => (None, item),
        };
        let single = self.term(scope, single, hint);
        let (op, ty) =
            (if count.is_some() { Op::Repeat } else { Op::Build }, Type::list_of(single.ty().clone()));
        Expr::new(op, count.into_iter().chain([single]).collect(), ty, item.span)
    }

    /// A list where an array is expected gives the array's items in order.
    fn as_expected_array(&mut self, list: Expr, expected: Option<&Type>) -> Expr {
        let Some(Type::Array(index, _)) = expected.map(Type::shape) else { return list };
        let ty = Type::Array(index.clone(), list.ty().item().clone().into());
        let (loops, _) = list.loops();
        match loops.as_slice() {
            [only]
                if only.filter.is_true()
                    && *only.source.op() == Op::Values
                    && only.source.ty().item() == &**index =>
            {
                list.retyped(ty, list.span())
            }
            _ => Expr::new(Op::Fit(None), vec![list.clone()], ty, list.span()),
        }
    }

    pub(super) fn comprehension(
        &mut self,
        scope: ScopeId,
        body: &'db ast::Expr,
        over: &'db [Iteration],
        expected: Option<&Type>,
        span: Span,
    ) -> Entity<'db> {
        let hint = expected_item(expected);
        let pieces = self.iterate(scope, over, &mut |this, scope, looped| {
            let (count, item) = if let ExprKind::Times(count, item) = &*body.kind {
                (Some(count), item)
            } else {
                (None, body)
            };
            let (count, item) =
                (count.map(|count| this.typed(scope, count, &Type::Int)), this.entity(scope, item, hint));
            if looped && hint.is_none() && !item.may_be_value() {
                this.needs_constant(Diagnostic::new(
                    Code::NotConstant,
                    span,
                    "a list of things that are not values must be known at compile time",
                ));
            }
            (count, item)
        });
        if hint.is_none() && pieces.iter().any(|(_, (_, item))| !item.may_be_value()) {
            return Entity::List(pieces.into_iter().map(|(_, (_, item))| item).collect());
        }
        let pieces = pieces
            .into_iter()
            .map(|(mut loops, (count, item))| {
                if let Some(count) = count {
                    let source = Expr::new(
                        Op::Repeat,
                        vec![count, Expr::unit()],
                        Type::list_of(Type::Unit),
                        body.span,
                    );
                    loops.push(Loop { variable: self.fresh_variable(), source, filter: Expr::truth(true) });
                }
                (loops, self.as_term(item, body.span, hint))
            })
            .collect();
        let list = self.folded(Fold::Collect, pieces, span);
        Entity::Term(self.as_expected_array(list, expected))
    }
}
