//! The ways in which the blocks of a group have been split so far, and the classes of states under each.

use std::hash::Hash;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use pnc_core::{Control, Stop};
use pnc_source::index_type;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::Group;
use crate::canon::{Canon, Stage, Trouble};
use crate::points::{Points, Twins};
use crate::table::swap;

/// With more, the symmetry is not coming back, and a plain search does better.
const MOST_GRAINS: usize = 1 << 14;
/// A state is looked for under at most so many other grains.
const MOST_COARSER: usize = 64;

index_type!(
    /// A subgroup that swaps values freely within blocks.
    pub GrainId
);

/// The whole group.
pub(super) const COARSEST: GrainId = GrainId(0);

/// For each point of the whole group, the first of its block.
type Leaders = Box<[u32]>;

struct Grain {
    canon: Canon,
    bits: f64,
    coarser: Vec<GrainId>,
}

pub(super) struct Grains {
    stage: Arc<Stage>,
    all: IndexMap<Leaders, Grain, FxBuildHasher>,
    control: Control,
}

fn includes(coarse: &Leaders, fine: &Leaders) -> bool {
    fine.iter().zip(coarse).all(|(&leader, own)| coarse[leader as usize] == *own)
}

impl Grains {
    pub fn new(stage: &Arc<Stage>, control: &Control) -> Result<Grains, Stop> {
        let mut grains = Grains { stage: stage.clone(), all: IndexMap::default(), control: control.clone() };
        grains.intern(grains.blocks_by(|point| stage.action.points.all[point].block))?;
        Ok(grains)
    }

    fn points(&self) -> &Points {
        &self.stage.action.points
    }

    fn leaders(&self, grain: GrainId) -> &Leaders {
        self.all.get_index(grain.index()).expect("it has been issued").0
    }

    fn blocks_by<K: Hash + Eq>(&self, key: impl Fn(usize) -> K) -> Leaders {
        let mut firsts = FxHashMap::default();
        (0..self.points().all.len()).map(|point| *firsts.entry(key(point)).or_insert(point as u32)).collect()
    }

    fn intern(&mut self, leaders: Leaders) -> Result<GrainId, Stop> {
        if let Some(known) = self.all.get_index_of(&leaders) {
            return Ok(GrainId::at(known));
        } else if self.all.len() == MOST_GRAINS {
            return Err(Stop::beyond("its asymmetric transitions split the values in too many ways"));
        }
        let (id, mut group, mut coarser) =
            (GrainId::at(self.all.len()), self.stage.action.group.clone(), Vec::new());
        for (class, freedom) in group.classes.iter_mut().enumerate() {
            freedom.split(|value| self.points().at(class, value.into()).map(|point| leaders[point]));
        }
        for (other, (theirs, grain)) in self.all.iter_mut().enumerate() {
            if coarser.len() < MOST_COARSER && includes(theirs, &leaders) {
                coarser.push(GrainId::at(other));
            } else if grain.coarser.len() < MOST_COARSER && includes(&leaders, theirs) {
                grain.coarser.push(id);
            }
        }
        let (bits, canon) = (group.bits(), Canon::new(&self.stage.within(group), Some(&self.control)));
        self.all.insert(leaders, Grain { canon, bits, coarser });
        Ok(id)
    }

    /// Roughly.
    pub fn bytes(&self) -> u64 {
        (self.all.len() * self.points().all.len() * 256) as u64
    }

    pub fn bits(&self, grain: GrainId) -> f64 {
        self.all[grain.index()].bits
    }

    /// Some other grains that have all its permutations, the coarsest first.
    pub fn coarser(&self, grain: GrainId) -> &[GrainId] {
        &self.all[grain.index()].coarser
    }

    pub fn canon(&mut self, grain: GrainId) -> &mut Canon {
        &mut self.all[grain.index()].canon
    }

    /// The permutations that a grain has in common with a group.
    pub fn meet(&mut self, grain: GrainId, group: &Group) -> Result<GrainId, Stop> {
        let (leaders, points) = (self.leaders(grain), self.points());
        self.intern(self.blocks_by(|point| {
            let class = points.blocks[points.all[point].block as usize].class;
            (leaders[point], group.classes[class].leader(points.all[point].value))
        }))
    }

    /// The twins of a state that a grain may swap, as points of the whole group.
    pub fn twins(&mut self, grain: GrainId, state: &[u64]) -> Twins {
        self.canon(COARSEST).draw(state);
        let (all, leaders) = (&self.all[COARSEST.index()].canon.sketch.twins, self.leaders(grain));
        let (mut twins, mut sets) = (Twins::default(), FxHashMap::default());
        twins.clear(self.points());
        for (point, (&(set, _), leader)) in all.of_point.iter().zip(leaders).enumerate() {
            let set = *sets.entry((set, leader)).or_insert_with(|| twins.open(*leader as usize));
            twins.join(set, point, 1);
        }
        twins
    }

