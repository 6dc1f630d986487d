//! Files as people and their programs save them.

use super::{READERS, assert_refused, run, samples};
use crate::support::command::Folder;

fn wide(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

fn latin(text: &str) -> Vec<u8> {
    text.chars().map(|it| u8::try_from(it).unwrap()).collect()
}

fn ways_to_save(text: &str) -> [Vec<u8>; 4] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let loose = format!("\n{}", text.trim_end().replace('\n', "\n\n"));
    [wide(&windows, u16::to_le_bytes), wide(&windows, u16::to_be_bytes), windows.into(), loose.into()]
}

/// The exit status, and the verdicts or the ending.
fn result(folder: &Folder, command: &str) -> (i32, Vec<String>) {
    let ran = run(folder, &format!("{command} --format json"));
    let fields = ["verdict", "value", "ending", "followed", "name", "before"].map(|it| format!("\"{it}\""));
    let lines = ran.out.lines().filter(|line| fields.iter().any(|field| line.trim().starts_with(field)));
    (ran.status, lines.map(String::from).collect())
}

#[test]
fn marks_line_ends_and_blank_lines_change_nothing() {
    let folder = samples();
    for (name, command) in READERS {
        let (text, clean) = (folder.read(name), result(&folder, command));
        assert!(clean.0 < 2 && !clean.1.is_empty(), "{command}");
        for bytes in ways_to_save(&text) {
            folder.write(name, &bytes);
            assert_eq!(result(&folder, command), clean, "{name} as {}", bytes.escape_ascii());
        }
        folder.write(name, text);
    }
}

#[test]
fn an_encoding_that_nothing_declares_is_named_as_the_cause() {
    let folder = samples();
    for (name, command) in READERS {
        let text = folder.read(name);
        folder.write(name, wide(&text, u16::to_le_bytes));
        assert_refused(&run(&folder, command), "UTF-16 without a byte-order mark");
        if !text.is_ascii() {
            folder.write(name, latin(&text));
            assert_refused(&run(&folder, command), "UTF-8");
        }
        folder.write(name, text);
    }
}

#[test]
fn a_comment_may_be_in_any_encoding() {
    let folder = Folder::with(&[("model.pns", latin("// Größe\nscenario S { check c: true; }"))]);
    assert_eq!(run(&folder, "verify model.pns").status, 0);
}

#[test]
fn a_cluster_file_may_be_saved_in_any_way() {
    let folder = samples();
    let read = || pnc_cluster::Cluster::read(&folder.path().join("cluster.toml")).map(drop);
    for bytes in ways_to_save(super::CLUSTER) {
        folder.write("cluster.toml", bytes);
        assert_eq!(read(), Ok(()));
    }
    folder.write("cluster.toml", "format = 1\nworkers = [");
    assert!(read().unwrap_err().contains("line 2"));
}

#[test]
fn a_secret_is_its_text_or_else_its_bytes() {
    let folder = Folder::model("");
    let secret = |bytes: &[u8]| {
        folder.write("secret", bytes);
        pnc_cluster::Secret::read(Some(&folder.path().join("secret"))).unwrap()
    };
    let text = "a secret for\nthe tests alone\n";
    for bytes in &ways_to_save(text)[..3] {
        assert!(secret(bytes) == secret(text.as_bytes()));
    }
    assert!(secret(&[0x80; 32]) != secret(&[0x81; 32]));
}

#[test]
fn what_is_no_record_is_not_taken_for_one() {
    let (folder, long) =
        (samples(), format!("time,level,remark\n{}", format!("0,0,{}\n", "x".repeat(999)).repeat(99)));
    for (recording, cause) in [
        ("time,level\n0,0\nTotal,0\n".to_owned(), "line 3: in column `time`, `Total` is not a number"),
        ("[\n  {\"level\": 0}\n]".into(), "it is a JSON array"),
        (format!("{long}\0\n1,2.0\n"), "NUL byte"),
    ] {
        folder.write("run", recording);
        assert_refused(&run(&folder, "replay model.pns run"), cause);
    }
}

#[test]
fn a_wrong_field_of_a_trace_is_named_by_its_line() {
    let folder = samples();
    folder.write("trace.json", folder.read("traces/Tank-low.json").replace("\"Tank\"", "null"));
    assert_refused(&run(&folder, "replay model.pns trace.json"), "expected a string at line 4");
}

#[test]
fn a_table_that_can_be_read_in_two_ways_is_refused() {
    let model = "fn drag(v: 0..2) -> 0..9 from \"drag.csv\"; scenario S { check c: drag(1) == 2; }";
    for (table, cause) in [
        ("v,drag (dry),drag (wet)\n0,0,1\n1,2,3\n", "two columns are called `drag`"),
        ("v,V,drag\n0,0,1\n1,1,2\n", "two columns are called `v`"),
        ("v;drag;source\n0;0;\n1;2;\"\n1;3;\"\n", "lines that look like rows"),
    ] {
        let folder = Folder::with(&[("model.pns", model), ("drag.csv", table)]);
        assert_refused(&run(&folder, "verify model.pns"), cause);
    }
}
