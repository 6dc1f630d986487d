//! Plays a run that satisfies a formula, guided by the sets that decided it.

use itertools::Itertools;
use pnc_core::{Control, Stop};
use pnc_ground::ActionId;
use pnc_net::Remark;
use pnc_temporal::{Edge, FormulaId};

use crate::forest::{Computed, EMPTY, Set};
use crate::runs::{Link, Solution, Solver};
use crate::{Meaning, Reached};

/// Saturation tells sooner than so many more steps back whether a goal can be reached at all.
const HOPEFUL_STEPS: usize = 8;

#[derive(Default)]
pub struct Run {
    pub actions: Vec<ActionId>,
    /// The action that follows the last one, for ever. One past the last means that the run has ended.
    pub repeats_from: Option<usize>,
    pub remarks: Vec<Remark>,
}

/// One edge of the automaton, as the run took it.
struct Taken {
    edge: Edge,
    /// The number of actions before it.
    after: usize,
    enabled: Vec<ActionId>,
    action: Option<ActionId>,
}

struct Player<'a> {
    solver: Solver<'a>,
    marking: Vec<i64>,
    state: usize,
    sink: Option<u32>,
    run: Run,
}

impl Reached {
    /// A fair run from the initial marking that satisfies a formula. There must be one.
    pub fn run_of(&mut self, formula: FormulaId, meaning: &Meaning, control: &Control) -> Result<Run, Stop> {
        self.attempt(control, |reached| {
            let (marking, solver) = (reached.ground.initial.clone(), Solver::new(reached, meaning)?);
            let mut player = Player { solver, marking, state: 0, sink: None, run: Run::default() };
            let mut inner = player.show(formula, true)?;
            while let Some(formula) = inner {
                inner = player.show(formula, false)?;
            }
            Ok(player.run)
        })
    }
}

