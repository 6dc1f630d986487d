//! Who takes part in a firing, where one transition of the source has become several of the flat net.

use std::sync::Arc;

use crate::{Firing, Net, Origin, Rule, TransitionId, Value, VarId};

/// A transition that fires as part of a step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Participant {
    /// The same in all the steps that it is part of.
    pub number: u32,
    pub origin: Origin,
    /// With its path.
    pub name: String,
    /// A forced one's are called `name.variable`.
    pub variables: Vec<VarId>,
    /// Those that tell its bindings apart. The others are `let`s, or say which cells came out.
    pub key: Vec<VarId>,
    /// If runs are fair to it, whether strongly.
    pub fairness: Option<bool>,
    /// Only for a spontaneous one that may force others.
    pub sender: Option<Arc<Sender>>,
}

/// What the steps of a spontaneous transition have in common.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sender {
    /// Its own. A binding of it is enabled exactly where one of its steps is, in any reachable marking.
    pub rule: Rule,
    /// Whether one binding may have several steps at once.
    pub leaves_choice: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Actor {
    Transition(TransitionId),
    Participant(u32),
}

/// A binding that a fair run does not neglect. Any firing that has this duty fulfils it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Duty {
    pub actor: Actor,
    pub binding: crate::Binding,
    pub is_strong: bool,
}

impl Firing {
    pub fn duties(&self, net: &Net) -> Vec<Duty> {
        let transition = net.transition(self.transition);
        if transition.parts.is_empty() {
            let actor = Actor::Transition(self.transition);
            let duty = |is_strong| Duty { actor, binding: transition.telling(&self.frame(net)), is_strong };
            return net.fairness_to(transition).map(duty).into_iter().collect();
        }
        let duty = |part: &Arc<Participant>| {
            let is_strong = part.fairness?;
            Some(Duty {
                actor: Actor::Participant(part.number),
                binding: self.values(net, &part.key),
                is_strong,
            })
        };
        transition.parts.iter().filter_map(duty).collect()
    }

    /// The values of some of its variables.
    pub fn values(&self, net: &Net, variables: &[VarId]) -> Vec<Option<Value>> {
        let frame = self.frame(net);
        variables.iter().map(|&id| frame.get(id)?.clone().ok()).collect()
    }
}
