//! What a component declares: variables, invariants, services and `run` blocks; and the links between services.
//!
//! A service is a transition that never fires, with a routine. So it can be promoted, indexed and queried
//! as any other node.

use itertools::Itertools;
use pnc_assemble::OwnPlace;
use pnc_assemble::components::{Link, Role, read_variable};
use pnc_net::{Bag, Expr, Name, Op, Origin, Property, PropertyKind, Type};
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast::{self, ServiceKind};

use super::annotations::Annotation;
use super::entity::{Entity, PlaceRef, Service, TransitionRef, unknown};
use super::interfaces::declaration;
use super::scopes::{ScopeId, no_value};
use super::typing::same;
use super::{Elaborator, Stage};

impl TransitionRef {
    pub(super) fn role(&self) -> Option<Role> {
        self.info.service.get().map(|service| service.role)
    }

    pub(super) fn result(&self) -> Option<&Type> {
        self.info.service.get()?.result.as_ref()
    }

    /// The types of its parameters, and then that of its result.
    pub(super) fn types(&self) -> Vec<&Type> {
        self.info.parameters.get().into_iter().flatten().map(|it| &it.ty).chain(self.result()).collect()
    }
}

pub(super) fn same_types(one: &TransitionRef, other: &TransitionRef) -> bool {
    let (ours, theirs) = (one.types(), other.types());
    ours.len() == theirs.len() && ours.into_iter().zip(theirs).all(|(a, b)| same(a, b))
}

