//! The right figures, from the interpreter's state graph: every strategy is tried, and each chain is solved
//! by plain Gaussian elimination on rationals.

use itertools::Itertools;
use pnc_net::{Chance, Evaluator, Expr, Firing, Measure, Number, Op, State, Temporal, Timing};

use crate::support::oracle::Graph;

/// The last is for an infinite figure.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Right {
    Finite(Number),
    Infinite,
}

/// One way to leave a state.
#[derive(Clone)]
struct Choice<'a> {
    /// Each target with its probability.
    edges: Vec<(usize, Number, Option<&'a Firing>)>,
    /// The mean time until then.
    stay: Number,
}

pub struct Model<'a> {
    graph: &'a Graph<'a>,
    choices: Vec<Vec<Choice<'a>>>,
    /// Where the choice is among the ends of intervals.
    is_uncertain: Vec<bool>,
    counts_steps: bool,
}

type Vector = Vec<Number>;

pub fn sum(numbers: impl Iterator<Item = Number>) -> Number {
    numbers.fold(Number::ZERO, |sum, number| &sum + &number)
}

fn ones(truths: &[bool]) -> Vector {
    truths.iter().map(|&truth| i64::from(truth).into()).collect()
}

/// That of a marking, at rest or with a firing.
pub fn reward(graph: &Graph, reward: &Expr, marking: usize, firing: Option<&Firing>) -> Number {
    let fired =
        |atom: &Expr| Expr::truth(firing.is_some_and(|firing| firing.satisfies(graph.net, atom).unwrap()));
    let plain = reward.rewrite(&mut |node| matches!(node.op(), Op::Fires(_)).then(|| fired(node)));
    State::new(graph.net, &graph.markings[marking]).value(&plain).unwrap().number().clone()
}

/// Minus the logarithm of a factor between 1/2 and 1, to 30 digits.
fn fading(factor: &Number) -> Number {
    let (ratio, scale) =
        ((&Number::ONE - factor).divide(&(&Number::ONE + factor)).unwrap(), Number::from(10).pow(30));
    let series = sum((1..70).step_by(2).map(|odd| &ratio.pow(odd) * &Number::fraction(2, odd as i64)));
    (&series * &scale).round().divide(&scale).unwrap()
}

impl Choice<'_> {
    fn mean(&self, values: &[Number]) -> Number {
        sum(self.edges.iter().map(|(target, chance, _)| chance * &values[*target]))
    }
}

/// Solves `x = given + P x` in the open states, and `x = given` in the others.
fn solve(chain: &[&Choice], open: &[bool], given: &[Number]) -> Vector {
    let count = chain.len();
    let mut rows = vec![vec![Number::ZERO; count + 1]; count];
    for (state, row) in rows.iter_mut().enumerate() {
        (row[state], row[count]) = (Number::ONE, given[state].clone());
        for (target, chance, _) in chain[state].edges.iter().filter(|_| open[state]) {
            row[*target] = &row[*target] - chance;
        }
    }
    for pivot in 0..count {
        let own = rows[pivot].iter().map(|it| it.divide(&rows[pivot][pivot]).unwrap()).collect_vec();
        for row in rows.iter_mut().filter(|row| !row[pivot].is_zero()) {
            *row = row.iter().zip(&own).map(|(old, own)| old - &(own * &row[pivot])).collect();
        }
        rows[pivot] = own;
    }
    rows.into_iter().map(|row| row[count].clone()).collect()
}

/// The states with a way to the goal through allowed ones.
fn reaching(chain: &[&Choice], allowed: &[bool], goal: &[bool]) -> Vec<bool> {
    chain.iter().fold(goal.to_vec(), |found, _| {
        (0..chain.len())
            .map(|it| found[it] || allowed[it] && chain[it].edges.iter().any(|edge| found[edge.0]))
            .collect()
    })
}

fn until(chain: &[&Choice], allowed: &[bool], goal: &[bool]) -> Vector {
    let open = reaching(chain, allowed, goal).iter().zip(goal).map(|(may, is)| *may && !is).collect_vec();
    solve(chain, &open, &ones(goal))
}

