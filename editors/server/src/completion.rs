//! What could be typed at the cursor.

use std::path::PathBuf;

use itertools::Itertools;
use lsp_types::{
    CompletionItem, CompletionItemKind as Icon, CompletionList, CompletionParams, InsertTextFormat, TextEdit,
};
use pnc_analysis::{Candidate, Db, Kind, Meaning};
use pnc_syntax::{Token, as_name};

use crate::Server;
use crate::cursor::{Block, Cursor};
use crate::symbols::matches;
use crate::workspace::{Workspace, entries};

/// Of more names, only those that match what has been typed are offered, and the editor asks again.
const MAX_NAMES: usize = 100;

const DEFINITIONS: &[&str] = &[
    "const ${1:NAME} = $0;",
    "type ${1:Name} = $0;",
    "fn ${1:name}($2) -> ${3:int} {\n\t$0\n}",
    "condition ${1:name}: $0;",
];
const ITEMS: &[&str] = &[
    "use $0;",
    "param ${1:name}: ${2:int} = $0;",
    "module ${1:Name} {\n\t$0\n}",
    "component ${1:Name} {\n\t$0\n}",
    "test ${1:name} of ${2:Component} {\n\t$0\n}",
    "interface ${1:Name} {\n\t$0\n}",
    "scenario ${1:Name} {\n\t$0\n}",
];
const CONTROL: &[&str] =
    &["let ${1:name} = $0;", "if $1 {\n\t$0\n}", "for ${1:i} in $2 {\n\t$0\n}", "else {\n\t$0\n}"];
const MEMBERS: &[&str] = &[
    "place ${1:name}$0;",
    "transition ${1:name} {\n\t$0\n}",
    "passive transition ${1:name} {\n\t$0\n}",
    "instance ${1:name} = $0;",
    "pub ",
    "fuse $0;",
    "signal $1 -> $0;",
    "expand $1 into $2 -> $0;",
    "init $1 = $0;",
    "extend $1 {\n\t$0\n}",
    "remove $0;",
    "vary $1 in $0;",
    "check ${1:name}: $0;",
    "measure ${1:name}: $0;",
    "fair $0;",
    "link $1 -> $0;",
];
const INTERFACE_MEMBERS: &[&str] = &["place ${1:name}$0;", "transition ${1:name}$0;"];
const CLAUSES: &[&str] = &[
    "take $0;",
    "put $0;",
    "read $0;",
    "absent $0;",
    "reset $0;",
    "when $0;",
    "choose ${1:name}: $0;",
    "priority $0;",
    "delay $1..=$0;",
    "rate $0;",
    "weight $0;",
    "decision;",
];
const COMPONENT_MEMBERS: &[&str] = &[
    "var ${1:name}: $2 = $0;",
    "invariant $0;",
    "provides ${1:name}($2) {\n\t$0\n}",
    "requires ${1:name}($2)$0;",
    "sends ${1:name}($0);",
    "receives ${1:name}($0);",
    "run {\n\t$0\n}",
];
const TEST_MEMBERS: &[&str] = &["given $1 = $0;", "mock $1 = $0;", "expect $0;", "cases $0;"];
const STEPS: &[&str] = &[
    "return $0;",
    "assert $0;",
    "send $0;",
    "receive $0;",
    "choose ${1:name}: $0;",
    "while $1 {\n\t$0\n}",
    "loop {\n\t$0\n}",
    "break;",
    "atomic {\n\t$0\n}",
    "select {\n\t$0\n}",
    "automaton {\n\t$0\n}",
    "goto $0;",
];
const ARMS: &[&str] = &["when $1 {\n\t$0\n}", "receive $1 {\n\t$0\n}"];
const STATES: &[&str] = &["state ${1:Name} {\n\t$0\n}"];
const VALUE_WORDS: &[&str] = &["true", "false", "not", "if", "forall", "exists"];
const TEMPORAL_WORDS: &[&str] = &["always", "never", "eventually", "possibly", "next", "some", "every"];
const TYPE_WORDS: &[&str] = &["enum", "record"];

