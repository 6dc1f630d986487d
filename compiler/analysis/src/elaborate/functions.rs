//! Functions. The engines turn their calls into tables.

use std::rc::Rc;
use std::sync::Arc;

use itertools::Itertools;
use pnc_net::{Expr, Function, Op, Rounding, Type, VarId};
use pnc_source::{Code, Diagnostic};
use pnc_syntax::ast::{self, FunctionBody};

use super::annotations::Annotation;
use super::entity::{Body, Callable, Entity, unknown};
use super::scopes::ScopeId;
use super::{Elaborator, Stage};

impl<'db> Elaborator<'db> {
    /// `announce` makes the unfinished function known, so that it can call itself.
    pub(super) fn function(
        &mut self,
        outer: ScopeId,
        written: &'db ast::Function,
        announce: impl FnOnce(&mut Self, Entity<'db>),
    ) -> Entity<'db> {
        let parameters = written
            .parameters
            .iter()
            .map(|parameter| (parameter.name.text.clone(), self.ty(outer, &parameter.ty)))
            .collect_vec();
        let defaults = written
            .parameters
            .iter()
            .zip(&parameters)
            .map(|(parameter, (_, ty))| {
                let default =
                    self.argument(outer, parameter.default.as_ref()?, &Annotation::Value(ty.clone()));
                Some(self.as_term(default, parameter.name.span, Some(ty)))
            })
            .collect_vec();
        let declared = written.result.as_ref().map(|result| self.ty(outer, result));
        let rounding = self.rounding(written);
        let callable = |result: Type, body: Body| {
            let (name, parameters, defaults) =
                (written.name.text.clone(), parameters.clone(), defaults.clone());
            Entity::Function(Rc::new(Callable {
                name,
                span: written.name.span,
                parameters,
                defaults,
                result,
                any: written.any,
                body,
            }))
        };
        announce(self, callable(declared.clone().unwrap_or(Type::Any), Body::Unfinished));

        let (body, recalls) = self.in_context(Stage::Script, |this| {
            let body = this.function_body(outer, written, &parameters, declared.as_ref(), rounding.is_some());
            (body, std::mem::take(&mut this.context.recalls))
        });
        if let Some(result) = declared.as_ref().filter(|_| rounding.is_none()) {
            self.check_on_grid(written, result, &body);
        }
        if declared.is_none() && !recalls.is_empty() {
            self.error(
                Code::Circular,
                written.name.span,
                "a function that calls itself must state the type of its result",
            );
            return Entity::Unknown;
        }
        let result = declared.unwrap_or_else(|| body.ty().clone());
        let (name, span) = (written.name.text.clone(), written.name.span);
        let function = Function {
            name,
            span,
            parameters: parameters.clone(),
            result: result.clone(),
            rounding,
            any: written.any,
            body,
        };
        callable(
            result,
            Body::Known(
                Arc::new(function),
                recalls.into_iter().filter(|&recalled| recalled != span).unique().collect(),
            ),
        )
    }

    fn function_body(
        &mut self,
        outer: ScopeId,
        written: &'db ast::Function,
        parameters: &[(pnc_net::Name, Type)],
        result: Option<&Type>,
        rounds: bool,
    ) -> Expr {
        let scope = self.scopes.inside(outer);
        for (parameter, (_, ty)) in written.parameters.iter().zip(parameters) {
            let variable = Expr::variable(self.fresh_variable(), ty.clone());
            self.declare_variable(scope, &parameter.name, Entity::Term(variable));
        }
        let one = result.map(|result| if rounds { before_rounding(result) } else { result.clone() });
        let wanted = one.clone().map(|one| if written.any { Type::list_of(one) } else { one });
        match (&written.body, wanted, one) {
            (FunctionBody::Block(body), Some(wanted), _) => self.typed(scope, body, &wanted),
            (FunctionBody::Block(body), None, _) => self.term(scope, body, None),
            (FunctionBody::Table { path, interpolate }, Some(wanted), Some(one)) => {
                let variables = parameters
                    .iter()
                    .enumerate()
                    .map(|(position, (_, ty))| Expr::variable(VarId::at(position), ty.clone()));
                let table = self.csv_table(scope, written, path, *interpolate, parameters, &one);
                table.map_or(unknown(wanted.clone(), path.span), |op| {
                    Expr::new(op, variables.collect(), wanted, path.span)
                })
            }
            (FunctionBody::Table { path, .. }, ..) => {
                self.error(Code::Table, written.name.span, "a table must state the type of its result");
                unknown(Type::Any, path.span)
            }
        }
    }

