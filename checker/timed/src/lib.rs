//! Decides the properties of timed nets, as `pnc_net::Moment` defines them, on zones of clock values.
//!
//! The work depends on how the delays compare, and not on how large they are. See `search` for what is
//! reachable, and `runs` for temporal formulas.

mod classes;
mod cycles;
mod federation;
mod formula;
mod graph;
mod lasso;
mod markings;
mod observers;
mod product;
mod runs;
mod schedule;
mod search;
mod shapes;
mod standstill;
mod survey;
mod waits;
mod zone;

use pnc_core::{Board, Control, GoalId, Question, Stop, Task};
use pnc_net::{Net, Property};

use crate::markings::Markings;
use crate::runs::Wanted;

/// Answers the questions on the board, or says why it leaves some.
pub fn decide(net: &Net, board: &Board, control: &Control) -> Result<(), Stop> {
    let task = &Task { board, control: control.clone(), engine: "zones" };
    task.poll()?;
    let markings = &mut Markings::new(net)?;
    let (progress, time_can_stop) = survey::survey(markings, task)?;
    let stopped = || Err(Stop::beyond("time can stop (see `time_passes`), as was found"));
    let goals: Vec<GoalId> = board.open_goals().map(|(goal, _)| goal).collect();
    let mut outcome = Ok(());
    for goal in goals.into_iter().filter(|&goal| board.is_required(goal)) {
        let witness = board.wants_witness(goal);
        let answer = match board.question(goal) {
            Question::Run(formula) if *formula == Property::time_passes().formula.negated() => Err(
                Stop::beyond("over cells, steps that take no time may end where the continuous law goes on"),
            ),
            Question::Run(formula) if time_can_stop && !shapes::is_about_reaching(formula) => stopped(),
            Question::Run(formula) => {
                runs::some_run(markings, &progress, formula, Wanted { fair: true, witness }, task)
            }
            Question::Wait(measure) if time_can_stop && waits::is_latest(measure) => stopped(),
            Question::Wait(measure) => waits::measure(markings, &progress, measure, witness, task),
            Question::Reach(_) | Question::Extreme { .. } | Question::Count | Question::Classes => continue,
        };
        match answer {
            Ok((finding, witness)) => task.settle(goal, finding, witness),
            Err(stop @ (Stop::Beyond(_) | Stop::Memory)) => outcome = Err(stop),
            Err(stop) => return Err(stop),
        }
    }
    outcome
}