impl Player<'_> {
    /// Goes on until the formula is shown, and gives an inner one that has a run from there.
    fn show(&mut self, formula: FormulaId, is_initial: bool) -> Computed<Option<FormulaId>> {
        let solution = self.solver.solve(formula, is_initial)?;
        let Solution { automaton, links, accepted, cycling } = &solution;
        (self.state, self.sink) = (0, automaton.sink);
        let (mut goals, mut inner) = (cycling.clone(), None);
        self.sink.into_iter().for_each(|sink| goals[sink as usize] = accepted[sink as usize]);
        for Taken { edge, after, action, .. } in
            self.approach(links, goals, accepted)?.expect("there is a run")
        {
            let is_last = Some(edge.target) == self.sink && action.is_none();
            let formulas = self.solver.meaning.formulas;
            inner = formulas.remark_on(automaton, &edge, after, is_last, &mut self.run.remarks);
        }
        if Some(self.state as u32) != self.sink {
            let start = self.circle(&solution)?;
            self.run.repeats_from.get_or_insert(start);
        }
        Ok(inner)
    }

    fn is_in(&mut self, sets: &[Set]) -> bool {
        self.solver.reached.shop.contains(sets[self.state], &self.marking)
    }

    /// Takes one of the links into the sets. One must lead there.
    fn take(&mut self, links: &[Link], into: &[Set]) -> Computed<Taken> {
        let (reached, after) = (&mut *self.solver.reached, self.run.actions.len());
        let enabled = reached.ground.firable(&self.marking);
        for link in links.iter().filter(|link| link.source == self.state) {
            let (edge, target) = (link.edge, into[link.edge.target as usize]);
            if target == EMPTY || !reached.shop.contains(link.guard, &self.marking) {
                continue;
            }
            let candidates = enabled.iter().copied().filter(|&action| link.accepts(action));
            let needs_step = Some(edge.target) != self.sink || link.choice.is_some();
            let action =
                if needs_step { reached.step_into(target, candidates, &mut self.marking)? } else { None };
            if needs_step && action.is_none() {
                if !(enabled.is_empty() && link.may_rest && reached.shop.contains(target, &self.marking)) {
                    continue;
                }
                self.run.repeats_from = Some(after);
            }
            self.run.actions.extend(action);
            self.state = edge.target as usize;
            return Ok(Taken { edge, after, enabled, action });
        }
        unreachable!("a link leads into the sets")
    }

    /// Goes the shortest way into the goals without leaving `within`, if there is one.
    fn approach(&mut self, links: &[Link], goals: Vec<Set>, within: &[Set]) -> Computed<Option<Vec<Taken>>> {
        let (mut near, mut nearer) = (goals, Vec::<Vec<Set>>::new());
        while !self.is_in(&near) {
            if nearer.len() == HOPEFUL_STEPS {
                let leading = self.solver.spread(links, nearer[0].clone(), within)?;
                if !self.is_in(&leading) {
                    return Ok(None);
                }
            }
            let more = self.solver.sources(links.iter(), &near, within)?;
            let grown = self.solver.unions(&near, &more)?;
            nearer.push(std::mem::replace(&mut near, grown));
        }
        nearer.iter().rev().map(|sets| self.take(links, sets)).try_collect().map(Some)
    }

    /// Goes round a fair cycle that keeps every promise, and says at which action it starts. It takes the
    /// nearest link that pays a debt, again and again, and then goes home. Where there is no way back, it
    /// starts anew from the lower component that it has come to.
    fn circle(&mut self, Solution { automaton, links, cycling, .. }: &Solution) -> Computed<usize> {
        let components = automaton.components();
        let is_inner = |link: &&Link| {
            [link.source, link.edge.target as usize].map(|state| components[state])
                == [components[self.state]; 2]
        };
        let links = links.iter().filter(is_inner).cloned().collect_vec();
        let (demands, fairness) = (self.solver.demands(automaton, &links)?, self.solver.meaning.fairness);
        let promises = links.iter().fold(0, |all, link| all | link.edge.postpones);
        loop {
            let (start, mut home) = (self.run.actions.len(), vec![EMPTY; cycling.len()]);
            home[self.state] = self.solver.reached.shop.only(&self.marking);
            let (mut postponed, mut length) = (promises, 0);
            // For each fair binding that has not fired, in how many states it has been enabled.
            let mut neglect = vec![Some(0); demands.len()];
            loop {
                let is_owed = |&at: &usize| {
                    neglect[at]
                        .is_some_and(|times| if fairness[at].is_strong { times > 0 } else { times == length })
                };
                let paying = if let Some(at) = (0..demands.len()).find(is_owed) {
                    let mut paying = demands[at].taking.clone();
                    for link in links.iter().filter(|_| !fairness[at].is_strong) {
                        let guard =
                            self.solver.reached.shop.forest.difference(link.guard, demands[at].enabled)?;
                        paying.push(Link { guard, ..link.clone() });
                    }
                    Some(paying)
                } else if postponed != 0 || length == 0 {
                    let promise = postponed & postponed.wrapping_neg();
                    Some(links.iter().filter(|link| link.edge.postpones & promise == 0).cloned().collect())
                } else if self.is_in(&home) {
                    return Ok(start);
                } else {
                    None
                };
                let goals = match &paying {
                    Some(paying) => self.solver.sources(paying.iter(), cycling, cycling)?,
                    None => home.clone(),
                };
                let Some(mut way) = self.approach(&links, goals, cycling)? else { break };
                way.extend(paying.map(|paying| self.take(&paying, cycling)).transpose()?);
                for Taken { edge, enabled, action, .. } in way {
                    (postponed, length) = (postponed & edge.postpones, length + 1);
                    for (fair, neglect) in fairness.iter().zip(&mut neglect) {
                        let is_enabled = fair.actions.iter().any(|own| enabled.binary_search(own).is_ok());
                        let has_fired = action.is_some_and(|action| fair.actions.contains(&action));
                        *neglect =
                            neglect.filter(|_| !has_fired).map(|times| times + usize::from(is_enabled));
                    }
                }
            }
        }
    }
}
