//! Modules: giving them arguments, and elaborating each once for the arguments that it is given.

use std::rc::Rc;

use itertools::Itertools;
use pnc_assemble::components::Role;
use pnc_assemble::{ChildId, Module, ModuleId, Reach};
use pnc_net::{LabelId, Name, PlaceId};
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast::{self, ModuleKind};
use rustc_hash::FxHashMap;

use super::entity::{Applied, Entity, Key};
use super::families::Site;
use super::postponed::Later;
use super::queries::Asked;
use super::scopes::ScopeId;
use super::{Elaborator, Stage};
use crate::Unit;
use crate::units::{Declaration, parsed};

/// Outlines are made on demand, so only types that grow without end nest this deep.
const MAX_OUTLINES: usize = 10_000;

/// An item, its arguments, and whether it is opaque.
pub(super) type ModuleKey = (Unit, Vec<Key>, bool);

/// What other modules see of one.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub scope: ScopeId,
    /// None for an outline, which has declarations and no bodies.
    pub id: Option<ModuleId>,
    pub has_public_nodes: bool,
}

/// The module that is being elaborated.
#[derive(Default)]
pub(super) struct Work<'db> {
    pub module: Module,
    pub scope: ScopeId,
    pub syntax: Option<&'db ast::Module>,
    pub outline: bool,
    /// The instance that a test is of.
    pub subject: Option<Entity<'db>>,
    /// New names for nodes that are declared further down, each with the doubts around it.
    pub early: Vec<(Site, &'db ast::Member, u32)>,
    pub later: Vec<Later<'db>>,
    /// Whether all its instances are declared, and the queries that ran before they were.
    pub is_declared: bool,
    pub asked: Vec<Asked<'db>>,
    pub place_slots: FxHashMap<Reach<PlaceId>, PlaceId>,
    pub transition_slots: FxHashMap<Reach<LabelId>, LabelId>,
    pub property_names: FxHashMap<Name, Span>,
    /// For each instance, whether it offers nodes and no statement has assembled any yet.
    pub must_connect: Vec<bool>,
}

impl Work<'_> {
    /// Notes that the instance at the start of a path is assembled.
    pub fn connect(&mut self, path: &[ChildId]) {
        if let Some(loose) = path.first().and_then(|child| self.must_connect.get_mut(child.index())) {
            *loose = false;
        }
    }
}

