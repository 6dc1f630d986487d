//! The built-in types and functions. None of their names is reserved.

use std::sync::Arc;

use itertools::Itertools;
use pnc_net::{ClassKind, Expr, Fold, Loop, Math, Measure, Name, Number, Op, Rounding, Type};
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast::{self, ExprKind};

use super::Elaborator;
use super::entity::{Entity, unknown};
use super::operators::arithmetic;
use super::scopes::ScopeId;
use super::typing::unbounded;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Builtin(pub &'static str);

/// Each name, with its parameters. Those after `?` are optional, and `..` stands for any number.
const FUNCTIONS: &[(&str, &str)] = &[
    ("abs", "x"),
    ("accumulated", "reward ? before time discount"),
    ("all", ""),
    ("array", "index item"),
    ("atan", "x"),
    ("ceil", "x"),
    ("cos", "x"),
    ("count", "tokens"),
    ("cyclic", "size"),
    ("deadlock", ""),
    ("earliest", "condition"),
    ("enabled", "transition"),
    ("exp", "x"),
    ("expected", "value time"),
    ("fires", "transition"),
    ("floor", "x"),
    ("has", "path"),
    ("highest", "value"),
    ("instances", "kind ? inside"),
    ("latest", "condition"),
    ("len", "list"),
    ("list", "item ? max"),
    ("ln", "x"),
    ("lowest", "value"),
    ("max", ".."),
    ("min", ".."),
    ("ordinal", "value"),
    ("pow", "base exponent"),
    ("pred", "value"),
    ("probability", "formula"),
    ("round", "x"),
    ("sin", "x"),
    ("sqrt", "x"),
    ("steady", "value"),
    ("succ", "value"),
    ("sum", "values"),
    ("symmetric", "size"),
    ("tan", "x"),
    ("text", "value"),
    ("throughput", "transition"),
    ("time_to", "condition"),
];

const TYPES: [(&str, Type); 4] =
    [("bool", Type::Bool), ("int", Type::Int), ("real", Type::Real), ("string", Type::Text)];

impl Builtin {
    pub fn named<'db>(name: &str, span: Span) -> Option<Entity<'db>> {
        if name == "PI" {
            return Number::from_f64(std::f64::consts::PI)
                .map(|pi| Entity::Term(Expr::constant(pi.into(), Type::Real, span)));
        }
        let function = FUNCTIONS
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(name, _)| Entity::Builtin(Builtin(name)));
        function
            .or_else(|| TYPES.into_iter().find(|(known, _)| *known == name).map(|(_, ty)| Entity::Type(ty)))
    }

    pub fn names<'a>() -> impl Iterator<Item = &'a str> {
        FUNCTIONS.iter().map(|(name, _)| *name).chain(TYPES.map(|(name, _)| name)).chain(["PI"])
    }

    pub fn parameters(self) -> &'static str {
        FUNCTIONS.iter().find(|(name, _)| *name == self.0).expect("a built-in comes from the list").1
    }
}

impl<'db> Elaborator<'db> {
    /// A built-in name that stands without arguments.
    pub(super) fn builtin_value(&mut self, builtin: Builtin, span: Span) -> Option<Expr> {
        match builtin.0 {
            "deadlock" => Some(self.in_property(Expr::leaf(Op::Deadlock, Type::Bool, span), "`deadlock`")),
            "all" => {
                self.error(Code::Misplaced, span, "`all` stands only in a marking or in the token of an arc");
                Some(unknown(Type::Any, span))
            }
            _ => None,
        }
    }

