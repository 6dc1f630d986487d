//! The statements that wait until their module has declared everything.

use super::entity::{Entity, Inside, TransitionRef};
use super::scopes::ScopeId;
use super::{Elaborator, Stage};
use pnc_net::Name;
use pnc_syntax::ast::{self, Member, MemberKind};

/// A statement that waits for the declarations.
pub(super) struct Later<'db> {
    pub member: &'db Member,
    pub scope: ScopeId,
    pub doubts: u32,
    /// The transition that it declares.
    pub transition: Option<TransitionRef>,
    /// The property that it declares.
    pub name: Name,
}

impl<'db> Elaborator<'db> {
    pub(super) fn postpone(
        &mut self,
        member: &'db Member,
        scope: ScopeId,
        transition: Option<TransitionRef>,
        name: Name,
    ) {
        self.scopes.keep();
        self.work.later.push(Later { member, scope, doubts: self.context.doubts, transition, name });
    }

    /// Elaborates the statements that waited: bodies, then fusions, then those that may name a joint transition.
    #[inline(never)]
    pub(super) fn finish_members(&mut self) {
        let (mut fusions, mut others, mut of_test) = (Vec::new(), Vec::new(), Vec::new());
        for later in std::mem::take(&mut self.work.later) {
            self.context.doubts = later.doubts;
            match (&later.member.kind, &later.transition) {
                (MemberKind::Transition(written), Some(transition)) => {
                    self.transition_body(later.scope, transition, written)
                }
                (MemberKind::Service(written), Some(service)) => {
                    self.service_routine(later.scope, service, written)
                }
                (MemberKind::Run(_, steps), Some(run)) => {
                    self.routine(later.scope, run, |this, scope| this.steps_of(scope, steps))
                }
                (MemberKind::Given(..) | MemberKind::Mock(..) | MemberKind::Expect(_), _) => {
                    of_test.push(later)
                }
                (MemberKind::Cases(written), _) => {
                    let test = self.work.syntax.filter(|_| self.is_alone());
                    test.into_iter().for_each(|test| {
                        drop(self.cases(self.scopes[later.scope].unit, test, written, later.member.span))
                    });
                }
                (MemberKind::Fuse(..), _) => fusions.push(later),
                _ => others.push(later),
            }
        }
        self.fuse_all(fusions);
        for later in others {
            self.context.doubts = later.doubts;
            match &later.member.kind {
                MemberKind::Property(property) => self.property(later.scope, later.name, property),
                MemberKind::Fair { strong, targets } => {
                    self.in_context(Stage::Property, |this| this.fairness(later.scope, *strong, targets))
                }
                MemberKind::Condition(..) => {
                    if let Some(Entity::Condition(condition, _)) =
                        self.scopes[later.scope].names.get(&later.name).map(|it| it.entity.clone())
                    {
                        self.check_condition(&condition);
                    }
                }
                MemberKind::Vary(name, values) => self.check_vary(name, values),
                MemberKind::Invariant(written) => self.invariant(later.scope, written),
                MemberKind::Signal { sources, targets } => {
                    self.gaps.statement |=
                        self.signal(later.scope, sources, targets, later.member.span).is_none()
                }
                MemberKind::Link(from, to) => {
                    self.gaps.statement |=
                        self.link(later.scope, [from.as_ref(), to.as_ref()], later.member.span).is_none()
                }
                kind => {
                    let is_lost = self.edit(later.scope, later.member).is_none();
                    self.gaps.statement |= is_lost;
                    self.gaps.init |= is_lost && matches!(kind, MemberKind::Init(..));
                }
            }
        }
        self.context.doubts = 0;
        self.finish_test(&of_test);
        self.context.doubts = 0;
        self.extra_checks();
    }

    fn transition_body(&mut self, scope: ScopeId, transition: &TransitionRef, written: &'db ast::Transition) {
        let parameters = transition.info.parameters.get().expect("it was declared with them");
        let given = Inside::of(parameters, parameters.len() as u32);
        let (mut body, inside) = self.rule(scope, &given, None, written.body.as_deref().unwrap_or_default());
        body.rule.variables.splice(0..0, parameters.iter().cloned());
        body.rule.arcs.shrink_to_fit();
        transition.info.inside.get_or_init(|| inside);
        let own = self.own_transition(transition);
        (own.parameters, own.body) = (parameters.len(), body);
    }
}
