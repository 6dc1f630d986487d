//! Evaluates an expression over whole cells. Where a comparison can go both ways there are two cases, and each
//! remembers what that says of the two sides.

use std::sync::Arc;

use itertools::Itertools;
use pnc_net::{
    Expr, Fault, Fold, Function, Limit, Loop, Number, Op, PlaceId, Type, Value, VarId, deep, matches_pattern,
};
use pnc_source::Span;

use super::shape::Shape;

pub(super) const MOST_CASES: usize = 4096;
const MOST_STEPS: usize = 2_000_000;
const DEEPEST_CALL: usize = 1000;

/// The error is always a limit.
pub(super) type Worked<T> = Result<T, Fault>;
pub(super) type Ways<T> = Worked<Vec<(Case, T)>>;

/// What is assumed on the way to a result.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Case {
    /// One whose definition faulted is missing.
    values: Vec<(VarId, Shape)>,
    facts: Vec<(Expr, Shape)>,
}

impl Case {
    pub fn with(self, variable: VarId, value: Shape) -> Case {
        let mut case = self.without(variable);
        case.values.push((variable, value));
        case
    }

    fn without(mut self, variable: VarId) -> Case {
        self.values.retain(|(id, _)| *id != variable);
        self.facts.retain(|(expr, _)| !expr.variables().contains(&variable));
        self
    }

    fn knowing(mut self, expr: &Expr, value: Shape) -> Case {
        if expr.value().is_none() {
            self.facts.retain(|(other, _)| other != expr);
            self.facts.push((expr.clone(), value));
        }
        self
    }

    /// None if the case is impossible.
    fn narrowed(&self, expr: &Expr, shape: Shape) -> Option<Shape> {
        match self.facts.iter().find(|(other, _)| other == expr) {
            Some((_, known)) if expr.ty().is_number() => {
                shape.interval().meet(&known.interval()).map(Shape::from)
            }
            Some((_, known)) => (*known == shape).then_some(shape),
            None => Some(shape),
        }
    }
}

pub(super) struct Cases<'a> {
    /// The tokens of the places that are read.
    places: &'a [(PlaceId, &'a Type, &'a Value)],
    /// Why some points have no result.
    fault: Option<Fault>,
    calls: Vec<Arc<Function>>,
    steps: usize,
}

impl<'a> Cases<'a> {
    pub fn new(places: &'a [(PlaceId, &'a Type, &'a Value)]) -> Cases<'a> {
        Cases { places, fault: None, calls: Vec::new(), steps: 0 }
    }

    /// Gives no results.
    pub fn note<T>(&mut self, fault: Fault) -> Vec<T> {
        self.fault.get_or_insert(fault);
        Vec::new()
    }

    pub fn spend(&mut self, cases: usize, span: Span) -> Worked<()> {
        self.steps += cases.max(1);
        match cases > MOST_CASES || self.steps > MOST_STEPS {
            true => Err(Fault::limit(Limit::Cases, span)),
            false => Ok(()),
        }
    }

    /// Does some work, and keeps apart the fault that it meets.
    pub fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Worked<T>) -> Worked<(T, Option<Fault>)> {
        let outer = self.fault.take();
        let result = work(self)?;
        Ok((result, std::mem::replace(&mut self.fault, outer)))
    }

    /// Goes on from each of some ways.
    pub fn then<T, U>(
        &mut self,
        ways: Vec<(Case, T)>,
        mut next: impl FnMut(&mut Self, Case, T) -> Ways<U>,
    ) -> Ways<U> {
        let mut all = Vec::new();
        for (case, so_far) in ways {
            all.extend(next(self, case, so_far)?);
            if all.len() > MOST_CASES {
                return Err(Fault::limit(Limit::Cases, Span::NONE));
            }
        }
        Ok(all)
    }

