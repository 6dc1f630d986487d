//! The harness of a `test`: an instance of its component, a provider for each `mock`, and one `run` block
//! with all that it expects.

use std::rc::Rc;

use itertools::Itertools;
use pnc_assemble::components::{Action, Clause, Link, Role, Statement, Target};
use pnc_assemble::{Edit, Harness, Init};
use pnc_net::{Bag, Expr, Type, Variable};
use pnc_source::{Code, Span, counted};
use pnc_syntax::ast::{self, ExprKind, MemberKind, ModuleKind};

use super::entity::{Applied, Entity, Service, TransitionRef, unknown};
use super::postponed::Later;
use super::scopes::{ScopeId, anything, no_value};
use super::{Elaborator, Stage};
use crate::Unit;
use crate::imports::{Global, scope};
use crate::scenario::Inputs;
use crate::units::{syntax, text};

impl<'db> Elaborator<'db> {
    /// A test with the values of the case at hand.
    pub(super) fn applied_test(
        &mut self,
        unit: Unit,
        test: &'db ast::Module,
        inputs: &Inputs,
    ) -> Rc<Applied<'db>> {
        let scope = self.scopes.top(unit);
        let argument = |(position, ty): (usize, Type)| match inputs {
            Inputs::Given(values) => Entity::Term(Expr::constant(values[position].clone(), ty, Span::NONE)),
            Inputs::Open => Entity::Term(unknown(ty, Span::NONE)),
        };
        let arguments = self.input_types(scope, test).into_iter().enumerate().map(argument).collect_vec();
        let shown =
            test.parameters.iter().zip(&arguments).map(|(it, value)| (it.name.text.clone(), value.show()));
        self.case = shown.collect();
        self.applied(unit, test, arguments, false)
    }

    fn has_open_inputs(&self) -> bool {
        self.overrides.is_some_and(|overrides| matches!(overrides.inputs, Some(Inputs::Open)))
    }

    /// Comes before the statements of a test.
    #[inline(never)]
    pub(super) fn start_test(&mut self, test: &'db ast::Module, subject: &'db ast::Expr) {
        let (scope, mut inputs) = (self.work.scope, Vec::new());
        for parameter in test.parameters.iter().filter(|_| self.has_open_inputs()).collect_vec() {
            let ty = self.finite_type(scope, &parameter.ty);
            let input = self.new_component_variable(&parameter.name, ty, Bag::default());
            inputs.push(input.reach.slot);
            self.scopes
                .binding_mut(scope, &parameter.name.text)
                .into_iter()
                .for_each(|it| it.entity = Entity::Variable(input.clone()));
        }
        self.work.module.harness = Some(Harness { subject: String::new(), inputs, hints: Vec::new() });
        let name = subject.as_call().0.name().cloned().unwrap_or("subject".into());
        let instance = self.instance(scope, name, subject.span, subject, true);
        if let (Entity::Instance(module, ..), Some(harness)) = (&instance, &mut self.work.module.harness) {
            harness.subject = module.show();
        }
        match &instance {
            Entity::Instance(module, ..) if module.syntax.kind != ModuleKind::Component && !module.opaque => {
                self.error(Code::WrongKind, subject.span, "expected a component, found a module")
            }
            _ => self.work.subject = Some(instance),
        }
    }

    /// A member of the component under test, private or not.
    fn of_subject(&mut self) -> Vec<(ast::Name, Entity<'db>)> {
        let Some(Entity::Instance(module, path, _)) = self.work.subject.clone() else { return Vec::new() };
        let scopes = self.member_scopes(&module).unwrap_or_default();
        let members = scopes.iter().flat_map(|&scope| &self.scopes[scope].names);
        members
            .map(|(text, it)| {
                (ast::Name { text: text.clone(), span: it.span }, it.entity.clone().seen_through(&path))
            })
            .collect()
    }

    /// Lets a test name the members of its component, unless it has such a name itself.
    pub(super) fn adopt_members(&mut self) {
        for (name, entity) in self.of_subject() {
            if self.peek(self.work.scope, &name.text, anything).is_none() {
                self.declare(self.work.scope, &name, entity, false);
            }
        }
    }

    /// What a `given` or a `mock` is about. The component's names come before the test's own here.
    fn addressee(&mut self, scope: ScopeId, path: &'db ast::Expr) -> Entity<'db> {
        let member = |members: Vec<(ast::Name, Entity<'db>)>, name: &str| {
            members.into_iter().find(|(own, _)| own.text == name)
        };
        let (found, named) = match &*path.kind {
            ExprKind::Name(name) => (member(self.of_subject(), name), path.span),
            ExprKind::Member(owner, name) => {
                let owner = self.in_context(Stage::Property, |this| this.entity(scope, owner, None));
                let subject = self.work.subject.replace(owner);
                let found = member(self.of_subject(), &name.text);
                self.work.subject = subject;
                (found, name.span)
            }
            _ => (None, path.span),
        };
        match found {
            Some((declared, entity)) => {
                self.note_entity(named, &declared.text, &entity, declared.span);
                entity
            }
            None => self.in_context(Stage::Property, |this| this.named(scope, path, no_value)),
        }
    }

    /// Elaborates the `given`s, `mock`s and `expect`s.
    pub(super) fn finish_test(&mut self, statements: &[Later<'db>]) {
        let (Some(test), Some(Entity::Instance(..))) = (self.work.syntax, &self.work.subject) else {
            self.gaps.statement |= self.work.module.harness.is_some();
            return;
        };
        for node in self.of_subject().into_iter().flat_map(|(_, member)| member.flattened()) {
            match node {
                Entity::Transition(run) if run.role() == Some(Role::Run) => {
                    let removal = Edit::RemoveTransition(self.transition_slot(&run));
                    self.work.module.edits.push((removal, test.name.span));
                }
                Entity::Transition(needed) if matches!(needed.role(), Some(Role::Requires | Role::Sends)) => {
                    self.add_hint(&needed)
                }
                _ => {}
            }
        }
        for later in statements {
            if let MemberKind::Mock(written, value) = &later.member.kind {
                self.context.doubts = later.doubts;
                self.gaps.statement |=
                    self.mock(later.scope, written, value.as_ref(), later.member.span).is_none();
            }
        }
        if !ast::Member::nested(&test.members)
            .iter()
            .any(|it| matches!(it.kind, MemberKind::Expect(_) | MemberKind::Error))
        {
            self.error(Code::Misplaced, test.name.span, "this test has no `expect`");
        }
        let run = self.new_service(
            test.name.text.clone(),
            test.name.span,
            Service { role: Role::Run, result: None },
            Vec::new(),
        );
        self.routine(self.work.scope, &run, |this, _| {
            let (mut givens, mut body) = (Vec::new(), Vec::new());
            for later in statements {
                this.context.doubts = later.doubts;
                match &later.member.kind {
                    MemberKind::Given(path, value) => {
                        givens.extend(this.given(later.scope, path, value, later.member.span))
                    }
                    MemberKind::Expect(written) => this.expectation(later.scope, written, &mut body),
                    _ => {}
                }
            }
            [givens, body].concat()
        });
    }

    /// While the inputs are open, it is a statement.
    fn given(
        &mut self,
        scope: ScopeId,
        path: &'db ast::Expr,
        written: &'db ast::Expr,
        span: Span,
    ) -> Option<Statement> {
        let (place, marking) = match self.addressee(scope, path) {
            Entity::Variable(variable) if self.has_open_inputs() => {
                let value = self.typed(scope, written, &variable.ty);
                return Some(Statement {
                    action: Action::Assign(Target::Variable(self.place_slot(&variable)), value),
                    span,
                });
            }
            Entity::Variable(variable) => {
                let marking =
                    self.in_context(Stage::Script, |this| this.initial_value(scope, written, &variable.ty));
                (variable, marking)
            }
            Entity::Place(place) => {
                let marking = self.in_context(Stage::Script, |this| this.marking(scope, written, &place.ty));
                (place, marking)
            }
            other => {
                self.wrong_kind(&other, "a variable or a place", path.span);
                self.gaps.statement = true;
                return None;
            }
        };
        let place = self.place_slot(&place);
        self.work.module.inits.push(Init { place, marking, span });
        None
    }

    fn expectation(&mut self, scope: ScopeId, written: &'db ast::Expr, body: &mut Vec<Statement>) {
        self.make_calls(scope, written, body);
        let (path, arguments) = written.as_call();
        // All that is expected of a service with no result is that it returns.
        if arguments.is_none() || self.callee(scope, path).is_none_or(|service| service.result().is_some()) {
            let clause = Clause { name: None, condition: self.condition(scope, written), span: written.span };
            body.push(Statement { action: Action::Assert(clause), span: written.span });
        }
    }

    fn mock(
        &mut self,
        scope: ScopeId,
        written: &'db ast::Expr,
        value: Option<&'db ast::Expr>,
        span: Span,
    ) -> Option<()> {
        let (path, names) = written.as_call();
        let needed = match self.addressee(scope, path) {
            Entity::Transition(needed) if matches!(needed.role(), Some(Role::Requires | Role::Sends)) => {
                needed
            }
            other => {
                self.wrong_kind(&other, "a required service", path.span);
                return None;
            }
        };
        let own = needed.info.parameters.get()?;
        let is_name = |argument: &ast::Argument| {
            argument.name.is_none()
                && (argument.value.name().is_some() || *argument.value.kind == ExprKind::Wildcard)
        };
        if names.is_some_and(|names| names.len() != own.len() || !names.iter().all(is_name)) {
            self.error(
                Code::Arguments,
                written.span,
                format!("expected {} in the brackets", counted(own.len(), "name")),
            );
            return None;
        }
        let parameter = |(position, own): (usize, &Variable)| {
            let written = names.map(|names| &names[position].value);
            Variable {
                name: written.and_then(ast::Expr::name).cloned().unwrap_or_default(),
                span: written.map_or(span, |it| it.span),
                ..own.clone()
            }
        };
        let service = Service { role: Role::Provides, result: needed.result().cloned() };
        let mock = self.new_service(
            format!("mock {}", needed.info.name).into(),
            span,
            service,
            own.iter().enumerate().map(parameter).collect(),
        );
        self.routine(scope, &mock, |this, scope| {
            let mut body = Vec::new();
            let action = Action::Return(this.return_value(scope, value, span, &mut body));
            [body, vec![Statement { action, span }]].concat()
        });
        let link = Link::Service(self.transition_slot(&needed), Some(self.transition_slot(&mock)));
        self.work.module.links.push((link, span));
        Some(())
    }

    /// Notes which components in sight provide a service whose types are written alike.
    fn add_hint(&mut self, needed: &TransitionRef) {
        let (db, Some(Entity::Instance(subject, ..))) = (self.db, &self.work.subject) else { return };
        let services = |unit: Unit| {
            let members =
                if let MemberKind::Module(module) = syntax(db, unit) { &module.members[..] } else { &[] };
            ast::Member::nested(members).into_iter().filter_map(|it| {
                if let MemberKind::Service(service) = &it.kind { Some(service) } else { None }
            })
        };
        let signature = |unit: Unit, service: &'db ast::Service| {
            let written = |ty: &ast::Expr| text(db, unit).get(ty.span.bytes());
            (
                service.parameters.iter().map(|it| written(&it.ty)).collect_vec(),
                service.result.as_ref().map(written),
            )
        };
        let wanted = services(subject.unit)
            .find(|it| it.name.name.text == needed.info.name)
            .map(|it| signature(subject.unit, it));
        let files = [self.scopes[self.work.scope].unit.file(db), subject.unit.file(db)];
        let components =
            files.iter().flat_map(|&file| scope(db, file).names.values()).filter_map(|global| match global {
                Global::Item(declared) if declared.keyword == "component" => Some(declared),
                _ => None,
            });
        let providers = components.flat_map(|declared| {
            let fitting = services(declared.unit)
                .filter(|it| it.body.is_some() && Some(signature(declared.unit, it)) == wanted);
            fitting
                .map(|service| format!("`{}` of `{}`", service.name.name.text, declared.name))
                .collect_vec()
        });
        let providers = providers.sorted().dedup().collect();
        let hint = (self.transition_slot(needed), providers);
        self.work.module.harness.as_mut().expect("it is a test").hints.push(hint);
    }
}
