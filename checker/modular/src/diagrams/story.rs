//! A run in the user's names: whole if it is short, and otherwise in sums.

use std::collections::BTreeMap;

use itertools::Itertools;
use pnc_net::{Name, Number, Origin, TransitionId, deep};

use super::Hierarchy;
use super::forest::{Head, Set};
use super::image::Sets;
use super::shape::{Shape, Variable};
use super::witness::{Piece, PieceId, Run};

const MOST_LISTED_STEPS: i64 = 100;
/// A path keeps so many parts at each end.
const PATH_ENDS: usize = 8;

#[derive(Debug, Default)]
pub struct Story {
    /// None if the steps were not found in time.
    pub length: Option<Number>,
    /// For each step of a short run, the transitions that take part.
    pub steps: Vec<Vec<String>>,
    /// How often the transitions of each declaration fire.
    pub firings: BTreeMap<Name, Number>,
    /// How many tokens the places of each declaration hold at the end.
    pub tokens: BTreeMap<String, Number>,
}

fn increase<Key: Ord>(sums: &mut BTreeMap<Key, Number>, key: Key, more: &Number) {
    let sum = sums.entry(key).or_insert(Number::ZERO);
    *sum = &*sum + more;
}

/// The declared transitions of the module itself that are part of one.
fn own_parts(shape: &Shape, transition: TransitionId) -> impl Iterator<Item = &Origin> {
    let (net, instance) = (&shape.open().net, shape.open().instance);
    let origins = net.transition(transition).roles.iter().map(|role| &net.label(role.label).origin);
    origins.filter(move |origin| origin.instance == instance && !origin.name.is_empty())
}

impl Story {
    pub(super) fn of(sets: &Sets, run: Option<&Run>, end: Set) -> Story {
        let mut story = Story::default();
        story.sum_tokens(sets, end);
        if let Some(run) = run {
            story.sum_firings(sets.hierarchy, run);
            if story.length <= Some(MOST_LISTED_STEPS.into()) {
                story.list(sets.hierarchy, run, run.whole, &mut Vec::new());
            }
        }
        story
    }

    fn sum_tokens(&mut self, sets: &Sets, state: Set) {
        let mut pending = BTreeMap::from([(state, Number::ONE)]);
        while let Some((row, times)) = pending.pop_last().filter(|(row, _)| *row != Set::END) {
            let ((label, next), unfolded) = (sets.forest.arcs(row)[0], &sets.shape_of(row).unfolded);
            increase(&mut pending, next, &times);
            let Head::Group(group) = sets.forest.head(label) else {
                increase(&mut pending, label, &times);
                continue;
            };
            for &(cell, count) in &sets.markings[group as usize][sets.forest.members(label)[0] as usize] {
                let (place, colour) = unfolded.unfolding.origin(cell);
                let place = unfolded.open.net.place(place);
                let token = place.ty.show_token(&place.ty.value_at(colour));
                let name = format!("{}{token}", unfolded.open.declared_name(&place.origin));
                increase(&mut self.tokens, name, &(&times * &count.into()));
            }
        }
    }

    fn sum_firings(&mut self, hierarchy: &Hierarchy, run: &Run) {
        let (mut pending, mut length) = (BTreeMap::from([(run.whole, Number::ONE)]), Number::ZERO);
        while let Some((piece, times)) = pending.pop_last() {
            let inner = match &run.pieces[piece.index()] {
                Piece::Sequence(pieces) => pieces,
                Piece::Inside { piece, .. } => std::slice::from_ref(piece),
                Piece::Firing { module, transition, parts, is_step } => {
                    let shape = hierarchy.shape(*module);
                    for origin in own_parts(shape, *transition) {
                        increase(&mut self.firings, shape.open().declared_name(origin), &times);
                    }
                    length = if *is_step { &length + &times } else { length };
                    parts
                }
            };
            inner.iter().for_each(|piece| increase(&mut pending, *piece, &times));
        }
        self.length = Some(length);
    }

    fn list<'a>(&mut self, hierarchy: &'a Hierarchy, run: &Run, piece: PieceId, path: &mut Vec<&'a Name>) {
        deep(|| match &run.pieces[piece.index()] {
            Piece::Sequence(pieces) => {
                pieces.iter().for_each(|piece| self.list(hierarchy, run, *piece, path))
            }
            Piece::Inside { module, position, piece } => {
                let shape = hierarchy.shape(*module);
                let Variable::Instance(child) = shape.variables[*position] else {
                    unreachable!("steps are inside it")
                };
                path.push(&shape.open().net.instances[shape.open().instance.index() + 1 + child].origin.name);
                self.list(hierarchy, run, *piece, path);
                path.pop();
            }
            Piece::Firing { module, transition, parts, is_step } => {
                self.steps.extend(is_step.then(Vec::new));
                let names =
                    own_parts(hierarchy.shape(*module), *transition).map(|it| written(path, &it.name));
                self.steps.last_mut().expect("a part belongs to a step").extend(names);
                parts.iter().for_each(|part| self.list(hierarchy, run, *part, path));
            }
        });
    }
}

/// `row.near*9999.seat.eat`
fn written(path: &[&Name], last: &Name) -> String {
    let runs = path.iter().dedup_with_count().map(|(count, name)| match count {
        ..4 => vec![name.as_str(); count].join("."),
        _ => format!("{name}*{count}"),
    });
    let mut parts = runs.chain([last.to_string()]).collect_vec();
    if parts.len() > 2 * PATH_ENDS + 1 {
        parts.splice(PATH_ENDS..parts.len() - PATH_ENDS, ["…".into()]);
    }
    parts.join(".")
}