impl<'db> Elaborator<'db> {
    pub(super) fn variable(
        &mut self,
        scope: ScopeId,
        name: &ast::Name,
        ty: &'db ast::Expr,
        initial: &'db ast::Expr,
    ) -> Entity<'db> {
        let ty = self.finite_type(scope, ty);
        let initial =
            if self.work.outline { Bag::default() } else { self.initial_value(scope, initial, &ty) };
        Entity::Variable(self.new_component_variable(name, ty, initial))
    }

    pub(super) fn new_component_variable(&mut self, name: &ast::Name, ty: Type, initial: Bag) -> PlaceRef {
        self.new_place(OwnPlace { name: name.text.clone(), span: name.span, ty, initial, is_variable: true })
    }

    /// The marking of a variable's place.
    pub(super) fn initial_value(&mut self, scope: ScopeId, written: &'db ast::Expr, ty: &Type) -> Bag {
        let mut bag = Bag::default();
        match self.argument(scope, written, &Annotation::Value(ty.clone())) {
            Entity::Term(ref term) if let Some(value) = term.value() => {
                bag.add(value.clone(), 1).expect("one token is few")
            }
            _ => self.gaps.statement = true,
        }
        bag
    }

    pub(super) fn value_of(&mut self, variable: &PlaceRef, span: Span) -> Expr {
        let refusal = match self.context.stage {
            Stage::Script => Diagnostic::new(
                Code::NotConstant,
                span,
                "a variable cannot be read at compile time or in a function",
            ),
            Stage::Rule if self.context.routine.is_none() => {
                Diagnostic::new(Code::Misplaced, span, "a transition cannot read the variable of a component")
                    .help("let the component call a service that is linked to the transition")
            }
            _ => return read_variable(self.place_slot(variable), &variable.ty, span),
        };
        self.report(refusal);
        unknown(variable.ty.clone(), span)
    }

    pub(super) fn invariant(&mut self, scope: ScopeId, written: &'db ast::Contract) {
        let formula = self.in_context(Stage::Property, |this| this.condition(scope, &written.condition));
        if formula.reads_runs() {
            let error =
                Diagnostic::new(Code::Misplaced, written.condition.span, "an invariant speaks of one state");
            return self.report(error.help("write a `check` for what happens along a run"));
        }
        let name = written
            .name
            .as_ref()
            .map(|name| self.label(name, name.span, crate::Kind::Property))
            .unwrap_or_default();
        let origin = Origin::top(name, written.condition.span);
        self.work
            .module
            .invariants
            .push(Property { origin, ..Property::new("", PropertyKind::Check, formula) });
    }

    pub(super) fn service(
        &mut self,
        scope: ScopeId,
        name: Name,
        written: &'db ast::Service,
    ) -> TransitionRef {
        let role = match written.kind {
            ServiceKind::Provides => Role::Provides,
            ServiceKind::Requires => Role::Requires,
            ServiceKind::Sends => Role::Sends,
            ServiceKind::Receives => Role::Receives,
        };
        let answer = written.result.iter().chain(written.post.iter().map(|it| &it.condition)).next();
        if let Some(answer) = answer.filter(|_| matches!(role, Role::Sends | Role::Receives)) {
            self.error(Code::Misplaced, answer.span, "a message has neither a result nor a `post`");
        }
        let parameters = self.transition_parameters(scope, &written.parameters);
        let result = written.result.as_ref().map(|ty| self.finite_type(scope, ty));
        self.new_service(name, written.name.name.span, Service { role, result }, parameters)
    }

    pub(super) fn new_service(
        &mut self,
        name: Name,
        span: Span,
        service: Service,
        parameters: Vec<pnc_net::Variable>,
    ) -> TransitionRef {
        let declared = self.new_transition(name, span, true);
        let own = self.own_transition(&declared);
        (own.parameters, own.body.rule.variables) = (parameters.len(), parameters.clone());
        declared.info.parameters.get_or_init(|| parameters);
        declared.info.service.get_or_init(|| service);
        declared
    }

    /// Reports a service where only a transition will do.
    pub(super) fn is_refused(&mut self, node: &TransitionRef, span: Span) -> bool {
        if node.role().is_some() {
            let found = Entity::Transition(node.clone()).kind();
            let error =
                Diagnostic::new(Code::WrongKind, span, format!("expected a transition, found {found}"));
            self.report(error.help("services are joined with `link`"));
        }
        node.role().is_some()
    }

    /// None if the statement had to be dropped.
    pub(super) fn link(
        &mut self,
        scope: ScopeId,
        ends: [Option<&'db ast::Expr>; 2],
        span: Span,
    ) -> Option<()> {
        let links = match ends {
            [None, None] => {
                self.error(Code::Link, span, "only one end of a link can be `any`");
                return None;
            }
            [None, Some(provided)] => {
                let services = self.link_end(scope, provided, [Role::Provides, Role::Receives], true)?;
                vec![Link::Caller(services.iter().map(|it| self.transition_slot(it)).collect())]
            }
            [Some(required), None] => {
                let services = self.link_end(scope, required, [Role::Requires, Role::Sends], true)?;
                services.iter().map(|it| Link::Service(self.transition_slot(it), None)).collect()
            }
            [Some(required), Some(provided)] => {
                let services = self.link_end(scope, required, [Role::Requires, Role::Sends], false);
                let provider = match self.named(scope, provided, no_value) {
                    Entity::Transition(provider) => Some(provider),
                    other => {
                        self.wrong_kind(&other, "a service or a transition", provided.span);
                        None
                    }
                };
                let (services, provider) = services.zip(provider)?;
                let link = |service: &TransitionRef| {
                    let fits = self.fit(service, &provider, [required.span, provided.span]);
                    fits.then(|| {
                        Link::Service(self.transition_slot(service), Some(self.transition_slot(&provider)))
                    })
                };
                services.iter().map(link).collect::<Option<_>>()?
            }
        };
        self.work.module.links.extend(links.into_iter().map(|link| (link, span)));
        Some(())
    }

    /// The services that a path names. If `opens`, an instance stands for all of its own in these roles.
    fn link_end(
        &mut self,
        scope: ScopeId,
        path: &'db ast::Expr,
        roles: [Role; 2],
        opens: bool,
    ) -> Option<Vec<TransitionRef>> {
        let as_service = |entity: &Entity| match entity {
            Entity::Transition(node) if node.role().is_some_and(|role| roles.contains(&role)) => {
                Some(node.clone())
            }
            _ => None,
        };
        let mut services = Vec::new();
        for entity in self.named(scope, path, no_value).flattened() {
            match &entity {
                Entity::Instance(module, through, None) if opens => {
                    let scopes = self.member_scopes(module)?;
                    let members =
                        scopes.iter().flat_map(|&it| self.scopes[it].names.values()).filter(|it| it.public);
                    let members = members.flat_map(|it| it.entity.clone().seen_through(through).flattened());
                    services.extend(members.filter_map(|it| as_service(&it)));
                }
                _ if let Some(service) = as_service(&entity) => services.push(service),
                _ => {
                    let wanted =
                        if roles[0] == Role::Requires { "a required service" } else { "a provided service" };
                    self.wrong_kind(&entity, wanted, path.span);
                    return None;
                }
            }
        }
        Some(services.into_iter().unique_by(|it| it.reach.clone()).collect())
    }

    fn fit(&mut self, service: &TransitionRef, provider: &TransitionRef, [ours, theirs]: [Span; 2]) -> bool {
        let is_own = provider.reach.through.is_empty();
        let roles_fit = match (service.role(), provider.role()) {
            (_, None)
            | (Some(Role::Requires), Some(Role::Provides))
            | (Some(Role::Sends), Some(Role::Receives)) => true,
            (own, other) => own == other && is_own,
        };
        let results_fit =
            provider.role().is_none() || service.result().is_some() == provider.result().is_some();
        // The parameters of a joint transition that is in error are not known.
        let is_known = provider.info.parameters.get().is_some();
        if is_known && !(roles_fit && results_fit && same_types(service, provider)) {
            let [needed, given] =
                [service, provider].map(|it| declaration(&it.info.name, &Entity::Transition(it.clone())));
            let message = format!("`{needed}` cannot be linked to `{given}`");
            let help = match provider.role() {
                None => "the transition needs the service's parameters, and then one more for its result",
                _ if roles_fit => "the types of the parameters and of the result must be equal",
                _ => "a link goes from `requires` to `provides`, or from `sends` to `receives`",
            };
            self.report(Diagnostic::new(Code::Link, ours.to(theirs), message).help(help));
            return false;
        }
        is_known
    }
}

/// Whether it reads tokens other than as the value of a variable.
pub(super) fn reads_places(expr: &Expr) -> bool {
    pnc_assemble::components::variable_read(expr).is_none()
        && (matches!(expr.op(), Op::Tokens(_) | Op::Count(_))
            || pnc_net::deep(|| expr.args().iter().any(reads_places)))
}
