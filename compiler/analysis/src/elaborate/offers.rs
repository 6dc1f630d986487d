//! A module or a function that the command line names, made ready to be compared with another.

use std::sync::Arc;

use pnc_assemble::{
    Body as Arcs, Child, ChildId, Design, Joint, Module, ModuleId, OwnTransition, Part, TransitionSlot,
};
use pnc_net::{Function, LabelId, Name, Rule};
use pnc_source::{Code, Diagnostic, Span};

use super::entity::{Body, Entity};
use super::{Elaborator, Overrides};
use crate::{Db, Unit};

pub enum Offer {
    /// The module in a context that is ready for each transition of the interface. The scenario's own
    /// transitions stand for those.
    Module(Design, Vec<Name>),
    Function(Arc<Function>),
}

impl<'db> Elaborator<'db> {
    /// With no `interface`, that is all the `pub` transitions.
    pub fn offered(
        db: &'db dyn Db,
        overrides: Overrides<'db>,
        snippet: Unit,
        interface: Option<&[Name]>,
    ) -> (Option<Offer>, Vec<Diagnostic>) {
        let mut elaborator = Elaborator::new(db, Some(overrides), None);
        let offer = elaborator.snippet(snippet).and_then(|written| {
            let scope = elaborator.scopes.top(overrides.scenario);
            match elaborator.entity(scope, written, None) {
                Entity::Function(ref callable) if let Body::Known(function, _) = &callable.body => {
                    Some(Offer::Function(function.clone()))
                }
                other => elaborator.in_open_context(other, written.span, interface),
            }
        });
        (offer, elaborator.findings())
    }

    fn in_open_context(
        &mut self,
        entity: Entity<'db>,
        span: Span,
        interface: Option<&[Name]>,
    ) -> Option<Offer> {
        let applied = self.as_module(entity, span)?;
        let shape = self.shape(&applied)?;
        let child = Child { name: applied.name().clone(), span, module: shape.id? };
        let mut context =
            Module { name: applied.show().into(), span, children: vec![child], ..Module::default() };
        let (mut names, mut errors) = (Vec::new(), Vec::new());
        for (name, member) in self.scopes[shape.scope].names.iter().filter(|(_, member)| member.public) {
            let nodes = member.entity.clone().seen_through(&[ChildId(0)]).flattened();
            let is_single = !matches!(member.entity, Entity::Family(..) | Entity::List(_));
            for (position, node) in nodes.into_iter().enumerate() {
                let name: Name = if is_single { name.clone() } else { format!("{name}[{position}]").into() };
                match node {
                    Entity::Transition(node) if node.role().is_none() => {
                        if interface.is_some_and(|wanted| !wanted.contains(&name)) {
                            continue;
                        }
                        let variables = node.info.parameters.get().cloned().unwrap_or_default();
                        let arguments = variables.iter().map(|it| Some(it.expr())).collect();
                        let part = Part { transition: LabelId::at(context.transitions.len()), arguments };
                        let (parameters, slots) = (variables.len(), variables.len() as u32);
                        let joint = OwnTransition {
                            name: name.clone(),
                            span: member.span,
                            parameters,
                            body: Arcs {
                                rule: Rule { variables, slots, ..Rule::default() },
                                ..Arcs::default()
                            },
                            joint: Some(Joint { parts: vec![part] }),
                            ..OwnTransition::default()
                        };
                        context.transitions.extend([
                            TransitionSlot::Inner(node.reach),
                            TransitionSlot::Own(Box::new(joint)),
                        ]);
                        names.push(name);
                    }
                    Entity::Transition(_) | Entity::Place(_) | Entity::Variable(_) | Entity::Instance(..)
                        if interface.is_none() =>
                    {
                        let message = format!(
                            "`{name}` is {}, but modules are compared at their `pub` transitions alone",
                            node.kind()
                        );
                        errors.push(
                            Diagnostic::new(Code::Interface, member.span, message)
                                .help("wrap it in a module that offers only transitions"),
                        );
                    }
                    _ => {}
                }
            }
        }
        for name in interface.into_iter().flatten().filter(|name| !names.contains(name)) {
            let message = format!("`{}` has no `pub` transition `{name}`", applied.name());
            errors.push(Diagnostic::new(Code::Interface, applied.syntax.name.span, message));
        }
        errors.into_iter().for_each(|error| self.report(error));
        self.modules.push(context);
        let scenario = ModuleId::at(self.modules.len() - 1);
        Some(Offer::Module(
            Design {
                modules: std::mem::take(&mut self.modules),
                scenario,
                gaps: self.gaps,
                is_untimed: false,
            },
            names,
        ))
    }
}
