//! A place/transition net with inhibitors, resets, priorities and faults.

use itertools::Itertools;
use pnc_core::Jagged;
use pnc_source::index_type;
use smallvec::SmallVec;

index_type!(
    /// One colour of one place.
    pub CellId
);
index_type!(
    /// One binding of one transition.
    pub ActionId
);

pub type Weight = (CellId, i64);

/// Each list is in the order of the cells, has each cell once, and has no weight of 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Action<'a> {
    /// Each cell must hold at least so many.
    pub needs: &'a [Weight],
    /// Each cell must hold fewer than so many.
    pub limits: &'a [Weight],
    /// These are emptied, and then the effects are added.
    pub resets: &'a [CellId],
    pub effects: &'a [Weight],
    pub priority: i64,
    /// It counts as enabled, but has no successor and no effects.
    pub faults: bool,
}

/// An action that is being put together. Its lists may be in any order and name a cell more than once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Draft {
    pub needs: SmallVec<[Weight; 4]>,
    pub limits: SmallVec<[Weight; 1]>,
    pub resets: SmallVec<[CellId; 2]>,
    pub effects: SmallVec<[Weight; 4]>,
    pub priority: i64,
    pub faults: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Ground {
    pub initial: Vec<i64>,
    needs: Jagged<Weight>,
    limits: Jagged<Weight>,
    resets: Jagged<CellId>,
    effects: Jagged<Weight>,
    priorities: Vec<i64>,
    faults: Vec<bool>,
}

/// Sorts weights, and joins those of one cell.
pub fn combine<A: smallvec::Array<Item = Weight>>(weights: &mut SmallVec<A>, join: impl Fn(i64, i64) -> i64) {
    weights.sort_unstable();
    weights.dedup_by(|later, first| {
        let same = later.0 == first.0;
        if same {
            first.1 = join(first.1, later.1);
        }
        same
    });
}

impl Draft {
    /// Takes, which add up, and the puts that follow the resets.
    pub fn move_tokens(&mut self, mut takes: SmallVec<[Weight; 4]>, puts: &[Weight]) {
        combine(&mut takes, i64::saturating_add);
        self.needs.extend_from_slice(&takes);
        self.resets.sort_unstable();
        self.effects.extend(
            takes
                .iter()
                .filter(|(cell, _)| self.resets.binary_search(cell).is_err())
                .map(|&(cell, count)| (cell, -count)),
        );
        self.effects.extend_from_slice(puts);
    }

    /// Brings it into the form of an action, and says whether it can ever be enabled.
    pub fn settle(&mut self) -> bool {
        if self.faults {
            self.resets.clear();
            self.effects.clear();
        }
        combine(&mut self.needs, i64::max);
        combine(&mut self.limits, i64::min);
        combine(&mut self.effects, i64::saturating_add);
        self.needs.retain(|(_, count)| *count > 0);
        self.effects.retain(|(_, change)| *change != 0);
        self.resets.sort_unstable();
        self.resets.dedup();
        self.limits.iter().all(|&(cell, limit)| self.view().need(cell) < limit)
    }

    pub fn view(&self) -> Action<'_> {
        Action {
            needs: &self.needs,
            limits: &self.limits,
            resets: &self.resets,
            effects: &self.effects,
            priority: self.priority,
            faults: self.faults,
        }
    }
}

fn weight_of(weights: &[Weight], cell: CellId) -> Option<i64> {
    weights.binary_search_by_key(&cell, |(own, _)| *own).ok().map(|position| weights[position].1)
}

impl<'a> Action<'a> {
    pub fn need(&self, cell: CellId) -> i64 {
        weight_of(self.needs, cell).unwrap_or(0)
    }

    pub fn limit(&self, cell: CellId) -> Option<i64> {
        weight_of(self.limits, cell)
    }

    pub fn effect(&self, cell: CellId) -> i64 {
        weight_of(self.effects, cell).unwrap_or(0)
    }

    pub fn resets(&self, cell: CellId) -> bool {
        self.resets.binary_search(&cell).is_ok()
    }

