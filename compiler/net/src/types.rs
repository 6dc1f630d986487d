//! Types, and the numbering of the values of the finite ones.

use std::fmt;
use std::sync::Arc;

use itertools::Itertools;
use pnc_source::Span;

use crate::{Name, Number, Value};

/// The most values that the type of a place or a variable may have.
pub const MAX_VALUES: u64 = 1 << 62;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Unit,
    Bool,
    /// Any integer.
    Int,
    /// The integers from the first to the second, both included.
    Range(i64, i64),
    /// Any rational.
    Real,
    Grid(Arc<Grid>),
    Class(Arc<Class>),
    Text,
    Product(Arc<Product>),
    /// Lists of any length, or up to one.
    List(Arc<Type>, Option<u32>),
    /// An item of the second type for each value of the first.
    Array(Arc<Type>, Arc<Type>),
    /// Fits every type: the items of `[]`, or whatever already has an error.
    Any,
    /// Stands for a type that depends on arguments while a module is checked on its own. It behaves
    /// like the type it holds, or else allows everything. A finished net has none.
    Pending(Arc<(Name, Option<Type>)>),
}

/// The points `low`, `low + step`, ..., or the cells that start at them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    pub low: Number,
    pub step: Number,
    pub points: u64,
    pub cells: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ClassKind {
    Enum,
    Symmetric,
    Cyclic,
}

/// A set of atoms. Two classes are the same only if one declaration made them.
#[derive(Clone, Debug)]
pub struct Class {
    pub name: Name,
    pub span: Span,
    pub kind: ClassKind,
    pub size: u64,
    /// Empty if the values are known by position only.
    pub values: Vec<Name>,
}

impl PartialEq for Class {
    fn eq(&self, other: &Class) -> bool {
        (self.span, self.size, &self.name) == (other.span, other.size, &other.name)
    }
}

impl Eq for Class {}

impl std::hash::Hash for Class {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        (self.span, self.size).hash(hasher);
    }
}

/// A tuple, or a record if it has field names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Product {
    pub name: Option<Name>,
    pub fields: Vec<Name>,
    pub parts: Vec<Type>,
}

impl Grid {
    pub fn point(&self, index: u64) -> Number {
        &self.low + &(&self.step * &index.into())
    }

    /// How many steps above the lowest point a number lies; a fraction if between two points.
    pub fn steps_to(&self, number: &Number) -> Number {
        (number - &self.low).divide(&self.step).expect("a grid's step is positive")
    }
}

impl Type {
    pub fn tuple(parts: Vec<Type>) -> Type {
        Type::Product(Arc::new(Product { name: None, fields: Vec::new(), parts }))
    }

    pub fn list_of(item: Type) -> Type {
        Type::List(Arc::new(item), None)
    }

