//! Answers questions about numbers of tokens by the state equation of the net without its colours.

use std::sync::Arc;
use std::time::Duration;

use pnc_core::{Control, Stop, Task};
use pnc_ground::{Aim, Referee};
use pnc_net::{Expr, Net, Op, Transition, TransitionId, Type};
use pnc_structure::{Bracket, Equation};

use crate::judge::Judge;
use crate::unfolded::Unfolded;

const PATIENCE: Duration = Duration::from_millis(500);
const PATIENCE_FOR_EACH: Duration = Duration::from_millis(30);

/// None if it reads anything but how many tokens there are in places, and whether transitions are enabled
/// for which there is a condition.
pub(crate) fn without_colours(
    expr: &Expr,
    net: &Net,
    enabled: &dyn Fn(TransitionId) -> Option<Expr>,
) -> Option<Expr> {
    let any = |is_meant: &dyn Fn(&Transition) -> bool| {
        let meant = net.transition_ids().filter(|&id| is_meant(net.transition(id)));
        Some(Expr::logic(Op::Or, meant.map(enabled).collect::<Option<Vec<_>>>()?))
    };
    let mut is_blind = true;
    let plain = expr.rewrite(&mut |part| match part.op() {
        Op::Count(place) if net.place(*place).ty == Type::Unit => None,
        Op::Count(place) if *part.arg(0).op() == Op::Wildcard => Some(Expr::count(*place, &Type::Unit)),
        Op::Deadlock if let Some(alive) = any(&|_| true) => Some(alive.negated()),
        Op::Enabled(label)
            if part.args().iter().all(|arg| *arg.op() == Op::Wildcard)
                && let Some(enabled) = any(&|it| it.roles.iter().any(|role| role.label == *label)) =>
        {
            Some(enabled)
        }
        Op::Count(_) | Op::Tokens(_) | Op::Enabled(_) | Op::Deadlock | Op::Faulty => {
            is_blind = false;
            Some(part.clone())
        }
        _ => None,
    });
    is_blind.then_some(plain)
}

/// Settles what it can, and gives the bounds that it has proved for the rest.
pub(crate) fn decide(net: &Net, task: &Task) -> Result<Unfolded, Stop> {
    let task = Task { control: task.control.for_at_most(PATIENCE), engine: "skeleton", board: task.board };
    if net.places.iter().all(|place| place.ty == Type::Unit) {
        return Err(Stop::beyond("the net has no colours"));
    }
    let plain = Arc::new(pnc_ground::skeleton(net)?);
    let unfolded = Unfolded::new(&plain, &task, &|expr| without_colours(expr, net, &|_| None))?;
    let (problem, judge) =
        (&unfolded.problem, Judge { unfolded: &unfolded, task, reduced: None, is_direct: true });
    let initial = &problem.ground.initial;
    for aim in &problem.aims {
        // Of all its markings, only the initial one is known to be the net's too.
        let ways = aim.ways.iter().filter(|way| problem.circuit.holds(way.condition, initial, &|| false));
        let low = ways.map(|way| way.score(initial)).max();
        low.into_iter().for_each(|score| judge.reached(aim.id, score, &mut || Some(Vec::new())));
        narrow(&judge, aim, low, &judge.task.control.for_at_most(PATIENCE_FOR_EACH))?;
    }
    Ok(unfolded)
}

/// Proves the lowest bound that it can in its time. The net reaches the score `low`.
pub(crate) fn narrow(judge: &Judge, aim: &Aim, low: Option<i128>, control: &Control) -> Result<(), Stop> {
    if judge.is_open(aim.id) && control.poll().is_ok() {
        let (problem, mut bracket) = (&judge.unfolded.problem, Bracket::default());
        let mut equation = Equation::new(&problem.ground, problem.circuit.clone(), 0)?;
        bracket.low = low;
        while bracket.is_open() && bracket.narrow(&mut equation, aim, control).is_ok() {}
        bracket.bound.into_iter().for_each(|bound| judge.bounded(aim.id, bound));
    }
    Ok(())
}
