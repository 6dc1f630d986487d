//! Finds the interchangeable values that each own their tokens alone, so that they can be counted by what
//! they own.

use std::collections::BTreeMap;

use itertools::Itertools;
use pnc_net::{PlaceId, Type};
use rustc_hash::FxHashSet;

use crate::Reduction;
use crate::fold::indexed;
use crate::roll::constant;
use crate::shape::Shape;

/// A class, and the least value of one of its blocks.
type Block = (usize, u32);

impl Reduction {
    fn folded_token(&self, (place, colour): (PlaceId, u64)) -> (PlaceId, u64) {
        let Some(folding) = &self.folding else { return (place, colour) };
        let (ty, (folded, indices)): (&Type, _) =
            (&folding.outer.place(place).ty, &folding.places[place.index()]);
        let token = indexed(indices, constant(&(ty.clone(), ty.value_at(colour))));
        let colour = token.value().and_then(|token| self.net.place(*folded).ty.index_of(token));
        (*folded, colour.expect("a folded place holds the tokens of its members"))
    }

    /// Takes all the tokens that can occur, as places and colours. For each block whose values can be counted
    /// it gives, for each value, the positions of its tokens in one order. No token has two such values.
    pub fn crowds(&self, tokens: impl Iterator<Item = (PlaceId, u64)>) -> Vec<Vec<Vec<usize>>> {
        let block_of = |class: usize, value: u64| (class, self.group.classes[class].leader(value as u32));
        let shapes = self.net.places.iter().map(|place| Shape::of(&place.ty, &self.group)).collect_vec();
        let tokens = tokens.map(|token| self.folded_token(token)).collect_vec();
        let mut rivals = FxHashSet::<(Block, Block)>::default();
        for &(place, colour) in &tokens {
            let mut atoms = Vec::new();
            shapes[place.index()].map(colour, &mut |class, value| {
                atoms.push((class, value));
                value
            });
            for (ours, theirs) in atoms.into_iter().unique().tuple_combinations() {
                let (ours, theirs) = (block_of(ours.0, ours.1), block_of(theirs.0, theirs.1));
                rivals.extend([(ours, theirs), (theirs, ours)]);
            }
        }
        let blocks = self.group.classes.iter().enumerate().flat_map(|(class, freedom)| {
            freedom.blocks().into_iter().map(move |values| ((class, values[0]), values.len()))
        });
        let mut chosen = Vec::<(Block, usize)>::new();
        for (block, size) in blocks.sorted_by_key(|(_, size)| std::cmp::Reverse(*size)) {
            let mut others = chosen.iter().map(|(other, _)| *other).chain([block]);
            if others.all(|other| !rivals.contains(&(block, other))) {
                chosen.push((block, size));
            }
        }
        let mut crowds = vec![BTreeMap::<u64, BTreeMap<(PlaceId, u64), usize>>::new(); chosen.len()];
        for (position, &(place, colour)) in tokens.iter().enumerate() {
            let mut owner = None;
            let anonymous = shapes[place.index()].map(colour, &mut |class, value| {
                let block = block_of(class, value);
                let Some(crowd) = chosen.iter().position(|(own, _)| *own == block) else { return value };
                owner = Some((crowd, value));
                block.1.into()
            });
            if let Some((crowd, value)) = owner {
                crowds[crowd].entry(value).or_default().insert((place, anonymous), position);
            }
        }
        crowds
            .into_iter()
            .filter(|members| {
                members.len() > 1 && members.values().map(|own| own.keys().collect_vec()).all_equal()
            })
            .map(|members| members.into_values().map(|own| own.into_values().collect()).collect())
            .collect()
    }
}
