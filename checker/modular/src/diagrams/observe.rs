//! Sorts states by the tokens in a few places, so that the interpreter can judge a condition on each sort.

use std::hash::Hash;
use std::rc::Rc;

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_core::Stop;
use pnc_net::{Bag, Evaluator, Expr, Frame, Marking, Op, Origin, PlaceId, State, Temporal, Value, deep};
use rustc_hash::FxHashMap;

use super::forest::{Arcs, Head, Set};
use super::image::Sets;
use super::shape::{Home, Variable};
use crate::interface::Use;
use crate::scope::is_about_tokens;
use crate::signs::count;

const MOST_CASES: usize = 200_000;

/// Disjoint sets.
type Parts<Key> = Rc<[(Key, Set)]>;

pub(super) struct Observer<'s, 'a> {
    pub sets: &'s mut Sets<'a>,
    by_tokens: FxHashMap<(Set, PlaceId), Parts<Bag>>,
    breaches: FxHashMap<(Set, Vec<Bag>), Set>,
}

impl<'s, 'a> Observer<'s, 'a> {
    pub fn new(sets: &'s mut Sets<'a>) -> Observer<'s, 'a> {
        Observer { sets, by_tokens: FxHashMap::default(), breaches: FxHashMap::default() }
    }

    /// Divides rows as `divide` does the labels of one of their variables.
    fn divided<Key: Clone + Eq + Hash>(
        &mut self,
        (row, position): (Set, usize),
        known: &mut FxHashMap<Set, Parts<Key>>,
        divide: &impl Fn(&mut Self, Set) -> Result<Parts<Key>, Stop>,
    ) -> Result<Parts<Key>, Stop> {
        if let Some(parts) = known.get(&row) {
            return Ok(parts.clone());
        }
        self.sets.forest.tick()?;
        let (is_here, mut all) = (self.sets.start_of(row).1 == position, IndexMap::<Key, Arcs>::new());
        for (label, next) in self.sets.forest.arcs(row) {
            let parts = deep(|| {
                if is_here { divide(self, label) } else { self.divided((next, position), known, divide) }
            })?;
            for (key, part) in parts.iter().filter(|(_, part)| *part != Set::EMPTY) {
                all.entry(key.clone()).or_default().push(if is_here {
                    (*part, next)
                } else {
                    (label, *part)
                });
            }
        }
        let (head, forest) = (self.sets.forest.head(row), &mut self.sets.forest);
        let parts: Parts<Key> = all
            .into_iter()
            .map(|(key, arcs)| Ok((key, forest.node(head, arcs)?)))
            .collect::<Result<_, Stop>>()?;
        known.insert(row, parts.clone());
        Ok(parts)
    }

    fn by_tokens(&mut self, states: Set, place: PlaceId) -> Result<Parts<Bag>, Stop> {
        if let Some(parts) = self.by_tokens.get(&(states, place)) {
            return Ok(parts.clone());
        }
        let (shape, known) = (self.sets.shape_of(states), &mut FxHashMap::default());
        let parts = match shape.homes[place.index()] {
            Home::Inside { position, port } => self.divided((states, position), known, &|this, label| {
                this.by_tokens(label, this.sets.shape_of(label).open().places[port].0)
            })?,
            Home::Group { position } => self.divided((states, position), known, &|this, label| {
                let (sets, ty) = (&mut *this.sets, &shape.open().net.place(place).ty);
                let head @ Head::Group(group) = sets.forest.head(label) else {
                    unreachable!("it is held there")
                };
                let bag = |member: &u32| {
                    let (tokens, cells) = (
                        &sets.markings[group as usize][*member as usize],
                        shape.unfolded.unfolding.cells_of(place),
                    );
                    let counts = cells
                        .map(|(cell, colour)| (colour, count(tokens, cell) as u64))
                        .filter(|it| it.1 > 0);
                    Bag::from_counts(counts.map(|(colour, count)| (ty.value_at(colour), count)).collect())
                };
                let mut sorted = IndexMap::<Bag, Vec<u32>>::new();
                for member in sets.forest.members(label) {
                    sorted.entry(bag(member).map_err(Stop::beyond)?).or_default().push(*member);
                }
                Ok(sorted
                    .into_iter()
                    .map(|(bag, members)| (bag, sets.forest.listing(head, members)))
                    .collect())
            })?,
            Home::Above | Home::Marker { .. } => unreachable!("the module does not hold it"),
        };
        self.by_tokens.insert((states, place), parts.clone());
        Ok(parts)
    }

    /// Each marking of some places that occurs, with its states. `given` has the places that are held above.
    fn cases(
        &mut self,
        states: Set,
        places: &[PlaceId],
        given: &Marking,
    ) -> Result<Vec<(Marking, Set)>, Stop> {
        if states == Set::EMPTY {
            return Ok(Vec::new());
        }
        let (homes, mut cases) = (&self.sets.shape_of(states).homes, vec![(given.clone(), states)]);
        for &place in places.iter().unique().filter(|place| homes[place.index()] != Home::Above) {
            for (marking, states) in std::mem::take(&mut cases) {
                for (bag, part) in self.by_tokens(states, place)?.iter() {
                    let mut marking = marking.clone();
                    *marking.bag_mut(place) = bag.clone();
                    cases.push((marking, *part));
                }
                if cases.len() > MOST_CASES {
                    return Err(Stop::beyond(format!(
                        "the places that it reads have more than {MOST_CASES} markings"
                    )));
                }
            }
        }
        Ok(cases)
    }

