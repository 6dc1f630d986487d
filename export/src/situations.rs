//! A way out for a net that has no unfolding. Each transition that computes with the marking is replaced by
//! its firings, one for each reachable marking of the places that it reads.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use pnc_net::{
    ArcKind, Bag, Definition, Expr, Firing, Marking, Net, NetArc, Outcome, PlaceId, Rule, State, Transition,
    TransitionId, Type, Value, Variable,
};

use crate::Result;
use crate::job::Job;

const MOST_STATES: usize = 100_000;
const MOST_ARCS: usize = 2_000_000;

/// The same places, labels and behaviour. For each of its transitions, the one that it comes from.
pub struct SpeltOut {
    pub net: Arc<Net>,
    pub sources: Vec<TransitionId>,
}

pub fn computes_with_marking(rule: &Rule) -> bool {
    let searches = |arc: &NetArc| arc.kind == ArcKind::Absent && has_open_list(&arc.token);
    let mut reads_state = !rule.each.is_empty() || rule.arcs.iter().any(searches);
    rule.exprs(&mut |expr| reads_state |= expr.reads_state());
    reads_state
}

/// Whether a pattern has a `_` inside a list.
fn has_open_list(pattern: &Expr) -> bool {
    match pattern.ty() {
        Type::Product(_) => pattern.args().iter().any(has_open_list),
        _ => pattern.args().iter().any(Expr::has_wildcard),
    }
}

pub fn spell_out(job: &Job) -> Result<SpeltOut> {
    let net = job.net;
    let wanted =
        net.transition_ids().filter(|&id| computes_with_marking(&net.transition(id).rule)).collect_vec();
    let refusal = |id: TransitionId, obstacle: &dyn std::fmt::Display| {
        let why =
            format!("it computes with the marking, so its firings would have to be listed, but {obstacle}");
        job.refuse_transition(id, why).help("`--to json` writes any net as it is")
    };
    let markings = reachable(job).map_err(|obstacle| refusal(wanted[0], &obstacle))?;
    let (mut transitions, mut sources, mut arcs) = (Vec::new(), Vec::new(), 0);
    for (id, transition) in net.transition_ids().zip(&net.transitions) {
        if wanted.binary_search(&id).is_err() {
            transitions.push(transition.clone());
        } else {
            let places = transition.rule.reads();
            let seen =
                |marking: &&Marking| places.iter().map(|&place| marking.bag(place).clone()).collect_vec();
            let situations = markings.iter().unique_by(seen).collect_vec();
            let (most, before) = (most_tokens(&places, &situations), transitions.len());
            for marking in situations {
                job.poll()?;
                for firing in
                    State::new(net, marking).firings_of(id, &[]).map_err(|limit| refusal(id, &limit))?
                {
                    let rule = rule_of(net, &firing, marking, &most);
                    arcs += rule.arcs.len();
                    if arcs > MOST_ARCS {
                        return Err(refusal(id, &format_args!("that takes more than {MOST_ARCS} arcs")));
                    }
                    transitions.push(with_rule(transition, rule));
                }
            }
            let (name, count) =
                (net.transition_name(id), pnc_source::counted(transitions.len() - before, "firing"));
            job.warn(
                transition.origin.span,
                format!("`{name}` computes with the marking, so it is written as the {count} that pnc finds for it"),
            );
            if transitions.len() == before {
                let never = Rule { guards: vec![Expr::truth(false)], ..Rule::default() };
                transitions.push(Transition { rule: never, roles: Vec::new(), ..transition.clone() });
            }
        }
        sources.resize(transitions.len(), id);
    }
    Ok(SpeltOut { net: Arc::new(Net { transitions, ..Net::clone(net) }), sources })
}

fn reachable(job: &Job) -> std::result::Result<IndexSet<Marking>, String> {
    let (mut markings, mut next) = (IndexSet::from([job.net.initial_marking()]), 0);
    let control = job.patient_control();
    while let Some(marking) = markings.get_index(next).cloned() {
        control.poll().map_err(|stop| stop.to_string())?;
        let state = State::new(job.net, &marking);
        for change in state.firings().map_err(|limit| limit.to_string())?.iter().filter_map(Firing::change) {
            markings.insert(marking.after(change).map_err(|limit| limit.to_string())?);
        }
        if markings.len() > MOST_STATES {
            return Err(format!("the net has more than {MOST_STATES} states"));
        }
        next += 1;
    }
    Ok(markings)
}

type Counts<'a> = IndexMap<(PlaceId, &'a Value), u64>;

fn most_tokens<'a>(places: &[PlaceId], markings: &[&'a Marking]) -> Counts<'a> {
    let mut most = Counts::new();
    for (marking, &place) in markings.iter().cartesian_product(places) {
        for (token, count) in marking.bag(place).iter() {
            let highest = most.entry((place, token)).or_default();
            *highest = count.max(*highest);
        }
    }
    most
}

/// It is enabled only where the tokens in `most` are just as in the marking.
fn rule_of(net: &Net, firing: &Firing, marking: &Marking, most: &Counts) -> Rule {
    let original = net.transition(firing.transition);
    let span = original.origin.span;
    let arc = |kind: ArcKind, place: PlaceId, token: &Value, count: u64| {
        NetArc::new(
            kind,
            place,
            Expr::integer(count),
            Expr::constant(token.clone(), net.place(place).ty.clone(), span),
            span,
        )
    };
    let (mut arcs, mut guards) = (Vec::new(), Vec::new());
    for (&(place, token), &most) in most {
        let count = marking.bag(place).count(token);
        arcs.extend((count > 0).then(|| arc(ArcKind::Read, place, token, count)));
        arcs.extend((count < most).then(|| arc(ArcKind::Absent, place, token, count + 1)));
    }
    match &firing.outcome {
        Outcome::Changes(change) => {
            let moved = |kind: ArcKind, (&place, bag): (&PlaceId, &Bag)| {
                bag.iter().map(|(token, count)| arc(kind, place, token, count)).collect_vec()
            };
            let reset = |&place: &PlaceId| {
                NetArc::new(
                    ArcKind::Reset,
                    place,
                    Expr::integer(1),
                    Expr::wildcard(net.place(place).ty.clone()),
                    span,
                )
            };
            arcs.extend(change.taken.iter().flat_map(|taken| moved(ArcKind::Take, taken)));
            arcs.extend(change.reset.iter().map(reset));
            arcs.extend(change.put.iter().flat_map(|put| moved(ArcKind::Put, put)));
        }
        Outcome::Faults(_) => {
            let undefined = Expr::arithmetic(pnc_net::Op::Quotient, [Expr::integer(1), Expr::integer(0)]);
            guards.push(Expr::logic(pnc_net::Op::Eq, [undefined, Expr::integer(0)]));
        }
    }
    let variables = original.rule.variables.iter().zip(&firing.binding).filter_map(|(variable, value)| {
        let value = Expr::constant(value.clone()?, variable.ty.clone(), span);
        Some(Variable { definition: Definition::Let(value), ..variable.clone() })
    });
    Rule { variables: variables.collect(), guards, arcs, each: Vec::new(), slots: original.rule.slots }
}

fn with_rule(transition: &Transition, rule: Rule) -> Transition {
    let Transition { origin, roles, priority, timing, parts, .. } = transition;
    Transition {
        origin: origin.clone(),
        roles: roles.clone(),
        rule,
        priority: *priority,
        timing: timing.clone(),
        parts: parts.clone(),
    }
}
