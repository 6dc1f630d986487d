//! Finds the few transitions that break a symmetry, and gives each a symmetric stand-in that is enabled
//! wherever it is.

use std::sync::Arc;

use itertools::{Itertools, izip};
use pnc_core::{Control, Stop};
use pnc_net::{
    ArcKind, Binding, Expr, Net, NetArc, Op, Rule, Transition, TransitionId, Type, VarId, Variable,
    matches_pattern,
};

use crate::Group;
use crate::fold::{Folding, folded};
use crate::group::Freedom;
use crate::invariance::Invariance;
use crate::roll::constant;
use crate::symmetries::{left_by_places, places_with, preserve_initial};
use crate::vision::ranges_freely;

const MOST_CASES: u64 = 1 << 12;
/// A stand-in that has lost arcs may try at most so many more bindings.
const MOST_BINDINGS: u64 = 1 << 20;

pub(super) struct Relaxed {
    pub real: Arc<Net>,
    pub folding: Option<Arc<Folding>>,
    /// Its asymmetric transitions never fire. Their stand-ins come last, in order.
    pub net: Arc<Net>,
    /// These leave the relaxed net and the initial marking as they are. None is a rotation.
    pub group: Group,
    /// These also leave the real net as it is.
    pub exact: Group,
    pub asymmetric: Vec<Asymmetric>,
    constant: Vec<bool>,
}

pub(super) struct Asymmetric {
    pub transition: TransitionId,
    /// Whether its stand-in lacks only conditions, and so has all its successors.
    pub keeps_effect: bool,
    /// Whether it may fault where its stand-in does not.
    pub is_fallible: bool,
    /// Together they have all its firings.
    pub cases: Vec<Case>,
}

/// The firings that give some variables certain values, and the permutations that keep those firings.
pub(super) struct Case {
    pub given: Binding,
    pub group: Group,
}

/// Narrows groups by parts of one net, and by the rows that those read in its constant places.
#[derive(Clone, Copy)]
struct Narrower<'n> {
    net: &'n Net,
    constant: &'n [bool],
}

/// A pattern for all that a token may be.
fn any_like(token: &Expr) -> Expr {
    match (token.op(), token.ty()) {
        (Op::Const(_), _) => token.clone(),
        (Op::Build, Type::Product(_)) => token.with(Op::Build, token.args().iter().map(any_like).collect()),
        (_, ty) => Expr::wildcard(ty.clone()),
    }
}

