//! Where the atoms that move lie in the number of a token, so that it can be permuted as a number.

use pnc_net::Type;

use crate::Group;

pub(crate) enum Shape {
    Fixed,
    /// Of the class at this position in the group.
    Atom(usize),
    /// The digits that are not fixed.
    Digits(Vec<Digit>),
    /// With the number of an item's values.
    List(u64, Box<Shape>),
    /// An array whose keys move: the shape of a key, and a digit for each.
    Array(Box<Shape>, Vec<Digit>),
}

pub(crate) struct Digit {
    stride: u64,
    size: u64,
    shape: Shape,
}

impl Digit {
    #[inline]
    fn of(&self, colour: u64) -> u64 {
        colour / self.stride % self.size
    }
}

/// A step of a hash whose results can be added up.
#[inline]
pub(crate) fn mix(hash: u64, more: u64) -> u64 {
    let product = u128::from(hash ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    let product = u128::from((product >> 64) as u64 ^ product as u64 ^ more) * 0xd6e8_feb8_6659_fd93;
    (product >> 64) as u64 ^ product as u64
}

/// The number of the first list that is as long as this one, and the strides of its items.
fn list_strides(colour: u64, size: u64) -> (u64, impl Iterator<Item = u64>) {
    let (mut first, mut lists, mut length) = (0, 1, 0);
    while colour - first >= lists {
        (first, lists, length) = (first + lists, lists * size, length + 1);
    }
    (first, (0..length).map(move |at| size.pow(at)))
}

impl Shape {
    pub fn of(ty: &Type, group: &Group) -> Shape {
        let digits = |parts: Vec<&Type>| {
            let mut stride = 1;
            let digit = |part: &Type| {
                let digit = Digit { stride, size: part.finite_size(), shape: Shape::of(part, group) };
                stride *= digit.size;
                digit
            };
            let mut digits: Vec<Digit> = parts.into_iter().rev().map(digit).collect();
            digits.reverse();
            digits
        };
        let moving = |mut digits: Vec<Digit>| {
            digits.retain(|digit| !digit.shape.is_fixed());
            Shape::Digits(digits)
        };
        match ty {
            _ if group.moving_in(ty).is_empty() || ty.finite_size() <= 1 => Shape::Fixed,
            Type::Class(class) => Shape::Atom(group.moving(class).expect("it moves")),
            Type::List(item, _) => Shape::List(item.finite_size(), Box::new(Shape::of(item, group))),
            Type::Array(key, item) => {
                match (Shape::of(key, group), vec![&**item; key.finite_size() as usize]) {
                    (Shape::Fixed, items) => moving(digits(items)),
                    (key, items) => Shape::Array(Box::new(key), digits(items)),
                }
            }
            _ => moving(digits(ty.parts())),
        }
    }

    /// None unless the type is finite and its shape is a sequence.
    pub fn of_sequence(ty: &Type, group: &Group) -> Option<Shape> {
        ty.size().map(|_| Shape::of(ty, group)).filter(Shape::is_sequence)
    }

    pub fn is_fixed(&self) -> bool {
        matches!(self, Shape::Fixed)
    }

    /// Whether its atoms come in an order that no permutation changes.
    pub fn is_sequence(&self) -> bool {
        match self {
            Shape::Fixed | Shape::Atom(_) => true,
            Shape::Digits(digits) => digits.iter().all(|digit| digit.shape.is_sequence()),
            Shape::List(_, item) => item.is_sequence(),
            Shape::Array(..) => false,
        }
    }

    /// Replaces each atom, given its class. Unless this is a sequence, `map` must be a permutation.
    #[inline]
    pub fn map(&self, colour: u64, map: &mut impl FnMut(usize, u64) -> u64) -> u64 {
        match self {
            Shape::Atom(class) => map(*class, colour),
            _ => self.map_parts(colour, map),
        }
    }

    fn map_parts(&self, colour: u64, map: &mut impl FnMut(usize, u64) -> u64) -> u64 {
        match self {
            Shape::Fixed => colour,
            Shape::Atom(class) => map(*class, colour),
            Shape::Digits(digits) => digits.iter().fold(colour, |sum, digit| {
                let old = digit.of(colour);
                sum - old * digit.stride + digit.shape.map(old, map) * digit.stride
            }),
            Shape::List(size, item) => {
                let (first, strides) = list_strides(colour, *size);
                strides
                    .fold(first, |sum, stride| sum + item.map((colour - first) / stride % size, map) * stride)
            }
            Shape::Array(key, digits) => (0..).zip(digits).fold(0, |sum, (at, digit)| {
                sum + digit.shape.map(digit.of(colour), map) * digits[key.map(at, map) as usize].stride
            }),
        }
    }

    /// Takes a token apart into sequences. Each comes with a label that no permutation changes, and
    /// with the keys that lead to it.
    pub fn sequences<'s>(
        &'s self,
        colour: u64,
        label: u64,
        keys: &mut Vec<(&'s Shape, u64)>,
        visit: &mut impl FnMut(u64, &[(&Shape, u64)]),
    ) {
        match self {
            Shape::Digits(digits) if !self.is_sequence() => {
                let rest = digits.iter().fold(colour, |rest, digit| rest - digit.of(colour) * digit.stride);
                for digit in digits {
                    digit.shape.sequences(digit.of(colour), mix(mix(label, rest), digit.stride), keys, visit);
                }
            }
            Shape::List(size, item) if !self.is_sequence() => {
                let (first, strides) = list_strides(colour, *size);
                for stride in strides {
                    item.sequences(
                        (colour - first) / stride % size,
                        mix(mix(label, first), stride),
                        keys,
                        visit,
                    );
                }
            }
            Shape::Array(key, digits) => {
                for (at, digit) in (0..).zip(digits) {
                    keys.push((key, at));
                    digit.shape.sequences(digit.of(colour), label, keys, visit);
                    keys.pop();
                }
            }
            _ => {
                keys.push((self, colour));
                visit(label, keys);
                keys.pop();
            }
        }
    }
}
