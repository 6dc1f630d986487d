//! The variables of a transition: those of `let` and `choose`, in an order in which they can be computed.

use itertools::Itertools;
use pnc_net::{Definition, Expr, Name, Op, Type, Variable};
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast::{self, ArcWord, Clause, ClauseKind};

use super::Elaborator;
use super::entity::{Entity, unknown};
use super::rules::Block;
use super::scopes::ScopeId;

impl<'db> Elaborator<'db> {
    /// First come the definitions that need no pattern, since a pattern may need them; then the
    /// patterns; then the other definitions.
    pub(super) fn declare_variables(&mut self, block: &mut Block, clauses: &'db [Clause]) {
        let arcs = clauses.iter().filter_map(|clause| match &clause.kind {
            ClauseKind::Arcs(ArcWord::Take | ArcWord::Read, items) => Some(items),
            _ => None,
        });
        let is_definition =
            |clause: &&Clause| matches!(clause.kind, ClauseKind::Let(_) | ClauseKind::Choose(_));
        let mut waiting = clauses.iter().filter(is_definition).map(|it| (it, defined_by(it))).collect_vec();
        if !waiting.is_empty() {
            let patterns =
                arcs.clone().flatten().flat_map(|item| item.single().as_call().1.unwrap_or_default());
            let names = patterns
                .flat_map(|pattern| pattern.value.names())
                .filter(|name| !block.announced.contains(name));
            let before = self.diagnostics.len();
            let matched =
                names.filter(|name| self.is_free_name(block.scope, name, Span::NONE)).cloned().collect_vec();
            self.retract(before);
            self.define_ready(block, &mut waiting, &matched);
        }
        arcs.for_each(|items| self.declare_matched(block, items));
        self.define_ready(block, &mut waiting, &[]);
        // Each of these names another, but that may be the variable of a loop inside it.
        while !waiting.is_empty() {
            let before = self.diagnostics.len();
            let (clause, _) = waiting.remove(0);
            self.definition(block, clause);
            self.explain_cycle(block.scope, before, &waiting);
            self.define_ready(block, &mut waiting, &[]);
        }
    }

