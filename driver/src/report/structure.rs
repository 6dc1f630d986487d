//! The part of a report that `pnc inspect` fills.

use pnc_core::Stop;
use serde::{Deserialize, Serialize};

/// What the arcs tell without a search.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Structure {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unfolded_places: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unfolded_transitions: Option<usize>,
    /// Why the parts speak only of numbers of tokens, whatever their colours.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_unfolded: Option<String>,
    pub bounds: Listing,
    pub constant_places: Listing,
    pub place_invariants: Listing,
    pub transition_invariants: Listing,
    pub traps: Listing,
    pub siphons: Listing,
    pub unused: Listing,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Listing {
    pub items: Vec<String>,
    /// How many further ones there are.
    pub more: usize,
    /// Why the work on it ended early. What is listed is true all the same.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cut_short: Option<String>,
}

impl Listing {
    pub(crate) fn of<T>(
        items: impl IntoIterator<Item = T>,
        most: usize,
        show: impl FnMut(T) -> String,
    ) -> Listing {
        let mut items = items.into_iter();
        let shown = items.by_ref().take(most).map(show).collect();
        Listing { items: shown, more: items.count(), cut_short: None }
    }

    pub(crate) fn ended_by(self, end: Result<(), Stop>) -> Listing {
        Listing { cut_short: end.err().map(|stop| stop.to_string()), ..self }
    }
}
