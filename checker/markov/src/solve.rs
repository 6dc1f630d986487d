//! What can be asked of a process, and the way from rewards of any sign to those that are not negative.

use pnc_core::{Control, Stop};
use pnc_net::Number;

use crate::horizon::Leg;
use crate::scalar::Arithmetic;
use crate::{Figure, Process, Reward, Set};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Aim {
    Highest,
    Lowest,
}

impl Aim {
    #[inline]
    pub(crate) fn prefers<T: PartialOrd>(self, one: &T, other: &T) -> bool {
        if self == Aim::Highest { one > other } else { one < other }
    }

    pub fn opposite(self) -> Aim {
        if self == Aim::Highest { Aim::Lowest } else { Aim::Highest }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Precision {
    /// The relative distance between the bounds that is tried for. They hold whether or not it is reached.
    Relative(f64),
    Exact,
}

impl Precision {
    pub(crate) fn scaled(self, factor: f64) -> Precision {
        if let Precision::Relative(error) = self { Precision::Relative(error * factor) } else { self }
    }
}

/// Which figures are wanted.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// Only that of state 0 is meant, and no strategy.
    Start,
    /// One for each state. The process must have no stretches.
    Everywhere,
    /// The same, and with a bound on steps, that for each number of steps that is left, from 0 on.
    Stepwise,
    /// For a figure with a time bound, that of state 0 at each of these times. They rise from above 0 to the
    /// bound, and are whole if they count steps. If its window starts after 0, they are those of that start, and the window keeps its length.
    Course(&'a [Number]),
}

/// What becomes of a reward.
#[derive(Clone, Copy)]
pub enum Objective<'a> {
    Total,
    /// Infinite if the goal may never come.
    Before(&'a Set),
    Within(&'a Number),
    /// With a factor strictly between 0 and 1 for each unit of time.
    Discounted(&'a Number),
    /// The reward of the state at this time.
    At(&'a Number),
    LongRun,
}

/// The process must have no timeless trap.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub process: &'a Process,
    /// Over all strategies.
    pub aim: Aim,
    /// Whether the choices in the uncertain states are made with the opposite aim.
    pub is_opposed: bool,
    pub precision: Precision,
    pub scope: Scope<'a>,
    pub control: &'a Control,
}

pub struct Solution {
    pub figures: Vec<Figure>,
    /// For each figure, a choice that attains it to within the bounds. With a time bound, only `Stepwise` gives them.
    pub strategy: Option<Vec<usize>>,
}

impl Solution {
    fn map(mut self, change: impl Fn(Figure) -> Figure) -> Solution {
        self.figures = self.figures.into_iter().map(change).collect();
        self
    }
}

/// Runs a generic method in the arithmetic that the precision calls for.
macro_rules! in_arithmetic {
    ($job:expr, $method:ident($($argument:expr),*)) => {
        match $job.precision {
            Precision::Exact => $job.$method::<Number>($($argument),*),
            Precision::Relative(_) => $job.$method::<f64>($($argument),*),
        }
    };
}

impl Job<'_> {
    pub(crate) fn error(&self) -> f64 {
        if let Precision::Relative(error) = self.precision { error } else { 0.0 }
    }

    pub(crate) fn is_everywhere(&self) -> bool {
        matches!(self.scope, Scope::Everywhere | Scope::Stepwise)
    }

    #[inline]
    pub(crate) fn aim_in(&self, state: usize) -> Aim {
        if self.is_opposed && self.process.uncertain[state] { self.aim.opposite() } else { self.aim }
    }

    /// The probability of reaching the goal through allowed states, in a window of time, or of failing to.
    pub fn reaching(
        &self,
        allowed: &Set,
        goal: &Set,
        window: Option<(&Number, &Number)>,
        fails: bool,
    ) -> Result<Solution, Stop> {
        let solution = match window {
            None if self.process.has_stretches() => {
                let (job, staged) = self.staged()?;
                job.reaching(&staged.set(allowed), &staged.set(goal), None, fails)
            }
            None => in_arithmetic!(self, until(allowed, goal, fails)),
            Some((from, to)) => {
                [from, &(to - from)].into_iter().try_for_each(crate::vet)?;
                in_arithmetic!(self, until_within((allowed, goal), (from, to), fails))
            }
        };
        Ok(solution?.map(|figure| figure.at_most(1.0)))
    }

    /// The probability that the next step leads to the goal. The process must have no stretches.
    pub fn next(&self, goal: &Set) -> Result<Solution, Stop> {
        Ok(in_arithmetic!(self, one_step(goal))?.map(|figure| figure.at_most(1.0)))
    }

    fn one_step<T: Arithmetic>(&self, goal: &Set) -> Result<Solution, Stop> {
        let last = (0..goal.len()).map(|state| T::of(&i64::from(goal[state]).into())).collect();
        self.stepping::<T>(last, &[], &[self.whole_leg(&Number::ONE)])
    }

    fn whole_leg(&self, time: &Number) -> Leg<'static> {
        Leg { time: time.clone(), open: self.process.all_states(), settled: None }
    }

    pub fn earning(&self, reward: &Reward, objective: Objective) -> Result<Solution, Stop> {
        let amounts = || reward.states.values.iter().chain(&reward.edges.values);
        let mapped = |change: fn(&Number) -> Number| Reward {
            states: reward.states.map(change),
            edges: reward.edges.map(change),
        };
        if !amounts().any(Number::is_negative) {
            amounts().try_for_each(crate::vet)?;
            return in_arithmetic!(self, earning_as(reward, objective));
        } else if amounts().all(|amount| *amount <= Number::ZERO) {
            let opposite = Job { aim: self.aim.opposite(), ..*self };
            return Ok(opposite
                .earning(&mapped(|amount| -amount), objective)?
                .map(|figure| figure.negated()));
        } else if self.process.is_chain() {
            let gains = self.earning(&mapped(|amount| amount.clone().max(Number::ZERO)), objective)?;
            let losses = self.earning(&mapped(|amount| amount.clone().min(Number::ZERO)), objective)?;
            let figures =
                gains.figures.iter().zip(&losses.figures).map(|(gain, loss)| gain.plus(loss)).collect();
            return Ok(Solution { figures, ..gains });
        }
        // Raising every step's reward by as much leaves the order of the strategies alone.
        let steps = match objective {
            Objective::At(_) | Objective::LongRun => Some(Number::ONE),
            Objective::Within(time) => Some(time.floor()),
            Objective::Discounted(factor) => Number::ONE.divide(&(&Number::ONE - factor)),
            Objective::Total | Objective::Before(_) => None,
        };
        let steps = steps.ok_or_else(|| {
            Stop::beyond("over strategies, rewards of both signs need a discount, a time or `steady`")
        })?;
        let [of_states, of_edges] =
            [&reward.states, &reward.edges].map(|it| it.values.iter().min().expect("a column has a value"));
        let raised = Reward {
            states: reward.states.map(|it| it - of_states),
            edges: reward.edges.map(|it| it - of_edges),
        };
        let least =
            if matches!(objective, Objective::At(_)) { of_states.clone() } else { of_states + of_edges };
        let mut solution = self.earning(&raised, objective)?;
        for (position, figure) in solution.figures.iter_mut().enumerate() {
            let steps = match (objective, self.scope) {
                (Objective::Within(_), Scope::Course(times)) => times[position].floor(),
                (Objective::Within(_), Scope::Stepwise) => (position / self.process.states()).into(),
                _ => steps.clone(),
            };
            *figure = figure.plus(&Figure::Exact(&least * &steps));
        }
        Ok(solution)
    }

    fn earning_as<T: Arithmetic>(&self, reward: &Reward, objective: Objective) -> Result<Solution, Stop> {
        let (process, gains) = (self.process, || self.process.gains::<T>(reward));
        if let Objective::Within(number) | Objective::At(number) | Objective::Discounted(number) = objective {
            crate::vet(number)?;
        }
        if let Objective::Discounted(factor) = objective {
            crate::vet(&(&Number::ONE - factor))?;
        }
        if process.has_stretches() && !matches!(objective, Objective::Within(_) | Objective::At(_)) {
            return self.earning_in_stages(reward, objective);
        }
        let solution = match objective {
            Objective::Total => return self.total(&gains()),
            Objective::Before(goal) => return self.before(&gains(), goal, process.first_choices()),
            Objective::Within(time) => {
                return self.ahead(vec![T::zero(); process.states()], &gains(), &[self.whole_leg(time)]);
            }
            Objective::Discounted(factor) => return self.discounted(&gains(), factor),
            Objective::At(time) => self.ahead::<T>(
                (0..process.states()).map(reward.states.reader()).collect(),
                &[],
                &[self.whole_leg(time)],
            )?,
            Objective::LongRun => self.long_run(&gains())?,
        };
        // A mean is no higher than the highest value.
        let ceiling = match reward.edges.values.iter().all(Number::is_zero) {
            true => {
                reward.states.values.iter().max().map_or(0.0, |most| Figure::Exact(most.clone()).ends().1)
            }
            false => f64::INFINITY,
        };
        Ok(solution.map(|figure| figure.at_most(ceiling)))
    }
}
