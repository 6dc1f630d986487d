//! The right answers, from the plain interpreter's state graph and the textbook definitions.
//!
//! A formula about runs is decided by the tableau of Clarke, Grumberg and Hamaguchi: a node is a step
//! with a guess for each `next` and `until`. It shares nothing with the engines' automata.

use std::mem::replace;

use indexmap::IndexSet;
use itertools::Itertools;
use pnc_core::Jagged;
use pnc_net::{
    Definition, Duty, Evaluator, Expr, Firing, Fold, ForEach, Frame, Marking, Measure, Net, Op, State,
    Temporal, Type, Value, Variable,
};
use pnc_portfolio::Verdict;

pub struct Graph<'a> {
    pub net: &'a Net,
    pub markings: IndexSet<Marking>,
    /// For each state, its firings that have a successor.
    pub edges: Vec<Vec<(Firing, usize)>>,
    pub depths: Vec<usize>,
}

/// The most that a graph may have.
pub struct Bounds {
    pub states: usize,
    pub firings: usize,
    /// In one place.
    pub tokens: u128,
}

/// The formula has no value somewhere, or is too large to be decided this way.
#[derive(Debug)]
pub struct NoAnswer;

/// Whether the interpreter can list the firings. A choice for each of many tokens would fill the memory.
pub fn is_tame(net: &Net, marking: &Marking) -> bool {
    let choices = |variable: &Variable| match variable.definition {
        Definition::Free => variable.ty.finite_size() as f64,
        Definition::Pick(_) => 2.0,
        Definition::Let(_) => 1.0,
    };
    let ways = |each: &ForEach| {
        each.body
            .variables
            .iter()
            .map(choices)
            .product::<f64>()
            .powf(marking.bag(each.place()).total() as f64)
    };
    net.transitions.iter().all(|it| it.rule.each.iter().map(ways).product::<f64>() <= 1000.0)
}

impl<'a> Graph<'a> {
    pub fn of(net: &'a Net, most_states: usize) -> Option<Graph<'a>> {
        Graph::within(net, Bounds { states: most_states, firings: usize::MAX, tokens: 39 })
    }

    pub fn within(net: &'a Net, mut most: Bounds) -> Option<Graph<'a>> {
        let markings = IndexSet::from([net.initial_marking()]);
        let mut graph = Graph { net, markings, edges: Vec::new(), depths: vec![0] };
        while let Some(marking) = graph.markings.get_index(graph.edges.len()).cloned() {
            let (state, mut edges) = (is_tame(net, &marking).then(|| State::new(net, &marking))?, Vec::new());
            for firing in state.firings().ok().filter(|firings| firings.len() < 300)? {
                let Some(change) = firing.change() else { continue };
                let next = marking.after(change).ok();
                let next = next.filter(|next| next.bags().all(|(_, bag)| bag.total() <= most.tokens))?;
                let (target, new) = graph.markings.insert_full(next);
                graph.depths.extend(new.then(|| graph.depths[graph.edges.len()] + 1));
                edges.push((firing.clone(), target));
            }
            most.firings = most.firings.checked_sub(edges.len())?;
            graph.edges.push(edges);
            if graph.markings.len() > most.states {
                return None;
            }
        }
        Some(graph)
    }

    pub fn counts(&self) -> Verdict {
        Verdict::Counts {
            states: self.markings.len().into(),
            firings: Some(self.edges.iter().map(Vec::len).sum::<usize>().into()),
        }
    }

    pub fn verdict(&self, formula: &Expr) -> Result<Verdict, NoAnswer> {
        Oracle::of(self).verdict(formula)
    }

    /// Each firing, as the states that it leads from and to.
    pub fn arcs(&self) -> impl Iterator<Item = (usize, usize)> + Clone {
        self.edges.iter().enumerate().flat_map(|(from, edges)| edges.iter().map(move |(_, to)| (from, *to)))
    }
}

/// A run that has ended takes a step with no firing for ever.
struct Step<'g> {
    state: usize,
    firing: Option<&'g Firing>,
    target: usize,
    duties: Vec<usize>,
}

/// A formula about a run, over the parts that are about one state or one step.
#[derive(PartialEq, Eq, Hash)]
enum Path {
    /// Its truth at each step.
    Known(Vec<bool>),
    Not(Box<Path>),
    Or(Vec<Path>),
    Next(Box<Path>),
    Until(Box<Path>, Box<Path>),
}

/// A step with a guess. It joins two junctions, each of which is a state with what must be true there.
#[derive(Clone, Copy)]
struct Arc {
    from: usize,
    to: usize,
    step: usize,
    /// A bit for each `until` that is true but has not come to its goal.
    owes: usize,
}

pub struct Oracle<'g> {
    pub graph: &'g Graph<'g>,
    /// A formula that needs a larger tableau gets no answer.
    pub most_arcs: usize,
    states: Vec<State<'g>>,
    steps: Vec<Step<'g>>,
    duties: IndexSet<Duty>,
    /// For each state, the duties of its steps.
    offered: Vec<Vec<usize>>,
}

