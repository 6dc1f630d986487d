//! What could stand at the cursor. The elaborator meets the cursor as a name, so it knows the place.

use itertools::Itertools;
use pnc_net::{Name, Type};
use pnc_source::Span;
use pnc_syntax::as_name;
use pnc_syntax::ast::{MemberKind, ModuleKind};

use super::annotations::Annotation;
use super::builtins::Builtin;
use super::entity::Entity;
use super::scopes::{ScopeId, enum_value};
use super::typing::same;
use super::{Elaborator, Stage};
use crate::imports::{Global, named, scope};
use crate::meanings::{CURSOR, Candidate, Kind, Meaning};
use crate::units::{Declaration, syntax, text};

/// A name with what it stands for, and where it is declared.
type Known<'db> = (String, Entity<'db>, Span);

impl<'db> Elaborator<'db> {
    pub(super) fn is_cursor(&self, name: &str, span: Span) -> bool {
        self.is_noted(span) && name == CURSOR
    }

    /// Notes what an argument must be, if the cursor is in it.
    pub(super) fn note_demand(&mut self, span: Span, annotation: &Annotation<'db>) {
        let has_cursor = |unit| text(self.db, unit).get(span.bytes()).is_some_and(|it| it.contains(CURSOR));
        let is_wanted = self.is_noted(span) && self.subject.is_some_and(has_cursor);
        if let Some(notes) = self.notes.as_mut().filter(|_| is_wanted) {
            notes.demand = annotation.clone();
        }
    }

    pub(super) fn note_partners(&mut self, partners: impl Iterator<Item = Entity<'db>>) {
        if let Some(notes) = &mut self.notes {
            notes.partners = partners.collect();
        }
    }

    /// The cursor is met more than once, and at first some variables may be missing.
    fn offer(&mut self, candidates: Vec<Candidate>) {
        let candidates = candidates.into_iter().unique_by(|it| it.text.clone()).collect_vec();
        if let Some(notes) = self.notes.as_mut().filter(|notes| candidates.len() >= notes.candidates.len()) {
            notes.candidates = candidates;
        }
    }

