//! The model whose states are classes. It wraps the packed model, so every search runs on it unchanged.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use itertools::Itertools;
use pnc_core::{Control, Expander, Model, Recoder, StepId, Steps, Stop, StoredStates};
use pnc_explicit::{Packed, PackedOptions};
use pnc_net::{Binding, Class, Expr, Marking, Move, Net, Number, PlaceId, TransitionId};

use crate::Group;
use crate::abridge::{Hidden, abridge};
use crate::canon::{Action, Canon, Stage, Trouble};
use crate::expander::ClassExpander;
use crate::fold::{Folding, folded};
use crate::points::Points;
use crate::rows::{Column, moving_column};
use crate::shape::Shape;
use crate::sketch::Relation;
use crate::vision::Vision;

/// With no larger block, sorting the rows of a successor costs less than finding that it is not needed.
const FEW_ROWS: usize = 8;
/// A place is not made to have more keys than this for the sake of rows.
const MOST_KEYS: u64 = 1 << 16;

/// For each class, whether a state has needed more points than it has.
pub(crate) type Crowding = Arc<[AtomicBool]>;

/// A group that some questions cannot notice, and the classes whose large blocks they let be abridged.
#[derive(Clone)]
pub struct Reduction {
    pub(crate) net: Arc<Net>,
    /// Where the net comes from, if it is not the one that the questions are about.
    pub(crate) folding: Option<Arc<Folding>>,
    pub(crate) group: Group,
    pub(crate) visions: Vec<Option<Vision>>,
    pub(crate) few: usize,
    pub(crate) pays: bool,
}

impl Reduction {
    /// Whether it is likely to save more time than it takes.
    pub fn pays(&self) -> bool {
        self.pays
    }

    /// The logarithm of the number of its permutations.
    pub fn bits(&self) -> f64 {
        self.group.bits()
    }

    /// Whether it has the permutation of a class that takes each value to its image.
    pub fn allows(&self, class: &Class, images: &[u32]) -> bool {
        let mut moves = (0..).zip(images.iter().copied());
        match self.group.moving(class).map(|position| &self.group.classes[position]) {
            None => moves.all(|(value, image)| value == image),
            Some(own) if own.may_swap() => moves.all(|(value, image)| own.leader(value) == own.leader(image)),
            Some(own) => {
                images[0].is_multiple_of(own.turn)
                    && moves.all(|(value, image)| (value + images[0]) % own.size() == image)
            }
        }
    }

    /// Whether it is sound for the questions of the other one too.
    pub fn serves(&self, other: &Reduction) -> bool {
        Arc::ptr_eq(&self.net, &other.net)
            && other.group.includes(&self.group)
            && self
                .visions
                .iter()
                .zip(&other.visions)
                .all(|(ours, theirs)| ours.is_none() || theirs.is_some())
    }

    /// Hands a model to `work`, and a roomier one each time that a state has too many kinds of twins.
    /// The probes must be parts of the questions that it serves.
    pub fn explore(
        &self,
        probes: &[Expr],
        tells_steps: bool,
        control: &Control,
        work: impl FnMut(Quotient) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let probes = probes.iter().map(|probe| self.folded(probe)).collect_vec();
        self.explore_folded(&probes, tells_steps, false, control, work)
    }

    /// A model that tells its steps, and how many firings each of them stands for.
    pub fn counting(&self, probes: &[Expr], control: &Control) -> Result<Quotient, Stop> {
        let probes = probes.iter().map(|probe| self.folded(probe)).collect_vec();
        let model = Quotient::telling_steps(&self.net, &self.group, &probes, control)?;
        Ok(Quotient { folding: self.folding.clone(), counts_ways: true, ..model })
    }

    /// A part of a question that it serves, in terms of its own net.
    pub(crate) fn folded(&self, expr: &Expr) -> Expr {
        folded(self.folding.as_deref(), expr).expect("its question has been folded")
    }

