//! The operators, which simplify a formula as they build it.
//!
//! Each rule keeps the truth on every run, but for one that needs all runs to end and is used only then.
//! Those on formulas that only promise (`eventually p`) or only demand (`always p`) are from Etessami and
//! Holzmann, "Optimizing Büchi Automata" (2000).

use itertools::Itertools;

use crate::formula::Traits;
use crate::{Atom, Formula, FormulaId, Formulas};

impl Formulas {
    /// `and` if `is_and`, and otherwise `or`, which is simplified as its dual.
    pub fn junction(&mut self, is_and: bool, operands: Vec<FormulaId>) -> FormulaId {
        if !is_and {
            let negated = operands.into_iter().map(|operand| self.not(operand)).collect();
            let dual = self.junction(true, negated);
            return self.not(dual);
        }
        let flat = operands.into_iter().flat_map(|operand| {
            if let Formula::And(parts) = &self[operand] { parts.clone() } else { vec![operand] }
        });
        let mut parts = flat.sorted().dedup().collect_vec();
        for position in (0..parts.len()).rev() {
            let (part, opposite) = (parts[position], self.not(parts[position]));
            if part == Formulas::FALSE
                || parts.iter().any(|&other| other != part && self.implies(other, opposite, 3))
            {
                return Formulas::FALSE;
            } else if parts.iter().any(|&other| other != part && self.implies(other, part, 3)) {
                parts.remove(position);
            }
        }
        if let [only] = parts[..] { only } else { self.intern(Formula::And(parts)) }
    }

    pub fn next(&mut self, formula: FormulaId) -> FormulaId {
        let Traits { eventual, universal, .. } = self.traits[formula.index()];
        if eventual && universal { formula } else { self.intern(Formula::Next(formula)) }
    }

    pub fn until(&mut self, meanwhile: FormulaId, goal: FormulaId) -> FormulaId {
        match self[goal] {
            _ if self.traits[goal.index()].eventual || self.implies(meanwhile, goal, 3) => goal,
            _ if meanwhile == Formulas::TRUE && self.traits[goal.index()].at_end == Some(true) => {
                Formulas::TRUE
            }
            Formula::Until(inner, last) if self.implies(inner, meanwhile, 3) => self.until(meanwhile, last),
            Formula::Until(inner, _) if self.implies(meanwhile, inner, 3) => goal,
            // Moving `next` outwards lets the rules above see through it.
            Formula::Next(inner) if meanwhile == Formulas::TRUE => {
                let eventually = self.until(meanwhile, inner);
                self.next(eventually)
            }
            _ => {
                let opposite = self.not(goal);
                let meanwhile = if self.implies(opposite, meanwhile, 3) { Formulas::TRUE } else { meanwhile };
                self.intern(Formula::Until(meanwhile, goal))
            }
        }
    }

    pub fn release(&mut self, end: FormulaId, meanwhile: FormulaId) -> FormulaId {
        let (end, meanwhile) = (self.not(end), self.not(meanwhile));
        let dual = self.until(end, meanwhile);
        self.not(dual)
    }

    /// There is always a fair run, so `some` adds nothing to a formula about the state.
    pub fn some(&mut self, formula: FormulaId) -> FormulaId {
        let inner = |this: &Self, part: FormulaId| match this[part] {
            Formula::Literal(atom, true) if let Atom::Some(inner) = this.atom(atom) => Some(*inner),
            _ => None,
        };
        match self[formula] {
            _ if self.traits[formula.index()].of_state => formula,
            Formula::Until(_, goal)
                if inner(self, goal).is_some_and(|inner| self.traits[inner.index()].eventual) =>
            {
                goal
            }
            // A run to a state with a run that gets somewhere is a run that gets there.
            Formula::Until(Formulas::TRUE, goal)
                if let Some(Formula::Until(_, last)) = inner(self, goal).map(|inner| &self[inner]) =>
            {
                let eventually = self.until(Formulas::TRUE, *last);
                self.some(eventually)
            }
            _ => self.literal(Atom::Some(formula)),
        }
    }

    /// Whether one formula plainly implies another.
    fn implies(&self, premise: FormulaId, conclusion: FormulaId, depth: u32) -> bool {
        if premise == conclusion || premise == Formulas::FALSE || conclusion == Formulas::TRUE {
            return true;
        }
        let Some(depth) = depth.checked_sub(1) else { return false };
        let implies =
            |premise: &FormulaId, conclusion: &FormulaId| self.implies(*premise, *conclusion, depth);
        let by_both = match (&self[premise], &self[conclusion]) {
            (Formula::Next(ours), Formula::Next(theirs)) => implies(ours, theirs),
            (Formula::Until(a, b), Formula::Until(c, d))
            | (Formula::Release(a, b), Formula::Release(c, d)) => implies(a, c) && implies(b, d),
            _ => false,
        };
        let by_premise = match &self[premise] {
            Formula::And(parts) => parts.iter().any(|part| implies(part, &conclusion)),
            Formula::Or(parts) => parts.iter().all(|part| implies(part, &conclusion)),
            Formula::Release(_, meanwhile) => implies(meanwhile, &conclusion),
            Formula::Until(meanwhile, goal) => implies(meanwhile, &conclusion) && implies(goal, &conclusion),
            _ => false,
        };
        by_both
            || by_premise
            || match &self[conclusion] {
                Formula::And(parts) => parts.iter().all(|part| implies(&premise, part)),
                Formula::Or(parts) => parts.iter().any(|part| implies(&premise, part)),
                Formula::Until(_, goal) => implies(&premise, goal),
                Formula::Release(end, meanwhile) => implies(&premise, end) && implies(&premise, meanwhile),
                _ => false,
            }
    }
}