/// What is earned before the goal, from the states that are sure to reach it.
fn before(chain: &[&Choice], gains: &[Number], goal: &[bool]) -> Vec<Right> {
    let is_sure =
        until(chain, &vec![true; goal.len()], goal).into_iter().map(|it| it == Number::ONE).collect_vec();
    let open = is_sure.iter().zip(goal).map(|(sure, is)| *sure && !is).collect_vec();
    let given = gains.iter().zip(ones(&open)).map(|(gain, counts)| gain * &counts).collect_vec();
    let values = solve(chain, &open, &given).into_iter().zip(is_sure);
    values.map(|(value, is_sure)| if is_sure { Right::Finite(value) } else { Right::Infinite }).collect()
}

/// A state of each closed class, with the states that lead to it.
fn recurrent(chain: &[&Choice]) -> Vec<(usize, Vec<bool>)> {
    let only = |state: usize| (0..chain.len()).map(|other| other == state).collect_vec();
    let leads_to =
        (0..chain.len()).map(|it| reaching(chain, &vec![true; chain.len()], &only(it))).collect_vec();
    let is_first = |&state: &usize| {
        (0..chain.len()).all(|it| !leads_to[it][state] || leads_to[state][it] && state <= it)
    };
    (0..chain.len()).filter(is_first).map(|state| (state, only(state))).collect()
}

/// What is earned from a recurrent state until the next visit to it.
fn round(chain: &[&Choice], gains: &[Number], (state, only): &(usize, Vec<bool>)) -> Number {
    let finite = |right| if let Right::Finite(number) = right { number } else { Number::ZERO };
    &gains[*state] + &chain[*state].mean(&before(chain, gains, only).into_iter().map(finite).collect_vec())
}