impl Narrower<'_> {
    fn by_rule(self, group: &Group, rule: &Rule) -> Group {
        let mut invariance = Invariance::new(self.net, group.clone());
        invariance.rule(rule);
        let mut group = invariance.group;
        let mut whole = rule.each.iter().map(|each| each.place()).collect_vec();
        rule.exprs(&mut |expr| whole.extend(expr.places()));
        for place in whole.into_iter().unique().filter(|place| self.constant[place.index()]) {
            preserve_initial(&mut group, self.net.place(place));
        }
        for arc in rule.all_arcs().filter(|arc| self.constant[arc.place.index()]) {
            let (place, pattern) = (self.net.place(arc.place), any_like(&arc.token));
            let rows = place.initial.iter().filter(|(row, _)| matches_pattern(&pattern, row));
            group.preserve(&place.ty, rows.map(|(row, count)| (row.clone(), count)));
        }
        group
    }

    /// A rule without the clauses that the group does not keep, and the expressions of those. If its
    /// effect goes with them, it only tests. The flag says whether the effect is still there.
    fn stand_in(self, group: &Group, real: &Rule) -> (Rule, Vec<Expr>, bool) {
        let (mut rule, mut dropped) = (Rule { slots: real.slots, ..Rule::default() }, Vec::new());
        let mut lost = Vec::<VarId>::new();
        rule.variables.extend(real.variables.iter().filter(|variable| variable.is_free()).cloned());
        let mut keeps = |rule: &Rule, lost: &[VarId], part: Rule| {
            let mut exprs = Vec::new();
            part.exprs(&mut |expr| exprs.push(expr.clone()));
            let variables = rule.variables.iter().chain(&part.variables).cloned().collect();
            let is_kept = !exprs.iter().flat_map(Expr::variables).any(|used| lost.contains(used))
                && self.by_rule(group, &Rule { variables, slots: real.slots, ..part }) == *group;
            dropped.extend(exprs.into_iter().filter(|_| !is_kept));
            is_kept
        };
        for variable in real.variables.iter().filter(|variable| !variable.is_free()) {
            match keeps(&rule, &lost, Rule { variables: vec![variable.clone()], ..Rule::default() }) {
                true => rule.variables.push(variable.clone()),
                false => lost.push(variable.id),
            }
        }
        for guard in real.guards.iter().flat_map(|guard| real.conjuncts(guard)) {
            if keeps(&rule, &lost, Rule { guards: vec![guard.clone()], ..Rule::default() }) {
                rule.guards.push(guard);
            }
        }
        let mut keeps_effect = keeps(&rule, &lost, Rule { each: real.each.clone(), ..Rule::default() });
        for arc in &real.arcs {
            match keeps(&rule, &lost, Rule { arcs: vec![arc.clone()], ..Rule::default() }) {
                true => rule.arcs.push(arc.clone()),
                false => keeps_effect &= !arc.writes(),
            }
        }
        if keeps_effect {
            rule.each = real.each.clone();
        } else {
            let test = |arc: NetArc| match arc.kind {
                ArcKind::Put | ArcKind::Reset => None,
                ArcKind::Take => Some(NetArc { kind: ArcKind::Read, ..arc }),
                ArcKind::Read | ArcKind::Absent => Some(arc),
            };
            rule.arcs = rule.arcs.into_iter().filter_map(test).collect();
        }
        (rule, dropped, keeps_effect)
    }

    /// A case for each value of the keys, and whether the dropped expressions may fault in one of them.
    fn cases(
        self,
        group: &Group,
        real: &Rule,
        keys: &[&Variable],
        dropped: &[Expr],
        control: &Control,
    ) -> Result<(Vec<Case>, bool), Stop> {
        let (mut cases, mut is_fallible) = (Vec::new(), false);
        let ty = Type::tuple(keys.iter().map(|key| key.ty.clone()).collect());
        for values in ty.values() {
            control.poll()?;
            let value = |id| Some(&values.items()[keys.iter().position(|key| key.id == id)?]);
            let named = |id| Some(constant(&(real.variable(id)?.ty.clone(), value(id)?.clone())));
            let (mut rule, mut group) = (real.clone(), group.clone());
            rule.map_exprs(|expr| expr.substitute(&named));
            is_fallible |= dropped.iter().any(|expr| rule.may_fault(&expr.substitute(&named)));
            if !rule.guards.iter().any(Expr::is_false) {
                keys.iter()
                    .zip(values.items())
                    .for_each(|(key, it)| group.preserve(&key.ty, [(it.clone(), 1)]));
                let given = real.variables.iter().map(|variable| value(variable.id).cloned()).collect();
                cases.push(Case { given, group: self.by_rule(&group, &rule) });
            }
        }
        Ok((cases, is_fallible))
    }
}

/// Whether most of the permutations of a class are gone, by their logarithm.
fn is_broken(all: &Freedom, left: &Freedom) -> bool {
    all != left && 2.0 * left.bits().0 < all.bits().0
}

/// The permutations that the initial marking leaves.
fn of_start(net: &Net, constant: &[bool]) -> Group {
    let changing = || places_with(net, constant, false);
    let mut group = Group::of_all(changing().map(|place| &place.ty));
    group.classes.iter_mut().for_each(|freedom| freedom.turn = freedom.size());
    left_by_places(group, net, changing())
}

/// What all transitions leave of a group, and for each class what those leave that do not break it, if they are
/// most and that pays. Each transition's own group is as large as the classes, so none is kept.
fn exact_and_lenient(
    all: &Group,
    own: impl ExactSizeIterator<Item = Result<Group, Stop>>,
    is_forced: bool,
) -> Result<(Group, Group), Stop> {
    let (mut exact, mut rest, transitions) = (all.clone(), all.clone(), own.len());
    let mut breaking = vec![0; all.classes.len()];
    for group in own {
        let group = group?;
        exact.meet(&group);
        for (all, left, rest, breaking) in
            izip!(&all.classes, &group.classes, &mut rest.classes, &mut breaking)
        {
            if is_broken(all, left) { *breaking += 1 } else { rest.meet(left) }
        }
    }
    let freedom = |(rest, exact, breaking): (Freedom, &Freedom, usize)| {
        let gain = rest.bits().0 - exact.bits().0;
        let pays = 2 * breaking <= transitions && gain >= f64::from(4 * rest.size()).log2();
        if is_forced || pays { rest } else { exact.clone() }
    };
    let lenient = Group { classes: izip!(rest.classes, &exact.classes, breaking).map(freedom).collect() };
    Ok((exact, lenient))
}

