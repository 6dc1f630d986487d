//! That a transition is enabled, as a condition on the marking.
//!
//! It agrees with the interpreter, but that it may fault where the transition has a firing that faults.

use itertools::Itertools;
use pnc_net::{ArcKind, Definition, Expr, Fold, ForEach, Loop, Net, NetArc, Op, PlaceId, Rule, Type, VarId};
use pnc_source::Span;
use rustc_hash::FxHashMap;

use crate::body::with_variables;

pub(crate) struct Enabling<'a> {
    pub net: &'a Net,
    /// The takes of the other transitions in the step.
    pub beside: Vec<&'a NetArc>,
    /// The first variable that is not in use.
    pub slots: u32,
}

type Values = FxHashMap<VarId, Expr>;

fn replaced(expr: &Expr, values: &Values) -> Expr {
    expr.substitute(&|id| values.get(&id).cloned())
}

impl Enabling<'_> {
    /// Whether some binding of a normalised rule is enabled. Variables that it does not declare stay free.
    pub fn condition(&mut self, rule: &Rule) -> Expr {
        let mut rule = without_lets(rule);
        rule.arcs.retain(|arc| !matches!(arc.kind, ArcKind::Put | ArcKind::Reset));
        self.drop_idle_variables(&mut rule);
        let (mut conditions, mut takes) =
            (rule.guards.clone(), self.beside.iter().copied().cloned().collect_vec());
        for arc in &rule.arcs {
            takes.extend((arc.kind == ArcKind::Take).then(|| arc.clone()));
            conditions.push(self.allows(arc, &takes));
            // A take that faults must not hide that another lacks its tokens.
            if arc.kind == ArcKind::Take
                && takes.iter().any(|it| it != arc && it.exprs().any(Expr::may_fault))
            {
                let sound = takes.iter().filter(|it| *it == arc || !it.exprs().any(Expr::may_fault));
                conditions.push(self.allows(arc, &sound.cloned().collect_vec()));
            }
        }
        for (position, each) in rule.each.iter().enumerate() {
            conditions.push(self.has_ways(each, &rule.each[..position], &takes));
        }
        let (levels, values) = self.levels(&rule, &conditions);
        self.exists(&levels, conditions.iter().map(|it| replaced(it, &values)).collect())
    }

    fn fresh(&mut self) -> VarId {
        self.slots += 1;
        VarId(self.slots - 1)
    }

    /// A variable that only one token gives a value, and that nothing tests, becomes a wildcard.
    fn drop_idle_variables(&self, rule: &mut Rule) {
        let mut uses = FxHashMap::<VarId, usize>::default();
        rule.exprs(&mut |expr| {
            expr.visit(&mut |it| {
                it.as_variable().into_iter().for_each(|id| *uses.entry(id).or_default() += 1)
            })
        });
        for position in 0..rule.arcs.len() {
            let arc = &rule.arcs[position];
            let ty = &self.net.place(arc.place).ty;
            let idle = parts(&arc.token, &Expr::leaf(Op::Unknown, ty.clone(), Span::NONE), &mut Vec::new());
            let idle = idle.into_iter().filter(|(id, part)| uses[id] == 1 && takes_any(rule, *id, part));
            let token = replaced(
                &arc.token,
                &idle.map(|(id, part)| (id, Expr::wildcard(part.ty().clone()))).collect(),
            );
            let is_rival = |other: &&NetArc| other.kind == ArcKind::Take && other.place == arc.place;
            let has_own_rival = rule.arcs.iter().filter(is_rival).count() > 1
                || rule.each.iter().any(|each| each.place() == arc.place);
            let mut rivals = self.beside.iter().copied().filter(is_rival);
            let stands_alone = match is_anything(&token) {
                true => !has_own_rival && rivals.all(|it| it.fixed_count().is_some()),
                false => !has_own_rival && rivals.next().is_none(),
            };
            if arc.binds() && arc.fixed_count() == Some(1) && (arc.kind == ArcKind::Read || stands_alone) {
                rule.arcs[position].token = token;
            }
        }
    }

    fn count(&self, place: PlaceId, pattern: &Expr) -> Expr {
        let ty = &self.net.place(place).ty;
        if is_anything(pattern) {
            Expr::count(place, ty)
        } else {
            Expr::arithmetic(Op::Count(place), [pattern.clone()])
        }
    }

    /// `takes` are all that count so far, this one included.
    fn allows(&mut self, arc: &NetArc, takes: &[NetArc]) -> Expr {
        let there = self.count(arc.place, &arc.token);
        let test = match arc.kind {
            ArcKind::Take => Expr::logic(Op::Ge, [there, self.taken(arc.place, &arc.token, takes)]),
            ArcKind::Read => Expr::logic(Op::Ge, [there, arc.count.clone()]),
            _ => Expr::logic(Op::Ge, [there, arc.count.clone()]).negated(),
        };
        let test = Expr::logic(Op::Or, [Expr::logic(Op::Le, [arc.count.clone(), Expr::integer(0)]), test]);
        folded(Fold::All, arc.repeat.clone(), test)
    }

    /// How many tokens like this one some arcs take.
    fn taken(&mut self, place: PlaceId, token: &Expr, takes: &[NetArc]) -> Expr {
        let ty = &self.net.place(place).ty;
        // Tokens are the same if they lie in one cell.
        let identity = |token: &Expr| match ty.has_cells() {
            true => Expr::arithmetic(
                Op::Ordinal,
                [Expr::new(Op::Fit(None), vec![token.clone()], ty.clone(), token.span())],
            ),
            false => token.clone(),
        };
        let share = |arc: &NetArc| {
            let count = Expr::arithmetic(Op::Max, [arc.count.clone(), Expr::integer(0)]);
            let is_same = match is_anything(token) || (arc.token == *token && arc.repeat.is_empty()) {
                true => Expr::truth(true),
                false => Expr::logic(Op::Eq, [identity(&arc.token), identity(token)]),
            };
            let counts =
                Expr::logic(Op::And, [Expr::logic(Op::Gt, [count.clone(), Expr::integer(0)]), is_same]);
            (arc.repeat.clone(), Expr::arithmetic(Op::If, [counts, count, Expr::integer(0)]))
        };
        let mut shares = Vec::new();
        for arc in takes.iter().filter(|arc| arc.place == place) {
            // The token may use the very variables that this arc repeats over.
            let renamed: FxHashMap<VarId, VarId> =
                arc.repeat.iter().map(|it| (it.variable, self.fresh())).collect();
            let new = |id| renamed.get(&id).copied().unwrap_or(id);
            let mut copy = Rule { arcs: vec![arc.clone()], ..Rule::default() };
            copy.transform(&mut |expr| with_variables(expr, &new), &|place| place, &new);
            let (loops, share) = share(&copy.arcs[0]);
            shares.push(folded(Fold::Sum, loops, share));
        }
        Expr::arithmetic(Op::Add, shares)
    }

    /// That the body of a `for each` is enabled for every token that is left to it.
    fn has_ways(&mut self, each: &ForEach, earlier: &[ForEach], takes: &[NetArc]) -> Expr {
        let body = self.condition(&each.body);
        if body.is_true() {
            return body;
        }
        let (place, ty) = (each.place(), &self.net.place(each.place()).ty);
        let token = Expr::variable(each.over.variable, ty.clone());
        let is_left = Expr::logic(Op::Gt, [self.count(place, &token), self.taken(place, &token, takes)]);
        let not_gone = earlier.iter().filter(|other| other.place() == place).map(|other| {
            let is_it = Expr::logic(Op::Eq, [Expr::variable(other.over.variable, ty.clone()), token.clone()]);
            folded(Fold::Any, vec![other.over.clone()], is_it).negated()
        });
        let filter = [is_left].into_iter().chain(not_gone).chain([each.over.filter.clone()]);
        folded(Fold::All, vec![Loop { filter: Expr::logic(Op::And, filter), ..each.over.clone() }], body)
    }

    /// Loops that go through all the bindings that matter, and the variables that are parts of tokens.
    fn levels(&mut self, rule: &Rule, conditions: &[Expr]) -> (Vec<Loop>, Values) {
        let (mut levels, mut values) = (Vec::new(), Values::default());
        let level = |variable, source| Loop { variable, source, filter: Expr::truth(true) };
        for arc in rule.arcs.iter().filter(|arc| arc.binds()) {
            let (variable, ty) = (self.fresh(), &self.net.place(arc.place).ty);
            let pattern = known_parts(&replaced(&arc.token, &values), rule);
            let before = values.len();
            for (id, part) in parts(&arc.token, &Expr::variable(variable, ty.clone()), &mut Vec::new()) {
                if takes_any(rule, id, &part) {
                    values.entry(id).or_insert(part);
                }
            }
            let tokens = Expr::new(Op::Tokens(arc.place), vec![pattern], Type::list_of(ty.clone()), arc.span);
            levels.extend((values.len() > before).then(|| level(variable, tokens)));
        }
        let lists = rule.variables.iter().filter_map(|variable| Some((variable.id, variable.defined_by()?)));
        let is_used = |id| {
            conditions.iter().chain(lists.clone().map(|(_, it)| it)).any(|it| it.variables().contains(&id))
        };
        for variable in rule.variables.iter().filter(|it| it.is_free() && !values.contains_key(&it.id)) {
            let all = Expr::whole_values(variable.ty.clone(), variable.span);
            levels.extend(
                (is_used(variable.id) || variable.ty.finite_size() == 0).then(|| level(variable.id, all)),
            );
        }
        levels.extend(lists.map(|(id, list)| level(id, replaced(list, &values))));
        (levels, values)
    }

    /// Whether the conditions hold together for some round of the loops. Each is tested as far out as it can be.
    fn exists(&mut self, levels: &[Loop], conditions: Vec<Expr>) -> Expr {
        let uses =
            |expr: &Expr, variables: &[VarId]| expr.variables().iter().any(|id| variables.contains(id));
        let variables = levels.iter().map(|level| level.variable).collect_vec();
        let (inner, mut ready): (Vec<_>, Vec<_>) =
            conditions.into_iter().partition(|it| uses(it, &variables));
        if let Some((first, rest)) = levels.split_first() {
            if first.source.may_fault() && !rest.is_empty() {
                // Where the list faults, what does not need it may still rule the binding out.
                let (mut spoilt, mut others) = (vec![first.variable], rest.to_vec());
                others.retain(|level| {
                    let is_spoilt = uses(&level.source, &spoilt);
                    spoilt.extend(is_spoilt.then_some(level.variable));
                    !is_spoilt
                });
                ready.push(
                    self.exists(&others, inner.iter().filter(|it| !uses(it, &spoilt)).cloned().collect()),
                );
            }
            ready.push(folded(Fold::Any, vec![first.clone()], self.exists(rest, inner)));
        }
        self.all(ready)
    }

    /// A conjunction in which a false part outweighs a fault in another, as among the guards of a rule.
    fn all(&mut self, conditions: Vec<Expr>) -> Expr {
        let (mut fallible, safe): (Vec<_>, Vec<_>) =
            conditions.into_iter().unique().partition(Expr::may_fault);
        if fallible.len() > 1 {
            let variable = self.fresh();
            let turns = Type::Range(0, fallible.len() as i64 - 1);
            let is_turn = |turn: usize| {
                Expr::logic(Op::Eq, [Expr::variable(variable, turns.clone()), Expr::integer(turn)])
            };
            let body = fallible
                .into_iter()
                .enumerate()
                .map(|(turn, it)| Expr::logic(Op::Or, [is_turn(turn).negated(), it]));
            let body = Expr::logic(Op::And, body);
            let source = Expr::leaf(Op::Values, Type::list_of(turns), Span::NONE);
            fallible =
                vec![folded(Fold::All, vec![Loop { variable, source, filter: Expr::truth(true) }], body)];
        }
        Expr::logic(Op::And, safe.into_iter().chain(fallible))
    }
}

