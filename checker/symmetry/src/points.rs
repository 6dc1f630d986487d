//! The values that a group moves, numbered as points, block after block.

use std::ops::Range;

use smallvec::SmallVec;

use crate::Group;

const FIXED: u32 = u32::MAX;

/// Values of one class that are permuted among themselves.
pub(crate) struct Block {
    pub class: usize,
    pub points: Range<usize>,
    /// All its values, in order. The first ones are its points, and in an abridged block there are more.
    pub values: Vec<u32>,
    /// The step of its rotations, if it is a ring.
    pub turn: Option<usize>,
    /// Of any number of twins, so many at least are points.
    pub cutoff: u64,
}

impl Block {
    pub fn is_abridged(&self) -> bool {
        self.points.len() < self.values.len()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Point {
    pub block: u32,
    pub value: u32,
    /// The least value that it can be mapped to.
    pub leader: u32,
}

pub(crate) struct Points {
    pub blocks: Vec<Block>,
    pub all: Vec<Point>,
    /// For each class, the point of each value.
    of_value: Vec<Vec<u32>>,
}

impl Points {
    /// `room` gives the cutoff and the number of points for a block of a class, given its size.
    pub fn of(group: &Group, room: impl Fn(usize, usize) -> (u64, usize)) -> Points {
        let mut points = Points { blocks: Vec::new(), all: Vec::new(), of_value: Vec::new() };
        for (class, freedom) in group.classes.iter().enumerate() {
            let turn = freedom.may_turn().then_some(freedom.turn as usize);
            let blocks = if turn.is_some() { vec![(0..freedom.size()).collect()] } else { freedom.blocks() };
            let mut of_value = vec![FIXED; freedom.size() as usize];
            for values in blocks {
                let (first, block) = (points.all.len(), points.blocks.len() as u32);
                let (cutoff, count) =
                    if turn.is_some() { (1, values.len()) } else { room(class, values.len()) };
                for &value in &values[..count] {
                    of_value[value as usize] = points.all.len() as u32;
                    points.all.push(Point {
                        block,
                        value,
                        leader: turn.map_or(values[0], |turn| value % turn as u32),
                    });
                }
                points.blocks.push(Block { class, points: first..first + count, values, turn, cutoff });
            }
            points.of_value.push(of_value);
        }
        points
    }

    /// With a point for each value that moves.
    pub fn whole(group: &Group) -> Points {
        Points::of(group, |_, size| (u64::MAX, size))
    }

    /// None for a value that stays where it is.
    #[inline]
    pub fn at(&self, class: usize, value: u64) -> Option<usize> {
        Some(self.of_value[class][value as usize]).filter(|&point| point != FIXED).map(|point| point as usize)
    }

    #[inline]
    pub fn value(&self, point: usize) -> u64 {
        self.all[point].value.into()
    }

    /// A map of points, as one of values.
    #[inline]
    pub fn moving(&self, mut image: impl FnMut(usize) -> usize) -> impl FnMut(usize, u64) -> u64 {
        move |class, value| self.at(class, value).map_or(value, |point| self.value(image(point)))
    }
}

/// The points of one state, in sets of twins: swapping two twins leaves the state as it is.
#[derive(Clone, Default)]
pub(crate) struct Twins {
    /// For each point, its set and its position there.
    pub of_point: Vec<(u32, u32)>,
    /// Block after block. Each point of a ring is a set of its own.
    pub sets: Vec<TwinSet>,
}

#[derive(Clone, Copy)]
pub(crate) struct TwinSet {
    pub block: u32,
    pub points: u32,
    /// The values that those points stand for.
    pub weight: u64,
}

impl Twins {
    pub fn clear(&mut self, points: &Points) {
        self.sets.clear();
        self.of_point.resize(points.all.len(), (0, 0));
    }

    /// Starts a set, and gives its position.
    pub fn open(&mut self, block: usize) -> usize {
        self.sets.push(TwinSet { block: block as u32, points: 0, weight: 0 });
        self.sets.len() - 1
    }

    pub fn join(&mut self, set: usize, point: usize, weight: u64) {
        self.of_point[point] = (set as u32, self.sets[set].points);
        self.sets[set].points += 1;
        self.sets[set].weight += weight;
    }

    /// Whether a sequence of points is the first of those that swaps of twins make of it: it uses the
    /// points of each set in their order.
    #[inline]
    pub fn is_first(&self, sequence: &[u32]) -> bool {
        sequence.iter().enumerate().all(|(at, &point)| {
            let (set, rank) = self.of_point[point as usize];
            rank == 0
                || sequence[..at].iter().any(|&earlier| self.of_point[earlier as usize] == (set, rank - 1))
        })
    }

    /// The set and the position there of each new point of a first sequence.
    pub fn picks(&self, sequence: &[u32]) -> Picks {
        let new = sequence.iter().enumerate().filter(|&(at, point)| !sequence[..at].contains(point));
        new.map(|(_, &point)| self.of_point[point as usize]).collect()
    }

    #[inline]
    pub fn weights(&self) -> Weights {
        self.sets.iter().map(|set| set.weight).collect()
    }
}

pub(crate) type Picks = SmallVec<[(u32, u32); 4]>;

/// For each set of twins, how many values it stands for.
pub(crate) type Weights = SmallVec<[u64; 8]>;

/// For each pick, how many twins could stand in its place.
#[inline]
pub(crate) fn ways(picks: &[(u32, u32)], weights: &[u64]) -> impl Iterator<Item = u64> {
    picks.iter().map(|&(set, rank)| weights[set as usize] - u64::from(rank))
}
