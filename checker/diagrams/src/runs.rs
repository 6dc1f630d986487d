//! Temporal formulas on sets of markings.
//!
//! For each state of a formula's automaton there is the set of markings from which some fair run is
//! accepted. The components of the automaton are solved from the last to the first, their cycles by the
//! fixed point of Emerson and Lei (1986). A marking with no successor is its own.

use std::rc::Rc;

use itertools::Itertools;
use pnc_core::{Control, Stop};
use pnc_ground::{ActionId, Circuit, Lit};
use pnc_net::Expr;
use pnc_temporal::{Atom, AtomId, Automaton, Edge, FormulaId, Formulas};
use rustc_hash::FxHashMap;

use crate::Reached;
use crate::forest::{Computed, EMPTY, Set};
use crate::reached::Steps;

/// The actions of one binding that a fair run does not neglect.
pub struct Fair {
    /// In order.
    pub actions: Vec<ActionId>,
    pub is_strong: bool,
}

/// What the atoms of some formulas are in terms of the unfolded net.
pub struct Meaning<'a> {
    pub formulas: &'a Formulas,
    /// It must not speak of deadlock.
    pub circuit: &'a Circuit,
    /// None for a condition that has no such form.
    pub conditions: &'a [Option<Lit>],
    pub fires: &'a dyn Fn(ActionId, &Expr) -> bool,
    pub fairness: &'a [Fair],
}

/// Some of the actions, in order, and their steps back.
pub(crate) struct Choice {
    actions: Vec<ActionId>,
    steps: Steps,
}

/// An edge of the automaton, with the markings and the steps that it reads.
#[derive(Clone)]
pub(crate) struct Link {
    pub source: usize,
    pub edge: Edge,
    pub guard: Set,
    /// None stands for all actions.
    pub choice: Option<Rc<Choice>>,
    /// Whether a run that has ended may take it.
    pub may_rest: bool,
}

impl Link {
    pub fn accepts(&self, action: ActionId) -> bool {
        self.choice.as_ref().is_none_or(|choice| choice.actions.binary_search(&action).is_ok())
    }
}

/// Where a fair binding is enabled, and some links as far as they fire it.
pub(crate) struct Demand {
    pub enabled: Set,
    pub taking: Vec<Link>,
}

/// Its sets go by the states of the automaton.
pub(crate) struct Solution {
    pub automaton: Automaton,
    pub links: Vec<Link>,
    pub accepted: Vec<Set>,
    /// Those that lead to a fair cycle without leaving them or their component.
    pub cycling: Vec<Set>,
}

pub(crate) struct Solver<'a> {
    pub reached: &'a mut Reached,
    pub meaning: &'a Meaning<'a>,
    atoms: FxHashMap<AtomId, Set>,
    all_steps: Steps,
    ended: Set,
}

impl Reached {
    /// Whether some fair run from the initial marking satisfies a formula.
    pub fn some_run(
        &mut self,
        formula: FormulaId,
        meaning: &Meaning,
        control: &Control,
    ) -> Result<bool, Stop> {
        self.attempt(control, |reached| {
            let found = Solver::new(reached, meaning)?.solve(formula, true)?.accepted[0];
            Ok(reached.shop.contains(found, &reached.ground.initial))
        })
    }
}