impl<'a> Model<'a> {
    pub fn of(graph: &'a Graph<'a>) -> Model<'a> {
        let counts_steps = graph.net.transitions.iter().all(|it| !matches!(it.timing, Timing::Rate(_)));
        let timing = |firing: &Firing| &graph.net.transition(firing.transition).timing;
        let (mut choices, mut is_uncertain) = (Vec::new(), Vec::new());
        for (state, (edges, marking)) in graph.edges.iter().zip(&graph.markings).enumerate() {
            let sure =
                |target, firing| Choice { edges: vec![(target, Number::ONE, firing)], stay: Number::ONE };
            let (decisions, random): (Vec<_>, Vec<_>) =
                edges.iter().partition(|(it, _)| *timing(it) == Timing::Decision);
            let mut own = decisions.iter().map(|(firing, target)| sure(*target, Some(firing))).collect_vec();
            let ends = |(firing, _): &&(Firing, usize)| {
                let state = State::new(graph.net, marking);
                let value = |end| {
                    Evaluator::in_state(&state)
                        .value(end, &mut firing.frame(graph.net))
                        .unwrap()
                        .number()
                        .clone()
                };
                timing(firing).exprs().map(value).dedup().collect_vec()
            };
            for weights in random.iter().map(ends).multi_cartesian_product() {
                let all = sum(weights.iter().cloned());
                let Some(inverse) = Number::ONE.divide(&all) else { continue };
                let possible = random.iter().zip(&weights).filter(|(_, weight)| !weight.is_zero());
                let edges = possible
                    .map(|((firing, target), weight)| (*target, weight * &inverse, Some(firing)))
                    .collect();
                let is_timed = matches!(timing(&random[0].0), Timing::Rate(_));
                own.push(Choice {
                    edges,
                    stay: if is_timed { inverse } else { i64::from(counts_steps).into() },
                });
            }
            is_uncertain.push(own.len() > decisions.len() + 1);
            choices.push(if own.is_empty() { vec![sure(state, None)] } else { own });
        }
        Model { graph, choices, is_uncertain, counts_steps }
    }

    pub fn strategies(&self) -> usize {
        self.choices.iter().fold(1, |count, own| own.len().saturating_mul(count))
    }

    pub fn has_timeless_trap(&self) -> bool {
        let chain = self.choices.iter().map(|own| &own[0]).collect_vec();
        let takes_time = chain.iter().map(|choice| !choice.stay.is_zero()).collect_vec();
        reaching(&chain, &vec![true; chain.len()], &takes_time).contains(&false)
    }

    fn values(&self, expr: &Expr) -> impl Iterator<Item = pnc_net::Value> {
        self.graph
            .markings
            .iter()
            .map(move |marking| State::new(self.graph.net, marking).value(expr).unwrap())
    }

    fn truths(&self, condition: &Expr) -> Vec<bool> {
        self.values(condition).map(|value| value.is_true()).collect()
    }

    /// For each choice of each state, what one step earns on average.
    fn gains(&self, earned: &Expr) -> Vec<Vector> {
        let gain = |state: usize, choice: &Choice| {
            let resting = reward(self.graph, earned, state, None);
            let added = choice.edges.iter().map(|(_, chance, firing)| {
                chance * &(&reward(self.graph, earned, state, *firing) - &resting)
            });
            &sum(added) + &(&resting * &choice.stay)
        };
        self.choices
            .iter()
            .enumerate()
            .map(|(state, own)| own.iter().map(|it| gain(state, it)).collect())
            .collect()
    }

    /// The figure of the initial state. One with a bound on continuous time is right to 25 digits.
    pub fn figure(&self, mut formula: &Expr) -> Right {
        let mut aims = Vec::new();
        while let Op::Measure(aim @ (Measure::Highest | Measure::Lowest)) = formula.op() {
            aims.push(*aim == Measure::Highest);
            formula = formula.arg(0);
        }
        let aims = [aims.first(), aims.last()].map(|aim| aim.is_some_and(|it| *it));
        let (Op::Measure(Measure::Chance(chance)), count) = (formula.op(), self.choices.len()) else {
            panic!("no figure")
        };
        let (all, nothing) = (vec![true; count], self.gains(&Expr::integer(0)));
        if *chance == Chance::Probability {
            let (Op::Temporal(operator, window), operands) = (formula.arg(0).op(), formula.arg(0).args())
            else {
                panic!("no path")
            };
            let (last, flips) = (operands.last().unwrap(), *operator == Temporal::Always);
            let allowed = if *operator == Temporal::Until { self.truths(&operands[0]) } else { all.clone() };
            let goal = self.truths(&if flips { last.negated() } else { last.clone() });
            let told = |chance: Number| Right::Finite(if flips { &Number::ONE - &chance } else { chance });
            let Some(window) = window else {
                return self.best(aims, &nothing, &|chain, _| match operator {
                    Temporal::Next => told(chain[0].mean(&ones(&goal))),
                    _ => told(until(chain, &allowed, &goal).swap_remove(0)),
                });
            };
            let (aims, open) = (
                aims.map(|aim| aim != flips),
                allowed.iter().zip(&goal).map(|(a, b)| *a && !b).collect_vec(),
            );
            let later = self.ahead(aims, ones(&goal), &nothing, &open, &(&window.to - &window.from), false);
            // Going back over no time would lose a goal that is left at once.
            if window.from.is_zero() {
                return told(later[0].clone());
            }
            return told(self.ahead(aims, later, &nothing, &allowed, &window.from, true).swap_remove(0));
        }
        let (gains, number) = (self.gains(formula.arg(0)), || formula.arg(1).value().unwrap().number());
        let zeros = vec![Number::ZERO; count];
        match chance {
            Chance::Within => {
                Right::Finite(self.ahead(aims, zeros, &gains, &all, number(), false).swap_remove(0))
            }
            Chance::Expected => {
                let last = (0..count).map(|state| reward(self.graph, formula.arg(0), state, None)).collect();
                Right::Finite(self.ahead(aims, last, &nothing, &all, number(), false).swap_remove(0))
            }
            Chance::Before => {
                let goal = self.truths(formula.arg(1));
                self.best(aims, &gains, &|chain, gains| before(chain, gains, &goal).swap_remove(0))
            }
            Chance::Discounted => self.best(aims, &gains, &|chain, gains| {
                // In continuous time, it is the chance that the state is left before the discount ends the run.
                let rate = if self.counts_steps { Number::ZERO } else { fading(number()) };
                let lasts = |it: &Choice| Number::ONE.divide(&(&Number::ONE + &(&rate * &it.stay))).unwrap();
                let fade = |choice: &&Choice<'a>| {
                    let factor = if self.counts_steps { number().clone() } else { lasts(choice) };
                    let edges =
                        choice.edges.iter().map(|(target, chance, _)| (*target, chance * &factor, None));
                    Choice { edges: edges.collect(), stay: Number::ONE }
                };
                let gains = gains.iter().zip(chain).map(|(gain, choice)| gain * &lasts(choice)).collect_vec();
                let faded = chain.iter().map(fade).collect_vec();
                Right::Finite(solve(&faded.iter().collect_vec(), &all, &gains).swap_remove(0))
            }),
            Chance::Total => self.best(aims, &gains, &|chain, gains| {
                let idle = recurrent(chain)
                    .into_iter()
                    .filter(|class| round(chain, gains, class).is_zero())
                    .collect_vec();
                before(
                    chain,
                    gains,
                    &(0..count).map(|state| idle.iter().any(|it| it.0 == state)).collect_vec(),
                )
                .swap_remove(0)
            }),
            _ => self.best(aims, &gains, &|chain, gains| {
                let stays = chain.iter().map(|choice| choice.stay.clone()).collect_vec();
                Right::Finite(sum(recurrent(chain).iter().map(|class| {
                    &until(chain, &all, &class.1)[0]
                        * &round(chain, gains, class).divide(&round(chain, &stays, class)).unwrap()
                })))
            }),
        }
    }

    /// Over the controller's strategies with the first aim, and for each over the uncertain choices with the second.
    fn best(
        &self,
        aims: [bool; 2],
        gains: &[Vector],
        of_chain: &dyn Fn(&[&Choice<'a>], &[Number]) -> Right,
    ) -> Right {
        let picks = |uncertain: bool| {
            let options = self.choices.iter().zip(&self.is_uncertain);
            options
                .map(move |(own, is)| 0..if *is == uncertain { own.len() } else { 1 })
                .multi_cartesian_product()
        };
        let against = |ours: Vec<usize>| {
            let figures = picks(true).map(|theirs| {
                let picked = ours.iter().zip(theirs).map(|(a, b)| a + b).enumerate();
                let (chain, gains): (Vec<_>, Vec<_>) =
                    picked.map(|(it, pick)| (&self.choices[it][pick], gains[it][pick].clone())).unzip();
                of_chain(&chain, &gains)
            });
            extreme(aims[1], figures)
        };
        extreme(aims[0], picks(false).map(against))
    }

    /// From the values at the end of a stretch of time to those at its start. A state that is not open keeps
    /// its value, or with `loses` has none while there is time left.
    fn ahead(
        &self,
        aims: [bool; 2],
        mut values: Vector,
        gains: &[Vector],
        open: &[bool],
        time: &Number,
        loses: bool,
    ) -> Vector {
        let (states, kept) =
            (
                0..values.len(),
                |value: &Number| if loses && !time.is_zero() { Number::ZERO } else { value.clone() },
            );
        if self.counts_steps {
            for _ in 0..time.to_u64().unwrap() {
                let options = |state: usize| {
                    self.choices[state].iter().zip(&gains[state]).map(|(it, gain)| gain + &it.mean(&values))
                };
                let next = |it: usize| {
                    if open[it] {
                        extreme(aims[usize::from(self.is_uncertain[it])], options(it))
                    } else {
                        kept(&values[it])
                    }
                };
                values = states.clone().map(next).collect();
            }
            return values;
        }
        // The Taylor series of Kolmogorov's backward equation.
        let chain = self.choices.iter().map(|own| &own[0]).collect_vec();
        let instant = states.clone().map(|it| open[it] && chain[it].stay.is_zero()).collect_vec();
        let gain = |state: usize, earns: bool| if earns { gains[state][0].clone() } else { Number::ZERO };
        let resolved = |values: Vector, earns: bool| {
            let given = values
                .into_iter()
                .enumerate()
                .map(|(it, value)| if instant[it] { gain(it, earns) } else { value });
            solve(&chain, &instant, &given.collect_vec())
        };
        let mut term = resolved(
            states.clone().map(|it| if open[it] { values[it].clone() } else { kept(&values[it]) }).collect(),
            true,
        );
        values = term.clone();
        for order in 1.. {
            let slope = |it: usize| {
                (&(&gain(it, order == 1) + &chain[it].mean(&term)) - &term[it]).divide(&chain[it].stay)
            };
            let scaled = |it: usize| {
                &slope(it).filter(|_| open[it]).unwrap_or(Number::ZERO)
                    * &(time * &Number::fraction(1, order))
            };
            term = resolved(states.clone().map(scaled).collect(), false);
            values = values.iter().zip(&term).map(|(value, more)| value + more).collect();
            if term.iter().all(|it| it.to_f64().abs() < 1e-32) {
                break;
            }
        }
        values
    }
}

fn extreme<T: Ord>(is_highest: bool, items: impl Iterator<Item = T>) -> T {
    if is_highest { items.max() } else { items.min() }.unwrap()
}
