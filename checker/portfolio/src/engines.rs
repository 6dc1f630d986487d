//! Chooses and runs the engines.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use pnc_core::{Board, Control, Finding, Question, Stop, Task};
use pnc_explicit::PackedOptions;
use pnc_net::{Net, Op};

use crate::lanes::{Lane, Lanes};
use crate::runs::Runs;
use crate::symmetric::LazySymmetries;
use crate::unfolded::Unfolded;
use crate::{Options, coloured, counters, diving, skeleton, structural, symbolic, symmetric};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Engine {
    #[default]
    Auto,
    Explicit,
    Symmetric,
    /// Only the search that keeps a symmetry which a few transitions break.
    Partial,
    Diagrams,
    /// Diagrams of the classes of states.
    Counters,
    /// Walks, reductions and the state equation.
    Structural,
    /// Only what works on the skeleton and the coloured net, at any size.
    Coloured,
    /// Estimates the figures of chance from random runs.
    Simulation,
    /// Summaries of the modules, which are made before there is a net.
    Modular,
    /// Diagrams that follow the tree of instances, with no flat net either.
    Hierarchy,
}

impl Engine {
    const NAMED: [(&str, Engine); 11] = [
        ("auto", Engine::Auto),
        ("explicit", Engine::Explicit),
        ("symmetric", Engine::Symmetric),
        ("partial", Engine::Partial),
        ("diagrams", Engine::Diagrams),
        ("counters", Engine::Counters),
        ("structural", Engine::Structural),
        ("coloured", Engine::Coloured),
        ("simulation", Engine::Simulation),
        ("modular", Engine::Modular),
        ("hierarchy", Engine::Hierarchy),
    ];

    pub fn names() -> impl Iterator<Item = &'static str> {
        Engine::NAMED.into_iter().map(|(name, _)| name)
    }

    pub fn named(name: &str) -> Option<Engine> {
        Engine::NAMED.into_iter().find(|(known, _)| *known == name).map(|(_, engine)| engine)
    }
}

const fn lane(rank: usize, engine: &'static str, share: u64, is_complete: bool) -> Lane {
    Lane { engine, share, is_complete, rank }
}

const CLASSES: Lane = lane(0, "symmetric", 6, true);
/// The cost of a class does not grow with a crowd of like values, and that of every other search does.
const CROWDS: Lane = Lane { share: 40, ..CLASSES };
const STATES: Lane = lane(1, "explicit", 2, true);
const RUNS: Lane = lane(2, "explicit", 2, true);
const PARTIAL: Lane = lane(3, "partial symmetry", 6, true);
const COLOURED: Lane = lane(4, "skeleton", 16, false);
const DIAGRAMS: Lane = lane(5, "diagrams", 10, true);
const COUNTERS: Lane = lane(6, "counters", 10, true);
const STRUCTURAL: Lane = lane(7, "structural", 16, false);
const DIVING: Lane = lane(8, "dive", 8, false);

/// A few tokens of wide types, such as a program's variables, have small states and a vast unfolding. The
/// searches of states then get a share that grows with that.
fn for_data(lane: Lane, net: &Net) -> Lane {
    const FEW_TOKENS: u128 = 128;
    const BINDINGS_PER_SHARE: u64 = 1 << 18;
    const LARGEST_SHARE: u64 = 256;
    let tokens: u128 = net.places.iter().map(|place| place.initial.total()).sum();
    let earned = if tokens <= FEW_TOKENS { coloured::bindings(net) / BINDINGS_PER_SHARE } else { 0 };
    Lane { share: earned.clamp(lane.share, LARGEST_SHARE), ..lane }
}

/// The explicit search gives the shortest traces and the same ones each time, so where traces are wanted
/// it has a small model to itself.
fn head_start(board: &Board) -> Duration {
    Duration::from_millis(if board.wants_witnesses { 200 } else { 2 })
}

