//! Members that own like cells, and the permutations of cells that swapping them makes.

use itertools::Itertools;
use pnc_ground::CellId;
use smallvec::SmallVec;

/// For each member, its cells in one order.
pub type Crowd = Vec<Vec<CellId>>;

/// An action or a condition may single out so many members.
pub(super) const MOST_NAMED: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Member {
    pub crowd: usize,
    pub number: usize,
}

/// In order, and each once.
pub(super) type Members = SmallVec<[Member; MOST_NAMED]>;

pub(super) struct Crowds {
    pub all: Vec<Crowd>,
    /// For each cell that has one, its owner and its position among the owner's.
    owners: Vec<Option<(Member, usize)>>,
}

/// None if they are too many.
pub(super) fn few(members: impl Iterator<Item = Member>) -> Option<Members> {
    let members: Members = members.sorted_unstable().dedup().take(MOST_NAMED + 1).collect();
    (members.len() <= MOST_NAMED).then_some(members)
}

/// Whether they are the first ones of their crowds. Those stand for any others.
pub(super) fn are_first(members: &[Member]) -> bool {
    members.chunk_by(|a, b| a.crowd == b.crowd).all(|own| own[own.len() - 1].number < own.len())
}

impl Crowds {
    pub fn new(all: Vec<Crowd>, cells: usize) -> Crowds {
        let mut owners = vec![None; cells];
        for (crowd, members) in all.iter().enumerate() {
            for (number, own) in members.iter().enumerate() {
                for (slot, cell) in own.iter().enumerate() {
                    owners[cell.index()] = Some((Member { crowd, number }, slot));
                }
            }
        }
        Crowds { all, owners }
    }

    pub fn owner(&self, cell: CellId) -> Option<(Member, usize)> {
        self.owners[cell.index()]
    }

    pub fn cells_of(&self, member: Member) -> &[CellId] {
        &self.all[member.crowd][member.number]
    }

    /// The cell's counterpart, where each member is replaced by another.
    pub fn moved(&self, cell: CellId, image: impl Fn(Member) -> Member) -> CellId {
        self.owner(cell).map_or(cell, |(member, slot)| self.cells_of(image(member))[slot])
    }

    /// A swap and a rotation for each crowd. Together they make every permutation of its members.
    pub fn generators(&self) -> impl Iterator<Item = impl Fn(CellId) -> CellId> {
        let cycles = self.all.iter().enumerate().flat_map(|(crowd, own)| [(crowd, 2), (crowd, own.len())]);
        cycles.dedup().map(move |(crowd, length)| {
            let image = move |member: Member| match member.crowd == crowd && member.number < length {
                true => Member { crowd, number: (member.number + 1) % length },
                false => member,
            };
            move |cell| self.moved(cell, image)
        })
    }

    /// Takes out the weights that all members of a crowd have alike on one of their cells, and gives each
    /// once, on the first member's cell.
    pub fn extract_common(&self, weights: &mut Vec<(CellId, i64)>) -> Vec<(CellId, i64)> {
        let anonymous =
            |&(cell, weight): &(CellId, i64)| (self.moved(cell, |it| Member { number: 0, ..it }), weight);
        let counts = weights.iter().map(anonymous).counts();
        let is_common = |weight: &(CellId, i64)| {
            self.owner(weight.0)
                .is_some_and(|(member, _)| counts[&anonymous(weight)] == self.all[member.crowd].len())
        };
        let common = weights.extract_if(.., |weight| is_common(weight)).collect_vec();
        common.into_iter().filter(|weight| anonymous(weight) == *weight).collect()
    }
}