    pub fn evaluate(&mut self, expr: &Expr, case: Case) -> Ways<Shape> {
        let ways = deep(|| self.operation(expr, case))?;
        self.spend(ways.len(), expr.span())?;
        let narrowed =
            ways.into_iter().filter_map(|(case, shape)| case.narrowed(expr, shape).map(|it| (case, it)));
        let ways = distinct(narrowed.collect());
        // A test that goes both ways must go the same way when it is made again.
        let is_choice = (*expr.ty() == Type::Bool || expr.ty().is_integer())
            && !ways.iter().map(|(_, it)| it).all_equal();
        let remembered = |(case, shape): (Case, Shape)| (case.knowing(expr, shape.clone()), shape);
        Ok(if is_choice { ways.into_iter().map(remembered).collect() } else { ways })
    }

    fn operation(&mut self, expr: &Expr, case: Case) -> Ways<Shape> {
        match expr.op() {
            Op::Const(value) => Ok(vec![(case, Shape::point(value))]),
            Op::Values if expr.ty().has_cells() => {
                let lists = self.of_points(expr)?.into_iter().filter_map(|starts| starts.as_value());
                Ok(paired(&case, lists.map(|starts| Shape::stored(&starts, expr.ty())).collect()))
            }
            Op::Var(variable) => Ok(match case.values.iter().find(|(id, _)| id == variable).cloned() {
                Some((_, value)) => vec![(case, value)],
                None => self.note(Fault::undefined("its definition has no value", expr.span())),
            }),
            Op::And | Op::Or => {
                let decisive = *expr.op() == Op::Or;
                expr.args().iter().try_fold(vec![(case, Shape::from(!decisive))], |ways, arg| {
                    self.then(ways, |this, case, truth| match truth.is_true() == decisive {
                        true => Ok(vec![(case, truth)]),
                        false => this.evaluate(arg, case),
                    })
                })
            }
            Op::If => {
                let ways = self.evaluate(expr.arg(0), case)?;
                self.then(ways, |this, case, truth| {
                    this.evaluate(expr.arg(if truth.is_true() { 1 } else { 2 }), case)
                })
            }
            Op::Let(variable) => {
                let ways = self.evaluate(expr.arg(0), case)?;
                let ways = self.then(ways, |this, case, value| {
                    this.evaluate(expr.arg(1), case.with(*variable, value))
                })?;
                Ok(ways.into_iter().map(|(case, result)| (case.without(*variable), result)).collect())
            }
            Op::Fold(..) => {
                let ways = self.fold(expr, case)?;
                let none = || Fault::undefined("there is no least or greatest of no values", expr.span());
                self.then(ways, |this, case, it| {
                    Ok(it.map_or_else(|| this.note(none()), |it| vec![(case, it)]))
                })
            }
            Op::Otherwise => {
                let ways = self.fold(expr.arg(0), case)?;
                self.then(ways, |this, case, result| match result {
                    Some(result) => Ok(vec![(case, result)]),
                    None => this.evaluate(expr.arg(1), case),
                })
            }
            Op::Tokens(place) | Op::Count(place) => self.tokens(expr, *place, case),
            _ => {
                let ways = self.each(expr.args(), case, |this, _, arg, case| this.evaluate(arg, case))?;
                self.then(ways, |this, case, args| match expr.op() {
                    Op::Lt | Op::Le | Op::Gt | Op::Ge
                        if args.iter().any(|it| matches!(it, Shape::Between(_))) =>
                    {
                        Ok(compare(expr, &args, &case))
                    }
                    Op::Call(_) | Op::Recall(_) => Ok(paired(&case, this.call(expr, &args)?)),
                    _ => Ok(paired(&case, this.apply(expr, &args)?)),
                })
            }
        }
    }

    /// Works on operands from left to right.
    fn each<T: Clone>(
        &mut self,
        args: &[Expr],
        case: Case,
        work: impl Fn(&mut Self, usize, &Expr, Case) -> Ways<T>,
    ) -> Ways<Vec<T>> {
        args.iter().enumerate().try_fold(vec![(case, Vec::new())], |ways, (position, arg)| {
            self.then(ways, |this, case, done| {
                let ways = work(this, position, arg, case)?.into_iter();
                Ok(ways.map(|(case, next)| (case, [&done[..], &[next]].concat())).collect())
            })
        })
    }

