//! Counts the states of a net that another one stands for by counting its members.
//!
//! A marking that has `n1`, `n2`, ... members of each kind stands for their multinomial coefficient of states.

use std::ops::Range;

use dashu_int::UBig;
use itertools::Itertools;
use pnc_core::{Control, Stop};
use pnc_ground::{CellId, Draft};
use rustc_hash::FxHashMap;

use crate::Reached;
use crate::forest::{ANY, Computed, EMPTY, END, Edge, Set};
use crate::image::Workshop;

/// All factorials up to the number of members are kept, in about its square of bytes.
const MOST_MEMBERS: i64 = 10_000;

struct Arranger<'a> {
    counters: &'a [Range<usize>],
    factorials: Vec<UBig>,
    binomials: FxHashMap<(usize, usize), UBig>,
    /// For each node, the states that its paths stand for, and the members of each crowd on any of them.
    known: FxHashMap<Set, (UBig, Vec<usize>)>,
}

impl Arranger<'_> {
    fn crowd_of(&self, cell: CellId) -> Option<usize> {
        self.counters.iter().position(|counters| counters.contains(&cell.index()))
    }

    /// In how many ways so many can be chosen from those and the others.
    fn choices(&mut self, chosen: usize, others: usize) -> &UBig {
        let of = &self.factorials;
        self.binomials
            .entry((chosen, others))
            .or_insert_with(|| &of[chosen + others] / (&of[chosen] * &of[others]))
    }

    /// All markings of the set must have the same numbers of members.
    fn states(&mut self, set: Set, shop: &mut Workshop) -> Computed<&UBig> {
        if !self.known.contains_key(&set) {
            shop.forest.spend(16 * shop.forest.span(set).len())?;
            let (mut total, mut members) = (UBig::ZERO, Vec::new());
            for position in shop.forest.span(set) {
                let Edge { value, child } = shop.forest.edge(position);
                let mut states = self.states(child, shop)?.clone();
                members.clone_from(&self.known[&child].1);
                for &(cell, count) in shop.levels.holding(shop.forest.level(set), value) {
                    if let Some(crowd) = self.crowd_of(cell) {
                        states *= self.choices(count as usize, members[crowd]);
                        members[crowd] += count as usize;
                    }
                }
                total += states;
            }
            self.known.insert(set, (total, members));
        }
        Ok(&self.known[&set].0)
    }
}

impl Reached {
    /// The states and the firings of the other net. Each range has the counters of one crowd, and an action
    /// needs of them just the members that it moves.
    pub fn count_arrangements(
        &mut self,
        counters: &[Range<usize>],
        control: &Control,
    ) -> Result<(UBig, UBig), Stop> {
        let ground = self.ground.clone();
        let sizes = counters
            .iter()
            .map(|counters| ground.initial[counters.clone()].iter().sum::<i64>())
            .collect_vec();
        let most = sizes.iter().copied().max().filter(|&most| most <= MOST_MEMBERS);
        let most =
            most.ok_or_else(|| Stop::beyond("there are too many members to count their arrangements"))?;
        control.ensure_room((most * most) as u64)?;
        let factorials = (0..=most as u64).scan(UBig::ONE, |product, factor| {
            *product *= factor.max(1);
            Some(product.clone())
        });
        let known = [(EMPTY, UBig::ZERO), (END, UBig::ONE)]
            .map(|(set, states)| (set, (states, vec![0; sizes.len()])));
        let (factorials, known) = (factorials.collect(), known.into_iter().collect());
        let mut arranger = Arranger { counters, factorials, binomials: FxHashMap::default(), known };
        self.attempt(control, |this| {
            let mut firings = UBig::ZERO;
            for (_, action) in ground.actions().filter(|(_, action)| !action.faults) {
                // The members that it moves are chosen first, and the others are arranged without them.
                let (mut left, mut choices) = (sizes.clone(), UBig::ONE);
                let mut taking =
                    Draft { resets: Default::default(), effects: Default::default(), ..action.to_draft() };
                for &(cell, count) in action.needs {
                    if let Some(crowd) = arranger.crowd_of(cell) {
                        left[crowd] -= count;
                        choices *= arranger.choices(count as usize, left[crowd] as usize);
                        taking.effects.push((cell, -count));
                    }
                }
                let chain = this.shop.levels.split(taking.view());
                let relation = this.shop.relations.of([&chain].into_iter(), false);
                let others = this.shop.image(this.free_for(action.priority), relation, ANY)?;
                firings += choices * arranger.states(others, &mut this.shop)?;
            }
            Ok((arranger.states(this.all, &mut this.shop)?.clone(), firings))
        })
    }
}
