//! Loops: quantifiers, aggregates, comprehensions and repeated arcs.
//!
//! A loop stays a loop in the net, which keeps symmetry and size. It is unrolled only if its body
//! needs the variable at compile time, as the index of a family does.

use itertools::Itertools;
use pnc_assemble::MAX_NODES;
use pnc_net::{Expr, Fold, Loop, Op, Type};
use pnc_source::{Code, Span};
use pnc_syntax::ast::{self, Iteration};

use super::Elaborator;
use super::entity::{Entity, unknown};
use super::scopes::ScopeId;
use super::typing::{fits, unbounded};

/// What a body gave, and the loops that stand around it.
pub(super) type Piece<T> = (Vec<Loop>, T);

/// Elaborates the body of a loop. It is told whether any loop around it stays in the net.
type Body<'a, 'db, T> = dyn FnMut(&mut Elaborator<'db>, ScopeId, bool) -> T + 'a;

/// What a loop or a `vary` goes through, at compile time.
pub(super) enum Items<'db> {
    Of(Type),
    Listed(Vec<Entity<'db>>),
}

impl<'db> Items<'db> {
    pub fn len(&self) -> usize {
        match self {
            Items::Of(ty) => ty.finite_size() as usize,
            Items::Listed(items) => items.len(),
        }
    }

    pub fn get(&self, index: usize) -> Entity<'db> {
        match self {
            Items::Of(ty) => Entity::Term(Expr::constant(ty.value_at(index as u64), ty.clone(), Span::NONE)),
            Items::Listed(items) => items[index].clone(),
        }
    }
}