/// Its text, and the same with blanks to fill in.
struct Offer {
    label: String,
    snippet: Option<String>,
    icon: Icon,
    detail: Option<String>,
}

impl Offer {
    fn plain(label: impl Into<String>, icon: Icon) -> Offer {
        Offer { label: label.into(), snippet: None, icon, detail: None }
    }
}

pub fn complete(server: &mut Server, params: CompletionParams) -> Option<CompletionList> {
    let workspace = &mut server.workspace;
    let cursor = Cursor::at(workspace, &params.text_document_position)?;
    let is_triggered = params.context.is_some_and(|context| context.trigger_character.is_some());
    if is_triggered && !matches!(cursor.previous(), Some(Token::Dot | Token::Colons)) {
        return None;
    }
    let mut is_incomplete = false;
    let offers = match cursor.statement() {
        (Block::File, []) => statements(&[ITEMS, DEFINITIONS]),
        (Block::Module, []) => statements(&[MEMBERS, DEFINITIONS, CONTROL]),
        (Block::Interface, []) => statements(&[INTERFACE_MEMBERS]),
        (Block::Transition, []) => statements(&[CLAUSES, CONTROL]),
        (Block::Component, []) => statements(&[COMPONENT_MEMBERS, MEMBERS, DEFINITIONS, CONTROL]),
        (Block::Test, []) => statements(&[TEST_MEMBERS, CONTROL]),
        (Block::Steps, []) => statements(&[STEPS, CONTROL])
            .into_iter()
            .chain(names(workspace, &cursor, &mut is_incomplete))
            .collect(),
        (Block::Arms, []) => statements(&[ARMS]),
        (Block::Automaton, []) => statements(&[STATES]),
        (_, [(Token::Reserved("use"), _), path @ ..]) => {
            let owners = path.iter().tuple_windows().filter(|(_, (next, _))| *next == Token::Colons);
            let path = owners.map(|((_, name), _)| cursor.quote(name).trim_matches('`')).collect();
            imports(workspace, &cursor, path)
        }
        (_, [(Token::Contextual("vary"), _)]) => params_in_reach(workspace, &cursor),
        (_, [(Token::Reserved("fn"), _), .., (Token::Contextual("round"), _)]) => {
            ["up", "down", "nearest"].map(|way| Offer::plain(way, Icon::KEYWORD)).into()
        }
        _ if cursor.follows_value() => Vec::new(),
        _ => names(workspace, &cursor, &mut is_incomplete),
    };
    let range = workspace.range(cursor.file, cursor.word.clone());
    let item = |(rank, offer): (usize, Offer)| {
        let snippet = offer.snippet.filter(|_| server.has_snippets);
        CompletionItem {
            insert_text_format: snippet.is_some().then_some(InsertTextFormat::SNIPPET),
            text_edit: Some(TextEdit::new(range, snippet.unwrap_or_else(|| offer.label.clone())).into()),
            label: offer.label,
            kind: Some(offer.icon),
            detail: offer.detail,
            sort_text: Some(format!("{rank:06}")),
            ..CompletionItem::default()
        }
    };
    Some(CompletionList { is_incomplete, items: offers.into_iter().enumerate().map(item).collect() })
}

fn statements(groups: &[&[&str]]) -> Vec<Offer> {
    let offer = |snippet: &str| {
        let word = snippet.split([' ', ';']).next().unwrap_or(snippet);
        Offer { snippet: Some(snippet.into()), ..Offer::plain(word, Icon::KEYWORD) }
    };
    groups.concat().into_iter().map(offer).collect()
}

