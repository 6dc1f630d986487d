//! Nets that were drawn in other tools.

use pnc_formats::Imported;
use pnc_net::Property;
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast::{self, MemberKind, Use};

use crate::elaborate::Elaborator;
use crate::units::syntax;
use crate::{Db, File, Settings, Unit};

/// The net of a PNML file. There is none if one of the diagnostics is an error.
pub fn read_net(db: &dyn Db, file: File) -> (Option<Imported>, Vec<Diagnostic>) {
    match file.unreadable(db, Span::NONE) {
        Some(error) => (None, vec![error]),
        None => pnc_formats::read_pnml(file.whole(db).id(db), file.text(db)),
    }
}

/// The formulas of the command line, about a net that has no PNS around it.
pub fn formulas_on(
    db: &dyn Db,
    imported: &Imported,
    settings: &Settings,
) -> (Vec<Property>, Vec<Diagnostic>) {
    let (properties, mut found) = Elaborator::formulas_on(db, imported, &settings.checks);
    found.extend(pnc_assemble::properties_without_timing(&imported.net, &properties));
    (properties, found)
}

/// What `use "legacy.pnml" as Legacy;` brings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Drawn {
    /// A module without members, for the net to be put in.
    pub module: ast::Module,
    pub imported: Option<Imported>,
    pub diagnostics: Vec<Diagnostic>,
}

#[salsa::tracked]
pub(crate) fn drawn(db: &dyn Db, unit: Unit) -> Option<Drawn> {
    let MemberKind::Use(Use::Net(path, name)) = syntax(db, unit) else { return None };
    let file = db.file(&unit.file(db).folder(db).join(&path.text));
    let (imported, diagnostics) = match file.unreadable(db, path.span) {
        Some(error) => (None, vec![error]),
        None if file.is_xml(db) => read_net(db, file),
        None => (
            None,
            vec![
                Diagnostic::new(
                    Code::Unreadable,
                    path.span,
                    "only a `.pnml` or `.xml` file is imported by its path",
                )
                .help("a PNS file is imported as `use road::*;`"),
            ],
        ),
    };
    let (parameters, interfaces, members) = Default::default();
    Some(Drawn {
        module: ast::Module {
            kind: ast::ModuleKind::Module,
            subject: None,
            reading: None,
            name: name.clone(),
            parameters,
            interfaces,
            members,
        },
        imported,
        diagnostics,
    })
}

pub(crate) fn net_of(db: &dyn Db, unit: Unit) -> Option<&Imported> {
    matches!(syntax(db, unit), MemberKind::Use(_)).then(|| drawn(db, unit).as_ref()?.imported.as_ref())?
}
