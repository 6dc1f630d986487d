//! The state equation, walks, stubborn sets and diagrams, by turns and on a net that is reduced for one aim.

use std::time::Duration;

use pnc_core::{Control, Stop};
use pnc_diagrams::Race;
use pnc_ground::{AimId, Problem, Referee};
use pnc_reduce::Reduced;
use pnc_structure::{Bracket, Equation};
use pnc_walk::{Stubborn, Walker};

use crate::judge::Judge;
use crate::symbolic;

const BYTES_PER_PART: u64 = 100;

/// The work on one aim.
pub(crate) struct Case {
    reduced: Reduced,
    problem: Problem,
    walker: Walker,
    stubborn: Option<Stubborn>,
    race: Option<Race>,
    /// How often the equation has said all that it can.
    solved: u32,
}

/// A method that is out of its depth or of its time leaves the aim to the others.
pub(crate) fn at_best(result: Result<(), Stop>) -> Result<bool, Stop> {
    match result {
        Err(Stop::Time | Stop::Beyond(_)) => Ok(false),
        other => other.map(|()| true),
    }
}

pub(crate) fn keep_walking(
    walker: &mut Walker,
    is_wanted: impl Fn() -> bool,
    judge: &Judge,
    control: &Control,
) -> Result<(), Stop> {
    let judge = judge.named("walk");
    while is_wanted() {
        walker.walk(&judge, control)?;
    }
    Ok(())
}

impl Case {
    pub fn new(aim: AimId, judge: &Judge) -> Result<Case, Stop> {
        let (reduced, problem) = judge.unfolded.reduced_for(|own| own == aim, &judge.task.control)?;
        let walker = Walker::new(problem.clone(), judge.task.board.seed ^ u64::from(aim.0));
        Ok(Case { reduced, problem, walker, stubborn: None, race: None, solved: 0 })
    }

    pub fn bytes(&self) -> u64 {
        let searched =
            self.stubborn.as_ref().map_or(0, Stubborn::bytes) + self.race.as_ref().map_or(0, Race::bytes);
        searched + BYTES_PER_PART * self.problem.ground.size() as u64
    }

    pub fn work(&mut self, judge: &Judge, time: Duration, seed: u64) -> Result<(), Stop> {
        let Case { reduced, problem, walker, stubborn, race, solved } = self;
        let (judge, aim) = (Judge { reduced: Some(reduced), ..judge.clone() }, &problem.aims[0]);
        let (slice, is_open) = (|time| judge.task.control.for_at_most(time), || judge.is_open(aim.id));
        problem.report_ceilings(&judge.named("reductions"));
        if is_open() && *solved < 4 {
            *solved += u32::from(at_best(solve(problem, walker, &judge, seed, &slice(4 * time)))?);
        }
        if judge.unfolded.goal_of(aim.id).is_none() {
            return Ok(());
        }
        at_best(keep_walking(walker, is_open, &judge, &slice(time)))?;
        if is_open() && judge.may_be_unbounded(aim.id) {
            let cells = pnc_walk::pumped(&problem.ground, aim, seed, &slice(time));
            at_best(cells.map(|cells| judge.named("walk").unbounded(aim.id, &cells)))?;
        }
        if is_open() {
            at_best(search(stubborn, problem, walker, &judge.named("stubborn sets"), &slice(time)))?;
        }
        // The whole net has diagrams of its own.
        if is_open() && 3 * problem.ground.size() < 2 * judge.unfolded.problem.ground.size() {
            let (control, judge) = (slice(2 * time), judge.named("reduced diagrams"));
            let mut explore = || {
                let own = race.take().map_or_else(|| symbolic::race(&judge, problem, &control), Ok)?;
                let mut reached = race.insert(own).finish(&control, &|_| {})?;
                *race = None;
                symbolic::decide_aim(&mut reached, problem, aim, &judge, None, &slice(8 * time))
            };
            at_best(explore())?;
        }
        Ok(())
    }
}

/// Goes on with the search for a better score than the best.
fn search(
    kept: &mut Option<Stubborn>,
    problem: &Problem,
    walker: &mut Walker,
    judge: &Judge,
    control: &Control,
) -> Result<(), Stop> {
    let (aim, best) = (problem.aims[0].id, judge.best(problem.aims[0].id));
    let stubborn =
        kept.take().filter(|it| it.floor == best).map_or_else(|| Stubborn::new(problem.clone(), best), Ok)?;
    match kept.insert(stubborn).search(control)? {
        Some(run) => walker.play(&run, judge, &judge.task.control)?,
        None => judge.bounded(aim, best),
    }
    Ok(())
}

/// Closes in on the highest score that the equation allows, and tries to play each solution on the way.
fn solve(
    problem: &Problem,
    walker: &mut Walker,
    judge: &Judge,
    seed: u64,
    control: &Control,
) -> Result<(), Stop> {
    let (aim, mut equation) =
        (&problem.aims[0], Equation::new(&problem.ground, problem.circuit.clone(), seed)?);
    let mut bracket = Bracket::default();
    bracket.low = judge.best(aim.id);
    while judge.is_open(aim.id) && bracket.is_open() {
        if let Some(solution) = bracket.narrow(&mut equation, aim, control)? {
            for _ in (0..3).take_while(|_| judge.is_open(aim.id)) {
                walker.follow(&solution.firings, &judge.named("guided walk"), control)?;
            }
        }
        bracket.bound.into_iter().for_each(|bound| judge.named("state equation").bounded(aim.id, bound));
        bracket.low = bracket.low.max(judge.best(aim.id));
    }
    Ok(())
}
