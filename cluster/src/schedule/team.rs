//! The large parts, one after another, by a team and by this machine's other engines.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use itertools::Itertools;
use pnc_core::Control;
use pnc_driver::{Database, Engine, Part};

use super::{MOST_FAILURES, Scheduler, Ticket};
use crate::hand::{Failure, Hand, Local};
use crate::locked;
use crate::protocol::{Assignment, Done, Progress};

/// Why a team has left whatever is still open.
#[derive(PartialEq)]
enum End {
    AtALimit,
    /// The net has no end of states, so no other engine should go on.
    Endless,
    Refused,
}

impl Scheduler<'_> {
    pub fn share_out(&self, db: &Database, team: &mut impl Hand, beside: &mut Local) {
        let large = std::mem::take(&mut locked(&self.queue).large);
        locked(&self.queue).is_after_team = true;
        for (position, part) in large.iter().sorted_by_key(|part| part.subject).enumerate() {
            let (left, subject) = (large.len() - position, part.subject);
            self.campaign.count_finished(self.sheets.len().saturating_sub(left));
            if team.is_gone() || self.campaign.resources.ended().is_some() {
                return;
            }
            let (assignment, checkpoints) =
                (self.assignment(db, part, 1.0 / left as f64), self.checkpoints.as_ref());
            checkpoints.iter().for_each(|(it, _)| it.save(&format!("team-{subject}"), part));
            let (has_helped, is_given_up) = (&AtomicBool::new(false), &AtomicBool::new(false));
            std::thread::scope(|scope| {
                if self.options.engine == Engine::Auto {
                    let open = Part { subject, only: Some(self.parts.open(part)) };
                    let (assignment, beside) =
                        (Assignment { part: open, ..assignment.clone() }, &mut *beside);
                    pnc_core::spawn_deep(scope, move || {
                        self.assist(beside, &assignment, has_helped, is_given_up)
                    });
                }
                let led = self.lead(team, assignment, has_helped);
                is_given_up.store(led != Ok(End::AtALimit), Relaxed);
                match led {
                    Ok(End::Refused) => {
                        let left = Some(self.parts.open(part)).filter(|left| !left.is_empty());
                        locked(&self.queue).waiting.extend(left.map(|left| Ticket::of(subject, Some(left))));
                    }
                    Ok(End::Endless | End::AtALimit) => {}
                    Err(reason) => {
                        self.parts.give_up(part, &reason);
                        locked(&self.queue).last_failure = reason;
                    }
                }
            });
            checkpoints
                .filter(|_| self.parts.open(part).is_empty())
                .iter()
                .for_each(|(it, _)| it.forget_searches(subject));
        }
    }

    /// Tries the engines that a team does not have. Their reasons for giving up are no news.
    fn assist(
        &self,
        beside: &mut Local,
        assignment: &Assignment,
        has_helped: &AtomicBool,
        is_given_up: &AtomicBool,
    ) {
        let (part, counter) = (&assignment.part, Control::new(&self.campaign.resources, 1));
        let mut watch = |progress| {
            has_helped.fetch_or(self.hear(part.subject, progress, &counter), Relaxed);
            !is_given_up.load(Relaxed) && !self.parts.open(part).is_empty()
        };
        if let Ok(Some(done)) = beside.decide(assignment, None, &mut watch) {
            watch(Progress { states: 0, run: Some(done.run) });
        }
    }

    /// After a loss the others start again, from the last checkpoint if there is one.
    fn lead(
        &self,
        team: &mut impl Hand,
        mut assignment: Assignment,
        has_helped: &AtomicBool,
    ) -> Result<End, String> {
        let (part, counter) = (assignment.part.clone(), Control::new(&self.campaign.resources, 1));
        let mut watch = |progress| {
            self.hear(part.subject, progress, &counter);
            // A team that has decided all by itself is about to say so.
            !has_helped.load(Relaxed) || !self.parts.open(&part).is_empty()
        };
        let (mut failures, began, time) = (0, Instant::now(), assignment.time);
        loop {
            assignment.time = time.map(|time| time.saturating_sub(began.elapsed()));
            let journal = self.checkpoints.as_ref().zip(assignment.interval);
            let journal =
                journal.map(|((checkpoints, _), interval)| checkpoints.journal(part.subject, interval));
            match team.decide(&assignment, journal.as_ref().map(|it| it as _), &mut watch) {
                Ok(Some(Done { run, sharing, is_endless, out_of_time, out_of_memory, .. })) => {
                    self.campaign.report().runs[part.subject].sharing = sharing;
                    self.conclude(&part, *run);
                    return Ok(match out_of_time.is_empty() && out_of_memory.is_empty() {
                        _ if is_endless => End::Endless,
                        true => End::Refused,
                        false => End::AtALimit,
                    });
                }
                Ok(None) => return Ok(End::AtALimit),
                Err(Failure { reason, is_loss }) => {
                    failures += u32::from(!is_loss);
                    if team.is_gone() || failures == MOST_FAILURES {
                        return Err(reason);
                    }
                }
            }
        }
    }
}
