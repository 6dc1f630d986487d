//! Top-level items, evaluated when they are first named.

use std::rc::Rc;

use pnc_assemble::Path;
use pnc_net::Name;
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast::{self, MemberKind};

use super::Elaborator;
use super::entity::{Condition, Entity};
use super::scopes::ScopeId;
use crate::Unit;
use crate::units::{Declaration, members, parsed, syntax};

/// An item's value, and what was wrong with it.
#[derive(Clone)]
pub(super) struct Evaluated<'db>(pub Entity<'db>, Vec<Diagnostic>);

impl<'db> Elaborator<'db> {
    pub(super) fn global(&mut self, declared: &Declaration, named_at: Span) -> Entity<'db> {
        let unit = declared.unit;
        if self.subject != Some(unit) {
            self.uses.insert(unit);
        }
        match self.globals.get(&unit) {
            Some((_, Some(evaluated))) => self.recall(evaluated.clone()),
            Some((name, None)) => {
                let error = Diagnostic::new(
                    Code::Circular,
                    declared.span,
                    format!("`{name}` is defined in terms of itself"),
                );
                // Every item on the cycle passes here, so one of them reports it even when checked alone.
                self.circular.get_or_insert(error.label(named_at, "through this"));
                Entity::Unknown
            }
            None => self.evaluate_global(unit, declared.name.clone()),
        }
    }

    /// Each use reports an item's mistakes, since the first use may be one whose findings are retracted.
    fn recall(&mut self, Evaluated(entity, found): Evaluated<'db>) -> Entity<'db> {
        found.into_iter().for_each(|diagnostic| self.keep(diagnostic));
        entity
    }

    fn evaluate_global(&mut self, unit: Unit, name: Name) -> Entity<'db> {
        use std::mem::{replace, take};
        self.globals.insert(unit, (name, None));
        let outer = (take(&mut self.chain), take(&mut self.context.doubts), take(&mut self.reported));
        let earlier = take(&mut self.diagnostics);
        let entity = self.elsewhere(unit, |this| this.item(unit));
        if let Some(error) = self.circular.take_if(|error| error.span.unit == unit.id(self.db)) {
            self.elsewhere(unit, |this| this.report(error));
        }
        (self.chain, self.context.doubts, self.reported) = outer;
        let evaluated = Evaluated(entity, replace(&mut self.diagnostics, earlier));
        match &evaluated.0 {
            // It calls back a function that is not finished, so it is of use only inside that one.
            Entity::Function(callable) if callable.is_partial() => {
                self.globals.shift_remove(&unit);
                self.count_copy(callable.span);
            }
            _ => self.globals[&unit].1 = Some(evaluated.clone()),
        }
        self.recall(evaluated)
    }

    fn item(&mut self, unit: Unit) -> Entity<'db> {
        let scope = self.scopes.top(unit);
        match syntax(self.db, unit) {
            MemberKind::Const(constant) => self.declared_constant(scope, constant),
            MemberKind::Param(param) => self.param(scope, unit, param),
            MemberKind::Type(name, definition) => Entity::Type(self.named_type(scope, name, definition)),
            MemberKind::Function(function) => self.function(scope, function, |this, unfinished| {
                this.globals[&unit].1 = Some(Evaluated(unfinished, Vec::new()))
            }),
            MemberKind::Condition(name, parameters, formula) => condition(scope, name, parameters, formula),
            MemberKind::Module(module) => Entity::Template(unit, module),
            MemberKind::Use(_) => self.drawn_module(unit),
            _ => Entity::Unknown,
        }
    }

    pub(super) fn check_item(&mut self, unit: Unit) {
        for (position, member) in members(self.db, unit).iter().enumerate() {
            let name = match (&member.kind, member.name()) {
                (_, Some(name)) if position == 0 && member.node().is_none() => name,
                (MemberKind::Error | MemberKind::Use(_), _) => continue,
                // After a syntax error, the rest of a module may seem to stand outside it.
                _ if !parsed(self.db, unit).diagnostics.is_empty() => continue,
                _ => {
                    self.error(Code::Misplaced, member.span, "this belongs inside a module or a scenario");
                    continue;
                }
            };
            let entity = self.evaluate_global(unit, name.text.clone());
            self.note_entity(name.span, &name.text, &entity, name.span);
            match entity {
                Entity::Template(_, module) if matches!(member.kind, MemberKind::Module(_)) => {
                    self.check_module(unit, module)
                }
                Entity::Condition(condition, _) => self.check_condition(&condition),
                _ => {}
            }
        }
    }

    pub(super) fn declared_constant(&mut self, scope: ScopeId, constant: &'db ast::Constant) -> Entity<'db> {
        let annotation = self.optional_annotation(scope, constant.ty.as_ref());
        constant.value.as_ref().map_or(Entity::Unknown, |value| self.argument(scope, value, &annotation))
    }
}

pub(super) fn condition<'db>(
    scope: ScopeId,
    name: &'db ast::Name,
    parameters: &'db [ast::Parameter],
    formula: &'db ast::Expr,
) -> Entity<'db> {
    Entity::Condition(
        Rc::new(Condition { name, parameters, formula, scope, in_use: false.into() }),
        Path::new(),
    )
}
