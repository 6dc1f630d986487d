//! Expressions that give types.

use std::rc::Rc;
use std::sync::Arc;

use itertools::Itertools;
use pnc_net::{Class, ClassKind, Expr, Grid, Name, Number, Op, Product, Type, Value};
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast::{self, ExprKind, Operator};

use super::Elaborator;
use super::entity::{Body, Callable, Entity};
use super::scopes::ScopeId;
use super::typing::pending;
use crate::{Kind, Meaning};

const MAX_PARTS: usize = 2000;
const MAX_ITEMS: u64 = 1_000_000;

/// In the largest value of a finite type. The type may be small all the same, if an item has only one value.
fn most_items(ty: &Type) -> u64 {
    match ty {
        Type::Product(product) => product.parts.iter().map(most_items).fold(0, u64::saturating_add),
        Type::List(item, longest) => most_items(item).saturating_mul(longest.unwrap_or(0).into()),
        Type::Array(index, item) => most_items(item).saturating_mul(index.size().unwrap_or(0)),
        _ => 1,
    }
}

impl<'db> Elaborator<'db> {
    pub(super) fn ty(&mut self, scope: ScopeId, written: &'db ast::Expr) -> Type {
        let entity = self.entity(scope, written, None);
        self.as_type(entity, written.span)
    }

    pub(super) fn as_type(&mut self, entity: Entity<'db>, span: Span) -> Type {
        match entity {
            Entity::Type(ty) => return ty,
            Entity::Term(range) if *range.op() == Op::Range => {
                drop(self.constant(&range, "the bounds of a type"))
            }
            Entity::Term(unit) if *unit.ty() == Type::Unit => return Type::Unit,
            other => drop(self.wrong_kind(&other, "a type", span)),
        }
        Type::Any
    }

    /// The type of a place or of a variable that ranges over it.
    pub(super) fn finite_type(&mut self, scope: ScopeId, written: &'db ast::Expr) -> Type {
        let ty = self.ty(scope, written);
        self.finite(ty, written.span)
    }

    pub(super) fn finite(&mut self, ty: Type, span: Span) -> Type {
        let endless = |ty: &Type| matches!(ty, Type::Int | Type::Real | Type::Text | Type::List(_, None));
        let error = if ty.contains_type(&endless) {
            Diagnostic::new(Code::BadType, span, format!("`{ty}` has no end of values, but a finite type is needed here"))
                .help("use a range such as `0..=9`, a grid such as `real 0.0..=30.0 step 5.0`, or a list with `max:`")
        } else if ty.size().is_none() && !ty.contains_type(&|ty| matches!(ty, Type::Any | Type::Pending(_))) {
            Diagnostic::new(Code::Limit, span, format!("`{ty}` has more than 2^62 values"))
                .help("spread its parts over several places")
        } else if most_items(&ty) > MAX_ITEMS {
            Diagnostic::new(
                Code::Limit,
                span,
                format!("a value of `{ty}` may have more than {MAX_ITEMS} items"),
            )
        } else {
            return ty;
        };
        self.report(error);
        Type::Any
    }