    /// Runs each definition once nothing that it names is still to come.
    fn define_ready(
        &mut self,
        block: &mut Block,
        waiting: &mut Vec<(&'db Clause, Vec<Name>)>,
        later: &[Name],
    ) {
        let is_ready = |waiting: &[(&Clause, Vec<Name>)], own: usize| {
            let others = || waiting[..own].iter().chain(&waiting[own + 1..]).flat_map(|(_, names)| names);
            let is_to_come = |name: &Name| later.contains(name) || others().contains(name);
            !sources(waiting[own].0).iter().any(|source| source.mentions(&is_to_come))
        };
        while let Some(position) = (0..waiting.len()).find(|&position| is_ready(waiting, position)) {
            self.definition(block, waiting.remove(position).0);
        }
    }

    /// Rewords the errors about names that are missing only because their definitions wait for this one.
    fn explain_cycle(&mut self, scope: ScopeId, first: usize, waiting: &[(&'db Clause, Vec<Name>)]) {
        for position in first..self.diagnostics.len() {
            let (code, span) = (self.diagnostics[position].code, self.diagnostics[position].span);
            let name = self.quote(scope, span);
            if let Some((clause, _)) =
                waiting.iter().find(|(_, names)| code == Code::UnknownName && names.contains(&name))
            {
                let message = format!("`{name}` is defined in terms of itself");
                self.diagnostics[position] =
                    Diagnostic::new(Code::Circular, span, message).label(clause.span, "through this");
            }
        }
    }

    fn definition(&mut self, block: &mut Block, clause: &'db Clause) {
        match &clause.kind {
            ClauseKind::Let(statement) if self.gives_any(block.scope, &statement.value) => {
                let results = self.term(block.scope, &statement.value, None);
                let picked = self.new_variable(
                    block,
                    statement.pattern.name(),
                    results.ty().item().clone(),
                    Definition::Pick(results),
                    statement.pattern.span,
                );
                let named =
                    statement.ty.as_ref().map(|ty| self.ty(block.scope, ty)).map_or(picked.clone(), |ty| {
                        let fitted = Expr::new(
                            Op::Fit(None),
                            vec![self.coerce(picked, &ty, statement.value.span)],
                            ty.clone(),
                            statement.value.span,
                        );
                        self.new_variable(block, None, ty, Definition::Let(fitted), statement.pattern.span)
                    });
                self.bind(block.scope, &statement.pattern, Entity::Term(named));
            }
            ClauseKind::Let(statement) => {
                let named = match self.let_value(block.scope, statement) {
                    Entity::Term(term)
                        if !block.nested
                            && term.value().is_none()
                            && !(term.is_closed() && term.is_unknown()) =>
                    {
                        Entity::Term(self.new_variable(
                            block,
                            statement.pattern.name(),
                            term.ty().clone(),
                            Definition::Let(term),
                            statement.pattern.span,
                        ))
                    }
                    other => other,
                };
                self.bind(block.scope, &statement.pattern, named);
            }
            ClauseKind::Choose(choices) => {
                for (name, written) in choices {
                    let (ty, definition) = match self.entity(block.scope, written, None) {
                        Entity::Type(ty) => (self.finite(ty, written.span), Definition::Free),
                        other => {
                            let list = self.as_term(other, written.span, None);
                            let list = self.coerce(list, &Type::list_of(Type::Any), written.span);
                            (list.ty().item().clone(), Definition::Pick(list))
                        }
                    };
                    let chosen = self.new_variable(block, Some(&name.text), ty, definition, name.span);
                    self.declare_variable(block.scope, name, Entity::Term(chosen));
                }
            }
            _ => {}
        }
    }

    /// Whether it is a call of a function with several possible results.
    pub(super) fn gives_any(&mut self, scope: ScopeId, written: &'db ast::Expr) -> bool {
        let (callee, Some(_)) = written.as_call() else { return false };
        matches!(self.named(scope, callee, super::calls::CALLABLE), Entity::Function(callable) if callable.any)
    }

    pub(super) fn new_variable(
        &mut self,
        block: &mut Block,
        name: Option<&Name>,
        ty: Type,
        definition: Definition,
        span: Span,
    ) -> Expr {
        if block.nested {
            self.no_variable_here(span);
            return unknown(ty, span);
        }
        let variable = Variable {
            id: self.fresh_variable(),
            name: name.cloned().unwrap_or_default(),
            ty,
            span,
            definition,
        };
        block.body.rule.variables.push(variable.clone());
        variable.expr()
    }

    pub(super) fn no_variable_here(&mut self, span: Span) {
        let error = Diagnostic::new(
            Code::NotConstant,
            span,
            "a new variable cannot stand in a loop or under a condition that depends on tokens",
        );
        self.needs_constant(error.help("choose outside, as in `choose y in if c { [1, 2] } else { [0] };`, or write one transition for each case"));
    }
}

/// The names that a `let` or a `choose` declares.
pub(super) fn defined_by(clause: &Clause) -> Vec<Name> {
    match &clause.kind {
        ClauseKind::Choose(choices) => choices.iter().map(|(name, _)| name.text.clone()).collect(),
        ClauseKind::Let(statement) => statement.pattern.names().cloned().collect(),
        _ => Vec::new(),
    }
}

/// What the values of a `let` or a `choose` come from.
fn sources(clause: &Clause) -> Vec<&ast::Expr> {
    match &clause.kind {
        ClauseKind::Choose(choices) => choices.iter().map(|(_, source)| source).collect(),
        ClauseKind::Let(statement) => statement.ty.iter().chain([&statement.value]).collect(),
        _ => Vec::new(),
    }
}
