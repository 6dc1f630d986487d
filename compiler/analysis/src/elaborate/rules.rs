//! The body of a transition.
//!
//! Its statements are not steps, so their order does not matter: all variables are declared before
//! any arc or guard is looked at.

use itertools::Itertools;
use pnc_assemble::Body;
use pnc_net::{ArcKind, Expr, Fold, ForEach, Loop, Name, Op, Type};
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast::{self, Clause, ClauseKind};

use super::entity::{Entity, Inside};
use super::scopes::ScopeId;
use super::variables::defined_by;
use super::{Elaborator, Stage};

/// A list of statements, and what it has come to so far.
pub(super) struct Block {
    pub scope: ScopeId,
    pub body: Body,
    /// It stands in a loop or under a condition that stays in the net, so it can have no variables.
    pub nested: bool,
    /// The names that a `let` or a `choose` is going to declare.
    pub announced: Vec<Name>,
    /// The names that patterns have declared.
    pub matched: Vec<Name>,
}

impl Block {
    /// Stands for a statement that is in error, so that its absence is not reported too.
    pub fn note_gap(&mut self, span: Span) {
        self.body.rule.guards.push(super::entity::unknown(Type::Bool, span));
    }

    /// A variable has no values to take if its type is in error, or if its pattern is of no place at all.
    fn note_untyped(&mut self) {
        let mut variables = self.body.rule.variables.iter();
        let untyped = variables.find(|it| it.is_free() && it.ty.size().is_none());
        if let Some(span) = untyped.map(|it| it.span) {
            self.note_gap(span);
        }
    }
}

/// The transition that an `extend` adds to.
#[derive(Clone, Copy)]
pub(super) struct Extended {
    pub span: Span,
    /// Whether all its variables are known.
    pub is_known: bool,
}

impl<'db> Elaborator<'db> {
    /// The body of a transition that starts with these names, and all the names that it ends with. For an
    /// `extend`, `extended` is where it names the transition.
    pub(super) fn rule(
        &mut self,
        outer: ScopeId,
        given: &Inside,
        extended: Option<Extended>,
        clauses: &'db [Clause],
    ) -> (Body, Inside) {
        self.in_context(Stage::Rule, |this| {
            this.context.next_variable = given.slots;
            this.context.open_scope = extended.is_some_and(|it| !it.is_known);
            let scope = this.scopes.inside(outer);
            given
                .names
                .iter()
                .for_each(|(name, value)| this.declare(scope, name, Entity::Term(value.clone()), false));
            let mut body = this.statements(scope, clauses, false);
            body.rule.slots = this.context.next_variable;
            if let Some(extended) = extended {
                given
                    .names
                    .iter()
                    .for_each(|(name, _)| this.check_not_hidden([outer, scope], name, extended.span));
            }
            let names = this.scopes[scope].names.iter().filter_map(|(text, binding)| match &binding.entity {
                Entity::Term(value) => {
                    Some((ast::Name { text: text.clone(), span: binding.span }, value.clone()))
                }
                _ => None,
            });
            let inside = Inside { names: names.collect(), slots: body.rule.slots };
            this.scopes.leave(scope);
            (body, inside)
        })
    }

    /// Whoever writes an `extend` may not know all the names in the transition.
    fn check_not_hidden(&mut self, [outer, inner]: [ScopeId; 2], name: &ast::Name, span: Span) {
        let is_used = self.scopes[inner].names.get(&name.text).is_some_and(|binding| binding.uses > 0);
        if let Some((_, hidden)) =
            self.peek(outer, &name.text, |it| matches!(it, Entity::Term(_))).filter(|_| is_used)
        {
            let error = Diagnostic::new(
                Code::Ambiguous,
                span,
                format!("`{}` may mean two things in this `extend`", name.text),
            );
            let error = error.label(name.span, "the transition's own").label(hidden.span, "this module's");
            self.report(error.help("give one of them another name"));
        }
    }

    fn statements(&mut self, scope: ScopeId, clauses: &'db [Clause], nested: bool) -> Body {
        let given = self.scopes[scope].names.len();
        let mut block = Block {
            scope,
            body: Body::default(),
            nested,
            announced: clauses.iter().flat_map(defined_by).collect(),
            matched: Vec::new(),
        };
        self.declare_variables(&mut block, clauses);
        clauses.iter().for_each(|clause| self.statement(&mut block, clause));
        block.note_untyped();
        let own = self.scopes[scope].names.keys().skip(given).cloned().collect_vec();
        let complete = !self.context.open_scope;
        self.warn_unused(scope, |name| {
            (complete && own.contains(name)).then(|| u32::from(block.matched.contains(name)))
        });
        block.body
    }

