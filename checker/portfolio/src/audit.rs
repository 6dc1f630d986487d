//! Checks on the interpreter that a lasso is what it is claimed to be: fair, and a run of the formula.

use itertools::Itertools;
use pnc_net::{Expr, Firing, Marking, Net, Op, State, Temporal, Trace};

/// Longer lassos are still replayed, but going through all firings of each state would cost too much.
const MOST_WORK: usize = 2_000_000;

struct Lasso<'a> {
    net: &'a Net,
    /// Each state with the firing that leaves it, unless the run has ended.
    positions: Vec<(Marking, Option<&'a Firing>)>,
    start: usize,
}

pub(crate) fn audit(net: &Net, trace: &Trace, formula: &Expr) -> Result<(), String> {
    let size = net.transitions.len()
        + net.places.iter().map(|place| 1 + place.initial.iter().count()).sum::<usize>();
    let Some(start) = trace.repeats_from.filter(|_| trace.steps.len() * size <= MOST_WORK) else {
        return Ok(());
    };
    let (mut marking, mut positions) = (net.initial_marking(), Vec::new());
    for step in &trace.steps {
        let next = marking
            .after(step.firing.change().expect("a step has a successor"))
            .expect("it has been replayed");
        positions.push((std::mem::replace(&mut marking, next), Some(&step.firing)));
    }
    positions.extend((start == positions.len()).then_some((marking, None)));
    let lasso = Lasso { net, positions, start };
    // In a timed net, fairness is only to what can fire in time, which the markings do not tell.
    if trace.times.is_none() && !lasso.is_fair() {
        return Err("its cycle is not fair".into());
    }
    match lasso.truths(formula) {
        Some(truths) if !truths[0] => Err("it does not satisfy the formula".into()),
        _ => Ok(()),
    }
}

impl Lasso<'_> {
    fn is_fair(&self) -> bool {
        let cycle = &self.positions[self.start..];
        let duties = |firing: &Firing| firing.duties(self.net);
        let taken = cycle.iter().filter_map(|(_, firing)| *firing).flat_map(duties).collect_vec();
        let enabled = |(marking, _): &(Marking, _)| {
            let state = State::new(self.net, marking);
            state
                .firings()
                .into_iter()
                .flatten()
                .filter(|firing| firing.change().is_some())
                .flat_map(duties)
                .unique()
                .collect_vec()
        };
        let neglected = cycle
            .iter()
            .filter(|_| !self.net.fairness.is_empty())
            .flat_map(enabled)
            .filter(|step| !taken.contains(step))
            .counts();
        neglected.into_iter().all(|(duty, times)| !duty.is_strong && times < cycle.len())
    }

    /// The formula's truth at each position. None if one run does not tell.
    fn truths(&self, formula: &Expr) -> Option<Vec<bool>> {
        let count = self.positions.len();
        let following = |position: usize| if position + 1 == count { self.start } else { position + 1 };
        if !formula.reads_runs() {
            return self
                .positions
                .iter()
                .map(|(marking, _)| Some(State::new(self.net, marking).value(formula).ok()?.is_true()))
                .collect();
        } else if let Op::Fires(_) = formula.op() {
            return self
                .positions
                .iter()
                .map(|(_, firing)| {
                    firing.map_or(Ok(false), |firing| firing.satisfies(self.net, formula)).ok()
                })
                .collect();
        }
        let parts: Vec<Vec<bool>> =
            formula.args().iter().map(|part| pnc_net::deep(|| self.truths(part))).collect::<Option<_>>()?;
        // Two rounds backwards carry a truth from anywhere on the cycle to everywhere.
        let settle = |mut truths: Vec<bool>, rule: &dyn Fn(usize, bool) -> bool| {
            (0..count)
                .rev()
                .chain((0..count).rev())
                .for_each(|position| truths[position] = rule(position, truths[following(position)]));
            truths
        };
        Some(match formula.op() {
            Op::Not => parts[0].iter().map(|truth| !truth).collect(),
            Op::And => (0..count).map(|position| parts.iter().all(|part| part[position])).collect(),
            Op::Or => (0..count).map(|position| parts.iter().any(|part| part[position])).collect(),
            Op::Temporal(Temporal::Next, None) => {
                (0..count).map(|position| parts[0][following(position)]).collect()
            }
            Op::Temporal(Temporal::Always, None) => {
                settle(vec![true; count], &|position, later| parts[0][position] && later)
            }
            Op::Temporal(Temporal::Eventually, None) => {
                settle(vec![false; count], &|position, later| parts[0][position] || later)
            }
            Op::Temporal(Temporal::Until, None) => settle(vec![false; count], &|position, later| {
                parts[1][position] || (parts[0][position] && later)
            }),
            _ => return None,
        })
    }
}
