//! Finds the variables that two threads update in a way that neither order of the two would.
//!
//! From each reachable state, one thread runs alone until it has read the variable, another until it has
//! written it, and the first goes on to its own write. That is a race if the variable then has a value
//! that it gets neither when the first thread goes all the way first, nor when the other does.

use std::collections::HashMap;
use std::rc::Rc;

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_core::{Control, Stop};
use pnc_net::{ArcKind, Narration, PlaceId, TransitionId, Value};

use crate::explored::{Explored, Turn, way_to};
use crate::report::{Explanation, Outcome, Verdict};
use crate::tell::Teller;

/// How many states one thread may go through alone, from one state.
const MAX_ALONE: usize = 10_000;

/// How far a thread has come with the variable.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Phase {
    Before,
    HasRead,
    JustWrote,
    Wrote,
}

/// Where a thread gets to alone. There is no state after a write that faults.
struct Reached {
    state: Option<usize>,
    phase: Phase,
    by: Option<(usize, Turn)>,
}

/// A value of the variable, or none for a fault, and the turns that lead to it.
type Ending = (Option<Value>, Vec<Turn>);

struct Hunt<'a, 'b> {
    explored: &'b mut Explored<'a, TransitionId>,
    variable: PlaceId,
    alone: HashMap<(usize, PlaceId), Rc<[Reached]>>,
}

pub(crate) fn races(teller: &Teller, control: &Control, mut report: impl FnMut(Outcome)) {
    let (net, Some(narration)) = (teller.net, &teller.net.narration) else { return };
    let mut explored = Explored::new(net, control, |firing| firing.transition);
    for &variable in &narration.variables {
        let (start, writers) = (std::time::Instant::now(), writers(teller, narration, variable));
        let mut hunt = Hunt { explored: &mut explored, variable, alone: HashMap::new() };
        let found = if writers.len() < 2 { Ok(None) } else { hunt.search(&writers) };
        let (name, origin) = (net.place_name(variable), &net.place(variable).origin);
        let mut outcome = Outcome {
            name: format!("no race on {name}"),
            verdict: Some(Verdict::Holds),
            engine: if writers.len() < 2 { "one writer at most" } else { "interpreter" }.into(),
            source: teller.location(origin.span),
            seconds: start.elapsed().as_secs_f64(),
            ..Outcome::default()
        };
        match found {
            Ok(None) => {}
            Ok(Some([(mixed, one), (serial, other)])) => {
                let ty = &net.place(variable).ty;
                let [mixed, serial] = [mixed, serial]
                    .map(|value| value.map_or("faults".into(), |it| format!("is {}", ty.show(&it))));
                let finding = format!("{mixed}, but it {serial} if the two take turns");
                outcome.explanation = Some(Explanation {
                    part: name,
                    finding,
                    source: outcome.source.clone(),
                    ..Explanation::default()
                });
                [outcome.trace, outcome.other_trace] =
                    [one, other].map(|turns| Some(teller.trace(&explored.trace(&turns))));
                outcome.verdict = Some(Verdict::Fails);
            }
            Err(stop) => (outcome.verdict, outcome.reason) = (Some(Verdict::Unknown), Some(stop.to_string())),
        }
        report(outcome);
    }
}

/// The counters of the threads that write a variable.
fn writers(teller: &Teller, narration: &Narration, variable: PlaceId) -> Vec<PlaceId> {
    let writes = |counter: &PlaceId| {
        teller.net.transition_ids().any(|it| {
            has_arc(teller.net, it, ArcKind::Take, *counter)
                && has_arc(teller.net, it, ArcKind::Put, variable)
        })
    };
    narration.threads.iter().map(|thread| thread.counter).filter(writes).collect()
}

fn has_arc(net: &pnc_net::Net, transition: TransitionId, kind: ArcKind, place: PlaceId) -> bool {
    net.transition(transition).rule.arcs.iter().any(|arc| arc.kind == kind && arc.place == place)
}

fn turns(reached: &[Reached], node: usize) -> Vec<Turn> {
    way_to(node, |node| reached[node].by)
}

impl Hunt<'_, '_> {
    /// The racing run, and one in which the two take turns.
    fn search(&mut self, threads: &[PlaceId]) -> Result<Option<[Ending; 2]>, Stop> {
        let (mut seen, mut next) = (IndexMap::from([(0, None)]), 0);
        while let Some((&state, _)) = seen.get_index(next) {
            for pair in threads.iter().copied().permutations(2) {
                if let Some(endings) = self.race(state, pair[0], pair[1])? {
                    let before = way_to(next, |node| seen[node]);
                    return Ok(Some(endings.map(|(value, turns)| (value, [before.clone(), turns].concat()))));
                }
            }
            for edge in self.explored.edges(state)?.iter() {
                edge.to.into_iter().for_each(|to| _ = seen.entry(to).or_insert(Some((next, edge.turn))));
            }
            next += 1;
        }
        Ok(None)
    }

