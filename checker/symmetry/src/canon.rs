//! Turns a packed state into the one that stands for its class.

use std::sync::{Arc, Mutex};

use itertools::Itertools;
use pnc_core::{Control, Stop};
use pnc_explicit::{Packing, colours};
use pnc_net::{Change, Marking, Net, PlaceId};
use smallvec::SmallVec;

use crate::Group;
use crate::abridge::Hidden;
use crate::labelling::{Labelling, Scene};
use crate::ledger::Ledger;
use crate::motifs::Motifs;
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
    /// What the threads that have ended have learnt.
    pub motifs: Mutex<Vec<Motifs>>,
}

impl Stage {
    pub fn new(action: &Arc<Action>, packing: Packing) -> Arc<Stage> {
        let rows = action.columns.as_ref().and_then(|columns| Rows::of(columns, &action.points, &packing));
        Arc::new(Stage { action: action.clone(), packing, rows, motifs: Mutex::default() })
    }

    /// None unless a block is abridged.
    pub fn take_motifs(&self) -> Option<Motifs> {
        self.action
            .is_abridged()
            .then(|| self.motifs.lock().ok().and_then(|mut all| all.pop()).unwrap_or_default())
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

impl Trouble {
    /// For a state that has been stored.
    pub fn into_stop(self) -> Stop {
        match self {
            Trouble::Stop(stop) => stop,
            other => unreachable!("a stored state cannot meet {other:?}"),
        }
    }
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
    /// The tokens of the state that was arranged last.
    pub moved: Vec<Token>,
    written: Vec<(u64, u64)>,
}

impl Canon {
    pub fn new(stage: &Arc<Stage>, control: Option<&Control>) -> Canon {
        let (sketch, mut labelling, rows, moved, written): (_, Labelling, _, _, _) = Default::default();
        labelling.control = control.cloned();
        Canon { stage: stage.clone(), sketch, labelling, rows, moved, written }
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
        self.arrange(state)?;
        match self.stage.action.is_abridged() {
            true => {
                Ledger::of(self).write(&self.stage, &self.sketch.twins.weights(), state, &mut self.written)
            }
            false => Ok(()),
        }
    }

    /// Writes the tokens of the sketch as its class has them. The hidden places stay as they are.
    pub fn arrange(&mut self, state: &mut [u64]) -> Result<(), Trouble> {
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
        Ok(())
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
}

#[inline]
pub(crate) fn write(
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
