//! Temporal formulas over the conditions of a circuit, and the logics that they fall into.

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_ground::{ActionId, Circuit, Lit};
use pnc_net::deep;

/// `Not` stands only before `Until` and `Fires`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Formula {
    State(Lit),
    /// The step that leaves this state is one of these.
    Fires(Vec<ActionId>),
    Not(Box<Formula>),
    /// `and` if true, and `or` if false.
    Junction(bool, Vec<Formula>),
    Next(Box<Formula>),
    Always(Box<Formula>),
    Eventually(Box<Formula>),
    Until(Box<[Formula; 2]>),
    /// `every` if true, and `some` if false.
    Runs(bool, Box<Formula>),
}

use Formula::*;

impl std::ops::Not for Formula {
    type Output = Formula;

    fn not(self) -> Formula {
        let not = |inner: Box<Formula>| Box::new(deep(|| !*inner));
        match self {
            State(condition) => State(!condition),
            Not(inner) => *inner,
            Junction(is_and, parts) => {
                Junction(!is_and, parts.into_iter().map(|part| deep(|| !part)).collect())
            }
            Next(inner) => Next(not(inner)),
            Always(inner) => Eventually(not(inner)),
            Eventually(inner) => Always(not(inner)),
            Runs(every, inner) => Runs(!every, not(inner)),
            Until(_) | Fires(_) => Not(Box::new(self)),
        }
    }
}

impl Formula {
    /// The conditions among the parts become one. No part is repeated, which would slow down the other tool.
    pub fn junction(
        is_and: bool,
        parts: impl IntoIterator<Item = Formula>,
        circuit: &mut Circuit,
    ) -> Formula {
        let (mut conditions, mut others) = (Vec::new(), IndexSet::new());
        let flat = parts.into_iter().flat_map(|part| match part {
            Junction(own, inner) if own == is_and => inner,
            other => vec![other],
        });
        for part in flat {
            match part {
                State(condition) => conditions.push(condition.negated_if(!is_and)),
                other => drop(others.insert(other)),
            }
        }
        let (condition, mut others) = (circuit.and(conditions).negated_if(!is_and), Vec::from_iter(others));
        if others.is_empty() || condition == Lit::of(!is_and) {
            return State(condition);
        } else if condition != Lit::of(is_and) {
            others.insert(0, State(condition));
        }
        if others.len() == 1 { others.remove(0) } else { Junction(is_and, others) }
    }

    /// `Next`, `Always` or `Eventually` of it. Not every tool takes a constant there.
    pub fn under(self, operator: fn(Box<Formula>) -> Formula) -> Formula {
        if self.constant().is_some() { self } else { operator(Box::new(self)) }
    }

    pub fn until(self, goal: Formula) -> Formula {
        match self.constant() {
            Some(true) => goal.under(Eventually),
            None if goal.constant().is_none() => Until(Box::new([self, goal])),
            _ => goal,
        }
    }

    pub fn on_runs(self, every: bool) -> Formula {
        if self.is_about_a_run() { Runs(every, Box::new(self)) } else { self }
    }

    pub fn constant(&self) -> Option<bool> {
        if let State(condition) = self { condition.constant() } else { None }
    }

    pub fn parts(&self) -> &[Formula] {
        match self {
            State(_) | Fires(_) => &[],
            Junction(_, parts) => parts,
            Until(parts) => &parts[..],
            Not(inner) | Next(inner) | Always(inner) | Eventually(inner) | Runs(_, inner) => {
                std::slice::from_ref(inner)
            }
        }
    }

    /// The same operator, over what becomes of its parts.
    pub fn map(&self, change: &mut impl FnMut(&Formula) -> Formula) -> Formula {
        let mut changed = |part: &Formula| deep(|| change(part));
        match self {
            State(_) | Fires(_) => self.clone(),
            Not(inner) => !changed(inner),
            Junction(is_and, parts) => Junction(*is_and, parts.iter().map(changed).collect()),
            Next(inner) => changed(inner).under(Next),
            Always(inner) => changed(inner).under(Always),
            Eventually(inner) => changed(inner).under(Eventually),
            Until(parts) => changed(&parts[0]).until(changed(&parts[1])),
            Runs(every, inner) => changed(inner).on_runs(*every),
        }
    }

    pub fn contains(&self, wanted: &impl Fn(&Formula) -> bool) -> bool {
        wanted(self) || deep(|| self.parts().iter().any(|part| part.contains(wanted)))
    }

