//! A net that counts interchangeable members by what they hold, instead of telling them apart.
//!
//! What one member holds is its kind. The net has a cell for each kind, and an action for each action on
//! the first members and each choice of their kinds. Its markings are the classes of the other net's, so
//! its diagrams combine both ways of saving (Emerson and Trefler's generic representatives, 1999).

mod conditions;
mod crowds;

use std::iter::successors;
use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_core::{Control, Stop};
use pnc_ground::{Action, ActionId, CellId, Draft, Ground, Weight};
use pnc_net::MAX_TOKENS;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use crowds::Crowd;
use crowds::{Crowds, MOST_NAMED, Member, Members, are_first, few};

const MOST_KINDS: usize = 2_000;
const MOST_ACTIONS: usize = 200_000;
const LONGEST_LASSO: usize = 100_000;
const MOST_ROUNDS: usize = 1_000;

/// For each cell of a member, its tokens.
type Kind = Vec<i64>;

/// An action on the first members.
struct Pattern {
    origin: ActionId,
    members: Members,
    /// Without the limits that hold for all members alike, which follow.
    own: Draft,
    common_limits: Vec<Weight>,
}

/// The counters that the members leave and join.
type Shifts = SmallVec<[(CellId, CellId); MOST_NAMED]>;

pub struct Counted {
    pub ground: Arc<Ground>,
    /// For each crowd, the cells of its kinds. The first is that of all members at the start.
    pub counters: Vec<Range<usize>>,
    other: Arc<Ground>,
    crowds: Crowds,
    kinds: Vec<IndexSet<Kind>>,
    /// For each cell of the other net that no member owns, its new number.
    shared: Vec<Option<CellId>>,
    origins: Vec<(ActionId, Members, Shifts)>,
}

fn refusal(why: &str) -> Stop {
    Stop::beyond(format!("the members cannot be counted, as {why}"))
}

fn patterns(other: &Ground, crowds: &Crowds, control: &Control) -> Result<Vec<Pattern>, Stop> {
    let mut patterns = Vec::new();
    for (origin, action) in other.actions() {
        let mut limits = action.limits.to_vec();
        let common_limits = crowds.extract_common(&mut limits);
        let own = Action { limits: &limits, ..action }.to_draft();
        let owners = own.view().cells().into_iter().filter_map(|cell| Some(crowds.owner(cell)?.0));
        let members = few(owners).ok_or_else(|| refusal("a transition concerns too many of them"))?;
        patterns.extend(are_first(&members).then_some(Pattern { origin, members, own, common_limits }));
    }
    let copies = other.actions().map(|(_, action)| action).counts();
    for image in crowds.generators() {
        control.poll()?;
        let is_kept = |(action, count): (&Action, &usize)| {
            copies.get(&action.renumbered(|cell| Some(image(cell))).view()) == Some(count)
        };
        if !copies.iter().all(is_kept) {
            return Err(refusal("their transitions unfold differently"));
        }
    }
    Ok(patterns)
}

impl Pattern {
    /// What it makes of one of its members, if that is of a kind that allows it.
    fn after(&self, member: Member, kind: &Kind, crowds: &Crowds) -> Option<Kind> {
        let slot =
            |cell| crowds.owner(cell).filter(|(owner, _)| *owner == member).map(|(_, slot)| CellId::at(slot));
        let (part, mut next) = (self.own.view().renumbered(slot), kind.clone());
        part.view().is_allowed(kind).then(|| {
            part.view().fire(&mut next);
            next
        })
    }
}

/// All that members can come to hold, if nothing else were in their way.
fn kinds(
    other: &Ground,
    crowds: &Crowds,
    patterns: &[Pattern],
    control: &Control,
) -> Result<Vec<IndexSet<Kind>>, Stop> {
    let of_crowd = |(crowd, members): (usize, &Crowd)| {
        let initial =
            members.iter().map(|own| own.iter().map(|cell| other.initial[cell.index()]).collect_vec());
        let first = initial.dedup().exactly_one().map_err(|_| refusal("they start differently"))?;
        let (mut kinds, mut done) = (IndexSet::from([first]), 0);
        while let Some(kind) = kinds.get_index(done).cloned() {
            control.poll()?;
            for pattern in patterns {
                let own = pattern.members.iter().filter(|member| member.crowd == crowd);
                kinds.extend(own.filter_map(|&member| pattern.after(member, &kind, crowds)));
            }
            if kinds.len() > MOST_KINDS || kind.iter().any(|&held| held > MAX_TOKENS as i64) {
                return Err(refusal("they can hold too many different things"));
            }
            done += 1;
        }
        Ok(kinds)
    };
    crowds.all.iter().enumerate().map(of_crowd).collect()
}

impl Counted {
    /// It checks for itself that the members of each crowd are interchangeable.
    pub fn new(other: &Arc<Ground>, crowds: Vec<Crowd>, control: &Control) -> Result<Counted, Stop> {
        if crowds.is_empty() {
            return Err(refusal("no interchangeable values own their tokens alone"));
        }
        let crowds = Crowds::new(crowds, other.cell_count());
        let patterns = patterns(other, &crowds, control)?;
        let (kinds, mut initial) = (kinds(other, &crowds, &patterns, control)?, Vec::new());
        let mut keep = |cell: CellId| {
            initial.push(other.initial[cell.index()]);
            CellId::at(initial.len() - 1)
        };
        let shared = other.cells().map(|cell| crowds.owner(cell).is_none().then(|| keep(cell))).collect();
        let mut counters = Vec::new();
        for (members, kinds) in crowds.all.iter().zip(&kinds) {
            counters.push(initial.len()..initial.len() + kinds.len());
            initial.extend([members.len() as i64].into_iter().pad_using(kinds.len(), |_| 0));
        }
        let (ground, origins) = (Ground::new(initial).into(), Vec::new());
        let mut counted = Counted { ground, counters, other: other.clone(), crowds, kinds, shared, origins };
        patterns.iter().try_for_each(|pattern| counted.add_actions(pattern, control))?;
        Ok(counted)
    }

