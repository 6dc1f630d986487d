//! Finds a run to a state. Equal stretches are found and stored once, so it may have 2^10000 steps.

use pnc_core::Stop;
use pnc_net::{TransitionId, deep};
use pnc_source::index_type;
use rustc_hash::FxHashMap;

use super::forest::{Arcs, Head, Set};
use super::image::{Sets, Way};
use super::saturate::Saturation;
use super::shape::Chain;

index_type!(
    /// It comes after the pieces that it is made of.
    pub(super) PieceId
);

pub(super) enum Piece {
    /// One after the other.
    Sequence(Vec<PieceId>),
    /// What happens in the instance that is a variable of a module.
    Inside { module: usize, position: usize, piece: PieceId },
    /// A transition with the parts that its instances have in it. If it is a part itself, it is no whole step.
    Firing { module: usize, transition: TransitionId, parts: Vec<PieceId>, is_step: bool },
}

pub(super) struct Run {
    pub pieces: Vec<Piece>,
    pub whole: PieceId,
}

const NO_STEPS: PieceId = PieceId(0);

/// Of some states, one in which few groups of places differ from the start.
pub(super) fn nearest(sets: &mut Sets, states: Set) -> Set {
    fn chosen(sets: &mut Sets, set: Set, known: &mut FxHashMap<Set, (f64, Set)>) -> (f64, Set) {
        if let Some(&found) = known.get(&set) {
            return found;
        }
        let head = sets.forest.head(set);
        if let Head::Group(_) = head {
            let first = sets.forest.members(set)[0];
            return (first.min(1).into(), sets.forest.listing(head, [first]));
        }
        let mut best: Option<(f64, (Set, Set))> = None;
        for (label, next) in sets.forest.arcs(set) {
            let (label, next) = (deep(|| chosen(sets, label, known)), deep(|| chosen(sets, next, known)));
            best = best
                .filter(|(least, _)| *least <= label.0 + next.0)
                .or(Some((label.0 + next.0, (label.1, next.1))));
        }
        let (distance, arc) = best.expect("a node has an arc");
        let found = (distance, sets.forest.single(head, arc));
        known.insert(set, found);
        found
    }
    chosen(sets, states, &mut FxHashMap::from_iter([(Set::END, (0.0, Set::END))])).1
}

pub(super) fn run_to(sets: &mut Sets, saturation: &mut Saturation, end: Set) -> Result<Run, Stop> {
    let (start, pieces) = (sets.initial(), vec![Piece::Sequence(Vec::new())]);
    let mut finder =
        Finder { sets, saturation, pieces, runs: FxHashMap::default(), firings: FxHashMap::default() };
    let whole = finder.run(start, end)?.1;
    Ok(Run { pieces: finder.pieces, whole })
}

/// A `target` is a set of one state, and so is each source that is found for it.
struct Finder<'s, 'a> {
    sets: &'s mut Sets<'a>,
    saturation: &'s mut Saturation,
    pieces: Vec<Piece>,
    runs: FxHashMap<(Set, Set), (Set, PieceId)>,
    firings: FxHashMap<(u32, Set, Set), (Set, PieceId)>,
}

impl Finder<'_, '_> {
    fn add(&mut self, piece: Piece) -> PieceId {
        self.pieces.push(piece);
        PieceId::at(self.pieces.len() - 1)
    }

    fn inside(&mut self, row: Set, piece: PieceId) -> PieceId {
        let (module, position) = self.sets.start_of(row);
        if piece == NO_STEPS { piece } else { self.add(Piece::Inside { module, position, piece }) }
    }

    fn closed(&mut self, (label, next): (Set, Set)) -> Result<(Set, Set), Stop> {
        Ok((self.saturation.closure(self.sets, label)?, self.saturation.closure(self.sets, next)?))
    }

    fn holds(&mut self, (label, next): (Set, Set), target: Set) -> Result<bool, Stop> {
        let own = self.sets.forest.arcs(target)[0];
        Ok(self.sets.forest.includes(label, own.0)? && self.sets.forest.includes(next, own.1)?)
    }

    /// A source among `from`, and hidden events that lead from it to the target.
    fn run(&mut self, from: Set, target: Set) -> Result<(Set, PieceId), Stop> {
        if let Some(&known) = self.runs.get(&(from, target)) {
            return Ok(known);
        } else if self.sets.forest.includes(from, target)? {
            return Ok((target, NO_STEPS));
        }
        let (mut state, mut backwards) = (target, Vec::new());
        let mut rounds = self.rounds(from, target)?;
        while let Some((entered, _)) = rounds.pop() {
            state = self.within_round(entered, state, &mut backwards)?;
            let Some(&(_, earlier)) = rounds.last() else { break };
            let events = self.sets.hidden(from).iter().map(|event| (event.chain, event.transition));
            let step;
            (state, step) = self.firing(events, earlier, state, true)?;
            backwards.push(step);
        }
        backwards.retain(|piece| *piece != NO_STEPS);
        backwards.reverse();
        let found = (state, self.add(Piece::Sequence(backwards)));
        self.runs.insert((from, target), found);
        Ok(found)
    }

