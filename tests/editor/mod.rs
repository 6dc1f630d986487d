//! The language server, over the real protocol.

mod client;
mod completion;
mod diagnostics;
mod names;
mod tree_sitter;
mod watch;

use serde_json::{Value, json};

use self::client::{Editor, list, text};
use crate::support::command::project_file;

const PARTS: &str = "\
//! Parts of a road.

type Lane = enum { Ramp, Main };
type Speed = real 0.0..=30.0 step 10.0;
type Spot = record { lane: Lane, cell: 0..3 };

/// How far it takes to stop.
fn braking(v: Speed, lane: Lane) -> int { if lane == Ramp { 1 } else { ceil(v) } }

interface Gate { place open: Lane; transition pass(lane: Lane); }

module Barrier(size: int = 1): Gate {
    /// The lanes that may be used.
    pub place open: Lane = [Ramp];
    pub place speeds: Speed;
    place hidden: Lane;
    pub transition pass(lane: Lane) { read open(lane); absent hidden, speeds; when size > 0; }
}

module Plain { pub place lanes: Lane = [Main]; pub transition go { take lanes(_); } }
";

const NONE: [&str; 0] = [];

fn editor() -> Editor {
    Editor::with(&[("parts.pns", PARTS)])
}

fn example(name: &str) -> String {
    std::fs::read_to_string(project_file(&format!("examples/motorway/{name}"))).unwrap()
}

/// Every form of a component and of a test.
const COMPONENTS: &str = "component C {
    var n: 0..=3 = 0;
    invariant low: n < 3;
    requires ask(x: bool) -> bool post result;
    sends out();
    receives hear(x: bool);
    provides f() -> bool pre ok: n < 2 post ask.result or old(n) > 0 { return ask(true); }
    run {
        let (a, b) = (n, f());
        while b { choose c: bool; if c { break; } atomic { n = a; } }
        automaton { state s { receive hear(y) when y { send out(); goto s; } } }
    }
}
scenario S { instance c = C; link c -> any; link any -> c.hear; }
test t(x: bool) of C { cases true; given n = 1; mock ask(y) = x or y; expect f(); }
";

