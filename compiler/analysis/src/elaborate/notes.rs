//! Notes for the editor on what each name means. They are taken only while an item is indexed.

use std::collections::BTreeMap;

use itertools::Itertools;
use pnc_net::{Name, Type};
use pnc_source::Span;
use pnc_syntax::Token;
use pnc_syntax::ast::{self, MemberKind, ModuleKind, Use};

use super::Elaborator;
use super::annotations::Annotation;
use super::entity::Entity;
use super::scopes::anything;
use crate::imports::{Global, scope};
use crate::meanings::{Candidate, Index, Kind, Meaning, Mention};
use crate::units::{syntax, text};
use crate::{Db, Unit};

pub(super) struct Notes<'db> {
    unit: Unit,
    /// Names are looked up more than once, and the last time counts.
    mentions: BTreeMap<Span, Meaning>,
    /// The first declaration of the family that each later one adds to.
    families: BTreeMap<Span, Span>,
    pub implementations: Vec<(Span, Span)>,
    pub candidates: Vec<Candidate>,
    /// What the argument around the cursor must be.
    pub demand: Annotation<'db>,
    /// The nodes that the `fuse` at hand has named so far.
    pub partners: Vec<Entity<'db>>,
}

impl<'db> Elaborator<'db> {
    pub fn take_notes(db: &'db dyn Db, unit: Unit) -> Index {
        let mut elaborator = Elaborator::new(db, None, Some(unit));
        let (mentions, families, implementations, candidates, partners) = Default::default();
        let demand = Annotation::None;
        elaborator.notes =
            Some(Box::new(Notes { unit, mentions, families, implementations, candidates, demand, partners }));
        elaborator.check_item(unit);
        if let MemberKind::Use(import) = syntax(db, unit) {
            elaborator.note_import(unit, import);
        }
        let notes = elaborator.notes.expect("they were just begun");
        let mention = |(span, meaning): (Span, Meaning)| {
            let target = notes.families.get(&meaning.target).copied().unwrap_or(meaning.target);
            Mention { span, meaning: Meaning { target, ..meaning } }
        };
        let mentions = notes.mentions.into_iter().map(mention).collect();
        Index { mentions, implementations: notes.implementations, candidates: notes.candidates }
    }

    /// Whether notes are wanted on this stretch of text.
    pub(super) fn is_noted(&self, span: Span) -> bool {
        self.notes.as_ref().is_some_and(|notes| notes.unit.id(self.db) == span.unit && !self.work.outline)
    }

    pub(super) fn note(&mut self, span: Span, name: &str, meaning: impl FnOnce(&Self) -> Meaning) {
        let is_written =
            |unit| text(self.db, unit).get(span.bytes()).is_some_and(|it| it.trim_matches('`') == name);
        if self.is_noted(span) && self.subject.is_some_and(is_written) {
            let meaning = meaning(self);
            self.notes.as_mut().map(|notes| notes.mentions.insert(span, meaning));
        }
    }

    pub(super) fn note_entity(&mut self, span: Span, name: &str, entity: &Entity<'db>, target: Span) {
        self.note(span, name, |this| this.meaning(name, entity, target));
    }

    /// Notes a name that was found at the top of a file.
    pub(super) fn note_global(&mut self, from: Unit, span: Span, name: &str, entity: &Entity<'db>) {
        self.note(span, name, |this| match scope(this.db, from.file(this.db)).names.get(name) {
            Some(Global::Item(declared)) => this.meaning(name, entity, declared.span),
            _ => this.meaning(name, entity, Span::NONE),
        });
    }

    /// Notes a declaration of a family's member. Several may add to one family, and all go by the first.
    pub(super) fn note_member(&mut self, name: &ast::Name, member: &Entity<'db>) {
        if !self.is_noted(name.span) {
            return;
        }
        let family = self.scopes[self.work.scope].names.get(&name.text).map_or(name.span, |it| it.span);
        self.note_entity(name.span, &name.text, member, family);
        self.notes.as_mut().map(|notes| notes.families.insert(name.span, family));
    }

    /// Notes the arguments that are given by name. `callee` is the name in the callee's declaration.
    pub(super) fn note_arguments(&mut self, callee: Span, arguments: &[ast::Argument]) {
        for name in arguments.iter().filter_map(|argument| argument.name.as_ref()) {
            self.note(name.span, &name.text, |this| {
                Meaning::plain(Kind::Constant, this.declared_after(callee, &name.text))
            });
        }
    }

