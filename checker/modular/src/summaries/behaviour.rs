//! All that an open net can do, with each step as its surroundings see it.

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_core::{Control, Jagged, Stop};
use rustc_hash::FxBuildHasher;

use crate::signs::{Sign, Tokens, Unfolded, count, fired, may_fault};

const MOST_STATES: usize = 500_000;

pub(crate) struct Behaviour {
    /// In order, so the hidden one is the first.
    pub signs: Vec<Sign>,
    /// For each state, its steps by their signs and their targets. It starts in the first.
    pub steps: Jagged<(u32, u32)>,
}

pub(crate) fn explore(module: &Unfolded, control: &Control) -> Result<Behaviour, Stop> {
    let own_parts = module
        .actions()
        .map(|(id, it)| (id, it.renumbered(|cell| (!module.is_shared(cell)).then_some(cell))));
    let by_need = own_parts.into_group_map_by(|(_, part)| part.needs.first().map(|(cell, _)| *cell));
    let mut states =
        IndexSet::<Tokens, FxBuildHasher>::from_iter([module.start(|cell| !module.is_shared(cell))]);
    let (mut signs, mut steps) =
        (IndexSet::<Sign, FxBuildHasher>::from_iter([Sign::default()]), Jagged::default());
    while let Some(state) = states.get_index(steps.len()).cloned() {
        control.poll()?;
        let (needs, mut found) = (state.iter().map(|(cell, _)| Some(*cell)).chain([None]), Vec::new());
        for (id, part) in needs.filter_map(|cell| by_need.get(&cell)).flatten() {
            let Some(next) = fired(&state, part.view())? else { continue };
            if part.faults {
                return Err(may_fault());
            }
            let sign = module.sign(*id, |cell| count(&next, cell) - count(&state, cell))?;
            found.push((signs.insert_full(sign).0 as u32, states.insert_full(next).0 as u32));
        }
        steps.push(found);
        if states.len() > MOST_STATES {
            return Err(Stop::beyond(format!(
                "there are more than {MOST_STATES} states without its surroundings"
            )));
        }
    }
    let sorted = signs.iter().cloned().sorted().collect_vec();
    let ranks = signs.iter().map(|sign| sorted.partition_point(|it| it < sign) as u32).collect_vec();
    let steps = steps.iter().map(|steps| steps.iter().map(|&(sign, to)| (ranks[sign as usize], to)));
    Ok(Behaviour { signs: sorted, steps: steps.collect() })
}
