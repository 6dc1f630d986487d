//! Finds arguments for a module, so that it can be drawn.

use std::cell::LazyCell;
use std::rc::Rc;

use pnc_analysis::{Database, Db, File, Offer, Scenario, Settings};
use pnc_assemble::{Design, ModuleId};
use pnc_net::Name;
use pnc_source::{Code, Diagnostic, Span};
use rustc_hash::FxHashMap;

const MOST_VARIATIONS: usize = 8;

type Found = (Rc<Design>, ModuleId);

pub struct Finder<'a> {
    db: &'a Database,
    settings: &'a Settings,
    in_use: Assemblies<'a>,
}

/// The modules of some scenarios. A script is run only when it is needed, and only once.
struct Assemblies<'a> {
    db: &'a Database,
    pending: Box<dyn Iterator<Item = Design> + 'a>,
    known: FxHashMap<Name, Vec<Found>>,
}

impl<'a> Finder<'a> {
    /// A module that lacks arguments gets those that a scenario of the `users` gives it.
    pub fn new(db: &'a Database, settings: &'a Settings, users: &'a [File]) -> Finder<'a> {
        let scenarios = users.iter().flat_map(move |&user| pnc_analysis::scenarios(db, user));
        Finder { db, settings, in_use: Assemblies::of(db, settings, scenarios) }
    }

    /// The module or scenario that `written` names in a file.
    pub fn module(&mut self, file: File, written: &str) -> Result<Found, Vec<Diagnostic>> {
        let named = pnc_analysis::scenarios(self.db, file).into_iter().filter(|it| it.name == written);
        if let Some(found) = Assemblies::of(self.db, self.settings, named).find(file, written) {
            return Ok(found);
        }
        match pnc_analysis::offered(self.db, file, self.settings, written, Some(&[])) {
            (Some(Offer::Module(design, _)), problems) if !problems.iter().any(Diagnostic::is_error) => {
                let module = design.module(design.scenario).children[0].module;
                Ok((design.into(), module))
            }
            (Some(Offer::Function(_)), _) => {
                let message = format!("`{written}` is a function, not a module");
                Err(vec![Diagnostic::new(Code::WrongKind, Span::NONE, message).help("`pnc tables` plots it")])
            }
            (_, problems) => self.in_use.find(file, written).ok_or(problems),
        }
    }
}

impl<'a> Assemblies<'a> {
    fn of(db: &'a Database, settings: &'a Settings, scenarios: impl Iterator<Item = Scenario> + 'a) -> Self {
        let variations = scenarios.flat_map(move |scenario| {
            pnc_analysis::variations(db, &scenario, settings).0.into_iter().take(MOST_VARIATIONS)
        });
        let designs = variations.filter_map(move |it| pnc_analysis::assemble(db, &it, settings).design);
        Assemblies { db, pending: Box::new(designs), known: FxHashMap::default() }
    }

    /// A module of this name that is declared in the file, or in one that it imports.
    fn find(&mut self, file: File, name: &str) -> Option<Found> {
        let db = self.db;
        let imported = LazyCell::new(|| file.closure(db));
        let is_visible = |(design, module): &&Found| {
            let home = db.unit_of(design.module(*module).span).map(|unit| unit.file(db));
            home.is_some_and(|home| home == file || imported.contains(&home))
        };
        loop {
            if let Some(found) = self.known.get(name).into_iter().flatten().find(is_visible) {
                return Some(found.clone());
            }
            let design = Rc::new(self.pending.next()?);
            for (position, module) in design.modules.iter().enumerate().rev() {
                self.known
                    .entry(module.name.clone())
                    .or_default()
                    .push((design.clone(), ModuleId::at(position)));
            }
        }
    }
}
