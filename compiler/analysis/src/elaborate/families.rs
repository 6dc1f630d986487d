//! The loops of a script, and the families of nodes and instances that they declare.

use std::cell::RefCell;
use std::rc::Rc;

use itertools::Itertools;
use pnc_assemble::{ChildId, MAX_NODES, Path};
use pnc_net::{Expr, Name, Type, Value};
use pnc_source::{Code, Diagnostic, Span};
use pnc_syntax::ast::{self, Declared, ExprKind, Iteration, Member, ModuleKind};

use super::Elaborator;
use super::entity::{Entity, Family};
use super::scopes::ScopeId;
use super::typing::{alike, fits};

/// Where a statement stands: its scope, and the values of the loops around it.
#[derive(Clone)]
pub(super) struct Site {
    pub scope: ScopeId,
    pub indices: Vec<Expr>,
    /// How often it is sure to be run.
    pub rounds: u64,
}

impl Site {
    pub fn top(scope: ScopeId) -> Site {
        Site { scope, indices: Vec::new(), rounds: 1 }
    }
}

type VisitIndex<'a, 'db> = dyn FnMut(&mut Elaborator<'db>, &Site, Name, Option<Vec<Value>>) + 'a;
type Make<'a, 'db> = dyn FnMut(&mut Elaborator<'db>, ScopeId, Name) -> Entity<'db> + 'a;

impl<'db> Elaborator<'db> {
    #[inline(never)]
    pub(super) fn member_for(&mut self, site: &Site, over: &'db [Iteration], body: &'db [Member]) {
        let over = over.iter().map(|level| (matches!(level, Iteration::If(_)), level.expr())).collect_vec();
        self.member_loop(site, &over, &mut |this, site| {
            this.foresee_steps(site.rounds * (body.len() as u64 + 1), over[0].1.span);
            this.members(site, body)
        });
        // What no round declared is a family without members.
        for member in Member::nested(if site.indices.is_empty() { body } else { &[] }) {
            let is_new = |it: &&Declared| !self.scopes[self.work.scope].names.contains_key(&it.name.text);
            if let Some(declared) = member.node().filter(is_new) {
                self.family(&declared.name, member.public);
            }
        }
    }

    /// Runs through generators, filters (marked true) and plain indices.
    fn member_loop(
        &mut self,
        site: &Site,
        over: &[(bool, &'db ast::Expr)],
        visit: &mut dyn FnMut(&mut Self, &Site),
    ) {
        let Some((&(is_filter, first), rest)) = over.split_first() else { return visit(self, site) };
        if !self.allows_levels(over.len(), first.span) {
            return;
        }
        let with = |scope: ScopeId, index: Expr, rounds: u64| Site {
            scope,
            indices: site.indices.iter().cloned().chain([index]).collect(),
            rounds,
        };
        if is_filter {
            if self.static_condition(site.scope, first).unwrap_or(self.is_alone()) {
                self.member_loop(&Site { rounds: 1, ..site.clone() }, rest, visit);
            }
        } else if let Some((pattern, written)) = first.membership() {
            let source = self.entity(site.scope, written, None);
            let repeats =
                if written.mentions(&|name| self.is_local(site.scope, name)) { 1 } else { site.rounds };
            let known =
                self.unroll(site.scope, pattern, source, written.span, &mut |this, scope, index, count| {
                    let rounds = repeats.saturating_mul(count);
                    if rounds <= MAX_NODES {
                        return this.member_loop(&with(scope, index, rounds), rest, visit);
                    }
                    let message = format!("with those around it, this loop has more than {MAX_NODES} rounds");
                    this.pass_limit(written.span, message);
                });
            if !known {
                self.lose_statements();
            }
        } else {
            let index = self.term(site.scope, first, None);
            let index = self.settled(index, first.span);
            self.member_loop(&with(site.scope, index, site.rounds), rest, visit);
        }
    }

    /// Declares one thing, or each member of a family. A plain name in a loop makes a family too.
    pub(super) fn declare_each(
        &mut self,
        site: &Site,
        declared: &'db Declared,
        public: bool,
        make: &mut Make<'_, 'db>,
    ) {
        let public = public || self.work.syntax.is_some_and(|syntax| syntax.kind == ModuleKind::Interface);
        if declared.indices.is_empty() && site.indices.is_empty() {
            let entity = make(self, site.scope, declared.name.text.clone());
            self.declare(site.scope, &declared.name, entity, public);
        } else {
            self.declare_members(site, declared, public, make);
        }
    }

    #[inline(never)]
    fn declare_members(
        &mut self,
        site: &Site,
        declared: &'db Declared,
        public: bool,
        make: &mut Make<'_, 'db>,
    ) {
        let family = self.family(&declared.name, public);
        self.each_index(site, declared, &mut |this, inner, name, key| {
            let entity = make(this, inner.scope, name.clone());
            if declared.indices.is_empty() {
                this.declare(site.scope, &declared.name, entity.clone(), false);
            }
            this.note_member(&declared.name, &entity);
            let mut family = family.borrow_mut();
            let types = inner.indices.iter().map(Expr::ty);
            let agrees = |(ours, theirs): (&Type, &Type)| fits(ours, theirs);
            if family.index_types.is_empty() || this.is_alone() {
                family.index_types = types.cloned().collect();
            } else if family.index_types.len() != types.len()
                || !family.index_types.iter().zip(types).all(agrees)
            {
                let message =
                    format!("`{name}` has another kind of index than the other members of `{}`", family.name);
                return this.error(Code::Mismatch, declared.name.span, message);
            }
            match key {
                Some(key) if family.members.contains_key(&key) => {
                    this.error(Code::Duplicate, declared.name.span, format!("`{name}` is declared twice"))
                }
                Some(key) => drop(family.members.insert(key, entity)),
                None if family.typical.as_ref().is_none_or(|other| alike(other, &entity)) => {
                    family.typical = Some(entity)
                }
                None => family.typical = Some(Entity::Unknown),
            }
        });
    }

    /// Visits each index of a declaration, with the name that it gives and its values if they are known.
    pub(super) fn each_index(
        &mut self,
        site: &Site,
        declared: &'db Declared,
        visit: &mut VisitIndex<'_, 'db>,
    ) {
        let indices = if declared.indices.is_empty() { site.indices.clone() } else { Vec::new() };
        let over = declared.indices.iter().map(|index| (false, index)).collect_vec();
        self.member_loop(&Site { indices, ..*site }, &over, &mut |this, site| {
            let key: Option<Vec<_>> = site.indices.iter().map(|index| index.value().cloned()).collect();
            let (key, family) = (key.filter(|_| !this.is_alone()), &declared.name.text);
            let name = match key.as_deref() {
                Some(key @ [_, ..]) => member_name(family, key, site.indices.iter().map(Expr::ty)).into(),
                _ => family.clone(),
            };
            visit(this, site, name, key);
        });
    }

    fn family(&mut self, name: &ast::Name, public: bool) -> Rc<RefCell<Family<'db>>> {
        if let Some(binding) = self.scopes.binding_mut(self.work.scope, &name.text)
            && let Entity::Family(family, path) = &binding.entity
            && path.is_empty()
        {
            binding.public |= public;
            return family.clone();
        }
        let family = Rc::new(RefCell::new(Family { name: name.text.clone(), ..Family::default() }));
        self.declare(self.work.scope, name, Entity::Family(family.clone(), Path::new()), public);
        family
    }

    /// One member of a family, or with `_` for an index, all that agree on the other indices.
    pub(super) fn family_member(
        &mut self,
        scope: ScopeId,
        family: &RefCell<Family<'db>>,
        indices: &'db [ast::Expr],
        span: Span,
    ) -> Entity<'db> {
        let (name, types) = (family.borrow().name.clone(), family.borrow().index_types.clone());
        let selects = indices.iter().any(|index| *index.kind == ExprKind::Wildcard);
        if types.is_empty() && selects {
            return Entity::List(Vec::new());
        } else if types.is_empty() {
            return self.refuse(Diagnostic::new(Code::UnknownName, span, format!("`{name}` has no members")));
        } else if indices.len() != types.len() {
            let needed =
                if types.len() == 1 { "one index".into() } else { format!("{} indices", types.len()) };
            return self.refuse(Diagnostic::new(Code::Arguments, span, format!("`{name}` takes {needed}")));
        }
        let key =
            indices.iter().zip(&types).map(|(index, ty)| self.family_index(scope, index, ty)).collect_vec();
        let family = family.borrow();
        match (&family.typical, key.into_iter().collect::<Option<Vec<_>>>()) {
            (Some(typical), _) if selects => Entity::List(vec![typical.clone()]),
            (Some(typical), _) => typical.clone(),
            (None, None) => Entity::Unknown,
            (None, Some(key)) if selects => {
                let agrees =
                    |(own, wanted): (&Value, &Option<Value>)| wanted.as_ref().is_none_or(|it| it == own);
                let members = family.members.iter().filter(|(own, _)| own.iter().zip(&key).all(agrees));
                Entity::List(members.map(|(_, member)| member.clone()).collect())
            }
            (None, Some(key)) => {
                let key = key.into_iter().flatten().collect_vec();
                family.members.get(&key).cloned().unwrap_or_else(|| self.refuse(family.lacks(&key, span)))
            }
        }
    }

    /// A family over a list of instances goes by their names: `radio[car[0]]`.
    pub(super) fn instance_index(&self, path: &[ChildId]) -> Expr {
        Expr::constant(Value::Text(self.instance_name(path).into()), Type::Text, Span::NONE)
    }

    /// None if it is not known, and `Some(None)` for `_`.
    fn family_index(&mut self, scope: ScopeId, index: &'db ast::Expr, ty: &Type) -> Option<Option<Value>> {
        if *index.kind == ExprKind::Wildcard {
            return Some(None);
        }
        let term = match self.entity(scope, index, Some(ty)) {
            Entity::Instance(..) if self.is_alone() => return None,
            Entity::Instance(_, path, _) if *ty == Type::Text => self.instance_index(&path),
            other => self.as_term(other, index.span, Some(ty)),
        };
        let by_position =
            matches!(ty.shape(), Type::Class(class) if class.values.is_empty()) && term.ty().is_integer();
        let term = if by_position { term } else { self.coerce(term, ty, index.span) };
        if !term.is_closed() {
            let help = "declare one transition for each member, as in `transition t[i in 0..n] { ... }`";
            let error = super::not_constant(&term, "the index of a family");
            self.needs_constant(if self.context.stage == super::Stage::Rule {
                error.help(help)
            } else {
                error
            });
            return None;
        }
        self.constant(&term, "the index of a family").map(Some)
    }
}

impl Family<'_> {
    fn lacks(&self, key: &[Value], span: Span) -> Diagnostic {
        let name = |key| member_name(&self.name, key, &self.index_types);
        let error = Diagnostic::new(Code::UnknownName, span, format!("there is no `{}`", name(key)));
        match self.members.first().zip(self.members.last()) {
            Some(((first, _), (last, _))) => {
                error.help(format!("they go from `{}` to `{}`", name(first), name(last)))
            }
            None => error,
        }
    }
}

/// `seat[2]`. A symmetric value goes by its position.
fn member_name<'a>(family: &str, key: &[Value], types: impl IntoIterator<Item = &'a Type>) -> String {
    let shown = |(value, ty): (&Value, &Type)| match ty {
        Type::Class(class) if class.values.is_empty() => value.number().to_string(),
        _ if let Value::Text(text) = value => text.to_string(),
        _ => ty.show(value),
    };
    format!("{family}[{}]", key.iter().zip(types).map(shown).format(", "))
}
