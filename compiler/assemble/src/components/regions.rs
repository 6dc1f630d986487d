//! Tells whether guards contradict each other, by the comparisons in them.
//!
//! The constants that a number is compared with cut its line into regions, and so does zero for the
//! difference of two. Each choice of regions is tried as if the numbers had nothing to do with each other,
//! so a contradiction may be missed, but none is invented.

use std::cmp::Ordering;

use indexmap::IndexMap;
use pnc_net::{Expr, Number, Op};

const MOST_TRIES: usize = 2000;

/// A number, the difference of two, or a condition that is not looked into.
type Term = (Expr, Option<Expr>);

enum Test {
    Not(Box<Test>),
    /// `and` if true, `or` if false.
    Junction(bool, Vec<Test>),
    /// A term by its position, a constant, and how the term may compare with that.
    Compares(usize, Number, &'static [Ordering]),
}

/// Each term, with the constants that it is compared with.
#[derive(Default)]
struct Terms(IndexMap<Term, Vec<Number>>);

/// False only if no values make all of them true. A guard that may fault rules nothing out.
pub(super) fn can_all_hold<'a>(guards: impl IntoIterator<Item = &'a Expr>) -> bool {
    let (mut terms, sound) = (Terms::default(), guards.into_iter().filter(|guard| !guard.may_fault()));
    let all = Test::Junction(true, sound.map(|guard| terms.test(guard)).collect());
    let samples: Vec<Vec<Number>> = terms.0.into_iter().map(|(term, cuts)| samples(&term, cuts)).collect();
    let mut tries = MOST_TRIES;
    search(&all, &samples, &mut Vec::new(), &mut tries)
}

fn search<'a>(
    test: &Test,
    samples: &'a [Vec<Number>],
    chosen: &mut Vec<&'a Number>,
    tries: &mut usize,
) -> bool {
    *tries = tries.saturating_sub(1);
    test.truth(chosen).unwrap_or_else(|| {
        *tries == 0
            || samples[chosen.len()].iter().any(|sample| {
                chosen.push(sample);
                let found = search(test, samples, chosen, tries);
                chosen.pop();
                found
            })
    })
}

/// A value from each region.
fn samples((left, right): &Term, mut cuts: Vec<Number>) -> Vec<Number> {
    cuts.sort();
    cuts.dedup();
    let is_integer = [left].into_iter().chain(right).all(|part| part.ty().is_integer());
    let middles = cuts.windows(2).map(|pair| &(&pair[0] + &pair[1]) * &Number::fraction(1, 2));
    let has_room = cuts.windows(2).map(|pair| !is_integer || &pair[0].floor() + &Number::ONE < pair[1]);
    let between = middles.zip(has_room).filter_map(|(middle, has_room)| has_room.then_some(middle));
    let ends = [&cuts[0] - &Number::ONE, &cuts[cuts.len() - 1] + &Number::ONE];
    cuts.iter().cloned().chain(between).chain(ends).collect()
}

impl Terms {
    fn test(&mut self, condition: &Expr) -> Test {
        use Ordering::*;
        let mut part = |part: &Expr| pnc_net::deep(|| self.test(part));
        let [forwards, backwards]: [&[Ordering]; 2] = match condition.op() {
            Op::Not => return Test::Not(part(condition.arg(0)).into()),
            Op::And | Op::Or => {
                return Test::Junction(
                    *condition.op() == Op::And,
                    condition.args().iter().map(part).collect(),
                );
            }
            Op::If if condition.arg(2).is_true() => {
                return Test::Junction(
                    false,
                    vec![part(&condition.arg(0).negated()), part(condition.arg(1))],
                );
            }
            Op::Lt => [&[Less], &[Greater]],
            Op::Le => [&[Less, Equal], &[Greater, Equal]],
            Op::Gt => [&[Greater], &[Less]],
            Op::Ge => [&[Greater, Equal], &[Less, Equal]],
            Op::Eq => [&[Equal]; 2],
            Op::Ne => [&[Less, Greater]; 2],
            _ => [&[]; 2],
        };
        let (left, right) = match condition.args() {
            [left, right] if !forwards.is_empty() && left.ty().is_number() => (left.clone(), right.clone()),
            _ => return self.compare((condition.clone(), None), Number::ZERO, &[Equal]),
        };
        let reversed = (right.clone(), Some(left.clone()));
        match (left.value().cloned(), right.value().cloned()) {
            (_, Some(cut)) => self.compare((left, None), cut.number().clone(), forwards),
            (Some(cut), _) => self.compare((right, None), cut.number().clone(), backwards),
            _ if self.0.contains_key(&reversed) => self.compare(reversed, Number::ZERO, backwards),
            _ => self.compare((left, Some(right)), Number::ZERO, forwards),
        }
    }

    fn compare(&mut self, term: Term, cut: Number, allowed: &'static [Ordering]) -> Test {
        let entry = self.0.entry(term);
        let position = entry.index();
        entry.or_default().push(cut.clone());
        Test::Compares(position, cut, allowed)
    }
}

impl Test {
    /// None while it depends on terms that have no value yet.
    fn truth(&self, chosen: &[&Number]) -> Option<bool> {
        match self {
            Test::Not(inner) => inner.truth(chosen).map(|truth| !truth),
            Test::Compares(term, cut, allowed) => Some(allowed.contains(&(*chosen.get(*term)?).cmp(cut))),
            Test::Junction(is_and, parts) => {
                let mut whole = Some(*is_and);
                for part in parts {
                    match pnc_net::deep(|| part.truth(chosen)) {
                        Some(truth) if truth != *is_and => return Some(truth),
                        Some(_) => {}
                        None => whole = None,
                    }
                }
                whole
            }
        }
    }
}