impl<'g> Oracle<'g> {
    pub fn of(graph: &'g Graph<'g>) -> Oracle<'g> {
        let (mut steps, mut duties, mut offered) = (Vec::new(), IndexSet::new(), Vec::new());
        for (state, edges) in graph.edges.iter().enumerate() {
            let first = steps.len();
            for (firing, target) in edges {
                let own = firing.duties(graph.net).into_iter().map(|duty| duties.insert_full(duty).0);
                steps.push(Step { state, firing: Some(firing), target: *target, duties: own.collect() });
            }
            steps.extend(edges.is_empty().then(|| Step {
                state,
                firing: None,
                target: state,
                duties: Vec::new(),
            }));
            offered
                .push(steps[first..].iter().flat_map(|step| step.duties.clone()).sorted().dedup().collect());
        }
        let states = graph.markings.iter().map(|marking| State::new(graph.net, marking)).collect();
        Oracle { graph, most_arcs: 400_000, states, steps, duties, offered }
    }

    /// By state.
    pub fn values(&self, expr: &Expr) -> Result<Vec<Option<Value>>, NoAnswer> {
        let value =
            |state| Evaluator::in_state(state).fold(expr, &mut Frame::default()).map_err(|_| NoAnswer);
        self.states.iter().map(value).collect()
    }

    pub fn truths(&self, condition: &Expr) -> Result<Vec<bool>, NoAnswer> {
        Ok(self.values(condition)?.into_iter().map(|value| value == Some(true.into())).collect())
    }

    pub fn verdict(&self, formula: &Expr) -> Result<Verdict, NoAnswer> {
        match formula.op() {
            Op::Measure(measure) => {
                let numbers =
                    self.values(formula.arg(0))?.into_iter().flatten().map(|value| value.number().clone());
                Ok(Verdict::Value(if *measure == Measure::Highest { numbers.max() } else { numbers.min() }))
            }
            _ => Ok(Verdict::Truth(!self.some_run(&not(self.path(formula)?))?[0])),
        }
    }

    fn path(&self, formula: &Expr) -> Result<Path, NoAnswer> {
        let part = |position: usize| self.path(formula.arg(position));
        let of_states =
            |truths: Vec<bool>| Path::Known(self.steps.iter().map(|it| truths[it.state]).collect());
        let truth = || Box::new(Path::Known(vec![true; self.steps.len()]));
        let fires =
            |step: &Step| step.firing.is_some_and(|it| it.satisfies(self.graph.net, formula).unwrap());
        Ok(match formula.op() {
            _ if !formula.reads_runs() => of_states(self.truths(formula)?),
            Op::Fires(_) => Path::Known(self.steps.iter().map(fires).collect()),
            Op::Not => not(part(0)?),
            Op::Or => Path::Or((0..formula.args().len()).map(part).try_collect()?),
            Op::And => and((0..formula.args().len()).map(part).try_collect()?),
            Op::If => Path::Or(vec![and(vec![part(0)?, part(1)?]), and(vec![not(part(0)?), part(2)?])]),
            Op::Fold(fold, _) => self.quantifier(formula, *fold == Fold::All)?,
            Op::Temporal(Temporal::Next, None) => Path::Next(Box::new(part(0)?)),
            Op::Temporal(Temporal::Until, None) => Path::Until(Box::new(part(0)?), Box::new(part(1)?)),
            Op::Temporal(Temporal::Eventually, None) => Path::Until(truth(), Box::new(part(0)?)),
            Op::Temporal(Temporal::Always, None) => not(Path::Until(truth(), Box::new(not(part(0)?)))),
            Op::Temporal(Temporal::Some, None) => of_states(self.some_run(&part(0)?)?),
            Op::Temporal(Temporal::Every, None) => not(of_states(self.some_run(&not(part(0)?))?)),
            _ => return Err(NoAnswer),
        })
    }

    fn quantifier(&self, formula: &Expr, is_all: bool) -> Result<Path, NoAnswer> {
        let (loops, body) = formula.loops();
        let [level] = &loops[..] else { return Err(NoAnswer) };
        let ty = level.source.ty().item();
        ty.size().filter(|&size| size < 100).ok_or(NoAnswer)?;
        let mut instances = Vec::new();
        for value in ty.values() {
            let value = Expr::constant(value, ty.clone(), formula.span());
            let with = |expr: &Expr| expr.substitute(&|id| (id == level.variable).then(|| value.clone()));
            let is_item = Expr::logic(Op::Contains, [value.clone(), level.source.clone()]);
            let applies = Expr::new(Op::And, vec![is_item, with(&level.filter)], Type::Bool, formula.span());
            let (applies, body) = (self.path(&applies)?, self.path(&with(body))?);
            if !matches!(&applies, Path::Known(truths) if !truths.contains(&true)) {
                instances.push(and(vec![applies, if is_all { not(body) } else { body }]));
            }
        }
        Ok(if is_all { not(Path::Or(instances)) } else { Path::Or(instances) })
    }

    /// For each state, whether a fair run from it satisfies the formula.
    fn some_run(&self, formula: &Path) -> Result<Vec<bool>, NoAnswer> {
        let mut guessed = IndexSet::new();
        guesses(formula, &mut guessed);
        let patterns = 1usize << guessed.len().min(24);
        if patterns * self.steps.len() > self.most_arcs {
            return Err(NoAnswer);
        }
        let arc = |((number, step), guess): ((usize, &Step), usize)| Arc {
            from: step.state * patterns,
            to: step.target * patterns + guess,
            step: number,
            owes: 0,
        };
        let mut arcs = self.steps.iter().enumerate().cartesian_product(0..patterns).map(arc).collect_vec();
        for (bit, part) in guessed.iter().enumerate() {
            let holds = self.along_arcs(part, &guessed);
            let is_met = self.along_arcs(if let Path::Until(_, goal) = part { goal } else { part }, &guessed);
            for ((arc, holds), is_met) in arcs.iter_mut().zip(holds).zip(is_met) {
                arc.from += usize::from(holds) << bit;
                arc.owes += usize::from(holds && !is_met) << bit;
            }
        }
        let (junctions, mut satisfied) = (self.states.len() * patterns, vec![false; self.states.len()]);
        let backward = Jagged::grouped(junctions, arcs.iter().map(|arc| (arc.to, arc.from)));
        let mut is_good = vec![false; junctions];
        flood(&backward, self.on_fair_cycles(junctions, arcs.clone()), &mut is_good);
        for (arc, holds) in arcs.iter().zip(self.along_arcs(formula, &guessed)) {
            satisfied[self.steps[arc.step].state] |= holds && is_good[arc.to];
        }
        Ok(satisfied)
    }

    /// A formula's truth at each step with each guess, which is in the low bits of the position.
    fn along_arcs(&self, formula: &Path, guessed: &IndexSet<&Path>) -> Vec<bool> {
        let (arcs, of) = (0..self.steps.len() << guessed.len(), |part: &Path| self.along_arcs(part, guessed));
        let bit = |part: &Path| 1 << guessed.iter().position(|own| *own == part).unwrap();
        match formula {
            Path::Known(truths) => arcs.map(|arc| truths[arc >> guessed.len()]).collect(),
            Path::Not(part) => of(part).into_iter().map(|truth| !truth).collect(),
            Path::Or(parts) => {
                let parts = parts.iter().map(of).collect_vec();
                arcs.map(|arc| parts.iter().any(|part| part[arc])).collect()
            }
            Path::Next(part) => {
                let next: usize = bit(part);
                arcs.map(|arc| arc & next != 0).collect()
            }
            Path::Until(meanwhile, goal) => {
                let (meanwhile, goal, next) = (of(meanwhile), of(goal), bit(formula));
                arcs.map(|arc| goal[arc] || meanwhile[arc] && arc & next != 0).collect()
            }
        }
    }

    /// The junctions that lie on a fair cycle which fulfils every `until`.
    fn on_fair_cycles(&self, junctions: usize, mut arcs: Vec<Arc>) -> Vec<usize> {
        let (mut good, offered) = (Vec::new(), |arc: &Arc| &self.offered[self.steps[arc.step].state]);
        while !arcs.is_empty() {
            let component = components(junctions, arcs.iter().map(|arc| (arc.from, arc.to)));
            arcs.retain(|arc| component[arc.from] == component[arc.to]);
            arcs.sort_by_key(|arc| component[arc.from]);
            for inner in std::mem::take(&mut arcs).chunk_by(|a, b| component[a.from] == component[b.from]) {
                let mut neglected = vec![false; self.duties.len()];
                inner.iter().flat_map(offered).for_each(|&duty| neglected[duty] = true);
                inner
                    .iter()
                    .flat_map(|arc| &self.steps[arc.step].duties)
                    .for_each(|&it| neglected[it] = false);
                let starves =
                    |duty: usize| neglected[duty] && inner.iter().all(|it| offered(it).contains(&duty));
                let owes_for_ever = inner.iter().fold(usize::MAX, |owed, arc| owed & arc.owes) != 0;
                if owes_for_ever || (0..neglected.len()).any(starves) {
                    continue;
                }
                let is_allowed = |arc: &Arc| {
                    !offered(arc).iter().any(|&duty| neglected[duty] && self.duties[duty].is_strong)
                };
                if inner.iter().all(is_allowed) {
                    good.extend(inner.iter().map(|arc| arc.from));
                } else {
                    arcs.extend(inner.iter().copied().filter(is_allowed));
                }
            }
        }
        good
    }
}

