//! What the graph tells without any arithmetic. See Baier and Katoen, "Principles of Model Checking"
//! (2008), section 10.6.

use itertools::Itertools;
use pnc_core::{Control, Jagged, Stop};

use crate::{Process, Set, complement, set_of};

/// A choice for each state.
pub(crate) type Strategy = Vec<usize>;

/// The largest end components: sets of states in which a strategy can stay for ever, and visit them all.
#[derive(Default)]
pub(crate) struct Ends {
    /// Each with its states from the highest down.
    pub members: Jagged<u32>,
    /// The choices that stay in their component.
    pub inner: Set,
}

impl Process {
    pub(crate) fn all_states(&self) -> Set {
        complement(&Set::with_capacity(self.states()))
    }

    pub(crate) fn all_choices(&self) -> Set {
        complement(&Set::with_capacity(self.targets.len()))
    }

    pub(crate) fn first_choices(&self) -> Strategy {
        (0..self.states()).map(|state| self.choices(state).start).collect()
    }

    /// Those of some choices whose targets are all among some states.
    pub(crate) fn staying(&self, usable: &Set, states: &Set) -> Set {
        set_of(usable.len(), |choice| {
            usable[choice] && self.targets[choice].iter().all(|&target| states[target as usize])
        })
    }

    /// Those of some states that have one of some choices, which becomes their strategy.
    pub(crate) fn having(&self, states: &Set, choices: &Set, strategy: &mut Strategy) -> Set {
        set_of(self.states(), |state| {
            let own = self.choices(state).find(|&choice| states[state] && choices[choice]);
            own.inspect(|&choice| strategy[state] = choice).is_some()
        })
    }

    /// The goal, and the states of `through` from which the strategy that it writes may reach it.
    pub(crate) fn may_reach(&self, goal: &Set, through: &Set, usable: &Set, strategy: &mut Strategy) -> Set {
        self.attract(goal, through, usable, |state, choice| {
            strategy[state] = choice;
            true
        })
    }

    /// The goal, and the states of `through` from which no strategy is sure to avoid it.
    pub(crate) fn cannot_avoid(&self, goal: &Set, through: &Set, usable: &Set) -> Set {
        let mut left =
            (0..self.states()).map(|state| usable.count_ones(self.choices(state)) as u32).collect_vec();
        self.attract(goal, through, usable, |state, _| {
            left[state] -= 1;
            left[state] == 0
        })
    }

    /// The states from which the strategy that it writes reaches the goal with probability 1.
    pub(crate) fn surely_reach(
        &self,
        goal: &Set,
        through: &Set,
        usable: &Set,
        strategy: &mut Strategy,
        control: &Control,
    ) -> Result<Set, Stop> {
        let mut safe = self.all_states();
        loop {
            control.poll()?;
            let reaching = self.may_reach(goal, &(through & &safe), &self.staying(usable, &safe), strategy);
            if reaching == safe {
                return Ok(safe);
            }
            safe = complement(&self.cannot_avoid(&complement(&reaching), &complement(goal), usable));
        }
    }

    /// Goes backwards from the goal, and asks once for each usable choice on the way if its state joins.
    fn attract(
        &self,
        goal: &Set,
        through: &Set,
        usable: &Set,
        mut joins: impl FnMut(usize, usize) -> bool,
    ) -> Set {
        let (mut found, mut unseen) = (goal.clone(), usable.clone());
        let mut waiting: std::collections::VecDeque<usize> = goal.ones().collect();
        while let Some(target) = waiting.pop_front() {
            let sources = self.sources();
            for choice in sources.choices[target].iter().map(|&choice| choice as usize) {
                if unseen[choice] {
                    unseen.remove(choice);
                    let state = sources.owners[choice] as usize;
                    if through[state] && !found[state] && joins(state, choice) {
                        found.insert(state);
                        waiting.push_back(state);
                    }
                }
            }
        }
        found
    }

    pub(crate) fn ends(&self, within: &Set, usable: &Set, control: &Control) -> Result<Ends, Stop> {
        let mut inner = usable.clone();
        within.zeroes().for_each(|state| inner.remove_range(self.choices(state)));
        loop {
            control.poll()?;
            let stuck = set_of(self.states(), |state| !self.choices(state).any(|choice| inner[choice]));
            let mut alive = complement(&stuck);
            if !stuck.is_clear() {
                alive = complement(&self.cannot_avoid(&stuck, within, &inner));
                inner = self.staying(&inner, &alive);
            }
            let own = |state| self.choices(state).filter(|&choice| inner[choice]);
            let component = match self.is_chain() && inner.is_full() {
                true => self.targets.components(),
                false => {
                    let successors =
                        |state| own(state).flat_map(|choice| self.targets[choice].iter().copied());
                    (0..self.states()).map(successors).collect::<Jagged<u32>>().components()
                }
            };
            let leaves = |&(state, choice): &(usize, usize)| {
                self.targets[choice].iter().any(|&target| component[target as usize] != component[state])
            };
            let choices = alive.ones().flat_map(|state| own(state).map(move |choice| (state, choice)));
            let leaving = choices.filter(leaves).map(|(_, choice)| choice).collect_vec();
            if leaving.is_empty() {
                let states = (0..self.states()).rev().filter(|&state| alive[state]);
                let all =
                    Jagged::grouped(self.states(), states.map(|it| (component[it] as usize, it as u32)));
                let members = all.iter().filter(|list| !list.is_empty()).map(|list| list.iter().copied());
                return Ok(Ends { members: members.collect(), inner });
            }
            leaving.into_iter().for_each(|choice| inner.remove(choice));
        }
    }

    /// The choices of some instant states in which a run can stay for ever, so that time stands still.
    pub fn timeless_trap(&self, control: &Control) -> Result<Option<Vec<usize>>, Stop> {
        if self.instant.is_clear() {
            return Ok(None);
        }
        let Ends { members, inner } = self.ends(&self.instant, &self.all_choices(), control)?;
        let choices = |states: &[u32]| {
            let all = states.iter().rev().flat_map(|&state| self.choices(state as usize));
            all.filter(|&choice| inner[choice]).collect()
        };
        Ok(members.iter().next().map(choices))
    }
}

impl Ends {
    pub fn states(&self, process: &Process) -> Set {
        let mut states = Set::with_capacity(process.states());
        states.extend(self.members.items().iter().map(|&state| state as usize));
        states
    }
}
