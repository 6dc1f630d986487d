//! `pnc fmt` lays text out as the manual says, and changes nothing else.

use itertools::Itertools;
use pnc_source::UnitId;
use pnc_syntax::{Token, lex};

use crate::manual::{blocks, files, pages};
use crate::support::command::{Folder, project_file};

fn format(text: &str) -> Option<String> {
    pnc_formatter::format(UnitId(1), text).ok()
}

const TIDY: &str = "\
//! A file.

use road::{Lane, Road as Way};
use cars::*;

type Speed = real -1.0..=2.0 * TOP step 0.5;
type Lane = enum {
    Ramp, // Slow.
    Main,
};

fn slower(v: Speed, law: fn(Speed) -> int) -> Speed round down {
    let a = -v - (1 - -2);
    if a < 0 { round(a) } else { pair.0.1 }
}

module Long(
    n: int = 1,
): Part {
    pub place at[i in 0..n]: (Lane, 0..=3) = [2 of (Ramp, 0)];
    transition idle {}

    transition go {
        take queue([first, ..rest]),
            at[0](_, x);
        when (x > 0)
            // Or else.
            or x == -1;
        if x > 1
            and x < 3 {
            put spot(first with (cell: 1));
        } else {
            reset queue;
        }
        // The end.
    }
}
";

#[test]
fn a_crumpled_text_is_laid_out() {
    let crumple = |line: &str| match line.split_once("//") {
        Some(_) => format!("\t{}  ", line.trim()),
        None => line.trim().replace(", ", "  ,").replace(" = ", "=").replace(" + ", "+").replace("{ ", "{"),
    };
    let crumpled = TIDY.lines().map(crumple).join("\n").replace("\n\n", "\n\n\n \n").replace("{\n", "{\n\n");
    assert_eq!(format(&format!("\n\n{crumpled}")).unwrap(), TIDY);
    assert_eq!(format(&crumpled.replace('\n', "\r\n")).unwrap(), TIDY.replace('\n', "\r\n"));
}

#[test]
fn spaces_that_part_tokens_stay() {
    for text in ["const A = p.0 .1;\n", "const A = p.0. 1;\n", "\u{feff}const `a  b` = \"c  d\";\n", ""] {
        assert_eq!(format(text).unwrap(), text);
    }
}

#[test]
fn every_model_of_the_manual_keeps_its_tokens_however_it_is_spaced() {
    let pages = [pages("docs"), pages("tests/language")].concat();
    let blocks = pages.iter().flat_map(|page| blocks(&std::fs::read_to_string(page).unwrap(), "pns"));
    let tokens =
        |text: &str| lex(text).into_iter().map(|(_, at)| text[at].trim_end().to_owned()).collect_vec();
    let (mut random, mut formatted) = (fastrand::Rng::with_seed(1), 0);
    for (_, block) in blocks {
        for (_, text) in files(&block).into_iter().filter(|(_, text)| format(text).is_some()) {
            let mut respace = |(token, bytes): (Token, std::ops::Range<usize>)| {
                let gaps: &[&str] =
                    if token == Token::Comment { &["\n"] } else { &[" ", " ", "\t ", "\n\n\n"] };
                format!("{}{}", &text[bytes], gaps[random.usize(..gaps.len())])
            };
            let respaced: String = lex(text).into_iter().map(&mut respace).collect();
            for text in [text, &respaced] {
                let once = format(text).unwrap_or_else(|| panic!("refused:\n{text}"));
                assert_eq!(tokens(&once), tokens(text));
                assert_eq!(format(&once).unwrap(), once);
            }
            formatted += 1;
        }
    }
    assert!(formatted > 150, "only {formatted} models were found");
}

#[test]
fn the_examples_are_formatted() {
    let ran = Folder::model("").run(&["fmt", "--check", &project_file("examples")]);
    assert_eq!((ran.status, ran.out.as_str()), (0, ""));
}

#[test]
fn check_lists_files_and_only_a_plain_run_changes_them() {
    let folder =
        Folder::with(&[("a/one.pns", "const  A=1;"), ("two.pns", "const B = 2;\n"), (".hidden/x.pns", " ")]);
    folder.write("target/x.pns", " ");
    folder.write("a/node_modules/x.pns", " ");
    let ran = folder.run(&["fmt", "--check"]);
    assert_eq!((ran.status, ran.out.replace('\\', "/").as_str()), (1, "./a/one.pns\n"));
    assert_eq!(folder.read("a/one.pns"), "const  A=1;");
    assert_eq!(folder.run(&["fmt"]).status, 0);
    assert_eq!([folder.read("a/one.pns"), folder.read(".hidden/x.pns")], ["const A = 1;\n", " "]);
}

#[test]
fn a_file_that_cannot_be_parsed_is_reported_and_left_alone() {
    let broken = "const A = 1;\nconst  B = ;";
    let files: [(&str, &[u8]); 3] =
        [("bad.pns", broken.as_bytes()), ("good.pns", b"const  A=1;"), ("latin.pns", b"//  \xe9")];
    let folder = Folder::with(&files);
    let ran = folder.run(&["fmt", "bad.pns", "latin.pns", "missing.pns", "good.pns"]);
    assert_eq!(ran.status, 2);
    for part in ["bad.pns:2:", "`latin.pns` cannot be formatted: it is not UTF-8", "`missing.pns`"] {
        assert!(ran.err.contains(part), "{}", ran.err);
    }
    assert_eq!([folder.read("bad.pns"), folder.read("good.pns")], [broken, "const A = 1;\n"]);
}

#[test]
fn standard_input_goes_to_standard_output() {
    let folder = Folder::model("const  A=1;");
    let input = std::fs::File::open(folder.path().join("model.pns")).unwrap();
    assert_eq!(folder.command(&["fmt", "-"]).stdin(input).output().unwrap().stdout, b"const A = 1;\n");
}
