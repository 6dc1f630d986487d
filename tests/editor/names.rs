//! Hover, navigation and rename.

use serde_json::json;

use super::client::{Editor, HERE, text};
use super::{NONE, PARTS, editor};

const MODEL: &str = "\
use parts::{Barrier, Gate, Lane, Plain as Other, braking};
scenario S {
    instance b = Barrier(size: 2);
    instance o = Other;
    fuse b.open, o.lanes;
    fuse b.pass(_), o.go as both;
    init b.open = [2 of Main];
    transition t { take b.open(lane); when braking(0.0, lane: lane) > 0; }
}
module Mine: Gate { pub place open: Lane; pub transition pass(lane: Lane) { read open(lane); } }
";

/// The model, with the cursor at the start of the first `part`.
fn at(part: &str) -> String {
    MODEL.replacen(part, &format!("{HERE}{part}"), 1)
}

fn places(method: &str, part: &str) -> Vec<String> {
    let mut editor = editor();
    let found = editor.ask_at(method, &at(part));
    editor.places(&found)
}

#[test]
fn definitions_are_found_across_files() {
    for (part, expected) in [
        ("parts", "parts.pns:1 "),
        ("Other;", "parts.pns:20 Plain"),
        ("size", "parts.pns:12 size"),
        ("open", "parts.pns:14 open"),
        ("Main", "parts.pns:3 Main"),
        ("lane: lane", "parts.pns:8 lane"),
        ("lane) >", "model.pns:8 lane"),
    ] {
        assert_eq!(places("definition", part), [expected], "{part}");
    }
}

#[test]
fn references_follow_aliases_and_interfaces() {
    assert_eq!(
        places("references", "Other;"),
        ["model.pns:1 Other", "model.pns:1 Plain", "model.pns:4 Other", "parts.pns:20 Plain"]
    );
    assert_eq!(
        places("references", "pass"),
        ["model.pns:10 pass", "model.pns:6 pass", "parts.pns:10 pass", "parts.pns:17 pass"]
    );
    assert_eq!(places("implementation", "Gate"), ["model.pns:10 Mine", "parts.pns:12 Barrier"]);
}

#[test]
fn hover_tells_the_declaration_and_what_assembly_makes_of_it() {
    let mut editor = editor();
    editor.show("model.pns", MODEL);
    assert_eq!(editor.problems(), NONE);
    let mut hover = |part: &str| {
        let mut params = editor.document("model.pns");
        params["position"] = super::client::position(MODEL, MODEL.find(part).unwrap());
        text(&editor.ask("textDocument/hover", params)["contents"]["value"]).replace("\n\n", " | ")
    };
    assert_eq!(
        hover("open"),
        "```pns\npub place open: Lane = [Ramp]\n``` | The lanes that may be used. | \
         In S, b.open is fused with o.lanes, and starts with 2 of Main."
    );
    assert_eq!(hover("go"), "```pns\npub transition go\n``` | In S, o.go is fused with b.pass.");
    assert!(hover("both").ends_with("In S, both joins b.pass, o.go."), "{}", hover("both"));
    assert!(
        hover("braking(").ends_with("How far it takes to stop. | A table of 8 rows, with results in int. | In S, its results go from 0 to 30.")
    );
    assert_eq!(hover("lane) >"), "```pns\nlane: Lane\n```");
}

fn rename(marked: &str, name: &str) -> Result<Editor, String> {
    let mut editor = editor();
    let mut params = editor.show("model.pns", marked);
    params["newName"] = json!(name);
    let edit = editor.try_ask("textDocument/rename", params)?;
    editor.apply_all(&edit);
    Ok(editor)
}

#[test]
fn hover_tells_the_range_of_a_table() {
    let mut editor = editor();
    let at = editor.show(
        "model.pns",
        "fn $0share(n: -1..=3) -> int { 12 / n }\n\
        scenario S { place p: -1..=3 = [1]; transition t { read p(n); when share(n) > 0; } }",
    );
    assert_eq!(editor.problems(), NONE);
    let hover = editor.ask("textDocument/hover", at);
    let range = "In S, its results go from -12 to 12, with a fault in 1 row.";
    assert!(text(&hover["contents"]["value"]).ends_with(range), "{hover}");
}