fn examples() -> [(&'static str, String); 4] {
    let [merge, road, strategies] =
        ["merge.pns", "road.pns", "strategies.pns"].map(|name| (name, example(name)));
    [merge, road, strategies, ("components.pns", COMPONENTS.into())]
}

#[test]
fn every_prefix_of_the_examples_gets_answers() {
    let texts = examples();
    let mut editor = Editor::with(&texts.each_ref().map(|(name, text)| (*name, text.as_str())));
    for (name, whole) in &texts {
        for end in (0..=whole.len()).filter(|&end| whole.is_char_boundary(end)) {
            let mut at = editor.show(name, &whole[..end]);
            at["range"] = json!({ "start": { "line": 0, "character": 0 }, "end": at["position"] });
            let methods = "completion signatureHelp hover definition documentHighlight documentSymbol \
                semanticTokens/full inlayHint foldingRange";
            for method in methods.split_whitespace() {
                editor.ask(&format!("textDocument/{method}"), at.clone());
            }
            editor.ask("pnc/analysed", Value::Null);
        }
        assert_eq!(editor.problems(), NONE);
    }
}

#[test]
fn every_name_in_the_examples_has_a_meaning() {
    let texts = examples();
    let mut editor = Editor::with(&texts.each_ref().map(|(name, text)| (*name, text.as_str())));
    for (name, whole) in &texts {
        let names = pnc_syntax::lex(whole).into_iter().filter(|(it, _)| *it == pnc_syntax::Token::Identifier);
        for bytes in names
            .map(|(_, bytes)| bytes)
            .filter(|it| !["up", "all", "break", "old"].contains(&&whole[it.clone()]))
        {
            let mut at = editor.document(name);
            at["position"] = client::position(whole, bytes.start);
            assert!(editor.ask("textDocument/hover", at.clone()).is_object(), "`{}` at {at}", &whole[bytes]);
        }
    }
}

#[test]
fn bad_messages_get_errors_and_the_session_ends_in_order() {
    let mut editor = editor();
    assert_eq!(editor.try_ask("no/such", json!({})).unwrap_err(), "pnc does not know `no/such`");
    assert!(editor.try_ask("textDocument/hover", json!({})).unwrap_err().contains("textDocument"));
    let mut far = editor.document("missing.pns");
    far["position"] = json!({ "line": 4_000_000_000u32, "character": 99 });
    assert_eq!(editor.ask("textDocument/hover", far), Value::Null);
    editor.ask("shutdown", Value::Null);
    editor.tell("exit", Value::Null);
    assert_eq!(editor.server.wait().unwrap().code(), Some(0));
}

#[test]
fn a_buffer_is_formatted_unless_it_is_broken() {
    let mut editor = editor();
    let mut params = editor.show("model.pns", "const  A=\"\u{1f697}\";\r\n\r\n\r\nconst B=A;");
    params["options"] = json!({ "tabSize": 4, "insertSpaces": true });
    let edits = editor.ask("textDocument/formatting", params.clone());
    editor.apply("model.pns", list(&edits));
    assert_eq!(editor.text("model.pns"), "const A = \"\u{1f697}\";\r\n\r\nconst B = A;\r\n");
    editor.show("model.pns", "const  A=");
    assert_eq!(editor.ask("textDocument/formatting", params), Value::Null);
}

#[test]
fn outline_search_and_folds() {
    let mut editor = editor();
    let model =
        "// One.\n// Two.\nscenario S {\n    place p;\n    for i in 0..2 {\n        check c: p;\n    }\n}\n";
    let outline = editor.ask_at("documentSymbol", model);
    let named = |it: &Value| format!("{} {}", text(&it["detail"]), text(&it["name"]));
    assert_eq!(named(&outline[0]), "scenario S");
    assert_eq!(list(&outline[0]["children"]).iter().map(named).collect::<Vec<_>>(), ["place p", "check c"]);
    let found = editor.ask("workspace/symbol", json!({ "query": "brrr" }));
    assert_eq!(editor.places(&found[0]["location"]), ["parts.pns:12 Barrier"]);
    let folds = editor.ask_at("foldingRange", model);
    let lines = list(&folds).iter().map(|it| json!([it["startLine"], it["endLine"]])).collect::<Value>();
    assert_eq!(lines, json!([[4, 5], [2, 6], [0, 1]]));
}

#[test]
fn variables_get_hints_and_names_get_colours() {
    let mut editor = editor();
    let model = "use parts::*;\nmodule M { place p: (Lane, Speed);\ntransition t(l: Lane) { take p(l, v); let w = v > 0.0; } }";
    let mut params = editor.show("model.pns", model);
    params["range"] = json!({ "start": { "line": 0, "character": 0 }, "end": params["position"] });
    let hints = editor.ask("textDocument/inlayHint", params);
    let hints =
        list(&hints).iter().map(|it| json!([it["position"]["character"], it["label"]])).collect::<Value>();
    assert_eq!(hints, json!([[35, ": Speed"], [43, ": bool"]]));
    let tokens = editor.ask_at("semanticTokens/full", "module M {\n  place `\u{1f697}`: bool; }");
    assert_eq!(tokens["data"], json!([0, 7, 1, 1, 0, 1, 8, 4, 5, 0, 0, 6, 4, 3, 0]));
}

#[test]
fn the_highlighting_grammar_has_every_keyword() {
    let grammar = std::fs::read_to_string(project_file("editors/vscode/language/grammar.json")).unwrap();
    let words: Vec<&str> = grammar.split(['(', '|', ')']).collect();
    for word in [pnc_syntax::Token::RESERVED, pnc_syntax::Token::CONTEXTUAL].concat() {
        assert!(words.contains(&word), "{word}");
    }
}

#[test]
fn the_module_under_the_cursor_is_drawn_as_it_is_typed() {
    let mut editor = editor();
    let mut draw = |marked: &str| {
        let at = editor.show("model.pns", marked);
        editor.ask("pnc/diagram", at)
    };
    let drawn = draw("module M {\n    place fresh = 2;$0\n    transition go { take fresh; }\n}");
    assert!(text(&drawn["svg"]).contains(">fresh</text>"));
    assert_eq!(
        list(&drawn["locations"]).iter().map(|it| &it["range"]["start"]["line"]).collect::<Vec<_>>(),
        [1, 2]
    );
    let unknown = draw("module M(n: int) { place p = n;$0 }");
    assert!(text(&unknown["problem"]).starts_with("M cannot be drawn"));
    assert_eq!(draw("const N: int = $01;"), Value::Null);
}