fn without_lets(rule: &Rule) -> Rule {
    let (mut rule, mut values) = (rule.clone(), Values::default());
    rule.variables.retain(|variable| {
        let Definition::Let(value) = &variable.definition else { return true };
        values.insert(variable.id, replaced(value, &values));
        false
    });
    rule.map_exprs(|expr| replaced(expr, &values));
    rule
}

/// Whether it is a free variable of the rule that can have whatever value this part of a token has.
fn takes_any(rule: &Rule, id: VarId, part: &Expr) -> bool {
    rule.variable(id).is_some_and(|variable| variable.is_free() && variable.ty.includes(part.ty()))
}

fn is_anything(pattern: &Expr) -> bool {
    match (pattern.op(), pattern.ty()) {
        (Op::Wildcard, _) => true,
        (_, Type::Unit) => !pattern.may_fault(),
        (Op::Build, Type::Product(_)) => pattern.args().iter().all(is_anything),
        _ => false,
    }
}

/// A pattern with a wildcard for each part that needs a variable of the rule.
fn known_parts(pattern: &Expr, rule: &Rule) -> Expr {
    if pattern.variables().iter().all(|&id| rule.variable(id).is_none()) {
        pattern.clone()
    } else if pattern.is_constructor() {
        pattern
            .with(pattern.op().clone(), pattern.args().iter().map(|part| known_parts(part, rule)).collect())
    } else {
        Expr::wildcard(pattern.ty().clone())
    }
}

