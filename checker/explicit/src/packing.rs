//! The tokens and the bits of packed states, for a model that rewrites them.

use std::sync::Arc;

use pnc_net::PlaceId;

use crate::compiled::Compiled;

/// Some adjacent bits of one word of a state.
#[derive(Clone, Copy, Debug)]
pub struct Bits {
    pub word: usize,
    pub shift: u32,
    pub width: u32,
}

/// One layout of a model. It stays the same when the model is widened.
#[derive(Clone)]
pub struct Packing(pub(crate) Arc<Compiled>);

impl Packing {
    /// The same text only for the same layout.
    pub fn outline(&self) -> String {
        format!("{:?}", self.0.layout.shelves)
    }

    /// Whether the place is part of a state. One that never changes is not.
    pub fn holds(&self, place: PlaceId) -> bool {
        !self.0.layout.shelf(place).constant
    }

    /// Visits each colour in a place of the state, with its count.
    #[inline]
    pub fn tokens(&self, place: PlaceId, state: &[u64], visit: impl FnMut(u64, u64)) {
        self.0.layout.shelf(place).tokens(state, visit);
    }

    /// Gives a place of the state these colours and counts, and says whether they fit.
    #[inline]
    pub fn write(&self, place: PlaceId, tokens: &mut [(u64, u64)], state: &mut [u64]) -> bool {
        self.0.layout.shelf(place).replace(state, tokens)
    }

    /// The fields of the tokens that have a value in a column, if that column is part of the key.
    pub fn fields(&self, place: PlaceId, column: usize, value: u64) -> Option<impl Iterator<Item = Bits>> {
        let shelf = self.0.layout.shelf(place);
        let (format, sizes) = (shelf.format, pnc_plan::sizes(&self.0.common.net.place(place).ty));
        let run = sizes.get(column + 1..format.key_columns)?.iter().product::<u64>() * format.slots;
        let (before, size) = (sizes[..column].iter().product::<u64>(), sizes[column]);
        let fields = (0..before).flat_map(move |key| (0..run).map(move |at| (key * size + value) * run + at));
        Some(fields.map(move |field| Bits {
            word: shelf.word + (field / format.per_word()) as usize,
            shift: shelf.shift + (field % format.per_word()) as u32 * format.width,
            width: format.width,
        }))
    }
}
