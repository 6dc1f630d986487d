//! Prints formulas. The formats differ only in their words.

use itertools::Itertools;
use pnc_ground::{ActionId, CellId, Circuit, Lit, Node, Weight};
use pnc_net::deep;

use super::Formula;

/// A sum with no negative number in it, as some tools have none.
pub struct Side {
    pub terms: Vec<Weight>,
    pub constant: i64,
}

/// Each operator has the text before its operands, perhaps that between them, and that after them.
pub struct Notation<'a> {
    pub circuit: &'a Circuit,
    /// False and true.
    pub truths: [&'a str; 2],
    pub deadlock: &'a str,
    pub not: [&'a str; 2],
    pub and: [&'a str; 3],
    pub or: [&'a str; 3],
    pub next: [&'a str; 2],
    pub always: [&'a str; 2],
    pub eventually: [&'a str; 2],
    pub until: [&'a str; 3],
    pub every: [&'a str; 2],
    pub some: [&'a str; 2],
    pub at_most: &'a dyn Fn(&Side, &Side) -> String,
    pub fires: &'a dyn Fn(&[ActionId]) -> String,
    /// What stands for a condition, if it is not to be spelt out.
    pub abbreviation: &'a dyn Fn(Lit) -> Option<String>,
}

impl<'a> Notation<'a> {
    /// With the connectives of C, and a letter for each temporal operator.
    pub fn usual(circuit: &'a Circuit, at_most: &'a dyn Fn(&Side, &Side) -> String) -> Notation<'a> {
        Notation {
            circuit,
            truths: ["false", "true"],
            deadlock: "deadlock",
            not: ["(!", ")"],
            and: ["(", " && ", ")"],
            or: ["(", " || ", ")"],
            next: ["(X ", ")"],
            always: ["(G ", ")"],
            eventually: ["(F ", ")"],
            until: ["(", " U ", ")"],
            every: ["(A ", ")"],
            some: ["(E ", ")"],
            at_most,
            fires: &|_| unreachable!("a claim speaks of steps only where the format can"),
            abbreviation: &|_| None,
        }
    }

    pub fn text(&self, formula: &Formula) -> String {
        let mut text = String::new();
        self.formula(&mut text, formula);
        text
    }

    /// An LTL formula, with the quantifier that says that it is about all runs.
    pub fn of_all_runs(&self, formula: &Formula) -> String {
        [self.every[0], &self.text(formula), self.every[1]].concat()
    }

    /// A condition in full, even if it has an abbreviation.
    pub fn definition(&self, condition: Lit) -> String {
        let mut text = String::new();
        self.spell(&mut text, condition);
        text
    }

    fn formula(&self, text: &mut String, formula: &Formula) {
        let unary = |[before, after]: [&'a str; 2]| [before, "", after];
        let words = match formula {
            Formula::State(condition) => return self.condition(text, *condition),
            Formula::Fires(actions) => return text.push_str(&(self.fires)(actions)),
            Formula::Not(_) => unary(self.not),
            Formula::Junction(true, _) => self.and,
            Formula::Junction(false, _) => self.or,
            Formula::Next(_) => unary(self.next),
            Formula::Always(_) => unary(self.always),
            Formula::Eventually(_) => unary(self.eventually),
            Formula::Until(_) => self.until,
            // In CTL, nothing stands between a quantifier and its operator.
            Formula::Runs(_, path) if matches!(**path, Formula::Not(_)) => {
                return enclose(text, unary(self.not), &[!formula.clone()], |text, dual| {
                    self.formula(text, dual)
                });
            }
            Formula::Runs(every, _) => unary(if *every { self.every } else { self.some }),
        };
        enclose(text, words, formula.parts(), |text, part| self.formula(text, part));
    }

    fn condition(&self, text: &mut String, condition: Lit) {
        match (self.abbreviation)(condition) {
            Some(short) => text.push_str(&short),
            None => self.spell(text, condition),
        }
    }

    fn spell(&self, text: &mut String, condition: Lit) {
        let negated = condition.is_negated();
        match &self.circuit[condition.node()] {
            Node::And(parts) if parts.is_empty() => text.push_str(self.truths[usize::from(!negated)]),
            Node::And(parts) => {
                enclose(text, if negated { self.or } else { self.and }, parts, |text, part| {
                    self.condition(text, part.negated_if(negated))
                })
            }
            Node::Deadlock if negated => text.extend([self.not[0], self.deadlock, self.not[1]]),
            Node::Deadlock => text.push_str(self.deadlock),
            Node::AtMost(sum, bound) => {
                let (sign, bound) = if negated { (-1, -bound - 1) } else { (1, *bound) };
                let side = |own: i64| Side {
                    terms: sum
                        .iter()
                        .map(|&(cell, times)| (cell, times * sign * own))
                        .filter(|it| it.1 > 0)
                        .collect(),
                    constant: (-bound * own).max(0),
                };
                text.push_str(&(self.at_most)(&side(1), &side(-1)));
            }
        }
    }
}

fn enclose<T>(
    text: &mut String,
    [before, between, after]: [&str; 3],
    parts: &[T],
    write: impl Fn(&mut String, &T),
) {
    text.push_str(before);
    for (position, part) in parts.iter().enumerate() {
        text.push_str(if position > 0 { between } else { "" });
        deep(|| write(text, part));
    }
    text.push_str(after);
}

/// `(a + 2 * b <= c + 1)`, or `(a >= 1)`.
pub fn infix(name: impl Fn(CellId) -> String) -> impl Fn(&Side, &Side) -> String {
    move |less, more| {
        let sum = |side: &Side| {
            let term = |&(cell, times): &Weight| {
                if times == 1 { name(cell) } else { format!("{times} * {}", name(cell)) }
            };
            let constant = (side.constant > 0 || side.terms.is_empty()).then(|| side.constant.to_string());
            side.terms.iter().map(term).chain(constant).join(" + ")
        };
        match less.terms.is_empty() {
            true => format!("({} >= {})", sum(more), sum(less)),
            false => format!("({} <= {})", sum(less), sum(more)),
        }
    }
}