fn free_bindings(rule: &Rule) -> u64 {
    let free = rule.variables.iter().filter(|variable| ranges_freely(rule, variable));
    free.fold(1, |count, variable| count.saturating_mul(variable.ty.size().unwrap_or(u64::MAX)))
}

impl Relaxed {
    pub fn of(
        real: Arc<Net>,
        folding: Option<Arc<Folding>>,
        is_forced: bool,
        control: &Control,
    ) -> Result<Option<Relaxed>, Stop> {
        let constant = real.constant_places();
        let (narrower, all) = (Narrower { net: &real, constant: &constant }, of_start(&real, &constant));
        if all.is_trivial() {
            return Ok(None);
        }
        let left = |it: &Transition| control.poll().map(|()| narrower.by_rule(&all, &it.rule));
        let (exact, group) = exact_and_lenient(&all, real.transitions.iter().map(left), is_forced)?;
        if group == exact {
            return Ok(None);
        }
        let (mut net, mut asymmetric) = (Net { properties: Vec::new(), ..Net::clone(&real) }, Vec::new());
        for id in real.transition_ids() {
            let transition = real.transition(id);
            if left(transition)?.includes(&group) {
                continue;
            }
            let (rule, dropped, keeps_effect) = narrower.stand_in(&group, &transition.rule);
            let is_usable = free_bindings(&rule) <= MOST_BINDINGS.max(free_bindings(&transition.rule));
            if !is_usable || narrower.by_rule(&group, &rule) != group {
                return Ok(None);
            }
            let is_split = |&class: &usize| group.classes[class] != exact.classes[class];
            let is_key = |variable: &&Variable| {
                variable.is_free()
                    && group.moving_in(&variable.ty).iter().any(is_split)
                    && dropped.iter().any(|expr| expr.variables().contains(&variable.id))
            };
            let keys = transition.rule.variables.iter().filter(is_key).collect_vec();
            let breaks =
                |case: &Case| group.classes.iter().zip(&case.group.classes).any(|(a, b)| is_broken(a, b));
            // One value of `a < b` leaves those below it and those above, so few keys are best.
            let (mut cases, mut is_fallible, mut count) = (Vec::new(), false, 1u64);
            for used in 0..=keys.len() {
                (cases, is_fallible) =
                    narrower.cases(&group, &transition.rule, &keys[..used], &dropped, control)?;
                count =
                    count.saturating_mul(keys.get(used).and_then(|key| key.ty.size()).unwrap_or(u64::MAX));
                if count > MOST_CASES || !cases.iter().any(breaks) {
                    break;
                }
            }
            let has_count = |arc: &NetArc| arc.count.surely_in(&Type::Range(0, i64::MAX));
            is_fallible |= !keeps_effect && real.may_fault() || !transition.rule.arcs.iter().all(has_count);
            asymmetric.push(Asymmetric { transition: id, keeps_effect, is_fallible, cases });
            // Its arcs stay, so that the places that it changes are part of a state.
            net.transitions[id.index()].rule.guards.insert(0, Expr::truth(false));
            // It has no roles, whose arguments it may lack: where it is enabled, the real net is asked.
            net.transitions.push(Transition { rule, roles: Vec::new(), ..transition.clone() });
        }
        Ok(Some(Relaxed { real, folding, net: net.into(), group, exact, asymmetric, constant }))
    }

    pub fn folded(&self, expr: &Expr) -> Option<Expr> {
        folded(self.folding.as_deref(), expr)
    }

    /// The permutations of its group that also leave an expression as it is.
    pub fn keeping(&self, expr: &Expr) -> Group {
        let narrower = Narrower { net: &self.real, constant: &self.constant };
        narrower.by_rule(&self.group, &Rule { guards: vec![expr.clone()], ..Rule::default() })
    }

    /// The position among the asymmetric ones, for a stand-in.
    pub fn stood_for(&self, transition: TransitionId) -> Option<usize> {
        transition.index().checked_sub(self.real.transitions.len())
    }
}
