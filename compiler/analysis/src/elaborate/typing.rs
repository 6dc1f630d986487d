//! Which types fit which. Ranges are not judged here: a value outside one is found when it is computed.

use std::sync::Arc;

use pnc_net::{Name, Product, Type};
use pnc_source::Diagnostic;

use super::entity::Entity;

/// Whether it stands for a type that is an argument. What is done with its values is judged once it is known.
fn is_parameter(ty: &Type) -> bool {
    matches!(ty, Type::Pending(_)) && *ty.shape() == Type::Any
}

/// Whether a value of type `found` may stand where one of `wanted` is needed.
pub(super) fn fits(wanted: &Type, found: &Type) -> bool {
    match (wanted.shape(), found.shape()) {
        _ if is_parameter(wanted) && is_parameter(found) => wanted == found,
        (Type::Any, _) | (_, Type::Any) => true,
        (Type::Int | Type::Range(..), _) => found.is_integer(),
        (Type::Real | Type::Grid(_), _) => found.is_number(),
        (Type::Class(ours), Type::Class(theirs)) if wanted.is_pending() || found.is_pending() => {
            ours.span == theirs.span
        }
        (Type::Product(ours), Type::Product(theirs)) => {
            let same_name = ours.name.is_none() || theirs.name.is_none() || ours.name == theirs.name;
            let parts_fit = ours.parts.len() == theirs.parts.len()
                && ours.parts.iter().zip(&theirs.parts).all(|(a, b)| fits(a, b));
            same_name && ours.fields == theirs.fields && parts_fit
        }
        (Type::List(ours, _), Type::List(theirs, _)) => fits(ours, theirs),
        (Type::Array(our_index, ours), Type::Array(their_index, theirs)) => {
            same(our_index, their_index) && fits(ours, theirs)
        }
        (ours, theirs) => ours == theirs,
    }
}

/// Whether two types have the same values, as far as can be told yet.
pub(super) fn same(one: &Type, other: &Type) -> bool {
    match (one, other) {
        (Type::Any, _) | (_, Type::Any) => true,
        _ if is_parameter(one) || is_parameter(other) => one == other,
        (Type::Pending(_), _) | (_, Type::Pending(_)) => fits(one, other) && fits(other, one),
        (Type::List(_, ours), Type::List(_, theirs)) if ours != theirs => false,
        (Type::Product(_) | Type::List(..) | Type::Array(..), _) => {
            fits(one, other) && one.parts().into_iter().zip(other.parts()).all(|(a, b)| same(a, b))
        }
        _ => one == other,
    }
}

/// The type that holds the values of both, if they are of one kind.
pub(super) fn join(one: &Type, other: &Type) -> Option<Type> {
    Some(match (one.shape(), other.shape()) {
        _ if one == other => one.clone(),
        (Type::Any, _) => other.clone(),
        (_, Type::Any) => one.clone(),
        _ if one.is_integer() && other.is_integer() => Type::Int,
        _ if one.is_number() && other.is_number() => Type::Real,
        (Type::Product(ours), Type::Product(theirs))
            if ours.fields == theirs.fields && ours.parts.len() == theirs.parts.len() =>
        {
            let parts =
                ours.parts.iter().zip(&theirs.parts).map(|(a, b)| join(a, b)).collect::<Option<_>>()?;
            let joined = Type::Product(Arc::new(Product { parts, ..Product::clone(ours) }));
            return fits(&joined, other).then_some(joined);
        }
        (Type::List(ours, _), Type::List(theirs, _)) => Type::list_of(join(ours, theirs)?),
        (Type::Array(index, ours), Type::Array(their_index, theirs)) if same(index, their_index) => {
            Type::Array(index.clone(), Arc::new(join(ours, theirs)?))
        }
        _ => return fits(one, other).then(|| one.clone()),
    })
}

/// A type without its bounds: that of whatever is computed to go there.
pub(super) fn unbounded(ty: &Type) -> Type {
    match ty.shape() {
        Type::Range(..) | Type::Int => Type::Int,
        Type::Grid(_) | Type::Real => Type::Real,
        Type::Product(product) => Type::Product(Arc::new(Product {
            parts: product.parts.iter().map(unbounded).collect(),
            ..Product::clone(product)
        })),
        Type::List(item, _) => Type::list_of(unbounded(item)),
        Type::Array(index, item) => Type::Array(index.clone(), Arc::new(unbounded(item))),
        _ => ty.clone(),
    }
}

pub(super) fn pending(name: impl Into<Name>, like: Option<Type>) -> Type {
    Type::Pending(Arc::new((name.into(), like)))
}

/// Whether two declarations in different branches can be treated as one.
pub(super) fn alike(one: &Entity, other: &Entity) -> bool {
    match (one, other) {
        (Entity::Place(one), Entity::Place(other)) | (Entity::Variable(one), Entity::Variable(other)) => {
            same(&one.ty, &other.ty)
        }
        (Entity::Instance(one, ..), Entity::Instance(other, ..)) => {
            let agree = |pair: (&Entity, &Entity)| match pair {
                (Entity::Type(one), Entity::Type(other)) => one == other,
                (one, other) => one.may_be_value() && other.may_be_value(),
            };
            one.unit == other.unit && one.arguments.iter().zip(&other.arguments).all(agree)
        }
        _ => false,
    }
}

/// Explains a mismatch of two types that are written alike.
pub(super) fn told_apart(error: Diagnostic, one: &Type, other: &Type) -> Diagnostic {
    let error = error.help("these are two different types; declare one, and use it in both places");
    match (one.shape(), other.shape()) {
        (Type::Class(one), Type::Class(other)) => {
            error.label(one.span, "one of them").label(other.span, "the other")
        }
        _ => error,
    }
}
