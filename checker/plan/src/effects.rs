//! What a binding does: its arcs and its `for each`, and then its emission.

use itertools::Itertools;
use pnc_machine::{Area, Compare, Int, Label, Mutable};
use pnc_net::{ArcKind, Expr, ForEach, Loop, MAX_TOKENS, Net, NetArc, Op, Rule, TransitionId, Type};
use pnc_source::Span;

use crate::affine::checked;
use crate::folds::{OnFault, Round};
use crate::{Datum, Emission, Key, Lowered, Planner, Unsupported};

/// Counts through the choices that the tokens of a `for each` make, like an odometer. Each setting of it
/// is one run through all the effects.
struct Choices {
    /// How many choices this run has made.
    made: Mutable,
    /// Those up to here are read from the workspace; later ones are 0.
    fixed: Mutable,
    /// One past the last choice of this run that has another option left.
    open: Mutable,
    runs: Mutable,
}

/// With more combinations of choices in one firing, the interpreter takes over and reports its limit.
const MAX_RUNS: i64 = 1 << 24;
const MOST_ALTERNATIVES: usize = 16;

/// A token of one fixed colour that a transition needs, such as where a program stands.
fn gate(net: &Net, id: TransitionId) -> Option<&NetArc> {
    let is_fixed = |arc: &&NetArc| arc.binds() && arc.token.value().is_some();
    net.transition(id).rule.arcs.iter().find(is_fixed).filter(|arc| net.place(arc.place).ty != Type::Unit)
}

/// Cuts transitions into runs that one test can rule out together.
pub fn alternatives<'t>(net: &Net, transitions: &'t [TransitionId]) -> Vec<&'t [TransitionId]> {
    let key = |id| gate(net, id).map(|arc| (arc.place, &arc.token, arc.fixed_count()));
    let runs = transitions.chunk_by(|&one, &other| key(one).is_some() && key(one) == key(other));
    runs.flat_map(|run| run.chunks(MOST_ALTERNATIVES)).collect()
}

