//! The statements of a module. Declarations, loops and conditions run in order; bodies and assembly
//! statements wait until everything is declared, so they may name what comes later.

use std::rc::Rc;

use itertools::Itertools;
use pnc_assemble::components::Role;
use pnc_assemble::{OwnPlace, OwnTransition, Path, PlaceSlot, Reach, TransitionSlot};
use pnc_net::{LabelId, Name, PlaceId, Type, VarId, Variable};
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast::{self, ExprKind, Member, MemberKind, ModuleKind, ServiceKind};

use super::entity::{Entity, Inside, PlaceRef, Service, TransitionInfo, TransitionRef};
use super::families::Site;
use super::scopes::{ScopeId, no_value};
use super::{Elaborator, Stage};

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
    pub(super) fn members(&mut self, site: &Site, members: &'db [Member]) {
        for member in members {
            if self.step(member.span) && self.is_allowed(member) {
                self.run_member(site, member);
            }
        }
    }

    #[inline(never)]
    fn is_allowed(&mut self, member: &Member) -> bool {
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

    /// Only what may nest instances stands here, to keep a deep recursion's frames small.
    fn run_member(&mut self, site: &Site, member: &'db Member) {
        match &member.kind {
            MemberKind::Instance(declared, module) => {
                self.declare_each(site, declared, member.public, &mut |this, scope, name| {
                    this.instance(scope, name, declared.name.span, module, member.public)
                });
            }
            MemberKind::If(condition, then, otherwise) => {
                let site = &Site { rounds: 1, ..site.clone() };
                match self.static_condition(site.scope, condition) {
                    Some(truth) => pnc_net::deep(|| self.members(site, if truth { then } else { otherwise })),
                    None if self.is_alone() => [then, otherwise].into_iter().for_each(|branch| {
                        self.in_doubt(|this| pnc_net::deep(|| this.members(site, branch)))
                    }),
                    None => {}
                }
            }
            MemberKind::For(over, body) => self.member_for(site, over, body),
            MemberKind::Promote(..) | MemberKind::Fuse(_, Some(_)) if self.names_later_node(site, member) => {
                self.scopes.keep();
                self.work.early.push((site.clone(), member, self.context.doubts));
            }
            _ => self.run_leaf(site, member),
        }
    }

    /// None if it is not known, and always while an item is checked alone.
    #[inline(never)]
    pub(super) fn static_condition(&mut self, scope: ScopeId, written: &'db ast::Expr) -> Option<bool> {
        let condition = self.condition(scope, written);
        let truth = self.constant(&condition, "this condition").filter(|_| !self.is_alone());
        if truth.is_none() {
            self.lose_statements();
        }
        truth.map(|truth| truth.is_true())
    }

    /// Whether a statement gives a new name to something that is not declared yet, or may not all be.
    #[inline(never)]
    fn names_later_node(&mut self, site: &Site, member: &'db Member) -> bool {
        let (declared, node) = match &member.kind {
            MemberKind::Promote(declared, node) => (declared, node),
            MemberKind::Fuse(operands, Some(declared)) => (declared, operands[0].as_call().0),
            _ => return false,
        };
        let (before, asked) = (self.diagnostics.len(), self.work.asked.len());
        self.each_index(site, declared, &mut |this, site, _, _| drop(this.named(site.scope, node, no_value)));
        let is_missing = self.diagnostics[before..].iter().any(|error| error.code == Code::UnknownName);
        self.retract(before);
        is_missing | (self.work.asked.drain(asked..).len() > 0)
    }

    /// Runs the statements that name what was declared after them, each as soon as it can be.
    pub(super) fn name_early_nodes(&mut self) {
        let (mut waiting, mut stuck) = (std::mem::take(&mut self.work.early), false);
        while !waiting.is_empty() {
            let before = waiting.len();
            waiting.retain(|(site, member, doubts)| {
                self.context.doubts = *doubts;
                let waits = !stuck && self.names_later_node(site, member);
                if !waits {
                    self.run_leaf(site, member);
                }
                waits
            });
            stuck = waiting.len() == before;
            // A chain that runs backwards then takes one more round, and not one for each link.
            waiting.reverse();
        }
    }

    #[inline(never)]
    fn run_leaf(&mut self, site: &Site, member: &'db Member) {
        let (scope, public) = (site.scope, member.public);
        match &member.kind {
            MemberKind::Const(constant) => {
                let entity = self.declared_constant(scope, constant);
                self.declare(scope, &constant.name, entity, public);
            }
            MemberKind::Type(name, definition) => self.local_type(scope, name, definition, public),
            MemberKind::Function(function) => {
                let inner = self.scopes.inside(scope);
                let entity = self.function(inner, function, |this, unfinished| {
                    this.declare(inner, &function.name, unfinished, false)
                });
                self.declare(scope, &function.name, entity, public);
            }
            MemberKind::Condition(name, parameters, formula) => {
                self.declare(
                    scope,
                    name,
                    super::globals::condition(scope, name, parameters, formula),
                    public,
                );
                self.postpone(member, scope, None, name.text.clone());
            }
            MemberKind::Let(statement) => {
                let value = self.let_value(scope, statement);
                let value = self.conform(value, &super::interfaces::Annotation::None, statement.value.span);
                self.bind(scope, &statement.pattern, value);
            }
            MemberKind::Place { name: declared, ty, initial } => {
                self.declare_each(site, declared, public, &mut |this, scope, name| {
                    this.place(scope, name, declared.name.span, ty.as_ref(), initial.as_ref())
                });
            }
            MemberKind::Transition(transition) => {
                self.declare_each(site, &transition.name, public, &mut |this, scope, name| {
                    let parameters = this.transition_parameters(scope, &transition.parameters);
                    let declared = this.new_transition(name, transition.name.name.span, transition.passive);
                    declared.info.parameters.get_or_init(|| parameters);
                    this.postpone(member, scope, Some(declared.clone()), Name::default());
                    Entity::Transition(declared)
                })
            }
            MemberKind::Variable { name, .. } if !site.indices.is_empty() => {
                let error = Diagnostic::new(Code::Misplaced, name.span, "a `var` cannot stand in a loop");
                self.report(error.help("give it an `array` type"));
            }
            MemberKind::Variable { name, ty, initial } => {
                let variable = self.variable(scope, name, ty, initial);
                self.declare(scope, name, variable, public);
            }
            MemberKind::Service(written) => {
                self.declare_each(site, &written.name, true, &mut |this, scope, name| {
                    let service = this.service(scope, name, written);
                    this.postpone(member, scope, Some(service.clone()), Name::default());
                    Entity::Transition(service)
                })
            }
            MemberKind::Run(declared, _) => {
                self.declare_each(site, declared, true, &mut |this, scope, name| {
                    let run = this.new_service(
                        name,
                        declared.name.span,
                        Service { role: Role::Run, result: None },
                        Vec::new(),
                    );
                    this.postpone(member, scope, Some(run.clone()), Name::default());
                    Entity::Transition(run)
                })
            }
            MemberKind::Promote(declared, node) => {
                self.declare_each(site, declared, true, &mut |this, scope, _| this.promoted(scope, node))
            }
            MemberKind::Fuse(operands, Some(declared)) => {
                self.declare_each(site, declared, public, &mut |this, scope, name| {
                    let before = this.diagnostics.len();
                    let first =
                        this.named(scope, operands[0].as_call().0, no_value).flattened().into_iter().next();
                    this.retract(before);
                    let (entity, joint) = match first {
                        Some(place @ Entity::Place(_)) => (this.brought_up(place), None),
                        Some(Entity::Unknown) if this.is_alone() => (Entity::Unknown, None),
                        _ => {
                            let joint = this.new_transition(name, declared.name.span, false);
                            (Entity::Transition(joint.clone()), Some(joint))
                        }
                    };
                    this.postpone(member, scope, joint, Name::default());
                    entity
                })
            }
            MemberKind::Property(property) => {
                self.each_index(site, &property.name, &mut |this, site, name, _| {
                    this.postpone(member, site.scope, None, name)
                })
            }
            _ => self.postpone(member, scope, None, Name::default()),
        }
    }

    fn postpone(
        &mut self,
        member: &'db Member,
        scope: ScopeId,
        transition: Option<TransitionRef>,
        name: Name,
    ) {
        self.scopes.keep();
        self.work.later.push(Later { member, scope, doubts: self.context.doubts, transition, name });
    }

    fn local_type(&mut self, scope: ScopeId, name: &ast::Name, definition: &'db ast::Expr, public: bool) {
        let ty = self.named_type(scope, name, definition);
        if let ExprKind::Enum(values) = &*definition.kind {
            for value in values
                .iter()
                .filter(|value| !self.scopes[scope].names.contains_key(&value.text))
                .collect_vec()
            {
                let constant = super::scopes::enum_value(&ty, &value.text, value.span);
                self.declare(scope, value, constant.map_or(Entity::Unknown, Entity::Term), public);
            }
        }
        self.declare(scope, name, Entity::Type(ty), public);
    }

    fn place(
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

    fn promoted(&mut self, scope: ScopeId, node: &'db ast::Expr) -> Entity<'db> {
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
    fn brought_up(&mut self, node: Entity<'db>) -> Entity<'db> {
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
