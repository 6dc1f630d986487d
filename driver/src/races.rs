//! Finds the variables that two threads update in a way that neither order of the two would.
//!
//! From each reachable state, one thread runs alone until it has read the variable, another until it has
//! written it, and the first goes on to its own write. That is a race if the variable then has a value
//! that it gets neither when the first thread goes all the way first, nor when the other does.
//!
//! A thread may need others to move before it can go on, so a second search lets them. It does not replace
//! the first, since what others change adds values to the two orders, and those can hide a race.

use std::collections::HashMap;
use std::rc::Rc;

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_core::{Control, Stop};
use pnc_net::{ArcKind, EventKind, Narration, Net, PlaceId, Reading, TransitionId, Value};

use crate::explored::{Explored, Turn, breaks_clause, way_to};
use crate::report::{Explanation, Outcome};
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

/// Where a thread gets to alone. There is no state after a write that faults or breaks a clause.
struct Reached {
    state: Option<usize>,
    phase: Phase,
    by: Option<(usize, Turn)>,
}

/// A value of the variable, or none for a write that fails, and the turns that lead to it.
type Ending = (Option<Value>, Vec<Turn>);

struct Hunt<'a, 'b> {
    explored: &'b mut Explored<'a, TransitionId>,
    variable: PlaceId,
    /// By transition.
    is_write: &'b [bool],
    others_move: bool,
    /// By the state, the thread and its rival.
    alone: HashMap<(usize, PlaceId, PlaceId), Rc<[Reached]>>,
    both_write: HashMap<(usize, PlaceId, PlaceId), Vec<Ending>>,
}

/// What stands for each variable until it is decided.
pub(crate) fn undecided(teller: &Teller, reason: &str) -> Vec<Outcome> {
    let variables = teller.net.narration.iter().flat_map(|narration| &narration.variables);
    variables.map(|&variable| outcome(teller, variable, Err(Stop::beyond(reason)))).collect()
}

/// Reports each outcome with its position among the [`undecided`] ones.
pub(crate) fn races(teller: &Teller, control: &Control, mut report: impl FnMut(usize, Outcome)) {
    let (net, Some(narration)) = (teller.net, &teller.net.narration) else { return };
    let mut explored = Explored::new(net, control, |firing| firing.transition);
    for (position, &variable) in narration.variables.iter().enumerate() {
        let start = std::time::Instant::now();
        let is_write = &net.transition_ids().map(|it| is_write(net, narration, it, variable)).collect_vec();
        let writers = writers(net, narration, is_write);
        let search = |others_move| {
            let (alone, both_write) = Default::default();
            Hunt { explored: &mut explored, variable, is_write, others_move, alone, both_write }
                .search(&writers)
                .transpose()
        };
        let told = if writers.len() < 2 {
            Outcome { engine: "one writer at most".into(), ..outcome(teller, variable, Ok(None)) }
        } else if net.reading() != Reading::Untimed {
            let reason = "the search for races ignores timing; run it on a scenario read `as untimed`";
            outcome(teller, variable, Err(Stop::beyond(reason)))
        } else {
            match [false, true].into_iter().find_map(search) {
                None => outcome(teller, variable, Ok(None)),
                Some(Ok(endings)) => told_race(teller, &explored, variable, endings),
                Some(Err(stop)) => outcome(teller, variable, Err(stop)),
            }
        };
        report(position, Outcome { seconds: start.elapsed().as_secs_f64(), ..told });
    }
}

fn outcome(teller: &Teller, variable: PlaceId, found: Result<Option<String>, Stop>) -> Outcome {
    let name = teller.net.place_name(variable);
    let source = teller.location(teller.net.place(variable).origin.span);
    let explained =
        |finding| Explanation { source: source.clone(), ..Explanation::new(name.clone(), finding) };
    let found = found.map(|finding| finding.map(explained));
    Outcome { source, ..Outcome::of_search(&format!("no race on {name}"), found) }
}

fn told_race(
    teller: &Teller,
    explored: &Explored<TransitionId>,
    variable: PlaceId,
    endings: [Ending; 2],
) -> Outcome {
    let [(mixed, one), (serial, other)] = endings.map(|(value, turns)| {
        let trace = explored.trace(&turns);
        let ending = match value {
            Some(value) => format!("is {}", teller.net.place(variable).ty.show(&value)),
            None if trace.steps.last().is_some_and(|it| it.firing.change().is_some()) => {
                "breaks a clause".into()
            }
            None => "faults".into(),
        };
        (ending, Some(teller.trace(&trace)))
    });
    let finding = format!("{mixed}, but it {serial} if the two take turns");
    Outcome { trace: one, other_trace: other, ..outcome(teller, variable, Ok(Some(finding))) }
}