    pub(crate) fn explore_folded(
        &self,
        probes: &[Expr],
        tells_steps: bool,
        is_blurred: bool,
        control: &Control,
        mut work: impl FnMut(Quotient) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let cutoffs = self.visions.iter().map(|vision| vision.as_ref()?.cutoff(probes)).collect_vec();
        let first_room = |cutoff: usize| self.few.clamp(cutoff, 3 * cutoff);
        let mut rooms = cutoffs.iter().map(|cutoff| first_room(cutoff.unwrap_or(0) as usize)).collect_vec();
        loop {
            let points = Points::of(&self.group, |class, size| match cutoffs[class] {
                Some(cutoff) if size > self.few => (cutoff, size.min(rooms[class])),
                _ => (u64::MAX, size),
            });
            let options = Options { folding: self.folding.clone(), tells_steps, is_blurred };
            let model = Quotient::new(&self.net, &self.group, points, probes, options, control)?;
            let crowding = model.crowding.clone();
            let result = work(model);
            let crowded = crowding.iter().positions(|crowded| crowded.load(Relaxed)).collect_vec();
            if crowded.is_empty() || !matches!(result, Err(Stop::Beyond(_))) {
                return result;
            }
            crowded.into_iter().for_each(|class| rooms[class] += rooms[class].div_ceil(4));
        }
    }
}

pub struct Quotient {
    /// As it is, and not abridged.
    pub(crate) whole: Arc<Net>,
    folding: Option<Arc<Folding>>,
    pub(crate) packed: Packed,
    pub(crate) stage: Arc<Stage>,
    pub(crate) crowding: Crowding,
    pub(crate) counts_ways: bool,
    pub(crate) control: Control,
}

#[derive(Default)]
struct Options {
    folding: Option<Arc<Folding>>,
    tells_steps: bool,
    is_blurred: bool,
}

impl Quotient {
    fn new(
        whole: &Arc<Net>,
        group: &Group,
        points: Points,
        probes: &[Expr],
        Options { folding, tells_steps, is_blurred }: Options,
        control: &Control,
    ) -> Result<Quotient, Stop> {
        let is_abridged = points.blocks.iter().any(|block| block.is_abridged());
        let (net, probes, hidden) = match is_abridged {
            true => abridge(whole, probes, group, &points)
                .map(|(net, probes, hidden)| (net.into(), probes, Hidden { is_blurred, ..hidden }))?,
            false => (whole.clone(), probes.to_vec(), Hidden::default()),
        };
        let relations = relations(whole, group);
        let is_sortable = !is_abridged && points.blocks.iter().all(|block| block.turn.is_none());
        let columns = columns(whole, group, &relations).filter(|_| is_sortable);
        // The successors in an abridged net are not stored as they are, so nothing says how much room
        // they took. A format of one kind only ever gains room.
        let key_columns = match &columns {
            _ if is_abridged => relations.iter().map(|relation| (relation.place, 0..=0)).collect(),
            Some(columns) => columns
                .iter()
                .map(|&(place, at, _)| (place, at + 1..=net.place(place).ty.columns().len()))
                .collect(),
            None => Vec::new(),
        };
        let has_many_twins =
            |few| points.blocks.iter().any(|block| block.turn.is_none() && block.values.len() > few);
        let tells_steps = tells_steps || has_many_twins(if columns.is_some() { FEW_ROWS } else { 1 });
        let options = PackedOptions { tells_steps, ..PackedOptions::default() };
        let packed = Packed::keyed(&net, probes, options, &key_columns, control)?;
        let action = Arc::new(Action {
            net,
            group: group.clone(),
            points,
            hidden,
            relations: relations.into(),
            columns,
        });
        Ok(Quotient {
            whole: whole.clone(),
            folding,
            stage: Stage::new(&action, packed.packing()),
            packed,
            crowding: group.classes.iter().map(|_| false.into()).collect(),
            counts_ways: false,
            control: control.clone(),
        })
    }

    /// With no block abridged.
    pub(crate) fn telling_steps(
        net: &Arc<Net>,
        group: &Group,
        probes: &[Expr],
        control: &Control,
    ) -> Result<Quotient, Stop> {
        Quotient::new(
            net,
            group,
            Points::whole(group),
            probes,
            Options { tells_steps: true, ..Options::default() },
            control,
        )
    }

    /// What it gives does not bring a state to that of its class.
    pub(crate) fn widen_packing(
        &mut self,
        culprit: &[u64],
        stored: &StoredStates,
        count: usize,
        control: &Control,
    ) -> Result<Recoder, Stop> {
        let recode = self.packed.widen(culprit, stored, count, control)?;
        self.stage = Stage::new(&self.stage.action, self.packed.packing());
        Ok(recode)
    }
}

