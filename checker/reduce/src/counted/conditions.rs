//! Poses the aims on a net that counts its members.

use itertools::Itertools;
use pnc_ground::{Aim, CellId, Circuit, Linear, Lit, Node, NodeId, Problem, Way, Weight};
use rustc_hash::FxHashMap;

use super::crowds::{Member, Members, are_first, few};
use super::{Counted, Kind};

const MOST_CASES: usize = 100_000;

/// Some members, each with its kind and the counter of that.
type Case<'a> = [(Member, (CellId, &'a Kind))];

struct Poser<'a> {
    counted: &'a Counted,
    old: &'a Circuit,
    new: Circuit,
    /// For each node, the members that it singles out, unless they are too many.
    named: Vec<Option<Members>>,
    /// For each node, whether all permutations of members leave it as it is.
    is_even: Vec<bool>,
    posed: FxHashMap<NodeId, Option<Lit>>,
}

impl Counted {
    /// Those aims of the other net that have a form on this one, with deadlock spelt out. A condition must
    /// treat all members alike.
    pub fn problem(&self, old: &Problem) -> Problem {
        let nodes = NodeId::up_to(old.circuit.node_count()).map(Lit::from).collect_vec();
        let (mut is_even, mut images) = (vec![true; nodes.len()], old.circuit.clone());
        for image in self.crowds.generators() {
            let copies = old.circuit.copy(&nodes, &mut images, |into, _, leaf| match leaf {
                Node::AtMost(sum, bound) => {
                    into.at_most(sum.iter().map(|&(cell, by)| (image(cell), by)).collect(), *bound)
                }
                other => into.adopt(other),
            });
            is_even
                .iter_mut()
                .zip(nodes.iter().zip(copies))
                .for_each(|(even, (node, copy))| *even &= *node == copy);
        }
        let mut named = Vec::<Option<Members>>::new();
        for node in &nodes {
            named.push(match &old.circuit[node.node()] {
                _ if is_even[node.node().index()] => Some(Members::new()),
                Node::AtMost(sum, _) => self.named_in(sum),
                Node::And(parts) => joined(parts.iter().map(|part| named[part.node().index()].clone())),
                Node::Deadlock => Some(Members::new()),
            });
        }
        let (new, posed) = Default::default();
        let mut poser = Poser { counted: self, old: &old.circuit, new, named, is_even, posed };
        let aims = old.aims.iter().filter_map(|aim| poser.aim(aim)).collect();
        Problem { ground: self.ground.clone(), circuit: poser.new, aims }.without_deadlock()
    }

    fn named_in(&self, sum: &[Weight]) -> Option<Members> {
        let mut own = sum.to_vec();
        self.crowds.extract_common(&mut own);
        few(own.into_iter().filter_map(|(cell, _)| Some(self.crowds.owner(cell)?.0)))
    }

    /// A sum where the members that it singles out are of certain kinds: what varies, and what does not.
    fn sum(&self, sum: &[Weight], case: &Case) -> Option<(Linear, i64)> {
        let (mut own, mut varying, mut constant) = (sum.to_vec(), Linear::new(), 0i64);
        for (cell, by) in self.crowds.extract_common(&mut own) {
            for (counter, held) in self.holders(cell) {
                varying.push((counter, by.checked_mul(held).filter(|it| it.abs() < 1 << 40)?));
            }
        }
        for (cell, by) in own {
            if let Some((member, slot)) = self.crowds.owner(cell) {
                let (_, (_, kind)) = case.iter().find(|(own, _)| *own == member)?;
                constant = constant.checked_add(by.checked_mul(kind[slot])?)?;
            } else {
                varying.push((self.shared[cell.index()]?, by));
            }
        }
        pnc_ground::combine(&mut varying, |a, b| a + b);
        varying.retain(|(_, by)| *by != 0);
        Some((varying, constant))
    }
}

fn joined(each: impl Iterator<Item = Option<Members>>) -> Option<Members> {
    few(each.collect::<Option<Vec<_>>>()?.into_iter().flatten())
}

impl Poser<'_> {
    /// The reachable markings are the same under any permutation, so some members score what any can.
    fn aim(&mut self, aim: &Aim) -> Option<Aim> {
        let (counted, mut ways) = (self.counted, Vec::new());
        for Way { condition, sum, rest } in &aim.ways {
            let members =
                joined([self.named[condition.node().index()].clone(), counted.named_in(sum)].into_iter())?;
            // The way to a lone condition is shown, and must lead to the very members that it names.
            if aim.ways.len() == 1 && !members.is_empty() {
                return None;
            }
            ways.extend(self.in_each_case(&members, |this, case, occurs| {
                let (holds, (sum, constant)) = (this.condition(*condition, case)?, counted.sum(sum, case)?);
                Some(Way { condition: this.new.and([occurs, holds]), sum, rest: rest + i128::from(constant) })
            })?);
        }
        Some(Aim { id: aim.id, ways: ways.into_iter().unique().collect() })
    }

    /// Goes through the kinds that some members can be of, each time with the condition that there are such.
    fn in_each_case<T>(
        &mut self,
        members: &[Member],
        work: impl Fn(&mut Self, &Case, Lit) -> Option<T>,
    ) -> Option<Vec<T>> {
        let counted = self.counted;
        let cases = members.iter().map(|member| counted.kinds[member.crowd].len()).product::<usize>();
        let choices =
            members.iter().map(|&member| counted.kinds_of(member.crowd).map(move |kind| (member, kind)));
        let one = |case: Vec<_>| {
            let counters = case.iter().map(|&(_, (counter, _))| counter).sorted_unstable().dedup_with_count();
            let enough =
                counters.map(|(count, counter)| self.new.at_least([(counter, 1)].into(), count as i64));
            let enough = enough.collect_vec();
            let occurs = self.new.and(enough);
            work(self, &case, occurs)
        };
        (cases <= MOST_CASES).then(|| choices.multi_cartesian_product().map(one).collect())?
    }

    /// The case must have all the members that the condition singles out.
    fn condition(&mut self, condition: Lit, case: &Case) -> Option<Lit> {
        let (node, old) = (condition.node(), self.old);
        let is_even = self.is_even[node.index()];
        let posed = match &old[node] {
            _ if let Some(known) = self.posed.get(&node) => *known,
            Node::Deadlock => Some(self.new.deadlock()),
            Node::AtMost(sum, bound) => self.counted.sum(sum, case).and_then(|(sum, constant)| {
                Some(self.new.at_most(sum, bound.checked_sub(constant).filter(|it| it.abs() < 1 << 62)?))
            }),
            Node::And(parts) => {
                let part =
                    |&part: &Lit| if is_even { self.for_all(part) } else { self.condition(part, case) };
                parts.iter().map(part).collect::<Option<Vec<_>>>().map(|parts| self.new.and(parts))
            }
        };
        if is_even {
            self.posed.insert(node, posed);
        }
        Some(posed?.negated_if(condition.is_negated()))
    }

    /// A part of an even `and` holds for all members, and its images among the other parts add nothing.
    fn for_all(&mut self, part: Lit) -> Option<Lit> {
        let members = self.named[part.node().index()].clone()?;
        if !are_first(&members) {
            return Some(Lit::TRUE);
        }
        let cases = self.in_each_case(&members, |this, case, occurs| {
            let holds = this.condition(part, case)?;
            Some(this.new.or([!occurs, holds]))
        })?;
        Some(self.new.and(cases))
    }
}