fn not(formula: Path) -> Path {
    match formula {
        Path::Known(truths) => Path::Known(truths.into_iter().map(|truth| !truth).collect()),
        other => Path::Not(Box::new(other)),
    }
}

fn and(parts: Vec<Path>) -> Path {
    not(Path::Or(parts.into_iter().map(not).collect()))
}

/// The formulas whose truth in the next position is guessed.
fn guesses<'p>(formula: &'p Path, found: &mut IndexSet<&'p Path>) {
    match formula {
        Path::Known(_) => {}
        Path::Not(part) => guesses(part, found),
        Path::Or(parts) => parts.iter().for_each(|part| guesses(part, found)),
        Path::Next(part) => {
            found.insert(part);
            guesses(part, found);
        }
        Path::Until(meanwhile, goal) => {
            found.insert(formula);
            [meanwhile, goal].into_iter().for_each(|part| guesses(part, found));
        }
    }
}

/// Marks and gives the nodes that can be reached from some, without passing one that is marked already.
pub fn flood(neighbours: &Jagged<usize>, mut pending: Vec<usize>, marked: &mut [bool]) -> Vec<usize> {
    let mut found = Vec::new();
    while let Some(node) = pending.pop() {
        if !replace(&mut marked[node], true) {
            found.push(node);
            pending.extend(&neighbours[node]);
        }
    }
    found
}

/// Kosaraju's algorithm: for each node, a node that stands for its strongly connected component.
pub fn components(nodes: usize, edges: impl Iterator<Item = (usize, usize)> + Clone) -> Vec<usize> {
    let backward = Jagged::grouped(nodes, edges.clone().map(|(from, to)| (to, from)));
    let (forward, mut seen, mut finished) = (Jagged::grouped(nodes, edges), vec![false; nodes], Vec::new());
    let mut stack = Vec::new();
    for root in (0..nodes).filter(|&node| !forward[node].is_empty()) {
        stack.extend((!replace(&mut seen[root], true)).then(|| (root, forward[root].iter())));
        while let Some((_, rest)) = stack.last_mut() {
            match rest.find(|&&next| !replace(&mut seen[next], true)) {
                Some(&next) => stack.push((next, forward[next].iter())),
                None => finished.extend(stack.pop().map(|(node, _)| node)),
            }
        }
    }
    let (mut component, mut is_placed) = ((0..nodes).collect_vec(), vec![false; nodes]);
    for root in finished.into_iter().rev() {
        flood(&backward, vec![root], &mut is_placed).into_iter().for_each(|node| component[node] = root);
    }
    component
}
