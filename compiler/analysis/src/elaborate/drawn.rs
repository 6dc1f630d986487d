//! A net from another tool as a module whose nodes are all public.

use std::rc::Rc;

use pnc_assemble::{Body, OwnPlace, OwnTransition, Path, PlaceSlot, Reach, TransitionSlot};
use pnc_formats::Imported;
use pnc_net::{LabelId, Net, Origin, Property};
use pnc_source::Diagnostic;
use pnc_syntax::ast;

use super::Elaborator;
use super::entity::{Entity, Inside, PlaceRef, TransitionInfo, TransitionRef};
use super::scopes::ScopeId;
use crate::{Db, Unit};

impl<'db> Elaborator<'db> {
    pub fn formulas_on(
        db: &'db dyn Db,
        imported: &Imported,
        snippets: &[Unit],
    ) -> (Vec<Property>, Vec<Diagnostic>) {
        let Some(&first) = snippets.first() else { return Default::default() };
        let settings = crate::Settings::default();
        let mut elaborator = Elaborator::new(
            db,
            Some(super::Overrides { settings: &settings, scenario: first, choices: &[], inputs: None }),
            None,
        );
        elaborator.work.scope = elaborator.scopes.top(first);
        elaborator.declare_drawn(elaborator.work.scope, imported);
        elaborator.add_formulas(snippets);
        (std::mem::take(&mut elaborator.work.module.properties), elaborator.findings())
    }

    pub(super) fn drawn_module(&mut self, unit: Unit) -> Entity<'db> {
        let Some(drawn) = crate::foreign::drawn(self.db, unit) else { return Entity::Unknown };
        self.require_capital(&drawn.module.name, "a module");
        drawn.diagnostics.iter().for_each(|found| self.report(found.clone()));
        if drawn.imported.is_some() { Entity::Template(unit, &drawn.module) } else { Entity::Unknown }
    }

    /// Each node's slot is its position in the net, so the net's expressions need no change.
    pub(super) fn declare_drawn(&mut self, scope: ScopeId, Imported { net, types, .. }: &Imported) {
        let name = |origin: &Origin| ast::Name { text: origin.name.clone(), span: origin.span };
        for (slot, place) in net.place_ids().zip(&net.places) {
            let node = PlaceRef {
                reach: Reach { through: Path::new(), slot },
                name: place.origin.name.clone(),
                ty: place.ty.clone(),
            };
            self.declare(scope, &name(&place.origin), Entity::Place(node), true);
        }
        for ((slot, label), transition) in
            LabelId::up_to(net.labels.len()).zip(&net.labels).zip(&net.transitions)
        {
            let variables = &transition.rule.variables;
            let (parameters, inside) = (
                variables[..label.parameters.len()].to_vec().into(),
                Inside::of(variables, transition.rule.slots).into(),
            );
            let info = Rc::new(TransitionInfo {
                service: Default::default(),
                name: label.origin.name.clone(),
                parameters,
                inside,
            });
            self.declare(
                scope,
                &name(&label.origin),
                Entity::Transition(TransitionRef { reach: Reach { through: Path::new(), slot }, info }),
                true,
            );
        }
        for (text, ty) in types {
            if !self.scopes[scope].names.contains_key(text) {
                self.declare(
                    scope,
                    &name(&Origin::top(text.clone(), pnc_source::Span::NONE)),
                    Entity::Type(ty.clone()),
                    true,
                );
            }
        }
    }

    pub(super) fn copy_drawn(&mut self, net: &Net) {
        let module = &mut self.work.module;
        module.places.extend(net.places.iter().map(|place| {
            PlaceSlot::Own(OwnPlace {
                is_variable: false,
                name: place.origin.name.clone(),
                span: place.origin.span,
                ty: place.ty.clone(),
                initial: place.initial.clone(),
            })
        }));
        module.transitions.extend(net.transitions.iter().zip(&net.labels).map(|(transition, label)| {
            let (name, span) = (label.origin.name.clone(), label.origin.span);
            let priority = (transition.priority != 0).then_some((transition.priority, span));
            let timing =
                (transition.timing != pnc_net::Timing::Free).then(|| (transition.timing.clone(), span));
            let body = Body { rule: transition.rule.clone(), priority, timing };
            TransitionSlot::Own(Box::new(OwnTransition {
                name,
                span,
                parameters: label.parameters.len(),
                body,
                ..OwnTransition::default()
            }))
        }));
    }
}