    /// The cells that decide whether it is enabled. One may come twice.
    pub fn tested(&self) -> impl Iterator<Item = CellId> + Clone + use<'a> {
        self.needs.iter().chain(self.limits).map(|(cell, _)| *cell)
    }

    /// One may come twice.
    pub fn changed(&self) -> impl Iterator<Item = CellId> + Clone + use<'a> {
        self.effects.iter().map(|(cell, _)| *cell).chain(self.resets.iter().copied())
    }

    /// All the cells that it has to do with, in order.
    pub fn cells(&self) -> SmallVec<[CellId; 8]> {
        let mut cells: SmallVec<[CellId; 8]> = self.tested().chain(self.changed()).collect();
        cells.sort_unstable();
        cells.dedup();
        cells
    }

    /// Whether the marking allows it, whatever its priority.
    #[inline]
    pub fn is_allowed(&self, marking: &[i64]) -> bool {
        self.needs.iter().all(|(cell, need)| marking[cell.index()] >= *need)
            && self.limits.iter().all(|(cell, limit)| marking[cell.index()] < *limit)
    }

    pub fn fire(&self, marking: &mut [i64]) {
        self.resets.iter().for_each(|cell| marking[cell.index()] = 0);
        self.effects.iter().for_each(|(cell, change)| marking[cell.index()] += change);
    }

    pub fn to_draft(self) -> Draft {
        Draft {
            needs: self.needs.into(),
            limits: self.limits.into(),
            resets: self.resets.into(),
            effects: self.effects.into(),
            priority: self.priority,
            faults: self.faults,
        }
    }

    /// With new numbers for its cells. Those that have none are left out.
    pub fn renumbered(&self, new: impl Fn(CellId) -> Option<CellId>) -> Draft {
        let weight = |&(cell, weight): &Weight| Some((new(cell)?, weight));
        let mut draft = Draft {
            needs: self.needs.iter().filter_map(weight).collect(),
            limits: self.limits.iter().filter_map(weight).collect(),
            resets: self.resets.iter().filter_map(|&cell| new(cell)).collect(),
            effects: self.effects.iter().filter_map(weight).collect(),
            priority: self.priority,
            faults: self.faults,
        };
        draft.settle();
        draft
    }
}

impl Ground {
    pub fn new(initial: Vec<i64>) -> Ground {
        Ground { initial, ..Ground::default() }
    }

    pub fn push(&mut self, action: Action) {
        self.needs.push(action.needs.iter().copied());
        self.limits.push(action.limits.iter().copied());
        self.resets.push(action.resets.iter().copied());
        self.effects.push(action.effects.iter().copied());
        self.priorities.push(action.priority);
        self.faults.push(action.faults);
    }

    pub fn cell_count(&self) -> usize {
        self.initial.len()
    }

    pub fn action_count(&self) -> usize {
        self.priorities.len()
    }

    /// Cells, actions and arcs together.
    pub fn size(&self) -> usize {
        self.cell_count()
            + self.action_count()
            + [&self.needs, &self.limits, &self.effects].iter().map(|arcs| arcs.items().len()).sum::<usize>()
    }

    pub fn cells(&self) -> impl DoubleEndedIterator<Item = CellId> + Clone + use<> {
        CellId::up_to(self.cell_count())
    }

