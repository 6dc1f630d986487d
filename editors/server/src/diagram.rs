//! The diagram of the module under the cursor. It runs a script, so it is made on a thread of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};

use lsp_server::{ErrorCode, Request, Response};
use lsp_types::{Location, TextDocumentPositionParams};
use pnc_analysis::{Database, File, Settings};
use pnc_draw::{Depth, Diagram, Finder, READABLE_NODES};
use pnc_net::Name;
use serde_json::{Value, json};

use crate::positions;
use crate::workspace::Workspace;

/// Its answer has the `svg` and the `locations` of the nodes, or a `problem`. Outside a module it is null.
pub const METHOD: &str = "pnc/diagram";

/// Gives the work that is left, which an edit cancels.
pub fn prepare(
    workspace: &Workspace,
    Request { id, params, .. }: Request,
) -> impl FnOnce() -> Response + use<> {
    let subject = serde_json::from_value::<TextDocumentPositionParams>(params).map(|at| {
        let (file, offset) = workspace.offset(&at);
        let item =
            file.items(&workspace.db).map(|(_, item)| item).take_while(|it| it.bytes.start <= offset).last();
        let item = item.filter(|it| ["module", "component", "scenario"].contains(&it.keyword))?;
        Some((file, item.name.clone(), workspace.all_files()))
    });
    let db = workspace.db.clone();
    move || match subject.map(|subject| catch_unwind(AssertUnwindSafe(|| subject.map(|it| drawn(db, it))))) {
        Ok(Ok(answer)) => Response::new_ok(id, answer),
        Ok(Err(cause)) if cause.is::<salsa::Cancelled>() => {
            Response::new_err(id, ErrorCode::ContentModified as i32, "the text has changed".into())
        }
        Ok(Err(_)) => Response::new_err(id, ErrorCode::InternalError as i32, crate::FAULT.into()),
        Err(problem) => Response::new_err(id, ErrorCode::InvalidParams as i32, problem.to_string()),
    }
}

fn drawn(db: Database, (file, name, users): (File, Name, Vec<File>)) -> Value {
    let found = Finder::new(&db, &Settings::default(), &users).module(file, &name);
    let (design, module) = match found {
        Ok(found) => found,
        Err(errors) => {
            let cause = errors.first().map_or("it has errors", |error| &error.message);
            return json!({ "problem": format!("{name} cannot be drawn: {cause}") });
        }
    };
    let sources = db.sources();
    let diagram: Diagram = pnc_draw::of_module(&design, module, Depth::Own, &sources).folded(READABLE_NODES);
    let location = |node: &pnc_draw::Node| {
        let (file, _) = pnc_analysis::locate(&db, node.span).filter(|(file, _)| !file.is_built_in(&db))?;
        let at = sources.locate(node.span)?;
        Some(Location::new(positions::uri_of(file.path(&db)), positions::range(at.file, at.bytes)))
    };
    let locations: Vec<_> = diagram.nodes.iter().map(location).collect();
    // The next edit waits for this copy, and the layout cannot be cancelled.
    drop(db);
    json!({ "svg": diagram.drawing().svg().to_string(), "locations": locations })
}
