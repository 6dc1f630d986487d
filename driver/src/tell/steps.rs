//! Tells firings, and the tokens that they move.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use pnc_net::{Bag, Firing, Marking, Participant, PlaceId, State, Value, Variable};

use super::Teller;
use crate::report::{self, Step, Tokens};

impl Teller<'_> {
    /// A run that explains no property.
    pub fn trace(&self, trace: &pnc_net::Trace) -> report::Trace {
        let (mut marking, mut touched) = (self.net.initial_marking(), BTreeSet::new());
        let steps =
            trace.steps.iter().map(|step| self.step(&step.firing, &mut marking, &mut touched)).collect();
        report::Trace { start: self.start(touched), steps, ..report::Trace::default() }
    }

    pub(super) fn start(&self, places: BTreeSet<PlaceId>) -> Vec<Tokens> {
        places
            .into_iter()
            .flat_map(|place| self.beyond(place, &self.net.place(place).initial, &Bag::default()))
            .collect()
    }

    /// The tokens of one bag that another lacks.
    pub fn beyond(&self, place: PlaceId, bag: &Bag, other: &Bag) -> Vec<Tokens> {
        if self.net.narration.as_ref().is_some_and(|it| place >= it.first_generated_place) {
            return Vec::new();
        }
        let more = bag.iter().filter_map(|(token, count)| {
            Some((token, count.checked_sub(other.count(token)).filter(|&more| more > 0)?))
        });
        more.map(|(token, count)| self.tokens(place, token, count)).collect()
    }

    pub(super) fn tokens(&self, place: PlaceId, token: &Value, count: u64) -> Tokens {
        Tokens {
            place: self.net.place_name(place),
            token: self.net.place(place).ty.show_token(token),
            count: count.to_string(),
            value: (!self.net.is_declared_place(place)).then(|| self.net.place(place).ty.show(token)),
        }
    }

    /// The named variables of a firing, or of one part of it.
    fn binding(&self, firing: &Firing, part: Option<&Participant>) -> IndexMap<String, String> {
        let variables = self.net.transition(firing.transition).rule.variables.iter().zip(&firing.binding);
        let own = variables.filter(|(it, _)| part.is_none_or(|part| part.variables.contains(&it.id)));
        let prefix = part.map(|part| format!("{}.", part.name)).unwrap_or_default();
        own.filter(|(variable, _)| !variable.name.is_empty())
            .filter_map(|(Variable { name, ty, .. }, value)| {
                Some((name.strip_prefix(&prefix).unwrap_or(name).into(), ty.show(value.as_ref()?)))
            })
            .collect()
    }

    /// Tells a firing, and makes it.
    pub fn step(&self, firing: &Firing, marking: &mut Marking, touched: &mut BTreeSet<PlaceId>) -> Step {
        let transition = self.net.transition(firing.transition);
        let used = transition.rule.arcs.iter().map(|arc| arc.place);
        touched.extend(used.filter(|&place| !self.net.is_declared_place(place)));
        let forced = transition.parts.iter().skip(1).map(|part| report::Forced {
            transition: part.name.clone(),
            binding: self.binding(firing, Some(part)),
            source: self.location(part.origin.span),
        });
        let own = transition.parts.first();
        let mut step = Step {
            transition: self.net.spontaneous_name(firing.transition),
            binding: self.binding(firing, own.map(|own| &**own)),
            forced: forced.collect(),
            source: self.location(transition.origin.span),
            statements: self
                .narrator()
                .map(|it| it.statements(firing, &State::new(self.net, marking)))
                .unwrap_or_default(),
            ..Step::default()
        };
        match &firing.outcome {
            pnc_net::Outcome::Faults(fault) => {
                step.source = self.location(fault.span()).or(step.source);
                step.fault = Some(
                    self.sources
                        .quote(fault.span())
                        .filter(|text| !text.starts_with('<'))
                        .map_or(fault.to_string(), |text| format!("`{text}`: {fault}")),
                );
            }
            pnc_net::Outcome::Changes(change) => {
                for place in change.places() {
                    let (nothing, resets) = (Bag::default(), change.reset.contains(&place));
                    let gone = if resets {
                        marking.bag(place)
                    } else {
                        change.taken.get(&place).unwrap_or(&nothing)
                    };
                    let come = change.put.get(&place).unwrap_or(&nothing);
                    step.removed.extend(self.beyond(place, gone, come));
                    step.added.extend(self.beyond(place, come, gone));
                    touched.insert(place);
                }
                marking.apply(change).expect("the trace has been replayed");
            }
        }
        step
    }
}
