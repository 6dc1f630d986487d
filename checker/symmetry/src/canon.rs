//! Turns a packed state into the one that stands for its class.

use std::sync::Arc;

use itertools::Itertools;
use pnc_core::{Control, Stop};
use pnc_explicit::{Packing, colours};
use pnc_net::{Change, Limit, MAX_TOKENS, Marking, Net, Op, PlaceId, matches_pattern};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Group;
use crate::abridge::{Hidden, Tally};
use crate::labelling::{Labelling, Scene};
use crate::points::{Points, Twins};
use crate::rows::{Column, RowScratch, Rows};
use crate::sketch::{Relation, Sketch, Token};

/// How a group acts on the states of a net, whatever their packing.
pub(crate) struct Action {
    /// Abridged, if a block is.
    pub net: Arc<Net>,
    pub group: Group,
    pub points: Points,
    pub hidden: Hidden,
    pub relations: Arc<[Relation]>,
    /// Those of all relations, if sorting rows will do.
    pub columns: Option<Vec<Column>>,
}

impl Action {
    pub fn is_abridged(&self) -> bool {
        !self.hidden.classes.is_empty()
    }
}

/// An action on one packing.
pub(crate) struct Stage {
    pub action: Arc<Action>,
    pub packing: Packing,
    pub rows: Option<Rows>,
}

impl Stage {
    pub fn new(action: &Arc<Action>, packing: Packing) -> Arc<Stage> {
        let rows = action.columns.as_ref().and_then(|columns| Rows::of(columns, &action.points, &packing));
        Arc::new(Stage { action: action.clone(), packing, rows })
    }

    /// The action of a subgroup on the same packing. No block may be abridged.
    pub fn within(&self, group: Group) -> Arc<Stage> {
        let Action { net, relations, columns, .. } = &*self.action;
        let (net, relations, columns) = (net.clone(), relations.clone(), columns.clone());
        let (points, hidden) = (Points::whole(&group), Hidden::default());
        Stage::new(&Arc::new(Action { net, group, points, hidden, relations, columns }), self.packing.clone())
    }

    /// A state with each point in the place of its image.
    pub fn permuted(&self, state: &[u64], image: impl Fn(usize) -> usize) -> Result<Vec<u64>, Trouble> {
        let (mut permuted, mut tokens, mut image) =
            (state.to_vec(), Vec::new(), self.action.points.moving(image));
        for Relation { place, shape, .. } in self.action.relations.iter() {
            tokens.clear();
            self.packing
                .tokens(*place, state, |colour, count| tokens.push((shape.map(colour, &mut image), count)));
            write(&self.packing, *place, &mut tokens, &mut permuted)?;
        }
        Ok(permuted)
    }

    /// A state, which has this marking, after a change.
    pub fn changed(&self, state: &[u64], marking: &Marking, change: &Change) -> Result<Vec<u64>, Trouble> {
        let mut changed = state.to_vec();
        for place in change.places().into_iter().filter(|&place| self.packing.holds(place)) {
            let bag = change.applied_to(place, marking.bag(place).clone()).map_err(Stop::from)?;
            write(&self.packing, place, &mut colours(&self.action.net.place(place).ty, &bag), &mut changed)?;
        }
        Ok(changed)
    }
}

/// Why the state of a class could not be written.
#[derive(Debug)]
pub(crate) enum Trouble {
    /// A place has no room for these colours and counts.
    Misfit(PlaceId, Vec<(u64, u64)>),
    /// An abridged block of this class has too few points.
    Crowded(usize),
    Stop(Stop),
}

impl From<Stop> for Trouble {
    fn from(stop: Stop) -> Trouble {
        Trouble::Stop(stop)
    }
}

pub(crate) struct Canon {
    pub stage: Arc<Stage>,
    pub sketch: Sketch,
    pub labelling: Labelling,
    rows: RowScratch,
    moved: Vec<Token>,
    written: Vec<(u64, u64)>,
    /// Whether a tally counts a colour.
    counted: FxHashMap<(PlaceId, u64), bool>,
}

impl Canon {
    pub fn new(stage: &Arc<Stage>, control: Option<&Control>) -> Canon {
        let (sketch, mut labelling, rows, moved, written, counted): (_, Labelling, _, _, _, _) =
            Default::default();
        labelling.control = control.cloned();
        Canon { stage: stage.clone(), sketch, labelling, rows, moved, written, counted }
    }

    #[inline]
    pub fn canonise(&mut self, state: &mut [u64]) -> Result<(), Trouble> {
        let Some(rows) = &self.stage.rows else { return self.relabel(state) };
        rows.sort(&self.stage.action.points, state, &mut self.rows);
        Ok(())
    }

    /// The twins of a state that stands for its class.
    pub fn twins(&mut self, state: &[u64]) -> &Twins {
        match &self.stage.rows {
            Some(rows) => {
                rows.twins(&self.stage.action.points, state, &mut self.rows, &mut self.sketch.twins)
            }
            None => self.draw(state),
        }
        &self.sketch.twins
    }

    /// The factors of the number of automorphisms that do more than swap the twins found last.
    pub fn automorphisms(&mut self) -> Result<&[u32], Stop> {
        if self.stage.rows.is_some() {
            return Ok(&[]);
        }
        self.label().map(|()| &self.labelling.factors[..])
    }

    pub fn draw(&mut self, state: &[u64]) {
        let Stage { action, packing, .. } = &*self.stage;
        self.sketch.weights.clear();
        self.sketch.weights.resize(action.points.all.len(), 1);
        for class in &action.hidden.classes {
            packing.tokens(class.excess, state, |value, excess| {
                self.sketch.weights[action.points.at(class.class, value).expect("it is a point")] += excess;
            });
        }
        self.sketch.draw(&action.relations, &action.points, packing, state);
    }

