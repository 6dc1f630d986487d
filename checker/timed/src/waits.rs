//! `earliest` and `latest`: the extremes of a clock that runs from a cause to a goal.

use std::rc::Rc;

use pnc_core::{Finding, Stop, Task};
use pnc_net::{Expr, Measure, Op, Temporal, Witness};

use crate::classes::{Classes, Location};
use crate::formula::is_about_one_step;
use crate::markings::Markings;
use crate::observers::{Observer, Phase, Progress, Wait};
use crate::runs::{Wanted, some_run};
use crate::schedule;
use crate::search::Search;
use crate::zone::Zone;

/// Sums of two bounds below this cannot overflow.
const LONGEST: i64 = 1 << 60;

/// That a run meets the cause, and then never the goal.
fn in_vain(wait @ Wait { cause, goal }: &Wait) -> Expr {
    let never = Expr::temporal(Temporal::Always, [goal.negated()]);
    let Some(cause) = cause else { return never };
    let comes_later = wait.is_gap() || (cause.reads_runs() && !goal.reads_runs());
    let never = if comes_later { Expr::temporal(Temporal::Next, [never]) } else { never };
    Expr::temporal(Temporal::Eventually, [Expr::logic(Op::And, [cause.clone(), never])])
}

pub(crate) fn is_latest(measure: &Expr) -> bool {
    *measure.op() == Op::Measure(Measure::Latest)
}

/// Fairness changes neither, as each beginning of a run goes on to a fair one. For `latest`, time must be
/// unable to stop.
pub(crate) fn measure(
    markings: &mut Markings,
    progress: &Rc<Progress>,
    measure: &Expr,
    wants_witness: bool,
    task: &Task,
) -> Result<(Finding, Option<Witness>), Stop> {
    if !measure.args().iter().all(is_about_one_step) {
        return Err(Stop::beyond("`earliest` and `latest` take conditions about one state or one firing"));
    }
    let wait = Wait { goal: measure.arg(0).clone(), cause: measure.args().get(1).cloned() };
    let (is_latest, endless) = (is_latest(measure), Finding::Unbounded(Vec::new()));
    if is_latest {
        let wanted = Wanted { fair: false, witness: wants_witness };
        match some_run(markings, progress, &in_vain(&wait), wanted, task)? {
            (Finding::Truth(false), _) => {}
            (Finding::Truth(true), witness) => return Ok((endless, witness)),
            undefined => return Ok(undefined),
        }
    }
    let (starts, mut search) = (wait.at_start(markings)?, Search::default());
    let mut classes = Classes::new(markings, vec![Observer::Wait(wait)], task);
    for watch in starts {
        let (location, zone) = classes.initial(vec![watch]);
        search.add(location, zone, None);
    }
    // A state that only differs by a worse time adds nothing, and the search ends for that reason.
    let widen = |location: &Location, zone: &mut Zone| match location.watches[0].clock {
        Some(clock) if is_latest => zone.forget_least(clock),
        Some(clock) => zone.forget_most(clock),
        None => {}
    };
    let (mut best, mut has_cause) = (None, false);
    while let Some(node) = search.next_node() {
        let (location, zone) = search.class(node);
        let watch = location.watches[0];
        if let Some(clock) = watch.clock {
            has_cause = true;
            let time =
                if is_latest { zone.most(clock).filter(|_| !location.has_ended) } else { zone.least(clock) };
            let Some(time) = time else { return Ok((endless, None)) };
            if time > LONGEST {
                return Err(Stop::beyond("a time passes the limit of 2^60"));
            } else if watch.phase == Phase::Over {
                let is_better =
                    |(known, ..): (i64, _, _)| if is_latest { time > known } else { time < known };
                best = if best.is_none_or(is_better) { Some((time, node, clock)) } else { best };
                continue;
            }
        }
        search.leave(node, &mut classes, widen)?;
    }
    let Some((time, node, clock)) = best else {
        return Ok((if has_cause { endless } else { Finding::Value(None) }, None));
    };
    let mut witness = None;
    if wants_witness {
        let exactly =
            search.class(node).1.clone().at_least(clock, time).and_then(|it| it.at_most(clock, time));
        let leaps = search.path_into(node, &exactly.expect("a bound of a zone is reached"), &mut classes)?;
        witness = Some(schedule::of_run(&classes, leaps));
    }
    Ok((Finding::Value(Some(time.into())), witness))
}
