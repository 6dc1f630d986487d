//! Infix operators, and `with`.

use pnc_net::{ClassKind, Expr, Fold, Op, Type};
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast::{self, ExprKind, Operator};

use super::Elaborator;
use super::entity::{Entity, unknown};
use super::lists::expected_item;
use super::scopes::{ScopeId, is_capitalised};
use super::typing::{join, told_apart, unbounded};

impl<'db> Elaborator<'db> {
    /// `and` or `or`. Once one operand settles it, those after it never run.
    pub(super) fn junction(
        &mut self,
        scope: ScopeId,
        is_and: bool,
        operands: &'db [ast::Expr],
        span: Span,
    ) -> Expr {
        let mut terms = vec![self.condition(scope, &operands[0])];
        for operand in &operands[1..] {
            let settled = terms.last().and_then(Expr::value).is_some_and(|value| value.is_true() != is_and);
            if settled && !self.is_alone() {
                break;
            }
            terms.push(self.in_doubt(|this| this.condition(scope, operand)));
        }
        Expr::new(if is_and { Op::And } else { Op::Or }, terms, Type::Bool, span)
    }

    pub(super) fn binary(
        &mut self,
        scope: ScopeId,
        operator: Operator,
        sides: [&'db ast::Expr; 2],
        expected: Option<&Type>,
        span: Span,
    ) -> Entity<'db> {
        Entity::Term(match operator {
            Operator::UpTo | Operator::Through => {
                return self.range(scope, sides, operator == Operator::Through, span);
            }
            Operator::Implies => {
                let premise = self.condition(scope, sides[0]);
                let skipped = premise.is_false() && !self.is_alone();
                let conclusion = if skipped {
                    Expr::truth(true)
                } else {
                    self.in_doubt(|this| this.condition(scope, sides[1]))
                };
                Expr::new(Op::If, vec![premise, conclusion, Expr::truth(true)], Type::Bool, span)
            }
            Operator::Equal => return self.equality(scope, Op::Eq, sides, span),
            Operator::NotEqual => return self.equality(scope, Op::Ne, sides, span),
            Operator::Less => self.order(scope, Op::Lt, sides, span),
            Operator::LessEqual => self.order(scope, Op::Le, sides, span),
            Operator::Greater => self.order(scope, Op::Gt, sides, span),
            Operator::GreaterEqual => self.order(scope, Op::Ge, sides, span),
            Operator::In => self.membership(scope, sides, span),
            Operator::Else => self.otherwise(scope, sides, span),
            Operator::After => {
                self.error(Code::Misplaced, span, "`after` stands only in `earliest` and `latest`");
                unknown(Type::Any, span)
            }
            Operator::Add => return self.sum(scope, sides, expected, span),
            Operator::Subtract | Operator::Multiply | Operator::Divide | Operator::Remainder => {
                let operands = sides.map(|side| self.number(scope, side));
                let op = match operator {
                    Operator::Subtract => Op::Sub,
                    Operator::Multiply => Op::Mul,
                    Operator::Remainder => Op::Remainder,
                    _ if operands.iter().any(|operand| operand.ty().is_real()) => Op::Div,
                    _ => Op::Quotient,
                };
                arithmetic(op, operands.into(), span)
            }
        })
    }

