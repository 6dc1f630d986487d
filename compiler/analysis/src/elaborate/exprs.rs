//! What each form of expression stands for.

use itertools::Itertools;
use pnc_net::{Expr, Fold, Number, Op, Type, Value};
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast::{self, ExprKind};

use super::Elaborator;
use super::entity::Entity;
use super::scopes::{ScopeId, anything};
use super::typing::unbounded;

impl<'db> Elaborator<'db> {
    /// What an expression stands for. `expected` only guides; it is not enforced.
    pub(super) fn entity(
        &mut self,
        scope: ScopeId,
        written: &'db ast::Expr,
        expected: Option<&Type>,
    ) -> Entity<'db> {
        if self.given_up.is_some() {
            return Entity::Unknown;
        }
        match pnc_net::deep(|| self.entity_of_kind(scope, written, expected)) {
            Entity::Term(term) => self.unless_too_long(term, written.span),
            other => other,
        }
    }

    fn entity_of_kind(
        &mut self,
        scope: ScopeId,
        written: &'db ast::Expr,
        expected: Option<&Type>,
    ) -> Entity<'db> {
        let span = written.span;
        let constant = |value: Value, ty: Type| Entity::Term(Expr::constant(value, ty, span));
        match &*written.kind {
            ExprKind::Error => Entity::Unknown,
            ExprKind::Integer(digits) | ExprKind::Real(digits) => {
                let ty = if matches!(*written.kind, ExprKind::Real(_)) { Type::Real } else { Type::Int };
                match digits.parse::<i64>().ok().map(Number::from).or_else(|| Number::parse(digits)) {
                    Some(number) => constant(number.into(), ty),
                    None => self.refuse(Diagnostic::new(
                        Code::Limit,
                        span,
                        "this number has more than 10,000 digits",
                    )),
                }
            }
            ExprKind::Text(text) => constant(Value::Text(text.clone()), Type::Text),
            ExprKind::Bool(truth) => constant((*truth).into(), Type::Bool),
            ExprKind::Name(name) => match self.resolve(scope, name, span, expected, anything) {
                Entity::Term(term) => Entity::Term(term.at(span)),
                Entity::Variable(variable) => Entity::Term(self.value_of(&variable, span)),
                other => other,
            },
            ExprKind::Qualified(owner, name) => self.qualified(scope, owner, name),
            ExprKind::Member(owner, name) => self.member(scope, owner, name, span),
            ExprKind::Index(base, indices) => self.index(scope, base, indices, span),
            ExprKind::Call(callee, arguments) => self.call(scope, callee, arguments, expected, span),
            ExprKind::With(whole, fields) => Entity::Term(self.with_fields(scope, whole, fields, span)),
            ExprKind::WithItems(whole, items) => Entity::Term(self.with_items(scope, whole, items, span)),
            ExprKind::Tuple(items) => {
                let tuple = self.tuple(scope, items, expected, span);
                self.unless_too_large(tuple, span)
            }
            ExprKind::List(items) => self.list(scope, items, expected, span),
            ExprKind::Comprehension(body, over) => self.comprehension(scope, body, over, expected, span),
            ExprKind::Wildcard => {
                self.refuse(Diagnostic::new(Code::Misplaced, span, "`_` stands only in a pattern"))
            }
            ExprKind::Rest(_) | ExprKind::Times(..) => {
                self.refuse(Diagnostic::new(Code::Misplaced, span, "this stands only in a list"))
            }
            ExprKind::Not(operand) => {
                let operand = self.condition(scope, operand);
                Entity::Term(self.negation(operand, span))
            }
            ExprKind::Negate(operand) => {
                let operand = self.number(scope, operand);
                Entity::Term(Expr::new(Op::Neg, vec![operand.clone()], unbounded(operand.ty()), span))
            }
            ExprKind::Junction(is_and, operands) => {
                Entity::Term(self.junction(scope, *is_and, operands, span))
            }
            ExprKind::Binary(operator, left, right) => {
                self.binary(scope, *operator, [left, right], expected, span)
            }
            ExprKind::If(condition, then, otherwise) => {
                self.conditional(scope, condition, [then, otherwise], expected, span)
            }
            ExprKind::Block(lets, body) => self.block(scope, lets, body, expected),
            ExprKind::Temporal(word, window, operands) => {
                Entity::Term(self.temporal(scope, word, window.as_ref(), operands, span))
            }
            ExprKind::Quantifier(all, over, body) => Entity::Term(self.aggregate(
                scope,
                if *all { Fold::All } else { Fold::Any },
                body,
                over,
                span,
            )),
            ExprKind::TypeOfTypes => Entity::AnyType,
            ExprKind::Grid { range, step, cells } => {
                Entity::Type(self.grid(scope, range, step, *cells, span))
            }
            ExprKind::Enum(values) => Entity::Type(self.enumeration(values, span)),
            ExprKind::Record(fields) => {
                let record = self.record(scope, fields);
                self.unless_too_large(Entity::Type(record), span)
            }
            ExprKind::FunctionType { parameters, any, result } => {
                self.function_type(scope, parameters, *any, result, span)
            }
        }
    }

    pub(super) fn refuse(&mut self, error: Diagnostic) -> Entity<'db> {
        self.report(error);
        Entity::Unknown
    }

    /// While an item is checked alone, an item of something unknown need not even be a value.
    pub(super) fn may_be_anything(&self, entity: &Entity) -> bool {
        entity.is_unknown()
            || (self.is_alone() && matches!(entity, Entity::Term(term) if *term.ty() == Type::Any))
    }

    pub(super) fn wrong_kind(&mut self, found: &Entity, wanted: &str, span: Span) -> Entity<'db> {
        if !self.may_be_anything(found) {
            self.error(Code::WrongKind, span, format!("expected {wanted}, found {}", found.kind()));
        }
        Entity::Unknown
    }

    fn tuple(
        &mut self,
        scope: ScopeId,
        items: &'db [ast::Expr],
        expected: Option<&Type>,
        span: Span,
    ) -> Entity<'db> {
        let hint = |position: usize| match expected.map(Type::shape) {
            Some(Type::Product(product)) => product.parts.get(position),
            Some(Type::Any) => expected,
            _ => None,
        };
        match items {
            [] => return Entity::Term(Expr::unit().at(span)),
            [only] => return self.entity(scope, only, expected),
            _ => {}
        }
        let parts = items
            .iter()
            .enumerate()
            .map(|(position, item)| (self.entity(scope, item, hint(position)), item.span))
            .collect_vec();
        if parts.iter().all(|(part, _)| part.is_unknown()) {
            return Entity::Unknown;
        } else if parts.iter().any(|(part, _)| matches!(part, Entity::Type(_))) {
            return Entity::Type(Type::tuple(
                parts.into_iter().map(|(part, span)| self.as_type(part, span)).collect(),
            ));
        }
        let parts = parts.into_iter().map(|(part, span)| self.as_term(part, span, None)).collect_vec();
        let ty = Type::tuple(parts.iter().map(|part| part.ty().clone()).collect());
        Entity::Term(Expr::new(Op::Build, parts, ty, span))
    }

    fn conditional(
        &mut self,
        scope: ScopeId,
        condition: &'db ast::Expr,
        branches: [&'db ast::Expr; 2],
        expected: Option<&Type>,
        span: Span,
    ) -> Entity<'db> {
        let condition = self.condition(scope, condition);
        let taken = condition.value().map(|truth| usize::from(!truth.is_true()));
        let entities = [0, 1].map(|branch| match taken {
            Some(taken) if taken == branch => self.entity(scope, branches[branch], expected),
            // Even the branch that is not taken has a say in the type, but its mistakes are for the check.
            Some(_) if !self.is_alone() => {
                let before = self.diagnostics.len();
                let entity = self.entity(scope, branches[branch], expected);
                self.retract(before);
                if matches!(entity, Entity::Term(_)) { entity } else { Entity::Unknown }
            }
            _ => self.in_doubt(|this| this.entity(scope, branches[branch], expected)),
        });
        let is_value =
            |entity: &Entity| matches!(entity, Entity::Term(_) | Entity::Condition(..) | Entity::Builtin(_));
        if condition.is_closed() && !entities.iter().any(is_value) {
            let chosen =
                self.constant(&condition, "this condition").map(|truth| usize::from(!truth.is_true()));
            return chosen.map_or(Entity::Unknown, |branch| entities[branch].clone());
        }
        if expected != Some(&Type::Bool)
            && !entities.iter().any(|entity| is_value(entity) || entity.is_unknown())
        {
            self.constant(&condition, "a choice between things that are not values");
            return Entity::Unknown;
        }
        let terms = entities
            .into_iter()
            .zip(branches)
            .map(|(entity, branch)| self.as_term(entity, branch.span, expected))
            .collect();
        let (terms, ty) = self.unify(terms);
        Entity::Term(Expr::new(Op::If, [vec![condition], terms].concat(), ty, span))
    }

    fn block(
        &mut self,
        outer: ScopeId,
        lets: &'db [ast::Let],
        body: &'db ast::Expr,
        expected: Option<&Type>,
    ) -> Entity<'db> {
        let (mut scope, mut scopes, mut bound) = (outer, Vec::new(), Vec::new());
        for statement in lets {
            let value = self.let_value(scope, statement);
            scope = self.scopes.inside(scope);
            scopes.push(scope);
            let named = match value {
                Entity::Term(term)
                    if term.value().is_none()
                        && *term.op() != Op::Unknown
                        && !term.reads_runs()
                        && !(term.is_closed() && term.is_unknown()) =>
                {
                    bound.push((self.fresh_variable(), term.clone()));
                    Entity::Term(Expr::variable(bound[bound.len() - 1].0, term.ty().clone()))
                }
                other => other,
            };
            self.bind(scope, &statement.pattern, named);
        }
        let mut result = self.entity(scope, body, expected);
        scopes.iter().for_each(|&scope| self.warn_unused(scope, |_| Some(0)));
        self.scopes.leave(scopes[0]);
        if !bound.is_empty() {
            let body = self.as_term(result, body.span, expected);
            let wrap = |body: Expr, (variable, value)| {
                Expr::new(Op::Let(variable), vec![value, body.clone()], body.ty().clone(), body.span())
            };
            result = Entity::Term(bound.into_iter().rev().fold(body, wrap));
        }
        result
    }

    /// The right side of a `let`, held to its type if one is written.
    pub(super) fn let_value(&mut self, scope: ScopeId, statement: &'db ast::Let) -> Entity<'db> {
        let Some(ty) = statement.ty.as_ref().map(|ty| self.ty(scope, ty)) else {
            return self.entity(scope, &statement.value, None);
        };
        let value = self.typed(scope, &statement.value, &ty);
        Entity::Term(Expr::new(Op::Fit(None), vec![value], ty, statement.value.span))
    }
}
