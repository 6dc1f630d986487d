//! Runs every `pns` block of the manual, of `tests/language/` and of `tests/library/` through the real command.
//!
//! | In a block | Meaning |
//! |---|---|
//! | `// file: road.pns` | What follows is another file. The block starts with `model.pns`. |
//! | `// run: -D n=3` | More arguments. |
//! | `// error: word`, `// warning: word` | This line gets one that has the word or the code in it. No other line gets any. |
//! | `// holds`, `// fails in 3 steps`, `// unknown`, `// = 5` | The result of the property on this line, in each variation, between commas. |
//! | `// note: text` | A note of the report starts so. If a block lists any, or `none`, it lists all. |
//! | `// fails in 1 step, then 2 for ever` | A lasso. With 0 for ever, the run has ended. |
//! | `// states: 5`, `// firings: 8` | The counts, in each variation. |

use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::Value;

use crate::support::command::{Folder, project_file};

pub fn pages(folder: &str) -> Vec<PathBuf> {
    let entries = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).read_dir().unwrap();
    entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|it| it == "md"))
        .sorted()
        .collect()
}

/// Each block of one language, with the line that it starts on.
pub fn blocks(page: &str, language: &str) -> Vec<(usize, String)> {
    let (mut lines, opening, mut found) = (page.lines().enumerate(), format!("```{language}"), Vec::new());
    while let Some((number, _)) = lines.find(|(_, line)| *line == opening) {
        found.push((
            number + 1,
            lines
                .by_ref()
                .map(|(_, line)| line)
                .take_while(|line| *line != "```")
                .map(|line| format!("{line}\n"))
                .collect(),
        ));
    }
    found
}

pub fn files(block: &str) -> Vec<(&str, &str)> {
    let mut parts = block.split("// file: ");
    let first = parts.next().map(|text| ("model.pns", text));
    first.into_iter().chain(parts.map(|part| part.split_once('\n').unwrap())).collect()
}

/// The lines that have a comment which starts with `start`, with the rest of that comment.
fn marks<'a>(files: &[(&'a str, &'a str)], start: &'a str) -> Vec<(&'a str, u64, &'a str)> {
    let marked = |(name, text): (&'a str, &'a str)| {
        (1..).zip(text.lines()).filter_map(move |(number, line)| {
            Some((name, number, line.rsplit_once("// ")?.1.strip_prefix(start)?.trim()))
        })
    };
    files.iter().copied().flat_map(marked).collect()
}

fn is_at(location: &Value, file: &str, line: u64) -> bool {
    location["file"] == file && location["line"] == line
}

fn unmet_diagnostics(files: &[(&str, &str)], report: &Value) -> Vec<String> {
    let (found, mut problems) = (report["diagnostics"].as_array().unwrap(), Vec::new());
    for (severity, start) in [("error", "error:"), ("warning", "warning:")] {
        let (marked, found) =
            (marks(files, start), found.iter().filter(|found| found["severity"] == severity).collect_vec());
        // One that is in no PNS file may be marked anywhere.
        let stands_at = |found: &Value, file, line| {
            is_at(found, file, line) || !found["file"].as_str().unwrap().ends_with(".pns")
        };
        for &(file, line, word) in &marked {
            if !found.iter().any(|found| stands_at(found, file, line) && found.to_string().contains(word)) {
                problems.push(format!("line {line} of {file} has no {severity} with `{word}`"));
            }
        }
        let unmarked =
            found.iter().filter(|found| !marked.iter().any(|&(file, line, _)| stands_at(found, file, line)));
        problems.extend(unmarked.map(|found| format!("unexpected: {found}")));
    }
    problems
}

fn told(result: &Value, with_steps: bool) -> String {
    match (result["value"].as_str(), result["trace"]["steps"].as_array().filter(|_| with_steps)) {
        (Some(value), _) => format!("= {value}"),
        (None, Some(steps)) => {
            let prefix = result["trace"]["loop"].as_u64().map(|prefix| prefix as usize);
            let cycle = prefix.map(|prefix| format!(", then {} for ever", steps.len() - prefix));
            let counted = pnc_source::counted(prefix.unwrap_or(steps.len()), "step");
            format!("{} in {counted}{}", result["verdict"].as_str().unwrap(), cycle.unwrap_or_default())
        }
        (None, None) => result["verdict"].as_str().unwrap().into(),
    }
}

fn unmet_notes(wanted: &[&str], text: &str) -> Vec<String> {
    let found = text.lines().filter_map(|line| line.strip_prefix("note: ")).collect_vec();
    let missing =
        wanted.iter().filter(|start| **start != "none" && !found.iter().any(|it| it.starts_with(**start)));
    let unexpected = found.iter().filter(|note| !wanted.iter().any(|start| note.starts_with(start)));
    missing
        .map(|note| format!("no note: {note}"))
        .chain(unexpected.map(|note| format!("unexpected note: {note}")))
        .collect()
}

