//! The multisets of a symmetric net, each as a sum of simple terms.
//!
//! Tokens stay as they were written, so that later passes can match them. Subtraction changes only
//! the counts, and `all` becomes a loop.

use std::collections::hash_map::Entry;

use itertools::Itertools;
use pnc_net::{Expr, Fold, Loop, MAX_TOKENS, Number, Op, Type, VarId};
use pnc_source::Span;
use rustc_hash::FxHashMap;

use super::counts::{choose, constant, is_zero, minus, times, total, upper_bound};
use super::terms::{Argument, Terms, operand, operands};
use super::typing::{comparable, fitted, mismatch, part_of, tuple};
use super::weights::too_many_tokens;
use crate::Result;
use crate::budget::Budget;
use crate::xml::{Element, ungrouped};

/// `count` times `token`, for all values of the loops' variables.
///
/// Each of those is one component of the token, so no token comes twice.
#[derive(Clone)]
pub struct Term {
    pub repeat: Vec<Loop>,
    pub count: Expr,
    pub token: Expr,
}

impl Term {
    pub fn new(count: Expr, token: Expr) -> Term {
        Term { repeat: Vec::new(), count, token }
    }

    /// How many different tokens it speaks of.
    pub fn repetitions(&self) -> Number {
        let sizes = self.repeat.iter().map(|level| level.source.ty().item().finite_size());
        sizes.fold(Number::ONE, |product, size| &product * &size.into())
    }

    fn loops_over(&self, variable: VarId) -> bool {
        self.repeat.iter().any(|level| level.variable == variable)
    }
}