fn imports(workspace: &Workspace, cursor: &Cursor, path: PathBuf) -> Vec<Offer> {
    let (db, mut offers) = (&workspace.db, Vec::new());
    for place in cursor.file.search_path(db).into_iter().map(|folder| folder.join(&path)) {
        if !path.as_os_str().is_empty() {
            let items =
                db.file(&place.with_added_extension("pns")).items(db).filter(|(_, it)| !it.name.is_empty());
            offers.extend(
                items.map(|(_, item)| Offer::plain(as_name(&item.name), icon(Kind::of_item(item.keyword)))),
            );
        }
        for entry in entries(&place).into_iter().filter(|entry| entry != cursor.file.path(db)) {
            let name = entry.file_stem().unwrap_or_default().to_string_lossy();
            offers.push(Offer::plain(as_name(&name), if entry.is_dir() { Icon::FOLDER } else { Icon::FILE }));
        }
    }
    offers.into_iter().unique_by(|offer| offer.label.clone()).collect()
}

fn params_in_reach(workspace: &Workspace, cursor: &Cursor) -> Vec<Offer> {
    let (db, files) = (&workspace.db, cursor.file.closure(&workspace.db));
    let items = files.into_iter().flat_map(|file| file.items(db)).map(|(_, item)| item);
    let params = items.filter(|item| item.keyword == "param" && cursor.file.sees(db, &item.name));
    params.map(|item| &item.name).unique().map(|name| Offer::plain(as_name(name), Icon::CONSTANT)).collect()
}

/// What the statement so far asks for.
struct Demand {
    first_word: &'static str,
    /// Whether the cursor is outside all brackets, and before any `=`, `for` or `if`.
    is_in_head: bool,
    /// If there are any, nothing else can stand here.
    only: &'static [Kind],
    likely: Option<Kind>,
}

impl Demand {
    fn at(cursor: &Cursor) -> Demand {
        let (tokens, previous) = (cursor.statement().1.iter().map(|(token, _)| *token), cursor.previous());
        let first_word = tokens.clone().next().and_then(Token::word).unwrap_or("");
        let ends_head = |token| matches!(token, Token::Assign | Token::Reserved("for" | "if"));
        let has_value = tokens.clone().skip(1).any(ends_head);
        let is_in_head = tokens.map(Token::nesting).sum::<i32>() == 0 && !has_value;
        let only: &[Kind] = match first_word {
            "take" | "put" | "read" | "absent" | "reset" | "init" if is_in_head => {
                &[Kind::Place, Kind::Instance]
            }
            "for" if previous == Some(Token::Contextual("each")) => &[Kind::Place, Kind::Instance],
            "fuse" | "remove" if is_in_head => &[Kind::Place, Kind::Transition, Kind::Instance],
            "extend" | "expand" | "fair" | "link" | "signal" if is_in_head => {
                &[Kind::Transition, Kind::Instance]
            }
            "module" | "component" | "interface" if is_in_head => &[Kind::Interface, Kind::File],
            "instance" if previous == Some(Token::Assign) => &[Kind::Module, Kind::Constant, Kind::File],
            _ => &[],
        };
        let likely = match (first_word, cursor.call().map(|call| cursor.quote(&call.callee))) {
            (_, Some("enabled" | "fires")) => Some(Kind::Transition),
            ("type", _) => Some(Kind::Type),
            (
                "place" | "const" | "param" | "choose" | "fn" | "module" | "transition" | "passive" | "var",
                _,
            ) => (!has_value).then_some(Kind::Type),
            _ => None,
        };
        Demand { first_word, is_in_head, only, likely }
    }
}

