//! `a.b`, `a::b` and `a[i]`, and the slots through which a module refers to the nodes that they name.

use pnc_assemble::{ChildId, PlaceSlot, TransitionSlot};
use pnc_net::{Expr, LabelId, Op, PlaceId, Type};
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast::{self, ExprKind};

use super::entity::{Entity, PlaceRef, TransitionRef, unknown};
use super::modules::Work;
use super::scopes::{ScopeId, Wanted, enum_value, no_value};
use super::{Elaborator, Stage};
use crate::imports::{named, no_such_item};

const ONLY_PUBLIC: &str = "only `pub` nodes can be assembled; checks see them all";

impl<'db> Entity<'db> {
    /// The places that it names, if it names nothing else.
    pub(super) fn into_places(self) -> Option<Vec<PlaceRef>> {
        let known = self.flattened().into_iter().filter(|entity| !entity.is_unknown());
        known.map(|entity| if let Entity::Place(place) = entity { Some(place) } else { None }).collect()
    }
}

impl<'db> Elaborator<'db> {
    /// What a path names. A bare name is looked for among the things that are `wanted` first.
    pub(super) fn named(&mut self, scope: ScopeId, path: &'db ast::Expr, wanted: Wanted) -> Entity<'db> {
        match path.name() {
            Some(name) => self.resolve(scope, name, path.span, None, wanted),
            None => self.entity(scope, path, None),
        }
    }

    /// The places that a path names. None if it is in error or not known.
    pub(super) fn places(&mut self, scope: ScopeId, path: &'db ast::Expr) -> Option<Vec<PlaceRef>> {
        self.nodes(scope, path, "a place", |node| if let Entity::Place(it) = node { Some(it) } else { None })
    }

    pub(super) fn transitions(&mut self, scope: ScopeId, path: &'db ast::Expr) -> Option<Vec<TransitionRef>> {
        let found = self.nodes(scope, path, "a transition", |node| {
            if let Entity::Transition(it) = node { Some(it) } else { None }
        })?;
        let is_edit = self.context.stage != Stage::Property;
        (!is_edit || !found.iter().any(|it| self.is_refused(it, path.span))).then_some(found)
    }

    fn nodes<Node: Clone>(
        &mut self,
        scope: ScopeId,
        path: &'db ast::Expr,
        wanted: &str,
        as_node: for<'a> fn(&'a Entity) -> Option<&'a Node>,
    ) -> Option<Vec<Node>> {
        let entities = self.named(scope, path, no_value).flattened();
        if let Some(other) = entities.iter().find(|entity| as_node(entity).is_none()) {
            self.wrong_kind(other, wanted, path.span);
        }
        entities.iter().map(|entity| as_node(entity).cloned()).collect()
    }

    pub(super) fn place_slot(&mut self, place: &PlaceRef) -> PlaceId {
        let Some(work) = self.reach_into(&place.reach.through) else { return place.reach.slot };
        *work.place_slots.entry(place.reach.clone()).or_insert_with(|| {
            work.module.places.push(PlaceSlot::Inner(place.reach.clone()));
            PlaceId::at(work.module.places.len() - 1)
        })
    }

    pub(super) fn transition_slot(&mut self, transition: &TransitionRef) -> LabelId {
        let Some(work) = self.reach_into(&transition.reach.through) else { return transition.reach.slot };
        *work.transition_slots.entry(transition.reach.clone()).or_insert_with(|| {
            work.module.transitions.push(TransitionSlot::Inner(transition.reach.clone()));
            LabelId::at(work.module.transitions.len() - 1)
        })
    }

