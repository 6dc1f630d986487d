//! Runs the examples as their pages tell a reader to.
//!
//! A `console` block of `examples/*/README.md` is `$ pnc ...` and some of the lines that this prints, in their order.
//! A line may leave out words at its end, and `...` stands for lines left out. Slow commands go in other blocks.

use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::manual::blocks;
use crate::support::command::{Folder, project_file};

fn entries(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).sorted().collect()
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

/// What is wrong with one block, if anything.
fn unmet(example: &Path, block: &str) -> Option<String> {
    let (command, shown) = block.split_once('\n').unwrap();
    let arguments = words(command.strip_prefix("$ pnc ").expect("a block starts with a command"));
    let output = Folder::model("").command(&arguments).current_dir(example).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let (mut printed, mut shown) = (
        out.lines().map(words),
        shown.lines().map(words).filter(|line| !line.is_empty() && line != &["..."]).peekable(),
    );
    assert!(shown.peek().is_some(), "`{command}` shows no output");
    let missing = shown.find(|wanted| !printed.any(|line| line.starts_with(wanted)));
    (missing.is_some() || !err.is_empty() || !matches!(output.status.code(), Some(0 | 1)))
        .then(|| format!("{command}\nshould print: {}\n{out}{err}", missing.unwrap_or_default().join(" ")))
}

#[test]
fn every_example_prints_what_its_page_shows() {
    let mut problems = Vec::new();
    for example in entries(Path::new(&project_file("examples"))) {
        let page = std::fs::read_to_string(example.join("README.md")).unwrap_or_default();
        let sessions = blocks(&page, "console").into_iter().map(|(_, block)| block).collect_vec();
        problems.extend(sessions.iter().filter_map(|block| unmet(&example, block)));
        for file in entries(&example).iter().filter(|file| file.extension().is_some_and(|it| it == "pns")) {
            let has_scenario =
                std::fs::read_to_string(file).unwrap().lines().any(|line| line.starts_with("scenario "));
            let name = file.file_name().unwrap().to_str().unwrap();
            if has_scenario && !sessions.iter().any(|block| words(block).contains(&name)) {
                problems.push(format!("no `console` block of its README.md runs {}", file.display()));
            }
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}
