//! A token game on the coloured net itself, whose steps cost the same however many colours there are.
//!
//! It proposes bindings from the tokens that are there, and the interpreter judges each. A transition goes
//! on from the tokens that it took last, so that it does not try the same useless ones again and again.

use std::ops::ControlFlow;

use itertools::Itertools;
use pnc_core::{Control, Stop};
use pnc_net::{
    Bag, Binding, Expr, Firing, Marking, Net, Op, PlaceId, Rule, State, TransitionId, Type, Value, Variable,
};

/// A variable of a larger type must get its values from tokens.
const MOST_VALUES: u64 = 1 << 20;
const POLL_TRIES: u64 = 256;

/// Where some variables get their values from, by matching a pattern.
enum Source {
    Tokens(PlaceId),
    Values(Bag),
}

struct Proposer {
    sources: Vec<(Source, Expr)>,
    /// The positions of variables that a guard wants to be equal.
    equal: Vec<(usize, usize)>,
}

/// What does not change during a game.
pub struct ColouredRules<'n> {
    net: &'n Net,
    proposers: Vec<Proposer>,
}

pub struct ColouredGame<'r> {
    rules: &'r ColouredRules<'r>,
    marking: Marking,
    /// The number of tokens in each place.
    pub totals: Vec<u128>,
    /// For each source of each transition, the token that it gave last.
    cursors: Vec<Vec<Option<Value>>>,
    /// How many tokens have been tried so far.
    pub tries: u64,
    control: &'r Control,
}

pub enum Enabling {
    Enabled(Firing),
    Disabled,
    /// It has not been found out within the tries.
    Unknown,
}

fn position(rule: &Rule, expr: &Expr) -> Option<usize> {
    rule.variables.iter().position(|variable| variable.is_free() && Some(variable.id) == expr.as_variable())
}

/// The positions of the variables that stand as whole parts in a pattern.
fn named_in(rule: &Rule, pattern: &Expr) -> Vec<usize> {
    match (pattern.op(), pattern.ty()) {
        (Op::Build, Type::Product(_)) => {
            pattern.args().iter().flat_map(|part| named_in(rule, part)).collect()
        }
        _ => position(rule, pattern).into_iter().collect(),
    }
}

impl Proposer {
    fn of(rule: &Rule) -> Option<Proposer> {
        let conjuncts = rule.guards.iter().flat_map(|guard| rule.conjuncts(guard));
        let pair = |guard: Expr| position(rule, guard.arg(0)).zip(position(rule, guard.arg(1)));
        let equal = conjuncts.filter(|guard| *guard.op() == Op::Eq).filter_map(pair).collect_vec();
        let equal = equal.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).collect_vec();
        let (mut sources, mut is_bound) = (Vec::new(), vec![false; rule.variables.len()]);
        let mut binds = |named: Vec<usize>| {
            let is_new = named.iter().any(|&at| !is_bound[at]);
            let partners = equal.iter().filter(|(a, _)| named.contains(a)).map(|(_, b)| b);
            named.iter().chain(partners).for_each(|&at| is_bound[at] = true);
            is_new
        };
        for arc in rule.arcs.iter().filter(|arc| arc.binds()) {
            if binds(named_in(rule, &arc.token)) {
                sources.push((Source::Tokens(arc.place), arc.token.clone()));
            }
        }
        for (at, variable) in rule.variables.iter().enumerate().filter(|(_, variable)| variable.is_free()) {
            if binds(vec![at]) {
                variable.ty.size().filter(|&size| size <= MOST_VALUES)?;
                let values = Bag::from_counts(variable.ty.values().map(|value| (value, 1)).collect()).ok()?;
                sources.push((Source::Values(values), variable.expr()));
            }
        }
        Some(Proposer { sources, equal })
    }

    /// Gives the variables of a pattern their parts of a token, and says whether those fit.
    fn bind(&self, rule: &Rule, pattern: &Expr, token: &Value, binding: &mut Binding) -> bool {
        if let (Op::Build, Type::Product(_)) = (pattern.op(), pattern.ty()) {
            return pattern
                .args()
                .iter()
                .zip(token.items())
                .all(|(part, it)| self.bind(rule, part, it, binding));
        }
        let Some(own) = position(rule, pattern) else {
            return pattern.value().is_none_or(|value| value == token);
        };
        let partners = self.equal.iter().filter(|(a, _)| *a == own).map(|(_, b)| *b);
        partners.chain([own]).all(|at| {
            let Variable { ty, .. } = &rule.variables[at];
            ty.contains(token) && binding[at].get_or_insert_with(|| token.clone()) == token
        })
    }
}