    fn label(&mut self) -> Result<(), Stop> {
        let Action { points, relations, .. } = &*self.stage.action;
        self.labelling.label(Scene { relations, points, sketch: &self.sketch })
    }

    /// The general way. It leaves the sketch and the labelling that it went by.
    pub fn relabel(&mut self, state: &mut [u64]) -> Result<(), Trouble> {
        self.draw(state);
        for sets in self.sketch.twins.sets.chunk_by(|a, b| a.block == b.block) {
            let block = &self.stage.action.points.blocks[sets[0].block as usize];
            if sets.iter().map(|set| set.weight.min(block.cutoff)).sum::<u64>() > block.points.len() as u64 {
                return Err(Trouble::Crowded(block.class));
            }
        }
        self.label().map_err(Trouble::Stop)?;
        self.move_tokens();
        let Stage { action, packing, .. } = &*self.stage;
        for tokens in self.moved.chunk_by(|a, b| a.relation == b.relation) {
            self.written.clear();
            self.written.extend(tokens.iter().map(|token| (token.colour, token.count)));
            write(packing, action.relations[tokens[0].relation as usize].place, &mut self.written, state)?;
        }
        if action.is_abridged() { self.write_hidden(state) } else { Ok(()) }
    }

    fn move_tokens(&mut self) {
        let (Action { points, relations, .. }, sketch, labelling) =
            (&*self.stage.action, &self.sketch, &self.labelling);
        let shape = |token: &Token| &relations[token.relation as usize].shape;
        self.moved.clear();
        if sketch
            .twins
            .sets
            .iter()
            .zip(&labelling.seats)
            .all(|(set, seats)| set.points as usize == seats.len())
        {
            let mut image = points.moving(|point| labelling.image(sketch, point));
            let moved =
                |token: &Token| Token { colour: shape(token).map(token.colour, &mut image), ..*token };
            return self.moved.extend(sketch.tokens.iter().map(moved));
        }
        // Some sets have more points or fewer now, so each first token is made again with all of them.
        for edge in &labelling.edges {
            let (token, ends) = (sketch.tokens[edge.token as usize], sketch.ends(edge));
            let seats =
                |point: u32| labelling.seats[sketch.twins.of_point[point as usize].0 as usize].clone();
            each_seating(ends, &seats, &mut SmallVec::new(), &mut |seating| {
                let mut seats = seating.iter();
                let mut image = points.moving(|_| *seats.next().expect("each end has a seat"));
                self.moved.push(Token { colour: shape(&token).map(token.colour, &mut image), ..token });
            });
        }
    }

    fn write_hidden(&mut self, state: &mut [u64]) -> Result<(), Trouble> {
        let (Stage { action, packing, .. }, sketch) = (&*self.stage, &self.sketch);
        for class in &action.hidden.classes {
            let sets = sketch.twins.sets.iter().zip(&self.labelling.seats);
            let own = sets.filter(|(set, _)| action.points.blocks[set.block as usize].class == class.class);
            let excess =
                own.map(|(set, seats)| (action.points.value(seats.end - 1), set.weight - seats.len() as u64));
            self.written.clear();
            self.written.extend(excess.filter(|&(_, excess)| excess > 0));
            write(packing, class.excess, &mut self.written, state)?;
        }
        for Tally { counted, pattern, place } in &action.hidden.tallies {
            let mut counts = |token: &Token| {
                let matches =
                    || matches_pattern(pattern, &action.net.place(*counted).ty.value_at(token.colour));
                action.relations[token.relation as usize].place == *counted
                    && (*pattern.op() == Op::Wildcard
                        || *self.counted.entry((*place, token.colour)).or_insert_with(matches))
            };
            let mut total: u128 = 0;
            for edge in &self.labelling.edges {
                let token = &sketch.tokens[edge.token as usize];
                if counts(token) {
                    // A place has at most 2^62 colours, so this cannot overflow.
                    let copies = sketch.twins.choices(sketch.ends(edge)).map(u128::from).product::<u128>();
                    total += copies * u128::from(token.count);
                }
            }
            let shown: u128 =
                self.moved.iter().filter(|token| counts(token)).map(|it| u128::from(it.count)).sum();
            let missed = u64::try_from(total - shown).ok().filter(|&missed| missed <= MAX_TOKENS);
            let missed = missed.ok_or_else(|| Trouble::Stop(Limit::Tokens.into()))?;
            write(packing, *place, &mut [(0, missed)][..usize::from(missed > 0)], state)?;
        }
        Ok(())
    }
}

fn write(
    packing: &Packing,
    place: PlaceId,
    tokens: &mut [(u64, u64)],
    state: &mut [u64],
) -> Result<(), Trouble> {
    if packing.write(place, tokens, state) { Ok(()) } else { Err(Trouble::Misfit(place, tokens.to_vec())) }
}

/// Visits each way to give the ends seats, equal ends the same and different ends different ones.
fn each_seating(
    ends: &[u32],
    seats: &impl Fn(u32) -> std::ops::Range<usize>,
    seating: &mut SmallVec<[usize; 4]>,
    visit: &mut impl FnMut(&[usize]),
) {
    let Some(&end) = ends.get(seating.len()) else { return visit(seating) };
    let earlier =
        ends[..seating.len()].iter().find_position(|&&other| other == end).map(|(at, _)| seating[at]);
    for seat in earlier.map_or_else(|| seats(end), |seat| seat..seat + 1) {
        if earlier.is_some() || !seating.contains(&seat) {
            seating.push(seat);
            each_seating(ends, seats, seating, visit);
            seating.pop();
        }
    }
}
