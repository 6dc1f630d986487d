//! Whatever a name or an expression can stand for at compile time.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use pnc_assemble::components::Role;
use pnc_assemble::{ChildId, Path, Reach};
use pnc_net::{Expr, Function, LabelId, Name, Op, PlaceId, Type, Value, Variable};
use pnc_source::Span;
use pnc_syntax::ast;
use rustc_hash::FxBuildHasher;

use super::builtins::Builtin;
use super::modules::Shape;
use super::scopes::ScopeId;
use crate::{File, Unit};

#[derive(Clone)]
pub(super) enum Entity<'db> {
    /// In error, or not known while an item is checked alone.
    Unknown,
    Term(Expr),
    Type(Type),
    /// The word `type`, as the annotation of a parameter.
    AnyType,
    /// `fn(A) -> B`, as the annotation of a parameter.
    Signature(Rc<Callable>),
    Function(Rc<Callable>),
    Builtin(Builtin),
    Condition(Rc<Condition<'db>>, Path),
    /// A module or an interface that still lacks its arguments.
    Template(Unit, &'db ast::Module),
    Module(Rc<Applied<'db>>),
    /// With the private instance that a query passed on its way there, if it passed one.
    Instance(Rc<Applied<'db>>, Path, Option<Span>),
    Place(PlaceRef),
    /// That of a component. An expression that names it gets its value.
    Variable(PlaceRef),
    Transition(TransitionRef),
    Family(Rc<RefCell<Family<'db>>>, Path),
    /// Things that are not values, such as modules or instances.
    List(Vec<Entity<'db>>),
    File(File),
}

pub(super) struct Callable {
    pub name: Name,
    pub span: Span,
    pub parameters: Vec<(Name, Type)>,
    pub defaults: Vec<Option<Expr>>,
    pub result: Type,
    pub any: bool,
    pub body: Body,
}

impl Callable {
    pub fn signature(&self) -> String {
        let any = if self.any { "any " } else { "" };
        format!("fn({}) -> {any}{}", self.parameters.iter().map(|(_, ty)| ty).join(", "), self.result)
    }

    /// The type of a call.
    pub fn gives(&self) -> Type {
        if self.any { Type::list_of(self.result.clone()) } else { self.result.clone() }
    }

    pub fn is_partial(&self) -> bool {
        matches!(&self.body, Body::Known(_, recalls) if !recalls.is_empty())
    }
}

pub(super) enum Body {
    /// With the unfinished functions that it calls back.
    Known(Arc<Function>, Vec<Span>),
    Unfinished,
    Unknown,
}

pub(super) struct Condition<'db> {
    pub name: &'db ast::Name,
    pub parameters: &'db [ast::Parameter],
    pub formula: &'db ast::Expr,
    pub scope: ScopeId,
    pub in_use: Cell<bool>,
}

/// A module or an interface with its arguments. There is one for equal arguments.
pub(super) struct Applied<'db> {
    pub unit: Unit,
    pub syntax: &'db ast::Module,
    pub arguments: Vec<Entity<'db>>,
    /// It stands for any module that has this interface.
    pub opaque: bool,
    /// Whether its elaboration has begun.
    pub started: Cell<bool>,
    pub shape: OnceCell<Shape>,
}

#[derive(Clone)]
pub(super) struct PlaceRef {
    pub reach: Reach<PlaceId>,
    pub name: Name,
    pub ty: Type,
}

#[derive(Clone)]
pub(super) struct TransitionRef {
    pub reach: Reach<LabelId>,
    pub info: Rc<TransitionInfo>,
}

#[derive(Default)]
pub(super) struct TransitionInfo {
    pub name: Name,
    /// Those of a joint transition are known once its parts are.
    pub parameters: OnceCell<Vec<Variable>>,
    pub inside: OnceCell<Inside>,
    /// Set if it stands for a service or a `run` block.
    pub service: OnceCell<Service>,
}

pub(super) struct Service {
    pub role: Role,
    pub result: Option<Type>,
}

/// What the statements of a transition see, and an `extend` with them.
#[derive(Default)]
pub(super) struct Inside {
    pub names: Vec<(ast::Name, Expr)>,
    /// The number of its variables, those of loops included.
    pub slots: u32,
}

impl Inside {
    pub fn of(variables: &[Variable], slots: u32) -> Inside {
        let named = variables.iter().filter(|it| !it.name.is_empty()).unique_by(|it| &it.name);
        let names = named.map(|it| (ast::Name { text: it.name.clone(), span: it.span }, it.expr()));
        Inside { names: names.collect(), slots }
    }
}

/// `seat[0]`, `seat[1]`, ...
#[derive(Default)]
pub(super) struct Family<'db> {
    pub name: Name,
    /// Empty while it has no member.
    pub index_types: Vec<Type>,
    pub members: IndexMap<Vec<Value>, Entity<'db>, FxBuildHasher>,
    /// What any member is like, while the indices are unknown.
    pub typical: Option<Entity<'db>>,
}

pub(super) fn unknown(ty: Type, span: Span) -> Expr {
    Expr::leaf(Op::Unknown, ty, span)
}

impl<'db> Entity<'db> {
    /// A member of an instance, as the module that holds the instance sees it.
    pub fn seen_through(mut self, path: &[ChildId]) -> Entity<'db> {
        match &mut self {
            Entity::Place(PlaceRef { reach: Reach { through, .. }, .. })
            | Entity::Variable(PlaceRef { reach: Reach { through, .. }, .. })
            | Entity::Transition(TransitionRef { reach: Reach { through, .. }, .. })
            | Entity::Instance(_, through, _)
            | Entity::Family(_, through)
            | Entity::Condition(_, through) => through.insert_from_slice(0, path),
            Entity::List(items) => *items = items.drain(..).map(|item| item.seen_through(path)).collect(),
            _ => {}
        }
        self
    }

    /// The things in a list or a family, at any depth, or else the thing itself.
    pub fn flattened(self) -> Vec<Entity<'db>> {
        match self {
            Entity::List(items) => items.into_iter().flat_map(Entity::flattened).collect(),
            Entity::Family(family, path) => {
                let family = family.borrow();
                family
                    .members
                    .values()
                    .chain(&family.typical)
                    .map(|member| member.clone().seen_through(&path))
                    .collect()
            }
            single => vec![single],
        }
    }

    /// Whether it is a value, or may be one.
    pub fn may_be_value(&self) -> bool {
        matches!(self, Entity::Term(_) | Entity::Variable(_) | Entity::Unknown)
    }

    pub fn is_unknown(&self) -> bool {
        match self {
            Entity::Term(term) => *term.op() == Op::Unknown && *term.ty() == Type::Any,
            other => matches!(other, Entity::Unknown),
        }
    }

    pub fn kind(&self) -> &'static str {
        let of_module = |syntax: &ast::Module| {
            if syntax.kind == ast::ModuleKind::Interface { "an interface" } else { "a module" }
        };
        match self {
            Entity::Unknown | Entity::Term(_) => "a value",
            Entity::Type(_) | Entity::AnyType | Entity::Signature(_) => "a type",
            Entity::Function(_) | Entity::Builtin(_) => "a function",
            Entity::Condition(..) => "a condition",
            Entity::Template(_, syntax) => of_module(syntax),
            Entity::Module(applied) if applied.opaque => "a module",
            Entity::Module(applied) => of_module(applied.syntax),
            Entity::Instance(..) => "an instance",
            Entity::Place(_) => "a place",
            Entity::Variable(_) => "a variable",
            Entity::Transition(node) => match node.role() {
                None => "a transition",
                Some(Role::Provides) => "a provided service",
                Some(Role::Requires) => "a required service",
                Some(Role::Sends) => "a message that is sent",
                Some(Role::Receives) => "a message that is received",
                Some(Role::Run) => "a `run` block",
            },
            Entity::Family(..) => "a family",
            Entity::List(_) => "a list",
            Entity::File(_) => "a file",
        }
    }

    /// As the user would write it, for the value of a `param`.
    pub fn show(&self) -> String {
        match self {
            Entity::Term(term) => term.value().map_or("_".into(), |value| term.ty().show(value)),
            Entity::Type(ty) => ty.to_string(),
            Entity::Function(callable) => callable.name.to_string(),
            Entity::Template(_, syntax) => syntax.name.text.to_string(),
            Entity::Module(applied) => applied.show(),
            Entity::List(items) => format!("[{}]", items.iter().map(Entity::show).join(", ")),
            _ => "_".into(),
        }
    }
}

