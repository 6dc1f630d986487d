//! Scopes, and looking a name up in them.

use indexmap::IndexMap;
use pnc_assemble::Path;
use pnc_net::{Expr, Name, Type};
use pnc_source::{Code, Diagnostic, Span, index_type};
use pnc_syntax::ast;
use rustc_hash::FxBuildHasher;

use super::Elaborator;
use super::builtins::Builtin;
use super::entity::Entity;
use crate::Unit;
use crate::imports::{Global, scope};
use crate::units::parsed;

/// Each takes a pass over all the names in sight.
const MAX_SUGGESTIONS: usize = 100;
/// Each item of a file may have errors, so a search through all of them for each takes quadratic time.
const MAX_SUGGESTED_ITEMS: usize = 2_500;

index_type!(pub(super) ScopeId);

pub(super) struct Binding<'db> {
    pub entity: Entity<'db>,
    pub span: Span,
    pub public: bool,
    /// Declared under a condition that is not known, so another may take its place.
    pub doubtful: bool,
    pub uses: u32,
}

pub(super) struct Scope<'db> {
    parent: Option<ScopeId>,
    /// The item whose text this scope belongs to.
    pub unit: Unit,
    /// The way to the instance that the scopes further out belong to.
    path: Path,
    pub names: IndexMap<Name, Binding<'db>, FxBuildHasher>,
}

#[derive(Default)]
pub(super) struct Scopes<'db> {
    all: Vec<Scope<'db>>,
    /// So many are referred to from elsewhere, and stay.
    kept: usize,
}

impl<'db> std::ops::Index<ScopeId> for Scopes<'db> {
    type Output = Scope<'db>;

    fn index(&self, id: ScopeId) -> &Scope<'db> {
        &self.all[id.index()]
    }
}

impl<'db> Scopes<'db> {
    fn push(&mut self, parent: Option<ScopeId>, unit: Unit, path: Path) -> ScopeId {
        self.all.push(Scope { parent, unit, path, names: IndexMap::default() });
        ScopeId::at(self.all.len() - 1)
    }

    /// A scope that sees only the top of its file. It stays.
    pub fn top(&mut self, unit: Unit) -> ScopeId {
        let scope = self.inside_item(unit);
        self.keep();
        scope
    }

    pub fn inside_item(&mut self, unit: Unit) -> ScopeId {
        self.push(None, unit, Path::new())
    }

    pub fn inside(&mut self, parent: ScopeId) -> ScopeId {
        self.inside_instance(parent, Path::new())
    }

    pub fn inside_instance(&mut self, parent: ScopeId, path: Path) -> ScopeId {
        self.push(Some(parent), self[parent].unit, path)
    }

    /// Keeps all the scopes that there are now.
    pub fn keep(&mut self) {
        self.kept = self.all.len();
    }

    /// Frees a scope and those made after it, unless they are to be kept.
    pub fn leave(&mut self, scope: ScopeId) {
        self.all.truncate(scope.index().max(self.kept));
    }

    pub fn binding_mut(&mut self, scope: ScopeId, name: &str) -> Option<&mut Binding<'db>> {
        self.all[scope.index()].names.get_mut(name)
    }

    /// The scope of the item around a scope, and the way to the instance that it belongs to.
    pub fn outermost(&self, scope: ScopeId) -> (ScopeId, Path) {
        let outermost = self.outwards(scope).last().unwrap_or(scope);
        (outermost, self.way(scope, outermost))
    }

    fn way(&self, from: ScopeId, owner: ScopeId) -> Path {
        let crossed = self.outwards(from).take_while(|&id| id != owner);
        crossed.flat_map(|id| self[id].path.iter().copied()).collect()
    }

    pub fn outwards(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(scope), |&inner| self[inner].parent)
    }
}

/// Which meanings of a name will do. A variable does not hide a place or a function from a call.
pub(super) type Wanted = fn(&Entity) -> bool;

pub(super) fn anything(_: &Entity) -> bool {
    true
}

pub(super) fn no_value(entity: &Entity) -> bool {
    !matches!(entity, Entity::Term(_) | Entity::Variable(_))
}

pub(super) fn is_capitalised(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}

