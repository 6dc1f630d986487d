//! Finds the enabled bindings of a rule.
//!
//! The order is chosen greedily: every test whose variables are bound, then a variable that an
//! equality gives, then the scan with the fewest tokens to go through, and only then a whole type.

use itertools::Itertools;
use pnc_machine::{Compare, Int, Label, Mutable};
use pnc_net::{ArcKind, Definition, Expr, NetArc, Op, Rule, Type, VarId, Variable};
use pnc_source::Span;

use crate::folds::{OnFault, taken_apart};
use crate::{Datum, Lowered, Planner};

/// A search in progress. The code at hand runs once for each partial binding that is left.
pub(crate) struct Join<'r> {
    pub rule: &'r Rule,
    /// Goes on to the next binding.
    pub next: Label,
    /// 1 if a clause has faulted.
    pub faulty: Int,
    /// Arcs that must find their token.
    binders: Vec<&'r NetArc>,
    /// The other arcs that test the marking.
    tests: Vec<&'r NetArc>,
    guards: Vec<Expr>,
}

impl Planner<'_> {
    /// Writes the loops and tests. `done` is reached when no binding is left.
    pub(crate) fn join<'r>(&mut self, rule: &'r Rule, done: Label) -> Lowered<Join<'r>> {
        rule.variables.iter().for_each(|variable| drop(self.slots.remove(&variable.id)));
        let (binders, others): (Vec<&NetArc>, Vec<&NetArc>) = rule.arcs.iter().partition(|arc| arc.binds());
        let tests = others
            .into_iter()
            .filter(|arc| matches!(arc.kind, ArcKind::Read | ArcKind::Absent) && !self.storage.is_symbolic())
            .collect();
        let guards = rule
            .guards
            .iter()
            .flat_map(|guard| guard.conjuncts(&|part| rule.may_fault(part) || self.may_fault(part)))
            .collect();
        let mut join = Join { rule, next: done, faulty: 0.into(), binders, tests, guards };
        for arc in join.binders.extract_if(.., |arc| arc.token.value().is_some()) {
            self.require(arc, done)?;
        }
        self.require_tokens(&join);
        while self.test_ready(&mut join)?
            || self.define_ready(&mut join, true)?
            || self.solve_equality(&mut join)?
            || self.scan_cheapest(&mut join)?
            || self.enumerate(&mut join)
            || self.define_ready(&mut join, false)?
        {}
        Ok(join)
    }

    /// Jumps to `missing` unless the tokens of a binding arc are there. Its variables must be bound.
    pub(crate) fn require(&mut self, arc: &NetArc, missing: Label) -> Lowered<()> {
        let token = self.columns(&arc.token, &self.net.place(arc.place).ty, missing, missing)?;
        let count = self.storage.count(self.code, arc.place, &token);
        self.code.jump_if(Compare::Lt, count, arc.fixed_count().unwrap_or(1), missing);
        Ok(())
    }

    /// An empty place rules out every binding at the cost of one test.
    fn require_tokens(&mut self, join: &Join) {
        let coloured = join.rule.arcs.iter().filter(|arc| self.net.place(arc.place).ty != Type::Unit);
        let always_there = |arc: &NetArc| {
            let has_rounds = |level: &pnc_net::Loop| {
                *level.source.op() == Op::Values
                    && level.filter.is_true()
                    && level.source.ty().item().size() != Some(0)
            };
            let positive = arc.count.value().is_some_and(|count| *count.number() > 0.into());
            matches!(arc.kind, ArcKind::Take | ArcKind::Read)
                && positive
                && arc.repeat.iter().all(has_rounds)
                && !join.rule.may_fault(&arc.token)
                && !self.may_fault(&arc.token)
        };
        // The scan of a place with one slot is no more than this test.
        let is_large = |arc: &&NetArc| !arc.binds() || self.storage.capacity(arc.place).1 > 1;
        let places = coloured
            .filter(is_large)
            .filter(|arc| always_there(arc))
            .map(|arc| arc.place)
            .unique()
            .collect_vec();
        for place in places.iter().filter(|_| places.len() > 1 || join.binders.is_empty()) {
            if let Some(any) = self.storage.holds_any(
                self.code,
                *place,
                &vec![None; self.net.place(*place).ty.columns().len()],
            ) {
                self.code.jump_if(Compare::Eq, any, 0, join.next);
            }
        }
    }

    fn is_bound(&self, variables: &[VarId]) -> bool {
        variables.iter().all(|variable| self.slots.contains_key(variable))
    }

    /// Writes a clause. If it faults, the binding is faulty but stays, unless another clause rules it out.
    pub(crate) fn clause(
        &mut self,
        faulty: &mut Int,
        may_fault: bool,
        write: impl FnOnce(&mut Self, Mutable) -> Lowered<()>,
    ) -> Lowered<()> {
        let noted = if may_fault { self.code.variable(*faulty) } else { self.code.mutable() };
        write(self, noted)?;
        if may_fault {
            *faulty = noted.within(0, 1);
        }
        Ok(())
    }

    pub(crate) fn arc_may_fault(&self, arc: &NetArc) -> bool {
        let fits = arc.kind != ArcKind::Put || arc.token.surely_in(&self.net.place(arc.place).ty);
        !fits
            || arc.exprs().any(|expr| self.may_fault(expr))
            || !arc.count.surely_in(&Type::Range(0, i64::MAX))
    }

    /// Writes one test whose variables are all bound: tokens first, then the cheapest of the rest.
    fn test_ready(&mut self, join: &mut Join) -> Lowered<bool> {
        let next = join.next;
        let ready_guard = |this: &Self, cheap: bool| {
            join.guards.iter().position(|guard| {
                this.is_bound(guard.variables()) && (!cheap || !guard.reads_state() && !guard.may_fault())
            })
        };
        let binder = join.binders.iter().position(|arc| self.is_bound(arc.token.variables()));
        let test = join.tests.iter().position(|arc| self.is_bound(&arc.variables()));
        if let Some(position) = binder {
            self.require(join.binders.remove(position), next)?;
        } else if let Some(position) =
            ready_guard(self, true).or_else(|| ready_guard(self, false).filter(|_| test.is_none()))
        {
            let guard = join.guards.remove(position);
            let may_fault = self.may_fault(&guard);
            self.clause(&mut join.faulty, may_fault, |this, noted| {
                this.guarded(OnFault::Note(noted), |this, fault| this.branch(&guard, false, next, fault))
            })?;
        } else if let Some(position) = test {
            let arc = join.tests.remove(position);
            self.follow(arc, &mut join.faulty, Some(next))?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Gives a defined variable its value: one that a test waits for, or in the end any.
    fn define_ready(&mut self, join: &mut Join, only_awaited: bool) -> Lowered<bool> {
        let awaited = if only_awaited { self.awaited(join) } else { Vec::new() };
        let ready = |variable: &&Variable| {
            let wanted = !only_awaited || awaited.contains(&variable.id);
            wanted
                && !self.is_bound(&[variable.id])
                && variable.defined_by().is_some_and(|definition| self.is_bound(definition.variables()))
        };
        let Some(variable) = join.rule.variables.iter().find(ready) else { return Ok(false) };
        let (fault, onward) = (self.code.label(), self.code.label());
        let before = join.next;
        match &variable.definition {
            Definition::Pick(list) => {
                let (item, _, _, next) = self.open(list, true, before, fault)?;
                self.bind(variable.id, item);
                join.next = next;
            }
            definition => self.define(
                variable.id,
                if let Definition::Let(value) = definition { value } else { unreachable!("it is defined") },
                fault,
            )?,
        }
        if !self.code.is_targeted(fault) {
            return Ok(true);
        }
        // After a fault the search goes on once, with any value in the variable's place.
        let mut slot = self.slots[&variable.id].clone();
        let ints = slot.datum.iter().flat_map(Datum::ints).collect_vec();
        let (registers, spoilt) =
            (ints.iter().map(|&int| self.code.variable(int)).collect_vec(), self.code.variable(0));
        self.code.jump(onward);
        if join.next != before {
            let resume = self.code.awaited_label();
            self.code.mark(resume);
            self.code.jump_if(Compare::Ne, spoilt.get(), 0, before);
            self.code.jump(std::mem::replace(&mut join.next, resume));
        }
        self.code.mark(fault);
        registers.iter().zip(&ints).for_each(|(&register, int)| self.code.assign(register, int.low));
        self.code.assign(spoilt, 1);
        self.code.mark(onward);
        let mut merged =
            registers.iter().zip(&ints).map(|(register, int)| register.within(int.low, int.high));
        slot.datum = slot.datum.map(|datum| datum.map(&mut |_| merged.next().expect("it has these words")));
        slot.spoilt = spoilt.within(0, 1);
        join.faulty = self.code.or(join.faulty, slot.spoilt);
        self.slots.insert(variable.id, slot);
        Ok(true)
    }

    /// The variables that the tests which are left need, directly or through definitions.
    fn awaited(&self, join: &Join) -> Vec<VarId> {
        let arcs = join.binders.iter().chain(&join.tests).flat_map(|arc| arc.variables());
        let mut awaited = arcs.chain(join.guards.iter().flat_map(Expr::variables).copied()).collect_vec();
        for variable in join.rule.variables.iter().rev() {
            if let Some(definition) = variable.defined_by().filter(|_| awaited.contains(&variable.id)) {
                awaited.extend(definition.variables());
            }
        }
        awaited
    }

    fn unbound_free<'r>(&self, rule: &'r Rule, expr: &Expr) -> Option<&'r Variable> {
        rule.variable(expr.as_variable()?)
            .filter(|variable| variable.is_free() && !self.is_bound(&[variable.id]))
    }

    fn bind_fitted(&mut self, variable: &Variable, value: &Expr, mismatch: Label) -> Lowered<()> {
        let columns = self.columns(value, &variable.ty, mismatch, mismatch)?;
        self.bind(variable.id, Datum::from_columns(&variable.ty, &mut columns.into_iter()));
        Ok(())
    }

    fn solve_equality(&mut self, join: &mut Join) -> Lowered<bool> {
        let solved = join.guards.iter().enumerate().filter(|(_, guard)| *guard.op() == Op::Eq).find_map(
            |(position, guard)| {
                [(0, 1), (1, 0)].into_iter().find_map(|(unknown, known)| {
                    let (variable, value) =
                        (self.unbound_free(join.rule, guard.arg(unknown))?, guard.arg(known));
                    (self.is_bound(value.variables()) && !self.may_fault(value))
                        .then(|| (position, variable, value.clone()))
                })
            },
        );
        let Some((position, variable, value)) = solved else { return Ok(false) };
        join.guards.remove(position);
        self.bind_fitted(variable, &value, join.next).map(|()| true)
    }

    /// The token of a binding arc, with a wildcard for each column that cannot be computed yet.
    fn known_part(&self, token: &Expr, ty: &Type) -> Expr {
        match (token.op(), ty) {
            _ if self.is_bound(token.variables()) => token.clone(),
            (Op::Build, Type::Product(product)) => token.with(
                Op::Build,
                token.args().iter().zip(&product.parts).map(|(part, ty)| self.known_part(part, ty)).collect(),
            ),
            _ => Expr::wildcard(ty.clone()),
        }
    }

    fn scan_cheapest(&mut self, join: &mut Join) -> Lowered<bool> {
        let binds = |arc: &NetArc| {
            arc.token
                .matched_variables()
                .iter()
                .any(|&id| self.unbound_free(join.rule, &Expr::variable(id, Type::Unit)).is_some())
        };
        let cost = |arc: &NetArc| {
            let (ty, mut open) = (&self.net.place(arc.place).ty, 1.0);
            self.known_part(&arc.token, ty).visit(&mut |part| {
                open *= if *part.op() == Op::Wildcard { part.ty().finite_size() as f64 } else { 1.0 }
            });
            // The share of the place's tokens that the known columns leave; a wider scan binds more.
            let tokens = self.storage.capacity(arc.place).1 as f64 * open / ty.finite_size().max(1) as f64;
            (tokens.max(1.0), -open)
        };
        let candidates = join.binders.iter().enumerate().filter(|(_, arc)| binds(arc));
        let Some((position, _)) =
            candidates.min_by(|(_, a), (_, b)| cost(a).partial_cmp(&cost(b)).expect("costs are numbers"))
        else {
            return Ok(false);
        };
        let arc = join.binders.remove(position);
        let ty = &self.net.place(arc.place).ty;
        let pattern = self.known_part(&arc.token, ty);
        let known = self.selection(arc.place, &pattern, join.next, join.next)?;
        let scan = self.scan(arc.place, &known, join.next);
        join.next = scan.next;
        self.code.jump_if(Compare::Lt, scan.count, arc.fixed_count().unwrap_or(1), scan.next);
        let token = Expr::variable(self.fresh_variable(), ty.clone());
        self.bind(token.variables()[0], Datum::from_columns(ty, &mut scan.columns.iter().copied()));
        self.match_token(join, &arc.token, &pattern, token).map(|()| true)
    }

    /// Binds the variables in the open columns of a token. What else stands there is tested later.
    fn match_token(&mut self, join: &mut Join, term: &Expr, known: &Expr, value: Expr) -> Lowered<()> {
        if *known.op() == Op::Build && known.has_wildcard() {
            let field = |at: usize| {
                Expr::new(Op::Field(at), vec![value.clone()], value.ty().part(at).clone(), Span::NONE)
            };
            return (0..term.args().len())
                .try_for_each(|at| self.match_token(join, term.arg(at), known.arg(at), field(at)));
        } else if *known.op() != Op::Wildcard {
            return Ok(());
        }
        let (shape, leaves) = taken_apart(term, value);
        shape.iter().try_for_each(|length| self.branch(length, false, join.next, join.next))?;
        for (leaf, part) in leaves {
            if let Some(variable) = self.unbound_free(join.rule, &leaf) {
                self.bind_fitted(variable, &part, join.next)?;
            } else {
                let (found, datum) = (self.fresh_variable(), self.value(&part, join.next)?);
                self.bind(found, datum);
                join.guards.insert(0, Expr::logic(Op::Eq, [leaf, Expr::variable(found, part.ty().clone())]));
            }
        }
        Ok(())
    }

    fn enumerate(&mut self, join: &mut Join) -> bool {
        let awaited = self.awaited(join);
        let unbound = join
            .rule
            .variables
            .iter()
            .filter(|variable| variable.is_free() && !self.is_bound(&[variable.id]));
        let Some(variable) =
            unbound.min_by_key(|variable| (!awaited.contains(&variable.id), variable.ty.finite_size()))
        else {
            return false;
        };
        let (value, next) = self.open_values(&variable.ty, join.next);
        self.bind(variable.id, value);
        join.next = next;
        true
    }
}
