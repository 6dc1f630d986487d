//! Markings as plain multisets: the encoding of a state that depends on no engine's packing.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use crate::{Limit, PlaceId, Value};

/// The most equal tokens in a place. It leaves the engines room to add counts in 64 bits.
pub const MAX_TOKENS: u64 = 1 << 52;

/// A multiset of tokens. Cloning it is cheap.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bag(Option<Arc<BTreeMap<Value, u64>>>);

impl Bag {
    pub fn of(token: Value, count: u64) -> Result<Bag, Limit> {
        let mut bag = Bag::default();
        bag.add(token, count).map(|()| bag)
    }

    /// Many tokens at once, in linear time if they come in order. Equal ones add up.
    pub fn from_counts(mut tokens: Vec<(Value, u64)>) -> Result<Bag, Limit> {
        tokens.retain(|(_, count)| *count > 0);
        tokens.sort_unstable();
        tokens.dedup_by(|(token, count), (kept, total)| {
            if token == kept {
                *total = total.saturating_add(*count);
            }
            token == kept
        });
        if tokens.iter().any(|(_, count)| *count > MAX_TOKENS) {
            return Err(Limit::Tokens);
        }
        Ok(Bag((!tokens.is_empty()).then(|| Arc::new(tokens.into_iter().collect()))))
    }

    pub fn count(&self, token: &Value) -> u64 {
        self.0.as_ref().and_then(|counts| counts.get(token)).copied().unwrap_or(0)
    }

    pub fn total(&self) -> u128 {
        self.iter().map(|(_, count)| u128::from(count)).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Each different token, in order, with its count.
    pub fn iter(&self) -> impl Iterator<Item = (&Value, u64)> {
        self.0.iter().flat_map(|counts| counts.iter()).map(|(token, &count)| (token, count))
    }

    /// Each different token once: in order from this one on, and then those before it.
    pub fn round_from<'a>(&'a self, first: Option<&'a Value>) -> impl Iterator<Item = &'a Value> {
        let (from, to) = first.map_or((Bound::Unbounded, None), |it| (Bound::Included(it), Some(it)));
        let later = self.0.iter().flat_map(move |counts| counts.range((from, Bound::Unbounded)));
        let earlier = self.0.iter().zip(to).flat_map(|(counts, to)| counts.range(..to));
        later.chain(earlier).map(|(token, _)| token)
    }

    pub fn add(&mut self, token: Value, count: u64) -> Result<(), Limit> {
        let total = self.count(&token).saturating_add(count);
        if total > MAX_TOKENS {
            return Err(Limit::Tokens);
        }
        if count > 0 {
            Arc::make_mut(self.0.get_or_insert_default()).insert(token, total);
        }
        Ok(())
    }

    /// Removes tokens that are known to be there.
    pub fn remove(&mut self, token: &Value, count: u64) {
        let left = self.count(token).checked_sub(count).expect("only tokens that are there are taken");
        let Some(counts) = self.0.as_mut().map(Arc::make_mut) else { return };
        if left > 0 {
            counts.insert(token.clone(), left);
        } else if counts.remove(token).is_some() && counts.is_empty() {
            self.0 = None;
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Marking(Vec<Bag>);

/// What one firing does to a marking, in the order of the fields.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Change {
    pub taken: BTreeMap<PlaceId, Bag>,
    pub reset: Vec<PlaceId>,
    pub put: BTreeMap<PlaceId, Bag>,
}

impl Change {
    /// The places that it may alter, in order.
    pub fn places(&self) -> Vec<PlaceId> {
        let mut places: Vec<PlaceId> =
            self.taken.keys().chain(&self.reset).chain(self.put.keys()).copied().collect();
        places.sort_unstable();
        places.dedup();
        places
    }

    /// The tokens of one place afterwards.
    pub fn applied_to(&self, place: PlaceId, mut bag: Bag) -> Result<Bag, Limit> {
        for (token, count) in self.taken.get(&place).into_iter().flat_map(Bag::iter) {
            bag.remove(token, count);
        }
        if self.reset.contains(&place) {
            bag = Bag::default();
        }
        for (token, count) in self.put.get(&place).into_iter().flat_map(Bag::iter) {
            bag.add(token.clone(), count)?;
        }
        Ok(bag)
    }
}

impl Marking {
    pub fn bag(&self, place: PlaceId) -> &Bag {
        &self.0[place.index()]
    }

    pub fn bag_mut(&mut self, place: PlaceId) -> &mut Bag {
        &mut self.0[place.index()]
    }

    pub fn bags(&self) -> impl Iterator<Item = (PlaceId, &Bag)> {
        PlaceId::up_to(self.0.len()).zip(&self.0)
    }

    pub fn apply(&mut self, change: &Change) -> Result<(), Limit> {
        for place in change.places() {
            let bag = self.bag_mut(place);
            *bag = change.applied_to(place, std::mem::take(bag))?;
        }
        Ok(())
    }

    /// Becomes another marking, but keeps each bag that stays the same, which its clones then share.
    pub fn move_to(&mut self, next: Marking) {
        self.0.iter_mut().zip(next.0).filter(|(own, new)| *own != new).for_each(|(own, new)| *own = new);
    }

    pub fn after(&self, change: &Change) -> Result<Marking, Limit> {
        let mut next = self.clone();
        next.apply(change).map(|()| next)
    }
}

impl FromIterator<Bag> for Marking {
    fn from_iter<I: IntoIterator<Item = Bag>>(bags: I) -> Marking {
        Marking(bags.into_iter().collect())
    }
}