    pub(super) fn note_field(&mut self, record: &Type, name: &ast::Name) {
        self.note(name.span, &name.text, |this| this.field(record, &name.text));
    }

    pub(super) fn note_fields(&mut self, record: &Type, arguments: &[ast::Argument]) {
        arguments.iter().flat_map(|argument| &argument.name).for_each(|name| self.note_field(record, name));
    }

    pub(super) fn note_implementation(&mut self, own: Span, demand: Span) {
        if let Some(notes) = &mut self.notes {
            notes.implementations.push((own, demand));
        }
    }

    fn note_import(&mut self, unit: Unit, import: &'db Use) {
        let (path, items) = match import {
            Use::One(path, alias) => {
                let (last, folders) = path.split_last().expect("a path has a name");
                (folders, vec![(last, alias)])
            }
            Use::Several(path, items) => {
                (&path[..], items.iter().map(|(name, alias)| (name, alias)).collect())
            }
            Use::All(path) => (&path[..], Vec::new()),
            Use::Net(..) => return,
        };
        let (top, file) = (self.scopes.top(unit), unit.file(self.db));
        let mut names_file = false;
        for (name, alias) in items {
            let local = alias.as_ref().unwrap_or(name);
            let Some(entity) = self.find(top, &local.text, local.span, anything) else { continue };
            names_file |= matches!(entity, Entity::File(_));
            let meaning = self.notes.as_ref().and_then(|notes| notes.mentions.get(&local.span)).cloned();
            meaning.into_iter().for_each(|meaning| self.note(name.span, &name.text, |_| meaning));
        }
        let imported = scope(self.db, file).imports.iter().find(|it| it.span.unit == unit.id(self.db));
        if let Some((name, imported)) = path.last().zip(imported).filter(|_| !names_file) {
            self.note_entity(name.span, &name.text, &Entity::File(imported.file), Span::NONE);
        }
    }

    pub(super) fn field(&self, record: &Type, name: &str) -> Meaning {
        let declared = self.aliases(record).exactly_one().ok();
        let owner = declared.and_then(|(unit, _)| unit.members(self.db).first()?.name());
        let target = owner.map_or(Span::NONE, |owner| self.declared_after(owner.span, name));
        let Type::Product(product) = record.shape() else { return Meaning::plain(Kind::Field, target) };
        let position = product.fields.iter().position(|field| field == name);
        Meaning {
            ty: position.map(|at| self.spelled(&product.parts[at])),
            ..Meaning::plain(Kind::Field, target)
        }
    }

    /// The name in the list of parameters, fields or enum values that follows the start of a span.
    fn declared_after(&self, owner: Span, name: &str) -> Span {
        let Some(unit) = self.db.unit_of(owner).filter(|unit| unit.is_item(self.db)) else {
            return Span::NONE;
        };
        let start = owner.start as usize;
        let (rest, mut level) = (text(self.db, unit).get(start..).unwrap_or(""), 0);
        let tokens = pnc_syntax::lex(rest).into_iter().filter(|(token, _)| *token != Token::Comment);
        let found = tokens.tuple_windows().find(|((before, _), (_, bytes))| {
            level += before.nesting();
            let starts_item = *before == Token::Comma || before.nesting() > 0;
            level == 1 && starts_item && rest[bytes.clone()].trim_matches('`') == name
        });
        found.map_or(Span::NONE, |(_, (_, at))| Span::new(owner.unit, start + at.start..start + at.end))
    }

    /// The `type` items that have been found to stand for this type.
    fn aliases(&self, ty: &Type) -> impl Iterator<Item = (Unit, &Name)> {
        self.globals.iter().filter_map(move |(unit, (name, evaluated))| {
            matches!(&evaluated.as_ref()?.0, Entity::Type(own) if own == ty).then_some((*unit, name))
        })
    }

    /// A type by the name that the user gave it, if just one such name is in play.
    pub(super) fn spelled(&self, ty: &Type) -> String {
        match (self.aliases(ty).exactly_one(), ty) {
            (Ok((_, name)), _) => name.to_string(),
            (_, Type::Product(product)) if product.fields.is_empty() => {
                format!("({})", product.parts.iter().map(|part| self.spelled(part)).join(", "))
            }
            _ => ty.to_string(),
        }
    }

