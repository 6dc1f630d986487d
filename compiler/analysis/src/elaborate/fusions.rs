//! `fuse`, of places and of transitions.

use itertools::Itertools;
use pnc_assemble::{Joint, Part, PlaceFusion};
use pnc_net::{Expr, Name, Type, VarId, Variable};
use pnc_source::{Code, Diagnostic, Span, counted};
use pnc_syntax::ast::{self, ExprKind, MemberKind};

use super::entity::{Entity, Inside, PlaceRef, TransitionRef};
use super::postponed::Later;
use super::scopes::{ScopeId, no_value};
use super::typing::{same, told_apart};
use super::{Elaborator, Stage};

/// A node of a `fuse` or a `signal`, as it was written.
#[derive(Clone)]
pub(super) struct Operand<'db, Node> {
    pub node: Node,
    pub arguments: Option<&'db [ast::Argument]>,
    pub span: Span,
}

impl Operand<'_, TransitionRef> {
    pub fn parameters(&self) -> &[Variable] {
        self.node.info.parameters.get().expect("the parts are complete")
    }
}

impl<'db> Elaborator<'db> {
    /// A joint transition may be part of another that is written earlier, so some take a second round.
    pub(super) fn fuse_all(&mut self, mut waiting: Vec<Later<'db>>) {
        while !waiting.is_empty() {
            let before = waiting.len();
            waiting.retain(|later| !self.fuse(later));
            waiting.reverse();
            if waiting.len() == before {
                break;
            }
        }
        let named = waiting.iter().filter(|later| later.transition.is_some());
        if let Some(first) =
            named.map(|later| later.member.span).min().filter(|_| !self.is_alone() && !self.gaps.statement)
        {
            self.error(Code::Circular, first, "this joint transition is a part of itself");
        }
        waiting.iter().for_each(|later| self.drop_fusion(later));
    }

    /// Says whether the statement is dealt with.
    fn fuse(&mut self, later: &Later<'db>) -> bool {
        let MemberKind::Fuse(written, _) = &later.member.kind else { return true };
        self.context.doubts = later.doubts;
        let (mut places, mut transitions, mut complete) = (Vec::new(), Vec::new(), true);
        for operand in written {
            let ((path, arguments), span) = (operand.as_call(), operand.span);
            let so_far = places.iter().map(|it: &Operand<PlaceRef>| Entity::Place(it.node.clone()));
            let joined =
                transitions.iter().map(|it: &Operand<TransitionRef>| Entity::Transition(it.node.clone()));
            self.note_partners(so_far.chain(joined));
            let named = self.named(later.scope, path, no_value);
            self.note_partners(std::iter::empty());
            for entity in named.flattened() {
                match entity {
                    Entity::Place(node) => places.push(Operand { node, arguments, span }),
                    Entity::Transition(node) if self.is_refused(&node, span) => complete = false,
                    Entity::Transition(node) => transitions.push(Operand { node, arguments, span }),
                    other => {
                        self.wrong_kind(&other, "a place or a transition", span);
                        complete = false;
                    }
                }
            }
        }
        match (places.first(), transitions.first()) {
            (Some(place), Some(transition)) => {
                let error = Diagnostic::new(
                    Code::Fusion,
                    later.member.span,
                    "a place cannot be fused with a transition",
                );
                self.report(error.label(place.span, "a place").label(transition.span, "a transition"));
                complete = false;
            }
            (Some(_), None) => complete &= self.fuse_places(&places, later),
            _ if !complete => {}
            _ if transitions.iter().any(|part| part.node.info.parameters.get().is_none()) => return false,
            _ => self.in_context(Stage::Rule, |this| this.fuse_transitions(later, &transitions)),
        }
        if !complete {
            self.drop_fusion(later);
        }
        true
    }

    /// Notes that a statement is lost, and checks its arguments for the names that they use.
    fn drop_fusion(&mut self, later: &Later<'db>) {
        let MemberKind::Fuse(written, _) = &later.member.kind else { return };
        self.gaps.statement = true;
        self.in_context(Stage::Rule, |this| {
            this.context.open_scope = true;
            written
                .iter()
                .for_each(|it| this.visit_arguments(later.scope, it.as_call().1.unwrap_or_default()));
        });
    }

