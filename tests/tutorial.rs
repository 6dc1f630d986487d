//! Follows the tutorial from an empty folder, and tries `pnc new` and `pnc doc` on bad input.
//!
//! | Block | Meaning |
//! |---|---|
//! | `console` | Each `$` line is run, and must print the lines after it. |
//! | `pns FILE` | The file holds this, or is written if it is new. |
//! | `diff FILE` | The file is changed so. |

use itertools::Itertools;

use crate::support::command::{Folder, project_file};

/// Which engine is first, and how long it takes, depends on the machine.
fn untimed(text: &str) -> Vec<&str> {
    text.lines()
        .map(|line| line.rsplit_once("  ").filter(|_| line.ends_with(" s")).map_or(line, |it| it.0))
        .collect()
}

#[test]
fn the_tutorial_can_be_followed() {
    let page = std::fs::read_to_string(project_file("docs/tutorial.md")).unwrap();
    let (folder, mut statuses) = (Folder::with(&[] as &[(&str, &str)]), Vec::new());
    for block in page.split("```").skip(1).step_by(2) {
        let (kind, text) = block.split_once('\n').unwrap();
        match kind.split_once(' ') {
            None if kind == "console" => {
                for command in text.split("$ pnc ").skip(1) {
                    let (arguments, expected) = command.split_once('\n').unwrap();
                    let ran = folder.run(&arguments.split(' ').collect_vec());
                    assert_eq!(
                        (untimed(&ran.out), ran.err.as_str()),
                        (untimed(expected), ""),
                        "pnc {arguments}"
                    );
                    statuses.push(ran.status);
                }
            }
            Some(("pns", name)) if folder.path().join(name).exists() => assert_eq!(folder.read(name), text),
            Some(("pns", name)) => folder.write(name, text),
            Some(("diff", name)) => {
                let mut file = folder.read(name);
                for hunk in text.split("@@\n") {
                    let [old, new] = ['+', '-'].map(|other| {
                        let lines = hunk.lines().filter(|line| !line.starts_with(other));
                        lines.map(|line| format!("{}\n", line.get(1..).unwrap_or(""))).join("")
                    });
                    assert_eq!(file.matches(&old).count(), 1, "{old}");
                    file = file.replace(&old, &new);
                }
                folder.write(name, file);
            }
            _ => panic!("a block of an unknown kind: {kind}"),
        }
    }
    assert!(statuses.contains(&1) && statuses.ends_with(&[0]), "a bug is found and mended: {statuses:?}");
    assert_eq!(folder.run(&["fmt", "--check"]).status, 0);
}

#[test]
fn a_new_project_replaces_nothing() {
    let folder = Folder::with(&[("old/model.pns", "mine"), ("file", "mine")]);
    let ran = folder.run(&["new", "old"]);
    assert!(ran.status == 2 && ran.err.contains("already has a `model.pns`"), "{}", ran.err);
    assert!(!folder.path().join("old/pnc.toml").exists());
    assert_eq!(folder.run(&["new", "file"]).status, 2);
    assert_eq!([folder.read("old/model.pns"), folder.read("file")], ["mine"; 2]);
    assert_eq!(folder.run(&["new", "deep/er"]).status, 0);
    assert_eq!(folder.run(&["verify", "deep/er/model.pns"]).status, 0);
}

const DOCUMENTED: &str = "\u{feff}//! About *doors*.\r
use std::resources::Pool;\r
/// Opens <script>alert(1)</script> [here](javascript:alert(1)) ![it](https://example.org/a.png)\r
module Door {\r
    /// Lets one in.\r
    pub transition `<open>` {}\r
    place secret;\r
    pub instance keys = Pool(bool, 1);\r
}\r
";

#[test]
fn the_reference_links_names_and_keeps_text_as_text() {
    let folder = Folder::with(&[("lib/doors.pns", DOCUMENTED)]);
    assert_eq!(folder.run(&["doc"]).status, 0);
    let page = folder.read("pnc-reference.html");
    for wanted in [
        "<h2>doors.pns</h2>\n<p>About <em>doors</em>.</p>",
        "&lt;script&gt;",
        "<div id=\"doors.pns::Door.&lt;open&gt;\">",
        "<p>Lets one in.</p>",
        "<a href=\"#std::resources::Pool\">Pool</a>(",
        "<div id=\"std::resources::Pool.acquire\">",
    ] {
        assert!(page.contains(wanted), "{wanted}");
    }
    for unwanted in ["<script", "<img", "<open>", "href=\"javascript", "Door.secret"] {
        assert!(!page.contains(unwanted), "{unwanted}");
    }
    let targets = page.split("href=\"#std").skip(1).map(|rest| rest.split('"').next().unwrap());
    targets.for_each(|target| assert!(page.contains(&format!("id=\"std{target}\"")), "{target}"));
}

#[test]
fn the_reference_is_not_written_over_a_model_or_for_a_broken_one() {
    let folder = Folder::with(&[("doors.pns", DOCUMENTED), ("bad/broken.pns", "const A: int = b;")]);
    assert_eq!(folder.run(&["doc", "doors.pns", "-o", "doors.pns"]).status, 2);
    assert_eq!(folder.read("doors.pns"), DOCUMENTED);
    for path in ["bad", "missing.pns"] {
        assert_eq!(folder.run(&["doc", path]).status, 2);
        assert!(!folder.path().join("pnc-reference.html").exists());
    }
}