impl<'db> Elaborator<'db> {
    pub(super) fn declare(&mut self, scope: ScopeId, name: &ast::Name, entity: Entity<'db>, public: bool) {
        let doubtful = self.context.doubts > 0;
        self.note(name.span, &name.text, |this| {
            let first = this.scopes[scope].names.get(&name.text);
            this.meaning(&name.text, &entity, first.map_or(name.span, |first| first.span))
        });
        let Some(first) = self.scopes.binding_mut(scope, &name.text) else {
            let names = &mut self.scopes.all[scope.index()].names;
            // Most scopes hold one variable of a loop, and a large script keeps many of them.
            names.reserve_exact(usize::from(names.is_empty()));
            // A parameter that a syntax error has cost its name has none.
            if !name.text.is_empty() {
                names.insert(
                    name.text.clone(),
                    Binding { entity, span: name.span, public, doubtful, uses: 0 },
                );
            }
            return;
        };
        if (doubtful || first.doubtful) && self.overrides.is_none() {
            first.public |= public;
            if !super::typing::alike(&first.entity, &entity) {
                first.entity = Entity::Unknown;
            }
        } else {
            let error =
                Diagnostic::new(Code::Duplicate, name.span, format!("`{}` is declared twice", name.text));
            let error = error.label(first.span, "the other one");
            if first.entity.kind() != entity.kind() {
                first.entity = Entity::Unknown;
            }
            self.report(error);
        }
    }

    pub(super) fn declare_variable(&mut self, scope: ScopeId, name: &ast::Name, entity: Entity<'db>) {
        if is_capitalised(&name.text) && matches!(entity, Entity::Term(_)) {
            let error = Diagnostic::new(
                Code::Capitals,
                name.span,
                format!("`{}` is a variable, so it cannot start with a capital", name.text),
            );
            self.report(error.help("capitals mark types, modules, enum values and constants"));
        }
        self.declare(scope, name, entity, false);
    }

    pub(super) fn require_capital(&mut self, name: &ast::Name, what: &str) {
        if name.text.starts_with(char::is_lowercase) {
            self.error(Code::Capitals, name.span, format!("the name of {what} starts with a capital letter"));
        }
    }

    /// Warns of the variables of a scope that are named at most `declaring` times.
    pub(super) fn warn_unused(&mut self, scope: ScopeId, declaring: impl Fn(&Name) -> Option<u32>) {
        if !self.is_alone() {
            return;
        }
        let names = self.scopes[scope].names.iter().filter(|(name, _)| !name.starts_with('_'));
        let unused = names
            .filter(|(name, binding)| declaring(name).is_some_and(|declaring| binding.uses <= declaring));
        let warnings: Vec<_> = unused
            .map(|(name, binding)| {
                Diagnostic::new(Code::Unused, binding.span, format!("`{name}` is not used"))
                    .help("write `_` for a value that does not matter")
                    .fix("Change to `_`", binding.span, "_")
            })
            .collect();
        warnings.into_iter().for_each(|warning| self.report(warning));
    }

    /// The nearest local meaning of a name, without counting a use.
    pub(super) fn peek(
        &self,
        scope: ScopeId,
        name: &str,
        wanted: Wanted,
    ) -> Option<(ScopeId, &Binding<'db>)> {
        self.scopes
            .outwards(scope)
            .find_map(|id| Some((id, self.scopes[id].names.get(name).filter(|it| wanted(&it.entity))?)))
    }

