//! Decides questions about numbers of tokens and enabled transitions with no unfolding. The skeleton bounds
//! them, and its solutions are played on the coloured net until they meet those bounds.

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use pnc_core::{Finding, Stop, Task};
use pnc_ground::{Aim, Referee};
use pnc_net::{
    ArcKind, Bag, Expr, Move, Net, NetArc, Op, Origin, PlaceId, Rule, TransitionId, Type, Witness,
};
use pnc_source::Span;
use pnc_structure::{Bracket, Equation};
use pnc_walk::{ColouredGame, ColouredRules, Enabling};

use crate::case::at_best;
use crate::judge::Judge;
use crate::skeleton::{narrow, without_colours};
use crate::unfolded::{Purpose, Unfolded};

/// A net with fewer bindings is soon unfolded, and then has better engines.
const MANY_BINDINGS: u64 = 1 << 18;
const ROUNDS: u64 = 8;
/// So many of the first rounds treat all transitions alike.
const UNIFORM_ROUNDS: u64 = 4;
const PATIENCE: Duration = Duration::from_millis(500);
/// The tokens that are tried to tell whether a transition is enabled, before the end of a walk.
const FEW_TRIES: u64 = 16;
/// A walk makes at most so many steps for each different token that the net starts with.
const STEPS_PER_TOKEN: u64 = 3;

pub(crate) fn is_large(net: &Net) -> bool {
    bindings(net) >= MANY_BINDINGS
}

/// How many there are at most, over all coloured transitions.
pub(crate) fn bindings(net: &Net) -> u64 {
    let bindings = |rule: &Rule| {
        let free = rule.variables.iter().filter(|variable| variable.is_free());
        free.fold(1u64, |count, variable| count.saturating_mul(variable.ty.size().unwrap_or(u64::MAX)))
    };
    let coloured =
        net.transitions.iter().map(|transition| bindings(&transition.rule)).filter(|&count| count > 1);
    coloured.fold(0, u64::saturating_add)
}

/// Whether it is enabled as soon as each of its places has a token, whatever their colours.
fn takes_anything(net: &Net, rule: &Rule) -> bool {
    fn is_open(rule: &Rule, pattern: &Expr, ty: &Type) -> bool {
        match (pattern.op(), ty) {
            (Op::Build, Type::Product(product)) => {
                pattern.args().iter().zip(&product.parts).all(|(part, ty)| is_open(rule, part, ty))
            }
            (Op::Var(id), _) => rule.variable(*id).is_some_and(|it| it.is_free() && it.ty.includes(ty)),
            (op, _) => matches!(op, Op::Const(_)) && *ty == Type::Unit,
        }
    }
    let tests = || rule.arcs.iter().filter(|arc| !matches!(arc.kind, ArcKind::Put | ArcKind::Reset));
    let is_any = |arc: &NetArc| {
        arc.binds() && arc.fixed_count() == Some(1) && is_open(rule, &arc.token, &net.place(arc.place).ty)
    };
    rule.guards.is_empty()
        && rule.each.is_empty()
        && rule.variables.iter().all(|variable| variable.is_free() && variable.ty.size() != Some(0))
        && tests().all(is_any)
        && tests().map(|arc| arc.place).all_unique()
        && tests().flat_map(|arc| arc.token.matched_variables()).all_unique()
}

fn has(place: PlaceId, count: u64) -> Expr {
    Expr::logic(Op::Ge, [Expr::count(place, &Type::Unit), Expr::integer(count)])
}

/// What a transition needs in the skeleton.
fn has_tokens(net: &Net, transition: TransitionId) -> Expr {
    let needs = net.transition(transition).rule.arcs.iter().filter(|arc| arc.binds());
    Expr::logic(Op::And, needs.filter_map(|arc| Some(has(arc.place, arc.fixed_count()?))))
}

/// The skeleton has a further place for each transition, which may get a token at any time. It says that
/// the colours fit.
fn flag(net: &Net, transition: TransitionId) -> PlaceId {
    PlaceId::at(net.places.len() + transition.index())
}

fn with_flags(net: &Net, mut skeleton: Net) -> Net {
    for _ in &net.transitions {
        let place = skeleton.add_place(Origin::default(), Type::Unit, Bag::default());
        let arcs = vec![NetArc::new(ArcKind::Put, place, Expr::integer(1), Expr::unit(), Span::NONE)];
        skeleton.add_transition(Origin::default(), Rule { arcs, ..Rule::default() }, 0, 0);
    }
    skeleton
}

/// How often each transition is to fire.
type Plan = Vec<u64>;