impl Applied<'_> {
    pub fn name(&self) -> &Name {
        &self.syntax.name.text
    }

    pub fn is_interface(&self) -> bool {
        self.syntax.kind == ast::ModuleKind::Interface
    }

    pub fn show(&self) -> String {
        match self.arguments.is_empty() {
            true => self.name().to_string(),
            false => format!("{}({})", self.name(), self.arguments.iter().map(Entity::show).join(", ")),
        }
    }
}

/// An argument in a form that can be compared, to find a module that has been elaborated before.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Unknown,
    Value(Value),
    Type(Type),
    Function(Arc<Function>),
    /// By its address.
    Module(usize),
    List(Vec<Key>),
}

impl Key {
    /// About how many words of memory it takes, beyond the usual few.
    pub fn bulk(&self) -> usize {
        match self {
            Key::Value(Value::Items(items)) => items.len(),
            Key::Value(Value::Text(text)) => text.len() / 8,
            Key::Value(Value::Number(number)) => number.bits() / 64,
            _ => 0,
        }
    }

    pub fn of(entity: &Entity) -> Key {
        match entity {
            Entity::Term(term) => term.value().cloned().map_or(Key::Unknown, Key::Value),
            Entity::Type(ty) => Key::Type(ty.clone()),
            Entity::Function(callable) if let Body::Known(function, _) = &callable.body => {
                Key::Function(function.clone())
            }
            Entity::Module(applied) => Key::Module(Rc::as_ptr(applied).addr()),
            Entity::List(items) => Key::List(items.iter().map(Key::of).collect()),
            _ => Key::Unknown,
        }
    }
}