    /// Both sides, each guided by the other. A bare `Ramp` or `[]` takes its type from the other side.
    fn compared(
        &mut self,
        scope: ScopeId,
        sides: [&'db ast::Expr; 2],
        hint: Option<&Type>,
    ) -> [Entity<'db>; 2] {
        let (first, second) = if self.needs_guide(scope, sides[0]) { (1, 0) } else { (0, 1) };
        let mut entities = [Entity::Unknown, Entity::Unknown];
        entities[first] = self.entity(scope, sides[first], hint);
        let guide = match &entities[first] {
            Entity::Term(term) => Some(term.ty().clone()),
            other => other.is_unknown().then_some(Type::Any),
        };
        entities[second] = self.entity(scope, sides[second], guide.as_ref());
        entities
    }

    /// Whether it may take the other side's type to tell what this means.
    fn needs_guide(&mut self, scope: ScopeId, written: &'db ast::Expr) -> bool {
        match &*written.kind {
            ExprKind::List(_) => true,
            ExprKind::Tuple(parts) => parts.iter().any(|part| self.needs_guide(scope, part)),
            ExprKind::Name(name) if is_capitalised(name) => {
                let before = self.diagnostics.len();
                let alone = self.entity(scope, written, None);
                self.retract(before);
                alone.is_unknown()
            }
            _ => false,
        }
    }

    fn comparable(
        &mut self,
        entities: [Entity<'db>; 2],
        sides: [&'db ast::Expr; 2],
        span: Span,
    ) -> Option<(Vec<Expr>, Type)> {
        let hint = entities
            .iter()
            .find_map(|entity| if let Entity::Term(term) = entity { Some(term.ty().clone()) } else { None });
        let terms: Vec<Expr> = entities
            .into_iter()
            .zip(sides)
            .map(|(entity, side)| self.as_term(entity, side.span, hint.as_ref()))
            .collect();
        let ty = join(terms[0].ty(), terms[1].ty());
        if ty.is_none() {
            let [one, other] = [terms[0].ty(), terms[1].ty()];
            let error =
                Diagnostic::new(Code::Mismatch, span, format!("`{one}` and `{other}` cannot be compared"));
            self.report(if one.to_string() == other.to_string() {
                told_apart(error, one, other)
            } else {
                error
            });
        }
        ty.map(|ty| (terms, ty))
    }

    fn equality(&mut self, scope: ScopeId, op: Op, sides: [&'db ast::Expr; 2], span: Span) -> Entity<'db> {
        let entities = self.compared(scope, sides, None);
        if entities.iter().any(|entity| {
            matches!(
                entity,
                Entity::Module(_) | Entity::Template(..) | Entity::Instance(..) | Entity::Type(_)
            )
        }) {
            return Entity::Term(match self.identical(entities, span) {
                Some(identical) => Expr::constant((identical == (op == Op::Eq)).into(), Type::Bool, span),
                None => unknown(Type::Bool, span),
            });
        }
        if let [Entity::Place(one), Entity::Place(other)] = &entities {
            let error = Diagnostic::new(Code::NoSuchOperation, span, "places cannot be compared");
            return self.refuse(
                error.help(format!("compare their sizes: `count({}) == count({})`", one.name, other.name)),
            );
        }
        Entity::Term(
            self.comparable(entities, sides, span)
                .map_or(unknown(Type::Bool, span), |(terms, _)| Expr::new(op, terms, Type::Bool, span)),
        )
    }

    /// Whether two modules, types or instances are the same, if that is known.
    fn identical(&mut self, entities: [Entity<'db>; 2], span: Span) -> Option<bool> {
        let [one, other] = entities.map(|entity| self.with_defaults(entity, span));
        if one.kind() != other.kind() && !self.may_be_anything(&one) && !self.may_be_anything(&other) {
            self.error(
                Code::Mismatch,
                span,
                format!("{} and {} cannot be compared", one.kind(), other.kind()),
            );
        }
        (!self.is_alone()).then(|| match (&one, &other) {
            (Entity::Instance(_, one, _), Entity::Instance(_, other, _)) => one == other,
            _ => super::entity::Key::of(&one) == super::entity::Key::of(&other),
        })
    }

    fn order(&mut self, scope: ScopeId, op: Op, sides: [&'db ast::Expr; 2], span: Span) -> Expr {
        let entities = self.compared(scope, sides, None);
        match self.comparable(entities, sides, span) {
            Some((terms, ty)) if self.check_ordered(&ty, span) => Expr::new(op, terms, Type::Bool, span),
            _ => unknown(Type::Bool, span),
        }
    }

    pub(super) fn check_ordered(&mut self, ty: &Type, span: Span) -> bool {
        let error = Diagnostic::new(Code::NoSuchOperation, span, format!("values of `{ty}` have no order"));
        match ty.shape() {
            Type::Any => return true,
            _ if ty.is_number() => return true,
            Type::Class(class) if class.kind == ClassKind::Enum => return true,
            Type::Class(_) => self
                .report(error.help("they are interchangeable; use a range or an enum if the order matters")),
            _ => self.report(error),
        }
        false
    }

    fn membership(&mut self, scope: ScopeId, [item, source]: [&'db ast::Expr; 2], span: Span) -> Expr {
        if let ExprKind::Binary(range @ (Operator::UpTo | Operator::Through), low, high) = &*source.kind {
            let [item, low, high] = [item, low, high].map(|part| self.number(scope, part));
            let below = if *range == Operator::UpTo { Op::Lt } else { Op::Le };
            return Expr::new(
                Op::And,
                vec![Expr::logic(Op::Le, [low, item.clone()]), Expr::logic(below, [item, high])],
                Type::Bool,
                span,
            );
        }
        let any_list = Type::list_of(Type::Any);
        let guide = self.needs_guide(scope, item).then(|| self.term(scope, source, Some(&any_list)));
        let hint = guide.as_ref().and_then(|list| expected_item(Some(list.ty())));
        let entity = self.entity(scope, item, hint);
        if guide.is_none() && (matches!(entity, Entity::Instance(..)) || self.may_be_anything(&entity)) {
            return self.is_among(scope, entity, source, span);
        }
        let item = self.as_term(entity, item.span, hint);
        let list_type = Type::list_of(unbounded(item.ty()));
        let list = guide.unwrap_or_else(|| self.term(scope, source, Some(&list_type)));
        let list = if join(&list_type, list.ty()).is_some() {
            list
        } else {
            self.coerce(list, &list_type, source.span)
        };
        Expr::new(Op::Contains, vec![item, list], Type::Bool, span)
    }

    /// Whether an instance is one of several.
    fn is_among(
        &mut self,
        scope: ScopeId,
        instance: Entity<'db>,
        source: &'db ast::Expr,
        span: Span,
    ) -> Expr {
        let others = self.probing(|this| this.entity(scope, source, Some(&Type::Any))).flattened();
        let same: Option<Vec<bool>> = match instance.may_be_value() || others.iter().any(Entity::is_unknown) {
            true => None,
            false => {
                others.into_iter().map(|other| self.identical([instance.clone(), other], span)).collect()
            }
        };
        same.map_or(unknown(Type::Bool, span), |same| Expr::truth(same.contains(&true)).at(span))
    }

    fn otherwise(&mut self, scope: ScopeId, [least, instead]: [&'db ast::Expr; 2], span: Span) -> Expr {
        let is_extreme = matches!(least.as_call(), (callee, Some([_])) if callee.name().is_some_and(|name| name == "min" || name == "max"));
        if !is_extreme {
            let error = Diagnostic::new(
                Code::Misplaced,
                span,
                "`else` stands for the `min(...)` or `max(...)` of nothing, and must follow one",
            );
            self.report(error.help("put the two in brackets: `(min(...) else 0)`"));
            return unknown(Type::Any, span);
        }
        let least = self.term(scope, least, None);
        let instead = self.term(scope, instead, Some(least.ty()));
        let (terms, ty) = self.unify(vec![least.clone(), instead]);
        match least.op() {
            Op::Fold(Fold::Min | Fold::Max, _) => {
                Expr::new(Op::Otherwise, vec![least, terms[1].clone()], ty, span)
            }
            _ => terms[0].clone(),
        }
    }

    /// `+` adds numbers and joins lists or strings.
    fn sum(
        &mut self,
        scope: ScopeId,
        sides: [&'db ast::Expr; 2],
        expected: Option<&Type>,
        span: Span,
    ) -> Entity<'db> {
        let list = expected.filter(|ty| matches!(ty.shape(), Type::List(..)));
        let entities = self.compared(scope, sides, list);
        if entities.iter().any(|entity| matches!(entity, Entity::List(_) | Entity::Family(..))) {
            let is_empty_list =
                |entity: &Entity| matches!(entity, Entity::Term(term) if term.written_length() == Some(0));
            return Entity::List(
                entities
                    .into_iter()
                    .filter(|entity| !is_empty_list(entity))
                    .flat_map(Entity::flattened)
                    .collect(),
            );
        }
        let terms: Vec<Expr> = entities
            .into_iter()
            .zip(sides)
            .map(|(entity, side)| self.as_term(entity, side.span, list.or(Some(&Type::Real))))
            .collect();
        let (terms, ty) = self.unify(terms);
        Entity::Term(match ty.shape() {
            Type::List(item, _) => Expr::new(Op::Concat, terms, Type::List(item.clone(), None), span),
            Type::Text => Expr::new(Op::Concat, terms, ty, span),
            _ if ty.is_number() || *ty.shape() == Type::Any => arithmetic(Op::Add, terms, span),
            _ => {
                let error =
                    Diagnostic::new(Code::NoSuchOperation, span, format!("values of `{ty}` cannot be added"));
                return self.refuse(error);
            }
        })
    }

    pub(super) fn with_fields(
        &mut self,
        scope: ScopeId,
        whole: &'db ast::Expr,
        fields: &'db [ast::Argument],
        span: Span,
    ) -> Expr {
        let mut record = self.term(scope, whole, None);
        for field in fields {
            let Some(name) = &field.name else {
                self.error(
                    Code::Arguments,
                    field.value.span,
                    "say which field this is for, as in `with (cell: 1)`",
                );
                continue;
            };
            let position = self.field_position(record.ty(), name);
            let value = self.typed(
                scope,
                &field.value,
                position.map_or(&Type::Any, |position| record.ty().part(position)),
            );
            record = match position {
                Some(position) => Expr::new(
                    Op::WithField(position),
                    vec![record.clone(), value],
                    unbounded(record.ty()),
                    span,
                ),
                None => unknown(Type::Any, span),
            };
        }
        record
    }

    pub(super) fn with_items(
        &mut self,
        scope: ScopeId,
        whole: &'db ast::Expr,
        items: &'db [(ast::Expr, ast::Expr)],
        span: Span,
    ) -> Expr {
        let mut array = self.term(scope, whole, None);
        for (index, item) in items {
            let index_type = self.index_type(array.ty(), whole.span);
            let (index, item) =
                (self.typed(scope, index, &index_type), self.typed(scope, item, array.ty().item()));
            array = Expr::new(Op::WithIndex, vec![array.clone(), index, item], unbounded(array.ty()), span);
        }
        array
    }
}

/// An operation on numbers. Its result is real if an operand is.
pub(super) fn arithmetic(op: Op, operands: Vec<Expr>, span: Span) -> Expr {
    let any = |wanted: fn(&Type) -> bool| operands.iter().any(|operand| wanted(operand.ty()));
    let ty = if any(Type::is_real) {
        Type::Real
    } else if any(|ty| *ty.shape() == Type::Any) {
        Type::Any
    } else {
        Type::Int
    };
    Expr::new(op, operands, ty, span)
}
