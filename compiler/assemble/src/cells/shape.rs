//! Values that have intervals in the place of some numbers.

use std::sync::Arc;

use pnc_net::{Grid, Number, Type, Value};

use super::interval::Interval;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Shape {
    /// Never items.
    Exact(Value),
    /// More than one point.
    Between(Interval),
    Items(Arc<[Shape]>),
}

pub(super) fn as_cells(ty: &Type) -> Option<&Grid> {
    match ty {
        Type::Grid(grid) if grid.cells => Some(grid),
        _ => None,
    }
}

/// A value with the start of each cell in the place of the numbers that lie in one.
pub(super) fn snapped(value: &Value, ty: &Type) -> Value {
    match (value, as_cells(ty)) {
        (Value::Items(items), _) => {
            items.iter().enumerate().map(|(at, item)| snapped(item, ty.part(at))).collect()
        }
        (_, Some(grid)) => ty.index_of(value).map_or_else(|| value.clone(), |cell| grid.point(cell).into()),
        _ => value.clone(),
    }
}

impl Shape {
    /// All that a stored value stands for.
    pub fn stored(value: &Value, ty: &Type) -> Shape {
        match (value, as_cells(ty)) {
            (Value::Items(items), _) => {
                items.iter().enumerate().map(|(at, item)| Shape::stored(item, ty.part(at))).collect()
            }
            (Value::Number(low), Some(grid)) => Shape::Between(Interval::cell(low.clone(), low + &grid.step)),
            _ => Shape::Exact(value.clone()),
        }
    }

    pub fn point(value: &Value) -> Shape {
        Shape::stored(value, &Type::Any)
    }

    pub fn as_value(&self) -> Option<Value> {
        match self {
            Shape::Exact(value) => Some(value.clone()),
            Shape::Between(_) => None,
            Shape::Items(items) => items.iter().map(Shape::as_value).collect(),
        }
    }

    /// The value that stands for it. Each of its intervals must lie in one cell of the type.
    pub fn to_stored(&self, ty: &Type) -> Value {
        match self {
            Shape::Exact(value) => snapped(value, ty),
            Shape::Between(interval) => {
                snapped(&interval.ends()[0].expect("a cell has a start").clone().into(), ty)
            }
            Shape::Items(items) => {
                items.iter().enumerate().map(|(at, item)| item.to_stored(ty.part(at))).collect()
            }
        }
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Shape::Exact(value) if value.is_true())
    }

    pub fn exact(&self) -> &Value {
        let Shape::Exact(value) = self else { panic!("a well-typed net has no real here") };
        value
    }

    pub fn items(&self) -> &[Shape] {
        let Shape::Items(items) = self else { panic!("a well-typed net has a tuple or a list here") };
        items
    }

    pub fn interval(&self) -> Interval {
        match self {
            Shape::Between(interval) => interval.clone(),
            other => Interval::point(other.exact().number().clone()),
        }
    }

    pub fn may_equal(&self, other: &Shape) -> bool {
        match (self, other) {
            (Shape::Exact(one), Shape::Exact(other)) => one == other,
            (Shape::Items(ours), Shape::Items(theirs)) => {
                ours.len() == theirs.len() && ours.iter().zip(theirs.iter()).all(|(a, b)| a.may_equal(b))
            }
            _ => self.interval().meet(&other.interval()).is_some(),
        }
    }

    pub fn must_equal(&self, other: &Shape) -> bool {
        self == other && self.as_value().is_some()
    }
}

impl From<Interval> for Shape {
    fn from(interval: Interval) -> Shape {
        interval.as_point().cloned().map_or(Shape::Between(interval), Shape::from)
    }
}

impl From<Number> for Shape {
    fn from(number: Number) -> Shape {
        Shape::Exact(number.into())
    }
}

impl From<bool> for Shape {
    fn from(truth: bool) -> Shape {
        Shape::Exact(truth.into())
    }
}

impl FromIterator<Shape> for Shape {
    fn from_iter<I: IntoIterator<Item = Shape>>(items: I) -> Shape {
        Shape::Items(items.into_iter().collect())
    }
}