fn relations(net: &Net, group: &Group) -> Vec<Relation> {
    let changing = net.place_ids().zip(net.constant_places()).filter(|(_, constant)| !constant);
    let shapes = changing.map(|(place, _)| (place, Shape::of(&net.place(place).ty, group)));
    shapes
        .filter(|(_, shape)| !shape.is_fixed())
        .map(|(place, shape)| Relation { place, is_sequence: shape.is_sequence(), shape })
        .collect()
}

fn columns(net: &Net, group: &Group, relations: &[Relation]) -> Option<Vec<Column>> {
    let column = |&Relation { place, .. }: &Relation| {
        let ty = &net.place(place).ty;
        let (column, class) = moving_column(ty, group)?;
        let keys: u64 = ty.columns()[..=column].iter().map(|column| column.finite_size()).product();
        (keys <= MOST_KEYS.max(group.classes[class].class.size)).then_some((place, column, class))
    };
    relations.iter().map(column).collect()
}

impl AsMut<Packed> for Quotient {
    fn as_mut(&mut self) -> &mut Packed {
        &mut self.packed
    }
}

impl Model for Quotient {
    fn net(&self) -> &Arc<Net> {
        self.folding.as_ref().map_or(&self.whole, |folding| &folding.outer)
    }

    fn words(&self) -> usize {
        self.packed.words()
    }

    fn initial(&self) -> Vec<u64> {
        let mut state = self.packed.initial();
        Canon::new(&self.stage, None).canonise(&mut state).expect("it is only permuted");
        state
    }

    fn expander(&self) -> Box<dyn Expander> {
        Box::new(ClassExpander::of(self))
    }

    fn widen(
        &mut self,
        culprit: &[u64],
        stored: &StoredStates,
        count: usize,
        control: &Control,
    ) -> Result<Recoder, Stop> {
        let mut expander = ClassExpander::of(self);
        if let Err(pnc_core::Halt::Stop(stop)) = expander.expand(culprit) {
            return Err(stop);
        } else if let Some(Trouble::Misfit(place, mut tokens)) = expander.misfit.take() {
            self.packed.expect(place, &mut tokens);
        }
        let had_rows = self.stage.rows.is_some();
        let (recode, stage) = (self.widen_packing(culprit, stored, count, control)?, self.stage.clone());
        // The order of rows depends on their bits.
        Ok(Box::new(move |from, to| {
            recode(from, to);
            if had_rows || stage.rows.is_some() {
                Canon::new(&stage, None).canonise(to).expect("it is only permuted");
            }
        }))
    }

    fn value_of(&self, probe: usize, rank: i64) -> Number {
        self.packed.value_of(probe, rank)
    }

    /// An abridged state has the tokens of its points, and further places that say what those stand for.
    fn marking(&self, state: &[u64]) -> Marking {
        let marking = self.packed.marking(state);
        self.folding.as_ref().map(|folding| folding.marking(&marking)).unwrap_or(marking)
    }

    fn run(
        &self,
        path: &[Vec<u64>],
        steps: &[StepId],
        repeats_from: Option<usize>,
    ) -> Result<(Vec<Move>, Option<usize>), Stop> {
        let (moves, repeats_from) = crate::lift::lift(self, path, steps, repeats_from)?;
        let Some(folding) = &self.folding else { return Ok((moves, repeats_from)) };
        Ok((moves.into_iter().map(|step| folding.unfold(step)).collect(), repeats_from))
    }

    fn census(&self, stored: &StoredStates, control: &Control) -> Result<Option<(Number, Number)>, Stop> {
        crate::census::census(self, stored, control).map(Some)
    }

    fn steps(&self) -> Option<&Arc<Steps>> {
        self.packed.steps()
    }

    fn step(&self, step: StepId) -> Option<(TransitionId, Binding)> {
        let step = self.packed.step(step)?;
        Some(if let Some(folding) = &self.folding { folding.step(step) } else { step })
    }

    fn growing(&self) -> Vec<PlaceId> {
        let own = self.packed.growing().into_iter().filter(|place| place.index() < self.whole.places.len());
        match &self.folding {
            Some(folding) => own.flat_map(|place| folding.places(place)).collect(),
            None => own.collect(),
        }
    }
}
