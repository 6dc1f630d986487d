//! `pnc replay`.

use std::io;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use itertools::Itertools;
use pnc_driver::report::Verdict;
use pnc_driver::{Control, Database, Request};
use pnc_play::{Ending, Game, Reading, Replayed, SavedTrace};
use pnc_source::counted;
use serde_json::{Value, json};

use super::{Model, Refusal, one_file, produce, refuse};
use crate::UNDECIDED;
use crate::arguments::{TimeLimit, define};
use crate::output::{BAD, DOUBTFUL, GOOD, printable, styled};

#[derive(Args)]
pub struct Replay {
    #[command(flatten)]
    model: Model,
    /// CSV, JSON Lines or SUMO's floating-car XML; "-" is standard input. A `.json` file is a saved trace
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// The records are tokens of a place, as in "road.at(id, lane, pos, speed)", where the names are columns
    #[arg(long, value_name = "PATTERN")]
    observe: Vec<String>,
    /// Read this text of a cell as that value or transition of the model
    #[arg(long = "map", value_name = "TEXT=VALUE", value_parser = define)]
    renamed: Vec<(String, String)>,
    /// This transition fires once from each moment of the recording to the next
    #[arg(long, value_name = "TRANSITION")]
    tick: Option<String>,
    /// Where the records are firings, those of this transition or instance are not recorded
    #[arg(long, value_name = "TRANSITION")]
    hidden: Vec<String>,
    /// The most steps that may happen unobserved between two records [default: at least 8 are tried, and a record that may need more is unknown]
    #[arg(long, value_name = "N")]
    unobserved: Option<usize>,
    /// Let a number be off by so many steps of its grid
    #[arg(long, value_name = "N", default_value_t = 0)]
    tolerance: u64,
    /// Watch only this check
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// Watch this formula instead of the file's own checks
    #[arg(long = "check", value_name = "FORMULA")]
    checks: Vec<String>,
    /// How to print the results
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    time_limit: TimeLimit,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

/// What came of one run.
struct Told {
    text: String,
    json: Value,
    status: u8,
}

pub fn run(replay: Replay) -> io::Result<u8> {
    let Replay {
        model,
        runs,
        observe,
        renamed,
        tick,
        hidden,
        unobserved,
        tolerance,
        only,
        checks,
        format,
        time_limit,
    } = replay;
    let request = Request { only, checks, ..model.request(true) };
    let reading = Reading { observed: observe, renamed, hidden, tick, unobserved, tolerance };
    let saved = |path: &PathBuf| {
        path.extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("json"))
            .then(|| SavedTrace::read(path, &request))
            .transpose()
    };
    let saved: Vec<Option<SavedTrace>> = match runs.iter().map(saved).try_collect() {
        Ok(saved) => saved,
        Err(problem) => return refuse(problem),
    };
    let narrowed = move |saved: &Option<SavedTrace>| {
        saved
            .as_ref()
            .map_or_else(|| request.clone(), |it| it.narrow(Request { only: Vec::new(), ..request.clone() }))
    };
    produce(narrowed(&saved[0]), time_limit.limits(), None, move |db, _, resources| {
        let control = Control::new(resources, 1);
        let told = runs
            .iter()
            .zip(&saved)
            .map(|(path, saved)| one(db, narrowed(saved), path, saved.as_ref(), &reading, &control));
        let told: Vec<Told> = told.try_collect()?;
        let status =
            [1, UNDECIDED].into_iter().find(|status| told.iter().any(|it| it.status == *status)).unwrap_or(0);
        match format {
            Format::Text => one_file(told.iter().map(|it| &it.text).join(""), status),
            Format::Json => {
                let replays = told.into_iter().map(|it| it.json).collect_vec();
                one_file(
                    format!("{:#}\n", json!({ "schema": pnc_driver::report::SCHEMA, "replays": replays })),
                    status,
                )
            }
        }
    })
}

fn one(
    db: &Database,
    request: Request,
    path: &Path,
    saved: Option<&SavedTrace>,
    reading: &Reading,
    control: &Control,
) -> Result<Told, Refusal> {
    let loaded = pnc_driver::load(db, request);
    if loaded.has_errors() {
        return Err(Refusal(loaded.diagnostics));
    }
    let (net, file) = (pnc_driver::only_subject(&loaded)?.net(db), printable(&path.display().to_string()));
    let game = Game::watching(net, &loaded)?;
    let Some(saved) = saved else {
        let replayed = pnc_play::replay(&game, path, reading, control)?;
        let mut json = json!(replayed);
        json["file"] = file.clone().into();
        let status = match replayed.exit_status() {
            0 if replayed.unwatched_checks.iter().any(|name| is_named(&loaded.request, name)) => UNDECIDED,
            status => status,
        };
        return Ok(Told { text: text(&file, &replayed), json, status });
    };
    let (verdict, finding) = saved.test(&game).map_err(|problem| format!("{file}: {problem}"))?;
    let (style, word, status) = match verdict {
        Verdict::Holds => (GOOD, "passes", 0),
        Verdict::Fails => (BAD, "FAILS", 1),
        Verdict::Unknown => (DOUBTFUL, "unknown", UNDECIDED),
    };
    let text = format!("{file}: {}: {}\n", styled(style, word), printable(&finding));
    Ok(Told { text, json: json!({ "file": file, "verdict": verdict, "finding": finding }), status })
}

/// Whether the user has asked about a check on the command line.
fn is_named(request: &Request, check: &str) -> bool {
    !request.only.is_empty() || request.checks.iter().any(|formula| formula.trim() == check)
}

fn text(file: &str, replayed: &Replayed) -> String {
    let records = counted(replayed.followed, "record");
    let mut text = match &replayed.ending {
        Ending::Followed => format!("{file}: the model {} all {records}\n", styled(GOOD, "follows")),
        Ending::Lost { line, reason, nearest } => {
            let nearest = nearest
                .as_ref()
                .map(|tokens| format!("  the nearest that it comes is {}\n", printable(tokens)));
            let lost = styled(BAD, "cannot follow");
            format!(
                "{file}:{line}: after {records}, the model {lost}: {}\n{}",
                printable(reason),
                nearest.unwrap_or_default()
            )
        }
        Ending::Unknown { line, reason } => {
            format!("{file}:{line}: {} after {records}: {reason}\n", styled(DOUBTFUL, "unknown"))
        }
    };
    for breach in &replayed.broken {
        let name = printable(&breach.name)
            + &breach.requirements.iter().map(|it| format!(" [{}]", printable(it))).join("");
        text += &match breach.is_certain {
            true => format!("{file}:{}: the run {} {name}\n", breach.line, styled(BAD, "breaks")),
            false => format!(
                "{file}:{}: the run {} {name}; the records do not settle that\n",
                breach.line,
                styled(DOUBTFUL, "may break")
            ),
        };
        text.extend(breach.explanation.iter().map(|it| crate::traces::explained(it, "", false)));
    }
    let notes = [
        ("checks were not watched", &replayed.unwatched_checks),
        ("columns were not read", &replayed.unused_columns),
    ];
    for (finding, names) in notes.into_iter().filter(|(_, names)| !names.is_empty()) {
        let names = printable(&names.iter().map(|it| format!("`{it}`")).join(", "));
        text += &format!("{} these {finding}: {names}\n", styled(DOUBTFUL, "note:"));
    }
    text
}