/// For each variable that a pattern matches, its part of a value. `lengths` gets what lists must be like.
pub(crate) fn parts(pattern: &Expr, value: &Expr, lengths: &mut Vec<Expr>) -> Vec<(VarId, Expr)> {
    if let Some(id) = pattern.as_variable() {
        return vec![(id, value.clone())];
    } else if !pattern.is_constructor() {
        return Vec::new();
    }
    let (ty, is_split) = (value.ty(), *pattern.op() == Op::Concat);
    let head = if is_split { pattern.arg(0) } else { pattern };
    let length = head.written_length().expect("a constructor lists its first items");
    if let Type::List(..) = ty {
        let sides = [Expr::arithmetic(Op::Len, [value.clone()]), Expr::integer(length)];
        lengths.push(Expr::logic(if is_split { Op::Ge } else { Op::Eq }, sides));
    }
    let item = |position: usize| {
        let (op, index) = match ty {
            Type::List(..) => (Op::Index, Some(Expr::integer(position))),
            Type::Array(key, _) => {
                (Op::Index, Some(Expr::constant(key.value_at(position as u64), Type::clone(key), Span::NONE)))
            }
            _ => (Op::Field(position), None),
        };
        Expr::new(
            op,
            [value.clone()].into_iter().chain(index).collect(),
            ty.part(position).clone(),
            Span::NONE,
        )
    };
    let rest = is_split
        .then(|| (pattern.arg(1), Expr::new(Op::Skip(length), vec![value.clone()], ty.clone(), Span::NONE)));
    let items = head.args().iter().enumerate().map(|(position, part)| (part, item(position)));
    items.chain(rest).flat_map(|(part, value)| parts(part, &value, lengths)).collect()
}

fn folded(fold: Fold, loops: Vec<Loop>, body: Expr) -> Expr {
    let ty = if fold == Fold::Sum { Type::Int } else { Type::Bool };
    let is_idle = if fold == Fold::Any { body.is_false() } else { body.is_true() };
    if loops.is_empty() || is_idle { body } else { Expr::fold(fold, loops, body, ty, Span::NONE) }
}