fn names(workspace: &mut Workspace, cursor: &Cursor, is_incomplete: &mut bool) -> Vec<Offer> {
    let (Demand { first_word: first, is_in_head, only, likely }, call) = (Demand::at(cursor), cursor.call());
    let block = cursor.statement().0;
    let is_wanted = |kind: &Kind| match block {
        _ if !only.is_empty() => only.contains(kind),
        Block::Transition | Block::Steps | Block::Arms => !matches!(kind, Kind::Module | Kind::Interface),
        _ => true,
    };
    let found = cursor.probe(workspace, |index| {
        let callee = call.as_ref().and_then(|call| call.meaning(index)).cloned();
        // After a named argument, a bare name may be refused unread. The other names can still be offered.
        let follows_named = callee.is_some() && call.as_ref().is_some_and(|call| !call.named.is_empty());
        let all = index
            .candidates
            .iter()
            .filter(|it| is_wanted(&it.meaning.kind))
            .sorted_by_key(|it| (!it.fits, Some(it.meaning.kind) != likely));
        let is_open = all.clone().any(|candidate| candidate.meaning.kind == Kind::Builtin);
        let are_many = all.len() > MAX_NAMES;
        let typed = if are_many { cursor.typed() } else { "" };
        let matching = all.filter(|it| matches(typed, &it.text));
        let kept = matching.sorted_by_cached_key(|it| remoteness(typed, &it.text)).take(MAX_NAMES);
        (follows_named || !index.candidates.is_empty())
            .then(|| (kept.cloned().collect_vec(), callee, is_open, are_many))
    });
    let Some((candidates, callee, is_open, are_many)) = found else { return Vec::new() };
    *is_incomplete = are_many;
    let wants_patterns = matches!(first, "take" | "put" | "read" | "absent")
        && is_in_head
        && cursor.next() != Some(Token::OpenParen);
    let mut offers = Vec::new();
    if let (Some(call), Some(callee), true) = (&call, callee, cursor.starts_argument()) {
        let parameters = callee.parameters.into_iter().skip(call.position.saturating_sub(call.named.len()));
        let unnamed = parameters
            .filter(|(name, ty)| !name.is_empty() && !ty.is_empty() && !call.named.contains(&name.as_str()));
        offers.extend(unnamed.map(|(name, ty)| Offer {
            detail: Some(ty),
            ..Offer::plain(format!("{}: ", as_name(&name)), Icon::PROPERTY)
        }));
    }
    offers.extend(candidates.into_iter().map(|Candidate { text, meaning, .. }| Offer {
        snippet: (wants_patterns && meaning.kind == Kind::Place).then(|| pattern(&text, &meaning)),
        detail: Some(crate::hover::summary(&text, &meaning)).filter(|detail| *detail != text),
        ..Offer::plain(text, icon(meaning.kind))
    }));
    let words = match first {
        "check" | "condition" => [VALUE_WORDS, TEMPORAL_WORDS].concat(),
        "type" => TYPE_WORDS.into(),
        _ => VALUE_WORDS.into(),
    };
    offers.extend(words.into_iter().filter(|_| is_open).map(|word| Offer::plain(word, Icon::KEYWORD)));
    offers
}

/// Sorts the name itself first, then those that start with what is typed, then those that contain it.
fn remoteness(typed: &str, name: &str) -> [bool; 3] {
    let (typed, name) = (typed.to_lowercase(), name.to_lowercase());
    [name != typed, !name.starts_with(&typed), !name.contains(&typed)]
}

/// `at(car, lane)`: a blank for each part of a token, named after its field or its type.
fn pattern(place: &str, meaning: &Meaning) -> String {
    let mut taken = Vec::new();
    let mut blanks = meaning.parameters.iter().zip(1..).map(|((field, ty), number)| {
        let name = if field.is_empty() { ty.to_lowercase() } else { field.to_string() };
        let is_usable = as_name(&name) == name && !taken.contains(&name) && name != "bool";
        taken.push(name.clone());
        format!("${{{number}:{}}}", if is_usable { &name } else { "_" })
    });
    let place = place.replace('\\', "\\\\").replace('$', "\\$");
    if meaning.parameters.is_empty() { place } else { format!("{place}({})", blanks.join(", ")) }
}

fn icon(kind: Kind) -> Icon {
    match kind {
        Kind::File => Icon::FILE,
        Kind::Module => Icon::CLASS,
        Kind::Interface => Icon::INTERFACE,
        Kind::Type => Icon::STRUCT,
        Kind::EnumValue => Icon::ENUM_MEMBER,
        Kind::Field | Kind::Place => Icon::FIELD,
        Kind::Constant => Icon::CONSTANT,
        Kind::Variable => Icon::VARIABLE,
        Kind::Function | Kind::Builtin | Kind::Condition | Kind::Property => Icon::FUNCTION,
        Kind::Transition => Icon::EVENT,
        Kind::Instance => Icon::MODULE,
    }
}