impl<'db> Elaborator<'db> {
    pub(super) fn apply(
        &mut self,
        caller: ScopeId,
        unit: Unit,
        syntax: &'db ast::Module,
        given: &'db [ast::Argument],
        span: Span,
    ) -> Entity<'db> {
        self.note_arguments(syntax.name.span, given);
        let names = syntax.parameters.iter().map(|parameter| parameter.name.text.clone()).collect_vec();
        let matched = self.match_arguments(
            &syntax.name.text,
            &names,
            |at| syntax.parameters[at].default.is_some(),
            given,
            span,
        );
        let (scope, mut arguments) = (self.scopes.inside_item(unit), Vec::new());
        for (parameter, written) in syntax.parameters.iter().zip(matched) {
            let annotation = self.parameter_annotation(scope, parameter);
            let argument = match (written, &parameter.default) {
                (Some(written), _) => Some(self.argument(caller, written, &annotation)),
                (None, Some(default)) => self.unless_circular(default, |this| {
                    this.elsewhere(unit, |this| this.argument(scope, default, &annotation))
                }),
                (None, None) => None,
            };
            let argument = argument.unwrap_or(Entity::Unknown);
            self.elsewhere(unit, |this| this.declare(scope, &parameter.name, argument.clone(), false));
            arguments.push(argument);
        }
        self.scopes.leave(scope);
        Entity::Module(self.applied(unit, syntax, arguments, false))
    }

    pub(super) fn applied(
        &mut self,
        unit: Unit,
        syntax: &'db ast::Module,
        mut arguments: Vec<Entity<'db>>,
        opaque: bool,
    ) -> Rc<Applied<'db>> {
        let keys = arguments.iter().map(Key::of).collect_vec();
        let bulk: usize = keys.iter().map(Key::bulk).sum();
        let applied = self.applied.entry((unit, keys, opaque)).or_insert_with(|| {
            // So a recursion whose arguments grow ends before the memory does.
            self.steps += bulk as u64;
            arguments.shrink_to_fit();
            Rc::new(Applied {
                unit,
                syntax,
                arguments,
                opaque,
                started: false.into(),
                shape: Default::default(),
            })
        });
        applied.clone()
    }

    /// A module that is named without arguments takes its defaults.
    pub(super) fn with_defaults(&mut self, entity: Entity<'db>, span: Span) -> Entity<'db> {
        match entity {
            Entity::Template(unit, syntax) => self.apply(ScopeId(0), unit, syntax, &[], span),
            other => other,
        }
    }

    pub(super) fn as_module(&mut self, entity: Entity<'db>, span: Span) -> Option<Rc<Applied<'db>>> {
        match self.with_defaults(entity, span) {
            Entity::Module(module) if module.syntax.kind == ModuleKind::Test => {
                self.error(Code::WrongKind, span, "expected a module, found a test")
            }
            Entity::Module(module) if module.syntax.reading.is_some() && span != module.syntax.name.span => {
                let message = format!("`{}` reads a whole net, so it cannot be part of one", module.name());
                self.error(Code::WrongKind, span, message)
            }
            Entity::Module(module) if module.opaque || !module.is_interface() => return Some(module),
            other => drop(self.wrong_kind(&other, "a module", span)),
        }
        None
    }

    /// A scope in which a module's parameters stand for its arguments.
    pub(super) fn argument_scope(&mut self, module: &Applied<'db>) -> ScopeId {
        let scope = self.scopes.top(module.unit);
        for (parameter, argument) in module.syntax.parameters.iter().zip(&module.arguments) {
            self.elsewhere(module.unit, |this| this.declare(scope, &parameter.name, argument.clone(), false));
        }
        scope
    }

    /// The scopes that hold an instance's members. An interface has those of the interfaces that it extends too.
    pub(super) fn member_scopes(&mut self, module: &Rc<Applied<'db>>) -> Option<Vec<ScopeId>> {
        let extended = if module.opaque { self.interfaces_of(module) } else { Vec::new() };
        [module].into_iter().chain(&extended).map(|module| Some(self.shape(module)?.scope)).collect()
    }

    /// The elaborated module, or while an item is checked alone, its outline. None if it is being
    /// elaborated right now.
    pub(super) fn shape(&mut self, module: &Rc<Applied<'db>>) -> Option<Shape> {
        let module = if self.is_alone() { self.for_any_values(module) } else { module.clone() };
        let outline = self.is_alone() || module.is_interface();
        if module.started.get() || (outline && self.is_alone() && self.outlines == MAX_OUTLINES) {
            return module.shape.get().copied();
        }
        module.started.set(true);
        self.outlines += usize::from(outline);
        let before = self.diagnostics.len();
        let shape = self.elsewhere(module.unit, |this| this.build(&module, outline));
        if self.is_alone() {
            self.retract(before);
        }
        Some(*module.shape.get_or_init(|| shape))
    }

    /// An outline is for any values, so that a recursion on a number ends at once.
    fn for_any_values(&mut self, module: &Applied<'db>) -> Rc<Applied<'db>> {
        let forget = |argument: &Entity<'db>| match argument {
            Entity::Term(value) => Entity::Term(super::entity::unknown(value.ty().clone(), value.span())),
            other => other.clone(),
        };
        self.applied(module.unit, module.syntax, module.arguments.iter().map(forget).collect(), module.opaque)
    }

    /// A deep recursion has one frame of this for each level, so all but the declarations is done elsewhere.
    fn build(&mut self, module: &Applied<'db>, outline: bool) -> Shape {
        let outer = self.start_module(module, outline);
        let doubts = std::mem::take(&mut self.context.doubts);
        if let Some(subject) = &module.syntax.subject {
            self.start_test(module.syntax, subject);
        }
        self.members(&Site::top(self.work.scope), &module.syntax.members);
        let shape = self.finish_module(module.unit, outer);
        self.context.doubts = doubts;
        shape
    }

    /// Gives the work that it interrupts.
    #[inline(never)]
    fn start_module(&mut self, applied: &Applied<'db>, outline: bool) -> Box<Work<'db>> {
        let (scope, syntax, parsed) =
            (self.argument_scope(applied), applied.syntax, parsed(self.db, applied.unit));
        self.gaps.statement |= !parsed.diagnostics.is_empty();
        self.gaps.init |= parsed.skipped.iter().any(|word| word == "init");
        let module = Module { name: syntax.name.text.clone(), span: syntax.name.span, ..Module::default() };
        self.held.insert(scope, Vec::new());
        let work = Work { module, scope, syntax: Some(syntax), outline, ..Work::default() };
        std::mem::replace(&mut self.work, Box::new(work))
    }

    #[inline(never)]
    fn finish_module(&mut self, unit: Unit, outer: Box<Work<'db>>) -> Shape {
        let scope = self.work.scope;
        self.work.is_declared = true;
        self.adopt_members();
        self.check_early_queries();
        self.name_early_nodes();
        if let Some(imported) = crate::foreign::net_of(self.db, unit) {
            self.declare_drawn(scope, imported);
            self.copy_drawn(&imported.net);
        }
        if !self.work.outline && self.given_up.is_none() {
            self.finish_members();
            self.warn_unconnected();
        }
        let work = std::mem::replace(&mut self.work, outer);
        let is_node = |entity: &Entity| match entity {
            Entity::Transition(node) => node.role() != Some(Role::Run),
            other => matches!(other, Entity::Place(_) | Entity::Family(..)),
        };
        let has_public_nodes =
            self.scopes[scope].names.values().any(|member| member.public && is_node(&member.entity));
        let id = (!work.outline).then(|| {
            self.modules.push(work.module);
            ModuleId::at(self.modules.len() - 1)
        });
        Shape { scope, id, has_public_nodes }
    }

    /// Checks a module for any arguments.
    pub(super) fn check_module(&mut self, unit: Unit, syntax: &'db ast::Module) {
        if syntax.kind != ModuleKind::Test {
            self.require_capital(
                &syntax.name,
                if syntax.kind == ModuleKind::Interface { "an interface" } else { "a module" },
            );
        }
        if let Some(word) = syntax.reading.as_ref().filter(|word| word.text != "untimed") {
            self.error(Code::Timing, word.span, "a net can only be read `as untimed`");
        }
        let (scope, mut arguments) = (self.scopes.top(unit), Vec::new());
        for parameter in &syntax.parameters {
            let annotation = self.annotation(scope, &parameter.ty);
            if let Some(default) = &parameter.default {
                self.argument(scope, default, &annotation);
            }
            let argument = self.placeholder(&parameter.name, &annotation);
            self.declare(scope, &parameter.name, argument.clone(), false);
            arguments.push(argument);
        }
        let module = self.applied(unit, syntax, arguments, false);
        let shape = self.in_context(Stage::Script, |this| this.build(&module, false));
        self.check_interfaces(&module, &shape);
        if syntax.kind != ModuleKind::Interface {
            self.warn_stranded(shape.scope, syntax);
        }
    }

    /// Only its own module can fuse a private transition, and must name it to do so.
    fn warn_stranded(&mut self, scope: ScopeId, module: &ast::Module) {
        for member in &module.members {
            if let ast::MemberKind::Transition(ast::Transition { passive: true, name, .. }) = &member.kind
                && let Some(binding) = self.scopes[scope].names.get(&name.name.text)
                && !binding.public
                && binding.uses == 0
            {
                let message = format!("passive transition `{}` can never fire", name.name.text);
                let warning = Diagnostic::new(Code::Unconnected, name.name.span, message);
                self.report(warning.help("fuse it, or declare it `pub` for another module to fuse"));
            }
        }
    }

    pub(super) fn scenario(&mut self, declared: &Declaration) -> Option<ModuleId> {
        let template = self.global(declared, declared.span);
        let module = match (template, self.overrides.and_then(|overrides| overrides.inputs)) {
            (Entity::Template(unit, test), Some(inputs)) => self.applied_test(unit, test, inputs),
            (template, _) => self.as_module(template, declared.span)?,
        };
        self.shape(&module)?.id
    }
}