    fn call(&mut self, call: &Expr, args: &[Shape]) -> Worked<Vec<Shape>> {
        let (span, declared) = (call.span(), |it: &&Arc<Function>| *call.op() == Op::Recall(it.span));
        let function = if let Op::Call(function) = call.op() {
            Some(function)
        } else {
            self.calls.iter().rfind(declared)
        };
        let function = function
            .filter(|_| self.calls.len() < DEEPEST_CALL)
            .cloned()
            .ok_or(Fault::limit(Limit::Cases, span))?;
        let mut ways = vec![(Case::default(), ())];
        for (position, (arg, (_, ty))) in args.iter().zip(&function.parameters).enumerate() {
            let values = self.fit(arg, ty, None, span)?;
            let bound =
                |case: &Case, value: &Shape| (case.clone().with(VarId::at(position), value.clone()), ());
            ways =
                self.then(ways, |_, case, ()| Ok(values.iter().map(|value| bound(&case, value)).collect()))?;
        }
        self.calls.push(function.clone());
        let ways = self.then(ways, |this, case, ()| this.evaluate(&function.body, case))?;
        self.calls.pop();
        let mut results = Vec::new();
        for result in ways.into_iter().map(|(_, result)| result).unique() {
            let ty =
                if function.any { Type::list_of(function.result.clone()) } else { function.result.clone() };
            results.extend(self.fit(&result, &ty, function.rounding, span)?);
        }
        Ok(results)
    }

    fn tokens(&mut self, expr: &Expr, place: PlaceId, case: Case) -> Ways<Shape> {
        let &(_, ty, tokens) =
            self.places.iter().find(|(id, ..)| *id == place).expect("its tokens are passed");
        let matching = |(case, pattern): (Case, Option<Expr>)| {
            let tokens = tokens
                .items()
                .iter()
                .filter(|token| pattern.as_ref().is_some_and(|it| matches_pattern(it, token)));
            match expr.op() {
                Op::Count(_) => (case, Number::from(tokens.count()).into()),
                _ => (case, tokens.map(|token| Shape::stored(token, ty)).collect()),
            }
        };
        Ok(self.pattern(expr.arg(0), ty, case)?.into_iter().map(matching).collect())
    }

    /// A pattern of constants and wildcards. None for one that lies outside its type.
    fn pattern(&mut self, pattern: &Expr, ty: &Type, case: Case) -> Ways<Option<Expr>> {
        if *pattern.op() == Op::Wildcard {
            return Ok(vec![(case, Some(pattern.clone()))]);
        } else if pattern.has_wildcard() {
            let part = |position| if *pattern.op() == Op::Build { ty.part(position) } else { ty };
            let ways =
                self.each(pattern.args(), case, |this, at, arg, case| this.pattern(arg, part(at), case))?;
            let whole = |parts: Vec<Option<Expr>>| {
                Some(pattern.with(pattern.op().clone(), parts.into_iter().collect::<Option<_>>()?))
            };
            return Ok(ways.into_iter().map(|(case, parts)| (case, whole(parts))).collect());
        }
        let ways = self.evaluate(pattern, case)?;
        self.then(ways, |this, case, shape| {
            let (cells, outside) = this.attempt(|this| this.cut(&shape, ty, pattern.span()))?;
            let constants =
                cells.iter().map(|cell| Some(Expr::constant(cell.to_stored(ty), ty.clone(), Span::NONE)));
            Ok(paired(&case, constants.chain(outside.map(|_| None)).collect()))
        })
    }

    /// None for the least or the greatest of nothing.
    fn fold(&mut self, expr: &Expr, case: Case) -> Ways<Option<Shape>> {
        let Op::Fold(fold, _) = *expr.op() else {
            return Ok(self.evaluate(expr, case)?.into_iter().map(|(case, it)| (case, Some(it))).collect());
        };
        let start = match fold {
            Fold::All | Fold::Any => Some((fold == Fold::All).into()),
            Fold::Sum => Some(Number::ZERO.into()),
            Fold::Collect => Some(Shape::from_iter([])),
            Fold::Min | Fold::Max => None,
        };
        let (loops, body) = expr.loops();
        let (ways, fault) = self.attempt(|this| this.rounds(fold, &loops, body, case, start))?;
        // An instance that settles a quantifier outweighs a fault in another.
        if let Some(fault) =
            fault.filter(|_| ways.is_empty() || !ways.iter().all(|(_, it)| is_decided(fold, it)))
        {
            self.note::<()>(fault);
        }
        Ok(ways)
    }