impl<'db> Elaborator<'db> {
    /// The items of something that is gone through at compile time. None if they are not known.
    pub(super) fn items(&mut self, source: Entity<'db>, span: Span) -> Option<Items<'db>> {
        match source {
            Entity::Type(ty) => Some(self.finite(ty, span)).filter(|ty| ty.size().is_some()).map(Items::Of),
            Entity::List(items) => Some(Items::Listed(items)),
            Entity::Family(..) => Some(Items::Listed(source.flattened())),
            Entity::Term(list)
                if matches!(list.ty().shape(), Type::List(..) | Type::Array(..) | Type::Any) =>
            {
                let item = |value: &pnc_net::Value| {
                    Entity::Term(Expr::constant(value.clone(), list.ty().item().clone(), span))
                };
                Some(Items::Listed(
                    self.constant(&list, "what this loop goes through")?.items().iter().map(item).collect(),
                ))
            }
            other => {
                self.wrong_kind(&other, "a type, a range or a list", span);
                None
            }
        }
    }

    /// Runs `visit` with the pattern bound to each item, and tells it the item's index and how many there
    /// are. While an item is checked alone it runs once, for a typical item. False if the items are not known.
    pub(super) fn unroll(
        &mut self,
        outer: ScopeId,
        pattern: &'db ast::Expr,
        source: Entity<'db>,
        span: Span,
        visit: &mut dyn FnMut(&mut Self, ScopeId, Expr, u64),
    ) -> bool {
        let typical = match &source {
            Entity::Type(ty) => Entity::Term(unknown(ty.clone(), span)),
            Entity::Term(list) => Entity::Term(unknown(list.ty().item().clone(), span)),
            several => several.clone().flattened().into_iter().exactly_one().unwrap_or(Entity::Unknown),
        };
        let by_name = !matches!(source, Entity::Family(..));
        let items = self.items(source, span);
        let count = if self.is_alone() { 1 } else { items.as_ref().map_or(0, Items::len) };
        if count as u64 > MAX_NODES {
            self.pass_limit(span, format!("this loop has more than {MAX_NODES} rounds"));
        }
        for position in 0..count {
            if !self.step(span) || self.context.wants_unrolling {
                break;
            }
            let item = items
                .as_ref()
                .filter(|_| !self.is_alone())
                .map_or(typical.clone(), |items| items.get(position));
            let index = match &item {
                Entity::Term(value) => value.clone(),
                _ if self.is_alone() => unknown(if by_name { Type::Any } else { Type::Int }, span),
                Entity::Instance(_, path, _) if by_name => self.instance_index(path),
                _ => Expr::integer(position),
            };
            let scope = self.scopes.inside(outer);
            self.bind(scope, pattern, item);
            self.in_doubt(|this| visit(this, scope, index, count as u64));
            self.scopes.leave(scope);
        }
        items.is_some()
    }

    pub(super) fn iterate<T>(
        &mut self,
        scope: ScopeId,
        over: &'db [Iteration],
        body: &mut Body<'_, 'db, T>,
    ) -> Vec<Piece<T>> {
        let mut pieces = Vec::new();
        self.iterate_inside(scope, over, &[], body, &mut pieces);
        pieces
    }

    fn iterate_inside<T>(
        &mut self,
        scope: ScopeId,
        over: &'db [Iteration],
        around: &[Loop],
        body: &mut Body<'_, 'db, T>,
        pieces: &mut Vec<Piece<T>>,
    ) {
        let Some((first, rest)) = over.split_first() else {
            return pieces.push((around.to_vec(), body(self, scope, !around.is_empty())));
        };
        match (first, first.expr().membership()) {
            _ if !self.allows_levels(over.len(), first.expr().span) => {}
            (Iteration::If(condition), _) => {
                let condition = self.condition(scope, condition);
                if !condition.is_false() || self.is_alone() {
                    let narrowed = self.narrowed(around, condition);
                    self.in_doubt(|this| this.iterate_inside(scope, rest, &narrowed, body, pieces));
                }
            }
            (Iteration::For(tokens), None) => {
                for (inner, level) in self.token_loops(scope, tokens) {
                    self.iterate_inside(inner, rest, &[around, &[level]].concat(), body, pieces);
                }
            }
            (Iteration::For(_), Some((pattern, written))) => {
                let source = self.entity(scope, written, None);
                if matches!(&source, Entity::Term(list) if list.written_length() == Some(0))
                    && !self.is_alone()
                {
                    // `[]` has no type of items to check the body with.
                    return;
                } else if let Entity::Type(_) | Entity::Term(_) | Entity::Unknown = source {
                    let (reported, made) = (self.diagnostics.len(), pieces.len());
                    let (inner, level) = self.value_loop(scope, pattern, source.clone(), written.span);
                    let unrollable = level.source.is_closed();
                    // What came before in a loop further out may have asked for that one to be unrolled.
                    let asked_before = self.context.wants_unrolling;
                    self.context.unrollable += u32::from(unrollable);
                    self.iterate_inside(inner, rest, &[around, &[level]].concat(), body, pieces);
                    self.context.unrollable -= u32::from(unrollable);
                    self.scopes.leave(inner);
                    if asked_before || !unrollable || !self.context.wants_unrolling {
                        return;
                    }
                    self.context.wants_unrolling = false;
                    self.retract(reported);
                    pieces.truncate(made);
                }
                self.unroll(scope, pattern, source, written.span, &mut |this, inner, _, _| {
                    this.iterate_inside(inner, rest, around, body, pieces)
                });
            }
        }
    }

    /// The loops with one more condition. If there is none to hold it, a loop of one round does.
    pub(super) fn narrowed(&mut self, loops: &[Loop], condition: Expr) -> Vec<Loop> {
        let mut loops = loops.to_vec();
        match loops.last_mut() {
            _ if condition.is_true() || (condition.is_closed() && self.is_alone()) => {}
            Some(last) => last.filter = Expr::logic(Op::And, [last.filter.clone(), condition]),
            None => {
                let source = Expr::leaf(Op::Values, Type::list_of(Type::Unit), Span::NONE);
                loops.push(Loop { variable: self.fresh_variable(), source, filter: condition });
            }
        }
        loops
    }

    fn value_loop(
        &mut self,
        outer: ScopeId,
        pattern: &'db ast::Expr,
        source: Entity<'db>,
        span: Span,
    ) -> (ScopeId, Loop) {
        let mut source = self.as_term(source, span, Some(&Type::list_of(Type::Any)));
        if !matches!(source.ty().shape(), Type::List(..) | Type::Array(..) | Type::Any) {
            self.error(
                Code::Mismatch,
                span,
                format!("expected a type, a range or a list, found `{}`", source.ty()),
            );
            source = unknown(Type::Any, span);
        }
        let (scope, variable) = (self.scopes.inside(outer), self.fresh_variable());
        self.bind(scope, pattern, Entity::Term(Expr::variable(variable, source.ty().item().clone())));
        (scope, Loop { variable, source, filter: Expr::truth(true) })
    }

    /// A loop over the matching tokens of each place that a path names.
    pub(super) fn token_loops(&mut self, outer: ScopeId, written: &'db ast::Expr) -> Vec<(ScopeId, Loop)> {
        let (path, arguments) = written.as_call();
        let places =
            self.places(outer, path).map_or(vec![None], |places| places.into_iter().map(Some).collect());
        let level = |place: Option<super::entity::PlaceRef>| {
            let (scope, variable, mut conditions) =
                (self.scopes.inside(outer), self.fresh_variable(), Vec::new());
            let known = place.is_some();
            let place = place.unwrap_or_else(super::entity::PlaceRef::unknown);
            let parts = self.token_parts(scope, &place, arguments, written.span);
            let pattern = self.destructure(
                scope,
                &parts,
                Expr::variable(variable, place.ty.clone()),
                false,
                &mut conditions,
            );
            let op = if known && self.may_read_marking(written.span) {
                Op::Tokens(self.place_slot(&place))
            } else {
                Op::Unknown
            };
            let source = Expr::new(op, vec![pattern], Type::list_of(place.ty.clone()), written.span);
            self.scopes.keep();
            (scope, Loop { variable, source, filter: Expr::logic(Op::And, conditions) })
        };
        places.into_iter().map(level).collect()
    }

    pub(super) fn aggregate(
        &mut self,
        scope: ScopeId,
        fold: Fold,
        body: &'db ast::Expr,
        over: &'db [Iteration],
        span: Span,
    ) -> Expr {
        let mut is_decided = false;
        let pieces = self.iterate(scope, over, &mut |this, inner, looped| match fold {
            Fold::All | Fold::Any => {
                let condition = this.condition(inner, body);
                if condition.is_false() && !looped && this.context.demand == Some(body.span) {
                    this.note_culprit(inner, scope);
                }
                // Folding keeps no constant but the first that decides.
                let decides = condition.value().map(|truth| truth.is_true() == (fold == Fold::Any));
                if !is_decided && decides != Some(false) {
                    this.note_round(&condition, inner, scope);
                    is_decided = decides.is_some() && !looped;
                }
                condition
            }
            Fold::Sum => this.number(inner, body),
            _ => this.term(inner, body, None),
        });
        self.folded(fold, pieces, span)
    }

    /// One fold over all the pieces.
    pub(super) fn folded(&mut self, fold: Fold, pieces: Vec<Piece<Expr>>, span: Span) -> Expr {
        let (loops, bodies): (Vec<_>, Vec<_>) = pieces.into_iter().unzip();
        let (bodies, item) = self.unify(bodies);
        let ty = match fold {
            Fold::All | Fold::Any => Type::Bool,
            // The items of `[]` fit every type, but their sum is a number.
            Fold::Sum if item == Type::Any => Type::Int,
            Fold::Sum if fits(&Type::Real, &item) => unbounded(&item),
            Fold::Sum => return self.coerce(bodies[0].clone(), &Type::Real, span),
            Fold::Collect => Type::list_of(item.clone()),
            _ if self.check_ordered(&item, span) => item.clone(),
            _ => return unknown(Type::Any, span),
        };
        let unrolled = loops.iter().all(Vec::is_empty);
        let fold_each = |fold: Fold, ty: &Type| {
            let piece = |(loops, body): (&Vec<Loop>, &Expr)| match loops.is_empty() && fold != Fold::Collect {
                true => body.clone(),
                false => Expr::fold(fold, loops.clone(), body.clone(), ty.clone(), span),
            };
            loops.iter().zip(&bodies).map(piece).collect_vec()
        };
        let joined = |lists: Vec<Expr>, ty: &Type| {
            let joined = lists
                .into_iter()
                .tree_reduce(|head, tail| Expr::new(Op::Concat, vec![head, tail], ty.clone(), span));
            joined.unwrap_or_else(|| Expr::new(Op::Build, Vec::new(), ty.clone(), span))
        };
        match fold {
            Fold::All => Expr::new(Op::And, fold_each(fold, &ty), ty, span),
            Fold::Any => Expr::new(Op::Or, fold_each(fold, &ty), ty, span),
            Fold::Collect if unrolled => Expr::new(Op::Build, bodies, ty, span),
            _ if bodies.len() == 1 => fold_each(fold, &ty).remove(0),
            Fold::Sum => Expr::new(Op::Add, fold_each(fold, &ty), ty, span),
            Fold::Collect => joined(fold_each(fold, &ty), &ty),
            _ if unrolled && !bodies.is_empty() => {
                Expr::new(if fold == Fold::Min { Op::Min } else { Op::Max }, bodies, ty, span)
            }
            _ => {
                let list = Type::list_of(item.clone());
                let level = Loop {
                    variable: self.fresh_variable(),
                    source: joined(fold_each(Fold::Collect, &list), &list),
                    filter: Expr::truth(true),
                };
                Expr::fold(fold, vec![level.clone()], Expr::variable(level.variable, item), ty, span)
            }
        }
    }
}
