//! The interfaces of a module, and whether it keeps their promises.

use std::rc::Rc;

use itertools::Itertools;
use pnc_assemble::components::Role;
use pnc_net::{Type, Variable};
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::as_name;
use rustc_hash::FxHashSet;

use super::Elaborator;
use super::annotations::Annotation;
use super::entity::{Applied, Entity, Key};
use super::modules::Shape;
use super::services::same_types;
use super::typing::same;

impl<'db> Elaborator<'db> {
    /// The interfaces that a module names, and those that they name in turn.
    pub(super) fn interfaces_of(&mut self, module: &Rc<Applied<'db>>) -> Vec<Rc<Applied<'db>>> {
        let (mut found, mut seen) = (Vec::new(), FxHashSet::default());
        // Each with the items that have led to it. A cycle among those is reported where they are checked.
        let mut pending = vec![(module.clone(), Vec::new())];
        while let Some((next, way)) = pending.pop() {
            let scope = self.argument_scope(&next);
            for written in &next.syntax.interfaces {
                match self.elsewhere(next.unit, |this| this.annotation(scope, written)) {
                    Annotation::Module(interface) if interface.unit == module.unit => {
                        self.error(
                            Code::Circular,
                            module.syntax.name.span,
                            format!("`{}` extends itself", module.name()),
                        );
                    }
                    Annotation::Module(interface)
                        if !way.contains(&interface.unit)
                            && seen.insert(Rc::as_ptr(&interface))
                            && self.step(written.span) =>
                    {
                        found.push(interface.clone());
                        let further = [&way[..], &[interface.unit]].concat();
                        pending.push((interface, further));
                    }
                    Annotation::None | Annotation::Module(_) | Annotation::Value(Type::Any) => {}
                    _ => self.elsewhere(next.unit, |this| {
                        this.error(Code::WrongKind, written.span, "expected an interface")
                    }),
                }
            }
        }
        found
    }

    pub(super) fn implements(&mut self, module: &Rc<Applied<'db>>, wanted: &Applied<'db>) -> bool {
        let agrees = |(ours, theirs): (&Entity, &Entity)| match (ours, theirs) {
            (Entity::Type(ours), Entity::Type(theirs)) => same(ours, theirs),
            _ => [Key::of(ours), Key::of(theirs)].into_iter().filter(|key| *key != Key::Unknown).all_equal(),
        };
        let is_wanted = |own: &Applied| {
            own.unit == wanted.unit && own.arguments.iter().zip(&wanted.arguments).all(agrees)
        };
        is_wanted(module) || self.interfaces_of(module).iter().any(|own| is_wanted(own))
    }

    pub(super) fn check_interfaces(&mut self, module: &Rc<Applied<'db>>, shape: &Shape) {
        for interface in self.interfaces_of(module) {
            self.note_implementation(module.syntax.name.span, interface.syntax.name.span);
            let Some(demands) = self.shape(&interface).filter(|_| !module.is_interface()) else { continue };
            let demanded = self.scopes[demands.scope]
                .names
                .iter()
                .filter(|(_, it)| matches!(it.entity, Entity::Place(_) | Entity::Transition(_)));
            let (mut missing, mut errors, mut stubs, mut kept) =
                (Vec::new(), Vec::new(), String::new(), Vec::new());
            for (name, demand) in demanded {
                let wanted = declaration(name, &demand.entity);
                let broken = |span, message| {
                    Diagnostic::new(Code::Interface, span, message)
                        .label(demand.span, "the interface asks for it here")
                };
                let own = self.scopes[shape.scope].names.get(name);
                kept.extend(own.map(|own| (own.span, demand.span)));
                match own {
                    None if self.may_be_lost(module.unit, name) => {}
                    None => {
                        let head = declared_with(&as_name(name), &demand.entity, |ty| self.spelled(ty));
                        stubs += &match &demand.entity {
                            Entity::Transition(node) if node.role() == Some(Role::Provides) => {
                                format!("    {head} {{}}\n")
                            }
                            Entity::Transition(node) if node.role().is_some() => format!("    {head};\n"),
                            Entity::Transition(_) => format!("    pub {head} {{}}\n"),
                            _ => format!("    pub {head};\n"),
                        };
                        missing.push((name.clone(), wanted, demand.span))
                    }
                    Some(own) if !provides(&own.entity, &demand.entity) => {
                        errors.push(broken(own.span, format!("`{}` asks for `{wanted}`", interface.name())));
                    }
                    Some(own) if !own.public => {
                        let message =
                            format!("`{name}` must be `pub`, as it is part of `{}`", interface.name());
                        errors.push(self.offer_pub(broken(own.span, message), own.span))
                    }
                    Some(_) => {}
                }
            }
            if !missing.is_empty() {
                let names = missing.iter().map(|(name, ..)| format!("`{name}`")).join(", ");
                let message =
                    format!("`{}` lacks {names}, which `{}` asks for", module.name(), interface.name());
                let span = module
                    .syntax
                    .interfaces
                    .iter()
                    .find(|it| it.as_call().0.name() == Some(interface.name()))
                    .map_or(module.syntax.name.span, |it| it.span);
                let error = Diagnostic::new(Code::Interface, span, message);
                let error =
                    missing.iter().fold(error, |error, (.., span)| error.label(*span, "asked for here"));
                let written = crate::units::text(self.db, module.unit);
                let error = match written.strip_suffix('}') {
                    Some(body) => {
                        let end = Span::new(span.unit, body.len()..body.len());
                        let newline = if body.ends_with('\n') { "" } else { "\n" };
                        error.fix(
                            format!("Add what `{}` asks for", interface.name()),
                            end,
                            newline.to_owned() + &stubs,
                        )
                    }
                    None => error,
                };
                errors.push(error.help(format!(
                    "add {}",
                    missing.iter().map(|(_, wanted, _)| format!("`pub {wanted}`")).join(" and ")
                )));
            }
            errors.into_iter().for_each(|error| self.report(error));
            kept.into_iter().for_each(|(own, demand)| self.note_implementation(own, demand));
        }
    }
}

fn provides(own: &Entity, demand: &Entity) -> bool {
    match (own, demand) {
        (Entity::Place(own), Entity::Place(demand)) => same(&own.ty, &demand.ty),
        (Entity::Transition(own), Entity::Transition(demand)) => {
            let is_known = [own, demand].iter().all(|it| it.info.parameters.get().is_some());
            (own.role(), own.result().is_some()) == (demand.role(), demand.result().is_some())
                && (!is_known || same_types(own, demand))
        }
        _ => own.is_unknown(),
    }
}

/// A place or the head of a transition, as it would be declared.
pub(super) fn declaration(name: &str, node: &Entity) -> String {
    declared_with(name, node, Type::to_string)
}

fn declared_with(name: &str, node: &Entity, spelled: impl Fn(&Type) -> String) -> String {
    let parameter = |parameter: &Variable| format!("{}: {}", parameter.name, spelled(&parameter.ty));
    match node {
        Entity::Place(place) if place.ty == Type::Unit => format!("place {name}"),
        Entity::Place(place) => format!("place {name}: {}", spelled(&place.ty)),
        Entity::Transition(service) if let Some(role) = service.role() => {
            let parameters = service.info.parameters.get().into_iter().flatten().map(parameter).join(", ");
            let result = service.result().map(|ty| format!(" -> {}", spelled(ty))).unwrap_or_default();
            format!("{} {name}({parameters}){result}", format!("{role:?}").to_lowercase())
        }
        Entity::Transition(transition)
            if let Some(parameters @ [_, ..]) = transition.info.parameters.get().map(Vec::as_slice) =>
        {
            format!("transition {name}({})", parameters.iter().map(parameter).join(", "))
        }
        _ => format!("transition {name}"),
    }
}