    /// The type that decides which operations this one has.
    pub fn shape(&self) -> &Type {
        match self {
            Type::Pending(pending) => pending.1.as_ref().map_or(&Type::Any, Type::shape),
            _ => self,
        }
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.shape(), Type::Int | Type::Range(..))
    }

    pub fn is_real(&self) -> bool {
        matches!(self.shape(), Type::Real | Type::Grid(_))
    }

    pub fn is_number(&self) -> bool {
        self.is_integer() || self.is_real()
    }

    /// The types that this one is directly made of.
    pub fn parts(&self) -> Vec<&Type> {
        match self.shape() {
            Type::Product(product) => product.parts.iter().collect(),
            Type::List(item, _) => vec![item],
            Type::Array(index, item) => vec![index, item],
            _ => Vec::new(),
        }
    }

    pub fn contains_type(&self, wanted: &impl Fn(&Type) -> bool) -> bool {
        wanted(self) || self.parts().into_iter().any(|part| part.contains_type(wanted))
    }

    pub fn has_cells(&self) -> bool {
        self.contains_type(&|ty| matches!(ty.shape(), Type::Grid(grid) if grid.cells))
    }

    pub fn is_pending(&self) -> bool {
        self.contains_type(&|ty| matches!(ty, Type::Pending(_)))
    }

    /// The type of a list's or an array's items.
    pub fn item(&self) -> &Type {
        match self.shape() {
            Type::List(item, _) | Type::Array(_, item) => item,
            _ => &Type::Any,
        }
    }

    /// The type of the item at `position` of a tuple, record, list or array.
    pub fn part(&self, position: usize) -> &Type {
        match self.shape() {
            Type::Product(product) => &product.parts[position],
            _ => self.item(),
        }
    }

    /// The types left when tuples and records are taken apart.
    pub fn columns(&self) -> Vec<&Type> {
        match self {
            Type::Unit => Vec::new(),
            Type::Product(product) => product.parts.iter().flat_map(Type::columns).collect(),
            _ => vec![self],
        }
    }

    /// A value's part for each of the columns.
    pub fn row<'a>(&self, value: &'a Value) -> Vec<&'a Value> {
        match self {
            Type::Unit => Vec::new(),
            Type::Product(product) => {
                product.parts.iter().zip(value.items()).flat_map(|(ty, part)| ty.row(part)).collect()
            }
            _ => vec![value],
        }
    }

    /// The number of values, if it is at most [`MAX_VALUES`].
    pub fn size(&self) -> Option<u64> {
        let size = match self {
            Type::Unit => 1,
            Type::Bool => 2,
            Type::Range(low, high) => {
                u64::try_from((i128::from(*high) - i128::from(*low) + 1).max(0)).ok()?
            }
            Type::Grid(grid) => grid.points,
            Type::Class(class) => class.size,
            Type::Product(product) => {
                product.parts.iter().try_fold(1, |size: u64, part| size.checked_mul(part.size()?))?
            }
            Type::List(item, Some(longest)) => lists_shorter_than(item.size()?, u64::from(*longest) + 1)?,
            Type::Array(index, item) => item.size()?.checked_pow(index.size()?.try_into().ok()?)?,
            _ => return None,
        };
        (size <= MAX_VALUES).then_some(size)
    }

    /// The size of a type that is known to be finite, as those of places and variables are.
    pub fn finite_size(&self) -> u64 {
        self.size().expect("the type is finite")
    }

    pub fn contains(&self, value: &Value) -> bool {
        match self {
            Type::Range(..) | Type::Grid(_) | Type::Class(_) => self.index_of(value).is_some(),
            Type::Int => value.number().is_integer(),
            Type::List(_, Some(longest)) if value.items().len() > *longest as usize => false,
            Type::Array(index, _) if index.size() != Some(value.items().len() as u64) => false,
            Type::Product(_) | Type::List(..) | Type::Array(..) => {
                value.items().iter().enumerate().all(|(position, item)| self.part(position).contains(item))
            }
            _ => true,
        }
    }

    /// A value's number in a finite type, or that of its cell. The first part of a tuple counts most.
    pub fn index_of(&self, value: &Value) -> Option<u64> {
        let below = |index: Number, size: u64| index.to_u64().filter(|&index| index < size);
        match self {
            Type::Unit => Some(0),
            Type::Bool => Some(value.is_true().into()),
            Type::Range(low, high) => value
                .number()
                .to_i64()
                .filter(|number| (low..=high).contains(&number))
                .map(|number| number.abs_diff(*low)),
            Type::Grid(grid) if grid.cells => below(grid.steps_to(value.number()).floor(), grid.points),
            Type::Grid(grid) => below(grid.steps_to(value.number()), grid.points),
            Type::Class(class) => below(value.number().clone(), class.size),
            Type::Product(_) | Type::Array(..) => self.digits_to_index(value.items()),
            Type::List(item, Some(longest)) if value.items().len() <= *longest as usize => {
                let shorter = lists_shorter_than(item.size()?, value.items().len() as u64)?;
                Some(shorter + self.digits_to_index(value.items())?)
            }
            _ => None,
        }
    }

    fn digits_to_index(&self, items: &[Value]) -> Option<u64> {
        items.iter().enumerate().try_fold(0, |index: u64, (position, item)| {
            let part = self.part(position);
            index.checked_mul(part.size()?)?.checked_add(part.index_of(item)?)
        })
    }

    /// The inverse of [`Type::index_of`].
    pub fn value_at(&self, index: u64) -> Value {
        match self {
            Type::Unit => Value::Unit,
            Type::Bool => Value::Bool(index != 0),
            Type::Range(low, _) => low.wrapping_add_unsigned(index).into(),
            Type::Grid(grid) => grid.point(index).into(),
            Type::Class(_) => index.into(),
            Type::Product(product) => self.index_to_digits(index, product.parts.len()),
            Type::Array(key, _) => self.index_to_digits(index, key.finite_size() as usize),
            Type::List(item, _) => {
                let (mut index, mut length, mut lists) = (index, 0, 1);
                while index >= lists {
                    (index, length, lists) = (index - lists, length + 1, lists * item.finite_size());
                }
                self.index_to_digits(index, length)
            }
            _ => panic!("only a finite type numbers its values, and {self} is not"),
        }
    }

    fn index_to_digits(&self, mut index: u64, length: usize) -> Value {
        let mut items = vec![Value::Unit; length];
        for (position, item) in items.iter_mut().enumerate().rev() {
            let size = self.part(position).finite_size();
            *item = self.part(position).value_at(index % size);
            index /= size;
        }
        Value::Items(items.into())
    }

    /// Every value of a finite type, in order.
    pub fn values(&self) -> impl Iterator<Item = Value> + '_ {
        (0..self.finite_size()).map(|index| self.value_at(index))
    }

    /// Whether every value of `other` is surely one of this type.
    pub fn includes(&self, other: &Type) -> bool {
        match (self, other) {
            (Type::Int, _) => other.is_integer(),
            (Type::Real, _) => other.is_number(),
            (Type::Range(low, high), Type::Range(from, to)) => low <= from && to <= high,
            (Type::Product(ours), Type::Product(theirs)) => {
                ours.parts.iter().zip(&theirs.parts).all(|(part, other)| part.includes(other))
            }
            (Type::List(item, None), Type::List(other, _)) => item.includes(other),
            _ => self == other,
        }
    }

    /// A value as the user would write it.
    pub fn show(&self, value: &Value) -> String {
        let items =
            || value.items().iter().enumerate().map(|(position, item)| self.part(position).show(item));
        match (self.shape(), value) {
            (_, Value::Unit) => "()".into(),
            (_, Value::Bool(truth)) => truth.to_string(),
            (_, Value::Text(text)) => format!("{text:?}"),
            (Type::Class(class), Value::Number(position)) => {
                match position.to_u64().and_then(|position| class.values.get(position as usize)) {
                    Some(name) => name.to_string(),
                    None => format!("{}[{position}]", class.name),
                }
            }
            (Type::Grid(grid), Value::Number(number))
                if grid.cells && self.index_of(value).is_some_and(|cell| grid.point(cell) == *number) =>
            {
                format!("{}..{}", number.as_real(), (number + &grid.step).as_real())
            }
            (_, Value::Number(number)) if self.is_real() => number.as_real(),
            (_, Value::Number(number)) => number.to_string(),
            (Type::Product(product), _) if product.fields.is_empty() => format!("({})", items().join(", ")),
            (Type::Product(product), _) => {
                let mut fields =
                    product.fields.iter().zip(items()).map(|(field, item)| format!("{field}: {item}"));
                format!("{}({})", product.name.as_deref().unwrap_or(""), fields.join(", "))
            }
            _ => format!("[{}]", items().join(", ")),
        }
    }

    /// A token as it follows its place's name: nothing, `(x)` or `(x, y)`.
    pub fn show_token(&self, value: &Value) -> String {
        match self {
            Type::Unit => String::new(),
            Type::Product(product) if product.fields.is_empty() => self.show(value),
            _ => format!("({})", self.show(value)),
        }
    }
}