pub(crate) fn rule_out_faults(net: &Net, board: &Board, control: &Control) {
    let is_about_faults =
        |question: &Question| matches!(question, Question::Reach(condition) if *condition.op() == Op::Faulty);
    if let Some((goal, _)) =
        board.open_goals().find(|(_, question)| is_about_faults(question) && !net.may_fault())
    {
        Task { board, control: control.clone(), engine: "types" }.settle(goal, Finding::Truth(false), None);
    }
}

pub(crate) fn run(
    net: &Arc<Net>,
    symmetries: &LazySymmetries,
    board: &Board,
    options: Options,
    control: &Control,
) -> Result<(), Stop> {
    rule_out_faults(net, board, control);
    let uses = |engine| [Engine::Auto, engine].contains(&options.engine);
    let asks = |of_runs: bool| {
        board.open_goals().any(|(goal, question)| {
            board.is_required(goal) && matches!(question, Question::Run(_)) == of_runs
        })
    };
    // That a specialised engine does not serve is no news, unless it was asked for.
    let news_of = |engine, ended| match ended {
        Err(Stop::Beyond(_)) if options.engine != engine => Ok(()),
        ended => ended,
    };
    let head_start = if uses(Engine::Symmetric) { head_start(board) } else { Duration::ZERO };
    let (lanes, unfolded) = (&Lanes::new(board, control, head_start), &OnceLock::new());
    let patience = &|| lanes.patience();
    std::thread::scope(|scope| {
        let classes = if symmetric::has_crowd(net) { CROWDS } else { for_data(CLASSES, net) };
        if !options.is_beside_team || symmetric::has_crowd(net) {
            lanes.start(scope, classes, move |task| {
                news_of(Engine::Symmetric, symmetric::run(net, symmetries, task, options.engine))
            });
        }
        if uses(Engine::Explicit) && asks(false) && !options.is_beside_team {
            lanes.start(scope, for_data(STATES, net), |task| {
                match symmetric::takes_all(net, symmetries, task, options.engine) {
                    true => Ok(()),
                    false => pnc_explicit::explore(net, task, PackedOptions::default()),
                }
            });
        }
        // A team would first store all states, and this may find a run long before.
        if uses(Engine::Explicit) && asks(true) {
            lanes.start(scope, for_data(RUNS, net), |task| Runs::open_on(task).search(net, task));
        }
        if (uses(Engine::Symmetric) || uses(Engine::Partial)) && asks(false) && !board.wants_shortest {
            lanes.start(scope, PARTIAL, move |task| {
                news_of(Engine::Partial, symmetric::run_partial(net, task, options))
            });
        }
        if asks(false)
            && (options.engine == Engine::Coloured || uses(Engine::Structural) && coloured::is_large(net))
        {
            lanes.start(scope, COLOURED, move |task| news_of(Engine::Coloured, coloured::decide(net, task)));
        }
        if [Engine::Diagrams, Engine::Counters, Engine::Structural].into_iter().any(uses) {
            lanes.start(scope, DIAGRAMS, move |task| {
                let skeleton = uses(Engine::Structural).then(|| skeleton::decide(net, task).ok()).flatten();
                task.poll()?;
                let made = Unfolded::new(net, task, &|expr| Some(expr.clone()))?;
                skeleton.iter().for_each(|skeleton| made.inherit_bounds(skeleton));
                let unfolded = unfolded.get_or_init(|| made);
                if uses(Engine::Counters) {
                    let is_forced = options.engine == Engine::Counters;
                    lanes.start(scope, COUNTERS, move |task| {
                        news_of(Engine::Counters, counters::decide(unfolded, symmetries, task, is_forced))
                    });
                }
                if uses(Engine::Structural) {
                    lanes.start(scope, STRUCTURAL, |task| structural::decide(unfolded, task, patience));
                }
                if uses(Engine::Structural) && asks(true) && !board.wants_shortest {
                    lanes.start(scope, DIVING, |task| diving::decide(unfolded, task, patience));
                }
                if uses(Engine::Diagrams) { symbolic::decide(unfolded, task) } else { Ok(()) }
            });
        }
    });
    lanes.result()
}
