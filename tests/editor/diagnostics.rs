//! Diagnostics while typing, and their quick fixes.

use serde_json::json;

use super::client::{Editor, list};
use super::{NONE, PARTS, editor, example};

#[test]
fn positions_count_utf16_with_any_line_end() {
    let mut editor = editor();
    editor.show("model.pns", "const SIZE = 1;\r\nconst A = (\"\u{1f697}\u{e9}\", SIZF);\r\n");
    assert_eq!(editor.problems(), ["model.pns:2 SIZF: E0101"]);
    editor.fix("Change to `SIZE`");
    assert_eq!(editor.text("model.pns"), "const SIZE = 1;\r\nconst A = (\"\u{1f697}\u{e9}\", SIZE);\r\n");
    assert_eq!(editor.problems(), NONE);
}

#[test]
fn a_buffer_counts_until_it_is_closed_and_then_the_disk_does() {
    let mut editor = Editor::with(&[("a b/parts.pns", PARTS)]);
    let broken = ["a b/model.pns:1 Plain: E0101"];
    editor.show("a b/model.pns", "use parts::Plain;\nmodule M { instance p = Plain; }");
    editor.show("a b/parts.pns", "");
    assert_eq!(editor.problems(), broken);
    editor.tell("textDocument/didClose", editor.document("a b/parts.pns"));
    assert_eq!(editor.problems(), NONE);
    let changed = json!({ "changes": [{ "uri": editor.uri("a b/parts.pns"), "type": 2 }] });
    editor.folder.write("a b/parts.pns", "");
    editor.tell("workspace/didChangeWatchedFiles", changed.clone());
    assert_eq!(editor.problems(), broken);
    std::fs::remove_file(editor.folder.path().join("a b/parts.pns")).unwrap();
    editor.tell("workspace/didChangeWatchedFiles", changed);
    assert_eq!(editor.problems(), ["a b/model.pns:1 parts: E0003"]);
}

#[test]
fn a_change_on_disk_is_seen_though_the_editor_does_not_report_it() {
    let (mut editor, model) = (editor(), "use parts::Later;\nconst A = $0Later;");
    assert!(editor.ask_at("definition", model).is_null());
    assert_eq!(editor.problems(), ["model.pns:1 Later: E0101"]);
    editor.folder.write("parts.pns", "const Later = 1;");
    eventually(|| editor.problems().is_empty());
    let found = editor.ask_at("definition", model);
    assert_eq!(editor.places(&found), ["parts.pns:1 Later"]);
}

#[test]
fn errors_in_an_imported_file_come_and_go_with_the_import() {
    let mut editor = Editor::with(&[("bad.pns", "const A = B;")]);
    editor.show("model.pns", "use bad::A;");
    assert_eq!(editor.problems(), ["bad.pns:1 B: E0101"]);
    editor.show("model.pns", "");
    assert_eq!(editor.problems(), NONE);
}

#[test]
fn a_script_that_never_ends_is_reported_and_holds_nothing_up() {
    let mut editor = editor();
    let endless = "module M(n: int) { instance m = M(n + 1); }\nscenario S { instance m = M(0); }";
    editor.show("model.pns", endless);
    assert_eq!(editor.problems(), ["model.pns:1 m: E0305"]);
    let long = "scenario S { for i in 0..3000, j in 0..3000 { let a = i; let $0b = j; let c = a + b; } }";
    assert!(editor.ask_at("hover", long).is_object());
    editor.show("model.pns", "const A = B;");
    assert_eq!(editor.problems(), ["model.pns:1 B: E0101"]);
}

#[test]
fn a_warning_needs_every_variation() {
    let mut editor = editor();
    let model =
        "param n: int = 0;\nscenario S { place p; place q; vary n in 0..=1; if n == 1 { check c: p; } }";
    editor.show("model.pns", model);
    assert_eq!(editor.problems(), ["model.pns:2 q: W0001"]);
}

#[test]
fn renamed_items_do_not_pile_up_or_spoil_the_analysis() {
    let mut editor = editor();
    for number in 0..500 {
        editor.ask_at("documentSymbol", &format!("use parts::Lane;\nmodule M{number} {{ place p: Lanes; }}"));
    }
    assert_eq!(editor.problems(), ["model.pns:2 Lanes: E0101"]);
}

fn fixed(model: &str, titles: &[&str]) -> Editor {
    let mut editor = editor();
    editor.show("model.pns", model);
    titles.iter().for_each(|title| editor.fix(title));
    assert!(editor.problems().iter().all(|problem| problem.contains(": W0")), "{:?}", editor.problems());
    editor
}