    fn kinds_of(&self, crowd: usize) -> impl Iterator<Item = (CellId, &Kind)> + Clone {
        self.counters[crowd].clone().map(CellId::at).zip(&self.kinds[crowd])
    }

    /// The counters of those who hold a cell's counterpart, each with its number of tokens there.
    fn holders(&self, cell: CellId) -> impl Iterator<Item = Weight> {
        let (member, slot) = self.crowds.owner(cell).expect("a member owns it");
        self.kinds_of(member.crowd).map(move |(counter, kind)| (counter, kind[slot]))
    }

    fn add_actions(&mut self, pattern: &Pattern, control: &Control) -> Result<(), Stop> {
        let shifts_of = |&member: &Member| {
            let shift = |(counter, kind)| {
                let next =
                    self.kinds[member.crowd].get_index_of(&pattern.after(member, kind, &self.crowds)?)?;
                Some((counter, CellId::at(self.counters[member.crowd].start + next)))
            };
            self.kinds_of(member.crowd).filter_map(shift).collect_vec()
        };
        let choices = pattern.members.iter().map(shifts_of).collect_vec();
        if self.origins.len() + choices.iter().map(Vec::len).product::<usize>() > MOST_ACTIONS {
            return Err(refusal("they can meet in too many ways"));
        }
        let mut common = pattern.own.view().renumbered(|cell| self.shared[cell.index()]);
        for &(cell, limit) in &pattern.common_limits {
            common.limits.extend(
                self.holders(cell).filter(|(_, held)| *held >= limit).map(|(counter, _)| (counter, 1)),
            );
        }
        // The other orders of the same kinds come from other patterns.
        let choices = choices.into_iter().multi_cartesian_product();
        for shifts in choices.filter(|shifts| shifts.is_sorted_by_key(|(from, _)| *from)) {
            let (mut draft, joined) = (common.clone(), shifts.iter().map(|&(_, to)| (to, 1)).collect_vec());
            draft.move_tokens(shifts.iter().map(|&(from, _)| (from, 1)).collect(), &joined);
            if draft.settle() {
                Arc::make_mut(&mut self.ground).push(draft.view());
                self.origins.push((pattern.origin, pattern.members.clone(), shifts.into()));
            }
        }
        control.poll()
    }

    /// The same firings in the other net, by some choice of members.
    pub fn run(&self, actions: &[ActionId]) -> Vec<ActionId> {
        let ids: FxHashMap<Action, ActionId> =
            self.other.actions().map(|(id, action)| (action, id)).collect();
        let mut of_kind = vec![Vec::new(); self.ground.cell_count()];
        for (counters, members) in self.counters.iter().zip(&self.crowds.all) {
            of_kind[counters.start] = (0..members.len()).rev().collect();
        }
        let concrete = |action: &ActionId| {
            let (origin, members, shifts) = &self.origins[action.index()];
            let chosen = shifts
                .iter()
                .map(|(from, _)| of_kind[from.index()].pop().expect("it is enabled"))
                .collect_vec();
            shifts.iter().zip(&chosen).for_each(|((_, to), &number)| of_kind[to.index()].push(number));
            let chosen =
                members.iter().zip(chosen).map(|(&member, number)| Member { number, ..member }).collect_vec();
            // One who is chosen but not among the first makes way, to the place of one who has left.
            let stand_in = |member: Member| match members.iter().position(|own| *own == member) {
                Some(position) => chosen[position],
                None => {
                    successors(Some(member), |it| Some(members[chosen.iter().position(|own| own == it)?]))
                        .last()
                        .unwrap_or(member)
                }
            };
            ids[&self.other.action(*origin).renumbered(|cell| Some(self.crowds.moved(cell, stand_in))).view()]
        };
        actions.iter().map(concrete).collect()
    }

    /// The same for a run that repeats. It may take several rounds until each member is back where it was.
    pub fn lasso(
        &self,
        actions: &[ActionId],
        repeats_from: Option<usize>,
    ) -> Option<(Vec<ActionId>, Option<usize>)> {
        let Some(start) = repeats_from.filter(|&start| start < actions.len()) else {
            return Some((self.run(actions), repeats_from));
        };
        let (cycle, mut marking, mut seen) =
            (&actions[start..], self.other.initial.clone(), FxHashMap::default());
        let rounds = (LONGEST_LASSO / cycle.len()).clamp(1, MOST_ROUNDS);
        let mut run = self.run(&[actions, &cycle.repeat(rounds)].concat());
        for position in 0..run.len() {
            let ends_round = position >= start && (position - start).is_multiple_of(cycle.len());
            if ends_round && let Some(earlier) = seen.insert(marking.clone(), position) {
                run.truncate(position);
                return Some((run, Some(earlier)));
            }
            self.other.action(run[position]).fire(&mut marking);
        }
        None
    }
}
