//! After an edit, only the queries that it touches run again, and they give what a fresh start gives.

use std::sync::{Arc, Mutex};

use itertools::Itertools;
use pnc_analysis::{Database, Db};

use crate::support::command::Folder;

const MODEL: &str = "\
use parts::Cell;
scenario S { instance cell = Cell; check full: cell.held; }
";

const PARTS: &str = "\
const SIZE = 1;
module Cell { place held = SIZE; }
module Other { place idle = 5; }
";

struct Project {
    folder: Folder,
    db: Database,
    executed: Arc<Mutex<Vec<salsa::DatabaseKeyIndex>>>,
}

impl Project {
    fn analysed() -> Project {
        let (folder, executed) =
            (Folder::with(&[("model.pns", MODEL), ("parts.pns", PARTS)]), Arc::default());
        let log: Arc<Mutex<Vec<_>>> = Arc::clone(&executed);
        let db = Database::observed(move |event| {
            if let salsa::EventKind::WillExecute { database_key } = event.kind {
                log.lock().unwrap().push(database_key);
            }
        });
        let project = Project { folder, db, executed };
        assert_eq!(project.messages(&project.db), [""; 0]);
        project
    }

    fn messages(&self, db: &Database) -> Vec<String> {
        let found = pnc_analysis::diagnostics(db, db.file(&self.folder.path().join("model.pns")));
        let sources = db.sources();
        let line = |span| sources.locate(span).unwrap().position().0;
        found.iter().map(|it| format!("{}: {}", line(it.span), it.message)).collect()
    }

    /// How many items are parsed again and how many are checked again, and the messages.
    fn edit(&mut self, file: &str, text: &str) -> ([usize; 2], Vec<String>) {
        self.folder.write(file, text);
        self.db.set_text(&self.folder.path().join(file), None);
        self.executed.lock().unwrap().clear();
        let messages = self.messages(&self.db);
        assert_eq!(messages, self.messages(&Database::default()));
        let name = |key: &salsa::DatabaseKeyIndex| {
            salsa::Database::ingredient_debug_name(&self.db, key.ingredient_index()).into_owned()
        };
        let counts = self.executed.lock().unwrap().iter().map(name).counts();
        (["parsed", "check_unit"].map(|query| counts.get(query).copied().unwrap_or(0)), messages)
    }
}

#[test]
fn moving_items_parses_and_checks_nothing() {
    assert_eq!(Project::analysed().edit("parts.pns", &format!("// Parts.\n\n{PARTS}")), ([0, 0], vec![]));
}

#[test]
fn an_edit_checks_the_item_and_its_users_only() {
    let mut project = Project::analysed();
    let parts = PARTS.replace("= 5", "= 55");
    assert_eq!(project.edit("parts.pns", &parts), ([1, 1], vec![]));
    let parts = parts.replace("held", "kept");
    assert_eq!(project.edit("parts.pns", &parts), ([1, 2], vec!["2: `Cell` has no `held`".into()]));
    assert_eq!(project.edit("model.pns", &MODEL.replace("held", "kept")), ([1, 1], vec![]));
}

#[test]
fn an_item_that_is_taken_out_and_put_back_is_read_anew() {
    let mut project = Project::analysed();
    assert_eq!(project.edit("parts.pns", "module Other { place idle = 5; }").1.len(), 1);
    let back = PARTS.replace("= SIZE", "= SIZF");
    assert_eq!(project.edit("parts.pns", &back).1, ["2: there is no `SIZF` here"]);
}

#[test]
fn a_message_moves_with_its_item_and_is_not_found_again() {
    let (mut project, parts) = (Project::analysed(), PARTS.replace("= 5", "= five"));
    assert_eq!(project.edit("parts.pns", &parts).1, ["3: there is no `five` here"]);
    let moved = project.edit("parts.pns", &format!("\n\n{parts}"));
    assert_eq!(moved, ([0, 0], vec!["5: there is no `five` here".into()]));
}

#[test]
fn a_missing_import_is_found_once_it_appears() {
    let mut project = Project::analysed();
    assert_eq!(project.edit("model.pns", &MODEL.replace("parts", "later")).1.len(), 1);
    assert_eq!(project.edit("later.pns", PARTS).1, [""; 0]);
}

#[test]
fn an_edited_text_is_cut_into_the_same_items_as_a_new_one() {
    let pieces = "module M { place p; }\n|const A = 1;|pub |const|type\n|fn f() -> enum { A } round up { A }\n|{|}|\
        ;|\n|\n|\r\n|\"|`|// |x |real (|0..1|\u{e9}|use a::{b};\n|\nconst B |                                  ";
    let pieces = pieces.split('|').collect_vec();
    for seed in 0..300 {
        let (mut random, mut outline) = (fastrand::Rng::with_seed(seed), pnc_syntax::Outline::default());
        let mut text: String = (0..150).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let mut known: Vec<String> = Vec::new();
        for _ in 0..60 {
            let start = text.floor_char_boundary(random.usize(..=text.len()));
            let end = text.floor_char_boundary(start + [0, 0, 1, 5, 100][random.usize(..5)]);
            let typed: String =
                (0..random.usize(..5)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            text.replace_range(start..end, &typed);
            let (items, mended) = outline.items_of(text.as_str().into());
            assert_eq!(items, pnc_syntax::split_items(&text), "seed {seed}");
            let now = items.iter().map(|item| text[item.bytes.clone()].to_owned()).collect_vec();
            assert!(
                known.starts_with(&now[..mended.start]) && known.ends_with(&now[mended.end..]),
                "seed {seed}"
            );
            known = now;
        }
    }
}