#[test]
fn a_rename_reaches_every_use_and_no_other_name() {
    for (part, old, new) in [
        ("open", "open", "free"),
        ("Main", "Main", "Fast"),
        ("size", "size", "`a b`"),
        ("Other;", "Other", "P"),
    ] {
        let mut editor = rename(&at(part), new).unwrap();
        assert_eq!(
            [editor.text("model.pns"), editor.text("parts.pns")],
            [MODEL, PARTS].map(|it| it.replace(old, new))
        );
        assert_eq!(editor.problems(), NONE);
    }
    let renamed = MODEL.replace("b.open(lane)", "b.open(l)").replace("lane: lane", "lane: l");
    assert_eq!(rename(&at("lane) >"), "l").unwrap().text("model.pns"), renamed);
    let branches = "module M(c: bool) { if c { place p; } else { place p = 1; } place f[0]; place f[1]; check k: p and f[0]; }";
    for (old, new) in [(" p", " q"), (" f", " g")] {
        let marked = branches.replacen(&format!("place{old}"), &format!("place {HERE}{}", old.trim()), 1);
        assert_eq!(
            rename(&marked, new.trim()).unwrap().text("model.pns"),
            branches.replace(old, new).replace("qlace", "place")
        );
    }
}

#[test]
fn a_rename_that_could_change_the_meaning_is_refused() {
    let refusal = |marked: &str, name| rename(marked, name).err().unwrap();
    assert_eq!(refusal(&at("open"), "speeds"), "`speeds` is already in use at parts.pns:15");
    assert!(refusal(&at("lane) >"), "Way").contains("capital"));
    assert_eq!(refusal("const A = $0max(1, 2);", "most"), "this is not declared in a PNS file");
    let query = at("lanes").replace("init b.open", "init _.lanes");
    assert_eq!(
        refusal(&query, "ways"),
        "it cannot be told whether the `lanes` at model.pns:7 means this one"
    );
    let extended = "module M { place p: bool; pub transition t { take p($0x); } }\n\
        scenario S { instance m = M; place q: bool; extend m.t { take q(x); } }";
    assert!(refusal(extended, "y").contains("model.pns:2"));
}

#[test]
fn names_lead_into_the_standard_library_and_are_not_renamed_there() {
    let model =
        format!("use std::time::Timeline;\nscenario S {{ instance clock = {HERE}Timeline(bool); }}\n");
    let mut editor = editor();
    let found = editor.ask_at("definition", &model);
    let path = text(&found["uri"]).strip_prefix("file://").unwrap().to_owned();
    let line = found["range"]["start"]["line"].as_u64().unwrap() as usize;
    assert!(std::fs::read_to_string(path).unwrap().lines().nth(line).unwrap().starts_with("module Timeline"));
    assert!(text(&editor.ask_at("hover", &model)["contents"]["value"]).contains("one turn in each frame"));
    assert!(editor.ask_at("completion", &format!("use std::{HERE}")).to_string().contains("channels"));
    assert_eq!(rename(&model, "Clock").err().unwrap(), "this name belongs to the standard library");
}

#[test]
fn hover_has_facts_through_an_interface_and_through_a_function() {
    let mut editor = editor();
    let model = "use parts::*;\nparam gate: Gate = Barrier;\n\
        fn inner(n: 0..=3) -> int { n * 2 }\nfn outer(n: 0..=3) -> bool { inner(n) > 1 }\n\
        scenario S { instance g = gate; place p: 0..=3 = [1];\n\
        transition t(lane: Lane) { read p(n); when outer(n); } fuse t, g.pass; }";
    for (name, fact) in [("pass", "In S, g.pass is fused with t."), ("inner", "results go from 0 to 6.")] {
        let at = editor.show("model.pns", &model.replacen(name, &format!("$0{name}"), 1));
        editor.problems();
        let hover = editor.ask("textDocument/hover", at);
        assert!(text(&hover["contents"]["value"]).ends_with(fact), "{hover}");
    }
}