impl<'n> ColouredRules<'n> {
    pub fn new(net: &'n Net) -> Result<ColouredRules<'n>, Stop> {
        if net.priority_levels().len() > 1 {
            return Err(Stop::beyond("the net has priorities"));
        }
        let proposers = net.transitions.iter().map(|transition| Proposer::of(&transition.rule));
        let proposers =
            proposers.collect::<Option<_>>().ok_or_else(|| Stop::beyond("a variable has too many values"))?;
        Ok(ColouredRules { net, proposers })
    }

    pub fn game(&'n self, control: &'n Control) -> ColouredGame<'n> {
        let marking = self.net.initial_marking();
        let totals = marking.bags().map(|(_, bag)| bag.total()).collect();
        let cursors = self.proposers.iter().map(|proposer| vec![None; proposer.sources.len()]).collect();
        ColouredGame { rules: self, marking, totals, cursors, tries: 0, control }
    }
}

/// One look for an enabled binding.
struct Look<'l> {
    state: State<'l>,
    transition: TransitionId,
    proposer: &'l Proposer,
    cursors: &'l mut [Option<Value>],
    tries: &'l mut u64,
    last_try: u64,
    control: &'l Control,
}

impl Look<'_> {
    fn from(&mut self, depth: usize, binding: &Binding) -> Result<ControlFlow<Enabling>, Stop> {
        let (proposer, marking) = (self.proposer, self.state.marking());
        let Some((source, pattern)) = proposer.sources.get(depth) else {
            let firings = self.state.firings_of(self.transition, binding)?;
            let firing = firings.into_iter().min_by_key(|firing| firing.change().is_none());
            return Ok(
                firing.map_or(ControlFlow::Continue(()), |it| ControlFlow::Break(Enabling::Enabled(it)))
            );
        };
        let bag = match source {
            Source::Tokens(place) => marking.bag(*place),
            Source::Values(values) => values,
        };
        let (rule, cursor) =
            (&self.state.net().transition(self.transition).rule, self.cursors[depth].clone());
        for token in bag.round_from(cursor.as_ref()) {
            *self.tries += 1;
            if *self.tries > self.last_try {
                return Ok(ControlFlow::Break(Enabling::Unknown));
            } else if self.tries.is_multiple_of(POLL_TRIES) {
                self.control.poll()?;
            }
            let mut binding = binding.clone();
            if proposer.bind(rule, pattern, token, &mut binding)
                && let ended @ ControlFlow::Break(_) = self.from(depth + 1, &binding)?
            {
                self.cursors[depth] = Some(token.clone());
                return Ok(ended);
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

impl ColouredGame<'_> {
    /// Looks for an enabled binding among at most so many tokens.
    pub fn enabling(&mut self, transition: TransitionId, tries: u64) -> Result<Enabling, Stop> {
        let (net, rule) = (self.rules.net, &self.rules.net.transition(transition).rule);
        if rule.arcs.iter().any(|arc| arc.binds() && self.totals[arc.place.index()] == 0) {
            return Ok(Enabling::Disabled);
        }
        let mut look = Look {
            state: State::new(net, &self.marking),
            transition,
            proposer: &self.rules.proposers[transition.index()],
            cursors: &mut self.cursors[transition.index()],
            last_try: self.tries.saturating_add(tries),
            tries: &mut self.tries,
            control: self.control,
        };
        Ok(look.from(0, &vec![None; rule.variables.len()])?.break_value().unwrap_or(Enabling::Disabled))
    }

    /// Says whether the firing, which must be enabled, has a successor.
    pub fn fire(&mut self, firing: &Firing) -> Result<bool, Stop> {
        let Some(change) = firing.change() else { return Ok(false) };
        self.marking.apply(change)?;
        change.taken.iter().for_each(|(place, bag)| self.totals[place.index()] -= bag.total());
        change.reset.iter().for_each(|place| self.totals[place.index()] = 0);
        change.put.iter().for_each(|(place, bag)| self.totals[place.index()] += bag.total());
        Ok(true)
    }
}
