//! The net without its colours, guards, inhibitors and priorities. It can do all that the net can, so a
//! number of tokens that it never reaches is never reached, and that takes no unfolding to find out. Its resets
//! have lost their conditions, and must be read as the state equation does: they remove any number of tokens.

use pnc_core::Stop;
use pnc_net::{
    ArcKind, Bag, Evaluator, Expr, Fold, Frame, MAX_TOKENS, Net, NetArc, Origin, PlaceId, Rule, Type, Value,
};
use pnc_source::Span;

/// The number of tokens on an arc, if that is the same for all bindings.
fn total(arc: &NetArc) -> Option<u64> {
    let sum = Expr::fold(Fold::Sum, arc.repeat.clone(), arc.count.clone(), Type::Int, Span::NONE);
    let evaluated = || Evaluator::pure().value(&sum, &mut Frame::default()).ok()?.number().to_u64();
    arc.fixed_count().or_else(|| sum.is_closed().then(evaluated).flatten())
}

fn plain(kind: ArcKind, place: PlaceId, count: u64) -> NetArc {
    NetArc::new(kind, place, Expr::integer(count), Expr::unit(), Span::NONE)
}

/// Adds a transition with these arcs and those of a rule that can be counted. The other tokens come and go
/// afterwards as they like, and so do the rounds of a `for each`. `whole` is the rule that has the resets.
fn add(skeleton: &mut Net, mut arcs: Vec<NetArc>, rule: &Rule, whole: &Rule) {
    for own in &rule.arcs {
        match (own.kind, total(own)) {
            (ArcKind::Reset, _) => arcs.push(plain(own.kind, own.place, 1)),
            (ArcKind::Take | ArcKind::Put, Some(count)) => arcs.push(plain(own.kind, own.place, count)),
            (ArcKind::Take | ArcKind::Put, None) => {
                add(skeleton, vec![plain(own.kind, own.place, 1)], &Rule::default(), whole)
            }
            // What a round reads may be gone by the time that it runs here.
            (ArcKind::Read, _) if std::ptr::eq(rule, whole) => {
                arcs.extend(own.fixed_count().map(|count| plain(own.kind, own.place, count)))
            }
            (ArcKind::Read | ArcKind::Absent, _) => {}
        }
    }
    skeleton.add_transition(Origin::default(), Rule { arcs, ..Rule::default() }, 0, 0);
    for each in &rule.each {
        let is_reset = whole.arcs.iter().any(|arc| arc.kind == ArcKind::Reset && arc.place == each.place());
        add(
            skeleton,
            Vec::from_iter((!is_reset).then(|| plain(ArcKind::Take, each.place(), 1))),
            &each.body,
            whole,
        );
    }
}

/// It has the same places under the same names.
pub fn skeleton(net: &Net) -> Result<Net, Stop> {
    let mut skeleton = Net { instances: net.instances.clone(), ..Net::new(net.name().clone(), Span::NONE) };
    let token: Value = Expr::unit().value().expect("it is a constant").clone();
    for place in &net.places {
        let tokens = u64::try_from(place.initial.total()).unwrap_or(u64::MAX);
        let initial = Bag::of(token.clone(), tokens).map_err(|_| Stop::total_too_large())?;
        skeleton.add_place(place.origin.clone(), Type::Unit, initial);
    }
    net.transitions.iter().for_each(|it| add(&mut skeleton, Vec::new(), &it.rule, &it.rule));
    let mut arcs = skeleton.transitions.iter().flat_map(|transition| &transition.rule.arcs);
    if arcs.any(|arc| arc.fixed_count() > Some(MAX_TOKENS)) {
        return Err(Stop::total_too_large());
    }
    Ok(skeleton)
}
