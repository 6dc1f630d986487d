//! Narrows a group until expressions and rules commute with it: permuting the marking and the
//! variables permutes the result, and changes nothing about faults.
//!
//! Most operations commute with every permutation. Where one does not, a small enough expression
//! around it is tabulated, so that only the values which it really tells apart are split.

use std::sync::Arc;

use itertools::Itertools;
use pnc_net::{
    Definition, Evaluator, Expr, Fold, Frame, Function, Loop, Net, NetArc, Op, Rule, Type, Value, VarId,
};
use rustc_hash::FxHashMap;

use crate::Group;
use crate::vision::is_pure;

/// An expression is tabulated if it has at most so many rows, or two for each value of a class.
const FEW_ROWS: u64 = 1 << 12;
const ALL_ROWS: u64 = 1 << 19;

/// What the user of a list can tell about it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Usage {
    Exact,
    AsBag,
}

fn uses_any(expr: &Expr, variables: &[VarId]) -> bool {
    expr.variables().iter().any(|variable| variables.contains(variable))
}

pub(crate) struct Invariance<'n> {
    net: &'n Net,
    pub group: Group,
    /// The variables whose definitions may fault. No table has a row for that.
    fallible: Vec<VarId>,
    tabulates: bool,
    rows_left: u64,
    callers: Vec<Arc<Function>>,
    /// The group that each function left. None while its body is being looked at.
    functions: FxHashMap<(*const Function, Usage), Option<Group>>,
}

