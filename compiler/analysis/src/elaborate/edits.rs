//! The statements that change a node: `init`, `extend`, `expand` and `remove`.

use itertools::Itertools;
use pnc_assemble::components::Role;
use pnc_assemble::{Edit, Init};
use pnc_net::Type;
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast::{self, Clause, Member, MemberKind};

use super::Elaborator;
use super::entity::{Entity, Inside, TransitionRef};
use super::rules::Extended;
use super::scopes::{ScopeId, no_value};
use super::typing::same;

impl<'db> Elaborator<'db> {
    /// None if the statement had to be dropped.
    pub(super) fn edit(&mut self, scope: ScopeId, member: &'db Member) -> Option<()> {
        let edits = match &member.kind {
            MemberKind::Init(path, marking) => return self.init(scope, path, marking, member.span),
            MemberKind::Extend(path, clauses) => self.extensions(scope, path, clauses)?,
            MemberKind::Expand { target, begin, end } => vec![self.expansion(scope, [target, begin, end])?],
            MemberKind::Remove { nodes, from: Some(from) } => self.arc_removals(scope, nodes, from)?,
            MemberKind::Remove { nodes, from: None } => self.removals(scope, nodes)?,
            _ => Vec::new(),
        };
        self.work.module.edits.extend(edits.into_iter().map(|edit| (edit, member.span)));
        Some(())
    }

    fn init(
        &mut self,
        scope: ScopeId,
        path: &'db ast::Expr,
        marking: &'db ast::Expr,
        span: Span,
    ) -> Option<()> {
        let places = self.places(scope, path);
        if places.is_none() {
            self.marking(scope, marking, &Type::Any);
        }
        for place in places? {
            let init = Init {
                marking: self.marking(scope, marking, &place.ty),
                place: self.place_slot(&place),
                span,
            };
            self.work.module.inits.push(init);
        }
        Some(())
    }

    fn extensions(
        &mut self,
        scope: ScopeId,
        path: &'db ast::Expr,
        clauses: &'db [Clause],
    ) -> Option<Vec<Edit>> {
        let extended = |is_known| Some(Extended { span: path.span, is_known });
        let Some(transitions) = self.transitions(scope, path) else {
            self.rule(scope, &Inside::default(), extended(false), clauses);
            return None;
        };
        let edit = |transition: TransitionRef| {
            // An outline knows only the parameters.
            let parameters = transition.info.parameters.get().map_or(&[][..], Vec::as_slice);
            let (inside, outline) =
                (transition.info.inside.get(), Inside::of(parameters, parameters.len() as u32));
            let given = inside.unwrap_or(&outline);
            let more = Box::new(self.rule(scope, given, extended(inside.is_some()), clauses).0);
            Edit::Extend { transition: self.transition_slot(&transition), shared: given.slots, more }
        };
        Some(transitions.into_iter().map(edit).collect())
    }

    fn expansion(&mut self, scope: ScopeId, paths: [&'db ast::Expr; 3]) -> Option<Edit> {
        let [target, begin, end] = paths.map(|path| self.one_transition(scope, path));
        let (target, begin, end) = (target?, begin?, end?);
        let agree = [(&begin, paths[1]), (&end, paths[2])]
            .map(|(it, path)| self.positions_agree(&target, it, path.span));
        let [transition, begin, end] = [target, begin, end].map(|it| self.transition_slot(&it));
        (agree == [true; 2]).then_some(Edit::Expand { transition, begin, end })
    }

    fn arc_removals(
        &mut self,
        scope: ScopeId,
        places: &'db [ast::Expr],
        from: &'db ast::Expr,
    ) -> Option<Vec<Edit>> {
        let places = places.iter().map(|path| self.places(scope, path)).collect_vec();
        let transitions = self.transitions(scope, from)?;
        let places = places.into_iter().collect::<Option<Vec<_>>>()?.concat();
        let edit = |(transition, place)| Edit::RemoveArcs {
            place: self.place_slot(place),
            transition: self.transition_slot(transition),
        };
        Some(transitions.iter().cartesian_product(&places).map(edit).collect())
    }

    fn removals(&mut self, scope: ScopeId, paths: &'db [ast::Expr]) -> Option<Vec<Edit>> {
        let mut edits = Vec::new();
        for path in paths {
            for node in self.named(scope, path, no_value).flattened() {
                edits.push(match node {
                    Entity::Place(place) => Some(Edit::RemovePlace(self.place_slot(&place))),
                    Entity::Transition(it)
                        if it.role() != Some(Role::Run) && self.is_refused(&it, path.span) =>
                    {
                        None
                    }
                    Entity::Transition(it) => Some(Edit::RemoveTransition(self.transition_slot(&it))),
                    other => {
                        self.wrong_kind(&other, "a place or a transition", path.span);
                        None
                    }
                });
            }
        }
        edits.into_iter().collect()
    }

    fn one_transition(&mut self, scope: ScopeId, path: &'db ast::Expr) -> Option<TransitionRef> {
        let found = self.transitions(scope, path)?.into_iter().exactly_one().ok();
        if found.is_none() {
            self.error(Code::WrongKind, path.span, "expected one transition, found a family");
        }
        found
    }

    fn positions_agree(&mut self, target: &TransitionRef, receiver: &TransitionRef, span: Span) -> bool {
        let (Some(ours), Some(theirs)) = (target.info.parameters.get(), receiver.info.parameters.get())
        else {
            return false;
        };
        let Some((ours, theirs)) = ours.iter().zip(theirs).find(|(ours, theirs)| !same(&ours.ty, &theirs.ty))
        else {
            return true;
        };
        let message = format!(
            "`{}` of `{}` is a `{}`, but `{}` of `{}` is a `{}`",
            theirs.name, receiver.info.name, theirs.ty, ours.name, target.info.name, ours.ty
        );
        self.report(
            Diagnostic::new(Code::Expansion, span, message).help("parameters are matched by position"),
        );
        false
    }
}