    fn statement(&mut self, block: &mut Block, clause: &'db Clause) {
        match &clause.kind {
            ClauseKind::Error | ClauseKind::Let(_) | ClauseKind::Choose(_) => {}
            ClauseKind::Arcs(word, items) => self.arcs(block, *word, items),
            ClauseKind::When(condition) => block
                .body
                .rule
                .guards
                .extend(Some(self.condition(block.scope, condition)).filter(|guard| !guard.is_true())),
            ClauseKind::Priority(written) => {
                let priority = self.typed(block.scope, written, &Type::Int);
                let stated = self.machine_integer(&priority).map(|priority| (priority, clause.span));
                self.include(block, Vec::new(), Body { priority: stated, ..Body::default() }, clause.span);
            }
            ClauseKind::Timing(written) => {
                let (timing, guards) = self.timing(block.scope, written);
                let mut body = Body { timing: Some((timing, clause.span)), ..Body::default() };
                body.rule.guards = guards;
                self.include(block, Vec::new(), body, clause.span);
            }
            ClauseKind::If(condition, then, otherwise) => {
                let condition = self.condition(block.scope, condition);
                for (holds, clauses) in [(condition.clone(), then), (condition.negated(), otherwise)] {
                    if !holds.is_false() || self.is_alone() {
                        let (loops, scope) = (self.narrowed(&[], holds), self.scopes.inside(block.scope));
                        let nested = block.nested || !loops.is_empty();
                        let body =
                            self.in_doubt(|this| pnc_net::deep(|| this.statements(scope, clauses, nested)));
                        self.include(block, loops, body, clause.span);
                    }
                }
            }
            ClauseKind::For(over, clauses) => {
                let nested = block.nested;
                let pieces = self.iterate(block.scope, over, &mut |this, outer, looped| {
                    let scope = this.scopes.inside(outer);
                    this.statements(scope, clauses, nested || looped)
                });
                pieces.into_iter().for_each(|(loops, body)| self.include(block, loops, body, clause.span));
            }
            ClauseKind::ForEach { tokens, filter, body } => {
                self.for_each(block, tokens, filter.as_ref(), body, clause.span)
            }
        }
    }

    /// Adds what some statements came to, inside the loops that stand around them.
    pub(super) fn include(&mut self, block: &mut Block, loops: Vec<Loop>, mut inner: Body, span: Span) {
        if !loops.is_empty() {
            if inner.priority.is_some() || inner.timing.is_some() || !inner.rule.each.is_empty() {
                self.needs_constant(Diagnostic::new(
                    Code::NotConstant,
                    span,
                    "only arcs and guards can stand under a condition that depends on tokens",
                ));
            }
            inner.rule.guards.iter_mut().for_each(|guard| *guard = for_all(&loops, guard.clone()));
            inner.rule.arcs.iter_mut().for_each(|arc| drop(arc.repeat.splice(0..0, loops.iter().cloned())));
        }
        if let Err(error) = block.body.absorb(inner)
            && !self.is_alone()
        {
            self.report(error);
        }
    }

    fn for_each(
        &mut self,
        block: &mut Block,
        tokens: &'db ast::Expr,
        filter: Option<&'db ast::Expr>,
        clauses: &'db [Clause],
        span: Span,
    ) {
        for (outer, mut over) in self.token_loops(block.scope, tokens) {
            over.filter = Expr::logic(
                Op::And,
                [over.filter].into_iter().chain(filter.map(|filter| self.condition(outer, filter))),
            );
            let scope = self.scopes.inside(outer);
            let body = self.statements(scope, clauses, false);
            let takes = body
                .rule
                .arcs
                .iter()
                .find(|arc| matches!(arc.kind, ArcKind::Take | ArcKind::Reset))
                .map(|arc| arc.span);
            let others = body
                .rule
                .each
                .first()
                .map(|each| each.span)
                .or(body.priority.map(|(_, span)| span))
                .or(body.timing.map(|(_, span)| span));
            if let Some(misplaced) = takes.or(others) {
                self.error(
                    Code::Misplaced,
                    misplaced,
                    "this cannot stand inside `for each`, which may only put, read, test and choose",
                );
            } else if matches!(over.source.op(), Op::Tokens(_)) {
                block.body.rule.each.push(ForEach { over, body: body.rule, span });
                continue;
            }
            block.note_gap(span);
        }
    }
}

fn for_all(loops: &[Loop], condition: Expr) -> Expr {
    Expr::fold(Fold::All, loops.to_vec(), condition.clone(), Type::Bool, condition.span())
}