    /// A round fires one event at the first variable, and then any others. For each up to the target, the
    /// states after that event, and the new ones at its end.
    fn rounds(&mut self, from: Set, target: Set) -> Result<Vec<(Set, Set)>, Stop> {
        let (mut rounds, mut entered, mut seen) = (Vec::new(), from, Set::EMPTY);
        loop {
            let mut arcs = Arcs::new();
            for arc in self.sets.forest.arcs(entered) {
                let (label, next) = self.closed(arc)?;
                if self.holds((label, next), target)? {
                    rounds.push((entered, Set::EMPTY));
                    return Ok(rounds);
                }
                self.sets.forest.add(&mut arcs, label, next)?;
            }
            let all = self.sets.forest.node(self.sets.forest.head(from), arcs)?;
            let new = self.sets.forest.difference(all, seen)?;
            assert!(new != Set::EMPTY, "the target is reachable");
            rounds.push((entered, new));
            (entered, seen) = (Set::EMPTY, self.sets.forest.union(seen, new)?);
            for event in self.sets.hidden(from) {
                let image = self.sets.image(event.chain, new, Way::Forward)?;
                entered = self.sets.forest.union(entered, image)?;
            }
        }
    }

    fn within_round(&mut self, entered: Set, target: Set, backwards: &mut Vec<PieceId>) -> Result<Set, Stop> {
        let own = self.sets.forest.arcs(target)[0];
        for arc in self.sets.forest.arcs(entered) {
            let closed = self.closed(arc)?;
            if self.holds(closed, target)? {
                let (label, next) = (deep(|| self.run(arc.0, own.0))?, deep(|| self.run(arc.1, own.1))?);
                backwards.extend([next.1, self.inside(target, label.1)]);
                return Ok(self.sets.forest.single(self.sets.forest.head(target), (label.0, next.0)));
            }
        }
        unreachable!("the round ends in it")
    }

    /// A source among `from`, and the first of the events that leads from one to the target.
    fn firing(
        &mut self,
        events: impl Iterator<Item = (Chain, TransitionId)>,
        from: Set,
        target: Set,
        is_step: bool,
    ) -> Result<(Set, PieceId), Stop> {
        for (chain, transition) in events {
            let image = self.sets.image(chain, from, Way::Forward)?;
            if self.sets.forest.includes(image, target)? {
                let (module, mut parts) = (self.sets.start_of(from).0, Vec::new());
                let source = self.source(chain, from, target, &mut parts)?;
                return Ok((source, self.add(Piece::Firing { module, transition, parts, is_step })));
            }
        }
        unreachable!("one of them leads there")
    }

    fn source(
        &mut self,
        chain: Chain,
        from: Set,
        target: Set,
        parts: &mut Vec<PieceId>,
    ) -> Result<Set, Stop> {
        if chain == Chain::END {
            return Ok(target);
        }
        let ((step, rest), own) = (self.sets.split(chain, from), self.sets.forest.arcs(target)[0]);
        for arc in self.sets.forest.arcs(from) {
            let image = self.sets.moved(step, rest, arc, Way::Forward)?;
            if self.holds(image, target)? {
                let (label, part) =
                    step.map_or(Ok((own.0, NO_STEPS)), |step| self.part(step, arc.0, own.0))?;
                parts.extend(Some(self.inside(from, part)).filter(|part| *part != NO_STEPS));
                let next = deep(|| self.source(rest, arc.1, own.1, parts))?;
                return Ok(self.sets.forest.single(self.sets.forest.head(from), (label, next)));
            }
        }
        unreachable!("the image holds it")
    }

    fn part(&mut self, step: u32, from: Set, target: Set) -> Result<(Set, PieceId), Stop> {
        if let head @ Head::Group(group) = self.sets.forest.head(from) {
            for marking in self.sets.forest.members(from).to_vec() {
                if self.sets.successor(group, marking, step, Way::Forward)?
                    == Some(self.sets.forest.members(target)[0])
                {
                    return Ok((self.sets.forest.listing(head, [marking]), NO_STEPS));
                }
            }
            unreachable!("the image holds it")
        } else if let Some(&known) = self.firings.get(&(step, from, target)) {
            return Ok(known);
        }
        let events = self.sets.events(from, step).iter().map(|event| (event.chain, event.transition));
        let found = deep(|| self.firing(events, from, target, false))?;
        self.firings.insert((step, from, target), found);
        Ok(found)
    }
}
