//! The right answers, from the plain interpreter's state graph and the textbook definitions.
//!
//! A formula about runs is decided by the tableau of Clarke, Grumberg and Hamaguchi: a node is a step
//! with a guess for each `next` and `until`. It shares nothing with the engines' automata.

use std::collections::{BTreeSet, HashMap};

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use pnc_net::{
    Duty, Evaluator, Expr, Firing, Fold, Frame, Marking, Measure, Net, Op, State, Temporal, Type, Value,
};
use pnc_portfolio::Verdict;

pub struct Graph<'a> {
    pub net: &'a Net,
    pub markings: IndexSet<Marking>,
    /// For each state, its firings that have a successor.
    pub edges: Vec<Vec<(Firing, usize)>>,
    pub depths: Vec<usize>,
}

/// The formula has no value somewhere, or is too large to be decided this way.
pub struct NoAnswer;

/// A formula about a run, over the parts that are about one state or one step.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Path {
    /// Its truth in each state.
    State(Vec<bool>),
    Fires(Expr),
    Not(Box<Path>),
    Or(Vec<Path>),
    Next(Box<Path>),
    Until(Box<Path>, Box<Path>),
}

impl<'a> Graph<'a> {
    pub fn of(net: &'a Net, most_states: usize) -> Option<Graph<'a>> {
        let mut graph = Graph {
            net,
            markings: IndexSet::from([net.initial_marking()]),
            edges: Vec::new(),
            depths: vec![0],
        };
        while let Some(marking) = graph.markings.get_index(graph.edges.len()).cloned() {
            let (state, mut edges) = (State::new(net, &marking), Vec::new());
            for firing in state.firings().ok().filter(|firings| firings.len() < 300)? {
                let Some(change) = firing.change() else { continue };
                let (target, new) = graph.markings.insert_full(
                    marking.after(change).ok().filter(|next| next.bags().all(|(_, bag)| bag.total() < 40))?,
                );
                graph.depths.extend(new.then(|| graph.depths[graph.edges.len()] + 1));
                edges.push((firing.clone(), target));
            }
            graph.edges.push(edges);
            if graph.markings.len() > most_states {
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

    pub fn values(&self, expr: &Expr) -> Result<Vec<Option<Value>>, NoAnswer> {
        let value = |marking| {
            Evaluator::in_state(&State::new(self.net, marking))
                .fold(expr, &mut Frame::default())
                .map_err(|_| NoAnswer)
        };
        self.markings.iter().map(value).collect()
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
        let truth = || Box::new(Path::State(vec![true; self.markings.len()]));
        Ok(match formula.op() {
            _ if !formula.reads_runs() => Path::State(
                self.values(formula)?.into_iter().map(|value| value == Some(true.into())).collect(),
            ),
            Op::Fires(_) => Path::Fires(formula.clone()),
            Op::Not => not(part(0)?),
            Op::Or => or((0..formula.args().len()).map(part).try_collect()?),
            Op::And => and((0..formula.args().len()).map(part).try_collect()?),
            Op::If => or(vec![and(vec![part(0)?, part(1)?]), and(vec![not(part(0)?), part(2)?])]),
            Op::Fold(fold, _) => self.quantifier(formula, *fold == Fold::All)?,
            Op::Temporal(Temporal::Next, None) => Path::Next(Box::new(part(0)?)),
            Op::Temporal(Temporal::Until, None) => Path::Until(Box::new(part(0)?), Box::new(part(1)?)),
            Op::Temporal(Temporal::Eventually, None) => Path::Until(truth(), Box::new(part(0)?)),
            Op::Temporal(Temporal::Always, None) => not(Path::Until(truth(), Box::new(not(part(0)?)))),
            Op::Temporal(Temporal::Some, None) => Path::State(self.some_run(&part(0)?)?),
            Op::Temporal(Temporal::Every, None) => not(Path::State(self.some_run(&not(part(0)?))?)),
            _ => return Err(NoAnswer),
        })
    }

    fn quantifier(&self, formula: &Expr, is_all: bool) -> Result<Path, NoAnswer> {
        let (loops, body) = formula.loops();
        let [level] = &loops[..] else { return Err(NoAnswer) };
        let ty = level.source.ty().item();
        let instance = |value: Value| {
            let value = Expr::constant(value, ty.clone(), formula.span());
            let with = |expr: &Expr| expr.substitute(&|id| (id == level.variable).then(|| value.clone()));
            let applies = Expr::new(
                Op::And,
                vec![Expr::logic(Op::Contains, [value.clone(), level.source.clone()]), with(&level.filter)],
                Type::Bool,
                formula.span(),
            );
            let (applies, body) = (self.path(&applies)?, self.path(&with(body))?);
            Ok(if is_all { or(vec![not(applies), body]) } else { and(vec![applies, body]) })
        };
        let instances = ty
            .size()
            .filter(|&size| size < 100)
            .map_or(Err(NoAnswer), |_| ty.values().map(instance).try_collect())?;
        Ok(if is_all { and(instances) } else { or(instances) })
    }

    /// For each state, whether a fair run from it satisfies the formula.
    fn some_run(&self, formula: &Path) -> Result<Vec<bool>, NoAnswer> {
        let mut guessed = IndexSet::new();
        guesses(formula, &mut guessed);
        // A run that has ended takes an empty step for ever.
        let steps = |(state, edges): (usize, &'_ Vec<(Firing, usize)>)| match edges.len() {
            0 => vec![(state, None, state)],
            _ => edges.iter().enumerate().map(|(edge, (_, target))| (state, Some(edge), *target)).collect(),
        };
        let steps = self.edges.iter().enumerate().flat_map(steps).collect_vec();
        let patterns = 1usize
            .checked_shl(guessed.len() as u32)
            .filter(|patterns| guessed.len() < 12 && patterns * steps.len() < 400_000)
            .ok_or(NoAnswer)?;
        // A junction is a state with what must be true there. Each step with a guess joins two.
        let (mut arcs, mut starts) = (Vec::new(), Vec::new());
        for (&(state, edge, target), guess) in steps.iter().cartesian_product(0..patterns) {
            let firing = edge.map(|edge| &self.edges[state][edge].0);
            let holds = |part: &Path| self.holds(part, state, firing, guess, &guessed);
            let true_here =
                guessed.iter().enumerate().map(|(bit, part)| usize::from(holds(part)) << bit).sum::<usize>();
            let fulfils = guessed
                .iter()
                .map(|part| if let Path::Until(_, goal) = part { !holds(part) || holds(goal) } else { true })
                .collect();
            starts.extend(holds(formula).then_some((state, target * patterns + guess)));
            arcs.push(Arc {
                from: state * patterns + true_here,
                to: target * patterns + guess,
                state,
                firing,
                fulfils,
            });
        }
        let mut good = BTreeSet::new();
        self.fair_cycles(arcs.iter().collect(), &mut good);
        let (into, mut pending) =
            (arcs.iter().map(|arc| (arc.to, arc.from)).into_group_map(), good.iter().copied().collect_vec());
        while let Some(junction) = pending.pop() {
            pending.extend(into.get(&junction).into_iter().flatten().filter(|&&from| good.insert(from)));
        }
        let satisfied: BTreeSet<usize> =
            starts.into_iter().filter(|(_, next)| good.contains(next)).map(|(state, _)| state).collect();
        Ok((0..self.markings.len()).map(|state| satisfied.contains(&state)).collect())
    }

    fn holds(
        &self,
        formula: &Path,
        state: usize,
        firing: Option<&Firing>,
        guess: usize,
        guessed: &IndexSet<Path>,
    ) -> bool {
        let holds = |part: &Path| self.holds(part, state, firing, guess, guessed);
        let holds_next = |part: &Path| guess >> guessed.get_index_of(part).unwrap() & 1 == 1;
        match formula {
            Path::State(truths) => truths[state],
            Path::Fires(fires) => firing.is_some_and(|firing| firing.satisfies(self.net, fires).unwrap()),
            Path::Not(part) => !holds(part),
            Path::Or(parts) => parts.iter().any(holds),
            Path::Next(part) => holds_next(part),
            Path::Until(meanwhile, goal) => holds(goal) || (holds(meanwhile) && holds_next(formula)),
        }
    }

    /// Adds the junctions that lie on a fair cycle which fulfils every `until`.
    fn fair_cycles(&self, arcs: Vec<&Arc>, good: &mut BTreeSet<usize>) {
        let component = components(arcs.iter().map(|arc| (arc.from, arc.to)));
        for (_, inner) in arcs
            .into_iter()
            .filter(|arc| component[&arc.from] == component[&arc.to])
            .into_group_map_by(|arc| component[&arc.from])
        {
            let offered =
                |arc: &Arc| self.edges[arc.state].iter().flat_map(|(firing, _)| firing.duties(self.net));
            let enabled = |arc: &Arc, wanted: &Duty| offered(arc).contains(wanted);
            let taken: BTreeSet<_> =
                inner.iter().filter_map(|arc| arc.firing).flat_map(|it| it.duties(self.net)).collect();
            let owed = inner.iter().flat_map(|arc| offered(arc)).unique();
            let neglected = owed.filter(|duty| !taken.contains(duty)).collect_vec();
            let starves = neglected.iter().any(|duty| inner.iter().all(|arc| enabled(arc, duty)));
            if starves || (0..inner[0].fulfils.len()).any(|until| inner.iter().all(|arc| !arc.fulfils[until]))
            {
                continue;
            }
            let allowed = inner
                .iter()
                .copied()
                .filter(|arc| !neglected.iter().any(|duty| duty.is_strong && enabled(arc, duty)))
                .collect_vec();
            if allowed.len() == inner.len() {
                good.extend(inner.iter().map(|arc| arc.from))
            } else {
                self.fair_cycles(allowed, good)
            }
        }
    }
}

struct Arc<'g> {
    from: usize,
    to: usize,
    state: usize,
    firing: Option<&'g Firing>,
    fulfils: Vec<bool>,
}

fn not(formula: Path) -> Path {
    match formula {
        Path::State(truths) => Path::State(truths.into_iter().map(|truth| !truth).collect()),
        other => Path::Not(Box::new(other)),
    }
}

fn or(parts: Vec<Path>) -> Path {
    Path::Or(parts)
}

fn and(parts: Vec<Path>) -> Path {
    not(or(parts.into_iter().map(not).collect()))
}

/// The formulas whose truth in the next position is guessed.
fn guesses(formula: &Path, found: &mut IndexSet<Path>) {
    match formula {
        Path::State(_) | Path::Fires(_) => {}
        Path::Not(part) => guesses(part, found),
        Path::Or(parts) => parts.iter().for_each(|part| guesses(part, found)),
        Path::Next(part) => {
            found.insert(Path::clone(part));
            guesses(part, found);
        }
        Path::Until(meanwhile, goal) => {
            found.insert(formula.clone());
            [meanwhile, goal].into_iter().for_each(|part| guesses(part, found));
        }
    }
}

/// Kosaraju's algorithm: for each node, a node that stands for its strongly connected component.
pub fn components(edges: impl Iterator<Item = (usize, usize)> + Clone) -> HashMap<usize, usize> {
    let mut forward: IndexMap<usize, Vec<usize>> =
        edges.clone().flat_map(|(from, to)| [(from, Vec::new()), (to, Vec::new())]).collect();
    edges.clone().for_each(|(from, to)| forward[&from].push(to));
    let (backward, mut seen, mut finished) =
        (edges.map(|(from, to)| (to, from)).into_group_map(), BTreeSet::new(), Vec::new());
    for root in forward.keys().copied().collect_vec() {
        let mut stack = Vec::from_iter(seen.insert(root).then_some(root));
        while let Some(&node) = stack.last() {
            match forward[&node].pop() {
                Some(next) => stack.extend(seen.insert(next).then_some(next)),
                None => finished.extend(stack.pop()),
            }
        }
    }
    let mut component = HashMap::new();
    for root in finished.into_iter().rev() {
        let mut stack = vec![root];
        while let Some(node) = stack.pop() {
            if let std::collections::hash_map::Entry::Vacant(entry) = component.entry(node) {
                entry.insert(root);
                stack.extend(backward.get(&node).into_iter().flatten());
            }
        }
    }
    component
}