    /// The parts of a token or a record, as they are written in brackets.
    fn parts(&self, ty: &Type) -> Vec<(Name, String)> {
        match ty.shape() {
            Type::Unit => Vec::new(),
            Type::Product(product) => {
                let names = product.fields.iter().cloned().chain(std::iter::repeat(Name::default()));
                names.zip(product.parts.iter().map(|part| self.spelled(part))).collect()
            }
            _ => vec![(Name::default(), self.spelled(ty))],
        }
    }

    fn written_parameters(&self, parameters: &[ast::Parameter]) -> Vec<(Name, String)> {
        let written = |span: Span| text(self.db, self.db.unit_of(span)?).get(span.bytes());
        parameters
            .iter()
            .map(|it| (it.name.text.clone(), written(it.ty.span).unwrap_or("_").into()))
            .collect()
    }

    pub(super) fn meaning(&self, name: &str, entity: &Entity<'db>, target: Span) -> Meaning {
        let plain = |kind| Meaning::plain(kind, target);
        let known = |ty: &Type| (!matches!(ty, Type::Any | Type::Unit)).then(|| self.spelled(ty));
        let size = |ty: &Type| ty.size().filter(|_| !ty.is_pending());
        match entity {
            Entity::Term(term) => match term.ty().shape() {
                Type::Class(class) if term.value().is_some() && class.values.iter().any(|it| it == name) => {
                    let target = self.declared_after(class.span, name);
                    Meaning { ty: known(term.ty()), ..Meaning::plain(Kind::EnumValue, target) }
                }
                _ if term.is_closed() => Meaning { ty: known(term.ty()), ..plain(Kind::Constant) },
                _ => Meaning { ty: known(term.ty()), ..plain(Kind::Variable) },
            },
            Entity::Type(ty) => {
                let fields = self.parts(ty).into_iter().filter(|(name, _)| !name.is_empty());
                Meaning { parameters: fields.collect(), size: size(ty), ..plain(Kind::Type) }
            }
            Entity::Function(callable) => Meaning {
                ty: known(&callable.result),
                parameters: callable
                    .parameters
                    .iter()
                    .map(|(name, ty)| (name.clone(), self.spelled(ty)))
                    .collect(),
                size: callable
                    .parameters
                    .iter()
                    .try_fold(1, |rows: u64, (_, ty)| rows.checked_mul(size(ty)?)),
                ..plain(Kind::Function)
            },
            Entity::Builtin(builtin) => {
                let names = builtin.parameters().split_whitespace().filter(|word| *word != "?");
                Meaning {
                    parameters: names.map(|it| (it.into(), String::new())).collect(),
                    ..plain(Kind::Builtin)
                }
            }
            Entity::Condition(condition, _) => Meaning {
                parameters: self.written_parameters(condition.parameters),
                ..plain(Kind::Condition)
            },
            Entity::Template(_, module) => {
                let kind = if module.kind == ModuleKind::Interface { Kind::Interface } else { Kind::Module };
                Meaning { parameters: self.written_parameters(&module.parameters), ..plain(kind) }
            }
            Entity::Module(_) => plain(Kind::Module),
            Entity::Instance(module, ..) => {
                Meaning { ty: Some(module.name().to_string()), ..plain(Kind::Instance) }
            }
            Entity::Place(place) => {
                Meaning { ty: known(&place.ty), parameters: self.parts(&place.ty), ..plain(Kind::Place) }
            }
            Entity::Variable(variable) => Meaning { ty: known(&variable.ty), ..plain(Kind::Variable) },
            Entity::Transition(transition) => {
                let parameters = transition.info.parameters.get().into_iter().flatten();
                let parameters = parameters.map(|it| (it.name.clone(), self.spelled(&it.ty))).collect();
                Meaning { parameters, ty: transition.result().and_then(known), ..plain(Kind::Transition) }
            }
            Entity::Family(..) | Entity::List(_) => match entity.clone().flattened().first() {
                Some(member) => Meaning { parameters: Vec::new(), ..self.meaning(name, member, target) },
                None => plain(Kind::Instance),
            },
            Entity::File(file) => {
                Meaning::plain(Kind::File, Span::new(file.whole(self.db).id(self.db), 0..0))
            }
            Entity::AnyType | Entity::Signature(_) => plain(Kind::Type),
            Entity::Unknown => plain(Kind::Constant),
        }
    }
}
