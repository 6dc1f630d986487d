//! Formulas about a run, in negation normal form, shared and simplified as they are built.
//!
//! The rules on formulas that only promise (`eventually p`) or only demand (`always p`) are those of
//! Etessami and Holzmann, "Optimizing Büchi Automata" (2000).

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_core::Stop;
use pnc_net::{Expr, Op, Temporal};
use pnc_source::index_type;
use rustc_hash::FxHashMap;

index_type!(pub FormulaId);
index_type!(pub AtomId);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Atom {
    /// A condition about one state, by its position among the conditions.
    State(usize),
    /// A `fires`.
    Step(Expr),
    /// Some fair run from this state satisfies the formula.
    Some(FormulaId),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Formula {
    Literal(AtomId, bool),
    /// With no operands it is true. Its operands are in order.
    And(Vec<FormulaId>),
    /// With no operands it is false.
    Or(Vec<FormulaId>),
    Next(FormulaId),
    Until(FormulaId, FormulaId),
    /// The second holds up to and including a position where the first does, or for ever.
    Release(FormulaId, FormulaId),
}

#[derive(Clone, Copy)]
struct Traits {
    /// If it holds from some position on, it holds from all earlier ones.
    eventual: bool,
    /// If it holds, it holds from all later positions.
    universal: bool,
    /// It speaks of the first state alone.
    of_state: bool,
    /// Its truth in every deadlock, if that is known and every run ends in one.
    at_end: Option<bool>,
}

/// The formulas of some questions, with all their parts.
pub struct Formulas {
    formulas: IndexSet<Formula>,
    traits: Vec<Traits>,
    negations: FxHashMap<FormulaId, FormulaId>,
    atoms: IndexSet<Atom>,
    conditions: IndexSet<Expr>,
    /// How the user wrote each `some` or `every`, and whether that is the atom's negation.
    written: FxHashMap<AtomId, (Expr, bool)>,
    /// If every run ends in a deadlock, the truth of each condition there.
    ending: Option<Vec<Option<bool>>>,
}

/// Whether its truth depends on which run is taken, and not only on the state.
pub fn is_about_a_run(formula: &Expr) -> bool {
    match formula.op() {
        Op::Temporal(Temporal::Some | Temporal::Every, _) | Op::Measure(_) => false,
        Op::Temporal(..) | Op::Fires(_) => true,
        _ => formula.reads_runs() && formula.args().iter().any(is_about_a_run),
    }
}

impl Default for Formulas {
    fn default() -> Formulas {
        let (formulas, traits, negations, atoms, conditions, written, ending) = Default::default();
        let mut all = Formulas { formulas, traits, negations, atoms, conditions, written, ending };
        all.intern(Formula::And(Vec::new()));
        all.intern(Formula::Or(Vec::new()));
        all
    }
}

impl std::ops::Index<FormulaId> for Formulas {
    type Output = Formula;

    fn index(&self, id: FormulaId) -> &Formula {
        &self.formulas[id.index()]
    }
}

impl Formulas {
    pub const TRUE: FormulaId = FormulaId(0);
    pub const FALSE: FormulaId = FormulaId(1);

    pub fn atom(&self, id: AtomId) -> &Atom {
        &self.atoms[id.index()]
    }

    pub fn conditions(&self) -> impl ExactSizeIterator<Item = &Expr> {
        self.conditions.iter()
    }

    pub fn position_of(&self, condition: &Expr) -> Option<usize> {
        self.conditions.get_index_of(condition)
    }

    /// `ending` says that every run ends in a deadlock, and tells of the conditions there.
    pub fn with_only_conditions(&self, ending: Option<Vec<Option<bool>>>) -> Formulas {
        Formulas { conditions: self.conditions.clone(), ending, ..Formulas::default() }
    }

    /// A formula's truth on runs along which its parts keep theirs. `atom` gives those of all but `some`.
    fn steady(
        &self,
        formula: &Formula,
        atom: impl Fn(&Atom) -> Option<bool>,
        part: impl Fn(FormulaId) -> Option<bool>,
    ) -> Option<bool> {
        match formula {
            Formula::Literal(id, wanted) => match self.atom(*id) {
                Atom::Some(inner) => part(*inner),
                other => atom(other),
            }
            .map(|truth| truth == *wanted),
            Formula::And(parts) | Formula::Or(parts) => {
                let (truths, decisive) =
                    (parts.iter().map(|it| part(*it)).collect_vec(), matches!(formula, Formula::Or(_)));
                if truths.contains(&Some(decisive)) {
                    Some(decisive)
                } else {
                    (!truths.contains(&None)).then_some(!decisive)
                }
            }
            Formula::Next(last) | Formula::Until(_, last) | Formula::Release(_, last) => part(*last),
        }
    }

    /// Its truth, if that follows from the conditions that keep theirs for ever.
    pub(crate) fn lasting(&self, formula: FormulaId, conditions: &[Option<bool>]) -> Option<bool> {
        let atom = |atom: &Atom| if let Atom::State(position) = atom { conditions[*position] } else { None };
        self.steady(&self[formula], atom, |part| pnc_net::deep(|| self.lasting(part, conditions)))
    }

    pub fn condition(&self, position: usize) -> &Expr {
        &self.conditions[position]
    }

    pub(crate) fn written(&self, atom: AtomId) -> Option<&(Expr, bool)> {
        self.written.get(&atom)
    }

    /// A formula and all its parts, those inside a `some` too.
    pub fn parts(&self, formula: FormulaId) -> IndexSet<FormulaId> {
        let (mut parts, mut next) = (IndexSet::from([formula]), 0);
        while let Some(&part) = parts.get_index(next) {
            next += 1;
            match &self[part] {
                Formula::Literal(atom, _) => {
                    parts.extend(if let Atom::Some(inner) = self.atom(*atom) { Some(*inner) } else { None })
                }
                Formula::And(operands) | Formula::Or(operands) => parts.extend(operands),
                Formula::Next(operand) => drop(parts.insert(*operand)),
                Formula::Until(left, right) | Formula::Release(left, right) => parts.extend([left, right]),
            }
        }
        parts
    }

    pub fn atoms_of(&self, formula: FormulaId) -> impl Iterator<Item = &Atom> {
        self.parts(formula).into_iter().filter_map(|part| {
            if let Formula::Literal(atom, _) = self[part] { Some(self.atom(atom)) } else { None }
        })
    }

    /// Reads an expression that has only `not`, `and`, `or` and temporal operators above its conditions.
    /// `known` tells of a condition that has the same truth in every reachable state.
    pub fn read(&mut self, expr: &Expr, known: &dyn Fn(&Expr) -> Option<bool>) -> Result<FormulaId, Stop> {
        let mut operand = |position: usize| pnc_net::deep(|| self.read(expr.arg(position), known));
        Ok(match expr.op() {
            Op::Not => {
                let operand = operand(0)?;
                self.not(operand)
            }
            _ if !expr.reads_runs() => {
                match expr.value().map(|value| value.is_true()).or_else(|| known(expr)) {
                    Some(truth) => {
                        if truth {
                            Formulas::TRUE
                        } else {
                            Formulas::FALSE
                        }
                    }
                    None => {
                        let position = self.conditions.insert_full(expr.clone()).0;
                        self.literal(Atom::State(position))
                    }
                }
            }
            Op::Fires(_)
                if expr.args().iter().all(|argument| !argument.reads_state() && !argument.may_fault()) =>
            {
                self.literal(Atom::Step(expr.clone()))
            }
            Op::And | Op::Or => {
                let (of_runs, of_state): (Vec<Expr>, Vec<Expr>) =
                    expr.args().iter().cloned().partition(Expr::reads_runs);
                let operands = of_runs.into_iter().chain([Expr::logic(expr.op().clone(), of_state)]);
                let operands =
                    operands.map(|operand| pnc_net::deep(|| self.read(&operand, known))).try_collect()?;
                self.junction(*expr.op() == Op::And, operands)
            }
            Op::Temporal(operator, None) => {
                let (first, last) = (operand(0)?, operand(expr.args().len() - 1)?);
                match operator {
                    Temporal::Next => self.next(last),
                    Temporal::Until => self.until(first, last),
                    Temporal::Eventually => self.until(Formulas::TRUE, last),
                    Temporal::Always => self.release(Formulas::FALSE, last),
                    Temporal::Some => self.quantified(last, expr, false),
                    Temporal::Every => {
                        let broken = self.not(last);
                        let some = self.quantified(broken, expr, true);
                        self.not(some)
                    }
                }
            }
            _ => return Err(Stop::beyond("a temporal formula holds a part that no chosen engine decides")),
        })
    }

    fn quantified(&mut self, formula: FormulaId, written: &Expr, negated: bool) -> FormulaId {
        let some = self.some(formula);
        if let Formula::Literal(atom, true) = self[some]
            && some != formula
        {
            self.written.entry(atom).or_insert((written.clone(), negated));
        }
        some
    }

    fn intern(&mut self, formula: Formula) -> FormulaId {
        let (position, new) = self.formulas.insert_full(formula);
        if new {
            let of = |id: &FormulaId| self.traits[id.index()];
            let atom = |atom: &Atom| match (atom, self.ending.as_ref()?) {
                (Atom::State(position), truths) => *truths.get(*position)?,
                _ => Some(false),
            };
            let at_end = self.steady(&self.formulas[position], atom, |part| of(&part).at_end);
            let traits = match &self.formulas[position] {
                Formula::Literal(atom, _) => Traits {
                    eventual: false,
                    universal: false,
                    of_state: !matches!(self.atom(*atom), Atom::Step(_)),
                    at_end,
                },
                Formula::And(parts) | Formula::Or(parts) => Traits {
                    eventual: parts.iter().all(|part| of(part).eventual),
                    universal: parts.iter().all(|part| of(part).universal),
                    of_state: parts.iter().all(|part| of(part).of_state),
                    at_end,
                },
                Formula::Next(part) => Traits { of_state: false, ..of(part) },
                Formula::Until(left, right) => Traits {
                    eventual: *left == Formulas::TRUE,
                    universal: of(right).universal,
                    of_state: false,
                    at_end,
                },
                Formula::Release(left, right) => Traits {
                    universal: *left == Formulas::FALSE,
                    eventual: of(right).eventual,
                    of_state: false,
                    at_end,
                },
            };
            self.traits.push(traits);
        }
        FormulaId::at(position)
    }

    pub fn literal(&mut self, atom: Atom) -> FormulaId {
        let atom = AtomId::at(self.atoms.insert_full(atom).0);
        self.intern(Formula::Literal(atom, true))
    }

    pub fn not(&mut self, formula: FormulaId) -> FormulaId {
        if let Some(&known) = self.negations.get(&formula) {
            return known;
        }
        let original = self[formula].clone();
        let mut not = |part: &FormulaId| pnc_net::deep(|| self.not(*part));
        let dual = match &original {
            Formula::Literal(atom, truth) => Formula::Literal(*atom, !truth),
            Formula::And(parts) => Formula::Or(parts.iter().map(not).sorted().collect()),
            Formula::Or(parts) => Formula::And(parts.iter().map(not).sorted().collect()),
            Formula::Next(part) => Formula::Next(not(part)),
            Formula::Until(left, right) => Formula::Release(not(left), not(right)),
            Formula::Release(left, right) => Formula::Until(not(left), not(right)),
        };
        let negation = self.intern(dual);
        self.negations.extend([(formula, negation), (negation, formula)]);
        negation
    }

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
    pub(crate) fn implies(&self, premise: FormulaId, conclusion: FormulaId, depth: u32) -> bool {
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
