//! The conditions whose truth no run from a marking can change.

use crate::{Circuit, Ground, Lit, Node, NodeId, Weight, value_of};

/// By node of a circuit.
pub struct Lasting(Vec<Option<bool>>);

impl Lasting {
    /// An inequality stays as it is if no action that may yet fire moves one of its cells the wrong way.
    pub fn from(marking: &[i64], ground: &Ground, circuit: &Circuit) -> Lasting {
        let ((may_fire, rises), mut falls) =
            (ground.startable_from(marking, |_| true), vec![false; marking.len()]);
        for (_, action) in ground.actions().filter(|(id, _)| may_fire[id.index()]) {
            let lowered = action.effects.iter().filter(|(_, change)| *change < 0).map(|(cell, _)| cell);
            lowered.chain(action.resets).for_each(|cell| falls[cell.index()] = true);
        }
        // The highest or the lowest that a sum can come to, if there is such a value.
        let extreme = |sum: &[Weight], highest: bool| {
            let up = |by: i64| (by > 0) == highest;
            let drained = sum.iter().copied().filter(|&(cell, by)| !up(by) && falls[cell.index()]);
            let lost: i128 = drained.map(|term| value_of(&[term], marking)).sum();
            sum.iter()
                .all(|&(cell, by)| !up(by) || !rises[cell.index()])
                .then(|| value_of(sum, marking) - lost)
        };
        let mut lasting = Lasting(Vec::with_capacity(circuit.node_count()));
        for node in NodeId::up_to(circuit.node_count()) {
            lasting.0.push(match &circuit[node] {
                Node::AtMost(sum, bound) => [true, false]
                    .into_iter()
                    .find(|&truth| extreme(sum, truth).is_some_and(|it| (it <= (*bound).into()) == truth)),
                Node::And(parts) if parts.iter().any(|&part| lasting.truth(part) == Some(false)) => {
                    Some(false)
                }
                Node::And(parts) => parts.iter().all(|&part| lasting.truth(part).is_some()).then_some(true),
                Node::Deadlock => None,
            });
        }
        lasting
    }

    pub fn truth(&self, condition: Lit) -> Option<bool> {
        self.0[condition.node().index()].map(|truth| truth != condition.is_negated())
    }
}
