//! The places and transitions of a module, and new names for those of its instances.

use super::Elaborator;
use super::entity::{Entity, PlaceRef, TransitionInfo, TransitionRef};
use super::scopes::{ScopeId, no_value};
use pnc_assemble::{OwnPlace, OwnTransition, Path, PlaceSlot, Reach, TransitionSlot};
use pnc_net::{LabelId, Name, PlaceId, Type, VarId, Variable};
use pnc_source::{Code, Span};
use pnc_syntax::ast;
use std::rc::Rc;

impl<'db> Elaborator<'db> {
    pub(super) fn place(
        &mut self,
        scope: ScopeId,
        name: Name,
        span: Span,
        ty: Option<&'db ast::Expr>,
        initial: Option<&'db ast::Expr>,
    ) -> Entity<'db> {
        let ty = ty.map_or(Type::Unit, |ty| self.finite_type(scope, ty));
        let initial = initial
            .filter(|_| !self.work.outline)
            .map(|initial| self.marking(scope, initial, &ty))
            .unwrap_or_default();
        Entity::Place(self.new_place(OwnPlace { name, span, ty, initial, is_variable: false }))
    }

    pub(super) fn new_place(&mut self, own: OwnPlace) -> PlaceRef {
        let places = &mut self.work.module.places;
        let reach = Reach { through: Path::new(), slot: PlaceId::at(places.len()) };
        let declared = PlaceRef { reach, name: own.name.clone(), ty: own.ty.clone() };
        places.push(PlaceSlot::Own(own));
        declared
    }

    pub(super) fn transition_parameters(
        &mut self,
        outer: ScopeId,
        parameters: &'db [ast::Parameter],
    ) -> Vec<Variable> {
        let scope = self.scopes.inside(outer);
        let variables = parameters
            .iter()
            .enumerate()
            .map(|(position, parameter)| {
                if let Some(default) = &parameter.default {
                    self.error(
                        Code::Misplaced,
                        default.span,
                        "a parameter of a transition or a service has no default",
                    );
                }
                let variable = Variable::free(
                    VarId::at(position),
                    parameter.name.text.clone(),
                    self.finite_type(outer, &parameter.ty),
                    parameter.name.span,
                );
                self.gaps.statement |= variable.ty.size().is_none();
                self.declare_variable(scope, &parameter.name, Entity::Term(variable.expr()));
                variable
            })
            .collect();
        self.scopes.leave(scope);
        variables
    }

    pub(super) fn new_transition(&mut self, name: Name, span: Span, passive: bool) -> TransitionRef {
        let transitions = &mut self.work.module.transitions;
        transitions.push(TransitionSlot::Own(Box::new(OwnTransition {
            name: name.clone(),
            span,
            passive,
            ..OwnTransition::default()
        })));
        let reach = Reach { through: Path::new(), slot: LabelId::at(transitions.len() - 1) };
        TransitionRef { reach, info: Rc::new(TransitionInfo { name, ..TransitionInfo::default() }) }
    }

    pub(super) fn own_transition(&mut self, transition: &TransitionRef) -> &mut OwnTransition {
        match &mut self.work.module.transitions[transition.reach.slot.index()] {
            TransitionSlot::Own(own) => own,
            TransitionSlot::Inner(_) => unreachable!("it was declared in this module"),
        }
    }

    pub(super) fn promoted(&mut self, scope: ScopeId, node: &'db ast::Expr) -> Entity<'db> {
        match self.named(scope, node, no_value) {
            node @ (Entity::Place(_)
            | Entity::Transition(_)
            | Entity::Instance(..)
            | Entity::Family(..)
            | Entity::List(_)) => self.brought_up(node),
            other => self.wrong_kind(&other, "a place, a transition or an instance", node.span),
        }
    }

    /// The node by a slot of this module, so that paths stay short however deep a recursion goes.
    pub(super) fn brought_up(&mut self, node: Entity<'db>) -> Entity<'db> {
        match node {
            Entity::Place(place) => Entity::Place(PlaceRef {
                reach: Reach { through: Path::new(), slot: self.place_slot(&place) },
                ..place
            }),
            Entity::Transition(transition) => Entity::Transition(TransitionRef {
                reach: Reach { through: Path::new(), slot: self.transition_slot(&transition) },
                ..transition
            }),
            Entity::List(nodes) => {
                Entity::List(nodes.into_iter().map(|node| self.brought_up(node)).collect())
            }
            Entity::Instance(_, ref through, _) | Entity::Family(_, ref through) => {
                self.work.connect(through);
                node
            }
            other => other,
        }
    }
}