impl<'r> Terms<'r> {
    fn budget(self) -> &'r Budget {
        self.scope.declarations.budget
    }

    /// A single value stands for one token. No term of the result has the constant count 0.
    pub fn multiset(self, element: Element<'r>, ty: Option<&Type>) -> Result<Vec<Term>> {
        let mut terms = self.budget().nested(element, || self.sum_of(element, ty))?;
        terms.retain(|term| !is_zero(&term.count));
        Ok(terms)
    }

    pub fn multisets(self, [left, right]: [Element<'r>; 2]) -> Result<[Vec<Term>; 2]> {
        Ok([self.multiset(left, None)?, self.multiset(right, None)?])
    }

    fn sum_of(self, element: Element<'r>, ty: Option<&Type>) -> Result<Vec<Term>> {
        if let Some(call) = self.call(element)? {
            let (terms, body) = call.body();
            return terms.multiset(body, ty);
        }
        if let Some(Argument { term, caller, ty: None }) = self.argument(element)? {
            return caller.multiset(term, ty);
        }
        let once = |token: Expr| {
            let token = ty.map_or(Ok(token.clone()), |ty| fitted(token, ty, element))?;
            Ok(Term::new(Expr::integer(1), token))
        };
        if let Some(members) = self.members(element, ty)? {
            return members.iter().cloned().map(once).collect();
        }
        let joined = |parts: &[Element<'r>]| -> Result<Vec<Term>> {
            parts.iter().map(|&part| self.multiset(part, ty)).flatten_ok().collect()
        };
        match element.name() {
            "add" => joined(&ungrouped(element, operand)?),
            "numberof" | "scalarproduct" | "subtract" => match &operands(element)?[..] {
                // TAPAAL leaves out a count of 1.
                [only] if element.is("numberof") && !only.is("numberconstant") => self.multiset(*only, ty),
                [] | [_] => Err(element.error(format!("`<{}>` needs two operands", element.name()))),
                [whole, parts @ ..] if element.is("subtract") => {
                    self.difference(&self.multiset(*whole, ty)?, &joined(parts)?, element)
                }
                [factor, parts @ ..] => self.scaled(*factor, joined(parts)?),
            },
            "all" | "empty" => {
                let sort = self.scope.declarations.finite_sort(element.only_child()?)?;
                if let Some(ty) = ty.filter(|ty| !comparable(ty, &sort) || !ty.includes(&sort)) {
                    return Err(mismatch(element, ty, &sort));
                }
                let mut repeat = Vec::new();
                let token = self.any_value(&sort, &mut repeat);
                self.budget().spend_on(&token, element)?;
                Ok(vec![Term { repeat, count: Expr::integer(i64::from(element.is("all"))), token }])
            }
            "tuple" => self.tuples(element, ty),
            _ => Ok(vec![once(self.value(element, ty)?)?]),
        }
    }

    fn any_value(self, ty: &Type, repeat: &mut Vec<Loop>) -> Expr {
        match ty {
            Type::Unit => Expr::unit(),
            Type::Product(product) => {
                let parts = product.parts.iter().map(|part| self.any_value(part, repeat)).collect();
                Expr::new(Op::Build, parts, ty.clone(), Span::NONE)
            }
            _ => {
                let variable = self.scope.fresh_variable();
                let source = Expr::leaf(Op::Values, Type::list_of(ty.clone()), Span::NONE);
                repeat.push(Loop { variable, source, filter: Expr::truth(true) });
                Expr::variable(variable, ty.clone())
            }
        }
    }

    fn scaled(self, element: Element<'r>, mut terms: Vec<Term>) -> Result<Vec<Term>> {
        let factor = self.number(element)?;
        if let Some(negative) = constant(&factor).filter(|factor| factor.is_negative()) {
            return Err(element.error(format!("there cannot be {negative} of a token")));
        }
        for term in &mut terms {
            self.budget().spend_on(&factor, element)?;
            term.count = checked(times(&factor, &term.count), element)?;
        }
        Ok(terms)
    }

    /// A component may be a multiset; there is a tuple for each choice of one term from every component.
    fn tuples(self, element: Element<'r>, ty: Option<&Type>) -> Result<Vec<Term>> {
        let operands = operands(element)?;
        let length = operands.len();
        if let Some(ty) =
            ty.filter(|&ty| part_of(Some(ty), 0, length).is_none() && (length, ty) != (0, &Type::Unit))
        {
            return Err(element.error(format!("expected a value of `{ty}`, found a tuple of {length}")));
        }
        let parts =
            operands.iter().enumerate().map(|(at, &part)| self.multiset(part, part_of(ty, at, length)));
        let parts: Vec<Vec<Term>> = parts.try_collect()?;
        let choices = parts.iter().fold(1, |choices: usize, part| choices.saturating_mul(part.len()));
        self.budget().spend(choices.saturating_mul(length), element)?;
        let combine = |choice: Vec<&Term>| {
            let token = tuple(choice.iter().map(|term| term.token.clone()).collect(), element)?;
            let count =
                choice.iter().map(|term| term.count.clone()).tree_reduce(|left, right| times(&left, &right));
            let count = count.unwrap_or_else(|| Expr::integer(1));
            if choices > 1 {
                [&count, &token].into_iter().try_for_each(|copy| self.budget().spend_on(copy, element))?;
            }
            let repeat = choice.iter().flat_map(|term| term.repeat.clone()).collect();
            Ok(Term { repeat, count: checked(count, element)?, token })
        };
        parts.iter().multi_cartesian_product().map(combine).collect()
    }

    /// Stops at zero for each token. Where terms may have the same token, the earlier ones lose first.
    fn difference(self, whole: &[Term], part: &[Term], at: Element) -> Result<Vec<Term>> {
        let (whole, part) = (merged(whole), merged(part));
        for term in &part {
            let available = upper_bound(&self.multiplicity(&whole, &term.token, at)?);
            if constant(&term.count)
                .zip(available)
                .is_some_and(|(wanted, available)| *wanted > available.into())
            {
                self.scope.falls_short.set(true);
            }
        }
        let lessen = |(position, term): (usize, &Term)| {
            let mut lost = self.multiplicity(&part, &term.token, at)?;
            if !is_zero(&lost) {
                lost = minus(&lost, &self.multiplicity(&whole[..position], &term.token, at)?);
            }
            Ok(Term { count: checked(minus(&term.count, &lost), at)?, ..term.clone() })
        };
        whole.iter().enumerate().map(lessen).collect()
    }

    /// How often a token is in a multiset.
    pub fn multiplicity(self, terms: &[Term], token: &Expr, at: Element) -> Result<Expr> {
        self.budget().spend(terms.len(), at)?;
        let mut counts = Vec::new();
        for term in terms {
            if !comparable(term.token.ty(), token.ty()) {
                return Err(mismatch(at, term.token.ty(), token.ty()));
            }
            let mut found = Match::default();
            if found.unify(term, &term.token, token) {
                let count = term.count.substitute(&|variable| found.bound.get(&variable).cloned());
                let count = choose(Expr::logic(Op::And, found.conditions), count, Expr::integer(0));
                self.budget().spend_on(&count, at)?;
                counts.push(count);
            }
        }
        Ok(total(counts))
    }

    pub fn cardinality(self, terms: &[Term], at: Element) -> Result<Expr> {
        let size =
            |term: &Term| match term.count.variables().iter().any(|&variable| term.loops_over(variable)) {
                true => self.fold(Fold::Sum, term, term.count.clone(), at),
                false => Ok(times(&Expr::integer(term.repetitions()), &term.count)),
            };
        terms.iter().map(size).try_collect().map(total)
    }

    /// Whether `whole` has every token at least as often as `part`.
    pub fn includes(self, whole: &[Term], part: &[Term], at: Element) -> Result<Expr> {
        let is_covered = |term: &Term| {
            let counts =
                [self.multiplicity(part, &term.token, at)?, self.multiplicity(whole, &term.token, at)?];
            self.fold(Fold::All, term, Expr::logic(Op::Le, counts), at)
        };
        Ok(Expr::logic(Op::And, part.iter().map(is_covered).collect::<Result<Vec<_>>>()?))
    }

    fn fold(self, fold: Fold, term: &Term, body: Expr, at: Element) -> Result<Expr> {
        if term.repeat.is_empty() {
            return Ok(body);
        }
        // A fold without free variables is evaluated as it is built.
        if body.variables().iter().all(|&variable| term.loops_over(variable)) {
            let steps = (&term.repetitions() * &Number::from(body.size())).to_u64().unwrap_or(u64::MAX);
            self.budget().spend(steps.try_into().unwrap_or(usize::MAX), at)?;
        }
        let ty = if fold == Fold::Sum { Type::Int } else { Type::Bool };
        Ok(Expr::fold(fold, term.repeat.clone(), body, ty, Span::NONE))
    }
}