#[test]
fn a_missing_use_is_added() {
    let model = "//! Mine.\n\nmodule M { place p: Lane; place q: Speed; }";
    let editor = fixed(model, &["Add `use parts::Lane;`", "Add `use parts::Speed;`"]);
    assert_eq!(
        editor.text("model.pns"),
        model.replace("module", "use parts::Lane;\nuse parts::Speed;\n\nmodule")
    );
    fixed("scenario S { instance clock = Timeline(bool); }", &["Add `use std::time::Timeline;`"]);
}

#[test]
fn a_private_node_is_made_public() {
    let model = "use parts::*;\nscenario S { instance b = Barrier; init b.hidden = [Main]; }";
    let editor = fixed(model, &["Make `hidden` public"]);
    assert_eq!(editor.text("parts.pns"), PARTS.replace("place hidden", "pub place hidden"));
}

#[test]
fn what_an_interface_asks_for_is_added() {
    let editor = fixed("use parts::*;\r\nmodule M: Gate {\r\n}\r\n", &["Add what `Gate` asks for"]);
    let stubs = "    pub place open: Lane;\r\n    pub transition pass(lane: Lane) {}\r\n";
    assert_eq!(editor.text("model.pns"), format!("use parts::*;\r\nmodule M: Gate {{\r\n{stubs}}}\r\n"));
}

#[test]
fn a_clash_of_markings_is_settled_by_an_init() {
    let model = "use parts::*;\nscenario S {\n    instance b = Barrier;\n    instance p = Plain;\n    fuse b.open, p.lanes;\n}";
    let editor = fixed(model, &["Add `init b.open = [Main];`"]);
    assert_eq!(editor.text("model.pns"), model.replace("lanes;", "lanes;\n    init b.open = [Main];"));
}

#[test]
fn a_missing_link_is_added() {
    let model = "component Giver { provides get() -> bool { return true; } }
component Needy { requires get() -> bool; requires log(); run { assert get(); log(); } }
scenario S {
    instance giver = Giver;
    instance needy[i in 0..2] = Needy;
}";
    let editor = fixed(model, &["Add `link needy[_].log -> any;`", "Add `link needy[_].get -> giver.get;`"]);
    let links = "= Needy;\n    link needy[_].get -> giver.get;\n    link needy[_].log -> any;";
    assert_eq!(editor.text("model.pns"), model.replace("= Needy;", links));
}

#[track_caller]
fn eventually(mut is_so: impl FnMut() -> bool) {
    assert!((0..600).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(100));
        is_so()
    }));
}

#[test]
fn files_that_nothing_imports_are_read_again_and_new_ones_are_found() {
    let mut editor = Editor::with(&[("dep.pns", "const Old = 1;")]);
    let symbols = |editor: &mut Editor| {
        let found = editor.ask("workspace/symbol", json!({ "query": "" }));
        list(&found).iter().map(|it| it["name"].clone()).collect::<Vec<_>>()
    };
    assert_eq!(symbols(&mut editor), ["Old"]);
    editor.folder.write("dep.pns", "const Newer = 1;");
    eventually(|| symbols(&mut editor) == ["Newer"]);
    editor.folder.write("more.pns", "const More = 1;");
    eventually(|| symbols(&mut editor) == ["More", "Newer"]);
}

#[test]
fn a_change_on_disk_cancels_a_script() {
    let mut editor = Editor::with(&[("dep.pns", "const K = 3000;")]);
    let model =
        "use dep::K; scenario S { for i in 0..K, j in 0..K { let a = i + j; } if K == 1 { place q; } }";
    editor.show("model.pns", model);
    let path = editor.folder.path().join("dep.pns");
    let writer = std::thread::spawn(move || {
        std::thread::sleep(std::time::Duration::from_millis(500));
        std::fs::write(path, "const K = 1;").unwrap();
    });
    let problems = editor.problems();
    assert!(problems.contains(&"model.pns:1 q: W0001".into()), "{problems:?}");
    writer.join().unwrap();
}

#[test]
fn stubs_bring_the_imports_of_their_types() {
    let texts = ["road.pns", "strategies.pns"].map(|name| (name, example(name)));
    let mut editor = Editor::with(&texts.each_ref().map(|(name, text)| (*name, text.as_str())));
    editor.show("model.pns", "use strategies::Strategy;\nuse road::Lane;\nmodule M: Strategy {}");
    editor.fix("Add what `Strategy` asks for");
    let (problems, text) = (editor.problems(), editor.text("model.pns"));
    assert!(problems.iter().all(|problem| problem.contains(": W0")), "{problems:?}\n{text}");
    assert!(text.contains("Lane;\nuse road::Car;\nuse road::Position;\nuse road::Speed;\nmodule"), "{text}");
}