    /// False if it is in error.
    fn fuse_places(&mut self, places: &[Operand<'db, PlaceRef>], later: &Later<'db>) -> bool {
        let (first, span) = (&places[0], later.member.span);
        let holds = |ty: &Type| if *ty == Type::Unit { "plain tokens".into() } else { format!("`{ty}`") };
        let error = if let Some(operand) = places.iter().find(|operand| operand.arguments.is_some()) {
            Diagnostic::new(Code::Arguments, operand.span, "whole places are fused, not some of their tokens")
        } else if let Some(other) = places.iter().find(|other| !same(&first.node.ty, &other.node.ty)) {
            let (ours, theirs) = (holds(&first.node.ty), holds(&other.node.ty));
            let message = format!("a place that holds {ours} cannot be fused with one that holds {theirs}");
            let error = Diagnostic::new(Code::Fusion, span, message);
            match ours == theirs {
                true => told_apart(error, &first.node.ty, &other.node.ty),
                false => error
                    .label(first.span, format!("holds {ours}"))
                    .label(other.span, format!("holds {theirs}")),
            }
        } else if later.transition.is_some() && !self.is_alone() && !self.gaps.statement {
            Diagnostic::new(
                Code::Fusion,
                span,
                "the first of these stands for no place, so they cannot have a name",
            )
        } else {
            let places = places.iter().map(|operand| self.place_slot(&operand.node)).collect();
            self.work.module.fusions.push(PlaceFusion { places, span });
            return true;
        };
        self.report(error);
        false
    }

    fn fuse_transitions(&mut self, later: &Later<'db>, operands: &[Operand<'db, TransitionRef>]) {
        let (scope, mut parameters) = (self.scopes.inside(later.scope), Vec::new());
        // The names that are written out come first; the other parts follow them by position.
        let written =
            operands.iter().map(|operand| self.shared_names(scope, operand, &mut parameters)).collect_vec();
        for operand in operands.iter().filter(|operand| operand.arguments.is_none()) {
            for parameter in operand.parameters().iter().skip(parameters.len()) {
                add_parameter(&mut parameters, operand, &parameter.name, &parameter.ty, parameter.span);
            }
        }
        self.context.next_variable = parameters.len() as u32;
        let part = |(operand, written): (&Operand<'db, TransitionRef>, Option<_>)| Part {
            transition: self.transition_slot(&operand.node),
            arguments: self.part_arguments(scope, operand, written, &parameters),
        };
        let parts = operands.iter().zip(written).map(part).collect_vec();
        self.scopes.leave(scope);
        let joint = later
            .transition
            .clone()
            .unwrap_or_else(|| self.new_transition("".into(), later.member.span, false));
        let slots = self.context.next_variable;
        joint.info.parameters.get_or_init(|| parameters.clone());
        joint.info.inside.get_or_init(|| Inside::of(&parameters, slots));
        let own = self.own_transition(&joint);
        (own.parameters, own.body.rule.slots, own.body.rule.variables) =
            (parameters.len(), slots, parameters);
        // With no parts it must not fire, as a transition with no arcs always would.
        (own.passive, own.joint) = (parts.is_empty(), Some(Joint { parts }));
    }

    /// Declares the new names in a part's arguments as parameters of the joint transition, and gives
    /// those arguments.
    pub(super) fn shared_names(
        &mut self,
        scope: ScopeId,
        operand: &Operand<'db, TransitionRef>,
        joint: &mut Vec<Variable>,
    ) -> Option<&'db [ast::Argument]> {
        let (written, own) = (self.written_arguments(operand)?, operand.parameters());
        for (argument, parameter) in written.iter().zip(own) {
            let (parts, mut leaves) = (self.parts_of(scope, &argument.value, &parameter.ty), Vec::new());
            self.leaves(scope, &parts, &parameter.ty, &mut leaves);
            for (leaf, ty) in leaves {
                if let Some(text) = leaf.name().filter(|_| self.is_new_name(scope, leaf, &ty)) {
                    let variable = add_parameter(joint, operand, text, &ty, leaf.span);
                    self.declare(
                        scope,
                        &ast::Name { text: text.clone(), span: leaf.span },
                        Entity::Term(variable),
                        false,
                    );
                }
            }
        }
        Some(written)
    }

    /// The arguments if they are written out, and none of them if they are in error.
    pub(super) fn written_arguments(
        &mut self,
        operand: &Operand<'db, TransitionRef>,
    ) -> Option<&'db [ast::Argument]> {
        let (written, own) = (operand.arguments?, operand.parameters());
        if written.len() != own.len() || written.iter().any(|argument| argument.name.is_some()) {
            let message = format!(
                "`{}` has {}, given by position",
                operand.node.info.name,
                counted(own.len(), "parameter")
            );
            self.error(Code::Arguments, operand.span, message);
            self.context.open_scope = true;
            return Some(&[]);
        }
        Some(written)
    }

    /// What each parameter of a part equals.
    fn part_arguments(
        &mut self,
        scope: ScopeId,
        operand: &Operand<'db, TransitionRef>,
        written: Option<&'db [ast::Argument]>,
        joint: &[Variable],
    ) -> Vec<Option<Expr>> {
        let argument = |(position, parameter): (usize, &Variable)| {
            let shared = match written {
                None => joint[position].expr(),
                Some(written) => {
                    let written =
                        &written.get(position).filter(|it| *it.value.kind != ExprKind::Wildcard)?.value;
                    self.typed(scope, written, &parameter.ty)
                }
            };
            if shared.as_variable().is_none() || same(shared.ty(), &parameter.ty) {
                return Some(shared);
            }
            let (name, ty) = (&operand.node.info.name, &parameter.ty);
            let message = format!(
                "`{}` of `{name}` is a `{ty}`, but it is fused with a `{}`",
                parameter.name,
                shared.ty()
            );
            let error =
                Diagnostic::new(Code::Fusion, operand.span, message).label(parameter.span, "declared here");
            let help =
                "parameters are matched by position, unless they are written out: `fuse a.t(x, y), b.u(y);`";
            self.report(error.help(help));
            None
        };
        operand.parameters().iter().enumerate().map(argument).collect()
    }
}

fn add_parameter(
    joint: &mut Vec<Variable>,
    part: &Operand<TransitionRef>,
    name: &Name,
    ty: &Type,
    span: Span,
) -> Expr {
    let taken = joint.iter().any(|other| other.name == *name);
    let name = if taken { format!("{}.{name}", part.node.info.name).into() } else { name.clone() };
    joint.push(Variable::free(VarId::at(joint.len()), name, ty.clone(), span));
    joint[joint.len() - 1].expr()
}