/// When a term has a given token, and for which values of its loops.
#[derive(Default)]
struct Match {
    conditions: Vec<Expr>,
    bound: FxHashMap<VarId, Expr>,
}

impl Match {
    /// Whether `pattern`, a part of the term's token, can equal `token` at all.
    fn unify(&mut self, term: &Term, pattern: &Expr, token: &Expr) -> bool {
        if let Some(variable) = pattern.as_variable().filter(|&variable| term.loops_over(variable)) {
            if let Type::Range(low, high) = *pattern.ty()
                && !token.surely_in(pattern.ty())
            {
                let ends = [(Op::Ge, low), (Op::Le, high)];
                self.conditions
                    .extend(ends.map(|(op, end)| Expr::logic(op, [token.clone(), Expr::integer(end)])));
            }
            self.bound.insert(variable, token.clone());
        } else if let Some((pattern, token)) = pattern.value().zip(token.value()) {
            return pattern == token;
        } else if *pattern.op() == Op::Build || *token.op() == Op::Build {
            let mut positions = 0..pattern.ty().parts().len();
            return positions.all(|at| self.unify(term, &component(pattern, at), &component(token, at)));
        } else if pattern != token {
            self.conditions.push(Expr::logic(Op::Eq, [token.clone(), pattern.clone()]));
        }
        true
    }
}

fn component(tuple: &Expr, position: usize) -> Expr {
    match tuple.op() {
        Op::Build => tuple.arg(position).clone(),
        _ => {
            Expr::new(Op::Field(position), vec![tuple.clone()], tuple.ty().part(position).clone(), Span::NONE)
        }
    }
}

/// Joins the terms that are written with the same token.
fn merged(terms: &[Term]) -> Vec<Term> {
    let (mut groups, mut positions) = (Vec::<(&Term, Vec<Expr>)>::new(), FxHashMap::default());
    for term in terms {
        match positions.entry(&term.token) {
            Entry::Occupied(position) => groups[*position.get() as usize].1.push(term.count.clone()),
            Entry::Vacant(position) => {
                position.insert(groups.len() as u32);
                groups.push((term, vec![term.count.clone()]));
            }
        }
    }
    groups.into_iter().map(|(term, counts)| Term { count: total(counts), ..term.clone() }).collect()
}

fn checked(count: Expr, at: Element) -> Result<Expr> {
    if constant(&count).is_some_and(|count| *count > MAX_TOKENS.into()) {
        Err(too_many_tokens(at))
    } else {
        Ok(count)
    }
}