struct Turn {
    transition: TransitionId,
    /// The most firings in a row.
    burst: u64,
    /// After a look in vain it waits a step for each try, so that those cost no more than the steps do.
    sleeps_until: u64,
}

struct Player<'p, 'a, 'b> {
    net: &'p Net,
    rules: &'p ColouredRules<'p>,
    judge: Judge<'a, 'b>,
    /// For each aim, whether it reads a flag.
    reads_flags: Vec<bool>,
    tokens: u64,
    random: fastrand::Rng,
}

pub(crate) fn decide(net: &Net, task: &Task) -> Result<(), Stop> {
    let (rules, skeleton) = (ColouredRules::new(net)?, pnc_ground::skeleton(net)?);
    let has_same_transitions = skeleton.transitions.len() == net.transitions.len();
    let plain = Arc::new(with_flags(net, skeleton));
    let is_enabled = |id: TransitionId| match takes_anything(net, &net.transition(id).rule) {
        true => has_tokens(net, id),
        false => Expr::logic(Op::And, [has_tokens(net, id), has(flag(net, id), 1)]),
    };
    let exact = Unfolded::new(&plain, task, &|expr| without_colours(expr, net, &|id| Some(is_enabled(id))))?;
    // The colours mostly fit where the numbers do, so a solution that relies on that is easier to play.
    let hopeful =
        Unfolded::new(&plain, task, &|expr| without_colours(expr, net, &|id| Some(has_tokens(net, id))))?;
    let judge = Judge { unfolded: &exact, task: task.clone(), reduced: None, is_direct: false };
    let places = exact.exact.kept(exact.unfolding.ground.cells().map(|cell| exact.unfolding.origin(cell).0));
    let reads_flags = |aim: &Aim| {
        let (cells, _) = exact.problem.circuit.support(aim.conditions());
        let summed = aim.ways.iter().flat_map(|way| way.sum.iter().map(|&(cell, _)| cell));
        cells.into_iter().chain(summed).any(|cell| places[cell.index()].index() >= net.places.len())
    };
    let mut player = Player {
        net,
        rules: &rules,
        judge: judge.named("coloured walk"),
        reads_flags: exact.problem.aims.iter().map(reads_flags).collect(),
        tokens: net.places.iter().map(|place| place.initial.iter().count() as u64).sum::<u64>() + FEW_TRIES,
        random: fastrand::Rng::with_seed(task.board.seed),
    };
    player.play(vec![0; net.transitions.len()], 0, &places)?;
    for aim in open_aims(&judge) {
        narrow(&judge, aim, judge.best(aim.id), &task.control.for_at_most(PATIENCE))?;
    }
    for round in 0..ROUNDS {
        let mut plans = Vec::new();
        let hopes = hopeful.problem.aims.iter().filter(|_| has_same_transitions);
        for aim in hopes.filter(|aim| hopeful.goal_of(aim.id).is_some_and(|goal| task.board.is_open(goal))) {
            let mut plan = None;
            at_best(solve(net, &hopeful, aim, task, round).map(|found| plan = found))?;
            plans.extend(plan.zip(hopeful.goal_of(aim.id)));
        }
        for (plan, goal) in plans.into_iter().sorted_by_key(|(plan, _)| plan.iter().max().copied()) {
            if task.board.is_open(goal) {
                player.play(plan, round, &places)?;
            }
        }
        if (round > 0 || !has_same_transitions) && open_aims(&judge).next().is_some() {
            player.play(vec![u64::MAX; net.transitions.len()], round, &places)?;
        }
    }
    Ok(())
}

/// The aims of the goals that still wait for an answer.
fn open_aims<'j>(judge: &'j Judge) -> impl Iterator<Item = &'j Aim> {
    let is_open = |aim: &&Aim| judge.unfolded.goal_of(aim.id).is_some() && judge.is_open(aim.id);
    judge.unfolded.problem.aims.iter().filter(is_open)
}

/// The firings that reach an aim in the skeleton, or its highest score.
fn solve(net: &Net, skeleton: &Unfolded, aim: &Aim, task: &Task, round: u64) -> Result<Option<Plan>, Stop> {
    let (problem, control) = (&skeleton.problem, task.control.for_at_most(PATIENCE));
    let mut equation = Equation::new(&problem.ground, problem.circuit.clone(), task.board.seed + round)?;
    let (mut bracket, mut best) = (Bracket::default(), None);
    if matches!(skeleton.purposes[aim.id.index()], Purpose::Extreme(..)) {
        bracket.low =
            Some(aim.ways.iter().map(|way| way.score(&problem.ground.initial)).min().unwrap_or(0) - 1);
    }
    while bracket.is_open() {
        best = bracket.narrow(&mut equation, aim, &control)?.or(best);
    }
    Ok(best.map(|solution| {
        let mut plan = vec![0; net.transitions.len()];
        for (actions, count) in solution.firings {
            let alike = skeleton.moves(&actions).into_iter().filter_map(|it| it.step).collect_vec();
            let (transition, _) = &alike[round as usize % alike.len()];
            plan.get_mut(transition.index()).into_iter().for_each(|planned| *planned += count);
        }
        plan
    }))
}

