//! Decides the properties of one net: turns them into questions, has the engines answer those, and
//! replays every trace before it is given out.

mod agenda;
mod audit;
mod case;
mod chance;
mod coloured;
mod counters;
mod diving;
mod ending;
mod engines;
mod judge;
mod lanes;
mod outcome;
mod partitioned;
mod runs;
mod skeleton;
mod slices;
mod split;
mod structural;
mod symbolic;
mod symmetric;
mod unfolded;

use std::sync::Arc;

use itertools::{Either, Itertools};
use pnc_core::{Board, Control, Stop};
use pnc_net::{Expr, Net, Reading};
use pnc_symmetry::Symmetries;
use serde::{Deserialize, Serialize};

pub use engines::Engine;
pub use outcome::{Evidence, Figures, Outcome, Verdict};
pub use partitioned::{decide_in_team, suits_a_team};
pub use pnc_chance::Figure;

use crate::agenda::Agenda;
use crate::symmetric::LazySymmetries;

/// Something to find out.
#[derive(Clone, Debug)]
pub enum Query {
    /// A truth or a number.
    Formula(Expr),
    /// The number of states and of firings.
    Count,
    /// The number of classes of states, under the symmetries of the net.
    Classes,
    /// A truth that is reported only if the work on the others happens to settle it.
    Aside(Expr),
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Options {
    pub engine: Engine,
    pub traces: bool,
    pub shortest: bool,
    pub seed: u64,
    /// Above how many interchangeable values states are abridged, if not the usual number.
    pub few_twins: Option<usize>,
    /// A team searches the states, so only the other engines run.
    pub is_beside_team: bool,
}

/// Tells `report` of each query's outcome once, as soon as it is known. An aside may never be.
pub fn decide(
    net: &Arc<Net>,
    queries: &[Query],
    options: Options,
    control: &Control,
    report: &(dyn Fn(usize, Outcome) + Sync),
) {
    let reading = net.reading();
    let (of_chance, others): (Vec<_>, Vec<_>) =
        queries.iter().enumerate().partition_map(|(number, query)| {
            chance::formula_of(query, reading).map_or(Either::Right(number), |it| Either::Left((number, it)))
        });
    let plain = others.iter().map(|&number| queries[number].clone()).collect_vec();
    let for_plain = Options {
        engine: if options.engine == Engine::Simulation { Engine::Auto } else { options.engine },
        ..options
    };
    // Neither kind may use up the time of the other.
    let share = control
        .resources()
        .time_left()
        .filter(|_| !of_chance.is_empty())
        .map(|left| control.for_at_most(left / 2));
    let (own, report_plain) =
        (share.as_ref().unwrap_or(control), |position: usize, it| report(others[position], it));
    on_a_board(net, &plain, for_plain, own, &report_plain, |symmetries, board| match reading {
        Reading::Stochastic if net.has_delays() => Err(Stop::beyond(
            "in a stochastic net with delays, only figures are worked out; check a scenario that reads it `as untimed`",
        )),
        // Whatever is enabled has a chance, and the priorities and guards say what is.
        Reading::Untimed | Reading::Stochastic | Reading::Decision => {
            engines::run(net, symmetries, board, for_plain, own)
        }
        Reading::Timed => pnc_timed::decide(net, board, own),
    });
    chance::decide(net, &of_chance, options, control, report);
}

fn on_a_board(
    net: &Arc<Net>,
    queries: &[Query],
    options: Options,
    control: &Control,
    report: &(dyn Fn(usize, Outcome) + Sync),
    answer: impl FnOnce(&LazySymmetries, &Board) -> Result<(), Stop>,
) {
    let symmetries = LazySymmetries::new(Box::new(|| Symmetries::of(net, options.few_twins)));
    let (agenda, questions) = Agenda::new(net, &symmetries, queries, options, report);
    let mut board = Board::new(questions, |board, goal| agenda.hear(board, goal));
    (board.wants_witnesses, board.wants_shortest, board.seed) =
        (options.traces, options.shortest, options.seed);
    agenda.start(&board);
    agenda.close(&board, answer(&symmetries, &board).err(), control);
}
