//! The statements of a module. Declarations, loops and conditions run in order; bodies and assembly
//! statements wait until everything is declared, so they may name what comes later.

use itertools::Itertools;
use pnc_assemble::components::Role;
use pnc_net::Name;
use pnc_source::{Code, Diagnostic};
use pnc_syntax::ast::{self, ExprKind, Member, MemberKind};

use super::Elaborator;
use super::entity::{Entity, Service};
use super::families::Site;
use super::scopes::{ScopeId, no_value};

impl<'db> Elaborator<'db> {
    pub(super) fn members(&mut self, site: &Site, members: &'db [Member]) {
        for member in members {
            if self.step(member.span) && self.is_allowed(member) {
                self.run_member(site, member);
            }
        }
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
                let value = self.conform(value, &super::annotations::Annotation::None, statement.value.span);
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
}