fn unmet(block: &str) -> Vec<String> {
    let files = files(block);
    let (folder, extra) = (
        Folder::with(&files),
        marks(&files, "run:").iter().flat_map(|(.., words)| words.split(' ')).collect_vec(),
    );
    let run = |command: &[&str]| folder.json(&[command, &["model.pns"], &extra].concat());
    let results = ["holds", "fails", "unknown", "= "].iter().flat_map(|start| {
        marks(&files, start)
            .into_iter()
            .map(move |(file, line, rest)| (file, line, format!("{} {rest}", start.trim())))
    });
    let results = results.collect_vec();
    let report =
        run(if results.is_empty() { &["check"] } else { &["verify", "--shortest", "--time-limit", "60"] });
    let mut problems = unmet_diagnostics(&files, &report);
    for (file, line, wanted) in results {
        let all =
            report["runs"].as_array().unwrap().iter().flat_map(|run| run["results"].as_array().unwrap());
        // A built-in check is marked on a line of its own: `// fails in 2 steps: in_range`.
        let (wanted, name) = wanted
            .split_once(':')
            .map_or((wanted.as_str(), None), |(wanted, name)| (wanted, Some(name.trim())));
        let own = all.filter(|result| {
            name.map_or(is_at(&result["source"], file, line), |name| result["name"] == name)
        });
        let found = own.map(|result| told(result, wanted.contains(" in "))).join(", ").replace(", = ", ", ");
        let is_near = found
            .strip_prefix("= ")
            .zip(wanted.strip_prefix("= "))
            .and_then(|(a, b)| a.parse::<f64>().ok().zip(b.trim().parse::<f64>().ok()));
        if found != wanted.trim().replace(" ,", ",")
            && !is_near.is_some_and(|(a, b)| wanted.contains('.') && (a - b).abs() <= 1e-6 * b.abs())
        {
            problems.push(format!("line {line}: expected `{}`, found `{found}`", wanted.trim()));
        }
    }
    let notes = marks(&files, "note:").into_iter().map(|(.., note)| note).collect_vec();
    if !notes.is_empty() {
        problems
            .extend(unmet_notes(&notes, &folder.run(&[&["verify", "model.pns"], &extra[..]].concat()).out));
    }
    for (figure, start) in [("states", "states:"), ("firings", "firings:")] {
        for (_, _, wanted) in marks(&files, start) {
            let found = run(&["states"])["runs"]
                .as_array()
                .unwrap()
                .iter()
                .map(|run| run[figure].as_str().unwrap_or("unknown").to_owned())
                .join(", ");
            problems.extend((found != wanted).then(|| format!("expected {wanted} {figure}, found {found}")));
        }
    }
    problems
}

fn check_pages(pages: &[PathBuf]) {
    let (mut count, mut problems) = (0, Vec::new());
    for page in pages {
        for (line, block) in blocks(&std::fs::read_to_string(page).unwrap(), "pns") {
            count += 1;
            problems.extend(
                unmet(&block)
                    .into_iter()
                    .map(|problem| format!("{}:{line}: {problem}", page.file_name().unwrap().display())),
            );
        }
    }
    assert!(count > 0 && problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn the_manual_is_right() {
    check_pages(&pages("docs"));
}

#[test]
fn the_language_keeps_its_rules() {
    check_pages(&pages("tests/language"));
}

#[test]
fn the_parts_of_the_library_behave_as_described() {
    check_pages(&pages("tests/library"));
}

#[test]
fn each_code_is_explained_with_an_example_that_gets_it() {
    let folder = Folder::model("");
    for code in pnc_source::Code::ALL.iter().map(|code| code.name()) {
        let told = folder.run(&["explain", &code.to_lowercase()]).out;
        assert!(blocks(&told, "pns")[0].1.contains(&format!(": {code}\n")), "{told}");
    }
    assert_eq!(folder.run(&["explain", "E9999"]).status, 2);
}

fn commands(folder: &Folder) -> Vec<String> {
    let help = folder.run(&["--help"]).out;
    let rows = help.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    rows.filter(|it| it.starts_with(char::is_alphabetic) && *it != "help").map(String::from).collect()
}

fn long_options(text: &str) -> impl Iterator<Item = &str> {
    text.split([' ', '`', '[']).filter(|word| word.starts_with("--") && *word != "--help")
}

#[test]
fn each_command_has_a_manual_page_and_is_completed() {
    let folder = Folder::model("");
    let (commands, script) = (commands(&folder), folder.run(&["completions", "bash"]).out);
    assert_eq!(folder.run(&["man", "man1"]).status, 0);
    assert!(commands.iter().any(|it| it == "verify") && folder.read("man1/pnc.1").contains("verify"));
    for command in commands {
        assert!(folder.read(&format!("man1/pnc-{command}.1")).contains(".SH SYNOPSIS"));
        assert!(script.contains(&format!("pnc,{command})")), "{command}");
    }
}

#[test]
fn each_command_has_the_options_that_the_manual_gives_it_and_explains_them() {
    let (folder, page) =
        (Folder::model(""), std::fs::read_to_string(project_file("docs/commands.md")).unwrap());
    for command in commands(&folder) {
        let is_own = |row: &&str| {
            row.strip_prefix("| `pnc ").and_then(|it| it.split([' ', '`']).next()) == Some(&command)
        };
        let shared = page.lines().filter_map(|row| {
            let (options, commands) = row.strip_prefix("| `-").map(|_| row.split(" | "))?.next_tuple()?;
            commands.split(", ").contains(command.as_str()).then_some(options)
        });
        let own = page.lines().find(is_own).unwrap_or_else(|| panic!("`{command}` has no row"));
        let listed = shared.chain([own]).flat_map(long_options).sorted().collect_vec();

        let help = folder.command(&[&command, "-h"]).env("COLUMNS", "1000").output().unwrap().stdout;
        let help = String::from_utf8(help).unwrap();
        let rows = help.lines().map(str::trim).filter(|line| line.starts_with(['-', '<', '[']));
        let mut offered = Vec::new();
        for row in rows {
            let (name, meaning) = row.split_once("  ").unwrap_or((row, ""));
            assert!(meaning.trim().starts_with(char::is_alphabetic), "`{command} {row}` is not explained");
            offered.extend(long_options(name));
        }
        assert_eq!(offered.into_iter().sorted().collect_vec(), listed, "{command}");
    }
}
