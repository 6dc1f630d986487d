//! The places and transitions of a net, by what the user calls them.

use itertools::Itertools;
use pnc_net::{Net, PlaceId, TransitionId};
use rustc_hash::FxHashMap;

/// Each name of each place that the model declares.
pub(crate) fn place_names(net: &Net) -> impl Iterator<Item = (String, PlaceId)> {
    let declared =
        net.place_ids().filter(|&id| net.narration.as_ref().is_none_or(|it| id < it.first_generated_place));
    declared.flat_map(move |id| {
        [&net.place(id).origin].into_iter().chain(&net.place(id).aliases).map(move |it| (net.path(it), id))
    })
}

pub(crate) struct Transitions {
    names: Vec<String>,
    selected: FxHashMap<String, Vec<TransitionId>>,
}

impl Transitions {
    pub fn of(net: &Net) -> Transitions {
        let (mut names, mut selected) = (Vec::new(), FxHashMap::<_, Vec<_>>::default());
        for id in net.transition_ids() {
            let parts = net.transition(id).roles.iter().map(|role| net.label_name(role.label));
            let own = parts.chain([net.transition_name(id)]).collect_vec();
            for selector in own.iter().flat_map(|name| pnc_driver::properties::selectors(name)).unique() {
                selected.entry(selector.to_owned()).or_default().push(id);
            }
            names.extend(own);
        }
        Transitions { names, selected }
    }

    /// Those that have a name, or a part with that name.
    pub fn called(&self, name: &str) -> Result<&[TransitionId], String> {
        self.selected.get(name).map(Vec::as_slice).ok_or_else(|| {
            let hint = pnc_source::closest(name, &self.names).map(|it| format!("; did you mean `{it}`?"));
            format!("there is no transition `{name}`{}", hint.unwrap_or_default())
        })
    }
}