    pub fn is_about_a_run(&self) -> bool {
        match self {
            State(_) | Runs(..) => false,
            Junction(_, parts) => deep(|| parts.iter().any(Formula::is_about_a_run)),
            _ => true,
        }
    }

    pub fn is_reachability(&self) -> bool {
        let Runs(every, path) = self else { return false };
        matches!((every, &**path), (true, Always(inner)) | (false, Eventually(inner)) if matches!(**inner, State(_)))
    }

    /// `every` or `some` of it in CTL, if moving the quantifier inwards leads there.
    pub fn branching(&self, every: bool) -> Option<Formula> {
        let inside = |part: &Formula| deep(|| part.branching(every));
        let of_state = |part: &Formula| if part.is_about_a_run() { None } else { inside(part) };
        let path = match self {
            State(_) => return Some(self.clone()),
            Fires(_) => return None,
            Not(inner) => return deep(|| inner.branching(!every)).map(|negation| !negation),
            Runs(own, inner) => return deep(|| inner.branching(*own)),
            Junction(is_and, parts) => {
                let shares_a_run = parts.iter().filter(|part| part.is_about_a_run()).count() > 1;
                let parts = (*is_and == every || !shares_a_run).then(|| parts.iter().map(inside).collect());
                return Some(Junction(*is_and, parts.flatten()?));
            }
            Next(inner) => inside(inner)?.under(Next),
            Always(inner) => if every { inside(inner) } else { of_state(inner) }?.under(Always),
            Eventually(inner) => if every { of_state(inner) } else { inside(inner) }?.under(Eventually),
            Until(parts) => {
                of_state(&parts[0])?.until(if every { of_state(&parts[1]) } else { inside(&parts[1]) }?)
            }
        };
        Some(path.on_runs(every))
    }

    /// `every` of it in LTL, if moving the quantifiers outwards leads there.
    pub fn linear(&self) -> Option<Formula> {
        let inside = |part: &Formula| deep(|| part.linear());
        match self {
            _ if !self.contains(&|part| matches!(part, Runs(..))) => Some(self.clone()),
            Runs(true, inner) => inside(inner),
            Always(inner) => Some(inside(inner)?.under(Always)),
            Next(inner) => Some(inside(inner)?.under(Next)),
            Junction(is_and, parts)
                if *is_and || parts.iter().filter(|it| !matches!(it, State(_))).count() < 2 =>
            {
                Some(Junction(*is_and, parts.iter().map(inside).collect::<Option<_>>()?))
            }
            _ => None,
        }
    }

    /// Every start of a run goes on to a fair run, so fairness matters only where no start settles the question.
    pub fn depends_on_fairness(&self, every: bool) -> bool {
        let (is_endless, every) = match self {
            Runs(own, _) => (false, *own),
            Not(_) => (false, !every),
            Always(_) => (!every, every),
            Eventually(_) | Until(_) => (every, every),
            State(_) | Fires(_) | Junction(..) | Next(_) => (false, every),
        };
        is_endless || deep(|| self.parts().iter().any(|part| part.depends_on_fairness(every)))
    }

    /// Its truth in a state that repeats for ever.
    fn at_rest(&self, circuit: &mut Circuit) -> Lit {
        let parts = self.parts().iter().map(|part| deep(|| part.at_rest(circuit))).collect_vec();
        match self {
            State(condition) => *condition,
            Fires(_) => Lit::FALSE,
            Not(_) => !parts[0],
            Junction(true, _) => circuit.and(parts),
            Junction(false, _) => circuit.or(parts),
            Next(_) | Always(_) | Eventually(_) | Until(_) | Runs(..) => parts[parts.len() - 1],
        }
    }

    /// The same for a tool in which a deadlock has no next state, where ours is its own.
    pub fn with_last_states(&self, circuit: &mut Circuit) -> Formula {
        let mut inside = |part: &Formula| part.map(&mut |part| part.with_last_states(circuit));
        let step = match self {
            Runs(every, path) if matches!(&**path, Next(inner) if !inner.is_about_a_run()) => {
                inside(path).on_runs(*every)
            }
            Next(_) => inside(self),
            _ => return inside(self),
        };
        let (ends, at_rest) = (circuit.deadlock(), self.at_rest(circuit));
        let moving = Formula::junction(true, [State(!ends), step], circuit);
        let resting = State(circuit.and([ends, at_rest]));
        Formula::junction(false, [resting, moving], circuit)
    }
}
