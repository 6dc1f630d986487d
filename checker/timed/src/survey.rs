//! Goes through all reachable states, and answers the questions that are about single ones.

use std::rc::Rc;

use itertools::Itertools;
use pnc_core::{Finding, GoalId, Question, Stop, Task};
use pnc_net::{Evaluator, Frame, Number, Op, Property, Value};

use crate::classes::{Classes, Leap};
use crate::markings::Markings;
use crate::observers::Progress;
use crate::schedule;
use crate::search::Search;
use crate::shapes::sought_firing;
use crate::standstill::Standstills;
use crate::zone::Zone;

struct Survey<'a, 'b, 'n> {
    classes: Classes<'a, 'n>,
    search: Search,
    task: &'a Task<'a, 'b>,
    /// With the best value so far, for a highest or a lowest.
    goals: Vec<(GoalId, Option<Number>)>,
}

/// Gives what tells whether time grows on a run, and whether time can stop.
pub(crate) fn survey(markings: &mut Markings, task: &Task) -> Result<(Rc<Progress>, bool), Stop> {
    let (classes, mut search) = (Classes::new(markings, Vec::new(), task), Search::default());
    let (location, zone) = classes.initial(Vec::new());
    search.wants_shortest = task.board.wants_shortest;
    search.add(location, zone, None);
    let goals = task.board.open_goals().map(|(goal, _)| (goal, None)).collect();
    let (mut survey, mut seen) = (Survey { classes, search, task, goals }, Vec::new());
    while let Some(node) = survey.search.next_node() {
        let marking = survey.search.class(node).0.marking.index();
        seen.resize(seen.len().max(marking + 1), false);
        survey.visit(node, !std::mem::replace(&mut seen[marking], true))?;
        survey.search.leave(node, &mut survey.classes, |_, _| {})?;
    }
    survey.conclude()
}

impl Survey<'_, '_, '_> {
    /// With the run to a node, and then a wait into a part of the time there.
    fn settle(
        &mut self,
        goal: GoalId,
        finding: Finding,
        node: usize,
        wait: Option<Zone>,
    ) -> Result<(), Stop> {
        let mut witness = None;
        if self.task.board.wants_witness(goal) {
            let mut leaps = self.search.path(node, &mut self.classes)?;
            leaps.extend(wait.map(|guard| Leap::waiting(self.search.class(node).0.marking, guard)));
            witness = Some(schedule::of_run(&self.classes, leaps));
        }
        self.task.settle(goal, finding, witness);
        Ok(())
    }

    fn visit(&mut self, node: usize, is_new_marking: bool) -> Result<(), Stop> {
        let (board, (location, zone)) = (self.task.board, self.search.class(node));
        let (state, mut found) = (self.classes.markings.state(location.marking), Vec::new());
        let value = |expr| match Evaluator::in_state(&state).fold(expr, &mut Frame::default()) {
            Ok(value) => Ok(Some(value)),
            Err(fault) => fault.as_limit().map_or(Ok(None), Err),
        };
        for (goal, best) in self.goals.iter_mut().filter(|(goal, _)| board.is_open(*goal)) {
            match board.question(*goal) {
                // A fault is one only if its time comes.
                Question::Reach(condition) if *condition.op() == Op::Faulty && !location.has_ended => {
                    let stay = self.classes.stay(location, zone);
                    let mut faulty = stay.agenda.offers.iter().filter(|offer| offer.faults());
                    let ripe = faulty.find_map(|offer| stay.ripe(stay.zone.clone(), offer.clock));
                    found.extend(ripe.map(|wait| (*goal, Finding::Truth(true), Some(wait))));
                }
                Question::Reach(condition) if is_new_marking => match value(condition)? {
                    None => found.push((*goal, Finding::Undefined, None)),
                    Some(Some(Value::Bool(true))) => found.push((*goal, Finding::Truth(true), None)),
                    Some(_) => {}
                },
                Question::Extreme { value: measured, highest } if is_new_marking => match value(measured)? {
                    None => found.push((*goal, Finding::Undefined, None)),
                    Some(value) => {
                        let both = best.take().into_iter().chain(value.map(|value| value.number().clone()));
                        *best = if *highest { both.max() } else { both.min() };
                    }
                },
                _ => {}
            }
        }
        found.into_iter().try_for_each(|(goal, finding, wait)| self.settle(goal, finding, node, wait))
    }

    fn conclude(mut self) -> Result<(Rc<Progress>, bool), Stop> {
        let standstills = Standstills::of(self.classes.markings)?;
        let standstill = self.search.uncovered().find_map(|node| {
            let (location, zone) = Some(self.search.class(node)).filter(|(it, _)| !it.has_ended)?;
            Some((node, standstills.during(location.marking, &self.classes.stay(location, zone))?))
        });
        let (board, time_stops) = (self.task.board, Property::time_passes().formula.negated());
        for (goal, best) in self.goals.drain(..).filter(|(goal, _)| board.is_open(*goal)).collect_vec() {
            let finding = match (board.question(goal), &standstill) {
                (Question::Run(formula), Some((node, wait))) if *formula == time_stops => {
                    self.settle(goal, Finding::Truth(true), *node, Some(wait.clone()))?;
                    continue;
                }
                (Question::Run(formula), None) if *formula == time_stops && !standstills.rests_on_cells => {
                    Finding::Truth(false)
                }
                (Question::Run(formula), _) if let Some(fires) = sought_firing(formula) => {
                    let (net, mut made) = (self.classes.markings.net, self.classes.markings.firings());
                    match made.any(|firing| firing.satisfies(net, fires) == Ok(true)) {
                        true if board.wants_witness(goal) => continue,
                        truth => Finding::Truth(truth),
                    }
                }
                (Question::Reach(_), _) => Finding::Truth(false),
                (Question::Extreme { .. }, _) => Finding::Value(best),
                (Question::Count, _) => Finding::Counts {
                    states: self.classes.markings.ids().len().into(),
                    firings: Some(self.classes.markings.firings().len().into()),
                },
                (Question::Classes, _) => {
                    let alive = self.search.uncovered().filter(|&node| !self.search.class(node).0.has_ended);
                    Finding::Value(Some(alive.count().into()))
                }
                _ => continue,
            };
            self.task.settle(goal, finding, None);
        }
        Ok((Rc::new(standstills.progress), standstill.is_some()))
    }
}