    fn race(&mut self, start: usize, one: PlaceId, other: PlaceId) -> Result<Option<[Ending; 2]>, Stop> {
        let (first, mut serial) = (self.alone(start, one)?, None);
        for (node, midway) in first.iter().enumerate().filter(|(_, it)| it.phase == Phase::HasRead) {
            for (value, rest) in
                self.both_write(midway.state.expect("only a write faults here"), other, one)?
            {
                if serial.is_none() {
                    serial =
                        Some([self.in_turn(start, other, one)?, self.in_turn(start, one, other)?].concat());
                }
                if let Some(serial @ [example, ..]) = serial.as_deref()
                    && serial.iter().all(|(own, _)| *own != value)
                {
                    return Ok(Some([(value, [turns(&first, node), rest].concat()), example.clone()]));
                }
            }
        }
        Ok(None)
    }

    /// One thread writes, and then the other.
    fn both_write(&mut self, start: usize, one: PlaceId, other: PlaceId) -> Result<Vec<Ending>, Stop> {
        let (first, mut endings) = (self.alone(start, one)?, Vec::<Ending>::new());
        for (node, state) in first
            .iter()
            .enumerate()
            .filter(|(_, it)| it.phase >= Phase::JustWrote)
            .filter_map(|(node, it)| Some((node, it.state?)))
        {
            for (value, rest) in self.writes(state, other)? {
                if endings.iter().all(|(known, _)| *known != value) {
                    endings.push((value, [turns(&first, node), rest].concat()));
                }
            }
        }
        Ok(endings)
    }

    fn writes(&mut self, start: usize, thread: PlaceId) -> Result<Vec<Ending>, Stop> {
        let reached = self.alone(start, thread)?;
        let value = |state: usize| {
            self.explored.marking(state).bag(self.variable).iter().next().map(|(value, _)| value.clone())
        };
        let written = reached.iter().enumerate().filter(|(_, it)| it.phase == Phase::JustWrote);
        Ok(written.map(|(node, it)| (it.state.and_then(value), turns(&reached, node))).collect())
    }

    /// The same, but the second thread may find that it has nothing to write.
    fn in_turn(&mut self, start: usize, one: PlaceId, other: PlaceId) -> Result<Vec<Ending>, Stop> {
        let endings = self.both_write(start, one, other)?;
        if endings.is_empty() { self.writes(start, one) } else { Ok(endings) }
    }

    /// Everywhere that a thread can get by itself, short of a second write.
    fn alone(&mut self, start: usize, thread: PlaceId) -> Result<Rc<[Reached]>, Stop> {
        if let Some(known) = self.alone.get(&(start, thread)) {
            return Ok(known.clone());
        }
        let (net, variable) = (self.explored.net, self.variable);
        let (mut found, mut next) = (IndexMap::from([((Some(start), Phase::Before), None)]), 0);
        while let Some((&(state, phase), _)) = found.get_index(next) {
            let edges = state.map(|state| self.explored.edges(state)).transpose()?.unwrap_or_default();
            for edge in edges.iter().filter(|edge| has_arc(net, edge.label, ArcKind::Take, thread)) {
                let writes = has_arc(net, edge.label, ArcKind::Put, variable);
                let phase = match phase {
                    Phase::JustWrote | Phase::Wrote if writes => continue,
                    _ if writes => Phase::JustWrote,
                    _ if edge.to.is_none() => continue,
                    Phase::JustWrote => Phase::Wrote,
                    Phase::Before if has_arc(net, edge.label, ArcKind::Read, variable) => Phase::HasRead,
                    same => same,
                };
                found.entry((edge.to, phase)).or_insert(Some((next, edge.turn)));
            }
            next += 1;
            if found.len() > MAX_ALONE {
                return Err(Stop::beyond(format!(
                    "a thread has more than {MAX_ALONE} states between two writes"
                )));
            }
        }
        let reached: Rc<[Reached]> =
            found.into_iter().map(|((state, phase), by)| Reached { state, phase, by }).collect();
        self.alone.insert((start, thread), reached.clone());
        Ok(reached)
    }
}