impl<'a> Solver<'a> {
    pub fn new(reached: &'a mut Reached, meaning: &'a Meaning<'a>) -> Computed<Solver<'a>> {
        let (all_steps, all) = (reached.all_steps_back(), reached.all);
        let going = reached.before(all, &all_steps, all)?;
        let ended = reached.shop.forest.difference(all, going)?;
        Ok(Solver { reached, meaning, atoms: FxHashMap::default(), all_steps, ended })
    }

    fn atom(&mut self, atom: AtomId) -> Computed {
        if let Some(&known) = self.atoms.get(&atom) {
            return Ok(known);
        }
        let set = match self.meaning.formulas.atom(atom) {
            Atom::State(condition) => {
                let condition = self.meaning.conditions[*condition].ok_or_else(|| {
                    self.reached.shop.forest.halt(Stop::beyond("a condition is not linear in the tokens"))
                })?;
                self.reached.shop.select(self.reached.all, self.meaning.circuit, condition)?
            }
            Atom::Some(inner) => self.solve(*inner, false)?.accepted[0],
            Atom::Step(_) => unreachable!("steps are not sets"),
        };
        Ok(*self.atoms.entry(atom).or_insert(set))
    }

    /// Those of some actions that an edge accepts as its step.
    fn choice(
        &mut self,
        automaton: &Automaton,
        edge: &Edge,
        actions: impl Iterator<Item = ActionId>,
    ) -> Rc<Choice> {
        let Meaning { formulas, fires, .. } = self.meaning;
        let fits = |&action: &ActionId| {
            edge.literals().all(|(position, wanted)| match formulas.atom(automaton.atoms[position]) {
                Atom::Step(step) => fires(action, step) == wanted,
                _ => true,
            })
        };
        let actions = actions.filter(fits).collect_vec();
        Rc::new(Choice { steps: self.reached.steps(actions.iter().copied(), true), actions })
    }

    fn link(&mut self, automaton: &Automaton, source: usize, edge: Edge, mut guard: Set) -> Computed<Link> {
        let (mut reads_steps, mut may_rest) = (false, true);
        for (position, wanted) in edge.literals() {
            if let Atom::Step(_) = self.meaning.formulas.atom(automaton.atoms[position]) {
                (reads_steps, may_rest) = (true, may_rest && !wanted);
            } else if guard != EMPTY {
                let (set, forest) = (self.atom(automaton.atoms[position])?, &mut self.reached.shop.forest);
                guard =
                    if wanted { forest.intersection(guard, set)? } else { forest.difference(guard, set)? };
            }
        }
        let actions = ActionId::up_to(self.reached.ground.action_count());
        Ok(Link {
            source,
            edge,
            guard,
            choice: reads_steps.then(|| self.choice(automaton, &edge, actions)),
            may_rest,
        })
    }

    /// The markings of `within` from which a link leads into a set.
    fn across(&mut self, link: &Link, set: Set, within: Set) -> Computed {
        let within = self.reached.shop.forest.intersection(link.guard, within)?;
        if link.choice.is_none() && set == self.reached.all {
            return Ok(within);
        }
        let steps = link.choice.as_ref().map_or(&self.all_steps, |choice| &choice.steps);
        let moving = self.reached.before(set, steps, within)?;
        let forest = &mut self.reached.shop.forest;
        let resting = forest.intersection(if link.may_rest { self.ended } else { EMPTY }, within)?;
        let resting = forest.intersection(resting, set)?;
        forest.union(moving, resting)
    }

    pub fn unions(&mut self, ours: &[Set], theirs: &[Set]) -> Computed<Vec<Set>> {
        ours.iter().zip(theirs).map(|(&ours, &theirs)| self.reached.shop.forest.union(ours, theirs)).collect()
    }

    /// For each state, its markings in `within` from which one of the links leads into `sets`.
    pub fn sources<'l>(
        &mut self,
        links: impl Iterator<Item = &'l Link>,
        sets: &[Set],
        within: &[Set],
    ) -> Computed<Vec<Set>> {
        let mut found = vec![EMPTY; sets.len()];
        for link in links {
            let more = self.across(link, sets[link.edge.target as usize], within[link.source])?;
            found[link.source] = self.reached.shop.forest.union(found[link.source], more)?;
        }
        Ok(found)
    }

    /// Adds to some sets all that leads into them by the links, without leaving `within`.
    pub fn spread(&mut self, links: &[Link], mut sets: Vec<Set>, within: &[Set]) -> Computed<Vec<Set>> {
        let is_loop = |link: &&Link| link.source == link.edge.target as usize && link.choice.is_none();
        let mut changed = (0..sets.len()).filter(|&state| sets[state] != EMPTY).collect_vec();
        while let Some(state) = changed.pop() {
            let (entering, forest) = (
                links.iter().filter(|link| link.edge.target as usize == state),
                &mut self.reached.shop.forest,
            );
            let meanwhile = entering
                .clone()
                .filter(is_loop)
                .try_fold(EMPTY, |all, link| forest.union(all, link.guard))?;
            let meanwhile = forest.intersection(meanwhile, within[state])?;
            if meanwhile != EMPTY {
                sets[state] = self.reached.leading_to(sets[state], meanwhile)?;
            }
            for link in entering.filter(|link| !is_loop(link)) {
                let more = self.across(link, sets[state], within[link.source])?;
                let grown = self.reached.shop.forest.union(sets[link.source], more)?;
                if std::mem::replace(&mut sets[link.source], grown) != grown
                    && !changed.contains(&link.source)
                {
                    changed.insert(0, link.source);
                }
            }
        }
        Ok(sets)
    }

