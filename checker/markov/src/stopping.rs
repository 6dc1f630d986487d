//! Figures that are settled when a run stops: probabilities of reaching, and rewards on the way.

use pnc_core::Stop;
use pnc_net::Number;

use crate::graph::{Ends, Strategy};
use crate::scalar::Arithmetic;
use crate::system::System;
use crate::{Aim, Clock, Figure, Job, Precision, Set, Solution, complement, set_of};

/// What the graph leaves to arithmetic.
pub(crate) struct Stopping<'a, T> {
    /// From each, some usable choices lead out of them all.
    pub open: Set,
    pub usable: Set,
    /// Those in which staying earns nothing. Each becomes one unknown, so that the solution is unique.
    pub ends: &'a Ends,
    /// For each end, what it is worth to stay in it, if that is allowed.
    pub stays: &'a [T],
    /// For each choice, or none.
    pub gains: &'a [T],
    /// For each choice, a weight that ends the run, or none.
    pub leaks: &'a [T],
    /// The states in which stopping is worth 1, and not 0.
    pub prized: Option<&'a Set>,
}

impl<T: Arithmetic> Stopping<'_, T> {
    /// Fills in the figures and the strategy of the open states.
    pub fn solve(
        &self,
        job: &Job,
        mut figures: Vec<Figure>,
        mut strategy: Strategy,
    ) -> Result<Solution, Stop> {
        let process = job.process;
        if self.open.is_clear() || !job.is_everywhere() && !self.open[0] {
            return Ok(Solution { figures, strategy: Some(strategy) });
        }
        job.control.ensure_room(16 * process.size() as u64 + 96 * process.states() as u64)?;
        let merged = self.ends.states(process);
        // Sweeps go against the order in which the states were found, as values flow backwards.
        let single: Vec<u32> = self.open.ones().rev().filter(|&it| !merged[it]).map(|it| it as u32).collect();
        let groups = || self.ends.members.iter().chain(single.chunks(1)).enumerate();
        let mut unknowns = vec![None; process.states()];
        groups()
            .for_each(|(at, states)| states.iter().for_each(|&it| unknowns[it as usize] = Some(at as u32)));
        let (system, origins) = self.system(job, groups(), &unknowns);
        let (solved, rows) = T::least(&system, job)?;
        let mut exits = Set::with_capacity(process.states());
        for ((unknown, states), row) in groups().zip(rows) {
            states.iter().for_each(|&state| figures[state as usize] = solved[unknown].clone());
            if let Some((state, choice)) = origins[row] {
                strategy[state as usize] = choice as usize;
                exits.set(state as usize, states.len() > 1);
            }
        }
        if !exits.is_clear() {
            process.may_reach(&exits, &merged, &self.ends.inner, &mut strategy);
        }
        Ok(Solution { figures, strategy: Some(strategy) })
    }

    /// With the state and the choice of each row that has them.
    fn system<'g>(
        &self,
        job: &Job,
        groups: impl Iterator<Item = (usize, &'g [u32])>,
        unknowns: &[Option<u32>],
    ) -> (System<T>, Vec<Option<(u32, u32)>>) {
        let (process, weights) = (job.process, job.process.weights_as::<T>());
        let (mut system, mut origins, mut edges) = (System::new(process.noise()), Vec::new(), Vec::new());
        for (unknown, states) in groups {
            if let Some(worth) = self.stays.get(unknown) {
                system.add_row(&mut edges, worth.clone(), T::of(&Number::ONE));
                origins.push(None);
            }
            let choices =
                states.iter().flat_map(|&state| process.choices(state as usize).map(move |it| (state, it)));
            for (state, choice) in choices.filter(|&(_, choice)| self.usable[choice]) {
                let [mut gain, mut leak] =
                    [self.gains, self.leaks].map(|it| it.get(choice).cloned().unwrap_or(T::zero()));
                for (target, weight) in process.edges(choice).map(|(target, kind)| (target, &weights[kind])) {
                    match unknowns[target] {
                        Some(other) if other as usize == unknown => {}
                        Some(other) => edges.push((other, weight.clone())),
                        None if self.prized.is_some_and(|it| it[target]) => {
                            (gain, leak) = (gain.plus(weight), leak.plus(weight))
                        }
                        None => leak = leak.plus(weight),
                    }
                }
                if !edges.is_empty() || !leak.is_zero() {
                    system.add_row(&mut edges, gain, leak);
                    origins.push(Some((state, choice as u32)));
                }
            }
            system.end_unknown(if unknown < self.ends.members.len() {
                job.aim
            } else {
                job.aim_in(states[0] as usize)
            });
        }
        (system, origins)
    }
}

