//! Formulas about a run, in negation normal form, with all equal parts shared.

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_net::Expr;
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
pub(crate) struct Traits {
    /// If it holds from some position on, it holds from all earlier ones.
    pub eventual: bool,
    /// If it holds, it holds from all later positions.
    pub universal: bool,
    /// It speaks of the first state alone.
    pub of_state: bool,
    /// Its truth in every deadlock, if that is known and every run ends in one.
    pub at_end: Option<bool>,
}

/// The formulas of some questions, with all their parts.
pub struct Formulas {
    formulas: IndexSet<Formula>,
    pub(crate) traits: Vec<Traits>,
    negations: FxHashMap<FormulaId, FormulaId>,
    atoms: IndexSet<Atom>,
    pub(crate) conditions: IndexSet<Expr>,
    /// How the user wrote each `some` or `every`, and whether that is the atom's negation.
    pub(crate) written: FxHashMap<AtomId, (Expr, bool)>,
    /// If every run ends in a deadlock, the truth of each condition there.
    ending: Option<Vec<Option<bool>>>,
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

    pub(crate) fn intern(&mut self, formula: Formula) -> FormulaId {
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
}
