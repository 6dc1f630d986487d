//! The limits that take a large file. `tests/language/limits.md` has the others.

use super::{READERS, assert_refused, run, samples};
use crate::support::command::{Folder, Ran};

fn checked(model: &str) -> Ran {
    run(&Folder::model(model), "check model.pns --format short")
}

#[track_caller]
fn assert_limit(model: impl Fn(usize) -> String, most: usize, cause: &str) {
    let within = checked(&model(most));
    assert_eq!(within.status, 0, "{}", within.err);
    assert_refused(&checked(&model(most + 1)), cause);
}

#[test]
fn a_file_that_is_too_large_is_not_read() {
    let folder = samples();
    let others = [("cluster.toml", "verify model.pns --cluster cluster.toml"), ("user.pns", "fmt user.pns")];
    for (name, command) in READERS.iter().chain(&others) {
        let text = folder.read(name);
        std::fs::File::create(folder.path().join(name)).unwrap().set_len(3 << 30).unwrap();
        let cause = if name.starts_with("run.") { "not text" } else { "larger than the limit" };
        assert_refused(&run(&folder, command), cause);
        folder.write(name, text);
    }
}

#[test]
fn a_folder_or_a_device_is_no_file() {
    let folder = samples();
    let devices = if cfg!(unix) { &["shelf", "/dev/zero"][..] } else { &["shelf"] };
    for given in devices {
        for command in ["check", "replay model.pns", "trace model.pns", "verify model.pns --baseline"] {
            assert_refused(&run(&folder, &format!("{command} {given}")), given.trim_start_matches("/dev/"));
        }
    }
}

#[test]
fn a_record_cannot_take_the_rest_of_a_recording() {
    let (folder, lines) = (samples(), "1,rise>\n".repeat(200_000));
    for start in ["time,transition\n1,\"", "<fcd-export><!--", "{"] {
        folder.write(
            "run",
            format!("{start}{}", if start == "{" { lines.replace('\n', " ") } else { lines.clone() }),
        );
        assert_refused(&run(&folder, "replay model.pns run"), "a record is longer than 1 MB");
    }
    folder.write("run", format!("time,level,remark\n0,0,{0}\n1,0,{0}\n2,0,{0}\n", "x".repeat(500_000)));
    assert_eq!(run(&folder, "replay model.pns run").status, 0);
}

#[test]
fn nesting() {
    assert_limit(
        |n| format!("const A = {}1{};", "(".repeat(n), ")".repeat(n)),
        200,
        "nested more than 200 deep",
    );
    assert_limit(|n| format!("const A = 1{};", " + 1".repeat(n)), 2000, "nested more than 2000 deep");
    assert_limit(|n| format!("const A = {}true;", "not ".repeat(n)), 2000, "nested more than 2000 deep");
    assert_limit(
        |n| format!("module M {{ if false {{}}{} }}", " else if false {}".repeat(n)),
        2000,
        "2000 `else if`",
    );
    assert_limit(|n| format!("const A = [0{}];", " for _x in 0..1".repeat(n)), 200, "200 levels");
    assert_limit(|n| format!("module M {{{} {{}} }}", " for _x in 0..1".repeat(n)), 200, "200 levels");
}

#[test]
fn short_chains_do_not_add_up() {
    assert_eq!(checked(&format!("module M {{ {} }}", "if false {} else if true {} ".repeat(3000))).status, 0);
}

#[test]
fn what_doubles_at_each_step() {
    let calls = |n: usize| format!("{}p{}", "both(".repeat(n), ")".repeat(n));
    let model =
        format!("scenario S {{ place p; condition both(c: bool) = c and c; check c: {}; }}", calls(60));
    assert_refused(&checked(&model), "more than 50000000 operations");
}

#[test]
fn functions_that_all_call_each_other() {
    let calls: Vec<String> = (0..14).map(|k| format!("f{k}(x)")).collect();
    let functions = (0..14).map(|k| format!("fn f{k}(x: int) -> bool {{ {} }}\n", calls.join(" or ")));
    let model = functions.chain(["scenario S { const F = f0; }".into()]).collect::<String>();
    // The check of each item would meet the limit again.
    let (mut db, settings) = (pnc_analysis::Database::default(), Default::default());
    let file = db.set_text("/nowhere/model.pns".as_ref(), Some(&model));
    let (variations, _) = pnc_analysis::variations(&db, &pnc_analysis::scenarios(&db, file)[0], &settings);
    let found = pnc_analysis::assemble(&db, &variations[0], &settings).diagnostics;
    assert!(found[0].message.contains("call each other in more than"), "{found:?}");
}

#[test]
fn many_small_variations() {
    let params: String = (0..40).map(|k| format!("param a{k}: bool;")).collect();
    let varies: String = (0..40).map(|k| format!("vary a{k} in bool;")).collect();
    assert_refused(&checked(&format!("{params} scenario S {{ {varies} }}")), "more than 1000000 variations");
}

#[test]
fn a_long_misspelt_name_is_not_compared_with_another() {
    let name = "A".repeat(500_000);
    assert_refused(&checked(&format!("const {name}B = 1; const C = {name}D;")), "there is no");
}

#[test]
fn a_wide_title_does_not_widen_the_rows() {
    let table = format!("x,f{}end\n{}", ",".repeat(50_000), "0,1\n".repeat(50_000));
    let model = "fn f(x: 0..1) -> int from \"f.csv\"; scenario S { check c: f(0) == 1; }";
    assert_eq!(run(&Folder::with(&[("model.pns", model), ("f.csv", &table)]), "verify model.pns").status, 0);
}