    fn rounds(
        &mut self,
        fold: Fold,
        loops: &[Loop],
        body: &Expr,
        case: Case,
        so_far: Option<Shape>,
    ) -> Ways<Option<Shape>> {
        let Some((level, inner)) = loops.split_first() else {
            let ways = self.evaluate(body, case)?;
            return Ok(ways
                .into_iter()
                .map(|(case, item)| (case, Some(joined(fold, so_far.as_ref(), item))))
                .collect());
        };
        let round = |this: &mut Self, case: Case, so_far: Option<Shape>, item: &Shape| {
            if is_decided(fold, &so_far) {
                return Ok(vec![(case, so_far)]);
            }
            let (mut ways, fault) = this.attempt(|this| {
                let passed = this.evaluate(&level.filter, case.clone().with(level.variable, item.clone()))?;
                this.then(passed, |this, case, passes| match passes.is_true() {
                    true => this.rounds(fold, inner, body, case, so_far.clone()),
                    false => Ok(vec![(case, so_far.clone())]),
                })
            })?;
            if let Some(fault) = fault {
                this.note::<()>(fault);
                ways.extend(matches!(fold, Fold::All | Fold::Any).then_some((case, so_far)));
            }
            Ok(ways.into_iter().map(|(case, it)| (case.without(level.variable), it)).collect())
        };
        let lists = self.evaluate(&level.source, case)?;
        self.then(lists, |this, case, list| {
            list.items().iter().try_fold(vec![(case, so_far.clone())], |ways, item| {
                Ok(distinct(this.then(ways, |this, case, so_far| round(this, case, so_far, item))?))
            })
        })
    }
}

fn distinct<T: Clone + Eq + std::hash::Hash>(ways: Vec<T>) -> Vec<T> {
    if ways.len() > 1 { ways.into_iter().unique().collect() } else { ways }
}

pub(super) fn paired<T>(case: &Case, results: Vec<T>) -> Vec<(Case, T)> {
    results.into_iter().map(|result| (case.clone(), result)).collect()
}

fn is_decided(fold: Fold, so_far: &Option<Shape>) -> bool {
    matches!(fold, Fold::All | Fold::Any) && *so_far == Some((fold == Fold::Any).into())
}

fn joined(fold: Fold, so_far: Option<&Shape>, item: Shape) -> Shape {
    match (fold, so_far) {
        (Fold::All | Fold::Any, _) | (_, None) => item,
        (Fold::Sum, Some(sum)) => sum.interval().plus(&item.interval()).into(),
        (Fold::Min, Some(best)) => best.interval().least(&item.interval()).into(),
        (Fold::Max, Some(best)) => best.interval().greatest(&item.interval()).into(),
        (Fold::Collect, Some(list)) => list.items().iter().cloned().chain([item]).collect(),
    }
}

fn compare(comparison: &Expr, args: &[Shape], case: &Case) -> Vec<(Case, Shape)> {
    let (is_less, strictly) =
        (matches!(comparison.op(), Op::Lt | Op::Le), matches!(comparison.op(), Op::Lt | Op::Gt));
    let way = |truth: bool| {
        let (lower, strictly) = (usize::from(is_less != truth), strictly == truth);
        let (low, high) = (args[lower].interval(), args[1 - lower].interval());
        let (new_low, new_high) = (low.meet(&high.below(strictly))?, high.meet(&low.above(strictly))?);
        let sides = [(lower, low, new_low), (1 - lower, high, new_high)].into_iter();
        let narrower = sides.filter(|(_, before, now)| before != now);
        let case = narrower
            .fold(case.clone(), |case, (side, _, now)| case.knowing(comparison.arg(side), now.into()));
        Some((case, truth.into()))
    };
    [true, false].into_iter().filter_map(way).collect()
}