    /// The coarsest grain that gives a state the same images, and whether it has none but itself. Blocks
    /// that lie in one set of twins are joined, since swaps among those change nothing.
    pub fn joined(&mut self, grain: GrainId, state: &[u64]) -> Result<(GrainId, bool), Stop> {
        if grain == COARSEST {
            return Ok((grain, false));
        }
        self.canon(COARSEST).draw(state);
        let (twins, leaders) = (&self.all[COARSEST.index()].canon.sketch.twins, self.leaders(grain));
        let (set, mut is_mixed) = (|point: usize| twins.of_point[point].0, vec![false; leaders.len()]);
        for (point, leader) in leaders.iter().map(|&leader| leader as usize).enumerate() {
            is_mixed[leader] |= set(point) != set(leader);
        }
        let key = |point: usize| {
            if is_mixed[leaders[point] as usize] { Err(leaders[point]) } else { Ok(set(point)) }
        };
        Ok((self.intern(self.blocks_by(key))?, !is_mixed.contains(&true)))
    }

    /// How many images a state has, if that fits.
    pub fn images(&mut self, grain: GrainId, state: &[u64]) -> Result<Option<u64>, Stop> {
        let canon = self.canon(grain);
        canon.draw(state);
        let mut count = Some(1u128);
        for sets in canon.sketch.twins.sets.chunk_by(|a, b| a.block == b.block) {
            let mut seated = 0;
            for size in sets.iter().map(|set| u128::from(set.weight)).sorted().rev() {
                for chosen in 1..=size {
                    seated += 1;
                    count = count.and_then(|count| Some(count.checked_mul(seated)? / chosen));
                }
            }
        }
        let factors = canon.automorphisms()?.iter();
        Ok(count.and_then(|count| factors.fold(count, |count, &it| count / u128::from(it)).try_into().ok()))
    }

    /// The image of `other` under a permutation of the grain that takes `from` to `to`.
    pub fn carried(
        &mut self,
        grain: GrainId,
        from: &[u64],
        to: &[u64],
        other: &[u64],
    ) -> Result<Vec<u64>, Trouble> {
        let canon = self.canon(grain);
        let mut seats = |state: &[u64]| -> Result<Vec<usize>, Trouble> {
            canon.relabel(&mut state.to_vec())?;
            let points = 0..canon.stage.action.points.all.len();
            Ok(points.map(|point| canon.labelling.image(&canon.sketch, point)).collect_vec())
        };
        let (there, back) = (seats(from)?, seats(to)?);
        let seated = (0..back.len()).sorted_by_key(|&point| back[point]).collect_vec();
        canon.stage.permuted(other, |point| seated[there[point]])
    }
}

/// One state of each class of a finer grain, among the images of a state under a coarser one.
pub(super) struct Members {
    fine: GrainId,
    /// The points of two blocks that follow each other within a coarse one. Swaps between them reach all.
    neighbours: Vec<(Vec<u32>, Vec<u32>)>,
    found: IndexSet<Vec<u64>, FxBuildHasher>,
    given: usize,
}

impl Members {
    pub fn of(
        grains: &mut Grains,
        coarse: GrainId,
        fine: GrainId,
        state: &[u64],
    ) -> Result<Members, Trouble> {
        let (outer, inner) = (grains.leaders(coarse), grains.leaders(fine));
        let key = |point: &u32| (outer[*point as usize], inner[*point as usize]);
        let points = (0..outer.len() as u32).sorted_by_key(key).collect_vec();
        let neighbours = (points.chunk_by(|a, b| key(a) == key(b)).tuple_windows())
            .filter(|(a, b): &(&[u32], &[u32])| key(&a[0]).0 == key(&b[0]).0)
            .map(|(a, b)| (a.to_vec(), b.to_vec()))
            .collect();
        let mut first = state.to_vec();
        grains.canon(fine).canonise(&mut first)?;
        Ok(Members { fine, neighbours, found: IndexSet::from_iter([first]), given: 0 })
    }

    pub fn bytes(&self) -> u64 {
        (self.found.len() * (self.found[0].len() * 8 + 48)) as u64
    }

    pub fn next(&mut self, grains: &mut Grains) -> Result<Option<Vec<u64>>, Trouble> {
        let Some(member) = self.found.get_index(self.given).cloned() else { return Ok(None) };
        self.given += 1;
        grains.canon(COARSEST).draw(&member);
        let twins = &grains.canon(COARSEST).sketch.twins;
        let set = |point: &u32| twins.of_point[*point as usize].0;
        let kinds = |block: &[u32]| block.iter().copied().unique_by(set).collect_vec();
        let pairs =
            self.neighbours.iter().flat_map(|(a, b)| kinds(a).into_iter().cartesian_product(kinds(b)));
        for (a, b) in pairs.filter(|(a, b)| set(a) != set(b)).collect_vec() {
            let mut image = grains.stage.permuted(&member, |point| swap(a, b)(point as u32) as usize)?;
            grains.canon(self.fine).canonise(&mut image)?;
            self.found.insert(image);
        }
        Ok(Some(member))
    }
}