    pub(super) fn builtin(
        &mut self,
        scope: ScopeId,
        builtin: Builtin,
        arguments: &'db [ast::Argument],
        expected: Option<&Type>,
        span: Span,
    ) -> Entity<'db> {
        let name = builtin.0;
        if builtin.parameters() == ".." {
            return Entity::Term(self.extreme(scope, name == "min", arguments, expected, span));
        }
        let required = builtin.parameters().split_whitespace().take_while(|word| *word != "?").count();
        let names = builtin
            .parameters()
            .split_whitespace()
            .filter(|word| *word != "?")
            .map(Name::new_static)
            .collect_vec();
        let given = self.match_arguments(name, &names, |position| position >= required, arguments, span);
        let needed: Option<Vec<_>> = given[..required].iter().copied().collect();
        let Some(&[first, ref others @ ..]) = needed.as_deref() else {
            return if required == 0 { Entity::Builtin(builtin) } else { Entity::Unknown };
        };
        let mut on_number = |op: Op, ty: Option<Type>| {
            let operand = self.number(scope, first);
            Expr::new(op, vec![operand.clone()], ty.unwrap_or_else(|| unbounded(operand.ty())), span)
        };
        Entity::Term(match name {
            "abs" => on_number(Op::Abs, None),
            "ceil" => on_number(Op::Round(Rounding::Up), Some(Type::Int)),
            "floor" => on_number(Op::Round(Rounding::Down), Some(Type::Int)),
            "round" => on_number(Op::Round(Rounding::Nearest), Some(Type::Int)),
            _ if let Some(function) = Math::ALL.into_iter().find(|function| function.name() == name) => {
                on_number(Op::Math(function), Some(Type::Real))
            }
            "pow" => {
                arithmetic(Op::Pow, vec![self.number(scope, first), self.number(scope, others[0])], span)
            }
            "succ" => self.neighbour(scope, Op::Succ, first, expected, span),
            "pred" => self.neighbour(scope, Op::Pred, first, expected, span),
            "ordinal" => self.ordinal(scope, first, span),
            "text" => Expr::new(Op::Show, vec![self.term(scope, first, None)], Type::Text, span),
            "len" => self.length(scope, first, span),
            "has" => self.has(scope, first, span),
            "instances" => return self.instances(scope, first, given[1], span),
            "sum" => self.over_list(scope, Fold::Sum, first, span),
            "count" => self.count(scope, first, span),
            "enabled" | "fires" => self.of_transition(scope, name == "fires", first, span),
            "highest" => self.extremum(scope, Measure::Highest, first, span),
            "lowest" => self.extremum(scope, Measure::Lowest, first, span),
            "earliest" => self.waiting_time(scope, Measure::Earliest, first, span),
            "latest" => self.waiting_time(scope, Measure::Latest, first, span),
            "probability" | "steady" | "throughput" | "time_to" | "expected" | "accumulated" => {
                self.figure(scope, name, first, &given[1..], span)
            }
            "symmetric" => return Entity::Type(self.class(scope, ClassKind::Symmetric, first, span)),
            "cyclic" => return Entity::Type(self.class(scope, ClassKind::Cyclic, first, span)),
            "list" | "array" => {
                let ty = match name {
                    "list" => self.list_type(scope, first, given[1], span),
                    _ => Type::Array(
                        Arc::new(self.finite_type(scope, first)),
                        Arc::new(self.ty(scope, others[0])),
                    ),
                };
                if matches!(&ty, Type::Array(key, _) if key.has_cells()) {
                    self.error(Code::Cells, first.span, "cells cannot be the index of an array");
                }
                return self.unless_too_large(Entity::Type(ty), span);
            }
            _ => unreachable!("`{name}` is in the list of built-ins"),
        })
    }

    /// `min` or `max`, of several values, of a list, or over a loop.
    fn extreme(
        &mut self,
        scope: ScopeId,
        least: bool,
        arguments: &'db [ast::Argument],
        expected: Option<&Type>,
        span: Span,
    ) -> Expr {
        if let Some(name) = arguments.iter().find_map(|argument| argument.name.as_ref()) {
            self.error(Code::Arguments, name.span, "these arguments have no names");
        }
        match arguments {
            [] => self.error(Code::Arguments, span, "this needs values to choose from"),
            [only] => {
                return self.over_list(scope, if least { Fold::Min } else { Fold::Max }, &only.value, span);
            }
            _ => {
                let terms = arguments
                    .iter()
                    .map(|argument| self.term(scope, &argument.value, expected.or(Some(&Type::Real))))
                    .collect();
                let (terms, ty) = self.unify(terms);
                if self.check_ordered(&ty, span) {
                    return Expr::new(if least { Op::Min } else { Op::Max }, terms, ty, span);
                }
            }
        }
        unknown(Type::Any, span)
    }

    /// A sum, a least or a greatest, of `x for ...` or of a list.
    pub(super) fn over_list(
        &mut self,
        scope: ScopeId,
        fold: Fold,
        written: &'db ast::Expr,
        span: Span,
    ) -> Expr {
        if let ExprKind::Comprehension(body, over) = &*written.kind {
            return self.aggregate(scope, fold, body, over, span);
        }
        let list = self.term(scope, written, Some(&Type::list_of(Type::Real)));
        if self.index_type(list.ty(), written.span) == Type::Any {
            return unknown(Type::Any, span);
        }
        let (variable, ty) = (self.fresh_variable(), list.ty().item().clone());
        let level = Loop { variable, source: list, filter: Expr::truth(true) };
        self.folded(fold, vec![(vec![level], Expr::variable(variable, ty))], span)
    }

    fn neighbour(
        &mut self,
        scope: ScopeId,
        op: Op,
        written: &'db ast::Expr,
        expected: Option<&Type>,
        span: Span,
    ) -> Expr {
        let value = self.term(scope, written, expected);
        let error = Diagnostic::new(
            Code::NoSuchOperation,
            span,
            format!("values of `{}` have no neighbours", value.ty()),
        );
        match value.ty().shape() {
            Type::Class(class) if class.kind != ClassKind::Symmetric => {
                return Expr::new(op, vec![value.clone()], value.ty().clone(), span);
            }
            Type::Any => {}
            _ if value.ty().is_number() => self.report(error.help("add or subtract instead")),
            _ => self.report(error.help("those of a `cyclic` type do")),
        }
        unknown(value.ty().clone(), span)
    }

    fn ordinal(&mut self, scope: ScopeId, written: &'db ast::Expr, span: Span) -> Expr {
        let value = self.term(scope, written, None);
        match value.ty().shape() {
            Type::Class(_) | Type::Bool => return Expr::new(Op::Ordinal, vec![value], Type::Int, span),
            Type::Any => {}
            other => self.error(
                Code::NoSuchOperation,
                span,
                format!("`{other}` is not an enum, a symmetric or a cyclic type"),
            ),
        }
        unknown(Type::Int, span)
    }

    pub(super) fn length(&mut self, scope: ScopeId, written: &'db ast::Expr, span: Span) -> Expr {
        let known = |length: Option<u64>| {
            length.map_or(unknown(Type::Int, span), |length| Expr::constant(length.into(), Type::Int, span))
        };
        match self.probing(|this| this.entity(scope, written, None)) {
            Entity::Type(ty) => known(self.finite(ty, written.span).size()),
            several @ (Entity::List(_) | Entity::Family(..)) => {
                known((!self.is_alone()).then(|| several.flattened().len() as u64))
            }
            other => {
                let list = self.as_term(other, written.span, None);
                match self.index_type(list.ty(), written.span) {
                    Type::Any => known(None),
                    _ => Expr::new(Op::Len, vec![list], Type::Int, span),
                }
            }
        }
    }
}
