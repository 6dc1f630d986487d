//! The instances that a module declares.

use super::Elaborator;
use super::entity::{Applied, Entity};
use super::queries::Held;
use super::scopes::ScopeId;
use itertools::Itertools;
use pnc_assemble::{Child, ChildId, ModuleId, Path};
use pnc_net::Name;
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast;
use std::rc::Rc;

const MAX_DEPTH: usize = 250_000;

impl<'db> Elaborator<'db> {
    pub(super) fn instance(
        &mut self,
        scope: ScopeId,
        name: Name,
        span: Span,
        written: &'db ast::Expr,
        public: bool,
    ) -> Entity<'db> {
        let module = self.module_named(scope, written);
        let id = match &module {
            Some(module) if !self.is_alone() => self.instantiate(module, &name, span),
            _ => module.as_ref().map(|_| ModuleId(0)),
        };
        let child = ChildId::at(self.work.module.children.len());
        let held = Held { module: id.and(module.clone()), child, span, public };
        self.held.entry(self.work.scope).or_default().push(held);
        let Some((module, id)) = module.zip(id) else {
            self.gaps.statement = true;
            return Entity::Unknown;
        };
        self.work.module.children.push(Child { name, span, module: id });
        self.work
            .must_connect
            .push(!public && module.shape.get().is_some_and(|shape| shape.has_public_nodes));
        Entity::Instance(module, Path::from_slice(&[child]), None)
    }

    #[inline(never)]
    fn module_named(&mut self, scope: ScopeId, written: &'db ast::Expr) -> Option<Rc<Applied<'db>>> {
        let entity = self.entity(scope, written, None);
        self.as_module(entity, written.span)
    }

    fn instantiate(&mut self, module: &Rc<Applied<'db>>, name: &Name, span: Span) -> Option<ModuleId> {
        let endless = |message: String| {
            Diagnostic::new(Code::Endless, span, message)
                .help("end the recursion with an `if` on a parameter that shrinks")
        };
        if self.chain.len() == MAX_DEPTH {
            self.give_up(endless(format!(
                "instances of `{}` are nested more than {MAX_DEPTH} deep",
                module.name()
            )));
        }
        if !self.step(span) {
            return None;
        }
        self.chain.push((name.clone(), module.name().clone(), span));
        let shape = self.shape(module);
        self.chain.pop();
        if shape.is_none() {
            self.report(endless(format!(
                "`{}` contains an instance of itself, so it never ends",
                module.show()
            )));
        }
        shape?.id
    }

    pub(super) fn warn_unconnected(&mut self) {
        let work = &self.work;
        let declares_nodes = work.module.transitions.iter().any(|slot| slot.own().is_some());
        if self.is_alone() || (work.must_connect.len() < 2 && !declares_nodes) {
            return;
        }
        let loose = work.module.children.iter().zip(&work.must_connect).filter(|(_, loose)| **loose);
        let warnings = loose.unique_by(|(child, _)| child.span).map(|(child, _)| {
            Diagnostic::new(
                Code::Unconnected,
                child.span,
                format!("instance `{}` is connected to nothing", child.name),
            )
            .help("instances share nothing until their `pub` nodes are fused or linked")
        });
        warnings.collect_vec().into_iter().for_each(|warning| self.report(warning));
    }
}
