//! Finds arguments for a module, so that it can be drawn.

use pnc_analysis::{Database, Db, File, Offer, Settings};
use pnc_assemble::{Design, ModuleId};
use pnc_source::{Code, Diagnostic, Span};

const MOST_VARIATIONS: usize = 8;

/// The module or scenario that `written` names in a file. One that lacks arguments gets those that a
/// scenario of the `users` gives it.
pub fn find_module(
    db: &Database,
    file: File,
    settings: &Settings,
    written: &str,
    users: &[File],
) -> Result<(Design, ModuleId), Vec<Diagnostic>> {
    let in_scenarios = |files: &[File], only: Option<&str>| {
        let scenarios = files.iter().flat_map(|&user| pnc_analysis::scenarios(db, user));
        let variations =
            scenarios.filter(|scenario| only.is_none_or(|name| scenario.name == name)).flat_map(|scenario| {
                pnc_analysis::variations(db, &scenario, settings).0.into_iter().take(MOST_VARIATIONS)
            });
        let visible = file.closure(db);
        let is_visible = |span| db.unit_of(span).is_some_and(|unit| visible.contains(&unit.file(db)));
        variations.filter_map(|variation| pnc_analysis::assemble(db, &variation, settings).design).find_map(
            |design| {
                let position =
                    design.modules.iter().rposition(|it| it.name == written && is_visible(it.span))?;
                Some((design, ModuleId::at(position)))
            },
        )
    };
    if let Some(found) = in_scenarios(&[file], Some(written)) {
        return Ok(found);
    }
    match pnc_analysis::offered(db, file, settings, written, Some(&[])) {
        (Some(Offer::Module(design, _)), problems) if !problems.iter().any(Diagnostic::is_error) => {
            let module = design.module(design.scenario).children[0].module;
            Ok((design, module))
        }
        (Some(Offer::Function(_)), _) => {
            let message = format!("`{written}` is a function, not a module");
            Err(vec![Diagnostic::new(Code::WrongKind, Span::NONE, message).help("`pnc tables` plots it")])
        }
        (_, problems) => in_scenarios(users, None).ok_or(problems),
    }
}
