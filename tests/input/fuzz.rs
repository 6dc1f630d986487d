//! No text makes a reader or the compiler panic, and what they accept can be run.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use fastrand::Rng;
use itertools::Itertools;
use pnc_driver::report::Problem;
use pnc_driver::{Database, Loaded, Purpose, Request};
use pnc_net::{Net, State};
use pnc_play::{Game, Play, Reading, SavedTrace};
use pnc_source::UnitId;

use super::grammar::{PNML, PNS, generated};
use super::mutation::{mutated, soup};
use super::{CLUSTER, INFLOW, RECORDING, TANK, samples};
use crate::manual::{blocks, files, pages};
use crate::support::command::{Folder, project_file};
use crate::support::{compile, control, seeds};

/// Runs `accepts` on the text of each seed, and shows the shortest text that it finds for each kind of panic.
fn survives(usual: u64, generate: impl Fn(&mut Rng) -> String + Sync, accepts: impl Fn(&str) -> bool + Sync) {
    let attempt = |text: &str| {
        catch_unwind(AssertUnwindSafe(|| accepts(text))).map_err(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str);
            let message = message.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
            message.chars().filter(|it| !it.is_ascii_digit()).take(50).collect::<String>()
        })
    };
    let all_seeds = || {
        let (mut accepted, mut failures) = (0, BTreeMap::new());
        for seed in seeds::range(usual) {
            // With `--nocapture`, this tells which text hangs or overflows the stack.
            println!("seed {seed}");
            let text = generate(&mut Rng::with_seed(seed));
            match attempt(&text) {
                Ok(is_accepted) => accepted += usize::from(is_accepted),
                Err(kind) => drop(failures.entry(kind.clone()).or_insert_with(|| {
                    (seed, shrunk(&text, |shorter| attempt(shorter).is_err_and(|other| other == kind)))
                })),
            }
        }
        (accepted, failures)
    };
    let thread = std::thread::Builder::new().stack_size(pnc_driver::stack_bytes());
    let (accepted, failures) =
        std::thread::scope(|scope| thread.spawn_scoped(scope, all_seeds).unwrap().join().unwrap());
    let told =
        failures.iter().map(|(kind, (seed, text))| format!("at seed {seed}: {kind}\n{text}")).join("\n");
    assert!(failures.is_empty(), "{told}");
    let all = seeds::range(usual).count();
    println!("{accepted} of {all} texts were accepted");
    assert!(all < 100 || (all / 50..all).contains(&accepted));
}

fn shrunk(text: &str, fails: impl Fn(&str) -> bool) -> String {
    let mut lines = text.split_inclusive('\n').collect_vec();
    for position in (0..lines.len()).rev() {
        let line = lines.remove(position);
        if !fails(&lines.concat()) {
            lines.insert(position, line);
        }
    }
    lines.concat()
}

fn variant_of(random: &mut Rng, texts: &[impl AsRef<str>]) -> String {
    let [text, other] = [(); 2].map(|()| texts[random.usize(..texts.len())].as_ref());
    if random.usize(..20) == 0 { soup(random, text) } else { mutated(random, text, other) }
}

fn load(db: &Database, names: &[&str], purpose: Purpose) -> Loaded {
    let files = names.iter().map(|name| Path::new("/nowhere").join(name)).collect();
    pnc_driver::load(db, Request { files, purpose, threads: Some(1), ..Request::default() })
}

