//! A PNML file may declare a colour class as a range of integers. Where the net never computes with them,
//! they become an enumeration of the same numerals, so that its symmetry is found.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use pnc_net::{Bag, Class, ClassKind, Expr, Loop, Net, Op, Product, Rule, Type, Value, VarId};
use pnc_source::Span;

const MOST_VALUES: u64 = 1 << 20;

struct Retyper<'n> {
    net: &'n Net,
    range: &'n Type,
    class: Type,
    /// The types of the variables in scope, before the change.
    declared: HashMap<VarId, Type>,
}

pub(crate) fn as_enumerations(net: Arc<Net>) -> Arc<Net> {
    let columns = net.places.iter().flat_map(|place| place.ty.columns());
    let is_fitting =
        |ty: &&Type| matches!(ty, Type::Range(..)) && (2..=MOST_VALUES).contains(&ty.finite_size());
    let ranges = columns.filter(is_fitting).unique().cloned().collect_vec();
    ranges.iter().fold(net, |net, range| {
        let (name, size) = (range.to_string().into(), range.finite_size());
        let values = range.values().map(|value| range.show(&value).into()).collect();
        let class =
            Type::Class(Arc::new(Class { name, span: Span::NONE, kind: ClassKind::Enum, size, values }));
        let retyped = Retyper { net: &net, range, class, declared: HashMap::new() }.net();
        retyped.map_or(net, Arc::new)
    })
}

impl Retyper<'_> {
    fn has_range(&self, ty: &Type) -> bool {
        ty.contains_type(&|part| part == self.range)
    }

    fn ty(&self, ty: &Type) -> Option<Type> {
        Some(match ty {
            _ if !self.has_range(ty) => ty.clone(),
            Type::Product(product) => {
                let parts = product.parts.iter().map(|part| self.ty(part)).collect::<Option<_>>()?;
                Type::Product(Arc::new(Product { parts, ..Product::clone(product) }))
            }
            Type::List(item, most) => Type::List(self.ty(item)?.into(), *most),
            _ => (ty == self.range).then(|| self.class.clone())?,
        })
    }

    fn value(&self, value: &Value, ty: &Type) -> Option<Value> {
        match ty {
            _ if !self.has_range(ty) => Some(value.clone()),
            Type::Range(..) => ty.index_of(value).map(Value::from),
            _ => value.items().iter().enumerate().map(|(at, item)| self.value(item, ty.part(at))).collect(),
        }
    }

    fn net(&mut self) -> Option<Net> {
        let mut net = self.net.clone();
        for place in &mut net.places {
            let tokens =
                place.initial.iter().map(|(token, count)| Some((self.value(token, &place.ty)?, count)));
            place.initial = Bag::from_counts(tokens.collect::<Option<_>>()?).ok()?;
            place.ty = self.ty(&place.ty)?;
        }
        for ty in net.labels.iter_mut().flat_map(|label| &mut label.parameters) {
            *ty = self.ty(ty)?;
        }
        for transition in &mut net.transitions {
            self.rule(&mut transition.rule)?;
            for role in &mut transition.roles {
                role.arguments = self.all_as(&role.arguments, &self.net.label(role.label).parameters)?;
            }
        }
        for property in &mut net.properties {
            self.declared.clear();
            property.formula = self.other(&property.formula)?;
        }
        Some(net)
    }

    fn rule(&mut self, rule: &mut Rule) -> Option<()> {
        (rule.each.is_empty() && rule.variables.iter().all(|variable| variable.is_free())).then_some(())?;
        self.declared = rule.variables.iter().map(|variable| (variable.id, variable.ty.clone())).collect();
        for variable in &mut rule.variables {
            variable.ty = self.ty(&variable.ty)?;
        }
        rule.guards = rule.guards.iter().map(|guard| self.other(guard)).collect::<Option<_>>()?;
        for arc in &mut rule.arcs {
            arc.repeat = self.loops(&arc.repeat)?;
            arc.count = self.other(&arc.count)?;
            arc.token = self.expr(&arc.token, &self.net.place(arc.place).ty)?;
        }
        Some(())
    }

    fn loops(&mut self, loops: &[Loop]) -> Option<Vec<Loop>> {
        let level = |Loop { variable, source, filter }: &Loop| {
            let retyped = self.expr(source, source.ty())?;
            self.declared.insert(*variable, source.ty().item().clone());
            Some(Loop { variable: *variable, source: retyped, filter: self.other(filter)? })
        };
        loops.iter().map(level).collect()
    }

    fn all_as<'t>(&mut self, exprs: &[Expr], types: impl IntoIterator<Item = &'t Type>) -> Option<Vec<Expr>> {
        exprs.iter().zip(types).map(|(expr, ty)| self.expr(expr, ty)).collect()
    }

    /// For an expression whose user takes no value of the range.
    fn other(&mut self, expr: &Expr) -> Option<Expr> {
        (!self.has_range(expr.ty())).then(|| self.expr(expr, expr.ty()))?
    }

    /// None unless all values of the range go straight from where they come from to where one is `wanted`.
    fn expr(&mut self, expr: &Expr, wanted: &Type) -> Option<Expr> {
        let (net, own) = (self.net, expr.ty());
        let agrees = |this: &Self, a: &Type, b: &Type| a == b || !this.has_range(a) && !this.has_range(b);
        let args = match (expr.op(), expr.args()) {
            (Op::Const(value), _) if self.has_range(wanted) => {
                let value = wanted.contains(value).then(|| self.value(value, wanted))??;
                return Some(Expr::constant(value, self.ty(wanted)?, expr.span()));
            }
            (Op::Wildcard, _) => return Some(expr.retyped(self.ty(wanted)?, expr.span())),
            (Op::Build, args) if matches!(wanted, Type::Product(_)) && self.has_range(wanted) => {
                let args = self.all_as(args, wanted.parts())?;
                let ty = Type::tuple(args.iter().map(|arg| arg.ty().clone()).collect());
                return Some(Expr::new(Op::Build, args, ty, expr.span()));
            }
            _ if !agrees(self, own, wanted) => return None,
            (Op::Var(id), _) if !agrees(self, own, self.declared.get(id)?) => return None,
            (Op::Var(_) | Op::Values, _) => return Some(expr.retyped(self.ty(own)?, expr.span())),
            (Op::Tokens(place), _) if !agrees(self, own.item(), &net.place(*place).ty) => return None,
            (Op::Count(place) | Op::Tokens(place), args) => self.all_as(args, [&net.place(*place).ty])?,
            (Op::Enabled(label) | Op::Fires(label), args) => {
                self.all_as(args, &net.label(*label).parameters)?
            }
            (Op::If, [condition, then, otherwise]) => {
                vec![self.other(condition)?, self.expr(then, own)?, self.expr(otherwise, own)?]
            }
            _ if self.has_range(own) => return None,
            (Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge, args)
                if let Some(common) = args.iter().map(Expr::ty).find(|ty| self.has_range(ty)) =>
            {
                self.all_as(args, [common; 2])?
            }
            (Op::Fold(..), _) => {
                let (loops, body) = expr.loops();
                let mut args =
                    self.loops(&loops)?.into_iter().flat_map(|it| [it.source, it.filter]).collect_vec();
                args.push(pnc_net::deep(|| self.other(body))?);
                args
            }
            (Op::Let(_), _) => return None,
            (_, []) => return Some(expr.clone()),
            (_, args) => pnc_net::deep(|| args.iter().map(|arg| self.other(arg)).collect::<Option<_>>())?,
        };
        Some(Expr::new(expr.op().clone(), args, self.ty(own)?, expr.span()))
    }
}
