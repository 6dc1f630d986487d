//! `signal`.

use itertools::Itertools;
use pnc_assemble::{Part, Signal};
use pnc_net::Variable;
use pnc_source::Span;
use pnc_syntax::ast::{self, ExprKind};

use super::entity::TransitionRef;
use super::fusions::Operand;
use super::scopes::ScopeId;
use super::{Elaborator, Stage};

type End<'db> = Operand<'db, TransitionRef>;

impl<'db> Elaborator<'db> {
    /// None if the statement had to be dropped.
    pub(super) fn signal(
        &mut self,
        scope: ScopeId,
        sources: &'db [ast::Expr],
        targets: &'db [ast::Expr],
        span: Span,
    ) -> Option<()> {
        let alternatives = sources.iter().map(|source| self.alternatives(scope, source)).collect_vec();
        let ends = self.ends(scope, targets.iter());
        let alternatives = alternatives.into_iter().collect::<Option<Vec<_>>>().map(|all| all.concat());
        let (Some(alternatives), Some(ends)) = (alternatives, ends) else {
            self.in_context(Stage::Rule, |this| {
                this.context.open_scope = true;
                for end in sources.iter().flat_map(|it| all_of(it).unwrap_or_else(|| vec![it])).chain(targets)
                {
                    this.visit_arguments(scope, end.as_call().1.unwrap_or_default());
                }
            });
            return None;
        };
        if alternatives.is_empty() {
            // With nothing to force them, they must still never fire alone.
            for end in &ends {
                let target = Part { transition: self.transition_slot(&end.node), arguments: Vec::new() };
                self.work.module.signals.push(Signal { sources: Vec::new(), target, slots: 0, span });
            }
        }
        for sources in &alternatives {
            self.in_context(Stage::Rule, |this| this.add_signals(scope, sources, &ends, span));
        }
        Some(())
    }

    /// The sets of transitions of which each is enough.
    fn alternatives(&mut self, scope: ScopeId, source: &'db ast::Expr) -> Option<Vec<Vec<End<'db>>>> {
        Some(match all_of(source) {
            Some(all) => {
                Some(self.ends(scope, all.into_iter())?).into_iter().filter(|all| !all.is_empty()).collect()
            }
            None => self.ends(scope, [source].into_iter())?.into_iter().map(|end| vec![end]).collect(),
        })
    }

    fn ends(
        &mut self,
        scope: ScopeId,
        written: impl Iterator<Item = &'db ast::Expr>,
    ) -> Option<Vec<End<'db>>> {
        let mut family = |written: &'db ast::Expr| {
            let (path, arguments) = written.as_call();
            let nodes = self.transitions(scope, path)?;
            // A joint transition that is in error has no parameters.
            let is_whole = nodes.iter().all(|node| node.info.parameters.get().is_some());
            is_whole.then(|| {
                nodes.into_iter().map(|node| Operand { node, arguments, span: written.span }).collect_vec()
            })
        };
        let families = written.map(&mut family).collect_vec();
        Some(families.into_iter().collect::<Option<Vec<_>>>()?.concat())
    }

    fn add_signals(&mut self, outer: ScopeId, sources: &[End<'db>], targets: &[End<'db>], span: Span) {
        let (scope, mut variables) = (self.scopes.inside(outer), Vec::new());
        let written = sources.iter().map(|end| self.shared_names(scope, end, &mut variables)).collect_vec();
        self.context.next_variable = variables.len() as u32;
        let sources = sources.iter().zip(written).map(|(end, it)| self.end(scope, end, it)).collect_vec();
        for target in targets {
            let written = self.written_arguments(target);
            let target = self.end(scope, target, written);
            let slots = self.context.next_variable;
            self.work.module.signals.push(Signal { sources: sources.clone(), target, slots, span });
        }
        self.scopes.leave(scope);
    }

    fn end(&mut self, scope: ScopeId, end: &End<'db>, written: Option<&'db [ast::Argument]>) -> Part {
        let argument = |(written, parameter): (&'db ast::Argument, &Variable)| {
            (*written.value.kind != ExprKind::Wildcard)
                .then(|| self.typed(scope, &written.value, &parameter.ty))
        };
        let arguments = written.unwrap_or_default().iter().zip(end.parameters()).map(argument).collect();
        Part { transition: self.transition_slot(&end.node), arguments }
    }
}

/// The sources in `all(a, b)`.
fn all_of(source: &ast::Expr) -> Option<Vec<&ast::Expr>> {
    let (callee, Some(arguments)) = source.as_call() else { return None };
    let is_all =
        callee.name().is_some_and(|name| name == "all") && arguments.iter().all(|it| it.name.is_none());
    is_all.then(|| arguments.iter().map(|argument| &argument.value).collect())
}