    /// A type that is made of itself twice, again and again, would soon take for ever to look at.
    pub(super) fn unless_too_large(&mut self, entity: Entity<'db>, span: Span) -> Entity<'db> {
        let mut pending = match &entity {
            Entity::Type(ty) => vec![ty],
            Entity::Term(term) => vec![term.ty()],
            _ => Vec::new(),
        };
        let parts = std::iter::from_fn(|| pending.pop().inspect(|ty| pending.extend(ty.parts())));
        if parts.take(MAX_PARTS + 1).count() <= MAX_PARTS {
            return entity;
        }
        self.pass_limit(span, format!("this type has more than {MAX_PARTS} parts"));
        Entity::Unknown
    }

    /// The type that a `type` declares. A class or a record takes the name.
    pub(super) fn named_type(
        &mut self,
        scope: ScopeId,
        name: &ast::Name,
        definition: &'db ast::Expr,
    ) -> Type {
        self.require_capital(name, "a type");
        let ty = self.ty(scope, definition);
        let renamed = |ty: &Type| match ty {
            Type::Class(class) if definition.span.contains(class.span) => {
                Type::Class(Arc::new(Class { name: name.text.clone(), ..Class::clone(class) }))
            }
            Type::Product(product) if matches!(*definition.kind, ExprKind::Record(_)) => {
                Type::Product(Arc::new(Product { name: Some(name.text.clone()), ..Product::clone(product) }))
            }
            other => other.clone(),
        };
        match &ty {
            Type::Pending(unsettled) if let Some(like) = &unsettled.1 => {
                pending(name.text.clone(), Some(renamed(like)))
            }
            _ => renamed(&ty),
        }
    }

    /// The source text of a part of the item at hand.
    pub(super) fn quote(&self, scope: ScopeId, span: Span) -> Name {
        let unit = self.scopes[scope].unit;
        let text = (unit.id(self.db) == span.unit)
            .then(|| crate::units::text(self.db, unit).get(span.bytes()))
            .flatten();
        text.unwrap_or("_").split_whitespace().join(" ").into()
    }

    /// `a..b`: a type if its ends are known at compile time, and otherwise a list.
    pub(super) fn range(
        &mut self,
        scope: ScopeId,
        ends: [&'db ast::Expr; 2],
        inclusive: bool,
        span: Span,
    ) -> Entity<'db> {
        let [low, high] = ends.map(|end| self.term(scope, end, None));
        if low.ty().is_real() || high.ty().is_real() {
            let error = Diagnostic::new(Code::BadType, span, "a range of reals needs a grid");
            self.report(error.help("write it as `real 0.0..=30.0 step 5.0`"));
            return Entity::Unknown;
        }
        let (low, mut high) =
            (self.coerce(low, &Type::Int, ends[0].span), self.coerce(high, &Type::Int, ends[1].span));
        if !inclusive {
            high = Expr::new(Op::Sub, vec![high, Expr::integer(1)], Type::Int, ends[1].span);
        }
        if !low.is_closed() || !high.is_closed() {
            return Entity::Term(Expr::new(Op::Range, vec![low, high], Type::list_of(Type::Int), span));
        }
        Entity::Type(match (self.machine_integer(&low), self.machine_integer(&high)) {
            (Some(low), Some(high)) => Type::Range(low, high),
            _ => pending(self.quote(scope, span), Some(Type::Int)),
        })
    }

    pub(super) fn machine_integer(&mut self, term: &Expr) -> Option<i64> {
        let Value::Number(number) = self.constant(term, "this number")? else { return None };
        let small = number.to_i64().filter(|small| small.unsigned_abs() < 1 << 61);
        if small.is_none() {
            self.error(Code::Limit, term.span(), "this number passes the limit of 2^61");
        }
        small
    }

    /// A count that is known at compile time.
    pub(super) fn natural(&mut self, scope: ScopeId, written: &'db ast::Expr) -> Option<u64> {
        let term = self.typed(scope, written, &Type::Int);
        let number = self.machine_integer(&term)?;
        if number < 0 && self.context.doubts == 0 {
            self.error(
                Code::Evaluation,
                written.span,
                format!("this is {number}, but it cannot be negative"),
            );
        }
        number.try_into().ok()
    }

    pub(super) fn real_constant(&mut self, scope: ScopeId, written: &'db ast::Expr) -> Option<Number> {
        let term = self.typed(scope, written, &Type::Real);
        self.constant(&term, "this number").map(|value| value.number().clone())
    }

    pub(super) fn grid(
        &mut self,
        scope: ScopeId,
        range: &'db ast::Expr,
        step: &'db ast::Expr,
        cells: bool,
        span: Span,
    ) -> Type {
        let ExprKind::Binary(operator, low, high) = &*range.kind else { return Type::Any };
        let [Some(low), Some(high), Some(width)] =
            [low, high, step].map(|part| self.real_constant(scope, part))
        else {
            let like = Grid { low: Number::ZERO, step: Number::ONE, points: 1, cells };
            return pending(self.quote(scope, span), Some(Type::Grid(Arc::new(like))));
        };
        let fineness = self.overrides.map_or(1, |overrides| overrides.settings.fineness.max(1));
        let width = &width * &Number::fraction(1, fineness.into());
        let inclusive = *operator == Operator::Through;
        let error = |span, message: String| Diagnostic::new(Code::BadType, span, message);
        let problem = match (&high - &low).divide(&width).filter(|_| !width.is_negative()) {
            None => error(step.span, "the step of a grid must be above zero".into()),
            Some(_) if cells && inclusive => error(
                range.span,
                "a cell does not include its upper end".into(),
            )
            .help(format!("write `{}..{}`", low.as_real(), high.as_real())),
            Some(steps) if !steps.is_integer() && (inclusive || cells) => {
                let below = &low + &(&steps.floor() * &width);
                error(
                    range.span,
                    format!("{} is not a whole number of steps from {}", high.as_real(), low.as_real()),
                )
                .help(format!(
                    "the nearest ends are {} and {}",
                    below.as_real(),
                    (&below + &width).as_real()
                ))
            }
            Some(steps) => {
                match (&steps.ceil() + &i64::from(inclusive).into()).to_u64().filter(|&points| points > 0) {
                    Some(points) => return Type::Grid(Arc::new(Grid { low, step: width, points, cells })),
                    None if low >= high => error(range.span, "this grid has no points".into()),
                    None => Diagnostic::new(Code::Limit, span, "this grid has more than 2^62 points"),
                }
            }
        };
        self.report(problem);
        Type::Any
    }

    pub(super) fn enumeration(&mut self, values: &[ast::Name], span: Span) -> Type {
        values.iter().for_each(|value| self.require_capital(value, "an enum value"));
        self.check_distinct(values.iter());
        for value in values {
            self.note(value.span, &value.text, |_| Meaning::plain(Kind::EnumValue, value.span));
        }
        let values: Vec<Name> = values.iter().map(|value| value.text.clone()).collect();
        let name = format!("enum {{ {} }}", values.join(", ")).into();
        Type::Class(Arc::new(Class { name, span, kind: ClassKind::Enum, size: values.len() as u64, values }))
    }

    pub(super) fn class(
        &mut self,
        scope: ScopeId,
        kind: ClassKind,
        size: &'db ast::Expr,
        span: Span,
    ) -> Type {
        let (name, size) = (self.quote(scope, span), self.natural(scope, size));
        let class = Type::Class(Arc::new(Class {
            name: name.clone(),
            span,
            kind,
            size: size.unwrap_or(0),
            values: Vec::new(),
        }));
        if size.is_some() { class } else { pending(name, Some(class)) }
    }

    pub(super) fn list_type(
        &mut self,
        scope: ScopeId,
        item: &'db ast::Expr,
        longest: Option<&'db ast::Expr>,
        span: Span,
    ) -> Type {
        let item = Arc::new(self.ty(scope, item));
        match longest.map(|longest| self.natural(scope, longest)) {
            None => Type::List(item, None),
            Some(Some(longest)) => Type::List(item, Some(longest.try_into().unwrap_or(u32::MAX))),
            Some(None) => pending(self.quote(scope, span), Some(Type::List(item, Some(0)))),
        }
    }

    pub(super) fn record(&mut self, scope: ScopeId, fields: &'db [ast::Parameter]) -> Type {
        if fields.iter().any(|field| field.name.text.is_empty()) {
            // A syntax error has cost it a field or more.
            return Type::Any;
        }
        self.check_distinct(fields.iter().map(|field| &field.name));
        for ast::Parameter { name, .. } in fields {
            self.note(name.span, &name.text, |_| Meaning::plain(Kind::Field, name.span));
        }
        for default in fields.iter().filter_map(|field| field.default.as_ref()) {
            self.error(Code::Misplaced, default.span, "a field of a record has no default");
        }
        let parts = fields.iter().map(|field| self.ty(scope, &field.ty)).collect();
        Type::Product(Arc::new(Product {
            name: None,
            fields: fields.iter().map(|field| field.name.text.clone()).collect(),
            parts,
        }))
    }

    pub(super) fn function_type(
        &mut self,
        scope: ScopeId,
        parameters: &'db [ast::Expr],
        any: bool,
        result: &'db ast::Expr,
        span: Span,
    ) -> Entity<'db> {
        let parameters = parameters
            .iter()
            .enumerate()
            .map(|(position, ty)| (format!("argument {}", position + 1).into(), self.ty(scope, ty)))
            .collect_vec();
        let (defaults, result) = (vec![None; parameters.len()], self.ty(scope, result));
        Entity::Signature(Rc::new(Callable {
            name: "this function".into(),
            span,
            parameters,
            defaults,
            result,
            any,
            body: Body::Unknown,
        }))
    }

    fn check_distinct<'a>(&mut self, names: impl Iterator<Item = &'a ast::Name>) {
        for name in names.duplicates_by(|name| &name.text) {
            self.error(Code::Duplicate, name.span, format!("`{}` is declared twice", name.text));
        }
    }
}