    fn candidates(&self, known: Vec<Known<'db>>, expected: Option<&Type>) -> Vec<Candidate> {
        let candidate = |(text, entity, span): Known<'db>| {
            let fits = matches!(&entity, Entity::Term(term) if Some(term.ty()) == expected);
            Candidate { meaning: self.meaning(text.trim_matches('`'), &entity, span), text, fits }
        };
        known.into_iter().map(candidate).collect()
    }

    /// Offers what a bare name could be.
    pub(super) fn offer_names(&mut self, inner: ScopeId, expected: Option<&Type>) {
        let Some(notes) = &self.notes else { return };
        let (demand, is_fusing) = (notes.demand.clone(), !notes.partners.is_empty() && expected.is_none());
        let bindings = self.scopes.outwards(inner).flat_map(|id| &self.scopes[id].names);
        let mut known: Vec<Known> =
            bindings.map(|(name, it)| (as_name(name).into(), it.entity.clone(), it.span)).collect();
        let top = scope(self.db, self.scopes[inner].unit.file(self.db));
        if is_fusing {
            let inside = known.iter().flat_map(|(owner, entity, _)| {
                let members = self.members_of(entity).into_iter();
                members.map(move |(name, member, span)| (format!("{owner}.{name}"), member, span))
            });
            let inside = inside.collect_vec();
            known.retain(|(_, entity, _)| !matches!(entity, Entity::Instance(..)));
            known.extend(inside);
            known.retain(|(_, entity, _)| self.may_be_fused(entity));
            return self.offer(self.candidates(known, None));
        } else if let Annotation::Module(interface) = demand {
            for (name, global) in &top.names {
                if let Global::Item(declared) = global
                    && let MemberKind::Module(module) = syntax(self.db, declared.unit)
                    && matches!(module.kind, ModuleKind::Module | ModuleKind::Component)
                    && !module.interfaces.is_empty()
                {
                    let unknown = vec![Entity::Unknown; module.parameters.len()];
                    let applied = Entity::Module(self.applied(declared.unit, module, unknown, false));
                    known.push((as_name(name).into(), applied, declared.span));
                } else if let Global::Item(declared @ Declaration { keyword: "param", .. }) = global {
                    known.push((as_name(name).into(), self.global(declared, Span::NONE), declared.span));
                }
            }
            known.retain(
                |(_, it, _)| matches!(it, Entity::Module(module) if self.implements(module, &interface)),
            );
            return self.offer(self.candidates(known, None));
        }
        known.splice(0..0, expected.map(values_of).unwrap_or_default());
        let mut candidates = self.candidates(known, expected);
        candidates.extend(top.names.iter().map(|(name, global)| match global {
            Global::Item(declared) => item(name, declared),
            _ => plain(name, Kind::File, Span::NONE),
        }));
        candidates.extend(top.values.keys().map(|name| plain(name, Kind::EnumValue, Span::NONE)));
        let builtins =
            Builtin::names().filter_map(|it| Some((it.into(), Builtin::named(it, Span::NONE)?, Span::NONE)));
        candidates.extend(self.candidates(builtins.collect(), None));
        self.offer(candidates);
    }

    /// Offers what could follow `owner.`.
    pub(super) fn offer_members(&mut self, owner: &Entity<'db>) {
        if let Entity::Term(whole) = owner {
            return self.offer_fields(whole.ty());
        }
        let mut members = self.members_of(owner);
        members.retain(|(_, member, _)| self.may_be_fused(member));
        self.offer(self.candidates(members, None));
    }

    fn offer_fields(&mut self, record: &Type) {
        let Type::Product(product) = record.shape() else { return };
        let field = |name: &Name| Candidate {
            text: as_name(name).into(),
            meaning: self.field(record, name),
            fits: false,
        };
        self.offer(product.fields.iter().map(field).collect());
    }

    /// Offers what could follow `owner::`.
    pub(super) fn offer_qualified(&mut self, owner: &Entity<'db>) {
        match owner {
            Entity::File(file) => self.offer(named(self.db, *file).map(|it| item(&it.name, it)).collect()),
            Entity::Type(ty) => self.offer(self.candidates(values_of(ty), None)),
            _ => {}
        }
    }

    /// The members of an instance that can be named here.
    fn members_of(&mut self, owner: &Entity<'db>) -> Vec<Known<'db>> {
        let Entity::Instance(module, path, _) = owner else { return Vec::new() };
        let (scopes, sees_all) = (self.member_scopes(module), self.context.stage == Stage::Property);
        let members = scopes.iter().flatten().flat_map(|&scope| &self.scopes[scope].names);
        members
            .filter(|(_, member)| member.public || sees_all)
            .map(|(name, it)| (as_name(name).into(), it.entity.clone().seen_through(path), it.span))
            .collect()
    }

    /// Whether it could join the nodes of the `fuse` at hand, or lead to one that can.
    fn may_be_fused(&self, entity: &Entity<'db>) -> bool {
        let partners = self.notes.as_ref().map_or(&[][..], |notes| &notes.partners);
        let joins = |partner: &Entity, node: &Entity| match (partner, node) {
            (Entity::Place(one), Entity::Place(other)) => {
                one.reach != other.reach && same(&one.ty, &other.ty)
            }
            (Entity::Transition(one), Entity::Transition(other)) => one.reach != other.reach,
            (_, node) => matches!(node, Entity::Instance(..)),
        };
        partners.is_empty()
            || entity.clone().flattened().iter().any(|node| partners.iter().all(|it| joins(it, node)))
    }
}

fn values_of<'db>(ty: &Type) -> Vec<Known<'db>> {
    let Type::Class(class) = ty.shape() else { return Vec::new() };
    let value = |name: &Name| {
        Some((as_name(name).into(), Entity::Term(enum_value(ty, name, Span::NONE)?), Span::NONE))
    };
    class.values.iter().filter_map(value).collect()
}

/// An item is offered without being evaluated, as a file may see thousands.
fn item(name: &str, declared: &Declaration) -> Candidate {
    plain(name, Kind::of_item(declared.keyword), declared.span)
}

fn plain(name: &str, kind: Kind, target: Span) -> Candidate {
    Candidate { text: as_name(name).into(), meaning: Meaning::plain(kind, target), fits: false }
}
