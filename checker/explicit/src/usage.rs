//! What a place has been seen to hold, from which its format is chosen.

use std::ops::RangeInclusive;

use itertools::Itertools;
use pnc_net::{Bag, Type};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Usage {
    /// The highest count of one token.
    pub most: u64,
    /// For each number of first columns, the most different tokens that agreed on those.
    sharing: Vec<u64>,
    /// For each number of first columns, how many colours agree on those.
    spans: Vec<u64>,
    /// How many first columns its format may have as the key.
    pub key_columns: RangeInclusive<usize>,
}

/// The number of each token in its type, with its count.
pub fn colours(ty: &Type, bag: &Bag) -> Vec<(u64, u64)> {
    bag.iter()
        .map(|(token, count)| (ty.index_of(token).expect("a token has its place's type"), count))
        .collect()
}

impl Usage {
    pub fn new(ty: &Type) -> Usage {
        let sizes = pnc_plan::sizes(ty);
        let spans = (0..sizes.len()).map(|columns| sizes[columns..].iter().product()).collect_vec();
        Usage { most: 0, sharing: vec![0; spans.len()], key_columns: 0..=spans.len(), spans }
    }

    pub fn per_key(&self, key_columns: usize) -> u64 {
        self.sharing.get(key_columns).copied().unwrap_or(1)
    }

    pub fn is_coloured(&self) -> bool {
        !self.spans.is_empty()
    }

    pub fn observe(&mut self, tokens: &mut [(u64, u64)]) {
        tokens.sort_unstable();
        self.most = tokens.iter().fold(self.most, |most, &(_, count)| most.max(count));
        for (sharing, span) in
            self.sharing.iter_mut().zip(&self.spans).filter(|(sharing, _)| **sharing < tokens.len() as u64)
        {
            *sharing = tokens
                .chunk_by(|a, b| a.0 / span == b.0 / span)
                .fold(*sharing, |most, same| most.max(same.len() as u64));
        }
    }

    /// It rises whenever an observation changes anything.
    pub fn extent(&self) -> u64 {
        self.most + self.sharing.iter().sum::<u64>()
    }

    /// With room to spare, for scouting ahead.
    pub fn generous(&self) -> Usage {
        let most = (self.most.max(1) * 16).min(pnc_net::MAX_TOKENS);
        Usage { most, sharing: self.sharing.iter().map(|sharing| sharing * 4 + 4).collect(), ..self.clone() }
    }

    /// Where it has passed `before` by a little, it is likely to go on. Doubling keeps the repackings few.
    pub fn expect_growth(&mut self, before: &Usage, times_outgrown: u32) {
        if times_outgrown >= 2 && self.most > before.most {
            self.most = self.most.max(before.most.saturating_mul(2)).min(pnc_net::MAX_TOKENS);
        }
        for (sharing, before) in self
            .sharing
            .iter_mut()
            .zip(&before.sharing)
            .filter(|(now, before)| times_outgrown >= 2 && **now > **before)
        {
            *sharing = (*sharing).max(before + before / 2);
        }
    }

    /// A rough number of tokens.
    pub fn size(&self) -> u64 {
        self.most.saturating_mul(self.per_key(0))
    }
}
