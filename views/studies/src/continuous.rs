//! A function as it would be with no grids: the law that its table samples.

use std::collections::HashMap;
use std::sync::Arc;

use pnc_net::{Expr, Function, Op, Product, Type};

fn without_grids(ty: &Type) -> Type {
    match ty {
        Type::Grid(_) => Type::Real,
        Type::Product(product) => {
            let parts = product.parts.iter().map(without_grids).collect();
            Type::Product(Arc::new(Product { parts, ..Product::clone(product) }))
        }
        Type::List(item, longest) => Type::List(Arc::new(without_grids(item)), *longest),
        Type::Array(index, item) => Type::Array(index.clone(), Arc::new(without_grids(item))),
        other => other.clone(),
    }
}

/// The functions that it calls lose their grids too.
pub(crate) fn continuous(function: &Arc<Function>) -> Arc<Function> {
    let inner = Loosener::default().function(function);
    let is_rounded = function.rounding.is_some() && function.result.is_number();
    let result = if is_rounded { Type::Real } else { inner.result.clone() };
    Arc::new(Function { result, ..copy(&inner) })
}

fn copy(function: &Function) -> Function {
    let Function { name, span, parameters, result, rounding, any, body } = function;
    let (name, parameters, result, body) = (name.clone(), parameters.clone(), result.clone(), body.clone());
    Function { name, span: *span, parameters, result, rounding: *rounding, any: *any, body }
}

/// Remembers each function, since one may be reached in very many ways.
#[derive(Default)]
struct Loosener(HashMap<*const Function, Arc<Function>>);

impl Loosener {
    fn function(&mut self, function: &Arc<Function>) -> Arc<Function> {
        if let Some(known) = self.0.get(&Arc::as_ptr(function)) {
            return known.clone();
        }
        let loose = Arc::new(Function {
            parameters: function
                .parameters
                .iter()
                .map(|(name, ty)| (name.clone(), without_grids(ty)))
                .collect(),
            result: without_grids(&function.result),
            body: self.expr(&function.body),
            ..copy(function)
        });
        self.0.insert(Arc::as_ptr(function), loose.clone());
        loose
    }

    fn expr(&mut self, expr: &Expr) -> Expr {
        expr.rewrite(&mut |node| {
            let op = match node.op() {
                Op::Call(function) => Op::Call(pnc_net::deep(|| self.function(function))),
                fit @ Op::Fit(_) => fit.clone(),
                _ => return None,
            };
            let args = node.args().iter().map(|arg| self.expr(arg)).collect();
            Some(Expr::new(op, args, without_grids(node.ty()), node.span()))
        })
    }
}
