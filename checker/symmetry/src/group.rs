//! Groups of permutations. Each class of values is permuted on its own, in one of two ways: freely
//! within blocks, or by rotation.

use std::hash::Hash;
use std::sync::Arc;

use itertools::Itertools;
use pnc_net::{Class, ClassKind, Type};
use rustc_hash::FxHashMap;

/// The values of a larger class stay where they are.
const MOST_VALUES: u64 = 1 << 22;

/// The permutations of one class that are still allowed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Freedom {
    pub class: Arc<Class>,
    /// For each value, the least one that it may be swapped with. None if no two may be.
    leaders: Option<Arc<[u32]>>,
    /// The class may be rotated by multiples of this, which divides its size.
    pub turn: u32,
}

impl Freedom {
    pub fn size(&self) -> u32 {
        self.class.size as u32
    }

    pub fn may_swap(&self) -> bool {
        self.leaders.is_some()
    }

    pub fn may_turn(&self) -> bool {
        self.turn < self.size()
    }

    pub fn moves(&self) -> bool {
        self.may_swap() || self.may_turn()
    }

    pub fn leader(&self, value: u32) -> u32 {
        self.leaders.as_ref().map_or(value, |leaders| leaders[value as usize])
    }

    /// The sets of two or more values that may be swapped, each in order.
    pub fn blocks(&self) -> Vec<Vec<u32>> {
        let Some(leaders) = &self.leaders else { return Vec::new() };
        let leader = |value: &u32| leaders[*value as usize];
        let values = (0..self.size()).sorted_by_key(leader).collect_vec();
        values
            .chunk_by(|a, b| leader(a) == leader(b))
            .filter(|it| it.len() > 1)
            .map(<[u32]>::to_vec)
            .collect()
    }

    pub fn forbid_swaps(&mut self) {
        self.leaders = None;
    }

    pub fn pin(&mut self) {
        (self.leaders, self.turn) = (None, self.size());
    }

    /// Keeps only the swaps between values that have equal keys.
    pub fn split<K: Hash + Eq>(&mut self, key: impl Fn(u32) -> K) {
        let Some(old) = &self.leaders else { return };
        let mut firsts = FxHashMap::default();
        let new: Arc<[u32]> = (0..)
            .zip(old.iter())
            .map(|(value, old)| *firsts.entry((old, key(value))).or_insert(value))
            .collect();
        if new != *old {
            self.leaders = (firsts.len() < new.len()).then_some(new);
        }
    }

    /// Keeps the rotations by the least step that passes the test.
    pub fn keep_turns(&mut self, allows: impl Fn(u32) -> bool) {
        let size = self.size();
        let mut steps =
            (self.turn..size).step_by(self.turn as usize).filter(|&step| size.is_multiple_of(step));
        self.turn = steps.find(|&step| allows(step)).unwrap_or(size);
    }

    pub fn meet(&mut self, other: &Freedom) {
        self.keep_turns(|step| step.is_multiple_of(other.turn));
        match &other.leaders {
            None => self.forbid_swaps(),
            Some(_) if self.leaders == other.leaders => {}
            Some(leaders) => self.split(|value| leaders[value as usize]),
        }
    }

    /// The logarithms of the numbers of permutations within blocks, and of rotations.
    pub fn bits(&self) -> (f64, f64) {
        let factors = self.blocks().into_iter().flat_map(|block| 2..=block.len());
        (factors.map(|factor| (factor as f64).log2()).sum(), f64::from(self.size() / self.turn).log2())
    }
}

/// While it is being narrowed, a class may have both its swaps and its rotations.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Group {
    pub(crate) classes: Vec<Freedom>,
}

/// Visits the classes that a type is made of.
pub(crate) fn each_class<'t>(ty: &'t Type, visit: &mut impl FnMut(&'t Arc<Class>)) {
    match ty {
        Type::Class(class) => visit(class),
        _ => ty.parts().into_iter().for_each(|part| each_class(part, visit)),
    }
}

impl Group {
    /// Every permutation of the classes in these types.
    pub(crate) fn of_all<'t>(types: impl Iterator<Item = &'t Type>) -> Group {
        let mut classes = Vec::new();
        types.for_each(|ty| each_class(ty, &mut |class| classes.push(class)));
        let free = |class: &Arc<Class>| Freedom {
            class: class.clone(),
            leaders: Some(vec![0; class.size as usize].into()),
            turn: if class.kind == ClassKind::Symmetric { class.size as u32 } else { 1 },
        };
        let fitting = classes.into_iter().unique().filter(|class| (2..=MOST_VALUES).contains(&class.size));
        Group { classes: fitting.map(free).collect() }
    }

    pub fn is_trivial(&self) -> bool {
        !self.classes.iter().any(Freedom::moves)
    }

    /// A class's position, if some of its values move.
    pub(crate) fn moving(&self, class: &Class) -> Option<usize> {
        self.classes.iter().position(|freedom| *freedom.class == *class && freedom.moves())
    }

    /// The positions of the moving classes in a type.
    pub(crate) fn moving_in(&self, ty: &Type) -> Vec<usize> {
        let mut positions = Vec::new();
        each_class(ty, &mut |class| positions.extend(self.moving(class)));
        positions.into_iter().unique().collect()
    }

    pub(crate) fn pin_all(&mut self, ty: &Type) {
        self.moving_in(ty).into_iter().for_each(|class| self.classes[class].pin());
    }

    pub(crate) fn meet(&mut self, other: &Group) {
        self.classes.iter_mut().zip(&other.classes).for_each(|(ours, theirs)| ours.meet(theirs));
    }

    /// Leaves each class its swaps or its rotations, whichever are more.
    pub(crate) fn settled(mut self) -> Group {
        for freedom in self.classes.iter_mut().filter(|freedom| freedom.may_swap() && freedom.may_turn()) {
            let (swaps, turns) = freedom.bits();
            if swaps >= turns { freedom.turn = freedom.size() } else { freedom.forbid_swaps() }
        }
        self
    }

    pub(crate) fn includes(&self, other: &Group) -> bool {
        let mut common = other.clone();
        common.meet(self);
        common == *other
    }

    /// The logarithm of the number of its permutations.
    pub fn bits(&self) -> f64 {
        self.classes.iter().map(Freedom::bits).map(|(swaps, turns)| swaps.max(turns)).sum()
    }
}