    /// A result that is computed may lie between the points of a grid. One that is only passed on cannot.
    fn check_on_grid(&mut self, written: &ast::Function, result: &Type, body: &Expr) {
        let gives = if written.any { Type::list_of(result.clone()) } else { result.clone() };
        let is_passed_on = matches!(written.body, FunctionBody::Block(_)) && stays_on_grids(body, &gives);
        if let Some(span) =
            written.result.as_ref().map(|it| it.span).filter(|_| has_grid(result) && !is_passed_on)
        {
            let message = format!("a result on the grid `{result}` must say how it is rounded");
            let end = pnc_source::Span { start: span.end, ..span };
            let error = Diagnostic::new(Code::Rounding, span, message)
                .help("add `round up`, `round down` or `round nearest`, whichever errs on the safe side");
            self.report(
                ["up", "down", "nearest"].iter().fold(error, |error, way| {
                    error.fix(format!("Round {way}"), end, format!(" round {way}"))
                }),
            );
        }
    }

    fn rounding(&mut self, written: &ast::Function) -> Option<Rounding> {
        let word = written.rounding.as_ref()?;
        let ways = [("up", Rounding::Up), ("down", Rounding::Down), ("nearest", Rounding::Nearest)];
        let rounding = ways.iter().find(|(name, _)| *name == word.text).map(|(_, rounding)| *rounding);
        if rounding.is_none() {
            let error = Diagnostic::new(Code::Rounding, word.span, "expected `up`, `down` or `nearest`");
            self.report(error.suggest(&word.text, ways.map(|(name, _)| name)));
        }
        rounding.or(Some(Rounding::Nearest))
    }
}

fn has_grid(ty: &Type) -> bool {
    ty.contains_type(&|ty| matches!(ty.shape(), Type::Grid(grid) if !grid.cells))
}

/// Whether each number that it gives for a grid of a type is a value of that grid already.
fn stays_on_grids(expr: &Expr, ty: &Type) -> bool {
    let stays = |part, ty| pnc_net::deep(|| stays_on_grids(part, ty));
    match (expr.op(), expr.args()) {
        _ if !has_grid(ty) || expr.ty() == ty || expr.surely_in(ty) => true,
        (Op::If, [_, parts @ ..]) | (Op::Let(_), [_, parts @ ..]) | (Op::Concat, parts) => {
            parts.iter().all(|it| stays(it, ty))
        }
        (Op::Build, parts) => parts.iter().enumerate().all(|(at, it)| stays(it, ty.part(at))),
        (Op::WithField(field), [whole, part]) => stays(whole, ty) && stays(part, ty.part(*field)),
        (Op::WithIndex, [whole, _, item]) => stays(whole, ty) && stays(item, ty.item()),
        _ => false,
    }
}

/// What a body may give that is to be rounded into `ty`.
fn before_rounding(ty: &Type) -> Type {
    match ty.shape() {
        _ if ty.is_number() => Type::Real,
        Type::Product(product) => Type::Product(Arc::new(pnc_net::Product {
            parts: product.parts.iter().map(before_rounding).collect(),
            ..(**product).clone()
        })),
        _ => ty.clone(),
    }
}

/// A function with the types of the signature that it is passed for. They decide what is a fault, and
/// which kind of division applies to its result.
pub(super) fn seen_as(function: Rc<Callable>, signature: &Callable) -> Rc<Callable> {
    let types = || signature.parameters.iter().map(|(_, ty)| ty);
    if function.parameters.iter().map(|(_, ty)| ty).eq(types())
        && (&function.result, function.any) == (&signature.result, signature.any)
    {
        return function;
    }
    let (name, span, result, any) =
        (function.name.clone(), signature.span, signature.result.clone(), signature.any);
    let parameters =
        function.parameters.iter().map(|(name, _)| name.clone()).zip(types().cloned()).collect_vec();
    let body = match &function.body {
        Body::Known(inner, recalls) => {
            let arguments = types().enumerate().map(|(at, ty)| Expr::variable(VarId::at(at), ty.clone()));
            let mut body = Expr::new(Op::Call(inner.clone()), arguments.collect(), function.gives(), span);
            if any && !function.any {
                body = Expr::new(Op::Build, vec![body], Type::list_of(function.result.clone()), span);
            }
            let (name, parameters, result) = (name.clone(), parameters.clone(), result.clone());
            let outer = Function { name, span, parameters, result, rounding: None, any, body };
            Body::Known(Arc::new(outer), recalls.clone())
        }
        _ => Body::Unknown,
    };
    Rc::new(Callable { name, span, defaults: vec![None; parameters.len()], parameters, result, any, body })
}
