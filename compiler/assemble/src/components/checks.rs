//! The properties of a net with components: the user's own, restated for the places, and the built-in ones.

use itertools::Itertools;
use pnc_net::{
    ArcKind, Expr, Fold, LabelId, Loop, Narration, Net, Op, PlaceId, Property, PropertyKind, Temporal,
    Thread, Type, VarId,
};
use pnc_source::{Code, Diagnostic, Span};

use super::emit::Calls;
use super::graph::{Graph, Instruction};
use super::variable_read;
use crate::tree::{Problems, Tree};

fn has(place: PlaceId, token: Expr) -> Expr {
    Expr::logic(Op::Gt, [Expr::arithmetic(Op::Count(place), [token]), Expr::integer(0)])
}

fn is_marked(net: &Net, place: PlaceId) -> Expr {
    has(place, Expr::wildcard(net.place(place).ty.clone()))
}

fn is_broken(broken: PlaceId) -> Expr {
    has(broken, Expr::wildcard(Type::Unit))
}

/// A transition that fires by itself waits while there is a token in a place that it takes from.
pub(super) fn something_waits(net: &Net) -> Vec<Expr> {
    let arcs = net.transitions.iter().flat_map(|transition| &transition.rule.arcs);
    arcs.filter(|arc| arc.kind == ArcKind::Take)
        .map(|arc| arc.place)
        .unique()
        .map(|it| is_marked(net, it))
        .collect()
}

pub(super) fn deadlock(net: &Net, threads: &[Thread], waiting: Vec<Expr>) -> Expr {
    let stuck = Expr::logic(Op::Deadlock, []);
    if threads.is_empty() {
        return stuck;
    }
    let running = threads.iter().map(|thread| is_marked(net, thread.counter));
    Expr::logic(Op::And, [stuck, Expr::logic(Op::Or, running.chain(waiting))])
}

/// True where steps with this label are enabled and all of them fault, so that no run takes one.
pub(super) fn can_only_fault(label: LabelId) -> Expr {
    let moves = Expr::temporal(Temporal::Some, [Expr::logic(Op::Fires(label), [])]);
    Expr::logic(Op::And, [Expr::logic(Op::Enabled(label), []), moves.negated()])
}

/// Gives variables and `deadlock` their meaning in the properties and the invariants.
pub(super) fn restate(net: &mut Net, narration: &mut Narration) {
    for property in net.properties.iter_mut().chain(&mut narration.invariants) {
        let mut fresh = 0;
        property.formula.visit(&mut |node| match node.op() {
            Op::Let(id) => fresh = fresh.max(id.0 + 1),
            Op::Fold(_, ids) => fresh = ids.iter().fold(fresh, |fresh, id| fresh.max(id.0 + 1)),
            _ => {}
        });
        let over_tokens = over_tokens(&property.formula, &mut fresh, &mut Vec::new());
        property.formula = over_tokens
            .rewrite(&mut |node| (*node.op() == Op::Deadlock).then(|| narration.deadlock.at(node.span())));
    }
}

/// The innermost number or condition around a variable goes through the one token of its place. So a
/// number stays linear in the tokens, which every engine can use.
fn over_tokens(expr: &Expr, fresh: &mut u32, unbound: &mut Vec<Loop>) -> Expr {
    let (first, ty, span) = (unbound.len(), expr.ty(), expr.span());
    let body = match variable_read(expr) {
        Some(place) if *ty == Type::Bool => return has(place, Expr::truth(true)).at(span),
        Some(_) => {
            let variable = VarId(std::mem::replace(fresh, *fresh + 1));
            unbound.push(Loop { variable, source: expr.arg(0).at(span), filter: Expr::truth(true) });
            Expr::leaf(Op::Var(variable), ty.clone(), span)
        }
        None if !expr.reads_state() => return expr.clone(),
        None => {
            let args = expr.args().iter().map(|arg| pnc_net::deep(|| over_tokens(arg, fresh, unbound)));
            expr.with(expr.op().clone(), args.collect())
        }
    };
    let fold = if ty.is_number() { Fold::Sum } else { Fold::Any };
    match (body.op(), body.loops()) {
        _ if unbound.len() == first => body.clone(),
        (Op::Fold(own, _), (loops, inner)) => {
            Expr::fold(*own, [unbound.split_off(first), loops].concat(), inner.clone(), ty.clone(), span)
        }
        _ if *ty == Type::Bool || ty.is_number() => {
            Expr::fold(fold, unbound.split_off(first), body.clone(), ty.clone(), span)
        }
        _ => body.clone(),
    }
}

pub(super) fn built_in(net: &Net, narration: &Narration, graphs: &[Graph], calls: &[Calls]) -> Vec<Property> {
    let always = |condition| Expr::temporal(Temporal::Always, [condition]);
    let has_any = |wanted: fn(&Instruction) -> bool| {
        graphs.iter().flat_map(|it| &it.nodes).any(|it| wanted(&it.instruction))
    };
    let mut checks = Vec::new();
    if !narration.invariants.is_empty() || has_any(|it| matches!(it, Instruction::Check(..))) {
        let invariants = narration.invariants.iter().map(|it| it.formula.clone());
        let kept =
            Expr::logic(Op::And, [is_broken(narration.broken).negated()].into_iter().chain(invariants));
        checks.push(Property::new(Narration::CONTRACTS, PropertyKind::Check, always(kept)));
    }
    if has_any(|it| matches!(it, Instruction::Leave { .. })) {
        let returns = |(thread, calls): (&Thread, &Calls)| {
            let inside = thread.stops.iter().positions(|stop| !stop.calls.is_empty());
            let ty = Type::Range(0, thread.stops.len() as i64 - 1);
            let inside =
                inside.map(|at| has(thread.counter, Expr::constant(at.into(), ty.clone(), Span::NONE)));
            // A call that its own fault keeps from returning is reported as that fault.
            let faults = calls.fallible.map(can_only_fault);
            let over = [Expr::logic(Op::Enabled(calls.label), [])].into_iter().chain(faults);
            let may_end = Expr::temporal(
                Temporal::Some,
                [Expr::temporal(Temporal::Eventually, [Expr::logic(Op::Or, over)])],
            );
            always(Expr::logic(Op::Or, [Expr::logic(Op::Or, inside).negated(), may_end]))
        };
        let may_starve = net.transitions.iter().any(|transition| transition.priority > 0);
        let doubtful =
            narration.threads.iter().zip(calls).filter(|(_, calls)| calls.may_linger || may_starve);
        checks.push(Property::new(
            Narration::RETURNS,
            PropertyKind::Check,
            Expr::logic(Op::And, doubtful.map(returns)),
        ));
    }
    checks
}

pub(super) fn refuse_namesakes(net: &Net, tree: &Tree, problems: &mut Problems) {
    for origin in net.properties.iter().map(|property| &property.origin) {
        if [Narration::CONTRACTS, Narration::RETURNS].contains(&tree.path(origin).as_str()) {
            problems.report(tree, origin.instance, origin.span, || {
                Diagnostic::new(
                    Code::Duplicate,
                    origin.span,
                    format!("`{}` is the name of a built-in check", origin.name),
                )
            });
        }
    }
}
