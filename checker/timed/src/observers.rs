//! What a question keeps track of beside the net. An observer never holds the net back, and adds no step.

use std::rc::Rc;

use pnc_core::Stop;
use pnc_net::Expr;

use crate::markings::{MarkingId, Markings};
use crate::zone::Zone;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Phase {
    Idle,
    Early,
    Open,
    Over,
}

/// Where an observer stands as a state is entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Watch {
    pub phase: Phase,
    /// Its clock started as the state before this one was entered.
    pub is_fresh: bool,
    pub clock: Option<usize>,
    /// Its clock may not start in this state.
    is_barred: bool,
}

impl Watch {
    pub const IDLE: Watch = Watch::of(Phase::Idle, None);

    const fn of(phase: Phase, clock: Option<usize>) -> Watch {
        Watch { phase, is_fresh: false, is_barred: false, clock }
    }
}

/// A firing, or with no offer, the end of the run.
#[derive(Clone, Copy)]
pub(crate) struct Passage {
    pub from: MarkingId,
    pub offer: Option<usize>,
    pub to: MarkingId,
}

pub(crate) enum Observer {
    Window(Window),
    /// It is idle again and again exactly if time grows without bound.
    Progress(Rc<Progress>),
    /// It is open from the cause to the goal. It is then over, for one class that holds the time between.
    Wait(Wait),
}

/// It may start its clock as a state is entered, and tells where that clock is in a `within`.
///
/// All but its ends only spare it the runs that the formula rejects, whose classes would cover the others.
pub(crate) struct Window {
    pub from: i64,
    pub to: i64,
    /// It starts only in such a state, and only at first or after such a step.
    pub given: Expr,
    pub after: Expr,
    /// In such a state, or with such a firing, nothing more is asked of an open window.
    pub settled: Expr,
    /// Whether it may also start while it runs.
    pub restarts: bool,
}

pub(crate) struct Progress {
    /// For each marking, its component under the firings that need no time.
    pub components: Vec<u32>,
    /// So much time inside a component counts as progress. Any amount would do, but a small one would cut
    /// the zones into slices.
    pub stride: i64,
}

#[derive(Clone)]
pub(crate) struct Wait {
    /// None for the start.
    pub cause: Option<Expr>,
    pub goal: Expr,
}

impl Observer {
    /// Each way that it can go on, with the part of the guard where it does. A clock is named by its source.
    pub fn follow(
        &self,
        markings: &mut Markings,
        watch: Watch,
        passage: Passage,
        guard: Zone,
    ) -> Result<Vec<(Zone, Watch)>, Stop> {
        let since_entry = guard.last_clock();
        let part = |clock, least, most: Option<i64>| {
            let later = guard.clone().at_least(clock, least)?;
            match most {
                Some(most) => later.at_most(clock, most),
                None => Some(later),
            }
        };
        let mut ways = Vec::new();
        let mut add = |zone: Option<Zone>, watch| ways.extend(zone.map(|zone| (zone, watch)));
        match self {
            Observer::Window(Window { from, to, given, after, settled, restarts }) => {
                let mut truth = |condition: &Expr| markings.truth_at(passage.from, passage.offer, condition);
                let (is_barred, is_met) = (truth(after)? == Some(false), truth(settled)? == Some(true));
                let is_settled = is_met && !settled.reads_runs();
                let running = watch.clock.filter(|_| !is_settled || watch.phase == Phase::Early);
                if running.is_none() {
                    add(Some(guard.clone()), Watch { is_barred, ..Watch::IDLE });
                }
                let may_start = !watch.is_barred
                    && (running.is_none() || *restarts)
                    && (!is_settled || *from > 0)
                    && truth(given)? != Some(false);
                let fresh = may_start.then_some((since_entry, true));
                for (clock, is_fresh) in running.map(|clock| (clock, false)).into_iter().chain(fresh) {
                    let watch = |phase, clock| Watch { is_fresh, is_barred, ..Watch::of(phase, clock) };
                    if passage.offer.is_none() {
                        add(Some(guard.clone()), watch(Phase::Over, None));
                        continue;
                    }
                    add(part(clock, 0, Some(from - 1)), watch(Phase::Early, Some(clock)));
                    add(part(clock, *from, Some(*to)), watch(Phase::Open, (!is_met).then_some(clock)));
                    add(part(clock, to + 1, None), watch(Phase::Over, None));
                }
            }
            Observer::Progress(progress) => {
                let (agenda, Progress { components, stride }) = (markings.agenda(passage.from), &**progress);
                let may_stall =
                    passage.offer.is_some_and(|it| agenda.clocks[agenda.offers[it].clock].least == 0)
                        && components[passage.from.index()] == components[passage.to.index()];
                let clock = watch.clock.unwrap_or(since_entry);
                if may_stall {
                    add(part(clock, 0, Some(stride - 1)), Watch::of(Phase::Open, Some(clock)));
                }
                add(part(clock, if may_stall { *stride } else { 0 }, None), Watch::IDLE);
            }
            Observer::Wait(_) if passage.offer.is_none() => add(Some(guard.clone()), watch),
            Observer::Wait(wait) => {
                for watch in wait.watches(markings, watch.clock, passage)? {
                    add(Some(guard.clone()), watch);
                }
            }
        }
        Ok(ways)
    }
}

impl Wait {
    /// Whether it goes from one firing to the next of its kind.
    pub fn is_gap(&self) -> bool {
        self.goal.reads_runs() && self.cause.as_ref() == Some(&self.goal)
    }

    pub fn at_start(&self, markings: &mut Markings) -> Result<Vec<Watch>, Stop> {
        let passage = Passage { from: MarkingId(0), offer: None, to: MarkingId(0) };
        self.watches(markings, self.cause.is_none().then_some(0), passage)
    }

    /// A condition with `fires` comes true with the firing, and any other just after it.
    fn watches(
        &self,
        markings: &mut Markings,
        mut clock: Option<usize>,
        passage: Passage,
    ) -> Result<Vec<Watch>, Stop> {
        let mut watches = Vec::new();
        for is_firing in [true, false] {
            let mut happens = |condition: &Expr| {
                let truth = match (condition.reads_runs(), is_firing, passage.offer) {
                    (true, true, Some(_)) => markings.truth_at(passage.from, passage.offer, condition)?,
                    (false, false, _) => markings.truth(passage.to, condition)?,
                    _ => Some(false),
                };
                truth.ok_or_else(|| Stop::beyond("a condition in it has no value in a reachable state"))
            };
            if self.is_gap() {
                if happens(&self.goal)? {
                    watches.extend(clock.replace(0).map(|clock| Watch::of(Phase::Over, Some(clock))));
                }
                continue;
            }
            if clock.is_none() && self.cause.as_ref().map_or(Ok(false), &mut happens)? {
                clock = Some(0);
            }
            if clock.is_some() && happens(&self.goal)? {
                watches.push(Watch::of(Phase::Over, clock.take()));
            }
        }
        watches.extend(match clock {
            Some(_) => Some(Watch::of(Phase::Open, clock)),
            None => self.cause.is_some().then_some(Watch::IDLE),
        });
        Ok(watches)
    }
}