/// Whether the files of a block, as in the manual, have no error.
fn compiles(block: &str) -> bool {
    let (mut db, block) = (Database::default(), format!("{block}\n"));
    let files = files(&block);
    for (name, text) in &files {
        let file = db.set_text(&Path::new("/nowhere").join(name), Some(text));
        if name.ends_with(".pns") {
            file.items(&db).for_each(|(unit, _)| _ = pnc_analysis::index(&db, unit));
            lay_out(text);
        }
    }
    let is_given = |name: &&str| *name == "model.pns" || name.ends_with(".pnml") || name.ends_with(".xml");
    let given = files.iter().map(|(name, _)| *name).filter(is_given).collect_vec();
    let loads = [load(&db, &given, Purpose::Scenarios), load(&db, &["model.pns"], Purpose::Tests)];
    for loaded in &loads {
        for diagnostic in &loaded.diagnostics {
            Problem::of(&loaded.sources, diagnostic);
            let labels = diagnostic.labels.iter().map(|label| label.span);
            for span in labels.chain(diagnostic.fixes.iter().map(|fix| fix.span)).chain([diagnostic.span]) {
                loaded.sources.quote(span);
            }
        }
        loaded.subjects.iter().take(2).for_each(|subject| play(&subject.net(&db)));
    }
    !loads.iter().any(Loaded::has_errors)
}

fn lay_out(text: &str) {
    match pnc_formatter::format(UnitId(1), text) {
        Ok(once) => assert!(pnc_formatter::format(UnitId(1), &once) == Ok(once), "the layout is not stable"),
        Err(errors) => assert!(!errors[0].message.contains("laid out"), "the layout changes the meaning"),
    }
}

/// Takes a few steps on the interpreter, which panics on a net that is ill-typed.
fn play(net: &Net) {
    let mut exprs = net.properties.iter().map(|property| &property.formula).collect_vec();
    net.transitions.iter().for_each(|transition| transition.rule.exprs(&mut |expr| exprs.push(expr)));
    assert!(!exprs.iter().any(|expr| expr.is_unknown()), "a finished net has an unknown part");
    let bindings = net.transitions.iter().map(|transition| {
        let free = transition.rule.variables.iter().filter(|variable| variable.is_free());
        free.map(|variable| variable.ty.finite_size() as f64).product::<f64>()
    });
    if bindings.sum::<f64>() > 2000.0 {
        return;
    }
    let mut marking = net.initial_marking();
    for _ in 0..3 {
        let state = State::new(net, &marking);
        for property in &net.properties {
            property.formula.rewrite(&mut |part| {
                let is_of_state = !part.reads_runs() && !part.has_wildcard() && part.variables().is_empty();
                is_of_state.then(|| state.value(part)).map(|_| part.clone())
            });
        }
        let change = state.firings().unwrap_or_default().iter().rev().find_map(|firing| firing.change());
        let Some(Ok(next)) = change.map(|change| marking.after(change)) else { return };
        marking = next;
    }
}

/// The examples of the manual and of the language's tests, but for those that are large on purpose.
fn models() -> Vec<String> {
    let pages = [pages("docs"), pages("tests/language"), pages("tests/library")].concat();
    let pages = pages.iter().filter(|page| !page.ends_with("limits.md") && !page.ends_with("hierarchy.md"));
    let blocks = pages.flat_map(|page| blocks(&std::fs::read_to_string(page).unwrap(), "pns"));
    blocks.map(|(_, block)| block).filter(|block| !block.contains("000")).collect()
}

#[test]
fn changed_models() {
    let models = models();
    survives(400, |random| variant_of(random, &models), compiles);
}

#[test]
fn generated_models() {
    survives(600, |random| generated(random, PNS), compiles);
}

#[test]
fn generated_nets_and_formulas() {
    survives(600, |random| generated(random, PNML), compiles);
}

#[test]
fn changed_nets_and_formulas() {
    let export = |model: &String| {
        let net = compile(model).ok().filter(|net| net.transitions.len() < 10)?;
        let (files, _) = pnc_export::export(&net, &net.properties, pnc_export::Format::Pnml, &control(1));
        let files = files.iter().map(|file| format!("// file: net.{}\n{}", file.ending, file.text));
        Some(files.collect::<String>()).filter(|block| (1..20_000).contains(&block.len()))
    };
    let manual = std::fs::read_to_string(project_file("docs/language.md")).unwrap();
    let mut nets = blocks(&manual, "pns").iter().map(|(_, model)| model).filter_map(export).collect_vec();
    nets.extend((0..10).map(|seed| generated(&mut Rng::with_seed(seed), PNML)));
    survives(400, |random| variant_of(random, &nets), compiles);
}