fn lists_shorter_than(items: u64, length: u64) -> Option<u64> {
    match items {
        0 => Some(length.min(1)),
        1 => Some(length),
        _ => (0..length).try_fold(0, |sum: u64, _| sum.checked_mul(items)?.checked_add(1)),
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Unit => write!(out, "()"),
            Type::Bool => write!(out, "bool"),
            Type::Int => write!(out, "int"),
            Type::Range(low, high) => write!(out, "{low}..={high}"),
            Type::Real => write!(out, "real"),
            Type::Grid(grid) => {
                let (low, step) = (grid.low.as_real(), grid.step.as_real());
                match grid.cells {
                    true => write!(out, "real {low}..{} cells {step}", grid.point(grid.points).as_real()),
                    false => {
                        write!(out, "real {low}..={} step {step}", grid.point(grid.points - 1).as_real())
                    }
                }
            }
            Type::Class(class) => write!(out, "{}", class.name),
            Type::Text => write!(out, "string"),
            Type::Product(product) => match &product.name {
                Some(name) => write!(out, "{name}"),
                None if product.fields.is_empty() => write!(out, "({})", product.parts.iter().format(", ")),
                None => {
                    let fields = product.fields.iter().zip(&product.parts);
                    write!(
                        out,
                        "record {{ {} }}",
                        fields.map(|(field, part)| format!("{field}: {part}")).join(", ")
                    )
                }
            },
            Type::List(item, None) => write!(out, "list({item})"),
            Type::List(item, Some(longest)) => write!(out, "list({item}, max: {longest})"),
            Type::Array(index, item) => write!(out, "array({index}, {item})"),
            Type::Any => write!(out, "_"),
            Type::Pending(pending) => write!(out, "{}", pending.0),
        }
    }
}