impl Player<'_, '_, '_> {
    /// Lets the transitions take turns in a random order, each for one firing or for as many as it can.
    fn play(&mut self, mut plan: Plan, round: u64, places: &[PlaceId]) -> Result<(), Stop> {
        let task = self.judge.task.clone();
        let (mut game, mut moves, mut steps) = (self.rules.game(&task.control), Vec::new(), 0);
        let mut is_hasty =
            || if round < UNIFORM_ROUNDS { round % 2 == 1 } else { self.random.usize(..2) == 1 };
        let turn =
            |transition| Turn { transition, burst: if is_hasty() { u64::MAX } else { 1 }, sleeps_until: 0 };
        let mut turns = self.net.transition_ids().map(turn).collect_vec();
        self.random.shuffle(&mut turns);
        let (most_steps, mut next_look, mut is_stuck) = (STEPS_PER_TOKEN * self.tokens, 1, false);
        while steps < most_steps && game.tries < FEW_TRIES * most_steps {
            let round_started = steps;
            for Turn { transition, burst, sleeps_until } in &mut turns {
                let (started, planned) = (steps, &mut plan[transition.index()]);
                let end = most_steps.min(steps.saturating_add(*burst.min(planned)));
                while steps < end && (is_stuck || steps >= *sleeps_until) {
                    let tried = game.tries;
                    let firing = match game.enabling(*transition, 2 * self.tokens)? {
                        Enabling::Enabled(firing) if game.fire(&firing)? => firing,
                        _ => {
                            *sleeps_until = steps + game.tries - tried;
                            break;
                        }
                    };
                    (steps, *planned) = (steps + 1, *planned - 1);
                    let step = Some((*transition, firing.binding));
                    moves.extend(task.board.wants_witnesses.then_some(Move { step, to: None }));
                    if steps >= next_look {
                        next_look = steps + 1 + steps / 64;
                        self.look(&mut game, &moves, places, FEW_TRIES)?;
                    }
                }
                if steps - started > FEW_TRIES {
                    self.look(&mut game, &moves, places, FEW_TRIES)?;
                }
            }
            if steps == round_started && is_stuck {
                break;
            }
            is_stuck = steps == round_started;
        }
        self.look(&mut game, &moves, places, 2 * self.tokens)
    }

    /// Tells the judge what the marking scores.
    fn look(
        &self,
        game: &mut ColouredGame,
        moves: &[Move],
        places: &[PlaceId],
        tries: u64,
    ) -> Result<(), Stop> {
        let Judge { unfolded, task, .. } = &self.judge;
        task.poll()?;
        let aims = open_aims(&self.judge).collect_vec();
        let mut counts = game
            .totals
            .iter()
            .map(|&total| i64::try_from(total))
            .collect::<Result<Vec<_>, _>>()
            .map_err(|_| Stop::total_too_large())?;
        let mut has_flags = aims.iter().any(|aim| self.reads_flags[aim.id.index()]);
        for transition in self.net.transition_ids() {
            let enabling = if has_flags { game.enabling(transition, tries)? } else { Enabling::Unknown };
            has_flags = !matches!(enabling, Enabling::Unknown);
            counts.push(matches!(enabling, Enabling::Enabled(_)).into());
        }
        let marking = places.iter().map(|place| counts[place.index()]).collect_vec();
        for aim in aims.into_iter().filter(|aim| has_flags || !self.reads_flags[aim.id.index()]) {
            let ways = aim
                .ways
                .iter()
                .filter(|way| unfolded.problem.circuit.holds(way.condition, &marking, &|| false));
            match (ways.map(|way| way.score(&marking)).max(), &unfolded.purposes[aim.id.index()]) {
                (Some(_), Purpose::Reach(goal)) if moves.is_empty() || !task.board.wants_shortest => {
                    let witness = || Witness { moves: moves.to_vec(), ..Witness::default() };
                    task.settle(*goal, Finding::Truth(true), task.board.wants_witness(*goal).then(witness));
                }
                (Some(score), Purpose::Extreme(..)) => self.judge.reached(aim.id, score, &mut || None),
                _ => {}
            }
        }
        Ok(())
    }
}