#[test]
fn changed_tables_and_settings() {
    let titled =
        "Inflow;\r\n\r\n\"Valve\";Level (m);Inflow\r\nSüd;0;0,5\r\nSüd;2;0,25\r\nNord;0;1\r\nNord;2;1\r\n";
    let generate = |random: &mut Rng| match random.usize(..4) {
        0 => format!("// file: pnc.toml\n{}", variant_of(random, &["format = 1\nlibraries = []\n", CLUSTER])),
        _ => format!("{TANK}// file: inflow.csv\n{}", variant_of(random, &[INFLOW, titled])),
    };
    survives(400, generate, compiles);
}

#[test]
fn changed_cluster_files() {
    let folder = Folder::with(&[("secret", "a secret for the tests alone")]);
    survives(
        200,
        |random| variant_of(random, &[CLUSTER]),
        |text| {
            folder.write("cluster.toml", text);
            pnc_cluster::Cluster::read(&folder.path().join("cluster.toml")).is_ok()
        },
    );
}

/// The model of the samples, for games on it.
fn tank(folder: &Folder) -> (Database, Loaded) {
    let db = Database::default();
    let loaded =
        pnc_driver::load(&db, Request { files: vec![folder.path().join("model.pns")], ..Request::default() });
    (db, loaded)
}

#[test]
fn changed_recordings() {
    let recordings = [
        RECORDING,
        "Tank 4;;\n\nTime (s);Level\n0;0,1\n2;1,1\n;\n3;\"1,4\"\n",
        "{\"time\":1,\"transition\":\"rise\",\"binding\":{\"valve\":\"Nord\"}}\n{\"time\":2,\"transition\":\"rise\"}\n",
        "<fcd-export>\n<timestep time=\"0\">\n<vehicle level=\"0.0\"/>\n</timestep>\n<timestep time=\"1\"/>\n</fcd-export>\n",
    ];
    let folder = samples();
    let (db, loaded) = tank(&folder);
    let (net, loaded, control) = (loaded.subjects[0].net(&db), &loaded, control(1));
    survives(
        400,
        |random| variant_of(random, &recordings),
        |text| {
            folder.write("run", text);
            let (game, reading) = (
                Game::watching(net.clone(), loaded).unwrap(),
                Reading { unobserved: Some(3), ..Reading::default() },
            );
            pnc_play::replay(&game, &folder.path().join("run"), &reading, &control).is_ok()
        },
    );
}

#[test]
fn changed_traces_and_reports() {
    let folder = samples();
    let ((db, loaded), path) = (tank(&folder), folder.path().join("changed.json"));
    let (net, report) =
        (loaded.subjects[0].net(&db), pnc_play::read_report(&folder.path().join("report.json")).unwrap());
    let texts = ["traces/Tank-low.json", "report.json"].map(|name| folder.read(name));
    survives(
        400,
        |random| variant_of(random, &texts),
        |text| {
            folder.write("changed.json", text);
            if let Ok(baseline) = pnc_reports::read_baseline(&path) {
                pnc_reports::json(&report, Some(&pnc_reports::changes(&baseline, &report)));
            }
            let Ok(saved) = SavedTrace::read(&path, &Request::default()) else { return false };
            let game = Game::watching(net.clone(), &loaded).unwrap();
            let mut play = Play::new(&game).unwrap();
            if game.knows_steps_of(&saved.trace).is_ok() && play.follow(&saved.trace).is_ok() {
                play.chart();
            }
            saved.test(&game).is_ok()
        },
    );
}

#[test]
fn messages_about_changed_models_are_printed() {
    let (models, folder) = (models(), Folder::model(""));
    survives(
        30,
        |random| variant_of(random, &models),
        |text| {
            folder.write("model.pns", text);
            let ran = folder.run(&["check", "model.pns"]);
            assert!([0, 2].contains(&ran.status), "{}", ran.err);
            ran.status == 0
        },
    );
}