impl Job<'_> {
    pub(crate) fn stopping<'a, T>(&self, open: Set, ends: &'a Ends, gains: &'a [T]) -> Stopping<'a, T> {
        let usable = self.process.all_choices();
        Stopping { open, usable, ends, stays: &[], gains, leaks: &[], prized: None }
    }

    fn figures(&self, some: &Set, theirs: Figure) -> Vec<Figure> {
        (0..some.len()).map(|state| if some[state] { theirs.clone() } else { Figure::ZERO }).collect()
    }

    /// The states from which the strategy that it writes never reaches the goal, and those from which every
    /// strategy is sure to.
    fn avoiding(&self, goal: &Set, through: &Set, strategy: &mut Strategy) -> (Set, Set) {
        let (process, all) = (self.process, self.process.all_choices());
        let never = complement(&process.cannot_avoid(goal, through, &all));
        process.having(&never, &process.staying(&all, &never), strategy);
        let surely = complement(&process.may_reach(&never, through, &all, strategy));
        (never, surely)
    }

    /// The probability of reaching the goal through allowed states, or of failing to.
    pub(crate) fn until<T: Arithmetic>(
        &self,
        allowed: &Set,
        goal: &Set,
        fails: bool,
    ) -> Result<Solution, Stop> {
        let (process, through, all) = (self.process, allowed & &complement(goal), self.process.all_choices());
        let (mut strategy, seeks) =
            (process.first_choices(), !process.is_chain() && (self.aim == Aim::Highest) != fails);
        let (never, surely) = if seeks {
            let never = complement(&process.may_reach(goal, &through, &all, &mut strategy));
            (never, process.surely_reach(goal, &through, &all, &mut strategy, self.control)?)
        } else {
            self.avoiding(goal, &through, &mut strategy)
        };
        let (open, prized) = (complement(&(&never | &surely)), if fails { &never } else { &surely });
        let ends = if seeks { process.ends(&open, &all, self.control)? } else { Ends::default() };
        let stopping = Stopping::<T> { prized: Some(prized), ..self.stopping(open, &ends, &[]) };
        stopping.solve(self, self.figures(prized, Figure::ONE), strategy)
    }

    /// What is earned before the goal. It is infinite under a strategy that may miss the goal.
    pub(crate) fn before<T: Arithmetic>(
        &self,
        gains: &[T],
        goal: &Set,
        mut strategy: Strategy,
    ) -> Result<Solution, Stop> {
        let (process, through, all) = (self.process, complement(goal), self.process.all_choices());
        let earning = set_of(gains.len(), |choice| !gains[choice].is_zero());
        if process.is_chain() || self.aim == Aim::Highest {
            let (_, surely) = self.avoiding(goal, &through, &mut strategy);
            let (open, none) = (self.may_earn(&(&surely & &through), &earning), Ends::default());
            return self.stopping(open, &none, gains).solve(
                self,
                self.figures(&complement(&surely), Figure::INFINITE),
                strategy,
            );
        }
        let surely = process.surely_reach(goal, &through, &all, &mut strategy, self.control)?;
        let (usable, idle) = (process.staying(&all, &surely), complement(&earning));
        let open = &surely
            & &complement(&process.surely_reach(goal, &through, &idle, &mut strategy, self.control)?);
        let ends = process.ends(&open, &idle, self.control)?;
        let stopping = Stopping { usable, ..self.stopping(open, &ends, gains) };
        stopping.solve(self, self.figures(&complement(&surely), Figure::INFINITE), strategy)
    }

    /// Those of some states from which a run may earn something without leaving them.
    fn may_earn(&self, states: &Set, earning: &Set) -> Set {
        let (process, unused) = (self.process, &mut self.process.first_choices());
        process.may_reach(&process.having(states, earning, unused), states, &process.all_choices(), unused)
    }

    /// What is earned in a whole run.
    pub(crate) fn total<T: Arithmetic>(&self, gains: &[T]) -> Result<Solution, Stop> {
        let (process, states, all) = (self.process, self.process.all_states(), self.process.all_choices());
        let (earning, mut strategy) =
            (set_of(gains.len(), |it| !gains[it].is_zero()), process.first_choices());
        if process.is_chain() || self.aim == Aim::Lowest {
            let idle = process.ends(&states, &complement(&earning), self.control)?;
            let goal = process.having(&states, &idle.inner, &mut strategy);
            return self.before(gains, &goal, strategy);
        }
        let inner = process.ends(&states, &all, self.control)?.inner;
        let wells = process.having(&states, &(&inner & &earning), &mut strategy);
        let endless = process.may_reach(
            &process.may_reach(&wells, &states, &inner, &mut strategy),
            &states,
            &all,
            &mut strategy,
        );
        let open = self.may_earn(&complement(&endless), &earning);
        let ends = process.ends(&open, &all, self.control)?;
        self.stopping(open, &ends, gains).solve(self, self.figures(&endless, Figure::INFINITE), strategy)
    }

    /// Each unit of time counts for less by a factor, as if the run went on with that probability.
    pub(crate) fn discounted<T: Arithmetic>(&self, gains: &[T], factor: &Number) -> Result<Solution, Stop> {
        match (self.process.clock, self.precision) {
            (Clock::Steps, _) => {
                let inverse = Number::ONE.divide(factor).expect("a discount is positive");
                self.leaking(&scaled(gains, &T::of(&inverse)), T::of(&(&inverse - &Number::ONE)))
            }
            (_, Precision::Exact) => Err(Stop::beyond("a discount in continuous time has no exact value")),
            _ => self.leaking(&gains.iter().map(T::float).collect::<Vec<_>>(), fading(factor)),
        }
    }

    /// What a run earns if it may also end, with this weight for each unit of time.
    pub(crate) fn leaking<T: Arithmetic>(&self, gains: &[T], leak: T) -> Result<Solution, Stop> {
        let (process, states, none) = (self.process, self.process.all_states(), Ends::default());
        let (earning, mut strategy) =
            (set_of(gains.len(), |it| !gains[it].is_zero()), process.first_choices());
        let open = if self.aim == Aim::Highest {
            self.may_earn(&states, &earning)
        } else {
            let idle = complement(&earning);
            let forced = complement(&process.having(&states, &idle, &mut strategy));
            let open = process.cannot_avoid(&forced, &states, &idle);
            process.having(&complement(&open), &process.staying(&idle, &complement(&open)), &mut strategy);
            open
        };
        let leaks = scaled(&process.durations(), &leak);
        let stopping = Stopping { leaks: &leaks, ..self.stopping(open, &none, gains) };
        stopping.solve(self, vec![Figure::ZERO; process.states()], strategy)
    }
}

fn scaled<T: Arithmetic>(items: &[T], by: &T) -> Vec<T> {
    items.iter().map(|item| item.times(by)).collect()
}

/// The rate at which a weight must fade to shrink by a discount's factor in a unit of time, to a few roundings.
pub fn fading(factor: &Number) -> f64 {
    match factor.to_f64() {
        small @ ..0.5 => -small.ln(),
        _ => -(factor - &Number::ONE).to_f64().ln_1p(),
    }
}