    /// The module at hand, if a path leads into one of its instances. A property connects nothing.
    fn reach_into(&mut self, path: &[ChildId]) -> Option<&mut Work<'db>> {
        if self.context.stage != Stage::Property {
            self.work.connect(path);
        }
        (!path.is_empty()).then_some(&mut self.work)
    }

    pub(super) fn qualified(
        &mut self,
        scope: ScopeId,
        owner: &'db ast::Expr,
        name: &ast::Name,
    ) -> Entity<'db> {
        match self.entity(scope, owner, None) {
            owner if self.is_cursor(&name.text, name.span) => {
                self.offer_qualified(&owner);
                Entity::Unknown
            }
            Entity::File(file) => match named(self.db, file).find(|declared| declared.name == name.text) {
                Some(declared) => {
                    let item = self.global(declared, name.span);
                    self.note_entity(name.span, &name.text, &item, declared.span);
                    item
                }
                None => self.refuse(no_such_item(self.db, file, name)),
            },
            Entity::Type(ref ty) if let Type::Class(class) = ty.shape() => {
                match enum_value(ty, &name.text, owner.span.to(name.span)) {
                    Some(value) => {
                        let value = Entity::Term(value);
                        self.note_entity(name.span, &name.text, &value, Span::NONE);
                        value
                    }
                    None => self.refuse(
                        Diagnostic::new(
                            Code::UnknownName,
                            name.span,
                            format!("`{ty}` has no value `{}`", name.text),
                        )
                        .suggest(&name.text, &class.values),
                    ),
                }
            }
            Entity::Template(unit, syntax) if let Some(imported) = crate::foreign::net_of(self.db, unit) => {
                let found = imported
                    .types
                    .iter()
                    .find(|(own, _)| *own == name.text)
                    .map(|(_, ty)| Entity::Type(ty.clone()));
                found.unwrap_or_else(|| {
                    let error = Diagnostic::new(
                        Code::UnknownName,
                        name.span,
                        format!("`{}` has no type `{}`", syntax.name.text, name.text),
                    );
                    self.refuse(error.suggest(&name.text, imported.types.iter().map(|(own, _)| own)))
                })
            }
            Entity::Type(ty) if *ty.shape() == Type::Any => Entity::Unknown,
            other => self.wrong_kind(&other, "an enum or a file", owner.span),
        }
    }

    pub(super) fn member(
        &mut self,
        scope: ScopeId,
        owner: &'db ast::Expr,
        name: &ast::Name,
        span: Span,
    ) -> Entity<'db> {
        if name.text == "_" || super::queries::is_wildcard_step(owner) {
            return self.selection(scope, owner, name, span);
        }
        let owner_entity = self.entity(scope, owner, None);
        if let Entity::Family(family, _) = &owner_entity {
            let (family, member) = (family.borrow().name.clone(), &name.text);
            let error = Diagnostic::new(Code::WrongKind, owner.span, format!("`{family}` is a family"));
            return self
                .refuse(error.help(format!(
                    "write `{family}[0].{member}` for one, or `{family}[_].{member}` for all"
                )));
        }
        self.member_of(owner_entity, name, span)
    }

    pub(super) fn member_of(&mut self, owner: Entity<'db>, name: &ast::Name, span: Span) -> Entity<'db> {
        match owner {
            Entity::Term(_) | Entity::Instance(..) if self.is_cursor(&name.text, name.span) => {
                self.offer_members(&owner);
                Entity::Unknown
            }
            Entity::Term(whole) => Entity::Term(match self.field_position(whole.ty(), name) {
                Some(position) => Expr::new(
                    Op::Field(position),
                    vec![whole.clone()],
                    whole.ty().part(position).clone(),
                    span,
                ),
                None => unknown(Type::Any, span),
            }),
            Entity::Transition(service) if name.text == "result" && service.role().is_some() => {
                self.last_result(&service, name, span)
            }
            Entity::List(owners) => {
                Entity::List(owners.into_iter().map(|owner| self.member_of(owner, name, span)).collect())
            }
            Entity::Instance(_, path, Some(barrier)) if self.context.stage != Stage::Property => {
                let error = Diagnostic::new(
                    Code::Private,
                    span,
                    format!("`{}` is private", self.instance_name(&path)),
                );
                let error = error.label(barrier, "this instance is not `pub`").help(ONLY_PUBLIC);
                self.refuse(self.offer_pub(error, barrier))
            }
            Entity::Instance(module, path, _) => {
                let Some(scopes) = self.member_scopes(&module) else { return Entity::Unknown };
                let sees_all = self.context.stage == Stage::Property;
                let error = match scopes.iter().find_map(|&scope| self.scopes[scope].names.get(&name.text)) {
                    Some(member) if member.public || sees_all => {
                        let (entity, declared) = (member.entity.clone().seen_through(&path), member.span);
                        self.note_entity(name.span, &name.text, &entity, declared);
                        return match entity {
                            Entity::Term(constant) => Entity::Term(constant.at(span)),
                            Entity::Variable(variable) => Entity::Term(self.value_of(&variable, span)),
                            node => node,
                        };
                    }
                    Some(member) => {
                        let (entity, declared) = (member.entity.clone(), member.span);
                        self.note_entity(name.span, &name.text, &entity, declared);
                        let message = format!("`{}` is private to `{}`", name.text, module.name());
                        let error = Diagnostic::new(Code::Private, name.span, message);
                        self.offer_pub(error.label(declared, "declared here").help(ONLY_PUBLIC), declared)
                    }
                    None if (module.opaque && sees_all) || self.may_be_lost(module.unit, &name.text) => {
                        return Entity::Unknown;
                    }
                    None => Diagnostic::new(
                        Code::UnknownName,
                        name.span,
                        format!("`{}` has no `{}`", module.name(), name.text),
                    )
                    .suggest(&name.text, scopes.iter().flat_map(|&scope| self.scopes[scope].names.keys())),
                };
                self.refuse(error)
            }
            other => self.wrong_kind(&other, "an instance or a record", span),
        }
    }

    /// Adds the fix that makes the node declared at `declared` public.
    pub(super) fn offer_pub(&self, error: Diagnostic, declared: Span) -> Diagnostic {
        let statement = crate::statement_at(self.db, declared);
        match statement.and_then(|it| Some((it.span, &it.node().filter(|_| !it.public)?.name.text))) {
            Some((span, name)) => {
                error.fix(format!("Make `{name}` public"), Span { end: span.start, ..span }, "pub ")
            }
            None => error,
        }
    }

    pub(super) fn field_position(&mut self, ty: &Type, name: &ast::Name) -> Option<usize> {
        self.note_field(ty, name);
        let error =
            Diagnostic::new(Code::UnknownName, name.span, format!("`{ty}` has no field `{}`", name.text));
        match ty.shape() {
            Type::Any => {}
            Type::Product(product) => {
                let by_number = name.text.parse().ok().filter(|&position| position < product.parts.len());
                match by_number.or_else(|| product.fields.iter().position(|field| *field == name.text)) {
                    Some(position) => return Some(position),
                    None => self.report(error.suggest(&name.text, &product.fields)),
                }
            }
            _ => self.report(error),
        }
        None
    }

    pub(super) fn index_type(&mut self, ty: &Type, span: Span) -> Type {
        match ty.shape() {
            Type::List(..) => return Type::Int,
            Type::Array(index, _) => return Type::clone(index),
            Type::Any => {}
            _ => self.error(Code::NoSuchOperation, span, format!("`{ty}` is neither a list nor an array")),
        }
        Type::Any
    }

    pub(super) fn index(
        &mut self,
        scope: ScopeId,
        base: &'db ast::Expr,
        indices: &'db [ast::Expr],
        span: Span,
    ) -> Entity<'db> {
        // Inside the loop that declares a family, its bare name means the member at hand.
        let indexed: Wanted =
            |entity| !matches!(entity, Entity::Place(_) | Entity::Transition(_) | Entity::Instance(..));
        let base_entity = match self.named(scope, base, indexed) {
            Entity::Variable(variable) => Entity::Term(self.value_of(&variable, base.span)),
            other => other,
        };
        self.index_of(scope, base_entity, indices, span)
    }

    pub(super) fn index_of(
        &mut self,
        scope: ScopeId,
        base: Entity<'db>,
        indices: &'db [ast::Expr],
        span: Span,
    ) -> Entity<'db> {
        match (base, indices) {
            (Entity::Family(family, path), _) => {
                self.family_member(scope, &family, indices, span).seen_through(&path)
            }
            (Entity::List(items), _)
                if items.iter().all(|item| matches!(item, Entity::Family(..)))
                    && (!items.is_empty()
                        || indices.iter().any(|index| *index.kind == ExprKind::Wildcard)) =>
            {
                Entity::List(
                    items.into_iter().map(|family| self.index_of(scope, family, indices, span)).collect(),
                )
            }
            (Entity::List(items), [index]) => {
                match self.position_among(scope, index, items.len() as u64, "this list") {
                    Some(position) => items[position as usize].clone(),
                    None => Entity::Unknown,
                }
            }
            (Entity::Type(ty), [index]) if matches!(ty.shape(), Type::Class(_) | Type::Any) => {
                let position =
                    self.position_among(scope, index, ty.size().unwrap_or(u64::MAX), &format!("`{ty}`"));
                Entity::Term(
                    position.filter(|_| ty.size().is_some()).map_or(unknown(ty.clone(), span), |position| {
                        Expr::constant(position.into(), ty.clone(), span)
                    }),
                )
            }
            (Entity::Term(whole), _) => Entity::Term(indices.iter().fold(whole, |whole, index| {
                let index_type = self.index_type(whole.ty(), span);
                let index = self.typed(scope, index, &index_type);
                Expr::new(Op::Index, vec![whole.clone(), index], whole.ty().item().clone(), span)
            })),
            (other, _) => {
                indices
                    .iter()
                    .filter(|index| *index.kind != ExprKind::Wildcard)
                    .for_each(|index| drop(self.term(scope, index, Some(&Type::Any))));
                self.wrong_kind(&other, "a family, a list, an array or a symmetric type", span)
            }
        }
    }

    fn position_among(
        &mut self,
        scope: ScopeId,
        index: &'db ast::Expr,
        length: u64,
        what: &str,
    ) -> Option<u64> {
        let position = self.natural(scope, index)?;
        if position >= length && !self.is_alone() {
            self.error(
                Code::Evaluation,
                index.span,
                format!("{what} has no item {position}, as it has only {length}"),
            );
        }
        (position < length).then_some(position)
    }
}