    #[inline]
    pub fn action(&self, id: ActionId) -> Action<'_> {
        let at = id.index();
        Action {
            needs: &self.needs[at],
            limits: &self.limits[at],
            resets: &self.resets[at],
            effects: &self.effects[at],
            priority: self.priorities[at],
            faults: self.faults[at],
        }
    }

    #[inline]
    pub fn effects(&self, id: ActionId) -> &[Weight] {
        &self.effects[id.index()]
    }

    #[inline]
    pub fn priority(&self, id: ActionId) -> i64 {
        self.priorities[id.index()]
    }

    #[inline]
    pub fn faults(&self, id: ActionId) -> bool {
        self.faults[id.index()]
    }

    pub fn actions(&self) -> impl DoubleEndedIterator<Item = (ActionId, Action<'_>)> + Clone {
        ActionId::up_to(self.action_count()).map(|id| (id, self.action(id)))
    }

    /// The actions that lead from a marking to a successor, in order.
    pub fn firable(&self, marking: &[i64]) -> Vec<ActionId> {
        let allowed = self.actions().filter(|(_, action)| action.is_allowed(marking));
        let highest = allowed.max_set_by_key(|(_, action)| action.priority);
        highest.into_iter().filter(|(_, action)| !action.faults).map(|(id, _)| id).collect()
    }

    pub fn has_priorities(&self) -> bool {
        self.priorities.windows(2).any(|pair| pair[0] != pair[1])
    }

    pub fn has_limits(&self) -> bool {
        !self.limits.items().is_empty()
    }

    pub fn has_resets(&self) -> bool {
        !self.resets.items().is_empty()
    }

    /// The different priorities, the highest first.
    pub fn priority_levels(&self) -> Vec<i64> {
        let levels: std::collections::BTreeSet<i64> = self.priorities.iter().copied().collect();
        levels.into_iter().rev().collect()
    }

    /// For each cell, the actions in whose list it is, with its weight there.
    pub fn by_cell<'a, I: Iterator<Item = Weight> + Clone>(
        &'a self,
        list: impl Fn(Action<'a>) -> I + Clone,
    ) -> Jagged<(ActionId, i64)> {
        Jagged::grouped(
            self.cell_count(),
            self.actions().flat_map(move |(id, action)| {
                list(action).map(move |(cell, weight)| (cell.index(), (id, weight)))
            }),
        )
    }

    /// For each cell, the actions that may lower it, and those that may raise it.
    pub fn changers(&self) -> [Jagged<(ActionId, i64)>; 2] {
        [false, true].map(|raises| {
            self.by_cell(move |action| {
                let changes =
                    action.effects.iter().copied().chain(action.resets.iter().map(|&cell| (cell, -1)));
                changes.filter(move |(_, change)| (*change > 0) == raises)
            })
        })
    }

    /// For each action, whether every cell that it needs can hold enough, as far as the arcs tell.
    pub fn maybe_enabled(&self) -> Vec<bool> {
        self.startable(|_| true).0
    }

    /// The same if only some actions fire, and for each cell whether they can add to it.
    pub fn startable(&self, fires: impl Fn(ActionId) -> bool) -> (Vec<bool>, Vec<bool>) {
        self.startable_from(&self.initial, fires)
    }

    pub fn startable_from(
        &self,
        marking: &[i64],
        fires: impl Fn(ActionId) -> bool,
    ) -> (Vec<bool>, Vec<bool>) {
        let firing = ActionId::up_to(self.action_count()).filter(|&id| fires(id)).collect::<Vec<_>>();
        let lacks =
            |id: ActionId| self.needs[id.index()].iter().filter(|(cell, need)| marking[cell.index()] < *need);
        let waiters = Jagged::grouped(
            self.cell_count(),
            firing.iter().flat_map(|&id| lacks(id).map(move |(cell, _)| (cell.index(), id))),
        );
        let (mut missing, mut fed) = (vec![usize::MAX; self.action_count()], vec![false; self.cell_count()]);
        firing.iter().for_each(|&id| missing[id.index()] = lacks(id).count());
        let mut ready: Vec<ActionId> = firing.into_iter().filter(|id| missing[id.index()] == 0).collect();
        while let Some(action) = ready.pop() {
            for &(cell, change) in self.effects(action) {
                if change > 0 && !std::mem::replace(&mut fed[cell.index()], true) {
                    for &waiting in &waiters[cell.index()] {
                        missing[waiting.index()] -= 1;
                        ready.extend((missing[waiting.index()] == 0).then_some(waiting));
                    }
                }
            }
        }
        (missing.into_iter().map(|missing| missing == 0).collect(), fed)
    }
}