impl<'n> Invariance<'n> {
    pub fn new(net: &'n Net, group: Group) -> Invariance<'n> {
        let (fallible, callers, functions) = Default::default();
        Invariance { net, group, fallible, tabulates: true, rows_left: ALL_ROWS, callers, functions }
    }

    pub fn rule(&mut self, rule: &Rule) {
        if self.group.is_trivial() {
            return;
        }
        let outer = self.fallible.len();
        for variable in &rule.variables {
            let (definition, given, usage) = match &variable.definition {
                Definition::Free => continue,
                Definition::Let(value) => (value, value.ty(), Usage::Exact),
                Definition::Pick(list) => (list, list.ty().item(), Usage::AsBag),
            };
            self.check(definition, usage);
            self.agree(given, &variable.ty);
            self.fallible.extend(definition.may_fault_with(&self.fallible).then_some(variable.id));
        }
        rule.guards.iter().for_each(|guard| self.expr(guard));
        self.arcs(&rule.arcs);
        for each in &rule.each {
            self.loops(std::slice::from_ref(&each.over), Usage::AsBag);
            self.rule(&each.body);
        }
        self.fallible.truncate(outer);
    }

    /// Arcs that differ only in the values that their tokens name may be mapped onto each other.
    fn arcs(&mut self, arcs: &[NetArc]) {
        let mut alike = FxHashMap::<_, Vec<(Value, u64)>>::default();
        for arc in arcs {
            let ty = &self.net.place(arc.place).ty;
            self.loops(&arc.repeat, Usage::AsBag);
            self.expr(&arc.count);
            self.agree(arc.token.ty(), ty);
            if *ty == Type::Unit {
                self.expr(&arc.token);
                continue;
            }
            let mut named = Vec::new();
            let outline = without_constants(&arc.token, &mut named);
            self.expr(&outline);
            let (types, values): (Vec<Type>, Vec<Value>) = named.into_iter().unzip();
            let key = (Type::tuple(types), arc.kind, arc.place, &arc.repeat, &arc.count, outline);
            alike.entry(key).or_default().push((values.into_iter().collect(), 1));
        }
        alike.into_iter().for_each(|((ty, ..), rows)| self.group.preserve(&ty, rows));
    }

    pub fn expr(&mut self, expr: &Expr) {
        self.check(expr, Usage::Exact);
    }

    fn loops(&mut self, loops: &[Loop], usage: Usage) {
        for level in loops {
            self.check(&level.source, usage);
            self.expr(&level.filter);
            if usage == Usage::Exact {
                self.pin_keys(level.source.ty());
            }
        }
    }

    fn check(&mut self, expr: &Expr, usage: Usage) {
        if self.group.is_trivial() {
            return;
        }
        if !self.tabulates || !self.has_table(expr) {
            return pnc_net::deep(|| self.operation(expr, usage));
        }
        let before = self.group.clone();
        self.tabulates = false;
        self.operation(expr, usage);
        self.tabulates = true;
        if self.group != before {
            let by_rules = std::mem::replace(&mut self.group, before);
            match self.tabulate(expr, usage) {
                Some(()) => {}
                None if expr.args().is_empty() => self.group = by_rules,
                None => pnc_net::deep(|| self.operation(expr, usage)),
            }
        }
    }

    /// Whether it is a function of its variables alone, about which a table may tell more than the rules.
    fn has_table(&self, expr: &Expr) -> bool {
        let is_plain = matches!(expr.op(), Op::Var(_) | Op::Build | Op::Succ | Op::Pred);
        is_pure(expr) && !is_plain && !expr.variables().is_empty() && !uses_any(expr, &self.fallible)
    }

    fn tabulate(&mut self, expr: &Expr, usage: Usage) -> Option<()> {
        let (mut types, mut stands_alone) = (FxHashMap::default(), true);
        expr.visit(&mut |node| match node.op() {
            Op::Var(variable) => {
                stands_alone &= *types.entry(*variable).or_insert(node.ty().clone()) == *node.ty()
            }
            Op::Recall(_) => stands_alone = false,
            // Each row would go through the whole class.
            Op::Values => stands_alone &= self.group.moving_in(node.ty()).is_empty(),
            _ => {}
        });
        let domain = Type::tuple(expr.variables().iter().map(|variable| types[variable].clone()).collect());
        let largest =
            self.group.moving_in(&domain).into_iter().map(|class| self.group.classes[class].class.size);
        let most = (2 * largest.max().unwrap_or(0)).max(FEW_ROWS);
        self.rows_left =
            self.rows_left.checked_sub(domain.size().filter(|&rows| stands_alone && rows <= most)?)?;
        let (mut evaluator, mut frame) = (Evaluator::pure(), Frame::default());
        let (mut results, mut faults) = (Vec::new(), Vec::new());
        for row in domain.values() {
            expr.variables()
                .iter()
                .zip(row.items())
                .for_each(|(&variable, value)| frame.set(variable, value.clone()));
            match evaluator.value(expr, &mut frame) {
                Ok(result) => {
                    let items =
                        if usage == Usage::AsBag { result.items() } else { std::slice::from_ref(&result) };
                    results.extend(
                        items.iter().map(|item| ([row.clone(), item.clone()].into_iter().collect(), 1)),
                    );
                }
                Err(fault) if fault.as_limit().is_some() => {
                    self.rows_left = 0;
                    return None;
                }
                Err(_) => faults.push((row, 1)),
            }
        }
        let result = if usage == Usage::AsBag { expr.ty().item() } else { expr.ty() };
        self.group.preserve(&domain, faults);
        self.group.preserve(&Type::tuple(vec![domain, result.clone()]), results);
        Some(())
    }

    fn operation(&mut self, expr: &Expr, usage: Usage) {
        let (ty, args, is_exact) = (expr.ty(), expr.args(), usage == Usage::Exact);
        match expr.op() {
            Op::Const(value) => return self.constant(value, ty, usage),
            Op::Fold(fold, _) => return self.fold(expr, *fold, usage),
            Op::Call(function) => self.call(function.clone(), expr, usage),
            Op::Recall(declared) => {
                let caller = self.callers.iter().rfind(|caller| caller.span == *declared).cloned();
                caller.into_iter().for_each(|function| self.call(function, expr, usage));
            }
            Op::Succ | Op::Pred => self
                .group
                .moving_in(ty)
                .into_iter()
                .for_each(|class| self.group.classes[class].forbid_swaps()),
            Op::Lt
            | Op::Le
            | Op::Gt
            | Op::Ge
            | Op::Min
            | Op::Max
            | Op::Ordinal
            | Op::Show
            | Op::Computed(_)
            | Op::Lookup(_) => args.iter().chain([expr]).for_each(|part| self.group.pin_all(part.ty())),
            Op::Values | Op::Tokens(_) if is_exact => self.group.pin_all(ty),
            Op::Build if is_exact => self.pin_keys(ty),
            _ => {}
        }
        self.agree_with_operands(expr);
        for (position, arg) in args.iter().enumerate() {
            let passed_on = match (expr.op(), position) {
                (Op::Len, _) | (Op::Contains, 1) => Usage::AsBag,
                (Op::Concat, _) | (Op::If, 1 | 2) | (Op::Let(_), 1) => usage,
                _ => Usage::Exact,
            };
            self.check(
                arg,
                if matches!(arg.ty(), Type::List(..) | Type::Array(..)) { passed_on } else { Usage::Exact },
            );
        }
    }

    /// An atom is a plain number, so a value must never pass from one type to another unnoticed.
    fn agree_with_operands(&mut self, expr: &Expr) {
        let (ty, net) = (expr.ty(), self.net);
        for (position, arg) in expr.args().iter().enumerate() {
            let (given, first) = (arg.ty(), expr.arg(0).ty());
            let (given, wanted) = match (expr.op(), position) {
                (Op::Fit(_) | Op::Concat | Op::Skip(_) | Op::Otherwise | Op::Succ | Op::Pred, _)
                | (Op::If, 1 | 2)
                | (Op::Let(_), 1)
                | (Op::WithField(_) | Op::WithIndex, 0) => (given, ty),
                (Op::Eq | Op::Ne, _) => (given, first),
                (Op::Build, _) => (given, ty.part(position)),
                (Op::Field(field), _) => (given.part(*field), ty),
                (Op::WithField(field), _) => (given, ty.part(*field)),
                (Op::Index, 0) => (given.item(), ty),
                (Op::Index | Op::WithIndex, 1) if let Type::Array(key, _) = first => (given, &**key),
                (Op::WithIndex, 2) | (Op::Repeat, 1) => (given, ty.item()),
                (Op::Contains, 1) => (given.item(), first),
                (Op::Tokens(place) | Op::Count(place), _) => (given, &net.place(*place).ty),
                (Op::Enabled(label) | Op::Fires(label), _) => {
                    (given, &net.label(*label).parameters[position])
                }
                (Op::Call(_) | Op::Recall(_) | Op::Len, _) | (Op::Contains | Op::Let(_), 0) => continue,
                _ => (given, &Type::Int),
            };
            self.agree(given, wanted);
        }
    }

    fn agree(&mut self, a: &Type, b: &Type) {
        match (a, b) {
            (Type::Any, _) | (_, Type::Any) => {}
            (Type::Class(a), Type::Class(b)) if a == b => {}
            (Type::List(a, _), Type::List(b, _)) => self.agree(a, b),
            (Type::Product(a), Type::Product(b)) if a.parts.len() == b.parts.len() => {
                a.parts.iter().zip(&b.parts).for_each(|(a, b)| self.agree(a, b))
            }
            (Type::List(..) | Type::Array(..), Type::List(..) | Type::Array(..)) => {
                if !matches!((a, b), (Type::Array(ours, _), Type::Array(theirs, _)) if ours == theirs) {
                    [a, b].into_iter().for_each(|ty| self.pin_keys(ty));
                }
                self.agree(a.item(), b.item());
            }
            _ => [a, b].into_iter().for_each(|ty| self.group.pin_all(ty)),
        }
    }

    /// For an array whose items are taken by their positions.
    fn pin_keys(&mut self, ty: &Type) {
        if let Type::Array(key, _) = ty {
            self.group.pin_all(key);
        }
    }

    fn constant(&mut self, value: &Value, ty: &Type, usage: Usage) {
        match ty {
            _ if usage == Usage::AsBag => {
                self.group.preserve(ty.item(), value.items().iter().map(|item| (item.clone(), 1)))
            }
            Type::Array(key, item) => {
                let rows = key.values().zip(value.items()).map(|(key, item)| [key, item.clone()]);
                let ty = Type::tuple(vec![Type::clone(key), Type::clone(item)]);
                self.group.preserve(&ty, rows.map(|row| (row.into_iter().collect(), 1)));
            }
            _ => self.group.preserve(ty, [(value.clone(), 1)]),
        }
    }

    fn fold(&mut self, expr: &Expr, fold: Fold, usage: Usage) {
        let (loops, body) = expr.loops();
        let fills_array = matches!((expr.ty(), &loops[..]), (Type::Array(key, _), [only])
            if *only.source.op() == Op::Values && only.source.ty().item() == &**key && only.filter.is_true());
        let keeps_order = fold == Fold::Collect && usage == Usage::Exact && !fills_array;
        self.loops(&loops, if keeps_order { Usage::Exact } else { Usage::AsBag });
        self.expr(body);
        if keeps_order {
            self.pin_keys(expr.ty());
        }
        match fold {
            Fold::Collect => self.agree(body.ty(), expr.ty().item()),
            _ => self.group.pin_all(body.ty()),
        }
    }

    fn call(&mut self, function: Arc<Function>, call: &Expr, usage: Usage) {
        call.args().iter().zip(&function.parameters).for_each(|(arg, (_, ty))| self.agree(arg.ty(), ty));
        let result =
            if function.any { Type::list_of(function.result.clone()) } else { function.result.clone() };
        [function.body.ty(), call.ty()].into_iter().for_each(|ty| self.agree(ty, &result));
        let key = (Arc::as_ptr(&function), usage);
        if let Some(known) = self.functions.get(&key) {
            return known.iter().for_each(|group| self.group.meet(group));
        }
        self.functions.insert(key, None);
        self.callers.push(function.clone());
        let outer = (std::mem::take(&mut self.fallible), std::mem::replace(&mut self.tabulates, true));
        self.check(&function.body, usage);
        (self.fallible, self.tabulates) = outer;
        self.callers.pop();
        self.functions.insert(key, Some(self.group.clone()));
    }
}

/// A token with a wildcard for each part that is a constant.
fn without_constants(token: &Expr, named: &mut Vec<(Type, Value)>) -> Expr {
    match (token.op(), token.ty()) {
        (Op::Const(value), ty) => {
            named.push((ty.clone(), value.clone()));
            Expr::wildcard(ty.clone())
        }
        (Op::Build, Type::Product(_)) => token
            .with(Op::Build, token.args().iter().map(|part| without_constants(part, named)).collect_vec()),
        _ => token.clone(),
    }
}
