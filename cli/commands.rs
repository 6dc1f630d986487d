//! What each command does.

use std::io;

use pnc_driver::{Comparison, Job, Limits, Options, Purpose, Request};

use crate::arguments::{Command, Format, Races, Refines, Traces, Verify};
use crate::output::{Destination, refuse};
use crate::reporting::{Extras, report, report_with};
use crate::{results, views, watch};

pub fn run(command: Command) -> io::Result<u8> {
    match command {
        Command::Verify(verify) if verify.watch && !watch::is_round() => watch::run(&verify.inputs.files),
        Command::Verify(options) => verify(options),
        Command::States(states) => {
            let job = if states.classes { Job::CountClasses } else { Job::CountStates };
            let (job, limits) = (Some((job, states.search.options())), states.search.limits());
            let extras = match states.long_run.arrangement() {
                Ok(arrangement) => Extras { arrangement, ..Extras::default() },
                Err(problem) => return refuse(problem),
            };
            let verifier = (!states.classes).then_some(states.search.engine);
            let request = Request { verifier, ..states.inputs.request(true) };
            report_with(request, job, limits, &states.output, extras, move |report| {
                results::counts(report, states.classes)
            })
        }
        Command::Check(check) => {
            report(check.inputs.request(false), None, Limits::default(), &check.output, |_| String::new())
        }
        Command::Inspect(inspect) => {
            let job = (inspect.list > 0).then_some((Job::Inspect(inspect.list), Options::default()));
            let limits = inspect.time_limit.limits();
            report(inspect.inputs.request(true), job, limits, &inspect.output, crate::structure::text)
        }
        Command::Test(test) => crate::testing::run(test),
        Command::Races(Races { inputs, output, budget }) => {
            let job = Some((Job::Races, Options::default()));
            report(inputs.request(true), job, budget.limits(), &output, |report| {
                results::verdicts(report, Traces::All)
            })
        }
        Command::Refines(Refines { file, detailed, abstracted, deadlocks, defines, output, budget }) => {
            let purpose = Purpose::Comparison(Comparison { detailed, abstracted, deadlocks });
            let request = Request { files: vec![file], defines, purpose, ..Request::default() };
            let job = Some((Job::Verify, Options::default()));
            report(request, job, budget.limits(), &output, |report| results::verdicts(report, Traces::All))
        }
        Command::Draw(draw) => views::draw::run(draw),
        Command::Simulate(simulate) => views::simulate::run(simulate),
        Command::Trace(trace) => views::trace::run(trace),
        Command::Replay(replay) => views::replay::run(replay),
        Command::Tables(tables) => views::tables::run(tables),
        Command::Search(search) => views::search::run(search),
        Command::Plot(plot) => views::plot::run(plot),
        Command::Strategy(strategy) => crate::exchange::strategy(strategy),
        Command::Build(build) => crate::exchange::build(build),
        Command::Import(import) => crate::exchange::import(import),
        Command::Mcc(mcc) => crate::contest::run(mcc),
        Command::Worker(worker) => crate::cluster::work(worker),
        Command::New { folder } => crate::starter::run(&folder),
        Command::Doc(doc) => crate::reference::run(doc),
        Command::Explain { code } => crate::manual::explain(&code),
        Command::Completions { shell } => crate::manual::completions(shell),
        Command::Man { folder } => crate::manual::pages(&folder),
        Command::Fmt(format) => crate::format::run(format),
        Command::Lsp { .. } => {
            // A panic costs the server one answer, and does not end it.
            drop(std::panic::take_hook());
            let was_shut_down = pnc_server::serve(pnc_driver::stack_bytes()).map_err(io::Error::other)?;
            Ok(u8::from(!was_shut_down))
        }
    }
}

fn verify(verify: Verify) -> io::Result<u8> {
    let request = Request {
        only: verify.only,
        checks: verify.checks,
        strategy: verify.strategy,
        resample: verify.resample,
        verifier: Some(verify.search.engine),
        ..verify.inputs.request(true)
    };
    let traces = verify.traces != Traces::None
        || verify.output.format() == Format::Json
        || verify.save_traces.is_some();
    // Only a JSON report can be the next baseline.
    let kept = Vec::from_iter(verify.baseline.clone().filter(|_| verify.output.format() != Format::Json));
    if let Err(problem) = Destination::open(verify.output.output.as_deref(), &kept) {
        return refuse(problem);
    }
    let baseline = verify.baseline.as_deref().map(pnc_reports::read_baseline).transpose();
    let extras = match (baseline, verify.long_run.arrangement()) {
        (Ok(baseline), Ok(arrangement)) => {
            Extras { baseline, save_traces: verify.save_traces, random: None, arrangement }
        }
        (Err(problem), _) | (_, Err(problem)) => return refuse(problem),
    };
    let options = Options { traces, shortest: verify.shortest, ..verify.search.options() };
    report_with(
        request,
        Some((Job::Verify, options)),
        verify.search.limits(),
        &verify.output,
        extras,
        move |report| results::verdicts(report, verify.traces),
    )
}
