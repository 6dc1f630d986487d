//! Random components, with and without merged steps, and on several engines.

use itertools::Itertools;

use super::{results, verdicts};
use crate::support::command::Folder;
use crate::support::seeds::{Tried, for_seeds};

/// A statement on one line, over the variables `a` to `d` and the local `x`.
fn statement(random: &mut fastrand::Rng, depth: u32) -> String {
    let mut name = || ["a", "b", "c", "d", "x", "x"][random.usize(..6)];
    let (target, one, other) = (name(), name(), name());
    let (number, kind) = (random.u8(..3), random.u8(..if depth == 0 { 9 } else { 16 }));
    let mut inner = || statement(random, depth - 1);
    match kind {
        0 | 1 => format!("{target} = ({one} + 1) % 3;"),
        2 => format!("{target} = {number};"),
        3 => format!("{target} = {one} + {other};"),
        4 => format!("{target} = next_of({one});"),
        5 => format!("assert {one} + {other} < 4;"),
        6 => format!("choose y: 0..=1; {target} = y;"),
        7 => format!("x = {one};"),
        8 => format!("select {{ when {one} != {number} {{}} }}"),
        9 | 10 => format!("if {one} == {number} {{ {} }} else {{ {} }}", inner(), inner()),
        11 | 12 => {
            format!("select {{ when {one} <= {number} {{ {} }} when {one} >= 1 {{ {} }} }}", inner(), inner())
        }
        13 => format!("while {one} != {number} {{ {} }}", inner()),
        14 => format!("atomic {{ {} {} }}", statement(random, 0), statement(random, 0)),
        _ => format!("loop {{ {} {} }}", inner(), inner()),
    }
}

pub fn program(random: &mut fastrand::Rng) -> String {
    let mut block = |name| {
        let statements = (0..random.usize(1..5)).map(|_| statement(random, 2)).join("\n");
        format!("run {name} {{ let x: 0..=2 = 0;\n{statements}\n}}")
    };
    let (one, other) = (block("one"), block("other"));
    let fairness = ["", "fair p.one;", "fair p.one, p.other;"][random.usize(..3)];
    format!(
        "param counted: bool = false;
        component Program {{ var a: 0..=2 = 0; var b: 0..=2 = 0; var c: 0..=2 = 0; var d: 0..=2 = 0;
        provides next_of(n: 0..=2) -> 0..=2 post result != old(c) or n != 1 {{ select {{ when n < 2 {{ return n + 1; }} when n > c {{ return 0; }} }} }}
        {one}\n{other}\n}}
        scenario Random {{ instance p = Program; {fairness} vary counted in bool; if counted {{ check steps: next true; }}
        check alive: never deadlock;
        check low: always p.a < 2;
        check comes: eventually p.a == 1;
        check again: always possibly p.a == 0;
        check settles: eventually always p.a != 1;
        check ends: always (deadlock implies p.a == 0);
        check forks: possibly (p.a == 1 and (possibly p.a == 0) and (possibly p.a == 2));\n}}"
    )
}

#[test]
fn merging_changes_no_verdict() {
    for_seeds(30, program, |text| {
        let report = Folder::model(text).json(&["verify", "model.pns", "--engine", "explicit"]);
        if report["runs"].as_array().unwrap().is_empty() {
            return Ok(Tried::Skipped);
        }
        // A net whose types rule out every fault has no `in_range`.
        let [merged, whole] = [0, 1]
            .map(|run| verdicts(&report, run).replace("steps=holds ", "").replace(" in_range=holds", ""));
        if merged == whole && !merged.contains("unknown") {
            Ok(Tried::Agreed)
        } else {
            Err(format!("{merged}\n{whole}"))
        }
    });
}

#[test]
fn the_engines_agree_on_components() {
    for_seeds(12, program, |text| {
        let folder = Folder::model(text);
        let verify = |engine| {
            folder.json(&[
                "verify",
                "model.pns",
                "-D",
                "counted=false",
                "--engine",
                engine,
                "--time-limit",
                "2",
            ])
        };
        let explicit = verify("explicit");
        if explicit["runs"].as_array().unwrap().is_empty() {
            return Ok(Tried::Skipped);
        }
        for engine in ["symmetric", "diagrams", "structural"] {
            let report = verify(engine);
            for (ours, theirs) in results(&explicit, 0).iter().zip(results(&report, 0)) {
                let both = [&ours["verdict"], &theirs["verdict"]];
                if theirs["internal_error"] == true
                    || (both[0] != both[1] && both.iter().all(|it| *it != "unknown"))
                {
                    return Err(format!("{engine}: {theirs}"));
                }
            }
        }
        Ok(Tried::Agreed)
    });
}

fn comparison(random: &mut fastrand::Rng, depth: u32) -> String {
    let mut operand = || ["a", "a", "b", "r", "a - b", "1", "2", "3", "1.5"][random.usize(..9)];
    let (left, right) = (operand(), operand());
    let operator = ["<", "<=", ">", ">=", "==", "!="][random.usize(..6)];
    match random.u8(..if depth == 0 { 1 } else { 7 }) {
        0..=2 => format!("{left} {operator} {right}"),
        3 => format!("not ({})", comparison(random, depth - 1)),
        kind => {
            let word = ["and", "or", "implies"][usize::from(kind - 4)];
            format!("({}) {word} ({})", comparison(random, depth - 1), comparison(random, depth - 1))
        }
    }
}

/// Nested branches, with a number between `@` and `$` in each leaf.
fn branches(random: &mut fastrand::Rng, depth: u32) -> String {
    match depth {
        0 => format!("@{}$", random.u8(..10)),
        _ => format!(
            "if {} {{ {} }} else {{ {} }}",
            comparison(random, 1),
            branches(random, depth - 1),
            branches(random, depth - 1)
        ),
    }
}

/// A function is evaluated as it is written, so it shows if a way has been dropped or widened.
#[test]
fn statements_take_the_branch_that_a_function_does() {
    let program = |random: &mut fastrand::Rng| {
        let branches = branches(random, 4);
        let (value, statements) =
            (branches.replace(['@', '$'], ""), branches.replace('@', "got = ").replace('$', ";"));
        format!(
            "type Half = real 0.0..=3.0 step 0.5;
            fn wanted(a: 0..=4, b: 0..=4, r: Half) -> 0..=9 {{ {value} }}
            component Branches {{ var got: 0..=9 = 0;
            run {{ choose a: 0..=4; choose b: 0..=4; choose r: Half;\n{statements}\nassert got == wanted(a, b, r); }} }}
            scenario Random {{ instance it = Branches; check alive: never deadlock; }}"
        )
    };
    for_seeds(30, program, |text| {
        let report = Folder::model(text).json(&["verify", "model.pns", "--engine", "explicit"]);
        match report["runs"].as_array().unwrap().is_empty() {
            true => Ok(Tried::Skipped),
            false if results(&report, 0).iter().all(|it| it["verdict"] == "holds") => Ok(Tried::Agreed),
            false => Err(verdicts(&report, 0)),
        }
    });
}