    /// The least or greatest of nothing has none.
    pub fn values(
        &mut self,
        states: Set,
        expr: &Expr,
        given: &Marking,
    ) -> Result<Vec<(Option<Value>, Set)>, Stop> {
        let cases = self.cases(states, &expr.places(), given)?.into_iter();
        let value = |(marking, part): (Marking, Set)| {
            let state = State::new(&self.sets.shape_of(part).open().net, &marking);
            let value = Evaluator::in_state(&state).fold(expr, &mut Frame::default());
            Ok((value.map_err(|_| Stop::beyond("it has no value in a reachable state"))?, part))
        };
        cases.map(value).collect()
    }

    /// Those of the states that satisfy a condition. `other` takes the parts that are not about tokens.
    pub fn satisfying(
        &mut self,
        states: Set,
        condition: &Expr,
        given: &Marking,
        other: &mut dyn FnMut(&mut Self, &Expr) -> Result<Set, Stop>,
    ) -> Result<Set, Stop> {
        let mut part = |this: &mut Self, states, part| deep(|| this.satisfying(states, part, given, other));
        // As in the interpreter, an operand is evaluated only where the earlier ones leave the matter open.
        match (condition.op(), condition.args()) {
            (Op::Not, [inner]) => {
                part(self, states, inner).and_then(|it| self.sets.forest.difference(states, it))
            }
            (Op::And, all) => all.iter().try_fold(states, |left, it| part(self, left, it)),
            (Op::Or, all) => {
                let mut left = states;
                for it in all {
                    left = part(self, left, it).and_then(|it| self.sets.forest.difference(left, it))?;
                }
                self.sets.forest.difference(states, left)
            }
            (Op::If, [test, then, otherwise]) => {
                let passed = part(self, states, test)?;
                let failed = self.sets.forest.difference(states, passed)?;
                let both = [part(self, passed, then)?, part(self, failed, otherwise)?];
                self.sets.forest.union_of(both)
            }
            _ if is_about_tokens(condition) => {
                let mut all = Set::EMPTY;
                for (value, part) in self.values(states, condition, given)? {
                    if value.is_some_and(|it| it.is_true()) {
                        all = self.sets.forest.union(all, part)?;
                    }
                }
                Ok(all)
            }
            _ => other(self, condition).and_then(|it| self.sets.forest.intersection(states, it)),
        }
    }

    /// The states in which some instance breaks a check of its module. `ports` has the tokens of the interface.
    pub fn breaches(&mut self, states: Set, ports: Vec<Bag>, check: &Origin) -> Result<Set, Stop> {
        let key = (states, ports);
        if let Some(&known) = self.breaches.get(&key) {
            return Ok(known);
        }
        let (hierarchy, module) = (self.sets.hierarchy, self.sets.start_of(states).0);
        let (shape, open) = (hierarchy.shape(module), hierarchy.shape(module).open());
        let (mut given, mut all) = (open.net.initial_marking(), Vec::new());
        open.places.iter().zip(&key.1).for_each(|((place, _), bag)| *given.bag_mut(*place) = bag.clone());
        let is_meant = |it: &Origin| it.span == check.span && open.declared_name(it) == check.name;
        for property in
            open.net.properties.iter().filter(|it| module != hierarchy.top() && is_meant(&it.origin))
        {
            let refusal = || Stop::beyond("inside a module, only `always` and `never` of tokens are decided");
            let (Op::Temporal(Temporal::Always, None), [condition]) =
                (property.formula.op(), property.formula.args())
            else {
                return Err(refusal());
            };
            all.push(self.satisfying(states, &condition.negated(), &given, &mut |_, _| Err(refusal()))?);
        }
        for (position, variable) in shape.variables.iter().enumerate() {
            let &Variable::Instance(child) = variable else { continue };
            let (inner, places) = (hierarchy.modules[module].children[child], &open.inner_places[child]);
            if !hierarchy.modules[inner].has_properties {
                continue;
            }
            let uses = hierarchy.shape(inner).open().places.iter().zip(places);
            let shared =
                uses.filter(|((_, how), _)| *how == Use::Shared).map(|(_, place)| *place).collect_vec();
            for (marking, part) in self.cases(states, &shared, &given)? {
                let ports = places.iter().map(|&place| marking.bag(place).clone()).collect_vec();
                let found = self.divided((part, position), &mut FxHashMap::default(), &|this, label| {
                    Ok([((), this.breaches(label, ports.clone(), check)?)].into())
                })?;
                all.extend(found.iter().map(|(_, part)| *part));
            }
        }
        let all = self.sets.forest.union_of(all)?;
        self.breaches.insert(key, all);
        Ok(all)
    }
}