/// A step that breaks a clause changes no variable, so only its statements show what it meant to write.
fn is_write(net: &Net, narration: &Narration, transition: TransitionId, variable: PlaceId) -> bool {
    let mut events = narration.events.get(&transition).into_iter().flatten();
    has_arc(net, transition, ArcKind::Put, variable)
        || breaks_clause(net, transition)
            && events.any(|it| matches!(&it.kind, EventKind::Sets(name, _) if name.as_str() == net.place_name(variable)))
}

/// The counters of the threads that write a variable.
fn writers(net: &Net, narration: &Narration, is_write: &[bool]) -> Vec<PlaceId> {
    let writes = |counter: &PlaceId| {
        net.transition_ids().any(|it| is_write[it.index()] && has_arc(net, it, ArcKind::Take, *counter))
    };
    narration.threads.iter().map(|thread| thread.counter).filter(writes).collect()
}

fn has_arc(net: &Net, transition: TransitionId, kind: ArcKind, place: PlaceId) -> bool {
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
        let (first, mut serial) = (self.alone(start, one, other)?, None);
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
        if let Some(known) = self.both_write.get(&(start, one, other)) {
            return Ok(known.clone());
        }
        let (first, mut endings) = (self.alone(start, one, other)?, Vec::<Ending>::new());
        for (node, state) in first
            .iter()
            .enumerate()
            .filter(|(_, it)| it.phase >= Phase::JustWrote)
            .filter_map(|(node, it)| Some((node, it.state?)))
        {
            for (value, rest) in self.writes(state, other, one)? {
                if endings.iter().all(|(known, _)| *known != value) {
                    endings.push((value, [turns(&first, node), rest].concat()));
                }
            }
        }
        self.both_write.insert((start, one, other), endings.clone());
        Ok(endings)
    }

    fn writes(&mut self, start: usize, thread: PlaceId, rival: PlaceId) -> Result<Vec<Ending>, Stop> {
        let reached = self.alone(start, thread, rival)?;
        let value = |state: usize| {
            self.explored.marking(state).bag(self.variable).iter().next().map(|(value, _)| value.clone())
        };
        let written = reached.iter().enumerate().filter(|(_, it)| it.phase == Phase::JustWrote);
        let values = written.map(|(node, it)| (it.state.and_then(value), node)).unique_by(|it| it.0.clone());
        Ok(values.map(|(value, node)| (value, turns(&reached, node))).collect())
    }

    /// The same, but the second thread may find that it has nothing to write.
    fn in_turn(&mut self, start: usize, one: PlaceId, other: PlaceId) -> Result<Vec<Ending>, Stop> {
        let endings = self.both_write(start, one, other)?;
        if endings.is_empty() { self.writes(start, one, other) } else { Ok(endings) }
    }

    /// Everywhere that a thread can get, short of a second write. If others move, none of them writes the
    /// variable, and the rival does not read it.
    fn alone(&mut self, start: usize, thread: PlaceId, rival: PlaceId) -> Result<Rc<[Reached]>, Stop> {
        if let Some(known) = self.alone.get(&(start, thread, rival)) {
            return Ok(known.clone());
        }
        let (net, variable) = (self.explored.net, self.variable);
        let (mut found, mut next) = (IndexMap::from([((Some(start), Phase::Before), None)]), 0);
        while let Some((&(state, phase), _)) = found.get_index(next) {
            let edges = state.map(|state| self.explored.edges(state)).transpose()?.unwrap_or_default();
            for edge in edges.iter() {
                let has = |kind, place| has_arc(net, edge.label, kind, place);
                let (is_own, reads) = (has(ArcKind::Take, thread), has(ArcKind::Read, variable));
                let writes = self.is_write[edge.label.index()];
                if !is_own && (!self.others_move || writes || reads && has(ArcKind::Take, rival)) {
                    continue;
                }
                let phase = match phase {
                    Phase::JustWrote | Phase::Wrote if writes => continue,
                    _ if writes => Phase::JustWrote,
                    _ if edge.to.is_none() => continue,
                    Phase::JustWrote => Phase::Wrote,
                    Phase::Before if is_own && reads => Phase::HasRead,
                    same => same,
                };
                let to = edge.to.filter(|_| !writes || has(ArcKind::Put, variable));
                found.entry((to, phase)).or_insert(Some((next, edge.turn)));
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
        self.alone.insert((start, thread, rival), reached.clone());
        Ok(reached)
    }
}