    /// One for each fair binding.
    pub fn demands(&mut self, automaton: &Automaton, links: &[Link]) -> Computed<Vec<Demand>> {
        let (all, fairness) = (self.reached.all, self.meaning.fairness);
        let demand = |fair: &Fair| {
            let own = self.reached.steps(fair.actions.iter().copied(), true);
            let narrowed = |link: &Link| {
                let choice = Some(self.choice(automaton, &link.edge, fair.actions.iter().copied()));
                Link { choice, may_rest: false, ..link.clone() }
            };
            let taking = links.iter().map(narrowed).collect();
            Ok(Demand { enabled: self.reached.before(all, &own, all)?, taking })
        };
        fairness.iter().map(demand).collect()
    }

    /// Markings from which the links lead to a fair cycle that keeps every promise, and all on such cycles.
    fn cycles(&mut self, automaton: &Automaton, links: &[Link]) -> Computed<Vec<Set>> {
        let mut sets = vec![EMPTY; automaton.edges.len()];
        for link in links {
            sets[link.source] = self.reached.shop.forest.union(sets[link.source], link.guard)?;
        }
        let demands = self.demands(automaton, links)?;
        let promises = links.iter().fold(0, |all, link| all | link.edge.postpones);
        loop {
            let before = sets.clone();
            sets = self.sources(links.iter(), &sets, &sets)?;
            for promise in (0..u64::BITS).map(|bit| 1 << bit).filter(|bit| promises & bit != 0) {
                let keeping = self.sources(
                    links.iter().filter(|link| link.edge.postpones & promise == 0),
                    &sets,
                    &sets,
                )?;
                sets = self.spread(links, keeping, &sets)?;
            }
            for (Fair { is_strong, .. }, Demand { enabled, taking }) in
                self.meaning.fairness.iter().zip(&demands)
            {
                let mut served = self.sources(taking.iter(), &sets, &sets)?;
                if *is_strong {
                    served = self.spread(links, served, &sets)?;
                }
                for (served, &set) in served.iter_mut().zip(&sets) {
                    let disabled = self.reached.shop.forest.difference(set, *enabled)?;
                    *served = self.reached.shop.forest.union(*served, disabled)?;
                }
                sets = if *is_strong { served } else { self.spread(links, served, &sets)? };
            }
            if sets == before {
                return Ok(sets);
            }
        }
    }

    /// Finds the markings from which some fair run satisfies a formula. With `only_initially`, it is right
    /// only about the initial one.
    pub fn solve(&mut self, formula: FormulaId, only_initially: bool) -> Computed<Solution> {
        let automaton = Automaton::of(self.meaning.formulas, formula)
            .map_err(|stop| self.reached.shop.forest.halt(stop))?;
        let (components, all) = (automaton.components(), self.reached.all);
        let (everywhere, mut accepted) = (vec![all; components.len()], vec![EMPTY; components.len()]);
        let (mut links, mut cycling) = (Vec::new(), accepted.clone());
        let all_leave_at_once =
            only_initially && automaton.edges.iter().flatten().all(|edge| edge.target != 0);
        let start =
            if all_leave_at_once { self.reached.shop.only(&self.reached.ground.initial) } else { all };
        for (component, is_accepting) in (0..).zip(automaton.accepting(&components)) {
            let states = components.iter().positions(|own| *own == component).collect_vec();
            if let Some(sink) = automaton.sink.filter(|sink| states == [*sink as usize]) {
                accepted[sink as usize] = all;
                continue;
            }
            let (mut inner, mut found) = (Vec::new(), vec![EMPTY; components.len()]);
            for (state, &edge) in
                states.iter().flat_map(|&state| automaton.edges[state].iter().map(move |edge| (state, edge)))
            {
                let (target, guard) = (edge.target as usize, if state == 0 { start } else { all });
                if components[target] == component {
                    inner.push(self.link(&automaton, state, edge, guard)?);
                } else if accepted[target] != EMPTY {
                    let link = self.link(&automaton, state, edge, guard)?;
                    let leaving = self.across(&link, accepted[target], all)?;
                    found[state] = self.reached.shop.forest.union(found[state], leaving)?;
                    links.push(link);
                }
            }
            if is_accepting {
                let cycles = self.cycles(&automaton, &inner)?;
                (found, cycling) = (self.unions(&found, &cycles)?, self.unions(&cycling, &cycles)?);
            }
            let found = self.spread(&inner, found, &everywhere)?;
            states.into_iter().for_each(|state| accepted[state] = found[state]);
            links.extend(inner);
        }
        Ok(Solution { automaton, links, accepted, cycling })
    }
}