    pub(super) fn find(
        &mut self,
        scope: ScopeId,
        name: &str,
        span: Span,
        wanted: Wanted,
    ) -> Option<Entity<'db>> {
        if let Some((owner, binding)) = self.peek(scope, name, wanted) {
            let entity = binding.entity.clone().seen_through(&self.scopes.way(scope, owner));
            self.note_entity(span, name, &entity, binding.span);
            self.scopes.binding_mut(owner, name).expect("it was just found").uses += 1;
            return Some(entity);
        }
        let unit = self.scopes[scope].unit;
        if let Some(global) = self.find_global(unit, name, span).filter(wanted) {
            self.note_global(unit, span, name, &global);
            return Some(global);
        }
        let builtin = Builtin::named(name, span).filter(wanted);
        builtin.inspect(|builtin| self.note_entity(span, name, builtin, Span::NONE))
    }

    fn find_global(&mut self, unit: Unit, name: &str, span: Span) -> Option<Entity<'db>> {
        let top = scope(self.db, unit.file(self.db));
        let ambiguous = |between: String| {
            Diagnostic::new(Code::Ambiguous, span, format!("`{name}` may mean that of {between}"))
        };
        Some(match (top.names.get(name), top.values.get(name).map(Vec::as_slice)) {
            (Some(Global::Item(declared)), _) => self.global(declared, span),
            (Some(Global::File(file)), _) => Entity::File(*file),
            (Some(Global::Broken), _) => Entity::Unknown,
            (Some(Global::Ambiguous(one, other)), _) => {
                self.report(
                    ambiguous(format!("`{}` or of `{}`", one.name(self.db), other.name(self.db)))
                        .help("import the one that is meant by name"),
                );
                Entity::Unknown
            }
            (None, Some([one, other, ..])) => {
                self.report(
                    ambiguous(format!("`{}` or of `{}`", one.name, other.name))
                        .help(format!("write `{}::{name}`", one.name)),
                );
                Entity::Unknown
            }
            (None, Some([owner])) => match self.global(owner, span) {
                Entity::Type(ty) => enum_value(&ty, name, span).map_or(Entity::Unknown, Entity::Term),
                _ => Entity::Unknown,
            },
            (None, _) => return None,
        })
    }

    /// The meaning of a name, or an error. A value of the expected enum needs no import and no prefix.
    pub(super) fn resolve(
        &mut self,
        scope: ScopeId,
        name: &str,
        span: Span,
        expected: Option<&Type>,
        wanted: Wanted,
    ) -> Entity<'db> {
        if self.is_cursor(name, span) {
            self.offer_names(scope, expected);
            return Entity::Unknown;
        }
        let local = !is_capitalised(name) && self.peek(scope, name, wanted).is_some();
        if let Some(value) = expected.filter(|_| !local).and_then(|ty| enum_value(ty, name, span)) {
            let top = self::scope(self.db, self.scopes[scope].unit.file(self.db));
            self.uses.extend(top.values.get(name).into_iter().flatten().map(|owner| owner.unit));
            let value = Entity::Term(value);
            self.note_entity(span, name, &value, Span::NONE);
            return value;
        }
        let found = self.find(scope, name, span, wanted).or_else(|| self.find(scope, name, span, anything));
        found.unwrap_or_else(|| {
            // The expected type is not known, so this may well be one of its values.
            if expected.map(Type::shape) != Some(&Type::Any) || !is_capitalised(name) {
                self.unknown_name(scope, name, span, expected);
            }
            Entity::Unknown
        })
    }

    /// Whether a name is declared in a loop around `scope`, and not for the whole module or file.
    pub(super) fn is_local(&self, scope: ScopeId, name: &str) -> bool {
        self.peek(scope, name, anything).is_some_and(|(owner, _)| owner != self.work.scope)
    }

    /// Whether a syntax error or a failed import may be why a name is not found.
    pub(super) fn may_be_lost(&self, unit: Unit, name: &str) -> bool {
        unit.is_item(self.db) && parsed(self.db, unit).skipped.iter().any(|skipped| skipped == name)
    }

    fn unknown_name(&mut self, scope: ScopeId, name: &str, span: Span, expected: Option<&Type>) {
        let unit = self.scopes[scope].unit;
        let top = self::scope(self.db, unit.file(self.db));
        let excused = top.incomplete
            || self.may_be_lost(unit, name)
            || (self.context.open_scope && !is_capitalised(name));
        if excused || self.reported.contains(&(Code::UnknownName, span)) {
            return;
        }
        let mut error = Diagnostic::new(Code::UnknownName, span, format!("there is no `{name}` here"));
        if self.context.stage == super::Stage::Rule && self.context.routine.is_none() && !is_capitalised(name)
        {
            error = error.help(format!("a variable comes from a parameter, from `choose {name}: ...`, or from the pattern of a `take` or a `read`"));
        }
        if self.diagnostics.len() >= MAX_SUGGESTIONS {
            return self.report(error);
        }
        let locals =
            self.scopes.outwards(scope).flat_map(|id| self.scopes[id].names.keys()).map(Name::as_str);
        let values = expected
            .and_then(|ty| if let Type::Class(class) = ty.shape() { Some(&class.values) } else { None });
        let items =
            (top.names.len() <= MAX_SUGGESTED_ITEMS).then(|| top.names.keys().chain(top.values.keys()));
        let globals = items.into_iter().flatten().chain(values.into_iter().flatten()).map(Name::as_str);
        let suggested = error.clone().suggest(name, locals.chain(globals).chain(Builtin::names()));
        let error = match self.declared_out_of_reach(name, span) {
            Some(declared) if declared.start > span.start && self.context.stage == super::Stage::Script => {
                error
                    .label(declared, "it is declared further down")
                    .help("a declaration can use only those above it")
            }
            Some(declared) => error.label(declared, "the script does not run this declaration first"),
            None => suggested,
        };
        self.report(error);
    }

    /// Where the module at hand declares a name that cannot be seen from `span`.
    fn declared_out_of_reach(&self, name: &str, span: Span) -> Option<Span> {
        let module = self.work.syntax.filter(|module| module.name.span.unit == span.unit)?;
        let mut declared = ast::Member::nested(&module.members).into_iter().filter_map(ast::Member::name);
        declared.find(|declared| declared.text == name).map(|declared| declared.span)
    }
}

pub(super) fn enum_value(ty: &Type, name: &str, span: Span) -> Option<Expr> {
    let Type::Class(class) = ty.shape() else { return None };
    let position = class.values.iter().position(|value| value == name)?;
    Some(Expr::constant(position.into(), ty.clone(), span))
}
