//! Which statements may stand in which kind of module.

use super::Elaborator;
use pnc_source::Code;
use pnc_syntax::ast::{self, Member, MemberKind, ModuleKind, ServiceKind};

impl<'db> Elaborator<'db> {
    #[inline(never)]
    pub(super) fn is_allowed(&mut self, member: &Member) -> bool {
        let kind = self.work.syntax.map(|syntax| syntax.kind);
        let is_direct =
            || self.work.syntax.is_some_and(|it| it.members.iter().any(|own| std::ptr::eq(own, member)));
        let problem = match &member.kind {
            MemberKind::Error => return false,
            MemberKind::Use(_) | MemberKind::Param(_) | MemberKind::Module(_) => {
                "this stands only at the top of a file"
            }
            MemberKind::Place { initial: None, .. }
            | MemberKind::Transition(ast::Transition { body: None, .. })
                if kind == Some(ModuleKind::Interface) =>
            {
                return true;
            }
            MemberKind::Service(ast::Service { body: None, pre, post, .. })
                if kind == Some(ModuleKind::Interface) && pre.is_empty() && post.is_empty() =>
            {
                return true;
            }
            _ if kind == Some(ModuleKind::Interface) => {
                "an interface lists only places without markings, and transitions and services without bodies or contracts"
            }
            MemberKind::Transition(ast::Transition { body: None, .. }) => {
                "a transition needs a body, if only `{}`"
            }
            MemberKind::Variable { .. }
            | MemberKind::Invariant(_)
            | MemberKind::Service(_)
            | MemberKind::Run(..)
                if kind != Some(ModuleKind::Component) =>
            {
                "this stands only in a component"
            }
            MemberKind::Service(service)
                if service.body.is_some() != (service.kind == ServiceKind::Provides) =>
            {
                "a service that is provided has a body, and no other has"
            }
            MemberKind::Given(..) | MemberKind::Mock(..) | MemberKind::Expect(_) | MemberKind::Cases(_)
                if kind != Some(ModuleKind::Test) =>
            {
                "this stands only in a test"
            }
            MemberKind::Cases(_) if !is_direct() => "`cases` cannot stand in a loop or under a condition",
            MemberKind::Vary(..) if kind != Some(ModuleKind::Scenario) => "`vary` stands only in a scenario",
            MemberKind::Vary(..) if !is_direct() => "`vary` cannot stand in a loop or under a condition",
            _ => return true,
        };
        self.error(Code::Misplaced, member.span, problem);
        matches!(
            member.kind,
            MemberKind::Transition(_)
                | MemberKind::Place { .. }
                | MemberKind::Service(_)
                | MemberKind::Variable { .. }
        )
    }
}
