//! Each hand takes one part after another, until none waits and none can come back.

use std::time::{Duration, Instant};

use itertools::Itertools;
use pnc_core::Control;
use pnc_driver::{Database, Engine, Part};

use super::{MOST_FAILURES, Scheduler, Ticket};
use crate::hand::{Failure, Hand};
use crate::locked;
use crate::protocol::{Assignment, Done, Progress};

/// A part keeps its worker at least so long, however many others are idle.
const PATIENCE: Duration = Duration::from_secs(2);

impl Scheduler<'_> {
    pub fn spread(&self, db: &Database, hands: &mut [impl Hand]) {
        locked(&self.queue).hands = hands.len();
        std::thread::scope(|scope| {
            for (hand, db) in hands.iter_mut().zip(std::iter::repeat(db.clone())) {
                pnc_core::spawn_deep(scope, move || {
                    while let Some((ticket, share)) = self.take() {
                        self.work(&db, hand, ticket, share);
                        let mut queue = locked(&self.queue);
                        (queue.running, queue.hands) =
                            (queue.running - 1, queue.hands - usize::from(hand.is_gone()));
                        let left =
                            queue.waiting.len() + queue.running + queue.large.len() + queue.crowded.len();
                        self.campaign.count_finished(self.sheets.len().saturating_sub(left));
                        self.changed.notify_all();
                        if hand.is_gone() {
                            break;
                        }
                    }
                });
            }
        });
    }

    /// Waits as long as another hand may still give a part back.
    fn take(&self) -> Option<(Ticket, f64)> {
        let waited =
            self.changed.wait_while(locked(&self.queue), |it| it.waiting.is_empty() && it.running > 0);
        let mut queue = waited.ok().filter(|_| self.campaign.resources.ended().is_none())?;
        let ticket = queue.waiting.pop_front()?;
        queue.running += 1;
        Some((
            ticket,
            queue.hands as f64 / (1 + queue.waiting.len() + queue.hands * queue.large.len()) as f64,
        ))
    }

    fn has_team(&self) -> bool {
        let queue = locked(&self.queue);
        !queue.is_after_team && (self.checkpoints.is_some() || queue.hands > 1)
    }

    /// Whether a part had better be called off. Starting again must not cost more than is likely to be gained.
    fn is_large(&self, ticket: &Ticket, assignment: &Assignment, age: Duration) -> bool {
        let (open, sheet) = (self.parts.open(&ticket.part), self.sheets[ticket.part.subject].wait());
        let suits_team = self.has_team() && open.iter().any(|&query| sheet.suits_team[query]);
        let queue = locked(&self.queue);
        let is_idle = self.is_remote && 2 * (queue.running + queue.waiting.len()) <= queue.hands;
        // With no other engine to try first, a campaign that cannot keep the workers busy has no reason to wait.
        let is_at_once =
            suits_team && self.options.engine != Engine::Auto && 2 * self.sheets.len() <= queue.hands;
        let has_waited = is_at_once || age > PATIENCE.max(2 * queue.slowest);
        suits_team && assignment.interval.is_some_and(|interval| age >= interval)
            || is_idle && has_waited && (suits_team || open.len() > 1 && !ticket.is_dealt)
    }

    fn work(&self, db: &Database, hand: &mut impl Hand, ticket: Ticket, share: f64) {
        let (assignment, subject) = (self.assignment(db, &ticket.part, share), ticket.part.subject);
        let (began, counter) = (Instant::now(), Control::new(&self.campaign.resources, 1));
        let mut watch = |progress| {
            self.hear(subject, progress, &counter);
            !self.is_large(&ticket, &assignment, began.elapsed())
        };
        let result =
            if watch(Progress::default()) { hand.decide(&assignment, None, &mut watch) } else { Ok(None) };
        match result {
            Ok(Some(Done { run, out_of_time, out_of_memory, .. })) => {
                self.conclude(&ticket.part, *run);
                let cut_short = Part { subject, only: Some([&out_of_time[..], &out_of_memory].concat()) };
                let rest = self.put_aside(&cut_short);
                let again = |queries: Vec<usize>| {
                    let only =
                        queries.into_iter().filter(|query| rest.contains(query)).sorted().collect_vec();
                    (!only.is_empty())
                        .then(|| Ticket { part: Part { subject, only: Some(only) }, ..ticket.clone() })
                };
                let mut queue = locked(&self.queue);
                queue.slowest = queue.slowest.max(began.elapsed());
                queue.waiting.extend(again(out_of_time).filter(|_| assignment.time.is_some()));
                let was_crowded = !self.is_remote && queue.hands > 1;
                queue.crowded.extend(again(out_of_memory).filter(|_| was_crowded));
            }
            Ok(None) => {
                let rest = self.put_aside(&ticket.part);
                let mut queue = locked(&self.queue);
                let parts = rest.len().min(if self.is_remote { queue.hands } else { 1 });
                let dealt = (0..parts).map(|first| rest[first..].iter().copied().step_by(parts).collect());
                queue
                    .waiting
                    .extend(dealt.map(|only| Ticket { is_dealt: true, ..Ticket::of(subject, Some(only)) }));
            }
            Err(Failure { reason, is_loss }) => {
                let failures = ticket.failures + u32::from(!is_loss);
                if failures == MOST_FAILURES {
                    self.parts.give_up(&ticket.part, &reason);
                }
                let mut queue = locked(&self.queue);
                queue.last_failure = reason;
                queue.waiting.extend((failures < MOST_FAILURES).then_some(Ticket { failures, ..ticket }));
            }
        }
    }

    /// Keeps for the team what suits it, and gives the other open queries.
    fn put_aside(&self, part: &Part) -> Vec<usize> {
        let (sheet, has_team) = (self.sheets[part.subject].wait(), self.has_team());
        let (suited, rest): (Vec<_>, _) =
            self.parts.open(part).into_iter().sorted().partition(|&it| has_team && sheet.suits_team[it]);
        if !suited.is_empty() {
            let only = Some(suited).filter(|suited| suited.len() < sheet.suits_team.len());
            locked(&self.queue).large.push(Part { subject: part.subject, only });
        }
        rest
    }
}