impl Planner<'_> {
    /// Writes one run of [`alternatives`], and gives the form of the bindings of each.
    pub fn alternatives(&mut self, run: &[TransitionId]) -> Vec<Lowered<Key>> {
        let closed = self.code.label();
        if let Some(arc) = gate(self.net, run[0]).filter(|_| run.len() > 1) {
            // Each transition makes the test again, so nothing is lost if it cannot be written.
            self.attempt(|this| this.require(arc, closed)).ok();
        }
        let keys = run.iter().map(|&id| self.transition(id)).collect();
        self.code.mark(closed);
        keys
    }

    /// Emits each enabled binding of a transition, and then goes on with the code that follows.
    /// Gives the form of the bindings.
    pub fn transition(&mut self, id: TransitionId) -> Lowered<Key> {
        let rule = &self.net.transition(id).rule;
        self.slots.clear();
        self.avoid_variables_below(rule.slots);
        self.attempt(|this| {
            let done = this.code.label();
            let join = this.join(rule, done)?;
            let (mut faulty, choices) = (join.faulty, (!rule.each.is_empty()).then(|| this.start_choices()));
            let again = this.code.here();
            choices.iter().flat_map(|it| [it.made, it.open]).for_each(|counter| this.code.assign(counter, 0));
            this.effects(rule, &mut faulty, choices.as_ref(), join.next)?;
            let binding = this.emit(id, faulty)?;
            if let Some(choices) = choices {
                this.advance(&choices, again, join.next);
            }
            this.code.jump(join.next);
            this.code.mark(done);
            Ok(binding)
        })
    }

    fn effects(
        &mut self,
        rule: &Rule,
        faulty: &mut Int,
        choices: Option<&Choices>,
        disabled: Label,
    ) -> Lowered<()> {
        let of_kind = |kind: ArcKind| rule.arcs.iter().filter(move |arc| arc.kind == kind);
        self.storage.begin(self.code);
        let takes = of_kind(ArcKind::Take).counts_by(|arc| arc.place);
        for arc in of_kind(ArcKind::Take) {
            let proven = arc.binds() && takes[&arc.place] == 1;
            self.follow(arc, faulty, (!proven).then_some(disabled))?;
        }
        if self.storage.is_symbolic() {
            of_kind(ArcKind::Read)
                .chain(of_kind(ArcKind::Absent))
                .try_for_each(|arc| self.follow(arc, faulty, Some(disabled)))?;
        }
        if !rule.each.iter().map(ForEach::place).all_unique() {
            return Err(Unsupported);
        }
        for each in &rule.each {
            self.matching_tokens(rule, each, faulty, &mut |this, token, left, _| {
                this.storage.take(this.code, each.place(), token, left, None);
                Ok(())
            })?;
        }
        of_kind(ArcKind::Reset).try_for_each(|arc| self.follow(arc, faulty, None))?;
        for (each, choices) in rule.each.iter().cartesian_product(choices) {
            self.matching_tokens(rule, each, faulty, &mut |this, _, left, noted| {
                let done = this.code.label();
                let (_, next) = this.code.count_up(1, left, done);
                this.choose(&each.body, choices, noted, disabled)?;
                this.code.jump(next);
                this.code.mark(done);
                Ok(())
            })?;
        }
        of_kind(ArcKind::Put).try_for_each(|arc| self.follow(arc, faulty, None))
    }

    fn emit(&mut self, id: TransitionId, faulty: Int) -> Lowered<Key> {
        let transition = self.net.transition(id);
        let chosen = transition.rule.variables.iter().filter(|variable| transition.is_telling(variable));
        let chosen = chosen.map(|variable| (variable.id, &self.slots[&variable.id]));
        let binding = Key {
            variables: chosen
                .map(|(id, slot)| Ok((id, slot.datum.clone().ok_or(Unsupported)?, slot.spoilt)))
                .try_collect()?,
        };
        let (never, mut roles) = (self.code.label(), Vec::new());
        for role in transition.roles.iter().filter(|role| self.storage.watches(role.label)).collect_vec() {
            let arguments = role.arguments.iter().map(|argument| {
                let colour = |this: &mut Self, fault| {
                    let (columns, _) = this.fitted(argument, argument.ty(), fault)?;
                    Ok(crate::colour(this.code, &columns, &crate::sizes(argument.ty())))
                };
                // The interpreter takes over where a signal has no value to pass.
                if transition.rule.may_fault(argument) {
                    self.impossible(colour)
                } else {
                    colour(self, never)
                }
            });
            roles.push((role.label, arguments.try_collect()?));
        }
        self.storage
            .emit(self.code, &Emission { transition: id, faulty, binding: &binding, roles: &roles })?;
        Ok(binding.erased())
    }

    /// Writes an arc. Where the marking does not allow it, the code jumps to `disabled`.
    pub(crate) fn follow(&mut self, arc: &NetArc, faulty: &mut Int, disabled: Option<Label>) -> Lowered<()> {
        if let Some((guard, disabled)) = self.absence_as_scan(arc).zip(disabled) {
            return self.branch(&guard, true, disabled, disabled);
        }
        self.clause(faulty, self.arc_may_fault(arc), |this, noted| {
            this.each(&arc.repeat, OnFault::Note(noted), &mut |this, round| {
                this.repetition(arc, round, disabled)
            })
        })
    }

    /// `absent p(_, x) for x in T if c` as "a token has an `x` for which `c` holds", if there are fewer
    /// tokens than values.
    fn absence_as_scan(&mut self, arc: &NetArc) -> Option<Expr> {
        let [level] = &arc.repeat[..] else { return None };
        let values = level.source.ty().item();
        let plain = arc.kind == ArcKind::Absent
            && arc.count == Expr::integer(1)
            && !self.arc_may_fault(arc)
            && !self.storage.is_symbolic();
        if !plain
            || *level.source.op() != Op::Values
            || values.finite_size() <= self.storage.capacity(arc.place).1
        {
            return None;
        }
        let ty = &self.net.place(arc.place).ty;
        let token = Expr::variable(self.fresh_variable(), ty.clone());
        let (shape, leaves) = crate::folds::taken_apart(&arc.token, token.clone());
        let (_, part) = leaves
            .iter()
            .filter(|(leaf, _)| leaf.variables().contains(&level.variable))
            .exactly_one()
            .ok()
            .filter(|(leaf, part)| shape.is_empty() && leaf.as_variable().is_some() && part.ty() == values)?;
        let pattern =
            arc.token.substitute(&|id| (id == level.variable).then(|| Expr::wildcard(values.clone())));
        let source = Expr::new(Op::Tokens(arc.place), vec![pattern], Type::list_of(ty.clone()), Span::NONE);
        let scan = Loop { variable: token.variables()[0], source, filter: Expr::truth(true) };
        let condition = level.filter.substitute(&|id| (id == level.variable).then(|| part.clone()));
        // What does not depend on the token is tested before the scan.
        let parts = if *condition.op() == Op::And { condition.args().to_vec() } else { vec![condition] };
        let (inner, outer): (Vec<_>, Vec<_>) =
            parts.into_iter().partition(|part| part.variables().contains(&scan.variable));
        let found =
            Expr::fold(pnc_net::Fold::Any, vec![scan], Expr::logic(Op::And, inner), Type::Bool, Span::NONE);
        Some(Expr::logic(Op::And, outer.into_iter().chain([found])))
    }

    fn repetition(
        &mut self,
        arc: &NetArc,
        Round { times, fault, .. }: Round,
        disabled: Option<Label>,
    ) -> Lowered<()> {
        let (done, place, ty) = (self.code.label(), arc.place, &self.net.place(arc.place).ty);
        let count = self.number(&arc.count, fault)?.integer(self.code)?;
        self.code.jump_if(Compare::Lt, count, 0, fault);
        self.code.jump_if(Compare::Eq, count, 0, done);
        let count = count.within(1, i64::MAX);
        let all = checked(self.code.mul(count, times))?;
        self.insist(Compare::Le, all, MAX_TOKENS);
        let (all, missing) = (all.within(1, MAX_TOKENS as i64), disabled.unwrap_or(done));
        match arc.kind {
            ArcKind::Reset => self.storage.reset(self.code, place),
            ArcKind::Put => {
                let token = self.columns(&arc.token, ty, fault, fault)?;
                self.storage.put(self.code, place, &token, all);
            }
            ArcKind::Take => {
                let token = self.columns(&arc.token, ty, missing, fault)?;
                self.storage.take(self.code, place, &token, all, disabled);
            }
            ArcKind::Read | ArcKind::Absent if self.storage.is_symbolic() => {
                let known = self.selection(
                    place,
                    &arc.token,
                    if arc.kind == ArcKind::Read { missing } else { done },
                    fault,
                )?;
                self.storage.note(self.code, arc.kind, place, &known, count, missing);
            }
            ArcKind::Read => {
                let token = self.columns(&arc.token, ty, missing, fault)?;
                let there = self.storage.count(self.code, place, &token);
                self.code.jump_if(Compare::Lt, there, count, missing);
            }
            ArcKind::Absent if count == 1.into() => {
                let any = self.holds_any(place, &arc.token, fault)?;
                self.code.jump_if(Compare::Ne, any, 0, missing);
            }
            ArcKind::Absent => {
                let scan = self.open_tokens(place, &arc.token, done, fault)?;
                self.code.jump_if(Compare::Ge, scan.count, count, missing);
                self.code.jump(scan.next);
            }
        }
        self.code.mark(done);
        Ok(())
    }

    /// Visits each token of a `for each`, with how many of it the other takes leave.
    fn matching_tokens(
        &mut self,
        rule: &Rule,
        each: &ForEach,
        faulty: &mut Int,
        visit: &mut TokenVisit<'_, Self>,
    ) -> Lowered<()> {
        let (place, ty) = (each.place(), &self.net.place(each.place()).ty);
        let takes =
            rule.arcs.iter().filter(|arc| arc.kind == ArcKind::Take && arc.place == place).collect_vec();
        if !takes.iter().all(|arc| arc.binds()) {
            return Err(Unsupported);
        }
        self.clause(faulty, true, |this, noted| {
            this.guarded(OnFault::Note(noted), |this, fault| {
                let done = this.code.label();
                let scan = this.open_tokens(place, each.over.source.arg(0), done, fault)?;
                let (token, mut left) =
                    (Datum::from_columns(ty, &mut scan.columns.iter().copied()), scan.count);
                for arc in takes {
                    let taken =
                        Datum::from_columns(ty, &mut this.columns(&arc.token, ty, done, done)?.into_iter());
                    let same = token.equals(this.code, &taken)?;
                    let gone = this.code.mul(same, arc.fixed_count().unwrap_or(1));
                    left = this.code.sub(left, gone);
                }
                this.code.jump_if(Compare::Le, left, 0, scan.next);
                this.bind(each.over.variable, token);
                this.guarded(OnFault::Note(noted), |this, fault| {
                    this.branch(&each.over.filter, false, scan.next, fault)?;
                    visit(this, &scan.columns, left.within(1, i64::MAX), noted)
                })?;
                this.code.jump(scan.next);
                this.code.mark(done);
                Ok(())
            })
        })
    }

    fn start_choices(&mut self) -> Choices {
        Choices {
            made: self.code.mutable(),
            fixed: self.code.variable(0),
            open: self.code.mutable(),
            runs: self.code.variable(0),
        }
    }

    /// Goes through one token's options, and makes the puts of the one that the odometer shows.
    fn choose(&mut self, body: &Rule, choices: &Choices, noted: Mutable, disabled: Label) -> Lowered<()> {
        let (base, room) = self.storage.workspace();
        self.insist(Compare::Lt, choices.made.get(), room);
        let place = self.code.add(choices.made.within(0, room.max(1) as i64 - 1), base);
        let (stored, is_fixed) = (
            self.code.load(Area::Scratch, place),
            self.code.test(Compare::Lt, choices.made.get(), choices.fixed.get()),
        );
        let wanted = self.code.select(is_fixed, stored, 0);
        self.code.store(Area::Scratch, place, wanted);
        self.code.increase(choices.made, 1);

        let (seen, exhausted, done) = (self.code.variable(-1), self.code.label(), self.code.label());
        let join = self.join(body, exhausted)?;
        self.code.increase(seen, 1);
        self.code.jump_if(Compare::Lt, seen.get(), wanted, join.next);
        let beyond = self.code.label();
        self.code.jump_if(Compare::Gt, seen.get(), wanted, beyond);
        let mut faulty = join.faulty;
        body.arcs
            .iter()
            .filter(|arc| arc.kind == ArcKind::Put)
            .try_for_each(|arc| self.follow(arc, &mut faulty, None))?;
        let either = self.code.or(noted.within(0, 1), faulty);
        self.code.assign(noted, either);
        self.code.jump(join.next);
        self.code.mark(beyond);
        self.code.assign(choices.open, choices.made.get());
        self.code.jump(done);
        self.code.mark(exhausted);
        self.code.jump_if(Compare::Lt, seen.get(), 0, disabled);
        self.code.mark(done);
        Ok(())
    }

    fn advance(&mut self, choices: &Choices, again: Label, finished: Label) {
        let (base, room) = self.storage.workspace();
        self.code.jump_if(Compare::Eq, choices.open.get(), 0, finished);
        let place = self.code.add(choices.open.within(1, room.max(1) as i64), base as i64 - 1);
        let current = self.code.load(Area::Scratch, place);
        let following = self.code.add(current, 1);
        self.code.store(Area::Scratch, place, following);
        self.code.assign(choices.fixed, choices.open.get());
        self.code.increase(choices.runs, 1);
        self.insist(Compare::Lt, choices.runs.get(), MAX_RUNS);
        self.code.jump(again);
    }
}

type TokenVisit<'v, P> = dyn FnMut(&mut P, &[Int], Int, Mutable) -> Lowered<()> + 'v;
