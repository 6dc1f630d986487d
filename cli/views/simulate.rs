//! `pnc simulate`.

use std::io;
use std::path::PathBuf;

use clap::Args;
use pnc_driver::report::{Report, Run};
use pnc_driver::{Campaign, Control, Database, Limits, Loaded, Request};
use pnc_play::{Game, Runs, SavedTrace, Server, Session};
use pnc_source::counted;

use super::trace::Values;
use super::{Model, Refusal, first_subject, refuse};
use crate::arguments::{Format, Output, TimeLimit, Traces};
use crate::output::Destination;
use crate::reporting::{Extras, report_with};
use crate::{BAD_INPUT, diagnostics};

#[derive(Args)]
#[command(mut_arg("time_limit", |it| it.requires("runs")))]
pub struct Simulate {
    #[command(flatten)]
    model: Model,
    /// Play on a web page, which only this machine can reach
    #[arg(long)]
    serve: bool,
    /// The port of that page [default: any that is free]
    #[arg(long, value_name = "N", requires = "serve")]
    port: Option<u16>,
    /// Start at the end of this saved trace, or of a counterexample in this JSON report
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Watch only this check
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// Watch this formula instead of the file's own checks
    #[arg(long = "check", value_name = "FORMULA")]
    checks: Vec<String>,
    /// Offer only the decisions of the best strategy for this measure
    #[arg(long, value_name = "MEASURE", conflicts_with = "runs")]
    strategy: Option<String>,
    /// The seed of all random choices
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    values: Values,
    #[command(flatten)]
    random: Random,
}

#[derive(Args)]
#[command(next_help_heading = "Random runs")]
struct Random {
    /// Play so many random runs of each variation, and report the checks that they settle
    #[arg(long, value_name = "N", conflicts_with_all = ["serve", "trace"])]
    runs: Option<u64>,
    /// The most steps of each run
    #[arg(long, value_name = "N", default_value_t = 1000, requires = "runs", value_parser = clap::value_parser!(u32).range(..=10_000_000))]
    steps: u32,
    /// Keep to the net's rates and weights, or else choose evenly, and never favour some transitions for a while
    #[arg(long, requires = "runs")]
    no_noise: bool,
    #[command(flatten)]
    time_limit: TimeLimit,
    /// Save the trace of each check that fails in this folder
    #[arg(long, value_name = "DIR", requires = "runs")]
    save_traces: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

pub fn run(
    Simulate { model, serve, port, trace, only, checks, strategy, seed, values, random }: Simulate,
) -> io::Result<u8> {
    let request = Request { only, checks, strategy, ..model.request(true) };
    if let Some(count) = random.runs {
        let runs = Runs { count, steps: random.steps as usize, seed, has_noise: !random.no_noise };
        let extras = Extras { random: Some(runs), save_traces: random.save_traces, ..Extras::default() };
        return report_with(request, None, random.time_limit.limits(), &random.output, extras, text);
    } else if random.output.output.is_some() || random.output.format() != Format::Text {
        return refuse("`--format` and `--output` are for the report of `--runs`");
    }
    let saved = match trace.map(|path| SavedTrace::read(&path, &request)).transpose() {
        Ok(saved) => saved,
        Err(problem) => return refuse(problem),
    };
    let play = move || {
        let db = Database::default();
        let loaded = pnc_driver::load(
            &db,
            saved.as_ref().map_or_else(|| request.clone(), |it| it.narrow(request.clone())),
        );
        diagnostics::print(&loaded.sources, &loaded.diagnostics, Format::Text);
        if loaded.has_errors() {
            return Ok(BAD_INPUT);
        }
        by_hand(&db, &loaded, saved, seed, &values, serve.then_some(port.unwrap_or(0))).unwrap_or_else(
            |Refusal(errors)| {
                diagnostics::print(&loaded.sources, &errors, Format::Text);
                Ok(BAD_INPUT)
            },
        )
    };
    std::thread::Builder::new()
        .stack_size(pnc_driver::stack_bytes())
        .spawn(play)?
        .join()
        .expect("a panic ends the process")
}

fn by_hand(
    db: &Database,
    loaded: &Loaded,
    saved: Option<SavedTrace>,
    seed: u64,
    values: &Values,
    port: Option<u16>,
) -> Result<io::Result<u8>, Refusal> {
    let (subject, request) = (first_subject(loaded)?, &loaded.request);
    let mut net = subject.net(db);
    if let Some(measure) = &request.strategy {
        let control = Control::new(&pnc_driver::Resources::new(Limits::default()), 1);
        net = pnc_driver::imposed(&net, measure, &control)?;
    }
    let game = Game::watching(net, loaded)?;
    let (plotting, mut session) = (values.plotting(&game)?, Session::new(&game, seed)?);
    saved.map(|saved| session.load(&saved.trace)).transpose()?;
    let save = |trace| SavedTrace::new(&subject.run, &request.defines, trace);
    let Some(port) = port else {
        return Ok(super::terminal::play(session, request, &db.files_read(), &save).map(|()| 0));
    };
    let server = Server::bind(port)?;
    let greeted =
        Destination::Standard.write(&format!("The simulator is at {} until Ctrl-C.\n", server.address()));
    Ok(greeted.and_then(|()| Err(server.serve(session, &plotting, &save))))
}

/// One variation after the other, each with its share of the time.
pub fn at_random(campaign: &Campaign, db: &Database, loaded: &Loaded, runs: Runs) {
    campaign.await_all(loaded);
    for (number, subject) in
        loaded.subjects.iter().enumerate().take_while(|_| campaign.resources.ended().is_none())
    {
        let game = match Game::watching(subject.net(db), loaded) {
            Ok(game) => game,
            Err(reason) => {
                campaign.report().runs[number].reason = Some(reason);
                continue;
            }
        };
        let control = Control::new(&campaign.resources, 1);
        let share =
            campaign.resources.time_left().map(|left| left.div_f64((loaded.subjects.len() - number) as f64));
        let (results, simulation) = pnc_play::simulate(
            &game,
            runs,
            &share.map_or(control.clone(), |share| control.for_at_most(share)),
        );
        campaign.report().runs[number] = Run { results, simulation: Some(simulation), ..subject.run.clone() };
    }
}

fn text(report: &Report) -> String {
    let all = || report.runs.iter().filter_map(|run| run.simulation.as_ref());
    let (runs, firings) = (all().map(|it| it.runs).sum::<u64>(), all().map(|it| it.firings).sum::<u64>());
    let seconds: f64 = all().map(|it| it.seconds).sum();
    let effort = format!("{}, {}, {seconds:.2} s\n", counted(runs, "random run"), counted(firings, "firing"));
    crate::results::verdicts(report, Traces::First) + &effort
}
